"""Every command through every interface, and the readers on every layout. Each runs once."""

import shutil
import time
from collections.abc import Iterable
from pathlib import Path

from benchmarks.commands import COMMANDS, Command
from benchmarks.layouts import LAYOUTS, OF_TEXTS, laid_out
from benchmarks.measure import BIN, HERE, Bench, Contender, Races, measure
from benchmarks.tables import generated, texts

SIZES = SMALL, LARGE, TENFOLD = range(3)
SUBMIT = BIN / "spark-submit", "--properties-file", HERE.parent / "conf/laptop.conf"
LAID_OUT = "dedup", "resolve", "components", "itemsets", "split", "svd", "sketch distinct"


def _row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def _heading(*names: str) -> None:
    print()
    _row("", *names)
    _row(*["---"] * (len(names) + 1))


def _listed(times: Iterable[float]) -> str:
    return ", ".join(f"{seconds:.1f}" for seconds in times)


class Survey(Bench):
    def _folder(self, command: Command, size: int) -> Path:
        return generated(self.data, self.seed + 7, command.table, size)

    def _result(self, name: str | None, size: int) -> Path:
        return self.data / f"result-{name}-{size}"

    def _cold(
        self, command: Command, size: int, submit: bool, rows: Path | None = None
    ) -> Contender:
        folder = self._folder(command, size)
        rows = rows or folder / "rows"
        name, *words = command.words(folder, rows, self._result(command.after, size))
        job = "sketch.py" if name == "sketch" else f"{str(name).replace('-', '_')}_job.py"
        start = [*SUBMIT, HERE.parent / "jobs" / job] if submit else [BIN / "minespark", name]
        contender = Contender(command.name, [*start, *words, "-o", self.output], rows)
        measure(contender, self.output)
        if any(other.after == command.name for other in COMMANDS):
            shutil.rmtree(self._result(command.name, size), ignore_errors=True)
            self.output.rename(self._result(command.name, size))
        return contender

    def _running(self, command: Command, size: int, spark: object = None) -> float:
        folder = self._folder(command, size)
        shutil.rmtree(self.output, ignore_errors=True)
        start = time.perf_counter()
        source = folder / "rows"
        if spark:  # without the sample, its files would be read directly
            source = spark.read.parquet(str(source)).sample(1.0)
        command.from_python(folder, source, self._result(command.after, size), self.output)
        return time.perf_counter() - start

    def commands(self) -> Races:
        """Python calls share one session with Spark's defaults, and follow a small call."""
        from pyspark.sql import SparkSession

        spark = SparkSession.builder.getOrCreate()
        _heading("Command", "Its memory", "spark-submit", "Python, files", "Python, a DataFrame")
        for command in COMMANDS:
            own, submitted = ([self._cold(command, s, way) for s in SIZES] for way in (False, True))
            cells = [
                _listed(run.seconds for run in own),
                f"{own[TENFOLD].peak / 1e9:.1f} GB",
                _listed(run.seconds for run in submitted),
            ]
            for door in [None, spark][: 1 + command.reads_rows] if command.name != "blend" else ():
                self._running(command, SMALL, door)
                cells.append(_listed(self._running(command, size, door) for size in SIZES))
            _row(f"`{command.name}`", *cells, *[""] * (5 - len(cells)))
        spark.stop()
        return iter(())

    def layouts(self) -> Races:
        names = [*LAYOUTS, *OF_TEXTS]
        _heading("Parquet shards", *names)
        for command in (command for command in COMMANDS if command.name in LAID_OUT):
            rows = self._folder(command, TENFOLD) / "rows"
            others = [laid_out(rows, n) for n in (names if command.table is texts else LAYOUTS)]
            runs = (self._cold(command, TENFOLD, False, source) for source in [rows, *others])
            _row(f"`{command.name}`", *(f"{run.seconds:.1f}" for run in runs))
        return iter(())
