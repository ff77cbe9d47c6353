"""`minespark.als` under MLlib's names."""

from typing import Any

from pyspark.ml import Estimator
from pyspark.ml.util import (
    DefaultParamsReadable,
)
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as sql
from pyspark.sql.pandas.functions import arrow_udf

from minespark.ml.params import (
    COMMON,
    NUMBER,
    SWITCH,
    TEXT,
    WHOLE,
    Declared,
    StoredModel,
    TableParams,
    declaring,
)
from minespark.recommend.api import Recommender, als, load_recommender
from minespark.runtime.ids import normalize_ids
from minespark.runtime.options import require

PARAMS: Declared = {
    "userCol": (TEXT, "user", None, "the column of users, of any type"),
    "itemCol": (TEXT, "item", None, "the column of items, of any type"),
    "ratingCol": (TEXT, "rating", None, "the column of ratings; if empty, each row counts 1"),
    "predictionCol": (TEXT, "prediction", None, "the column to add"),
    "rank": (WHOLE, 64, "rank", "the number of factors"),
    "maxIter": (WHOLE, None, "iterations", "the iterations to run; by default, until converged"),
    "regParam": (NUMBER, None, "regularization_per_rating", "the penalty for each rating"),
    "implicitPrefs": (SWITCH, False, "implicit", "whether the ratings are counts"),
    "alpha": (NUMBER, 1.0, "alpha", "the scale of the confidence"),
    "confidence": (TEXT, "log", "confidence", "log, or linear as in MLlib"),
    **COMMON,
    "coldStartStrategy": (TEXT, "fallback", None, "for an unknown id: fallback, drop or nan"),
    "nonnegative": (SWITCH, False, None, "must be false"),
    **dict.fromkeys(
        ["numUserBlocks", "numItemBlocks", "checkpointInterval", "blockSize"],
        (WHOLE, None, None, "has no effect: blocks are sized from the data"),
    ),
}


@declaring(PARAMS)
class _ALSParams(TableParams):
    pass


class ALS(
    _ALSParams,
    Estimator["ALSModel"],
    DefaultParamsReadable["ALS"],
    stored_class="minespark.ml.als.ALS",
):
    """A stand-in for `pyspark.ml.recommendation.ALS`, with our defaults, and with biases.

    Cost: that of `minespark.als`.
    """

    def _fit(self, dataset: DataFrame) -> "ALSModel":
        require(not self._value("nonnegative"), "Non-negative factors are not supported.")
        columns = [dataset[self._value(f"{name}Col")].alias(name) for name in ("user", "item")]
        rating = dataset[self._value("ratingCol")] if self._value("ratingCol") else sql.lit(1)
        ratings = dataset.select(*columns, rating.alias("rating"))
        model = ALSModel()
        model.recommender = als(ratings, **self._options())
        return self._copyValues(model)


def _select_ids(dataset: DataFrame, name: str) -> Column:
    """Return column `name` in the normal form that predictions have, to join them on."""
    if dataset.select(dataset[name]).dtypes[0][1] != "string":
        return dataset[name]
    return arrow_udf(normalize_ids, "string")(dataset[name])  # type: ignore[call-overload]


class ALSModel(_ALSParams, StoredModel, stored_class="minespark.ml.als.ALSModel"):
    """`recommender` is the whole model. Closing that frees its scratch files."""

    recommender: Recommender

    def _transform(self, dataset: DataFrame) -> DataFrame:
        strategy = self._value("coldStartStrategy").lower()
        require(
            strategy in ("fallback", "drop", "nan"), "coldStartStrategy is fallback, drop or nan."
        )
        user, item = (_select_ids(dataset, self._value(f"{name}Col")) for name in ("user", "item"))
        pairs = dataset.select(user.alias("user"), item.alias("item")).distinct()
        found = self.recommender.predict(pairs)
        same = (user == found.user.cast(pairs.schema[0].dataType)) & (
            item == found.item.cast(pairs.schema[1].dataType)
        )
        rows, value = dataset.join(found, same, "left"), found.prediction
        if strategy == "drop":
            rows = rows.where(~found.fallback)
        elif strategy == "nan":
            value = sql.when(found.fallback, float("nan")).otherwise(value)
        return rows.select(dataset["*"], value.cast("float").alias(self._value("predictionCol")))

    def recommendForAllUsers(self, numItems: int) -> DataFrame:  # noqa: N802, N803
        """As in MLlib, seen items are included. `recommender.recommend` leaves them out."""
        return self._listed(numItems, None)

    def recommendForUserSubset(self, dataset: DataFrame, numItems: int) -> DataFrame:  # noqa: N802, N803
        return self._listed(numItems, dataset.select(dataset[self._value("userCol")].alias("user")))

    def _listed(self, count: int, users: DataFrame | None) -> DataFrame:
        rows = self.recommender.recommend(count, users=users, include_seen=True)
        entry = sql.struct(
            rows.item.alias(self._value("itemCol")), rows.score.cast("float").alias("rating")
        )
        ranked = sql.sort_array(sql.collect_list(sql.struct("rank", entry.alias("entry"))))
        lists = rows.groupBy(rows.user.alias(self._value("userCol")))
        return lists.agg(ranked["entry"].alias("recommendations"))

    @property
    def userFactors(self) -> DataFrame:  # noqa: N802
        return self.recommender.users.select("id", sql.col("vector").alias("features"), "bias")

    @property
    def itemFactors(self) -> DataFrame:  # noqa: N802
        return self.recommender.items.select("id", sql.col("vector").alias("features"), "bias")

    def _save_to(self, path: str) -> None:
        self.recommender.save(f"{path}/recommender")

    def _load_from(self, path: str, spark: Any) -> None:
        settings = {"spark": spark, "work_dir": self._value("workDir")}
        self.recommender = load_recommender(f"{path}/recommender", **settings)
