"""Points that have been read once, and are kept as blocks for the passes that follow."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, cast

import numpy as np
import pyarrow as pa

from minespark.runtime.arrays import Arrays, array, bundle, matrix_column, unbundle
from minespark.runtime.blocks import Input, Notes
from minespark.runtime.folding import fold_chunks, summed
from minespark.runtime.places import Place
from minespark.runtime.source import Scan
from minespark.runtime.stages import Run, Step
from minespark.runtime.stored import Chunk, Everywhere, Stored, write_chunk
from minespark.runtime.task import Task
from minespark.vectors.cells import matrix_of, sparse_column
from minespark.vectors.fingerprints import fingerprints
from minespark.vectors.moments import Moments
from minespark.vectors.reading import Block, Reading

OWN_COLUMNS = ["features", "weight", "key"]
PART = "part"  # in a task's notes, a chunk that holds its share of a result


@dataclass(frozen=True)
class Partition:
    """One task's points."""

    rows: pa.Table
    width: int

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[tuple[slice, Block]]:
        """Each block, after its place among the task's rows."""
        start = 0
        for batch in filter(len, self.rows.to_batches()):
            rows = pa.table(batch)
            points, names = matrix_of(rows["features"], self.width), rows.drop_columns(OWN_COLUMNS)
            yield slice(start, start + len(rows)), Block(points, array(rows, "weight"), names)
            start += len(rows)


@dataclass(frozen=True)
class Points:
    """An input that gives each task a `Partition`."""

    run: Run
    stored: Stored
    rows: Input  # the same, wherever they are read fastest
    moments: Moments  # of them all

    @property
    def count(self) -> int:
        return self.stored.rows

    @property
    def width(self) -> int:
        return self.moments.means.shape[1]

    @property
    def sparse(self) -> bool:
        return not pa.types.is_fixed_size_list(self.stored.schema.field("features").type)

    @property
    def single(self) -> bool:
        """Whether the values are float32."""
        return bool(self.stored.schema.field("features").type.value_type == pa.float32())

    def step(self, work: Callable[..., Any], given: Arrays, *inputs: Input) -> Step:
        """`work(task, partition, given, *tables)`. Every task gets the `given` arrays."""
        shared = everywhere(self.run, given, self.rows.partitions)
        opened = partial(_opened, work, self.width, bool(given))
        return self.run.step(opened, self.rows, *shared, *inputs)

    def total(
        self, name: str, work: Callable[[Partition, Arrays], Arrays], given: Arrays
    ) -> Arrays:
        """The sums of what `work` gives for each partition. Cost: one pass."""
        step = self.step(partial(_leaving, self.run.work, work), given)
        notes = step.notes(name)
        cast(Everywhere, step.inputs[1]).rows.remove()
        return unbundle(fold_chunks(self.run, [note[PART] for note in notes], summed))

    def coarser(self, nbytes: int) -> "Points":
        """In few enough tasks that each reads several times the `nbytes` that it gets and gives."""
        share = min(1, self.run.task_bytes / (4 * max(1, nbytes)))
        count = max(self.run.partitions(share * self.stored.nbytes), self.run.cores)
        stored = self.stored.split(min(count, self.stored.partitions))
        return replace(self, stored=stored, rows=self.run.near("cache points", stored))


def everywhere(run: Run, arrays: Arrays, partitions: int) -> list[Input]:
    """An input that gives each task the arrays, if there are any."""
    return [Everywhere.of(run.work, bundle(arrays), partitions)] if arrays else []


def _opened(
    work: Callable[..., Any], width: int, given: bool, task: Task, rows: pa.Table, *tables: pa.Table
) -> Any:
    arrays = unbundle(tables[0]) if given else {}
    return work(task, Partition(rows, width), arrays, *tables[given:])


def _leaving(
    folder: Place,
    work: Callable[[Partition, Arrays], Arrays],
    task: Task,
    partition: Partition,
    given: Arrays,
) -> None:
    leave(folder, task, work(partition, given))


def leave(folder: Place, task: Task, arrays: Arrays) -> None:
    """Store a task's share of a result, for `gather`."""
    task.notes[PART] = write_chunk(folder, bundle(arrays))


def gather(run: Run, notes: Notes, combine: Callable[[list[Arrays]], Arrays]) -> Arrays:
    """Combine the shares that the tasks left, by a tree of exchanges if they are many."""
    parts: list[Chunk] = [note.pop(PART) for note in notes if PART in note]
    return unbundle(fold_chunks(run, parts, partial(_combined, combine))) if parts else {}


def _combined(combine: Callable[[list[Arrays]], Arrays], tables: list[pa.Table]) -> pa.Table:
    return bundle(combine(list(map(unbundle, tables))))


def pooled(parts: list[Arrays]) -> Arrays:
    return Moments.joined([Moments(**part) for part in parts]).whole()._asdict()


def as_column(points: Any) -> pa.Array:
    if isinstance(points, np.ndarray):
        return matrix_column(points)
    return sparse_column(points.indptr, points.indices, points.data)


def read_points(folder: Place, reading: Reading, task: Task, scan: Scan) -> Iterator[pa.Table]:
    """The rows of a `Partition`. The task leaves their moments."""
    seen: list[Arrays] = []
    for points, weights, names in reading.blocks(task, scan):
        seen = [pooled([*seen, Moments.of_all(points, weights)._asdict()])]
        keys = fingerprints(points, weights) if reading.form.keyed else pa.nulls(len(weights))
        own = as_column(points), weights, keys
        yield pa.table([*own, *names.columns], OWN_COLUMNS + names.column_names)
    for moments in seen:
        leave(folder, task, moments)
