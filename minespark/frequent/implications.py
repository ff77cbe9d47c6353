"""Kernels that compare itemsets with their subsets: closed and maximal sets, and rules."""

import numpy as np

from minespark.frequent.projection import Baskets
from minespark.frequent.search import TooManyError
from minespark.frequent.trie import LONGEST, Trie, child, find, path_of
from minespark.jit import kernel
from minespark.runtime.arrays import frozen


def best_supersets(trie: Trie) -> np.ndarray:
    """For each itemset, the highest count of one with one more item, or 0."""
    return _best_supersets(trie.parents, trie.items, trie.children, trie.counts)


@kernel
def _best_supersets(
    parents: np.ndarray, items: np.ndarray, children: np.ndarray, counts: np.ndarray
) -> np.ndarray:
    best, path = np.zeros(len(parents), np.int64), np.empty(LONGEST, np.uint32)
    for node in range(1, len(parents)):
        length, above = path_of(parents, items, node, path), np.int64(node)
        for left_out in range(length):
            above = subset = parents[above]  # of the items before the one left out
            for at in range(left_out - 1, -1, -1):
                subset = child(children, items, subset, path[at])
            best[subset] = max(best[subset], counts[node])
    return best


def rules_of(trie: Trie, nodes: np.ndarray, confidence: float, limit: int) -> np.ndarray:
    """Rows of three nodes: one of these itemsets, an antecedent, and the rest of it."""
    rules = np.empty((limit, 3), np.int32)
    size = _rules(trie.parents, trie.items, trie.children, trie.counts, nodes, confidence, rules)
    if size < 0:
        raise TooManyError
    return rules[:size]


@kernel
def _rules(
    parents: np.ndarray,
    items: np.ndarray,
    children: np.ndarray,
    counts: np.ndarray,
    nodes: np.ndarray,
    confidence: float,
    rules: np.ndarray,
) -> int:
    """Confidence only falls as items move to the consequent (Agrawal and Srikant, 1994)."""
    size, space = 0, np.empty(LONGEST, np.uint32)
    masks, bits = np.zeros(LONGEST + 1, np.int64), np.zeros(LONGEST + 1, np.int64)
    for node in nodes:
        path = space[: path_of(parents, items, node, space)]
        whole, depth, bits[0] = (1 << len(path)) - 1, 0, 0
        while depth >= 0:
            bit = bits[depth]
            bits[depth] += 1
            moved = masks[depth] | 1 << bit
            if bit == len(path):
                depth -= 1
            elif moved != whole:
                antecedent = find(children, items, path, whole ^ moved)
                if counts[node] / counts[antecedent] >= confidence:
                    if size == len(rules):
                        return -1
                    rules[size, 0], rules[size, 1] = node, antecedent
                    rules[size, 2] = find(children, items, path, moved)
                    size, depth = size + 1, depth + 1
                    masks[depth], bits[depth] = moved, bit + 1
    return size


def trie_of(itemsets: Baskets) -> tuple[Trie, np.ndarray]:
    """A trie of these sorted lists and of what leads to them, and each list's node."""
    nodes, lengths = np.zeros(itemsets.size, np.int64), np.diff(itemsets.starts)
    levels, size = [np.zeros(1, np.int64)], 1
    for length in range(1, 1 + lengths.max(initial=0)):
        rows = np.flatnonzero(lengths >= length)
        keys = nodes[rows] << 32 | itemsets.items[itemsets.starts[rows + 1] - length]
        level, places = np.unique(keys, return_inverse=True)
        nodes[rows], size = size + places, size + len(level)
        levels.append(level)
    keys = np.concatenate(levels)
    return Trie(keys >> 32, keys & 0xFFFFFFFF, np.zeros(size)), nodes


def predict(
    baskets: Baskets, trie: Trie, consequents: Baskets, confidences: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each basket, the other items that its subsets imply, the most confident first.

    `consequents` has a list for each node. Returns offsets, items and their best confidences.
    """
    return _predict(
        baskets.starts,
        baskets.items,
        trie.children,
        trie.items,
        tuple(consequents),
        frozen(confidences),
        count,
    )


@kernel
def _predict(
    starts: np.ndarray,
    basket_items: np.ndarray,
    children: np.ndarray,
    items: np.ndarray,
    consequents: tuple[np.ndarray, ...],
    confidences: np.ndarray,
    count: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    firsts, implied = consequents
    offsets, best, touched = np.zeros_like(starts), np.zeros(count), np.empty(count, np.uint32)
    found, scores = np.empty(count, np.uint32), np.empty(count)
    nodes, lefts = np.zeros(LONGEST + 1, np.int64), np.zeros(LONGEST + 1, np.int64)
    for row in range(len(starts) - 1):
        basket = basket_items[starts[row] : starts[row + 1]]
        best[basket] = np.inf
        size, depth, lefts[0] = 0, 0, len(basket)
        while depth >= 0:
            lefts[depth] -= 1
            if lefts[depth] < 0:
                depth -= 1
                continue
            node = child(children, items, nodes[depth], basket[lefts[depth]])
            if node < 0:
                continue
            for rule in range(firsts[node], firsts[node + 1]):
                item = implied[rule]
                if not best[item]:
                    touched[size], size = item, size + 1
                best[item] = max(best[item], confidences[rule])
            if children[node] < children[node + 1]:
                depth += 1
                nodes[depth], lefts[depth] = node, lefts[depth - 1]
        new = np.sort(touched[:size])
        new = new[np.argsort(-best[new], kind="mergesort")]
        offsets[row + 1] = offsets[row] + size
        if offsets[row + 1] > len(found):
            found, scores = np.concatenate((found, found)), np.concatenate((scores, scores))
        found[offsets[row] : offsets[row + 1]] = new
        scores[offsets[row] : offsets[row + 1]] = best[new]
        best[new], best[basket] = 0, 0
    return offsets, found[: offsets[-1]], scores[: offsets[-1]]
