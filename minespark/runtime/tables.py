"""Result tables, in the format that the user asked for."""

import json
from base64 import b64encode
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyarrow import csv

from minespark.runtime.arrays import gathered
from minespark.runtime.places import Place
from minespark.runtime.task import Task

_json = partial(json.dumps, ensure_ascii=False, default=str)  # dates and decimals as text
SELDOM_EQUAL = "id", "row", "start_byte", "end_byte"
OPAQUE = {b"as_text": b"base64"}  # the metadata of a field whose bytes must come back exactly


def _as_text(field: pa.Field, column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Bytes as text, with escapes for any that are not UTF-8."""
    if column.type not in (pa.binary(), pa.large_binary()):
        return column
    values = column.to_pylist()
    if OPAQUE.items() <= (field.metadata or {}).items():
        values = [v and b64encode(v) for v in values]
    values = [v and v.decode(errors="backslashreplace") for v in values]
    return pa.array(values, pa.large_string())


def _inert(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """CSV cells: nested values as JSON, and an apostrophe before what would run as a formula."""
    if pa.types.is_nested(column.type):
        return pa.array([None if v is None else _json(v) for v in column.to_pylist()], pa.string())
    if column.type not in (pa.string(), pa.large_string()):
        return column
    guarded = pc.replace_substring_regex(column, r"^([=+\-@\t\r])", r"'\1")
    return pc.if_else(pc.match_substring_regex(column, r"^[+-]?[0-9.]+$"), column, guarded)


def _finite(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """JSON has no infinity and no NaN."""
    floats = pa.types.is_floating(column.type)
    return pc.if_else(pc.is_finite(column), column, None) if floats else column


def _is_vector(kind: pa.DataType) -> bool:
    return pa.types.is_fixed_size_list(kind) and pa.types.is_floating(kind.value_type)


def _settings(schema: pa.Schema) -> dict[str, Any]:
    """Ids and floats seldom repeat, nor do vectors compress, and trying takes most of the time."""
    plain = [field for field in schema if not _is_vector(field.type)]
    if any(pa.types.is_nested(field.type) for field in plain):  # their leaves have other names
        return {}
    names = [field.name for field in plain]
    repeating = [f.name for f in plain if f.name not in SELDOM_EQUAL and f.type != pa.float64()]
    codecs = dict.fromkeys(names, "snappy") or "none"
    return {"use_dictionary": repeating, "write_statistics": names, "compression": codecs}


def write_table(rows: pa.Table, form: str, drafts: Place) -> Place:
    """Write one file of a table under a name of its own, to be committed later."""
    draft = drafts.unique()
    with draft.create() as sink:
        if form == "parquet":
            pq.write_table(rows, sink, **_settings(rows.schema))
            return draft
        columns = list(map(_as_text, rows.schema, rows.columns))
        if form == "csv":
            names = _inert(pa.array(rows.column_names, pa.string())).to_pylist()
            csv.write_csv(pa.table(list(map(_inert, columns)), names), sink)
        else:
            columns = list(map(_finite, columns))
            for batch in pa.table(columns, rows.column_names).to_batches(10_000):
                lines = (_json(row) + "\n" for row in batch.to_pylist())
                sink.write("".join(lines).encode())
    return draft


def write_tables(
    form: str, drafts: Place, file_bytes: int, task: Task, tables: Iterator[pa.Table]
) -> list[Any]:
    """The sink of a written stage."""
    files = gathered(filter(len, tables), file_bytes)
    task.notes["drafts"] = [write_table(rows, form, drafts) for rows in files]
    return []


def named_parts(tables: Mapping[str, Sequence[Place]], form: str) -> dict[str, Place]:
    """The names under the output of each table's drafts."""
    return {
        f"{table}/part-{number:05}.{form}": draft
        for table, drafts in tables.items()
        for number, draft in enumerate(drafts)
    }
