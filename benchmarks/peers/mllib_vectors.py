"""Usage: mllib_vectors.py POINTS OUTPUT (kmeans | svd) K

k-means runs on blocks, so that it can use BLAS. The SVD is RowMatrix's, kept inside the JVM.
"""

import sys

import pyarrow as pa
import pyarrow.parquet as pq
from graphx_pagerank import SETTINGS
from pyspark.ml.clustering import KMeans
from pyspark.ml.feature import PCAModel
from pyspark.ml.functions import array_to_vector
from pyspark.mllib.linalg.distributed import RowMatrix
from pyspark.mllib.util import MLUtils
from pyspark.sql import SparkSession

if __name__ == "__main__":
    source, output, job, k = sys.argv[1:]
    native = {"spark.executorEnv.OPENBLAS_NUM_THREADS": "1", "spark.sql.shuffle.partitions": "2"}
    spark = SparkSession.builder.config(map=SETTINGS | native).getOrCreate()
    blas = spark._jvm.dev.ludovic.netlib.blas.BLAS.getInstance().getClass().getName()
    assert "JNI" in blas, f"{blas} is not native. Install OpenBLAS and LAPACK."
    rows = spark.read.parquet(source).withColumn("features", array_to_vector("features"))
    if job == "kmeans":
        model = KMeans(k=int(k), seed=1, solver="block").fit(rows)
        model.transform(rows).select("id", "prediction").write.parquet(f"{output}/assignments")
        name, table = "centers", {"center": model.clusterCenters()}
    else:
        old = MLUtils.convertVectorColumnsFromML(rows.select("features"))
        found = RowMatrix(old)._java_matrix_wrapper._java_model.computeSVD(int(k), False, 1e-9)
        shares = spark._jvm.org.apache.spark.ml.linalg.DenseVector(found.s().toArray())
        model = PCAModel(
            spark._jvm.org.apache.spark.ml.feature.PCAModel("svd", found.V().asML(), shares)
        )
        model.setInputCol("features").setOutputCol("reduced").set(model.k, int(k))
        model.transform(rows).select("id", "reduced").write.parquet(f"{output}/reduced")
        name, table = "components", {"vector": list(model.pc.toArray().T)}
    pq.write_to_dataset(pa.table(table), f"{output}/{name}")
