"""Clustering from Python."""

from typing import Any

from minespark.cluster import bfr as one_pass
from minespark.cluster import coresets
from minespark.cluster import cure as shapes
from minespark.cluster import kmeans as parallel
from minespark.cluster.model import Clusters
from minespark.cluster.options import BFROptions, CoresetOptions, CUREOptions, KMeansOptions
from minespark.vectors.api import VectorResult, run_job


def kmeans(source: Any, *, k: Any, spark: Any = None, **options: Any) -> VectorResult[Clusters]:
    """Find the k centres that leave the least sum of squared distances (Bahmani et al., 2012).

    Parameters
    ----------
    source
        A path, folder, glob or URI, a list of them, a Spark or pandas DataFrame, or an array.
    k
        The number of clusters, or several. The result is then for the best silhouette, and
        `metrics["choices"]` has each one's cost.
    **options
        The other fields of `KMeansOptions`.

    Examples
    --------
    >>> with kmeans([0, 1, 10, 11, 20, 21], k=3, spark=spark) as result:
    ...     result.metrics["cost"], result.model.transform([2, 19]).tolist()
    (1.5, [0, 2])

    Cost: a pass to read, two for each oversampling round, one for each of Lloyd's, and one to
    write. 12 bytes a row are shuffled once. The driver holds a sample of about 200 k rows.
    """
    return run_job("kmeans", parallel.kmeans, source, KMeansOptions(k=k, **options), spark)


def coreset(
    source: Any, *, k: int, spark: Any = None, **options: Any
) -> VectorResult[coresets.Coreset]:
    """A few weighted points that stand in for all, for any k centres. See `CoresetOptions`.

    Cost: four passes, and a shuffle of 12 bytes a row.
    """
    return run_job("coreset", coresets.coreset, source, CoresetOptions(k=k, **options), spark)


def bfr(source: Any, *, k: int, spark: Any = None, **options: Any) -> VectorResult[Clusters]:
    """k-means in one pass that stores no point (Bradley, Fayyad and Reina, 1998). See `BFROptions`.

    Cost: one pass, and one more to assign. Each task gives about 4 k summaries.
    """
    return run_job("bfr", one_pass.bfr, source, BFROptions(k=k, **options), spark)


def cure(source: Any, *, k: int, spark: Any = None, **options: Any) -> VectorResult[Clusters]:
    """Clusters of any shape and size (Guha, Rastogi and Shim, 1998). See `CUREOptions`.

    Cost: three passes, and a shuffle of 12 bytes a row. The driver clusters the sample.
    """
    return run_job("cure", shapes.cure, source, CUREOptions(k=k, **options), spark)
