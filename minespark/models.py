"""Opening a saved model of clusters or of fewer dimensions."""

from minespark.cluster.coresets import Coreset
from minespark.cluster.model import Clusters
from minespark.reduce.cur import Skeleton
from minespark.reduce.projection import Projection
from minespark.reduce.svd import Basis
from minespark.runtime.places import Location
from minespark.vectors.model import Model, read_model

KINDS: dict[str, type[Model]] = {
    **dict.fromkeys(["kmeans", "bfr", "cure"], Clusters),
    **dict.fromkeys(["svd", "pca"], Basis),
    "coreset": Coreset,
    "cur": Skeleton,
    "random-projection": Projection,
}


def load_model(path: Location) -> Model:
    """`path` is a result, or its `model` folder. Spark is not started."""
    return read_model(path, KINDS)
