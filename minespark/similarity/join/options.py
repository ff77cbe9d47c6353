"""The options of a similarity join."""

from dataclasses import dataclass
from typing import Literal

from minespark.runtime.options import declare_option, require
from minespark.vectors.options import VectorOptions

RANGES = {"jaccard": (1e-6, 1), "cosine": (-1, 1), "hamming": (0, 63)}


@dataclass(frozen=True, kw_only=True)
class SimilarityJoinOptions(VectorOptions):
    metric: Literal["jaccard", "cosine", "euclidean", "manhattan", "hamming"] = declare_option(
        "metric", "jaccard"
    )
    """Jaccard for texts or sets, Hamming for their SimHash fingerprints, the others for vectors."""
    threshold: float = declare_option("threshold")
    """The least similarity of a pair, or its greatest distance."""
    recall: float = declare_option("recall", 0.99)
    """The chance of finding a pair at the threshold. Nearer pairs have a better one."""
    method: Literal["auto", "lsh", "exact"] = declare_option("method", "auto")
    """By default, whichever a sample says is cheaper."""
    max_pairs: int | None = declare_option("max_pairs", None)
    """Refuse a larger result. By default 100 for each row, and at least 100 million."""
    text_column: str | None = declare_option("text_column", None)
    """The column of texts. By default text."""
    items_column: str | None = declare_option("items_column", None)
    """The column of lists. By default items, or each line of a text file."""
    ngram: int | None = declare_option("ngram", None)
    """Words or characters in a shingle; 5 by default."""
    unit: Literal["word", "char"] | None = declare_option("unit", None)
    """What shingles are made of; words by default."""
    bits: int = declare_option("bits", 32)
    """The bits to keep of each MinHash value."""

    @property
    def reads_vectors(self) -> bool:
        return self.metric not in ("jaccard", "hamming") or bool(self.columns)

    def __post_init__(self) -> None:
        super().__post_init__()
        low, high = RANGES.get(self.metric, (0, 1e100))
        require(
            low <= self.threshold <= high,
            f"With {self.metric}, threshold must be from {low} to {high}.",
        )
        require(0 < self.recall <= 1, "recall must be above 0, and at most 1.")
        self._whole("max_pairs", 0)
        self._whole("ngram", 1, 1000)
        self._whole("bits", 1, 32)
