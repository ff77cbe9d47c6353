"""Usage: mllib_joins.py ROWS OUTPUT (jaccard | euclidean) THRESHOLD TABLES [CELL]

MLlib's tables have one value each, so TABLES is the fewest that reach the recall.
"""

import sys

from graphx_pagerank import SETTINGS
from pyspark.ml.feature import BucketedRandomProjectionLSH, HashingTF, MinHashLSH, NGram, Tokenizer
from pyspark.ml.functions import array_to_vector
from pyspark.sql import SparkSession

if __name__ == "__main__":
    source, output, metric, threshold, tables, *cell = sys.argv[1:]
    spark = SparkSession.builder.config(
        map=SETTINGS | {"spark.sql.shuffle.partitions": "8"}
    ).getOrCreate()
    rows, shared = (
        spark.read.parquet(source),
        {"inputCol": "features", "numHashTables": int(tables)},
    )
    if metric == "jaccard":
        rows = Tokenizer(inputCol="text", outputCol="words").transform(rows)
        rows = NGram(n=5, inputCol="words", outputCol="grams").transform(rows)
        family, distance = MinHashLSH(seed=1, **shared), 1 - float(threshold)
        rows = HashingTF(
            numFeatures=2_000_000_000, binary=True, inputCol="grams", outputCol="features"
        ).transform(rows)
    else:
        rows = rows.withColumn("features", array_to_vector("features"))
        family, distance = (
            BucketedRandomProjectionLSH(seed=1, bucketLength=float(cell[0]), **shared),
            float(threshold),
        )
    model = family.fit(rows)
    rows = model.transform(rows.select("id", "features")).cache()
    pairs = model.approxSimilarityJoin(rows, rows, distance + 1e-9, "score").where(
        "datasetA.id < datasetB.id"
    )
    pairs.selectExpr("datasetA.id left", "datasetB.id right", "score").write.parquet(
        f"{output}/pairs"
    )
