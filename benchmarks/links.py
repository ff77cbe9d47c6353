"""PageRank against GraphX and single-machine libraries, and the other graph jobs."""

import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from benchmarks.graphs import graph, huge_rmat, in_order, plane, rmat, scrambled, star, urls
from benchmarks.measure import BIN, HERE, PYTHON, Bench, Contender, Races

LOCAL = HERE / "peers/local_pagerank.py"


def _ranks(output: Path) -> np.ndarray:
    if (output / "ranks").exists():
        return pq.read_table(output / "ranks").sort_by("id")["pagerank"].to_numpy()
    lines = pd.concat(
        pd.read_csv(part, names=["id", "rank"]) for part in output.glob("lines/part*")
    )
    ranks = lines["rank"].str[:-1].astype(float).to_numpy()
    return ranks[np.argsort(lines["id"].str[1:].astype(int).to_numpy())] / ranks.sum()


def _error(truth: Path, output: Path) -> str:
    return f"error {np.abs(_ranks(output) - _ranks(truth)).sum():.1e}"


class Links(Bench):
    def _graph(self, *recipe: object) -> Path:
        return graph(self.data, self.seed, *recipe)

    def _judged(self, edges: Path, contenders: list[Contender]) -> list[Contender]:
        """The truth is scipy's, run until a step changes the ranks by 1e-13."""
        truth = edges.with_name(f"{edges.name}-truth")
        if not truth.exists():
            shutil.rmtree(self.output, ignore_errors=True)
            subprocess.run([self.peers, LOCAL, edges, self.output, "scipy", "1e-13"], check=True)
            self.output.rename(truth)
        for contender in contenders:
            contender.judge = partial(_error, truth)
        return contenders

    def _peer(
        self, edges: Path, name: str, setting: str, most_runs: int | None = None
    ) -> Contender:
        command = [self.peers, LOCAL, edges, self.output, name, setting]
        return Contender(
            f"{name} {setting}", command, edges, most_runs=most_runs, times_itself=True
        )

    def _running(self, edges: Path, tol: str = "1e-8") -> Contender:
        command = [
            *PYTHON,
            "pagerank",
            edges,
            self.output,
            f'{{"tol": {tol}}}',
            "running",
            self._graph(rmat, 14),
        ]
        return Contender(f"minespark {tol}, running", command, edges, times_itself=True)

    def _command(self, name: str, edges: Path, *options: str, job: str = "pagerank") -> Contender:
        return Contender(name, [BIN / "minespark", job, edges, "-o", self.output, *options], edges)

    def libraries(self) -> Races:
        """Each tolerance is the loosest power of ten that leaves a true error below 1e-8."""
        edges = self._graph(rmat, 21)
        contenders = [
            self._peer(edges, "scipy", "1e-7"),
            self._peer(edges, "scikit-network", "piteration:12"),
            self._peer(edges, "scikit-network", "RH:110", most_runs=1),
            self._peer(edges, "igraph", "prpack", most_runs=1),
            self._running(edges, "1e-6"),
            self._running(edges),
            self._command("minespark 1e-8, cold", edges),
        ]
        yield "R-MAT, 32M edges", self._judged(edges, contenders)

    def graphx(self) -> Races:
        edges, script = self._graph(rmat, 21, scrambled, "txt"), HERE / "peers/graphx_pagerank.py"
        command = [sys.executable, script, edges / "edges.txt", self.output]
        contenders = [
            Contender("GraphX, 10 iterations", [*command, 10, 2], edges),
            Contender("GraphX, 80 iterations", [*command, 80, 2], edges, most_runs=1),
            self._command("minespark", edges),
        ]
        yield "R-MAT as an edge list, cold", self._judged(self._graph(rmat, 21), contenders)

    def graph_shapes(self) -> Races:
        shapes = {
            "String ids": ((rmat, 21, urls), "1e-7"),
            "Slowly mixing, scrambled ids": ((plane, 22), "1e-9"),
            "Slowly mixing, ids in order": ((plane, 22, in_order), "1e-9"),
        }
        for title, (recipe, tol) in shapes.items():
            edges = self._graph(*recipe)
            yield (
                title,
                self._judged(edges, [self._peer(edges, "scipy", tol), self._running(edges)]),
            )

    def graph_sizes(self) -> Races:
        small = "--conf", "spark.driver.memory=1g"
        sizes = {"230,000": (rmat, 14), "32M": (rmat, 21), "302M": (huge_rmat, 24)}
        sizes["A hub with 20M of 52M"] = star, 21
        contenders = [
            self._command(f"{n} edges", self._graph(*r), *small) for n, r in sizes.items()
        ]
        yield "Growth, cold, with a driver of 1 GB", contenders
