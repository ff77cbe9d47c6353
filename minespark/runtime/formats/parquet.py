"""Parquet. Kept rows keep the file's schema, metadata, physical types and codecs."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from minespark.runtime.cuts import Cuts, without
from minespark.runtime.formats.parquet_footer import read_footer
from minespark.runtime.formats.parquet_join import join_files
from minespark.runtime.formats.parquet_schema import (
    derive_instant_schema,
    list_written_columns,
    open_writer,
    strip_annotations,
)
from minespark.runtime.formats.reader import BATCH_BYTES, FRAME, DataFile, Reader
from minespark.runtime.options import JobOptions
from minespark.runtime.places import Place
from minespark.runtime.values import Faults

MOST_BATCH_ROWS = 8192  # a dictionary-encoded column is far larger in memory than in the file
MOST_SHORT_ROWS = 65_536
ROW_GROUP_BYTES = 64 << 20
MOST_MAPPED_BYTES = 256 << 20
LONG_VALUE_BYTES = 256  # dictionaries and statistics of longer values only cost time
PAGES_IN_CACHE: dict[str, Any] = {"write_batch_size": 32, "data_page_size": 128 << 10}
# Arrow reports the deprecated Hadoop-framed LZ4 as UNKNOWN, and can write only its successor.
CODECS = {"UNCOMPRESSED": "NONE", "LZ4_RAW": "LZ4", "UNKNOWN": "LZ4"}
INT96_UNIT = "us"  # nanoseconds overflow outside the years 1677 to 2262
SPARK_SCHEMA_KEY = b"org.apache.spark.sql.parquet.row.metadata"
ARROW_SCHEMA_KEY = b"ARROW:schema"


def _chunks(group: pq.RowGroupMetaData) -> list[pq.ColumnChunkMetaData]:
    return [group.column(i) for i in range(group.num_columns)]


def _get_physical_type(column: pq.ColumnSchema) -> tuple[str, int]:
    is_fixed_length = column.physical_type == "FIXED_LEN_BYTE_ARRAY"
    return column.physical_type, column.length if is_fixed_length else 0


def _get_levels(column: pq.ColumnSchema) -> tuple[int, int]:
    return column.max_definition_level, column.max_repetition_level


class ParquetReader(Reader[pa.RecordBatch]):
    """Whole batches are for `writer`, and may have raw columns: see `parquet_schema`."""

    _has_raw_batches = False

    @classmethod
    def splittable(cls, file: DataFile, options: JobOptions) -> bool:
        return True

    @cached_property
    def _footer(self) -> pq.FileMetaData:
        with self.file.place.open() as source:
            return pq.read_metadata(source)

    @cached_property
    def _footer_bytes(self) -> bytes:
        with self.file.place.open() as source:
            return read_footer(source)

    def _open(self, metadata: pq.FileMetaData, mapped: bool = False) -> pq.ParquetFile:
        return pq.ParquetFile(
            self.file.place.mapped() if mapped else self.file.place.open(),
            metadata=metadata,
            buffer_size=0 if mapped else 1 << 20,
            pre_buffer=False,
            coerce_int96_timestamp_unit=INT96_UNIT,
        )

    @cached_property
    def _file(self) -> pq.ParquetFile:
        return self._open(self._footer)

    @cached_property
    def _raw_file(self) -> pq.ParquetFile:
        """The file as whole batches are read from it."""
        if not self._raw_indices:
            return self._file
        return self._open(strip_annotations(self._footer_bytes, self._raw_indices))

    @cached_property
    def _type_settings(self) -> dict[str, Any]:
        return {
            "store_schema": False,  # the source's own key-value metadata is copied
            "use_compliant_nested_type": False,  # leaves the names of list items as they were read
            "store_decimal_as_integer": any(
                c.converted_type == "DECIMAL" and c.physical_type.startswith("INT")
                for c in self._footer.schema
            ),
        }

    @cached_property
    def _written_columns(self) -> list[pq.ColumnSchema]:
        return list_written_columns(self.schema(), self._type_settings)

    @cached_property
    def _raw_indices(self) -> set[int]:
        """The physical columns that Arrow would write in another physical type."""
        indices = set()
        pairs = zip(self._footer.schema, self._written_columns, strict=True)
        for index, (source, written) in enumerate(pairs):
            if _get_levels(source) != _get_levels(written):
                raise self.error(f"the nesting of column {source.path!r} cannot be written back.")
            if _get_physical_type(source) != _get_physical_type(written):
                indices.add(index)
        return indices

    @cached_property
    def _groups(self) -> list[pq.RowGroupMetaData]:
        return [self._footer.row_group(i) for i in range(self._footer.num_row_groups)]

    def schema(self) -> pa.Schema:
        return self._file.schema_arrow

    def derive_instant_schema(self) -> pa.Schema:
        """Return `schema`, with the time zone UTC for INT96 columns."""
        has_int96 = any(column.physical_type == "INT96" for column in self._footer.schema)
        return derive_instant_schema(self._footer_bytes) if has_int96 else self.schema()

    def describe_spark_schema(self) -> str | None:
        """Return the schema as text if Spark wrote the file or it has a VARIANT, or else None."""
        metadata = self._footer.metadata or {}
        if SPARK_SCHEMA_KEY in metadata:
            # Arrow copies Spark's key to a file that it writes, even if the columns have changed.
            return None if ARROW_SCHEMA_KEY in metadata else str(metadata[SPARK_SCHEMA_KEY])
        # Arrow shows a group's annotation only in this text, whose first line is an address.
        text = str(self._footer.schema).partition("\n")[2]
        return text if " (Variant(" in text else None

    def names(self) -> list[str]:
        return list(self.schema().names)

    def batches(self, names: list[str] | None) -> Iterator[pa.RecordBatch]:
        offset = row = 0
        source = self._raw_file if names is None else self._file
        self._has_raw_batches = source is not self._file
        row_count = sum(group.num_rows for group in self._groups)  # the footer's total may be 0
        fixed = names and all(pa.types.is_primitive(self.schema().field(n).type) for n in names)
        most = BATCH_BYTES // (8 * len(names)) if names and fixed else MOST_BATCH_ROWS
        for number, group in enumerate(self._groups):
            if self.split.start <= offset < self.split.end and group.num_rows:
                size = group.num_rows * BATCH_BYTES // max(1, group.total_byte_size)
                size = min(max(1, size), most)
                # Mapping saves a sixth of the time, but holds the pages until the group is done.
                mapped = self.file.place.is_local and group.total_byte_size <= MOST_MAPPED_BYTES
                file = self._open(source.metadata, mapped) if mapped else source
                self._row = row
                for batch in file.iter_batches(size, [number], names, use_threads=False):
                    self.consumed += self.file.size * len(batch) / row_count
                    yield batch
                    self._row += len(batch)
                if not fixed:  # now the rows' size in memory is known, unless it changes
                    fit = BATCH_BYTES * len(batch) // max(1, batch.nbytes)
                    most = min(max(MOST_BATCH_ROWS, fit), MOST_SHORT_ROWS)
            row += group.num_rows
            offset += sum(chunk.total_compressed_size for chunk in _chunks(group))
            offset = min(offset, self.file.size - 1)

    def locate(self, batch: pa.RecordBatch, position: int) -> str:
        if self.file.pinned == FRAME:  # its rows have no numbers
            return f"{self.file}, row {str(batch.slice(position, 1).to_pylist()[0])[:200]}"
        return f"{self.file}, row {self._row + position + 1}"

    def places(self, batch: pa.RecordBatch) -> np.ndarray:
        return self._row + np.arange(len(batch))

    def take(self, batch: pa.RecordBatch, positions: np.ndarray) -> pa.RecordBatch:
        try:
            return batch.take(positions)
        except pa.ArrowNotImplementedError:  # string views, which can only be sliced
            runs = np.split(positions, np.flatnonzero(np.diff(positions) > 1) + 1)
            slices = [batch.slice(run[0], len(run)) for run in runs if len(run)]
            return pa.concat_batches(slices or [batch.slice(0, 0)])

    def parse(self, batch: pa.RecordBatch, names: list[str]) -> tuple[list[pa.Array], Faults]:
        if self._has_raw_batches:
            schema = self.schema()
            if any(batch[name].type != schema.field(name).type for name in names):
                return self._decode_raw_columns(batch, names), {}
        return [batch[name] for name in names], {}

    def _decode_raw_columns(self, batch: pa.RecordBatch, names: list[str]) -> list[pa.Array]:
        """Apply the source's annotations to columns of a whole batch, by writing and reading it."""
        buffer = pa.BufferOutputStream()
        with self._open_writer(buffer) as writer:
            writer.write_batch(batch)
        source = pa.BufferReader(buffer.getvalue())
        file = pq.ParquetFile(source, coerce_int96_timestamp_unit=INT96_UNIT)
        rows = file.read(names, use_threads=False)
        return [rows[name].combine_chunks() for name in names]

    def cut(self, batch: pa.RecordBatch, name: str, cuts: Cuts) -> pa.RecordBatch:
        at = batch.schema.get_field_index(name)
        field = batch.schema.field(at)
        plain = getattr(field.type, "value_type", field.type)  # of a dictionary
        left = without(batch[name].cast(plain), cuts).cast(plain)
        return batch.set_column(at, field, left.cast(field.type))

    def _choose_settings(self) -> dict[str, Any]:
        """Columns are named by the paths that Arrow writes, which differ in legacy lists."""
        chunks = _chunks(self._groups[0]) if self._groups else []
        paths = [column.path for column in self._written_columns]
        short_paths = [
            path
            for path, chunk in zip(paths, chunks, strict=False)
            if chunk.total_uncompressed_size <= LONG_VALUE_BYTES * max(chunk.num_values, 4)
        ]
        raw_paths = {paths[index] for index in self._raw_indices}  # their sort order would be wrong
        codecs = [CODECS.get(chunk.compression, chunk.compression) for chunk in chunks]
        return {
            **self._type_settings,
            **({} if len(short_paths) == len(chunks) else PAGES_IN_CACHE),
            "compression": "snappy" if self.file.pinned else dict(zip(paths, codecs, strict=False)),
            "use_dictionary": short_paths,
            "write_statistics": [path for path in short_paths if path not in raw_paths],
        }

    @contextmanager
    def _open_writer(self, sink: Any) -> Iterator[pq.ParquetWriter]:
        schema, settings = self._raw_file.schema_arrow, self._choose_settings()
        with open_writer(sink, self._footer_bytes, schema, settings) as writer:
            if self._footer.metadata:
                writer.add_key_value_metadata(self._footer.metadata)
            yield writer

    @contextmanager
    def writer(self, sink: Any) -> Iterator[Callable[[pa.RecordBatch, np.ndarray], None]]:
        group_rows = max((group.num_rows for group in self._groups), default=0)
        held: list[pa.RecordBatch] = []
        rows_seen = nbytes = 0
        with self._open_writer(sink) as file:

            def flush() -> None:
                nonlocal rows_seen, nbytes
                if rows := sum(map(len, held)):
                    file.write_table(pa.Table.from_batches(held), rows)
                held.clear()
                rows_seen = nbytes = 0

            def write_kept(batch: pa.RecordBatch, keep: np.ndarray) -> None:
                nonlocal rows_seen, nbytes
                held.append(batch if keep.all() else self.take(batch, np.flatnonzero(keep)))
                rows_seen, nbytes = rows_seen + len(batch), nbytes + held[-1].nbytes
                if rows_seen >= group_rows or nbytes >= ROW_GROUP_BYTES:
                    flush()

            yield write_kept
            flush()

    @classmethod
    def join(cls, parts: Sequence[Place], sink: Any) -> None:
        join_files(parts, sink)
