"""SVD, PCA, CUR and random projection from Python. A source is as for `minespark.kmeans`."""

from typing import Any

from minespark.reduce import cur as skeletons
from minespark.reduce import projection
from minespark.reduce.options import CUROptions, ProjectionOptions, SVDOptions
from minespark.reduce.svd import Basis, decompose
from minespark.vectors.api import VectorResult, run_job


def svd(source: Any, *, spark: Any = None, **options: Any) -> VectorResult[Basis]:
    """The leading singular values and vectors of dense or sparse rows, and each row in their terms.

    Parameters
    ----------
    source
        Files, a DataFrame, an array or a sparse matrix.
    **options
        The fields of `SVDOptions`, such as `rank` or `energy`.

    Examples
    --------
    >>> with svd([[3, 0], [0, 4], [0, 0]], rank=2, spark=spark) as result:
    ...     result.model.singular_values.round(6).tolist()
    [4.0, 3.0]

    Cost: a pass to read, one to write, and one product for narrow rows or a few for wide ones. In
    each, a task gets and gives width x (rank + 10) numbers. The driver holds a few times that.
    """
    return run_job("svd", decompose, source, SVDOptions(**options), spark)


def pca(source: Any, *, spark: Any = None, **options: Any) -> VectorResult[Basis]:
    """The `svd` of the rows less their mean. Sparse rows stay sparse. Cost: as `svd`."""
    return run_job("pca", decompose, source, SVDOptions(**options), spark)


def cur(source: Any, *, spark: Any = None, **options: Any) -> VectorResult[skeletons.Skeleton]:
    """Approximate the matrix by some of its own `columns` and `rows`. See `CUROptions`.

    Cost: that of `svd`, two more passes, and a shuffle of 12 bytes a row.
    """
    return run_job("cur", skeletons.cur, source, CUROptions(**options), spark)


def random_projection(
    source: Any, *, spark: Any = None, **options: Any
) -> VectorResult[projection.Projection]:
    """Fewer dimensions, in which all distances are nearly kept. See `ProjectionOptions`.

    Cost: a pass to read, one to check a sample, one to write, and a shuffle of 12 bytes a row.
    """
    chosen = ProjectionOptions(**options)
    return run_job("random-projection", projection.random_projection, source, chosen, spark)
