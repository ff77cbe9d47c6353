"""Clusters, as points that each row goes to the nearest of."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa

from minespark.runtime.arrays import frozen
from minespark.vectors.model import Model
from minespark.vectors.nearest import Finder, squared_distances
from minespark.vectors.reading import Form


@dataclass(frozen=True, eq=False, kw_only=True)
class Clusters(Model):
    """CURE has `representatives`, and `owners` gives the cluster of each."""

    table = "assignments"

    metric: str = "euclidean"
    centers: np.ndarray
    representatives: np.ndarray | None = None
    owners: np.ndarray | None = None

    def to_stored(self) -> dict[str, Any]:
        return super().to_stored() | {
            "metric": self.metric,
            "centers": self.centers,
            "representatives": self.representatives,
            "owners": self.owners,
        }

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any]) -> Self:
        return cls._create(
            stored,
            metric=stored["metric"],
            centers=stored["centers"],
            representatives=stored["representatives"],
            owners=stored["owners"],
        )

    @property
    def form(self) -> Form:
        return Form(unit=self.metric == "cosine")

    @cached_property
    def _finder(self) -> Finder:
        return Finder(self.centers if self.representatives is None else self.representatives)

    def outputs(self, points: np.ndarray) -> dict[str, pa.Array]:
        labels = self._finder.nearest(points)
        squares = squared_distances(frozen(points), self._finder.centers, labels)
        labels = labels if self.owners is None else self.owners[labels]
        return assigned(points, labels, squares, self.form.unit)

    def totals(self, outputs: dict[str, pa.Array], weights: np.ndarray) -> dict[str, Any]:
        clusters, distances = (outputs[name].fill_null(0).to_numpy() for name in outputs)
        costs = distances if self.form.unit else np.square(distances)
        sizes = np.bincount(clusters, weights, len(self.centers))
        zeros = outputs["cluster"].null_count
        return {"sizes": sizes, "cost": float(weights @ costs), "zero_vectors": zeros}


def assigned(
    points: np.ndarray, labels: np.ndarray, squares: np.ndarray, spherical: bool
) -> dict[str, pa.Array]:
    if not spherical:
        return {"cluster": pa.array(labels), "distance": pa.array(np.sqrt(squares))}
    zeros = ~points.any(axis=1)
    return {"cluster": pa.array(labels, mask=zeros), "distance": pa.array(squares / 2, mask=zeros)}


def in_order(centers: np.ndarray) -> np.ndarray:
    """The order in which clusters are numbered: by their first coordinates."""
    return np.lexsort(centers.T[:8][::-1])
