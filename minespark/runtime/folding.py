"""Combining one table from each task into one on the driver, by a tree of exchanges."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from itertools import pairwise

import numpy as np
import pyarrow as pa

from minespark.runtime.arrays import array, bundle, runs_of, unbundle
from minespark.runtime.blocks import SENDER
from minespark.runtime.routing import AsDealt, dealt
from minespark.runtime.stages import Run, Step
from minespark.runtime.stored import Chunk, Stored
from minespark.runtime.task import Task, Work, unchanged

FAN_IN = 8  # the most tables that a task holds, or the driver

Combine = Callable[[list[pa.Table]], pa.Table]


def fold(step: Step, name: str, combine: Combine) -> pa.Table:
    """`step` returns one table. Cost: a shuffle for each factor of 8 in its tasks, after one."""
    run = step.run
    with run.scope():
        while step.partitions > FAN_IN:
            groups = -(-step.partitions // FAN_IN)
            sent = run.step(partial(_address, step.work, groups), *step.inputs)
            parts = sent.exchange(name, AsDealt(groups))
            step, name = run.step(partial(_combine, combine), parts.with_sender()), "combine"
        saved = step.save(name)
    return _collected(saved, combine)


def fold_chunks(run: Run, chunks: Sequence[Chunk], combine: Combine) -> pa.Table:
    """The same, for tables that tasks have stored beside their results."""
    stored = Stored.of(chunks)
    if len(chunks) <= FAN_IN or (len(chunks) <= FAN_IN**2 and stored.nbytes <= run.task_bytes):
        return _collected(stored, combine)
    result = fold(run.step(unchanged, stored), "combine", combine)
    stored.remove()
    return result


def summed(tables: list[pa.Table]) -> pa.Table:
    """Combines bundles of arrays."""
    parts = list(map(unbundle, tables))
    return bundle({name: reduce(np.add, (part[name] for part in parts)) for name in parts[0]})


def _collected(stored: Stored, combine: Combine) -> pa.Table:
    rows = stored.collect()
    parts = [rows[start:end] for start, end in pairwise(stored.bounds) if start < end]
    result = combine(parts or [rows])
    stored.remove()
    return result


def _address(work: Work, groups: int, task: Task, *inputs: pa.Table) -> pa.Table:
    rows: pa.Table = work(task, *inputs)
    offsets = len(rows) * (np.arange(groups + 1) > task.index // FAN_IN)
    return dealt(offsets, **{name: rows[name] for name in rows.column_names})


def _combine(combine: Combine, _: Task, rows: pa.Table) -> pa.Table:
    senders = runs_of(array(rows, SENDER))
    rows = rows.drop_columns(SENDER)
    return combine([rows[start:end] for start, end in senders] or [rows])
