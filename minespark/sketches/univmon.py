"""UnivMon (Liu, Manousis, Vorsanger, Sekar and Braverman, 2016).

Level j has a Count sketch of a 2^-j share of the distinct values, and tracks its heaviest. A sum
over all values is built from the bottom: each level doubles the sum below it, and corrects that for
the heavy values that it knows.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import zip_longest
from typing import Any, Self

import numpy as np

from minespark.hashing.mix import mix64
from minespark.runtime.arrays import frozen
from minespark.runtime.keys import distinct, encode
from minespark.runtime.options import require
from minespark.sketches.count_sketch import add_signed, read_signed
from minespark.sketches.counters import UNWEIGHTED, Counters
from minespark.sketches.estimate import Estimate
from minespark.sketches.sketch import check_size

LEVELS, DEPTH = 24, 5  # enough for 2^23 times as many distinct values as a level tracks
CELLS_PER_KEY = 4
SPREAD = 8  # two standard errors in bits, times the root of a level's keys, on the worst data tried


class UnivMon(Counters, type_name="UnivMon"):
    """The entropy of the values, or any other sum over their frequencies.

    Parameters
    ----------
    error
        In bits of entropy. The bound is measured, not proved. 0.2 takes up to 6 MB.

    Examples
    --------
    >>> UnivMon().update(["a", "a", "b", "c"]).estimate().estimate
    1.5
    """

    keys: int

    def __init__(self, error: float = 0.2, *, seed: int = 1) -> None:
        require(0 < error <= 1, "error must be above 0, and at most 1.")
        self._initialize({"keys": math.ceil((SPREAD / error) ** 2), "seed": seed})

    def _set_parameters(self, parameters: Mapping[str, Any]) -> None:
        self.keys = parameters["keys"]
        self.seed = parameters["seed"]

    def _get_state(self) -> Sequence[Any]:
        return self._tables, self._tracked, self._sizes, self.total

    def _set_state(self, state: Sequence[Any]) -> None:
        self._tables, self._tracked, self._sizes, self.total = state

    def _clear(self) -> None:
        check_size(8 * math.prod(shape := (LEVELS, DEPTH, CELLS_PER_KEY * self.keys)))
        self._tables, self._tracked = np.zeros(shape, np.int64), np.empty(0, np.uint64)
        self._sizes, self.total = list[int](), 0

    def _add(self, keys: np.ndarray, weights: np.ndarray = UNWEIGHTED) -> None:
        weights, (codes, firsts) = self._weigh(keys, weights), encode(keys)
        keys, sums = keys[firsts], np.zeros(len(firsts), np.int64)
        np.add.at(sums, codes, weights if len(weights) else 1)
        at, bits, levels = np.arange(len(keys)), mix64(keys), []
        for level, table in enumerate(self._tables):
            if len(at := at[_reaches(bits[at], level)]):
                add_signed(table, frozen(keys[at]), frozen(sums[at]))
                levels.append(keys[at])
        self._track(levels)

    def _merge(self, other: Self) -> None:
        self._include(other)
        self._tables += other._tables
        self._track(other._levels())

    def _levels(self) -> list[np.ndarray]:
        """Each level's heaviest keys. No level borrows another's, which would bias its sample."""
        return np.split(self._tracked, np.cumsum(self._sizes))[:-1]

    def _track(self, candidates: list[np.ndarray]) -> None:
        nothing, levels = self._tracked[:0], []
        pairs = zip_longest(self._levels(), candidates, fillvalue=nothing)
        for table, pair in zip(self._tables, pairs, strict=False):
            keys = distinct(np.concatenate(pair))
            top = np.argpartition(-read_signed(table, keys), min(self.keys, len(keys) - 1))
            levels.append(np.sort(keys[top[: self.keys]]))
        self._tracked, self._sizes = np.concatenate([nothing, *levels]), list(map(len, levels))

    def _heavy(self) -> list[np.ndarray]:
        """For each level's heaviest keys: the key, its count, and its factor in a sum."""
        found = [(self._tracked[:0], np.empty(0, np.int64), np.empty(0, np.int64))]
        for level, keys in enumerate(self._levels()):
            last = len(keys) < self.keys or level == LEVELS - 1  # it knows all its keys
            deeper = _reaches(mix64(keys), level + 1) & (not last)
            found.append((keys, read_signed(self._tables[level], keys), (1 - 2 * deeper) << level))
            if last:
                break
        return [np.concatenate(column) for column in zip(*found, strict=True)]

    def _frequency(self, keys: np.ndarray) -> Estimate:
        counts = read_signed(self._tables[0], keys).clip(0)
        reach = int(np.median(np.sqrt(8 * np.mean(np.square(self._tables[0], dtype=float), 1))))
        return Estimate(counts, (counts - reach).clip(0), counts + reach)

    def sum(self, function: Callable[[np.ndarray], np.ndarray]) -> float:
        """The sum over distinct values of a function of their frequency, such as `np.square`."""
        _, counts, factors = self._heavy()
        return float(factors[counts > 0] @ function(counts[counts > 0].astype(float)))

    def estimate(self) -> Estimate:
        """The entropy, in bits."""
        keys, counts, factors = self._heavy()
        at, firsts = encode(keys)
        shares = counts.clip(1) / max(1, self.total) * (counts > 0)
        mass = np.bincount(at, factors * shares)
        bits = np.bincount(at, factors * shares * np.log2(max(1, self.total) / counts.clip(1)))
        # The shares must add up to 1. What they miss it by is sampling error, of which the entropy
        # has a multiple: a regression over the sampled keys finds it, and takes it out.
        own = shares[firsts]
        doubt = (mass - own) * (mass * (mass - own) > 0)
        slope = doubt @ bits / (doubt @ mass) if doubt @ mass else 0
        entropy = max(0.0, float(bits.sum() + slope * (1 - mass.sum())))
        error = SPREAD / math.sqrt(self.keys)
        return Estimate(entropy, max(0.0, entropy - error), entropy + error)

    def answers(self) -> dict[str, list[Any]]:  # type: ignore[override]
        return self.estimate().columns()


def _reaches(bits: np.ndarray, level: int) -> np.ndarray:
    return bits & np.uint64((1 << level) - 1) == 0
