"""A count of 0 is no interaction, in every model of counts."""

import pandas as pd
import pytest

import minespark
from tests.ratings import catalogue, tastes
from tests.recommend.test_contract import ask, read

LIKES = tastes().query("rating > 3")
USERS, ITEMS = sorted(set(LIKES.user)), sorted(set(LIKES.item))
POPULARITY = LIKES.groupby("item").user.nunique()
RAREST_ITEM, TOP_COUNT = POPULARITY.idxmin(), 3
ZERO_PAIRS = [
    *((user, "cold item") for user in USERS),
    *((user, RAREST_ITEM) for user in USERS),
    *(("cold user", item) for item in POPULARITY.nlargest(2).index),
]
ZEROS = pd.DataFrame(ZERO_PAIRS, columns=["user", "item"]).assign(rating=0.0)
MODELS = {
    "als": (minespark.als, {"implicit": True, "rank": 3, "iterations": 2}),
    "bpr": (minespark.bpr, {"rank": 3, "iterations": 2}),
    "item-knn": (minespark.item_knn, {"implicit": True}),
    "user-knn": (minespark.user_knn, {"implicit": True}),
    "content": (minespark.content_based, {"implicit": True, "items": catalogue()}),
    "two-tower": (minespark.two_tower, {"rank": 4, "iterations": 1, "items": catalogue()}),
}


@pytest.fixture(scope="module", params=MODELS)
def model(request, context):
    train, options = MODELS[request.param]
    pairs = [("cold user", ITEMS[0]), (USERS[0], "cold item"), (USERS[0], ITEMS[0])]
    with train(pd.concat([LIKES, ZEROS]), top=TOP_COUNT, test=pairs, **options) as trained:
        yield trained


def assert_most_popular(rows, column):
    assert rows.fallback.tolist() == [True] * TOP_COUNT
    assert POPULARITY[rows[column]].tolist() == POPULARITY.nlargest(TOP_COUNT).tolist()


def test_user_with_only_zero_counts_gets_the_most_popular_items(model):
    rows = read(model, "recommendations")
    assert_most_popular(rows[rows.user == "cold user"], "item")
    assert not rows[rows.user != "cold user"].fallback.any()
    counts = model.counts
    assert (counts["zero_counts"], counts["repeats"], counts["unknown_users"]) == (len(ZEROS), 0, 1)


def test_predictions_for_cold_users_and_items_are_fallbacks(model):
    rows = read(model, "predictions").set_index(["user", "item"])
    expected_fraction = POPULARITY[ITEMS[0]] / (len(USERS) + 1)
    assert rows.prediction["cold user", ITEMS[0]] == pytest.approx(expected_fraction)
    assert rows.prediction[USERS[0], "cold item"] == 0
    assert rows.index[~rows.fallback].tolist() == [(USERS[0], ITEMS[0])]
    assert model.metrics["evaluation"]["new"]["popularity"]["users"] == 1


def test_item_with_only_zero_counts_is_similar_to_the_most_popular(model):
    result = ask(model, "similar-items", TOP_COUNT, for_items=["cold item"])
    assert_most_popular(read(result, "similar"), "similar")


def test_fold_in_of_only_zero_counts_gives_the_most_popular_items(model):
    users = ["new user", USERS[0]]
    folded = model.fold_in([(user, ITEMS[0], 0) for user in users])
    rows = read(ask(folded, "recommend", TOP_COUNT, for_users=users), "recommendations")
    for user in users:
        assert_most_popular(rows[rows.user == user], "item")


def test_user_with_features_and_only_zero_counts_is_not_a_fallback(context):
    features = pd.DataFrame({"user": ["cold user", USERS[0]], "country": ["fr", "fr"]})
    options = {"users": features, "rank": 4, "iterations": 1, "top": TOP_COUNT}
    with minespark.two_tower(pd.concat([LIKES, ZEROS]), **options) as trained:
        rows = read(trained, "recommendations")
    assert rows[rows.user == "cold user"].fallback.tolist() == [False] * TOP_COUNT


def test_explicit_rating_of_zero_is_a_rating(context):
    ratings = [("a", "x", 0), ("b", "x", 4), ("b", "y", 2)]
    with minespark.als(ratings, rank=1, iterations=1, top=2) as trained:
        rows = read(trained, "recommendations")
    assert rows[["user", "item", "fallback"]].to_numpy().tolist() == [["a", "y", False]]


def test_training_on_only_zero_counts_is_refused(context):
    with pytest.raises(minespark.MinesparkError, match="every count is 0"):
        minespark.als(ZEROS, implicit=True)
