"""The one pass over the input.

Edges are read in chunks. Each chunk is stored as its distinct ids and as pairs of 32-bit codes into
them, so whatever the ids are, only the distinct ones are ever shuffled.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from minespark.graph.inputs import GraphInputs
from minespark.graph.options import GraphOptions
from minespark.graph.ranges import sample_of
from minespark.graph.sparse import tally
from minespark.runtime.arrays import table
from minespark.runtime.checkpoints import Checkpoints, Read
from minespark.runtime.dictionaries import dictionary_of
from minespark.runtime.loading import accepted_rows, read_accepted
from minespark.runtime.places import Place
from minespark.runtime.source import Scan, Source
from minespark.runtime.stages import Run
from minespark.runtime.stored import Stored, write_chunk
from minespark.runtime.task import Task
from minespark.runtime.values import common_id_type, joined_ids

CHUNK_TASKS = 2  # a chunk holds this many times task_bytes of edges between integers,
LONG_IDS = 3  # and up to this many times as much if its ids are longer


@dataclass(frozen=True)
class Chunks:
    """`ids` and `edges` have a partition for each chunk."""

    ids: Stored  # id, and its `degree`: about how many of the chunk's links read its value
    edges: Stored  # src, dst, and perhaps weight
    sample: pa.Table
    others: dict[str, Stored]  # vertices and seeds, where given
    sources: list[Source]  # with their rows counted
    counts: dict[str, int]

    @property
    def id_type(self) -> pa.DataType:
        return self.ids.schema.field("id").type


def read_graph(
    run: Run, checkpoints: Checkpoints, inputs: GraphInputs, options: GraphOptions, both_ways: bool
) -> Chunks:
    """Read all tables, or resume from the checkpoint "edges". Cost: one pass, and no shuffle."""

    def read(source: Source) -> Read:
        work = partial(_read_edges, run.work, getattr(options, "drop_self_loops", False), both_ways)
        notes = run.step(work, source).notes("read edges")
        chunks = [chunk for note in notes for chunk in note["chunks"]]
        return [Stored.of(parts) for parts in zip(*chunks, strict=True)], notes, {}

    stored, sources = {}, {}
    for role in (role for role in inputs.files if role != "edges"):
        given = partial(inputs.source, role, options), partial(read_accepted, run, role)
        (stored[role],), sources[role], _ = checkpoints.first_pass(role, *given)
    planned = partial(inputs.source, "edges", options)
    (ids, edges, sample), source, _ = checkpoints.first_pass("edges", planned, read)
    nodes = [ids, stored["vertices"]] if "vertices" in stored else [ids]
    kind = common_id_type(
        {c.schema.field("id").type for rows in nodes for c in rows.chunks if c.rows}
    )
    if "vertices" in stored:
        stored["vertices"] = stored["vertices"].typed(kind, "id")

    every = [source, *sources.values()]
    counts = {
        "input": sum(each.rows for each in every),
        "rejected": sum(each.rejected for each in every),
        "edges": edges.rows,
        "dropped_self_loops": source.rows - source.rejected - edges.rows,
        **{role: rows.rows for role, rows in stored.items()},
    }
    sampled = sample.typed(kind, "src", "dst").collect()
    return Chunks(ids.typed(kind, "id"), edges, sampled, stored, every, counts)


def _read_edges(folder: Place, drop_loops: bool, both_ways: bool, task: Task, scan: Scan) -> None:
    task.notes["chunks"] = chunks = []
    held: list[pa.Table] = []

    def store() -> None:
        parts = _chunk(held, drop_loops, both_ways)
        chunks.append([write_chunk(folder, rows) for rows in parts])
        task.records_out += len(parts[1])
        held.clear()

    size = 0
    for rows in accepted_rows(task, scan):
        held.append(rows)
        size += max(16 * len(rows), rows.nbytes // LONG_IDS)
        if size >= CHUNK_TASKS * scan.options.task_bytes:
            store()
            size = 0
    if held:
        store()


def _chunk(held: list[pa.Table], drop_loops: bool, both_ways: bool) -> list[pa.Table]:
    ends = [piece for end in ("src", "dst") for rows in held for piece in rows[end].chunks]
    codes, ids = dictionary_of(joined_ids(ends))
    src, dst = np.split(codes, 2)
    edges = table(src=src, dst=dst)
    if "weight" in held[0].column_names:
        weights = [piece.cast(pa.float64()) for rows in held for piece in rows["weight"].chunks]
        edges = edges.append_column("weight", pa.chunked_array(weights, pa.float64()))
    if drop_loops:
        edges = edges.filter(src != dst)
    degrees = tally(codes if both_ways else src, len(ids))
    return [table(id=ids, degree=degrees), edges, sample_of(ids, src, dst)]
