"""A random sample without replacement, uniform or weighted (Efraimidis and Spirakis, 2006).

Each row draws an exponential time at the rate of its weight, and the earliest are kept. A row with
an id draws from that id, so the sample does not depend on order or splits. Any other draws from the
batches so far. Two such sketches of like data have like draws, so a merge makes new times for
one of them: given which rows came first, the gaps between times are again exponential.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
import pyarrow as pa
from numpy import uint64 as u64
from xxhash import xxh3_64_intdigest

from minespark.hashing.mix import mix64
from minespark.jit import kernel
from minespark.runtime.arrays import frozen
from minespark.runtime.keys import GOLDEN, find
from minespark.runtime.options import require
from minespark.sketches.cells import MULTIPLIER
from minespark.sketches.estimate import Estimate, Z, proportion
from minespark.sketches.sketch import Prepared, Sketch, check_share, check_size
from minespark.sketches.values import as_arrow, item_values, optional_weights, picked_items

FIRST_VALUES = 32  # of a batch, which seed its draws
UNIFORM, NO_IDS = frozen(np.empty(0)), frozen(np.empty(0, np.uint64))


class Reservoir(Sketch, type_name="Reservoir"):
    """A sample of the values. With `weights`, each next one is drawn in proportion to its weight.

    Parameters
    ----------
    size
        How many values to keep.
    error
        Or else how far a share in the sample may be from the true one, at 95% confidence.

    Examples
    --------
    >>> Reservoir(2).update(["a", "b", "c"], weights=[1, 0, 1e-9]).sample()
    ['a', 'c']
    """

    inputs: ClassVar = {"values": item_values, "weights": optional_weights, "ids": item_values}
    size: int

    def __init__(self, size: int | None = None, *, error: float = 0.1, seed: int = 1) -> None:
        check_share(error=error)
        size = math.ceil((Z / 2 / error) ** 2) if size is None else size
        require(size == int(size) and size >= 1, "size must be a whole number, at least 1.")
        check_size(100 * size)
        self._initialize({"size": int(size), "seed": seed})

    def _set_parameters(self, parameters: Mapping[str, Any]) -> None:
        self.size = parameters["size"]
        self.seed = parameters["seed"]

    def _get_state(self) -> Sequence[Any]:
        return (
            self._times,
            self._weights,
            self._items,
            self._rest,
            self._history,
            self._by_id,
            self.count,
        )

    def _set_state(self, state: Sequence[Any]) -> None:
        (
            self._times,
            self._weights,
            self._items,
            self._rest,
            self._history,
            self._by_id,
            self.count,
        ) = state

    def _clear(self) -> None:
        self._times, self._weights, self._items = np.empty(0), np.empty(0), pa.nulls(0)
        self._rest = 0.0  # the weight of the rows that are not in the sample
        self._history, self._by_id, self.count = 0, True, 0

    def _prepare(self, values: pa.Array, spelled: bool) -> Prepared:
        return {"items": values}

    def _add(self, items: pa.Array, weights: Any = UNIFORM, ids: Any = NO_IDS) -> None:
        latest = self._times[-1] if len(self._times) == self.size else math.inf
        if not len(ids):
            self._by_id = False
            self._remember(
                xxh3_64_intdigest(self._keys(as_arrow(items[:FIRST_VALUES])).data, len(items))
            )
        rows, times, passed = _race(
            len(items), frozen(ids), frozen(weights), u64(self._history), latest
        )
        self._rest, self.count = self._rest + passed, self.count + len(items)
        if len(rows):
            self._keep(times, weights[rows] if len(weights) else np.ones(len(rows)), items, rows)

    def _remember(self, digest: int) -> None:
        self._history = (self._history * int(MULTIPLIER) + digest) % 2**64

    def _keep(
        self, times: np.ndarray, weights: np.ndarray, items: pa.Array, rows: np.ndarray
    ) -> None:
        """Keep the earliest, of those held and these rows of the items."""
        places = np.append(np.arange(len(self._times)), len(self._times) + rows)
        times, weights = np.append(self._times, times), np.append(self._weights, weights)
        order = np.argpartition(times, min(self.size, len(times) - 1))
        kept = order[: self.size][np.argsort(times[order[: self.size]])]
        self._times, self._weights = times[kept], weights[kept]
        self._rest += float(weights[order[self.size :]].sum())
        rising = np.argsort(kept)
        self._items = picked_items(self._items, items, places[kept[rising]]).take(
            np.argsort(rising)
        )

    def _merge(self, other: Self) -> None:
        times, self._by_id = other._times, self._by_id and other._by_id
        if len(self._items) and not self._by_id:
            gaps = np.random.default_rng([self._history, other._history]).exponential(
                size=len(times)
            )
            rates = other._rest + np.cumsum(other._weights[::-1])[::-1]
            times = np.cumsum(gaps / rates) if other._rest else gaps / other._weights
        if len(times):
            self._keep(times, other._weights, other._items, np.arange(len(times)))
        self._remember(other._history)
        self._rest, self.count = self._rest + other._rest, self.count + other.count

    def sample(self) -> list[Any]:
        """The values in the order drawn, so that any first few are a sample too."""
        return self._items.to_pylist()

    def share(self, values: Any) -> Estimate:
        """The share of the rows, or of their weight, that has one of these values."""
        require(len(self._items), "The sample is empty.")
        asked, held = (self.checked(values=v)["values"] for v in (values, self._items))
        hits = find(self._keys(asked.drop_null()), self._keys(held)) >= 0
        chances = -np.expm1(-self._weights * self._times[-1]) if self._rest else 1
        stands_for = self._weights / chances
        stands_for /= stands_for.sum()
        share = min(1.0, float(stands_for[hits].sum()))
        trials = 1 / np.square(stands_for).sum() if self._rest else math.inf
        return Estimate(*map(float, proportion(share, trials)))

    def answers(self) -> dict[str, list[Any]]:
        return {"item": self.sample()}


@kernel
def _race(
    size: int, ids: np.ndarray, weights: np.ndarray, state: Any, latest: float
) -> tuple[np.ndarray, np.ndarray, float]:
    """The rows that may come before `latest`, their times, and the others' weight."""
    rows, times, count, passed = np.empty(size, np.int64), np.empty(size), 0, 0.0
    for i in range(size):
        state += GOLDEN
        draw = np.int64(mix64(ids[i] if len(ids) else state) >> u64(11)) * 2.0**-53
        weight = weights[i] if len(weights) else 1.0
        if weight > 0 and draw < weight * latest:  # a time is at least draw / weight
            rows[count], times[count] = i, -math.log1p(-draw) / weight
            count += 1
        else:
            passed += weight
    return rows[:count], times[:count], passed
