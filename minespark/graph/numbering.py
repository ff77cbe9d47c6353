"""Giving every node a 32-bit number, exactly: no id is ever replaced by a hash.

Each range of ids is one partition, and numbers its nodes from its own start. Busy nodes come first,
in classes by degree, so that their values share the cache; within a class they keep the order of
their ids (Faldu, Diamond and Grot, 2019).
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from minespark.errors import MinesparkError
from minespark.graph.inputs import ATTRIBUTE
from minespark.graph.ranges import Ranges, even_ranges, sample_of, working_bytes
from minespark.graph.reading import Chunks
from minespark.graph.sparse import looked_up
from minespark.runtime.arrays import array, arrays, offsets_of, table, whole
from minespark.runtime.blocks import SENDER, Blocks, Input
from minespark.runtime.dictionaries import dictionary_of, with_codes
from minespark.runtime.options import require
from minespark.runtime.places import Place
from minespark.runtime.routing import AsDealt, ByRange, dealt
from minespark.runtime.stages import Run
from minespark.runtime.stored import Stored, write_chunk
from minespark.runtime.task import Task, unchanged

MOST_NODES = 2_000_000_000  # with the gaps between ranges, numbers then fit 32 bits
WORKING_TASKS = 12  # a task's memory, in task_bytes
BUCKETS = 512  # few enough that dealing links into them stays in the cache


class Numbers(NamedTuple):
    """Range `p` has `sizes[p]` nodes from `starts[p]`, and then a spare number for each hub."""

    sizes: np.ndarray
    starts: np.ndarray  # multiples of 2 ** shift, and then the end
    shift: int
    hubs: np.ndarray

    @property
    def span(self) -> int:
        return int(self.starts[-1])

    def router(self, column: str) -> ByRange:
        return ByRange(column, len(self.sizes), self.starts[:-1])

    def of_codes(self, answers: pa.Table) -> np.ndarray:
        """The number of each code of a chunk."""
        codes, positions, owners = arrays(answers, "code", "position", SENDER)
        numbers = np.empty(len(codes), np.uint32)
        numbers[codes] = self.starts[owners] + positions
        return numbers

    def ends(self, edges: pa.Table, answers: pa.Table) -> list[np.ndarray]:
        numbers = self.of_codes(answers)
        return [looked_up(numbers, codes) for codes in arrays(edges, "src", "dst")]


@dataclass(frozen=True)
class Graph:
    chunks: Chunks
    ranges: Ranges
    numbers: Numbers
    nodes: Stored  # by number: id, and the attributes of the vertices
    answers: Blocks  # for each chunk, what `Numbers.of_codes` reads


def number_nodes(run: Run, chunks: Chunks, both_ways: bool, by_degree: bool = True) -> Graph:
    """Without `by_degree`, numbers are in the order of the ids.

    Cost: two shuffles of each chunk's distinct ids, and one of the vertex table.
    """
    sample, vertices = chunks.sample, chunks.others.get("vertices")
    if vertices:
        vertices = run.even(vertices)
        notes = run.step(_sample_vertices, vertices).notes("sample vertices")
        sample = pa.concat_tables([sample, *(note["sample"] for note in notes)])
    partitions = run.partitions(working_bytes(sample, both_ways).sum() / WORKING_TASKS)
    ranges = even_ranges(sample, partitions, both_ways)

    with run.scope() as spared:
        asked = run.step(with_codes, chunks.ids).exchange("group ids", ranges)
        inputs: list[Input] = [asked.with_sender()]
        if vertices:
            inputs.append(run.step(unchanged, vertices).exchange("place vertices", ranges))
        work = partial(_number, run.work, ranges.hubs, by_degree, chunks.ids.partitions)
        answers = run.step(work, *inputs).exchange("number nodes", AsDealt(chunks.ids.partitions))
        spared.append(answers)

    nodes = Stored.of(note["nodes"] for note in answers.notes)
    require(nodes.rows <= MOST_NODES, f"A graph may have {MOST_NODES:,} nodes, not {nodes.rows:,}.")
    sizes = np.diff(nodes.bounds)
    shift = max(0, (nodes.rows // max(BUCKETS, 4 * len(sizes))).bit_length() - 1)
    starts = offsets_of(-(-(sizes + len(ranges.hubs)) >> shift) << shift)
    hubs = [start + note["hubs"] for start, note in zip(starts, answers.notes, strict=False)]
    numbers = Numbers(sizes, starts, shift, np.sort(np.concatenate(hubs)))
    return Graph(chunks, ranges, numbers, nodes, answers.with_sender())


def with_columns(nodes: pa.Table, **results: np.ndarray | pa.Array) -> pa.Table:
    """Rows of a result: the id, its attributes, and columns that replace any of the same name."""
    taken = {"id", *results}
    attributes = {
        name.removeprefix(ATTRIBUTE): nodes[name]
        for name in nodes.column_names[1:]
        if name.removeprefix(ATTRIBUTE).casefold() not in taken
    }
    return pa.table({"id": nodes["id"], **attributes, **results})


def _sample_vertices(task: Task, vertices: pa.Table) -> None:
    nothing = np.empty(0, np.int64)
    task.notes["sample"] = sample_of(whole(vertices["id"]), nothing, nothing)


def _number(
    folder: Place,
    hubs: pa.Array,
    by_degree: bool,
    chunks: int,
    task: Task,
    asked: pa.Table,
    vertices: pa.Table | None = None,
) -> pa.Table:
    listed = [] if vertices is None else vertices["id"].chunks
    codes, ids = dictionary_of(pa.chunked_array(asked["id"].chunks + listed, asked["id"].type))
    codes, listed_codes = np.split(codes, [len(asked)])
    integers = pa.types.is_integer(ids.type)
    order = np.argsort(ids.to_numpy()) if integers else pc.sort_indices(ids).to_numpy()
    if by_degree and len(codes):
        degrees = np.bincount(codes, array(asked, "degree"), len(ids))
        order = order[np.argsort(-_classes(degrees)[order], kind="stable")]
    positions = np.empty(len(ids), np.uint32)
    positions[order] = np.arange(len(ids))

    nodes = table(id=ids.take(order))
    if vertices is not None:
        nodes = _with_attributes(nodes, vertices, positions[listed_codes])
    task.notes["nodes"] = write_chunk(folder, nodes)
    task.notes["hubs"] = np.flatnonzero(pc.is_in(nodes["id"], hubs)) if len(hubs) else np.arange(0)
    offsets = np.searchsorted(array(asked, SENDER), np.arange(chunks + 1))
    return dealt(offsets, code=asked["code"], position=looked_up(positions, codes))


def _classes(degrees: np.ndarray) -> np.ndarray:
    """By powers of two. Nodes up to twice the median share one, as all do in a mesh."""
    median = np.median(degrees[:: len(degrees) // 1000 + 1])
    return np.frexp(np.floor(degrees / (2 * median + 1)))[1].astype(np.int8)


def _with_attributes(nodes: pa.Table, vertices: pa.Table, positions: np.ndarray) -> pa.Table:
    """A node that only the edges name gets nulls."""
    rows = np.full(len(nodes), -1)
    rows[positions] = np.arange(len(positions))
    twice = np.flatnonzero(rows[positions] != np.arange(len(positions)))
    if len(twice) and vertices.num_columns > 1:
        name = vertices["id"][twice[0]].as_py()
        raise MinesparkError(f"The vertex table has several rows for the id {name!r}.")
    return vertices.take(pa.array(rows, mask=rows < 0)).set_column(0, "id", nodes["id"])
