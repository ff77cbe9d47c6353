"""The baskets as every algorithm sees them: only frequent items, in chunks that are alike."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from minespark.frequent.projection import Baskets, ranked, stratified
from minespark.frequent.reading import Chunks
from minespark.frequent.search import count
from minespark.frequent.trie import Trie
from minespark.runtime.arrays import array, table, whole
from minespark.runtime.blocks import Each, Input
from minespark.runtime.dictionaries import ById, dictionary_of
from minespark.runtime.folding import fold
from minespark.runtime.keys import order_by_code
from minespark.runtime.routing import AsDealt, dealt
from minespark.runtime.stages import Run, Step
from minespark.runtime.stored import Everywhere, Stored, write_chunk
from minespark.runtime.task import Task, unchanged

BY_FREQUENCY = [("count", "descending"), ("item", "ascending")]

Aside = Callable[[Baskets], pa.Table]  # work that shares the pass which regroups the baskets


def frequent_items(run: Run, chunks: Chunks, least: int, most: int) -> pa.Table:
    """Up to `most` items and their counts, the most frequent first. Cost: a shuffle of counts."""
    with run.scope():
        router = ById("item", run.partitions(4 * chunks.items.nbytes))
        counts = run.step(unchanged, chunks.items).exchange("count items", router)
        found = run.step(partial(_frequent, least, most), counts).save("pick frequent items")
        if found.rows > 4 * most:
            return fold(run.step(unchanged, found), "keep the top items", partial(_top, most))
    return _top(most, [found.collect()])


def _frequent(least: int, most: int, _: Task, parts: pa.Table) -> pa.Table:
    codes, items = dictionary_of(parts["item"])
    counts = np.bincount(codes, array(parts, "count"), len(items)).astype(np.int64)
    return _top(most, [table(item=items, count=counts).filter(counts >= least)])


def _top(most: int, parts: list[pa.Table]) -> pa.Table:
    return pa.concat_tables(parts).sort_by(BY_FREQUENCY)[:most]


def ranks_among(items: pa.Array, known: pa.Table) -> np.ndarray:
    return pc.index_in(items, whole(known["item"])).fill_null(-1).to_numpy()


@dataclass
class Database:
    """`passes` lists what each pass over the baskets was for, and how many itemsets it counted."""

    run: Run
    chunks: Input  # `items`: ranks, ascending. A basket with fewer than two is left out.
    size: int
    singles: Trie
    aside: Stored | None
    passes: list[dict[str, Any]] = field(default_factory=list)

    @property
    def items(self) -> int:
        return len(self.singles) - 1

    def share(self, rows: pa.Table) -> Everywhere:
        return Everywhere.of(self.run.work, rows, self.chunks.partitions)

    def note(self, name: str, candidates: int = 0, pairs: int = 0) -> None:
        self.passes.append({"name": name, "candidates": candidates, "pairs": pairs})

    def count(self, name: str, trie: Trie, wanted: np.ndarray, known: Input | None = None) -> Trie:
        """The trie with its wanted itemsets counted. A chunk need not count those it has `known`.

        Cost: one pass. Only counts are shuffled.
        """
        shared = self.share(trie.table().append_column("wanted", [wanted]))
        step = self.run.step(_count, self.chunks, shared, known or Each([None] * shared.partitions))
        counts = trie.counts.copy()
        counts[wanted] = array(add_up(step, name), "count")
        shared.rows.remove()
        self.note(name, int(wanted.sum()), int(wanted[trie.lengths == 2].sum()))
        return trie.counted(counts)


def add_up(step: Step, name: str) -> pa.Table:
    return fold(step, name, _added)


def _added(parts: list[pa.Table]) -> pa.Table:
    return table(count=sum(array(part, "count") for part in parts))


def _count(_: Task, chunk: pa.Table, candidates: pa.Table, known: pa.Table | None) -> pa.Table:
    trie, wanted = Trie.of(candidates), array(candidates, "wanted")
    own = Trie.singles(np.empty(0)) if known is None else Trie.of(known)
    places, unknown = trie.places_of(own), wanted.copy()
    found = places >= 0
    unknown[places[found]] = False
    counts = count(Baskets.of(chunk["items"]), trie, unknown)
    counts[places[found]] = own.counts[found]
    return table(count=counts[wanted])


def regroup(
    run: Run, chunks: Chunks, items: pa.Table, partitions: int, seed: int, aside: Aside | None
) -> Database:
    """Deal the baskets evenly, so that each chunk is a fair sample however the input was sorted.

    Cost: one shuffle, of 4 bytes for each frequent item of a basket.
    """
    shared = Everywhere.of(run.work, items, chunks.baskets.partitions)
    work = partial(_regroup, run.work, partitions, seed, aside)
    dealt_out = run.step(work, chunks.baskets, chunks.items, shared).exchange(
        "regroup baskets", AsDealt(partitions)
    )
    beside = Stored.of(note["aside"] for note in dealt_out.notes) if aside else None
    database = Database(run, dealt_out, dealt_out.rows, Trie.singles(array(items, "count")), beside)
    database.note("count items")
    return database


def _regroup(
    folder: Any,
    groups: int,
    seed: int,
    aside: Aside | None,
    task: Task,
    chunk: pa.Table,
    own: pa.Table,
    items: pa.Table,
) -> pa.Table:
    baskets = ranked(Baskets.of(chunk["codes"]), ranks_among(whole(own["item"]), items))
    if aside:
        task.notes["aside"] = write_chunk(folder, aside(baskets))
    rows = np.flatnonzero(np.diff(baskets.starts) > 1)
    order, offsets = order_by_code(
        stratified(len(rows), groups, (seed + task.index) % 2**31), groups
    )
    return dealt(offsets, items=baskets.take(rows[order]).column())
