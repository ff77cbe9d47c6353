import sys

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import minespark as api
from tests.corpora import needs_shared
from tests.points import VECTORS, blobs, lists

POINTS = blobs(8400, 15, 30, spread=1.5)[0].astype(np.float32)
BASE, QUERIES = POINTS[:8000], POINTS[8000:]


def truth_of(queries, base, metric):
    return -queries.astype(float) @ base.T if metric == "dot" else cdist(queries, base, metric)


def recall_of(outcome, truth, k, first=0):
    """Every distance is exact, and every query has k neighbours in order."""
    rows = outcome.table("neighbors").sort_by([("query", "ascending"), ("rank", "ascending")])
    found, distances = (
        rows[name].to_numpy().reshape(len(truth), k) for name in ("neighbor", "distance")
    )
    assert distances == pytest.approx(np.take_along_axis(truth, found - first, 1), abs=1e-9)
    assert (np.diff(distances) >= 0).all()
    assert (np.diff(np.sort(found)) > 0).all()
    return np.mean(distances <= np.sort(truth)[:, k - 1 : k] + 1e-9)


@pytest.mark.parametrize(
    ("method", "metric"),
    [
        ("exact", "euclidean"),
        ("exact", "dot"),
        ("hnsw", "cosine"),
        ("ivfpq", "euclidean"),
        ("ivfpq", "dot"),
        ("rabitq", "euclidean"),
    ],
)
def test_each_method_reaches_its_recall_and_is_the_same_when_reopened(
    minespark, saved, method, metric
):
    queries, truth = saved(v=lists(QUERIES)), truth_of(QUERIES, BASE, metric)
    flags = "--queries", queries, "-k", 5, "--task-bytes", 40_000, "--recall", 0.9
    built = minespark(
        "neighbors", saved(v=lists(BASE)), *flags, "--method", method, "--metric", metric
    )
    recall = recall_of(built, truth, 5)
    assert recall == 1 if method == "exact" else 0.9 <= recall < 1
    assert built.record["metrics"]["recall"] == pytest.approx(recall)
    assert (built.counts["shards"], built.record["metrics"]["method"]) == (2, method)
    assert (
        minespark("neighbors", built.folder, *flags)
        .table("neighbors")
        .equals(built.table("neighbors"))
    )
    ids, distances = api.load_index(built.folder).search(QUERIES, 5)
    assert ids.ravel().tolist() == built.table("neighbors")["neighbor"].to_pylist()
    assert distances.ravel() == pytest.approx(built.table("neighbors")["distance"].to_numpy())
    if method != "exact" and sys.platform == "linux":
        (index := api.load_index(built.folder)).search(QUERIES[0])
        with open("/proc/self/maps") as maps:
            assert index.files[0].faiss.path in maps.read()


@pytest.mark.parametrize("method", ["hnsw", "ivfpq"])
@pytest.mark.parametrize(("where", "passing"), [("Group=7", [7]), ("group<80", range(80))])
def test_a_filter_keeps_the_recall_however_few_rows_pass(minespark, saved, method, where, passing):
    groups, truth = np.arange(8000) % 100, truth_of(QUERIES, BASE, "euclidean")
    truth[:, ~np.isin(groups, passing)] = np.inf
    base = saved(**{f"x{at}": axis for at, axis in enumerate(BASE.T)}, group=groups)
    outcome = minespark(
        "neighbors",
        base,
        "--queries",
        saved(v=lists(QUERIES)),
        "--method",
        method,
        "--where",
        where,
    )
    assert recall_of(outcome, truth, 10) >= 0.95
    ids, distances = api.load_index(outcome.folder).search(QUERIES, where=where)
    assert np.isin(groups[ids], passing).all()
    assert np.mean(distances <= np.sort(truth)[:, 9:10] + 1e-9) >= 0.95


def test_without_queries_each_row_gets_the_others(context):
    points = np.array([[1, 0], [2, 0], [0, 0], [0, 3.0]])
    with api.neighbors(points, k=5, metric="cosine") as result:
        assert [tuple(row) for row in result.neighbors.collect()] == [
            (0, 1, 0, 1), (0, 3, 1, 2), (1, 0, 0, 1), (1, 3, 1, 2), (3, 0, 1, 1), (3, 1, 1, 2),
        ]  # fmt: skip
        assert result.counts["empty"] == 1
        ids, distances = result.index.search([[0, 1], [0, 0]], 4)
        assert ids.tolist() == [[3, 0, 1, None], [None] * 4]
        assert distances[0].tolist() == [0, 1, 1, np.inf]
        with pytest.raises(api.MinesparkError, match="no column 'a' to filter by"):
            result.index.search([1, 1], where="a=1")


def test_mistakes_are_one_message(minespark, saved, monkeypatch):
    base, other = saved(v=[[1, 2], [3, 4]]), saved(v=[[1]])
    built = minespark("neighbors", base, "-k", 0).folder
    cases = {
        "the base's have 2": [built, "--queries", other],
        "pass --queries": [built],
        "built for euclidean": [built, "--queries", base, "--metric", "dot"],
        "not a condition": [base, "--where", "lang"],
        "no column 'lang'": [base, "--where", "lang=en"],
        "minespark[faiss]": [base, "--method", "hnsw"],
    }
    monkeypatch.setitem(sys.modules, "faiss", None)
    for message, arguments in cases.items():
        assert message in minespark("neighbors", *arguments, code=2).err
    (built / "index/shard-00000.arrow").write_bytes(b"short")
    assert "is damaged" in minespark("neighbors", built, "--queries", base, code=2).err


def test_a_recommender_retrieves_nearly_its_exact_best_through_an_index(minespark, saved):
    random = np.random.default_rng(0)
    users = random.integers(3000, size=30_000)
    items = (users % 8 * 300 + random.integers(500, size=30_000)) % 2400
    exact = minespark(
        "als", saved(user=users, item=items), "--implicit", "--rank", 16, "--iterations", 2
    )
    indexed = minespark("recommend", exact.folder, "--recall", 0.8)
    expected, found = (
        {
            (row["user"], row["item"]): row["score"]
            for row in each.table("recommendations").to_pylist()
        }
        for each in (exact, indexed)
    )
    assert len(found) == len(expected)
    assert not set(found) & set(zip(users, items, strict=True))
    assert len(both := set(found) & set(expected)) >= 0.8 * len(found)
    assert 0.8 <= indexed.record["metrics"]["recall"] < 1
    assert [found[pair] for pair in both] == pytest.approx(
        [expected[pair] for pair in both], abs=1e-5
    )


@needs_shared
@pytest.mark.parametrize("method", ["hnsw", "ivfpq", "rabitq"])
def test_recall_on_sift(minespark, method):
    base, queries = VECTORS / "sift_5k.tsv.gz", VECTORS / "siftsmall_query.fvecs"
    truth = cdist(np.fromfile(queries, "f4").reshape(100, 129)[:, 1:], np.loadtxt(base)[:, :128])
    outcome = minespark(
        "neighbors", base, "--id-column", 129, "--queries", queries, "--method", method
    )
    assert recall_of(outcome, truth, 10, first=100_001) >= 0.95
