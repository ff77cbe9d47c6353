import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from minespark.graph.union_find import local_components
from tests.graphs import smallest_ids


@given(st.lists(st.tuples(st.integers(-10, 10), st.integers(-10, 10)), min_size=1))
def test_each_node_gets_the_smallest_of_its_component(edges):
    src, dst = np.array(edges).T
    assert dict(zip(*local_components(src, dst), strict=True)) == smallest_ids(src, dst)
