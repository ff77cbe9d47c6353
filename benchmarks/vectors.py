"""k-means against faiss and MLlib, SVD against scikit-learn and MLlib, and their kin."""

import json
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from benchmarks.measure import BIN, HERE, PYTHON, Bench, Contender, Races
from benchmarks.peers.matrices import matrix
from benchmarks.points import fading, overlapping, points, shapeless, uneven, words

MAIN = overlapping, 2_000_000, 64


def _blocks(source: Path) -> Iterator[np.ndarray]:
    for file in sorted(source.glob("*.parquet")):
        yield matrix(pq.read_table(file)["features"]).astype(float)


def _vectors(table: Path, column: str) -> np.ndarray:
    return np.array(pq.read_table(table)[column].to_pylist())


def _cost(source: Path, output: Path) -> str:
    centers, total, rows = _vectors(output / "centers", "center"), 0.0, 0
    for block in _blocks(source):
        for part in np.array_split(block, len(block) // 2000 + 1):
            total += (np.square(centers).sum(1) - 2 * part @ centers.T).min(1).sum()
        total, rows = total + np.square(block).sum(), rows + len(block)
    return f"cost {total / rows:.5g} a row"


def _energy(source: Path, output: Path) -> str:
    basis = np.linalg.qr(_vectors(output / "components", "vector").T)[0]
    kept, total = np.sum([(np.square(b @ basis).sum(), (b * b).sum()) for b in _blocks(source)], 0)
    return f"keeps {kept / total:.4%}"


class Vectors(Bench):
    def _points(self, *recipe: object) -> Path:
        return points(self.data, self.seed, *recipe)

    def _judged(self, source: Path, job: str, *contenders: Contender) -> list[Contender]:
        for contender in contenders:
            contender.source = source
            contender.judge = partial(_energy if job == "svd" else _cost, source)
        return list(contenders)

    def _peer(self, name: str, source: Path, *settings: object) -> Contender:
        command = [self.peers, HERE / "peers/local_vectors.py", source, self.output, *settings]
        return Contender(name, command, times_itself=True)

    def _mllib(self, source: Path, job: str, k: int, ours: Contender | None = None) -> Contender:
        command = [sys.executable, HERE / "peers/mllib_vectors.py", source, self.output, job, k]
        return Contender("MLlib", command, most_runs=1, stopped_by=ours)

    def _running(self, source: Path, recipe: tuple, job: str, **options: int) -> Contender:
        small = self._points(recipe[0], 2000, recipe[2])
        command = [*PYTHON, job, source, self.output, json.dumps(options), "running", small]
        return Contender(f"minespark {job}, running", command, times_itself=True)

    def _command(self, source: Path, job: str, *options: object, name: str = "") -> Contender:
        command = [BIN / "minespark", job, source, "-o", self.output, *options]
        return Contender(name or f"minespark {job}, cold", command, source)

    def _against_faiss(self, recipe: tuple, k: int, *others: Contender) -> list[Contender]:
        source = self._points(*recipe)
        return self._judged(
            source,
            "kmeans",
            self._peer("faiss, all points", source, "faiss", k),
            self._peer("faiss, its sample", source, "faiss-sampled", k),
            self._running(source, recipe, "kmeans", k=k),
            *others,
        )

    def faiss(self) -> Races:
        source = self._points(*MAIN)
        others = (
            self._command(source, "kmeans", "-k", 200),
            self._running(source, MAIN, "bfr", k=200),
        )
        sklearn = self._peer("scikit-learn, one start", source, "sklearn", 200)
        sklearn.most_runs = 1
        yield "2M x 64, k = 200", self._against_faiss(MAIN, 200, *others, sklearn)

    def mllib_kmeans(self) -> Races:
        source = self._points(*MAIN)
        ours = self._command(source, "kmeans", "-k", 200)
        contenders = self._judged(source, "kmeans", ours, self._mllib(source, "kmeans", 200, ours))
        yield "2M x 64, k = 200, cold", contenders

    def point_shapes(self) -> Races:
        for recipe, k in [
            ((uneven, 2_000_000, 64), 200),
            ((shapeless, 2_000_000, 64), 200),
            ((uneven, 300_000, 384), 1000),
        ]:
            yield (
                f"{recipe[0].__name__}, {recipe[1]:,} x {recipe[2]}, k = {k}",
                self._against_faiss(recipe, k),
            )

    def point_sizes(self) -> Races:
        small = "--conf", "spark.driver.memory=1g"
        sources = {
            rows: self._points(overlapping, rows, 64) for rows in (200_000, 2_000_000, 20_000_000)
        }
        for job, *options in (("kmeans", "-k", 200), ("bfr", "-k", 200), ("svd", "--rank", 10)):
            contenders = [
                self._command(s, job, *options, *small, name=f"{n:,} rows")
                for n, s in sources.items()
            ]
            yield f"Growth of {job}, cold, with a driver of 1 GB", contenders

    def sklearn_svd(self) -> Races:
        """The peer runs with its default of 7 power steps, and with fewer."""
        shapes = [
            ((fading, 2_000_000, 64), 10),
            ((fading, 300_000, 768), 50),
            ((fading, 50_000, 4096), 50),
            ((words, 300_000, 100_000), 50),
        ]
        for recipe, rank in shapes:
            source = self._points(*recipe)
            peers = (
                self._peer(f"scikit-learn, {n} steps", source, "svd", rank, n) for n in ("auto", 2)
            )
            ours = (
                self._running(source, recipe, "svd", rank=rank),
                self._command(source, "svd", "--rank", rank),
            )
            title = f"{recipe[0].__name__}, {recipe[1]:,} x {recipe[2]:,}, rank {rank}"
            yield title, self._judged(source, "svd", *peers, *ours)

    def mllib_svd(self) -> Races:
        for recipe, rank in [((fading, 2_000_000, 64), 10), ((fading, 300_000, 768), 50)]:
            source = self._points(*recipe)
            ours = self._command(source, "svd", "--rank", rank)
            title = f"{recipe[1]:,} x {recipe[2]}, rank {rank}, cold"
            yield title, self._judged(source, "svd", ours, self._mllib(source, "svd", rank, ours))
