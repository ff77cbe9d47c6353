"""Sketches of large inputs, from Python."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from minespark.runtime.manifest import (
    list_parquet_parts,
)
from minespark.runtime.options import FieldOptions, require
from minespark.runtime.result import TablesResult
from minespark.runtime.workspace import Workspace, is_frame, only_columns
from minespark.sketches.distinct import DistinctSketch
from minespark.sketches.grouped.inputs import SketchInputs
from minespark.sketches.grouped.plan import sketch_job
from minespark.sketches.grouped.request import SKETCH, named_requests
from minespark.sketches.grouped.summary import summarise
from minespark.sketches.sketch import Sketch

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession


@dataclass(frozen=True, eq=False)
class SketchResult(TablesResult):
    def __getitem__(self, name: str) -> "DataFrame":
        """The groups and their answers. The first row of each group has its `sketch`'s bytes."""
        self._about(name)
        return self._table(name)

    def _about(self, name: str) -> dict[str, Any]:
        names = self.metrics["sketches"]
        require(name in names, f"There is no sketch {name!r}, only {', '.join(names)}.")
        return names[name]

    def get(self, name: str, *key: Any) -> Any:
        """One group's sketch, or None if there is no such group. Cost: it reads the table."""
        self._space.check_open()
        metrics = self._about(name)
        by = metrics["by"]
        require(len(key) == len(by), f"Give a value for each of the group's {len(by)} columns.")
        for part in list_parquet_parts(self._record, name):
            with (self._folder / part).open() as file:
                rows = pq.ParquetFile(file).read([*by, SKETCH])
            for column, value in zip(by, key, strict=True):
                rows = rows.filter(
                    pc.is_in(rows[column], pa.array([value]).cast(rows[column].type))
                )
            for data in rows[SKETCH].drop_null():
                found = Sketch.from_bytes(data.as_py())
                if isinstance(found, DistinctSketch) and (key_type := metrics["key_type"]):
                    found.key_types = frozenset([key_type])
                return found
        return None

    def summary(self) -> str:
        return summarise(self._record)


def sketch(
    source: Any,
    *,
    by: str | Sequence[str] | None = None,
    spark: "SparkSession | None" = None,
    **named: Any,
) -> SketchResult:
    """Make several sketches of each group of rows, in one pass.

    Parameters
    ----------
    source
        A path, folder, glob or URI, a list of them, or a Spark DataFrame.
    by
        The columns to group by. Results that are merged keep their groups, unless it is `[]`.
    **named
        Each sketch under a name, such as `users=HyperLogLog().of("user")`, or `users=stored()` to
        merge earlier ones. Other keywords are the fields of `FieldOptions`.

    Examples
    --------
    >>> from minespark.sketches import KLL, HyperLogLog
    >>> visits = spark.createDataFrame([("fr", 1, 2.0), ("fr", 2, 9.0)], ["site", "user", "ms"])
    >>> with sketch(visits, by="site", users=HyperLogLog().of("user"), ms=KLL().of("ms")) as result:
    ...     result["users"].drop("sketch").collect(), result.get("ms", "fr").quantile(1).estimate
    ([Row(site='fr', estimate=2, lower=2, upper=2)], 9.0)

    Cost: one pass, and a shuffle of a sketch for each group in each task. The driver holds none.
    """
    requests, by = named_requests(named), [by] if isinstance(by, str) else by
    rest = {name: value for name, value in named.items() if name not in requests}
    require("seed" not in rest, "Give the seed to each sketch, since it is one of its parameters.")
    options = FieldOptions(**rest)
    if is_frame(source):
        used = [
            *(by or ()),
            *(c for request in requests.values() for c in request.columns.values()),
        ]
        source = only_columns(source, used)
    space = Workspace([source], options, spark)
    with space.closing_on_error():
        inputs = SketchInputs.of(space.inputs[0], by, requests, options)
        with space.target() as target:
            record = sketch_job(inputs, options, space.run, target)
    return SketchResult(space, record, options, inputs.inputs, target.output.place)
