"""The kernels against brute force, without Spark."""

from itertools import combinations
from unittest.mock import patch

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from minespark.frequent import search
from minespark.frequent.candidates import NO_FILTERS, border, hash_pairs
from minespark.frequent.implications import best_supersets, predict, rules_of, trie_of
from minespark.frequent.projection import Baskets, ranked, stratified, without_repeats
from minespark.frequent.search import TooManyError, count, mine
from minespark.frequent.trie import union
from tests.baskets import brute_itemsets, brute_rules, shop

ITEMS = 9
LISTS = st.lists(st.lists(st.integers(0, ITEMS - 1), max_size=8), max_size=70)
WAYS = st.sampled_from([lambda *_: True, lambda *_: False, lambda *costs: costs[-1] % 2])


def column(lists):
    return Baskets.of(pa.chunked_array([pa.array(lists, pa.large_list(pa.uint32()))]))


def baskets(lists, items=ITEMS):
    return ranked(without_repeats(*column(lists), items)[0], np.arange(items, dtype=np.int32))


def spelled(trie):
    offsets, items = trie.lists(np.arange(len(trie)), np.arange(64))
    return [tuple(part.tolist()) for part in np.split(items, offsets[1:-1])]


def counts(trie):
    return dict(list(zip(spelled(trie), trie.counts.tolist(), strict=True))[1:])


def mined(lists, least=1, longest=None):
    return mine(baskets(lists), ITEMS, least, longest, 1000)


@given(LISTS, st.integers(1, 5), st.none() | st.integers(1, 4), WAYS)
def test_projections_and_bitsets_mine_what_brute_force_does(lists, least, longest, way):
    with patch.object(search, "_prefers_bits", way):
        assert counts(mined(lists, least, longest)) == brute_itemsets(lists, least, longest)


def test_wide_sparse_baskets_are_mined_by_tallies():
    lists = shop(0, 5000)
    with patch.object(search, "_prefers_bits", lambda *_: True):
        assert counts(mine(baskets(lists, 60), 60, 3, None, 10**6)) == brute_itemsets(lists, 3)


def test_dense_baskets_are_mined_through_tables():
    held = np.random.default_rng(0).random((300, 14)) < np.linspace(0.99, 0.75, 14)
    trie = mine(baskets([np.flatnonzero(row) for row in held], 14), 14, 80, None, 10**5)
    masks, subsets = held @ (1 << np.arange(14)), np.arange(1, 1 << 14)[:, None]
    truth = np.sum(masks & subsets == subsets, axis=1)
    found = {sum(1 << item for item in items): n for items, n in counts(trie).items()}
    assert found == {int(s): n for s, n in zip(subsets[:, 0], truth, strict=True) if n >= 80}
    assert len(found) > 10_000


@given(LISTS, LISTS, WAYS, st.integers(1, 3))
def test_any_candidates_are_counted_exactly(others, lists, way, stride):
    trie, truth = mined(others), brute_itemsets(lists, 1)
    wanted = (np.arange(len(trie)) % stride == 0) & (trie.lengths > 0)
    with (
        patch.object(search, "_prefers_bits", way),
        patch.multiple(search, BLOCK_BYTES=0, FEWEST_BLOCK_WORDS=1),
    ):
        found = count(baskets(lists * 3), trie, wanted)
    assert found.tolist() == [
        3 * truth.get(s, 0) * w for s, w in zip(spelled(trie), wanted, strict=True)
    ]


@given(LISTS, LISTS)
def test_a_union_adds_counts_and_is_the_trie_of_both(a, b):
    assert union([mined(a), mined(b)]).table() == mined(a + b).table()


def test_long_baskets_are_sorted_and_an_explosion_shows_at_once():
    long = baskets([list(range(200))[::-1]] * 2, 200)
    assert long.items.tolist() == list(range(200)) * 2
    assert len(mine(long, 200, 2, 2, 20_100)) == 20_101
    for longest, limit in ((2, 20_099), (None, 10**8)):
        with pytest.raises(TooManyError):
            mine(long, 200, 2, longest, limit)


@given(LISTS, st.integers(1, 4))
def test_the_border_is_what_is_not_frequent_though_its_subsets_are(lists, least):
    trie, frequent = mined(lists, least), brute_itemsets(lists, least)
    expected = {
        each
        for size in range(2, ITEMS + 1)
        for each in combinations(range(ITEMS), size)
        if each not in frequent and all(part in frequent for part in combinations(each, size - 1))
    }
    new = spelled(trie.extended(*border(trie, range(1, len(trie)), 1000)))[len(trie) :]
    assert sorted(new) == sorted(expected)


@given(LISTS, st.integers(1, 4), st.integers(1, 50))
def test_hashing_never_loses_a_frequent_pair(lists, least, buckets):
    data, singles = baskets(lists), mined(lists, least, 1)
    first = hash_pairs(*data, NO_FILTERS, 2, buckets) >= least
    filters = np.vstack([first, hash_pairs(*data, first, 1, buckets) >= least])
    pairs = spelled(singles.extended(*border(singles, range(1, len(singles)), 99, filters)))
    assert set(brute_itemsets(lists, least, 2)) <= set(pairs)


@given(LISTS, st.sampled_from([0.0, 0.5, 0.7, 1.0]))
def test_rules_and_supersets_are_those_of_brute_force(lists, confidence):
    trie, truth = mined(lists, 2), brute_itemsets(lists, 2)
    names, rules = spelled(trie), rules_of(trie, np.arange(1, len(trie)), confidence, 20_000)
    assert sorted((names[a], names[c]) for _, a, c in rules) == sorted(
        brute_rules(truth, confidence)
    )
    best = [max((n for t, n in truth.items() if set(s) < set(t)), default=0) for s in names]
    assert best_supersets(trie).tolist() == best


@given(LISTS, st.sets(st.frozensets(st.integers(0, ITEMS - 1), min_size=1), max_size=12))
def test_predictions_are_what_each_baskets_subsets_imply(lists, antecedents):
    antecedents = list(map(sorted, antecedents))
    trie, nodes = trie_of(column(antecedents))
    implies = column([[node % ITEMS] * (node in nodes) for node in range(len(trie))])
    offsets, items, scores = predict(baskets(lists), trie, implies, 1 / np.sort(nodes), ITEMS)
    for row, basket in enumerate(lists):
        fired = sorted(
            n for n, left in zip(nodes, antecedents, strict=True) if set(left) <= set(basket)
        )
        best = {n % ITEMS: 1 / n for n in reversed(fired) if n % ITEMS not in basket}
        own = slice(*offsets[row : row + 2])
        assert list(zip(items[own], scores[own], strict=True)) == sorted(
            best.items(), key=lambda p: -p[1]
        )


def test_neither_runs_nor_periods_skew_the_groups():
    groups = stratified(40_000, 4, 1)
    assert np.bincount(groups[:400]).tolist() == [100] * 4
    assert np.ptp(np.bincount(groups[::4])) < 300
