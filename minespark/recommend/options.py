"""Options of the recommenders."""

import math
from dataclasses import dataclass, fields
from typing import ClassVar, Literal

from minespark.runtime.options import FieldOptions, declare_option, require

Split = Literal["random", "time", "last"]
MOST_TOP, MOST_RANK = 10_000, 1024
# The least value of each numeric option, and the greatest.
RANGES = {
    "top": (0, MOST_TOP),
    "rank": (0, MOST_RANK),
    "iterations": (1, 100_000),
    "neighbors": (1, MOST_TOP),
    "max_raters": (2, math.inf),
    "terms": (1, MOST_TOP),
    "batch": (2, 16_384),
    "holdout_share": (0.0001, 0.9999),
    "tol": (1e-7, 1),
    **dict.fromkeys(["alpha", "learning_rate", "temperature"], (1e-6, 1e6)),
    **dict.fromkeys(["regularization", "regularization_per_rating", "shrinkage"], (0, 1e12)),
}


@dataclass(frozen=True, kw_only=True)
class RatingOptions(FieldOptions):
    reads_colons: ClassVar[bool] = True

    user_column: str | None = declare_option("user_column", None)
    """The name or number of the column of users. By default user, or the first."""
    item_column: str | None = declare_option("item_column", None)
    """By default item, or the second."""
    rating_column: str | None = declare_option("rating_column", None)
    """By default rating, or the third. Implicit data may have none."""
    time_column: str | None = declare_option("time_column", None)
    """Numbers or ISO times, which tell the latest of a repeated pair. By default, input order."""

    def __post_init__(self) -> None:
        super().__post_init__()
        for field in fields(self):
            if (value := getattr(self, field.name)) is not None and field.name in RANGES:
                least, most = RANGES[field.name]
                require(least <= value <= most, f"{field.name} must be from {least} to {most}.")
                is_count = field.type in (int, int | None)
                require(
                    value == int(value) or not is_count, f"{field.name} must be a whole number."
                )
                object.__setattr__(self, field.name, int(value) if is_count else float(value))


@dataclass(frozen=True, kw_only=True)
class SplitOptions(RatingOptions):
    holdout: Split | None = declare_option("holdout", None)
    """Test on random pairs, on the latest ratings, or on each user's last item."""
    holdout_share: float = declare_option("holdout_share", 0.2)
    """The share to hold out at random or by time."""


@dataclass(frozen=True, kw_only=True)
class ServingOptions(RatingOptions):
    top: int = declare_option("top", 10)
    """How many items to list for each user. With 0, none, and metrics are at 10."""
    include_seen: bool = declare_option("include_seen", False)
    """Also recommend the items that a user has rated."""
    recall: float | None = declare_option("recall", None)
    """Search an index of the items, which finds this share of the best, and not all of them."""
    relevant: float | None = declare_option("relevant", None)
    """The least test rating that is a hit. By default the mean, or any count above 0."""


@dataclass(frozen=True, kw_only=True)
class TrainingOptions(ServingOptions, SplitOptions):
    implicit: bool = declare_option("implicit", False)
    """The ratings are counts, such as plays, and a missing one suggests no interest."""
    confidence: Literal["log", "linear"] = declare_option("confidence", "log")
    """An implicit count r weighs 1 + alpha log(1 + r), or 1 + alpha r."""
    alpha: float = declare_option("alpha", 1.0)


@dataclass(frozen=True, kw_only=True)
class FactorOptions(TrainingOptions):
    rank: int = declare_option("rank", 64)
    """The number of factors."""
    regularization: float | None = declare_option("regularization", None)
    """The penalty on a user's or item's squared factors. By default, chosen from the data."""
    regularization_per_rating: float | None = declare_option("regularization_per_rating", None)
    """A further penalty for each of its ratings, as in MLlib."""


@dataclass(frozen=True, kw_only=True)
class ALSOptions(FactorOptions):
    iterations: int | None = declare_option("iterations", None)
    """Run exactly this many, and not until converged."""
    tol: float = declare_option("tol", 1e-4)
    """It has converged when an iteration lowers the loss by less than this share."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.rank or not self.implicit, "Implicit data needs a rank of at least 1.")


@dataclass(frozen=True, kw_only=True)
class SGDOptions(FactorOptions):
    iterations: int = declare_option("iterations", 40)
    """Passes over the ratings."""
    learning_rate: float = declare_option("learning_rate", 0.02)
    """The first pass's. It falls evenly to 0."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require(not self.implicit, "sgd fits explicit ratings. For counts, use als or bpr.")


@dataclass(frozen=True, kw_only=True)
class _Ranking(TrainingOptions):
    implicit: bool = declare_option("implicit", True)
    """Always so: each pair with a count above 0 is one the user likes."""
    rank: int = declare_option("rank", 64)
    """The length of the vectors."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.implicit, "This model ranks items, and does not predict ratings.")
        require(self.rank, "rank must be at least 1.")


@dataclass(frozen=True, kw_only=True)
class BPROptions(_Ranking):
    iterations: int = declare_option("iterations", 100)
    """Passes over the ratings."""
    learning_rate: float = declare_option("learning_rate", 0.2)
    """The first pass's. It falls evenly to 0."""
    regularization: float = declare_option("regularization", 0.01)
    """The penalty at each step."""


@dataclass(frozen=True, kw_only=True)
class NeighborOptions(TrainingOptions):
    neighbors: int = declare_option("neighbors", 50)
    """How many of its most similar each item or user keeps."""
    shrinkage: float = declare_option("shrinkage", 25)
    """A similarity from n shared ratings is multiplied by n / (n + shrinkage)."""
    max_raters: int = declare_option("max_raters", 2000)
    """A user or item with more ratings than this links only a sample of about so many."""


@dataclass(frozen=True, kw_only=True)
class _Described(TrainingOptions):
    item_features: tuple[str, ...] = declare_option("item_features", ())
    """The columns of --items to use. By default, all but the id."""


@dataclass(frozen=True, kw_only=True)
class ContentOptions(_Described):
    terms: int = declare_option("terms", 200)
    """How many of its strongest terms a user's profile keeps."""


@dataclass(frozen=True, kw_only=True)
class TowerOptions(_Ranking, _Described):
    user_features: tuple[str, ...] = declare_option("user_features", ())
    """The columns of --users to use. By default, all but the id."""
    iterations: int = declare_option("iterations", 12)
    """Passes over the ratings."""
    learning_rate: float = declare_option("learning_rate", 0.1)
    """Of Adagrad."""
    batch: int = declare_option("batch", 256)
    """Each pair's negatives are the other items of its batch."""
    temperature: float = declare_option("temperature", 0.15)
    """Cosines are divided by this before the softmax."""
    logq: bool = declare_option("logq", True)
    """Correct for popular items being negatives more often."""


OPTIONS: dict[str, type[TrainingOptions]] = {
    "als": ALSOptions,
    "sgd": SGDOptions,
    "bpr": BPROptions,
    "item-knn": NeighborOptions,
    "user-knn": NeighborOptions,
    "content": ContentOptions,
    "two-tower": TowerOptions,
}
