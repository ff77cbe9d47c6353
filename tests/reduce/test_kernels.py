import numpy as np
import pytest
from scipy import sparse
from scipy.linalg import svdvals
from scipy.spatial.distance import pdist

from minespark.reduce import krylov
from minespark.reduce.krylov import Goal, iteratively
from minespark.reduce.products import add_transposed, sparse_product
from minespark.reduce.signs import bands_for, jl_dimensions, project
from tests.points import fading


def solve(matrix, rank=None, energy=0.9, tol=1e-4, passes=40):
    centred, shift = matrix - matrix.mean(axis=0), matrix.mean(axis=0) * len(matrix) ** 0.5
    goal = Goal(rank, energy, np.square(matrix).sum(), min(matrix.shape))
    return iteratively(lambda block: centred.T @ (centred @ block), shift, goal, tol, passes, 0)


MATRICES = {
    "fading": fading(500, 400),
    "nearly flat": fading(500, 400, power=0.1),
    "far from the origin": fading(500, 400) + 1e6,
    "of rank 3": fading(500, 3) @ np.random.default_rng(0).normal(size=(3, 400)),
    "short": fading(12, 400),
    "with equal values": np.r_[np.eye(400), -np.eye(400)],
}


@pytest.mark.parametrize("name", MATRICES)
def test_krylov_agrees_with_scipy_in_a_few_passes(name):
    matrix = MATRICES[name]
    values, vectors, passes, converged = solve(matrix, 10)
    truth = svdvals(matrix)[:10]
    assert values[:10] == pytest.approx(truth, rel=3e-4, abs=1e-6 * truth[1])
    assert np.linalg.norm(matrix @ vectors.T, axis=0) == pytest.approx(
        truth, rel=3e-4, abs=1e-6 * truth[1]
    )
    assert vectors @ vectors.T == pytest.approx(np.eye(10), abs=1e-8)
    assert converged
    assert passes <= (12 if "flat" in name else 6)


@pytest.mark.parametrize(
    ("name", "energy"), [("fading", 0.995), ("with equal values", 0.5), ("of rank 3", 1)]
)
def test_the_rank_is_the_least_that_keeps_the_energy(name, energy):
    shares = np.cumsum(np.square(svdvals(MATRICES[name]))) / np.square(MATRICES[name]).sum()
    assert (
        len(solve(MATRICES[name], energy=energy).vectors)
        == np.searchsorted(shares, energy - 1e-9) + 1
    )


def test_a_space_that_restarts_for_lack_of_room_still_converges(monkeypatch):
    monkeypatch.setattr(krylov, "BASIS_VALUES", 0)
    matrix = fading(500, 400, power=0.3) + 5
    assert solve(matrix, 10, tol=1e-6).values[:10] == pytest.approx(svdvals(matrix)[:10], rel=1e-4)


def test_too_few_passes_are_reported():
    assert solve(MATRICES["nearly flat"], 10, passes=3)[2:] == (3, False)


def test_sparse_products_are_scipys():
    rows, random = (
        sparse.random_array((60, 40), density=0.05, rng=0).tocsr(),
        np.random.default_rng(0),
    )
    basis, shift, result = random.normal(size=(40, 7)), random.normal(size=7), np.ones((40, 7))
    factors = sparse_product(rows, basis, shift)
    add_transposed(rows, factors, result)
    assert factors == pytest.approx(rows @ basis - shift)
    assert result == pytest.approx(1 + rows.T @ factors)


@pytest.mark.parametrize("banded", [False, True])
@pytest.mark.parametrize("points", [np.eye(300, 2500), fading(300, 300)], ids=["one-hot", "dense"])
def test_a_projection_of_the_bounds_size_keeps_every_distance(points, banded):
    dimensions = jl_dimensions(300, 0.25)
    bands = banded * bands_for(300, dimensions)
    reduced = project(points, dimensions, bands, 1)
    ratios = pdist(reduced, "sqeuclidean") / pdist(points, "sqeuclidean")
    assert 0.02 < np.abs(ratios - 1).max() <= 0.25
    assert np.allclose(
        project(sparse.csr_array(points[:9]), dimensions, bands, 1), reduced[:9], atol=1e-5
    )
    assert not np.allclose(project(points, dimensions, bands, 2), reduced)
