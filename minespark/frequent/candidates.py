"""Kernels that propose itemsets: A-Priori's joins, and the hash tables of PCY."""

from typing import Any

import numpy as np
from numpy import uint64 as u64

from minespark.frequent.search import TooManyError
from minespark.frequent.trie import LONGEST, Trie, find, path_of
from minespark.hashing.mix import mix64
from minespark.jit import kernel

NO_FILTERS = np.ones((0, 1), np.bool_)


def border(
    trie: Trie, nodes: range, limit: int, filters: np.ndarray = NO_FILTERS
) -> tuple[np.ndarray, np.ndarray]:
    """The extensions of these nodes that are not in the trie, though all their subsets are.

    Each row of `filters` has a flag for each bucket, which a pair's must have.
    """
    parents, items = np.empty(limit, np.int32), np.empty(limit, np.uint32)
    size = _border(
        trie.parents, trie.items, trie.children, nodes.start, nodes.stop, filters, parents, items
    )
    if size < 0:
        raise TooManyError
    return parents[:size], items[:size]


@kernel
def _border(
    parents: np.ndarray,
    items: np.ndarray,
    children: np.ndarray,
    first: int,
    stop: int,
    filters: np.ndarray,
    new_parents: np.ndarray,
    new_items: np.ndarray,
) -> int:
    size, path = 0, np.empty(LONGEST + 1, np.uint32)
    for node in range(first, stop):
        length = 1 + path_of(parents, items, node, path[1:])
        whole, known = (1 << length) - 1, children[node]
        for sibling in range(children[parents[node]], node):
            path[0] = items[sibling]
            if known < children[node + 1] and items[known] == path[0]:
                known += 1
                continue
            passes = length > 2 or _passes(filters, path[0], path[1])
            for left_out in range(2, length):
                passes = passes and find(children, items, path[:length], whole ^ 1 << left_out) > 0
            if passes:
                if size == len(new_parents):
                    return -1
                new_parents[size], new_items[size] = node, path[0]
                size += 1
    return size


@kernel
def _bucket(a: Any, b: Any, table: int, buckets: int) -> Any:
    mixed = mix64((u64(a) << u64(32) | u64(b)) + u64(table + 1) * u64(0x9E3779B97F4A7C15))
    return (mixed >> u64(32)) * u64(buckets) >> u64(32)


@kernel
def _passes(filters: np.ndarray, a: Any, b: Any) -> bool:
    passes = True
    for table in range(len(filters)):
        passes = passes and filters[table, _bucket(a, b, table, filters.shape[1])]
    return passes


@kernel
def hash_pairs(
    starts: np.ndarray, items: np.ndarray, filters: np.ndarray, tables: int, buckets: int
) -> np.ndarray:
    """Count the pairs that pass the filters in the buckets of further tables."""
    counts = np.zeros((tables, buckets), np.int64)
    for row in range(len(starts) - 1):
        for later in range(starts[row] + 1, starts[row + 1]):
            for a in items[starts[row] : later]:
                if _passes(filters, a, items[later]):
                    for table in range(tables):
                        counts[table, _bucket(a, items[later], len(filters) + table, buckets)] += 1
    return counts
