"""HyperLogLog (Flajolet, Fusy, Gandouet and Meunier, 2007).

While it is small, it keeps its distinct coupons, and is all but exact. Then each register keeps the
largest value of its coupons. The estimator is Ertl's (2017), which needs no tables to be unbiased
over the whole range. The bytes depend only on the set of values, not on their order or the merges.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy import uint32 as u32

from minespark.hashing.murmur import ADDRESS_BITS
from minespark.jit import kernel
from minespark.runtime.arrays import frozen
from minespark.runtime.options import require
from minespark.sketches import hll_bytes
from minespark.sketches.distinct import DistinctSketch
from minespark.sketches.estimate import Estimate, Z
from minespark.sketches.hll_bytes import tally
from minespark.sketches.sketch import Prepared, check_share

SPREAD = 1.04  # the standard error is this over the root of the number of registers
COUPON_SPACE = 3 << ADDRESS_BITS  # two values agree with probability 1/3


class HyperLogLog(DistinctSketch, type_name="HyperLogLog", family=hll_bytes.FAMILY):
    """How many distinct values there are.

    Parameters
    ----------
    error
        The largest standard error to accept, as a share of the count. 0.01 takes 16 KiB.
    precision
        Or else log2 of the number of registers, from 4 to 21. Spark's default is 12.

    Examples
    --------
    >>> monday, tuesday = HyperLogLog().update(range(60_000)), HyperLogLog().update(range(90_000))
    >>> monday.precision, round(monday.error, 4)
    (14, 0.0081)
    >>> _, lower, upper = monday.merge(tuesday).estimate()
    >>> lower <= 90_000 <= upper
    True
    """

    precision: int

    def __init__(self, error: float = 0.01, *, precision: int | None = None) -> None:
        check_share(error=error)
        if precision is None:
            precision = max(4, math.ceil(2 * math.log2(SPREAD / error) - 1e-9))
        limits = "precision must be from 4 to 21, and so error at least 0.00072."
        require(precision in range(4, 22), limits)
        self._initialize({"precision": int(precision)})

    def _set_parameters(self, parameters: Mapping[str, Any]) -> None:
        self.precision = parameters["precision"]

    def _get_state(self) -> Sequence[Any]:
        return self._coupons, self._registers

    def _set_state(self, state: Sequence[Any]) -> None:
        self._coupons, self._registers = state

    @property
    def error(self) -> float:
        return SPREAD / 2 ** (self.precision / 2)

    def _clear(self) -> None:
        self._coupons, self._registers = np.empty(0, np.uint32), np.empty(0, np.uint8)

    def _prepare(self, values: pa.Array, spelled: bool) -> Prepared:
        return {"coupons": self._hash_values(values, spelled, np.uint32)}

    def _add(self, coupons: np.ndarray) -> None:
        if not len(self._registers):
            most = hll_bytes.most_coupons(self.precision)
            self._coupons = _gathered(self._coupons, frozen(coupons), most)
            if len(self._coupons) <= most:
                return
            self._become_dense()
        _raise(self._registers, frozen(coupons))

    def _become_dense(self) -> None:
        self._registers = np.zeros(1 << self.precision, np.uint8)
        _raise(self._registers, frozen(self._coupons))
        self._coupons = self._coupons[:0]

    def _merge(self, other: "HyperLogLog") -> None:
        self._take(other._registers if len(other._registers) else other._coupons)

    def _take(self, state: np.ndarray) -> None:
        """Add coupons, or registers of at least our precision."""
        if state.dtype == np.uint32:
            self._add(state)
            return
        if not len(self._registers):
            self._become_dense()
        for registers in state.reshape(-1, len(self._registers)):
            np.maximum(self._registers, registers, out=self._registers)

    def reduced(self, precision: int) -> "HyperLogLog":
        """The sketch of the same values at a lower precision, to merge with one that has it."""
        require(precision <= self.precision, "A sketch's precision cannot be raised.")
        reduced = HyperLogLog(precision=precision)
        reduced._merge(self)
        reduced.key_types = self.key_types
        return reduced

    def estimate(self) -> Estimate:
        """The number of distinct values, with 95% bounds."""
        if not len(self._registers):
            return Estimate(*map(int, _from_coupons(len(self._coupons))))
        estimate, reach = _from_registers(self._registers), Z * self.error
        return Estimate(*(round(estimate / (1 + side * reach)) for side in (0, 1, -1)))

    def answers(self) -> dict[str, list[Any]]:
        return self.estimate().columns()

    def to_bytes(self) -> bytes:
        if len(self._registers):
            return hll_bytes.dense_bytes(self._registers, self.precision)
        offsets = np.array([0, len(self._coupons)])
        return hll_bytes.sparse_bytes(np.sort(self._coupons), offsets, self.precision)[0].tobytes()

    @classmethod
    def _deserialize(cls, data: bytes) -> Self:
        precision, state = hll_bytes.read(data)
        sketch = cls._from_parameters({"precision": precision})
        sketch._take(state)
        return sketch

    @property
    def few(self) -> int:  # type: ignore[override]
        return min(hll_bytes.most_coupons(self.precision), 256)

    def answer_few(self, rows: Prepared, starts: np.ndarray, ends: np.ndarray) -> dict[str, Any]:
        coupons, offsets = _distinct_runs(frozen(rows["coupons"]), starts, ends)
        words, bounds = hll_bytes.sparse_bytes(coupons, offsets, self.precision)
        buffers = [None, pa.py_buffer(bounds), pa.py_buffer(words)]
        sketches = pa.Array.from_buffers(pa.large_binary(), len(starts), buffers)
        return {**_from_coupons(np.diff(offsets))._asdict(), "sketch": sketches}


def _from_coupons(count: Any) -> Estimate:
    lost = count * count / (2 * COUPON_SPACE)  # the values expected to share a coupon
    most = lost + Z * np.sqrt(lost)
    return Estimate(count + np.int64(lost + 0.5), count, count + np.int64(most + 0.5))


@kernel
def _from_registers(registers: np.ndarray) -> float:
    """Ertl's estimator, without its term for full registers, which needs 2^60 values to matter."""
    size, counts = len(registers), tally(registers)
    power, factor = counts[0] / size, 1.0
    empty = power  # his sigma
    while 0 < power < 1:
        power *= power
        empty += power * factor
        factor *= 2
    total = size * empty + np.sum(counts[1:] * 0.5 ** np.arange(1, 64))
    return 0.0 if counts[0] == size else size * size / (2 * math.log(2) * total)


@kernel
def _raise(registers: np.ndarray, coupons: np.ndarray) -> None:
    mask = u32(len(registers) - 1)
    for coupon in coupons:
        at = u32(coupon & mask)
        registers[at] = max(registers[at], np.uint8(coupon >> u32(ADDRESS_BITS)))


@kernel
def _gathered(known: np.ndarray, coupons: np.ndarray, most: int) -> np.ndarray:
    """The distinct coupons of both. It stops as soon as it has more than `most`."""
    size = 16
    while size < 4 * min(most + 1, len(known) + len(coupons)):
        size *= 2
    slots, found, count = np.zeros(size, np.uint32), np.empty(size, np.uint32), 0
    for i in range(len(known) + len(coupons)):
        coupon = known[i] if i < len(known) else coupons[i - len(known)]
        slot = u32(coupon & u32(size - 1))
        while slots[slot] != coupon and slots[slot]:
            slot = u32((slot + u32(1)) & u32(size - 1))
        if not slots[slot]:
            slots[slot] = found[count] = coupon
            count += 1
            if count > most:
                break
    return found[:count].copy()


@kernel
def _distinct_runs(
    coupons: np.ndarray, starts: np.ndarray, ends: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    result, offsets = (
        np.empty(np.sum(ends - starts), np.uint32),
        np.zeros(len(starts) + 1, np.int64),
    )
    count = 0
    for group in range(len(starts)):
        first = count
        for i in range(starts[group], ends[group]):  # an insertion sort, since runs are short
            at = count
            while at > first and result[at - 1] > coupons[i]:
                at -= 1
            if at == first or result[at - 1] != coupons[i]:
                for later in range(count, at, -1):
                    result[later] = result[later - 1]
                result[at] = coupons[i]
                count += 1
        offsets[group + 1] = count
    return result[:count], offsets
