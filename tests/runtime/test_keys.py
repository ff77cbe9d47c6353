import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from minespark.runtime.arrays import byte_buffers
from minespark.runtime.keys import encode, find, least_and_total, order_by_code, partition_of

keys = st.lists(st.integers(-3, 3) | st.integers(-(2**63), 2**63 - 1))


@given(st.lists(st.tuples(st.integers(-2, 2), st.integers(-2, 2))))
def test_rows_are_numbered_as_they_first_appear(rows):
    codes, firsts = encode(*np.array(rows, np.int64).reshape(-1, 2).T)
    distinct = list(dict.fromkeys(rows))
    assert codes.tolist() == [distinct.index(row) for row in rows]
    assert firsts.tolist() == [rows.index(row) for row in distinct]


@given(keys.map(lambda values: list(set(values))), keys)
def test_find_gives_positions(known, wanted):
    found = find(np.array(known, np.int64), np.array(wanted, np.int64))
    assert found.tolist() == [known.index(key) if key in known else -1 for key in wanted]


@given(st.lists(st.integers(0, 5)))
def test_the_counting_sort_is_stable(codes):
    order, offsets = order_by_code(np.array(codes, np.int64), 6)
    assert order.tolist() == np.argsort(codes, kind="stable").tolist()
    assert np.diff(offsets).tolist() == [codes.count(code) for code in range(6)]


def test_totals_stop_at_255_and_do_not_wrap():
    weights = np.array([200, 100, 3], np.uint8)
    least, totals = least_and_total(np.array([0, 0, 1]), 2, np.array([5, -4, 9]), weights)
    assert (least.tolist(), totals.tolist()) == ([-4, 9], [255, 3])


def test_patterned_keys_spread_evenly():
    for stride in (1, 16, 1 << 32):
        sizes = np.bincount(partition_of(np.arange(64_000) * stride, 16))
        assert 3700 < sizes.min() <= sizes.max() < 4300


def test_text_buffers_follow_slices_nulls_and_chunks():
    column = pa.chunked_array([pa.array(["skip", "é", None])[1:], pa.array(["bc"])])
    data, offsets = byte_buffers(column)
    texts = [data[offsets[i] : offsets[i + 1]].tobytes().decode() for i in range(3)]
    assert texts == ["é", "", "bc"]
