"""The Count sketch (Charikar, Chen and Farach-Colton, 2002), and AMS (Alon, Matias and Szegedy,
1996) in its fast form (Cormode and Garofalakis, 2005). Both are rows of counters with random signs.

The width makes a row miss its bound with probability at most 1/8, by Chebyshev's inequality. The
depth makes the median of the rows miss it with probability under `delta`.
"""

import math
from collections.abc import Mapping, Sequence
from itertools import count
from typing import Any, ClassVar, Self

import numpy as np
from numpy import uint64 as u64

from minespark.jit import kernel
from minespark.runtime.arrays import frozen
from minespark.sketches.cells import cells, next_cell
from minespark.sketches.counters import UNWEIGHTED, Counters
from minespark.sketches.estimate import Estimate
from minespark.sketches.sketch import check_share, check_size
from minespark.sketches.values import item_values, signed_counts

ODDS = 8


def _depth(delta: float) -> int:
    def most_miss(rows: int) -> float:
        ways = (
            math.comb(rows, k) * (ODDS - 1) ** (rows - k) for k in range(rows // 2 + 1, rows + 1)
        )
        return sum(ways) / ODDS**rows

    return next(rows for rows in count(1, 2) if most_miss(rows) <= delta)


class CountSketch(Counters, type_name="CountSketch"):
    """How often a value occurred, without bias. Weights may be negative.

    Parameters
    ----------
    epsilon, delta
        An estimate is off by more than `epsilon` times the root of the sum of all squared
        frequencies with probability under `delta`. The defaults take 1.1 MB.

    Examples
    --------
    >>> CountSketch().update(["a", "b", "a"], weights=[5, 1, -2]).frequency("a").estimate
    3
    """

    inputs: ClassVar = {"values": item_values, "weights": signed_counts}
    _VARIANCE = 1  # of a row's estimate, times the width, over the square of its scale
    width: int
    depth: int

    def __init__(self, epsilon: float = 0.02, delta: float = 0.01, *, seed: int = 1) -> None:
        check_share(epsilon=epsilon, delta=delta)
        width = math.ceil(self._VARIANCE * ODDS / epsilon**2)
        self._initialize({"width": width, "depth": _depth(delta), "seed": seed})

    def _set_parameters(self, parameters: Mapping[str, Any]) -> None:
        self.width = parameters["width"]
        self.depth = parameters["depth"]
        self.seed = parameters["seed"]

    def _get_state(self) -> Sequence[Any]:
        return self._table, self.total

    def _set_state(self, state: Sequence[Any]) -> None:
        self._table, self.total = state

    def _clear(self) -> None:
        check_size(8 * self.depth * self.width)
        self._table, self.total = np.zeros((self.depth, self.width), np.int64), 0

    def _add(self, keys: np.ndarray, weights: np.ndarray = UNWEIGHTED) -> None:
        add_signed(self._table, frozen(keys), self._weigh(keys, weights))

    def _merge(self, other: Self) -> None:
        self._include(other)
        self._table += other._table

    def _product(self, other: Self) -> float:
        return float(np.median(np.einsum("ij,ij->i", self._table, other._table, dtype=float)))

    def _frequency(self, keys: np.ndarray) -> Estimate:
        estimates = read_signed(self._table, keys)
        reach = math.floor(math.sqrt(ODDS * self._product(self) / self.width))
        return Estimate(estimates, estimates - reach, estimates + reach)


class AMS(CountSketch, type_name="AMS"):
    """The sum of the squared frequencies, and the size of a join.

    Parameters
    ----------
    epsilon, delta
        The second moment is off by more than `epsilon` of itself with probability under `delta`.
        For a join, it is `epsilon` of the geometric mean of the two second moments.

    Examples
    --------
    >>> left, right = AMS().update(["a", "a", "b"]), AMS().update(["a", "b", "b", "b", "c"])
    >>> left.estimate().estimate, left.join_size(right).estimate
    (5.0, 5.0)
    """

    _VARIANCE = 2

    def __init__(self, epsilon: float = 0.05, delta: float = 0.01, *, seed: int = 1) -> None:
        super().__init__(epsilon, delta, seed=seed)

    @property
    def epsilon(self) -> float:
        return math.sqrt(self._VARIANCE * ODDS / self.width)

    def estimate(self) -> Estimate:
        """The second moment."""
        moment = self._product(self)
        return Estimate(moment, moment / (1 + self.epsilon), moment / (1 - self.epsilon))

    def join_size(self, other: Self) -> Estimate:
        """How many pairs of rows, one from each sketch, have equal values."""
        self.check_alike(other)
        size = self._product(other)
        reach = self.epsilon * math.sqrt(self.estimate().upper * other.estimate().upper)
        return Estimate(size, size - reach, size + reach)

    def answers(self) -> dict[str, list[Any]]:  # type: ignore[override]
        return self.estimate().columns()


@kernel
def add_signed(table: np.ndarray, keys: np.ndarray, weights: np.ndarray) -> None:
    for i in range(len(keys)):
        state, weight = keys[i], weights[i] if len(weights) else 1
        for row in range(len(table)):
            state, draw = next_cell(state, 2 * table.shape[1])
            table[row, draw >> u64(1)] += weight - 2 * weight * np.int64(draw & u64(1))


def read_signed(table: np.ndarray, keys: np.ndarray) -> np.ndarray:
    draws = cells(keys, len(table), 2 * table.shape[1])
    counts = np.take_along_axis(table, draws >> 1, 1) * (1 - 2 * (draws & 1))
    return np.sort(counts, 0)[len(table) // 2]
