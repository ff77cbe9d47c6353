"""What an algorithm is to find."""

from typing import NamedTuple


class Goal(NamedTuple):
    least: int  # baskets that hold an itemset
    longest: int | None
    limit: int  # itemsets
    seed: int

    @property
    def candidates(self) -> int:
        """The most that one pass may count."""
        return max(2 * self.limit, 1_000_000)
