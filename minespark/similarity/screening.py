"""Exact distances between vectors, and a matrix product that rules out most pairs first.

The float32 product gives each pair a lower bound that allows for its own rounding, so no pair
within a bar is lost. Distances are Euclidean, Manhattan, 1 - cosine, or minus the dot product.
"""

from collections.abc import Iterator

import numpy as np

from minespark.jit import kernel, loose_kernel, prefetch
from minespark.runtime.arrays import frozen
from minespark.vectors.directions import unit
from minespark.vectors.nearest import ROUNDING, UNDERFLOW, scale_below_one

KINDS = "euclidean", "manhattan", "cosine", "dot"
EUCLIDEAN, MANHATTAN, COSINE, DOT = range(4)
TILE, STRETCH, AHEAD = 512, 32, 6
UNIT_SLACK = 1e-6  # for vectors that were scaled to length 1 in float32

Pairs = tuple[np.ndarray, np.ndarray]


def distances(
    metric: str, left: np.ndarray, right: np.ndarray, i: np.ndarray, j: np.ndarray
) -> np.ndarray:
    """From each `left[i]` to `right[j]`, directly and in float64."""
    rows = (frozen(np.asarray(part, np.int64)) for part in (i, j))
    return _distances(KINDS.index(metric), frozen(left), frozen(right), next(rows), next(rows))


@loose_kernel
def _distances(
    kind: int, left: np.ndarray, right: np.ndarray, i: np.ndarray, j: np.ndarray
) -> np.ndarray:
    result = np.empty(len(i))
    for pair in range(len(i)):
        prefetch(right, j[min(pair + AHEAD, len(j) - 1)])
        a, b = left[i[pair]], right[j[pair]]
        total = own = other = 0.0
        if kind == EUCLIDEAN:
            for axis in range(len(a)):
                total += (np.float64(a[axis]) - b[axis]) ** 2
            total = np.sqrt(total)
        elif kind == MANHATTAN:
            for axis in range(len(a)):
                total += abs(np.float64(a[axis]) - b[axis])
        else:
            for axis in range(len(a)):
                x, y = np.float64(a[axis]), np.float64(b[axis])
                total, own, other = total + x * y, own + x * x, other + y * y
            if kind == DOT:
                total = -total
            else:  # a cosine within rounding of 1 is 1
                total = 1 - total / (np.sqrt(own) * np.sqrt(other))
                total = 0.0 if total < 1e-15 else total
        result[pair] = total
    return result


def screened(
    metric: str, left: np.ndarray, right: np.ndarray, bars: np.ndarray, later: bool = False
) -> Iterator[Pairs]:
    """All pairs within their left row's bar, and some others. Bars may fall between yields.

    With `later` the two are the same rows, and each pair comes once.
    """
    if not (len(left) and len(right)):
        return
    products = _Products(metric, left, right) if metric != "manhattan" else None
    for side in range(0, len(right), TILE):
        others = right[side : side + TILE]
        factors = products.right(others) if products else None
        for top in range(0, min(len(left), side + 1) if later else len(left), TILE):
            rows = slice(top, top + TILE)
            if products and factors is not None:
                i, j = _below(products.left[rows] @ factors.T, products.bars(bars[rows], rows))
            else:  # no product bounds it well
                i, j = np.indices((len(left[rows]), len(others))).reshape(2, -1)
            if later and top == side:
                i, j = i[i < j], j[i < j]
            if len(i):
                yield i + top, j + side


class _Products:
    """Rows with one more value, whose products are lower bounds."""

    def __init__(self, metric: str, left: np.ndarray, right: np.ndarray) -> None:
        self._metric, self._slack = metric, 2 * (left.shape[1] + 8) * ROUNDING
        some = self._plain(right[:: -(-len(right) // 32)])
        self._origin = np.median(some, axis=0).astype(float) * (metric != "dot")
        left = self._plain(left) - self._origin
        reach = max(np.abs(left).max(), np.abs(some - self._origin).max())
        self._scale = scale_below_one(reach)
        left *= self._scale
        self._squares = np.einsum("ij,ij->i", left, left)
        self.left = np.empty((len(left), left.shape[1] + 1), np.float32)
        self.left[:, :-1] = left * (-1 if metric == "dot" else -2)
        self.left[:, -1] = -self._slack * np.sqrt(self._squares) if metric == "dot" else 1

    def _plain(self, rows: np.ndarray) -> np.ndarray:
        return unit(rows) if self._metric == "cosine" else rows

    def right(self, rows: np.ndarray) -> np.ndarray:
        rows = (self._plain(rows) - self._origin) * self._scale
        squares = np.einsum("ij,ij->i", rows, rows)
        last = np.sqrt(squares) if self._metric == "dot" else squares * (1 - self._slack)
        factors = np.column_stack([rows, last])
        factors[squares > 1e30] = np.nan  # which would overflow. No bar rules these out.
        return factors.astype(np.float32)

    def bars(self, bars: np.ndarray, rows: slice) -> np.ndarray:
        with np.errstate(over="ignore"):
            if self._metric == "dot":
                limits = bars * self._scale**2
            else:
                squares = 2 * bars + UNIT_SLACK if self._metric == "cosine" else np.square(bars)
                limits = squares * self._scale**2 - self._squares[rows] * (1 - self._slack)
            return np.nextafter((limits + UNDERFLOW).astype(np.float32), np.float32(np.inf))


@kernel
def _below(products: np.ndarray, bars: np.ndarray) -> Pairs:
    i, j, count = np.empty(products.size, np.int64), np.empty(products.size, np.int64), 0
    for row in range(len(products)):
        values, bar = products[row], bars[row]
        for start in range(0, len(values), STRETCH):
            stop = min(start + STRETCH, len(values))
            if stop - start == STRETCH:
                above = np.int32(0)
                for step in range(STRETCH):  # with no early exit, this is a few vector instructions
                    above = np.int32(above + np.int32(values[np.uint64(start + step)] > bar))
                if above == STRETCH:
                    continue
            for column in range(start, stop):
                i[count], j[count] = row, column
                count += not values[column] > bar
    return i[:count], j[:count]
