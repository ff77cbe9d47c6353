"""Samples of points that depend on the data and the seed, and not on splits or order.

A row's draws come from its key, which comes from its values. Copies of a row would then be drawn
all together or not at all, so they are first numbered, and each gets a key of its own.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from minespark.hashing.mix import mix64
from minespark.runtime.arrays import Arrays, array, arrays, table
from minespark.runtime.blocks import SENDER, Input
from minespark.runtime.keys import GOLDEN
from minespark.runtime.routing import AsDealt, ByColumn, dealt
from minespark.runtime.stages import Run
from minespark.runtime.stored import Stored
from minespark.runtime.task import Task
from minespark.vectors.cells import matrix_of
from minespark.vectors.fingerprints import chances
from minespark.vectors.points import Partition, Points, as_column
from minespark.vectors.reading import Block

WORKING_BYTES = 48  # a reducer's memory for each key
KEPT_BITS, SPARE_DRAWS = 8, 4

# From the given arrays, a block, and its rows of any further tables, to each row's expected copies.
Rates = Callable[..., np.ndarray]


class Sample(NamedTuple):
    """In an order that only the rows' values decide."""

    points: Any
    weights: np.ndarray  # each row's own, over its chance
    chances: np.ndarray
    draws: np.ndarray  # each below its chance
    names: pa.Table


@dataclass
class Sampler:
    points: Points
    seed: int
    _keys: Input | None = None

    def everything(self) -> Sample:
        """All rows that have weight. Only for few."""
        rows = self.points.stored.collect()
        rows = rows.append_column("chance", [np.ones(len(rows))])
        return self._sample(rows.filter(array(rows, "weight") > 0), 0)

    def draw(self, name: str, purpose: int, rates: Rates, given: Arrays, *inputs: Input) -> Sample:
        """Take each row with the chance that `rates` gives, at most 1. Cost: one pass."""
        self._keys = self._keys or own_keys(self.points.run, self.points.stored)
        work = partial(_draw, rates, self.seed, purpose)
        drawn = self.points.step(work, given, self._keys, *inputs).save(name)
        sample = self._sample(drawn.collect(), purpose)
        drawn.remove()
        return sample

    def top(self, name: str, count: int, shares: Rates, given: Arrays) -> Sample:
        """`count` rows by priority sampling (Duffield, Lund and Thorup, 2007). Shares add up to 1.

        Fewer, if a few rows hold nearly all shares. Cost: one pass.
        """
        size = SPARE_DRAWS * count + 30
        few = self.points.count <= size
        sample = (
            self.everything() if few else self.draw(name, 0, partial(_scaled, shares, size), given)
        )
        priorities = shares(given, Block(*sample[:2], sample.names)) / sample.draws
        order = np.argsort(-priorities, kind="stable")
        kept = np.sort(order[: min(count, np.count_nonzero(priorities))])
        return Sample._make([*(part[kept] for part in sample[:-1]), sample.names.take(kept)])

    def even(self, size: int) -> Sample:
        """About `size` rows, each with a chance in proportion to its weight."""
        if self.points.count <= size:
            return self.everything()
        return self.draw("sample", 0, _evenly, {"rate": size / self.points.moments.weights})

    def _sample(self, rows: pa.Table, purpose: int) -> Sample:
        rows = rows.combine_chunks().take(np.argsort(array(rows, "key"), kind="stable"))
        weights, taken = arrays(rows, "weight", "chance")
        names = rows.drop_columns(["features", "weight", "key", "chance"])
        draws = chances(array(rows, "key"), self.seed, purpose)
        points = matrix_of(rows["features"], self.points.width)
        return Sample(points, weights / taken, taken, draws, names)


def _scaled(shares: Rates, size: int, given: Arrays, block: Block) -> np.ndarray:
    return size * shares(given, block)


def _evenly(given: Arrays, block: Block) -> np.ndarray:
    return block.weights * given["rate"]


def _draw(
    rates: Rates,
    seed: int,
    purpose: int,
    _: Task,
    partition: Partition,
    given: Arrays,
    keyed: pa.Table,
    *tables: pa.Table,
) -> Iterator[pa.Table]:
    keys = array(keyed, "key")
    draws = chances(keys, seed, purpose)
    yield partition.rows[:0].append_column("chance", [np.empty(0)])
    for at, block in partition:
        # Rounding hides the last digits of totals, which vary with the order of their sums.
        fractions, exponents = np.frexp(rates(given, block, *(rows[at] for rows in tables)))
        wanted = np.ldexp(np.ceil(fractions * 2**KEPT_BITS), exponents - KEPT_BITS).clip(0, 1)
        if len(rows := np.flatnonzero(draws[at] < wanted)):
            own = as_column(block.points[rows]), block.weights[rows], keys[at][rows]
            columns = [*own, *block.names.take(rows).columns, wanted[rows]]
            yield pa.table(columns, [*partition.rows.column_names, "chance"])


def own_keys(run: Run, rows: Stored) -> Input:
    """A `key` for each row that no copy of it shares.

    Cost: a shuffle of each task's distinct keys, and one of those that repeat, if any do.
    """
    keys, count = rows.select("key"), run.partitions(rows.rows * WORKING_BYTES)
    with run.scope():
        sent = run.step(partial(_distinct, count), keys).exchange("group copies", AsDealt(count))
        numbering = run.step(_number_copies, sent.with_sender())
        firsts = numbering.exchange("number copies", ByColumn(SENDER, keys.partitions))
        return run.step(_rekey, keys, firsts).save("key copies") if firsts.rows else keys


def _distinct(count: int, _: Task, rows: pa.Table) -> pa.Table:
    keys, copies = np.unique(array(rows, "key"), return_counts=True)
    starts = np.searchsorted(
        keys, np.arange(count, dtype=np.uint64) * np.uint64((2**64 - 1) // count)
    )
    return dealt(np.append(starts, len(keys)), key=keys, copies=copies.astype(np.uint32))


def _earlier(keys: np.ndarray, copies: np.ndarray) -> np.ndarray:
    """Among sorted keys, the copies in earlier entries with the same key."""
    before = np.cumsum(copies, dtype=np.int64) - copies
    return before - before[np.searchsorted(keys, keys)]


def _number_copies(_: Task, rows: pa.Table) -> pa.Table:
    keys, copies, senders = arrays(rows, "key", "copies", SENDER)
    ordered = np.sort(keys)
    repeats = np.isin(keys, ordered[1:][ordered[1:] == ordered[:-1]]) | (copies > 1)
    order = np.flatnonzero(repeats)[np.argsort(keys[repeats], kind="stable")]
    return table(key=keys[order], first=_earlier(keys[order], copies[order]), sender=senders[order])


def _rekey(_: Task, rows: pa.Table, firsts: pa.Table) -> pa.Table:
    keys, (repeated, first) = (
        array(rows, "key").copy(),
        arrays(firsts.sort_by("key"), "key", "first"),
    )
    order = np.flatnonzero(np.isin(keys, repeated))
    order = order[np.argsort(keys[order], kind="stable")]
    shared = keys[order]
    numbers = first[np.searchsorted(repeated, shared)] + _earlier(shared, np.ones(len(shared), int))
    keys[order] = mix64(shared + numbers.astype(np.uint64) * GOLDEN)
    return table(key=keys)
