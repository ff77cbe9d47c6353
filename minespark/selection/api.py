"""Selection and allocation from Python."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from minespark.runtime.result import TablesResult
from minespark.selection.matching import plan as matching
from minespark.selection.matching.options import AllocateOptions
from minespark.selection.picking.algorithms import algorithm_for
from minespark.selection.picking.options import SelectOptions
from minespark.selection.summary import summarise
from minespark.similarity.api import run_items

if TYPE_CHECKING:
    from pyspark.sql import DataFrame


@dataclass(frozen=True, eq=False)
class SelectionResult(TablesResult):
    @cached_property
    def selected(self) -> "DataFrame":
        """`id`, `rank` and `gain`."""
        return self.table("selected")

    @cached_property
    def revenue(self) -> "DataFrame":
        """What each policy and seed earned in each market, beside the optimum."""
        return self.table("revenue")

    def summary(self) -> str:
        return summarise(self._record)


def select(
    source: Any,
    *,
    objective: str | Callable[[list[Any]], float] = "coverage",
    weights: Any = None,
    costs: Any = None,
    spark: Any = None,
    **options: Any,
) -> SelectionResult:
    """Pick `k` rows that maximise a submodular objective, greedily, with a bound on the optimum.

    Parameters
    ----------
    source
        Files, a Spark or pandas DataFrame, or an array: of sets or texts, vectors, or edges.
    objective
        "coverage", "facility", "influence", or a function from a list of rows to a number.
    weights, costs
        Tables of the items' weights for coverage, and of the nodes' costs for influence.
    **options
        The other fields of `SelectOptions`, such as `k`, `budget` and `method`.

    Examples
    --------
    >>> sets = [("a", [1, 2, 3]), ("b", [3, 4]), ("c", [4, 5])]
    >>> with select(spark.createDataFrame(sets, ["id", "items"]), k=2) as result:
    ...     result.selected.collect(), result.metrics["upper_bound"]
    ([Row(id='a', rank=1, gain=3.0), Row(id='c', rank=2, gain=2.0)], 5.0)

    Cost: a pass to read. A large input is shuffled once, and the driver holds its parts' picks.
    """
    function = objective if callable(objective) else None
    name = (
        f"{function.__module__}:{getattr(function, '__name__', 'own')}" if function else objective
    )
    tables = {"weights": weights, "costs": costs}
    named = {role: _name(given) for role, given in tables.items() if given is not None}
    chosen = SelectOptions(objective=str(name), **named, **options)  # type: ignore[arg-type]
    algorithm, sources = algorithm_for(chosen, function), [source, weights, costs]
    return run_items(SelectionResult, "select", algorithm, sources, chosen, spark)


def _name(table: Any) -> str:
    """For `run.json`, which lists the table's files among the inputs."""
    return os.fspath(table) if isinstance(table, str | os.PathLike) else "/(a table)"


def allocate(
    queries: Any, *, bids: Any, budgets: Any, spark: Any = None, **options: Any
) -> SelectionResult:
    """Replay a log of queries under online policies, beside the offline optimum or its LP bound.

    Each table is files, or a Spark or pandas DataFrame. See `AllocateOptions`.

    Cost: a pass over each table, and one over 4 bytes a query for each policy and seed.
    """
    chosen, sources = AllocateOptions(**options), [queries, bids, budgets]
    return run_items(SelectionResult, "allocate", matching.allocate, sources, chosen, spark)
