"""Online policies as objects, which need no Spark."""

from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa

from minespark.runtime.keys import KeyIndex
from minespark.runtime.options import require
from minespark.selection.matching.auction import Auction, Replay, keys_in_markets
from minespark.selection.matching.offline import best_revenues
from minespark.sketches.values import item_column

Bids = Mapping[Any, Mapping[Any, float] | Iterable[Any]]


class Policy:
    """Gives each query to an advertiser that can pay its whole bid, or to nobody.

    Parameters
    ----------
    bids
        For each advertiser, its bid on each query, or a list of the queries on which it bids 1.
    budgets
        Each advertiser's budget.
    ties
        Whether the `first` or the `last` of the budgets' advertisers wins a tie.

    Cost: for each query, a look at each of its bids.
    """

    name: ClassVar[str]

    def __init__(
        self, bids: Bids, budgets: Mapping[Any, float], *, ties: str = "first", seed: int = 1
    ) -> None:
        require(isinstance(bids, Mapping) and isinstance(budgets, Mapping), "Pass two mappings.")
        offers = [(who, *offer) for who, own in bids.items() for offer in _offers(own)]
        bidders, queries, amounts = map(list, zip(*offers, strict=True)) if offers else ([], [], [])
        listed = pa.table({"advertiser": _names(bidders), "query": _names(queries)})
        limits = {
            "advertiser": _names(list(budgets)),
            "budget": np.array([*budgets.values()], float),
        }
        self._auction = Auction.of(
            listed.append_column("bid", [np.array(amounts, float)]), pa.table(limits)
        )
        self._replay, self._index = (
            Replay(self._auction, self.name, ties, seed),
            KeyIndex(self._auction.queries),
        )
        self._advertisers = list(budgets)
        self._winners = np.array([*budgets, None], object)[np.append(self._auction.bidders, -1)]
        self._known = dict(zip(queries, self._numbers(queries)[:, None], strict=True))
        self._counts = np.zeros(len(self._auction.queries) + 1, np.int64)

    def _numbers(self, queries: Any) -> np.ndarray:
        names = queries if isinstance(queries, pa.Array | pa.ChunkedArray) else _names(queries)
        numbers = self._index.find(keys_in_markets(pa.table({"query": names}), "query"))
        return np.where(names.is_null(), -1, numbers) if names.null_count else numbers

    def match(self, queries: Any) -> Any:
        """The advertiser that gets a query, or None. For a batch, an array of them."""
        if isinstance(queries, str | bytes) or not isinstance(queries, Iterable):
            number = self._known.get(queries)
            number = self._numbers([queries]) if number is None else number
            self._counts[number[0]] += 1
            return self._winners[self._replay.take(number)[0]]
        numbers = self._numbers(queries)
        np.add.at(self._counts, numbers, 1)
        return self._winners[self._replay.take(numbers)]

    @property
    def revenue(self) -> float:
        spent = sum((self._auction.budgets - self._replay.left).tolist())
        return float(spent / self._auction.unit[0])

    @property
    def remaining(self) -> dict[Any, float]:
        left = self._replay.left / self._auction.unit[0]
        return dict(zip(self._advertisers, left.tolist(), strict=True))

    def optimum(self) -> float:
        """The most that the queries so far could have earned: exact if all bids are equal."""
        markets = np.zeros(len(self._advertisers), np.int64)
        return float(best_revenues(self._auction, self._counts[:-1], markets)[0].sum())


def _offers(own: Any) -> Iterable[tuple[Any, float]]:
    return (
        own.items()
        if isinstance(own, Mapping)
        else ((q, 1) for q in ([own] if isinstance(own, str) else own))
    )


def _names(values: Any) -> pa.Array:
    numeric = getattr(getattr(values, "dtype", None), "kind", "") in ("i", "u")
    return pa.array(values) if numeric else item_column(list(values))


class Greedy(Policy):
    """The highest bid wins. It earns at least half of the optimum.

    >>> greedy = Greedy({"A": ["x"], "B": ["x", "y"]}, {"A": 4, "B": 4}, ties="last")
    >>> greedy.match("x"), greedy.match(list("xxxyyyy")).tolist(), greedy.revenue, greedy.optimum()
    ('B', ['B', 'B', 'B', None, None, None, None], 4.0, 8.0)
    """

    name = "greedy"


class Ranking(Policy):
    """A random order of the advertisers decides (Karp, Vazirani and Vazirani, 1990).

    Unequal bids are scaled by 1 - e^-u, for each advertiser's own random u from 0 to 1.
    """

    name = "ranking"


class Balance(Policy):
    """The largest remaining budget wins, whatever the bid.

    >>> balance = Balance({"A": ["x"], "B": ["x", "y"]}, {"A": 4, "B": 4})
    >>> balance.match(list("xxxxyyyy")).tolist(), balance.revenue
    (['A', 'B', 'A', 'B', 'B', 'B', None, None], 6.0)
    """

    name = "balance"


class MSVV(Policy):
    """The bid times 1 - e^-f wins, where f is the share of the budget that is left.

    It earns 1 - 1/e of the optimum if bids are small (Mehta, Saberi, Vazirani and Vazirani, 2005).
    """

    name = "msvv"
