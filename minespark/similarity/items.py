"""The rows of one or two inputs, as one numbered sequence: the first input's, then the second's."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from minespark.runtime.arrays import array, offsets_of, taken
from minespark.runtime.checkpoints import Read
from minespark.runtime.columns import Columns
from minespark.runtime.formats.reader import DataFile
from minespark.runtime.inputs import Inputs
from minespark.runtime.job import Job, Target
from minespark.runtime.options import require
from minespark.runtime.source import Scan, Source
from minespark.runtime.stages import Run
from minespark.runtime.stored import Stored
from minespark.runtime.task import Arrivals, Opener, Task, unchanged
from minespark.vectors.draws import own_keys
from minespark.vectors.fingerprints import chances
from minespark.vectors.job import Record, splits_of
from minespark.vectors.reading import PLACE, first_splits, placed_rows, row_numbers

ITEM = "item"
MOST_ITEMS = 1 << 32


class Shape(NamedTuple):
    """How to read an input.

    `make` turns checked rows into tables of `features`, a `key` that only those decide, and any
    columns that it was given to carry. It leaves out the rows that can match nothing.
    """

    files: list[DataFile]
    columns: Columns
    make: Callable[[pa.Table, pa.Table], Iterator[pa.Table]]  # the rows, and what to carry
    description: str
    width: int | None = None
    left_out: tuple[str, ...] | None = None
    names: tuple[str, ...] = ()  # of the columns that hold its vectors


class Side(NamedTuple):
    start: int
    end: int
    id_type: pa.DataType
    firsts: np.ndarray | None  # of its splits, if its rows are named by their numbers

    @property
    def size(self) -> int:
        return self.end - self.start

    def names(self, ids: pa.Array | pa.ChunkedArray) -> Any:
        """The stored ids, as they were in the input."""
        ids = ids.cast(self.id_type)
        if self.firsts is None:
            return ids
        return pa.array(row_numbers(ids.to_numpy(), self.firsts))


@dataclass(frozen=True)
class Items:
    run: Run
    rows: Stored  # features, key, id
    sides: list[Side]

    def nbytes(self, side: int) -> float:
        return self.rows.nbytes * self.sides[side].size / max(1, self.rows.rows)

    def of(self, side: int, partitions: int) -> Stored:
        """One input's rows with their `item`, in even partitions."""
        start, size = self.sides[side].start, self.sides[side].size
        count = max(1, min(partitions, size))
        return replace(self.rows, bounds=start + np.arange(count + 1) * size // count).numbered(
            ITEM
        )

    def samples(self, size: int, seed: int) -> list[pa.Table]:
        """About `size` rows of each input with their `item`, whatever their order and splits."""
        numbered = self.rows.numbered(ITEM)
        if all(side.size <= size for side in self.sides):
            rows = numbered.collect()
        else:
            rates = [size / max(1, side.size) for side in self.sides]
            work = partial(_draw, self.sides[0].end, rates, seed)
            drawn = self.run.step(work, numbered, own_keys(self.run, self.rows)).save("sample")
            rows = drawn.collect()
        rows = rows.combine_chunks().sort_by("key")
        numbers = array(rows, ITEM)
        return [rows.filter((numbers >= side.start) & (numbers < side.end)) for side in self.sides]


def _draw(
    cut: int, rates: list[float], seed: int, _: Task, rows: pa.Table, keys: pa.Table
) -> pa.Table:
    wanted = np.where(array(rows, ITEM) < cut, rates[0], rates[-1])
    return taken(rows, np.flatnonzero(chances(array(keys, "key"), seed, 0) < wanted))


@dataclass(frozen=True)
class Picked:
    """An input that gives task `i` the partition `picks[i]` of a table."""

    rows: Stored
    picks: Sequence[int]

    @property
    def partitions(self) -> int:
        return len(self.picks)

    def opener(self) -> Opener:
        return partial(_pick, self.rows.opener(), self.picks)


def _pick(opener: Opener, picks: Sequence[int], index: int, arrivals: Arrivals) -> pa.Table:
    return opener(picks[index], arrivals)


class ItemsJob(Job):
    """An algorithm is a function of one of these, and ends with `finish`."""

    def __init__(
        self, command: str, parts: list[Inputs], options: Any, run: Run, target: Target
    ) -> None:
        super().__init__(command, run, merged_inputs(command, parts), options, target)
        self.parts, self.counts = parts, dict[str, int]()
        self._shapes: Sequence[Shape] = ()

    def load(self, shapes: Sequence[Shape], *parts: Inputs) -> Items:
        """The checkpoint `read`, of these inputs or else the last ones. Cost: one pass."""
        run, self._shapes = self.run, shapes
        for shape, part in zip(shapes, parts or self.parts[-len(shapes) :], strict=True):
            named = "id" in shape.columns or part.has_order
            require(
                named, "A DataFrame's rows have no numbers. Add a column id, or pass id_column."
            )

        def read(shape: Shape, source: Source) -> Read:
            work = partial(_read, shape._replace(files=[]), first_splits(source))
            rows = run.step(work, source).save("read")
            splits_of(rows.notes)
            return [rows], rows.notes, {}

        tables, counted = [], []
        for name, shape in zip(["read first", "read"][-len(shapes) :], shapes, strict=True):
            planned = partial(Source.plan, shape.files, self.options, shape.columns)
            (rows,), source, _ = self.checkpoints.first_pass(name, planned, partial(read, shape))
            tables.append(rows)
            counted.append(source)
        self.sources += counted
        sides, ends = [], offsets_of(np.array([rows.rows for rows in tables])).tolist()
        for at, (rows, source) in enumerate(zip(tables, counted, strict=True)):
            firsts = None if "id" in source.columns else np.array([s.first for s in source.splits])
            sides.append(Side(ends[at], ends[at + 1], rows.schema.field("id").type, firsts))
        good = sum(source.rows - source.rejected for source in counted)
        self.counts |= {"rows": good, "empty": good - ends[-1]}
        require(ends[-1] < MOST_ITEMS, f"{ends[-1]:,} rows are past the limit of {MOST_ITEMS:,}.")

        if len({len(table.schema) for table in tables}) > 1:  # only the first has columns to carry
            self.discard([tables[1]])
            tables[1] = run.step(partial(_padded, tables[0].schema), tables[1]).save(
                "match columns"
            )
        rows = Stored.from_tasks([[chunk for table in tables for chunk in table.chunks]])
        rows = run.even(rows)
        self.discard([rows])
        if any(chunk.schema != rows.schema for chunk in rows.chunks):  # or every task would cast
            rows = run.step(unchanged, rows).save("match types")
            self.discard([rows])
        return Items(run, rows, sides)

    def finish(
        self, tables: Any, metrics: Any, report: Any, files: Any = None, **counts: int
    ) -> Record:
        rejected = sum(source.rejected for source in self.sources)
        record = self.commit(
            tables,
            self.sources,
            files,
            counts={**self.counts, "rejected": rejected, **counts},
            read_as=list(dict.fromkeys(shape.description for shape in self._shapes)),
            metrics=metrics,
            report={"panel": "similarity", **report},
        )
        self.release()
        return record


def merged_inputs(command: str, parts: list[Inputs]) -> Inputs:
    inputs = Inputs.merged(parts)
    inputs.given.append(command)
    return inputs


def _padded(schema: pa.Schema, _: Task, rows: pa.Table) -> pa.Table:
    for field in list(schema)[rows.num_columns :]:
        rows = rows.append_column(field, pa.nulls(len(rows), field.type))
    return rows


def _read(shape: Shape, firsts: list[int], task: Task, scan: Scan) -> Iterator[pa.Table]:
    for rows in placed_rows(firsts, shape.left_out, task, scan):
        carried = {"id": rows["id" if "id" in shape.columns else PLACE]}
        carried |= {name: rows[name] for name in rows.column_names if name.startswith(".")}
        yield from shape.make(rows, pa.table(carried))
