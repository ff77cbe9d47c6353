"""Vectors of length 1, between which a squared distance is twice 1 - cosine."""

import numpy as np

from minespark.jit import kernel
from minespark.runtime.arrays import frozen


def unit(points: np.ndarray) -> np.ndarray:
    """Each row at length 1. A row of zeros stays as it is."""
    return _unit(frozen(points))


@kernel
def _unit(points: np.ndarray) -> np.ndarray:
    result = np.zeros(points.shape, points.dtype)
    for row in range(len(points)):
        # Dividing by the largest value first makes a vector's multiples come out exactly alike.
        largest, total = 0.0, 0.0
        for value in points[row]:
            largest = max(largest, abs(value))
        for axis in range(points.shape[1] if largest else 0):
            result[row, axis] = points[row, axis] / largest
            total += np.float64(result[row, axis]) ** 2
        for axis in range(points.shape[1] if largest else 0):
            result[row, axis] *= total**-0.5
    return result
