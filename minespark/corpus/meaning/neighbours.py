"""Within a cluster, each document's earliest similar ones, and the fates that follow from them.

A document stays unless an earlier *kept* one is similar. Listing every similar pair would be
quadratic in a crowd, so a list stops after a few, at its *horizon*. Nearly always one of those few
is kept. If all are removed, the document waits for a longer list.
"""

import numpy as np

from minespark.jit import kernel
from minespark.similarity.screening import distances
from minespark.vectors.nearest import ROUNDING

TILE, STRETCH = 256, 32
KEPT, REMOVED, WAITING = range(3)


def earlier_neighbours(
    vectors: np.ndarray, groups: np.ndarray, asking: np.ndarray, threshold: float, most: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Rows of an asking vector, an earlier one and their cosine. NaN marks a horizon."""
    bar = np.float32(threshold - 2 * (vectors.shape[1] + 8) * ROUNDING)
    parts, counts = [np.empty((0, 2), np.int64)], np.zeros(len(vectors), np.int64)
    for top in range(0, len(asking), TILE):
        rows = asking[top : top + TILE]
        own, side = vectors[rows], 0
        while len(rows) and side < rows[-1]:
            end = min(side + 4 * TILE, rows[-1])
            parts.append(_above(own @ vectors[side:end].T, bar, rows, side, groups, counts, most))
            if not (wanting := counts[rows] < most).all():
                rows, own = rows[wanting], own[wanting]
            side = end
    i, j = np.concatenate(parts).T
    cosines, last = (
        1 - distances("cosine", vectors, vectors, i, j),
        np.zeros(len(vectors), np.int64),
    )
    np.maximum.at(last, i, j)
    real, full = cosines >= threshold, np.flatnonzero(counts == most)
    return (
        np.append(i[real], full),
        np.append(j[real], last[full]),
        np.append(cosines[real], np.full(len(full), np.nan)),
    )


@kernel
def _above(
    products: np.ndarray,
    bar: np.float32,
    rows: np.ndarray,
    side: int,
    groups: np.ndarray,
    counts: np.ndarray,
    most: int,
) -> np.ndarray:
    pairs, found = np.empty((len(rows) * min(most, products.shape[1]), 2), np.int64), 0
    for at, row in enumerate(rows):
        line = products[at, : max(0, row - side)]
        for start in range(0, len(line), STRETCH):
            some, seen = line[start : start + STRETCH], 0
            for step in range(len(some)):  # with no early exit, this is vector instructions
                seen += some[step] >= bar
            for step in range(len(some) if seen else 0):
                other = side + start + step
                if some[step] >= bar and counts[row] < most and groups[other] == groups[row]:
                    pairs[found, 0], pairs[found, 1] = row, other
                    counts[row], found = counts[row] + 1, found + 1
    return pairs[:found].copy()


@kernel
def follow(
    starts: np.ndarray, others: np.ndarray, horizons: np.ndarray, fates: np.ndarray
) -> tuple[np.ndarray, int]:
    """Decide waiting documents in order. Return the rows that still matter, and how many waited.

    Document `i` has the sorted rows from `starts[i]`, and its fate is `fates[i]`. A row names
    an earlier document's place in `fates`. A removed document is left with one row, its survivor.
    """
    needed, waiting = np.zeros(len(others), np.bool_), 0
    for doc in range(len(starts) - 1):
        row, end = starts[doc], starts[doc + 1]
        if fates[doc] == WAITING:
            while row < end and not horizons[row] and fates[others[row]] == REMOVED:
                row += 1
            if row == end:
                fates[doc] = KEPT
            elif not horizons[row] and fates[others[row]] == KEPT:
                fates[doc] = REMOVED
        needed[row : end if fates[doc] == WAITING else min(row + 1, end)] = True
        waiting += fates[doc] == WAITING
    return needed, waiting
