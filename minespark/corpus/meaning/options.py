"""The options of dedup-semantic."""

import os
from dataclasses import dataclass

from minespark.corpus.options import KeepOptions
from minespark.runtime.options import declare_option, require

MOST_CLUSTERS = 16_384


@dataclass(frozen=True, kw_only=True)
class SemanticOptions(KeepOptions):
    threshold: float = declare_option("threshold", 0.9)
    """The cosine similarity of embeddings at which a document is a duplicate."""
    embedding_column: str | None = declare_option("embedding_column", None)
    """The column of embeddings; by default the one called embedding, vector, features or so."""
    model: str | None = declare_option("model", None)
    """Embed the text with this sentence-transformers model: a Hugging Face name, or a folder."""
    recall: float = declare_option("recall", 0.99)
    """The share of pairs at the threshold that should meet in a cluster. 1 compares all pairs."""
    clusters: int | None = declare_option("clusters", None)
    """How many clusters to form. By default twice the square root of the number of documents."""
    prune: float = declare_option("prune", 0.0)
    """After dedup, also remove this share of what is left: the most prototypical documents (D4)."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.model is not None:
            object.__setattr__(self, "model", os.fspath(self.model))
        require(0 < self.threshold <= 1, "threshold must be above 0, and at most 1.")
        require(0 < self.recall <= 1, "recall must be above 0, and at most 1.")
        require(0 <= self.prune < 1, "prune must be at least 0, and below 1.")
        require(not (self.model and self.embedding_column), "Give a model or an embedding column.")
        self._whole("clusters", 1, MOST_CLUSTERS)
