"""Each point's nearest centre, exactly, at the speed of a float32 matrix product.

|x - c|^2 = |x|^2 - 2 x.c + |c|^2 loses digits when points lie far from the origin, or from each
other. So points are shifted and scaled first, and the product's rounding error is bounded. Where
that could change the winner, the rivals' distances are computed again, directly and in float64.
"""

from typing import Any

import numpy as np

from minespark.jit import kernel, loose_kernel
from minespark.runtime.arrays import frozen

TILE_VALUES = 1 << 17  # of products, which then stay in the processor's cache
FEWEST_TILE_ROWS, MOST_TILE_ROWS = 256, 2048
AT_ONCE = 4  # centres for each trip through the running minima
ROUNDING, UNDERFLOW = 2.0**-24, 1e-30


@loose_kernel
def squared_distance(points: np.ndarray, row: Any, centers: np.ndarray, center: Any) -> float:
    total = 0.0
    for axis in range(points.shape[1]):
        total += (points[row, axis] - centers[center, axis]) ** 2
    return total


@kernel
def squared_distances(points: np.ndarray, centers: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """From each point to the centre that its label names."""
    result = np.empty(len(points))
    for row in range(len(points)):
        result[row] = squared_distance(points, row, centers, labels[row])
    return result


def scale_below_one(largest: float) -> float:
    """A power of two, which rounds nothing, that brings this size just below 1."""
    return 2.0 ** -int(np.frexp(largest)[1])


class Finder:
    """Centres, made ready for many searches."""

    def __init__(self, centers: np.ndarray) -> None:
        self.centers = frozen(np.asarray(centers, np.float64))
        count, width = self.centers.shape
        self._origin = np.median(self.centers[:: -(-count // 32)], axis=0)  # outliers leave it be
        offsets = self.centers - self._origin
        self._scale = scale_below_one(np.abs(offsets).max())
        offsets *= self._scale
        padded = -(-count // AT_ONCE) * AT_ONCE
        self._factors = np.zeros((padded, width), np.float32)
        self._norms = np.full(padded, np.inf, np.float32)
        self._factors[:count], self._norms[:count] = -2 * offsets, np.square(offsets).sum(axis=1)

    def nearest(self, points: np.ndarray) -> np.ndarray:
        """Each point's label. Of centres that are equally near, the first."""
        labels = np.empty(len(points), np.int32)
        self.search(points, np.arange(len(points)), labels, np.empty(len(points)))
        return labels

    def search(
        self, points: np.ndarray, rows: np.ndarray, labels: np.ndarray, clearances: np.ndarray
    ) -> None:
        """For these rows, set the label, and a distance within which no other centre lies."""
        points, (count, width) = frozen(points), self._factors.shape
        step = min(max(TILE_VALUES // max(count, width), FEWEST_TILE_ROWS), MOST_TILE_ROWS)
        tile, room = np.empty((step, width), np.float32), np.empty(step * count, np.float32)
        for start in range(0, len(rows), step):
            some = rows[start : start + step]
            lengths = _shift(points, some, self._origin, self._scale, tile)
            products = room[: count * len(some)].reshape(count, len(some))
            with np.errstate(all="ignore"):  # a point that overflows is settled directly
                np.matmul(self._factors, tile[: len(some)].T, out=products)
            found = products, self._norms, lengths, self._scale
            _settle(*found, points, some, self.centers, labels, clearances)


@loose_kernel
def _shift(
    points: np.ndarray, rows: np.ndarray, origin: np.ndarray, scale: float, tile: np.ndarray
) -> np.ndarray:
    """Fill the tile, and return its rows' squared lengths."""
    lengths = np.empty(len(rows))
    for at in range(len(rows)):
        row, total = rows[at], 0.0
        for axis in range(len(origin)):
            value = (points[row, axis] - origin[axis]) * scale
            tile[at, axis] = value
            total += value * value
        lengths[at] = total
    return lengths


@kernel
def _two_least(products: np.ndarray, norms: np.ndarray) -> tuple[np.ndarray, ...]:
    """Down each column, the place of the least sum, that sum, and the next."""
    rows = products.shape[1]
    places = np.zeros(rows, np.int32)
    firsts, seconds = np.full(rows, np.inf, np.float32), np.full(rows, np.inf, np.float32)
    for group in range(len(norms) // AT_ONCE):
        at = np.uint64(group * AT_ONCE)
        a, b, c, d = products[at], products[at + 1], products[at + 2], products[at + 3]
        lengths = norms[at], norms[at + 1], norms[at + 2], norms[at + 3]
        for row in range(rows):
            place, first, second = places[row], firsts[row], seconds[row]
            values = a[row], b[row], c[row], d[row]
            for step in range(AT_ONCE):
                value = values[step] + lengths[step]
                nearer = value < first
                loser = first if nearer else value
                second = loser if loser < second else second
                place = np.int32(group * AT_ONCE + step) if nearer else place
                first = value if nearer else first
            places[row], firsts[row], seconds[row] = place, first, second
    return places, firsts, seconds


@kernel
def _settle(
    products: np.ndarray,
    norms: np.ndarray,
    lengths: np.ndarray,
    scale: float,
    points: np.ndarray,
    rows: np.ndarray,
    centers: np.ndarray,
    labels: np.ndarray,
    clearances: np.ndarray,
) -> None:
    places, firsts, seconds = _two_least(products, norms)
    rounding = (centers.shape[1] + 8) * ROUNDING
    for at in range(len(rows)):
        row, length = rows[at], lengths[at]
        # A centre at distance r has |c| <= |x| + r, so 2 |x| |c| <= 3 |x|^2 + r^2.
        slack = rounding * (4 * length + abs(firsts[at] + length)) + UNDERFLOW
        doubt = firsts[at] + 3 * slack
        if seconds[at] > doubt:
            labels[row] = places[at]
            others = (seconds[at] + length) * (1 - rounding) - slack
            clearances[row] = np.sqrt(max(others, 0)) / scale
            continue
        least, clearances[row] = np.inf, 0
        for center in range(len(centers)):
            if not products[center, at] + norms[center] > doubt:
                distance = squared_distance(points, row, centers, center)
                if distance < least:
                    least, labels[row] = distance, center
