import numpy as np
import pyarrow as pa
import pytest
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score, silhouette_score

import minespark as api
from tests.points import blobs, centers_of, column, cost, lists, squares

SPREAD_OUT = "--sample-size", 0, "--task-bytes", 100_000


@pytest.mark.parametrize("origin", [0, 10**9])
def test_three_pairs_on_a_line(minespark, saved, origin):
    source = saved("".join(f"{origin + x}\n" for x in (0, 1, 10, 11, 20, 21)))
    outcome = minespark("kmeans", source, "-k", 3, "--seed", origin % 7)
    assert outcome.record["metrics"]["cost"] == 1.5
    assert (centers_of(outcome) - origin).tolist() == [[0.5], [10.5], [20.5]]
    assert outcome.table("assignments").to_pylist() == [
        {"file": source.name, "row": row, "cluster": row // 2, "distance": 0.5} for row in range(6)
    ]


@pytest.mark.parametrize(
    ("command", "copies"), [("kmeans", 2), ("kmeans", 900), ("bfr", 2), ("cure", 2)]
)
def test_two_distinct_points_give_two_centres_and_say_why(minespark, saved, command, copies):
    few = ("--sample-size", 0) * (copies > 2)
    outcome = minespark(command, saved("0\n5\n" * copies), "-k", 3, *few)
    assert centers_of(outcome).tolist() == [[0], [5]]
    assert "fewer than k = 3, because" in outcome.out
    assert "only 2 distinct points" in outcome.out


def test_rounds_over_all_rows_reach_the_best_cost_and_a_tiny_far_cluster(minespark, saved):
    points = blobs(12_000, count=8, spread=6)[0]
    points[:3] = points[0] + 90
    outcome = minespark(
        "kmeans", saved(id=range(12_000), features=lists(points)), "-k", 9, *SPREAD_OUT
    )
    centers, assigned = centers_of(outcome), outcome.table("assignments")
    metrics, truth = outcome.record["metrics"], squares(points, centers)
    assert metrics["cost"] == pytest.approx(cost(points, centers))
    assert metrics["cost"] <= KMeans(9, n_init=10, random_state=0).fit(points).inertia_ * 1.001
    assert np.array_equal(column(assigned, "cluster"), truth.argmin(axis=1))
    assert column(assigned, "distance") == pytest.approx(np.sqrt(truth.min(axis=1)))
    assert np.array_equal(
        column(outcome.table("centers"), "size"), np.bincount(truth.argmin(axis=1))
    )
    assert min(np.bincount(truth.argmin(axis=1))) == 3
    assert [stage["records_in"] for stage in outcome.stages("assign")] == [12_000] * len(
        metrics["costs"]
    )


def test_splits_order_and_the_door_change_nothing_even_with_copies(spark, saved):
    points = np.rint(np.random.default_rng(0).normal(size=(6000, 3)) * 2)
    points[:2000] = 7
    options = {"k": 7, "sample_size": 300, "iterations": 1, "apply": False}
    frame = spark.createDataFrame(pa.table({"features": lists(points[::-1])})).repartition(3)
    found = []
    for source, more in (
        (points, {}),
        (saved(v=lists(points)), {"task_bytes": 60_000}),
        (frame, {}),
    ):
        with api.kmeans(source, **options, **more) as result:
            found.append(result.model.centers)
    assert found[1] == pytest.approx(found[0])
    assert found[2] == pytest.approx(found[0])
    assert squares(found[0], [[7, 7, 7]]).min() < 0.1


def test_a_weight_counts_as_so_many_copies(minespark, saved):
    points, weights = blobs(200, spread=3)[0], np.arange(200) % 4
    points[0] = 1e6  # with no weight
    weighted = minespark(
        "kmeans", saved(v=lists(points), n=weights), "-k", 6, "--weight-column", "n"
    )
    copied = minespark("kmeans", saved(v=lists(points.repeat(weights, axis=0))), "-k", 6)
    assert centers_of(weighted) == pytest.approx(centers_of(copied))
    assert len(weighted.table("assignments")) == 200


@pytest.mark.parametrize("command", ["kmeans", "bfr"])
def test_cosine_goes_by_direction_and_counts_zero_vectors(minespark, saved, command):
    points, labels = blobs(900, count=4)
    points *= np.random.default_rng(0).uniform(0.01, 100, (900, 1))
    source = saved(v=lists(np.r_[points, np.zeros((1, 5))]))
    outcome = minespark(command, source, "-k", 4, "--metric", "cosine")
    centers, found = centers_of(outcome), column(outcome.table("assignments"), "cluster")
    cosines = (points @ centers.T).max(axis=1) / np.linalg.norm(points, axis=1)
    assert np.linalg.norm(centers, axis=1) == pytest.approx(1)
    assert outcome.record["metrics"]["cost"] == pytest.approx((1 - cosines).sum())
    assert adjusted_rand_score(labels, found[:-1].astype(int)) == 1
    assert found[-1] is None
    assert "no cluster: 1." in outcome.out


def test_places_a_metre_apart_are_told_apart_on_a_map_of_the_world(context):
    random = np.random.default_rng(0)
    doors = (
        np.array([[51.5, -0.12], [-33.86, 151.2]]).repeat(3, axis=0) + 1e-5 * np.arange(6)[:, None]
    )
    labels = random.integers(6, size=3000)
    points = doors[labels] + 1e-6 * random.normal(size=(3000, 2))
    with api.kmeans(points, k=6, sample_size=0) as result:
        assert adjusted_rand_score(labels, result.model.transform(points)) == 1


def test_several_k_are_compared_and_the_best_silhouette_is_kept(minespark, saved):
    points, labels = blobs(900, count=5)
    outcome = minespark("kmeans", saved(v=lists(points)), "-k", "1,4-6")
    choices = {row["k"]: row for row in outcome.table("choices").to_pylist()}
    assert (list(choices), len(centers_of(outcome))) == ([1, 4, 5, 6], 5)
    assert choices[1] == {
        "k": 1,
        "cost": pytest.approx(points.var(0).sum() * 900),
        "silhouette": None,
    }
    assert choices[5]["silhouette"] == pytest.approx(silhouette_score(points, labels))
    page = (outcome.folder / "report.html").read_text()
    assert all(f'id="{panel}"' in page for panel in ("picture", "convergence", "choices"))


def test_a_stopped_run_resumes_with_the_same_result(minespark, saved, stop_at, tmp_path):
    arguments = "kmeans", saved(v=lists(blobs(spread=2)[0])), "-k", 4, *SPREAD_OUT
    whole = minespark(*arguments)
    stop_at("write")
    minespark(*arguments, code=130, output=tmp_path / "again")
    again = minespark(*arguments, output=tmp_path / "again")
    assert again.record["resumed_from"] == "k=4"
    assert again.table("assignments").equals(whole.table("assignments"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["kmeans", "-k", 0], "k must be a whole number from 1"),
        (["kmeans", "-k", "two"], "k must be a whole number"),
        (["kmeans", "-k", "1-999999999"], "k must be from 1 to 200 numbers"),
        (["kmeans", "-k", 2, "--columns", "z"], "no column 'z'"),
        (["kmeans", "-k", 2, "--weight-column", "w"], "all have weight 0"),
        (["bfr", "-k", 2, "--weight-column", "w"], "all have weight 0"),
        (["kmeans", "-k", 2, "--weight-column", "x"], "line 3: column 'x' is negative"),
        (["cure", "-k", 2, "--shrink", 2], "shrink must be"),
    ],
)
def test_mistakes_are_one_message(minespark, saved, arguments, message):
    assert message in minespark(*arguments, saved("x,y,w\n1,2,0\n-3,4,0\n", "csv"), code=2).err
