"""The kernels, without Spark."""

import networkx as nx
import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from minespark.graph.extrapolation import Anderson
from minespark.graph.ranges import Ranges
from minespark.graph.sparse import NO_WEIGHTS, Matrix, Subset, compress, deal, multiply
from minespark.graph.vectors import add_share, dots, measure, scale_teleports
from minespark.graph.wedges import local_triangles
from minespark.runtime.arrays import frozen

LINKS = st.lists(st.tuples(st.integers(0, 11), st.integers(0, 11)), max_size=60)


def ends(links):
    return [np.ascontiguousarray(side) for side in np.array(links, np.uint32).reshape(-1, 2).T]


@given(LINKS, st.booleans())
def test_a_compressed_matrix_multiplies_as_the_dense_one_does(links, weighted):
    rows, columns = ends(links)
    weights = np.arange(1.0, len(links) + 1) if weighted else NO_WEIGHTS
    dense = np.zeros((12, 12))
    np.add.at(dense, (rows, columns), weights if weighted else 1)
    dense = dense if weighted else np.sign(dense)
    offsets, rows, columns, weights = deal(rows, 2, 3, rows, columns, frozen(weights))
    assert np.array_equal(rows // 4, np.arange(3).repeat(np.diff(offsets).astype(int)))
    matrix, sums = compress(rows, columns, weights, 12, 12)
    assert np.array_equal(sums, dense.sum(axis=0))

    vectors, out = np.arange(24.0).reshape(12, 2), np.empty((12, 2))
    multiply(matrix, vectors, np.full(12, 0.5), np.ones((12, 2)), out)
    assert np.array_equal(out, 1 + dense @ vectors / 2)
    lower = np.tril(dense, -1) / 2
    swept = np.linalg.solve(np.eye(12) - lower, 1 + (dense / 2 - lower) @ vectors)
    multiply(matrix, vectors, np.full(12, 0.5), np.ones((12, 2)), vectors)
    assert np.allclose(vectors, swept)


def test_a_row_of_ten_million_terms_keeps_its_digits():
    matrix, out = (
        Matrix(np.array([0, 10**7]), np.zeros(10**7, np.uint32), NO_WEIGHTS),
        np.zeros((1, 1)),
    )
    multiply(matrix, np.array([[0.1]]), np.ones(1), out, out)
    assert abs(out[0, 0] / 10**6 - 1) < 1e-12  # a plain sum is 1.6e-10 off


@given(st.lists(st.integers(0, 255)))
def test_a_subset_numbers_its_members_in_order(numbers):
    numbers = np.array(numbers, np.uint32)
    subset, (members, places) = Subset(256, numbers), np.unique(numbers, return_inverse=True)
    assert np.array_equal(subset.numbers, members)
    assert np.array_equal(subset.places(numbers), places)


@given(st.sets(st.text(max_size=2), max_size=9), st.lists(st.text(max_size=2)))
def test_ranges_route_ids_by_their_bytes(splitters, ids):
    ranges = Ranges(len(splitters) + 1, pa.array(sorted(splitters), pa.string()), pa.array([]))
    expected = [sum(splitter <= name for splitter in splitters) for name in ids]
    assert ranges.route(pa.table({"id": pa.array(ids, pa.string())})).tolist() == expected


@given(LINKS)
def test_triangles_of_every_colour_sum_add_up(links):
    links = [(a, b) for a, b in links if a != b]
    counts = np.zeros(12, int)
    for colour_sum in range(7):
        nodes, found = local_triangles(*ends(links), 12, 3, colour_sum)
        counts[nodes] += found
    expected = nx.triangles(nx.Graph(links))
    assert counts.tolist() == [expected.get(node, 0) for node in range(12)]


def test_the_sums_of_a_state_leave_out_partial_sums_and_count_dead_ends():
    out, teleports = frozen(np.array([2.0, 0, 1])), np.array([[0.5], [0.5], [0]])
    assert scale_teleports(teleports, out, np.array([0.4]), 0.8, 2).tolist() == [0.4, 0.8, 1]
    assert teleports.tolist() == [[0.1], [0.2], [0]]
    new, start = np.array([[3.0], [-1], [9]]), frozen(np.ones((3, 1)))
    change, sums = measure(new, start, frozen(new - 1), out, frozen(np.array([0.25, 0, 1])), 2)
    assert (change.tolist(), sums.tolist()) == ([[4], [-2], [0]], [[5], [6], [-1], [3.5]])


def test_anderson_solves_a_small_linear_map_in_as_many_rounds_as_it_has_modes():
    rates, vector = np.array([[0.95], [-0.9], [0.5]]), np.zeros((3, 1))
    anderson, results, changes = Anderson(1), [], []
    for _ in range(9):
        results.append(rates * vector + 1)
        changes.append(frozen((results[-1] - vector).astype(np.float32)))
        anderson.record(np.array([dots(earlier, changes[-1]) for earlier in changes[-6:]]))
        mix, vector = anderson.mix(), np.zeros((3, 1))
        for share, result in zip(mix, results[-len(mix) :], strict=True):
            add_share(vector, frozen(share), frozen(result))
    assert np.allclose(vector, 1 / (1 - rates), rtol=1e-3)  # plain rounds are 63% off
