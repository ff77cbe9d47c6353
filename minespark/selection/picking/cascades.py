"""Reverse-reachable sets (Borgs and others, 2014): who could have influenced a random node.

The chance that a set of nodes meets one is the share of the graph that they influence.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import uint64 as u64

from minespark.hashing.mix import mix64
from minespark.jit import kernel
from minespark.runtime.arrays import frozen
from minespark.runtime.keys import GOLDEN, code_offsets


class InEdges(NamedTuple):
    """Those of node `i` are from `offsets[i]`. `highest[i]` is the greatest of their chances."""

    offsets: np.ndarray
    sources: np.ndarray
    chances: np.ndarray
    highest: np.ndarray

    @classmethod
    def of(cls, src: np.ndarray, dst: np.ndarray, nodes: int, chances: Any) -> "InEdges":
        """Loops are dropped, and a repeated edge counts once unless it has its own chance.

        `chances` has one for each edge, or one for all, or is None for 1 over the in-degree.
        """
        links, keys = src != dst, dst.astype(np.int64) << 32 | src
        if np.ndim(chances):
            order = np.lexsort([chances[links], keys[links]])
            keys, chances = keys[links][order], chances[links][order]
        else:
            keys = np.sort(keys[links])
            keys = keys[np.diff(keys, prepend=-1) > 0]
        offsets, highest = code_offsets(keys >> 32, nodes), np.zeros(nodes)
        if chances is None:
            chances = 1 / np.diff(offsets)[keys >> 32]
        chances = np.broadcast_to(chances, len(keys)).astype(float)
        np.maximum.at(highest, keys >> 32, chances)
        return cls(offsets, keys.astype(np.uint32), chances, highest)

    def reverse_sets(self, seed: int, first: int, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The nodes and offsets of the sets with these numbers."""
        return _reverse_sets(InEdges(*map(frozen, self)), seed, first, count)


@kernel
def _draw(state: Any) -> tuple[Any, float]:
    """The next state, and a number in (0, 1]."""
    state += GOLDEN
    return state, ((mix64(state) >> u64(11)) + u64(1)) * 2.0**-53


@kernel
def _reverse_sets(
    graph: InEdges, seed: int, first: int, count: int
) -> tuple[np.ndarray, np.ndarray]:
    offsets, sources, chances, highest = graph
    nodes, size = len(highest), 0
    found, ends = np.empty(2 * nodes, np.uint32), np.zeros(count + 1, np.int64)
    seen = np.zeros(nodes, np.bool_)
    for number in range(count):
        if size + nodes > len(found):
            found = np.concatenate((found, found))
        state, draw = _draw(mix64(mix64(u64(seed) + GOLDEN) + u64(first + number)))
        at, found[size] = size, min(int(draw * nodes), nodes - 1)
        seen[found[size]], size = True, size + 1
        while at < size:
            node, at = found[at], at + 1
            edge, rate = np.float64(offsets[node] - 1), -np.log1p(-highest[node])
            while rate > 0:  # skip to the next edge that would be live at the highest chance
                state, draw = _draw(state)
                edge += 1 + np.floor(-np.log(draw) / rate)
                if edge >= offsets[node + 1]:
                    break
                state, draw = _draw(state)
                source = sources[int(edge)]
                if draw * highest[node] <= chances[int(edge)] and not seen[source]:
                    seen[source], found[size], size = True, source, size + 1
        seen[found[ends[number] : size]] = False
        ends[number + 1] = size
    return found[:size].copy(), ends
