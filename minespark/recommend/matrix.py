"""The ratings in blocks, once by user and once by item (Zhou et al., 2008, as in MLlib).

A block holds its rows, the numbers of the other side that they name, and which of its own rows each
block of the other side names. So a vector is sent only to the blocks that read it, once to each.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa

from minespark.jit import CACHE_LINE
from minespark.recommend.compress import compress, readers, user_rows
from minespark.recommend.numbering import SIDES, distinct_ids, number_ids, numbers_of
from minespark.recommend.options import TrainingOptions
from minespark.recommend.rows import Rows
from minespark.runtime.arrays import array, arrays, bundle, matrix_column, offsets_of, unbundle
from minespark.runtime.blocks import Blocks, Input, Notes
from minespark.runtime.checkpoints import Facts
from minespark.runtime.dictionaries import ById
from minespark.runtime.keys import order_by_code
from minespark.runtime.options import require
from minespark.runtime.places import Place
from minespark.runtime.routing import BLOCK_BYTES, AsDealt, dealt
from minespark.runtime.stages import Run
from minespark.runtime.stored import Stored, write_chunk
from minespark.runtime.task import Task, unchanged
from minespark.runtime.values import common_id_type

# A task's memory for each rating and for each factor of its own, and all of it in task_bytes.
RATING_BYTES, FACTOR_BYTES, WORKING_TASKS = 56, 16, 8
FEWEST_RATINGS = 250_000  # in a block that is worth a task of its own


class Block(NamedTuple):
    rows: Rows  # their columns are places in `wanted`
    wanted: np.ndarray
    sends: np.ndarray
    send_offsets: np.ndarray

    @classmethod
    def make(cls, rows: Rows, wanted: np.ndarray, other_starts: np.ndarray) -> "Block":
        blocks = np.searchsorted(other_starts, wanted, "right") - 1
        reads = readers(rows, blocks, len(other_starts) - 1)
        return cls(rows, wanted, np.nonzero(reads)[1].astype(np.int32), offsets_of(reads.sum(1)))

    @classmethod
    def of(cls, table: pa.Table) -> "Block":
        offsets, columns, values, *rest = unbundle(table).values()
        return cls(Rows.make(offsets, columns, values), *rest)

    def table(self) -> pa.Table:
        return bundle(self.rows._asdict() | dict(zip(self._fields[1:], self[1:], strict=True)))

    def received(self, tables: Iterator[pa.Table], width: int) -> np.ndarray:
        """What `Side.send` sent, as a row for each of `wanted`."""
        room = np.empty(len(self.wanted) * width + CACHE_LINE, np.float32)
        start = -room.ctypes.data % CACHE_LINE // room.itemsize  # so that a row spans fewer lines
        matrix = room[start : start - CACHE_LINE].reshape(-1, width)
        for rows in tables:
            first = np.searchsorted(self.wanted, rows["number"][0].as_py())
            matrix[first : first + len(rows)] = array(rows, "vector")
        return matrix


@dataclass(frozen=True)
class Side:
    name: str
    ids: Stored
    blocks: Input
    features: Stored | None  # rows of the users' or items' own table, in their blocks

    def send(self, run: Run, vectors: Callable[..., np.ndarray], *inputs: Input) -> Blocks:
        """Give each block of the other side the rows it names of `vectors(block, *inputs)`."""
        step = run.step(partial(_send, vectors, self.ids.bounds), self.blocks, *inputs)
        return step.exchange(f"send {self.name}s", AsDealt(self.ids.partitions)).streamed()


def _send(
    vectors: Callable[..., np.ndarray],
    starts: np.ndarray,
    task: Task,
    stored: pa.Table,
    *inputs: Any,
) -> Iterator[pa.Table]:
    block = Block.of(stored)
    matrix, offsets = vectors(block, *inputs), block.send_offsets
    task.records_in += len(matrix) - 1
    step = max(1, BLOCK_BYTES // (4 * matrix.shape[1]))
    for first in range(0, max(1, len(block.sends)), step):
        rows = block.sends[first : first + step]
        numbers, vector = rows + np.int32(starts[task.index]), matrix_column(matrix.take(rows, 0))
        yield dealt((offsets - first).clip(0, len(rows)), number=numbers, vector=vector)


class Stats(NamedTuple):
    """Of the distinct pairs' values."""

    ratings: int
    mean: float
    scale: float  # the standard deviation, or 1 if that is 0
    lowest: float
    highest: float
    users: int
    items: int
    crowding: float  # the geometric mean of how many ratings a typical rating's user and item have

    def to_json(self) -> dict[str, Any]:
        return {
            "ratings": self.ratings,
            "mean": self.mean,
            "scale": self.scale,
            "lowest": self.lowest,
            "highest": self.highest,
            "users": self.users,
            "items": self.items,
            "crowding": self.crowding,
        }

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        return cls(
            ratings=data["ratings"],
            mean=data["mean"],
            scale=data["scale"],
            lowest=data["lowest"],
            highest=data["highest"],
            users=data["users"],
            items=data["items"],
            crowding=data["crowding"],
        )


@dataclass(frozen=True)
class Matrix:
    users: Side
    items: Side
    stats: Stats

    @classmethod
    def near(cls, run: Run, tables: Mapping[str, Stored], facts: Facts) -> "Matrix":
        users, items = (
            Side(
                s,
                tables[f"{s} ids"],
                run.near("hold blocks", tables[f"{s} blocks"]),
                tables.get(f"{s}s"),
            )
            for s in SIDES
        )
        return cls(users, items, Stats(*facts["stats"]))


def _block_count(run: Run, ratings: int, ids: int, rank: int, by_cores: bool) -> int:
    """Without `by_cores` it depends on the data alone, and so does a stochastic fit's result."""
    budget = WORKING_TASKS * run.task_bytes
    count = math.ceil((RATING_BYTES * ratings + FACTOR_BYTES * ids * rank) / budget)
    if 4 * rank * ids > budget:  # then a block must name only some of them
        count = max(count, math.ceil(4 * rank * ratings / budget / 2))
    count = max(count, min(run.cores if by_cores else 2, ratings // FEWEST_RATINGS))
    wave = run.cores if by_cores else 2
    return count if count <= wave else math.ceil(count / wave) * wave


def build_matrix(
    run: Run,
    notes: Notes,
    features: Mapping[str, Stored],
    options: TrainingOptions,
    ordered: bool,
    by_cores: bool,
) -> tuple[dict[str, Stored], Facts]:
    """The tables and facts of a `Matrix`, from the notes of `store_chunks`.

    Cost: two shuffles of the ratings, at 12 bytes each.
    """
    chunks = [chunk for note in notes for chunk in note["chunks"]]
    require(chunks, "There are no ratings to train on.")
    *ids, codes = (Stored.of(parts) for parts in zip(*chunks, strict=True))
    most = max(distinct_ids(notes, side) for side in SIDES)
    count = _block_count(run, codes.rows, most, getattr(options, "rank", 1), by_cores)
    tables, numbered = dict[str, Stored](), []
    for side, own in zip(SIDES, ids, strict=True):
        described = [features[f"{side}s"]] if f"{side}s" in features else []
        parts = [chunk for rows in (own, *described) for chunk in rows.chunks if chunk.rows]
        kind = common_id_type({chunk.schema.field("id").type for chunk in parts})
        more = [_placed(run, side, rows.typed(kind, "id"), count) for rows in described]
        numbered.append(number_ids(run, side, own.typed(kind, "id"), count, more))
        tables |= {f"{side} ids": numbered[-1].ids} | {f"{side}s": rows for rows in more}

    starts, answers = [n.ids.bounds for n in numbered], [n.answers for n in numbered]
    by_user = run.step(partial(_route, starts), codes, *answers).exchange(
        "block by user", AsDealt(count)
    )
    step = run.step(partial(_user_block, run.work, options, ordered, starts), by_user)
    by_item = step.exchange("block by item", AsDealt(count))
    run.free(by_user)
    tables["user blocks"] = Stored.of(note["block"] for note in by_item.notes)
    tables["item blocks"] = run.step(partial(_item_block, starts), by_item).save("compress items")
    zero_count = sum(note["zero_counts"] for note in by_item.notes)
    require(zero_count < codes.rows, "There are no interactions to train on: every count is 0.")
    stats = _stats(by_item.notes, tables["item blocks"].notes, [side.ids.rows for side in numbered])
    return tables, {"stats": stats, "rows": codes.rows - zero_count, "zero_counts": zero_count}


def _placed(run: Run, side: str, rows: Stored, count: int) -> Stored:
    moved = run.step(unchanged, rows).exchange(f"place {side} features", ById("id", count))
    return run.step(unchanged, moved).save(f"hold {side} features")


def _stats(by_user: Notes, by_item: Notes, sizes: list[int]) -> Stats:
    counts, means, spreads, lows, highs = np.array([note["sums"] for note in by_user]).T
    mean, total = float(np.average(means, weights=counts)), int(counts.sum())
    scale = math.sqrt(np.average(spreads + (means - mean) ** 2, weights=counts))
    crowds = [sum(note["crowd"] for note in notes) / total for notes in (by_user, by_item)]
    ends = float(min(lows)), float(max(highs))
    return Stats(total, mean, scale or 1, *ends, sizes[0], sizes[1], math.sqrt(math.prod(crowds)))


def _block(task: Task, rows: Rows, wanted: np.ndarray, other_starts: np.ndarray) -> pa.Table:
    task.notes["crowd"] = int(np.square(rows.counts).sum())
    return Block.make(rows, wanted, other_starts).table()


def _route(
    starts: list[np.ndarray], _: Task, codes: pa.Table, users: pa.Table, items: pa.Table
) -> pa.Table:
    (user, blocks), (item, _blocks) = numbers_of(users, starts[0]), numbers_of(items, starts[1])
    columns = {name: array(codes, name) for name in codes.column_names}
    order, offsets = order_by_code(blocks.take(columns["user"]), len(starts[0]) - 1)
    columns = {name: values.take(order) for name, values in columns.items()}
    return dealt(
        offsets,
        **columns | {"user": user.take(columns["user"]), "item": item.take(columns["item"])},
    )


def _user_block(
    folder: Place,
    options: TrainingOptions,
    ordered: bool,
    starts: list[np.ndarray],
    task: Task,
    ratings: pa.Table,
) -> pa.Table:
    first, end = starts[0][task.index : task.index + 2].tolist()
    user, *others = arrays(ratings, *ratings.column_names)
    rows, wanted = user_rows(options, ordered, end - first, user - first, *others)
    task.notes["zero_counts"] = (
        int(np.sum(array(ratings, "rating") == 0)) if options.implicit else 0
    )
    task.notes["block"] = write_chunk(folder, _block(task, rows, wanted, starts[1]))
    values = rows.values.astype(float)
    moments = (values.mean(), values.var()) if len(values) else (0, 0)
    task.notes["sums"] = (
        len(values),
        *moments,
        values.min(initial=np.inf),
        values.max(initial=-np.inf),
    )
    blocks = (np.searchsorted(starts[1], wanted, "right") - 1).astype(np.int32)
    order, offsets = order_by_code(blocks.take(rows.columns), len(starts[1]) - 1)
    item = wanted.take(rows.columns.take(order))
    return dealt(
        offsets, item=item, user=rows.owners.take(order) + first, value=rows.values.take(order)
    )


def _item_block(starts: list[np.ndarray], task: Task, ratings: pa.Table) -> pa.Table:
    first, end = starts[1][task.index : task.index + 2].tolist()
    item, user, value = arrays(ratings, "item", "user", "value")
    return _block(task, *compress(end - first, item - first, user, value), starts[0])


def model_rows(side: str, ids: pa.ChunkedArray, block: Block, **columns: Any) -> pa.Table:
    """A block's part of a model's table. `columns` are `bias`, `vector` and any others."""
    rows = block.rows
    columns["bias"] = np.asarray(columns["bias"], np.float32)
    if side == "user":
        columns["seen"] = pa.LargeListArray.from_arrays(
            rows.offsets, block.wanted.take(rows.columns)
        )
    return pa.table({"id": ids, "count": rows.counts, **dict(sorted(columns.items()))})
