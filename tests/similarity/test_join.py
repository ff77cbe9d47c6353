import gzip
import json
import random

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

import minespark as api
from minespark.hashing.simhash import simhashes
from tests import reference
from tests.corpora import SHARED, needs_shared, words
from tests.points import VECTORS, lists

SCIPY = {"euclidean": "euclidean", "manhattan": "cityblock", "cosine": "cosine"}


def pairs_of(outcome):
    rows = outcome.table("pairs").to_pylist()
    found = {(row["left"], row["right"]): row["score"] for row in rows}
    assert len(found) == len(rows) == outcome.counts["pairs"]
    return found


def check(outcome, truth, recall):
    found = pairs_of(outcome)
    assert found == pytest.approx({pair: truth[pair] for pair in found})
    assert len(found) >= recall * len(truth) > 0
    return len(found) / len(truth)


def vector_pairs(left, right, metric, threshold):
    scores = cdist(left, left if right is None else right, SCIPY[metric])
    scores = 1 - scores if metric == "cosine" else scores
    passing = scores >= threshold if metric == "cosine" else scores <= threshold
    return {
        (i, j): scores[i, j]
        for i, j in np.argwhere(np.triu(passing, 1) if right is None else passing).tolist()
    }


def set_pairs(sets, threshold):
    codes = {}
    columns = [codes.setdefault(item, len(codes)) for each in sets for item in each]
    sizes = np.array(list(map(len, sets)))
    matrix = sparse.csr_array((np.ones(len(columns)), columns, np.cumsum([0, *sizes])))
    shared = sparse.triu(matrix @ matrix.T, 1).tocoo()
    scores = shared.data / (sizes[shared.row] + sizes[shared.col] - shared.data)
    kept = scores >= threshold
    return dict(
        zip(
            zip(shared.row[kept].tolist(), shared.col[kept].tolist(), strict=True),
            scores[kept],
            strict=True,
        )
    )


def families(count=2500, seed=0):
    rng = random.Random(seed)
    parents = [rng.sample(range(5000), 20) for _ in range(count // 3)]
    return [set(rng.sample(rng.choice(parents), rng.randint(12, 20))) for _ in range(count)]


@pytest.mark.parametrize(
    "flags", [("--method", "exact"), ("--method", "lsh"), ("--method", "lsh", "--bits", 2)]
)
def test_sets_agree_with_brute_force_and_empty_ones_are_counted(minespark, saved, flags):
    sets = [set(), *families(), set()]
    source = saved(items=[[*each, *each] for each in sets])
    outcome = minespark("join", source, "--threshold", 0.7, "--task-bytes", 150_000, *flags)
    check(outcome, set_pairs(sets, 0.7), 1 if "exact" in flags else 0.99)
    assert outcome.counts["empty"] == 2


def test_the_stated_recall_is_met_and_the_sample_measures_it(minespark, saved):
    sets = families()
    source = saved("".join(" ".join(map(str, each)) + "\n" for each in sets), "dat")
    outcome = minespark("join", source, "--threshold", 0.7, "--method", "lsh", "--recall", 0.3)
    reached = check(outcome, set_pairs(sets, 0.7), 0.3)
    assert reached < 0.9
    assert outcome.record["metrics"]["recall"] == pytest.approx(reached, abs=0.05)
    assert (
        f"Recall is {outcome.record['metrics']['recall']:.2%}"
        in (outcome.folder / "report.html").read_text()
    )


@pytest.mark.parametrize("method", ["exact", "lsh"])
@pytest.mark.parametrize(
    ("metric", "threshold"), [("cosine", 0.98), ("euclidean", 0.6), ("manhattan", 1.6)]
)
def test_two_tables_of_vectors_agree_with_brute_force(minespark, saved, metric, threshold, method):
    rng = np.random.default_rng(0)
    left = rng.normal(size=(1500, 12)).astype(np.float32)
    right = left[rng.integers(1500, size=900)] + rng.normal(size=(900, 12)) * 0.15
    truth = {
        (i, f"{j:04}"): s for (i, j), s in vector_pairs(left, right, metric, threshold).items()
    }
    tables = saved(v=lists(left)), saved(id=[f"{j:04}" for j in range(900)], v=lists(right))
    flags = (
        "--metric",
        metric,
        "--threshold",
        threshold,
        "--method",
        method,
        "--task-bytes",
        100_000,
    )
    check(minespark("join", *tables, *flags), truth, 1 if method == "exact" else 0.985)


def test_on_a_cluster_and_through_a_dataframe_the_pairs_are_the_same(spark, saved, request):
    frame = pd.DataFrame({"id": range(2500), "items": list(map(list, families()))})
    options = {"threshold": 0.7, "method": "lsh", "recall": 0.5}
    with api.join(frame, **options) as result:
        expected = sorted(result.pairs.collect())
    request.getfixturevalue("as_on_a_cluster")
    with api.join(spark.createDataFrame(frame[::-1]), task_bytes=200_000, **options) as result:
        assert sorted(result.pairs.collect()) == expected
        assert "send items" in [stage.name for stage in result.cost.stages]


def test_texts_short_blank_and_bad(minespark, saved):
    text = " ".join(words(random.Random(0), 60))
    rows = [
        ("a", text),
        ("b", "Hi there"),
        ("c", ""),
        ("d", text.upper() + " end"),
        ("e", "hi, there!"),
        ("f", " "),
    ]
    lines = "".join(json.dumps({"id": name, "Text": body}) + "\n" for name, body in rows) + "{\n"
    outcome = minespark("join", saved(lines, "jsonl"), "--threshold", 0.5, "--on-error", "skip")
    assert pairs_of(outcome) == {("a", "d"): 56 / 57, ("b", "e"): 1}
    assert (outcome.counts["empty"], outcome.counts["rejected"]) == (2, 1)
    assert outcome.record["metrics"]["method"] == "the exact join"
    table = saved(pd.DataFrame(rows, columns=["id", "body"]).to_csv(sep=";", index=False), "csv")
    assert pairs_of(
        minespark("join", table, "--threshold", 0.5, "--text-column", "body")
    ) == pairs_of(outcome)


@pytest.mark.parametrize("rows", [[[0, 0]], [[0, 0], [0, 0], [1, 2]]])
def test_zero_vectors_match_nothing(minespark, saved, rows):
    outcome = minespark("join", saved(v=rows), "--metric", "cosine", "--threshold", -1)
    assert (pairs_of(outcome), outcome.counts["empty"]) == ({}, rows.count([0, 0]))


@pytest.mark.parametrize("method", ["exact", "lsh"])
def test_the_hamming_search_is_exact(minespark, saved, method):
    rng = np.random.default_rng(0)
    prints = rng.integers(-(2**63), 2**63, 300).repeat(5)
    prints ^= np.bitwise_or.reduce(1 << rng.integers(64, size=(2, 1500)))
    bits = np.bitwise_count(prints.view(np.uint64)[:, None] ^ prints.view(np.uint64))
    truth = {(i, j): bits[i, j] for i, j in np.argwhere(np.triu(bits <= 3, 1)).tolist()}
    flags = "--metric", "hamming", "--threshold", 3, "--method", method
    check(minespark("join", saved(fingerprint=prints), *flags), truth, 1)


@pytest.mark.parametrize("budget", [1 << 26, 8000])
def test_dedup_by_simhash_removes_what_brute_force_does(dedup, saved, budget):
    rng = random.Random(0)
    parents = [words(rng, 300) for _ in range(4)]
    texts = [" ".join(rng.choice(parents) + words(rng, rng.randint(1, 12))) for _ in range(80)]
    sets = [np.array(list(api.shingles(text)), np.uint64) for text in texts]
    prints, expected = [int(simhashes(s, np.array([0, len(s)]), 1)[0]) for s in sets], {}
    for row, own in enumerate(prints):
        near = [(e, (own ^ prints[e]).bit_count()) for e in range(row) if e not in expected]
        if matches := [(e, 1 - bits / 64) for e, bits in near if bits <= 3]:
            expected[row] = matches[0]
    outcome = dedup(saved(body=texts), "--method", "simhash", "--task-bytes", budget)
    assert {r["row"]: (r["duplicate_of_row"], r["similarity"]) for r in outcome.removed} == expected
    assert 20 < len(expected) < 76


def test_a_result_that_would_explode_is_refused_with_its_size(minespark, saved):
    outcome = minespark(
        "join",
        saved(items=[[1, 2]] * 40_000 + [[n] for n in range(9, 40_009)]),
        "--threshold",
        0.9,
        code=2,
    )
    size = int(outcome.err.split("would have about ")[1].split()[0].replace(",", ""))
    assert size == pytest.approx(40_000**2 / 2, rel=0.25)
    assert "verify" not in outcome.err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--threshold", 80], "threshold must be from"),
        (["--threshold", 0.5, "--text-column", "body"], "no column 'body'"),
        (["--threshold", 9, "--metric", "euclidean", "--max-pairs", 2], "about 3 pairs"),
        (
            ["--threshold", 9, "--metric", "euclidean", "--recall", 1, "--method", "lsh"],
            "No banding",
        ),
    ],
)
def test_mistakes_are_one_message(minespark, saved, flags, message):
    assert message in minespark("join", saved(v=[[1], [2], [3]]), *flags, code=2).err


@needs_shared
def test_every_plagiarised_article_is_found_and_no_other(minespark):
    source = SHARED / "data/text/articles_2500.jsonl.gz"
    truth = {
        frozenset(line.split())
        for line in source.with_name("articles_2500.truth").read_text().splitlines()
    }
    for method in ("auto", "lsh"):
        found = pairs_of(minespark("join", source, "--threshold", 0.8, "--method", method))
        assert set(map(frozenset, found)) == truth
    assert len(truth) == 20


@needs_shared
def test_recall_on_real_texts_and_baskets(minespark, saved):
    with gzip.open(SHARED / "data/text/reuters21578.jsonl.gz") as file:
        texts = [json.loads(line)["text"] for line in file][:3000]
    texts = [text for text in texts if len(reference.tokens(text or "")) >= 5]
    outcome = minespark("join", saved(Text=texts), "--threshold", 0.5, "--method", "lsh")
    check(outcome, set_pairs(list(map(reference.shingles, texts)), 0.5), 0.99)
    lines = (SHARED / "data/baskets/groceries.csv").read_text().splitlines()[:4000]
    baskets = [{item.strip() for item in line.split(",")} for line in lines]
    outcome = minespark(
        "join", saved("\n".join(lines), "csv"), "--threshold", 0.6, "--method", "lsh"
    )
    check(outcome, set_pairs(baskets, 0.6), 0.99)


@needs_shared
@pytest.mark.parametrize(
    ("metric", "threshold"), [("cosine", 0.96), ("euclidean", 150), ("manhattan", 1000)]
)
def test_recall_on_sift(minespark, metric, threshold):
    points = np.loadtxt(VECTORS / "sift_5k.tsv.gz")[:, :128]
    flags = "--columns", "1-128", "--metric", metric, "--threshold", threshold, "--method", "lsh"
    check(
        minespark("join", VECTORS / "sift_5k.tsv.gz", *flags),
        vector_pairs(points, None, metric, threshold),
        0.985,
    )
