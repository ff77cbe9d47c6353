"""The options of select."""

import math
from dataclasses import dataclass
from typing import Literal

from minespark.runtime.options import declare_option, require
from minespark.vectors.options import VectorOptions

OBJECTIVES = "coverage", "facility", "influence"
MOST_PICKS = 10_000_000
OWNERS = {
    "coverage": ("text_column", "items_column", "ngram", "unit", "weights"),
    "influence": (
        "probability",
        "probability_column",
        "undirected",
        "src_column",
        "dst_column",
        "costs",
    ),
}


@dataclass(frozen=True, kw_only=True)
class SelectOptions(VectorOptions):
    locations = ("weights", "costs")

    objective: str = declare_option("objective", "coverage")
    """coverage, facility, influence, or your own function of a list of rows, as module:name."""
    k: int | None = declare_option("k", None)
    """The most rows to pick."""
    budget: float | None = declare_option("budget", None)
    """The most that the picks may cost together."""
    cost_column: str | None = declare_option("cost_column", None)
    """With a budget, the column of costs; "cost" by default."""
    method: Literal["auto", "lazy", "stochastic", "distributed"] = declare_option("method", "auto")
    """By default lazy greedy, and distributed greedy if the input is too large for that."""
    parts: int | None = declare_option("parts", None)
    """The parts of distributed greedy's first round. By default they follow from the size."""
    epsilon: float = declare_option("epsilon", 0.02)
    """What stochastic greedy may lose of its guarantee, and the error of an estimated spread."""
    text_column: str | None = declare_option("text_column", None)
    """For coverage of n-grams, the column of texts. By default text."""
    items_column: str | None = declare_option("items_column", None)
    """For coverage of sets, the column of lists. By default items, or each line of a text file."""
    ngram: int | None = declare_option("ngram", None)
    """Words or characters in an n-gram; 2 by default."""
    unit: Literal["word", "char"] | None = declare_option("unit", None)
    """What n-grams are made of; words by default."""
    weights: str | None = declare_option("weights", None)
    """For coverage, a table of item and weight. An item or n-gram that it omits weighs 1."""
    metric: Literal["euclidean", "cosine"] = declare_option("metric", "euclidean")
    """For facility location."""
    probability: float | None = declare_option("probability", None)
    """For influence, the chance of each edge. By default 1 over its target's in-degree."""
    probability_column: str | None = declare_option("probability_column", None)
    """The column that holds each edge's own chance."""
    undirected: bool = declare_option("undirected", False)
    """Influence passes both ways along an edge."""
    src_column: str | None = declare_option("src_column", None)
    """The name or number of the column of those who influence. By default src, or the first."""
    dst_column: str | None = declare_option("dst_column", None)
    """The name or number of the column of those who are influenced."""
    costs: str | None = declare_option("costs", None)
    """For influence with a budget, a table of id and cost. A node that it omits is not picked."""

    @property
    def reads_vectors(self) -> bool:
        return self.objective == "facility" or bool(self.columns)

    @property
    def cost_name(self) -> str | None:
        return None if self.budget is None else self.cost_column or "cost"

    @property
    def sampling(self) -> float | None:
        """Stochastic greedy's epsilon."""
        return self.epsilon if self.method == "stochastic" else None

    @property
    def filters(self) -> tuple[str, ...]:
        """Columns that are not coordinates."""
        return (self.cost_name,) if self.cost_name else ()

    def __post_init__(self) -> None:
        super().__post_init__()
        known = self.objective in OBJECTIVES or ":" in self.objective
        require(known, f"objective must be {', '.join(OBJECTIVES)}, or module:function.")
        require(self.k is not None or self.budget is not None, "Pass -k, --budget, or both.")
        for name, most in (("k", MOST_PICKS), ("parts", 1 << 20), ("ngram", 1000)):
            self._whole(name, 1, most)
        require(0 <= (self.budget or 0) < math.inf, "budget must be a number of at least 0.")
        require(0.001 <= self.epsilon < 1, "epsilon must be from 0.001, and below 1.")
        require(0 <= (self.probability or 0) <= 1, "probability must be from 0 to 1.")
        for owner, names in OWNERS.items():
            for name in names if owner != self.objective else ():
                require(getattr(self, name) in (None, False), f"{name} is only for {owner}.")
        priced = self.cost_column or self.costs
        require(self.budget is not None or not priced, "Costs need a --budget.")
        require(
            not self.parts or self.method in ("auto", "distributed"), "parts is for distributed."
        )
        if self.objective == "influence":
            require(self.budget is None or self.costs, "With influence, a budget needs --costs.")
            require(not (self.parts or self.method == "distributed"), "Influence has no parts.")
            both = self.probability is not None and self.probability_column
            require(not both, "Pass a probability or a column of them.")
