import numpy as np
import pyarrow as pa
import pytest

from minespark.graph.components import connected_components
from minespark.runtime.arrays import table
from minespark.runtime.routing import ByKey
from tests.graphs import smallest_ids
from tests.steps import partitions_of, spread

RNG = np.random.default_rng(0)
IDS = RNG.integers(-(2**63), 2**63 - 1, 30_000)
GRAPHS = {
    "ordered path": (np.arange(30_000), np.arange(30_000) + 1),
    "scrambled path": (IDS[1:], IDS[:-1]),
    "star": (np.full(30_000, 2**62), IDS),
    "sparse, with loops": tuple(np.append(RNG.choice(IDS, 14_000), IDS[:500]) for _ in range(2)),
    "small": (np.array([5, 9, 3]), np.array([9, 2, 3])),
}


@pytest.mark.parametrize("name", GRAPHS)
def test_components_agree_with_scipy_in_few_rounds(run, name):
    src, dst = GRAPHS[name]
    edges = table(src=src, dst=dst).take(RNG.permutation(len(src)))
    result = connected_components(spread(run, edges, 3), len(edges), ByKey("node", 2))
    rows = pa.concat_tables(partitions_of(run, result)).to_pydict()
    expected = smallest_ids(src, dst)
    assert sorted(zip(rows["node"], rows["component"], strict=True)) == sorted(expected.items())
    assert sum(stage.name == "contract nodes" for stage in run.ledger.cost().stages) <= 4
