"""Clustering and fewer dimensions, under MLlib's names where it has them."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from pyspark.ml import Estimator
from pyspark.ml.functions import array_to_vector
from pyspark.ml.linalg import DenseMatrix, DenseVector, Vector
from pyspark.ml.util import DefaultParamsReadable
from pyspark.sql import DataFrame

from minespark.cluster.api import bfr, cure, kmeans
from minespark.ml.params import (
    COMMON,
    NUMBER,
    SWITCH,
    TEXT,
    WHOLE,
    Declared,
    StoredModel,
    TableParams,
    declaring,
)
from minespark.models import load_model
from minespark.reduce.api import cur, pca, random_projection, svd

CLUSTERS: Declared = {
    "featuresCol": (TEXT, "features", None, "the column of vectors or arrays"),
    "predictionCol": (TEXT, "prediction", None, "the column to add"),
    "k": (WHOLE, 2, "k", "the number of clusters"),
    **COMMON,
}
WEIGHTED: Declared = {
    **CLUSTERS,
    "weightCol": (TEXT, None, None, "how much each row counts"),
    "distanceMeasure": (TEXT, "euclidean", "metric", "euclidean or cosine"),
}
REDUCED: Declared = {
    "inputCol": (TEXT, "features", None, "the column of vectors or arrays"),
    "outputCol": (TEXT, "reduced", None, "the column of vectors to add"),
    **COMMON,
}
RANKED: Declared = {
    **REDUCED,
    "k": (WHOLE, None, "rank", "the number of components"),
    "energy": (NUMBER, None, "energy", "or the share of the sum of squares to keep"),
}


class _Fitted(TableParams, StoredModel):
    """`model` is minespark's own. `metrics` are those of its run, and are not saved."""

    model: Any
    metrics: Any = None

    def _save_to(self, path: str) -> None:
        self.model.save(f"{path}/minespark")

    def _load_from(self, path: str, spark: Any) -> None:
        self.model = load_model(f"{path}/minespark")


@declaring(CLUSTERS)
class ClusteringModel(_Fitted, stored_class="minespark.ml.vectors.ClusteringModel"):
    def _transform(self, dataset: DataFrame) -> DataFrame:
        added = {"cluster": self._value("predictionCol")}
        return self.model.transform(dataset, columns=self._value("featuresCol"), added=added)

    def clusterCenters(self) -> list[np.ndarray]:  # noqa: N802
        return list(self.model.centers)

    def predict(self, value: Vector) -> int:
        return int(self.model.transform(value.toArray()[None])[0])


@declaring(REDUCED)
class ReducingModel(_Fitted, stored_class="minespark.ml.vectors.ReducingModel"):
    def _transform(self, dataset: DataFrame) -> DataFrame:
        name = self._value("outputCol")
        rows = self.model.transform(
            dataset, columns=self._value("inputCol"), added={"features": name}
        )
        return rows.withColumn(name, array_to_vector(rows[name]))


@declaring(REDUCED)
class PCAModel(ReducingModel, stored_class="minespark.ml.vectors.PCAModel"):
    @property
    def pc(self) -> DenseMatrix:
        """A column for each component."""
        return DenseMatrix(self.model.width, self.model.size, self.model.components.ravel())

    @property
    def explainedVariance(self) -> DenseVector:  # noqa: N802
        return DenseVector(self.model.energy)


class _Fitting(TableParams, Estimator[Any], DefaultParamsReadable[Any]):
    """Cost: that of the function of the same name, after the DataFrame is pinned."""

    job: ClassVar[Callable[..., Any]]
    made: ClassVar[type[_Fitted]]

    def _fit(self, dataset: DataFrame) -> Any:
        name = self._value("featuresCol" if "featuresCol" in self.declared else "inputCol")
        columns = [dataset[name].alias("features")]
        if "weightCol" in self.declared and self._value("weightCol"):
            columns.append(dataset[self._value("weightCol")].alias("sample_weight"))
        fitted = self.made()
        with type(self).job(dataset.select(*columns), apply=False, **self._options()) as result:
            fitted.model, fitted.metrics = result.model, result.metrics
        return self._copyValues(fitted)


@declaring(
    {
        **WEIGHTED,
        "maxIter": (WHOLE, None, "iterations", "the most of Lloyd's rounds over all rows"),
        "tol": (NUMBER, None, "tol", "the share of the cost that a round must save"),
        "initSteps": (WHOLE, None, "rounds", "the most oversampling rounds"),
        **dict.fromkeys(["initMode", "solver"], (TEXT, None, None, "has no effect")),
        "maxBlockSizeInMB": (NUMBER, None, None, "has no effect"),
    }
)
class KMeans(_Fitting, stored_class="minespark.ml.vectors.KMeans"):
    """A stand-in for `pyspark.ml.clustering.KMeans`."""

    job, made = kmeans, ClusteringModel


@declaring(
    {**WEIGHTED, "confidence": (NUMBER, None, "confidence", "sets the Mahalanobis threshold")}
)
class BFR(_Fitting, stored_class="minespark.ml.vectors.BFR"):
    job, made = bfr, ClusteringModel


@declaring(
    {
        **CLUSTERS,
        "representatives": (WHOLE, None, "representatives", "the points that stand for a cluster"),
        "shrink": (NUMBER, None, "shrink", "how far they move towards its mean"),
        "sampleSize": (WHOLE, None, "sample_size", "the rows that are clustered"),
        "outliers": (SWITCH, None, "outliers", "whether to drop the sample's noise"),
    }
)
class CURE(_Fitting, stored_class="minespark.ml.vectors.CURE"):
    job, made = cure, ClusteringModel


@declaring(RANKED)
class PCA(_Fitting, stored_class="minespark.ml.vectors.PCA"):
    """A stand-in for `pyspark.ml.feature.PCA`. Unlike it, `transform` takes the mean away."""

    job, made = pca, PCAModel


@declaring(RANKED)
class TruncatedSVD(_Fitting, stored_class="minespark.ml.vectors.TruncatedSVD"):
    job, made = svd, PCAModel


@declaring(
    {
        **RANKED,
        "sampling": (TEXT, None, "sampling", "leverage or norm"),
        "keepColumns": (WHOLE, None, "keep_columns", "how many columns to pick"),
        "keepRows": (WHOLE, None, "keep_rows", "how many rows to pick"),
    }
)
class CUR(_Fitting, stored_class="minespark.ml.vectors.CUR"):
    job, made = cur, ReducingModel


@declaring(
    {
        **REDUCED,
        "epsilon": (NUMBER, None, "epsilon", "the share by which a squared distance may change"),
        "dimensions": (WHOLE, None, "dimensions", "or the dimensions themselves"),
        "matrix": (TEXT, None, "matrix", "dense or sparse"),
    }
)
class RandomProjection(_Fitting, stored_class="minespark.ml.vectors.RandomProjection"):
    job, made = random_projection, ReducingModel
