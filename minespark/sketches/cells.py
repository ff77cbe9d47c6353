"""Where a key falls in each row of a table.

A key is already a hash. Each row steps it once through Knuth's 64-bit congruential generator, and
scales the result's high bits to the row's width, which need not be a power of two.
"""

from typing import Any

import numpy as np
from numpy import uint64 as u64

from minespark.jit import kernel

MULTIPLIER = u64(6364136223846793005)


@kernel
def scaled(bits: Any, width: int) -> Any:
    """An even draw below `width`. 51 bits leave the product no way to round up to it."""
    return u64(np.float64(np.int64(bits >> u64(13))) * (width * 2.0**-51))


@kernel
def next_cell(state: Any, width: int) -> tuple[Any, Any]:
    state *= MULTIPLIER
    return state, scaled(state, width)


@kernel
def cells(keys: np.ndarray, rows: int, width: int) -> np.ndarray:
    """Each key's cells, as a column."""
    result = np.empty((rows, len(keys)), np.int64)
    for i in range(len(keys)):
        state = keys[i]
        for row in range(rows):
            state, result[row, i] = next_cell(state, width)
    return result
