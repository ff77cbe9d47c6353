"""The commands of recommenders."""

from dataclasses import replace
from typing import Annotated, Any

from cyclopts import Parameter

from minespark.cli.parameters import FLAT, SPARK, Out, Spark
from minespark.cli.spark_options import SparkOptions
from minespark.recommend.options import OPTIONS, RatingOptions, ServingOptions, SplitOptions


def _file(purpose: str) -> Any:
    return Parameter(help=purpose)


Ratings = Annotated[list[str], _file("Files, folders, globs or URIs of user, item and rating.")]
Saved = Annotated[str, _file("The output of a training command, or its model folder.")]
Test = Annotated[str | None, _file("Ratings to predict, and to measure the model on.")]
Candidates = Annotated[str | None, _file("A table of the only items to recommend.")]
Items = Annotated[str | None, _file("A table of items: an id, and columns of words or categories.")]
Users = Annotated[str | None, _file("A table of users: an id, and columns of words or categories.")]
Serving = Annotated[ServingOptions, FLAT]
SERVING = ServingOptions()
PURPOSES = {
    "als": "Factorise ratings, or counts, by alternating least squares.",
    "sgd": "Factorise ratings by stochastic gradient descent.",
    "bpr": "Learn to rank the items that users like above the others.",
    "item-knn": "Recommend by each item's nearest items.",
    "user-knn": "Recommend by each user's nearest users.",
    "content": "Recommend by the TF-IDF profiles of --items.",
    "two-tower": "Learn vectors from ids, and from the features of --items and --users.",
}


def _trainer(kind: str) -> Any:
    settings: Any = OPTIONS[kind]
    items_hint, users_hint = (
        hint if hasattr(settings, name) else Annotated[None, Parameter(parse=False)]
        for hint, name in ((Items, "item_features"), (Users, "user_features"))
    )

    def command(
        ratings: Ratings,
        *,
        output: Out,
        items: Any = None,
        users: Any = None,
        test: Test = None,
        candidates: Candidates = None,
        options: Any = settings(),  # noqa: B008
        spark: Spark = SPARK,
    ) -> None:
        tables = {"items": items, "users": users, "test": test, "candidates": candidates}
        _run(kind, {"ratings": ratings, **tables}, output, options, spark)

    command.__name__, command.__doc__ = kind, PURPOSES[kind]
    command.__annotations__.update(
        items=items_hint, users=users_hint, options=Annotated[settings, FLAT]
    )
    return command


def recommend(
    model: Saved,
    /,
    *,
    output: Out,
    users: Annotated[
        str | None, _file("A table of the users to recommend for. By default, all.")
    ] = None,
    test: Test = None,
    candidates: Candidates = None,
    options: Serving = SERVING,
    spark: Spark = SPARK,
) -> None:
    """List each user's best items by a saved model, or measure it."""
    tables = {"for_users": users, "test": test, "candidates": candidates}
    _run("recommend", tables, output, options, spark, model)


def predict(
    model: Saved,
    pairs: Ratings,
    /,
    *,
    output: Out,
    options: Annotated[RatingOptions, FLAT] = RatingOptions(),  # noqa: B008
    spark: Spark = SPARK,
) -> None:
    """Score pairs of user and item by a saved model."""
    _run("predict", {"test": pairs}, output, ServingOptions(**vars(options), top=0), spark, model)


def similar_items(
    model: Saved,
    /,
    *,
    output: Out,
    items: Annotated[
        str | None, _file("A table of the items to ask about. By default, all.")
    ] = None,
    candidates: Candidates = None,
    options: Serving = SERVING,
    spark: Spark = SPARK,
) -> None:
    """List each item's most similar items by a saved model."""
    _run(
        "similar-items",
        {"for_items": items, "candidates": candidates},
        output,
        options,
        spark,
        model,
    )


def fold_in(
    model: Saved,
    ratings: Ratings,
    /,
    *,
    output: Out,
    test: Test = None,
    candidates: Candidates = None,
    options: Serving = SERVING,
    spark: Spark = SPARK,
) -> None:
    """Add users to a saved model without retraining, and recommend for them."""
    tables = {"fold_in": ratings, "test": test, "candidates": candidates}
    _run("fold-in", tables, output, options, spark, model)


def split(
    ratings: Ratings,
    *,
    output: Out,
    options: Annotated[SplitOptions, FLAT] = SplitOptions(),  # noqa: B008
    spark: Spark = SPARK,
) -> None:
    """Divide ratings into train/ and test/: by default, at random."""
    _run(
        "split",
        {"ratings": ratings},
        output,
        replace(options, holdout=options.holdout or "random"),
        spark,
    )


def _run(
    command: str,
    paths: dict[str, Any],
    output: str,
    options: RatingOptions,
    spark: SparkOptions,
    model: str | None = None,
) -> None:
    from minespark.cli.running import run_once
    from minespark.recommend.inputs import RecommendInputs
    from minespark.recommend.job import Recommending
    from minespark.recommend.model import SavedModel
    from minespark.recommend.summary import summarise
    from minespark.runtime.listing import list_files

    lists = {role: [p] if isinstance(p, str) else p for role, p in paths.items() if p is not None}
    files = {role: list_files(names, options) for role, names in lists.items()}
    saved = None if model is None else SavedModel.at(model)
    files |= {"model": saved.inputs()} if saved else {}
    implicit = getattr(saved.card.options if saved else options, "implicit", None)
    inputs = RecommendInputs.of(command, files, options, implicit)
    run_once(
        inputs.together,
        output,
        options,
        spark,
        Recommending(command, inputs, options, saved),
        summarise,
    )


COMMANDS = *map(_trainer, OPTIONS), recommend, predict, similar_items, fold_in, split
