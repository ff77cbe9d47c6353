"""The theta sketch (Dasgupta, Lang, Rhodes and Thaler, 2016): the smallest hashes of a set.

A sketch retains the distinct 63-bit hashes below a threshold, theta, which decreases so that at
most 2^precision remain. They are a uniform sample of the set. Two sketches sample the same values
below their lower theta, so a set operation on their hashes samples its result.

Spark's sketches do not record a precision, and merge with sketches of any precision.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy import uint64 as u64

from minespark.jit import kernel
from minespark.runtime.arrays import frozen
from minespark.runtime.options import require
from minespark.sketches import theta_format
from minespark.sketches.distinct import DistinctSketch
from minespark.sketches.estimate import Estimate
from minespark.sketches.sketch import Prepared, Sketch, check_share
from minespark.sketches.theta_format import MAX_THETA, PRECISIONS, ThetaState

SPARK_PRECISION = 12
# As in DataSketches, the bounds are 2 standard deviations from the estimate, and use the normal
# approximation above 120 hashes.
BOUND_DEVIATIONS, MAX_EXACT_BOUND_COUNT = 2, 120
TAIL_PROBABILITY = math.erfc(BOUND_DEVIATIONS / math.sqrt(2)) / 2
REPEAT_CACHE_SIZE = 1 << 12  # 32 KiB of hashes, which fit in the L1 cache


class Theta(DistinctSketch, type_name="Theta", family=theta_format.FAMILY):
    """How many distinct values there are, also in an intersection (`&`) or a difference (`-`).

    Parameters
    ----------
    error
        The maximum standard error, as a fraction of the count. 0.016 takes 32 KiB. The error of an
        intersection or difference is a fraction of the union, and its bounds show that.
    precision
        Alternatively, log2 of the number of hashes retained, from 5 to 26.

    Examples
    --------
    >>> a, b = Theta().update(range(1000)), Theta().update(range(700, 2000))
    >>> (a & b).estimate().estimate, (a - b).estimate().estimate, (a | b).estimate().estimate
    (300, 700, 2000)
    """

    precision: int | None

    def __init__(self, error: float = 0.016, *, precision: int | None = None) -> None:
        check_share(error=error)
        if precision is None:
            precision = max(PRECISIONS.start, math.ceil(-2 * math.log2(error)))
        limits = "precision must be from 5 to 26, and so error at least 0.00013"
        require(precision in PRECISIONS, f"{limits}, got precision {precision}.")
        self._initialize({"precision": int(precision)})

    def _set_parameters(self, parameters: Mapping[str, Any]) -> None:
        self.precision = parameters["precision"]

    def _get_state(self) -> Sequence[Any]:
        return self._state

    def _set_state(self, state: Sequence[Any]) -> None:
        self._state = ThetaState(*state)

    def _clear(self) -> None:
        self._state = ThetaState(np.empty(0, np.uint64), MAX_THETA)

    def _prepare(self, values: pa.Array, spelled: bool) -> Prepared:
        return {"keys": self._hash_values(values, spelled, np.uint64)}

    def _add(self, keys: np.ndarray) -> None:
        # Each chunk lowers theta, so few hashes of the next one need sorting.
        keys, capacity, start = frozen(keys), self._get_capacity(), 0
        while start < len(keys):
            end = start + max(3 * start, 2 * capacity * (MAX_THETA // self._state.theta))
            if len(hashes := _select_hashes(keys[start:end], self._state.theta)):
                hashes.sort()
                self._union(ThetaState(hashes, MAX_THETA), capacity)
            start = end

    def _get_capacity(self) -> int:
        """Return the maximum hash count. Without a precision, it holds the current hashes."""
        required_precision = (len(self._state.hashes) - 1).bit_length()
        return 1 << (self.precision or max(SPARK_PRECISION, required_precision))

    def _union(self, other: ThetaState, capacity: int) -> None:
        theta = min(self._state.theta, other.theta)
        self._set_state(_union_hashes(self._state.hashes, other.hashes, theta, capacity))

    def check_alike(self, other: Sketch) -> None:
        if not isinstance(other, Theta) or (self.precision and other.precision):
            super().check_alike(other)

    def _merge(self, other: "Theta") -> None:
        if other.precision and not self.precision:
            state = self._state
            self._initialize(other.parameters)
            self._state = state
        capacity = self._get_capacity()
        self._union(
            other._state, capacity if self.precision else max(capacity, other._get_capacity())
        )

    def _filter_hashes(self, other: "Theta", keep_shared: bool) -> Self:
        """Return the intersection with `other` if `keep_shared`, and otherwise the difference."""
        self.check_alike(other)
        left, right, result = self._state, other._state, self.blank()
        result.key_types = self._combine_key_types(other)
        if not (left.is_empty or (keep_shared and right.is_empty)):
            theta = min(left.theta, right.theta)
            hashes = _filter_sorted(left.hashes, right.hashes, theta, keep_shared)
            result._state = ThetaState(hashes, theta)
        return result

    def __or__(self, other: "Theta") -> Self:
        return self.copy().merge(other)

    def __and__(self, other: "Theta") -> Self:
        return self._filter_hashes(other, keep_shared=True)

    def __sub__(self, other: "Theta") -> Self:
        return self._filter_hashes(other, keep_shared=False)

    def estimate(self) -> Estimate:
        """The number of distinct values, with 95% bounds."""
        hash_count, probability = len(self._state.hashes), self._state.theta / MAX_THETA
        if probability == 1:
            return Estimate(hash_count, hash_count, hash_count)
        estimate = round(hash_count / probability)
        is_small = hash_count <= MAX_EXACT_BOUND_COUNT
        compute_bounds = _compute_exact_bounds if is_small else _compute_normal_bounds
        lower, upper = compute_bounds(hash_count, probability)
        return Estimate(estimate, max(hash_count, min(lower, estimate)), max(upper, estimate))

    def answers(self) -> dict[str, list[Any]]:
        return self.estimate().columns()

    def to_bytes(self) -> bytes:
        return theta_format.serialize_theta(self._state, self.precision)

    @classmethod
    def _deserialize(cls, data: bytes) -> Self:
        state, precision = theta_format.deserialize_theta(data)
        sketch = cls._from_parameters({"precision": precision})
        sketch._state = state
        return sketch


def _compute_normal_bounds(sample_count: int, probability: float) -> tuple[int, int]:
    """Bound N, given a Binomial(N, probability) sample, by the continuity-corrected score test."""
    spread = BOUND_DEVIATIONS * math.sqrt((1 - probability) / probability)

    def solve_bound(sign: int) -> float:
        # |N - center| = spread * sqrt(N), which is a quadratic in sqrt(N).
        center = (sample_count + sign / 2) / probability
        return ((math.sqrt(spread**2 + 4 * center) + sign * spread) / 2) ** 2 + sign / 2

    return math.floor(solve_bound(-1)), math.ceil(solve_bound(1))


def _compute_exact_bounds(sample_count: int, probability: float) -> tuple[int, int]:
    """Bound N, given a Binomial(N, probability) sample, by inverting the distribution's tails."""
    from scipy.special import btdtrib  # slow to import, and only small intersections need it

    # P(Binomial(N, p) >= n) is the regularized incomplete beta function I_p(n, N - n + 1).
    upper = btdtrib(sample_count + 1, 1 - TAIL_PROBABILITY, probability) + sample_count
    if not sample_count:
        return 0, math.ceil(upper)
    lower = btdtrib(sample_count, TAIL_PROBABILITY, probability) + sample_count - 1
    return math.floor(lower), math.ceil(upper)


@kernel
def _select_hashes(keys: np.ndarray, theta: int) -> np.ndarray:
    """Return the 63-bit hashes of `keys` that are below `theta`, without most of their repeats.

    A direct-mapped cache finds the repeats, which in skewed data would dominate the sort. It also
    drops the hash 0, which the format reserves.
    """
    hashes, count = np.empty(len(keys), np.uint64), u64(0)
    for key in keys:
        hashes[count] = key >> u64(1)
        count += u64(key >> u64(1) < u64(theta))
    cache_size = 16
    while cache_size < REPEAT_CACHE_SIZE and u64(cache_size) < count:
        cache_size *= 2
    cache, distinct_count = np.zeros(cache_size, np.uint64), u64(0)
    for value in hashes[:count]:
        slot = value & u64(cache_size - 1)
        hashes[distinct_count] = value
        distinct_count += u64((cache[slot] != value) & (value != 0))
        cache[slot] = value
    return hashes[:distinct_count]


@kernel
def _union_hashes(
    left: np.ndarray, right: np.ndarray, theta: int, capacity: int
) -> tuple[np.ndarray, Any]:
    """Return the `capacity` smallest distinct hashes below `theta`, and the new theta.

    Both arrays must be sorted, and may contain repeats.
    """
    hashes = np.empty(min(len(left) + len(right), capacity), np.uint64)
    left_index, right_index, count, previous = 0, 0, 0, u64(0)
    while True:
        left_hash = left[u64(left_index)] if left_index < len(left) else u64(MAX_THETA)
        right_hash = right[u64(right_index)] if right_index < len(right) else u64(MAX_THETA)
        smallest = min(left_hash, right_hash)
        if smallest >= u64(theta):
            return hashes[:count].copy(), theta
        left_index += int(left_hash == smallest)
        right_index += int(right_hash == smallest)
        if smallest != previous:
            if count == capacity:
                return hashes, np.int64(smallest)
            hashes[u64(count)] = previous = smallest
            count += 1


@kernel
def _filter_sorted(
    left: np.ndarray, right: np.ndarray, theta: int, keep_shared: bool
) -> np.ndarray:
    """Return the hashes of `left` below `theta` whose membership in `right` is `keep_shared`."""
    hashes, right_index, count = np.empty_like(left), 0, 0
    for value in left:
        while right_index < len(right) and right[right_index] < value:
            right_index += 1
        is_shared = right_index < len(right) and right[right_index] == value
        hashes[count] = value
        count += int(value < u64(theta) and is_shared == keep_shared)
    return hashes[:count].copy()
