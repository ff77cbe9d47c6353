"""Holding ratings out for a test. The rows of a repeated pair stay together, except by time."""

from functools import partial

import numpy as np
import pyarrow as pa

from minespark.hashing.mix import mix64
from minespark.recommend.options import SplitOptions
from minespark.runtime.arrays import array, whole
from minespark.runtime.blocks import Input
from minespark.runtime.dictionaries import ById, dictionary_of
from minespark.runtime.keys import GOLDEN
from minespark.runtime.options import require
from minespark.runtime.places import Place
from minespark.runtime.stages import Run
from minespark.runtime.stored import Stored, write_chunk
from minespark.runtime.task import Task, unchanged
from minespark.sketches.values import keys_of

SAMPLED_TIMES = 100_000


def hold_out(run: Run, rows: Stored, options: SplitOptions, ordered: bool) -> list[Stored]:
    """The rows to train on, and those to test. Cost: a shuffle for "last", and else none."""
    rows = rows.split(run.partitions(2 * rows.nbytes))
    placed: Input = rows
    if options.holdout == "random":
        choose = partial(_at_random, options.seed, options.holdout_share)
    elif options.holdout == "time":
        sample = partial(_sample_times, options.seed, SAMPLED_TIMES / rows.rows)
        times = np.concatenate(
            [note["times"] for note in run.step(sample, rows).notes("find time")]
        )
        cut = np.quantile(times, 1 - options.holdout_share, method="lower") if len(times) else 0
        choose = partial(_after, cut)
    else:
        timed = rows.schema.field("time").type != pa.null()
        require(timed or ordered, "A DataFrame has no order. Name the time_column.")
        placed = run.step(unchanged, rows).exchange("group users", ById("user", rows.partitions))
        choose = partial(_last, timed)
    notes = run.step(partial(_divide, run.work, choose), placed).notes("hold out")
    return [Stored.of(note[part] for note in notes) for part in ("train", "test")]


def _divide(folder: Place, choose: partial[np.ndarray], task: Task, rows: pa.Table) -> None:
    held = choose(rows) if len(rows) else np.zeros(0, bool)
    task.notes["train"] = write_chunk(folder, rows.filter(~held))
    task.notes["test"] = write_chunk(folder, rows.filter(held))
    task.records_out += len(rows)


def _at_random(seed: int, share: float, rows: pa.Table) -> np.ndarray:
    users, items = (keys_of(whole(rows[name]), seed) for name in ("user", "item"))
    return mix64(users * GOLDEN + items) < share * 2.0**64


def _sample_times(seed: int, share: float, task: Task, rows: pa.Table) -> None:
    task.notes["times"] = array(rows, "time")[_at_random(seed, share, rows)]


def _after(time: float, rows: pa.Table) -> np.ndarray:
    return array(rows, "time") > time


def _last(timed: bool, rows: pa.Table) -> np.ndarray:
    """Each user's last item, if they have another. Equal times go by the items' ids."""
    (users, ids), items = dictionary_of(rows["user"]), keys_of(whole(rows["item"]), 0)
    order = np.lexsort((items, array(rows, "time"))) if timed else np.arange(len(rows))
    latest = np.zeros(len(ids), np.int64)
    np.maximum.at(latest, users[order], np.arange(len(rows)))
    is_last = items == items[order[latest]][users]
    return is_last & (np.bincount(users, ~is_last) > 0)[users]
