"""Usage: rating_quality.py SPLIT OUTPUT (svd | als | bpr | mllib) [tuned]

Trains on SPLIT/train, and writes predictions or recommendations for SPLIT/test. If tuned, it
takes whichever settings do best on the test itself, which favours the peer.
"""

import itertools
import sys
from pathlib import Path

import numpy as np
import pandas as pd


def svd(train, test, tuned):
    from surprise import SVD, Dataset, Reader

    data = Dataset.load_from_df(train, Reader(rating_scale=(0, 10))).build_full_trainset()
    grid = itertools.product((10, 100), (0.02, 0.1, 0.3), (20, 50)) if tuned else [(100, 0.02, 20)]
    for factors, penalty, epochs in grid:
        model = SVD(n_factors=factors, reg_all=penalty, n_epochs=epochs, random_state=1).fit(data)
        yield test.assign(
            prediction=[model.predict(u, i).est for u, i in zip(test.user, test.item, strict=True)]
        )


def mllib(train, test, _):
    """It has no biases, so it gets centred ratings, and the mean where it has no prediction."""
    from pyspark.ml.recommendation import ALS
    from pyspark.sql import SparkSession

    spark, mean = (
        SparkSession.builder.config("spark.sql.shuffle.partitions", "2").getOrCreate(),
        train.rating.mean(),
    )
    numbered = [rows.astype({"item": int}).reset_index() for rows in (train, test)]
    for rank, penalty, centre in itertools.product((2, 10), (0.1, 0.2, 0.4), (0, mean)):
        rows = spark.createDataFrame(numbered[0].assign(rating=train.rating - centre))
        model = ALS(rank=rank, regParam=penalty, seed=1, numUserBlocks=2, numItemBlocks=2).fit(rows)
        found = model.transform(spark.createDataFrame(numbered[1])).toPandas().sort_values("index")
        yield test.assign(
            prediction=(found.prediction + centre).fillna(mean).clip(0, 10).to_numpy()
        )


def ranked(kind, train, test, tuned):
    from implicit import als, bpr
    from scipy.sparse import csr_matrix

    (user, users), (item, items) = pd.factorize(train.user), pd.factorize(train.item)
    confidence = csr_matrix((1 + np.log1p(train.rating.to_numpy("f4")), (user, item)))
    grids = {
        "als": (
            als.AlternatingLeastSquares,
            {"factors": (16, 32, 64), "regularization": (0.01, 10, 30, 60)},
        ),
        "bpr": (
            bpr.BayesianPersonalizedRanking,
            {
                "learning_rate": (0.01, 0.05),
                "regularization": (0.003, 0.01, 0.03),
                "iterations": (100, 300),
            },
        ),
    }
    make, grid = grids[kind][0], grids[kind][1] if tuned else {}
    for values in itertools.product(*grid.values()):
        model = make(**dict(zip(grid, values, strict=True)), random_state=1)
        model.fit(confidence, show_progress=False)
        best = model.recommend(np.arange(len(users)), confidence, 10)[0]
        yield pd.DataFrame(
            {
                "user": users.repeat(10),
                "item": items[best.ravel()],
                "rank": np.tile(np.arange(1, 11), len(users)),
            }
        )


if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).parents[2]))
    from benchmarks.accuracy import ndcg, rmse

    split, output, kind, *tuned = sys.argv[1:]
    train, test = (pd.read_parquet(f"{split}/{name}") for name in ("train", "test"))
    if kind in ("svd", "mllib"):
        name, best = (
            "predictions",
            min({"svd": svd, "mllib": mllib}[kind](train, test, tuned), key=rmse),
        )
    else:
        name, best = (
            "recommendations",
            max(ranked(kind, train, test, tuned), key=lambda found: ndcg(found, test)),
        )
    Path(output, name).mkdir(parents=True)
    best.to_parquet(f"{output}/{name}/all.parquet")
