"""What is particular to each kind of model."""

import numpy as np
import pandas as pd
import pytest

from tests.ratings import adjusted_cosines, catalogue, genre_of, tastes

NAN = np.nan
TEXTBOOK = np.array(
    [[5, 3, NAN, 1], [4, NAN, NAN, 1], [1, 1, NAN, 5], [1, NAN, 4, 4], [NAN, 1, 5, 4]]
)


def factors(outcome, side):
    rows = outcome.table(f"model/{side}").to_pandas().set_index("id").sort_index()
    return np.stack(rows.vector), rows.bias.to_numpy(), rows["count"].to_numpy()


def of_matrix(saved, matrix):
    user, item = np.nonzero(~np.isnan(matrix))
    return saved(user=user + 1, item=item + 1, rating=matrix[user, item])


@pytest.mark.parametrize("implicit", [False, True])
def test_als_reaches_a_minimum_of_its_objective_whatever_the_blocks(minespark, saved, implicit):
    rows = tastes(users=60, items=30)
    source, flags = (
        saved(**rows),
        ["--rank=3", "--regularization=2", "--top=0", *["--implicit"] * implicit],
    )
    one = minespark("als", source, *flags, "--tol=1e-5")
    losses = one.record["metrics"]["losses"]
    assert one.record["metrics"]["converged"]
    assert losses == sorted(losses, reverse=True)
    (x, user_bias, _), (y, item_bias, _) = factors(one, "users"), factors(one, "items")
    matrix = rows.pivot(index="user", columns="item", values="rating").to_numpy()
    if implicit:
        weights, errors = 1 + np.log1p(np.nan_to_num(matrix)), ~np.isnan(matrix) - x @ y.T
    else:
        weights, errors = (
            1,
            np.nan_to_num(matrix - rows.rating.mean() - user_bias[:, None] - item_bias - x @ y.T),
        )
        assert errors.sum(1) == pytest.approx(3 * user_bias, abs=0.01)
    assert (weights * errors) @ y == pytest.approx(2 * x, abs=0.01)
    assert (weights * errors).T @ x == pytest.approx(2 * y, abs=0.15)
    penalty = 2 * (np.sum(x**2) + np.sum(y**2)) + 3 * (
        user_bias @ user_bias + item_bias @ item_bias
    )
    assert losses[-1] == pytest.approx(
        (np.sum(weights * errors**2) + penalty) / len(rows), rel=1e-3
    )

    few, many = (
        minespark("als", source, *flags, "--iterations=2", *more)
        for more in ([], ["--task-bytes=1500"])
    )
    products = [factors(each, "users")[0] @ factors(each, "items")[0].T for each in (few, many)]
    assert products[0] == pytest.approx(products[1], abs=1e-3)
    assert len(list((many.folder / "model/users").iterdir())) > 2


def test_a_factor_goes_only_to_the_blocks_that_name_it(minespark, saved):
    users = np.arange(3000)
    source = saved(user=users, item=users // 2, rating=1 + users % 5)
    done = minespark("als", source, "--implicit", "--rank=2", "--iterations=1", "--task-bytes=6000")
    assert len(list((done.folder / "model/users").iterdir())) >= 4
    assert {stage["records_out"] for stage in done.stages("send users")} == {3000}
    assert all(1500 < stage["records_out"] < 3000 for stage in done.stages("send items"))


def test_the_default_penalty_follows_the_noise_and_not_the_scale(minespark, saved):
    rng = np.random.default_rng(0)
    truth = rng.normal(size=(200, 2)) @ rng.normal(size=(2, 120))
    noisy = np.where(rng.random(truth.shape) < 0.4, truth + rng.normal(0, 0.1, truth.shape), NAN)
    found = minespark(
        "als", of_matrix(saved, 1000 * noisy), "--holdout=random", "--top=0", "--rank=16"
    )
    assert found.record["metrics"]["evaluation"]["known"]["als"]["rmse"] < 1000 * 0.2


def test_adjusted_cosines_are_the_textbooks(minespark, saved):
    model = minespark("item-knn", of_matrix(saved, TEXTBOOK), "--shrinkage=0").folder
    rows = minespark("similar-items", model).table("similar").to_pylist()
    found = {(row["item"], row["similar"]): row["score"] for row in rows}
    assert (round(found[1, 2], 3), round(found[1, 4], 3)) == (0.555, -0.898)


def test_item_neighbours_agree_with_brute_force(minespark, saved):
    rng = np.random.default_rng(1)
    matrix = np.where(rng.random((40, 25)) < 0.4, rng.normal(3, 1, (40, 25)), NAN)
    everything, source = of_matrix(saved, np.ones_like(matrix)), of_matrix(saved, matrix)
    done = minespark(
        "item-knn",
        source,
        "--neighbors=6",
        "--shrinkage=5",
        "--test",
        everything,
        "--task-bytes=1024",
    )
    similar = adjusted_cosines(matrix, 5) * (1 - np.eye(25))
    similar = np.where(similar >= np.sort(similar)[:, [-6]], similar, 0).clip(0)
    users, items = (
        done.table(f"model/{side}").sort_by("id")["bias"].to_numpy() for side in ("users", "items")
    )
    base = np.nanmean(matrix) + users[:, None] + items
    expected = base + np.nan_to_num(matrix - base) @ similar.T / (
        ~np.isnan(matrix) @ similar.T + 0.3
    )
    found = (
        done.table("predictions")
        .to_pandas()
        .pivot(index="user", columns="item", values="prediction")
    )
    assert found.to_numpy() == pytest.approx(
        expected.clip(np.nanmin(matrix), np.nanmax(matrix)), abs=1e-4
    )


def test_an_item_that_everyone_has_links_only_a_sample_of_users(minespark, saved):
    source = saved(user=np.arange(3000), item=np.zeros(3000, int))
    done = minespark("user-knn", source, "--implicit", "--max-raters=100", "--top=0")
    assert 70 < sum(bool(row) for row in done.table("model/users")["vector"].to_pylist()) < 130


def test_content_profiles_are_tf_idf(minespark, saved):
    items = saved('id,text\na,"Red red,\nfish"\nb,blue fish\nc,blue sky\nb,FISH\n', "csv")
    done = minespark("content", saved(user=[7], item=["a"]), "--items", items, "--implicit")
    rare, common, twice = 1 + np.log(4 / 2), 1 + np.log(4 / 3), 1 + np.log(2)
    a, b = np.array([twice * rare, common, 0]), np.array([0, twice * common, common])
    first, second = done.table("recommendations").to_pylist()
    assert (first["item"], second["item"], second["score"]) == ("b", "c", 0)
    assert first["score"] == pytest.approx(a @ b / np.linalg.norm(a) / np.linalg.norm(b), rel=1e-5)


def test_two_towers_rank_unrated_items_for_users_with_only_features(minespark, saved):
    rows = tastes()
    rows = rows[(rows.rating > 3) & ~rows.user.isin(["u0", "u1", "u2"])]
    people = saved(user=[f"u{u}" for u in range(150)], town=[[f"town{u % 3}"] for u in range(150)])
    tables = (
        "--items",
        saved(**catalogue()),
        "--users",
        people,
        "--candidates",
        saved(item=catalogue().id[60:]),
    )
    done = minespark(
        "two-tower", saved(**rows), *tables, "--rank=8", "--iterations=6", "--batch=32", "--top=2"
    )
    found = done.table("recommendations").to_pandas()
    assert len(found) == 300
    assert found.user.map(genre_of).tolist() == found.item.map(genre_of).tolist()


def test_a_stochastic_model_does_not_depend_on_the_order_or_the_files(minespark, saved):
    rows, flags = tastes(), ("--iterations=2", "--rank=4", "--task-bytes=12000")
    one = minespark("bpr", saved(**rows), *flags)
    other = minespark("bpr", saved(**rows[:999:-1]), saved(**rows[:1000]), *flags)
    pd.testing.assert_frame_equal(
        *(each.table("recommendations").to_pandas() for each in (one, other))
    )


@pytest.mark.parametrize(("kind", "iterations"), [("als", 5), ("two-tower", 1)])
def test_state_cached_as_on_a_cluster_gives_the_same_model(
    minespark, saved, monkeypatch, kind, iterations
):
    command = (
        kind,
        saved(**tastes()),
        "--rank=4",
        f"--iterations={iterations}",
        "--implicit",
        "--task-bytes=12000",
    )
    mapped = minespark(*command)
    monkeypatch.setattr("minespark.runtime.stages.is_local", lambda _: False)
    cached = minespark(*command)
    assert cached.stages("hold blocks")
    assert cached.table("recommendations") == mapped.table("recommendations")
