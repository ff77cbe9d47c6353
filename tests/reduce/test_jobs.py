import numpy as np
import pyarrow.parquet as pq
import pytest
from scipy import sparse
from scipy.linalg import svdvals
from scipy.spatial.distance import pdist
from sklearn.decomposition import PCA

import minespark as api
from minespark.vectors.transforming import as_source
from tests.corpora import needs_shared
from tests.points import VECTORS, column, fading, lists


def counts(rows=900, width=1500):
    random = np.random.default_rng(0)
    places = np.arange(rows).repeat(20), (width ** random.random(rows * 20)).astype(int)
    return sparse.coo_array((np.ones(rows * 20), places), (rows, width)).tocsr()


def dense(matrix):
    return matrix.toarray() if sparse.issparse(matrix) else matrix.astype(float)


MATRICES = {
    "narrow": fading(3000, 30),
    "float32, far from the origin": (fading(3000, 30) + 1000).astype(np.float32),
    "float32, of a wide range": fading(3000, 30, power=6).astype(np.float32),
    "timestamps": fading(3000, 30) + 1e9,
    "wide": fading(400, 700).astype(np.float32) + 1,
    "sparse": counts(),
}


@pytest.mark.parametrize("command", ["svd", "pca"])
@pytest.mark.parametrize("name", MATRICES)
def test_values_and_rows_agree_with_scipy(minespark, tmp_path, name, command):
    pq.write_table(as_source(MATRICES[name]), source := tmp_path / "in.parquet")
    outcome = minespark(command, source, "--rank", 5, "--task-bytes", 600_000)
    matrix = dense(MATRICES[name])
    matrix = matrix - matrix.mean(axis=0) * (command == "pca")
    values, vectors = (column(outcome.table("components"), n) for n in ("singular_value", "vector"))
    assert values == pytest.approx(svdvals(matrix)[:5], rel=2e-4)
    assert np.linalg.norm(matrix @ vectors.T, axis=0) == pytest.approx(values, rel=2e-4)
    reduced = column(outcome.table("reduced"), "features")
    assert np.abs(reduced - matrix @ vectors.T).max() <= 1e-5 * np.abs(reduced).max()
    passes = len(outcome.stages("multiply"))
    assert passes == outcome.record["metrics"]["passes"] <= (6 if name in ("wide", "sparse") else 2)


def test_pca_by_energy_is_scikit_learns(context):
    matrix = fading(500, 40) + 3
    theirs = PCA(0.97).fit(matrix)
    with api.pca(matrix, energy=0.97) as result:
        model = result.model
    assert model.energy == pytest.approx(theirs.explained_variance_ratio_)
    assert model.components == pytest.approx(theirs.components_)
    restored = theirs.inverse_transform(theirs.transform(matrix))
    assert model.inverse_transform(model.transform(matrix)) == pytest.approx(restored)


def check_cur(outcome, matrix, rank):
    """Returns its error over that of the best matrix of this rank."""
    columns, rows = outcome.table("columns"), outcome.table("rows")
    c, r = column(outcome.table("reduced"), "features"), np.array(rows["features"].to_pylist())
    assert np.array_equal(c, matrix[:, columns["column"].to_numpy()])
    assert np.array_equal(r, matrix[rows["row"].to_numpy()])
    error = np.linalg.norm(matrix - c @ column(columns, "u") @ r)
    best, metrics = np.linalg.norm(svdvals(matrix)[rank:]), outcome.record["metrics"]
    stated = metrics["error"], metrics["svd_error"]
    assert stated == pytest.approx(
        np.array([error, best]) / np.linalg.norm(matrix), rel=1e-3, abs=1e-6
    )
    return error / best


@pytest.mark.parametrize("sampling", ["leverage", "norm"])
@pytest.mark.parametrize("matrix", [fading(2000, 100), counts(600, 900)], ids=["dense", "sparse"])
def test_cur_is_made_of_the_rows_and_columns_that_it_names(minespark, tmp_path, matrix, sampling):
    pq.write_table(as_source(matrix), source := tmp_path / "in.parquet")
    outcome = minespark("cur", source, "--rank", 5, "--sampling", sampling, "--task-bytes", 600_000)
    assert (len(outcome.table("columns")), len(outcome.table("rows"))) == (20, 40)
    assert check_cur(outcome, dense(matrix), 5) <= 1.25


def test_cur_rebuilds_the_textbooks_ratings_of_rank_two(minespark, saved):
    ratings = np.array([[1, 1, 1, 0, 0]] * 4 + [[0, 0, 0, 1, 1]] * 3) * np.c_[[1, 3, 4, 5, 4, 5, 2]]
    films = ["matrix", "alien", "star_wars", "casablanca", "titanic"]
    source = saved(id=list("abcdefg"), **dict(zip(films, ratings.T, strict=True)))
    outcome = minespark("cur", source, "--rank", 2, "--sampling", "norm")
    assert outcome.record["metrics"]["singular_values"] == pytest.approx([153**0.5, 90**0.5])
    assert outcome.table("columns")["name"].to_pylist() == films
    assert column(outcome.table("columns"), "share") == pytest.approx(
        np.array([51, 51, 51, 45, 45]) / 243
    )
    assert column(outcome.table("rows"), "share")[3] == pytest.approx(75 / 243)
    model = api.load_model(outcome.folder)
    assert model.inverse_transform(model.transform(ratings)) == pytest.approx(ratings)


@needs_shared
@pytest.mark.parametrize(
    ("name", "width", "rank"), [("sift_5k.tsv.gz", 128, 10), ("spambase.data.gz", 57, 5)]
)
def test_svd_and_cur_of_real_matrices(minespark, name, width, rank):
    matrix = np.loadtxt(VECTORS / name, delimiter="," if "spam" in name else None)[:, :width]
    outcome = minespark("cur", VECTORS / name, "--columns", f"1-{width}", "--rank", rank)
    assert outcome.record["metrics"]["singular_values"] == pytest.approx(svdvals(matrix)[:rank])
    assert check_cur(outcome, matrix, rank) <= 1.25


def test_a_projection_is_sized_by_the_bound_and_reports_its_distortion(minespark, tmp_path):
    matrix = counts(300, 100_000)
    pq.write_table(as_source(matrix), source := tmp_path / "in.parquet")
    outcome = minespark("random-projection", source, "--epsilon", 0.3)
    reduced, metrics = column(outcome.table("reduced"), "features"), outcome.record["metrics"]
    assert reduced.shape == (300, 634)
    used = matrix[:, np.unique(matrix.indices)].toarray()
    changes = np.abs(pdist(reduced, "sqeuclidean") / pdist(used, "sqeuclidean") - 1)
    assert changes.max() / 3 < metrics["worst_change"] <= changes.max() + 1e-6 <= 0.3
    assert metrics["bands"] > 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["svd", "--rank", 5], "above the 4 values"),
        (["svd", "--rank", 4], "above the 3 rows"),
        (["svd", "--rank", 1, "--energy", 0.5], "not both"),
        (["pca"], "All rows are the same"),
        (["random-projection"], "need 942 dimensions"),
    ],
)
def test_mistakes_are_one_message(minespark, saved, arguments, message):
    assert message in minespark(*arguments, saved(v=lists(np.ones((3, 4)))), code=2).err
