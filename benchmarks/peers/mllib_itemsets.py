"""Usage: mllib_itemsets.py BASKETS OUTPUT SUPPORT"""

import sys

from graphx_pagerank import SETTINGS
from pyspark.ml.fpm import FPGrowth
from pyspark.sql import SparkSession
from pyspark.sql import functions as sql

if __name__ == "__main__":
    folder, output, support = sys.argv[1:]
    spark = SparkSession.builder.config(map=SETTINGS).getOrCreate()
    baskets = spark.read.text(folder).select(
        sql.split("value", " ").cast("array<int>").alias("items")
    )
    model = FPGrowth(minSupport=float(support), numPartitions=8).fit(baskets.cache())
    model.freqItemsets.write.parquet(f"{output}/itemsets")
