import dataclasses
import json
import random
import subprocess
import sys
from datetime import datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyspark.sql import functions as sql

import minespark
from tests.corpora import lines, mixture, prose, write, write_texts
from tests.steps import held_by_spark

TEXT = prose(0)


def pairs(result):
    return {row.id: row.duplicate_of for row in result.removed.collect()}


def test_both_doors_give_the_same_result_whatever_the_partitioning(spark, dedup, tmp_path):
    texts = mixture(5, 300)
    expected = dedup(write_texts(tmp_path / "a.jsonl", texts)).pairs
    rows = list(enumerate(texts))
    random.Random(0).shuffle(rows)
    for partitions in (1, 5):
        frame = spark.createDataFrame(rows, "id long, text string").repartition(partitions)
        with minespark.dedup(frame) as result:
            assert pairs(result) == expected
            assert sorted(result.kept.collect()) == sorted(r for r in rows if r[0] not in expected)


def test_a_frame_is_evaluated_once_and_keeps_its_schema(spark):
    frame = spark.range(200, numPartitions=3).select(
        sql.expr("uuid()").alias("id"),
        sql.expr("concat('text ', int(id / 2))").alias("Text"),
        sql.expr("named_struct('at', timestamp'1500-01-01', 'tags', map('a', array(1)))").alias(
            "m"
        ),
        sql.udf(lambda: random.random(), "double").asNondeterministic()().alias("score"),
    )
    with minespark.dedup(frame) as result:
        kept = {row.id for row in result.kept.select("id").collect()}
        assert result.kept.schema == frame.schema
        assert result.kept.first().m == frame.first().m
        assert len(kept) == 100
        assert set(pairs(result).values()) == kept
        assert all(survivor < removed for removed, survivor in pairs(result).items())


def test_an_empty_frame_gives_empty_frames(spark):
    with minespark.dedup(spark.createDataFrame([], "id string, text string")) as result:
        assert (result.kept.count(), result.removed.count(), result.counts["input"]) == (0, 0, 0)


def test_kept_rows_of_files_are_a_frame_with_every_column(spark, tmp_path):
    write(
        tmp_path / "j/lang=en/a [1].jsonl",
        lines([{"text": "a", "x": 1}, {"text": "b", "y": [2]}] * 2),
    )
    write(tmp_path / "c/a.csv", b"A title\n\nid;text\n007;a\n8;a\n")
    at = pa.array([datetime(2024, 1, 2)] * 2, pa.timestamp("ns"))
    columns = {
        "text": pa.array("aa").dictionary_encode(),
        "n": pa.array([2**64 - 1, 0], pa.uint64()),
    }
    pq.write_table(pa.table({**columns, "at": at}), tmp_path / "_a.parquet")
    expected = {
        "j": [
            {"text": "a", "x": 1, "y": None, "lang": "en"},
            {"text": "b", "x": None, "y": [2], "lang": "en"},
        ],
        "c": [{"id": "007", "text": "a"}],
        "_a.parquet": [{"text": "a", "n": 2**64 - 1, "at": datetime(2024, 1, 2)}],
    }
    for name, rows in expected.items():
        with minespark.dedup(tmp_path / name) as result:
            assert [row.asDict() for row in result.kept.collect()] == rows


def test_write_gives_the_commands_folder(spark, dedup, tmp_path):
    path = write_texts(tmp_path / "a.jsonl", [TEXT, TEXT + " x", prose(1)])
    with minespark.dedup([path], threshold=0.7) as result:
        result.write(tmp_path / "py")
        command = dedup(path, "--threshold", 0.7)
        assert result.summary() in command.out
        assert result.cost.stages[0].records_in == 3
    assert (tmp_path / "py/kept/a.jsonl").read_bytes() == command.kept("a.jsonl")
    assert json.loads((tmp_path / "py/run.json").read_text())["counts"] == command.counts


def test_a_result_cannot_replace_what_its_frame_was_read_from(spark, dedup, tmp_path):
    pq.write_table(pa.table({"text": ["a", "a"]}), tmp_path / "a.parquet")
    first = dedup(tmp_path / "a.parquet").folder
    result = minespark.dedup(spark.read.parquet(str(first / "kept")))
    with result, pytest.raises(minespark.MinesparkError, match="overlaps"):
        result.write(first, overwrite=True)


def test_closing_leaves_nothing_and_the_session_as_it_was(spark, context, tmp_path):
    path, work = write_texts(tmp_path / "a.jsonl", mixture(6, 100)), tmp_path / "work"
    before = held_by_spark(context), context.getConf().getAll()
    with minespark.dedup(path, work_dir=work, spark=spark) as result:
        assert any(work.iterdir())
        with pytest.raises(dataclasses.FrozenInstanceError):
            result.options = None
    with pytest.raises(minespark.MinesparkError, match="no column 'body'"):
        minespark.dedup(path, work_dir=work, text_column="body")
    assert not any(work.iterdir())
    assert len(held_by_spark(context)) <= len(before[0])
    assert context.getConf().getAll() == before[1]
    with pytest.raises(minespark.MinesparkError, match="closed"):
        result.write(tmp_path / "late")


def test_importing_the_package_loads_neither_spark_nor_numba():
    code = "import minespark, sys; print({'pyspark', 'numba'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
