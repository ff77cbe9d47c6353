"""Kernels over 64-bit keys: dense codes, look-ups and routing, by open addressing."""

from typing import Any

import numpy as np
from numpy import uint64 as u64

from minespark.jit import kernel
from minespark.runtime.arrays import frozen

GOLDEN = np.uint64(0x9E3779B97F4A7C15)
# Routing must not use the tables' multiplier, or a partition's keys would crowd a few slots.
ROUTING = np.uint64(0xD1B54A32D192ED03)


def _bits(keys: np.ndarray) -> np.ndarray:
    return frozen(keys if keys.itemsize == 8 else keys.astype(np.int64)).view(np.uint64)


def encode(*columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Number the distinct rows of the columns from 0, as they first appear.

    Returns each row's code, and the row in which each code first appears.
    """
    codes, firsts = _encode(_bits(columns[0]))
    for column in columns[1:]:
        if not np.array_equal(column.take(firsts).take(codes), column):  # or it splits nothing
            codes, firsts = _encode(_bits(codes << 32 | _encode(_bits(column))[0]))
    return codes, firsts


def distinct(keys: np.ndarray) -> np.ndarray:
    return keys[encode(keys)[1]]


def repeats(*columns: np.ndarray) -> np.ndarray:
    """The rows that equal an earlier one."""
    return np.delete(np.arange(len(columns[0])), encode(*columns)[1])


class KeyIndex:
    """Known keys, indexed once for many look-ups."""

    def __init__(self, known: np.ndarray) -> None:
        self._known = _bits(known)
        self._slots, self._shift = index_of(self._known)

    def find(self, keys: np.ndarray) -> np.ndarray:
        """The position of each key among the known ones, or -1."""
        return _find(self._slots, u64(self._shift), self._known, _bits(keys))


def find(known: np.ndarray, keys: np.ndarray) -> np.ndarray:
    return KeyIndex(known).find(keys)


def mapped(keys: np.ndarray, known: np.ndarray, values: np.ndarray, default: Any) -> np.ndarray:
    """The value beside each key in `known`, or the default (one, or one for each key)."""
    at = find(known, keys)
    result = np.array(np.broadcast_to(default, len(keys)), values.dtype)
    found = np.flatnonzero(at >= 0)
    result[found] = values[at[found]]
    return result


def least_and_total(
    codes: np.ndarray, count: int, values: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each code, the least of its values, and the sum of its weights up to 255."""
    return _least_and_total(codes, count, frozen(values), frozen(weights))


def partition_of(keys: np.ndarray, partitions: int) -> np.ndarray:
    """Spread keys evenly over partitions, whatever their pattern."""
    return _partition_of(_bits(keys), partitions)


@kernel
def empty_slots(count: int) -> tuple[np.ndarray, Any]:
    """A table under a quarter full, where a probe's outcome is predictable, and its shift."""
    bits = 4
    while 1 << bits < 4 * count:
        bits += 1
    return np.zeros(1 << bits, np.uint32), u64(64 - bits)


@kernel
def slot_of(slots: np.ndarray, shift: Any, known: np.ndarray, key: Any) -> Any:
    """Where the key is, or would go. A slot holds one more than a position in `known`."""
    slot = (key * GOLDEN) >> shift
    while slots[slot] and known[slots[slot] - u64(1)] != key:
        slot = (slot + u64(1)) & u64(len(slots) - 1)
    return slot


@kernel
def _encode(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    slots, shift = empty_slots(len(keys))
    codes, firsts = np.empty(len(keys), np.int64), np.empty(len(keys), np.int64)
    count = 0
    for i in range(len(keys)):
        slot = slot_of(slots, shift, keys, keys[i])
        if slots[slot]:
            codes[i] = codes[slots[slot] - u64(1)]
        else:
            slots[slot], codes[i], firsts[count] = i + 1, count, i
            count += 1
    return codes, firsts[:count]


@kernel
def index_of(known: np.ndarray, room: int = 1) -> tuple[np.ndarray, Any]:
    slots, shift = empty_slots(room * len(known))
    for i in range(len(known)):
        slots[slot_of(slots, shift, known, known[i])] = i + 1
    return slots, shift


@kernel
def _find(slots: np.ndarray, shift: Any, known: np.ndarray, keys: np.ndarray) -> np.ndarray:
    at = np.empty(len(keys), np.int64)
    for i in range(len(keys)):
        at[i] = np.int64(slots[slot_of(slots, shift, known, keys[i])]) - 1
    return at


@kernel
def _least_and_total(
    codes: np.ndarray, count: int, values: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    least, totals = np.full(count, np.iinfo(np.int64).max), np.zeros(count, np.uint8)
    for i in range(len(codes)):
        least[codes[i]] = min(least[codes[i]], values[i])
        totals[codes[i]] = min(np.int64(totals[codes[i]]) + weights[i], 255)
    return least, totals


@kernel
def _partition_of(keys: np.ndarray, partitions: int) -> np.ndarray:
    result = np.empty(len(keys), np.int64)
    for i in range(len(keys)):
        mixed = keys[i] * ROUTING
        mixed = (mixed ^ (mixed >> u64(32))) * ROUTING
        result[i] = ((mixed >> u64(32)) * u64(partitions)) >> u64(32)
    return result


@kernel
def code_offsets(codes: np.ndarray, count: int) -> np.ndarray:
    """Where each code's run would begin, if the rows were sorted by code."""
    offsets = np.zeros(count + 1, np.int64)
    for code in codes:
        offsets[u64(code + 1)] += 1
    for code in range(count):
        offsets[code + 1] += offsets[code]
    return offsets


@kernel
def order_by_code(codes: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """A counting sort: the stable order of the rows, and the offsets of each code's run in it."""
    offsets = code_offsets(codes, count)
    order, free = np.empty(len(codes), np.int64), offsets.copy()
    for i in range(len(codes)):
        order[free[codes[i]]] = i
        free[codes[i]] += 1
    return order, offsets
