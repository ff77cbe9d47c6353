"""Recommenders from Python."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from minespark.errors import MinesparkError
from minespark.recommend.inputs import OWNERS, RecommendInputs, pair_columns
from minespark.recommend.job import Recommending
from minespark.recommend.model import Model, SavedModel
from minespark.recommend.options import OPTIONS, RatingOptions, ServingOptions, SplitOptions
from minespark.recommend.summary import summarise
from minespark.runtime.places import Location
from minespark.runtime.result import TablesResult
from minespark.runtime.workspace import Workspace, is_frame, matched_columns
from minespark.sketches.values import as_arrow

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

# A query keeps these of the options that its model was trained or loaded with.
INHERITED = "user_column", "item_column", "rating_column", "work_dir", "task_bytes", "format"


@dataclass(frozen=True, eq=False)
class SplitResult(TablesResult):
    @cached_property
    def train(self) -> "DataFrame":
        return self._table("train")

    @cached_property
    def test(self) -> "DataFrame":
        return self._table("test")

    def summary(self) -> str:
        return summarise(self._record)


@dataclass(frozen=True, eq=False)
class Recommender(TablesResult):
    """A trained model of any kind. Closing it also ends what its methods have returned.

    Its methods take a path, a Spark or pandas DataFrame, an Arrow table, or a list of ids or of
    (user, item, rating) tuples. Their other keywords are the fields of `ServingOptions`.
    """

    _model: Model = field(repr=False)

    def _ask(self, command: str, sources: dict[str, Any], options: dict[str, Any]) -> "Recommender":
        self._space.check_open()
        inherited = {name: getattr(self.options, name) for name in INHERITED}
        chosen = ServingOptions(**{"top": 0, **inherited, **options})
        answer = _run(command, sources, chosen, self._space.spark, self._model, self._inputs)
        self._space.adopt(answer._space)
        return answer

    def predict(self, pairs: Any, **options: Any) -> "DataFrame":
        """`user`, `item`, `rating` (if given), `prediction`, and whether that is a `fallback`."""
        return self._ask("predict", {"test": pairs}, options).predictions

    def recommend(
        self, top: int = 10, *, users: Any = None, candidates: Any = None, **options: Any
    ) -> "DataFrame":
        """`user`, `item`, `score`, `rank` and `fallback`: by default for all, among the unseen."""
        if not top:
            raise MinesparkError("top must be at least 1.")
        sources = {"for_users": users, "candidates": candidates}
        return self._ask("recommend", sources, {**options, "top": top}).recommendations

    def write_recommendations(
        self,
        path: Location,
        top: int = 10,
        *,
        users: Any = None,
        candidates: Any = None,
        **options: Any,
    ) -> None:
        """What `recommend` gives, as a result folder. This is faster than writing its DataFrame."""
        sources = {"for_users": users, "candidates": candidates}
        with self._ask("recommend", sources, {**options, "top": top}) as answer:
            answer.write(path)

    def similar_items(
        self, items: Any = None, top: int = 10, *, candidates: Any = None, **options: Any
    ) -> "DataFrame":
        """`item`, `similar`, `score`, `rank` and `fallback`: by default, for every item."""
        sources = {"for_items": items, "candidates": candidates}
        return self._ask("similar-items", sources, {**options, "top": top})._table("similar")

    def fold_in(self, ratings: Any, **options: Any) -> "Recommender":
        """A model with these ratings' users added, or replaced. No item changes."""
        return self._ask("fold-in", {"fold_in": ratings}, options)

    def evaluate(
        self, test: Any, k: int = 10, *, candidates: Any = None, **options: Any
    ) -> Mapping[str, Any]:
        """For "known" and "new" users, the metrics of this model, "popularity" and "bias"."""
        sources = {"test": test, "candidates": candidates}
        with self._ask("evaluate", sources, {**options, "top": k}) as answer:
            return answer.metrics["evaluation"]

    @cached_property
    def recommendations(self) -> "DataFrame":
        """Those that `top` asked for, or else `recommend()`."""
        return (
            self._table("recommendations") if "recommended_for" in self.counts else self.recommend()
        )

    @cached_property
    def predictions(self) -> "DataFrame":
        """For the test ratings."""
        if "predictions" not in self.counts:
            raise MinesparkError("For predictions, pass test or holdout, or call predict.")
        return self._table("predictions")

    @cached_property
    def users(self) -> "DataFrame":
        """`id`, `count`, `bias` and `vector`."""
        return self._table("model/users").select("id", "count", "bias", "vector")

    @cached_property
    def items(self) -> "DataFrame":
        """`id`, `count`, `bias` and `vector`."""
        return self._table("model/items").select("id", "count", "bias", "vector")

    def save(self, path: Location, *, overwrite: bool = False) -> None:
        """The same as `write`. `load_recommender` opens it."""
        self.write(path, overwrite=overwrite)

    def summary(self) -> str:
        return summarise(self._record)


def _as_source(role: str, source: Any, options: RatingOptions) -> Any:
    """Lists become tables, and a DataFrame of ratings drops the columns that need not be pinned."""
    if is_frame(source) and role not in OWNERS:
        return matched_columns(source, pair_columns(options, role, None))[0]
    if isinstance(source, str | os.PathLike | pa.Table) or is_frame(source):
        return source
    if hasattr(source, "columns"):
        return pa.Table.from_pandas(source, preserve_index=False)
    values = list(source)
    if role in OWNERS and role not in ("users", "items"):
        return pa.table({OWNERS[role]: as_arrow(values)})
    if values and all(isinstance(value, str | os.PathLike) for value in values):
        return values
    usual = [OWNERS[role], "text"] if role in OWNERS else ["user", "item", "rating", "time"]
    names = [getattr(options, f"{name}_column", None) or name for name in usual]
    columns = list(zip(*values, strict=True)) or [(), ()]
    return pa.table(dict(zip(names, map(as_arrow, columns), strict=False)))


def _run(
    command: str,
    given: dict[str, Any],
    options: Any,
    spark: Any,
    model: Any = None,
    origin: Any = None,
) -> Any:
    sources = {role: _as_source(role, s, options) for role, s in given.items() if s is not None}
    space = Workspace(list(sources.values()), options, spark)
    with space.closing_on_error():
        files = dict(zip(sources, space.inputs, strict=True)) | (
            {"model": origin} if origin else {}
        )
        implicit = getattr(model.card.options if model else options, "implicit", None)
        job = Recommending(
            command, RecommendInputs.of(command, files, options, implicit), options, model
        )
        with space.target() as target:
            record = job(space.run, target)
    made = space, record, options, job.inputs.together, target.output.place
    return Recommender(*made, job.model) if isinstance(job.model, Model) else SplitResult(*made)


def _train(kind: str, ratings: Any, options: dict[str, Any], **tables: Any) -> Recommender:
    spark, sources = (
        options.pop("spark", None),
        {n: options.pop(n, None) for n in ("test", "candidates")},
    )
    chosen = OPTIONS[kind](**{"top": 0, **options})
    return _run(kind, {"ratings": ratings, **sources, **tables}, chosen, spark)


def als(ratings: Any, **options: Any) -> Recommender:
    """Factorise ratings by alternating least squares, with biases, or with `implicit=True` counts.

    Parameters
    ----------
    ratings
        A path, folder, glob or URI, a list of them, or a DataFrame, with user, item and rating.
    **options
        The fields of `ALSOptions`, and `spark`. `test` are ratings to predict and measure on, and
        `candidates` the items to rank. Every other kind of model takes these too.

    Examples
    --------
    >>> plays = [("ann", "a"), ("ann", "b"), ("bob", "a"), ("bob", "b"), ("cy", "a"), ("di", "z")]
    >>> with als(spark.createDataFrame(plays, ["user", "item"]), implicit=True) as model:
    ...     [(row.item, row.fallback) for row in model.recommend(1, users=["cy"]).collect()]
    [('b', False)]

    Cost: one pass and two shuffles of the ratings. In each iteration, each user's and item's
    factors go once to each block that needs them. The driver holds neither.
    """
    return _train("als", ratings, options)


def sgd(ratings: Any, **options: Any) -> Recommender:
    """Factorise ratings with biases by stochastic gradient descent. See `SGDOptions`, and `als`.

    Cost: in each pass, each block of items' factors visits each block of users.
    """
    return _train("sgd", ratings, options)


def bpr(ratings: Any, **options: Any) -> Recommender:
    """Learn to rank liked items above others (Rendle et al., 2009). See `BPROptions`, and `als`.

    Cost: as `sgd`.
    """
    return _train("bpr", ratings, options)


def item_knn(ratings: Any, **options: Any) -> Recommender:
    """Score an item by the user's ratings of its neighbours. See `NeighborOptions`, and `als`.

    Cost: each task reads all ratings, and visits the pairs of items that share a user.
    """
    return _train("item-knn", ratings, options)


def user_knn(ratings: Any, **options: Any) -> Recommender:
    """Score an item by the ratings of the user's neighbours. See `NeighborOptions`, and `als`.

    Cost: each task reads all ratings, and visits the pairs of users that share an item.
    """
    return _train("user-knn", ratings, options)


def content_based(ratings: Any, *, items: Any, **options: Any) -> Recommender:
    """Score an item by its words, from a table of `items`. See `ContentOptions`, and `als`.

    Cost: a pass over each table, and each task reads the items' profiles.
    """
    return _train("content", ratings, options, items=items)


def two_tower(ratings: Any, *, items: Any = None, users: Any = None, **options: Any) -> Recommender:
    """Learn vectors from ids and tables of `items` and `users`. See `TowerOptions`, and `als`.

    An item or user that is in its table gets a vector even if it has no ratings.

    Cost: as `sgd`, and each round averages the towers' weights.
    """
    return _train("two-tower", ratings, options, items=items, users=users)


def load_recommender(path: Location, *, spark: Any = None, **options: Any) -> Recommender:
    """Open a saved model of any kind. Cost: one pass over it, and a shuffle of its users."""
    saved, chosen = SavedModel.at(path), ServingOptions(**{"top": 0, **options})
    return _run("load", {}, chosen, spark, saved, saved.inputs())


def split_ratings(ratings: Any, *, spark: Any = None, **options: Any) -> SplitResult:
    """Divide ratings into `train` and `test`. See `SplitOptions`. Cost: one pass."""
    return _run(
        "split", {"ratings": ratings}, SplitOptions(**{"holdout": "random", **options}), spark
    )
