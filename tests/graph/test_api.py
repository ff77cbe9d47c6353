"""The functions: both doors, graph objects, chosen nodes, and what a result holds."""

import json
from collections import Counter
from datetime import date
from types import SimpleNamespace

import pytest

import minespark
from minespark import MinesparkError
from minespark.runtime.session import has_class
from tests.graphs import digraph, distance, true_ranks
from tests.steps import held_by_spark

EDGES = [("a", "b", 3.0), ("a", "c", 1.0), ("b", "a", 1.0), ("c", "d", 1.0)]
GRAPH = digraph(*zip(*EDGES, strict=True), nodes=["e"])


@pytest.fixture
def frames(spark):
    people = [(node, [node, "=x"], date(2020, 1, day)) for day, node in enumerate("abcde", 1)]
    return SimpleNamespace(
        vertices=spark.createDataFrame(people, "id string, tags array<string>, since date"),
        edges=spark.createDataFrame(EDGES, "src string, dst string, trust double"),
    )


def ranks(result):
    return {row.id: row.pagerank for row in result.ranks.collect()}


def test_a_graph_object_keeps_its_attributes_and_a_result_is_one(frames, context, tmp_path):
    with minespark.pagerank(frames, weight_column="trust", format="csv") as result:
        assert distance(ranks(result), true_ranks(GRAPH)) < 1e-8
        assert result.vertices.drop("pagerank").sort("id").collect() == frames.vertices.collect()
        result.write(tmp_path / "out")
        with minespark.components(result) as labelled:
            assert labelled.components.columns == ["id", "tags", "since", "pagerank", "component"]
            assert labelled.counts["components"] == 2
            assert labelled.edges.columns == ["src", "dst", "trust"]
    lines = (tmp_path / "out/ranks/part-00000.csv").read_text().splitlines()
    assert any(line.startswith('"e","[""e"", ""=x""]",2020-01-05,') for line in lines)
    assert json.loads((tmp_path / "out/run.json").read_text())["counts"]["nodes"] == 5


def test_sets_of_nodes_from_python_and_their_blend(saved, context, tmp_path):
    before = held_by_spark(context)
    edges, graph = saved("1 2\n2 3\n3 1\n3 4\n"), digraph([1, 2, 3, 3], [2, 3, 1, 4])
    teleport = {"x": [1, 1, 99], "y": {2: 3, 4: 1}}
    with minespark.pagerank(edges, teleport=teleport, work_dir=tmp_path / "work") as result:
        with pytest.raises(MinesparkError, match="Blend them first"):
            result.to_graphframe()
        mixed = true_ranks(graph, personalization={1: 4, 2: 3, 4: 1})
        assert distance(ranks(result.blend({"x": 1, "y": 1})), mixed) < 1e-8
        assert sorted(map(tuple, result.edges.collect())) == list(graph.edges)
    assert not any((tmp_path / "work").iterdir())
    assert not Counter(held_by_spark(context)) - Counter(before)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"damping": 1}, "below 1"),
        ({"tol": 0}, "tol must be"),
        ({"teleport": []}, "no chosen nodes"),
        ({"teleport": {"t": []}}, "'t' has no nodes"),
        ({"teleport": {"a": -1}}, "is negative"),
        ({"teleport": ["a", 1]}, "ids of one type"),
        ({"weight_column": "w"}, "no column 'w'"),
    ],
)
def test_mistakes_are_named(saved, context, options, message):
    with pytest.raises(MinesparkError, match=message):
        minespark.pagerank(saved("a b\n"), **options)


def test_a_bad_row_of_a_dataframe_is_shown(spark):
    edges = spark.createDataFrame([(1, 2, 1.0), (7, 8, -2.0)], "source long, target long, w double")
    with pytest.raises(MinesparkError, match=r"DataFrame, row .*7.*8.*'w' is negative"):
        minespark.pagerank(edges, weight_column="w")


def test_to_graphframe(frames):
    if not has_class("org.graphframes.GraphFrame"):
        pytest.skip("GraphFrames' jar is absent")
    with minespark.triangles(frames) as result:
        graph = result.to_graphframe()
        assert graph.vertices.columns == ["id", "tags", "since", "count"]
        assert {row.id: row.outDegree for row in graph.outDegrees.collect()} == {
            "a": 2,
            "b": 1,
            "c": 1,
        }


def test_to_graphframe_says_how_to_get_the_jar(saved, context):
    if has_class("org.graphframes.GraphFrame"):
        pytest.skip("GraphFrames' jar is present")
    with (
        minespark.hits(saved("a b\n")) as result,
        pytest.raises(MinesparkError, match="--packages"),
    ):
        result.to_graphframe()
