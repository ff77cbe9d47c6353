"""The commands. Each imports its job when it runs, so that `--help` is quick."""

import sys
from collections.abc import Sequence
from dataclasses import asdict
from json import dumps
from pathlib import Path
from typing import Annotated

from cyclopts import App, CycloptsError, Parameter
from cyclopts.config import Toml

from minespark.cli import (
    corpus,
    frequent,
    graphs,
    recommenders,
    selection,
    similarity,
    sketches,
    vectors,
)
from minespark.cli.spark_options import SparkOptions
from minespark.corpus.duplicates.options import DedupOptions
from minespark.errors import MinesparkError
from minespark.runtime.daemon import hide_pandas
from minespark.version import VERSION

USER_ERROR, INTERRUPTED = 2, 130

app = App(
    name="minespark",
    help="Mine massive datasets with Spark and compiled kernels.",
    version=VERSION,
    default_parameter=Parameter(negative_iterable=()),
    result_action="return_value",
    suppress_keyboard_interrupt=False,
)
app.meta.suppress_keyboard_interrupt = False


for family in (corpus, similarity, graphs, frequent, recommenders, vectors, selection):
    for command in family.COMMANDS:
        app.command(command)
app.command(sketches.sketch)

plan = App(name="plan", help="Predict what a job will cost, from a sample of its input.")
app.command(plan)


@plan.command(name="dedup")
def plan_dedup(
    inputs: list[str],
    *,
    cores: int | None = None,
    total: str | None = None,
    sample: str | None = None,
    json: Annotated[bool, Parameter(negative=())] = False,
    output: Annotated[str | None, Parameter(name=["--output", "-o"], show=False)] = None,
    options: Annotated[DedupOptions, Parameter(name="*")] = DedupOptions(),  # noqa: B008
    spark: Annotated[SparkOptions, Parameter(name="*")] = SparkOptions(),  # noqa: B008
) -> None:
    """Predict dedup's shuffle bytes, scratch space and time. Spark is not started.

    Parameters
    ----------
    inputs
        What dedup would read. Its other options are taken too.
    cores
        The cores that the job will have. By default, this machine's.
    total
        Predict for this much input, such as 100TB, of the same kind and share of duplicates.
    sample
        How much text to read. By default a sixth of the input, from 500MB to 2GB.
    json
        Print JSON.
    """
    from minespark.corpus.duplicates.forecast import plan_dedup

    forecast = plan_dedup(inputs, cores=cores, total=total, sample=sample, **vars(options))
    print(dumps(asdict(forecast), indent=1) if json else forecast.summary())


@app.command
def cost(path: str, /, *, json: Annotated[bool, Parameter(negative=())] = False) -> None:
    """Print the cost of each stage of a run.

    Parameters
    ----------
    path
        A run.json or its folder, or the event log of any Spark application.
    json
        Print JSON.
    """
    from minespark.cli.cost_files import read_cost

    figures = read_cost(path)
    print(dumps(figures.to_json(), indent=1) if json else figures)


@app.meta.default
def _with_config(
    *tokens: Annotated[str, Parameter(show=False, allow_leading_hyphen=True)],
    config: Path | None = None,
) -> None:
    """
    Parameters
    ----------
    config
        A TOML file of options, named as the flags are. Flags override it.
    """
    app.config = _load_config(config) if config else None
    app(tokens, exit_on_error=False, print_error=False)


def _load_config(location: Path) -> Toml:
    from minespark.runtime.places import parse_local_path

    if (path := parse_local_path(location)) is None:
        raise MinesparkError("--config must be a local path or a file: URI, got another URI.")
    return Toml(path, must_exist=True, use_commands_as_keys=False)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit code."""
    try:
        app.meta(arguments, exit_on_error=False, print_error=False)
    except (MinesparkError, CycloptsError, OSError) as error:
        print(f"minespark: {error}", file=sys.stderr)
        return USER_ERROR
    except KeyboardInterrupt:
        print("minespark: interrupted. The same command resumes.", file=sys.stderr)
        return INTERRUPTED
    return 0


def program() -> None:
    """The `minespark` program, which has its process to itself."""
    hide_pandas()
    sys.exit(main())
