"""Stale files of tables and streaming sinks are never read, by any path."""

import json
import shutil

import pytest

from minespark import MinesparkError
from tests.corpora import write, write_texts
from tests.scanning import list_names, read_texts

LOG_FILES = {
    "Delta": "_delta_log/00000000000000000000.json",
    "Hudi": ".hoodie/hoodie.properties",
    "Iceberg": "metadata/00001-7f3a-4c1e.metadata.json",
}
INPUTS = [
    "",
    "table",
    "table/data",
    "table/data/day=1",
    "table/data/day=1/old.parquet",
    "table/data/day=*",
    "table/*/*/*.parquet",
    "*/data/day=1",
    "table/data/**/*.parquet",
    "links/partition",
]


@pytest.mark.parametrize("table_format", LOG_FILES)
@pytest.mark.parametrize("path", INPUTS)
def test_a_table_is_refused_by_any_path(tmp_path, table_format, path):
    write(tmp_path / "table" / LOG_FILES[table_format], b"{}")
    partition = write(tmp_path / "table/data/day=1/old.parquet", b"").parent
    (tmp_path / "links").mkdir()
    (tmp_path / "links/partition").symlink_to(partition)
    with pytest.raises(MinesparkError, match=rf"{tmp_path}/table is a table \({table_format}\)"):
        list_names(tmp_path / path)


def test_files_that_no_table_owns_are_read(tmp_path):
    names = ["data/a.parquet", "metadata/a.pdf.metadata.json", "other/a.parquet", "other/metadata"]
    for name in [*names, f"table/{LOG_FILES['Delta']}", "table/exports/a.csv"]:
        write(tmp_path / name, b"")
    inputs = [tmp_path / name for name in ("data", "other", "table/exports")]
    assert list_names(*inputs) == ["data/a.parquet", "other/a.parquet", "table/exports/a.csv"]


def write_batch(sink, batch_name, *file_names):
    entries = [json.dumps({"path": f"file:///sink/{n}", "action": "add"}) for n in file_names]
    write(sink / "_spark_metadata" / batch_name, "\n".join(["v1", *entries]).encode())


def test_a_sink_gives_the_rows_that_spark_reads(spark, tmp_path):
    for index in range(3):
        write_texts(tmp_path / f"events/{index}.jsonl", [f"row {index}"])
    sink = tmp_path / "a sink"
    events = spark.readStream.option("maxFilesPerTrigger", 1).schema("text string")
    rows = events.json(str(tmp_path / "events")).selectExpr("text", "'a:b' day")
    writer = rows.writeStream.partitionBy("day").trigger(availableNow=True)
    writer.start(str(sink), checkpointLocation=str(tmp_path / "checkpoint")).awaitTermination()
    committed = next(sink.glob("day=*/*.parquet"))
    shutil.copy(committed, committed.with_name("part-00000-of-a-failed-batch.parquet"))
    expected = sorted(row.text for row in spark.read.parquet(str(sink)).collect())
    assert expected == ["row 0", "row 1", "row 2"]
    moved = sink.rename(tmp_path / "moved")
    for path in (moved, moved / committed.parent.name, moved / "*/*.parquet"):
        assert sorted(read_texts(path)) == expected


def test_a_compact_file_replaces_the_batches_before_it(tmp_path):
    files = [write(tmp_path / f"{name}.json", b"") for name in ("a", "b c", "d", "failed")]
    write_batch(tmp_path, "9.compact", "a.json", "b%20c.json")
    write_batch(tmp_path, "10", "d.json")
    write_batch(tmp_path, ".11.tmp", "failed.json")
    assert list_names(tmp_path) == list_names(*files) == ["a.json", "b c.json", "d.json"]
    with pytest.raises(MinesparkError, match="No input file is committed"):
        list_names(files[-1])


@pytest.mark.parametrize(
    ("name", "content"), [("0", b""), ("0", b"v1\n{"), ("0", b"v2\n"), ("1", b"v1\n")]
)
def test_a_sink_with_a_damaged_or_incomplete_log_is_refused(tmp_path, name, content):
    write(tmp_path / "a.json", b"")
    write(tmp_path / "_spark_metadata" / name, content)
    with pytest.raises(MinesparkError, match=r"streaming sink .*_spark_metadata/0 cannot be read"):
        list_names(tmp_path)
