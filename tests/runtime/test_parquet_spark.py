"""Spark writes a corpus, and must read the same schema and values from `kept/`."""

from contextlib import contextmanager
from datetime import UTC, datetime

import pyarrow.parquet as pq
import pytest
from pyspark.sql import functions as sql

import minespark
from tests.runtime.test_parquet import EXTREME_TIMES, describe_footer, write_int96

ROW_COUNT, DISTINCT_COUNT = 300, 200
COLUMNS = [
    "id",
    f"repeat(concat(sha2(string(id % {DISTINCT_COUNT}), 512), ' '), 40) as text",
    "timestamp'9999-12-31 23:59:59.999999' - make_dt_interval(id) as valid_to",
    "array(timestamp'1000-01-01 00:00:00', null) as history",
    "timestamp_ntz'2024-03-10 02:30:00' as local_time",
    "date'1000-01-01' as day",
    "array(array(id, 1), array()) as nested",
    "array(named_struct('a', id, 'b', 'x')) as records",
    "map('k', array(id)) as tags",
    "cast(id - 100 as decimal(5, 1)) as small",
    "cast(100 - id as decimal(30, 4)) as large",
    'parse_json(concat(\'{"a": \', id, \', "b": [1, "x"]}\')) as payload',
    "make_dt_interval(id) as duration",
]
SETTINGS = {
    "default": {},
    "legacy": {
        "spark.sql.parquet.writeLegacyFormat": "true",
        "spark.sql.parquet.compression.codec": "gzip",
        "spark.sql.parquet.int96RebaseModeInWrite": "LEGACY",
        "spark.sql.parquet.datetimeRebaseModeInWrite": "LEGACY",
    },
    "hadoop-lz4": {"spark.sql.parquet.compression.codec": "lz4"},
}


@contextmanager
def configure_session(spark, settings):
    for key, value in settings.items():
        spark.conf.set(key, value)
    try:
        yield
    finally:
        for key in settings:
            spark.conf.unset(key)


def create_corpus(spark):
    return spark.range(ROW_COUNT, numPartitions=1).selectExpr(*COLUMNS)


def collect_as_text(frame):
    return frame.orderBy("id").select([frame[n].cast("string") for n in frame.columns]).collect()


def assert_duplicates_removed(kept, source):
    assert kept.dtypes == source.dtypes
    assert collect_as_text(kept) == collect_as_text(source.where(f"id < {DISTINCT_COUNT}"))


@pytest.mark.parametrize("name", SETTINGS)
def test_kept_has_the_schema_and_values_that_spark_wrote(spark, tmp_path, name):
    input_directory = tmp_path / "in"
    with configure_session(spark, SETTINGS[name] | {"spark.sql.session.timeZone": "Asia/Tokyo"}):
        create_corpus(spark).write.option("parquet.block.size", 20_000).parquet(
            str(input_directory)
        )
        source = spark.read.parquet(str(input_directory))
        with minespark.dedup(input_directory, keep="max:valid_to", task_bytes=20_000) as result:
            result.write(tmp_path / "out")
            assert_duplicates_removed(result.kept, source)
        kept = spark.read.parquet(str(tmp_path / "out/kept"))
        assert_duplicates_removed(kept, source)
        assert kept.schema == source.schema
        assert kept.where("small < 0 and large > 0").count() == 100  # uses the statistics
    (path,) = input_directory.glob("*.parquet")
    assert pq.read_metadata(path).num_row_groups > 1
    assert describe_footer(tmp_path / "out/kept" / path.name) == describe_footer(path)


def test_hadoop_lz4_pages_larger_than_the_codec_buffer_are_read(spark, dedup, tmp_path):
    source = create_corpus(spark).select("id", "text")
    writer = source.write.options(compression="lz4", **{"parquet.enable.dictionary": False})
    writer.parquet(str(tmp_path / "in"))
    output_directory = dedup(tmp_path / "in").folder
    assert_duplicates_removed(spark.read.parquet(str(output_directory / "kept")), source)


def test_kept_dataframe_has_partition_columns_as_text(spark, tmp_path):
    part = sql.expr("element_at(array('007', 'a b/[c]+%'), int(id % 2) + 1)")
    source = create_corpus(spark).withColumn("part", part)
    source.write.partitionBy("part").parquet(str(tmp_path / "in"))
    with minespark.dedup(tmp_path / "in", keep="min:id") as result:
        assert_duplicates_removed(result.kept, source)


def test_kept_dataframe_of_a_dataframe_has_its_types(spark, tmp_path):
    create_corpus(spark).write.parquet(str(tmp_path / "in"))
    for names in (["*"], ["id", "text", "payload"]):
        directory = str(tmp_path / f"in-{len(names)}")
        spark.read.parquet(str(tmp_path / "in")).select(*names).write.parquet(directory)
        source = spark.read.parquet(directory)
        with minespark.dedup(source) as result:
            assert_duplicates_removed(result.kept, source)


def test_int96_of_another_writer_is_an_instant_in_the_kept_dataframe(spark, tmp_path):
    columns = {"id": [0, 1, 2], "text": list("abc"), "time": EXTREME_TIMES}
    path = write_int96(tmp_path / "in.parquet", columns, store_schema=False)
    with minespark.dedup(path) as result:
        assert result.kept.dtypes == spark.read.parquet(str(path)).dtypes
        micros = result.kept.orderBy("id").select(sql.unix_micros("time")).collect()
    expected = datetime(1600, 1, 1, tzinfo=UTC).timestamp() * 1e6
    assert [row[0] for row in micros] == [253_402_300_799_999_999, expected, None]


def test_kept_dataframe_reads_any_file_name_and_ignores_a_stale_spark_schema(spark, tmp_path):
    directory = tmp_path / "in"
    directory.mkdir()
    names = ["a [1]{x}*.parquet", "b%20#?.parquet", "12:00.parquet", "edited.parquet"]
    for index, name in enumerate(names):
        frame = spark.range(index, index + 1, numPartitions=1).selectExpr(*COLUMNS[:3])
        frame.write.parquet(str(tmp_path / f"part-{index}"))
        next((tmp_path / f"part-{index}").glob("*.parquet")).rename(directory / name)
    rows = pq.read_table(directory / names[-1], columns=["id", "text"])
    pq.write_table(rows.append_column("added", [["value"]]), directory / names[-1])
    with minespark.dedup(directory) as result:
        kept = result.kept.orderBy("id").select("id", sql.year("valid_to"), "added").collect()
    assert kept == [(0, 9999, None), (1, 9999, None), (2, 9999, None), (3, None, "value")]


def test_written_result_of_a_dataframe_has_its_types(spark, tmp_path):
    source = create_corpus(spark)
    with minespark.dedup(source) as result:
        result.write(tmp_path / "out")
    assert_duplicates_removed(spark.read.parquet(str(tmp_path / "out/kept")), source)
