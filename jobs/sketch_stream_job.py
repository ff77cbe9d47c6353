"""spark-submit [SPARK OPTIONS] jobs/sketch_stream_job.py EVENTS OUT

An example to copy: each site's distinct users and top pages in each hour, from JSON Lines files as
they arrive in EVENTS. It writes an hour to OUT/hours once that has closed. Killed and started
again, it carries on from OUT/checkpoint, and counts no event twice.
"""

import sys

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.streaming import DataStreamWriter

from minespark.sketches import HyperLogLog, MisraGries, functions
from minespark.sketches.frames import windowed_sketches

SCHEMA = "time timestamp, site string, user bigint, page string"


def read_events(spark: SparkSession, folder: str) -> DataFrame:
    # For Kafka, start with --packages org.apache.spark:spark-sql-kafka-0-10_2.13:SPARK_VERSION, and
    # replace the next statement with:
    # lines = spark.readStream.format("kafka").options(
    #     **{"kafka.bootstrap.servers": "HOST:9092", "subscribe": "events"}
    # ).load()
    lines = spark.readStream.option("maxFilesPerTrigger", 100).text(folder)
    return lines.selectExpr(f"from_json(string(value), '{SCHEMA}') event").select("event.*")


def hourly(events: DataFrame, output: str) -> DataStreamWriter:
    hours = windowed_sketches(
        events,
        time="time",
        window="1 hour",
        watermark="10 minutes",
        by="site",
        users=HyperLogLog().of("user"),
        pages=MisraGries().of("page"),
    )
    hours = hours.withColumn("distinct_users", functions.estimate("users"))
    options = {"path": f"{output}/hours", "checkpointLocation": f"{output}/checkpoint"}
    return hours.writeStream.format("parquet").options(**options)


if __name__ == "__main__":
    folder, output = sys.argv[1:]
    hourly(
        read_events(SparkSession.builder.getOrCreate(), folder), output
    ).start().awaitTermination()
