"""The commands of sketches."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, Literal

from cyclopts import App, Parameter

from minespark.cli.parameters import FLAT, SPARK, Out, Spark
from minespark.cli.spark_options import SparkOptions
from minespark.runtime.options import FieldOptions, declare_option, require

sketch = App(
    name="sketch", help="Summarise each group of rows in one pass, with mergeable sketches."
)


@dataclass(frozen=True, kw_only=True)
class SketchOptions(FieldOptions):
    group_by: tuple[str, ...] = declare_option("group_by", ())
    """The columns to group by, with commas between them or a flag for each."""


Files = Annotated[list[str], Parameter(help="Files, folders, globs or URIs of tables.")]
Name = Annotated[str, Parameter(help="The name or number of the column to sketch.")]
Weights = Annotated[str | None, Parameter(help="A column of how much each row counts.")]
Quantiles = Annotated[tuple[str, ...], Parameter(help="Ranks from 0 to 1, such as 0.5,0.99.")]
Items = Annotated[tuple[str, ...], Parameter(help="A value to estimate. Repeat it for several.")]
Top = Annotated[int | None, Parameter(name=["--top", "-k"], help="How many values to list.")]
Switch = Annotated[bool, Parameter(negative=())]
Options = Annotated[SketchOptions, FLAT]
OPTIONS = SketchOptions()


@sketch.command
def distinct(
    inputs: Files,
    *,
    output: Out,
    column: Name,
    method: Literal["hll", "theta"] = "hll",
    error: float = 0.01,
    precision: int | None = None,
    as_text: Switch = False,
    options: Options = OPTIONS,
    spark: Spark = SPARK,
) -> None:
    """Count distinct values.

    Parameters
    ----------
    method
        HyperLogLog, or the larger theta sketch, which also has intersections.
    error
        The standard error to accept, as a share of the count.
    precision
        Or else log2 of the sketch's size. Spark's own sketches have 12.
    as_text
        Hash numbers as text, to merge with a sketch of a column of strings.
    """
    from minespark.sketches import HyperLogLog, Theta

    kind = HyperLogLog if method == "hll" else Theta
    request = kind(error, precision=precision).of(column, as_text=as_text)
    _run(request, inputs, output, options, spark)


@sketch.command
def quantiles(
    inputs: Files,
    *,
    output: Out,
    column: Name,
    quantiles: Quantiles = (),
    error: float = 0.01,
    options: Options = OPTIONS,
    spark: Spark = SPARK,
) -> None:
    """Find quantiles of numbers: by default 0.01, 0.25, 0.5, 0.75 and 0.99.

    Parameters
    ----------
    error
        The error to accept in a rank, as a share of the rows.
    """
    from minespark.sketches import KLL

    _run(KLL(error).of(column, **_query(quantiles=quantiles)), inputs, output, options, spark)


@sketch.command
def top(
    inputs: Files,
    *,
    output: Out,
    column: Name,
    top: Top = 10,
    weight_column: Weights = None,
    method: Literal["misra-gries", "space-saving"] = "misra-gries",
    error: float = 0.001,
    options: Options = OPTIONS,
    spark: Spark = SPARK,
) -> None:
    """Find the most common values.

    Parameters
    ----------
    method
        Whether the estimate is the lower bound or the upper one.
    error
        The most that a count may be off, as a share of the total.
    """
    from minespark.sketches import MisraGries, SpaceSaving

    kind = MisraGries if method == "misra-gries" else SpaceSaving
    request = kind(error, seed=options.seed).of(column, weights=weight_column, top=top)
    _run(request, inputs, output, options, spark)


@sketch.command
def frequency(
    inputs: Files,
    *,
    output: Out,
    column: Name,
    item: Items = (),
    weight_column: Weights = None,
    method: Literal["count-min", "conservative", "count-sketch"] = "count-min",
    epsilon: float | None = None,
    delta: float = 0.01,
    options: Options = OPTIONS,
    spark: Spark = SPARK,
) -> None:
    """Make a sketch of how often each value occurs, and estimate some.

    Parameters
    ----------
    method
        Count-Min, with or without conservative update, or the Count sketch.
    epsilon
        The error to accept: by default 0.001 of the total, or for the Count sketch 0.02 of the
        root of the sum of squared counts.
    delta
        The chance of a larger error.
    """
    from minespark.sketches import CountMin, CountSketch

    kind: Any = partial(CountMin, conservative=method == "conservative")
    kind = CountSketch if method == "count-sketch" else kind
    made = kind(**_query(epsilon=epsilon), delta=delta, seed=options.seed)
    _run(
        made.of(column, weights=weight_column, **_query(items=item)), inputs, output, options, spark
    )


@sketch.command
def sample(
    inputs: Files,
    *,
    output: Out,
    column: Name,
    size: Annotated[int, Parameter(name=["--size", "-k"])] = 100,
    weight_column: Weights = None,
    id_column: str | None = None,
    options: Options = OPTIONS,
    spark: Spark = SPARK,
) -> None:
    """Draw a random sample of a column's values, without replacement.

    Parameters
    ----------
    size
        How many to draw from each group.
    id_column
        A column of unique ids, which then decide the draw in place of the rows' places in files.
    """
    from minespark.sketches import Reservoir

    request = Reservoir(size, seed=options.seed).of(column, weights=weight_column, ids=id_column)
    _run(request, inputs, output, options, spark)


@sketch.command
def merge(
    inputs: Files,
    *,
    output: Out,
    column: Name = "sketch",
    overall: Switch = False,
    quantiles: Quantiles = (),
    top: Top = None,
    item: Items = (),
    options: Options = OPTIONS,
    spark: Spark = SPARK,
) -> None:
    """Merge stored sketches: earlier results, which keep their groups, or any table of them.

    Parameters
    ----------
    overall
        Merge all groups into one.
    """
    from minespark.sketches import stored

    require(not (overall and options.group_by), "Pass --overall or --group-by, but not both.")
    request = stored(column, **_query(quantiles=quantiles, top=top, items=item))
    _run(request, inputs, output, options, spark, overall)


def _listed(values: tuple[str, ...]) -> list[str]:
    return [part.strip() for value in values for part in value.split(",")]


def _query(**given: Any) -> dict[str, Any]:
    """The arguments that were given."""
    query = {name: value for name, value in given.items() if value not in (None, ())}
    if "quantiles" in query:
        ranks = _listed(query["quantiles"])
        plain = all(rank.replace(".", "", 1).isdecimal() for rank in ranks)
        require(plain, "--quantiles takes numbers from 0 to 1, such as 0.5,0.99.")
        query["quantiles"] = list(map(float, ranks))
    if "items" in query:  # the values of a text table were counted in their normal form
        import pyarrow as pa

        from minespark.runtime.ids import normalize_ids

        items = query["items"]
        normal_items = normalize_ids(pa.array(items)).to_pylist()
        query["items"] = (*items, *(item for item in normal_items if item not in items))
    return query


def _run(
    request: Any,
    files: list[str],
    output: str,
    options: SketchOptions,
    spark: SparkOptions,
    overall: bool = False,
) -> None:
    from minespark.cli.running import run_once
    from minespark.runtime.listing import list_files
    from minespark.sketches.grouped.inputs import SketchInputs
    from minespark.sketches.grouped.plan import sketch_job
    from minespark.sketches.grouped.summary import summarise

    by = _listed(options.group_by) if options.group_by or overall else None
    inputs = SketchInputs.of(list_files(files, options), by, {"result": request}, options)
    run_once(inputs.inputs, output, options, spark, partial(sketch_job, inputs, options), summarise)
