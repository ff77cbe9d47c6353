import math
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from minespark import cost


def load(relations, sizes, shares):
    return sum(n / math.prod(shares[a] for a in r) for r, n in zip(relations, sizes, strict=True))


@given(
    st.lists(
        st.tuples(st.sets(st.sampled_from("abcd"), min_size=1), st.integers(1, 999)),
        min_size=1,
        max_size=4,
    ),
    st.integers(1, 12),
)
def test_no_whole_shares_give_a_smaller_reducer(sized, reducers):
    relations, sizes = zip(*sized, strict=True)
    shares = cost.optimal_shares(relations, sizes, reducers)
    grids = (g for g in product(range(1, 13), repeat=len(shares)) if math.prod(g) <= reducers)
    best = min(load(relations, sizes, dict(zip(shares, grid, strict=True))) for grid in grids)
    assert math.prod(shares.values()) <= reducers
    assert load(relations, sizes, shares) == pytest.approx(best)


def test_a_chain_of_three_has_the_textbooks_shares():
    """b = sqrt(k r / t) and c = sqrt(k t / r), and the outer attributes get nothing."""
    shares = cost.optimal_shares(["ab", "bc", "cd"], [400, 50, 100], reducers=400)
    assert shares == {"a": 1, "b": 40, "c": 10, "d": 1}


def test_a_long_cycle_on_many_reducers_is_solved():
    cycle = [(i, (i + 1) % 6) for i in range(6)]
    assert load(cycle, [1] * 6, cost.optimal_shares(cycle, [1] * 6, 4096)) == pytest.approx(6 / 16)


@given(st.integers(2, 10_000), st.integers(2, 10_000))
def test_groups_fit_the_reducer_and_never_beat_the_bound(n, q):
    groups = cost.all_pairs_groups(n, q)
    assert sum(sorted(map(len, np.array_split(range(n), groups)))[-2:]) <= q
    assert groups - 1 >= cost.all_pairs_bound(n, q) >= n / q


def test_a_combiner_sends_what_a_simulation_does():
    rng = np.random.default_rng(0)
    keys = rng.zipf(1.3, 200_000) % 50_000
    sent = len(np.unique(keys * 20 + rng.integers(20, size=len(keys))))
    assert cost.combined_records(np.bincount(keys), mappers=20) == pytest.approx(sent, rel=0.01)
