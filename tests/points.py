"""Points for tests, and slow, obvious references."""

import numpy as np
import pyarrow as pa
from scipy.spatial.distance import cdist

from tests.corpora import SHARED

VECTORS = SHARED / "data/vectors"


def blobs(rows=3000, width=5, count=6, spread=20, seed=0):
    random = np.random.default_rng(seed)
    labels = random.integers(count, size=rows)
    centers = random.normal(size=(count, width)) * spread
    return centers[labels] + random.normal(size=(rows, width)), labels


def fading(rows, width, seed=0, power=1.0):
    random = np.random.default_rng(seed)
    turn = np.linalg.qr(random.normal(size=(width, width)))[0]
    return (random.normal(size=(rows, width)) * np.arange(1.0, width + 1) ** -power) @ turn


def squares(points, centers):
    return cdist(np.asarray(points, float), centers, "sqeuclidean")


def cost(points, centers, weights=1):
    return float((squares(points, centers).min(axis=1) * weights).sum())


def lists(points):
    return pa.array(list(points))


def column(table, name):
    """In the order of the input's rows."""
    order = next((key for key in ("id", "row") if key in table.column_names), None)
    return np.array((table.sort_by(order) if order else table)[name].to_pylist())


def centers_of(outcome):
    return column(outcome.table("centers"), "center")
