"""Shards that are empty or null do not decide the input's schema."""

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from minespark.joins import natural_join
from minespark.runtime.column_samples import sample_present_values
from minespark.runtime.columns import Column
from minespark.runtime.listing import list_files
from minespark.runtime.options import JobOptions
from minespark.runtime.source import Scan, Source
from minespark.vectors.choice import choose
from minespark.vectors.options import VectorOptions
from tests.corpora import lines, prose, write


@pytest.mark.parametrize(
    "arguments",
    [
        ["dedup"],
        ["kmeans", "-k", 1, "--columns", "rating"],
        ["pagerank"],
        ["als"],
        ["resolve", "--fields", "text,rating"],
        ["sketch", "distinct", "--column", "user"],
    ],
    ids=lambda arguments: arguments[0],
)
def test_shards_without_columns_change_no_result(minespark, tmp_path, arguments):
    rows = [
        {"id": 100 + n, "text": prose(n % 15, 9), "rating": n % 5}
        | {"src": n, "dst": 0, "user": n, "item": n % 3}
        for n in range(20)
    ]
    (directory := tmp_path / "in").mkdir()
    pq.write_table(pa.Table.from_pylist(rows), directory / "2.parquet")
    expected = minespark(*arguments, directory)
    pq.write_table(pa.table({}), directory / "0.parquet")
    pd.DataFrame(index=pd.Index([], dtype=str)).to_parquet(directory / "1.parquet")
    pd.DataFrame().to_parquet(directory / "3.parquet")
    outcome = minespark(*arguments, directory)
    assert outcome.counts == expected.counts
    for path in expected.folder.iterdir():
        if path.is_dir() and any(path.glob("part-*.parquet")):
            assert outcome.table(path.name) == expected.table(path.name)


@pytest.mark.parametrize("suffix", ["jsonl", "parquet", "csv"])
def test_a_sample_skips_null_shards_and_leading_nulls(tmp_path, suffix):
    for name, values in (("0", [None]), ("1", [None] * 300 + [2.5])):
        frame, path = pd.DataFrame({"id": 1, "x": values, "y": None}), tmp_path / f"{name}.{suffix}"
        if suffix == "jsonl":
            frame.to_json(path, orient="records", lines=True)
        else:
            getattr(frame, f"to_{suffix}")(path, index=False)
    files = list_files([tmp_path], JobOptions()).files
    samples = sample_present_values(files, JobOptions(), ["x", "y"])
    assert {name: v.cast(pa.float64()).to_pylist() for name, v in samples.items()} == {"x": [2.5]}
    assert sample_present_values(files, JobOptions(), ["x"], max_bytes=1) == {}


def test_the_embedding_dimension_comes_from_the_first_embedding(minespark, tmp_path):
    write(tmp_path / "in/0.jsonl", lines([{"id": 0, "embedding": None}]))
    pq.write_table(pa.table({"id": [1], "embedding": [None]}), tmp_path / "in/1.parquet")
    vectors = [[], [1, 0.0], [0, 1.0], [1, 0.1]]
    write(
        tmp_path / "in/2.jsonl", lines({"id": n, "embedding": v} for n, v in enumerate(vectors, 2))
    )
    outcome = minespark("dedup-semantic", tmp_path / "in")
    assert (outcome.pairs, outcome.counts["blank"]) == ({5: 3}, 3)


def test_a_column_that_only_later_shards_have_is_not_ignored(minespark, tmp_path):
    write(tmp_path / "in/0.jsonl", lines([{"name": "ann", "query": "shoes"}]))
    write(tmp_path / "in/1.jsonl", lines([{"name": "bob", "query": "hats", "market": "north"}]))
    bids = write(tmp_path / "bids.csv", b"advertiser,query,bid\na,shoes,1\n")
    budgets = write(tmp_path / "budgets.csv", b"advertiser,budget\na,1\n")
    for command, *options in (["resolve"], ["allocate", "--bids", bids, "--budgets", budgets]):
        error = minespark(command, tmp_path / "in", *options, code=2).err
        assert "0.jsonl: there is no column 'market'" in error


@pytest.mark.parametrize(("value", "expected"), [(2.5, ("x", "y")), ([1.0, 2.0], ("y",))])
def test_a_column_that_is_null_in_the_first_shard_holds_coordinates(tmp_path, value, expected):
    write(tmp_path / "0.jsonl", lines([{"x": 1.5, "y": None}]))
    write(tmp_path / "1.jsonl", lines([{"x": 0.5, "y": value}]))
    options = VectorOptions()
    choice = choose(list_files([tmp_path], options).files, options)
    assert (choice.names, choice.width) == (expected, 2)


def test_a_join_ignores_a_first_shard_without_columns(spark, tmp_path):
    pq.write_table(pa.table({}), tmp_path / "0.parquet")
    pq.write_table(pa.table({"a": [1, 2], "b": [3, 4]}), tmp_path / "1.parquet")
    with natural_join([tmp_path, spark.createDataFrame([(3, 5)], ["b", "c"])]) as result:
        assert result.rows.collect() == [(1, 3, 5)]


def test_a_vertex_attribute_may_appear_in_a_later_shard(minespark, tmp_path):
    write(tmp_path / "vertices/0.jsonl", lines([{"id": 1}]))
    write(tmp_path / "vertices/1.jsonl", lines([{"id": 2, "title": "b"}]))
    edges = write(tmp_path / "edges.csv", b"src,dst\n1,2\n")
    outcome = minespark("pagerank", edges, "--vertices", tmp_path / "vertices")
    assert outcome.by_id("ranks", "title") == {1: None, 2: "b"}


def test_the_hive_default_partition_is_null(tmp_path):
    for value in ("__HIVE_DEFAULT_PARTITION__", "en"):
        write(tmp_path / f"lang={value}/a.jsonl", lines([{"text": "a"}]))
    options, columns = JobOptions(), {"lang": Column("lang", "")}
    splits = Source.plan(list_files([tmp_path], options).files, options, columns, 1).splits
    assert pa.concat_tables(Scan(splits, options, columns).tables())["lang"].to_pylist() == [
        None,
        "en",
    ]
