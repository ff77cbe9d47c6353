"""Mining and counting the baskets that one task holds.

Sparse baskets are projected on each item in turn, as in LCM (Uno, Kiyomi and Arimura, 2004). A
projection is smaller and denser, and goes to the bitset kernels as soon as they would be faster.
"""

import numpy as np

from minespark.frequent.bitsets import columns_of, count_columns, mine_columns
from minespark.frequent.projection import Baskets, Occurrences, at_least, restricted
from minespark.frequent.trie import LONGEST, Trie, union
from minespark.jit import kernel
from minespark.runtime.arrays import frozen

# Nanoseconds, for choosing between the two ways.
WORD, INTERSECTION, PAIR, OCCURRENCE, PROJECTION = 0.4, 5, 3, 25, 30_000
MOST_COLUMN_BYTES = 256 << 20
BLOCK_BYTES = 1 << 20  # counts add up, so they can be taken over blocks that fit the cache
FEWEST_BLOCK_WORDS = 64


class TooManyError(Exception):
    """There are more itemsets than the limit."""


def _prefers_bits(intersections: float, baskets: Baskets, pairs: int, items: int) -> bool:
    words = baskets.size / 64
    bits = intersections * (INTERSECTION + WORD * words) + items * words
    return bits < pairs * PAIR + len(baskets.items) * OCCURRENCE + items * PROJECTION


def mine(baskets: Baskets, items: int, least: int, longest: int | None, limit: int) -> Trie:
    """The itemsets that `least` baskets hold, with their counts, or a TooManyError."""
    miner = _Miner(items, least, longest, limit)
    miner.grow(baskets, np.arange(items, dtype=np.uint32), 0, 1)
    size = miner.size
    return union([Trie(miner.parents[:size], miner.items[:size], miner.counts[:size])])


class _Miner:
    def __init__(self, items: int, least: int, longest: int | None, limit: int) -> None:
        # Memory is only used as these fill.
        self.parents, self.items = np.zeros(limit + 1, np.int32), np.zeros(limit + 1, np.uint32)
        self.counts, self.size = np.zeros(limit + 1, np.int64), 1
        self._scratch, self._least = np.zeros(items, np.uint32), least
        # One itemset of this length has too many subsets, which is known long before they are.
        self._fatal = next(n for n in range(1, 64) if 2**n - 1 > limit)
        self._longest = min(longest or LONGEST, self._fatal)

    def grow(self, baskets: Baskets, names: np.ndarray, parent: int, length: int) -> None:
        """Add the parent's extensions. The baskets hold the parent, and positions in `names`."""
        scratch = self._scratch[: len(names)]
        kept, counts = at_least(baskets.items, self._least, scratch)
        first, names = self.size, names[kept]
        self.size += len(kept)
        if self.size > len(self.parents) or (len(kept) and length == self._fatal):
            raise TooManyError
        new = slice(first, self.size)
        self.parents[new], self.items[new], self.counts[new] = parent, names, counts
        if len(kept) < 2 or length == self._longest:
            return
        baskets, pairs = restricted(baskets, kept, scratch)
        if baskets.size < self._least:
            return
        fits = len(kept) * baskets.size / 8 <= MOST_COLUMN_BYTES
        if fits and _prefers_bits(len(kept) ** 2 / 2, baskets, pairs, len(kept)):
            limits = self._least, self._longest - length, self._longest == self._fatal
            nodes = self.parents, self.items, self.counts
            self.size = mine_columns(tuple(baskets), len(kept), first, self.size, limits, *nodes)
            if self.size < 0:
                raise TooManyError
        else:
            occurrences = Occurrences(baskets, len(kept))
            for item in range(1, len(kept)):
                self.grow(occurrences.projection(item), names[:item], first + item, length + 1)


def count(baskets: Baskets, trie: Trie, wanted: np.ndarray) -> np.ndarray:
    """How many baskets hold each wanted itemset. The others' counts are 0."""
    needed = trie.with_ancestors(wanted)
    counter, counts = _Counter(trie.where(needed), baskets), np.zeros(len(trie), np.int64)
    counter.descend(baskets, np.arange(len(counter.scratch), dtype=np.uint32), 0)
    counts[needed] = counter.counts
    return counts * wanted


class _Counter:
    def __init__(self, trie: Trie, baskets: Baskets) -> None:
        self.trie, self.counts = trie, np.zeros(len(trie), np.int64)
        items = 1 + int(max(trie.items.max(), baskets.items.max(initial=0)))
        self.scratch, self._places = np.zeros(items, np.uint32), np.zeros(items, np.uint32)

    def descend(self, baskets: Baskets, names: np.ndarray, node: int) -> None:
        """Count all below the node. The baskets hold its itemset, and positions in `names`."""
        trie, scratch = self.trie, self.scratch[: len(names)]
        nodes = np.arange(*trie.children[node : node + 2])
        present, counts = at_least(baskets.items, 1, scratch)
        self._places[trie.items[nodes]] = 0
        self._places[names[present]] = counts
        self.counts[nodes] = self._places[trie.items[nodes]]

        below = _items_below(trie.children, trie.items, node)
        if not len(below):
            return
        needed = at_least(frozen(below), 1, self.scratch)[0]
        baskets, pairs = restricted(
            baskets, np.searchsorted(names, needed).astype(np.uint32), scratch
        )
        if _prefers_bits(len(below), baskets, pairs, len(needed)):
            self._places[needed] = np.arange(len(needed))
            step = 64 * max(FEWEST_BLOCK_WORDS, BLOCK_BYTES // (8 * len(needed)))
            for start in range(0, baskets.size, step):
                starts = baskets.starts[start : start + step + 1]
                columns = columns_of(starts, baskets.items, len(needed))
                count_columns(columns, self._places, trie.children, trie.items, node, self.counts)
        else:
            occurrences = Occurrences(baskets, len(needed))
            for parent in nodes[trie.children[nodes] < trie.children[nodes + 1]].tolist():
                item = int(np.searchsorted(needed, trie.items[parent]))
                self.descend(occurrences.projection(item), needed[:item], parent)


@kernel
def _items_below(children: np.ndarray, items: np.ndarray, node: int) -> np.ndarray:
    """The item of every node below this one, except children that have none of their own."""
    low, high = children[node], children[node + 1]
    result = items[low:high][children[low:high] < children[low + 1 : high + 1]]
    while low < high:  # the descendants of each length are neighbours
        low, high = children[low], children[high]
        result = np.concatenate((result, items[low:high]))
    return result
