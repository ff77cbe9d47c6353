"""Generated graphs, each a folder of shards."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyarrow import csv

from minespark.hashing.mix import mix64

SHARD = 1 << 22  # edges
QUADRANTS = 0.57, 0.19, 0.19, 0.05  # Graph500's

Ends = tuple[np.ndarray, np.ndarray]


def _rmat(rng: np.random.Generator, scale: int, count: int) -> Ends:
    src, dst = np.zeros((2, count), np.int64)
    a, b, c, _ = np.cumsum(QUADRANTS, dtype=np.float32)
    for _ in range(scale):
        draw = rng.random(count, np.float32)
        src = 2 * src + (draw >= b)
        dst = 2 * dst + (((draw >= a) & (draw < b)) | (draw >= c))
    return src, dst


def _distinct(rng: np.random.Generator, src: np.ndarray, dst: np.ndarray) -> Iterator[Ends]:
    """Shards without repeated edges, which the peers count in different ways."""
    pairs = np.sort(src << 32 | dst)
    pairs = rng.permutation(pairs[np.diff(pairs, prepend=-1) > 0])
    for shard in np.array_split(pairs, -(-len(pairs) // SHARD)):
        yield shard >> 32, shard & 0xFFFFFFFF


def rmat(rng: np.random.Generator, scale: int) -> Iterator[Ends]:
    """Graph500's R-MAT, with 16 edges drawn for each of 2**scale possible nodes."""
    return _distinct(rng, *_rmat(rng, scale, 16 << scale))


def huge_rmat(rng: np.random.Generator, scale: int) -> Iterator[Ends]:
    """With 18 edges for each possible node, and repeats left in."""
    return (_rmat(rng, scale, SHARD) for _ in range((18 << scale) // SHARD))


def plane(rng: np.random.Generator, scale: int) -> Iterator[Ends]:
    """A square of nodes, each with about eight links to others nearby. It mixes slowly."""
    side = 1 << scale // 2
    src = np.arange(side * side).repeat(9)
    x, y = ((at + rng.integers(-2, 3, len(src))).clip(0, side - 1) for at in divmod(src, side))
    return _distinct(rng, src, x * side + y)


def star(rng: np.random.Generator, scale: int) -> Iterator[Ends]:
    """R-MAT, and a node that links to ten million others and is linked to by them."""
    leaves = np.arange(1, 10_000_001)
    src, dst = _rmat(rng, scale, 16 << scale)
    return _distinct(rng, np.r_[src, leaves, 0 * leaves], np.r_[dst, 0 * leaves, leaves])


def scrambled(nodes: np.ndarray) -> pa.Array:
    return pa.array((mix64(nodes.astype(np.uint64) + np.uint64(1)) >> np.uint64(1)).view(np.int64))


def in_order(nodes: np.ndarray) -> pa.Array:
    return pa.array(nodes)


def urls(nodes: np.ndarray) -> pa.Array:
    return pc.binary_join_element_wise("example.org", scrambled(nodes).cast(pa.string()), "/")


def graph(
    root: Path,
    seed: int,
    shape: Callable[[np.random.Generator, int], Iterator[Ends]],
    scale: int,
    ids: Callable[[np.ndarray], pa.Array] = scrambled,
    form: str = "parquet",
) -> Path:
    """Parquet shards, or one edge list if `form` is "txt" or "txt.gz"."""
    folder = root / f"{shape.__name__}-{scale}-{ids.__name__}-{form}-{seed}"
    if not folder.exists():
        draft = folder.with_name("draft")
        draft.mkdir()
        ends = shape(np.random.default_rng(seed), scale)
        shards = (pa.table({"src": ids(src), "dst": ids(dst)}) for src, dst in ends)
        if form == "parquet":
            for number, rows in enumerate(shards):
                pq.write_table(rows, draft / f"part-{number:03}.parquet")
        else:
            with pa.output_stream(draft / f"edges.{form}") as file:
                file.write(b"# FromNodeId\tToNodeId\n")
                for rows in shards:
                    csv.write_csv(
                        rows, file, csv.WriteOptions(include_header=False, delimiter="\t")
                    )
        draft.rename(folder)
    return folder
