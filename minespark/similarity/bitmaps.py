"""The bitmap filter (Sandes, Teodoro and Melo), which never rejects a similar pair.

Each token flips one bit of its set's bitmap, so two sets differ in at least as many tokens as their
bitmaps do in bits. The tokens of a shared template cancel out.
"""

import numpy as np
from numpy import uint64 as u64

from minespark.graph.union_find import find_root
from minespark.hashing.mix import ones
from minespark.jit import kernel
from minespark.runtime.keys import GOLDEN
from minespark.similarity.prefix_tree import Leaves
from minespark.similarity.sets import Sets, most_apart

# A bitmap is folded to this many words for a first test, which suffices for most short sets.
FOLDED_WORD_COUNT = 4


@kernel
def fill_bitmap(tokens: np.ndarray, bitmap: np.ndarray) -> None:
    """The length of `bitmap` must be a power of two."""
    bitmap[:] = 0
    for token in tokens:
        bit = (token * GOLDEN) >> u64(40)
        bitmap[(bit >> u64(6)) & u64(len(bitmap) - 1)] ^= u64(1) << (bit & u64(63))


@kernel
def compute_bitmaps(sets: Sets, word_count: int) -> np.ndarray:
    values, offsets = sets
    bitmaps = np.empty((len(offsets) - 1, word_count), np.uint64)
    for index in range(len(bitmaps)):
        fill_bitmap(values[offsets[index] : offsets[index + 1]], bitmaps[index])
    return bitmaps


@kernel
def fold_bitmap(bitmap: np.ndarray, folded: np.ndarray) -> None:
    folded[:] = 0
    for word in range(len(bitmap)):
        folded[word % FOLDED_WORD_COUNT] ^= bitmap[word]


@kernel
def count_different_bits(bitmaps: np.ndarray, row: int, other_row: int, word_count: int) -> int:
    total = u64(0)
    for word in range(word_count):
        total += ones(bitmaps[u64(row), word] ^ bitmaps[u64(other_row), word])
    return int(np.int64(total))


@kernel
def link_leaves(
    leaves: Leaves, sizes: np.ndarray, bitmaps: np.ndarray, threshold: float
) -> np.ndarray:
    """Label each set with its connected component, of pairs in a leaf that pass the bitmap filter.

    Cost: quadratic in a leaf's size, except that consecutive sets that are already in the current
    set's component are skipped in one step. A family of near-duplicates is therefore linear.
    """
    set_indices, offsets = leaves
    parents = np.arange(len(sizes))
    all_folded = np.empty((len(sizes), FOLDED_WORD_COUNT), np.uint64)
    for index in range(len(sizes)):
        fold_bitmap(bitmaps[index], all_folded[index])
    folded, leaf_sizes = np.empty_like(all_folded), np.empty(len(sizes), np.int64)
    run_ends = np.empty(len(sizes), np.int64)
    for segment in range(0, len(offsets) - 1, 2):
        members = set_indices[offsets[segment] : offsets[segment + 2]]
        mid_prefix_count = offsets[segment + 1] - offsets[segment]
        for row in range(len(members)):
            index = int(np.int64(members[row]))
            size = leaf_sizes[row] = sizes[index]
            run_ends[row] = row + 1
            for word in range(FOLDED_WORD_COUNT):
                folded[row, word] = all_folded[index, word]
            other_row, end = 0, min(row, mid_prefix_count)
            while other_row < end:
                next_row = other_row + 1
                max_distance = most_apart(size, leaf_sizes[u64(other_row)], threshold)
                if count_different_bits(folded, row, other_row, FOLDED_WORD_COUNT) <= max_distance:
                    other = int(np.int64(members[other_row]))
                    root, other_root = find_root(parents, index), find_root(parents, other)
                    if root == other_root or (
                        count_different_bits(bitmaps, index, other, bitmaps.shape[1])
                        <= max_distance
                    ):
                        parents[root] = other_root
                        next_row = run_ends[other_row]
                        while next_row < end and (
                            find_root(parents, np.int64(members[next_row])) == other_root
                        ):
                            next_row = run_ends[next_row]
                        run_ends[other_row] = next_row
                other_row = next_row
    for index in range(len(parents)):
        parents[index] = find_root(parents, index)
    return parents
