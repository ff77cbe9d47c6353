"""Mining and counting dense baskets: each item is a column of bits (Zaki's Eclat, 2000).

Both searches go depth first, with one row of bits for each level: the baskets that hold the itemset
so far. An extension's count is then the bits that the row shares with the item's column.

Where a row has few bits left, the miner tallies the items of those baskets instead.

Where a few items have very many frequent combinations, the miner counts all their subsets at once
in a table. It cannot know that beforehand, so it switches once a level has cost as much as that.
"""

import numpy as np
from numpy import uint64 as u64

from minespark.frequent.trie import LONGEST
from minespark.hashing.mix import ones
from minespark.jit import kernel

TABLED = 20  # the most items in a table, which then takes 4 MB
TALLY = 30  # what visiting a basket costs, in words of intersections
LANES = 1 << np.arange(32, dtype=np.uint32)


@kernel
def columns_of(starts: np.ndarray, items: np.ndarray, count: int) -> np.ndarray:
    rows = len(starts) - 1
    columns, words = np.empty((count, (rows + 63) // 64), np.uint64), np.zeros(count, np.uint64)
    for first in range(0, rows, 64):
        for row in range(first, min(first + 64, rows)):
            bit = u64(1) << u64(row - first)
            for at in range(u64(starts[row]), u64(starts[row + 1])):
                words[items[at]] |= bit
        for item in range(count):
            columns[item, first // 64], words[item] = words[item], 0
    return columns


@kernel
def _shared(a: np.ndarray, b: np.ndarray) -> int:
    total = u64(0)
    for at in range(len(a)):
        total += ones(a[at] & b[at])
    return int(total)


@kernel
def _intersect(a: np.ndarray, b: np.ndarray, out: np.ndarray) -> None:
    for at in range(len(a)):
        out[at] = a[at] & b[at]


@kernel
def _table_cost(items: int, words: int) -> int:
    """In words of intersections."""
    return words * (200 + 16 * items) + (items << items) // 2


@kernel
def _table(row: np.ndarray, columns: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """For each subset of the chosen columns, as bits, how many of the row's baskets hold it."""
    table, masks = np.zeros(1 << len(chosen), np.uint32), np.empty(32, np.uint32)
    for word in range(len(row)):
        for half in (u64(0), u64(32)):
            masks[:] = 0
            for place in range(len(chosen)):
                held = np.uint32((columns[chosen[place], word] & row[word]) >> half)
                bit = np.uint32(1 << place)
                for at in range(32):
                    masks[at] |= bit if held & LANES[at] else np.uint32(0)
            for mask in masks:
                table[mask] += 1
    for place in range(len(chosen)):  # each subset takes in its supersets, an item at a time
        half = u64(1 << place)
        for start in range(u64(0), u64(len(table)), half + half):
            without, with_it = (
                table[start : start + half],
                table[start + half : start + half + half],
            )
            for at in range(half):
                without[at] += with_it[at]
    return table


@kernel
def _tally(
    row: np.ndarray, baskets: tuple[np.ndarray, ...], below: int, tallies: np.ndarray
) -> None:
    """Count the items below this one, which all the row's baskets hold."""
    starts, items = baskets
    tallies[:below] = 0
    for word in range(len(row)):
        left = row[word]
        while left:
            rest = left & (left - u64(1))
            at = u64(starts[u64(64 * word) + ones((left ^ rest) - u64(1))])
            while items[at] < below:
                tallies[items[at]] += 1
                at += u64(1)
            left = rest


@kernel
def mine_columns(
    baskets: tuple[np.ndarray, ...],
    width: int,
    first: int,
    size: int,
    limits: tuple[int, int, bool],
    parents: np.ndarray,
    items: np.ndarray,
    counts: np.ndarray,
) -> int:
    """Extend the nodes from `first`, one for each of `width` items. New ones go from `size` on.

    `limits` are the least count, the most items to add, and whether adding that many is fatal.
    Returns the new size, or -1 if that happened or the nodes do not fit.
    """
    least, levels, fatal = limits
    columns, tallies = columns_of(baskets[0], baskets[1], width), np.zeros(width, np.uint32)
    basket_cost = TALLY + 2 * len(baskets[1]) // (len(baskets[0]) - 1)
    start, words = size, columns.shape[1]  # until the end, the new nodes' items are columns
    rows = np.empty((levels + 1, words), np.uint64)
    rows[0] = ~u64(0)
    lows, nexts, entered, subsets = np.zeros((4, levels + 1), np.int64)
    table, bits, tabled_from = np.empty(0, np.uint32), np.zeros(len(columns), np.int64), levels
    depth, work, lows[0], nexts[0] = 0, 0, first, first + len(columns)
    while depth >= 0:
        # The node with the most siblings comes first, so that an explosion shows at once.
        nexts[depth] -= 1
        node, left = nexts[depth], nexts[depth] + 1 - lows[depth]
        if left <= 1:
            tabled_from = levels if depth == tabled_from else tabled_from
            depth -= 1
            continue
        if (
            depth < tabled_from
            and left <= TABLED
            and work - entered[depth] > _table_cost(left, words)
        ):
            chosen = items[lows[depth] : node + 1] if depth else np.arange(left).astype(np.uint32)
            table, tabled_from = _table(rows[depth], columns, chosen), depth
            bits[chosen], subsets[depth] = 1 << np.arange(left), 0
            work += _table_cost(left, words)
        own, tabled = int(items[node]) if depth else node - first, depth >= tabled_from
        tally_cost = counts[node] * basket_cost + own // 4 + 2 * words
        tallied = not tabled and tally_cost < left * words
        if tabled:
            subsets[depth + 1] = subsets[depth] | bits[own]
        else:
            _intersect(rows[depth], columns[own], rows[depth + 1])
            work += min(tally_cost, left * words)
        if tallied:
            _tally(rows[depth + 1], baskets, own, tallies)
        born = size
        for sibling in range(lows[depth], node):
            column = items[sibling] if depth else sibling - first
            if tabled:
                count = int(table[subsets[depth + 1] | bits[column]])
            elif tallied:
                count = int(tallies[column])
            else:
                count = _shared(rows[depth + 1], columns[column])
            if count >= least:
                if size == len(parents):
                    return -1
                parents[size], items[size], counts[size] = node, column, count
                size += 1
        if size > born and depth + 1 == levels and fatal:
            return -1
        if size > born + 1 and depth + 1 < levels:
            depth += 1
            lows[depth], nexts[depth], entered[depth] = born, size, work
    for node in range(start, size):
        items[node] = items[first + items[node]]
    return size


@kernel
def count_columns(
    columns: np.ndarray,
    places: np.ndarray,
    children: np.ndarray,
    items: np.ndarray,
    top: int,
    counts: np.ndarray,
) -> None:
    """Add to the counts of all below `top`'s children. `places` has each item's column."""
    rows = np.empty((LONGEST + 1, columns.shape[1]), np.uint64)
    rows[0] = ~u64(0)
    nexts, ends = np.zeros(LONGEST + 1, np.int64), np.zeros(LONGEST + 1, np.int64)
    depth, nexts[0], ends[0] = 0, children[top], children[top + 1]
    while depth >= 0:
        node = nexts[depth]
        if node == ends[depth]:
            depth -= 1
            continue
        nexts[depth] += 1
        if depth:
            counts[node] += _shared(rows[depth], columns[places[items[node]]])
        if children[node] < children[node + 1]:
            _intersect(rows[depth], columns[places[items[node]]], rows[depth + 1])
            depth += 1
            nexts[depth], ends[depth] = children[node], children[node + 1]
