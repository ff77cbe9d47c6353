"""Models applied to what is in memory, and lazily to Spark's DataFrames."""

import os
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from minespark.errors import MinesparkError
from minespark.runtime.arrays import array, matrix_column, whole
from minespark.runtime.formats.reader import FRAME, TABLE
from minespark.runtime.options import require
from minespark.runtime.workspace import is_frame
from minespark.vectors.applying import pieces
from minespark.vectors.choice import HEAD_ROWS, Choice, choose_among
from minespark.vectors.model import Model
from minespark.vectors.options import VectorOptions


def as_source(source: Any) -> Any:
    """Arrays, sparse matrices, pandas DataFrames and lists of points become Arrow tables."""
    if is_frame(source) or isinstance(source, str | os.PathLike | pa.Table):
        return source
    if hasattr(source, "columns"):
        return pa.Table.from_pandas(source.rename(columns=str), preserve_index=False)
    if hasattr(source, "tocsr"):
        return pa.table({"features": _mllib_vectors(source.tocsr())})
    if not isinstance(source, np.ndarray):
        source = list(source)
        if source and all(isinstance(item, str | os.PathLike) for item in source):
            return source
        if len({np.shape(item) for item in source}) > 1:  # the reader names the ragged row
            return pa.table({"features": [np.ravel(item).astype(float) for item in source]})
    matrix = np.asarray(source)
    usable = matrix.dtype.kind in "biuf" and matrix.ndim in (1, 2) and 0 not in matrix.shape[1:]
    require(
        usable, f"An array of {matrix.dtype} in the shape {matrix.shape} is not rows of numbers."
    )
    return pa.table({"features": matrix_column(matrix[:, None] if matrix.ndim == 1 else matrix)})


def _mllib_vectors(matrix: Any) -> pa.Array:
    rows, width = matrix.shape
    parts = [
        pa.LargeListArray.from_arrays(matrix.indptr, part) for part in (matrix.indices, matrix.data)
    ]
    heads = [np.zeros(rows, np.int8), np.full(rows, width, np.int32)]
    return pa.StructArray.from_arrays(heads + parts, ["type", "size", "indices", "values"])


def transform(
    model: Model, rows: Any, columns: Any = (), added: dict[str, str] | None = None
) -> Any:
    """`added` renames the columns that a Spark DataFrame gains, and leaves out the others."""
    rows, options = as_source(rows), VectorOptions(columns=columns)
    require(is_frame(rows) or isinstance(rows, pa.Table), "For files, call the model's apply.")
    if isinstance(rows, pa.Table):
        outputs = _outputs(model, _choice(model, rows, options, TABLE), rows, TABLE)
        return array(outputs, outputs.column_names[0])

    from minespark.runtime.frames import arrow_schema, extended

    choice = _choice(model, arrow_schema(rows.schema).empty_table(), options, FRAME)
    sample = _empty_outputs(model)
    added = added or {name: name.replace("features", "reduced") for name in sample.column_names}
    fields = pa.schema([(new, sample[old].type) for old, new in added.items()])
    return extended(rows, fields, partial(_added, model, choice, list(added)))


def _choice(model: Model, rows: pa.Table, options: VectorOptions, label: str) -> Choice:
    head = {name: whole(rows[name][:HEAD_ROWS]) for name in rows.column_names}
    try:
        choice = choose_among(head, options, model.columns)
    except ValueError as error:
        raise MinesparkError(f"{label}: {error}") from None
    if not choice.listed:
        model.require_width(choice.width)
    return choice


def _empty_outputs(model: Model) -> pa.Table:
    return pa.table(model.outputs(np.zeros((0, model.width))))


def _added(model: Model, choice: Choice, names: list[str], rows: pa.Table) -> pa.Table:
    return _outputs(model, choice, rows, FRAME).select(names)


def _outputs(model: Model, choice: Choice, rows: pa.Table, label: str) -> pa.Table:
    if not len(rows):
        return _empty_outputs(model)
    choice = choice.measured(whole(rows[choice.names[0]]))
    model.require_width(choice.width)
    blocks = model.form.blocks(
        choice.matrix(_checked(choice, rows, label)), np.ones(len(rows)), rows
    )
    return pa.concat_tables(
        pa.table(model.outputs(block.points)) for block in pieces(model, blocks)
    )


def _checked(choice: Choice, rows: pa.Table, label: str) -> pa.Table:
    def columns() -> Iterator[tuple[str, pa.Array]]:
        for key, column in choice.columns().items():
            if key.isdecimal() and column.values:
                values, faults = column.values(whole(rows[column.name]), True)
                if faults:
                    at = min(faults)
                    row = at + 1 if label == TABLE else str(rows[at : at + 1].to_pylist()[0])[:200]
                    raise MinesparkError(
                        f"{label}, row {row}: column {column.name!r} {faults[at]}."
                    )
                yield key, values

    return pa.table(dict(columns()))
