"""Exponentially decayed counts (Cormode, Shkapenyuk, Srivastava and Xu, 2009).

Decay scales all counts alike, so a Misra-Gries summary keeps its guarantee under it.
"""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Any, ClassVar, Self

import numpy as np
import pyarrow as pa

from minespark.runtime.options import require
from minespark.sketches.clock import Clock
from minespark.sketches.heavy import MisraGries, counters_for
from minespark.sketches.values import item_values, optional_weights, seconds, time_values


class DecayedCounts(MisraGries, Clock, type_name="DecayedCounts"):
    """The values that have been most common lately. `total` is the decayed sum of all.

    Parameters
    ----------
    half_life
        After this long a value counts for half: in the unit of `times`, which for timestamps is
        seconds or a `timedelta`. Without `times`, it is a number of values.
    error
        As for `MisraGries`, a share of the decayed total.

    Examples
    --------
    >>> lately = DecayedCounts(half_life=10).update(["a", "a", "b"], times=[0, 10, 20])
    >>> lately.frequency("a").estimate, lately.at(30).frequency("b").estimate
    (0.75, 0.5)
    """

    inputs: ClassVar = {"values": item_values, "weights": optional_weights, "times": time_values}
    _COUNT = np.float64
    half_life: float

    def __init__(
        self, half_life: float | timedelta, error: float = 0.001, *, seed: int = 1
    ) -> None:
        require(seconds(half_life) > 0, "half_life must be above 0.")
        self._initialize(
            {"half_life": seconds(half_life), "counters": counters_for(error), "seed": seed}
        )

    def _set_parameters(self, parameters: Mapping[str, Any]) -> None:
        super()._set_parameters(parameters)
        self.half_life = parameters["half_life"]

    def _get_state(self) -> Sequence[Any]:
        return *super()._get_state(), self.now, self._timed

    def _set_state(self, state: Sequence[Any]) -> None:
        *counter_state, self.now, self._timed = state
        super()._set_state(counter_state)

    def _clear(self) -> None:
        super()._clear()
        self.now = self._timed = None

    def _grow(self, amount: float) -> None:
        """Floats do not overflow."""

    def _advance(self, moment: float) -> float:
        factor = 1.0 if self.now is None else 0.5 ** (max(0, moment - self.now) / self.half_life)
        self._counts, self._lost = self._counts * factor, self._lost * factor
        self._cut, self.total = self._cut * factor, self.total * factor
        self.now = moment if self.now is None else max(self.now, moment)
        return self.now

    def _add(
        self, keys: np.ndarray, items: pa.Array, weights: Any = 1.0, times: Any = None
    ) -> None:
        times = self._times(times, len(keys))
        ages = self._advance(float(times.max())) - times
        super()._add(keys, items, weights * np.exp2(ages / -self.half_life))

    def _merge(self, other: Self) -> None:
        if other.now is not None:
            other = other.copy()
            other.now = moment = self._lead(other) + (other.now or 0)
            other._advance(self._advance(moment))
            super()._merge(other)

    def at(self, moment: Any) -> Self:
        """The sketch as it will be at a later time, if nothing more is added."""
        later = self.copy()
        later._advance(self._moment(moment))
        return later
