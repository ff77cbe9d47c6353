"""Reading a whole table into the work folder, which counts its rows and settles its types."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from minespark.cost.units import size
from minespark.errors import MinesparkError
from minespark.runtime.checkpoints import Read
from minespark.runtime.columns import Column, Columns, OpenSplit
from minespark.runtime.formats.parquet import ParquetReader
from minespark.runtime.formats.reader import Split
from minespark.runtime.inputs import Inputs
from minespark.runtime.job import Job
from minespark.runtime.options import JobOptions, require
from minespark.runtime.source import REJECTED, Scan, Source
from minespark.runtime.stages import Run
from minespark.runtime.stored import Stored
from minespark.runtime.task import Task
from minespark.runtime.values import common_id_type, id_values


def load(run: Run, inputs: Inputs, options: JobOptions, names: Sequence[str] | None) -> Stored:
    """The named columns, or all those of the first file that has any. Cost: one pass."""
    for file in inputs.files:
        if (first := OpenSplit(Split(file, 0, file.size), options, {})).names:
            break
    if not names:
        if file.format == "jsonl":
            raise MinesparkError(f"{file.place}: name the columns to read, since lines may differ.")
        names = list(dict.fromkeys([*(first.names or ()), *first.constants]))
    columns = {f".{name}": Column(name, "columns") for name in names}
    source = Source.plan(inputs.files, options, columns, run.cores)
    rows = run.step(partial(_read, list(names)), source).save("load")
    if not rows.rows and isinstance(first.reader, ParquetReader):  # no row told the types
        known = {field.name: field.type for field in first.reader.schema()}
        rows = replace(rows, schema=pa.schema([(n, known.get(n, pa.null())) for n in names]))
    return run.even(rows)


def _read(names: list[str], _: Task, scan: Scan) -> Iterator[pa.Table]:
    return (rows.drop_columns(REJECTED).rename_columns(names) for rows in scan.tables())


def accepted_rows(task: Task, scan: Scan) -> Iterator[pa.Table]:
    """The rows that were not rejected. The notes get the `splits` for `Source.counted`."""
    for rows in scan.tables():
        bad = rows[REJECTED]
        yield (rows.filter(pc.invert(bad)) if pc.any(bad).as_py() else rows).drop_columns(REJECTED)
    task.notes["splits"] = scan.counts


def read_accepted(run: Run, name: str, source: Source) -> Read:
    rows = run.step(accepted_rows, source).save(f"read {name}")
    return [rows], rows.notes, {}


def read_checked(
    job: Job,
    name: str,
    inputs: Inputs,
    columns: Columns,
    most_tasks: int | None,
    options: JobOptions | None = None,
) -> Stored:
    """A table's good rows, as the checkpoint `name`. It may fill `most_tasks` times `task_bytes`.

    The job will account for its bad rows. Cost: one pass.
    """
    run = job.run
    planned = partial(Source.plan, inputs.files, options or job.options, columns)

    (rows,), source, _ = job.checkpoints.first_pass(
        name, planned, partial(read_accepted, run, name)
    )
    job.sources.append(source)
    job.discard([rows])
    require(
        rows.nbytes <= (most_tasks or math.inf) * run.task_bytes,
        f"The {name} fill {size(rows.nbytes)}, which is more than {most_tasks} times --task-bytes.",
    )
    for key in (key for key, column in columns.items() if column.values is id_values):
        rows = one_id_type(rows, key)
    return run.even(rows)


def one_id_type(rows: Stored, name: str) -> Stored:
    """Chunks without rows have no say in it."""
    if name not in rows.schema.names:
        return rows
    kinds = {chunk.schema.field(name).type for chunk in rows.chunks if chunk.rows}
    return rows.typed(common_id_type(kinds), name)
