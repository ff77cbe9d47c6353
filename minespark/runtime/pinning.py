"""The DataFrame door: a DataFrame becomes Parquet files, so that every pass sees the same rows."""

import re
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark import TaskContext
from pyspark.errors import PySparkException, PythonException
from pyspark.sql import DataFrame
from pyspark.sql.pandas.types import from_arrow_schema

from minespark.cost.ledger import counted_stage
from minespark.errors import MinesparkError
from minespark.runtime.arrays import gathered
from minespark.runtime.failures import failure
from minespark.runtime.formats.parquet import SPARK_SCHEMA_KEY
from minespark.runtime.formats.reader import FRAME, DataFile
from minespark.runtime.frames import arrow_schema
from minespark.runtime.inputs import Inputs
from minespark.runtime.listing import attach_versions
from minespark.runtime.places import Place
from minespark.runtime.stages import Run

PARQUET = "org.apache.spark.sql.execution.datasources.parquet.ParquetFileFormat"
CONVERTED = re.compile(r"[:<,](timestamp|date)")  # Spark may shift these to its zone and calendar


def pin(run: Run, frame: DataFrame, folder: Place) -> Inputs:
    """Evaluate a DataFrame once, since it may differ each time. Cost: one pass, if it is needed."""
    if frame.isStreaming:
        raise MinesparkError("A streaming DataFrame has no end. Pass each batch with foreachBatch.")
    if places := own_files(frame):
        infos = [place.info() for place in places]
    else:
        places = _written(run, frame, folder)
        listed = {info.base_name: info for info in folder.listing()}  # one request on S3
        infos = [listed[place.name] for place in places]
    files = [
        DataFile(place, f"part-{i:05}.parquet", info.size, info.mtime_ns, "parquet", None, FRAME)
        for i, (place, info) in enumerate(zip(places, infos, strict=True))
    ]
    files = attach_versions(files)
    territory = [place.resolved() for place in map(_local, frame.inputFiles()) if place]
    return Inputs(files, territory=territory, has_order=False)


def _local(uri: str) -> Place | None:
    return Place.of(uri) if uri.startswith("file:") else None


def _scanned_relation(frame: Any) -> Any:
    """The Java relation of a DataFrame that is nothing but Parquet files, or else None."""
    if frame.isStreaming or "_jdf" not in vars(frame):  # Spark Connect is refused later
        return None
    plan = frame.select("*")._jdf.queryExecution().optimizedPlan()  # a copy: plans are memoised
    if plan.nodeName() != "LogicalRelation":
        return None
    relation = plan.relation()
    if relation.getClass().getSimpleName() != "HadoopFsRelation":
        return None
    return relation if relation.fileFormat().getClass().getName() == PARQUET else None  # not Delta


def own_files(frame: DataFrame) -> list[Place]:
    """Local files that hold exactly the DataFrame's rows. Java converts only 3 million a second."""
    relation = _scanned_relation(frame)
    if relation is None or CONVERTED.search(wanted := frame.schema.simpleString()):
        return []
    uris = sorted(relation.location().inputFiles())
    places = list(filter(None, map(_local, uris)))
    if len(places) < len(uris):
        return []
    with suppress(OSError, pa.ArrowException, PySparkException):
        schemas = {pq.read_schema(place.path).remove_metadata() for place in places}
        if all(from_arrow_schema(schema).simpleString() == wanted for schema in schemas):
            return places
    return []


def _written(run: Run, frame: DataFrame, folder: Place) -> list[Place]:
    folder.make_folder()
    codec = "none" if run.maps_files else "snappy"
    metadata = {SPARK_SCHEMA_KEY: frame.schema.json()}  # Spark reads `kept/` with these types
    start, write = time.perf_counter(), partial(_pin, folder, run.task_bytes, codec, metadata)
    try:
        written = frame.mapInArrow(write, "task long, name string, rows long").collect()
    except PythonException as error:
        known = failure(str(error))
        raise known if isinstance(known, MinesparkError) else error from None
    rows = sum(row.rows for row in written)
    run.ledger.record(counted_stage("pin", time.perf_counter() - start, rows, rows))
    places = [folder / row.name for row in sorted(written, key=lambda row: row.task)]
    return places or [_write(folder, arrow_schema(frame.schema).empty_table(), codec)]


def _write(folder: Place, rows: pa.Table, codec: str) -> Place:
    place = folder.unique()
    with place.create() as sink:
        pq.write_table(rows, sink, compression=codec, use_dictionary=False, write_statistics=False)
    return place


def _pin(
    folder: Place,
    size: int,
    codec: str,
    metadata: dict[bytes, str],
    batches: Iterator[pa.RecordBatch],
) -> Iterator[pa.RecordBatch]:
    context: Any = TaskContext.get()
    for rows in gathered((pa.table(batch) for batch in batches), size):
        name = _write(folder, rows.replace_schema_metadata(metadata), codec).name
        yield pa.record_batch(
            {"task": [context.partitionId()], "name": [name], "rows": [len(rows)]}
        )
