"""The shared graphs, as their publishers saved them, against networkx."""

import gzip
from collections import defaultdict

import networkx as nx
import pytest

from tests.corpora import SHARED, needs_shared
from tests.graphs import digraph, distance, smallest_ids, true_hits, true_ranks

pytestmark = needs_shared
FOLDER = SHARED / "data/graphs"
NAMES = "ca-GrQc.txt.gz", "email-Eu-core.txt.gz", "wiki-Vote.txt.gz", "wikispeedia_links.tsv.gz"


def pairs(name):
    lines = gzip.decompress((FOLDER / name).read_bytes()).decode().splitlines()
    rows = [line.split() for line in lines if line.strip() and not line.startswith("#")]
    return rows if ".tsv" in name else [list(map(int, row)) for row in rows]


@pytest.mark.parametrize("name", NAMES)
def test_every_job_agrees_with_networkx(minespark, name):
    src, dst = zip(*pairs(name), strict=True)
    graph, path = digraph(src, dst), FOLDER / name
    ranks = minespark("pagerank", path, "--task-bytes", 150_000).by_id("ranks", "pagerank")
    assert distance(ranks, true_ranks(graph)) < 1e-8
    scored = minespark("hits", path)
    for column, expected in zip(("hub", "authority"), true_hits(graph), strict=True):
        assert distance(scored.by_id("scores", column), expected) < 1e-8
    assert minespark("components", path).by_id("components", "component") == smallest_ids(src, dst)
    assert minespark("triangles", path).by_id("triangles", "count") == nx.triangles(nx.Graph(graph))


def test_wikispeedias_categories_are_teleport_sets(minespark):
    name, graph, sets = (
        "wikispeedia_categories.tsv.gz",
        nx.DiGraph(pairs(NAMES[3])),
        defaultdict(dict),
    )
    for article, category in pairs(name):
        sets[category][article] = 1
    outcome = minespark("pagerank", FOLDER / NAMES[3], "--teleport", FOLDER / name)
    assert set(outcome.record["metrics"]["topics"]) == set(sets)
    for topic in ("subject.Countries", "subject.Science.Physics.Space_Astronomy"):
        expected = true_ranks(graph, personalization=sets[topic])
        assert distance(outcome.by_id("ranks", "pagerank", topic), expected) < 1e-8
