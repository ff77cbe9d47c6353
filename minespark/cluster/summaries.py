"""BFR's three sets, over a stream of points (Bradley, Fayyad and Reina, 1998).

The discard set is summaries with enough points to have a shape. One takes in a new point that is
nearest to it and within its Mahalanobis threshold. Other points are retained until they are many,
and then clustered into small summaries, the compressed set, apart from those that stay alone.

The paper keeps k summaries to discard into, which never recover from sorted input. Here there are
several times k in all, of which Ward's rule merges the closest, and the k clusters come last.
"""

import numpy as np

from minespark.cluster.search import Search
from minespark.cluster.ward import ward
from minespark.jit import loose_kernel
from minespark.runtime.arrays import Arrays, frozen
from minespark.vectors.moments import Moments
from minespark.vectors.nearest import Finder

PER_CLUSTER, FEWEST = 4, 256  # summaries
SHAPELY = 16  # points, from which a summary's variances are trusted
RETAINED_PER_SUMMARY = 16


def room_for(clusters: int) -> int:
    return max(PER_CLUSTER * clusters, FEWEST)


def threshold(confidence: float, width: int) -> float:
    """The squared Mahalanobis distance within which this share of a Gaussian lies."""
    from scipy.special import chdtri

    return float(chdtri(width, 1 - confidence))


class Summaries:
    """`counts` are each summary's points, whatever they weigh."""

    def __init__(self, width: int, room: int, limit: float, seed: int) -> None:
        self._room, self._limit, self._seed = room, limit, seed
        self.moments = Moments(np.empty(0), np.empty((0, width)), np.empty((0, width)))
        self.counts = np.empty(0)
        self._retained: list[tuple[np.ndarray, np.ndarray]] = []
        self.discarded = 0  # points that a summary took in at once

    def add(self, points: np.ndarray, weights: np.ndarray) -> None:
        step = self._room * RETAINED_PER_SUMMARY
        for start in range(0, len(points), step):
            some, held = points[start : start + step], weights[start : start + step]
            left = ~self._discard(some, held) & (held > 0)
            self._retained.append((some[left], held[left]))
            if sum(len(held) for _, held in self._retained) >= step:
                self._compress()

    def absorb(self, other: Arrays) -> None:
        """Take in what `finished` gave elsewhere."""
        self._join(Moments(*(other[name] for name in Moments._fields)), other["counts"])

    def finished(self) -> Arrays:
        self._compress()
        return {**self.moments._asdict(), "counts": self.counts}

    def _discard(self, points: np.ndarray, weights: np.ndarray) -> np.ndarray:
        if not len(shapely := np.flatnonzero(self.counts >= SHAPELY)):
            return np.zeros(len(points), bool)
        totals, means, scatters = self.moments.take(shapely)
        labels = Finder(means).nearest(points)
        precisions = totals[:, None] / np.maximum(scatters, totals[:, None] * 1e-300)
        taken = (_mahalanobis(frozen(points), labels, means, precisions) <= self._limit) & (
            weights > 0
        )
        news = Moments.of(points, weights, np.where(taken, labels, -1), len(shapely))
        groups = np.append(np.arange(len(self.counts)), shapely)
        self.moments = Moments.joined([self.moments, news]).merged(groups)
        self.counts[shapely] += np.bincount(labels[taken], minlength=len(shapely))
        self.discarded += int(taken.sum())
        return taken

    def _compress(self) -> None:
        if any(len(held) for _, held in self._retained):
            points, weights = map(np.concatenate, zip(*self._retained, strict=True))
            search = Search(points, weights, False, self._seed, 0)
            labels = Finder(search.settled(search.seeds(self._room), rounds=2).centers).nearest(
                points
            )
            labels, counts = np.unique(labels, return_inverse=True, return_counts=True)[1:]
            self._join(Moments.of(points, weights, labels, len(counts)), counts)
        self._retained = []

    def _join(self, moments: Moments, counts: np.ndarray) -> None:
        moments = Moments.joined([self.moments, moments])
        labels = ward(moments.means, moments.weights, self._room)
        self.moments = moments.merged(labels)
        self.counts = np.bincount(labels, np.append(self.counts, counts)).astype(float)


@loose_kernel
def _mahalanobis(
    points: np.ndarray, labels: np.ndarray, means: np.ndarray, precisions: np.ndarray
) -> np.ndarray:
    result = np.empty(len(points))
    for row in range(len(points)):
        label, total = np.uint32(labels[row]), 0.0
        for axis in range(points.shape[1]):
            total += (points[row, axis] - means[label, axis]) ** 2 * precisions[label, axis]
        result[row] = total
    return result
