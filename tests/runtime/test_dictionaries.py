import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from minespark.runtime import dictionaries
from minespark.runtime.dictionaries import dictionary_of
from minespark.runtime.values import plain_integers


def check(pieces, kind):
    values = pa.chunked_array(pieces, kind)
    codes, distinct = dictionary_of(values)
    assert distinct.take(codes).to_pylist() == values.to_pylist()
    assert len(distinct) == len(set(values.to_pylist()))


@given(st.lists(st.lists(st.integers(-(2**63), 2**63 - 1) | st.integers(0, 5)), max_size=4))
def test_integers_get_dense_codes(pieces):
    check(pieces, pa.int64())


@given(st.lists(st.lists(st.text("ab\0é", max_size=20)), max_size=4))
def test_texts_get_dense_codes(pieces):
    check(pieces, pa.large_string())


@pytest.mark.parametrize("step", [1, 1 << 40])
def test_tables_grow_whatever_the_pattern(step):
    check([np.arange(50_000, dtype=np.uint64).repeat(2) * step], pa.uint64())


def test_texts_with_one_hash_stay_apart(monkeypatch):
    monkeypatch.setattr(dictionaries, "_hashes", lambda _, ends: np.diff(ends).astype(np.uint64))
    check([["ab", "c"], ["cd", "ab"]], pa.large_string())


@given(st.lists(st.text("-+0129 x", max_size=4) | st.integers(-(2**65), 2**65).map(str)))
def test_an_integer_is_plain_if_it_is_written_back_the_same(texts):
    def plain(text):
        number = int(text) if text.removeprefix("-").isdigit() else None
        return number if str(number) == text and -(2**63) <= number < 2**63 else None

    texts = [*texts, str(2**63), str(2**63 - 1), str(-(2**63)), str(-(2**63) - 1), "-0"]
    assert plain_integers(pa.array(texts, pa.string())).to_pylist() == list(map(plain, texts))
