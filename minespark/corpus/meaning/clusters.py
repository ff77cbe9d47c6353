"""Which clusters a vector joins: its nearest, and others that are within a margin of that.

Vectors and centres are rounded to multiples of 2^-11 first. Every partial sum of their product is
then exact in float32, so no choice depends on how a library orders the sums.
"""

from typing import NamedTuple

import numpy as np

from minespark.cluster.search import ROUGH, Search
from minespark.jit import kernel
from minespark.vectors.directions import unit

GRID = np.float32(2048)
MOST_JOINED = 12  # clusters of one vector
ROUNDS = 4  # of Lloyd's. More make the clusters tighter, but the search no quicker.
TILE_VALUES = 1 << 19
SPREAD = 1.5  # standard errors that the trial pairs' recall must have to spare


def _rounded(vectors: np.ndarray) -> np.ndarray:
    return np.rint(vectors.astype(np.float32, copy=False) * GRID)


class Clusters(NamedTuple):
    centers: np.ndarray  # rounded
    margin: float = 0.0

    @classmethod
    def fitted(cls, sample: np.ndarray, count: int, spherical: bool, seed: int) -> "Clusters":
        """k-means, from the first of a shuffled sample.

        For a search, centres that may be shorter than 1 leave a third as many pairs to compare.
        """
        search = Search(sample, np.ones(len(sample)), spherical, seed, 0)
        return cls(_rounded(search.settled(sample[:count].astype(float), ROUGH, ROUNDS).centers))

    def ranked(self, vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each vector's nearest centres within the margin, and their scores. -1 pads the rows.

        A score is minus half the squared distance, plus 1/2.
        """
        places = np.full((len(vectors), MOST_JOINED), -1, np.int32)
        scores = np.full(places.shape, -np.inf, np.float32)
        halves = np.rint(np.square(self.centers).sum(axis=1) / 2)
        step = max(256, TILE_VALUES // len(self.centers))
        for start in range(0, len(vectors), step):
            rows = slice(start, start + step)
            products = _rounded(vectors[rows]) @ self.centers.T
            products -= halves
            bars = products.max(axis=1) - np.float32(self.margin) * GRID**2
            _best(products, bars, places[rows], scores[rows])
        return places, scores / GRID**2

    def for_recall(self, trials: np.ndarray, threshold: float, recall: float) -> "Clusters | None":
        """With the least margin at which pairs at the threshold meet often enough, if any does.

        Each trial vector is paired with a point at that angle from it. The direction is the
        difference of two others, so the pairs differ in the ways that the data does.
        """
        ways = np.roll(trials, 1, axis=0) - np.roll(trials, 2, axis=0)
        ways = unit(ways - trials * (ways * trials).sum(axis=1, keepdims=True))
        twins = unit(threshold * trials + np.sqrt(1 - threshold**2) * ways)
        (own, near), (other, far) = map(self._replace(margin=4).ranked, (trials, twins))
        gaps = np.maximum((near[:, :1] - near)[:, :, None], (far[:, :1] - far)[:, None])
        needed = np.where(own[:, :, None] == other[:, None], gaps, np.inf).min(axis=(1, 2))
        share = min(1, recall + SPREAD * np.sqrt(recall * (1 - recall) / len(trials)))
        margin = float(np.quantile(needed, share, method="higher"))
        return self._replace(margin=margin) if np.isfinite(margin) else None


@kernel
def _best(products: np.ndarray, bars: np.ndarray, places: np.ndarray, scores: np.ndarray) -> None:
    last = places.shape[1] - 1
    for row in range(len(products)):
        for center, score in enumerate(products[row]):
            if score >= bars[row] and score > scores[row, last]:
                at = last
                while at and scores[row, at - 1] < score:
                    places[row, at], scores[row, at] = places[row, at - 1], scores[row, at - 1]
                    at -= 1
                places[row, at], scores[row, at] = center, score
