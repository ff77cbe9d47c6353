"""What the sketches that estimate frequencies share."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from minespark.runtime.arrays import frozen
from minespark.runtime.options import require
from minespark.sketches.estimate import Estimate
from minespark.sketches.sketch import Sketch
from minespark.sketches.values import as_arrow, count_values, item_values

MOST_TOTAL = 2**62
UNWEIGHTED = frozen(np.empty(0, np.int64))  # to a kernel, this means 1 for each key


class Counters(Sketch):
    """`total` is the exact sum of the weights' magnitudes, which bounds every counter."""

    inputs: ClassVar = {"values": item_values, "weights": count_values}
    total: Any

    def _grow(self, amount: float) -> None:
        require(self.total + amount < MOST_TOTAL, "The weights add up to more than 2^62.")

    def _weigh(self, keys: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Add to the total, and return the weights for a kernel."""
        self._grow(float(np.abs(weights).sum(dtype=float)))
        self.total += np.abs(weights).sum().item() if len(weights) else len(keys)
        return frozen(weights)

    def _include(self, other: "Counters") -> None:
        self._grow(other.total)
        self.total += other.total

    @abstractmethod
    def _frequency(self, keys: np.ndarray) -> Estimate: ...

    def frequency(self, values: Any) -> Estimate:
        """How often each value occurred, or the sum of its weights."""
        return self._ask(values, self._frequency)

    def answers(self, items: Sequence[Any] = ()) -> dict[str, list[Any]]:
        """The frequency of each of `items`, or else the total."""
        if not len(asked := as_arrow(items)):
            return Estimate(self.total, self.total, self.total).columns()
        return {"item": asked.to_pylist(), **self.frequency(asked).columns()}
