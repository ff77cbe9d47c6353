"""Sketches against Spark's and DuckDB's approximate aggregates, and single-process libraries."""

import json
import subprocess
import sys
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.events import events
from benchmarks.measure import HERE, Bench, Contender, Races

ROWS, SMALL = 50_000_000, 5_000_000
BUILT_IN = {
    "distinct": ["hll_sketch_agg"],
    "top": ["approx_top_k"],
    "frequency": ["count_min_sketch"],
    "quantiles": ["approx_percentile", "kll_sketch_agg_double"],
}
JUDGED_SITES = 100


@cache
def _truth(source: Path, column: str, sites: tuple) -> dict:
    """Each site's distinct values in order, and how often each occurs."""
    rows = pd.read_parquet(source, columns=["site", column], filters=[("site", "in", list(sites))])
    return {site: own.value_counts().sort_index() for site, own in rows.groupby("site")[column]}


def _error(question: str, source: Path, output: Path) -> str:
    found = pd.read_parquet(output / "result")
    sites = tuple(sorted(set(found["site"]))[:JUDGED_SITES])
    column = {"distinct": "user", "quantiles": "ms"}.get(question, "item")
    truth, errors, hits = _truth(source, column, sites), [], []
    for site, rows in found[found["site"].isin(sites)].groupby("site"):
        counts = truth[site]
        if question == "distinct":
            errors += list(rows["estimate"] / len(counts) - 1)
        elif question == "quantiles":
            ranks = counts.cumsum().asof(rows["estimate"].to_numpy()).to_numpy() / counts.sum()
            errors += list(ranks - rows["quantile"].to_numpy())
        else:
            hits += list(rows["item"].isin(counts.nlargest(10, keep="all").index))
            exact = counts.reindex(rows["item"], fill_value=0).to_numpy()
            errors += list((rows["estimate"] - exact) / counts.sum()) if "estimate" in rows else []
    said = [f"{np.mean(hits):.1%} of the top"] if question == "top" else []
    said += [f"RMS error {np.sqrt(np.mean(np.square(errors))):.4%}"] if errors else []
    return ", ".join([f"{found['site'].nunique():,} groups", *said])


class Sketches(Bench):
    def _events(self, rows: int = ROWS, groups: int = 100, text: bool = False) -> Path:
        return events(self.data, self.seed, rows, groups, text)

    def _timed(self, name: str, question: str, source: Path, *command: object) -> Contender:
        return Contender(
            name, command, source, partial(_error, question, source), times_itself=True
        )

    def _ours(self, question: str, source: Path, small: Path, way: str = "files") -> Contender:
        program = sys.executable, HERE / "programs/sketch_from_python.py", question
        return self._timed(
            f"minespark, {way}", question, source, *program, source, self.output, way, small
        )

    def _all(self, question: str, source: Path, small: Path) -> list[Contender]:
        spark = sys.executable, HERE / "peers/spark_aggregates.py"
        duckdb = self.peers, HERE / "peers/duckdb_aggregates.py", question, source, self.output
        return [
            *(
                self._timed(
                    f"Spark's {name}", question, source, *spark, name, source, self.output, small
                )
                for name in BUILT_IN[question]
            ),
            *[self._timed("DuckDB", question, source, *duckdb)] * (question != "frequency"),
            self._ours(question, source, small),
        ]

    def aggregates(self) -> Races:
        for question in BUILT_IN:
            yield f"{question}, running", self._all(question, self._events(), self._events(SMALL))

    def per_item(self) -> Races:
        program = HERE / "programs/sketch_updates.py"
        pythons = {
            "minespark": sys.executable,
            "datasketches": self.older_peers,
            "datasketch": self.peers,
        }
        timings = {
            library: json.loads(subprocess.check_output([python, program, library]))
            for library, python in pythons.items()
        }
        print("| Sketch | Nanoseconds | Peers |", "|---" * 3 + "|", sep="\n")
        for case, ours in timings.pop("minespark").items():
            peers = [
                f"{n} {t[case]:.0f} ({t[case] / ours:.1f}x)"
                for n, t in timings.items()
                if case in t
            ]
            print(f"| {case} | {ours:.1f} | {', '.join(peers)} |")
        return iter(())

    def sketch_shapes(self) -> Races:
        source, small = self._events(text=True), self._events(SMALL, text=True)
        for question in ("distinct", "top"):
            yield f"{question} of strings, running", self._all(question, source, small)
        for groups in (1, 10_000, 10_000_000):
            source, small = self._events(groups=groups), self._events(SMALL // 10, groups)
            spark, duckdb, ours = self._all("distinct", source, small)
            spark.stopped_by = ours if groups > 10**6 else None
            yield f"distinct in {groups:,} groups, running", [ours, spark, duckdb]

    def sketch_frames(self) -> Races:
        source, small = self._events(), self._events(SMALL)
        ways = "files", "frame", "partials", "agg"
        yield "distinct, running", [self._ours("distinct", source, small, way) for way in ways]
