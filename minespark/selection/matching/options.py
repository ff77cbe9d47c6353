"""The options of allocate."""

from dataclasses import dataclass
from typing import Literal

from minespark.runtime.options import FieldOptions, declare_option, require

POLICIES = "greedy", "ranking", "balance", "msvv"
MOST_SEEDS = 1000


@dataclass(frozen=True, kw_only=True)
class AllocateOptions(FieldOptions):
    policy: tuple[str, ...] = declare_option("policy", POLICIES)
    """The policies to replay: greedy, ranking, balance and msvv. Repeat it for several."""
    seeds: int = declare_option("seeds", 5)
    """How many random orders ranking is replayed with."""
    ties: Literal["first", "last"] = declare_option("ties", "first")
    """Which of the budgets' advertisers wins a tie."""
    assignments: bool = declare_option("assignments", False)
    """Also write who gets each query, under each policy and seed."""
    query_column: str | None = declare_option("query_column", None)
    """In the log and the bids. By default query or keyword."""
    advertiser_column: str | None = declare_option("advertiser_column", None)
    """In the bids and the budgets. By default advertiser, bidder or campaign."""
    bid_column: str | None = declare_option("bid_column", None)
    """By default bid or price. Without one, every bid is 1."""
    budget_column: str | None = declare_option("budget_column", None)
    """By default budget."""
    market_column: str | None = declare_option("market_column", None)
    """Markets share no query or budget. By default the column market, if there is one."""
    time_column: str | None = declare_option("time_column", None)
    """Replay in the order of this column, and not of the input."""

    def __post_init__(self) -> None:
        super().__post_init__()
        named = [name.strip().lower() for given in self.policy for name in given.split(",")]
        require(
            named and set(named) <= set(POLICIES), f"A policy is one of: {', '.join(POLICIES)}."
        )
        object.__setattr__(self, "policy", tuple(dict.fromkeys(named)))
        require(1 <= self.seeds <= MOST_SEEDS, f"seeds must be from 1 to {MOST_SEEDS}.")

    @property
    def runs(self) -> list[tuple[str, int | None]]:
        """Each policy, with each seed if it is random."""
        seeds = range(self.seed, self.seed + self.seeds)
        return [
            (name, seed)
            for name in self.policy
            for seed in (seeds if name == "ranking" else [None])
        ]
