"""Count-Min (Cormode and Muthukrishnan, 2005), with conservative update (Estan and Varghese, 2002)
and exact counters for the values that are predicted to be heavy (Hsu et al., 2019)."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from minespark.jit import kernel
from minespark.runtime.arrays import frozen
from minespark.runtime.keys import KeyIndex
from minespark.sketches.cells import cells, next_cell
from minespark.sketches.counters import UNWEIGHTED, Counters
from minespark.sketches.estimate import Estimate
from minespark.sketches.sketch import check_share, check_size


class CountMin(Counters, type_name="CountMin"):
    """How often a value occurred. The estimate is never too low.

    Parameters
    ----------
    epsilon, delta
        An estimate is too high by more than `epsilon` of the total with probability under `delta`.
    conservative
        Raise only the counters that must rise. It errs less, but depends on the values' order.
    heavy
        Values to count exactly. They then add nothing to the others' error.

    Examples
    --------
    >>> counts = CountMin(epsilon=0.001, delta=0.01).update(["a", "b", "a"])
    >>> counts.width, counts.depth, counts.frequency("a").estimate
    (2719, 5, 2)
    """

    width: int
    depth: int
    conservative: bool
    heavy: list[int]  # their hashes

    def __init__(
        self,
        epsilon: float = 0.001,
        delta: float = 0.01,
        *,
        conservative: bool = False,
        heavy: Any = (),
        seed: int = 1,
    ) -> None:
        check_share(epsilon=epsilon, delta=delta)
        self.seed, named = seed, self.checked(values=heavy)["values"].drop_null()
        self._initialize(
            {
                "width": math.ceil(math.e / epsilon),
                "depth": math.ceil(-math.log(delta)),
                "conservative": bool(conservative),
                "heavy": np.unique(self._keys(named)).tolist() if len(named) else [],
                "seed": seed,
            }
        )

    def _set_parameters(self, parameters: Mapping[str, Any]) -> None:
        self.width = parameters["width"]
        self.depth = parameters["depth"]
        self.conservative = parameters["conservative"]
        self.heavy = parameters["heavy"]
        self.seed = parameters["seed"]
        self._index = KeyIndex(np.array(self.heavy, np.uint64)) if self.heavy else None

    def _get_state(self) -> Sequence[Any]:
        return self._table, self._exact, self.total

    def _set_state(self, state: Sequence[Any]) -> None:
        self._table, self._exact, self.total = state

    def _clear(self) -> None:
        check_size(8 * self.depth * self.width)
        self._table = np.zeros((self.depth, self.width), np.int64)
        self._exact, self.total = np.zeros(len(self.heavy), np.int64), 0

    def _add(self, keys: np.ndarray, weights: np.ndarray = UNWEIGHTED) -> None:
        weights = self._weigh(keys, weights)
        if self._index:
            at = self._index.find(keys)
            np.add.at(self._exact, at[at >= 0], weights[at >= 0] if len(weights) else 1)
            keys, weights = keys[at < 0], frozen(weights[at < 0]) if len(weights) else weights
        (_lift if self.conservative else _count)(self._table, frozen(keys), weights)

    def _merge(self, other: Self) -> None:
        self._include(other)
        self._table += other._table
        self._exact += other._exact

    def _frequency(self, keys: np.ndarray) -> Estimate:
        least = np.take_along_axis(self._table, cells(keys, self.depth, self.width), 1).min(0)
        slack: Any = np.int64(math.e / self.width * (self.total - self._exact.sum()))
        if self._index:
            at = self._index.find(keys)
            least, slack = np.where(at < 0, least, self._exact[at]), slack * (at < 0)
        return Estimate(least, np.maximum(least - slack, 0), least)


@kernel
def _count(table: np.ndarray, keys: np.ndarray, weights: np.ndarray) -> None:
    for i in range(len(keys)):
        state, weight = keys[i], weights[i] if len(weights) else 1
        for row in range(len(table)):
            state, cell = next_cell(state, table.shape[1])
            table[row, cell] += weight


@kernel
def _lift(table: np.ndarray, keys: np.ndarray, weights: np.ndarray) -> None:
    found = np.empty(len(table), np.uint64)
    for i in range(len(keys)):
        state, least = keys[i], np.iinfo(np.int64).max
        for row in range(len(table)):
            state, found[row] = next_cell(state, table.shape[1])
            least = min(least, table[row, found[row]])
        least += weights[i] if len(weights) else 1
        for row in range(len(table)):
            table[row, found[row]] = max(table[row, found[row]], least)
