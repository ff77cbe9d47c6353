"""Putting test tables into a run, and getting them back."""

from pathlib import Path

from minespark.runtime.blocks import Each
from minespark.runtime.task import unchanged


def spread(run, rows, partitions):
    bounds = [len(rows) * i // partitions for i in range(partitions + 1)]
    parts = [rows.take(list(range(bounds[i], bounds[i + 1]))) for i in range(partitions)]
    return run.step(unchanged, Each(parts))


def note_rows(task, rows):
    task.notes["rows"] = rows


def partitions_of(run, source):
    return [note["rows"] for note in run.step(note_rows, source).notes("collect")]


def held_by_spark(context):
    """A word for each cached RDD and each shuffle file."""
    folders = Path(context.getConf().get("spark.local.dir")).glob("blockmgr-*")
    shuffled = [file for folder in folders for file in folder.rglob("shuffle_*")]
    return ["cached"] * len(context._jsc.getPersistentRDDs()) + ["shuffled"] * len(shuffled)
