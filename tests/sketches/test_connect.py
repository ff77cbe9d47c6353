"""The tests' Spark serves Connect. A client cannot share its process, so this file is a program."""

import subprocess
import sys
from pathlib import Path

BIG = 2**53 + 1


def test_sketches_work_on_spark_connect(spark, tmp_path):
    service = getattr(spark._jvm, "org.apache.spark.sql.connect.service.SparkConnectService$")
    service = getattr(service, "MODULE$")
    service.start(spark._jsc.sc())
    try:
        client = [sys.executable, __file__, f"sc://127.0.0.1:{service.localPort()}", tmp_path]
        ended = subprocess.run(client, capture_output=True, text=True, timeout=100)
    finally:
        service.stop(spark._jvm.scala.Option.empty(), spark._jvm.scala.Option.empty())
    assert ended.returncode == 0, ended.stderr[-3000:]
    assert ended.stdout.splitlines()[-4:] == ["connect", "[500.0, 500.0]", "1000.0", "[2.0]"]


def main(address, folder):
    from pyspark.sql import SparkSession

    from minespark.sketches import HyperLogLog, frames, functions

    spark = SparkSession.builder.remote(address).getOrCreate()
    print(type(spark).__module__.split(".")[2])
    rows = spark.range(1000).selectExpr("id % 2 site", f"id + {BIG} user")
    sites = rows.groupBy("site").agg(HyperLogLog().agg("user"))
    print([row[0].estimate for row in sites.select(functions.estimate("sketch")).collect()])
    parts = frames.partial_sketches(rows, by="site", users=HyperLogLog().of("user"))
    print(parts.agg(functions.merge("users")).select(functions.estimate("sketch")).first()[0][0])

    Path(folder, "0.csv").write_text("2024-01-01 00:10:00,1\n2024-01-01 00:20:00,2\n")
    events = spark.readStream.csv(folder, "time timestamp, user bigint")
    spans = {"time": "time", "window": "1 day", "watermark": "1 minute", "mode": "update"}
    days = frames.windowed_sketches(events, **spans, users=HyperLogLog().of("user"))
    writer = days.writeStream.format("memory").queryName("days").outputMode("update")
    writer.trigger(once=True).start().awaitTermination()
    print(
        [
            row[0].estimate
            for row in spark.table("days").select(functions.estimate("users")).collect()
        ]
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
