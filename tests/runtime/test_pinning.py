"""A DataFrame's own files are read only where they hold exactly its rows."""

from datetime import datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import minespark
from minespark.runtime.pinning import pin
from minespark.runtime.workspace import only_columns

ROWS = {"id": [3, 1, 2], "text": ["one two", "One two", "three"]}


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "a b%").mkdir()
    pq.write_table(pa.table(ROWS), folder / "0.parquet")
    return folder


def rows_of(inputs):
    tables = (pq.ParquetFile(file.place.path).read() for file in inputs.files)
    return sorted((row for rows in tables for row in rows.to_pylist()), key=str)


def test_plain_parquet_is_not_copied_and_still_has_no_order(spark, folder):
    with minespark.dedup(spark.read.parquet(str(folder))) as result:
        assert "pin" not in [stage.name for stage in result.cost.stages]
        assert [(row.id, row.duplicate_of) for row in result.removed.collect()] == [(3, 1)]
        assert sorted(row.id for row in result.kept.collect()) == [1, 2]
        with pytest.raises(minespark.MinesparkError, match="overlaps"):
            result.write(folder, overwrite=True)


def test_files_that_must_be_pinned_lose_their_unneeded_columns(spark, folder):
    assert only_columns(spark.read.parquet(str(folder)), ["id"]).columns == ["id", "text"]
    pq.write_table(pa.table(ROWS | {"at": [datetime(2024, 1, 1)] * 3}), folder / "0.parquet")
    assert only_columns(spark.read.parquet(str(folder)), ["id"]).columns == ["id"]


READS = {
    "filtered": lambda read, path: read.parquet(path).where("id > 1"),
    "projected": lambda read, path: read.parquet(path).select("text"),
    "with a schema": lambda read, path: read.schema("text string, other int").parquet(path),
    "twice": lambda read, path: read.parquet(path, path),
}


@pytest.mark.parametrize("way", READS)
def test_the_rows_are_the_frames_however_it_was_read(spark, run, folder, way):
    frame = READS[way](spark.read, str(folder))
    expected = sorted((row.asDict() for row in frame.collect()), key=str)
    assert rows_of(pin(run, frame, run.work / "pinned")) == expected


@pytest.mark.parametrize(
    ("name", "more"), [("1.parquet", {"extra": [1, 2, 3]}), ("day=1/0.parquet", {})]
)
def test_files_that_differ_from_the_frame_are_not_read_directly(spark, run, folder, name, more):
    (folder / name).parent.mkdir(exist_ok=True)
    pq.write_table(pa.table(ROWS | more), folder / name)
    if not more:
        (folder / "0.parquet").unlink()
    frame = spark.read.parquet(str(folder))
    expected = sorted((row.asDict() for row in frame.collect()), key=str)
    assert rows_of(pin(run, frame, run.work / "pinned")) == expected


def test_times_and_cached_rows_are_left_to_spark(spark, run, folder):
    cached = spark.read.parquet(str(folder)).cache()
    expected = sorted((row.asDict() for row in cached.collect()), key=str)
    pq.write_table(pa.table({"id": [9], "text": ["new"]}), folder / "0.parquet")
    assert rows_of(pin(run, cached, run.work / "cached")) == expected
    cached.unpersist()
    pq.write_table(pa.table({"at": [datetime(1500, 1, 1)]}), folder / "0.parquet")
    (file,) = pin(run, spark.read.parquet(str(folder)), run.work / "times").files
    assert run.work.contains(file.place)
