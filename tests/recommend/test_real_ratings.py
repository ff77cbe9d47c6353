"""Defaults on real data. The peers' figures are those of the suite `quality`, on the same split."""

import numpy as np
import pandas as pd
import pytest

from tests.ratings import SHARED

pytestmark = pytest.mark.skipif(not SHARED.exists(), reason="the shared data is absent")
MOVIES, PLAYS = SHARED / "movietweetings_100k_ratings.dat.gz", SHARED / "lastfm_user_artists.dat.gz"
SPLIT = "--holdout=random", "--seed=2", "--top=0"
PEER_RMSE, PEER_ALS, PEER_BPR = 1.5576, 0.2496, 0.1711


def measured(outcome, metric):
    metrics = outcome.record["metrics"]
    return metrics["evaluation"]["known"][metrics["kind"]][metric]


def test_als_predicts_movie_ratings_as_well_as_tuned_peers(minespark):
    found = minespark("als", MOVIES, *SPLIT).table("predictions").to_pandas()
    assert np.sqrt(np.mean((found.prediction - found.rating) ** 2)) < PEER_RMSE
    assert found.item.str.len().eq(7).all()


def test_als_and_bpr_rank_artists_as_well_as_tuned_peers(minespark):
    assert measured(minespark("als", PLAYS, "--implicit", *SPLIT), "ndcg") > PEER_ALS
    assert measured(minespark("bpr", PLAYS, *SPLIT), "ndcg") > PEER_BPR


def test_the_logq_correction_helps(minespark):
    runs = (
        minespark("two-tower", PLAYS, *SPLIT, "--iterations=2", flag)
        for flag in ("--logq", "--no-logq")
    )
    corrected, plain = (measured(run, "ndcg") for run in runs)
    assert corrected > 2 * plain


def test_two_towers_rank_new_movies_far_better_than_chance(minespark, saved):
    rows = pd.read_csv(MOVIES, sep="::", engine="python", header=None, dtype=str).set_axis(
        ["user", "item", "rating", "time"], axis=1
    )
    is_new = rows.item.astype(int) % 10 == 0
    new, test = rows.item[is_new].unique(), rows[is_new]
    tables = (
        "--items",
        SHARED / "movietweetings_100k_movies.dat.gz",
        "--candidates",
        saved(item=new),
    )
    found = minespark(
        "two-tower",
        saved(**rows[~is_new]),
        *tables,
        "--test",
        saved(**test),
        "--iterations=3",
        "--top=0",
    )
    assert measured(found, "recall") > 5 * 10 / len(new)
