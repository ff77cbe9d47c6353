"""Weighted k-means in memory: k-means++, and local search that gets out of Lloyd's minima.

Lloyd's rounds cannot move a spare centre across the data to where one is missing. A breath can: it
adds centres by k-means++, lets all settle, and merges as many away by Ward's rule. It is kept if
the cost has fallen. The idea is Fritzke's (2020), with other rules for both ends.
"""

from typing import NamedTuple

import numpy as np

from minespark.cluster.lloyd import Round, Tally
from minespark.cluster.ward import ward
from minespark.jit import kernel
from minespark.runtime.arrays import frozen
from minespark.vectors.directions import unit
from minespark.vectors.moments import Moments
from minespark.vectors.nearest import Finder, squared_distance, squared_distances

FEWEST_DRAWS = 16
POINTS_PER_SPARE, MOST_ROUNDS = 10, 300
ROUGH, HURRIED, FINE = 1e-3, 2e-4, 1e-5  # shares of the cost that a round must save
PATIENT_WORK = 1e8  # so far past its work, a search hurries
WORTHWHILE = 1e-5  # the share of the cost that a breath must save
DEEPEST, PATIENCE, STARTS = 8, 6, 10  # centres in a breath, breaths in vain, and fresh starts
# Work is counted, not timed, so that the result is the same on any machine. In nanoseconds, about:
CALL, VISIT, VISIT_AXIS, PAIR, PAIR_AXIS, DIRECT_AXIS = 100_000, 8, 0.8, 0.4, 0.04, 0.4


class Fit(NamedTuple):
    centers: np.ndarray
    squares: np.ndarray  # each point's distance to its centre
    tally: Tally

    @property
    def cost(self) -> float:
        return self.tally.cost


class Search:
    """`work` is what may be spent beyond the first start."""

    def __init__(
        self, points: np.ndarray, weights: np.ndarray, spherical: bool, seed: int, work: float
    ) -> None:
        self._points, self._weights, self._spherical = frozen(points), frozen(weights), spherical
        self._random, self._work = np.random.default_rng(seed), work

    def best(self, count: int) -> Fit:
        """The best of several starts, each improved.

        The first fits up to three times the centres, so that each natural cluster has one.
        """
        spare = min(max(len(self._points) // POINTS_PER_SPARE - count, 0), 2 * count)
        fit = self.improved(self.breath(None, count, spare), count)
        for _ in range(STARTS):
            if fit.cost and self._work > 0:  # Ward's rule has its habits, so these do without it
                fit = _better(fit, self.improved(self.settled(self.seeds(count)), count))
        return fit

    def improved(self, fit: Fit, count: int) -> Fit:
        """Breathe until that stops helping."""
        failures = 0
        while fit.cost and failures < PATIENCE and self._work > 0:
            depth = int(self._random.integers(1, min(DEEPEST, count) + 1))
            before, fit = fit, _better(fit, self.breath(fit, count, depth))
            failures = failures + 1 if fit is before else 0
        return fit

    def breath(self, fit: Fit | None, count: int, spare: int) -> Fit:
        rounds = MOST_ROUNDS if spare <= DEEPEST else 2
        more = self.settled(self.seeds(count + spare, fit), ROUGH, rounds)
        centers, weights = more.tally.moved(more.centers, self._spherical)[0], more.tally.weights
        centers, weights = centers[weights > 0], weights[weights > 0]
        if len(centers) > count:
            centers = Moments.of(centers, weights, ward(centers, weights, count), count).means
            centers = unit(centers) if self._spherical else centers
        elif len(centers) < count and more.cost:
            centers = self.seeds(count, self.settled(centers, rounds=1))
        return self.settled(centers)

    def polished(self, fit: Fit, work: float) -> Fit:
        """Move single points where that pays once both means have followed (Hartigan, 1975).

        Lloyd's rounds miss these moves, which matter where clusters are small for their width.
        """
        self._work = work
        fit = self.settled(fit.centers, 0)
        centers, totals = fit.centers.copy(), fit.tally.weights.copy()
        labels = Finder(centers).nearest(self._points)
        sweeps = int(work / (DIRECT_AXIS * self._points.size * len(centers)))
        if self._spherical or not fit.cost or not sweeps:
            return fit
        _move_singly(self._points, self._weights, labels, centers, totals, min(sweeps, MOST_ROUNDS))
        return self.settled(centers, 0)

    def seeds(self, count: int, fit: Fit | None = None) -> np.ndarray:
        """`count` centres by k-means++, after any in `fit`. Fewer if the points run out.

        Points are drawn in batches, by distances that ignore the batch's own centres. Refusing each
        with the chance that those have taken from it makes the draws exact.
        """
        points, random = self._points, self._random
        centers = np.empty((0, points.shape[1])) if fit is None else fit.centers
        squares = np.ones(len(points)) if fit is None else fit.squares
        while len(centers) < count and (ends := np.cumsum(self._weights * squares))[-1]:
            size = max(FEWEST_DRAWS, len(centers)) if len(centers) else 1
            rows = np.searchsorted(ends, random.random(size) * ends[-1], "right")
            drawn = points[rows].astype(np.float64)
            drawn = drawn[_accepted(drawn, squares[rows] * random.random(size))]
            drawn = frozen(drawn[: count - len(centers)])
            if len(centers) + len(drawn) < count:
                found = squared_distances(points, drawn, Finder(drawn).nearest(points))
                squares = np.minimum(squares, found) if len(centers) else found
                self._count(len(points) * len(drawn))
            centers = np.concatenate([centers, drawn])
        return centers

    def settled(self, centers: np.ndarray, tol: float = FINE, rounds: int = MOST_ROUNDS) -> Fit:
        """Lloyd's rounds, until the next would save less than `tol` of the cost."""
        labels, clearances = np.empty(len(self._points), np.int32), np.empty(len(self._points))
        step, before = Round(centers), None
        while True:
            squares = step.assign(self._points, self._weights, labels, clearances)
            self._count(step.searched * len(centers))
            moved, saving = step.tally.moved(centers, self._spherical, before if tol else None)
            enough = tol if self._work > -PATIENT_WORK else max(tol, HURRIED)
            if not (rounds := rounds - 1) or saving <= enough * step.tally.cost:
                return Fit(centers, squares, step.tally)
            before, centers, step = centers, moved, Round(moved, centers)

    def _count(self, pairs: int) -> None:
        rows, width = self._points.shape
        self._work -= (
            CALL + rows * (VISIT + VISIT_AXIS * width) + pairs * (PAIR + PAIR_AXIS * width)
        )


def _better(fit: Fit, other: Fit) -> Fit:
    return other if other.cost < fit.cost * (1 - WORTHWHILE) else fit


@kernel
def _accepted(drawn: np.ndarray, bars: np.ndarray) -> np.ndarray:
    """Whether each is farther than its bar from all that were accepted before it."""
    accepted = np.ones(len(drawn), np.bool_)
    for row in range(len(drawn)):
        for earlier in range(row):
            if accepted[earlier] and squared_distance(drawn, row, drawn, earlier) <= bars[row]:
                accepted[row] = False
                break
    return accepted


@kernel
def _move_singly(
    points: np.ndarray,
    weights: np.ndarray,
    labels: np.ndarray,
    centers: np.ndarray,
    totals: np.ndarray,
    sweeps: int,
) -> None:
    for _ in range(sweeps):
        moves = 0
        for row in range(len(points)):
            weight, home = weights[row], labels[row]
            if not 0 < weight < totals[home] * (1 - FINE):
                continue
            best = home
            least = squared_distance(points, row, centers, home) / (1 - weight / totals[home])
            for other in range(len(centers)):
                price = squared_distance(points, row, centers, other)
                price *= totals[other] / (totals[other] + weight)
                if other != home and price < least * (1 - FINE):
                    best, least = other, price
            if best != home:
                labels[row], moves = best, moves + 1
                for group, change in ((np.int64(home), -weight), (np.int64(best), weight)):
                    totals[group] += change
                    for axis in range(points.shape[1]):
                        offset = points[row, axis] - centers[group, axis]
                        centers[group, axis] += offset * change / totals[group]
        if not moves:
            return
