"""DataFrames out: of a result's files, or the caller's own with columns added."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial, reduce
from inspect import signature
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as sql
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema
from pyspark.sql.types import StructType

from minespark.errors import MinesparkError
from minespark.runtime.columns import Column, Columns, OpenSplit
from minespark.runtime.formats.parquet import ParquetReader
from minespark.runtime.formats.reader import DataFile, Split, same_name
from minespark.runtime.options import JobOptions
from minespark.runtime.source import Scan, Source
from minespark.runtime.spark_parquet import find_spark_schema, read_with_spark

LINE = "__line"


def arrow_schema(schema: StructType) -> pa.Schema:
    asks_for_zone = "timezone" in signature(to_arrow_schema).parameters  # PySpark 4.1 does not
    zone: dict[str, Any] = {"timezone": "UTC"} if asks_for_zone else {}
    return to_arrow_schema(schema, **zone)


def _for_spark(kind: pa.DataType) -> pa.DataType:
    """The nearest type that Spark has."""
    if pa.types.is_dictionary(kind):
        return _for_spark(kind.value_type)
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_for_spark(field.type)) for field in kind])
    if pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind):
        return pa.list_(_for_spark(kind.value_type))
    if pa.types.is_unsigned_integer(kind):
        return pa.decimal128(20) if kind == pa.uint64() else pa.int64()
    return {pa.string_view(): pa.string(), pa.float16(): pa.float32()}.get(kind, kind)


def read_files(
    spark: SparkSession,
    files: Sequence[DataFile],
    options: JobOptions,
    header: Columns,
    schema: StructType | None = None,
) -> DataFrame:
    """A lazy DataFrame of the files' rows. `header` are columns by which to find a CSV's header."""
    arrow_files = defaultdict[str, dict[DataFile, pa.Schema | None]](dict)  # by format
    spark_files = defaultdict[str, dict[str, Any]](dict)  # by schema: partition values by path
    for file in sorted(files, key=lambda file: file.format):
        if schema is not None:
            arrow_files[file.format][file] = None
            continue
        split = OpenSplit(Split(file, 0, file.size), options, header)
        if spark_schema := find_spark_schema(split):
            spark_files[spark_schema][file.place.resolved().path] = split.constants
        else:
            arrow_files[file.format][file] = _derive_schema(split)
    frames = [
        _read_with_arrow(
            spark, list(group), options, header, schema or _unify_schemas(group.values())
        )
        for group in arrow_files.values()
    ]
    frames += [read_with_spark(spark, group) for group in spark_files.values()]
    return reduce(lambda a, b: a.unionByName(b, allowMissingColumns=True), frames)


def _derive_schema(split: OpenSplit) -> pa.Schema:
    names = [LINE] if split.file.format == "jsonl" else split.names or []
    types = dict.fromkeys([*names, *split.constants], pa.string())
    if isinstance(split.reader, ParquetReader):
        types |= {field.name: field.type for field in split.reader.derive_instant_schema()}
    return pa.schema(types)


def _unify_schemas(schemas: Iterable[pa.Schema]) -> StructType:
    fields = pa.unify_schemas(list(dict.fromkeys(schemas)), promote_options="permissive")
    unified = pa.schema([(field.name, _for_spark(field.type)) for field in fields])
    return from_arrow_schema(unified, prefer_timestamp_ntz=True)


def _read_with_arrow(
    spark: SparkSession,
    files: list[DataFile],
    options: JobOptions,
    header: Columns,
    schema: StructType,
) -> DataFrame:
    names = [name for name in schema.names if name != LINE]
    columns = {f".{name}": Column(name, "", required=False) for name in names}
    source = Source.plan(
        files, options, {**header, **columns}, spark.sparkContext.defaultParallelism
    )
    read = partial(_read, source.opener(), arrow_schema(schema))
    frame = spark.range(source.partitions, numPartitions=source.partitions).mapInArrow(read, schema)
    if LINE not in schema.names:
        return frame
    # Each line has its own fields and types, so Spark infers a schema from all of them.
    session: Any = spark
    lines = getattr(frame.select(LINE)._jdf, "as")(
        session._jvm.org.apache.spark.sql.Encoders.STRING()
    )
    inferred = DataFrame(session._jsparkSession.read().json(lines), spark).schema
    parsed = frame.withColumn(LINE, sql.from_json(LINE, inferred))
    return parsed.select(
        f"{LINE}.*", *(parsed[name] for name in names if name not in inferred.names)
    )


def _read(
    opener: Any, schema: pa.Schema, tasks: Iterator[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    for index in (index for batch in tasks for index in batch["id"].to_pylist()):
        scan: Scan = opener(index, None)
        for split in map(scan.open, scan.splits):
            for batch in filter(len, split.batches()):
                rows, _ = split.parse(batch)
                columns = [
                    batch.lines.take(batch.records) if name == LINE else rows[f".{name}"]
                    for name in schema.names
                ]
                yield from pa.table(columns, schema.names).cast(schema, safe=False).to_batches()


def extended(
    frame: DataFrame, fields: pa.Schema, make: Callable[[pa.Table], pa.Table]
) -> DataFrame:
    """A lazy DataFrame with the columns that `make` gives for each batch of its rows."""
    for name in fields.names:
        if any(same_name(name, column) for column in frame.columns):
            raise MinesparkError(f"The DataFrame has a column {name!r} already. Rename or drop it.")
    kinds = pa.schema([(field.name, _for_spark(field.type)) for field in fields])
    schema = StructType([*frame.schema, *from_arrow_schema(kinds)])
    return frame.mapInArrow(partial(_extend, kinds, make), schema)


def _extend(
    kinds: pa.Schema, make: Callable[[pa.Table], pa.Table], batches: Iterator[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    for rows in map(pa.table, batches):
        for field, column in zip(kinds, make(rows).columns, strict=True):
            rows = rows.append_column(field, column.cast(field.type))
        yield from rows.to_batches()
