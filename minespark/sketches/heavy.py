"""The most common values: Misra and Gries (1982), and Space-Saving (Metwally et al., 2005).

They are one summary, read from below or from above (Agarwal et al., 2012). A block of values is
counted exactly beside the k counters. Then the next largest count is taken from all, which leaves
at most k. Each unit taken from one is taken from k + 1, so none loses more than total / (k + 1).
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
import pyarrow as pa
from numpy import uint64 as u64

from minespark.jit import kernel
from minespark.runtime.arrays import frozen
from minespark.runtime.keys import GOLDEN, empty_slots, encode, find, slot_of
from minespark.runtime.options import require
from minespark.sketches.counters import UNWEIGHTED, Counters
from minespark.sketches.estimate import Estimate
from minespark.sketches.sketch import Prepared, check_share, check_size
from minespark.sketches.values import picked_items

BLOCK = 8192  # values counted between two cuts, if k is smaller: the table stays in the cache


class MisraGries(Counters, type_name="MisraGries"):
    """The most common values. An estimate is never too high, and the bounds always hold.

    Parameters
    ----------
    error
        The most that an estimate is off, as a share of the total. Any value that is more common
        than that is held. It takes 1 / error counters.

    Examples
    --------
    >>> MisraGries().update(list("abracadabba")).top(2)
    [('a', Estimate(estimate=5, lower=5, upper=5)), ('b', Estimate(estimate=3, lower=3, upper=3))]
    """

    _BLOCK = 1 << 20  # each block ends by picking the held values anew
    _COUNT: ClassVar[Any] = np.int64
    counters: int
    _cut: Any

    def __init__(self, error: float = 0.001, *, seed: int = 1) -> None:
        self._initialize({"counters": counters_for(error), "seed": seed})

    def _set_parameters(self, parameters: Mapping[str, Any]) -> None:
        self.counters = parameters["counters"]
        self.seed = parameters["seed"]

    def _get_state(self) -> Sequence[Any]:
        return self._held, self._counts, self._lost, self._items, self._cut, self.total

    def _set_state(self, state: Sequence[Any]) -> None:
        self._held, self._counts, self._lost, self._items, self._cut, self.total = state

    def _clear(self) -> None:
        self._held, self._items = np.empty(0, np.uint64), pa.nulls(0)
        # What is left of each count, and what the cuts have taken from it since it was first held.
        self._counts, self._lost = np.empty(0, self._COUNT), np.empty(0, self._COUNT)
        self._cut = self.total = 0

    def _prepare(self, values: pa.Array, spelled: bool) -> Prepared:
        return {"keys": self._keys(values), "items": values}

    def _add(self, keys: np.ndarray, items: pa.Array, weights: np.ndarray = UNWEIGHTED) -> None:
        self._absorb(keys, items, self._weigh(keys, weights))

    def _absorb(self, keys: np.ndarray, items: pa.Array, weights: np.ndarray) -> None:
        state = self._held, self._counts, self._lost
        found = _count(*state, frozen(keys), weights, self.counters)
        self._held, self._counts, self._lost, rows, cut = found
        self._items = picked_items(self._items, items, rows)
        self._cut += cut

    def _merge(self, other: Self) -> None:
        self._include(other)
        keys = np.concatenate([self._held, other._held])
        codes, firsts = encode(keys)
        sums = np.zeros((2, len(firsts)), self._COUNT)
        np.add.at(sums[0], codes, np.concatenate([self._counts, other._counts]))
        np.add.at(sums[1], codes, np.concatenate([self._lost, other._lost]))
        self._held, self._counts, self._lost = keys[firsts], *sums
        self._items = picked_items(self._items, other._items, firsts)
        self._cut += other._cut
        self._absorb(keys[:0], pa.nulls(0), frozen(self._counts[:0]))

    def _bounds(self, lower: np.ndarray, upper: np.ndarray) -> Estimate:
        return Estimate(lower, lower, upper)

    def _frequency(self, keys: np.ndarray) -> Estimate:
        at = find(self._held, keys)
        counts, lost = np.append(self._counts, 0)[at], np.append(self._lost, 0)[at]
        return self._bounds(counts + lost, counts + self._cut)

    def top(self, count: int | None = 10) -> list[tuple[Any, Estimate]]:
        """The most common values, or with None all that are held, and how often each occurred."""
        require(count is None or count >= 0, "The number of top values must not be negative.")
        found = self._bounds(self._counts + self._lost, self._counts + self._cut)
        order = np.lexsort((self._held, -found.estimate))[:count]
        bounds = zip(*(values[order].tolist() for values in found), strict=True)
        return list(
            zip(self._items.take(order).to_pylist(), map(Estimate._make, bounds), strict=True)
        )

    def answers(self, top: int | None = 10) -> dict[str, list[Any]]:  # type: ignore[override]
        rows = [(rank, item, *found) for rank, (item, found) in enumerate(self.top(top), 1)]
        names = "rank", "item", *Estimate._fields
        return {name: [row[at] for row in rows] for at, name in enumerate(names)}


class SpaceSaving(MisraGries, type_name="SpaceSaving"):
    """As `MisraGries`, but an estimate is never too low."""

    def _bounds(self, lower: np.ndarray, upper: np.ndarray) -> Estimate:
        return Estimate(upper, lower, upper)


def counters_for(error: float) -> int:
    check_share(error=error)
    check_size(100 / error)
    return math.ceil(1 / error)


@kernel
def _count(
    held: np.ndarray,
    counts: np.ndarray,
    lost: np.ndarray,
    keys: np.ndarray,
    weights: np.ndarray,
    k: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, Any]:
    """The new state, the place of each of its keys among `held` and then `keys`, and the cut."""
    block, before = max(1, min(max(BLOCK, 2 * k), len(keys))), len(held)
    size, room, total_cut = before, max(before, min(k, before + len(keys))) + block + 1, 0
    held, counts, lost = _widened(held, room), _widened(counts, room), _widened(lost, room)
    rows, (slots, shift) = np.arange(room), empty_slots(room)
    for start in range(0, max(1, len(keys)), block):
        slots[:] = 0
        for at in range(size):
            slots[slot_of(slots, shift, held, held[at])] = at + 1
        for i in range(start, min(start + block, len(keys))):
            # No branch asks whether the key is new, since none could predict it.
            key = held[u64(size)] = keys[u64(i)]
            rows[u64(size)] = before + i
            slot = _slot(slots, shift, held, key, size)
            place = slots[slot] = slots[slot] if slots[slot] else np.uint32(size + 1)
            counts[u64(place - 1)] += weights[u64(i)] if len(weights) else 1
            size += int(place > size)
        cut, kept = _next_largest(counts[:size], k), 0
        for at in range(size):
            count, counts[at] = counts[at] - cut, 0
            if count > 0:
                held[kept], rows[kept], counts[kept] = held[at], rows[at], count
                lost[kept] = lost[at] + cut
                kept += 1
        lost[kept:size] = 0
        size, total_cut = kept, total_cut + cut
    return held[:size].copy(), counts[:size].copy(), lost[:size].copy(), rows[:size], total_cut


@kernel
def _slot(slots: np.ndarray, shift: Any, held: np.ndarray, key: Any, size: int) -> Any:
    """As `slot_of`, where an empty slot stands for `held[size]`, which is the key."""
    slot = (key * GOLDEN) >> shift
    while held[u64(slots[slot] - 1) if slots[slot] else u64(size)] != key:
        slot = (slot + u64(1)) & u64(len(slots) - 1)
    return slot


@kernel
def _widened(values: np.ndarray, size: int) -> np.ndarray:
    wide = np.zeros(size, values.dtype)
    wide[: len(values)] = values
    return wide


@kernel
def _next_largest(counts: np.ndarray, k: int) -> Any:
    """The largest count after the first k, or 0. Most are the least, so those go first."""
    if len(counts) <= k:
        return counts[:0].sum()
    least, larger, size = counts.min(), np.empty(len(counts), counts.dtype), u64(0)
    for count in counts:
        larger[size] = count
        size += u64(count > least)
    at = np.int64(size) - k - 1
    return least if at < 0 else np.partition(larger[:size], at)[at]
