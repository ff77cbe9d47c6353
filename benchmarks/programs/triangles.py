"""Usage: triangles.py EDGES OUTPUT (shuffle | broadcast | REDUCERS)

Writes OUTPUT/rows, and the bytes shuffled to OUTPUT.bytes. 0 reducers means the default.
"""

import sys
from pathlib import Path

import minespark

# Hash joins are faster here than Spark SQL's sort-merge default.
SETTINGS = {"spark.driver.memory": "8g", "spark.sql.shuffle.partitions": "8"}
HINTS = {"shuffle": "shuffle_hash", "broadcast": "broadcast"}


def with_sql(source: str, output: str, hint: str) -> int:
    from pyspark.sql import SparkSession

    spark = SparkSession.builder.config(map=SETTINGS).getOrCreate()
    edges = spark.read.parquet(source)
    paths = edges.toDF("a", "b").join(edges.toDF("b", "c").hint(hint), "b")
    with minespark.cost.track(spark) as cost:
        paths.join(edges.toDF("a", "c").hint(hint), ["a", "c"]).write.parquet(f"{output}/rows")
    return cost.shuffle_bytes


def with_shares(source: str, output: str, reducers: int | None) -> int:
    sides = [(source, {"src": x, "dst": y}) for x, y in ("ab", "bc", "ac")]
    with minespark.joins.natural_join(sides, reducers=reducers) as result:
        result.write(output)
        return result.cost.shuffle_bytes


if __name__ == "__main__":
    source, output, way = sys.argv[1:]
    if way in HINTS:
        shuffled = with_sql(source, output, HINTS[way])
    else:
        shuffled = with_shares(source, output, int(way) or None)
    Path(output).with_suffix(".bytes").write_text(str(shuffled))
