"""Products of a block of centred rows, C = A - mean, which is never formed if A is sparse."""

from typing import Any

import numpy as np

from minespark.jit import loose_kernel, prefetch
from minespark.runtime.arrays import frozen
from minespark.vectors.sparse import Sparse

AHEAD = 6  # entries, whose rows of the basis are fetched while earlier ones are used


def centred(points: np.ndarray, mean: np.ndarray, scale: float, kind: Any) -> np.ndarray:
    result = np.empty(points.shape, kind)
    _centre(frozen(points), frozen(mean), scale, result)
    return result


@loose_kernel
def _centre(points: np.ndarray, mean: np.ndarray, scale: float, result: np.ndarray) -> None:
    for row in range(len(points)):
        for axis in range(len(mean)):
            result[row, axis] = (points[row, axis] - mean[axis]) * scale


def sparse_product(points: Any, basis: np.ndarray, shift: np.ndarray) -> np.ndarray:
    """A basis - shift."""
    return _product(Sparse.of_matrix(points), frozen(basis), frozen(shift))


def add_transposed(points: Any, factors: np.ndarray, result: np.ndarray) -> None:
    """result += A' factors."""
    _add_transposed(Sparse.of_matrix(points), factors, result)


@loose_kernel
def _product(rows: Sparse, basis: np.ndarray, shift: np.ndarray) -> np.ndarray:
    offsets, axes, values = rows
    result = np.empty((len(offsets) - 1, len(shift)))
    for row in range(len(result)):
        for column in range(len(shift)):
            result[row, column] = -shift[column]
        for at in range(offsets[row], offsets[row + 1]):
            prefetch(basis, axes[min(at + AHEAD, len(axes) - 1)])
            axis, value = np.uint32(axes[at]), values[at]
            for column in range(len(shift)):
                result[row, column] += value * basis[axis, column]
    return result


@loose_kernel
def _add_transposed(rows: Sparse, factors: np.ndarray, result: np.ndarray) -> None:
    offsets, axes, values = rows
    for row in range(len(factors)):
        for at in range(offsets[row], offsets[row + 1]):
            prefetch(result, axes[min(at + AHEAD, len(axes) - 1)])
            axis, value = np.uint32(axes[at]), values[at]
            for column in range(factors.shape[1]):
                result[axis, column] += value * factors[row, column]
