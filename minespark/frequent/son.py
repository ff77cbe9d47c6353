"""SON (Savasere, Omiecinski and Navathe, 1995)."""

import math
from functools import partial

import numpy as np
import pyarrow as pa

from minespark.frequent.database import Database
from minespark.frequent.goal import Goal
from minespark.frequent.projection import Baskets, sample_of
from minespark.frequent.search import TooManyError, mine
from minespark.frequent.trie import Trie, union
from minespark.runtime.folding import fold
from minespark.runtime.task import Task, unchanged

LOWEST_SHARE = 16  # of the least count, for a chunk. Below it, chance floods the candidates.
PROBED = 2048  # baskets


def son(data: Database, goal: Goal) -> Trie | None:
    """Every frequent itemset, or None if chance gave a chunk too many candidates.

    Cost: two passes, or one if there is one chunk. Only candidates and their counts are shuffled.
    """
    run, chunks = data.run, data.chunks.partitions
    # An itemset that is frequent overall has its share of the count in at least one chunk.
    share = goal._replace(least=math.ceil(goal.least / chunks))
    share = share if chunks == 1 else share._replace(limit=goal.limit * 5 // 4 + 1000)
    local = run.step(partial(_mine_chunk, data.items, share), data.chunks).keep("mine chunks")
    data.note("mine chunks")
    if all(note["flooded"] for note in local.notes):
        raise TooManyError
    if any(note["flooded"] for note in local.notes):
        return None

    found = Trie.of(fold(run.step(unchanged, local), "unite candidates", united))
    candidates = with_singles(found, data)
    if chunks > 1 and np.any(longer := candidates.lengths > 1):
        candidates = data.count("count candidates", candidates, longer, known=local)
    return candidates.where(candidates.counts >= goal.least)


def with_singles(trie: Trie, data: Database) -> Trie:
    """With every frequent item, and its true count: the chunks lack baskets of one item."""
    return union([trie.counted(trie.counts * (trie.lengths > 1)), data.singles])


def united(parts: list[pa.Table]) -> pa.Table:
    return union(list(map(Trie.of, parts))).table()


def _mine_chunk(items: int, goal: Goal, task: Task, chunk: pa.Table) -> pa.Table:
    baskets, task.notes["flooded"] = Baskets.of(chunk["items"]), False
    try:
        if baskets.size > 16 * PROBED:
            # Finding too many itemsets takes as much less time as the sample is smaller.
            expected = goal.least * PROBED / baskets.size
            surely = math.ceil(
                expected + 4 * math.sqrt(expected * max(0, 1 - expected / PROBED)) + 4
            )
            mine(sample_of(baskets, PROBED, goal.seed), items, surely, goal.longest, goal.limit)
        return mine(baskets, items, goal.least, goal.longest, goal.limit).table()
    except TooManyError:
        task.notes["flooded"] = True
        return Trie.singles(np.empty(0)).table()
