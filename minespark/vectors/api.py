"""Running a job over rows of numbers from Python."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from minespark.runtime.formats.reader import same_name
from minespark.runtime.result import TablesResult
from minespark.runtime.workspace import Workspace, is_frame, only_columns
from minespark.vectors.choice import ID, SAMPLE_WEIGHT, choose
from minespark.vectors.job import Record, VectorJob
from minespark.vectors.model import Model
from minespark.vectors.options import VectorOptions
from minespark.vectors.summary import summarise
from minespark.vectors.transforming import as_source

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

Algorithm = Callable[[VectorJob], Record]


@dataclass(frozen=True, eq=False)
class VectorResult[M: Model](TablesResult):
    """Its `model` lives in memory, and stays usable after the result is closed."""

    model: M = field(repr=False)

    @cached_property
    def assignments(self) -> "DataFrame":
        """Each row's name, `cluster` and `distance`."""
        return self.table("assignments")

    @cached_property
    def centers(self) -> "DataFrame":
        """`cluster`, `center` and `size`."""
        return self.table("centers")

    @cached_property
    def reduced(self) -> "DataFrame":
        """Each row's name, and its `features` in fewer dimensions."""
        return self.table("reduced")

    def summary(self) -> str:
        return summarise(self._record)


def _needed(frame: Any, options: VectorOptions, usual: tuple[str, ...]) -> Any:
    """Without the columns that need not be pinned, where their names tell."""
    roles = [options.id_column, getattr(options, "weight_column", None)]
    likely = [
        name for name in frame.columns if ID.fullmatch(name) or same_name(name, SAMPLE_WEIGHT)
    ]
    names = [*(options.columns or usual or ["features"]), *filter(None, roles), *likely]
    return only_columns(frame, list(map(str, names)))


def run_job(
    command: str,
    algorithm: Algorithm,
    source: Any,
    options: VectorOptions,
    spark: Any,
    usual: tuple[str, ...] = (),
) -> VectorResult[Any]:
    source = _needed(source, options, usual) if is_frame(source) else as_source(source)
    space = Workspace([source], options, spark)
    with space.closing_on_error():
        (inputs,) = space.inputs
        choice = choose(inputs.files, options, usual)
        with space.target() as target:
            job = VectorJob(command, choice, inputs, options, space.run, target)
            record = algorithm(job)
    return VectorResult(space, record, options, inputs, target.output.place, job.model)


def apply_model(model: Model, job: VectorJob) -> Record:
    model.require_width(job.choice.width)
    model.outputs(np.zeros((0, model.width)))  # a coreset refuses
    tables, totals = job.write_applied(model, None)
    totals.pop("sizes", None)
    return job.finish(model, tables, {"kind": model.kind, **totals}, {})


def apply(model: Model, source: Any, *, spark: Any = None, **options: Any) -> VectorResult[Any]:
    algorithm = partial(apply_model, model)
    return run_job("apply", algorithm, source, VectorOptions(**options), spark, model.columns)
