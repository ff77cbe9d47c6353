"""Locality-sensitive banding and its S-curve (Leskovec, Rajaraman and Ullman, chapter 3.4).

A signature is cut into bands of a few values. Two items are candidates if they agree on a whole
band: with probability 1 - (1 - s^rows)^bands, if they agree on each value with probability s.
"""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np

MAX_VALUES = 16_384  # of a signature; RefinedWeb's has 9,000


@dataclass(frozen=True)
class Banding:
    bands: int
    rows: int

    def to_json(self) -> dict[str, int]:
        return {"bands": self.bands, "rows": self.rows}

    @property
    def values(self) -> int:
        return self.bands * self.rows

    @property
    def threshold(self) -> float:
        """Roughly where the S-curve is steepest.

        >>> round(Banding(bands=20, rows=5).threshold, 3)
        0.549
        """
        return float((1 / self.bands) ** (1 / self.rows))

    def miss[S: (float, np.ndarray)](self, similarity: S) -> S:
        """The probability that a pair this similar shares no band."""
        return (1 - similarity**self.rows) ** self.bands

    def admit[S: (float, np.ndarray)](self, similarity: S) -> S:
        return 1 - self.miss(similarity)


def _choices(budget: int, bands: int | None, rows: int | None) -> list[Banding]:
    """The bandings within a budget of values. One that the user half fixed may exceed it."""
    if bands:
        return [Banding(bands, r) for r in range(1, min(budget, MAX_VALUES // bands) + 1)]
    if rows:
        return [Banding(b, rows) for b in range(1, MAX_VALUES // rows + 1)]
    return [Banding(b, r) for r in range(1, budget + 1) for b in range(1, budget // r + 1)]


def for_recall(
    threshold: float, miss: float, budget: int, bands: int | None = None, rows: int | None = None
) -> Banding | None:
    """The sharpest banding that misses a pair at the threshold with probability at most `miss`.

    >>> for_recall(0.8, miss=0.004, budget=100)
    Banding(bands=14, rows=5)
    """
    good = [choice for choice in _choices(budget, bands, rows) if choice.miss(threshold) <= miss]
    if not good and not (bands or rows):
        return for_recall(threshold, miss, budget, rows=1)
    return min(good, key=lambda choice: (-choice.rows, choice.bands), default=None)


def at_least_one(similarity: float, rows: int, miss: float) -> Banding | None:
    """The fewest bands of these rows that miss a pair this similar with probability at most `miss`.

    >>> at_least_one(0.8, rows=5, miss=0.004)
    Banding(bands=14, rows=5)
    """
    share = similarity**rows
    if share >= 1:
        return Banding(1, rows)
    return (
        Banding(math.ceil(math.log(miss) / math.log1p(-share)) or 1, rows)
        if miss and share > 1e-9
        else None
    )


@cache
def balanced(
    threshold: float, budget: int, bands: int | None = None, rows: int | None = None
) -> Banding:
    """The banding whose S-curve is nearest a step at the threshold, for unverified candidates."""
    grid = (np.arange(2000) + 0.5) / 2000
    below, above = grid[grid < threshold], grid[grid >= threshold]

    def error(choice: Banding) -> float:
        return choice.admit(below).sum() + choice.miss(above).sum()

    return min(_choices(budget, bands, rows), key=error)
