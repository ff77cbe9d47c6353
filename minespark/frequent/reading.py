"""The one pass over the input, which also counts the items.

Baskets are stored in chunks: the chunk's distinct items, and lists of 32-bit codes into them.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from minespark.frequent.inputs import BasketInputs
from minespark.frequent.projection import without_repeats
from minespark.runtime.arrays import offsets_of, table, whole
from minespark.runtime.blocks import Notes
from minespark.runtime.checkpoints import Read
from minespark.runtime.dictionaries import ById, dictionary_of
from minespark.runtime.job import Job
from minespark.runtime.keys import order_by_code
from minespark.runtime.loading import accepted_rows, one_id_type
from minespark.runtime.places import Place
from minespark.runtime.source import Scan, Source
from minespark.runtime.stages import Run
from minespark.runtime.stored import Chunk, Stored, write_chunk
from minespark.runtime.task import Task, unchanged
from minespark.runtime.values import joined_ids


@dataclass(frozen=True)
class Chunks:
    items: Stored  # item, and the `count` of the chunk's baskets that hold it
    baskets: Stored  # `codes`, and perhaps the `basket`'s id
    source: Source  # with its rows counted
    counts: dict[str, int]


def read_baskets(job: Job, inputs: BasketInputs, ids: bool = False) -> Chunks:
    """It resumes from the checkpoint "baskets". Cost: one pass, and a shuffle of a long table."""
    run = job.run

    def read(source: Source) -> Read:
        if inputs.is_long:
            scanned, notes = _from_long_table(run, source, ids)
        else:
            scanned = notes = run.step(partial(_read, run.work), source).notes("read baskets")
        chunks = [chunk for note in notes for chunk in note["chunks"]]
        return list(map(Stored.of, zip(*chunks, strict=True))), scanned, {}

    planned = partial(inputs.source, job.options, ids=ids)
    (items, baskets), source, _ = job.checkpoints.first_pass("baskets", planned, read)
    counts = {"input": source.rows, "rejected": source.rejected, "baskets": baskets.rows}
    return Chunks(one_id_type(items, "item"), one_id_type(baskets, "basket"), source, counts)


def _from_long_table(run: Run, source: Source, ids: bool) -> tuple[Notes, Notes]:
    read = run.step(accepted_rows, source).save("read items")
    rows = one_id_type(one_id_type(read, "basket"), "item")
    router = ById("basket", run.partitions(rows.nbytes))
    grouped = run.step(unchanged, rows.split(router.partitions)).exchange("group by basket", router)
    read.remove()
    return read.notes, run.step(partial(_gather, run.work, ids), grouped).notes("gather baskets")


def _gather(folder: Place, ids: bool, task: Task, rows: pa.Table) -> None:
    owners, names = dictionary_of(rows["basket"])
    order, offsets = order_by_code(owners, len(names))
    codes, items = dictionary_of(rows["item"])
    named = {"basket": names} if ids else {}
    task.notes["chunks"] = [_store(folder, task, offsets, codes[order], items, named)]


def _read(folder: Place, task: Task, scan: Scan) -> None:
    task.notes["chunks"] = []
    held: list[pa.Table] = []
    size = 0
    for rows in accepted_rows(task, scan):
        held.append(rows)
        if (size := size + rows.nbytes) >= 2 * scan.options.task_bytes:
            task.notes["chunks"].append(_encode(folder, task, held))
            held, size = [], 0
    if held:
        task.notes["chunks"].append(_encode(folder, task, held))


def _pieces(held: Iterable[pa.Table], name: str) -> list[pa.Array]:
    return [piece for rows in held for piece in rows[name].chunks if len(piece)]


def _encode(folder: Place, task: Task, held: list[pa.Table]) -> list[Chunk]:
    lists = _pieces(held, "items")
    codes, items = dictionary_of(joined_ids([piece.flatten() for piece in lists]))
    lengths = [np.diff(piece.offsets) for piece in lists]
    offsets = offsets_of(np.concatenate(lengths or [np.empty(0, np.int64)]))
    named = {}
    if "basket" in held[0].column_names:
        named["basket"] = whole(joined_ids(_pieces(held, "basket")))
    return _store(folder, task, offsets, codes, items, named)


def _store(
    folder: Place,
    task: Task,
    offsets: np.ndarray,
    codes: np.ndarray,
    items: pa.Array,
    named: dict[str, pa.Array],
) -> list[Chunk]:
    (offsets, codes), counts = without_repeats(offsets, codes, len(items))
    baskets = table(codes=pa.LargeListArray.from_arrays(offsets, codes), **named)
    task.records_out += len(baskets)
    return [write_chunk(folder, table(item=items, count=counts)), write_chunk(folder, baskets)]
