"""Kernels over links between 32-bit node numbers, and over sparse matrices by rows.

A random access beyond the processor's cache costs as much as twenty within it, so every kernel
either streams or touches mostly the busy nodes, which are numbered together. Weights are an empty
array where all are 1.
"""

from typing import NamedTuple

import numpy as np
from numpy import uint64 as u64

from minespark.hashing.mix import ones
from minespark.jit import kernel
from minespark.runtime.arrays import frozen, offsets_of

NO_WEIGHTS = frozen(np.empty(0))
RUN = 1024  # a long row is summed in runs, or ten million terms would lose six digits


class Matrix(NamedTuple):
    starts: np.ndarray
    columns: np.ndarray
    weights: np.ndarray


@kernel
def tally(numbers: np.ndarray, count: int) -> np.ndarray:
    totals = np.zeros(count, np.uint32)
    for number in numbers:
        totals[number] += 1
    return totals


@kernel
def looked_up(values: np.ndarray, at: np.ndarray) -> np.ndarray:
    """`values[at]`, which numpy would do only after widening `at`."""
    result = np.empty(len(at), values.dtype)
    for i in range(len(at)):
        result[i] = values[at[i]]
    return result


@kernel
def deal(
    keys: np.ndarray, shift: int, buckets: int, a: np.ndarray, b: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Sort links by their keys' high bits. The first result has each bucket's offset."""
    offsets: np.ndarray = np.zeros(buckets + 1, np.uint64)
    for key in keys:
        offsets[(u64(key) >> u64(shift)) + u64(1)] += u64(1)
    offsets = np.cumsum(offsets)
    new_a, new_b, new_weights = np.empty_like(a), np.empty_like(b), np.empty_like(weights)
    free = offsets.copy()
    for i in range(len(keys)):
        bucket = u64(keys[i]) >> u64(shift)
        at = free[bucket]
        free[bucket] = at + u64(1)
        new_a[at], new_b[at] = a[i], b[i]
        if len(weights):
            new_weights[at] = weights[i]
    return offsets, new_a, new_b, new_weights


class Subset:
    """The node numbers in use, renumbered from 0 in order. It takes 1.5 bits for each of `span`."""

    def __init__(self, span: int, *used: np.ndarray) -> None:
        self._bits = np.zeros(span // 64 + 1, np.uint64)
        for numbers in used:
            _mark(self._bits, frozen(numbers))
        self._before = offsets_of(np.bitwise_count(self._bits)).astype(np.uint32)
        self.numbers = _marked(self._bits, int(self._before[-1]))

    def places(self, numbers: np.ndarray) -> np.ndarray:
        return _places(self._bits, self._before, frozen(numbers))


@kernel
def _mark(bits: np.ndarray, numbers: np.ndarray) -> None:
    for number in numbers:
        bits[u64(number) >> u64(6)] |= u64(1) << (u64(number) & u64(63))


@kernel
def _marked(bits: np.ndarray, count: int) -> np.ndarray:
    numbers, size = np.empty(count, np.uint32), 0
    for at in range(len(bits)):
        word = bits[at]
        while word:
            rest = word & (word - u64(1))
            numbers[size] = u64(64 * at) + ones((word ^ rest) - u64(1))
            word, size = rest, size + 1
    return numbers


@kernel
def _places(bits: np.ndarray, before: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    places = np.empty(len(numbers), np.uint32)
    for i in range(len(numbers)):
        at, bit = u64(numbers[i]) >> u64(6), u64(numbers[i]) & u64(63)
        places[i] = before[at] + ones(bits[at] & ((u64(1) << bit) - u64(1)))
    return places


def compress(
    rows: np.ndarray, columns: np.ndarray, weights: np.ndarray, height: int, width: int
) -> tuple[Matrix, np.ndarray]:
    """The matrix of these entries, and its columns' sums. Without weights, a repeat is dropped."""
    starts = offsets_of(tally(frozen(rows), height))
    columns, weights = _scatter(starts, frozen(rows), frozen(columns), frozen(weights))
    if len(weights):
        return Matrix(starts, columns, weights), np.bincount(columns, weights, width)
    sums = _drop_repeats(starts, columns, width).astype(np.float64)
    return Matrix(starts, columns[: starts[-1]], weights), sums


@kernel
def _scatter(
    starts: np.ndarray, rows: np.ndarray, columns: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    new_columns, new_weights = np.empty_like(columns), np.empty_like(weights)
    free = starts.astype(np.uint32)
    for i in range(len(rows)):
        at = free[rows[i]]
        free[rows[i]] = at + 1
        new_columns[at] = columns[i]
        if len(weights):
            new_weights[at] = weights[i]
    return new_columns, new_weights


@kernel
def _drop_repeats(starts: np.ndarray, columns: np.ndarray, width: int) -> np.ndarray:
    seen = np.zeros((width, 2), np.uint32)  # in one cache line: the last row plus one, and a count
    size = start = u64(0)
    for row in range(1, len(starts)):
        end = u64(starts[row])
        for column in columns[start:end]:
            new = seen[column, 0] != row
            columns[size] = column
            seen[column, 0] = row
            seen[column, 1] += new
            size += u64(new)
        starts[row], start = size, end
    return seen[:, 1]


def multiply(
    matrix: Matrix, vectors: np.ndarray, factors: np.ndarray, base: np.ndarray, out: np.ndarray
) -> None:
    """Set `out = base + factors * (matrix @ vectors)`, row by row.

    If `out` is a part of `vectors`, each row sees those before it, which is a Gauss-Seidel sweep.
    """
    starts, columns, weights = map(frozen, matrix)
    _multiply(starts, columns, weights, vectors, frozen(factors), frozen(base), out)


@kernel
def _multiply(
    starts: np.ndarray,
    columns: np.ndarray,
    weights: np.ndarray,
    vectors: np.ndarray,
    factors: np.ndarray,
    base: np.ndarray,
    out: np.ndarray,
) -> None:
    for row in range(len(out)):
        for k in range(out.shape[1]):
            total, start, end = 0.0, u64(starts[row]), u64(starts[row + 1])
            while start < end:
                stop, run = min(start + u64(RUN), end), 0.0
                if len(weights):
                    for at in range(start, stop):
                        run += vectors[columns[at], k] * weights[at]
                else:
                    for at in range(start, stop):
                        run += vectors[columns[at], k]
                total, start = total + run, stop
            out[row, k] = base[row, k] + factors[row] * total
