"""The cuckoo filter (Fan, Andersen, Kaminsky and Mitzenmacher, 2014).

A value's fingerprint lies in one of two buckets, which add up to a hash of the fingerprint. So an
entry can be moved, or merged into another filter, without its value. The paper's filter fills up if
a value repeats nine times; here a slot's spare bits count the repeats.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy import uint64 as u64

from minespark.hashing.mix import mix64
from minespark.jit import kernel
from minespark.runtime.options import require
from minespark.sketches.bloom import check_filter
from minespark.sketches.cells import next_cell, scaled
from minespark.sketches.sketch import Sketch, check_size

SLOTS, LOAD, MOST_KICKS = 4, 0.92, 2000  # buckets of four fill to about 96%
LEAST_COUNT_BITS = 4
FULL = "The cuckoo filter is full. Give it a larger capacity."


class CuckooFilter(Sketch, type_name="CuckooFilter"):
    """Whether a value is in a set, with removal, in a quarter of a counting Bloom filter's space.

    Parameters
    ----------
    capacity, error
        As for `BloomFilter`. A little past its capacity the filter is full. An update then stops
        with an error and keeps what it had added, and a merge is refused whole.

    Examples
    --------
    >>> CuckooFilter(100).update([1, 2, 2]).remove([1, 2]).contains([1, 2]).tolist()
    [False, True]
    """

    buckets: int
    fingerprint_bits: int

    def __init__(self, capacity: int, error: float = 0.01, *, seed: int = 1) -> None:
        check_filter(capacity, error)
        bits = max(8, math.ceil(math.log2(2 * SLOTS / error)))
        require(bits <= 32 - LEAST_COUNT_BITS, "error must be at least 3e-8.")
        buckets = math.ceil(capacity / LOAD / SLOTS + math.sqrt(capacity) / 2) + 2
        self._initialize({"buckets": buckets, "fingerprint_bits": bits, "seed": seed})

    def _set_parameters(self, parameters: Mapping[str, Any]) -> None:
        self.buckets = parameters["buckets"]
        self.fingerprint_bits = parameters["fingerprint_bits"]
        self.seed = parameters["seed"]

    def _get_state(self) -> Sequence[Any]:
        return (self._slots,)

    def _set_state(self, state: Sequence[Any]) -> None:
        (self._slots,) = state

    def _clear(self) -> None:
        width = 2 if self.fingerprint_bits + LEAST_COUNT_BITS <= 16 else 4
        check_size(self.buckets * SLOTS * width)
        self._slots = np.zeros((self.buckets, SLOTS), f"u{width}")
        self._count_bits = 8 * width - self.fingerprint_bits

    def _entries(self, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return _entries(keys.copy(), self.buckets, self.fingerprint_bits, self._count_bits)

    def _add(self, keys: np.ndarray) -> None:
        require(_insert(self._slots, *self._entries(keys), self._count_bits), FULL)

    def _merge(self, other: Self) -> None:
        filled, slots = np.flatnonzero(other._slots), self._slots.copy()
        entries = other._slots.ravel()[filled].astype(np.uint64)
        require(
            _insert(slots, (filled // SLOTS).astype(np.uint64), entries, self._count_bits), FULL
        )
        self._slots = slots

    def _places(self, keys: np.ndarray) -> np.ndarray:
        return _places(self._slots, *self._entries(keys), self._count_bits)

    def contains(self, values: Any) -> Any:
        """For each value, False if it was never added, and True if it probably was."""
        return self._ask(values, lambda keys: self._places(keys) >= 0)

    def remove(self, values: Any) -> Self:
        """Undo the adding of these values. Removing one that was never added can lose others."""
        keys = self._keys(self.checked(values=values)["values"].drop_null())
        where, times = np.unique(self._places(keys), return_counts=True)
        slots, stuck = self._slots.ravel(), (1 << self._count_bits) - 1
        counts = slots[where] & stuck
        present = (where >= 0) & ((counts >= times) | (counts == stuck))
        require(present.all(), "Some of these values were never added.")
        times[counts == stuck] = 0
        slots[where] = (slots[where] - times) * (counts > times)
        return self

    @property
    def false_positive_rate(self) -> float:
        """As it stands, from how full it is."""
        return 2 * int(np.count_nonzero(self._slots)) / self.buckets / 2**self.fingerprint_bits

    def answers(self) -> dict[str, list[Any]]:
        return {"false_positive_rate": [self.false_positive_rate]}


@kernel
def _entries(
    keys: np.ndarray, buckets: int, bits: int, count_bits: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each key's first bucket, and its fingerprint, which is never 0, above a count of 1."""
    entries = np.empty_like(keys)
    for i in range(len(keys)):
        state, keys[i] = next_cell(keys[i], buckets)
        entries[i] = next_cell(state, (1 << bits) - 1)[1] + u64(1) << u64(count_bits) | u64(1)
    return keys, entries


@kernel
def _other(bucket: Any, fingerprint: Any, buckets: int) -> Any:
    total = scaled(mix64(fingerprint), buckets)
    return total - bucket if total >= bucket else total + u64(buckets) - bucket


@kernel
def _find(slots: np.ndarray, first: Any, second: Any, fingerprint: Any, count_bits: int) -> int:
    """The last of the two buckets' slots that has this fingerprint, or -1."""
    place: Any = -1
    for bucket in (first, second):
        for slot in range(SLOTS):
            same = u64(slots[bucket, slot]) >> u64(count_bits) == fingerprint
            place = np.int64(bucket) * SLOTS + slot if same else place
    return place


@kernel
def _places(slots: np.ndarray, buckets: np.ndarray, entries: np.ndarray, bits: int) -> np.ndarray:
    places = np.empty(len(entries), np.int64)
    for i in range(len(entries)):
        mark = entries[i] >> u64(bits)
        places[i] = _find(slots, buckets[i], _other(buckets[i], mark, len(slots)), mark, bits)
    return places


@kernel
def _insert(slots: np.ndarray, buckets: np.ndarray, entries: np.ndarray, bits: int) -> bool:
    flat, stuck, path = slots.reshape(-1), u64((1 << bits) - 1), np.empty(MOST_KICKS, np.int64)
    for i in range(len(entries)):
        entry, bucket = entries[i], buckets[i]
        other = _other(bucket, entry >> u64(bits), len(slots))
        place, kicks = _find(slots, bucket, other, entry >> u64(bits), bits), 0
        if place >= 0:
            flat[place] += min(entry & stuck, stuck - (u64(flat[place]) & stuck))
            continue
        place = _find(slots, bucket, other, u64(0), bits)
        while place < 0 and kicks < MOST_KICKS:
            victim = path[kicks] = np.int64(
                bucket * u64(SLOTS) + (mix64(entry + u64(kicks)) & u64(3))
            )
            flat[victim], entry = entry, u64(flat[victim])
            bucket = _other(bucket, entry >> u64(bits), len(slots))
            place, kicks = _find(slots, bucket, bucket, u64(0), bits), kicks + 1
        if place < 0:  # put back all that moved, so that no earlier value is lost
            for victim in path[::-1]:
                flat[victim], entry = entry, u64(flat[victim])
            return False
        flat[place] = entry
    return True
