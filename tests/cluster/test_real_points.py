import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

from tests.corpora import needs_shared
from tests.points import VECTORS, centers_of, column, cost, squares

pytestmark = needs_shared


@pytest.mark.parametrize(
    ("name", "k", "width"),
    [
        ("s1.data.gz", 15, 2),
        ("a3.data.gz", 50, 2),
        ("birch1.data.gz", 100, 2),
        ("chameleon_t4_8k.data.gz", 6, 2),
        ("statlog.data.gz", 7, 19),
        ("spambase.data.gz", 10, 57),
        ("sift_5k.tsv.gz", 20, 128),
    ],
)
def test_k_means_matches_scikit_learns_best_of_ten_and_bfr_is_close(minespark, name, k, width):
    points = np.loadtxt(VECTORS / name, delimiter="," if "spam" in name else None)[:, :width]
    best = KMeans(k, n_init=10, random_state=0).fit(points).inertia_
    arguments = VECTORS / name, "-k", k, "--columns", f"1-{width}", "--no-apply"
    centers = centers_of(minespark("kmeans", *arguments))
    assert cost(points, centers) <= 1.001 * best
    assert cost(points, centers_of(minespark("bfr", *arguments))) <= 1.05 * cost(points, centers)
    if name.startswith(("s1", "a3", "birch1")):
        labels = np.loadtxt(VECTORS / name.replace("data", "labels0"))
        truth = np.array([points[labels == label].mean(axis=0) for label in np.unique(labels)])
        gaps = squares(truth, centers)
        assert len(set(gaps.argmin(axis=0))) == len(set(gaps.argmin(axis=1))) == k


@pytest.mark.parametrize("k", [5, 6])
def test_cure_finds_the_shapes_of_its_paper(minespark, k):
    source = VECTORS / "cure-t2-4k.arff"
    labels = np.array([line.split(",")[2] for line in source.read_text().split("@DATA")[1].split()])
    found = column(minespark("cure", source, "-k", k).table("assignments"), "cluster")
    assert adjusted_rand_score(labels[labels != "noise"], found[labels != "noise"]) >= 0.9
