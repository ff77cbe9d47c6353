"""HITS, components and triangles."""

import networkx as nx
import numpy as np
import pytest

from tests.graphs import digraph, distance, smallest_ids, tangle, true_hits

STRIPED = "--task-bytes", 40_000


def scores(outcome):
    return [outcome.by_id("scores", column) for column in ("hub", "authority")]


@pytest.mark.parametrize("options", [(), STRIPED, ("--undirected", "--weight-column", "w")])
def test_hits_agrees_with_networkx(minespark, saved, options):
    src, dst = tangle(1, hub=4000)
    weights = np.random.default_rng(0).random(len(src))
    outcome = minespark("hits", saved(src=src, dst=dst, w=weights), *options)
    both = "--undirected" in options
    expected = true_hits(digraph(src, dst, weights if both else None, undirected=both))
    assert max(map(distance, scores(outcome), expected)) < 1e-8


def test_hits_around_a_root_set_sees_only_the_links_among_its_neighbours(minespark, saved):
    src, dst = tangle(2, hub=3000)
    graph = digraph(src, dst)
    root = [int(dst[-2000]), *list(graph)[:5]]
    base = {*root, *(other for node in root for other in nx.all_neighbors(graph, node))}
    outcome = minespark("hits", saved(src=src, dst=dst), "--root", saved(id=root), *STRIPED)
    assert len(base) < len(graph)
    assert max(map(distance, scores(outcome), true_hits(graph.subgraph(base)))) < 1e-8


def test_hits_fails_if_it_does_not_settle(minespark, saved):
    stars = [f"a {n}" for n in range(500)] + [f"b {n}" for n in range(500, 999)]
    assert (
        "After 5 rounds"
        in minespark("hits", saved("\n".join(stars)), "--max-rounds", 5, code=2).err
    )


def test_a_thousand_pairs_of_strings_are_a_thousand_components(minespark, saved):
    outcome = minespark("components", saved("".join(f"y{n} x{n}\n" for n in range(1000))))
    assert outcome.counts["components"] == 1000
    expected = {f"{side}{n}": f"x{n}" for n in range(1000) for side in "xy"}
    assert outcome.by_id("components", "component") == expected


@pytest.mark.parametrize("kind", [int, str])
def test_components_are_named_by_their_smallest_id(minespark, saved, kind):
    src, dst = (ids.astype(kind) for ids in tangle(3, 9000, 5000))
    lone = np.array([12]).astype(kind)
    edges, vertices = saved(src=src, dst=dst), saved(id=lone)
    outcome = minespark("components", edges, "--vertices", vertices, "--task-bytes", 30_000)
    expected = smallest_ids(np.r_[src, lone], np.r_[dst, lone])
    assert outcome.by_id("components", "component") == expected
    assert outcome.counts["components"] == len(set(expected.values()))


def test_a_path_of_a_million_nodes_takes_few_rounds(minespark, saved):
    rng = np.random.default_rng(0)
    ids, order = rng.permutation(1_000_000) + 5, rng.permutation(999_999)
    edges = saved(src=ids[:-1][order], dst=ids[1:][order])
    outcome = minespark("components", edges, "--task-bytes", 4 << 20)
    labels = outcome.table("components")["component"]
    assert (len(labels), labels.unique().to_pylist()) == (1_000_000, [5])
    assert 1 <= len(outcome.stages("contract nodes")) <= 3


@pytest.mark.parametrize("options", [(), ("--task-bytes", 10_000)])
def test_triangles_agree_with_networkx(minespark, saved, options):
    src, dst = tangle(4, 600, hub=500)
    outcome = minespark("triangles", saved(src=src, dst=dst), *options)
    expected = nx.triangles(digraph(src, dst, undirected=True))
    assert outcome.by_id("triangles", "count") == expected
    assert outcome.counts["triangles"] == sum(expected.values()) // 3 > 0
    colours = outcome.record["metrics"]["colours"]
    assert colours >= 4 if options else colours == 1
    assert outcome.stages("replicate edges")[0]["records_out"] == colours * np.sum(src != dst)


@pytest.mark.parametrize(
    ("command", "name", "value"),
    [
        ("pagerank", "ranks", 1.0),
        ("hits", "scores", 0.0),
        ("components", "components", "only"),
        ("triangles", "triangles", 0),
    ],
)
def test_a_graph_may_have_no_edges(minespark, saved, command, name, value):
    edges = saved("# nothing yet\n")
    assert len(minespark(command, edges).table(name)) == 0
    (row,) = minespark(command, edges, "--vertices", saved("only\n")).table(name).to_pylist()
    assert list(row.values())[-1] == value
