"""The silhouette (Rousseeuw, 1987) of a weighted sample."""

import numpy as np

from minespark.jit import kernel
from minespark.vectors.nearest import squared_distance

PROBES, FEWEST_OTHERS, OTHERS_PER_CLUSTER = 1000, 3000, 15
MOST_WORK = 1 << 31  # pairs times width


def silhouette(
    points: np.ndarray, weights: np.ndarray, labels: np.ndarray, spherical: bool
) -> float | None:
    """The points must be in random order. None with one cluster, where it has no meaning."""
    others = max(FEWEST_OTHERS, OTHERS_PER_CLUSTER * (int(labels.max()) + 1))
    points, weights = np.array(points[:others], np.float64), np.array(weights[:others])
    labels = np.unique(labels[:others], return_inverse=True)[1]
    if not labels.any():
        return None
    probes = min(len(points), PROBES, max(100, MOST_WORK // points.size))
    scores = _scores(points, weights, labels, probes, spherical)
    return float(np.average(scores, weights=weights[:probes]))


@kernel
def _scores(
    points: np.ndarray, weights: np.ndarray, labels: np.ndarray, probes: int, spherical: bool
) -> np.ndarray:
    scores = np.zeros(probes)
    for probe in range(probes):
        sums, totals = np.zeros(labels.max() + 1), np.zeros(labels.max() + 1)
        for row in range(len(points)):
            if row != probe:
                square = squared_distance(points, row, points, probe)
                sums[labels[row]] += weights[row] * (square if spherical else np.sqrt(square))
                totals[labels[row]] += weights[row]
        own, rival = labels[probe], np.inf
        for label in range(len(sums)):
            if label != own:
                rival = min(rival, sums[label] / totals[label])
        if totals[own] and rival:
            scores[probe] = (rival - sums[own] / totals[own]) / max(rival, sums[own] / totals[own])
    return scores
