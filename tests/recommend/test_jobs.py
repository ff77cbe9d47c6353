import json

import numpy as np
import pandas as pd
import pytest
from pyspark.ml import Pipeline, PipelineModel
from pyspark.ml.evaluation import RegressionEvaluator
from pyspark.ml.tuning import CrossValidator, ParamGridBuilder

from minespark.ml import ALS
from tests.ratings import ranking_metrics, tastes

QUICK = "--rank=2", "--iterations=1"
FILES = {
    "dat": "1099511627776::0002844::5::30\n7::0002844::1::20\n7::12::2::10\n7::0002844::4::10\n",
    "csv": "Export\n\nUserID;MovieID;Stars;Timestamp\n"
    "1099511627776;0002844;5;30\n7;0002844;1,0;20\n7;12;2;10\n7;0002844;4;10\n",
}


@pytest.mark.parametrize(
    ("name", "time", "latest"), [("dat", None, 4), ("dat", "4", 1), ("csv", "timestamp", 1)]
)
def test_files_keep_their_ids_and_the_latest_rating_stands(minespark, saved, name, time, latest):
    flags = ["--time-column", time] * bool(time)
    done = minespark("als", saved(FILES[name], name), *QUICK, *flags, "--format=jsonl")
    assert (done.counts["input"], done.counts["ratings"], done.counts["repeats"]) == (4, 3, 1)
    assert json.loads((done.folder / "model/model.json").read_text())["stats"][
        "mean"
    ] == pytest.approx((7 + latest) / 3)
    (row,) = map(
        json.loads, (done.folder / "recommendations/part-00000.jsonl").read_text().splitlines()
    )
    assert (row["user"], row["item"], row["rank"]) == (2**40, "12", 1)
    assert sorted(done.table("model/items")["id"].to_pylist()) == ["0002844", "12"]


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        ("user,item,rating\n1,2,3\n1,3,NaN\n", [], "line 3: column 'rating' is NaN"),
        ("user,item,rating\n1,2,-3\n", ["--implicit"], "line 2: column 'rating' is negative"),
        ("user,item,timestamp\n1,2,3\n", [], "no column 'rating'"),
        ("user,item,rating\n", [], "no ratings"),
        ("user,item,rating\n1,2,3\n", ["--holdout=time"], "no column 'time'"),
        ("user,item,rating\n1,2,3\n", ["--rank=5000"], "rank must be from 0 to 1024"),
    ],
)
def test_mistakes_are_one_message(minespark, saved, text, flags, message):
    assert message in minespark("als", saved(text, "csv"), *flags, code=2).err


def test_metrics_agree_with_a_plain_computation_for_known_and_new_users(minespark, saved):
    rows = tastes()
    test = pd.concat([rows[:500], rows[:3].assign(item="new"), rows[:2]])
    train = rows[500:][~rows.user[500:].isin(["u1", "u2", "u3"])]
    model = minespark("als", saved(**train), *QUICK, "--top=0", "--task-bytes=12000").folder
    done = minespark(
        "recommend", model, "--test", saved(**test), "--users", saved(user=test.user), "--top=4"
    )
    listed = done.table("recommendations").to_pandas().groupby("user").item.agg(list)
    popular = train.item.value_counts()
    predictions, relevant = (
        done.table("predictions").to_pandas(),
        test[test.rating >= train.rating.mean()],
    )
    assert len(predictions) == len(test)
    for segment, is_new in (("known", False), ("new", True)):
        users = {user for user in test.user if (user in ("u1", "u2", "u3")) == is_new}
        gains = {
            u: dict(zip(r.item, r.rating, strict=True))
            for u, r in relevant.groupby("user")
            if u in users
        }
        expected = (
            pd.DataFrame(ranking_metrics(listed[u], g, 4) for u, g in gains.items())
            .mean()
            .to_dict()
        )
        own = predictions[predictions.user.isin(users)]
        expected["rmse"] = np.sqrt(np.mean((own.prediction - own.rating) ** 2))
        expected["coverage"] = len({item for user in gains for item in listed[user]}) / len(popular)
        found = done.record["metrics"]["evaluation"][segment]
        assert found["als"] == pytest.approx(expected | {"users": len(gains), "ratings": len(own)})
        assert list(found) == ["als", "popularity", "bias"]
    assert found["popularity"]["coverage"] == pytest.approx(4 / len(popular))
    page = (done.folder / "report.html").read_text()
    assert all(
        text in page
        for text in ("On new users", "NDCG@4", f"{found['bias']['rmse']:.4f}", "<polyline")
    )


@pytest.mark.parametrize("method", ["random", "time", "last"])
def test_a_split_loses_no_row_and_leaks_no_pair(minespark, saved, method):
    rows = pd.concat(
        [tastes(), tastes()[:300], tastes()[:1].assign(user="once")], ignore_index=True
    )
    rows["time"] = np.random.default_rng(0).permutation(len(rows))
    done = minespark(
        "split", saved(**rows), "--holdout", method, "--time-column=time", "--task-bytes=50000"
    )
    train, test = (done.table(name).to_pandas() for name in ("train", "test"))
    assert sorted([*train.time, *test.time]) == list(range(len(rows)))
    if method == "time":
        assert train.time.max() < test.time.min()
    else:
        assert not len(train.merge(test, on=["user", "item"]))
    if method == "last":
        last = rows.sort_values("time").groupby("user").item.last().drop("once")
        assert set(zip(test.user, test.item, strict=True)) == set(last.items())
    else:
        assert len(test) / len(rows) == pytest.approx(0.2, abs=0.03)


def test_a_killed_run_resumes_from_its_model_and_a_damaged_one_is_named(
    minespark, saved, stop_at, tmp_path
):
    command = "als", saved(**tastes()), *QUICK, "--implicit", "--holdout=last"
    stop_at("recommend")
    minespark(*command, code=130, output=tmp_path / "out")
    done = minespark(*command, "--top=3", output=tmp_path / "out")
    assert (done.record["resumed_from"], done.counts["predictions"]) == ("model", 150)
    assert done.counts["input"] == len(tastes())
    folded = minespark("fold-in", done.folder, saved("5\t0000001\n", "tsv"), "--top=2")
    assert folded.table("recommendations")["user"].to_pylist() == ["5", "5"]
    assert (
        "overlaps"
        in minespark("recommend", done.folder, "--overwrite", code=2, output=done.folder).err
    )
    part = done.folder / "model/items/part-00000.parquet"
    part.write_bytes(part.read_bytes().replace(b"0000007", b"0000070"))
    assert "is damaged" in minespark("recommend", done.folder, code=2).err
    assert (
        "holds no recommender"
        in minespark("recommend", tmp_path, code=2, output=tmp_path.with_name("other")).err
    )


def test_the_estimator_is_tuned_in_a_pipeline_and_saved(spark, tmp_path):
    rows = tastes().set_axis(["who", "what", "stars"], axis=1)
    frame = spark.createDataFrame(rows).coalesce(1)
    als = ALS(userCol="who", itemCol="what", ratingCol="stars", maxIter=5).setRank(2)
    grid = ParamGridBuilder().addGrid(als.regParam, [50.0, 0.05]).build()
    judge = RegressionEvaluator(labelCol="stars")
    tuning = CrossValidator(
        estimator=Pipeline(stages=[als]),
        estimatorParamMaps=grid,
        evaluator=judge,
        numFolds=2,
        seed=1,
    )
    tuned = tuning.fit(frame)
    assert tuned.avgMetrics[1] < 0.8 * tuned.avgMetrics[0]
    tuned.bestModel.save(str(tmp_path / "best"))
    (model,) = PipelineModel.load(str(tmp_path / "best")).stages
    assert (model.getRegParam(), model.getRank()) == (0.05, 2)
    asked = spark.createDataFrame(
        [("u0", "0000000", 1), ("u0", "0000000", 2), ("?", "0000000", 3)],
        "who string, what string, n int",
    )
    found = {row.n: row.prediction for row in model.transform(asked).collect()}
    assert found[1] == found[2] > 4 > found[3]
    assert model.setColdStartStrategy("drop").transform(asked).count() == 2
    (row,) = model.recommendForUserSubset(asked.where("n = 1"), 2).collect()
    assert (row.who, [int(entry.what) % 3 for entry in row.recommendations]) == ("u0", [0, 0])
