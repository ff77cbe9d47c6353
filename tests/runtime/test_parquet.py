"""Rewriting a Parquet file preserves its schema, metadata, codecs and values. No Spark is used."""

import struct
from datetime import UTC, datetime
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from minespark.runtime.formats.parquet import ParquetReader
from minespark.runtime.formats.parquet_footer import (
    FILE_ROWS,
    TAIL,
    append_tail,
    decode_footer,
    encode_footer,
    read_footer,
)
from minespark.runtime.formats.reader import Split
from minespark.runtime.listing import list_files
from minespark.runtime.options import JobOptions
from tests.corpora import SHARED, needs_shared

EXTREME_TIMES = [datetime(9999, 12, 31, 23, 59, 59, 999_999), datetime(1600, 1, 1), None]


def open_reader(path):
    (file,) = list_files([path], JobOptions()).files
    return ParquetReader(Split(file, 0, file.size), JobOptions(), [])


def rewrite_file(path, output_path):
    reader = open_reader(path)
    with pa.OSFile(str(output_path), "wb") as sink, reader.writer(sink) as write_batch:
        for batch in reader.batches(None):
            write_batch(batch, np.ones(len(batch), bool))
    return output_path


def describe_footer(path):
    metadata = pq.read_metadata(path)
    group = metadata.row_group(0)
    chunks = [group.column(index) for index in range(group.num_columns)]
    return {
        "schema": str(metadata.schema).partition("\n")[2],
        "keys": metadata.metadata or {},
        "chunks": [(chunk.path_in_schema, chunk.physical_type) for chunk in chunks],
        "codecs": [chunk.compression.replace("UNKNOWN", "LZ4") for chunk in chunks],
    }


def read_int96(path, unit):
    return pq.ParquetFile(path, coerce_int96_timestamp_unit=unit).read()


def write_int96(path, columns, **settings):
    pq.write_table(pa.table(columns), path, use_deprecated_int96_timestamps=True, **settings)
    return path


@pytest.mark.parametrize("store_schema", [False, True])
def test_int96_keeps_years_outside_the_nanosecond_range(tmp_path, store_schema):
    columns = {"time": EXTREME_TIMES, "nested": [[{"time": time}] for time in EXTREME_TIMES]}
    path = write_int96(tmp_path / "in.parquet", columns, store_schema=store_schema)
    output_path = rewrite_file(path, tmp_path / "out.parquet")
    assert read_int96(output_path, "us").to_pydict() == columns
    assert describe_footer(output_path) == describe_footer(path)


def test_int96_keeps_nanoseconds_and_extreme_years_in_one_file(tmp_path):
    nanoseconds = pa.array([1_700_000_000_123_456_789, -1, None], pa.timestamp("ns"))
    path = write_int96(tmp_path / "in.parquet", {"far": EXTREME_TIMES, "exact": nanoseconds})
    output_path = rewrite_file(path, tmp_path / "out.parquet")
    assert read_int96(output_path, "ns")["exact"].chunk(0) == nanoseconds
    assert read_int96(output_path, "us")["far"].to_pylist() == EXTREME_TIMES


@pytest.mark.parametrize("names", [None, ["time"]])
def test_int96_is_parsed_as_a_timestamp_in_whole_and_pruned_batches(tmp_path, names):
    reader = open_reader(write_int96(tmp_path / "in.parquet", {"time": EXTREME_TIMES}))
    (batch,) = reader.batches(names)
    assert reader.parse(batch, ["time"])[0][0].to_pylist() == EXTREME_TIMES
    assert reader.parse(reader.take(batch, np.arange(0)), ["time"])[0][0].to_pylist() == []
    instant_type = reader.derive_instant_schema().field("time").type
    assert instant_type == pa.timestamp("us", "UTC")


@pytest.mark.parametrize("store_schema", [False, True])
def test_footer_keys_and_codecs_of_each_column_are_copied(tmp_path, store_schema):
    rows = pa.table(
        {
            "text": ["a"],
            "prices": [[Decimal("-1.50")]],
            "time": [datetime(2024, 1, 1, tzinfo=UTC)],
            "tags": pa.array([[("k", 1)]], pa.map_(pa.string(), pa.int8())),
        }
    )
    path = tmp_path / "in.parquet"
    codecs = {"text": "zstd", "prices.list.element": "gzip", "tags.key_value.key": "lz4"}
    with pq.ParquetWriter(path, rows.schema, compression=codecs, store_schema=store_schema) as file:
        file.write_table(rows)
        file.add_key_value_metadata({"license": "CC0", b"digest": struct.pack("<q", -2)})
    output_path = rewrite_file(path, tmp_path / "out.parquet")
    assert describe_footer(output_path) == describe_footer(path)
    assert pq.read_table(output_path).to_pylist() == rows.to_pylist()


def test_rows_are_read_when_the_footer_counts_none(tmp_path):
    path = tmp_path / "in.parquet"
    pq.write_table(pa.table({"text": list("abcde")}), path, row_group_size=2)
    footer = read_footer(pa.BufferReader(data := path.read_bytes()))
    fields = decode_footer(footer)
    fields[FILE_ROWS][1] = 0
    path.write_bytes(data[: -TAIL.size - len(footer)] + append_tail(encode_footer(fields)))
    assert pq.read_metadata(path).num_rows == 0
    output_path = rewrite_file(path, tmp_path / "out.parquet")
    assert pq.read_table(output_path)["text"].to_pylist() == list("abcde")
    assert pq.read_metadata(output_path).num_rows == 5


@needs_shared
@pytest.mark.parametrize(
    "path", sorted(SHARED.glob("data/parquet/*.parquet")), ids=lambda p: p.stem
)
def test_files_of_other_writers_are_preserved(tmp_path, path):
    output_path = rewrite_file(path, tmp_path / "out.parquet")
    assert describe_footer(output_path) == describe_footer(path)
    for unit in ("us", "ns"):
        assert read_int96(output_path, unit) == read_int96(path, unit)
