"""The commands that cluster rows of numbers, or reduce their dimensions."""

from collections.abc import Callable
from functools import partial
from pkgutil import resolve_name
from typing import Annotated, Any

from cyclopts import Parameter

from minespark.cli.parameters import FLAT, SPARK, Out, Spark, with_short_k
from minespark.cli.spark_options import SparkOptions
from minespark.cluster.options import BFROptions, CoresetOptions, CUREOptions, KMeansOptions
from minespark.reduce.options import CUROptions, ProjectionOptions, SVDOptions
from minespark.vectors.options import VectorOptions

FILES = "Files, folders, globs or URIs: Parquet, CSV, text, JSON Lines, ARFF, .npy or .fvecs."
Rows = Annotated[list[str], Parameter(help=FILES)]
# Each command's options, its algorithm, and its purpose.
JOBS: dict[str, tuple[Any, str, str]] = {
    "kmeans": (
        KMeansOptions,
        "cluster.kmeans:kmeans",
        "Cluster by k-means||, for one k or several.",
    ),
    "bfr": (BFROptions, "cluster.bfr:bfr", "Cluster in one pass that stores no point."),
    "cure": (CUREOptions, "cluster.cure:cure", "Find clusters of any shape."),
    "coreset": (
        CoresetOptions,
        "cluster.coresets:coreset",
        "Keep a few weighted points that cluster as all do.",
    ),
    "svd": (SVDOptions, "reduce.svd:decompose", "Find the leading singular values and vectors."),
    "pca": (SVDOptions, "reduce.svd:decompose", "Find the principal components."),
    "cur": (CUROptions, "reduce.cur:cur", "Approximate a matrix by its own columns and rows."),
    "random-projection": (
        ProjectionOptions,
        "reduce.projection:random_projection",
        "Project to fewer dimensions, and keep all distances nearly.",
    ),
}


def _command(name: str) -> Any:
    settings, algorithm, purpose = JOBS[name]
    flags = with_short_k(settings)

    def command(inputs: Rows, *, output: Out, options: Any, spark: Spark = SPARK) -> None:
        chosen = settings(**vars(options))
        _run(name, resolve_name(f"minespark.{algorithm}"), inputs, output, chosen, spark)

    command.__name__, command.__doc__ = name, purpose
    command.__annotations__.update(options=Annotated[flags, FLAT])
    if flags is settings:
        command.__kwdefaults__ = {"options": settings(), "spark": SPARK}
    return command


def apply(
    model: Annotated[
        str, Parameter(help="The output of one of those commands, or its model folder.")
    ],
    inputs: Rows,
    /,
    *,
    output: Out,
    options: Annotated[VectorOptions, FLAT] = VectorOptions(),  # noqa: B008
    spark: Spark = SPARK,
) -> None:
    """Assign or reduce new rows by a model of kmeans, bfr, cure, svd, pca, cur or a projection."""
    from minespark.models import load_model
    from minespark.vectors.api import apply_model
    from minespark.vectors.model import model_folder

    loaded = load_model(model)
    _run(
        "apply",
        partial(apply_model, loaded),
        inputs,
        output,
        options,
        spark,
        loaded,
        model_folder(model),
    )


def _run(
    command: str,
    algorithm: Callable[[Any], Any],
    paths: list[str],
    output: str,
    options: VectorOptions,
    spark: SparkOptions,
    model: Any = None,
    folder: Any = None,
) -> None:
    from minespark.cli.running import run_once
    from minespark.runtime.listing import list_files
    from minespark.vectors.choice import choose
    from minespark.vectors.job import VectorJob
    from minespark.vectors.summary import summarise

    inputs = list_files(paths, options)
    inputs.given.append(command)
    choice = choose(inputs.files, options, model.columns if model else ())
    if model:
        model.require_width(choice.width)
        inputs.territory.append(folder)
        inputs.given.append(model.digest())

    def job(run: Any, target: Any) -> Any:
        return algorithm(VectorJob(command, choice, inputs, options, run, target))

    run_once(inputs, output, options, spark, job, summarise)


COMMANDS = *map(_command, JOBS), apply
