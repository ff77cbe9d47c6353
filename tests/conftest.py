import json
from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from minespark.cli.app import main
from minespark.runtime.places import Place
from minespark.runtime.stages import Run


@pytest.fixture
def run(context, tmp_path):
    """A run with a tiny budget, so that small inputs take the distributed paths."""
    (tmp_path / "work").mkdir()
    run = Run(context, Place.of(tmp_path / "work"), task_bytes=1 << 16)
    yield run
    run.close()


@pytest.fixture
def as_on_a_cluster(monkeypatch):
    """State is cached by Spark, and not mapped from files."""
    monkeypatch.setattr("minespark.runtime.stages.is_local", lambda _: False)


@dataclass
class Outcome:
    code: int
    out: str
    err: str
    folder: Path

    @property
    def record(self):
        return json.loads((self.folder / "run.json").read_text())

    @property
    def counts(self):
        return self.record["counts"]

    @property
    def removed(self):
        return pq.read_table(self.folder / "removed").to_pylist()

    @property
    def pairs(self):
        return {row["id"]: row["duplicate_of"] for row in self.removed}

    def table(self, name):
        return pq.read_table(self.folder / name)

    def by_id(self, name, column, topic=None):
        rows = self.table(name).to_pylist()
        rows = [row for row in rows if row.get("topic") == topic]
        assert len({row["id"] for row in rows}) == len(rows)
        return {row["id"]: row[column] for row in rows}

    def stages(self, name):
        return [stage for stage in self.record["cost"]["stages"] if stage["name"] == name]

    def kept(self, name):
        return (self.folder / "kept" / name).read_bytes()


@pytest.fixture
def dedup(minespark):
    return partial(minespark, "dedup")


@pytest.fixture
def minespark(context, tmp_path, capsys):
    """Runs a command in this process. It must end with `code`, and leave no result if not 0."""
    numbers = count()

    def command(*arguments, code=0, output=None):
        folder = output or tmp_path / f"out{next(numbers)}"
        existed = folder.exists()
        ended = main([*map(str, arguments), "-o", str(folder)])
        outcome = Outcome(ended, *capsys.readouterr(), folder)
        assert ended == code, outcome.err
        assert code == 0 or folder.exists() == existed
        return outcome

    return command


@pytest.fixture
def stop_at(monkeypatch):
    """Interrupts the next run when the named stage has run."""

    def arrange(stage, action=None):
        wait = Run._wait

        def interrupted(self, name, *arguments):
            totals = wait(self, name, *arguments)
            if name == stage:
                monkeypatch.setattr(Run, "_wait", wait)
                if not action:
                    raise KeyboardInterrupt
                action()
            return totals

        monkeypatch.setattr(Run, "_wait", interrupted)

    return arrange


@pytest.fixture
def saved(tmp_path):
    """Writes text, or columns as Parquet, to a new file."""
    numbers = count()

    def save(text=None, name="txt", **columns):
        path = tmp_path / f"in{next(numbers)}.{'parquet' if columns else name}"
        if columns:
            pq.write_table(pa.table(columns), path, row_group_size=1000)
        else:
            path.write_text(text)
        return path

    return save
