"""A 64-bit key for each row, from its values alone, so that no draw depends on where a row is."""

from typing import Any

import numpy as np

from minespark.hashing.mix import mix64
from minespark.jit import kernel
from minespark.runtime.arrays import frozen
from minespark.runtime.keys import GOLDEN
from minespark.vectors.sparse import Sparse


def fingerprints(points: Any, weights: np.ndarray) -> np.ndarray:
    """Equal values give equal keys, in float32 or float64, dense or sparse."""
    if isinstance(points, np.ndarray):
        return _of_dense(frozen(points), frozen(weights))
    return _of_sparse(Sparse.of_matrix(points), frozen(weights))


@kernel
def _term(value: Any, factor: Any) -> Any:
    bits = np.float64(value + 0.0).view(np.uint64)  # -0 becomes 0, which adds nothing
    return (bits ^ (bits >> np.uint64(32))) * factor


@kernel
def _factor(axis: int) -> Any:
    return mix64(np.uint64(axis + 2) * GOLDEN) | np.uint64(1)


@kernel
def _of_dense(points: np.ndarray, weights: np.ndarray) -> np.ndarray:
    keys, factors = np.empty(len(points), np.uint64), np.empty(points.shape[1], np.uint64)
    for axis in range(len(factors)):
        factors[axis] = _factor(axis)
    for row in range(len(points)):
        total = _term(weights[row], _factor(-1))
        for axis in range(len(factors)):
            total += _term(points[row, axis], factors[axis])
        keys[row] = mix64(total)
    return keys


@kernel
def _of_sparse(rows: Sparse, weights: np.ndarray) -> np.ndarray:
    offsets, axes, values = rows
    keys = np.empty(len(weights), np.uint64)
    for row in range(len(keys)):
        total = _term(weights[row], _factor(-1))
        for at in range(offsets[row], offsets[row + 1]):
            total += _term(values[at], _factor(axes[at]))
        keys[row] = mix64(total)
    return keys


def chances(keys: np.ndarray, seed: int, purpose: int) -> np.ndarray:
    """An even draw from (0, 1) for each key."""
    salt = np.random.SeedSequence([seed, purpose]).generate_state(1, np.uint64)[0]
    return ((mix64(keys ^ salt) >> np.uint64(12)) + 0.5) * 2.0**-52
