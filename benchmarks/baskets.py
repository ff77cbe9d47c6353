"""Generated baskets, each a folder of FIMI files."""

import gzip
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from minespark.runtime.arrays import byte_buffers, list_column

SHARD = 250_000  # baskets
SHARED = Path(__file__).resolve().parents[2] / "shared/data/baskets"
NOISE = 0.05

Entries = tuple[np.ndarray, np.ndarray]  # each item's basket, and the item
Maker = Callable[[np.random.Generator], Entries]


def _chosen(lists: pa.Array, rows: np.ndarray) -> Entries:
    taken = lists.take(rows)
    return pc.list_parent_indices(taken).to_numpy(), taken.flatten().to_numpy()


def quest(rng: np.random.Generator) -> Maker:
    """After IBM Quest's T10I4: 2,000 overlapping patterns of 1,000 items, each used in part."""
    patterns = [rng.choice(1000, 4, replace=False)]
    for size in np.maximum(rng.poisson(4, 1999), 1):
        shared = rng.permutation(patterns[-1])[: round(size * min(1, rng.exponential(0.5)))]
        patterns.append(np.unique(np.r_[shared, rng.integers(1000, size=size - len(shared))]))
    weights, kept = rng.exponential(1, 2000), rng.normal(0.75, 0.15, 2000).clip(0.2, 1)
    return partial(_quest_shard, pa.array(patterns), weights / weights.sum(), kept)


def _quest_shard(
    patterns: pa.Array, chances: np.ndarray, kept: np.ndarray, rng: np.random.Generator
) -> Entries:
    baskets = np.arange(SHARD).repeat(1 + rng.poisson(2.4, SHARD))
    used = rng.choice(len(patterns), len(baskets), p=chances)
    uses, items = _chosen(patterns, used)
    keep = rng.random(len(items)) < kept[used[uses]]
    return baskets[uses[keep]], items[keep]


def _noisy(name: str, _: np.random.Generator) -> Maker:
    """Real baskets, drawn again, with each item replaced by any other one time in twenty."""
    lines = gzip.decompress((SHARED / f"{name}.dat.gz").read_bytes()).splitlines()
    lists = pa.array([list(map(int, line.split())) for line in lines])
    known = lists.flatten().unique().to_numpy()

    def shard(rng: np.random.Generator) -> Entries:
        baskets, items = _chosen(lists, rng.integers(len(lists), size=SHARD))
        return baskets, np.where(
            rng.random(len(items)) < NOISE, rng.choice(known, len(items)), items
        )

    return shard


KINDS = {"quest": quest, "chess": partial(_noisy, "chess"), "retail": partial(_noisy, "retail")}


def baskets(root: Path, seed: int, kind: str, count: int) -> Path:
    """No basket is empty or repeats an item, which MLlib refuses."""
    folder = root / f"baskets-{kind}-{count}-{seed}"
    if not folder.exists():
        rng, draft = np.random.default_rng(seed), folder.with_name("draft-baskets")
        draft.mkdir()
        shard = KINDS[kind](rng)
        for number in range(count // SHARD):
            rows, items = shard(rng)
            keys = np.sort(rows.astype(np.int64) << 32 | items)
            keys = keys[np.diff(keys, prepend=-1) > 0]
            lists = list_column(keys & 0xFFFFFFFF, keys >> 32, SHARD)
            lines = pc.binary_join(lists.cast(pa.list_(pa.string())), " ")
            lines = pc.binary_join_element_wise(lines.filter(pc.not_equal(lines, "")), "\n", "")
            data, offsets = byte_buffers(lines)
            (draft / f"part-{number:03}.dat").write_bytes(data[: offsets[-1]])
        draft.rename(folder)
    return folder
