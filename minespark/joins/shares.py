"""Any natural join in one round, by shares (Afrati and Ullman, 2010).

Reducers form a grid, with an axis for each attribute whose length is its share. A row's values fix
its place on the axes that it has, and it goes to every place on those that it lacks. Rows that join
then meet in exactly one reducer.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa

from minespark.cost.model import optimal_shares, share_replication
from minespark.errors import MinesparkError
from minespark.joins.attributes import buckets, codes, comparable, shared_attributes
from minespark.joins.leapfrog import matching_rows
from minespark.joins.reducers import (
    MOST_REDUCERS,
    ROW,
    ByReducer,
    by_reducer,
    reducer_router,
    replicated,
)
from minespark.joins.result import JoinOptions, JoinResult, finish
from minespark.runtime.blocks import Blocks
from minespark.runtime.loading import load
from minespark.runtime.options import declare_option, require
from minespark.runtime.routing import BLOCK_BYTES
from minespark.runtime.stages import Run
from minespark.runtime.stored import Stored
from minespark.runtime.task import Task
from minespark.runtime.workspace import Workspace

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

HEAVIEST = 16  # times `task_bytes`: the most that one reducer may receive


@dataclass(frozen=True, kw_only=True)
class SharesOptions(JoinOptions):
    reducers: int | None = declare_option("reducers", None)
    """The most reducers. By default, the fewest that fit `task_bytes` and use every core."""

    def __post_init__(self) -> None:
        super().__post_init__()
        in_range = self.reducers is None or 1 <= self.reducers <= MOST_REDUCERS
        require(in_range, f"reducers must be from 1 to {MOST_REDUCERS:,}.")


class _Relation(NamedTuple):
    rows: Stored
    schema: pa.Schema  # under the join's names
    own_axis: str  # of row numbers. It gets a share only if the relation has no shared attribute.

    @property
    def axes(self) -> list[str]:
        return [*self.schema.names, self.own_axis]


def natural_join(
    relations: Sequence[Any], *, spark: "SparkSession | None" = None, **options: Any
) -> JoinResult:
    """Join relations on the columns whose names they share, with SQL's rules for nulls and repeats.

    Parameters
    ----------
    relations
        Each is a source (a path or a Spark DataFrame), or a source and a mapping from the columns
        to read to their names in the join.
    **options
        `reducers`, and those of every job.

    Examples
    --------
    >>> edges = spark.createDataFrame([(1, 2), (2, 3), (1, 3), (3, 4)], "src long, dst long")
    >>> sides = [(edges, {"src": x, "dst": y}) for x, y in ("ab", "bc", "ac")]
    >>> with natural_join(sides, reducers=64) as triangles:
    ...     triangles.rows.collect(), triangles.metrics["replication_rates"]
    ([Row(a=1, b=2, c=3)], [4, 4, 4])

    Cost: a pass over each source, and one shuffle of each relation. Nothing in between is shuffled.
    """
    chosen = SharesOptions(**options)
    require(isinstance(relations, list | tuple) and len(relations) > 1, "Pass a list of relations.")
    named = [
        r if isinstance(r, tuple) and isinstance(r[-1], Mapping) else (r, {}) for r in relations
    ]
    sources = {id(source): source for source, _ in named}
    space = Workspace(list(sources.values()), chosen, spark)
    with space.closing_on_error():
        run = space.run
        tables = _load(space, chosen, [(list(sources).index(id(s)), names) for s, names in named])
        attributes = shared_attributes([table.schema for table in tables])
        shares = _shares(run, tables, attributes, chosen.reducers)
        rates = [share_replication(table.axes, shares) for table in tables]
        nbytes = sum(rate * table.rows.nbytes for rate, table in zip(rates, tables, strict=True))
        router = reducer_router(run, math.prod(shares.values()), nbytes)

        sent = [_replicate(run, table, attributes, shares, chosen.seed, router) for table in tables]
        _check_skew(run, sent)
        reduce = run.step(partial(_reduce, attributes, router), *sent)
        metrics = {"reducers": router.reducers, "shares": shares, "replication_rates": rates}
        rows = sum(table.rows.rows for table in tables)
        nothing = _merged([comparable(table.schema.empty_table(), attributes) for table in tables])
        facts = {"command": "natural_join", "input": rows, "metrics": metrics}
        return finish(space, reduce, nothing.schema, chosen, facts)


def _load(
    space: Workspace, options: JoinOptions, wanted: Sequence[tuple[int, Mapping[str, str]]]
) -> list[_Relation]:
    """Read each source once, and spell names that differ only in case as they first appear."""
    loaded: dict[tuple[Any, ...], Stored] = {}
    spellings: dict[str, str] = {}
    relations = []
    for number, (source, renames) in enumerate(wanted, 1):
        if (key := (source, *renames)) not in loaded:
            loaded[key] = load(space.run, space.inputs[source], options, list(renames))
        rows = loaded[key]
        names = [renames.get(name, name) for name in rows.schema.names]
        names = [spellings.setdefault(name.casefold(), name) for name in names]
        require(len(set(names)) == len(names), f"Relation {number} has two columns of one name.")
        schema = pa.schema(zip(names, rows.schema.types, strict=True))
        relations.append(_Relation(rows, schema, f"rows of {number}"))
    return relations


def _shares(
    run: Run, relations: Sequence[_Relation], attributes: pa.Schema, reducers: int | None
) -> dict[str, int]:
    axes = [[n for n in r.schema.names if n in attributes.names] or [r.own_axis] for r in relations]
    sizes = [relation.rows.nbytes for relation in relations]
    count = reducers or run.cores
    while True:
        shares = optimal_shares(axes, sizes, count)
        load = sum(s / math.prod(shares[n] for n in a) for s, a in zip(sizes, axes, strict=True))
        if reducers or load <= run.task_bytes or 2 * count > MOST_REDUCERS:
            return shares
        count *= 2


def _replicate(
    run: Run,
    relation: _Relation,
    attributes: pa.Schema,
    shares: dict[str, int],
    seed: int,
    router: ByReducer,
) -> Blocks:
    send = partial(_send, relation.axes, attributes, shares, seed, router)
    name = f"replicate ({', '.join(relation.schema.names)})"
    return run.step(send, relation.rows.numbered(ROW)).exchange(name, router)


def _send(
    axes: list[str],
    attributes: pa.Schema,
    shares: dict[str, int],
    seed: int,
    router: ByReducer,
    _: Task,
    rows: pa.Table,
) -> Iterator[pa.Table]:
    def reducers(some: pa.Table) -> np.ndarray:
        places = np.zeros((len(some), 1), np.int64)
        for number, (name, share) in enumerate(shares.items()):
            if name in axes:
                places = places * share + buckets(some[name], share, seed << 16 | number)[:, None]
            else:
                places = places.repeat(share, 1) * share + np.tile(
                    np.arange(share), places.shape[1]
                )
        return places

    rows = comparable(rows.rename_columns(axes), attributes)
    for copies in replicated(rows, router, share_replication(axes, shares), reducers):
        yield copies.drop_columns(axes[-1])


def _check_skew(run: Run, sent: Sequence[Blocks]) -> None:
    loads = sum(blocks.loads * (blocks.nbytes / max(1, blocks.rows)) for blocks in sent)
    if (largest := np.max(loads)) > HEAVIEST * run.task_bytes:
        raise MinesparkError(
            f"One reducer would hold {largest:,.0f} bytes, over {HEAVIEST} times task_bytes. "
            "Use more reducers or a larger task_bytes, or join the most frequent values apart."
        )


def _reduce(
    attributes: pa.Schema, router: ByReducer, _: Task, *received: pa.Table
) -> Iterator[pa.Table]:
    for relations in zip(*(by_reducer(router, rows) for rows in received), strict=True):
        if all(sizes := list(map(len, relations))):
            at_once = max(1, int(BLOCK_BYTES / sum(1 + r.nbytes / len(r) for r in relations)))
            for positions in matching_rows(codes(relations, attributes), sizes, at_once):
                yield _merged([r.take(at) for r, at in zip(relations, positions, strict=True)])


def _merged(relations: Sequence[pa.Table]) -> pa.Table:
    return pa.table({name: rows[name] for rows in relations for name in rows.column_names})
