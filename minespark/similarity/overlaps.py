"""Exact Jaccard similarities of many pairs of sets."""

from collections.abc import Iterator

import numpy as np

from minespark.jit import kernel
from minespark.runtime.keys import KeyIndex, encode, index_of, order_by_code
from minespark.similarity.sets import Sets, jaccard

INDEXED_SETS, INDEXED_VALUES, PAIRS_AT_ONCE = 1 << 13, 1 << 20, 1 << 22


@kernel
def similarities(
    left: Sets, right: Sets, i: np.ndarray, j: np.ndarray, threshold: float
) -> np.ndarray:
    """Of each `left[i]` and `right[j]`, or 0 if under the threshold. Quickest if `i` is sorted."""
    result, start = np.empty(len(i)), 0
    while start < len(i):
        own = left.values[left.offsets[i[start]] : left.offsets[i[start] + 1]]
        slots, shift = index_of(own)
        pair = start
        while pair < len(i) and i[pair] == i[start]:
            other = right.values[right.offsets[j[pair]] : right.offsets[j[pair] + 1]]
            result[pair] = jaccard(own, slots, shift, other, threshold) if len(own) else 0
            pair += 1
        start = pair
    return result


def overlapping(
    left: Sets, right: Sets, threshold: float, later: bool
) -> Iterator[tuple[np.ndarray, ...]]:
    """The pairs that reach a threshold above 0, and their similarities, by an inverted index."""
    side = 0
    while side < right.size:
        fitting = np.searchsorted(right.offsets, right.offsets[side] + INDEXED_VALUES)
        others = right.part(side, min(max(side + 1, int(fitting)), side + INDEXED_SETS))
        codes, firsts = encode(others.values)
        order, starts = order_by_code(codes, len(firsts))
        sizes, index = np.diff(others.offsets), KeyIndex(others.values[firsts])
        holders = np.repeat(np.arange(others.size, dtype=np.uint16), sizes)[order]
        step = PAIRS_AT_ONCE // others.size
        for top in range(0, side + others.size if later else left.size, step):
            some = left.part(top, top + step)
            found = index.find(some.values), some.offsets
            i, j, scores = _count(
                *found, starts, holders, sizes, threshold, top - side if later else -left.size
            )
            yield i + top, j + side, scores
        side += others.size


@kernel
def _count(
    codes: np.ndarray,
    offsets: np.ndarray,
    starts: np.ndarray,
    holders: np.ndarray,
    sizes: np.ndarray,
    threshold: float,
    lead: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Only pairs with j > i + lead."""
    most, count = (len(offsets) - 1) * len(sizes), 0
    i, j, scores = np.empty(most, np.int64), np.empty(most, np.int64), np.empty(most)
    shared, met = np.zeros(len(sizes), np.int32), np.empty(len(sizes) + 1, np.uint16)
    for row in range(len(offsets) - 1):
        found = 0
        for code in codes[offsets[row] : offsets[row + 1]]:
            if code >= 0:
                for other in holders[starts[code] : starts[code + 1]]:
                    met[found] = other
                    found += shared[other] == 0
                    shared[other] += 1
        for other in met[:found]:
            common, shared[other] = shared[other], 0
            score = common / (offsets[row + 1] - offsets[row] + sizes[other] - common)
            if score >= threshold and other > row + lead:
                i[count], j[count], scores[count] = row, other, score
                count += 1
    return i[:count].copy(), j[:count].copy(), scores[:count].copy()
