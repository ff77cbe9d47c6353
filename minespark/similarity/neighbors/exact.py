"""Each query's nearest rows so far, and the exact search that fills them."""

from typing import NamedTuple

import numpy as np

from minespark.jit import kernel
from minespark.similarity.screening import distances, screened

QUERIES_AT_ONCE = 4096


class Nearest(NamedTuple):
    """A row for each query, nearest first, and of equals the earliest. A vacancy is inf and -1."""

    distances: np.ndarray
    places: np.ndarray

    @classmethod
    def empty(cls, queries: int, count: int) -> "Nearest":
        return cls(np.full((queries, count), np.inf), np.full((queries, count), -1))

    def offer(self, queries: np.ndarray, places: np.ndarray, found: np.ndarray) -> None:
        _offer(self.distances, self.places, queries, places, found)


@kernel
def _offer(
    best: np.ndarray, held: np.ndarray, queries: np.ndarray, places: np.ndarray, found: np.ndarray
) -> None:
    for pair in range(len(queries)):
        query, place, distance, at = queries[pair], places[pair], found[pair], best.shape[1]
        while at and (distance, place) < (best[query, at - 1], held[query, at - 1]):
            at -= 1
            if at + 1 < best.shape[1]:
                best[query, at + 1], held[query, at + 1] = best[query, at], held[query, at]
        if at < best.shape[1]:
            best[query, at], held[query, at] = distance, place


def exact_search(metric: str, queries: np.ndarray, rows: np.ndarray, count: int) -> Nearest:
    """By blocked matrix products. Only rows that may beat a query's worst are measured directly."""
    result = Nearest.empty(len(queries), count)
    for start in range(0, len(queries), QUERIES_AT_ONCE):
        some = queries[start : start + QUERIES_AT_ONCE]
        best = Nearest(*(part[start : start + QUERIES_AT_ONCE] for part in result))
        for i, j in screened(metric, some, rows, best.distances[:, -1]):
            best.offer(i, j, distances(metric, some, rows, i, j))
    return result
