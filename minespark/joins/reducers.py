"""Reducers, as the model has them: each is a key, and one task works through several."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from minespark.errors import MinesparkError
from minespark.runtime.arrays import array
from minespark.runtime.keys import order_by_code
from minespark.runtime.routing import ByColumn
from minespark.runtime.stages import Run
from minespark.runtime.task import rows_in_block

REDUCER, ROW = "#reducer", "#row"
MOST_REDUCERS = 1 << 20  # every task reports a count for each
TASKS_PER_CORE = 4  # a reducer's work is far from proportional to its bytes


@dataclass(frozen=True)
class ByReducer(ByColumn):
    reducers: int

    def _partition(self, values: np.ndarray) -> np.ndarray:
        return values.astype(np.int64) % self.partitions

    def loads(self, rows: pa.Table, _: np.ndarray) -> np.ndarray:
        return np.bincount(array(rows, self.column), minlength=self.reducers)


def reducer_router(run: Run, reducers: int, nbytes: float) -> ByReducer:
    """For a shuffle of about `nbytes`."""
    if reducers > MOST_REDUCERS:
        raise MinesparkError(f"{reducers:,} reducers are more than the limit of {MOST_REDUCERS:,}.")
    partitions = max(run.partitions(nbytes), TASKS_PER_CORE * run.cores)
    return ByReducer(REDUCER, min(reducers, partitions), reducers)


def replicated(
    rows: pa.Table, router: ByReducer, copies: int, destinations: Callable[[pa.Table], np.ndarray]
) -> Iterator[pa.Table]:
    """Copy each row to the reducers in its row of `destinations(rows)`, a block at a time."""
    step = rows_in_block(rows, copies)
    for start in range(0, max(1, len(rows)), step):
        some = rows.slice(start, step).combine_chunks()
        reducers = destinations(some).astype(np.min_scalar_type(router.reducers)).ravel()
        yield some.take(np.arange(len(some)).repeat(copies)).append_column(REDUCER, [reducers])


def by_reducer(router: ByReducer, rows: pa.Table) -> Iterator[pa.Table]:
    """A task's rows for each of its reducers in turn, empty ones too."""
    turns = array(rows, REDUCER).astype(np.int64) // router.partitions
    order, offsets = order_by_code(turns, -(-router.reducers // router.partitions))
    rows = rows.drop_columns(REDUCER).combine_chunks()
    return (rows.take(order[offsets[i] : offsets[i + 1]]) for i in range(len(offsets) - 1))
