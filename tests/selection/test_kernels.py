"""Greedy selection and online policies, without Spark."""

import math
from itertools import combinations, product

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog

from minespark import MSVV, Balance, Greedy, MinesparkError, Ranking
from minespark.selection.matching import offline
from minespark.selection.picking import objectives
from minespark.selection.picking.cascades import InEdges
from minespark.selection.picking.greedy import Limits, headroom, maximise, replay
from minespark.selection.picking.objectives import Coverage, Facility, SetFunction
from tests.reference import plain_greedy

RATIO = 1 - 1 / math.e
families = st.lists(st.frozensets(st.integers(0, 11)), min_size=1, max_size=9)
weighings = st.lists(st.integers(0, 5), min_size=12, max_size=12)


def coverage(sets, weights):
    elements = np.array([element for own in sets for element in own], int)
    return Coverage(elements, np.cumsum([0, *map(len, sets)]), np.array(weights))


def covered(sets, weights, chosen):
    return sum(weights[element] for element in set().union(*(sets[at] for at in chosen)))


@given(families, weighings, st.integers(1, 4), st.none() | st.integers(0, 8))
def test_picks_are_plain_greedys_and_lie_between_the_guarantee_and_the_bound(
    sets, weights, k, budget
):
    objective, everyone = coverage(sets, weights), np.arange(len(sets))
    costs, limits = everyone % 4 * 1.0, Limits(k) if budget is None else Limits(99, budget)
    picks = maximise(objective, limits, costs)
    allowed = (s for n in range(min(limits.k, len(sets)) + 1) for s in combinations(everyone, n))
    best = max(covered(sets, weights, s) for s in allowed if costs[list(s)].sum() <= limits.budget)
    assert costs[picks.order].sum() <= limits.budget
    assert replay(objective, picks.order).value == pytest.approx(picks.value)
    assert RATIO * best / (1 if budget is None else 2) <= picks.value <= best + 1e-9
    assert picks.value + headroom(objective.gains(everyone), costs, limits) >= best - 1e-9
    if budget is None:
        expected = plain_greedy(lambda chosen: covered(sets, weights, chosen), len(sets), k)
        own = SetFunction(lambda chosen: covered(sets, weights, chosen), range(len(sets)))
        assert picks.order.tolist() == maximise(own, limits, costs).order.tolist() == expected


@pytest.mark.parametrize("cached", [0, 1 << 24])
def test_facility_location_is_greedy_on_the_matrix_that_it_never_makes(monkeypatch, cached):
    monkeypatch.setattr(objectives, "CACHED_VALUES", cached)
    monkeypatch.setattr(objectives, "TILE_VALUES", 1 << 14)
    points = 1e6 + np.random.default_rng(1).normal(size=(300, 5))
    similar = 200 - np.square(points[:, None] - points).sum(axis=2)
    picks = maximise(Facility(points, points, 200, 1), Limits(20), np.ones(300))
    assert picks.order.tolist() == plain_greedy(
        lambda s: similar[s].max(0, initial=0).sum(), 300, 20
    )
    assert picks.value == pytest.approx(similar[picks.order].max(axis=0).sum())


def test_stochastic_greedy_loses_little_and_fills_its_quota():
    rng = np.random.default_rng(2)
    sets = [set(rng.integers(2000, size=rng.integers(40)).tolist()) for _ in range(3000)]
    objective, costs = coverage(sets, [1] * 2000), np.ones(3000)
    lazy, sampled = (maximise(objective, Limits(40), costs, each) for each in (None, 0.02))
    assert 0.9 * lazy.value < sampled.value == covered(sets, [1] * 2000, sampled.order)
    assert sampled.order.tolist() != lazy.order.tolist()
    sparse = coverage([set()] * 2997 + [{0}, {1}, {2}], [1] * 3)
    assert maximise(sparse, Limits(1000), costs, 0.5).value == 3


@pytest.mark.parametrize("chances", [None, 0.4, 1.0, np.array([0.9, 0.1, 0.5, 0, 1, 0.3, 0.6])])
def test_reverse_sets_estimate_the_spread_over_all_possible_worlds(chances):
    src, dst = np.array([(0, 1), (0, 2), (1, 2), (3, 2), (2, 4), (4, 0), (3, 4)]).T
    each = 1 / np.bincount(dst)[dst] if chances is None else np.broadcast_to(chances, 7)
    spreads = np.zeros(5)
    for live in map(np.array, product([False, True], repeat=7)):
        world = nx.DiGraph(
            [*zip(src[live], dst[live], strict=True), *zip(range(5), range(5), strict=True)]
        )
        reached = np.array([1 + len(nx.descendants(world, node)) for node in range(5)])
        spreads += np.where(live, each, 1 - each).prod() * reached
    graph = InEdges.of(src, dst, 5, chances)
    nodes, offsets = graph.reverse_sets(1, 0, 100_000)
    assert 5 * np.bincount(nodes) / 100_000 == pytest.approx(spreads, rel=0.02)
    assert graph.reverse_sets(1, 99_990, 10)[0].tolist() == nodes[offsets[99_990] :].tolist()


def slow_policy(kind, bids, budgets, queries):
    left, winners = dict(budgets), []
    scores = {
        Greedy: lambda who, bid: bid,
        Balance: lambda who, bid: left[who],
        MSVV: lambda who, bid: round(bid * (1 - math.exp(-left[who] / budgets[who])), 12),
    }
    for query in queries:
        able = [who for who in budgets if 0 < bids.get(who, {}).get(query, 0) <= left[who]]
        winners.append(max(able, key=lambda who: scores[kind](who, bids[who][query]), default=None))
        if able:
            left[winners[-1]] -= bids[winners[-1]][query]
    return winners, left


offers = st.dictionaries(st.sampled_from("xyz"), st.integers(0, 3))


@given(
    st.dictionaries(st.sampled_from("ABC"), offers),
    st.lists(st.integers(0, 7), min_size=3, max_size=3),
    st.lists(st.sampled_from("wxyz"), max_size=6),
)
def test_policies_follow_their_rules_and_stay_under_the_best_allocation(bids, limits, queries):
    budgets, best = dict(zip("CAB", limits, strict=True)), 0
    for owners in product(*([None, *(who for who in bids if q in bids[who])] for q in queries)):
        spent = {
            a: sum(bids[a][q] for o, q in zip(owners, queries, strict=True) if o == a) for a in bids
        }
        best = max(best, sum(spent.values()) * all(spent[who] <= budgets[who] for who in bids))
    for kind in (Greedy, Balance, MSVV, Ranking):
        policy = kind(bids, budgets)
        winners = [*map(policy.match, queries[:2]), *policy.match(queries[2:])]
        assert kind is Ranking or (winners, policy.remaining) == slow_policy(
            kind, bids, budgets, queries
        )
        assert min(policy.remaining.values()) >= 0
        assert policy.revenue <= best
    equal = len({bid for own in bids.values() for bid in own.values()}) == 1
    assert policy.optimum() == best if equal else policy.optimum() >= best - 1e-6


@pytest.mark.parametrize(
    ("kind", "size", "budget"), [(Ranking, 1000, 1), (Balance, 100, 100), (MSVV, 100, 100)]
)
def test_the_triangular_worst_case_gives_one_less_one_over_e(kind, size, budget):
    bids, budgets = {who: range(who + 1) for who in range(size)}, dict.fromkeys(range(size), budget)
    policy, greedy = kind(bids, budgets), Greedy(bids, budgets, ties="last")
    for each in (policy, greedy):
        each.match(np.arange(size).repeat(budget))
    assert (policy.optimum(), greedy.revenue) == (size * budget, size * budget / 2)
    assert policy.revenue / (size * budget) == pytest.approx(RATIO, abs=0.015)


def test_the_bound_is_the_linear_programme_and_descent_comes_close(monkeypatch):
    rng = np.random.default_rng(3)
    prices, budgets = (
        rng.integers(1, 99, (12, 20)) * (rng.random((12, 20)) < 0.3) / 100,
        rng.integers(5, 60, 12),
    )
    policy = Greedy(
        {a: dict(enumerate(row)) for a, row in enumerate(prices)}, dict(enumerate(budgets))
    )
    policy.match(np.arange(20).repeat(30))
    rows = np.vstack([np.kron(np.eye(12), np.ones(20)) * prices.ravel(), np.tile(np.eye(20), 12)])
    expected = -linprog(-prices.ravel(), rows, [*budgets, *[30] * 20]).fun
    assert policy.optimum() == pytest.approx(expected)
    monkeypatch.setattr(offline, "MOST_SOLVED", 0)
    assert expected - 1e-6 <= policy.optimum() <= 1.01 * expected


def test_ranking_favours_nobody():
    winners = [
        Ranking({"A": "x", "B": "x"}, {"A": 1, "B": 1}, seed=s).match("x") for s in range(200)
    ]
    assert 80 < winners.count("A") < 120


def test_money_is_exact_and_mistakes_are_named():
    policy = Greedy({7: {"x": 0.1}}, {7: 0.3})
    assert (policy.match(["x"] * 4 + [None]).tolist(), policy.remaining) == (
        [7, 7, 7, None, None],
        {7: 0},
    )
    for bids, budgets, cause in [
        ({"A": ["x"]}, {"B": 1}, "no budget"),
        ({"A": ["x", "x"]}, {"A": 1}, "twice"),
        ({"A": {"x": -1}}, {"A": 1}, "amount"),
        ({"A": {"x": 1e-12}}, {"A": 1}, "finer"),
    ]:
        with pytest.raises(MinesparkError, match=cause):
            Greedy(bids, budgets)
