"""Counts and sums over a sliding window (Datar, Gionis, Indyk and Motwani, 2002).

A bucket is a sum and the time of its last value. Only the oldest can straddle the window's edge, so
each is kept small beside the sum of those after it. Fed single bits, that rule gives the paper's
buckets, with up to 1 / error of each power of two. It also holds for sums, and when one span of
time is appended to another.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta
from typing import Any, ClassVar, Self

import numpy as np
import pyarrow as pa

from minespark.jit import kernel
from minespark.runtime.options import require
from minespark.sketches.clock import Clock
from minespark.sketches.counters import MOST_TOTAL
from minespark.sketches.estimate import Estimate
from minespark.sketches.sketch import Prepared, Sketch, check_share
from minespark.sketches.values import count_values, seconds, time_values

OVERLAP = (
    "DGIM takes spans of time one after another, and these overlap. Sort the input by time, or use "
    "DecayedCounts, which takes any order."
)


class DGIM(Sketch, Clock, type_name="DGIM"):
    """How many bits were set, or the sum of some counts, in the latest window.

    An update or a merge must cover a span of time wholly before or after what the sketch has seen.

    Parameters
    ----------
    window
        In the unit of `times`, which for timestamps is seconds or a `timedelta`. Without `times`,
        it is a number of values.
    error
        The most that an estimate is off, as a share of the truth.

    Examples
    --------
    >>> DGIM(window=10, error=0.5).update(map(int, "1011011100101110")).estimate()
    Estimate(estimate=5, lower=4, upper=6)
    """

    inputs: ClassVar = {"values": count_values, "times": time_values}
    in_order = True
    window: float
    repeats: int

    def __init__(self, window: float | timedelta, error: float = 0.01) -> None:
        check_share(error=error)
        require(seconds(window) > 0, "window must be above 0.")
        self._initialize({"window": seconds(window), "repeats": max(2, math.ceil(1 / error))})

    def _set_parameters(self, parameters: Mapping[str, Any]) -> None:
        self.window = parameters["window"]
        self.repeats = parameters["repeats"]

    def _get_state(self) -> Sequence[Any]:
        return self._ends, self._sums, self._start, self.now, self._timed

    def _set_state(self, state: Sequence[Any]) -> None:
        self._ends, self._sums, self._start, self.now, self._timed = state

    def _clear(self) -> None:
        self._ends, self._sums = np.empty(0), np.empty(0, np.int64)
        self._start, self.now, self._timed = 0.0, None, None

    def update(self, values: Any, **others: Any) -> Self:
        self.add(self.prepare(self.checked(values=values, **others))[0])  # one span, in any order
        return self

    def _prepare(self, values: pa.Array, spelled: bool) -> Prepared:
        return {"counts": values.to_numpy()}

    def _add(self, counts: np.ndarray, times: np.ndarray | None = None) -> None:
        times = self._times(times, len(counts))
        if np.any(times[1:] < times[:-1]):
            order = np.argsort(times, kind="stable")
            times, counts = times[order], counts[order]
        self._join(times, counts, float(times[0]), float(times[-1]))

    def _merge(self, other: Self) -> None:
        if other.now is not None:
            lead = self._lead(other)
            self._join(other._ends + lead, other._sums, other._start + lead, other.now + lead)

    def merge_all(self, others: Iterable[Sketch]) -> Self:
        def span(other: Any) -> tuple[float, float]:
            self.check_alike(other)
            return (other._start, other.now) if other._timed else (0, 0)

        spans: list[Sketch] = [self, *others]
        vars(self).update(vars(Sketch.merge_all(self.blank(), sorted(spans, key=span))))
        return self

    def _join(self, ends: np.ndarray, sums: np.ndarray, start: float, end: float) -> None:
        parts = [(self._ends, self._sums), (ends, sums)]
        if self.now is not None:
            require(start >= self.now or end <= self._start, OVERLAP)
            parts = parts if start >= self.now else parts[::-1]
            start, end = min(start, self._start), max(end, self.now)
        ends, sums = (np.concatenate(column) for column in zip(*parts, strict=True))
        inside = slice(np.searchsorted(ends, end - self.window, "right"), None)
        require(sums[inside].sum(dtype=float) < MOST_TOTAL, "The window's sum is more than 2^62.")
        self._ends, self._sums = _gathered(ends[inside], sums[inside], self.repeats)
        self._start, self.now = start, end

    def estimate(self, last: float | timedelta | None = None, at: Any = None) -> Estimate:
        """The sum over the window, or its `last` part, which ends with the latest value or `at`."""
        span = self.window if last is None else seconds(last)
        require(0 <= span <= self.window, "last must be from 0 to the window.")
        edge = self._moment(at) - span
        sums = self._sums[self._ends > edge]
        total, oldest = int(sums.sum()), int(sums[:1].sum())
        # A bucket that is too large for the rule is one value, which cannot straddle the edge.
        if not total or self._start > edge or oldest - 1 > (total - oldest) // (self.repeats - 1):
            return Estimate(total, total, total)
        return Estimate(total - oldest // 2, total - oldest + 1, total)

    def answers(self, last: Any = None, at: Any = None) -> dict[str, list[Any]]:
        return self.estimate(last, at).columns()


@kernel
def _gathered(ends: np.ndarray, sums: np.ndarray, repeats: int) -> tuple[np.ndarray, np.ndarray]:
    """Going back in time, each bucket takes in the older ones that it may. This overwrites both."""
    first, later, most = len(sums), 0, 0
    for at in range(len(sums) - 1, -1, -1):
        if first < len(sums) and sums[first] + sums[at] <= most:
            sums[first] += sums[at]
        elif sums[at]:
            later += sums[first] if first < len(sums) else 0
            first, most = first - 1, later // (repeats - 1) + 1
            ends[first], sums[first] = ends[at], sums[at]
    return ends[first:].copy(), sums[first:].copy()
