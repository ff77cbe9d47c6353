"""Write rows under an existing Parquet file's own schema, which Arrow's types cannot express.

Arrow rewrites legacy lists, drops annotations such as VARIANT and ENUM, and chooses the physical
types of timestamps and decimals. But a page depends only on its column's physical type and levels.
So Arrow writes the pages, and the source's schema replaces Arrow's in the footer. A column whose
physical type Arrow would change is copied raw: it is read without its annotation, and INT96 is read
as a 12-byte array, which has the same encodings.
"""

import io
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from thrift.Thrift import TType

from minespark.runtime.formats.parquet_footer import (
    CHUNK_METADATA,
    FILE_GROUPS,
    GROUP_CHUNKS,
    MAGIC,
    TAIL,
    Struct,
    append_tail,
    decode_footer,
    decode_schema,
    encode_footer,
    get_items,
    read_footer,
    replace_schema,
)

# Fields of SchemaElement and of ColumnMetaData, then values of Type and of ConvertedType.
TYPE, TYPE_LENGTH, NAME, CHILD_COUNT, CONVERTED_TYPE = 1, 2, 4, 5, 6
ANNOTATIONS = (CONVERTED_TYPE, 7, 8, 10)  # also scale, precision and logicalType
COLUMN_TYPE, COLUMN_PATH = 1, 3
INT64, INT96, FIXED_LEN_BYTE_ARRAY = 2, 3, 7
TIMESTAMP_MICROS = 10
INT96_BYTES = 12


def _list_leaves(elements: list[Struct]) -> list[tuple[list[bytes], Struct]]:
    """Return the path and the schema element of each physical column."""
    remaining = iter(elements)

    def visit_children(group: Struct, prefix: list[bytes]) -> Iterator[tuple[list[bytes], Struct]]:
        for _ in range(group[CHILD_COUNT][1] if CHILD_COUNT in group else 0):
            element = next(remaining)
            path = [*prefix, element[NAME][1]]
            if TYPE in element and not element.get(CHILD_COUNT, [None, 0])[1]:
                yield path, element
            else:
                yield from visit_children(element, path)

    return list(visit_children(next(remaining), []))


def _parse_metadata(footer: bytes) -> pq.FileMetaData:
    return pq.read_metadata(pa.BufferReader(MAGIC + append_tail(footer)))


def strip_annotations(footer: bytes, column_indices: Collection[int]) -> pq.FileMetaData:
    """Return metadata with which Arrow reads these physical columns as their raw values."""
    elements = decode_schema(footer)
    for index, (_, leaf) in enumerate(_list_leaves(elements)):
        if index in column_indices:
            for number in ANNOTATIONS:
                leaf.pop(number, None)
            if leaf[TYPE][1] == INT96:
                leaf[TYPE][1], leaf[TYPE_LENGTH] = FIXED_LEN_BYTE_ARRAY, [TType.I32, INT96_BYTES]
    return _parse_metadata(replace_schema(footer, elements))


def derive_instant_schema(footer: bytes) -> pa.Schema:
    """Return the Arrow schema with each INT96 as a UTC timestamp, which is how Spark reads it."""
    elements = decode_schema(footer)
    for _, leaf in _list_leaves(elements):
        if leaf[TYPE][1] == INT96:
            leaf[TYPE][1], leaf[CONVERTED_TYPE] = INT64, [TType.I32, TIMESTAMP_MICROS]
    return _parse_metadata(replace_schema(footer, elements)).schema.to_arrow_schema()


def list_written_columns(schema: pa.Schema, settings: dict[str, Any]) -> list[pq.ColumnSchema]:
    """Return the physical columns that Arrow's writer derives from `schema` and `settings`."""
    return list(_parse_metadata(_create_empty_footer(schema, settings)).schema)


def _create_empty_footer(schema: pa.Schema, settings: dict[str, Any]) -> bytes:
    buffer = pa.BufferOutputStream()
    pq.ParquetWriter(buffer, schema, **settings).close()
    return read_footer(pa.BufferReader(buffer.getvalue()))


class _RedirectableSink(io.RawIOBase):
    """A stream that writes to `target`, which can be replaced between writes."""

    def __init__(self, target: Any) -> None:
        self.target = target

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> Any:
        return self.target.write(data)


@contextmanager
def open_writer(
    sink: Any, source_footer: bytes, schema: pa.Schema, settings: dict[str, Any]
) -> Iterator[pq.ParquetWriter]:
    """Yield a writer of tables of `schema`, whose file gets the schema of `source_footer`."""
    elements = decode_schema(source_footer)
    if elements == decode_schema(_create_empty_footer(schema, settings)):
        with pq.ParquetWriter(sink, schema, **settings) as writer:  # saves a copy of each page
            yield writer
        return
    stream, ending = _RedirectableSink(sink), io.BytesIO()
    with pq.ParquetWriter(stream, schema, **settings) as writer:
        yield writer
        stream.target = ending
    footer = read_footer(pa.BufferReader(ending.getvalue()))
    sink.write(ending.getvalue()[: -TAIL.size - len(footer)])
    sink.write(append_tail(_restore_schema(footer, elements)))


def _restore_schema(footer: bytes, elements: list[Struct]) -> bytes:
    """Replace the schema, and the path and physical type that each column chunk repeats."""
    written, expected = (
        [(path, leaf[TYPE][1]) for path, leaf in _list_leaves(schema)]
        for schema in (decode_schema(footer), elements)
    )
    if written != expected:
        fields = decode_footer(footer)
        for group in get_items(fields, FILE_GROUPS):
            chunks = get_items(group, GROUP_CHUNKS)
            for chunk, (path, physical_type) in zip(chunks, expected, strict=True):
                metadata = chunk[CHUNK_METADATA][1]
                metadata[COLUMN_TYPE][1] = physical_type
                metadata[COLUMN_PATH][1] = [TType.STRING, path]
        footer = encode_footer(fields)
    return replace_schema(footer, elements)
