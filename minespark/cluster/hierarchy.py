"""CURE's merging of a sample (Guha, Rastogi and Shim, 1998).

The distance between two clusters is the least between their representatives: a few scattered
points of each, moved towards its mean. A merged cluster picks its own from those of its parts.
"""

from typing import NamedTuple

import numpy as np

from minespark.jit import kernel
from minespark.vectors.nearest import squared_distance

# Noise merges slowly. When a third as many clusters as points are left, lone points are dropped.
# When a few times k are left, so are groups below this share of a mean cluster's points.
EARLY, LATE, SMALL_SHARE = 3, 3, 0.03
ROUNDING = 1 + 1e-9


class Forest(NamedTuple):
    """Each array has an entry for each point of the sample. A cluster is named by one of them."""

    points: np.ndarray
    shrunk: np.ndarray  # where the point stands, if it represents a cluster
    owners: np.ndarray  # the cluster that it represents, or -1
    sizes: np.ndarray  # 0 unless it names a cluster
    means: np.ndarray


def merge_sample(
    points: np.ndarray, count: int, scattered: int, shrink: float, outliers: bool
) -> Forest:
    points, sizes = np.unique(points.astype(np.float64), axis=0, return_counts=True)
    forest = Forest(points, points.copy(), np.arange(len(points)), sizes, points.copy())
    stages = [(len(points) // EARLY, 2), (LATE * count, SMALL_SHARE * sizes.sum() / count)]
    for left, fewest in stages if outliers else ():
        if len(points) > left >= LATE * count:
            _merge(*forest, left, scattered, shrink)
            small = (sizes < fewest) & (sizes > 0)
            if np.count_nonzero(sizes) - small.sum() >= count:
                forest.owners[np.isin(forest.owners, np.flatnonzero(small))], sizes[small] = -1, 0
    _merge(*forest, count, scattered, shrink)
    return forest


@kernel
def _nearest(
    shrunk: np.ndarray, owners: np.ndarray, means: np.ndarray, cluster: int
) -> tuple[int, float]:
    """The nearest other cluster, and the squared distance to it.

    By the triangle inequality, two points are at least as far apart as their distances from the
    mean differ. So those that are near the mean come first, and rule out most pairs.
    """
    own, others = (
        np.flatnonzero(owners == cluster),
        np.flatnonzero((owners >= 0) & (owners != cluster)),
    )
    radii = np.sqrt(np.array([squared_distance(shrunk, mine, means, cluster) for mine in own]))
    reach = np.sqrt(np.array([squared_distance(shrunk, at, means, cluster) for at in others]))
    order, first, nearest, least = np.argsort(-radii), int(reach.argmin()), -1, np.inf
    for turn in range(len(others)):
        at = (first + turn) % len(others)
        for place in order:
            if reach[at] - radii[place] > np.sqrt(least) * ROUNDING:
                break
            gap = squared_distance(shrunk, others[at], shrunk, own[place])
            if gap < least or (gap == least and owners[others[at]] < nearest):
                nearest, least = owners[others[at]], gap
    return nearest, least


@kernel
def _merge(
    points: np.ndarray,
    shrunk: np.ndarray,
    owners: np.ndarray,
    sizes: np.ndarray,
    means: np.ndarray,
    count: int,
    scattered: int,
    shrink: float,
) -> None:
    # Each pair is watched by the one that looked last. A partner of -1 means a lower bound.
    partners, least = np.full(len(points), -1), np.where(sizes > 0, 0.0, np.inf)
    left = np.count_nonzero(sizes)
    while left > count:
        a = int(least.argmin())
        b = partners[a]
        if b >= 0:
            sizes[a] += sizes[b]
            for axis in range(means.shape[1]):
                means[a, axis] += (means[b, axis] - means[a, axis]) * sizes[b] / sizes[a]
            sizes[b], least[b], left = 0, np.inf, left - 1
            _represent(points, shrunk, owners, means, a, b, scattered, shrink)
            partners[(partners == a) | (partners == b)] = -1
        if left > 1:
            partners[a], least[a] = _nearest(shrunk, owners, means, a)


@kernel
def _represent(
    points: np.ndarray,
    shrunk: np.ndarray,
    owners: np.ndarray,
    means: np.ndarray,
    a: int,
    b: int,
    scattered: int,
    shrink: float,
) -> None:
    """First the point farthest from the mean, then always the farthest from those picked."""
    candidates = np.flatnonzero((owners == a) | (owners == b))
    gaps = np.empty(len(candidates))
    for at, point in enumerate(candidates):
        owners[point], gaps[at] = -1, squared_distance(points, point, means, a)
    for turn in range(min(scattered, len(candidates))):
        picked = candidates[gaps.argmax()]
        owners[picked] = a
        for axis in range(points.shape[1]):
            shrunk[picked, axis] = points[picked, axis] + shrink * (
                means[a, axis] - points[picked, axis]
            )
        for at, point in enumerate(candidates):
            gap = squared_distance(points, point, points, picked)
            gaps[at] = min(gap, gaps[at]) if turn else gap
