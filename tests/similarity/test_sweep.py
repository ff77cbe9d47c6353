from collections import defaultdict

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from minespark.similarity.overlaps import similarities
from minespark.similarity.sets import Sets
from minespark.similarity.sweep import Memberships, sweep
from tests.reference import jaccard

sets = st.sets(st.integers(0, 9), min_size=1)
items = st.lists(st.tuples(sets, st.sets(st.integers(0, 4))), max_size=30)


def packed(groups):
    values = np.array([value for group in groups for value in group], np.uint64)
    return Sets(values, np.cumsum([0, *map(len, groups)]))


def slow_sweep(items, threshold, settled):
    kept, result = defaultdict(list), []
    for position, (own, buckets) in enumerate(items):
        candidates = sorted({other for bucket in buckets for other in kept[bucket]})
        matches = [other for other in candidates if jaccard(own, items[other][0]) >= threshold]
        if settled is not None and position < settled:
            matches = []
        result.append((matches[0], jaccard(own, items[matches[0]][0])) if matches else (-1, 0))
        if not matches and (settled is None or position < settled):
            for bucket in buckets:
                kept[bucket].append(position)
    return result


@given(
    items, st.integers(1, 8), st.sampled_from([0.3, 0.5, 0.8, 1.0]), st.none() | st.integers(0, 9)
)
def test_each_set_is_compared_with_all_kept_sets_of_its_buckets(
    items, max_bucket_size, threshold, settled
):
    pairs = [(key, owner) for owner, (_, keys) in enumerate(items) for key in keys][::-1]
    keys, owners = np.array(pairs, np.int64).reshape(-1, 2).T.copy()
    members = Memberships(keys, owners)
    known = np.arange(len(items)) < (settled or 0)
    result = sweep(
        packed([own for own, _ in items]), members, threshold, max_bucket_size, known, settled
    )
    found = list(zip(result.match, result.similarity, strict=True))
    assert found == slow_sweep(items, threshold, settled)


@given(sets, sets)
def test_similarity_is_exact(a, b):
    sets = packed([a, b])
    assert similarities(sets, sets, np.array([0]), np.array([1]), 0.0).tolist() == [jaccard(a, b)]


def test_the_filters_never_drop_a_pair_exactly_at_the_threshold():
    rng = np.random.default_rng(0)
    for scale in range(1, 300, 7):
        values = rng.integers(2**63, size=30 * scale).tolist()
        decoys = [values[i * scale : (i + 5) * scale] for i in range(10, 26, 3)]
        groups = [*decoys, values[: 9 * scale], values[scale : 10 * scale]]
        count = len(groups)
        members = Memberships(np.zeros(count, np.int64), np.arange(count))
        result = sweep(packed(groups), members, 0.8, 32)
        assert (result.match[-1], result.similarity[-1]) == (count - 2, 0.8)
