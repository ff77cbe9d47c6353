"""What a join must know of each measure: its items, its exact scores, and its families."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa

from minespark.hashing.simhash import BITS
from minespark.runtime.arrays import frozen, whole
from minespark.similarity.banding import MAX_VALUES, at_least_one
from minespark.similarity.families import Banded, Family, Hyperplanes, MinHash, Projections, Tables
from minespark.similarity.overlaps import overlapping, similarities
from minespark.similarity.screening import TILE, distances, screened
from minespark.similarity.sets import Sets
from minespark.vectors.cells import matrix_of

MOST_ROWS, MOST_TABLES = 200, 1000
CELLS = 1.5, 2, 3, 4, 6, 10  # as multiples of the threshold
SINGLE_CELLS = 1000  # float32 tells apart the cells within so many of the origin

Scored = Iterator[tuple[np.ndarray, ...]]  # i, j, score


@dataclass(frozen=True)
class Metric(ABC):
    """Costs are rough, in nanoseconds."""

    loosest: ClassVar[float]  # a threshold that leaves out only pairs that score 0

    name: str
    threshold: float

    @abstractmethod
    def items(self, column: pa.ChunkedArray) -> Any: ...

    @abstractmethod
    def scores(self, left: Any, right: Any, i: np.ndarray, j: np.ndarray) -> np.ndarray:
        """Exact, at least where they pass."""

    @abstractmethod
    def passes(self, scores: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def pairs(self, left: Any, right: Any, later: bool) -> Scored:
        """All that pass. With `later` the two are the same rows, and each pair comes once."""

    @abstractmethod
    def pair_cost(self, sample: Any, mean_score: float) -> float:
        """Of `pairs`."""

    @abstractmethod
    def schemes(self, sample: Any, recall: float, seed: int) -> Iterator[Banded | Tables]:
        """Those that find a pair at the threshold with this probability."""

    def _banded(self, family: Family, recall: float, seed: int) -> Iterator[Banded]:
        for rows in range(1, MOST_ROWS):
            banding = at_least_one(float(family.collision(self.threshold)), rows, 1 - recall)
            if banding is None or banding.values > MAX_VALUES:
                return
            yield Banded(family, banding, seed)

    def passing(
        self, left: Any, right: Any, i: np.ndarray, j: np.ndarray
    ) -> tuple[np.ndarray, ...]:
        scores = self.scores(left, right, i, j)
        kept = self.passes(scores)
        return i[kept], j[kept], scores[kept]


@dataclass(frozen=True)
class Jaccard(Metric):
    loosest = 1e-9
    bits: int = 32

    def items(self, column: pa.ChunkedArray) -> Sets:
        return Sets.of(column)

    def scores(self, left: Sets, right: Sets, i: np.ndarray, j: np.ndarray) -> np.ndarray:
        return similarities(left, right, i, j, self.threshold)

    def passes(self, scores: np.ndarray) -> np.ndarray:
        return scores >= self.threshold

    def pairs(self, left: Sets, right: Sets, later: bool) -> Scored:
        return overlapping(left, right, self.threshold, later)

    def pair_cost(self, sample: Sets, mean_score: float) -> float:
        size = len(sample.values) / sample.size
        return size * (15 / min(8192, 1e6 / size) + 8 * mean_score)

    def schemes(self, sample: Sets, recall: float, seed: int) -> Iterator[Banded]:
        return self._banded(MinHash(self.bits, len(sample.values) / sample.size), recall, seed)


@dataclass(frozen=True)
class Distance(Metric):
    """Euclidean or Manhattan."""

    loosest = np.inf

    def items(self, column: pa.ChunkedArray) -> np.ndarray:
        return matrix_of(column, column.type.list_size)

    def scores(
        self, left: np.ndarray, right: np.ndarray, i: np.ndarray, j: np.ndarray
    ) -> np.ndarray:
        return distances(self.name, left, right, i, j)

    def passes(self, scores: np.ndarray) -> np.ndarray:
        return scores <= self.threshold

    @property
    def _bar(self) -> float:
        return self.threshold

    def pairs(self, left: np.ndarray, right: np.ndarray, later: bool) -> Scored:
        found = screened(self.name, left, right, np.full(len(left), self._bar), later)
        return (self.passing(left, right, i, j) for i, j in found)

    def pair_cost(self, sample: np.ndarray, mean_score: float) -> float:
        width = sample.shape[1]
        return 6 + 0.35 * width if self.name == "manhattan" else 0.4 + 0.04 * width

    def schemes(self, sample: np.ndarray, recall: float, seed: int) -> Iterator[Banded]:
        origin = np.median(sample, axis=0).astype(float)
        reach = np.linalg.norm(sample - origin, axis=1).max()
        for multiple in CELLS:
            cell = multiple * max(self.threshold, reach * 1e-9, 1e-200)
            precise = self.name == "manhattan" or reach > SINGLE_CELLS * cell
            family = Projections(self.name == "manhattan", cell, origin, bool(precise))
            yield from self._banded(family, recall, seed)


@dataclass(frozen=True)
class Cosine(Distance):
    loosest = -2.0

    def scores(
        self, left: np.ndarray, right: np.ndarray, i: np.ndarray, j: np.ndarray
    ) -> np.ndarray:
        return 1 - super().scores(left, right, i, j)

    def passes(self, scores: np.ndarray) -> np.ndarray:
        return scores >= self.threshold - 1e-15  # 60 degrees reach 0.5, however they round

    @property
    def _bar(self) -> float:
        return 1 - self.threshold

    def schemes(self, sample: np.ndarray, recall: float, seed: int) -> Iterator[Banded]:
        return self._banded(Hyperplanes(sample.shape[1]), recall, seed)


@dataclass(frozen=True)
class Hamming(Metric):
    """Between fingerprints of 64 bits."""

    loosest = BITS

    def items(self, column: pa.ChunkedArray) -> np.ndarray:
        return frozen(whole(column).to_numpy())

    def scores(
        self, left: np.ndarray, right: np.ndarray, i: np.ndarray, j: np.ndarray
    ) -> np.ndarray:
        return np.bitwise_count(left[i] ^ right[j]).astype(float)

    def passes(self, scores: np.ndarray) -> np.ndarray:
        return scores <= self.threshold

    def pairs(self, left: np.ndarray, right: np.ndarray, later: bool) -> Scored:
        step = max(1, TILE**2 // max(1, len(right)))
        for top in range(0, len(left), step):
            i, j = np.nonzero(self.passes(np.bitwise_count(left[top : top + step, None] ^ right)))
            kept = (i + top < j) | (not later)
            yield self.passing(left, right, i[kept] + top, j[kept])

    def pair_cost(self, sample: np.ndarray, mean_score: float) -> float:
        return 3

    def schemes(self, sample: np.ndarray, recall: float, seed: int) -> Iterator[Tables]:
        distance = int(self.threshold)
        choices = (
            Tables(distance, blocks) for blocks in range(distance + 1, min(distance + 8, BITS))
        )
        return (tables for tables in choices if tables.bands <= MOST_TABLES)
