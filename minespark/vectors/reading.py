"""From a scan's rows to blocks of checked points."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from minespark.runtime.arrays import array, frozen
from minespark.runtime.source import Scan, Source, in_batches
from minespark.runtime.task import Task
from minespark.vectors.choice import NO_COORDINATE, Choice
from minespark.vectors.directions import unit

BLOCK_VALUES = 1 << 19  # a block is visited several times, and should stay in the cache meanwhile
PLACE, ROW_BITS = "place", 40  # a split's number, and under it a row's in the split


class Block(NamedTuple):
    points: Any  # an array, or a sparse matrix
    weights: np.ndarray
    names: pa.Table  # `id`, or else `place`


class Form(NamedTuple):
    """How a job wants its points."""

    dense: bool = True
    unit: bool = False
    keyed: bool = True  # to be sampled

    def blocks(self, points: Any, weights: np.ndarray, names: pa.Table) -> Iterator[Block]:
        sparse = not isinstance(points, np.ndarray)
        step = max(1, BLOCK_VALUES // points.shape[1]) if self.dense or not sparse else len(weights)
        for start in range(0, len(weights), max(1, step)):
            rows = slice(start, start + step)
            some, held = points[rows] if step < len(weights) else points, weights[rows]
            some = some.toarray() if sparse and self.dense else some
            if self.unit:  # a zero vector has no direction, and so no say
                some = unit(some)
                held = held * some.any(axis=1)
            yield Block(some, frozen(held), names[rows])


class Reading(NamedTuple):
    choice: Choice
    form: Form
    firsts: list[int]

    @classmethod
    def of(cls, source: Source, choice: Choice, form: Form) -> "Reading":
        return cls(choice, form, first_splits(source))

    def blocks(self, task: Task, scan: Scan) -> Iterator[Block]:
        for rows in placed_rows(self.firsts, self.choice.left_out, task, scan):
            weights = array(rows, "weight") if self.choice.weight else np.ones(len(rows))
            names = rows.select([PLACE if self.choice.id is None else "id"])
            yield from self.form.blocks(self.choice.matrix(rows), weights, names)


def row_numbers(places: np.ndarray, firsts: np.ndarray) -> np.ndarray:
    """Each `place` as a row of the whole input, given the first row of each split."""
    return firsts[places >> ROW_BITS] + places % 2**ROW_BITS


def first_splits(source: Source) -> list[int]:
    """The number of each task's first split."""
    return np.cumsum([0, *map(len, source.tasks)]).tolist()


def placed_rows(
    firsts: list[int], left_out: tuple[str, ...] | None, task: Task, scan: Scan
) -> Iterator[pa.Table]:
    """The rows that were not rejected, with their `place`. The notes get the counted `splits`.

    Where the user meant all columns, a file may have none unused but those `left_out` of the first.
    """
    return in_batches(_placed_rows(firsts, left_out, task, scan))


def _placed_rows(
    firsts: list[int], left_out: tuple[str, ...] | None, task: Task, scan: Scan
) -> Iterator[pa.Table]:
    task.notes["splits"] = []
    for number, counted in enumerate(scan.splits, firsts[task.index]):
        split, count, rejected = scan.open(counted), 0, 0
        for name in () if left_out is None else set(split.unused).difference(left_out):
            if not NO_COORDINATE.fullmatch(name.strip()):
                cause = f"it has a column {name!r}, which the first file lacks. See --columns."
                raise split.reader.error(cause)
        for first, batch in scan.batches(split, number << ROW_BITS):
            if len(batch):
                rows, faults = split.parse(batch)
                count, rejected = count + len(batch), rejected + len(faults)
                rows = rows.append_column(PLACE, [first + np.arange(len(rows))])
                if faults:
                    rows = rows.take(np.delete(np.arange(len(rows)), list(faults)))
                if len(rows):
                    yield rows
        task.notes["splits"].append((count, rejected))
