"""Put stored rows in order: an exchange by sampled ranges, then Arrow's sort in each partition."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from minespark.runtime.routing import Router
from minespark.runtime.stages import Run
from minespark.runtime.stored import Stored
from minespark.runtime.task import Task, unchanged

SAMPLES = 64  # from each partition, which keeps the ranges within about a third of even

Order = list[tuple[str, str]]  # column, and "ascending" or "descending"; nulls come last


@dataclass(frozen=True)
class _BySplitters(Router):
    splitters: pa.Table
    order: Order
    partitions: int

    def route(self, rows: pa.Table) -> np.ndarray:
        """A row's partition is the number of splitters that sort before it."""
        both = pa.concat_tables([rows.select(self.splitters.column_names), self.splitters])
        order = pc.sort_indices(both, self.order).to_numpy()
        passed = np.empty(len(both), np.int64)
        passed[order] = np.cumsum(order >= len(rows))
        return passed[: len(rows)]


def ordered(run: Run, name: str, rows: Stored, order: Order) -> Stored:
    """Sort rows by columns that together tell all rows apart. Cost: one shuffle of every row."""
    columns = [column for column, _ in order]
    notes = run.step(partial(_sample, columns), rows).notes(f"sample {name}")
    sample = pa.concat_tables(note["sample"] for note in notes).sort_by(order)
    splitters = sample.take(np.arange(len(sample))[SAMPLES::SAMPLES])
    router = _BySplitters(splitters, order, len(splitters) + 1)
    ranges = run.step(unchanged, rows).exchange(f"range {name}", router)
    result = run.step(partial(_sort, order), ranges).save(f"sort {name}")
    run.free(ranges)
    return result


def _sample(columns: list[str], task: Task, rows: pa.Table) -> None:
    picks = np.random.default_rng(task.index).permutation(len(rows))[:SAMPLES]
    task.notes["sample"] = rows.select(columns).take(picks)


def _sort(order: Order, _: Task, rows: pa.Table) -> pa.Table:
    return rows.sort_by(order)
