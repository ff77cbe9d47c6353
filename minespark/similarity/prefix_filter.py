"""The prefix filter (Chaudhuri, Ganti and Kaushik, 2006), with tokens ordered by a sample.

Sort each set's tokens in one global order. Two similar sets overlap so much that their first common
token is in a short prefix of each, so it can serve as a bucket key. Any order is exact, and rarest
first gives the smallest buckets.

Tokens that occur together, such as the shingles of a template or of one field's value, form a
token group. A set lists a group once, weighted by its number of tokens in the group. Any grouping
is exact too: a set that lacks a group lacks each of its tokens.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import uint64 as u64

from minespark.hashing.mix import mix64
from minespark.jit import kernel
from minespark.runtime.keys import encode, index_of, slot_of
from minespark.similarity.sets import Sets

MAX_SAMPLE_TOKENS = 1 << 19
MIN_FREQUENCY = 3  # a token in fewer sampled sets is rare, and in no group
# Tokens are grouped if the first sampled sets that hold them are the same. More sets would let
# an occasional edit split a group, and fewer would merge unrelated tokens.
GROUPING_SET_COUNT = 6
ROUNDING_TOLERANCE = 1e-3  # in tokens, so that a pair exactly at the threshold passes each filter


class TokenOrder(NamedTuple):
    """The frequent tokens and their groups, which are numbered from the rarest.

    All other tokens are rare. They come before every group, in the order of their values.
    """

    tokens: np.ndarray
    groups: np.ndarray
    group_count: int


class OrderedSets(NamedTuple):
    """Each set's groups in ascending order, and the rare tokens that are in its prefix."""

    sizes: np.ndarray
    groups: np.ndarray
    weights: np.ndarray
    group_offsets: np.ndarray
    rare_tokens: np.ndarray
    rare_offsets: np.ndarray


class PrefixEntries(NamedTuple):
    """One entry for each bucket key in each set's prefix."""

    keys: np.ndarray  # a group's number, or a negative number for rare tokens
    set_indices: np.ndarray
    max_overlaps: np.ndarray  # with a set that shares none of the tokens before the key
    suffix_starts: np.ndarray  # the range of the set's groups after the key; empty for a rare key
    suffix_ends: np.ndarray


@kernel
def compute_min_overlap(size: Any, other_size: Any, threshold: float) -> Any:
    """The overlap that sets of these sizes need to reach `threshold`. It errs downwards."""
    return (size + other_size) * (threshold / (1 + threshold)) - ROUNDING_TOLERANCE


@kernel
def is_in_mid_prefix(max_overlap: Any, size: Any, threshold: float) -> Any:
    """Whether an entry can match a set at least as large as its own (Xiao et al., 2008).

    In a similar pair, this holds for the smaller set's entry of the first common token.
    """
    return max_overlap >= compute_min_overlap(size, size, threshold)


def estimate_token_order(sets: Sets) -> TokenOrder:
    """Order and group the tokens of a random sample of `sets`, of at most MAX_SAMPLE_TOKENS."""
    indices = np.random.default_rng(0).permutation(sets.size)
    sizes = np.diff(sets.offsets)[indices]
    indices, sizes = (column[sizes <= MAX_SAMPLE_TOKENS // 8] for column in (indices, sizes))
    sample = sets.take(indices[np.cumsum(sizes) <= MAX_SAMPLE_TOKENS])
    codes, first_indices = encode(sample.values)
    frequencies, fingerprints = _summarize_postings(codes, sample.offsets, len(first_indices))
    frequent = np.flatnonzero(frequencies >= MIN_FREQUENCY)
    frequent = frequent[np.argsort(frequencies[frequent], kind="stable")]
    groups, first_members = encode(fingerprints[frequent])
    return TokenOrder(sample.values[first_indices[frequent]], groups, len(first_members))


@kernel
def _summarize_postings(
    codes: np.ndarray, offsets: np.ndarray, token_count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return each token's frequency, and a hash of the first sets that hold it."""
    frequencies, fingerprints = np.zeros(token_count, np.int64), np.zeros(token_count, np.uint64)
    for set_index in range(len(offsets) - 1):
        set_hash = mix64(u64(set_index + 1))
        for code in codes[offsets[set_index] : offsets[set_index + 1]]:
            frequencies[code] += 1
            if frequencies[code] <= GROUPING_SET_COUNT:
                fingerprints[code] += set_hash
    return frequencies, fingerprints


def order_sets(sets: Sets, order: TokenOrder, threshold: float) -> OrderedSets:
    arrays = _order_sets(sets, order.tokens.copy(), order.groups.copy(), threshold)
    return OrderedSets(np.diff(sets.offsets), *arrays)


@kernel
def _order_sets(
    sets: Sets, tokens: np.ndarray, token_groups: np.ndarray, threshold: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    values, offsets = sets
    slots, shift = index_of(tokens)
    # Only the pages that are written take memory.
    groups, weights = np.empty(len(values), np.int32), np.empty(len(values), np.int32)
    rare_tokens = np.empty(len(values), np.uint64)
    group_offsets, rare_offsets = np.zeros(len(offsets), np.int64), np.zeros(len(offsets), np.int64)
    group_weights = np.zeros(len(tokens), np.int32)
    for set_index in range(len(offsets) - 1):
        group_start = group_end = group_offsets[set_index]
        rare_start = rare_end = rare_offsets[set_index]
        for token in values[offsets[set_index] : offsets[set_index + 1]]:
            slot_value = slots[slot_of(slots, shift, tokens, token)]
            if slot_value:
                group = token_groups[slot_value - u64(1)]
                if not group_weights[group]:
                    groups[group_end] = group
                    group_end += 1
                group_weights[group] += 1
            else:
                rare_tokens[rare_end] = token
                rare_end += 1
        groups[group_start:group_end].sort()
        for index in range(group_start, group_end):
            weights[index], group_weights[groups[index]] = group_weights[groups[index]], 0
        rare_tokens[rare_start:rare_end].sort()
        size = offsets[set_index + 1] - offsets[set_index]
        prefix_length = int(size - compute_min_overlap(size, threshold * size, threshold)) + 1
        group_offsets[set_index + 1] = group_end
        rare_offsets[set_index + 1] = min(rare_end, rare_start + prefix_length)
    end = group_offsets[-1]
    return groups[:end], weights[:end], group_offsets, rare_tokens[: rare_offsets[-1]], rare_offsets


def compute_rare_keys(first_sets: np.ndarray, set_counts: np.ndarray) -> np.ndarray:
    """Return each rare token's bucket key, or 0 if it is in only one prefix.

    `set_counts` prefixes hold the token, and `first_sets` is the first of them. Tokens that agree
    on both share a key, so that a shared passage makes one bucket and not one for each shingle.
    """
    keys = ~(first_sets.astype(np.int64) << 8 | np.minimum(set_counts, 255))
    return np.where(set_counts > 1, keys, 0)


def list_prefix_entries(
    ordered: OrderedSets, rare_keys: np.ndarray, threshold: float
) -> PrefixEntries:
    """`rare_keys` has a value from `compute_rare_keys` for each of `ordered.rare_tokens`."""
    sizes, rare_indices = ordered.sizes, np.flatnonzero(rare_keys)
    rare_sets = np.searchsorted(ordered.rare_offsets, rare_indices, "right") - 1
    first_indices = encode(rare_sets, rare_keys[rare_indices])[1]
    rare_indices, rare_sets = rare_indices[first_indices], rare_sets[first_indices]
    rare_overlaps = sizes[rare_sets] - (rare_indices - ordered.rare_offsets[rare_sets])
    no_suffix = np.zeros(len(rare_sets), np.int64)
    rare = rare_keys[rare_indices], rare_sets, rare_overlaps, no_suffix, no_suffix

    group_sets = np.repeat(np.arange(len(sizes)), np.diff(ordered.group_offsets))
    ends = ordered.group_offsets[1:][group_sets]
    total_weights = np.append(0, np.cumsum(ordered.weights, dtype=np.int64))
    overlaps = total_weights[ends] - total_weights[:-1]
    min_overlaps = compute_min_overlap(sizes, threshold * sizes, threshold)
    indices = np.flatnonzero(overlaps >= min_overlaps[group_sets])
    frequent = (
        ordered.groups[indices].astype(np.int64),
        group_sets[indices],
        overlaps[indices],
        indices + 1,
        ends[indices],
    )
    return PrefixEntries(*map(np.concatenate, zip(rare, frequent, strict=True)))
