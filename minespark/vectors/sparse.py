"""Sparse rows, in the one form that kernels are compiled for."""

from typing import Any, NamedTuple

import numpy as np

from minespark.runtime.arrays import frozen


class Sparse(NamedTuple):
    """Row `i` has the entries from `offsets[i]` up to `offsets[i + 1]`."""

    offsets: np.ndarray
    axes: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, offsets: np.ndarray, axes: np.ndarray, values: np.ndarray) -> "Sparse":
        parts = zip((offsets, axes, values), (np.int32, np.int32, np.float64), strict=True)
        return cls(*(frozen(np.asarray(part, kind)) for part, kind in parts))

    @classmethod
    def of_matrix(cls, matrix: Any) -> "Sparse":
        return cls.of(matrix.indptr, matrix.indices, matrix.data)
