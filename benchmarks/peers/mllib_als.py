"""Usage: mllib_als.py RATINGS OUTPUT PENALTY_PER_RATING

Implicit, with our confidences, rank 64 and its default 10 iterations. BLAS must be native.
"""

import sys

from graphx_pagerank import SETTINGS
from pyspark.ml.recommendation import ALS
from pyspark.sql import SparkSession

if __name__ == "__main__":
    source, output, penalty = sys.argv[1:]
    native = {"spark.executorEnv.OPENBLAS_NUM_THREADS": "1", "spark.sql.shuffle.partitions": "2"}
    spark = SparkSession.builder.config(map=SETTINGS | native).getOrCreate()
    blas = spark._jvm.dev.ludovic.netlib.blas.BLAS.getInstance().getClass().getName()
    assert "JNI" in blas, f"{blas} is not native. Install OpenBLAS and LAPACK."
    rows = spark.read.parquet(source).selectExpr("user", "item", "log1p(plays) rating")
    blocks = {"numUserBlocks": 2, "numItemBlocks": 2}
    model = ALS(rank=64, regParam=float(penalty), implicitPrefs=True, seed=1, **blocks).fit(rows)
    for name, factors in (("users", model.userFactors), ("items", model.itemFactors)):
        factors.withColumnRenamed("features", "vector").write.parquet(f"{output}/model/{name}")
