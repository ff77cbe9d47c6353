"""One of Lloyd's rounds over a block of points, wherever the block is.

Each point remembers its label and a clearance: no other centre was nearer than that. A point that
is still nearer to its own centre than the others can have come needs no search (Hamerly, 2010).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from minespark.jit import kernel, loose_kernel
from minespark.runtime.arrays import frozen
from minespark.vectors.directions import unit
from minespark.vectors.nearest import Finder, squared_distance

OVERSHOOT, STEADY = 0.95, 0.5  # the most, and the cosine between two steps that earns it


class Tally(NamedTuple):
    """What each centre's points add up to."""

    weights: np.ndarray
    pulls: np.ndarray  # weighted sums of point - centre, which keep their digits anywhere
    costs: np.ndarray
    reaches: np.ndarray  # the squared distance of the farthest point
    farthest: np.ndarray

    @classmethod
    def empty(cls, count: int, width: int) -> "Tally":
        return cls(*(np.zeros(s) for s in (count, (count, width), count, count, (count, width))))

    @classmethod
    def added(cls, parts: Sequence["Tally"]) -> "Tally":
        weights, pulls, costs, reaches, farthest = map(np.stack, zip(*parts, strict=True))
        best = reaches.argmax(axis=0), np.arange(reaches.shape[1])
        return cls(weights.sum(0), pulls.sum(0), costs.sum(0), reaches[best], farthest[best])

    @property
    def cost(self) -> float:
        return float(self.costs.sum())

    def moved(
        self, centers: np.ndarray, spherical: bool, before: np.ndarray | None = None
    ) -> tuple[np.ndarray, float]:
        """The next centres, and how much a move to the means would surely save.

        A centre that keeps to the way it came from `before` overshoots its mean. Up to twice the
        step, that cannot raise the cost. An empty cluster restarts at another's farthest point.
        """
        steps = self.pulls / np.where(self.weights, self.weights, 1)[:, None]
        result = _stepped(centers, steps, spherical)
        made = result - centers
        saving = (made * (2 * self.pulls - self.weights[:, None] * made)).sum()
        if before is not None:
            steady = (
                (unit(made) * unit(centers - before)).sum(axis=1, keepdims=True).clip(0, STEADY)
            )
            result = _stepped(centers, made * (1 + OVERSHOOT * steady / STEADY), spherical)
        empty = np.flatnonzero(self.weights == 0)
        donors = np.argsort(-self.reaches, kind="stable")[: len(empty)]
        donors = donors[self.reaches[donors] > 0]
        result[empty[: len(donors)]] = self.farthest[donors]
        return result, np.inf if len(donors) else float(saving)


def _stepped(centers: np.ndarray, steps: np.ndarray, spherical: bool) -> np.ndarray:
    result = centers + steps
    if spherical:
        return np.where((steps.any(axis=1) & result.any(axis=1))[:, None], unit(result), centers)
    return result


class Round:
    """Assigns blocks to centres that stood at `before` when their labels were last set."""

    def __init__(self, centers: np.ndarray, before: np.ndarray | None = None) -> None:
        self._finder, self.tally = Finder(centers), Tally.empty(*centers.shape)
        self._threats = None
        if before is not None:
            drifts = np.sqrt(np.square(centers - before).sum(axis=1))
            fastest = drifts.argmax()
            self._threats = np.full(len(drifts), drifts[fastest])  # the most that others have moved
            self._threats[fastest] = np.delete(drifts, fastest).max(initial=0)
        self.searched = 0

    def assign(
        self, points: np.ndarray, weights: np.ndarray, labels: np.ndarray, clearances: np.ndarray
    ) -> np.ndarray:
        """Update labels, clearances and the tally. Return each point's squared distance."""
        points, centers, squares = frozen(points), self._finder.centers, np.empty(len(points))
        if self._threats is None:
            rows = np.arange(len(points))
        else:
            rows = _unsure(points, centers, labels, clearances, self._threats, squares)
        self._finder.search(points, rows, labels, clearances)
        self.searched += len(rows)
        _measure(points, centers, labels, rows, squares)
        _add(points, frozen(weights), centers, labels, squares, *self.tally)
        return squares


@kernel
def _unsure(
    points: np.ndarray,
    centers: np.ndarray,
    labels: np.ndarray,
    clearances: np.ndarray,
    threats: np.ndarray,
    squares: np.ndarray,
) -> np.ndarray:
    rows, count = np.empty(len(points), np.int64), 0
    for row in range(len(points)):
        clearances[row] = max(clearances[row] - threats[labels[row]], 0)
        squares[row] = squared_distance(points, row, centers, labels[row])
        rows[count] = row
        count += squares[row] >= clearances[row] ** 2
    return rows[:count]


@kernel
def _measure(
    points: np.ndarray, centers: np.ndarray, labels: np.ndarray, rows: np.ndarray, out: np.ndarray
) -> None:
    for row in rows:
        out[row] = squared_distance(points, row, centers, labels[row])


@loose_kernel
def _add(
    points: np.ndarray,
    weights: np.ndarray,
    centers: np.ndarray,
    labels: np.ndarray,
    squares: np.ndarray,
    totals: np.ndarray,
    pulls: np.ndarray,
    costs: np.ndarray,
    reaches: np.ndarray,
    farthest: np.ndarray,
) -> None:
    for row in range(len(points)):
        label, weight = np.uint32(labels[row]), weights[row]
        totals[label] += weight
        costs[label] += weight * squares[row]
        for axis in range(points.shape[1]):
            pulls[label, axis] += weight * (points[row, axis] - centers[label, axis])
        if squares[row] > reaches[label] and weight:
            reaches[label] = squares[row]
            for axis in range(points.shape[1]):
                farthest[label, axis] = points[row, axis]
