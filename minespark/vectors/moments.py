"""Groups of points, each summed up by its weight, mean and scatter along every axis.

They hold what BFR's N, SUM and SUMSQ do, and merge as those do. But nothing large is ever
subtracted from something large, so points far from the origin keep their spread.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from minespark.jit import loose_kernel
from minespark.runtime.arrays import frozen


class Moments(NamedTuple):
    weights: np.ndarray
    means: np.ndarray
    scatters: np.ndarray  # weighted sums of squares about the means

    @classmethod
    def of(
        cls, points: np.ndarray, weights: np.ndarray, labels: np.ndarray, count: int
    ) -> "Moments":
        """Of `count` groups. Points labelled -1 are in none."""
        labels = frozen(labels.astype(np.int32, copy=False))
        return cls(*_moments(frozen(points), frozen(weights), labels, count))

    @classmethod
    def of_all(cls, points: Any, weights: np.ndarray) -> "Moments":
        """Of one group, whose points may be a sparse matrix."""
        if isinstance(points, np.ndarray):
            return cls.of(points, weights, np.zeros(len(points), np.int32), 1)
        total, axes, width = weights.sum(), points.indices, points.shape[1]
        held = np.repeat(weights, np.diff(points.indptr))
        mean = np.bincount(axes, held * points.data, width) / (total or 1)
        scatter = np.bincount(axes, held * np.square(points.data - mean[axes]), width)
        zeros = (total - np.bincount(axes, held, width)) * np.square(mean)
        return cls(np.array([total]), mean[None], (scatter + zeros)[None])

    @classmethod
    def joined(cls, parts: Sequence["Moments"]) -> "Moments":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, groups: np.ndarray) -> "Moments":
        return Moments(*(part[groups] for part in self))

    def merged(self, labels: np.ndarray) -> "Moments":
        """One group for each label."""
        result = Moments.of(self.means, self.weights, labels, int(labels.max(initial=-1)) + 1)
        _add_rows(frozen(self.scatters), frozen(labels.astype(np.int32)), result.scatters)
        return result

    def whole(self) -> "Moments":
        """One group. It needs no kernel, which spares a driver the import of numba."""
        total, origin = self.weights.sum(keepdims=True), self.means[self.weights.argmax()]
        mean = origin + self.weights @ (self.means - origin) / (total + (total == 0))
        scatter = self.scatters.sum(axis=0) + self.weights @ np.square(self.means - mean)
        return Moments(total, mean[None], scatter[None])


@loose_kernel
def _add_rows(rows: np.ndarray, labels: np.ndarray, sums: np.ndarray) -> None:
    for row in range(len(rows)):
        for axis in range(rows.shape[1]):
            sums[labels[row], axis] += rows[row, axis]


@loose_kernel
def _moments(
    points: np.ndarray, weights: np.ndarray, labels: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    width = points.shape[1]
    totals, means = np.zeros(count), np.zeros((count, width))
    shifts, scatters = np.zeros((count, width)), np.zeros((count, width))
    for row in range(len(points)):
        group, weight = labels[row], weights[row]
        if group >= 0 and weight:
            if not totals[group]:  # the others are measured from the first
                for axis in range(width):
                    means[group, axis] = points[row, axis]
            totals[group] += weight
            for axis in range(width):
                shifts[group, axis] += weight * (points[row, axis] - means[group, axis])
    for group in range(count):
        for axis in range(width if totals[group] else 0):
            means[group, axis] += shifts[group, axis] / totals[group]
    for row in range(len(points)):
        group, weight = labels[row], weights[row]
        for axis in range(width if group >= 0 else 0):
            scatters[group, axis] += weight * (points[row, axis] - means[group, axis]) ** 2
    return totals, means, scatters
