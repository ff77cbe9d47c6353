"""The columns that a natural join compares. As in SQL, a null equals nothing."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from minespark.errors import MinesparkError
from minespark.hashing.mix import mix64
from minespark.hashing.values import text_hashes
from minespark.runtime.arrays import whole
from minespark.runtime.stored import common_schema


def shared_attributes(schemas: Sequence[pa.Schema]) -> pa.Schema:
    """The columns that several relations have, each in a type that holds all their values."""
    fields = []
    for name in dict.fromkeys(name for schema in schemas for name in schema.names):
        kinds = [pa.schema([schema.field(name)]) for schema in schemas if name in schema.names]
        if len(kinds) > 1:
            if any(pa.types.is_nested(kind[0].type) for kind in kinds):
                raise MinesparkError(f"Cannot join on {name!r}, whose values are nested.")
            fields.append(common_schema(kinds)[0].with_nullable(True))
    return pa.schema(fields)


def comparable(rows: pa.Table, attributes: pa.Schema) -> pa.Table:
    """The rows that can match, with equal values now equal in their bytes."""
    for field in attributes:
        if field.name in rows.column_names:
            column = rows[field.name].cast(field.type)
            if pa.types.is_floating(field.type):  # -0.0 is 0.0, and all NaNs are one
                nan, zero = pa.scalar(np.nan, field.type), pa.scalar(0, field.type)
                column = pc.if_else(pc.is_nan(column), nan, pc.add(column, zero))
            rows = rows.set_column(rows.column_names.index(field.name), field, column)
            if column.null_count:
                rows = rows.filter(pc.is_valid(column))
    return rows


def buckets(column: pa.ChunkedArray, share: int, salt: int) -> np.ndarray:
    """Each value's bucket among `share`. Each attribute needs a salt of its own."""
    integers = pa.types.is_integer(column.type)
    hashes = whole(column).to_numpy().astype(np.uint64) if integers else text_hashes(column)
    return (mix64(hashes ^ mix64(np.array([salt], np.uint64))) % np.uint64(share)).astype(np.int64)


def codes(relations: Sequence[pa.Table], attributes: pa.Schema) -> list[dict[str, np.ndarray]]:
    """For each relation, its attributes' values numbered from 0, alike in all relations."""
    result: list[dict[str, np.ndarray]] = [{} for _ in relations]
    for name in attributes.names:
        holders = [i for i, rows in enumerate(relations) if name in rows.column_names]
        values = pa.concat_arrays([whole(relations[i][name]) for i in holders])
        numbers = values.dictionary_encode().indices.to_numpy().astype(np.int64)
        ends = np.cumsum([len(relations[i]) for i in holders])
        for i, own in zip(holders, np.split(numbers, ends[:-1]), strict=True):
            result[i][name] = own
    return result
