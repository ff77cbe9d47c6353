"""Coresets, BFR and CURE."""

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

import minespark as api
from tests.points import blobs, centers_of, column, cost, lists


def lopsided(seed):
    """Wide clusters, a heap of copies, and a few points that cost as much as all the others."""
    points = blobs(15_000, spread=5, seed=seed)[0]
    points[:5000], points[5000:5005] = 3, points[5000:5005] + 300
    return points


def worst_error(coreset, points):
    random, errors = np.random.default_rng(0), []
    for trial in range(60):
        size = (random.integers(1, coreset.k + 1), 5)
        centers = (
            points[random.choice(len(points), size[0])]
            + random.normal(size=size) * (trial % 3) ** 6
        )
        errors.append(abs(coreset.cost(centers) / cost(points, centers) - 1))
    return max(errors)


@pytest.fixture(scope="module")
def coresets(context):
    made = []
    for seed in (1, 2):
        with api.coreset(lopsided(seed), k=8, size=1500) as result:
            made.append(result.model)
    return made


def test_a_coreset_holds_its_stated_error_for_random_centres(coresets):
    for seed, coreset in enumerate(coresets, 1):
        assert len(coreset.points) < 1700
        assert coreset.weights.sum() == pytest.approx(15_000)
        assert coreset.error / 30 < worst_error(coreset, lopsided(seed)) <= coreset.error < 0.1


def test_coresets_merge_and_shrink_within_a_larger_error(coresets, context):
    points, (first, second) = np.r_[lopsided(1), lopsided(2)], coresets
    united, small = first.merge(second), first.merge(second, size=800)
    assert worst_error(united, points) <= united.error == max(first.error, second.error)
    assert worst_error(small, points) <= small.error
    assert (len(small.points) < 900, small.error > united.error) == (True, True)
    with (
        api.coreset([1, 2, 3], k=8) as other,
        pytest.raises(api.MinesparkError, match="width 5 and 1"),
    ):
        first.merge(other.model)


def test_k_means_of_a_coresets_table_is_nearly_that_of_all(minespark, saved):
    points = lopsided(3)
    source = saved(v=lists(points))
    small = minespark("coreset", source, "-k", 8, "--size", 1500)
    centers = centers_of(minespark("kmeans", small.folder / "coreset", "-k", 8))
    assert (
        cost(points, centers)
        < 1.02 * minespark("kmeans", source, "-k", 8).record["metrics"]["cost"]
    )
    assert "not applied" in minespark("apply", small.folder, source, code=2).err


def test_bfr_reads_sorted_files_once_and_merges_their_summaries(minespark, saved):
    points, labels = blobs(30_000, count=12, spread=8)
    order = np.argsort(labels)
    files = [saved(v=lists(part)) for part in np.array_split(points[order] + 1e9, 10)]
    outcome = minespark("bfr", *files, "-k", 12, "--no-apply", "--task-bytes", 1024)
    stages, metrics = outcome.record["cost"]["stages"], outcome.record["metrics"]
    assert [stage["records_in"] for stage in stages if stage["records_in"] > 1000] == [30_000]
    assert outcome.stages("combine")
    truth = np.array([points[labels == label].mean(axis=0) for label in range(12)])
    assert metrics["cost"] == pytest.approx(cost(points, truth), rel=0.005)
    assert cost(points, centers_of(outcome) - 1e9) == pytest.approx(metrics["cost"], rel=0.005)
    assert column(outcome.table("centers"), "variance") == pytest.approx(np.ones((12, 5)), abs=0.15)
    assert sum(metrics["sets"].values()) == 30_000


def test_cure_finds_rings_in_a_sample_and_assigns_all_rows(minespark, saved):
    random = np.random.default_rng(0)
    labels, angles = np.arange(9000) % 2, random.uniform(0, 7, 9000)
    radii = 1 + 5 * labels + random.uniform(0, 0.3, 9000)
    source = saved(x=radii * np.cos(angles), y=radii * np.sin(angles))
    outcome = minespark("cure", source, "-k", 2, "--sample-size", 800, "--shrink", 0.1)
    assert adjusted_rand_score(labels, column(outcome.table("assignments"), "cluster")) == 1
    assert column(outcome.table("centers"), "size").tolist() == [4500, 4500]
    assert 700 < outcome.record["metrics"]["sampled"] < 900
    shrunk = np.linalg.norm(column(outcome.table("representatives"), "point"), axis=1)
    assert 5.2 < shrunk.max() < 5.8
