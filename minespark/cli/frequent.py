"""The commands of frequent itemsets."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

from cyclopts import Parameter

from minespark.cli.parameters import FLAT, SPARK, Out, Spark
from minespark.cli.spark_options import SparkOptions
from minespark.frequent.options import BasketOptions, ItemsetOptions

Baskets = Annotated[
    list[str],
    Parameter(help="Files, folders, globs or URIs: of lists, a row an item, or a basket a line."),
]


def itemsets(
    baskets: Baskets,
    *,
    output: Out,
    options: Annotated[ItemsetOptions | None, FLAT] = None,
    spark: Spark = SPARK,
) -> None:
    """Find frequent itemsets and association rules."""
    from minespark.frequent.publish import mine_itemsets

    _run(mine_itemsets, baskets, output, options or ItemsetOptions(), spark)


def apply_rules(
    baskets: Baskets,
    *,
    output: Out,
    rules: str,
    options: Annotated[BasketOptions, FLAT] = BasketOptions(),  # noqa: B008
    spark: Spark = SPARK,
) -> None:
    """Predict the other items of new baskets.

    Parameters
    ----------
    rules
        The output of itemsets --min-confidence.
    """
    from minespark.frequent import prediction
    from minespark.runtime.places import Place

    folder = Place.of(rules)
    _run(partial(prediction.apply_rules, folder), baskets, output, options, spark, folder)


def _run(
    work: Callable[..., dict[str, Any]],
    baskets: list[str],
    output: str,
    options: BasketOptions,
    spark: SparkOptions,
    rules: Any = None,
) -> None:
    from minespark.cli.running import run_once
    from minespark.frequent.inputs import BasketInputs
    from minespark.frequent.prediction import with_rules
    from minespark.frequent.summary import summarise
    from minespark.runtime.listing import list_files

    inputs = BasketInputs.of(list_files(baskets, options), options)
    inputs = with_rules(inputs, rules) if rules else inputs
    run_once(inputs.inputs, output, options, spark, partial(work, inputs, options), summarise)


COMMANDS = itemsets, apply_rules
