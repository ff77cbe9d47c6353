"""The algorithm of KLL (Karnin, Lang and Liberty, 2016): a stack of sorted levels.

An item of level h has weight 2^h. Compacting a level moves either its even or its odd items up one
level, which changes any rank by at most 2^h, and by 0 on average. Capacities shrink by 2/3 for each
level below the top, and a level is compacted only while the whole sketch is over capacity. Those
capacities are Apache DataSketches', because its byte format depends on them.

Random bits are a hash of the item count and the items, so equal updates give equal sketches.
A fixed seed alone would give every partition the same bits, and their errors would add up.
"""

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy import uint64 as u64

from minespark.hashing.mix import mix64
from minespark.jit import kernel
from minespark.runtime.arrays import frozen
from minespark.runtime.keys import GOLDEN

MIN_LEVEL_CAPACITY = 8
MAX_LEVEL_COUNT = 61  # DataSketches' limit
MAX_SHRINKING_DEPTH = 23  # 65,535 * (2/3)^23 is below MIN_LEVEL_CAPACITY
K_VALUES = range(MIN_LEVEL_CAPACITY, 65536)
MAX_COUNT = 2**62  # of values, which keeps the level count within its limit


class KllState(NamedTuple):
    """Level h is `items[offsets[h] : offsets[h + 1]]`, and is sorted. No state is ever modified."""

    items: np.ndarray
    offsets: np.ndarray
    value_count: int
    minimum: float
    maximum: float
    min_k: int = K_VALUES[-1]  # of the sketches merged into it: a smaller k has a larger error


EMPTY_STATE = KllState(np.empty(0), np.array([0, 0]), 0, math.inf, -math.inf)


def create_exact_state(sorted_values: np.ndarray) -> KllState:
    """Return the state that holds all of `sorted_values`, at least one, at level 0."""
    count, extrema = len(sorted_values), (sorted_values.item(0), sorted_values.item(-1))
    return KllState(sorted_values, np.array([0, count]), count, *extrema)


def add_values(state: KllState, values: np.ndarray, k: int) -> KllState:
    """Return `state` with at least one more value. Cost: a sort of `values`, or of a sample."""
    total_count = state.value_count + len(values)
    if not (level := _choose_sampling_level(k, total_count) if total_count > k else 0):
        return merge_states(state, create_exact_state(_sort_values(values)), k)
    sample = _sample_values(frozen(values), level, total_count)
    remainder = values[len(sample) << level :]
    items = np.concatenate([_sort_values(remainder), _sort_values(sample)])
    offsets = np.array([0, *[len(remainder)] * level, len(items)])
    batch = KllState(items, offsets, len(values), float(values.min()), float(values.max()))
    return merge_states(state, batch, k)


def _sort_values(values: np.ndarray) -> np.ndarray:
    """Return a sorted copy. Times and counters often arrive sorted, which numpy does not check."""
    values = values.copy()
    if not _is_sorted(values):
        values.sort()
    return values


def merge_states(left: KllState, right: KllState, k: int) -> KllState:
    if not left.value_count and len(right.items) <= k:
        return right
    count = left.value_count + right.value_count
    return KllState(
        *_merge_levels(left.items, left.offsets, right.items, right.offsets, k, count),
        count,
        min(left.minimum, right.minimum),
        max(left.maximum, right.maximum),
        min(left.min_k, right.min_k),
    )


def compute_cumulative_weights(state: KllState) -> tuple[np.ndarray, np.ndarray]:
    """Return the sorted items, and the total weight up to and including each."""
    items, offsets = state.items, state.offsets
    weights = (1 << np.arange(len(offsets) - 1)).repeat(offsets[1:] - offsets[:-1])
    order = items.argsort(kind="stable")
    return items[order], weights[order].cumsum()


@cache
def get_total_capacity(k: int, level_count: int) -> int:
    return _compute_total_capacity(k, level_count)


@kernel
def _compute_level_capacity(k: int, depth: int) -> int:
    """Return round(k * (2/3)^depth), or the minimum. The top level has depth 0."""
    depth = min(depth, MAX_SHRINKING_DEPTH)
    return max(MIN_LEVEL_CAPACITY, ((2 * k << depth) // 3**depth + 1) >> 1)


@kernel
def _compute_total_capacity(k: int, level_count: int) -> int:
    capacity = 0
    for depth in range(level_count):
        capacity += _compute_level_capacity(k, depth)
    return capacity


@kernel
def _is_sorted(values: np.ndarray) -> bool:
    index = 1
    while index < len(values) and values[index - 1] <= values[index]:
        index += 1
    return index >= len(values)


@kernel
def _hash_items(items: np.ndarray, seed: int) -> Any:
    state = mix64(u64(seed))
    for bits in items.view(np.uint64):
        state += bits ^ (bits >> u64(32))
    return mix64(state)


@kernel
def _choose_sampling_level(k: int, count: int) -> int:
    """Return the level at which a sketch of `count` values may take a sample of a batch.

    The lowest levels of a large sketch have the minimum capacity, and the paper replaces them with
    a sampler. Sampling at weight w adds a rank variance of at most count * w / 4, and compacting
    levels of 8 items up to weight 2w adds as much. So this is the highest level of that capacity.
    """
    level_count, capacity = 1, k  # a lower bound: fewer levels could not represent `count` values
    while count >> (level_count - 1) > capacity:
        capacity += _compute_level_capacity(k, level_count)
        level_count += 1
    depth = 1
    while _compute_level_capacity(k, depth) > MIN_LEVEL_CAPACITY:
        depth += 1
    return max(0, level_count - 1 - depth)


@kernel
def _sample_values(values: np.ndarray, level: int, seed: int) -> np.ndarray:
    """Return one random value of each complete run of 2^level values."""
    sample = np.empty(len(values) >> level, np.float64)
    state, mask = _hash_items(values[:64], seed), u64((1 << level) - 1)
    for index in range(len(sample)):
        state += GOLDEN
        sample[index] = values[u64(index << level) + (mix64(state) & mask)]
    return sample


@kernel
def _merge_sorted(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    if not len(left) or not len(right):
        return left if len(left) else right
    merged = np.empty(len(left) + len(right), np.float64)
    left_index, right_index = u64(0), u64(0)
    while left_index < u64(len(left)) and right_index < u64(len(right)):
        is_left = left[left_index] <= right[right_index]
        merged[left_index + right_index] = left[left_index] if is_left else right[right_index]
        left_index += u64(is_left)
        right_index += u64(not is_left)
    rest = left[left_index:] if left_index < u64(len(left)) else right[right_index:]
    for index in range(len(rest)):
        merged[left_index + right_index + u64(index)] = rest[index]
    return merged


@kernel
def _get_level(items: np.ndarray, offsets: np.ndarray, level: int) -> np.ndarray:
    return items[offsets[level] : offsets[level + 1]] if level < len(offsets) - 1 else items[:0]


@kernel
def _merge_levels(
    left_items: np.ndarray,
    left_offsets: np.ndarray,
    right_items: np.ndarray,
    right_offsets: np.ndarray,
    k: int,
    seed: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Merge two stacks level by level, compacting from the bottom until the result fits.

    Level h of a stack is `items[offsets[h] : offsets[h + 1]]`, and is sorted.
    """
    item_count = len(left_items) + len(right_items)
    level_count = max(len(left_offsets), len(right_offsets)) - 1
    capacity = _compute_total_capacity(k, level_count)
    items, offsets = np.empty(item_count, np.float64), np.zeros(MAX_LEVEL_COUNT + 1, np.int64)
    promoted, level = items[:0], 0
    while level < level_count:
        current = _merge_sorted(_get_level(left_items, left_offsets, level), promoted)
        current = _merge_sorted(current, _get_level(right_items, right_offsets, level))
        retained_count, promoted = len(current), items[:0]
        level_capacity = _compute_level_capacity(k, level_count - 1 - level)
        if item_count > capacity and len(current) >= level_capacity:
            retained_count = len(current) & 1
            coin = np.int64(_hash_items(current, seed + level) & u64(1))
            promoted = current[retained_count + coin :: 2].copy()
            item_count -= len(promoted)
            if level == level_count - 1:
                capacity += _compute_level_capacity(k, level_count)
                level_count += 1
        for index in range(retained_count):
            items[offsets[level] + index] = current[index]
        offsets[level + 1] = offsets[level] + retained_count
        level += 1
    return items[:item_count].copy(), offsets[: level_count + 1].copy()
