"""The plan from baskets to frequent itemsets, by whichever algorithm."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from minespark.errors import MinesparkError
from minespark.frequent.database import Database, frequent_items, regroup
from minespark.frequent.goal import Goal
from minespark.frequent.levels import apriori, hashing, multistage, pcy
from minespark.frequent.options import ItemsetOptions
from minespark.frequent.reading import Chunks
from minespark.frequent.sampled import likely_threshold, toivonen
from minespark.frequent.search import TooManyError
from minespark.frequent.son import LOWEST_SHARE, son
from minespark.frequent.trie import Trie
from minespark.runtime.arrays import array
from minespark.runtime.checkpoints import Reached
from minespark.runtime.job import Job
from minespark.runtime.stages import Run
from minespark.runtime.stored import Stored, write_chunk

ITEM_BYTES = 4
LARGEST_CHUNK = 3  # times task_bytes, where fewer chunks would keep their threshold up
HASH_TABLES = {"pcy": 1, "multistage": 1, "multihash": 2}


@dataclass(frozen=True)
class Itemsets:
    """All frequent itemsets. For closed and maximal ones, also those that are one item too long."""

    items: Stored  # by rank
    trie: Stored
    metrics: dict[str, Any]


def find_itemsets(job: Job, chunks: Chunks) -> Itemsets:
    """It resumes from the checkpoint "itemsets". The driver holds the itemsets."""
    options: ItemsetOptions = job.options

    def find() -> Reached:
        try:
            items, trie, metrics = _find(job.run, chunks, options)
        except TooManyError:
            ways = "Raise --min-support or --min-count, or pass --max-length or --top"
            raise MinesparkError(
                f"This would give more than {options.max_itemsets:,} frequent itemsets. "
                f"{'Pass --max-length' if options.top else ways}. To allow more, raise "
                "--max-itemsets."
            ) from None
        return [Stored.of([write_chunk(job.run.work, t)]) for t in (items, trie.table())], metrics

    (items, trie), metrics = job.checkpoints.reach("itemsets", find)
    return Itemsets(items, trie, metrics)


def _find(
    run: Run, chunks: Chunks, options: ItemsetOptions
) -> tuple[pa.Table, Trie, dict[str, Any]]:
    least, top = options.threshold(chunks.baskets.rows), options.top
    items = frequent_items(run, chunks, least, top or options.max_itemsets + 1)
    counts = array(items, "count")
    if len(items) > options.max_itemsets:
        raise TooManyError
    longest = options.max_length and options.max_length + (options.kind != "all")
    if top:  # an itemset comes after all its subsets, and so after each of its items
        least = int(counts[-1]) if len(items) == top else 1
        longest = min(longest or top, (top + 1).bit_length() - 1)
    goal = Goal(least, longest, options.max_itemsets, options.seed)
    if len(items) < 2 or longest == 1:
        metrics = {"method": options.method, "min_count": least}
        return items, Trie.singles(counts), {**metrics, "passes": []}

    tables = HASH_TABLES.get(options.method)
    buckets = options.buckets or min(run.task_bytes // 16, len(items) ** 2)
    partitions = _partitions(
        run, ITEM_BYTES * int(counts.sum()) + 8 * chunks.baskets.rows, goal, options
    )
    aside = hashing(buckets, tables) if tables else None
    data = regroup(run, chunks, items, partitions, options.seed, aside)
    if top and data.size:
        goal = goal._replace(least=likely_threshold(data, goal, top))
    while True:
        method, trie = _mine(data, goal, options)
        trie = trie.where(trie.counts >= goal.least)
        if not top or len(trie) > top or goal.least == least:
            break
        goal = goal._replace(least=max(least, goal.least * 3 // 4))
    if len(trie) - 1 > options.max_itemsets:
        raise TooManyError
    if top:
        trie = _most_frequent(trie, top)
    least = int(trie.counts[1:].min()) if top else least
    return items, trie, {"method": method, "min_count": least, "passes": data.passes}


def _partitions(run: Run, nbytes: int, goal: Goal, options: ItemsetOptions) -> int:
    partitions, most = run.partitions(nbytes), max(1, goal.least // LOWEST_SHARE)
    fewer = options.method == "son" and nbytes <= most * LARGEST_CHUNK * run.task_bytes
    return min(partitions, most) if fewer else partitions


def _mine(data: Database, goal: Goal, options: ItemsetOptions) -> tuple[str, Trie]:
    """A-Priori takes over where a sample or a chunk is too small to say anything."""
    method, chunks = options.method, data.chunks.partitions
    found = None
    if not data.size:
        found = data.singles
    elif method == "son" and (chunks == 1 or goal.least >= LOWEST_SHARE * chunks):
        found = son(data, goal)
    elif method == "toivonen":
        found = toivonen(data, goal, options.sample_size)
    elif method == "multistage":
        found = multistage(data, goal)
    elif method in HASH_TABLES:
        found = pcy(data, goal, HASH_TABLES[method])
    return ("apriori", apriori(data, goal)) if found is None else (method, found)


def _most_frequent(trie: Trie, count: int) -> Trie:
    """Ties go to the shorter itemset, and then to that of more frequent items."""
    keep = np.zeros(len(trie), bool)
    keep[1 + np.argsort(-trie.counts[1:], kind="stable")[:count]] = True
    return trie.where(keep)
