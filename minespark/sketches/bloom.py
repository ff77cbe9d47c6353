"""Bloom filters (Bloom, 1970), and counting ones (Fan, Cao, Almeida and Broder, 2000)."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy import uint64 as u64

from minespark.jit import kernel
from minespark.runtime.arrays import frozen
from minespark.runtime.options import require
from minespark.sketches.cells import cells, next_cell
from minespark.sketches.sketch import Sketch, check_share, check_size

STUCK = 255  # a counter that gets here stays, so that no value is ever lost


def bloom_size(capacity: float, error: float) -> dict[str, int]:
    bits = math.ceil(-capacity * math.log(error) / math.log(2) ** 2)
    return {"bits": bits, "hashes": max(1, round(bits / capacity * math.log(2)))}


def check_filter(capacity: float, error: float) -> None:
    check_share(error=error)
    require(1 <= capacity < math.inf, "capacity must be at least 1.")


class BloomFilter(Sketch, type_name="BloomFilter"):
    """Whether a value is in a set. It never misses one that is.

    Parameters
    ----------
    capacity
        How many distinct values it will hold.
    error
        The share of other values that it may then accept.

    Examples
    --------
    >>> seen = BloomFilter(100_000, error=0.01).update(["a", "b"])
    >>> seen.bits, seen.hashes, seen.contains(["a", "z"]).tolist()
    (958506, 7, [True, False])
    """

    _CELL_BITS = 1
    bits: int
    hashes: int

    def __init__(self, capacity: int, error: float = 0.01, *, seed: int = 1) -> None:
        check_filter(capacity, error)
        self._initialize({**bloom_size(capacity, error), "seed": seed})

    def _set_parameters(self, parameters: Mapping[str, Any]) -> None:
        self.bits = parameters["bits"]
        self.hashes = parameters["hashes"]
        self.seed = parameters["seed"]

    def _get_state(self) -> Sequence[Any]:
        return (self._cells,)

    def _set_state(self, state: Sequence[Any]) -> None:
        (self._cells,) = state

    def _clear(self) -> None:
        check_size(size := -(-self.bits * self._CELL_BITS // 8))
        self._cells = np.zeros(size, np.uint8)

    def _add(self, keys: np.ndarray) -> None:
        _set_bits(self._cells, frozen(keys), self.hashes, self.bits)

    def _merge(self, other: Self) -> None:
        self._cells |= other._cells

    def contains(self, values: Any) -> Any:
        """For each value, False if it was never added, and True if it probably was."""
        return self._ask(values, self._holds)

    def _holds(self, keys: np.ndarray) -> np.ndarray:
        return _all_set(self._cells, keys, self.hashes, self.bits, self._CELL_BITS)

    def _filled(self) -> int:
        return int(np.bitwise_count(self._cells).sum())

    @property
    def false_positive_rate(self) -> float:
        """As it stands, from how full it is."""
        return (self._filled() / self.bits) ** self.hashes

    def answers(self) -> dict[str, list[Any]]:
        return {"false_positive_rate": [self.false_positive_rate]}


class CountingBloomFilter(BloomFilter, type_name="CountingBloomFilter"):
    """A Bloom filter from which values can be removed. It has a byte for each bit.

    >>> CountingBloomFilter(100).update([1, 2, 2]).remove([1, 2]).contains([1, 2]).tolist()
    [False, True]
    """

    _CELL_BITS = 8

    def _add(self, keys: np.ndarray) -> None:
        _count(self._cells, frozen(keys), self.hashes)

    def _merge(self, other: Self) -> None:
        self._cells += np.minimum(other._cells, STUCK - self._cells)

    def _filled(self) -> int:
        return int(np.count_nonzero(self._cells))

    def remove(self, values: Any) -> Self:
        """Undo the adding of these values. Removing one that was never added can lose others."""
        keys = self._keys(self.checked(values=values)["values"].drop_null())
        where, times = np.unique(cells(keys, self.hashes, self.bits), return_counts=True)
        moving = self._cells[where] != STUCK
        where, times = where[moving], times[moving]
        require(np.all(self._cells[where] >= times), "Some of these values were never added.")
        self._cells[where] -= times.astype(np.uint8)
        return self


@kernel
def _set_bits(data: np.ndarray, keys: np.ndarray, hashes: int, bits: int) -> None:
    for state in keys:
        for _ in range(hashes):
            state, bit = next_cell(state, bits)
            data[bit >> u64(3)] |= np.uint8(u64(1) << (bit & u64(7)))


@kernel
def _count(counters: np.ndarray, keys: np.ndarray, hashes: int) -> None:
    for state in keys:
        for _ in range(hashes):
            state, cell = next_cell(state, len(counters))
            counters[cell] += np.uint8(counters[cell] != STUCK)


@kernel
def _all_set(data: np.ndarray, keys: np.ndarray, hashes: int, size: int, bits: int) -> np.ndarray:
    found, mask = np.empty(len(keys), np.bool_), u64((1 << bits) - 1)
    for i in range(len(keys)):
        state, present = keys[i], True
        for _ in range(hashes):
            state, cell = next_cell(state, size)
            at = cell * u64(bits)
            present &= u64(data[at >> u64(3)]) >> (at & u64(7)) & mask != 0
        found[i] = present
    return found
