"""What a sample of the baskets can do: Toivonen's algorithm (1996), and guessing a support."""

import math
from contextlib import suppress
from functools import partial

import numpy as np
import pyarrow as pa

from minespark.frequent.candidates import border
from minespark.frequent.database import Database
from minespark.frequent.goal import Goal
from minespark.frequent.projection import Baskets, sample_of
from minespark.frequent.search import TooManyError, mine
from minespark.frequent.son import with_singles
from minespark.frequent.trie import Trie, union
from minespark.runtime.arrays import table
from minespark.runtime.blocks import Blocks
from minespark.runtime.routing import ByKey
from minespark.runtime.task import Task

EXPECTED = 100  # the count in the first sample of an itemset that is just frequent
DEVIATIONS = 3.5  # by which the sample's threshold is lowered
ATTEMPTS = 4
GUESSED_FROM = 50_000  # baskets


def _sample(data: Database, size: int, seed: int) -> Blocks:
    """At most a chunk's worth, in one task."""
    share = min(size, math.ceil(data.size / data.chunks.partitions)) / max(1, data.size)
    step = data.run.step(partial(_draw, share, seed), data.chunks)
    return step.exchange("sample baskets", ByKey("items", 1))


def _draw(share: float, seed: int, task: Task, chunk: pa.Table) -> pa.Table:
    baskets = sample_of(
        Baskets.of(chunk["items"]), math.ceil(share * len(chunk)), seed + task.index
    )
    return table(items=baskets.column())


def _lowered(count: float, share: float, deviations: float) -> int:
    return max(1, math.floor(count - deviations * math.sqrt(count * (1 - share))))


def toivonen(data: Database, goal: Goal, size: int | None) -> Trie | None:
    """Every frequent itemset, or None if no sample was good enough.

    A sample is mined at a lowered threshold. If no itemset on its negative border proves frequent,
    nothing was missed. Otherwise a sample twice as large is tried. Cost: a pass for each attempt.
    """
    size = size or math.ceil(EXPECTED * data.size / goal.least)
    for attempt in range(ATTEMPTS):
        sample = _sample(data, size << attempt, goal.seed + (attempt << 32))
        share = sample.rows / data.size
        least = _lowered(share * goal.least, share, DEVIATIONS + attempt)
        step = data.run.step(partial(_mine, data.items, goal._replace(least=least)), sample)
        mined = step.save("mine the sample").collect()
        if not len(mined):
            continue
        likely = with_singles(Trie.of(mined), data)
        short = int(np.sum(likely.lengths < (goal.longest or math.inf)))
        try:
            candidates = union([likely.extended(*border(likely, range(1, short), goal.candidates))])
        except TooManyError:
            return None
        if np.any(longer := candidates.lengths > 1):
            candidates = data.count("count with the border", candidates, longer)
        frequent = candidates.where(candidates.counts >= goal.least)
        if np.all(likely.places_of(frequent) >= 0):
            return frequent
    return None


def _mine(items: int, goal: Goal, _: Task, sample: pa.Table) -> pa.Table:
    """No rows if there are too many."""
    with suppress(TooManyError):
        return mine(
            Baskets.of(sample["items"]), items, goal.least, goal.longest, goal.limit
        ).table()
    return Trie.singles(np.empty(0)).table()[:0]


def likely_threshold(data: Database, goal: Goal, wanted: int) -> int:
    """A count that a little more than `wanted` itemsets probably reach, and at least the goal's."""
    sample = _sample(data, GUESSED_FROM, goal.seed)
    share = sample.rows / data.size
    singles = data.singles.counts[1:] * share
    step = data.run.step(partial(_threshold, singles, goal, wanted), sample)
    (note,) = step.notes("guess the support")
    return max(goal.least, math.floor(_lowered(note["count"], share, 2) / share))


def _threshold(singles: np.ndarray, goal: Goal, wanted: int, task: Task, sample: pa.Table) -> None:
    """A binary search, in which each step stops as soon as it has found enough."""
    baskets = Baskets.of(sample["items"])

    def enough(least: int) -> bool:
        try:
            found = mine(baskets, len(singles), least, goal.longest, wanted)
        except TooManyError:
            return True
        return bool(np.sum(found.lengths > 1) + np.sum(singles >= least) >= wanted)

    low, high = 1, math.ceil(singles.max()) + 1
    while high - low > 1:
        middle = min(max(math.isqrt(low * high), low + 1), high - 1)
        low, high = (middle, high) if enough(middle) else (low, middle)
    task.notes["count"] = low
