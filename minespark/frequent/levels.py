"""A-Priori (Agrawal and Srikant, 1994), and PCY's ways to count fewer pairs (Park, Chen and Yu,
1995; Fang and others, 1998).
"""

from functools import partial

import numpy as np
import pyarrow as pa

from minespark.errors import MinesparkError
from minespark.frequent.candidates import NO_FILTERS, border, hash_pairs
from minespark.frequent.database import Aside, Database, add_up
from minespark.frequent.goal import Goal
from minespark.frequent.projection import Baskets
from minespark.frequent.search import TooManyError
from minespark.frequent.trie import LONGEST, Trie
from minespark.runtime.arrays import array, table
from minespark.runtime.task import Task, unchanged


def apriori(data: Database, goal: Goal, filters: np.ndarray = NO_FILTERS) -> Trie:
    """Cost: a pass for each length. The driver holds the itemsets and one length's candidates."""
    frequent, last = data.singles, range(1, len(data.singles))
    for length in range(2, (goal.longest or LONGEST) + 1):
        try:
            parents, items = border(frequent, last, goal.candidates, filters)
        except TooManyError:
            raise MinesparkError(
                f"There are more than {goal.candidates:,} candidates of {length} items. Raise the "
                "support or --max-itemsets, or pass --max-length. --method son needs the fewest."
            ) from None
        if not len(parents):
            break
        candidates = frequent.extended(parents, items)
        new = np.arange(len(candidates)) >= len(frequent)
        counted = data.count(f"count sets of {length}", candidates, new)
        frequent = counted.where(counted.counts >= goal.least)
        last = range(last.stop, len(frequent))
        if len(frequent) - 1 > goal.limit:
            raise TooManyError
    return frequent


def hashing(buckets: int, tables: int = 1) -> Aside:
    """PCY's first hashing, which needs no pass of its own. Several tables share the buckets."""
    return partial(_hashed, NO_FILTERS, tables, max(1, buckets // tables))


def _hashed(filters: np.ndarray, tables: int, buckets: int, baskets: Baskets) -> pa.Table:
    return table(count=hash_pairs(baskets.starts, baskets.items, filters, tables, buckets).ravel())


def _filters(data: Database, goal: Goal, tables: int) -> np.ndarray:
    """A pair can be frequent only if its bucket in each table is."""
    assert data.aside
    counts = array(add_up(data.run.step(unchanged, data.aside), "add up buckets"), "count")
    return (counts >= goal.least).reshape(tables, -1)


def pcy(data: Database, goal: Goal, tables: int = 1) -> Trie:
    """Cost: that of `apriori`, and a shuffle of each chunk's buckets."""
    return apriori(data, goal, _filters(data, goal, tables))


def multistage(data: Database, goal: Goal) -> Trie:
    """Cost: that of `pcy`, and a pass that hashes the pairs which its table let through."""
    first = _filters(data, goal, 1)
    step = data.run.step(_hash_again, data.chunks, data.share(table(frequent=first[0])))
    second = array(add_up(step, "hash pairs again"), "count") >= goal.least
    data.note("hash pairs again")
    return apriori(data, goal, np.vstack([first, second]))


def _hash_again(_: Task, chunk: pa.Table, buckets: pa.Table) -> pa.Table:
    filters = array(buckets, "frequent")[None].copy()
    return _hashed(filters, 1, len(buckets), Baskets.of(chunk["items"]))
