"""Ward's rule (1963): merge the two groups whose union adds least to the cost."""

import numpy as np

from minespark.jit import kernel
from minespark.vectors.nearest import squared_distance


def ward(means: np.ndarray, weights: np.ndarray, count: int) -> np.ndarray:
    """A label for each group, that leaves `count` of them. Time: groups squared, times width."""
    if len(means) <= count:
        return np.arange(len(means))
    roots = _merge(np.array(means, np.float64), np.array(weights, np.float64), count)
    return np.unique(roots, return_inverse=True)[1]


@kernel
def _price(means: np.ndarray, weights: np.ndarray, a: int, b: int) -> float:
    share = weights[b] / (weights[a] + weights[b]) if weights[b] else 0.0
    return weights[a] * share * squared_distance(means, a, means, b)


@kernel
def _merge(means: np.ndarray, weights: np.ndarray, count: int) -> np.ndarray:
    size = len(means)
    roots, partners, prices = np.arange(size), np.arange(size), np.full(size, np.inf)
    for a in range(size):
        for b in range(a):
            price = _price(means, weights, a, b)
            if price < prices[a]:
                prices[a], partners[a] = price, b
            if price < prices[b]:
                prices[b], partners[b] = price, a
    # A union is never cheaper to join than the cheaper of its parts, so a stale price is a lower
    # bound. A group looks for a new partner only when its own is the lowest.
    while size > count:
        a = int(prices.argmin())
        b = partners[a]
        if b < 0:
            prices[a] = np.inf
            for other in range(len(means)):
                if other != a and roots[other] == other:
                    price = _price(means, weights, a, other)
                    if price < prices[a]:
                        prices[a], partners[a] = price, other
            continue
        weights[a] += weights[b]
        for axis in range(means.shape[1] if weights[b] else 0):
            means[a, axis] += (means[b, axis] - means[a, axis]) * (weights[b] / weights[a])
        prices[b], size = np.inf, size - 1
        for other in range(len(means)):
            if partners[other] == a or partners[other] == b:
                partners[other] = -1
            if roots[other] == b:
                roots[other] = a
    return roots
