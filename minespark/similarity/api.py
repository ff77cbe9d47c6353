"""Similarity joins, nearest neighbours and entity resolution from Python."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from minespark.runtime.result import TablesResult
from minespark.runtime.workspace import Workspace
from minespark.similarity.entities import plan as entities
from minespark.similarity.entities.options import ResolveOptions
from minespark.similarity.items import ItemsJob
from minespark.similarity.join import plan as pairs
from minespark.similarity.join.options import SimilarityJoinOptions
from minespark.similarity.neighbors import plan as nearest
from minespark.similarity.neighbors.index import Index, index_folder, load_index
from minespark.similarity.neighbors.options import NeighborsOptions
from minespark.similarity.summary import summarise
from minespark.vectors.job import Record
from minespark.vectors.transforming import as_source

if TYPE_CHECKING:
    from pyspark.sql import DataFrame


@dataclass(frozen=True, eq=False)
class SimilarityResult(TablesResult):
    @cached_property
    def pairs(self) -> "DataFrame":
        """`left`, `right` and `score`."""
        return self.table("pairs")

    @cached_property
    def neighbors(self) -> "DataFrame":
        """`query`, `neighbor`, `distance` and `rank`."""
        return self.table("neighbors")

    @cached_property
    def entities(self) -> "DataFrame":
        """`id` and `entity`, after the `table` if there are two."""
        return self.table("entities")

    @cached_property
    def index(self) -> Index:
        """It ends when the result is closed. To keep it, `write` the result and `load_index`."""
        self._space.check_open()
        return load_index(self._folder)

    def summary(self) -> str:
        return summarise(self._record)


def run_items[R: TablesResult](
    kind: type[R],
    command: str,
    algorithm: Callable[[ItemsJob], Record],
    sources: list[Any],
    options: Any,
    spark: Any,
    index: Index | None = None,
) -> R:
    given = [as_source(source) for source in sources if source is not None]
    space = Workspace(given, options, spark)
    with space.closing_on_error(), space.target() as target:
        parts = [index.inputs(), *space.inputs] if index is not None else space.inputs
        job = ItemsJob(command, parts, options, space.run, target)
        record = algorithm(job)
    return kind(space, record, options, job.inputs, target.output.place)


def join(
    left: Any, right: Any = None, *, threshold: float, spark: Any = None, **options: Any
) -> SimilarityResult:
    """Find the pairs of rows that reach a threshold, within one table or between two.

    Parameters
    ----------
    left, right
        Files, a Spark or pandas DataFrame, or an array: of texts, lists of items, or vectors.
    threshold
        The least Jaccard or cosine similarity, or the greatest distance.
    **options
        The other fields of `SimilarityJoinOptions`, such as `metric` and `recall`.

    Examples
    --------
    >>> sets = [("a", [1, 2, 3]), ("b", [2, 3, 4]), ("c", [7])]
    >>> with join(spark.createDataFrame(sets, ["id", "items"]), threshold=0.5) as result:
    ...     result.pairs.collect()
    [Row(left='a', right='b', score=0.5)]

    Cost: a pass to read, and three over a copy. 8 bytes are shuffled for each row and band, and for
    each candidate. The exact join instead reads each row once for each other group of rows.
    """
    return run_items(
        SimilarityResult,
        "join",
        pairs.join,
        [left, right],
        SimilarityJoinOptions(threshold=threshold, **options),
        spark,
    )


def neighbors(
    base: Any, queries: Any = None, *, spark: Any = None, **options: Any
) -> SimilarityResult:
    """Each query's `k` nearest vectors in the base, or each row's nearest others.

    `base` may be a saved index. See `NeighborsOptions`.

    Cost: a pass over each input. Each shard reads all queries, and shuffles k results for each.
    """
    is_path = isinstance(base, str | os.PathLike) and index_folder(base)
    index = base if isinstance(base, Index) else load_index(base) if is_path else None
    sources = [base, queries] if index is None else [queries]
    return run_items(
        SimilarityResult,
        "neighbors",
        partial(nearest.neighbors, saved=index),
        sources,
        NeighborsOptions(**options),
        spark,
        index,
    )


def resolve(left: Any, right: Any = None, *, spark: Any = None, **options: Any) -> SimilarityResult:
    """Give the records that describe one thing one entity, with no labels. See `ResolveOptions`.

    Cost: a pass to read, 8 bytes shuffled for each record and key, and connected components.
    """
    return run_items(
        SimilarityResult,
        "resolve",
        entities.resolve,
        [left, right],
        ResolveOptions(**options),
        spark,
    )
