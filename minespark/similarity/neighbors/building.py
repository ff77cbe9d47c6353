"""Indexing the shards of stored vectors, and tuning their search."""

from collections.abc import Callable, Sequence
from functools import partial

import pyarrow as pa

from minespark.runtime.blocks import Each
from minespark.runtime.places import Place
from minespark.runtime.stages import Run
from minespark.runtime.stored import Everywhere, Stored, write_chunk
from minespark.runtime.task import Task
from minespark.similarity.neighbors.filters import Condition, allowed
from minespark.similarity.neighbors.index import Card, Files
from minespark.similarity.neighbors.tuning import least_effort, try_efforts
from minespark.vectors.cells import matrix_of

SHARD_TASKS, FEWEST_SHARED = 8, 20_000  # a shard's bytes, in `task_bytes`; rows worth a core
PROBES = 500

Prepare = Callable[[pa.Table], pa.Table]


def shard_count(run: Run, rows: int, nbytes: float) -> int:
    """As few as fit and keep the cores busy, since every query goes to each."""
    return max(run.partitions(nbytes / SHARD_TASKS), min(run.cores, rows // FEWEST_SHARED))


def build(
    run: Run, rows: Stored, prepare: Prepare, card: Card, folder: Place, seed: int
) -> list[Files]:
    """A shard for each partition, whose `features` and `id` come from `prepare`. Cost: one pass."""
    notes = run.step(partial(_build, prepare, card, folder, seed), rows).notes("index")
    return [note["files"] for note in notes]


def _build(
    prepare: Prepare, card: Card, folder: Place, seed: int, task: Task, rows: pa.Table
) -> None:
    rows = prepare(rows)
    files = Files(write_chunk(folder, rows).place, None, len(rows))
    task.notes["files"] = files._replace(faiss=card.shard(files).build(folder, seed))
    task.records_out += len(rows)


def tune(
    run: Run,
    card: Card,
    shards: list[Files],
    probes: pa.Table,
    count: int,
    recall: float,
    own: bool = False,
    conditions: Sequence[Condition] = (),
) -> tuple[int, float]:
    """The least effort that reaches the recall for the probes' `features`, and what it reaches."""
    held = Everywhere.of(run.work, probes.select(["features"]), len(shards))
    step = run.step(partial(_try, card, count, recall, conditions), held, Each(shards))
    trials = [note["trial"] for note in step.notes("tune")]
    return least_effort(trials, recall, own, smooth=not conditions)


def _try(
    card: Card,
    count: int,
    recall: float,
    conditions: Sequence[Condition],
    task: Task,
    probes: pa.Table,
    files: Files,
) -> None:
    shard, asked = card.shard(files), matrix_of(probes["features"], card.width)
    task.notes["trial"] = try_efforts(shard, asked, count, recall, allowed(shard.rows, conditions))
