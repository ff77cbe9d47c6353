"""Time, for the sketches of what happened lately."""

from typing import Any

import numpy as np

from minespark.runtime.options import require
from minespark.sketches.values import as_arrow, time_values

MIXED = "Pass times with every update or with none: a sketch cannot have both kinds."


class Clock:
    """Given no times, it ticks once for each value, and a merged sketch follows this one."""

    now: float | None  # the latest time, once there is a value
    _timed: bool | None

    def _times(self, times: np.ndarray | None, count: int) -> np.ndarray:
        require(self._timed in (None, times is not None), MIXED)
        self._timed = times is not None
        return (self.now or 0) + np.arange(1.0, count + 1) if times is None else times

    def _lead(self, other: "Clock") -> float:
        """What to add to the other's times to have them on this clock."""
        require(self._timed in (None, other._timed), MIXED)
        self._timed = other._timed
        return 0 if self._timed else self.now or 0

    def _moment(self, at: Any) -> float:
        if at is None:
            return self.now or 0
        moments, faults = time_values(as_arrow(at), True)
        require(not faults, f"{at!r} is not a time.")
        moment: float = moments[0].as_py()
        require(self.now is None or moment >= self.now, "at must not be before the latest value.")
        return moment
