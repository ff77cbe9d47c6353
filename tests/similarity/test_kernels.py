from itertools import combinations

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from minespark.hashing.simhash import simhashes
from minespark.similarity import overlaps
from minespark.similarity.entities.records import edits, plain
from minespark.similarity.families import Hyperplanes, MinHash, Projections, Tables
from minespark.similarity.metrics import Cosine, Distance
from minespark.similarity.neighbors.exact import exact_search
from minespark.similarity.neighbors.filters import Condition
from minespark.similarity.sets import distinct_sets
from tests.reference import jaccard

VALUES = 16_000  # for a standard error of 0.004


def agreement(family, items):
    first, second = family.signatures(items, VALUES, 1)
    return np.mean(first == second)


def packed(sets):
    values = np.array([item for each in sets for item in each], np.uint64)
    return distinct_sets(values, np.cumsum([0, *map(len, sets)]))


def test_vectors_sixty_degrees_apart_agree_on_two_thirds_of_their_bits():
    assert Hyperplanes(3).collision(0.5) == pytest.approx(2 / 3)
    assert agreement(Hyperplanes(3), np.array([[1, 1, 0], [0, 5e60, 5e60]])) == pytest.approx(
        2 / 3, abs=0.015
    )


@pytest.mark.parametrize("bits", [1, 2, 4, 32])
@pytest.mark.parametrize("shared", [0, 30, 80])
def test_minhash_of_any_bits_follows_its_formula(bits, shared):
    similarity, family = shared / (200 - shared), MinHash(bits)
    expected = 2.0**-bits + (1 - 2.0**-bits) * similarity
    assert family.collision(similarity) == pytest.approx(expected)
    sets = packed([range(100), range(100 - shared, 200 - shared)])
    assert agreement(family, sets) == pytest.approx(expected, abs=0.015)


@pytest.mark.parametrize(("manhattan", "precise"), [(False, False), (False, True), (True, True)])
@pytest.mark.parametrize("cell", [2, 7, 30])
def test_projections_follow_their_formula_far_from_the_origin(manhattan, precise, cell):
    points = 1e9 + np.array([[0, 0, 1], [3, -4, 1]])
    family = Projections(manhattan, cell, points[0] - 5, precise)
    assert agreement(family, points) == pytest.approx(
        family.collision(7 if manhattan else 5), abs=0.015
    )


def test_simhash_bits_differ_by_the_angle_between_the_sets():
    sets = packed(
        [
            range(start, start + 200)
            for pair in range(300)
            for start in (1000 * pair, 1000 * pair + 100)
        ]
    )
    prints = simhashes(*sets, 1)
    assert np.bitwise_count(prints[::2] ^ prints[1::2]).mean() / 64 == pytest.approx(
        1 / 3, abs=0.015
    )


@pytest.mark.parametrize(("distance", "blocks"), [(0, 1), (2, 3), (2, 5), (3, 6)])
def test_tables_miss_no_fingerprint_within_the_distance(distance, blocks):
    flips = [sum(1 << bit for bit in bits) for bits in combinations(range(64), distance)]
    keys = Tables(distance, blocks).keys(
        np.array([0, *flips, 2**64 - 1], np.uint64) ^ np.uint64(12345)
    )
    assert (keys[:-1] == keys[0]).any(axis=1).all()
    assert not (keys[-1] == keys[0]).any()


SETS = st.lists(st.sets(st.integers(0, 12), min_size=1), min_size=1, max_size=25)


@given(left=SETS, right=st.none() | SETS, threshold=st.sampled_from([0.01, 1 / 3, 0.5, 1]))
def test_the_inverted_index_finds_what_brute_force_does(left, right, threshold):
    others = right or left
    expected = [
        (i, j, jaccard(a, b))
        for i, a in enumerate(left)
        for j, b in enumerate(others)
        if (right or i < j) and jaccard(a, b) >= threshold
    ]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(overlaps, "INDEXED_SETS", 7)
        patch.setattr(overlaps, "PAIRS_AT_ONCE", 30)
        found = overlaps.overlapping(packed(left), packed(others), threshold, not right)
        assert sorted(row for part in found for row in zip(*part, strict=True)) == expected


def towns(random, rows, apart):
    return 1e6 + apart * random.integers(3, size=(rows, 1)) + random.normal(size=(rows, 6))


@pytest.mark.parametrize("apart", [0, 1e8])
@pytest.mark.parametrize(
    ("name", "theirs"),
    [("euclidean", "euclidean"), ("manhattan", "cityblock"), ("cosine", "cosine")],
)
def test_the_exact_join_loses_no_pair_to_rounding(name, theirs, apart):
    points = towns(np.random.default_rng(0), 1100, apart) - 1e6 * (name == "cosine")
    truth = cdist(points, points, theirs)
    metric = Cosine(name, 0.9) if name == "cosine" else Distance(name, 1.5)
    expected = np.argwhere(np.triu(truth <= (0.1 if name == "cosine" else 1.5), 1)).tolist()
    found = sorted(
        [i, j]
        for part in metric.pairs(points, points, True)
        for i, j in zip(*part[:2], strict=True)
    )
    assert found == expected != []


@settings(max_examples=25)
@given(
    seed=st.integers(0, 99),
    metric=st.sampled_from(["euclidean", "cosine", "dot"]),
    apart=st.sampled_from([0, 1e8]),
    count=st.sampled_from([1, 7]),
)
def test_the_exact_search_is_brute_forces(seed, metric, apart, count):
    random = np.random.default_rng(seed)
    rows, queries = (
        towns(random, n, apart * (metric != "cosine")) - 1e6 * (metric != "euclidean")
        for n in (1300, 40)
    )
    truth = -queries @ rows.T if metric == "dot" else cdist(queries, rows, metric)
    found = exact_search(metric, queries, rows, count)
    assert found.distances == pytest.approx(np.sort(truth)[:, :count], rel=1e-12)
    assert np.take_along_axis(truth, found.places, 1) == pytest.approx(found.distances, rel=1e-12)


def test_equal_neighbours_come_in_order_and_vacancies_last():
    found = exact_search("euclidean", np.zeros((1, 1)), np.array([[2.0], [-1], [1]]), 4)
    assert (found.places.tolist(), found.distances.tolist()) == (
        [[1, 2, 0, -1]],
        [[1, 1, 2, np.inf]],
    )


@pytest.mark.parametrize(
    ("condition", "values", "expected"),
    [
        ("a=en, de", ["en", "fr", "de", None], [1, 0, 1, 0]),
        ("a != en", ["en", "fr", None], [0, 1, 0]),
        ("a='x, y'", ["x", "x, y"], [0, 1]),
        ("a>=10", ["9", "10", "x", ""], [0, 1, 0, 0]),
        ("a=007", ["7", "007"], [0, 1]),
        ("a=9007199254740993", [2**53, 2**53 + 1], [0, 1]),
        ("a<2.5", [2, 3], [1, 0]),
        ("a=0.1", np.float32([0.1, 0.2]), [1, 0]),
        ("a==True", [True, False], [1, 0]),
        ("a<2024-02-01", np.array(["2024-01-31", "2024-02-01"], "M8[D]"), [1, 0]),
    ],
)
def test_conditions_compare_numbers_as_numbers(condition, values, expected):
    assert Condition.parse(condition).holds(pa.chunked_array([values])).to_pylist() == expected


def slow_edits(a, b):
    table = np.add.outer(range(len(a) + 1), range(len(b) + 1))
    for i, j in np.ndindex(len(a), len(b)):
        table[i + 1, j + 1] = min(
            table[i, j] + (a[i] != b[j]), table[i + 1, j] + 1, table[i, j + 1] + 1
        )
        if i and j and (a[i], a[i - 1]) == (b[j - 1], b[j]):
            table[i + 1, j + 1] = min(table[i + 1, j + 1], table[i - 1, j - 1] + 1)
    return table[-1, -1]


@given(st.text("abc", min_size=1, max_size=64), st.text("abc", max_size=64))
def test_the_edit_distance_is_the_textbooks(a, b):
    texts = (np.frombuffer(text.encode(), np.uint8) for text in (a, b))
    assert edits(*texts, np.zeros(256, np.uint64)) == slow_edits(a, b)


def test_fields_are_compared_without_their_spelling():
    values = [" José O'Neil", "N/A", None, "Nan", "NaN", "2043.0", "1990-01-31 00:00:00", "東京"]
    assert plain(pa.chunked_array([values])).to_pylist() == [
        "joseoneil",
        "",
        "",
        "nan",
        "",
        "2043",
        "19900131",
        "東京",
    ]
