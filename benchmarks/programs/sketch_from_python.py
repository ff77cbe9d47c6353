"""Usage: sketch_from_python.py QUESTION INPUT OUTPUT (files | frame | partials | agg) SMALL_INPUT

The small input goes first, and the time of the job alone goes to OUTPUT.seconds.
"""

import sys
import time
from pathlib import Path

import minespark
from minespark.sketches import KLL, CountMin, HyperLogLog, MisraGries

ASKED = list(range(1, 2001, 20))
REQUESTS = {
    "distinct": HyperLogLog(precision=14).of("user"),
    "top": MisraGries(0.0002).of("item"),
    "frequency": CountMin(0.001, 0.01).of("item", items=ASKED),
    "quantiles": KLL(0.005).of("ms"),
}


def job(question: str, source: str, output: str, way: str) -> None:
    request = REQUESTS[question]
    if way != "files":
        from pyspark.sql import SparkSession

        from minespark.sketches import frames, functions

        session = SparkSession.builder.config("spark.driver.memory", "8g")
        source = (
            session.config("spark.sql.shuffle.partitions", "2").getOrCreate().read.parquet(source)
        ).sample(1.0)  # or its files would be read directly
    if way in ("files", "frame"):
        with minespark.sketch(source, by="site", result=request) as result:
            result.write(output, overwrite=True)
        return
    aggregate = request.sketch.agg(request.columns["values"])
    if way == "partials":
        source = frames.partial_sketches(source, by="site", sketch=request)
        aggregate = functions.merge("sketch")
    rows = source.groupBy("site").agg(aggregate).withColumn("found", functions.estimate("sketch"))
    rows.select("site", "found.*", "sketch").write.parquet(f"{output}/result", "overwrite")


if __name__ == "__main__":
    question, source, output, way, small = sys.argv[1:]
    job(question, small, output, way)
    start = time.perf_counter()
    job(question, source, output, way)
    Path(output).with_suffix(".seconds").write_text(str(time.perf_counter() - start))
