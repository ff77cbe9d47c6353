"""Measures of a ranking, for each user."""

import numpy as np

RANKING = "precision", "recall", "map", "ndcg"


def ranking_metrics(
    gains: np.ndarray, ideal: np.ndarray, relevant: np.ndarray
) -> dict[str, np.ndarray]:
    """From the gains of each user's k items, the k best there are, and how many are above 0.

    Average precision is over the hits that k allows. Gains are linear.

    >>> found = ranking_metrics(np.array([[3, 2, 0, 1]]), np.array([[3, 2, 1, 0]]), np.array([3]))
    >>> {name: round(float(values[0]), 3) for name, values in found.items()}
    {'precision': 0.75, 'recall': 1.0, 'map': 0.917, 'ndcg': 0.985}
    """
    hits, ranks = gains > 0, np.arange(1, gains.shape[1] + 1)
    discounts = 1 / np.log2(ranks + 1)
    return {
        "precision": hits.mean(1),
        "recall": hits.sum(1) / relevant,
        "map": (hits * hits.cumsum(1) / ranks).sum(1) / np.minimum(relevant, len(ranks)),
        "ndcg": gains @ discounts / (ideal @ discounts),
    }
