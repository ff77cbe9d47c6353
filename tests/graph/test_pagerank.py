from collections import Counter

import networkx as nx
import numpy as np
import pytest

from minespark.runtime.stages import Run
from tests.graphs import digraph, distance, tangle, true_ranks
from tests.steps import held_by_spark

STRIPED = "--task-bytes", 20_000  # several chunks and stripes


def ranks(outcome, topic=None):
    return outcome.by_id("ranks", "pagerank", topic)


@pytest.mark.parametrize(
    ("edges", "options", "expected"),
    [
        ("0 1\n0 2\n1 2\n2 0\n3 0\n3 2\n", [], {0: 0.3797, 1: 0.1989, 2: 0.3839, 3: 0.0375}),
        ("a b\n", [], {"a": 0.350877, "b": 0.649123}),
        (
            "a b 3\na c 1\nb a 1\nc a 1\n",
            ["--weight-column", 3],
            {"a": 0.486486, "b": 0.360135, "c": 0.153378},
        ),
    ],
)
def test_worked_examples(minespark, saved, edges, options, expected):
    digits = 4 if 0 in expected else 6
    found = ranks(minespark("pagerank", saved(edges), *options))
    assert {node: round(rank, digits) for node, rank in found.items()} == expected


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("undirected", [False, True])
def test_stripes_agree_with_networkx_within_the_bound(minespark, saved, weighted, undirected):
    src, dst = tangle(1, hub=2500)
    weights = np.random.default_rng(0).integers(0, 4, len(src)) / 2
    options = ["--weight-column", "W"] * weighted + ["--undirected"] * undirected
    outcome = minespark("pagerank", saved(src=src, dst=dst, w=weights), *STRIPED, *options)
    graph = digraph(src, dst, weights if weighted else None, undirected=undirected)
    error = distance(ranks(outcome), true_ranks(graph))
    assert error <= outcome.record["metrics"]["error_bound"] <= 1e-8
    assert sum(ranks(outcome).values()) == pytest.approx(1, abs=1e-13)
    assert len(outcome.stages("route links")) == 1
    assert outcome.stages("send slices")
    if not weighted:
        assert outcome.counts["links"] == graph.to_directed().number_of_edges()


@pytest.mark.parametrize("tol", [1e-1, 1e-4])
def test_the_bound_holds_where_mixing_is_slow_and_stripes_are_swept_repeatedly(
    minespark, saved, tol
):
    src = np.arange(3000).repeat(2)
    dst = (src + np.random.default_rng(0).integers(-3, 4, len(src))).clip(0, 2999)
    outcome = minespark(
        "pagerank", saved(src=src, dst=dst), *STRIPED, "--tol", tol, "--damping", 0.97
    )
    error = distance(ranks(outcome), true_ranks(digraph(src, dst), alpha=0.97))
    assert error <= outcome.record["metrics"]["error_bound"] <= tol
    assert outcome.record["metrics"]["rounds"] < np.log(tol * 0.03) / np.log(0.97) / 8


@pytest.mark.usefixtures("as_on_a_cluster")
def test_extrapolation_cuts_the_rounds_and_cached_blocks_serve_as_files_do(
    minespark, saved, context
):
    before = held_by_spark(context)
    ids = np.random.default_rng(0).permutation(2500)
    src, dst = ids[np.r_[0:2499, 0:2450]], ids[np.r_[1:2500, 50:2500]]  # a scrambled grid
    outcome = minespark("pagerank", saved(src=src, dst=dst), "--undirected", "--task-bytes", 40_000)
    assert distance(ranks(outcome), true_ranks(digraph(src, dst, undirected=True))) < 1e-8
    assert outcome.stages("hold stripes")
    assert outcome.record["metrics"]["rounds"] < 40  # power steps need 126 for the same bound
    assert not Counter(held_by_spark(context)) - Counter(before)


def test_a_hubs_links_are_spread_over_the_stripes(minespark, saved):
    leaves = np.arange(1, 8001)
    src, dst = np.r_[leaves, np.full(3000, 5), 0], np.r_[0 * leaves, np.zeros(3000, int), 7]
    outcome = minespark("pagerank", saved(src=src, dst=dst), *STRIPED)
    assert distance(ranks(outcome), true_ranks(digraph(src, dst))) < 1e-8
    assert outcome.stages("route links")[0]["max_reducer_size"] < len(leaves) / 3


@pytest.mark.parametrize("steps", [0, 3])
def test_iterations_are_plain_power_steps(minespark, saved, steps):
    src, dst = tangle(2, 400, hub=4000)
    graph = digraph(src, dst)
    vector = np.linalg.matrix_power(nx.google_matrix(graph, 0.9), steps).mean(axis=0)
    options = "--iterations", steps, "--damping", 0.9
    outcome = minespark("pagerank", saved(src=src, dst=dst), *options, *STRIPED)
    assert distance(ranks(outcome), dict(zip(graph, vector, strict=True))) < 1e-13


@pytest.mark.usefixtures("as_on_a_cluster")
def test_500_rounds_neither_overflow_the_stack_nor_leak(minespark, saved, monkeypatch, context):
    wait, held = Run._wait, []

    def watched(run, *arguments):
        held.append(len(context._jsc.getPersistentRDDs()) + len(run.work.listing()))
        return wait(run, *arguments)

    monkeypatch.setattr(Run, "_wait", watched)
    before = held_by_spark(context)
    outcome = minespark("pagerank", saved("a b\n"), "--iterations", 500)
    assert ranks(outcome)["a"] == pytest.approx(0.350877, abs=1e-6)
    assert len(outcome.stages("sweep stripes")) == 500
    assert max(held[400:]) <= max(held[:20])
    assert not Counter(held_by_spark(context)) - Counter(before)


def test_a_tolerance_out_of_reach_fails(minespark, saved):
    src, dst = tangle(3)
    outcome = minespark("pagerank", saved(src=src, dst=dst), *STRIPED, "--max-rounds", 2, code=2)
    assert "After 2 rounds the ranks may still be" in outcome.err


def test_vertices_add_isolated_nodes_and_attributes_and_loops_can_be_dropped(minespark, saved):
    edges = saved("src,dst\n1,2\n1,2\n2,2\n3,3\n2,9\n", "csv")
    vertices = saved("ID;name;PageRank\n1;Ann;old\n2;Bo;old\n007;James;old\n", "csv")
    outcome = minespark("pagerank", edges, "--vertices", vertices, "--drop-self-loops")
    expected = true_ranks(digraph(["1", "2"], ["2", "9"], nodes=["3", "007"]))
    assert distance(ranks(outcome), expected) < 1e-8
    assert outcome.table("ranks").column_names == ["id", "name", "pagerank"]
    names = {"1": "Ann", "2": "Bo", "007": "James", "3": None, "9": None}
    assert outcome.by_id("ranks", "name") == names
    counts = {"input": 8, "edges": 3, "dropped_self_loops": 2, "vertices": 3, "links": 2}
    assert counts.items() <= outcome.counts.items()
    twice = minespark("pagerank", edges, "--vertices", saved("id,age\n1,3\n1,4\n", "csv"), code=2)
    assert "several rows for the id 1" in twice.err


def test_topics_are_solved_together_and_blend_into_a_reruns_ranks(minespark, saved):
    src, dst = (ids.astype(str) for ids in tangle(4, 1200, 3000, hub=1500))
    graph = digraph(src, dst)
    nodes = list(graph)
    sets = {"arts": nodes[:40], "maths": nodes[30:33], "zoo": nodes[-300:]}
    rows = [f"{node}\t{topic}" for topic, members in sets.items() for node in members]
    teleport = saved("\n".join(["# article, category", *rows, rows[0], "absent\tzoo"]), "tsv")
    edges = saved(a=src, b=dst)
    outcome = minespark("pagerank", edges, "--teleport", teleport, "--task-bytes", 60_000)
    for topic, members in sets.items():
        expected = true_ranks(graph, personalization=dict.fromkeys(members, 1))
        assert distance(ranks(outcome, topic), expected) < 1e-8
    assert outcome.counts["unknown_seeds"] == 1
    assert {topic["batch"] for topic in outcome.record["metrics"]["topics"].values()} == {0, 1}

    blended = minespark("blend", outcome.folder, "--topic", "maths=3", "--topic", "zoo=1")
    mix = Counter(dict.fromkeys(sets["maths"], 3 / 3)) + Counter(
        dict.fromkeys(sets["zoo"], 1 / 300)
    )
    assert distance(ranks(blended), true_ranks(graph, personalization=mix)) < 1e-8
    assert [stage["name"] for stage in blended.record["cost"]["stages"]] == ["blend"]
    assert "no topic 'art'" in minespark("blend", outcome.folder, "--topic", "art=1", code=2).err


def test_personalised_ranks_and_a_set_outside_the_graph(minespark, saved):
    edges, graph = saved("1 2\n2 3\n3 1\n3 4\n5 1\n"), digraph([1, 2, 3, 3, 5], [2, 3, 1, 4, 1])
    outcome = minespark("pagerank", edges, "--personalize", 2, "--personalize", 4)
    for node in (2, 4):
        assert (
            distance(ranks(outcome, str(node)), true_ranks(graph, personalization={node: 1})) < 1e-8
        )
    assert (
        "No chosen node is in the graph"
        in minespark("pagerank", edges, "--personalize", "x", code=2).err
    )


def test_trustrank_matches_the_textbook_and_exposes_a_spam_farm(minespark, saved):
    # Figure 5.15 of Mining of Massive Datasets, with B and D trusted.
    web = "A B\nA C\nA D\nB A\nB D\nC A\nD B\nD C\n"
    trusted = saved("B\nD\n")
    outcome = minespark("trustrank", saved(web), "--trusted", trusted, "--damping", 0.8)
    expected = {"A": 54 / 210, "B": 59 / 210, "C": 38 / 210, "D": 59 / 210}
    assert distance(outcome.by_id("ranks", "trustrank"), expected) < 1e-8

    pages = [f"farm{number}" for number in range(60)]
    links = web + "C target\n" + "".join(f"target {page}\n{page} target\n" for page in pages)
    outcome = minespark("trustrank", saved(links), "--trusted", trusted)
    graph = digraph(*zip(*map(str.split, links.splitlines()), strict=True))
    plain, trust = true_ranks(graph), true_ranks(graph, personalization={"B": 1, "D": 1})
    mass = outcome.by_id("ranks", "spam_mass")
    assert mass == pytest.approx({node: 1 - trust[node] / plain[node] for node in graph}, abs=1e-5)
    assert mass["target"] > 0.5 > 0 > mass["A"]


@pytest.mark.parametrize(
    ("stage", "checkpoint"), [("group ids", "edges"), ("sweep stripes", "stripes")]
)
def test_an_interrupted_run_resumes_and_a_finished_one_does_nothing(
    minespark, saved, stop_at, tmp_path, stage, checkpoint
):
    src, dst = tangle(5)
    command = "pagerank", saved(src=src, dst=dst), "--task-bytes", 30_000, "--tol", 1e-3
    stop_at(stage)
    minespark(*command, output=tmp_path / "out", code=130)
    outcome = minespark(*command, output=tmp_path / "out")
    assert outcome.record["resumed_from"] == checkpoint
    assert "read edges" not in outcome.err
    assert distance(ranks(outcome), true_ranks(digraph(src, dst))) < 1e-3
    assert "Nothing to do" in minespark(*command, output=tmp_path / "out").err
    assert "--overwrite" in minespark("triangles", command[1], output=tmp_path / "out", code=2).err


def test_bad_rows_can_be_set_aside(minespark, saved):
    edges = saved("src,dst,weight\na,b,1\na,c,-1\n,b,1\n", "csv")
    options = "--weight-column", "weight", "--on-error", "skip"
    outcome = minespark("pagerank", edges, *options, "--vertices", saved(id=["a", None]))
    assert ranks(outcome) == pytest.approx({"a": 0.350877, "b": 0.649123}, abs=1e-6)
    rejected = [(row["row"], row["record"]) for row in outcome.table("rejected").to_pylist()]
    assert rejected == [(1, b"a,c,-1\n"), (2, b",b,1\n"), (1, None)]
    assert (outcome.counts["input"], outcome.counts["rejected"]) == (5, 3)
