"""The all-pairs join by groups (Leskovec, Rajaraman and Ullman, chapter 2.6).

Rows are cut into g groups, and each two groups meet in a reducer of their own. A group's own pairs
are made where it meets the next one. Each row is sent g - 1 times, and each pair is made once.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from minespark.cost.model import all_pairs_bound, all_pairs_groups
from minespark.errors import MinesparkError
from minespark.joins.reducers import (
    ROW,
    TASKS_PER_CORE,
    ByReducer,
    by_reducer,
    reducer_router,
    replicated,
)
from minespark.joins.result import JoinOptions, JoinResult, finish
from minespark.runtime.arrays import array
from minespark.runtime.loading import load
from minespark.runtime.options import declare_option, require
from minespark.runtime.task import Task, rows_in_block
from minespark.runtime.workspace import Workspace

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

TILE = 1024  # rows on each side of one call to `match`

Match = Callable[[pa.Table, pa.Table], Any]


@dataclass(frozen=True, kw_only=True)
class PairsOptions(JoinOptions):
    reducer_size: int | None = declare_option("reducer_size", None)
    """q, the most rows in a reducer. By default it fits `task_bytes` and keeps the cores busy."""
    columns: tuple[str, ...] = declare_option("columns", ())
    """The columns to read; all by default."""
    output_columns: tuple[str, ...] = declare_option("output_columns", ())
    """Those of them that the result has, as left_NAME and right_NAME; all by default."""


def all_pairs(
    source: Any, match: Match | None = None, *, spark: "SparkSession | None" = None, **options: Any
) -> JoinResult:
    """Compare every two rows once, and keep the pairs that match.

    Parameters
    ----------
    source
        A path, folder, glob or URI, a list of them, or a Spark DataFrame.
    match
        Given two Arrow tables of up to 1,024 rows, returns a boolean matrix with a row for each of
        the first and a column for each of the second. By default every pair is kept. The left row
        of a pair is the earlier one; a DataFrame has no order, so there it may be either.
    **options
        `reducer_size`, `columns`, `output_columns`, and those of every job.

    Examples
    --------
    >>> def near(left, right):
    ...     return abs(left["id"].to_numpy()[:, None] - right["id"].to_numpy()) == 1
    >>> with all_pairs(spark.range(100), near, reducer_size=20) as result:
    ...     result.counts["output"], result.metrics["replication_rate"]
    (99, 9)

    Cost: a pass to count the rows, and one shuffle that sends each to about 2n/q reducers.
    """
    chosen = PairsOptions(**options)
    space = Workspace([source], chosen, spark)
    with space.closing_on_error():
        run, rows = space.run, load(space.run, space.inputs[0], chosen, chosen.columns)
        names = chosen.output_columns or rows.schema.names
        require(set(names) <= set(rows.schema.names), "output_columns must be among the columns.")
        n, size = rows.rows, chosen.reducer_size
        if size is None:
            busy = 2 * n / math.sqrt(2 * TASKS_PER_CORE * run.cores)
            size = int(max(2, min(busy, n * run.task_bytes / max(1, rows.nbytes))))
        groups = _Groups(all_pairs_groups(n, size), max(1, n))
        router = reducer_router(run, math.comb(groups.count, 2), rows.nbytes * (groups.count - 1))

        sent = run.step(partial(_send, groups, router), rows.numbered(ROW)).exchange(
            "replicate", router
        )
        reduce = run.step(partial(_reduce, groups, router, match, names), sent)
        metrics = {
            "reducer_size": size,
            "groups": groups.count,
            "reducers": router.reducers,
            "replication_rate": groups.count - 1,
            "replication_bound": all_pairs_bound(n, size),
        }
        nothing = rows.schema.empty_table().select(names)
        facts = {"command": "all_pairs", "input": n, "metrics": metrics}
        return finish(space, reduce, _side_by_side(nothing, nothing).schema, chosen, facts)


@dataclass(frozen=True)
class _Groups:
    """Even runs of consecutive rows. Groups i < j meet in reducer j(j - 1)/2 + i."""

    count: int
    rows: int

    def of(self, rows: pa.Table) -> np.ndarray:
        return array(rows, ROW) * self.count // self.rows

    def reducers(self, rows: pa.Table) -> np.ndarray:
        own = self.of(rows)[:, None]
        other = (own + np.arange(1, self.count)) % self.count
        later = np.maximum(own, other)
        return later * (later - 1) // 2 + np.minimum(own, other)

    @staticmethod
    def meeting_in(reducer: int) -> tuple[int, int]:
        later = (1 + math.isqrt(1 + 8 * reducer)) // 2
        return reducer - later * (later - 1) // 2, later


def _send(groups: _Groups, router: ByReducer, _: Task, rows: pa.Table) -> Iterator[pa.Table]:
    return replicated(rows, router, groups.count - 1, groups.reducers)


def _reduce(
    groups: _Groups,
    router: ByReducer,
    match: Match | None,
    names: Sequence[str],
    task: Task,
    received: pa.Table,
) -> Iterator[pa.Table]:
    reducers = range(task.index, router.reducers, router.partitions)
    for reducer, rows in zip(reducers, by_reducer(router, received), strict=False):
        i, j = groups.meeting_in(reducer)
        cut = np.searchsorted(groups.of(rows), j)  # rows arrive in the order that they were sent
        first, second = rows[:cut].drop_columns(ROW), rows[cut:].drop_columns(ROW)
        yield from _pairs(first, second, match, names)
        for group, other, members in ((i, j, first), (j, i, second)):
            if (group + 1) % groups.count == other:
                yield from _pairs(members, members, match, names)


def _pairs(
    left: pa.Table, right: pa.Table, match: Match | None, names: Sequence[str]
) -> Iterator[pa.Table]:
    for top, side in product(range(0, len(left), TILE), range(0, len(right), TILE)):
        if left is right and side < top:
            continue
        a, b = left.slice(top, TILE), right.slice(side, TILE)
        kept = np.asarray(match(a, b)) if match else np.ones((len(a), len(b)), bool)
        if kept.shape != (len(a), len(b)) or kept.dtype != bool:
            raise MinesparkError(
                f"match must return booleans of shape {len(a), len(b)}, "
                f"not {kept.dtype} of shape {kept.shape}."
            )
        at_a, at_b = np.nonzero(np.triu(kept, 1) if left is right and side == top else kept)
        a, b = a.select(names), b.select(names)
        step = rows_in_block(a)
        for start in range(0, len(at_a), step):
            some = slice(start, start + step)
            yield _side_by_side(a.take(at_a[some]), b.take(at_b[some]))


def _side_by_side(left: pa.Table, right: pa.Table) -> pa.Table:
    names = [f"{side}_{name}" for side in ("left", "right") for name in left.column_names]
    return pa.table([*left.columns, *right.columns], names)
