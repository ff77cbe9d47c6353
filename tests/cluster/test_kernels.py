from collections import Counter
from itertools import product

import numpy as np
import pytest
from scipy.cluster.hierarchy import fcluster, linkage
from sklearn.metrics import adjusted_rand_score, silhouette_score

from minespark.cluster.hierarchy import merge_sample
from minespark.cluster.lloyd import Round
from minespark.cluster.search import Search
from minespark.cluster.silhouette import silhouette
from minespark.cluster.summaries import Summaries, threshold
from minespark.cluster.ward import ward
from minespark.vectors.directions import unit
from minespark.vectors.moments import Moments
from minespark.vectors.nearest import Finder
from tests.points import blobs, cost, squares

LINE = np.array([[0.0], [1], [10], [11], [20], [21]])


def search(points, seed=0, weights=None, work=1e7):
    return Search(points, np.ones(len(points)) if weights is None else weights, False, seed, work)


@pytest.mark.parametrize("origin", [0, 1e9])
def test_three_pairs_cost_one_and_a_half_for_every_seed(origin):
    assert {search(LINE + origin, seed).best(3).cost for seed in range(60)} == {1.5}


@pytest.mark.parametrize("seed", range(12))
def test_the_search_finds_the_optimum_that_brute_force_does(seed):
    random = np.random.default_rng(seed)
    points, weights = random.normal(size=(8, 2)), random.uniform(0.1, 5, 8)
    members = np.eye(3)[list(product(range(3), repeat=8))] * weights[:, None]
    sums, totals = np.einsum("apc,pd->acd", members, points), members.sum(axis=1).clip(1e-9)
    least = weights @ np.square(points).sum(1) - (np.square(sums).sum(2) / totals).sum(1).max()
    found = search(points, seed, weights, 1e8)
    assert found.polished(found.best(3), 1e7).cost == pytest.approx(least)


def test_seeds_in_batches_follow_the_law_of_k_means_plus_plus():
    points, weights = np.array([[0.0], [1], [3], [7]]), np.array([4.0, 1, 2, 1])

    def chance(order):
        result, left = 1.0, weights
        for turn, row in enumerate(order, 1):
            result *= left[row] / left.sum()
            left = weights * squares(points, points[list(order[:turn])]).min(axis=1)
        return result

    drawing = search(points, weights=weights)
    seen = Counter(tuple(drawing.seeds(3).ravel()) for _ in range(3000))
    for order in product(range(4), repeat=3):
        assert seen[tuple(points[list(order), 0])] / 3000 == pytest.approx(chance(order), abs=0.02)


@pytest.mark.parametrize("spherical", [False, True])
def test_bounds_skip_searches_but_change_no_label_and_no_round_raises_the_cost(spherical):
    points = blobs(2000, 4, 12, spread=3)[0]
    points, weights = unit(points) if spherical else points, np.ones(2000)
    centers, before, costs, searched = points[:12], None, [], []
    labels, clearances = np.empty(2000, np.int32), np.empty(2000)
    for _ in range(25):
        step = Round(centers, before)
        step.assign(points, weights, labels, clearances)
        assert np.array_equal(labels, squares(points, centers).argmin(axis=1))
        assert step.tally.cost == pytest.approx(cost(points, centers))
        costs.append(step.tally.cost)
        searched.append(step.searched)
        before, centers = centers, step.tally.moved(centers, spherical, before)[0]
    assert (np.diff(costs) <= 1e-9).all()
    assert sum(searched) < 25 * 2000 / 2


def test_an_empty_cluster_restarts_at_the_farthest_point():
    step = Round(centers := np.array([[1.0], [500]]))
    step.assign(LINE, np.ones(6), np.empty(6, np.int32), np.empty(6))
    assert step.tally.moved(centers, False)[0].tolist() == [[10.5], [21]]


@pytest.mark.parametrize("count", [1, 4, 37])
def test_wards_rule_agrees_with_scipy(count):
    points = np.random.default_rng(count).normal(size=(150, 6))
    expected = fcluster(linkage(points, "ward"), count, "maxclust")
    assert adjusted_rand_score(expected, ward(points, np.ones(150), count)) == 1


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_the_silhouette_agrees_with_scikit_learn(metric):
    points, labels = blobs(400, spread=2)
    labels[0] = 99
    given = unit(points) if metric == "cosine" else points
    expected = silhouette_score(points, labels, metric=metric)
    assert silhouette(given, np.ones(400), labels, metric == "cosine") == pytest.approx(expected)


@pytest.mark.parametrize(("scattered", "shrink", "method"), [(99, 0, "single"), (1, 1, "centroid")])
def test_cure_at_its_extremes_is_scipys_single_or_centroid_linkage(scattered, shrink, method):
    points = np.unique(np.random.default_rng(3).normal(size=(80, 2)), axis=0)
    groups = {row: [row] for row in range(80)}
    for number, (a, b) in enumerate(linkage(points, method)[:75, :2].astype(int), 80):
        groups[number] = groups.pop(a) + groups.pop(b)
    forest = merge_sample(points, 5, scattered, shrink, outliers=False)
    expected = sorted(points[rows].mean(axis=0).tolist() for rows in groups.values())
    assert sorted(forest.means[forest.sizes > 0].tolist()) == pytest.approx(np.array(expected))


def test_cure_tells_long_strips_apart_through_noise():
    random = np.random.default_rng(0)
    labels = np.arange(900) % 3
    strips = np.c_[random.uniform(0, 10, 900), 2 * labels + random.uniform(0, 0.5, 900)]
    forest = merge_sample(np.r_[strips, random.uniform(-8, 18, (25, 2))], 3, 100, 0.15, True)
    standing = forest.owners >= 0
    found = forest.owners[standing][Finder(forest.shrunk[standing]).nearest(strips)]
    assert adjusted_rand_score(labels, found) == 1


def test_bfrs_threshold_is_the_chi_squared_quantile():
    assert threshold(0.95, 2) == pytest.approx(5.991, abs=1e-3)


def test_bfrs_summaries_lose_nothing_and_leave_an_outlier_alone():
    points = np.r_[blobs(20_000)[0], [[1e4] * 5]] + 1e9
    merged, discarded = Summaries(5, 30, threshold(0.95, 5), 0), 0
    for part in np.array_split(points, 3):
        summaries = Summaries(5, 30, threshold(0.95, 5), 0)
        summaries.add(part, np.ones(len(part)))
        merged.absorb(summaries.finished())
        discarded += summaries.discarded
    assert (len(merged.counts), merged.counts.sum(), merged.counts.min()) == (30, 20_001, 1)
    assert 0.6 < discarded / 20_000 < 0.97
    whole = Moments.of_all(points, np.ones(len(points)))
    assert merged.moments.whole().scatters == pytest.approx(whole.scatters)
