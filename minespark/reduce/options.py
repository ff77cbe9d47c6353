"""The options of SVD, PCA, CUR and random projection."""

from dataclasses import dataclass
from typing import Literal

from minespark.runtime.options import declare_option, require
from minespark.vectors.options import FitOptions

USUAL_ENERGY = 0.9


@dataclass(frozen=True, kw_only=True)
class SVDOptions(FitOptions):
    rank: int | None = declare_option("rank", None)
    """The number of components."""
    energy: float | None = declare_option("energy", None)
    """Or the share of the sum of squares (for PCA, the variance) to keep. By default 0.9."""
    tol: float = declare_option("tol", 1e-4)
    """For wide rows: stop when no singular value is likely to grow by more than this share."""
    passes: int = declare_option("passes", 20)
    """For wide rows: the most products with the matrix."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._whole("rank", 1)
        self._whole("passes", 1)
        require(self.rank is None or self.energy is None, "Give rank or energy, not both.")
        require(
            self.energy is None or 0 < self.energy <= 1, "energy must be above 0, and at most 1."
        )
        require(0 <= self.tol < 1, "tol must be at least 0, and below 1.")


@dataclass(frozen=True, kw_only=True)
class CUROptions(SVDOptions):
    sampling: Literal["leverage", "norm"] = declare_option("sampling", "leverage")
    """Pick by the share in the leading singular vectors, or by squared norm."""
    keep_columns: int | None = declare_option("keep_columns", None)
    """How many columns to pick. By default 4 times the rank."""
    keep_rows: int | None = declare_option("keep_rows", None)
    """How many rows to pick. By default twice as many as columns."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._whole("keep_columns", 1)
        self._whole("keep_rows", 1)


@dataclass(frozen=True, kw_only=True)
class ProjectionOptions(FitOptions):
    epsilon: float = declare_option("epsilon", 0.1)
    """The share by which any squared distance may change. It sets the dimensions."""
    dimensions: int | None = declare_option("dimensions", None)
    """Or the dimensions themselves."""
    matrix: Literal["dense", "sparse"] | None = declare_option("matrix", None)
    """Random signs everywhere, or a few in each column. By default, sparse for sparse rows."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._whole("dimensions", 1, 1 << 20)
        require(0 < self.epsilon < 1, "epsilon must lie between 0 and 1.")
