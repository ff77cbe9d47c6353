"""The kernels of theta and KLL against brute force. These run with numba's bounds checks."""

import subprocess
import sys
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from minespark import MinesparkError
from minespark.sketches import KLL, Sketch, Theta
from minespark.sketches.theta_format import MAX_THETA, deserialize_theta
from minespark.sketches.values import library_hashes

RANKS = np.linspace(0.01, 0.99, 99)
BATCHES = st.lists(st.lists(st.integers(0, 150), max_size=90), max_size=4)


def hash_batches(batches):
    values = pa.array([value for batch in batches for value in batch], pa.int64())
    return set((library_hashes(values, False)[0] >> np.uint64(1)).tolist())


@given(BATCHES, BATCHES)
def test_theta_operations_sample_the_exact_result(left_batches, right_batches):
    left, right = Theta(precision=5), Theta(precision=5)
    for sketch, batches in ((left, left_batches), (right, right_batches)):
        for batch in batches:
            sketch.update(batch)
    a, b = hash_batches(left_batches), hash_batches(right_batches)
    for sketch, hashes in ((left & right, a & b), (left - right, a - b), (left | right, a | b)):
        state, _ = deserialize_theta(sketch.to_bytes())
        assert state.hashes.tolist() == sorted(value for value in hashes if value < state.theta)
    assert state.theta == [*sorted(a | b)[32:], MAX_THETA][0]


@given(st.lists(st.floats(allow_nan=False, allow_subnormal=False), min_size=1, max_size=40))
def test_kll_is_exact_up_to_k_values(values):
    sketch = KLL.from_bytes(KLL(k=40).update(values[:9]).update(values[9:]).to_bytes())
    ordered = np.sort(values)
    expected = ordered[np.ceil(RANKS * len(values)).astype(int) - 1]
    assert sketch.error == 0
    assert sketch.quantile(RANKS).estimate.tolist() == expected.tolist()
    assert sketch.rank(values).estimate.tolist() == [np.mean(ordered <= v) for v in values]


def test_kll_answers_nan_without_values_or_for_a_null():
    assert np.isnan([KLL().quantile(0.5), KLL().rank(1)]).all()
    np.testing.assert_equal(KLL().update([1, 2]).rank([None, 1]).estimate, [np.nan, 0.5])


ORDERS = {
    "random": lambda rng, count: rng.permutation(count),
    "ascending": lambda rng, count: np.arange(count) + rng.random(),
    "descending": lambda rng, count: rng.random() - np.arange(count),
    "periodic": lambda rng, count: np.arange(count) % 64 + rng.random(count),
    "equal partitions": lambda rng, count: np.tile(rng.random(count // 100), 100),
}


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize(
    ("partition_count", "batch_count"), [(1, 1), (1, 300), (1, 1000), (100, 1)]
)
def test_kll_rank_error_is_within_its_bound_and_unbiased(order, partition_count, batch_count):
    errors = []
    for seed in range(8):
        values, sketch = ORDERS[order](np.random.default_rng(seed), 600_000), KLL(k=100)
        for partition in np.split(values, partition_count):
            partial = sketch.blank()
            for batch in np.split(partition, batch_count):
                partial.update(batch)
            sketch.merge(KLL.from_bytes(partial.to_bytes()))
        assert sketch.count == len(values)
        assert sketch.quantile([0, 1]).estimate.tolist() == [values.min(), values.max()]
        assert len(sketch.to_bytes()) < 8 * 5 * sketch.k
        ranks = np.sort(values).searchsorted(sketch.quantile(RANKS).estimate, "right")
        errors.append(ranks / len(values) - RANKS)
    assert np.mean(np.abs(errors) <= sketch.error) >= 0.99
    assert abs(np.mean(errors)) < sketch.error / 4


def create_compacted_kll():
    return KLL().update(np.sin(np.arange(10**6))).merge(KLL().update(range(5000)))


def test_kll_is_reproducible_across_processes_and_unaffected_by_queries():
    program = f"import {__name__} as test; print(test.create_compacted_kll().to_bytes())"
    output = subprocess.check_output([sys.executable, "-c", program], text=True)
    sketch = create_compacted_kll()
    assert output.strip() == str(sketch.to_bytes())
    queried = sketch.copy()
    for batch in np.split(np.cos(np.arange(9000)), 30):
        queried.update(batch).answers()
        sketch.update(batch)
    assert queried.to_bytes() == sketch.to_bytes()


@pytest.mark.parametrize("sketch", [Theta(precision=5), KLL(k=8)], ids=repr)
def test_corrupt_preamble_is_refused_or_still_usable(sketch):
    """These formats have no checksum, so some corruption is undetectable. None may crash."""
    data, refused_count = sketch.blank().update(range(3000)).to_bytes(), 0
    for index in range(48):
        for bit in range(8):
            corrupt = bytearray(data)
            corrupt[index] ^= 1 << bit
            refused_count += 1
            with suppress(MinesparkError):
                opened = Sketch.from_bytes(corrupt)
                opened.merge(opened).update(range(100)).answers()
                refused_count -= 1
    assert refused_count > 100
