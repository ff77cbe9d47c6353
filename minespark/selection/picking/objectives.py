"""Coverage, facility location, and a user's own function, as `greedy` needs them."""

import math
from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any

import numpy as np

from minespark.jit import kernel, loose_kernel
from minespark.runtime.arrays import frozen
from minespark.runtime.options import require
from minespark.vectors.nearest import scale_below_one, squared_distances

CACHED_VALUES, TILE_VALUES = 1 << 24, 1 << 18  # of the distances between candidates and clients
TILE_ROWS = 256


class Coverage:
    """The weight of the elements in any chosen set. Set `i` is those from `offsets[i]`."""

    def __init__(self, elements: np.ndarray, offsets: np.ndarray, weights: np.ndarray) -> None:
        self._sets, self._weights = (frozen(elements.astype(np.uint32)), frozen(offsets)), weights
        self.clear()

    def __len__(self) -> int:
        return len(self._sets[1]) - 1

    def gains(self, candidates: np.ndarray) -> np.ndarray:
        return _uncovered(*self._sets, self._open, candidates)

    def add(self, candidate: int) -> None:
        elements, offsets = self._sets
        self._open[elements[offsets[candidate] : offsets[candidate + 1]]] = 0

    def clear(self) -> None:
        self._open = self._weights.astype(np.float64)


@kernel
def _uncovered(
    elements: np.ndarray, offsets: np.ndarray, weights: np.ndarray, candidates: np.ndarray
) -> np.ndarray:
    gains = np.empty(len(candidates))
    for at, candidate in enumerate(candidates):
        total = 0.0
        for element in elements[offsets[candidate] : offsets[candidate + 1]]:
            total += weights[element]
        gains[at] = total
    return gains


class Facility:
    """The sum over clients of `reach` less the squared distance to the nearest chosen candidate.

    No squared distance may exceed `reach`. Distances are made a tile at a time, and kept only if
    they all fit a small cache. Each client counts `weight` times.
    """

    def __init__(
        self, candidates: np.ndarray, clients: np.ndarray, reach: float, weight: float
    ) -> None:
        origin, self._scale = clients.mean(axis=0, dtype=float), scale_below_one(reach**0.5 or 1)
        self._candidates, self._clients = (
            frozen(((points - origin) * self._scale).astype(np.float32))
            for points in (candidates, clients)
        )
        self._lengths, squares = (
            np.square(p).sum(axis=1) for p in (self._candidates, self._clients)
        )
        # A row of one times a row of the other is a squared distance.
        self._left = np.column_stack([-2 * self._candidates, self._lengths, 1 + 0 * self._lengths])
        self._right = np.column_stack([self._clients, 1 + 0 * squares, squares])
        self._reach, self._unit = reach * self._scale**2, weight / self._scale**2
        self._spread = squares.sum(dtype=float)
        small = len(candidates) * len(clients) <= CACHED_VALUES
        self._cache = self._left @ self._right.T if small else None
        self._nearest: Any = None  # each client's squared distance to the picks

    def __len__(self) -> int:
        return len(self._candidates)

    def gains(self, candidates: np.ndarray) -> np.ndarray:
        if self._nearest is None:  # the clients' mean is the origin
            each = self._reach - self._lengths[candidates].astype(float)
            return np.maximum(len(self._clients) * each - self._spread, 1e-300) * self._unit
        if self._cache is not None:
            return _savings(self._cache, candidates, self._nearest) * self._unit
        totals = np.zeros(len(candidates))
        for top in range(0, len(candidates), TILE_ROWS):
            left = self._left[candidates[top : top + TILE_ROWS]]
            step, rows = TILE_VALUES // len(left), np.arange(len(left))
            for side in range(0, len(self._clients), step):
                tile, nearest = left @ self._right[side : side + step].T, self._nearest[side:]
                totals[top : top + TILE_ROWS] += _savings(tile, rows, nearest)
        return totals * self._unit

    def add(self, candidate: int) -> None:
        chosen = self._candidates[candidate : candidate + 1]
        squares = squared_distances(self._clients, chosen, np.zeros(len(self._clients), np.int32))
        squares = squares.astype(np.float32)
        self._nearest = squares if self._nearest is None else np.minimum(self._nearest, squares)

    def clear(self) -> None:
        self._nearest = None


@loose_kernel
def _savings(squares: np.ndarray, rows: np.ndarray, nearest: np.ndarray) -> np.ndarray:
    totals = np.zeros(len(rows))
    for at, row in enumerate(rows):
        for start in range(0, squares.shape[1], 1024):  # few enough for a sum in float32
            own, known = squares[row, start : start + 1024], nearest[start : start + 1024]
            total = np.float32(0)
            for client in range(len(own)):
                square = own[client] if own[client] > 0 else np.float32(0)
                total += known[client] - square if known[client] > square else np.float32(0)
            totals[at] += total
    return totals


class SetFunction:
    """A user's function of a list of rows."""

    def __init__(self, function: Callable[[list[Any]], float], rows: Sequence[Any]) -> None:
        self._function, self._rows = function, rows
        self.clear()

    def __len__(self) -> int:
        return len(self._rows)

    def _value(self, rows: list[Any]) -> float:
        value = self._function(rows)
        usable = isinstance(value, Real) and math.isfinite(value)
        require(usable, f"The objective returned {value!r:.80}, which is not a finite number.")
        return float(value)

    def gains(self, candidates: np.ndarray) -> np.ndarray:
        values = [self._value([*self._chosen, self._rows[at]]) for at in candidates.tolist()]
        return (np.array(values) - self._reached) * ~np.isin(candidates, self._places)

    def add(self, candidate: int) -> None:
        self._places.append(candidate)
        self._chosen.append(self._rows[candidate])
        self._reached = self._value(list(self._chosen))

    def clear(self) -> None:
        self._places, self._chosen, self._reached = list[int](), list[Any](), self._value([])
