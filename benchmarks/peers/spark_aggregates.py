"""Usage: spark_aggregates.py FUNCTION INPUT OUTPUT SMALL_INPUT

The small input goes first, twice, and the time of the job alone goes to OUTPUT.seconds.
"""

import sys
import time
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from graphx_pagerank import SETTINGS
from pyspark.sql import SparkSession

RANKS = "array(0.01D, 0.25D, 0.5D, 0.75D, 0.99D)"
PAIRS = f"inline(zip_with({RANKS}, {{}}, (q, e) -> named_struct('quantile', q, 'estimate', e)))"
# Each is sized as ours is: 2^14 registers, 5,000 items, 2,719 by 5 counters, rank error 0.005.
QUERIES = {
    "hll_sketch_agg": ("hll_sketch_agg(user, 14)", "hll_sketch_estimate(s) estimate"),
    "approx_top_k": (
        "approx_top_k(item, 10, 5000)",
        "inline(transform(s, r -> named_struct('item', r.item, 'estimate', r.count)))",
    ),
    "count_min_sketch": (f"count_min_sketch(item, {2 / 2718.5}D, 0.96D, 1)", "s"),
    "approx_percentile": (f"approx_percentile(ms, {RANKS}, 200)", PAIRS.format("s")),
    "kll_sketch_agg_double": (
        "kll_sketch_agg_double(ms, 547)",
        PAIRS.format(f"kll_sketch_get_quantile_double(s, {RANKS})"),
    ),
}


def job(spark: SparkSession, function: str, source: str, output: str) -> None:
    aggregate, answer = QUERIES[function]
    spark.read.parquet(source).createOrReplaceTempView("events")
    query = f"select site, {answer} from (select site, {aggregate} s from events group by site)"
    spark.sql(query).write.parquet(f"{output}/result", "overwrite")


def ask_count_min(spark: SparkSession, output: str) -> None:
    """SQL cannot query this sketch, so its estimates are left out of the time."""
    library, rows = spark._jvm.org.apache.spark.util.sketch.CountMinSketch, []
    for site, data in spark.read.parquet(f"{output}/result").collect():
        sketch = library.readFrom(bytearray(data))
        rows += [(site, item, sketch.estimateCount(item)) for item in range(1, 2001, 20)]
    for part in Path(output, "result").iterdir():
        part.unlink()
    columns = list(map(pa.array, zip(*rows, strict=True)))
    pq.write_table(pa.table(columns, ["site", "item", "estimate"]), f"{output}/result/all.parquet")


if __name__ == "__main__":
    function, source, output, small = sys.argv[1:]
    settings = SETTINGS | {"spark.sql.shuffle.partitions": "2"}
    spark = SparkSession.builder.config(map=settings).getOrCreate()
    for _ in range(2):
        job(spark, function, small, output)
    start = time.perf_counter()
    job(spark, function, source, output)
    Path(output).with_suffix(".seconds").write_text(str(time.perf_counter() - start))
    if function == "count_min_sketch":
        ask_count_min(spark, output)
