import json
import math
from collections import Counter
from itertools import combinations

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from minespark import MinesparkError, cost
from minespark.joins import all_pairs, natural_join, pairs
from tests.corpora import write
from tests.steps import held_by_spark


def parquet(path, **columns):
    pq.write_table(pa.table(columns), path)
    return path


def bag(frame, names):
    return Counter(map(repr, map(tuple, frame.select(*names).collect())))


def sending(result):
    return [stage for stage in result.cost.stages if stage.name.startswith("replicate")]


def test_a_triangle_join_on_64_reducers_sends_each_tuple_to_4(spark, tmp_path):
    adjacent = np.triu(np.random.default_rng(0).random((200, 200)) < 0.1, 1).astype(int)
    src, dst = np.nonzero(adjacent)
    edges = parquet(tmp_path / "edges.parquet", src=src, dst=dst)
    sides = [(edges, {"src": x, "dst": y}) for x, y in ("ab", "bc", "ac")]
    with natural_join(sides, reducers=64) as result:
        triangles = result.rows.collect()
        assert [stage.replication_rate for stage in sending(result)] == [4, 4, 4]
        assert result.metrics["shares"] == {"a": 4, "b": 4, "c": 4}
        assert all(stage.skew < 2 for stage in sending(result))
    assert len(set(triangles)) == len(triangles) == (adjacent @ adjacent * adjacent).sum()
    assert all(adjacent[a, b] and adjacent[b, c] and adjacent[a, c] for a, b, c in triangles)


@pytest.mark.parametrize("reducers", [None, 13])
def test_types_nulls_and_repeats_are_as_in_spark_sql(spark, reducers):
    r = spark.createDataFrame(
        [(1, "x", [1]), (1, "x", [1]), (2, "é", None), (None, "x", []), (3, None, [2])],
        "a int, b string, extra array<int>",
    )
    s = spark.createDataFrame(
        [("x", 0.0), ("x", math.nan), ("é", -0.0), (None, 0.0), ("X", 0.0)], "B string, c double"
    )
    t = spark.createDataFrame([(0.0, 1), (-math.nan, 1), (0.0, 2), (0.0, None)], "c double, a long")
    lone = spark.range(3)
    expected = r.join(s, "b").join(t, ["c", "a"]).crossJoin(lone)
    with natural_join([r, s, t, lone], reducers=reducers) as result:
        assert result.rows.columns == ["a", "b", "extra", "c", "id"]
        names = "a", "b", "extra", "id"
        assert bag(result.rows, names) == bag(expected, names)
        assert result.counts == {"input": 17, "output": 15}


def test_files_of_different_formats_join_and_the_result_is_written(context, tmp_path):
    people = write(tmp_path / "people.csv", b"id;name\n7;Ann\n8;=Bo\n")
    orders = write(tmp_path / "orders.jsonl", b'{"who": 8, "total": 5}\n{"who": 9, "total": 1}\n')
    before = held_by_spark(context)
    with natural_join([people, (orders, {"who": "id", "total": "total"})], format="csv") as result:
        result.write(tmp_path / "out")
        with pytest.raises(MinesparkError, match="--overwrite"):
            result.write(tmp_path / "out")
    assert held_by_spark(context) == before
    (part,) = (tmp_path / "out/rows").iterdir()
    assert part.read_text().splitlines() == ['"id","name","total"', '"8","\'=Bo",5']
    assert "report.html" in json.loads((tmp_path / "out/run.json").read_text())["files"]


@pytest.mark.parametrize(
    "saved",
    [
        b"\xef\xbb\xbfID\tName\r\n7\tAnn\r\n8\tBo",
        b"People of 2024\n\nid;name\n7;Ann\n;\n8;Bo\n",
        b'People of 2024,\n"id","name"\n"7","Ann"\n\n"8","Bo"\n',
    ],
)
def test_csv_as_people_save_it_joins_alike(spark, tmp_path, saved):
    keys = parquet(tmp_path / "keys.parquet", id=[8, 9])
    with natural_join([keys, write(tmp_path / "people.csv", saved)]) as result:
        assert list(map(tuple, result.rows.collect())) == [("8", "Bo")]


def test_an_empty_relation_gives_an_empty_frame_with_its_types(spark):
    with natural_join([spark.range(5), spark.range(0).selectExpr("id", "'x' as b")]) as result:
        assert (result.rows.dtypes, result.rows.count()) == ([("id", "bigint"), ("b", "string")], 0)


def test_a_value_too_frequent_for_one_reducer_is_refused(context, tmp_path):
    hot = parquet(tmp_path / "hot.parquet", a=np.zeros(5000, int))
    with pytest.raises(MinesparkError, match="most frequent"):
        natural_join([hot, hot], task_bytes=1024, reducers=8)


@pytest.mark.parametrize(
    ("n", "q"), [(0, 2), (1, 2), (7, 2), (30, 30), (30, 21), (101, 15), (40, None)]
)
def test_every_pair_is_made_once_at_the_models_cost(spark, tmp_path, n, q):
    with all_pairs(parquet(tmp_path / "a.parquet", id=np.arange(n)), reducer_size=q) as result:
        assert sorted(map(tuple, result.rows.collect())) == list(combinations(range(n), 2))
        (stage,), q = sending(result), result.metrics["reducer_size"]
    assert stage.records_out == n * (cost.all_pairs_groups(n, q) - 1)
    assert stage.max_reducer_size <= q


def close(left, right):
    return abs(left["x"].to_numpy()[:, None] - right["x"].to_numpy()) < 0.0005


def test_a_match_is_applied_across_tiles(spark, tmp_path):
    x = np.random.default_rng(0).random(3 * pairs.TILE + 500)
    path = parquet(tmp_path / "a.parquet", id=np.arange(len(x)), x=x)
    with all_pairs(path, close, reducer_size=2500, output_columns="id") as result:
        found = sorted(map(list, result.rows.collect()))
    assert found == np.argwhere(np.triu(abs(x[:, None] - x) < 0.0005, 1)).tolist()
    with pytest.raises(MinesparkError, match="booleans of shape"):
        all_pairs(path, lambda *_: [True])
