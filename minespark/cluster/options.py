"""The options of clustering."""

import re
from dataclasses import dataclass
from typing import Any, Literal

from minespark.runtime.options import declare_option, require, whole_number
from minespark.vectors.options import FitOptions, VectorOptions

MOST_CLUSTERS, MOST_CHOICES = 100_000, 200
MOST_CURE_SAMPLE = 50_000


@dataclass(frozen=True, kw_only=True)
class WeightedOptions(VectorOptions):
    weight_column: str | None = declare_option("weight_column", None)
    """How much each row counts. By default a column called sample_weight, or else 1."""
    metric: Literal["euclidean", "cosine"] = declare_option("metric", "euclidean")
    """With cosine only directions count, and a row's cost is 1 - cosine."""

    @property
    def spherical(self) -> bool:
        return self.metric == "cosine"


@dataclass(frozen=True, kw_only=True)
class KMeansOptions(WeightedOptions, FitOptions):
    k: tuple[int | str, ...] = declare_option("k")
    """The number of clusters, or several to compare, such as 5,10,20 or 2-12."""
    iterations: int = declare_option("iterations", 100)
    """The most of Lloyd's rounds over all rows, after the start."""
    tol: float = declare_option("tol", 1e-4)
    """Stop when moving the centres would save less than this share of the cost."""
    rounds: int = declare_option("rounds", 5)
    """The most oversampling rounds. They stop when one finds nothing better."""
    sample_size: int | None = declare_option("sample_size", None)
    """The candidates that a round draws, which the driver holds. By default about 200 k."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "k", _counts(self.k))
        super().__post_init__()
        self._whole("iterations", 0)
        self._whole("rounds", 1)
        self._whole("sample_size", 0)
        require(0 <= self.tol < 1, "tol must be at least 0, and below 1.")


@dataclass(frozen=True, kw_only=True)
class _OneK(VectorOptions):
    k: int = declare_option("k")
    """The number of clusters."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._whole("k", 1, MOST_CLUSTERS)


@dataclass(frozen=True, kw_only=True)
class CoresetOptions(_OneK, WeightedOptions):
    size: int | None = declare_option("size", None)
    """About how many points to keep. By default 200 k, and at least 10,000."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._whole("size", self.k)


@dataclass(frozen=True, kw_only=True)
class BFROptions(_OneK, WeightedOptions, FitOptions):
    confidence: float = declare_option("confidence", 0.95)
    """The share of a Gaussian cluster that lies within the Mahalanobis threshold."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require(0 < self.confidence < 1, "confidence must lie between 0 and 1.")


@dataclass(frozen=True, kw_only=True)
class CUREOptions(_OneK, FitOptions):
    representatives: int = declare_option("representatives", 100)
    """The well-scattered points that stand for a cluster."""
    shrink: float = declare_option("shrink", 0.3)
    """How far they move towards its mean: 0 follows any shape, and 1 finds only round ones."""
    sample_size: int = declare_option("sample_size", 5000)
    """The rows that are clustered on the driver, in time that grows with their square."""
    outliers: bool = declare_option("outliers", True)
    """Whether to drop the sample's slowly growing groups as noise. All rows are still assigned."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._whole("representatives", 1, 1000)
        self._whole("sample_size", 2 * self.k, MOST_CURE_SAMPLE)
        require(0 <= self.shrink <= 1, "shrink must be from 0 to 1.")


def _counts(given: Any) -> tuple[int, ...]:
    counts: list[Any] = []
    for item in given if hasattr(given, "__iter__") and not isinstance(given, str) else [given]:
        for part in item.split(",") if isinstance(item, str) else [item]:
            span = re.fullmatch(r" *(\d+)(?:-(\d+))? *", part) if isinstance(part, str) else None
            found = range(int(span[1]), int(span[2] or span[1]) + 1) if span else [part]
            counts += found[: MOST_CHOICES + 1]
    require(0 < len(counts) <= MOST_CHOICES, f"k must be from 1 to {MOST_CHOICES} numbers.")
    return tuple(sorted({whole_number("k", count, 1, MOST_CLUSTERS) for count in counts}))
