"""Parameters that most commands have."""

from dataclasses import dataclass, field
from typing import Annotated, Any

from cyclopts import Parameter

from minespark.cli.spark_options import SparkOptions

FLAT = Parameter(name="*")  # each field of the options is a flag
Out = Annotated[
    str, Parameter(name=["--output", "-o"], help="The folder for the tables, run.json and report.")
]
Spark = Annotated[SparkOptions, FLAT]
SPARK = SparkOptions()


def with_short_k(settings: Any) -> Any:
    """The options with `-k`, which they cannot declare without executors importing cyclopts."""
    if "k" not in settings.__dataclass_fields__:
        return settings
    kind: Any = settings.__dataclass_fields__["k"].type

    default = settings.__dataclass_fields__["k"].default

    @dataclass(frozen=True, kw_only=True)
    class Flags(settings):  # type: ignore[misc]
        k: Annotated[kind, Parameter(alias="-k")] = field(default=default)

    return Flags
