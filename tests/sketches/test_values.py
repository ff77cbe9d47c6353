import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from minespark import MinesparkError
from minespark.hashing.mix import leading_zeros
from minespark.sketches import KLL, CountMin, HyperLogLog, MisraGries, Sketch, Theta, hash_features
from minespark.sketches.values import time_values

BIG = 2**53 + 1
NOON = dt.datetime(2024, 5, 6, 12, 0, 0, 7, dt.UTC)
PARIS = pd.Timestamp(NOON).tz_convert("Europe/Paris")


def state(values):
    return HyperLogLog().update(values).to_bytes(), CountMin(0.1).update(values).to_bytes()


@pytest.mark.parametrize(
    "spellings",
    [
        [
            [7, -1],
            {7, None, -1},
            np.array([7, -1], np.int32),
            np.array([7.0, np.nan, -1.0], np.float32),
            pd.Series([7, None, -1]),
            pd.Series([7, -1], dtype="category"),
            pa.chunked_array([[7], [None, -1]], pa.int16()),
            pa.array([0, 7, -1])[1:],
            [Decimal("7.00"), Decimal("-1")],
        ],
        [
            [BIG, BIG - 1],
            [BIG, None, BIG - 1, float("nan")],
            pd.Series([BIG, None, BIG - 1], dtype="Int64"),
            pd.Series([BIG, None, BIG - 1], dtype=object),
            pd.Series([BIG, None, BIG - 1], dtype="int64[pyarrow]"),
            np.array([BIG, BIG - 1], np.uint64),
        ],
        [[2**64 - 1, 7], np.array([7, 2**64 - 1], np.uint64), [Decimal(7), Decimal(2**64 - 1)]],
        [[2.5, 0, 7], [7.0, -0.0, 2.5], pa.array([Decimal("2.5"), 0, 7], pa.decimal128(38, 18))],
        [
            ["é", ""],
            [b"", "é".encode()],
            np.array(["é", ""]),
            pd.Series(["", pd.NA, "é"], dtype="string"),
            pa.array(["é", ""], pa.string_view()),
            pa.array(["x", "é", ""]).dictionary_encode()[1:],
        ],
        [[NOON], pd.Series([PARIS, pd.NaT]), pa.array([NOON], pa.timestamp("ns"))],
        [[NOON.date()], np.array(["2024-05-06"], "datetime64[D]"), ["2024-05-06"], "2024-05-06"],
    ],
)
def test_a_value_hashes_alike_however_it_is_held(spellings):
    assert len({state(values) for values in spellings}) == 1


def test_a_values_hash_does_not_depend_on_its_batch():
    for values in ([7, 2.5], [7, 2**70], ["7", "x"], [Decimal(7), Decimal("0.001")]):
        apart = CountMin(0.1).update(values[:1]).update(values[1:])
        assert apart.to_bytes() == CountMin(0.1).update(values).to_bytes()


def test_neighbouring_large_ids_and_padded_numbers_stay_apart():
    assert HyperLogLog().update([BIG, None, BIG - 1]).estimate().estimate == 2
    assert CountMin().update(["007", "7"]).frequency([7]).estimate.tolist() == [1]


@given(st.integers(0, 63), st.integers(0, 2**64 - 1))
def test_leading_zeros_are_exact(shift, word):
    for bits in ((word | 1 << 63) >> shift, (2**64 - 1) >> shift):
        assert leading_zeros(np.uint64(bits)) == shift


@pytest.mark.parametrize("item", [BIG, 2.5, "é", b"\xff", True, NOON, NOON.date(), Decimal("1.10")])
def test_items_come_back_as_they_went_in(item):
    ((found, _),) = Sketch.from_bytes(MisraGries().update([item, None]).to_bytes()).top()
    assert (found, isinstance(found, type(item))) == (item, True)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: HyperLogLog().update([1, "a"]), "one plain type"),
        (lambda: HyperLogLog().update([BIG, 0.5]), "one plain type"),
        (lambda: HyperLogLog().update([[1], [2]]), "not single values"),
        (lambda: HyperLogLog().update([1], weights=[1]), "takes no weights"),
        (lambda: CountMin().update([1, 2], weights=[1]), "differ in length"),
        (lambda: CountMin().update([1, 2], weights=[1, -1]), r"weights\[1\] is negative"),
        (lambda: CountMin().update([1], weights=[0.5]), "not a whole number"),
        (lambda: CountMin().update([1] * 2000, weights=[2**52] * 2000), "more than 2"),
        (lambda: KLL().update(["1", "x"]), r"values\[1\] holds 'x'"),
        (lambda: CountMin(1e-9), "limit is 1"),
        (lambda: HyperLogLog(0), "between 0 and 1"),
        (lambda: KLL(1e-6), "at least 0.00005"),
        (lambda: Sketch.from_bytes(b"MSK\2" + bytes(20)), "newer minespark"),
        (lambda: Theta.from_bytes(KLL().to_bytes()), "a KLL, not Theta"),
        (lambda: Sketch.from_bytes(CountMin().to_bytes().replace(b"2719", b"2718")), "checksum"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(MinesparkError, match=message):
        call()


def test_hashed_features_keep_inner_products_on_average():
    rows = [{f"w{i}": 1 + i % 3 for i in range(start, start + 60)} for start in (0, 30)]
    exact = sum(value * rows[1].get(token, 0) for token, value in rows[0].items())
    products = [(m @ m.T)[0, 1] for m in (hash_features(rows, 32, seed=s) for s in range(400))]
    assert np.std(products) > 10
    assert np.mean(products) == pytest.approx(exact, abs=4 * np.std(products) / 20)


def test_hashed_features_take_lists_and_maps_from_arrow():
    expected = hash_features([["a", "b", "a"], []]).toarray()
    maps = pa.array([[("x", 1)], [("a", 2), ("b", 1)], None], pa.map_(pa.string(), pa.int8()))
    for rows in (pa.array([["a", None, "b", "a"], None]), maps[1:]):
        assert np.array_equal(hash_features(rows).toarray(), expected)


def test_a_bad_time_is_the_only_fault_among_good_ones():
    texts = [" 1970-01-02", "1970/01/03", "1970-01-01T01:00+01:00", "", "05/01/2024"]
    times, faults = time_values(pa.array(texts), False)
    assert times.to_pylist() == [86_400, 172_800, 0, None, None]
    assert faults == {4: "holds '05/01/2024', which is not a time like 2024-01-31"}
    assert time_values(pa.array(["1.5", "1365029107"]), False)[0].to_pylist() == [1.5, 1365029107]
