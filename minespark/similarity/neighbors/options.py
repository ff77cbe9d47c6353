"""The options of a search for neighbours."""

from dataclasses import dataclass
from typing import Literal

from minespark.runtime.options import declare_option, require
from minespark.similarity.neighbors.filters import Condition
from minespark.vectors.options import VectorOptions

MOST_NEIGHBORS = 10_000


@dataclass(frozen=True, kw_only=True)
class NeighborsOptions(VectorOptions):
    k: int = declare_option("k", 10)
    """The neighbours of each query. With 0, only build the index."""
    metric: Literal["euclidean", "cosine", "dot"] | None = declare_option("metric", None)
    """The distance is Euclidean (the default), 1 - cosine, or minus the dot product."""
    method: Literal["auto", "exact", "hnsw", "ivfpq", "rabitq"] = declare_option("method", "auto")
    """By default exact if that is cheaper, and else ivfpq."""
    recall: float = declare_option("recall", 0.95)
    """The share of true neighbours to find. The search is tuned to it on a sample."""
    where: tuple[str, ...] = declare_option("where", ())
    """Search only rows that meet these conditions, such as lang=en,de or year>=2020."""
    filter_columns: tuple[str, ...] = declare_option("filter_columns", ())
    """Further columns to store in the index, for later conditions."""
    save_index: bool = declare_option("save_index", True)
    """Whether to write index/, which can be searched again as BASE, or from plain Python."""

    @property
    def conditions(self) -> list[Condition]:
        return list(map(Condition.parse, self.where))

    @property
    def filters(self) -> list[str]:
        names = [name for text in self.filter_columns for name in text.split(",")]
        return list(
            {
                n.strip().casefold(): n.strip()
                for n in [*names, *(c.column for c in self.conditions)]
            }.values()
        )

    def __post_init__(self) -> None:
        super().__post_init__()
        self._whole("k", 0, MOST_NEIGHBORS)
        require(0 < self.recall <= 1, "recall must be above 0, and at most 1.")
        require(all(self.filters), "A filter needs a column's name.")
        require(self.k or self.save_index, "With k = 0 and no index, there is nothing to do.")
