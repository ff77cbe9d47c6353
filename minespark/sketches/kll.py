"""The KLL quantile sketch (Karnin, Lang and Liberty, 2016). `kll_levels` has the algorithm."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
import pyarrow as pa

from minespark.runtime.options import require
from minespark.sketches import kll_format
from minespark.sketches.estimate import Estimate
from minespark.sketches.kll_levels import (
    EMPTY_STATE,
    K_VALUES,
    MAX_COUNT,
    KllState,
    add_values,
    compute_cumulative_weights,
    merge_states,
)
from minespark.sketches.sketch import Prepared, Sketch, check_share
from minespark.sketches.values import is_single, number_values

QUANTILES = 0.01, 0.25, 0.5, 0.75, 0.99
BOUND_SIGNS = np.array([[0], [-1], [1]])  # of the error, for the estimate and its two bounds
# A merge costs as much as the sketch is large, so smaller updates are buffered until they have
# this many values, or 2k.
MIN_BATCH_SIZE = 4096


def compute_rank_error(k: int) -> float:
    """Return DataSketches' empirical bound on a normalized rank's error, at 99% confidence."""
    return 2.296 / k**0.9723


class KLL(Sketch, type_name="KLL", family=kll_format.FAMILY):
    """Quantiles and ranks of numbers, as 64-bit floats.

    The same sequence of updates and merges always gives the same sketch.

    Parameters
    ----------
    error
        The error of a rank, as a fraction of all values, at 99% confidence. 0.01 takes 7 KiB.
    k
        Alternatively, the capacity of the top level. Spark's default is 200.

    Examples
    --------
    >>> KLL().update([4, 1, None, 3, 2]).quantile(0.5)
    Estimate(estimate=2.0, lower=2.0, upper=2.0)
    """

    inputs: ClassVar = {"values": number_values}
    k: int

    def __init__(self, error: float = 0.01, *, k: int | None = None) -> None:
        check_share(error=error)
        if k is None:
            k = K_VALUES.start + bisect_left(K_VALUES, -error, key=lambda k: -compute_rank_error(k))
        limits = "k must be from 8 to 65535, and so error at least 0.00005"
        require(k in K_VALUES, f"{limits}, got k {k} and error {error}.")
        self._initialize({"k": int(k)})

    def _set_parameters(self, parameters: Mapping[str, Any]) -> None:
        self.k = parameters["k"]

    def _get_state(self) -> Sequence[Any]:
        return self._state, self._buffer

    def _set_state(self, state: Sequence[Any]) -> None:
        self._state, self._buffer = state

    def _clear(self) -> None:
        self._state, self._buffer = EMPTY_STATE, bytearray()

    def _prepare(self, values: pa.Array, spelled: bool) -> Prepared:
        return {"numbers": values.to_numpy()}

    def _add(self, numbers: np.ndarray) -> None:
        batch_size = max(MIN_BATCH_SIZE, 2 * self.k)
        if len(numbers) < batch_size:
            self._buffer += numbers.tobytes()
            if len(self._buffer) < 8 * batch_size:
                return
            numbers, self._buffer = np.frombuffer(self._buffer), bytearray()
        self._state = add_values(self._state, numbers, self.k)

    def _merge(self, other: "KLL") -> None:
        count = self.count + other.count
        require(count < MAX_COUNT, f"A KLL sketch holds fewer than 2^62 values, got {count}.")
        if other._state.value_count:
            self._state = merge_states(self._state, other._state, self.k)
        if other._buffer:
            self._add(np.frombuffer(other._buffer))

    def _compute_full_state(self) -> KllState:
        """Return the state with the buffered values. A query must not affect later updates."""
        if not self._buffer:
            return self._state
        return add_values(self._state, np.frombuffer(self._buffer), self.k)

    @property
    def count(self) -> int:
        return self._state.value_count + len(self._buffer) // 8

    @property
    def error(self) -> float:
        """The rank error, which is 0 while the sketch holds every value."""
        return self._get_error(self._compute_full_state())

    def _get_error(self, state: KllState) -> float:
        is_exact = len(state.items) == state.value_count
        return 0.0 if is_exact else compute_rank_error(min(self.k, state.min_k))

    def quantile(self, ranks: Any) -> Estimate:
        """The smallest value with this fraction of all at or below it. NaN if there are none."""
        fractions = np.atleast_1d(np.asarray(ranks, float))
        require(np.all((fractions >= 0) & (fractions <= 1)), "A quantile must be from 0 to 1.")
        state = self._compute_full_state()
        bounds = fractions + BOUND_SIGNS * (self._get_error(state) * (fractions % 1 > 0))
        values = np.full(bounds.shape, np.nan)
        if self.count:
            items, cumulative_weights = compute_cumulative_weights(state)
            indices = cumulative_weights.searchsorted(np.ceil(bounds * self.count))
            values = items.take(indices, mode="clip")
            values[bounds <= 0], values[bounds >= 1] = state.minimum, state.maximum
        return Estimate(*(values[:, 0].tolist() if is_single(ranks) else values))

    def rank(self, values: Any) -> Estimate:
        """The fraction of all values that are at or below each of these. NaN for a null."""
        numbers = self.checked(values=values)["values"].to_numpy(zero_copy_only=False)
        state = self._compute_full_state()
        items, cumulative_weights = compute_cumulative_weights(state)
        weights = np.append(0, cumulative_weights)[items.searchsorted(numbers, "right")]
        ranks = np.where(np.isnan(numbers), np.nan, weights / (self.count or np.nan))
        bounds = (ranks + BOUND_SIGNS * self._get_error(state)).clip(0, 1)
        return Estimate(*(bounds[:, 0].tolist() if is_single(values) else bounds))

    def answers(self, quantiles: Sequence[float] = QUANTILES) -> dict[str, list[Any]]:
        columns = self.quantile(quantiles).columns()
        if not self.count:
            columns = {name: [None] * len(values) for name, values in columns.items()}
        return {"quantile": np.atleast_1d(np.asarray(quantiles, float)).tolist(), **columns}

    @property
    def nbytes(self) -> int:
        return max(8 * self.k, self._state.items.nbytes + len(self._buffer))

    def to_bytes(self) -> bytes:
        return kll_format.serialize_kll(self._compute_full_state(), self.k)

    @classmethod
    def _deserialize(cls, data: bytes) -> Self:
        state, k = kll_format.deserialize_kll(data)
        sketch = cls._from_parameters({"k": k})
        sketch._state = state
        return sketch
