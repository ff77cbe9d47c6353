"""Recursive prefix filtering, for sets in which even the rarest token is frequent.

A prefix bucket holds the pairs whose first common token group is its key. The same argument splits
it by their second common group, and so on: a set joins the child bucket of each later group that it
can reach while its overlap can still be large enough (the position filter). A bucket is split only
if that saves comparisons. Every similar pair shares a leaf.
"""

from typing import NamedTuple

import numpy as np

from minespark.jit import kernel
from minespark.runtime.keys import encode, order_by_code
from minespark.similarity.prefix_filter import (
    PrefixEntries,
    compute_min_overlap,
    compute_rare_keys,
    estimate_token_order,
    is_in_mid_prefix,
    list_prefix_entries,
    order_sets,
)
from minespark.similarity.sets import Sets

ENTRY_COST = 10  # of a set's entry in a bucket, in comparisons of bitmaps
MAX_LEAF_ENTRIES = 1 << 24  # bounds the memory of one call
MAX_EXPANSION = 128  # leaf entries for each prefix entry
# A bucket this large is split even at a small loss. If two groups nearly always occur together,
# the split by the second saves nothing, but the next split does.
LARGE_BUCKET_PAIRS, MAX_LOSS = 1 << 18, 1.5

# The columns of a node's entries.
SET_INDEX, SIZE, MAX_OVERLAP, SUFFIX_START, SUFFIX_END = range(5)


class Leaves(NamedTuple):
    """Leaf `i` has its mid-prefix sets in segment `2 * i`, and its other sets in `2 * i + 1`.

    Segment `j` is `set_indices[offsets[j]:offsets[j + 1]]`. Two sets of an odd segment need not be
    compared with each other.
    """

    set_indices: np.ndarray
    offsets: np.ndarray

    def count_pairs(self) -> float:
        mid_prefix_counts, other_counts = np.diff(self.offsets).reshape(-1, 2).T
        return float((mid_prefix_counts * ((mid_prefix_counts - 1) / 2 + other_counts)).sum())


def partition_sets(sets: Sets, threshold: float) -> Leaves:
    """Any two sets whose Jaccard similarity reaches `threshold` share a returned leaf."""
    ordered = order_sets(sets, estimate_token_order(sets), threshold)
    codes, first_indices = encode(ordered.rare_tokens)
    first_sets = np.searchsorted(ordered.rare_offsets, first_indices, "right") - 1
    rare_keys = compute_rare_keys(first_sets, np.bincount(codes))[codes]
    entries = list_prefix_entries(ordered, rare_keys, threshold)
    return split_buckets(entries, ordered.sizes, ordered.groups, ordered.weights, threshold)


def split_buckets(
    entries: PrefixEntries,
    sizes: np.ndarray,
    groups: np.ndarray,
    weights: np.ndarray,
    threshold: float,
) -> Leaves:
    """Split the buckets of `entries`, whose suffixes are ranges of `groups` and `weights`."""
    buckets, first_indices = encode(entries.keys)
    order, offsets = order_by_code(buckets, len(first_indices))
    columns = entries.set_indices, sizes[entries.set_indices], *entries[2:]
    rows = np.column_stack(columns).astype(np.int64, copy=False)[order]
    max_expansion = float(np.clip(MAX_LEAF_ENTRIES / max(1, len(rows)), 1, MAX_EXPANSION))
    suffixes = groups.copy(), weights.copy(), int(groups.max(initial=0)) + 1
    return Leaves(*_split_buckets(rows, offsets, *suffixes, threshold, max_expansion))


@kernel
def _split_buckets(
    rows: np.ndarray,
    bucket_offsets: np.ndarray,
    groups: np.ndarray,
    weights: np.ndarray,
    group_count: int,
    threshold: float,
    max_expansion: float,
) -> tuple[np.ndarray, np.ndarray]:
    capacity = int(len(rows) * max_expansion) + 1  # only the pages that are written take memory
    set_indices, offsets = np.empty(capacity, np.int32), np.empty(capacity + 1, np.int64)
    offsets[0] = segment_count = end = 0
    counts, child_groups = np.zeros((group_count, 2), np.int64), np.empty(group_count, np.int64)
    for bucket in range(len(bucket_offsets) - 1):
        stack = [(rows[bucket_offsets[bucket] : bucket_offsets[bucket + 1]], max_expansion)]
        while stack:
            node, expansion = stack.pop()
            node, mid_prefix_count, min_size = _filter_entries(node, threshold)
            if len(node) < 2:
                continue
            pair_count = _count_pairs(mid_prefix_count, len(node))
            if pair_count > 2 * ENTRY_COST * len(node):
                children, child_offsets = _split_node(
                    node,
                    groups,
                    weights,
                    threshold,
                    min_size,
                    pair_count,
                    expansion * len(node),
                    counts,
                    child_groups,
                )
                if len(child_offsets):
                    expansion *= len(node) / max(1, len(children))
                    for child in range(len(child_offsets) - 1):
                        child_node = children[child_offsets[child] : child_offsets[child + 1]]
                        stack.append((child_node, expansion))
                    continue
            for mid_prefix in (True, False):
                for row in range(len(node)):
                    size, max_overlap = node[row, SIZE], node[row, MAX_OVERLAP]
                    if is_in_mid_prefix(max_overlap, size, threshold) == mid_prefix:
                        set_indices[end] = node[row, SET_INDEX]
                        end += 1
                segment_count += 1
                offsets[segment_count] = end
    return set_indices[:end], offsets[: segment_count + 1]


@kernel
def _count_pairs(mid_prefix_count: int, entry_count: int) -> float:
    return mid_prefix_count * (entry_count - (mid_prefix_count + 1) / 2)


@kernel
def _compute_entry_min_overlap(size: int, min_size: int, threshold: float) -> float:
    """The overlap that a set needs with any set of at least `min_size` (the length filter)."""
    return float(compute_min_overlap(size, max(min_size, threshold * size), threshold))


@kernel
def _filter_entries(node: np.ndarray, threshold: float) -> tuple[np.ndarray, int, int]:
    """Drop, in place, the entries that can match no mid-prefix entry.

    Returns the rest, and the number and the smallest size of the mid-prefix entries.
    """
    mid_prefix_count, min_size = 0, 1 << 62
    for row in range(len(node)):
        if is_in_mid_prefix(node[row, MAX_OVERLAP], node[row, SIZE], threshold):
            mid_prefix_count += 1
            min_size = min(min_size, node[row, SIZE])
    row_count = 0
    for row in range(len(node)):
        min_overlap = _compute_entry_min_overlap(node[row, SIZE], min_size, threshold)
        if node[row, MAX_OVERLAP] >= min_overlap:
            for column in range(SUFFIX_END + 1):
                node[row_count, column] = node[row, column]
            row_count += 1
    return node[:row_count], mid_prefix_count, min_size


@kernel
def _split_node(
    node: np.ndarray,
    groups: np.ndarray,
    weights: np.ndarray,
    threshold: float,
    min_size: int,
    pair_count: float,
    max_entry_count: float,
    counts: np.ndarray,
    child_groups: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the children's entries and their offsets, or no offsets if `node` stays a leaf.

    `counts` and `child_groups` are buffers with a row for each group. `counts` is left zeroed.
    """
    child_count, entry_count, can_split = 0, 0, True
    for row in range(len(node)):
        size, max_overlap = node[row, SIZE], node[row, MAX_OVERLAP]
        min_overlap = _compute_entry_min_overlap(size, min_size, threshold)
        index = node[row, SUFFIX_START]
        while max_overlap >= min_overlap and index < node[row, SUFFIX_END]:
            group = groups[index]
            if not counts[group, 0]:
                child_groups[child_count] = group
                child_count += 1
            counts[group, 0] += 1
            counts[group, 1] += is_in_mid_prefix(max_overlap, size, threshold)
            max_overlap -= weights[index]
            index += 1
            entry_count += 1
        # A set whose suffix ends first may match without sharing any group of that suffix.
        if max_overlap >= min_overlap or entry_count > max_entry_count:
            can_split = False
            break

    cost = float(ENTRY_COST * entry_count)
    for group in child_groups[:child_count]:
        cost += _count_pairs(counts[group, 1], counts[group, 0])
    can_split &= cost < pair_count * (MAX_LOSS if pair_count > LARGE_BUCKET_PAIRS else 1.0)
    children = np.empty((entry_count if can_split else 0, SUFFIX_END + 1), np.int64)
    offsets = np.zeros(child_count + 1 if can_split else 0, np.int64)
    if can_split:
        for child in range(child_count):  # the count becomes the child's next free row
            offsets[child + 1] = offsets[child] + counts[child_groups[child], 0]
            counts[child_groups[child], 0] = offsets[child]
        for row in range(len(node)):
            size, max_overlap = node[row, SIZE], node[row, MAX_OVERLAP]
            min_overlap = _compute_entry_min_overlap(size, min_size, threshold)
            index = node[row, SUFFIX_START]
            while max_overlap >= min_overlap:
                target = counts[groups[index], 0]
                counts[groups[index], 0] += 1
                children[target, SET_INDEX], children[target, SIZE] = node[row, SET_INDEX], size
                children[target, MAX_OVERLAP] = max_overlap
                children[target, SUFFIX_START] = index + 1
                children[target, SUFFIX_END] = node[row, SUFFIX_END]
                max_overlap -= weights[index]
                index += 1
    for group in child_groups[:child_count]:
        counts[group, 0] = counts[group, 1] = 0
    return children, offsets
