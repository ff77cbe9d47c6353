from itertools import product

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from minespark.joins import leapfrog


@st.composite
def relation(draw):
    names, size = draw(st.sets(st.sampled_from("abcd"), max_size=3)), draw(st.integers(0, 7))
    column = st.lists(st.integers(0, 2), min_size=size, max_size=size).map(np.array)
    return {name: draw(column) for name in sorted(names)}, size


def joined(relations, sizes, at_once):
    batches = leapfrog.matching_rows(relations, sizes, at_once)
    return sorted(row for batch in batches for row in zip(*batch, strict=True))


@given(st.lists(relation(), min_size=1, max_size=4), st.integers(1, 50))
def test_the_rows_are_those_of_nested_loops(drawn, at_once):
    relations, sizes = zip(*drawn, strict=True)

    def agree(rows):
        bound = {(n, c[at]) for r, at in zip(relations, rows, strict=True) for n, c in r.items()}
        return len(bound) == len(dict(bound))

    expected = list(filter(agree, product(*map(range, sizes))))
    assert joined(relations, sizes, at_once) == expected


def test_the_search_resumes_when_its_buffer_is_full(monkeypatch):
    monkeypatch.setattr(leapfrog, "MATCHES_AT_ONCE", 7)
    adjacent = np.triu(np.random.default_rng(0).random((60, 60)) < 0.3, 1).astype(int)
    edges = np.nonzero(adjacent)
    relations = [dict(zip(names, edges, strict=True)) for names in ("ab", "bc", "ac")]
    triangles = joined(relations, [len(edges[0])] * 3, 100)
    assert len(set(triangles)) == len(triangles) == (adjacent @ adjacent * adjacent).sum()
