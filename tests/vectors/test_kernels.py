import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from minespark.vectors.directions import unit
from minespark.vectors.fingerprints import chances, fingerprints
from minespark.vectors.moments import Moments
from minespark.vectors.nearest import Finder
from tests.points import squares


@settings(max_examples=150)
@given(
    seed=st.integers(0, 10**6),
    count=st.integers(1, 40),
    width=st.sampled_from([1, 2, 7, 64]),
    origin=st.sampled_from([0, 1e9]),
    apart=st.sampled_from([0, 1e3, 1e8]),
    scale=st.sampled_from([1, 1e-40, 1e40]),
)
def test_the_nearest_centre_is_exact_at_any_place_and_scale(
    seed, count, width, origin, apart, scale
):
    random = np.random.default_rng(seed)
    towns = origin + apart * random.normal(size=(3, width))
    centers, points = (
        scale * (towns[random.integers(3, size=n)] + random.normal(size=(n, width)))
        for n in (count, 300)
    )
    labels, clearances = np.empty(300, np.int32), np.empty(300)
    Finder(centers).search(points, np.arange(300), labels, clearances)
    truth = squares(points, centers)
    assert np.array_equal(labels, truth.argmin(axis=1))
    assert count == 1 or (clearances <= np.sqrt(np.sort(truth)[:, 1])).all()
    assert count == 1 or apart or (clearances > 0).mean() > 0.9


def test_ties_go_to_the_first_centre_and_huge_points_to_the_nearest():
    finder = Finder(np.array([[0.0], [2], [2], [4]]) * 1e-20)
    assert finder.nearest(np.array([[1e-20], [2e-20], [1e-6], [-1e30]])).tolist() == [0, 1, 3, 0]


@pytest.mark.parametrize("origin", [0, 1e9])
def test_moments_of_parts_merge_into_those_of_the_whole(origin):
    random = np.random.default_rng(0)
    offsets, weights = random.integers(-9, 9, (500, 4)), random.integers(0, 4, 500).astype(float)
    parts = Moments.of(origin + offsets.astype(float), weights, np.arange(500) % 7, 8)
    total, mean, scatter = (part[0] for part in parts.whole())
    expected = np.average(offsets, 0, weights)
    assert total == weights.sum()
    assert mean - origin == pytest.approx(expected, abs=1e-6)
    assert scatter == pytest.approx(weights @ np.square(offsets - expected), rel=1e-7)


def test_sparse_rows_have_the_moments_and_keys_of_dense_ones():
    rows, weights = sparse.random_array((200, 30), density=0.2, rng=1).tocsr(), np.arange(200.0)
    for ours, theirs in zip(
        *(Moments.of_all(r, weights) for r in (rows, rows.toarray())), strict=True
    ):
        assert ours == pytest.approx(theirs)
    assert np.array_equal(fingerprints(rows, weights), fingerprints(rows.toarray(), weights))


def test_keys_tell_small_integers_apart_and_give_even_draws():
    grid = np.stack(np.meshgrid(*[np.arange(-20.0, 20)] * 3), -1).reshape(-1, 3)
    keys = fingerprints(grid, np.ones(len(grid)))
    assert len(set(keys)) == len(grid)
    assert np.array_equal(keys, fingerprints(grid.astype(np.float32), np.ones(len(grid))))
    first, second = chances(keys, 1, 0), chances(keys, 1, 1)
    assert np.abs(np.histogram(first, 10, (0, 1))[0] / len(grid) - 0.1).max() < 0.005
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.02


def test_multiples_of_a_vector_have_exactly_one_direction():
    directions = unit(np.outer([1, 3, 7, 2.0**300, 0], [1, 2, 5]))
    assert (directions[:4] == directions[0]).all()
    assert np.linalg.norm(directions, axis=1) == pytest.approx([1, 1, 1, 1, 0])
