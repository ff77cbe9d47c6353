"""Estimators for `pyspark.ml` pipelines."""

from minespark.ml.als import ALS, ALSModel
from minespark.ml.vectors import (
    BFR,
    CUR,
    CURE,
    PCA,
    ClusteringModel,
    KMeans,
    PCAModel,
    RandomProjection,
    ReducingModel,
    TruncatedSVD,
)

__all__ = [
    "ALS",
    "BFR",
    "CUR",
    "CURE",
    "PCA",
    "ALSModel",
    "ClusteringModel",
    "KMeans",
    "PCAModel",
    "RandomProjection",
    "ReducingModel",
    "TruncatedSVD",
]
