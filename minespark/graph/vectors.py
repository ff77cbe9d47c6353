"""Kernels over rank vectors, which are the columns of a matrix. Each makes one pass.

A dead end's `out` weight is 0, and counts as 1 when ranks are divided by it. Rows from `size` on
are partial sums for hubs.
"""

import numpy as np

from minespark.jit import kernel

RUN = 4096  # rows summed apart, so that totals over millions keep their last digits


@kernel
def add_share(total: np.ndarray, shares: np.ndarray, part: np.ndarray) -> None:
    for k in range(len(shares)):
        for row in range(len(total)):
            total[row, k] += shares[k] * part[row, k]


@kernel
def dots(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    result = np.zeros(a.shape[1])
    for k in range(len(result)):
        total = 0.0
        for row in range(len(a)):
            total += np.float64(a[row, k]) * b[row, k]
        result[k] = total
    return result


@kernel
def scale_teleports(
    teleports: np.ndarray, out: np.ndarray, jumps: np.ndarray, damping: float, size: int
) -> np.ndarray:
    """Turn distributions into a sweep's constant terms, and return the factor of each row."""
    factors = np.ones(len(out))
    for row in range(len(out)):
        share = 1 / out[row] if out[row] else 1.0
        if row < size:
            factors[row] = damping * share
        for k in range(len(jumps)):
            teleports[row, k] *= jumps[k] * share
    return factors


@kernel
def measure(
    new: np.ndarray,
    start: np.ndarray,
    before: np.ndarray,
    out: np.ndarray,
    inner: np.ndarray,
    size: int,
) -> tuple[np.ndarray, np.ndarray]:
    """The ranks' change since the round's `start`, and four sums of each vector.

    They are its total, that of its positive part, that at dead ends, and how far the values that
    links carried lag behind: inner links saw those `before` the last sweep, and others `start`.
    """
    change, sums = np.zeros(new.shape, np.float32), np.zeros((4, new.shape[1]))
    for first in range(0, size, RUN):
        for k in range(new.shape[1]):
            total = positive = dead = lag = 0.0
            for row in range(np.uint64(first), np.uint64(min(first + RUN, size))):
                weight = out[row] + (out[row] == 0)
                rank, moved = new[row, k] * weight, new[row, k] - start[row, k]
                change[row, k] = moved * weight
                total += rank
                positive += max(rank, 0.0)
                dead += rank * (out[row] == 0)
                swept = abs(new[row, k] - before[row, k])
                lag += out[row] * (inner[row] * swept + (1 - inner[row]) * abs(moved))
            for figure, value in enumerate((total, positive, dead, lag)):
                sums[figure, k] += value
    return change, sums
