"""From ids to numbers. A hash of an id picks its block, and each block numbers its ids in order.

Ratings are first stored in chunks, as distinct ids and 32-bit codes, so few ids are shuffled.
"""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from minespark.runtime.arrays import array, arrays, gathered, table
from minespark.runtime.blocks import SENDER, Blocks, Input, Notes
from minespark.runtime.dictionaries import ById, dictionary_of, in_order, with_codes
from minespark.runtime.options import require
from minespark.runtime.places import Place
from minespark.runtime.routing import AsDealt, dealt
from minespark.runtime.stages import Run
from minespark.runtime.stored import Stored, write_chunk
from minespark.runtime.task import Task
from minespark.sketches import HyperLogLog

SIDES = "user", "item"
CHUNK_TASKS = 3  # a chunk is made from this many times task_bytes of rows
MOST_IDS = 2**31 - 1


def store_chunks(folder: Place, budget: int, task: Task, tables: Iterable[pa.Table]) -> None:
    """The notes get the `chunks`, and a sketch of each side's distinct ids."""
    sketches = {side: HyperLogLog() for side in SIDES}
    task.notes["chunks"] = chunks = []
    for rows in gathered(filter(len, tables), CHUNK_TASKS * budget):
        codes, ids = {}, []
        for side, sketch in sketches.items():
            codes[side], distinct = dictionary_of(rows[side])
            sketch.add(sketch.prepare({"values": distinct}, spelled=True)[0])
            ids.append(table(id=distinct))
        chunks.append(
            [write_chunk(folder, each) for each in (*ids, table(**codes, **values_of(rows)))]
        )
        task.records_out += len(rows)
    task.notes["distinct"] = {side: sketch.to_bytes() for side, sketch in sketches.items()}


def values_of(rows: pa.Table) -> dict[str, np.ndarray]:
    """The rating, which is 1 where there is none, and the time if there is one."""
    rated, timed = (
        n in rows.column_names and rows[n].type != pa.null() for n in ("rating", "time")
    )
    ratings = (
        rows["rating"].cast(pa.float32(), safe=False).fill_null(1)
        if rated
        else np.ones(len(rows), "f4")
    )
    return {"rating": np.asarray(ratings), **({"time": array(rows, "time")} if timed else {})}


def distinct_ids(notes: Notes, side: str) -> int:
    """About how many there are, and the same however the input was split."""
    sketches = (HyperLogLog.from_bytes(note["distinct"][side]) for note in notes)
    return HyperLogLog().merge_all(sketches).estimate().estimate


class Numbered(NamedTuple):
    ids: Stored  # a partition for each block
    answers: Blocks  # for each chunk, what `numbers_of` reads


def number_ids(run: Run, side: str, chunks: Stored, blocks: int, more: Sequence[Input]) -> Numbered:
    """`more` are further ids, already in their blocks. Cost: two shuffles of each chunk's ids."""
    asked = run.step(with_codes, chunks).exchange(f"group {side}s", ById("id", blocks))
    step = run.step(partial(_number, run.work, chunks.partitions), asked.with_sender(), *more)
    answers = step.exchange(f"number {side}s", AsDealt(chunks.partitions))
    run.free(asked)
    ids = Stored.of(note["ids"] for note in answers.notes)
    require(ids.rows <= MOST_IDS, f"There may be {MOST_IDS:,} {side}s, not {ids.rows:,}.")
    return Numbered(ids, answers.with_sender())


def numbers_of(answers: pa.Table, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The number of each code of a chunk, and its block."""
    codes, places, senders = arrays(answers, "code", "place", SENDER)
    numbers, blocks = np.empty((2, len(codes)), np.int32)
    numbers[codes], blocks[codes] = starts[senders] + places, senders
    return numbers, blocks


def _number(folder: Place, chunks: int, task: Task, asked: pa.Table, *more: pa.Table) -> pa.Table:
    pieces = [piece for rows in (asked, *more) for piece in rows["id"].chunks]
    places, ids = in_order(pa.chunked_array(pieces, asked["id"].type))
    task.notes["ids"] = write_chunk(folder, table(id=ids))
    offsets = np.searchsorted(array(asked, SENDER), np.arange(chunks + 1))
    return dealt(offsets, code=asked["code"], place=places[: len(asked)])
