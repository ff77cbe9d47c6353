"""Kernels over baskets laid end to end.

Items are numbered from the most frequent, and each basket is in ascending order. The projection on
an item is what comes before it in the baskets that hold it, so every itemset is found exactly once,
from its rarest item, and the busiest items have the shortest projections.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy import uint64 as u64

from minespark.hashing.mix import mix64
from minespark.jit import kernel
from minespark.runtime.arrays import frozen, offsets_of, whole

SHORT = 64  # up to this length, counting the smaller items is the fastest way to sort


class Baskets(NamedTuple):
    starts: np.ndarray
    items: np.ndarray

    @classmethod
    def of(cls, column: pa.ChunkedArray) -> "Baskets":
        if not len(column):
            return cls(frozen(np.zeros(1, np.int64)), frozen(np.empty(0, np.uint32)))
        lists = whole(column)
        starts = lists.offsets.to_numpy()
        return cls(frozen(starts - starts[0]), lists.flatten().to_numpy())

    @property
    def size(self) -> int:
        return len(self.starts) - 1

    def column(self) -> pa.Array:
        return pa.LargeListArray.from_arrays(self.starts, self.items)

    def take(self, rows: np.ndarray) -> "Baskets":
        return spans(self.items, self.starts[rows], self.starts[rows + 1])


def _baskets(parts: tuple[np.ndarray, np.ndarray]) -> Baskets:
    return Baskets(frozen(parts[0]), frozen(parts[1]))


def without_repeats(
    starts: np.ndarray, codes: np.ndarray, count: int
) -> tuple[Baskets, np.ndarray]:
    """The baskets with each item once, and how many hold each item."""
    seen = np.zeros((count, 2), np.int64)
    return _baskets(_without_repeats(frozen(starts), frozen(codes), seen)), seen[:, 1].copy()


@kernel
def _without_repeats(
    starts: np.ndarray, codes: np.ndarray, seen: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    new_starts, items, size = np.zeros_like(starts), np.empty_like(codes), u64(0)
    for row in range(1, len(starts)):
        for code in codes[starts[row - 1] : starts[row]]:
            new = seen[code, 0] != row
            items[size], seen[code, 0] = code, row
            seen[code, 1] += new
            size += u64(new)
        new_starts[row] = size
    return new_starts, items[:size]


def ranked(baskets: Baskets, ranks: np.ndarray) -> Baskets:
    """Each basket in order, with its codes replaced by ranks. Those with rank -1 are dropped."""
    return _baskets(_ranked(baskets.starts, baskets.items, frozen(ranks)))


@kernel
def _ranked(
    starts: np.ndarray, codes: np.ndarray, ranks: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    new_starts, items, size = np.zeros_like(starts), np.empty(len(codes) + 1, np.uint32), u64(0)
    loose = np.empty(SHORT, np.uint32)
    for row in range(1, len(starts)):
        first = size
        for code in codes[starts[row - 1] : starts[row]]:
            items[size] = ranks[code]
            size += u64(ranks[code] >= 0)
        length = size - first
        if length > SHORT:
            items[first:size].sort()
        else:
            for i in range(length):
                loose[i] = items[first + i]
            for i in range(length):
                smaller = np.uint32(0)
                for j in range(length):
                    smaller = np.uint32(smaller + np.uint32(loose[j] < loose[i]))
                items[first + smaller] = loose[i]
        new_starts[row] = size
    return new_starts, items[:size]


def spans(items: np.ndarray, begins: np.ndarray, ends: np.ndarray) -> Baskets:
    return _baskets(_spans(items, frozen(begins), frozen(ends)))


@kernel
def _spans(
    items: np.ndarray, begins: np.ndarray, ends: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    starts = np.zeros(len(begins) + 1, np.int64)
    for row in range(len(begins)):
        starts[row + 1] = starts[row] + ends[row] - begins[row]
    result = np.empty(starts[-1], np.uint32)
    for row in range(len(begins)):
        at, begin = u64(starts[row]), u64(begins[row])
        for i in range(u64(ends[row]) - begin):
            result[at + i] = items[begin + i]
    return starts, result


@kernel
def at_least(items: np.ndarray, least: int, scratch: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The items that occur this often, in order, and their counts. `scratch` stays zero."""
    for item in items:
        scratch[item] += 1
    if len(items) >= len(scratch):
        found = np.flatnonzero(scratch >= least).astype(np.uint32)
        counts = scratch[found].astype(np.int64)
        scratch[:] = 0
        return found, counts
    packed, size = np.empty(len(items), np.uint64), 0
    for item in items:
        packed[size] = u64(item) << u64(32) | u64(scratch[item])
        size += scratch[item] >= least
        scratch[item] = 0
    packed = np.sort(packed[:size])
    return (packed >> u64(32)).astype(np.uint32), (packed & u64(0xFFFFFFFF)).astype(np.int64)


def restricted(baskets: Baskets, kept: np.ndarray, scratch: np.ndarray) -> tuple[Baskets, int]:
    """Baskets of positions in `kept`, where two or more are left. Also counts their pairs."""
    starts, items, pairs = _restricted(baskets.starts, baskets.items, frozen(kept), scratch)
    return _baskets((starts, items)), pairs


@kernel
def _restricted(
    starts: np.ndarray, items: np.ndarray, kept: np.ndarray, scratch: np.ndarray
) -> tuple[np.ndarray, np.ndarray, int]:
    for position, item in enumerate(kept):
        scratch[item] = position + 1
    new_starts, result = np.zeros(len(starts) + 1, np.int64), np.empty(len(items) + 1, np.uint32)
    size = rows = u64(0)
    pairs = np.int64(0)
    for row in range(len(starts) - 1):
        first = size
        for at in range(u64(starts[row]), u64(starts[row + 1])):
            slot = scratch[items[at]]
            result[size] = slot - 1
            size += u64(slot > 0)
        length = np.int64(size - first)
        pairs += length * (length - 1) // 2
        size = size if length > 1 else first
        rows += u64(length > 1)
        new_starts[rows] = size
    for item in kept:
        scratch[item] = 0
    return new_starts[: rows + u64(1)], result[:size], int(pairs)


class Occurrences:
    """Where each of `count` items stands in the baskets."""

    def __init__(self, baskets: Baskets, count: int) -> None:
        self._items = baskets.items
        self._offsets = offsets_of(_followers(baskets.starts, baskets.items, count))
        self._spans = _occurrences(baskets.starts, baskets.items, self._offsets)

    def projection(self, item: int) -> Baskets:
        begins, ends = self._spans[self._offsets[item] : self._offsets[item + 1]].T
        return spans(self._items, begins, ends)


@kernel
def _followers(starts: np.ndarray, items: np.ndarray, count: int) -> np.ndarray:
    """How often each item is not the first of its basket."""
    counts = np.zeros(count, np.int64)
    for item in items:
        counts[item] += 1
    for start in starts[:-1]:
        counts[items[start]] -= 1
    return counts


@kernel
def _occurrences(starts: np.ndarray, items: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    result, free = np.empty((offsets[-1], 2), np.uint32), offsets.astype(np.uint64)
    for row in range(len(starts) - 1):
        for at in range(u64(starts[row] + 1), u64(starts[row + 1])):
            slot = free[items[at]]
            result[slot, 0], result[slot, 1] = starts[row], at
            free[items[at]] = slot + u64(1)
    return result


def stratified(count: int, groups: int, salt: int) -> np.ndarray:
    """A group for each row. Every run of `groups` rows has one in each, so no order skews them."""
    turns = mix64(np.arange(count // groups + 1, dtype=np.uint64) + u64(salt << 32)) % u64(groups)
    return ((turns.astype(np.int64)[:, None] + np.arange(groups)) % groups).ravel()[:count]


def sample_of(baskets: Baskets, size: int, seed: int) -> Baskets:
    if size >= baskets.size:
        return baskets
    return baskets.take(
        np.sort(np.random.default_rng(seed).choice(baskets.size, size, replace=False))
    )
