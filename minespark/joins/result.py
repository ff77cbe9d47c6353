"""A join's rows, which the reducers write to the work folder."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from minespark.cost.units import size
from minespark.runtime.commit import Output
from minespark.runtime.inputs import Inputs
from minespark.runtime.options import JobOptions, require
from minespark.runtime.result import TablesResult
from minespark.runtime.stages import Step
from minespark.runtime.tables import named_parts
from minespark.runtime.task import Task, Work, tables_of
from minespark.runtime.workspace import Workspace

if TYPE_CHECKING:
    from pyspark.sql import DataFrame


@dataclass(frozen=True, kw_only=True)
class JoinOptions(JobOptions):
    allows_skip = False

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.on_error == "stop", "A join stops at a bad row: on_error cannot be 'skip'.")


@dataclass(frozen=True, eq=False)
class JoinResult(TablesResult):
    """A join's rows, in no order. `metrics` has what the model predicted, and `cost` the facts."""

    @cached_property
    def rows(self) -> "DataFrame":
        return self._table("rows")

    def summary(self) -> str:
        return (
            f"Joined {self.counts['input']:,} rows into {self.counts['output']:,} on "
            f"{self.metrics['reducers']:,} reducers, shuffling {size(self.cost.shuffle_bytes)}."
        )


def finish(
    space: Workspace,
    reduce: Step,
    schema: pa.Schema,
    options: JoinOptions,
    facts: dict[str, Any],
) -> JoinResult:
    """Run the reducers. `facts` has the `command`, the `input` row count and the `metrics`."""
    inputs, output = Inputs.merged(space.inputs), Output.create_scratch(space.folder / "joined")
    with output.claimed():
        reduce = replace(reduce, work=partial(_reduce, reduce.work, schema))
        drafts, _ = reduce.write("reduce", "parquet", output.drafts)
        cost = space.run.ledger.cost()
        record = {
            "command": facts["command"],
            "counts": {"input": facts["input"], "output": cost.stages[-1].records_out},
            "metrics": facts["metrics"],
            "cost": cost.to_json(),
            **inputs.record(options),
        }
        record = output.commit(named_parts({"rows": drafts}, "parquet"), [], record)
    space.run.free_all()
    return JoinResult(space, record, options, inputs, output.place)


def _reduce(work: Work, schema: pa.Schema, task: Task, *inputs: pa.Table) -> Iterator[pa.Table]:
    task.records_in = sum(map(len, inputs[1:]))
    yield schema.empty_table()
    yield from tables_of(work(task, *inputs))
