"""The commands of similarity joins, nearest neighbours and entity resolution."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

from cyclopts import Parameter

from minespark.cli.parameters import FLAT, SPARK, Out, Spark, with_short_k
from minespark.cli.spark_options import SparkOptions
from minespark.similarity.entities.options import ResolveOptions
from minespark.similarity.join.options import SimilarityJoinOptions
from minespark.similarity.neighbors.options import NeighborsOptions

Left = Annotated[str, Parameter(help="A file, folder, glob or URI.")]
Right = Annotated[str | None, Parameter(help="A second table.")]
Flags: Any = with_short_k(NeighborsOptions)


def join(
    left: Left,
    right: Right = None,
    /,
    *,
    output: Out,
    options: Annotated[SimilarityJoinOptions, FLAT],
    spark: Spark = SPARK,
) -> None:
    """Find all pairs of similar texts, sets or vectors, within a table or between two."""
    from minespark.similarity.join.plan import join

    run_items("join", join, [left, right], output, options, spark)


def neighbors(
    base: Annotated[str, Parameter(help="Files of vectors, or an earlier result with an index.")],
    /,
    *,
    output: Out,
    queries: Annotated[str | None, Parameter(help="By default, each row of the base.")] = None,
    options: Annotated[Flags, FLAT] = Flags(),  # noqa: B008
    spark: Spark = SPARK,
) -> None:
    """Find each query's nearest vectors, exactly or by an index."""
    from minespark.similarity.neighbors.index import index_folder, load_index
    from minespark.similarity.neighbors.plan import neighbors

    index = load_index(base) if index_folder(base) else None
    inputs = [base if index is None else index.inputs(), queries]
    run_items(
        "neighbors",
        partial(neighbors, saved=index),
        inputs,
        output,
        NeighborsOptions(**vars(options)),
        spark,
    )


def resolve(
    left: Left,
    right: Right = None,
    /,
    *,
    output: Out,
    options: Annotated[ResolveOptions, FLAT] = ResolveOptions(),  # noqa: B008
    spark: Spark = SPARK,
) -> None:
    """Match records on several fields, within and across tables, and give each entity an id."""
    from minespark.similarity.entities.plan import resolve

    run_items("resolve", resolve, [left, right], output, options, spark)


def run_items(
    command: str,
    algorithm: Callable[[Any], Any],
    inputs: list[Any],
    output: str,
    options: Any,
    spark: SparkOptions,
    describe: Callable[[Any], str] | None = None,
) -> None:
    from minespark.cli.running import run_once
    from minespark.runtime.inputs import Inputs
    from minespark.runtime.listing import list_files
    from minespark.similarity.items import ItemsJob, merged_inputs
    from minespark.similarity.summary import summarise

    parts = [
        each
        if isinstance(each, Inputs)
        else list_files([each] if isinstance(each, str) else each, options)
        for each in inputs
        if each is not None
    ]

    def job(run: Any, target: Any) -> Any:
        return algorithm(ItemsJob(command, parts, options, run, target))

    run_once(merged_inputs(command, parts), output, options, spark, job, describe or summarise)


COMMANDS = join, neighbors, resolve
