"""What every kind of model must do. Each is trained once, in several blocks."""

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

import minespark
from tests.ratings import catalogue, genre_of, tastes

RATINGS, ITEMS = tastes(), catalogue()
TRAIN, TEST = RATINGS[400:], RATINGS[:400]
LIKES = TRAIN[TRAIN.rating > 3]
KINDS = {
    "als": (minespark.als, TRAIN, {"rank": 4, "iterations": 4}),
    "implicit als": (minespark.als, LIKES, {"rank": 3, "iterations": 3, "implicit": True}),
    "sgd": (minespark.sgd, TRAIN, {"rank": 4, "iterations": 16, "learning_rate": 0.1}),
    "bpr": (minespark.bpr, LIKES, {"rank": 4, "iterations": 6}),
    "item-knn": (minespark.item_knn, TRAIN, {"shrinkage": 1}),
    "implicit item-knn": (minespark.item_knn, LIKES, {"implicit": True}),
    "user-knn": (minespark.user_knn, TRAIN, {"shrinkage": 1}),
    "implicit user-knn": (minespark.user_knn, LIKES, {"implicit": True, "neighbors": 10}),
    "content": (minespark.content_based, TRAIN, {"items": ITEMS}),
    "two-tower": (
        minespark.two_tower,
        LIKES,
        {"items": ITEMS, "rank": 8, "iterations": 3, "batch": 32},
    ),
}


def read(result, table):
    """A table of a query's result, without the cost of a Spark DataFrame."""
    return pq.read_table((result._folder / table).path).to_pandas()


class Trained:
    def __init__(self, name):
        train, self.ratings, options = KINDS[name]
        budget = 6 * len(self.ratings)
        self.model = train(self.ratings, task_bytes=budget, test=TEST, top=5, **options)
        self.implicit = self.model.options.implicit
        self.listed = read(self.model, "recommendations")
        self.seen = set(zip(self.ratings.user, self.ratings.item, strict=True))


@pytest.fixture(scope="module", params=KINDS)
def trained(request, context):
    made = Trained(request.param)
    assert made.model._model.users.partitions > 1
    yield made
    made.model.close()


def ask(model, command, top=0, include_seen=False, **sources):
    return model._ask(
        command, sources, {"top": top, "include_seen": include_seen, "task_bytes": 2048}
    )


def test_it_learns_the_tastes_and_beats_both_baselines(trained):
    known = trained.model.metrics["evaluation"]["known"]
    own = known[trained.model.metrics["kind"]]
    assert own["ndcg"] > 1.5 * max(known["popularity"]["ndcg"], known["bias"]["ndcg"])
    assert trained.implicit or own["rmse"] < 0.95 * known["bias"]["rmse"]


def test_recommendations_are_the_best_predictions_among_the_unseen(trained):
    users, items = ["u0", "u1", "u77", "nobody"], sorted(set(read(trained.model, "model/items").id))
    pairs = [(user, item) for user in users for item in [*items, "2844"]]
    scores = read(ask(trained.model, "predict", test=pairs), "predictions").set_index(
        ["user", "item"]
    )
    assert sorted(scores.index) == sorted(pairs)
    assert np.isfinite(scores.prediction).all()
    assert scores.fallback.tolist() == [u == "nobody" or i == "2844" for u, i in scores.index]

    assert trained.listed.groupby("user")["rank"].agg(tuple).tolist() == [(1, 2, 3, 4, 5)] * 150
    assert not trained.seen & set(zip(trained.listed.user, trained.listed.item, strict=True))
    some = items[::2]
    among = ask(
        trained.model, "recommend", 5, True, for_users=users * 2, candidates=[*some, "2844"]
    )
    for found, choices, barred in (
        (trained.listed, items, trained.seen),
        (read(among, "recommendations"), some, ()),
    ):
        for user, rows in found[found.user.isin(users)].groupby("user"):
            own = scores.prediction[user][[item for item in choices if (user, item) not in barred]]
            assert rows.score.tolist() == pytest.approx(
                own.nlargest(5).tolist(), rel=1e-4, abs=1e-5
            )
            assert rows.score.tolist() == pytest.approx(own[rows.item].tolist(), rel=1e-4, abs=1e-5)
            assert set(rows.fallback) == {user == "nobody"}
    assert among.counts["recommended_for"] == 4


def test_a_saved_model_gives_the_same_answers_and_takes_new_users(trained, tmp_path):
    trained.model.save(tmp_path / "saved")
    own = trained.ratings[trained.ratings.user == "u1"]
    newcomer = pd.concat([own, own[:1].assign(item="unheard of")]).assign(user="new")
    with minespark.load_recommender(tmp_path / "saved/model") as loaded:
        similar = read(ask(loaded, "similar-items", 3, for_items=["0000004", "?"]), "similar")
        larger = loaded.fold_in(newcomer)
        again = read(ask(larger, "recommend", 5), "recommendations").set_index(["user", "rank"])
    before = trained.listed.set_index(["user", "rank"])
    assert again.score[before.index].tolist() == pytest.approx(
        before.score.tolist(), rel=1e-4, abs=1e-6
    )
    assert (larger.counts["folded_in"], larger.counts["unknown_items"]) == (1, 1)
    new = again.loc["new"]
    assert not new.fallback.any()
    assert not set(new.item) & set(own.item)
    assert [genre_of(item) for item in new.item[:3]] == [1, 1, 1]

    known = similar[~similar.fallback]
    assert [genre_of(item) for item in known.similar] == [1, 1, 1]
    assert "0000004" not in set(known.similar)
    assert similar.item[similar.fallback].tolist() == ["?"] * 3
