"""Bids and budgets as arrays, and the one loop that every policy runs.

Money is counted in whole units of a billionth or so, so that three bids of 0.1 spend exactly 0.3.
"""

import math
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from minespark.hashing.mix import mix64
from minespark.jit import kernel
from minespark.runtime.arrays import array, frozen, whole
from minespark.runtime.keys import GOLDEN, encode, find, order_by_code, repeats
from minespark.runtime.options import require
from minespark.selection.matching.options import POLICIES
from minespark.sketches.values import keys_of
from minespark.vectors.fingerprints import chances

GREEDY, RANKING, BALANCE, MSVV = range(4)
MOST_MONEY = 1e15


def market_keys(rows: pa.Table) -> np.ndarray:
    has_markets = "market" in rows.column_names
    return keys_of(whole(rows["market"]), 0) if has_markets else np.zeros(len(rows), np.uint64)


def keys_in_markets(rows: pa.Table, name: str) -> np.ndarray:
    """Equal for one name in one market. 7 and "7" are one name."""
    return mix64(keys_of(whole(rows[name]), 0) + GOLDEN * market_keys(rows))


class Auction(NamedTuple):
    """Query `i` has the bids from `offsets[i]`, in the order of their advertisers."""

    queries: np.ndarray  # keys
    offsets: np.ndarray
    bidders: np.ndarray
    bids: np.ndarray
    advertisers: np.ndarray  # keys
    budgets: np.ndarray
    unit: np.ndarray  # how many make 1

    @classmethod
    def of(cls, bids: pa.Table, budgets: pa.Table) -> "Auction":
        """From `advertiser`, `query` and `bid`, and `advertiser` and `budget`."""
        advertisers, queries = (
            keys_in_markets(budgets, "advertiser"),
            keys_in_markets(bids, "query"),
        )
        bidders = find(advertisers, keys_in_markets(bids, "advertiser"))
        codes, firsts = encode(queries)
        _refuse(budgets, repeats(advertisers), "has several budgets")
        _refuse(bids, np.flatnonzero(bidders < 0), "bids, but has no budget")
        _refuse(bids, repeats(codes, bidders), "bids twice on one query")
        amounts = [array(rows, n).astype(float) for rows, n in ((bids, "bid"), (budgets, "budget"))]
        for rows, money in zip((bids, budgets), amounts, strict=True):
            usable = (money >= 0) & (money <= MOST_MONEY)
            _refuse(rows, np.flatnonzero(~usable), f"has an amount outside 0 to {MOST_MONEY:g}")
        unit = 10.0 ** min(
            9, 18 - math.ceil(math.log10(max(1, *(m.max(initial=0) for m in amounts))))
        )
        prices, limits = (np.rint(money * unit).astype(np.int64) for money in amounts)
        lost = np.abs(prices - amounts[0] * unit) > 1e-4 * prices
        _refuse(bids, np.flatnonzero(lost), f"bids finer than {1 / unit:g}. Use a smaller currency")

        by_bidder = np.argsort(bidders, kind="stable")
        by_bidder = by_bidder[prices[by_bidder] > 0]
        order, offsets = order_by_code(codes[by_bidder], len(firsts))
        order = by_bidder[order]
        sorted_bids = bidders[order].astype(np.int32), prices[order]
        return cls(queries[firsts], offsets, *sorted_bids, advertisers, limits, np.array([unit]))


def _refuse(rows: pa.Table, places: np.ndarray, fault: str) -> None:
    for name in rows["advertiser"].take(places[:1]).to_pylist():
        require(False, f"The advertiser {name!r} {fault}.")


class Replay:
    """One policy's state. A query goes to the best score among those who can pay their bid."""

    def __init__(self, auction: Auction, policy: str, ties: str = "first", seed: int = 1) -> None:
        require(ties in ("first", "last"), "ties must be first or last.")
        self._lists = tuple(
            map(frozen, (auction.offsets, auction.bidders, auction.bids, auction.budgets))
        )
        self._rule = POLICIES.index(policy), ties == "last"
        self.left, self.wins = auction.budgets.copy(), np.zeros(len(auction.budgets), np.int64)
        self._factors = np.ones(len(self.left))
        if policy == "ranking":  # with equal bids, a random order of the advertisers
            self._factors = -np.expm1(-chances(auction.advertisers, seed, 0))
        elif policy != "greedy":
            self._factors = (
                self.left + 0.0 if policy == "balance" else self._factors * -np.expm1(-1)
            )

    def take(self, queries: np.ndarray) -> np.ndarray:
        """For each query's number, or -1, the winning bid's place, or -1."""
        state = self.left, self.wins, self._factors
        return _replay(frozen(queries), self._lists, self._rule, *state)


@kernel
def _replay(
    queries: np.ndarray,
    lists: Any,
    rule: Any,
    left: np.ndarray,
    wins: np.ndarray,
    factors: np.ndarray,
) -> np.ndarray:
    (offsets, bidders, bids, budgets), (policy, ties_last) = lists, rule
    winners = np.full(len(queries), -1)
    for at, query in enumerate(queries):
        best, winner = 0.0, -1
        for place in range(offsets[max(query, 0)], offsets[query + 1]):
            bidder, bid = np.uint32(bidders[np.uint64(place)]), bids[np.uint64(place)]
            score = factors[bidder] * (1 if policy == BALANCE else bid) * (left[bidder] >= bid)
            if score > best or (ties_last and score == best and score > 0):
                best, winner = score, place
        if winner >= 0:
            winners[at], bidder = winner, np.uint32(bidders[winner])
            left[bidder] -= bids[winner]
            wins[bidder] += 1
            if policy == BALANCE:
                factors[bidder] = left[bidder]
            elif policy == MSVV:
                factors[bidder] = -np.expm1(-left[bidder] / budgets[bidder])
    return winners
