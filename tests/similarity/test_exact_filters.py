"""The prefix, length, position and bitmap filters never lose a similar pair."""

import numpy as np
import pytest
from scipy.sparse import csr_array

from benchmarks.shapes import generate_catalog_fields
from minespark.hashing.mix import mix64
from minespark.similarity.bitmaps import compute_bitmaps, link_leaves
from minespark.similarity.prefix_tree import partition_sets
from minespark.similarity.sets import distinct_sets
from minespark.similarity.sweep import Memberships, sweep


def pack_sets(token_lists):
    values = np.concatenate(token_lists).astype(np.uint64)
    return distinct_sets(mix64(values), np.cumsum([0, *map(len, token_lists)]))


def generate_catalog(rng, count):
    """The shingles of catalog pages: 126 of the template, and 5 for each field's value."""
    values = generate_catalog_fields(rng, count) + 10 * np.arange(14)
    field_tokens = (126 + 5 * values[:, :, None] + np.arange(5)).reshape(count, -1)
    return np.hstack([np.tile(np.arange(126), (count, 1)), field_tokens])


def generate_noisy_catalog(rng, count):
    """Sizes vary, and each token group is incomplete in some sets."""
    return [
        [*tokens[rng.random(len(tokens)) > 0.01], *rng.integers(10**9, size=rng.integers(9))]
        for tokens in generate_catalog(rng, count)
    ]


def generate_articles_and_stubs(rng, count):
    return [[*range(100), *rng.integers(10**5, size=rng.integers(40))] for _ in range(count)]


def generate_zipf_sets(rng, count):
    return [rng.zipf(1.3, rng.integers(1, 30)) for _ in range(count)]


def generate_phrase_sets(rng, count):
    phrases = np.split(np.arange(400), np.sort(rng.choice(399, 39, replace=False)) + 1)
    picks = (rng.choice(40, rng.integers(1, 9)) for _ in range(count))
    return [np.concatenate([phrases[index] for index in indices]) for indices in picks]


def compute_similarities(sets):
    columns = np.unique(sets.values, return_inverse=True)[1]
    matrix = csr_array((np.ones(len(columns)), columns, sets.offsets))
    overlaps, sizes = (matrix @ matrix.T).toarray(), np.diff(sets.offsets)
    return overlaps / (sizes[:, None] + sizes - overlaps)


GENERATORS = [
    generate_catalog,
    generate_noisy_catalog,
    generate_articles_and_stubs,
    generate_zipf_sets,
    generate_phrase_sets,
]


@pytest.fixture(scope="module", params=GENERATORS)
def sets_and_similarities(request):
    sets = pack_sets(request.param(np.random.default_rng(0), 2500))
    return sets, compute_similarities(sets)


# 176 / 216 is the similarity of catalog pages that differ in four fields.
@pytest.mark.parametrize("threshold", [0.5, 0.75, 0.8, 176 / 216, 0.9, 1.0])
def test_every_similar_pair_shares_a_leaf_and_is_linked(sets_and_similarities, threshold):
    sets, similarities = sets_and_similarities
    leaves = partition_sets(sets, threshold)
    is_compared = np.eye(sets.size, dtype=bool)
    for segment in range(0, len(leaves.offsets) - 1, 2):
        start, middle, end = leaves.offsets[segment : segment + 3]
        is_compared[np.ix_(leaves.set_indices[start:middle], leaves.set_indices[start:end])] = True
    assert (is_compared | is_compared.T)[similarities >= threshold].all()

    labels = link_leaves(leaves, np.diff(sets.offsets), compute_bitmaps(sets, 8), threshold)
    left, right = np.nonzero(similarities >= threshold)
    assert np.array_equal(labels[left], labels[right])


@pytest.mark.parametrize("threshold", [0.6, 0.8, 176 / 216])
@pytest.mark.parametrize("indexed_count", [None, 1200])
def test_filtered_sweep_equals_brute_force(sets_and_similarities, threshold, indexed_count):
    sets, similarities = sets_and_similarities
    # Skewed buckets and small ones, which some similar pairs do not share.
    bucket_counts = [2] * 6 + [200]
    keys = np.random.default_rng(1).integers(bucket_counts, size=(sets.size, 7)) * 7 + np.arange(7)
    members = Memberships(keys.ravel(), np.arange(sets.size).repeat(7))
    settled = np.arange(sets.size) < (indexed_count or 0)
    expected, is_indexed = np.full(sets.size, -1), settled.copy()
    for index in np.flatnonzero(~settled):
        shares_bucket = (keys == keys[index]).any(axis=1)
        matches = np.flatnonzero(is_indexed & shares_bucket & (similarities[index] >= threshold))
        if len(matches):
            expected[index] = matches[0]
        elif indexed_count is None:
            is_indexed[index] = True
    result = sweep(sets, members, threshold, 32, settled, indexed_count)
    assert np.array_equal(result.match, expected)


def count_comparisons(token_lists):
    sets = pack_sets(token_lists)
    members = Memberships(np.zeros(sets.size, np.int64), np.arange(sets.size))
    return sweep(sets, members, 0.8, 32).comparison_count


@pytest.mark.parametrize("page_count", [10_000, 100_000])
def test_comparisons_per_catalog_page_are_bounded(page_count):
    # Without filters, a page would be compared with about 45% of all pages.
    pages = generate_catalog(np.random.default_rng(0), page_count)
    assert count_comparisons(pages) < 1000 * page_count


def test_pages_whose_prefix_reaches_their_template_are_not_compared():
    # Two pages have similarity 0.75, and a prefix of 36 tokens has 11 of the template.
    pages = [[*range(150), *range(1000 + 25 * i, 1025 + 25 * i)] for i in range(5000)]
    assert count_comparisons(pages) == 0
    assert count_comparisons([range(150), *pages[:1], *pages]) <= 2 * len(pages)
