"""The shares join against Spark SQL's two joins, listing the triangles of a skewed graph."""

import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from benchmarks.measure import Bench, Contender, Races
from minespark.cost.units import size

NODES, EDGES = 500_000, 2_000_000
EXPONENT = 2.3  # of the degrees' power law, as in social graphs


def skewed_graph(root: Path, seed: int) -> Path:
    """A Chung-Lu graph, with each edge once, from its smaller id. Ids say nothing of degrees."""
    folder = root / f"graph-{seed}"
    if not folder.exists():
        rng = np.random.default_rng(seed)
        weights = (np.arange(NODES) + 10.0) ** (-1 / (EXPONENT - 1))
        ends = rng.choice(rng.permutation(NODES), (EDGES, 2), p=weights / weights.sum())
        edges = rng.permutation(np.unique(np.sort(ends[ends[:, 0] != ends[:, 1]]), axis=0))
        folder.mkdir()
        for number, (src, dst) in enumerate(np.array_split(edges.T, 4, axis=1)):
            pq.write_table(pa.table({"src": src, "dst": dst}), folder / f"part-{number}.parquet")
    return folder


def _found(output: Path) -> str:
    shuffled = int(output.with_suffix(".bytes").read_text())
    return f"{ds.dataset(output / 'rows').count_rows():,} triangles, shuffles {size(shuffled)}"


class Joins(Bench):
    def triangles(self) -> Races:
        edges, script = skewed_graph(self.data, self.seed), Path(__file__).parent / "programs"
        ways = {
            "Spark SQL, two joins": "shuffle",
            "Spark SQL, broadcasting the graph": "broadcast",
            "minespark, 64 reducers": "64",
            "minespark, default reducers": "0",
        }
        command = sys.executable, script / "triangles.py", edges, self.output
        contenders = [Contender(name, [*command, way], edges, _found) for name, way in ways.items()]
        yield "Triangles among 2 million edges", contenders
