"""The commands of submodular selection and online matching."""

from typing import Annotated, Any

from cyclopts import Parameter

from minespark.cli.parameters import FLAT, SPARK, Out, Spark, with_short_k
from minespark.cli.similarity import run_items
from minespark.selection.matching.options import AllocateOptions
from minespark.selection.picking.options import SelectOptions

Flags: Any = with_short_k(SelectOptions)


def select(
    inputs: Annotated[list[str], Parameter(help="Files of sets or texts, vectors, or edges.")],
    *,
    output: Out,
    options: Annotated[Flags, FLAT] = None,
    spark: Spark = SPARK,
) -> None:
    """Pick k rows that cover, represent or influence the most."""
    from minespark.selection.picking.algorithms import algorithm_for
    from minespark.selection.summary import summarise

    chosen = SelectOptions(**vars(options) if options else {})
    tables = [inputs, chosen.weights, chosen.costs]
    run_items("select", algorithm_for(chosen), tables, output, chosen, spark, summarise)


def allocate(
    queries: Annotated[list[str], Parameter(help="The log, with a query in each row.")],
    *,
    bids: Annotated[str, Parameter(help="A table of advertiser, query and bid.")],
    budgets: Annotated[str, Parameter(help="A table of advertiser and budget.")],
    output: Out,
    options: Annotated[AllocateOptions, FLAT] = AllocateOptions(),  # noqa: B008
    spark: Spark = SPARK,
) -> None:
    """Replay a log of queries under online policies, beside the offline optimum."""
    from minespark.selection.matching.plan import allocate
    from minespark.selection.summary import summarise

    run_items("allocate", allocate, [queries, bids, budgets], output, options, spark, summarise)


COMMANDS = select, allocate
