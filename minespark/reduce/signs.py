"""Random projections whose matrices are never stored: a hash of the seed gives each entry.

The dense one is a sign everywhere (Achlioptas, 2003). The sparse one cuts the dimensions into
bands, and gives each input column one sign in each band (Kane and Nelson, 2014).
"""

import math
from typing import Any

import numpy as np

from minespark.hashing.mix import mix64
from minespark.jit import kernel
from minespark.runtime.keys import GOLDEN
from minespark.runtime.options import require
from minespark.vectors.sparse import Sparse

SLAB_VALUES = 1 << 23  # of the dense matrix, made at once
FEWEST_BANDS = 8


def jl_dimensions(points: int, epsilon: float) -> int:
    """Enough to keep all squared distances within 1 +- epsilon (Dasgupta and Gupta, 2003).

    >>> jl_dimensions(1_000_000, 0.1)
    11842
    """
    require(points >= 1 and 0 < epsilon < 1, "points must be at least 1, and epsilon below 1.")
    return max(1, math.ceil(4 * math.log(points) / (epsilon**2 / 2 - epsilon**3 / 3)))


def bands_for(points: int, dimensions: int) -> int:
    """Few enough to be fast, and enough that even rows of one value keep their distances.

    Two such rows are changed by 1 / bands for each band in which they meet.
    """
    return min(
        dimensions, max(FEWEST_BANDS, math.ceil(math.sqrt(dimensions * math.log(points + 1) / 8)))
    )


def project(points: Any, dimensions: int, bands: int, seed: int) -> np.ndarray:
    """With no `bands`, by the dense matrix."""
    salt = np.random.SeedSequence(seed).generate_state(1, np.uint64)[0]
    dense = isinstance(points, np.ndarray)
    result = np.zeros((points.shape[0], dimensions), points.dtype if dense else np.float32)
    if bands and not dense:
        _scatter(Sparse.of_matrix(points), bands, salt, result)
        return result
    axes = np.arange(points.shape[1]) if dense else np.unique(points.indices).astype(np.int64)
    points = points if dense else points.astype(np.float32).tocsc()[:, axes]
    step = max(1, SLAB_VALUES // dimensions)
    for start in range(0, len(axes) if len(result) else 0, step):
        slab = _rows(axes[start : start + step], dimensions, bands, salt).astype(
            result.dtype, copy=False
        )
        result += points[:, start : start + step] @ slab
    return result


def _rows(axes: np.ndarray, dimensions: int, bands: int, salt: Any) -> np.ndarray:
    """The matrix's rows for these input columns."""
    if bands:
        slab, ends = np.zeros((len(axes), dimensions), np.float32), np.arange(len(axes) + 1)
        _scatter(Sparse.of(ends, axes, np.ones(len(axes))), bands, salt, slab)
        return slab
    words = _word(
        axes[:, None].astype(np.uint64), np.arange(-(-dimensions // 64), dtype=np.uint64), salt
    )
    bits = np.unpackbits(words.astype("<u8").view(np.uint8), axis=1, count=dimensions)
    size = np.float32(dimensions**-0.5)
    return bits * (2 * size) - size


@kernel
def _word(axis: Any, number: Any, salt: Any) -> Any:
    return mix64(mix64(axis * GOLDEN + salt) + number * GOLDEN)


@kernel
def _scatter(rows: Sparse, bands: int, salt: Any, result: np.ndarray) -> None:
    offsets, axes, values = rows
    starts = (np.arange(bands + 1) * result.shape[1] // bands).astype(np.uint64)
    one, half, size = np.uint64(1), np.uint64(32), bands**-0.5
    for row in range(len(result)):
        for at in range(offsets[row], offsets[row + 1]):
            axis, value = np.uint64(axes[at]), values[at] * size
            for band in range(bands):
                word = _word(axis, np.uint64(band), salt)
                place = starts[band] + ((word >> half) * (starts[band + 1] - starts[band]) >> half)
                result[row, place] += value * (2.0 * (word & one) - 1.0)
