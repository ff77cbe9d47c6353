"""The sweep: take sets in order, and keep each unless an earlier kept one is similar enough.

A set is compared with the kept sets of its buckets, so each of a million near-duplicates has one
candidate. A skewed bucket, such as that of a template, can hold many kept sets. Its candidates come
from exact filters instead, which change the cost and never the result.
"""

from typing import NamedTuple

import numpy as np

from minespark.jit import kernel
from minespark.runtime.keys import code_offsets, encode, index_of, order_by_code
from minespark.similarity.bitmaps import (
    FOLDED_WORD_COUNT,
    count_different_bits,
    fill_bitmap,
    fold_bitmap,
)
from minespark.similarity.prefix_tree import partition_sets
from minespark.similarity.sets import Sets, jaccard, most_apart

BITMAP_WORD_COUNT = 32
MIN_BITMAP_CANDIDATES = 4  # below this, computing bitmaps costs more than they save
FILTER_COST_PER_TOKEN = 5  # of building the prefix tree, in candidates


class Memberships(NamedTuple):
    """Set `owners[i]` belongs to bucket `keys[i]`."""

    keys: np.ndarray
    owners: np.ndarray

    def where(self, mask: np.ndarray) -> "Memberships":
        return Memberships(self.keys[mask], self.owners[mask])

    def followed_by(self, other: "Memberships") -> "Memberships":
        return Memberships(*map(np.concatenate, zip(self, other, strict=True)))


class Swept(NamedTuple):
    match: np.ndarray  # the earliest kept set that shares a bucket and is similar enough, or -1
    similarity: np.ndarray
    comparison_count: int  # candidates read from the buckets, with repeats


class _Adjacency(NamedTuple):
    """Set `i` has `values[offsets[i]:offsets[i + 1]]`."""

    values: np.ndarray
    offsets: np.ndarray


def sweep(
    sets: Sets,
    members: Memberships,
    threshold: float,
    max_bucket_size: int,
    settled: np.ndarray | None = None,
    indexed_count: int | None = None,
) -> Swept:
    """Sweep the sets in order. Those marked as `settled` are known to be kept.

    Buckets of more than `max_bucket_size` sets are filtered, if that is estimated to be faster.
    With `indexed_count`, sets are compared with only that many leading sets.
    """
    settled = np.zeros(sets.size, bool) if settled is None else settled
    indexed_count = sets.size if indexed_count is None else indexed_count
    codes, owners = encode(members.keys)[0], members.owners
    buckets = _group_by_set(codes, owners, sets.size)
    is_skewed = np.bincount(codes)[codes] > max_bucket_size
    postings = _Adjacency(2 * buckets.values, buckets.offsets)
    if is_skewed.any():
        skewed = Memberships(codes, owners).where(is_skewed)
        if leaves := _filter_skewed_buckets(sets, skewed, threshold, settled, indexed_count):
            first_leaf_list = 2 * (codes.max() + 1)
            postings = _group_by_set(
                np.append(2 * codes[~is_skewed], first_leaf_list + leaves.keys),
                np.append(owners[~is_skewed], leaves.owners),
                sets.size,
            )
    return Swept(*_sweep(sets, buckets, postings, threshold, settled, indexed_count))


def _group_by_set(values: np.ndarray, set_indices: np.ndarray, set_count: int) -> _Adjacency:
    order, offsets = order_by_code(set_indices, set_count)
    return _Adjacency(values[order], offsets)


def _filter_skewed_buckets(
    sets: Sets, skewed: Memberships, threshold: float, settled: np.ndarray, indexed_count: int
) -> Memberships | None:
    """Return the leaf segments that replace the `skewed` buckets, or None if they save nothing."""
    indexed_sizes = np.bincount(skewed.keys, skewed.owners < indexed_count)
    probing_sizes = np.bincount(skewed.keys, ~settled[skewed.owners])
    pair_count = (indexed_sizes * probing_sizes).sum() / (2 if indexed_count == sets.size else 1)
    indices = np.flatnonzero(np.bincount(skewed.owners))
    if pair_count < FILTER_COST_PER_TOKEN * np.diff(sets.offsets)[indices].sum():
        return None
    leaves = partition_sets(sets if len(indices) == sets.size else sets.take(indices), threshold)
    if leaves.count_pairs() > pair_count:
        return None
    segments = np.repeat(np.arange(len(leaves.offsets) - 1), np.diff(leaves.offsets))
    return Memberships(segments, indices[leaves.set_indices])


@kernel
def _sweep(
    sets: Sets,
    buckets: _Adjacency,
    postings: _Adjacency,
    threshold: float,
    settled: np.ndarray,
    indexed_count: int,
) -> tuple[np.ndarray, np.ndarray, int]:
    """`postings` has the posting lists that each set joins if it is kept.

    Lists are paired as the segments of `Leaves` are: a set of an even list probes both lists of the
    pair, and a set of an odd list probes the even one.
    """
    set_count, comparison_count = len(settled), 0
    match, similarity = np.full(set_count, -1), np.zeros(set_count)
    starts = code_offsets(postings.values, postings.values.max() + 2 if len(postings.values) else 0)
    ends, kept_sets = starts.copy(), np.empty(starts[-1], np.int32)

    last_probe, candidates = np.full(set_count, -1, np.int32), np.empty(set_count, np.int32)
    last_member = np.full(len(buckets.values), -1, np.int32)
    bitmaps = np.empty((set_count, BITMAP_WORD_COUNT), np.uint64)
    folded = np.empty((set_count, FOLDED_WORD_COUNT), np.uint64)
    has_bitmap = np.zeros(set_count, np.bool_)
    for item in range(set_count):
        own_lists = postings.values[postings.offsets[item] : postings.offsets[item + 1]]
        if not settled[item]:
            count = 0
            for own_list in own_lists:
                for probed_list in range(own_list & ~1, (own_list ^ 1) + 1):
                    comparison_count += ends[probed_list] - starts[probed_list]
                    for index in range(starts[probed_list], ends[probed_list]):
                        other = kept_sets[index]
                        if last_probe[other] != item:
                            last_probe[other], candidates[count] = item, other
                            count += 1
            if count >= MIN_BITMAP_CANDIDATES:
                count = _filter_by_bitmap(
                    sets, item, candidates[:count], bitmaps, folded, has_bitmap, threshold
                )
            if count:
                count = _filter_by_bucket(buckets, item, candidates[:count], last_member)
            if count:
                match[item], similarity[item] = _earliest(sets, item, candidates[:count], threshold)
        if item < indexed_count and match[item] < 0:
            for own_list in own_lists:
                kept_sets[ends[own_list]] = item
                ends[own_list] += 1
    return match, similarity, comparison_count


@kernel
def _filter_by_bitmap(
    sets: Sets,
    item: int,
    candidates: np.ndarray,
    bitmaps: np.ndarray,
    folded: np.ndarray,
    has_bitmap: np.ndarray,
    threshold: float,
) -> int:
    """Move to the front the candidates that pass the bitmap filter, and count them."""
    values, offsets = sets
    for index in range(-1, len(candidates)):
        other = item if index < 0 else candidates[index]
        if not has_bitmap[other]:
            fill_bitmap(values[offsets[other] : offsets[other + 1]], bitmaps[other])
            fold_bitmap(bitmaps[other], folded[other])
            has_bitmap[other] = True
    size, count = offsets[item + 1] - offsets[item], 0
    for other in candidates:
        max_distance = most_apart(size, offsets[other + 1] - offsets[other], threshold)
        if (
            count_different_bits(folded, item, other, FOLDED_WORD_COUNT) <= max_distance
            and count_different_bits(bitmaps, item, other, BITMAP_WORD_COUNT) <= max_distance
        ):
            candidates[count] = other
            count += 1
    return count


@kernel
def _filter_by_bucket(
    buckets: _Adjacency, item: int, candidates: np.ndarray, last_member: np.ndarray
) -> int:
    """Move to the front the candidates that share a bucket with `item`, and count them.

    A leaf can also hold similar pairs that share none. Matching those would make the result depend
    on which buckets were filtered.
    """
    codes, offsets = buckets
    for code in codes[offsets[item] : offsets[item + 1]]:
        last_member[code] = item
    count = 0
    for other in candidates:
        for index in range(offsets[other], offsets[other + 1]):
            if last_member[codes[index]] == item:
                candidates[count] = other
                count += 1
                break
    return count


@kernel
def _earliest(sets: Sets, item: int, candidates: np.ndarray, threshold: float) -> tuple[int, float]:
    values, offsets = sets
    own = values[offsets[item] : offsets[item + 1]]
    slots, shift = index_of(own)
    best, best_similarity = -1, 0.0
    for other in candidates:
        if best < 0 or other < best:
            similarity = jaccard(
                own, slots, shift, values[offsets[other] : offsets[other + 1]], threshold
            )
            if similarity >= threshold:
                best, best_similarity = other, similarity
    return best, best_similarity
