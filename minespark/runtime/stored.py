"""Tables in the work folder: Arrow files that any task can read, in a fixed order."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from minespark.errors import MinesparkError
from minespark.runtime.arrays import gathered, offsets_of
from minespark.runtime.blocks import Notes
from minespark.runtime.places import Place
from minespark.runtime.routing import ByRange
from minespark.runtime.task import Arrivals, Opener, Task

CHUNK_BYTES = 16 << 20


class Chunk(NamedTuple):
    place: Place
    rows: int
    nbytes: int
    schema: pa.Schema


def write_chunk(folder: Place, rows: pa.Table) -> Chunk:
    """Store one table. A task with several results does so, and leaves the chunks in its notes."""
    place = folder.unique()
    with place.create() as file, pa.ipc.new_file(file, rows.schema) as writer:
        writer.write_table(rows.combine_chunks())
    return Chunk(place, len(rows), rows.nbytes, rows.schema)


def read_chunk(place: Place, size: int, names: Sequence[str] | None = None) -> pa.Table:
    """Columns of a chunk of `size` rows that users have kept, and so may have damaged."""
    try:
        with place.mapped() as file:
            reader = pa.ipc.open_file(file)
            if names and not place.is_local:
                fields = list(map(reader.schema.get_field_index, names))
                options = pa.ipc.IpcReadOptions(included_fields=fields)
                reader = pa.ipc.open_file(file, options=options)
            rows = reader.read_all()
    except (OSError, pa.ArrowException) as error:
        raise MinesparkError(f"{place} is damaged: {error}") from None
    if len(rows) != size:
        raise MinesparkError(f"{place} belongs to another index.")
    return rows.select(names) if names else rows


def write_chunks(folder: Place, task: Task, tables: Iterator[pa.Table]) -> list[Any]:
    """The sink of a saved stage."""
    task.notes["chunks"] = [write_chunk(folder, rows) for rows in gathered(tables, CHUNK_BYTES)]
    return []


def common_schema(schemas: list[pa.Schema]) -> pa.Schema:
    """Widen each column to a type that holds every file's values: text, if nothing else does."""
    fields = []
    for position, name in enumerate(schemas[0].names):
        types = {schema.types[position] for schema in schemas}
        try:
            choices = [pa.schema([(name, kind)]) for kind in types]
            fields.append(pa.unify_schemas(choices, promote_options="permissive")[0])
        except pa.ArrowException:
            fields.append(pa.field(name, pa.large_string()))
    return pa.schema(fields)


@dataclass(frozen=True)
class Stored:
    """A sequence of rows. Partition `i` is the rows from `bounds[i]` up to `bounds[i + 1]`."""

    chunks: list[Chunk]
    bounds: np.ndarray
    schema: pa.Schema
    positions: tuple[str, ...] = ()  # further columns, which hold each row's place in the sequence
    notes: Notes = field(default_factory=list)  # of the tasks that wrote it

    @classmethod
    def from_tasks(cls, written: list[list[Chunk]]) -> "Stored":
        chunks = [chunk for task in written for chunk in task]
        sizes = np.array([sum(chunk.rows for chunk in task) for task in written])
        schemas = [chunk.schema for chunk in chunks] or [pa.schema([])]
        return cls(chunks, offsets_of(sizes), common_schema(schemas))

    @classmethod
    def of(cls, chunks: Iterable[Chunk]) -> "Stored":
        """A partition for each chunk."""
        return cls.from_tasks([[chunk] for chunk in chunks])

    def collect(self) -> pa.Table:
        """All the rows, on the driver."""
        return self.split(1).opener()(0, Arrivals(iter(())))

    def remove(self) -> None:
        for chunk in self.chunks:
            chunk.place.remove()

    @property
    def partitions(self) -> int:
        return len(self.bounds) - 1

    @property
    def rows(self) -> int:
        return int(self.bounds[-1])

    @property
    def nbytes(self) -> int:
        return sum(chunk.nbytes for chunk in self.chunks)

    def split(self, partitions: int) -> "Stored":
        """The same rows in even partitions."""
        return replace(self, bounds=np.arange(partitions + 1) * self.rows // partitions)

    def numbered(self, *names: str) -> "Stored":
        return replace(self, positions=names)

    def typed(self, kind: pa.DataType, *names: str) -> "Stored":
        """Read these columns as this type."""
        fields = [each.with_type(kind) if each.name in names else each for each in self.schema]
        return replace(self, schema=pa.schema(fields))

    def select(self, *names: str) -> "Stored":
        """Read only these columns, beside the numbered ones."""
        return replace(self, schema=pa.schema([f for f in self.schema if f.name in names]))

    def router(self, column: str) -> ByRange:
        """Send a row to the partition that holds the position it names."""
        return ByRange(column, self.partitions, self.bounds[:-1])

    def opener(self) -> Opener:
        places = [chunk.place for chunk in self.chunks]
        starts = offsets_of(np.array([chunk.rows for chunk in self.chunks]))
        fields = [self.chunks[0].schema.names.index(name) for name in self.schema.names]
        return partial(_read, replace(self, chunks=[], notes=[]), places, starts, fields)

    def to_json(self) -> dict[str, Any]:
        """A description without the folder, whose URI may hold credentials."""
        schemas = list(dict.fromkeys(chunk.schema for chunk in self.chunks))
        return {
            "schemas": [schema.serialize().hex().decode() for schema in schemas],
            "bounds": self.bounds.tolist(),
            "chunks": [
                (chunk.place.name, chunk.rows, chunk.nbytes, schemas.index(chunk.schema))
                for chunk in self.chunks
            ],
        }

    @classmethod
    def from_json(cls, folder: Place, data: dict[str, Any]) -> "Stored":
        schemas = [pa.ipc.read_schema(pa.py_buffer(bytes.fromhex(s))) for s in data["schemas"]]
        chunks = [
            Chunk(folder / name, rows, nbytes, schemas[schema])
            for name, rows, nbytes, schema in data["chunks"]
        ]
        return replace(cls.from_tasks([chunks]), bounds=np.array(data["bounds"]))


@dataclass(frozen=True)
class Everywhere:
    """An input that gives each task all of a table."""

    rows: Stored
    partitions: int

    @classmethod
    def of(cls, folder: Place, rows: pa.Table, partitions: int) -> "Everywhere":
        """Through the work folder, since a task's closure is no place for a large table."""
        return cls(Stored.of([write_chunk(folder, rows)]), partitions)

    def opener(self) -> Opener:
        whole = self.rows.split(1).opener()
        return lambda _, arrivals: whole(0, arrivals)


def _read(
    stored: Stored,
    places: list[Place],
    starts: np.ndarray,
    fields: list[int],
    index: int,
    _: Arrivals,
) -> pa.Table:
    low, high = stored.bounds[index : index + 2]
    first, last = np.searchsorted(starts[1:], low, "right"), np.searchsorted(starts[:-1], high)
    # Arrow copies the fields that it is asked for, even from a mapped file.
    local = places[0].is_local
    options = pa.ipc.IpcReadOptions(included_fields=None if local else fields, use_threads=False)
    pieces = [stored.schema.empty_table()]
    for place, (start, end) in zip(places[first:last], pairwise(starts[first:]), strict=False):
        with place.mapped() as file:
            rows = pa.ipc.open_file(file, options=options).read_all()
        begin = max(low, start)
        rows = (rows.select(fields) if local else rows).slice(begin - start, min(high, end) - begin)
        pieces.append(rows if rows.schema == stored.schema else rows.cast(stored.schema))
    rows = pa.concat_tables(pieces[1:] or pieces)
    for name in stored.positions:
        rows = rows.append_column(name, [np.arange(low, high)])
    return rows
