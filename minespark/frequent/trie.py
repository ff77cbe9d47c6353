"""Itemsets as a trie. A node is its parent's itemset with one more item, smaller than the others.

Nodes are ordered by length, then by parent, then by item, so a node's children are neighbours and
equal collections have equal tries. Node 0 is the empty set.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from minespark.jit import kernel
from minespark.runtime.arrays import arrays, frozen, offsets_of, table

LONGEST = 40  # the subsets of an itemset this long are past any limit


@dataclass(frozen=True)
class Trie:
    parents: np.ndarray
    items: np.ndarray
    counts: np.ndarray

    def __post_init__(self) -> None:
        for name, kind in (("parents", np.int32), ("items", np.uint32), ("counts", np.int64)):
            object.__setattr__(self, name, frozen(np.asarray(getattr(self, name), kind)))

    @classmethod
    def singles(cls, counts: np.ndarray) -> "Trie":
        return cls(np.zeros(len(counts) + 1), np.r_[0, : len(counts)], np.r_[0, counts])

    @classmethod
    def of(cls, rows: pa.Table) -> "Trie":
        return cls(*arrays(rows, "parent", "item", "count"))

    def table(self) -> pa.Table:
        return table(parent=self.parents, item=self.items, count=self.counts)

    def __len__(self) -> int:
        return len(self.parents)

    @cached_property
    def lengths(self) -> np.ndarray:
        return _lengths(self.parents)

    @cached_property
    def children(self) -> np.ndarray:
        """Those of node `n` are from `children[n]` up to `children[n + 1]`."""
        return frozen(1 + offsets_of(np.bincount(self.parents[1:], minlength=len(self))))

    def counted(self, counts: np.ndarray) -> "Trie":
        return replace(self, counts=counts)

    def where(self, keep: np.ndarray) -> "Trie":
        """The root, and these nodes, which must include their parents."""
        nodes = np.r_[0, np.flatnonzero(keep[1:]) + 1]
        numbers = np.zeros(len(self), np.int32)
        numbers[nodes] = np.arange(len(nodes))
        return Trie(numbers[self.parents[nodes]], self.items[nodes], self.counts[nodes])

    def with_ancestors(self, chosen: np.ndarray) -> np.ndarray:
        return _with_ancestors(self.parents, chosen.copy())

    def extended(self, parents: np.ndarray, items: np.ndarray) -> "Trie":
        """With new nodes at the end. Unless they are the longest, `union` must sort them."""
        zeros = np.zeros(len(parents), np.int64)
        return Trie(
            np.r_[self.parents, parents], np.r_[self.items, items], np.r_[self.counts, zeros]
        )

    def places_of(self, other: "Trie") -> np.ndarray:
        """For each node of the other trie, the same itemset's here, or -1."""
        return _places(self.children, self.items, other.parents, other.items)

    def lists(self, nodes: np.ndarray, order: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Offsets, and `order[item]` for the items of each node, ascending."""
        offsets = offsets_of(self.lengths[nodes])
        return offsets, _lists(self.parents, self.items, frozen(nodes), frozen(order), offsets)


def union(tries: Sequence[Trie]) -> Trie:
    """Their itemsets, in order, with counts added. Each needs only parents before children."""
    numbers = [np.zeros(len(trie), np.int64) for trie in tries]
    levels, size = [(np.zeros(1, np.int64), np.zeros(1, np.int64))], 1
    for length in range(1, 1 + max(int(trie.lengths.max()) for trie in tries)):
        rows = [np.flatnonzero(trie.lengths == length) for trie in tries]
        each = list(zip(tries, numbers, rows, strict=True))
        keys = np.concatenate([new[t.parents[at]] << 32 | t.items[at] for t, new, at in each])
        order = np.argsort(keys, kind="stable")  # which is quick for runs that are in order
        firsts = np.diff(keys[order], prepend=-1) > 0
        places = np.empty(len(keys), np.int64)
        places[order] = size + np.cumsum(firsts) - 1
        for (_, new, at), own in zip(
            each, np.split(places, np.cumsum(list(map(len, rows)))), strict=False
        ):
            new[at] = own
        counts = np.concatenate([trie.counts[at] for trie, _, at in each])[order]
        levels.append((keys[order[firsts]], np.add.reduceat(counts, np.flatnonzero(firsts))))
        size += len(levels[-1][0])
    keys, counts = map(np.concatenate, zip(*levels, strict=True))
    return Trie(keys >> 32, keys & 0xFFFFFFFF, counts)


@kernel
def child(children: np.ndarray, items: np.ndarray, node: int, item: int) -> int:
    """The node's child with this item, or -1."""
    low, high = children[node], children[node + 1]
    end = high
    while low < high:
        middle = (low + high) >> 1
        if items[middle] < item:
            low = middle + 1
        else:
            high = middle
    return low if low < end and items[low] == item else -1


@kernel
def path_of(parents: np.ndarray, items: np.ndarray, node: int, path: np.ndarray) -> int:
    """Write the node's items, ascending, and return how many they are."""
    length = 0
    while node:
        path[length], node = items[node], parents[node]
        length += 1
    return length


@kernel
def find(children: np.ndarray, items: np.ndarray, path: np.ndarray, chosen: int) -> int:
    """The node of those of the path's items whose bits are set, or -1."""
    node = 0
    for at in range(len(path) - 1, -1, -1):
        if chosen >> at & 1:
            node = child(children, items, node, path[at])
            if node < 0:
                break
    return node


@kernel
def _lengths(parents: np.ndarray) -> np.ndarray:
    lengths = np.zeros(len(parents), np.uint8)
    for node in range(1, len(parents)):
        lengths[node] = lengths[parents[node]] + 1
    return lengths


@kernel
def _with_ancestors(parents: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    for node in range(len(parents) - 1, 0, -1):
        chosen[parents[node]] |= chosen[node]
    chosen[0] = True
    return chosen


@kernel
def _places(
    children: np.ndarray, items: np.ndarray, other_parents: np.ndarray, other_items: np.ndarray
) -> np.ndarray:
    places = np.zeros(len(other_parents), np.int64)
    for node in range(1, len(places)):
        above = places[other_parents[node]]
        places[node] = -1 if above < 0 else child(children, items, above, other_items[node])
    return places


@kernel
def _lists(
    parents: np.ndarray,
    items: np.ndarray,
    nodes: np.ndarray,
    order: np.ndarray,
    offsets: np.ndarray,
) -> np.ndarray:
    result = np.empty(offsets[-1], np.uint32)
    for row in range(len(nodes)):
        node, first = np.int64(nodes[row]), offsets[row]
        for end in range(first, offsets[row + 1]):
            value, at = order[items[node]], end
            while at > first and result[at - 1] > value:
                result[at] = result[at - 1]
                at -= 1
            result[at], node = value, parents[node]
    return result
