"""The `sketch` job: one pass that makes every sketch's pieces, and then a shuffle of each's."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from minespark.runtime.blocks import Notes
from minespark.runtime.checkpoints import Read
from minespark.runtime.formats import READERS
from minespark.runtime.job import Job, Target
from minespark.runtime.loading import accepted_rows
from minespark.runtime.options import FieldOptions
from minespark.runtime.places import Place
from minespark.runtime.source import Scan, Source
from minespark.runtime.stages import Run
from minespark.runtime.stored import Stored, write_chunk
from minespark.runtime.tables import OPAQUE
from minespark.runtime.task import Task, Work
from minespark.runtime.values import is_text
from minespark.sketches.distinct import DistinctSketch
from minespark.sketches.grouped.groups import ByGroup
from minespark.sketches.grouped.inputs import SketchInputs
from minespark.sketches.grouped.merging import Merged
from minespark.sketches.grouped.partials import Partials, pieces, sketch_tables
from minespark.sketches.grouped.request import SKETCH, Request
from minespark.sketches.grouped.summary import excerpt, shown

ORIGIN = "origin"  # of a piece: its task, and after each round of merging a run of tasks
FAN_IN = 4  # the fewest origins that a round merges
WORKING_COPIES, ROW_BYTES = 2, 48  # a reducer's memory


def sketch_job(
    inputs: SketchInputs, options: FieldOptions, run: Run, target: Target
) -> dict[str, Any]:
    """Commit a table for each request. Return `run.json`."""
    job = Job("sketch", run, inputs.inputs, options, target)
    split_for = partial(Source.in_large_tasks, inputs.inputs.files, options, inputs.columns)
    made, source, facts = job.checkpoints.first_pass(
        "pieces", split_for, partial(_make_pieces, run, inputs)
    )
    tables, metrics, report = {}, {}, {}
    for (name, request), parts in zip(inputs.requests.items(), made, strict=True):
        with run.scope():
            largest = facts["largest"][name]
            answers = _answer(run, name, request, inputs.keys, parts, source.partitions, largest)
            names = _names(inputs.by, answers.schema.names[len(inputs.by) :])
            step = run.step(partial(_publish, names), answers)
            tables[name], notes = job.write(step, f"write {name}")
        by = names[: len(inputs.by)]
        groups, nulls = sum(note["groups"] for note in notes), facts["nulls"][name]
        metrics[name] = request.describe() | {"by": by, "groups": groups, "nulls": nulls}
        if isinstance(request.sketch, DistinctSketch):
            metrics[name]["key_type"] = inputs.stored_key_types.get(name, facts["key_types"][name])
        report[name] = shown([note["excerpt"] for note in notes], by)
    counts = {"rows": source.rows, "rejected": source.rejected, "groups": groups}
    return job.commit(
        tables, [source], counts=counts, metrics={"sketches": metrics}, report={"answers": report}
    )


def _make_pieces(run: Run, inputs: SketchInputs, source: Source) -> Read:
    def scan(spelled: bool) -> Notes:
        work = partial(_scan, run.work, run.task_bytes, inputs.keys, inputs.requests, spelled)
        return run.step(work, source).notes("sketch")

    spelled = not all(READERS[file.format].typed for file in inputs.inputs.files)
    notes = scan(spelled)
    types = {kind for note in notes for kind in note["types"]}
    if not spelled and len(types) > len({name for name, _ in types}):
        notes = scan(True)  # a column holds 7 in one file and "7" in another: they meet as in CSV
    names = list(inputs.requests)
    facts = {
        "nulls": {name: sum(note["nulls"][name] for note in notes) for name in names},
        "largest": {name: max(note["largest"][name] for note in notes) for name in names},
        "key_types": {
            name: next((t for note in notes for t in note["key_types"][name]), None)
            for name in names
        },
    }
    return [Stored.from_tasks([note["chunks"][n] for note in notes]) for n in names], notes, facts


def _scan(
    folder: Place,
    budget: int,
    keys: Sequence[str],
    requests: Mapping[str, Request],
    spelled: bool,
    task: Task,
    scan: Scan,
) -> None:
    types, chunks, largest = set[tuple[str, bool]](), defaultdict(list), dict.fromkeys(requests, 0)

    def note_types(rows: pa.Table) -> pa.Table:
        filled = [
            n for n in rows.column_names if n.endswith(".values") and rows[n].null_count < len(rows)
        ]
        types.update((name, is_text(rows[name].type)) for name in filled)
        return rows

    def store(name: str, columns: dict[str, Any]) -> None:
        rows = _padded([*keys, *requests[name].piece_columns()], columns, task.index)
        chunks[name].append(write_chunk(folder, rows))
        largest[name] = max(largest[name], _largest(rows))
        task.records_out += len(rows)

    share = 2 * budget // len(requests)
    partials = {name: Partials(request, share, True, spelled) for name, request in requests.items()}
    tables = map(note_types, accepted_rows(task, scan))
    for name, columns in sketch_tables(tables, keys, partials, budget):
        store(name, columns)
    for name, request in requests.items():
        if name not in chunks:  # with no groups, SQL answers for no rows too
            store(
                name,
                {SKETCH: pa.array([] if keys else [request.sketch.to_bytes()], pa.large_binary())},
            )
    nulls = {name: each.nulls for name, each in partials.items()}
    # A request's own sketch hashes the rows of every group.
    task.notes["key_types"] = {n: getattr(r.sketch, "key_types", ()) for n, r in requests.items()}
    task.notes |= {"chunks": dict(chunks), "largest": largest, "types": types, "nulls": nulls}


def _padded(names: Iterable[str], columns: dict[str, Any], origin: int) -> pa.Table:
    """Pieces and loose rows share a table, each with nulls in the other's columns."""
    count = len(next(iter(columns.values())))
    rows = pa.table({name: columns.get(name, pa.nulls(count)) for name in names})
    return rows.append_column(ORIGIN, pa.repeat(pa.scalar(origin, pa.int32()), count))


def _largest(rows: pa.Table) -> int:
    has_sketches = rows[SKETCH].null_count < len(rows)
    return pc.max(pc.binary_length(rows[SKETCH])).as_py() if has_sketches else 0


def _answer(
    run: Run,
    name: str,
    request: Request,
    keys: list[str],
    parts: Stored,
    origins: int,
    largest: int,
) -> Stored:
    def gather(rows: Stored, by: list[str], send: Work, merge: Work) -> Stored:
        load = WORKING_COPIES * rows.nbytes + ROW_BYTES * rows.rows
        rows, reducers = run.even(rows), run.partitions(load) if by else 1
        gathered = run.step(send, rows).exchange(f"gather {name}", ByGroup(by, reducers))
        return run.step(merge, gathered).save(f"merge {name}")

    # One group may have a piece from every task, so those that no reducer could hold are merged
    # in a tree.
    while origins > (fan_in := max(FAN_IN, run.task_bytes // max(1, largest))):
        by = [*keys, ORIGIN]
        parts = gather(parts, by, partial(_coarser, fan_in), partial(_merge, request, by))
        origins = -(-origins // fan_in)
        largest = max(note.get("largest", 0) for note in parts.notes)
    return gather(parts, keys, _without_origin, partial(_answers, request, keys))


def _coarser(fan_in: int, _: Task, rows: pa.Table) -> pa.Table:
    return rows.drop_columns(ORIGIN).append_column(ORIGIN, pc.divide(rows[ORIGIN], fan_in))


def _without_origin(_: Task, rows: pa.Table) -> pa.Table:
    return rows.drop_columns(ORIGIN)


def _merge(request: Request, keys: list[str], task: Task, rows: pa.Table) -> Iterator[pa.Table]:
    merged = Merged(request, rows, keys)
    yield rows.select([*keys, SKETCH]).slice(0, 0)
    for columns in pieces(merged.keys, merged.sketches(range(len(merged.keys)))):
        task.notes["largest"] = max(task.notes.get("largest", 0), _largest(pa.table(columns)))
        yield pa.table(columns)


def _answers(request: Request, keys: list[str], _: Task, rows: pa.Table) -> Iterator[pa.Table]:
    if len(rows):
        return Merged(request, rows, keys).answers()
    answers = request.sketch.answers(**request.query)
    kinds = {name: pa.array(values)[:0] for name, values in answers.items()}
    return iter([pa.table({name: rows[name] for name in keys} | kinds | {SKETCH: rows[SKETCH]})])


def _names(by: Sequence[str], answers: list[str]) -> list[str]:
    return [f"{name}_group" if name.casefold() in answers else name for name in by] + answers


def _publish(names: list[str], task: Task, answers: pa.Table) -> pa.Table:
    rows = answers.rename_columns(names)
    task.notes["groups"] = len(rows) - rows[SKETCH].null_count
    task.notes["excerpt"] = excerpt(rows.drop_columns(SKETCH), task.notes["groups"]).to_pylist()
    return rows.set_column(len(names) - 1, rows.field(SKETCH).with_metadata(OPAQUE), rows[SKETCH])
