"""Run benchmarks, one at a time, and print their tables. The machine should be otherwise idle."""

import os
from pathlib import Path

from cyclopts import run

from benchmarks.cleaning import Cleaning
from benchmarks.dedup import Dedup
from benchmarks.frequent import Frequent
from benchmarks.joins import Joins
from benchmarks.links import Links
from benchmarks.measure import BIN, race
from benchmarks.recommend import Recommend
from benchmarks.selection import Selection
from benchmarks.similarity import Similarity
from benchmarks.sketches import Sketches
from benchmarks.survey import Survey
from benchmarks.vectors import Vectors

SUITES = {
    name: job
    for job in (
        Dedup,
        Cleaning,
        Joins,
        Links,
        Frequent,
        Sketches,
        Recommend,
        Vectors,
        Similarity,
        Selection,
        Survey,
    )
    for name in vars(job)
    if not name.startswith("_")
}


def main(
    *suites: str,
    runs: int = 3,
    seed: int = 2,
    data: Path = Path("build/bench"),
    peers: Path = Path("build/peers/bin/python"),
) -> None:
    """
    Parameters
    ----------
    suites
        Their names are in docs/benchmarks.md. All by default.
    data
        Where generated inputs are kept: about 80 GB for all suites.
    peers
        A Python that has the peers installed.
    """
    path = f"{BIN}{os.pathsep}{os.environ['PATH']}"
    os.environ.update(PATH=path, DO_NOT_TRACK="1")  # Daft reports its use unless told not to
    data = data.resolve()
    data.mkdir(parents=True, exist_ok=True)
    for suite in suites or SUITES:
        job = SUITES[suite](data, data / "output", peers, seed)
        for title, contenders in getattr(job, suite)():
            race(title, contenders, job.output, runs)


if __name__ == "__main__":
    run(main)
