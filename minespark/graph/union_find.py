"""Connected components of the edges that one task holds."""

from typing import Any

import numpy as np

from minespark.jit import kernel
from minespark.runtime.keys import encode


def local_components(src: np.ndarray, dst: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct nodes, and for each the smallest node of its component."""
    ends = np.concatenate([src, dst])
    codes, firsts = encode(ends)
    nodes = ends[firsts]
    return nodes, nodes[smallest_linked(codes[: len(src)], codes[len(src) :], nodes)]


@kernel
def find_root(parents: np.ndarray, node: Any) -> int:
    while parents[node] != node:
        parents[node] = parents[parents[node]]  # path halving
        node = parents[node]
    return node


@kernel
def smallest_linked(src: np.ndarray, dst: np.ndarray, names: np.ndarray) -> np.ndarray:
    """For nodes numbered from 0, the one with the smallest name in each one's component."""
    parents = np.arange(len(names))
    for edge in range(len(src)):
        a, b = find_root(parents, np.int64(src[edge])), find_root(parents, np.int64(dst[edge]))
        if names[a] < names[b]:
            parents[b] = a
        else:
            parents[a] = b
    for node in range(len(parents)):
        parents[node] = find_root(parents, node)
    return parents
