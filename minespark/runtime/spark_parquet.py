"""Read Parquet files through Spark's own reader.

Only it restores what Spark stores: shredded VARIANT values, user-defined types, intervals, column
metadata, and dates in the legacy calendar.
"""

import re
from collections.abc import Mapping
from urllib.parse import unquote, urlsplit

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as sql
from pyspark.sql.types import StringType, StructField, StructType

from minespark.runtime.columns import OpenSplit
from minespark.runtime.formats.parquet import ParquetReader

URI_COLUMN = "__uri"
UNREADABLE_NAME = re.compile(r"^[_.]|:")  # Spark skips hidden files, and Hadoop refuses a colon


def find_spark_schema(split: OpenSplit) -> str | None:
    """Return a key that is equal for files of one schema, or None if Arrow is to read the file.

    Spark may lack the connector for a remote file.
    """
    path = split.file.place
    is_readable = path.is_local and not UNREADABLE_NAME.search(path.name)
    if is_readable and isinstance(split.reader, ParquetReader):
        return split.reader.describe_spark_schema()
    return None


def read_with_spark(
    spark: SparkSession, partition_values: Mapping[str, Mapping[str, str | None]]
) -> DataFrame:
    """Read local files of one schema. `partition_values` has each path's Hive partition columns."""
    reader = spark.read.options(recursiveFileLookup=True, __globPaths__=False)
    frame = reader.parquet(*(f"file:{path}" for path in partition_values))
    keys = dict.fromkeys(key for values in partition_values.values() for key in values)
    if not (names := [key for key in keys if key not in frame.columns]):
        return frame
    rows = [
        (uri, *map(partition_values[unquote(urlsplit(uri).path)].get, names))
        for uri in frame.inputFiles()
    ]
    schema = StructType([StructField(name, StringType()) for name in (URI_COLUMN, *names)])
    partitions = sql.broadcast(spark.createDataFrame(rows, schema))
    frame = frame.withColumn(URI_COLUMN, sql.input_file_name())
    return frame.join(partitions, URI_COLUMN).drop(URI_COLUMN)
