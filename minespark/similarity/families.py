"""Locality-sensitive families, and the schemes that turn their values into bucket keys.

A family gives each item a signature, and says how likely two items with a given score are to agree
on one value. Costs are rough, in nanoseconds, and serve only to choose between plans.
"""

import math
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations
from typing import Any, Protocol

import numpy as np

from minespark.hashing.bands import band_keys
from minespark.hashing.minhash import sign_sets
from minespark.hashing.simhash import BITS
from minespark.similarity.banding import Banding
from minespark.similarity.sets import Sets


class Family(Protocol):
    @property
    def cost(self) -> float:
        """Of one value."""

    def collision(self, scores: Any) -> Any: ...

    def signatures(self, items: Any, count: int, seed: int) -> np.ndarray: ...


@dataclass(frozen=True)
class MinHash:
    """For Jaccard similarity (Broder, 1997), or only `bits` of each value (Li and König, 2010)."""

    bits: int = 32
    size: float = 1  # of a usual set

    @property
    def cost(self) -> float:
        return 1 + 0.15 * self.size

    def collision(self, scores: Any) -> Any:
        return scores + (1 - scores) * 2.0**-self.bits

    def signatures(self, items: Sets, count: int, seed: int) -> np.ndarray:
        values = sign_sets(*items, count, seed)
        if self.bits < 32:  # a least value's own high bits are 0, and its low ones follow a pattern
            values = (values * np.uint32(0x9E3779B1)) >> np.uint32(32 - self.bits)
        return values


@lru_cache(2)
def _directions(width: int, count: int, seed: int, cauchy: bool, kind: Any) -> np.ndarray:
    random = np.random.default_rng(seed)
    draw = random.standard_cauchy if cauchy else random.standard_normal
    return np.ascontiguousarray(draw((count, width)).T, kind)


@dataclass(frozen=True)
class Hyperplanes:
    """For cosine similarity: the side of a random plane (Charikar, 2002)."""

    width: int

    @property
    def cost(self) -> float:
        return 2 + 0.04 * self.width

    def collision(self, scores: Any) -> Any:
        return 1 - np.arccos(np.clip(scores, -1, 1)) / np.pi

    def signatures(self, items: np.ndarray, count: int, seed: int) -> np.ndarray:
        scaled = (items / np.abs(items).max(axis=1, keepdims=True)).astype(np.float32, copy=False)
        return (scaled @ _directions(self.width, count, seed, False, np.float32) > 0).view(np.uint8)


@dataclass(frozen=True, eq=False)
class Projections:
    """For Euclidean or Manhattan distance: the cell on a random line (Datar et al., 2004)."""

    manhattan: bool
    cell: float
    origin: np.ndarray  # near the items
    precise: bool = True  # whether float32 would blur the cells

    @property
    def cost(self) -> float:
        return 3 + 0.04 * len(self.origin) * (1 + self.precise)

    def collision(self, scores: Any) -> Any:
        ratios = np.clip(self.cell / np.maximum(scores, self.cell * 1e-12), 1e-12, None)
        if self.manhattan:
            return (2 * np.arctan(ratios) - np.log1p(ratios**2) / ratios) / np.pi
        inside = np.vectorize(math.erf, [float])(ratios / math.sqrt(2))
        return inside + math.sqrt(2 / math.pi) * np.expm1(-(ratios**2) / 2) / ratios

    def signatures(self, items: np.ndarray, count: int, seed: int) -> np.ndarray:
        kind = np.float64 if self.precise else np.float32
        lines = _directions(len(self.origin), count, seed, self.manhattan, kind)
        places = ((items - self.origin) / self.cell).astype(kind, copy=False) @ lines
        places += np.random.default_rng([seed, 1]).random(count).astype(kind)
        return np.floor(places, out=places).view(np.uint64 if self.precise else np.uint32)


class Scheme(Protocol):
    """Gives each item a key for each of `bands` tables. A key of 0 is in no bucket."""

    @property
    def bands(self) -> int: ...

    def keys(self, items: Any) -> np.ndarray: ...


@dataclass(frozen=True)
class Banded:
    family: Family
    banding: Banding
    seed: int

    @property
    def bands(self) -> int:
        return self.banding.bands

    @property
    def cost(self) -> float:
        return self.family.cost * self.banding.values

    def shares(self, scores: np.ndarray) -> np.ndarray:
        """The chance that two items share one band."""
        return self.family.collision(scores) ** self.banding.rows

    def keys(self, items: Any) -> np.ndarray:
        signatures = self.family.signatures(items, self.banding.values, self.seed)
        return band_keys(signatures, self.banding.rows, np.zeros(len(signatures), np.uint64))

    def __str__(self) -> str:
        return f"{self.bands} bands of {self.banding.rows} {type(self.family).__name__} values"


@dataclass(frozen=True)
class Tables:
    """Fingerprints within `distance` bits agree on all but that many of their `blocks`.

    So a table for each choice of the others misses no pair (Manku, Jain and Das Sarma, 2007).
    """

    distance: int
    blocks: int

    @property
    def bands(self) -> int:
        return math.comb(self.blocks, self.distance)

    @property
    def cost(self) -> float:
        return 3 * self.bands

    def shares(self, scores: np.ndarray) -> np.ndarray:
        return (1 - scores / BITS) ** (BITS * (1 - self.distance / self.blocks))

    def keys(self, items: np.ndarray, salts: np.ndarray | None = None) -> np.ndarray:
        ends = [1 << BITS * block // self.blocks for block in range(self.blocks + 1)]
        chosen = combinations(range(self.blocks), self.blocks - self.distance)
        masks = np.array([sum(ends[b + 1] - ends[b] for b in some) for some in chosen], np.uint64)
        salts = np.zeros(len(items), np.uint64) if salts is None else salts
        return band_keys(items[:, None] & masks, 1, salts)

    def __str__(self) -> str:
        return f"{self.bands} tables of SimHash bits"
