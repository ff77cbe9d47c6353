"""Dedup's races: against its peers, and against itself on other inputs."""

import json
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow.dataset as ds

from benchmarks.corpora import corpus
from benchmarks.measure import BIN, HERE, Bench, Contender, Races
from benchmarks.shapes import SHAPES, shaped
from minespark import plan_dedup
from minespark.cost.units import size
from tools.standalone import INSTALLED, standalone

THRESHOLD = 0.8
USUAL = ("--linkage", "components", "--bands", 14, "--rows", 8)
MB = 10**6


def quality_of(source: Path, output: Path, threshold: float = THRESHOLD) -> str:
    """Compare the removed ids with the similarity that each planted copy has to its original."""
    truth = np.load(source.with_suffix(".npy"))
    form = "json" if any((output / "removed").glob("*.jsonl")) else "parquet"
    ids = ds.dataset(output / "removed", format=form).to_table(["id"])["id"].cast("int64")
    found = (truth[ids.to_numpy()] >= threshold).sum()
    return (
        f"finds {found / (truth >= threshold).sum():.2%}; "
        f"{1 - found / len(ids):.2%} of removals are below {threshold}"
    )


def counts_of(output: Path) -> str:
    record = json.loads((output / "run.json").read_text())
    counts, shuffled = record["counts"], size(record["cost"]["shuffle_bytes"])
    return f"keeps {counts['kept']:,} of {counts['input']:,}, shuffles {shuffled}"


def _with_forecast(source: Path, output: Path) -> str:
    forecast = plan_dedup(source)
    return f"{counts_of(output)}; planned {size(forecast.shuffle_bytes)} and {forecast.seconds} s"


class Dedup(Bench):
    def _text(self, megabytes: int, form: str, language: str = "english") -> Path:
        return corpus(self.data, language, megabytes * MB, form, self.seed)

    def _ours(self, name: str, source: Path, *options: object) -> Contender:
        command = [BIN / "minespark", "dedup", source, "-o", self.output, *options]
        return Contender(name, command, source, counts_of)

    def _planned(self, name: str, source: Path) -> Contender:
        return replace(self._ours(name, source), judge=partial(_with_forecast, source))

    def _against(self, name: str, source: Path, most_runs: int | None = None) -> list[Contender]:
        script = HERE / "peers" / f"{name.lower()}_dedup.py"
        contenders = [
            Contender(f"{name}, 14x8", [self.peers, script, source, self.output], source),
            self._ours("minespark, 14x8", source, *USUAL),
            self._ours("minespark, verified default", source),
        ]
        contenders[0].most_runs = most_runs
        for contender in contenders:
            contender.judge = partial(quality_of, source)
        return contenders

    def daft(self) -> Races:
        for form in ("parquet", "jsonl"):
            yield f"4.4 GB of text as {form}", self._against("Daft", self._text(4400, form))

    def datatrove(self) -> Races:
        yield "200 MB as jsonl", self._against("datatrove", self._text(200, "jsonl"), most_runs=1)

    def languages(self) -> Races:
        names = "english", "chinese", "russian", "code"
        yield "1 GB as parquet", [self._ours(n, self._text(1000, "parquet", n)) for n in names]

    def sizes(self) -> Races:
        floor = Contender("One empty task", [sys.executable, HERE / "programs/empty_task.py"])
        yield "Start-up", [floor, self._ours("10 MB as jsonl", self._text(10, "jsonl"))]
        sizes = [self._planned(f"{n} GB", self._text(n * 1000, "parquet")) for n in (1, 10)]
        yield "Growth, as parquet", sizes

    def shapes(self) -> Races:
        yield "Hard shapes", [self._planned(n, shaped(self.data, n, self.seed)) for n in SHAPES]

    def cluster(self) -> Races:
        source = self._text(10_000, "parquet")
        with TemporaryDirectory(dir=self.data) as folder, standalone(Path(folder)) as cluster:
            job = HERE.parent / "jobs/dedup_job.py", source, "-o", self.output
            driver = Contender("The driver", cluster.submit(*INSTALLED, *job), source, counts_of)
            workers = (daemon for name, daemon in cluster.daemons.items() if name != "master")
            driver.also_watch = {f"executor {n}": worker for n, worker in enumerate(workers, 1)}
            yield "10 GB on two executors of one core", [driver]
