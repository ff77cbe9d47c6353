"""Ratings with a known structure, and slow, obvious references."""

from pathlib import Path

import numpy as np
import pandas as pd

SHARED = Path(__file__).parents[2] / "shared/data/ratings"
GENRES = "rock", "jazz", "folk"


def tastes(seed=0, users=150, items=60):
    """Each user mostly rates, and likes, the items of one genre. Ids are awkward text."""
    rng = np.random.default_rng(seed)
    same = np.arange(users)[:, None] % 3 == np.arange(items) % 3
    user, item = np.nonzero(rng.random(same.shape) < np.where(same, 0.6, 0.1))
    rating = np.where(same[user, item], 4.5, 1.5) + rng.normal(0, 0.3, len(user))
    rows = pd.DataFrame({"user": [f"u{u}" for u in user], "item": [f"{i:07}" for i in item]})
    return rows.assign(rating=rating.clip(0.5).round(1)).sample(
        frac=1, random_state=seed, ignore_index=True
    )


def genre_of(name):
    return int(name.removeprefix("u")) % 3


def catalogue(items=66):
    """The last six have no ratings."""
    words = [f"{GENRES[i % 3]} album {i}" for i in range(items)]
    return pd.DataFrame({"id": [f"{i:07}" for i in range(items)], "title": words})


def adjusted_cosines(matrix, shrinkage):
    """Between the columns of a matrix of users by items, with NaN for no rating."""
    centred = matrix - np.nanmean(matrix, 1, keepdims=True)
    result = np.zeros((matrix.shape[1],) * 2)
    for i, j in np.ndindex(result.shape):
        a, b = centred[~np.isnan(matrix[:, i] + matrix[:, j])][:, [i, j]].T
        if a @ b:
            result[i, j] = a @ b / np.sqrt((a @ a) * (b @ b)) * len(a) / (len(a) + shrinkage)
    return result


def ranking_metrics(listed, gains, k):
    """For one user: the items in order, and the gain of each relevant item."""
    hits = [rank for rank, item in enumerate(listed, 1) if item in gains]
    best = sorted(gains.values(), reverse=True)[:k]
    return {
        "precision": len(hits) / k,
        "recall": len(hits) / len(gains),
        "map": sum(count / rank for count, rank in enumerate(hits, 1)) / min(k, len(gains)),
        "ndcg": sum(gains[listed[rank - 1]] / np.log2(rank + 1) for rank in hits)
        / sum(gain / np.log2(rank + 2) for rank, gain in enumerate(best)),
    }
