"""Itemsets and rules from Python."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from minespark.frequent import prediction
from minespark.frequent.inputs import BasketInputs
from minespark.frequent.options import BasketOptions, ItemsetOptions
from minespark.frequent.publish import mine_itemsets
from minespark.frequent.summary import summarise
from minespark.runtime.options import require
from minespark.runtime.places import Location, Place
from minespark.runtime.result import TablesResult
from minespark.runtime.workspace import Workspace

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession


@dataclass(frozen=True, eq=False)
class PredictionsResult(TablesResult):
    @cached_property
    def predictions(self) -> "DataFrame":
        """For each `basket` and its `items`, the `prediction`s and each one's `confidence`."""
        return self._table("predictions")

    def summary(self) -> str:
        return summarise(self._record)


@dataclass(frozen=True, eq=False)
class ItemsetsResult(TablesResult):
    @cached_property
    def itemsets(self) -> "DataFrame":
        """`items`, in order, and `freq`."""
        return self._table("itemsets")

    @cached_property
    def rules(self) -> "DataFrame":
        """`antecedent`, `consequent`, `freq`, and six measures."""
        require("rules" in self.counts, "For rules, pass min_confidence.")
        return self._table("rules")

    def apply(self, baskets: Any, **options: Any) -> PredictionsResult:
        """`apply_rules` with these rules."""
        self._space.check_open()
        require("rules" in self.counts, "For rules, pass min_confidence.")
        return apply_rules(
            baskets, rules=self._folder, **{"work_dir": self.options.work_dir, **options}
        )

    def summary(self) -> str:
        return summarise(self._record)


def itemsets(
    baskets: Any, *, spark: "SparkSession | None" = None, **options: Any
) -> ItemsetsResult:
    """Find every frequent itemset, exactly, and optionally association rules.

    Parameters
    ----------
    baskets
        A path, folder, glob or URI, a list of them, or a Spark DataFrame: of lists, of a row for
        each item, or of a basket on each line.
    **options
        The fields of `ItemsetOptions`: one of `min_support`, `min_count` and `top`, and others
        such as `min_confidence`, `max_length`, `kind` and `method`.

    Examples
    --------
    >>> baskets = spark.createDataFrame([(["a", "a", "b"],), (["a"],)], "items array<string>")
    >>> with itemsets(baskets, min_count=1) as result:
    ...     sorted(map(tuple, result.itemsets.collect()))
    [(['a'], 2), (['a', 'b'], 1), (['b'], 1)]

    Cost: a pass that counts items, a shuffle of the frequent ones, and SON's two passes over those
    (Savasere, Omiecinski and Navathe, 1995). The driver holds the itemsets.
    """
    chosen = ItemsetOptions(**options)
    return _run(ItemsetsResult, mine_itemsets, baskets, chosen, spark)


def apply_rules(
    baskets: Any, *, rules: Location, spark: "SparkSession | None" = None, **options: Any
) -> PredictionsResult:
    """Predict the other items of each basket, by the rules in a written result of `itemsets`.

    Cost: one pass. The options are those of `BasketOptions`.
    """
    folder = Place.of(rules)
    job = partial(prediction.apply_rules, folder)
    return _run(PredictionsResult, job, baskets, BasketOptions(**options), spark, folder)


def _run[R: TablesResult](
    result: type[R],
    job: Callable[..., dict[str, Any]],
    baskets: Any,
    options: BasketOptions,
    spark: Any,
    rules: Place | None = None,
) -> R:
    space = Workspace([baskets], options, spark)
    with space.closing_on_error():
        inputs = BasketInputs.of(space.inputs[0], options)
        inputs = prediction.with_rules(inputs, rules) if rules else inputs
        with space.target() as target:
            record = job(inputs, options, space.run, target)
    return result(space, record, options, inputs.inputs, target.output.place)
