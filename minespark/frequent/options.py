"""Options of the itemset jobs."""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal

from minespark.runtime.options import FieldOptions, declare_option, require

MOST = 1_000_000_000  # itemsets and rules are numbered in 32 bits


@dataclass(frozen=True, kw_only=True)
class BasketOptions(FieldOptions):
    items_column: str | None = declare_option("items_column", None)
    """The column that holds each basket's list. By default items."""
    basket_column: str | None = declare_option("basket_column", None)
    """The name or number of the column that identifies a row's basket."""
    item_column: str | None = declare_option("item_column", None)
    """With --basket-column, the column of a table that has a row for each item."""

    def __post_init__(self) -> None:
        super().__post_init__()
        both = self.item_column is not None and self.items_column is not None
        require(not both, "Pass --items-column for lists, or --item-column for single items.")


@dataclass(frozen=True, kw_only=True)
class ItemsetOptions(BasketOptions):
    min_support: float | None = declare_option("min_support", None)
    """The share of baskets that must hold an itemset."""
    min_count: int | None = declare_option("min_count", None)
    """The number of baskets that must hold an itemset."""
    top: int | None = declare_option("top", None)
    """Find this many of the most frequent itemsets, whatever their support."""
    max_length: int | None = declare_option("max_length", None)
    """The most items in an itemset."""
    kind: Literal["all", "closed", "maximal"] = declare_option("kind", "all")
    """List all, those with no equally frequent superset, or those with no frequent superset."""
    min_confidence: float | None = declare_option("min_confidence", None)
    """Also find the association rules with at least this confidence."""
    method: Literal["son", "apriori", "pcy", "multistage", "multihash", "toivonen"] = (
        declare_option("method", "son")
    )
    """All give the same answer. SON is the fastest."""
    buckets: int | None = declare_option("buckets", None)
    """The size of PCY's hash table. By default, what fits a task."""
    sample_size: int | None = declare_option("sample_size", None)
    """The baskets in Toivonen's first sample. By default, enough to expect 100 of an itemset."""
    max_itemsets: int = declare_option("max_itemsets", 10_000_000)
    """Refuse a support that gives more frequent itemsets than this."""
    max_rules: int = declare_option("max_rules", 20_000_000)
    """Refuse a confidence that gives more rules than this."""

    def __post_init__(self) -> None:
        super().__post_init__()
        given = [value is not None for value in (self.min_support, self.min_count, self.top)]
        require(sum(given) == 1, "Pass one of --min-support, --min-count and --top.")
        require(
            self.min_support is None or 0 < self.min_support <= 1,
            "min_support is a share, above 0 and up to 1. For a number, pass --min-count.",
        )
        confidence = self.min_confidence
        require(confidence is None or 0 <= confidence <= 1, "min_confidence must be from 0 to 1.")
        whole = "min_count top max_length buckets sample_size max_itemsets max_rules"
        for name in whole.split():
            value, most = getattr(self, name), math.inf if name == "min_count" else MOST
            in_range = value is None or (value == int(value) and 1 <= value <= most)
            require(in_range, f"{name} must be a whole number from 1 to {MOST:,}.")
        require(not self.top or self.kind == "all", "top cannot be limited to a kind.")
        require((self.top or 0) <= self.max_itemsets, "top is more than max_itemsets.")

    def threshold(self, baskets: int) -> int:
        """The least count. The support is the decimal that was typed, so 0.07 of 100 is 7."""
        if self.min_support is None:
            return int(self.min_count or 1)
        return max(1, math.ceil(Fraction(str(self.min_support)) * baskets))
