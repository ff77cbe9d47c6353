"""Usage: graphx_pagerank.py EDGE_LIST OUTPUT ITERATIONS PARTITIONS

GraphX has no Python interface, and py4j can reach only its loader of text. Its ranks sum to the
number of nodes, and are written as lines of (id,rank).
"""

import sys

from pyspark import SparkConf, SparkContext, StorageLevel

SETTINGS = {
    "spark.driver.memory": "14g",
    "spark.driver.extraJavaOptions": "-XX:+UseParallelGC",
    "spark.serializer": "org.apache.spark.serializer.KryoSerializer",
    "spark.ui.enabled": "false",
}

if __name__ == "__main__":
    edges, output, iterations, partitions = sys.argv[1:]
    context = SparkContext("local[*]", conf=SparkConf().setAll(SETTINGS.items()))
    graphx = context._jvm.org.apache.spark.graphx
    memory = context._getJavaStorageLevel(StorageLevel(False, True, False, True))
    graph = graphx.GraphLoader.edgeListFile(
        context._jsc.sc(), edges, False, int(partitions), memory, memory
    )
    ranks = graph.ops().staticPageRank(int(iterations), 0.15)
    ranks.vertices().saveAsTextFile(f"{output}/lines")
