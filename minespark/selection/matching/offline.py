"""What could have been earned with hindsight.

With equal bids that is a maximum flow. Otherwise it is NP-hard, and the linear programme that may
split queries bounds it. By duality so does any discount a from 0 to 1 for each advertiser: the sum
of a times its budget, and of each query's highest bid times 1 - a.
"""

from typing import Any

import numpy as np

from minespark.jit import kernel
from minespark.runtime.keys import encode
from minespark.selection.matching.auction import Auction

MOST_SOLVED = 50_000  # bids, beyond which discounts are sought by descent
STEPS = 400
MOST_FLOW = 2**31 - 1


def best_revenues(
    auction: Auction, counts: np.ndarray, markets: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each market, the optimum or a bound on it, and whether it is the optimum.

    `counts` says how often each query came, and `markets` numbers each advertiser's.
    """
    queries = np.arange(len(counts)).repeat(np.diff(auction.offsets))
    live = (counts[queries] > 0) & (auction.bids <= auction.budgets[auction.bidders])
    queries, bidders, bids = queries[live], auction.bidders[live], auction.bids[live]
    size, of_bids = markets.max(initial=0) + 1, markets[bidders]
    highest = np.zeros(size, np.int64)
    np.maximum.at(highest, of_bids, bids)
    exact = np.bincount(of_bids, bids != highest[of_bids], size) == 0
    exact &= counts.max(initial=0) <= MOST_FLOW

    totals = np.zeros(size)
    for solve, chosen in ((_flow, exact[of_bids]), (_bound, ~exact[of_bids])):
        if chosen.any():
            (asked, first_queries), (who, firsts) = encode(queries[chosen]), encode(bidders[chosen])
            supply, budgets = (
                counts[queries[chosen][first_queries]],
                auction.budgets[bidders[chosen][firsts]],
            )
            earned = solve(asked, who, bids[chosen], supply, budgets)
            totals += np.bincount(of_bids[chosen][firsts], earned, size)
    return totals / auction.unit[0], exact


def _flow(
    queries: np.ndarray,
    bidders: np.ndarray,
    bids: np.ndarray,
    supply: np.ndarray,
    budgets: np.ndarray,
) -> np.ndarray:
    """What each advertiser spends."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import maximum_flow

    prices = np.empty_like(budgets)
    prices[bidders] = bids
    count, sink = len(budgets), len(budgets) + len(supply)
    tails = [np.full(count, sink + 1), bidders, np.arange(count, sink)]
    heads = [np.arange(count), count + queries, np.full(len(supply), sink)]
    rooms = [np.minimum(budgets // prices, MOST_FLOW), supply[queries], supply]
    tail, head, room = (np.concatenate(parts).astype(np.int32) for parts in (tails, heads, rooms))
    flow = maximum_flow(csr_array((room, (tail, head)), (sink + 2, sink + 2)), sink + 1, sink).flow
    return flow[[sink + 1]].toarray()[0, :count] * prices.astype(float)


def _bound(
    queries: np.ndarray,
    bidders: np.ndarray,
    bids: np.ndarray,
    supply: np.ndarray,
    budgets: np.ndarray,
) -> np.ndarray:
    """Each advertiser's part of the bound."""
    given: Any = queries, bidders, bids.astype(float), supply, budgets.astype(float)
    discounts = _solved(*given) if len(bids) <= MOST_SOLVED else None
    return _dual(_descended(*given) if discounts is None else discounts, *given)[0]


def _solved(
    queries: np.ndarray,
    bidders: np.ndarray,
    bids: np.ndarray,
    supply: np.ndarray,
    budgets: np.ndarray,
) -> np.ndarray | None:
    from scipy.optimize import linprog
    from scipy.sparse import csr_array

    unit, places = bids.mean(), np.tile(np.arange(len(bids)), 2)
    entries = np.append(bids / unit, np.ones(len(bids)))
    matrix = csr_array((entries, (np.append(bidders, len(budgets) + queries), places)))
    result = linprog(-bids / unit, matrix, np.append(budgets / unit, supply), method="highs-ipm")
    return (-result.ineqlin.marginals[: len(budgets)]).clip(0, 1) if result.success else None


def _descended(*given: Any) -> np.ndarray:
    """Raise the discounts of those who would overspend. A step grows while it goes one way."""
    budgets = given[-1]
    discounts, steps, ways = np.zeros(len(budgets)), np.full(len(budgets), 0.05), 0 * budgets
    best, least = discounts, np.inf
    for _ in range(STEPS):
        parts, spent = _dual(discounts, *given)
        if parts.sum() < least:
            best, least = discounts, parts.sum()
        before, ways = ways, np.sign(spent - budgets)
        steps = (steps * np.where(ways * before < 0, 0.7, 1.1)).clip(1e-5, 0.05)
        discounts = (discounts + steps * ways).clip(0, 1)
    return best


@kernel
def _dual(
    discounts: np.ndarray,
    queries: np.ndarray,
    bidders: np.ndarray,
    bids: np.ndarray,
    supply: np.ndarray,
    budgets: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Each advertiser's part of the bound, and what it would spend on the queries that it leads."""
    best, leaders = np.zeros(len(supply)), np.full(len(supply), -1)
    for place in range(len(bids)):
        score = bids[place] * (1 - discounts[bidders[place]])
        if score > best[queries[place]]:
            best[queries[place]], leaders[queries[place]] = score, place
    parts, spent = discounts * budgets, np.zeros(len(budgets))
    for query, place in enumerate(leaders):
        if place >= 0:
            parts[bidders[place]] += supply[query] * best[query]
            spent[bidders[place]] += supply[query] * bids[place]
    return parts, spent
