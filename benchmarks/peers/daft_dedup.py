"""Daft's MinHash, numpy banding and scipy components: 14 bands of 8, unverified.

Usage: daft_dedup.py INPUT_FOLDER OUTPUT_FOLDER

Daft gets its fastest settings: no text normalisation, and its quickest hash function.
"""

import sys
from pathlib import Path

import daft
import numpy as np
from daft.functions import minhash
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

BANDS, ROWS = 14, 8


def duplicates(ids: np.ndarray, signatures: np.ndarray) -> np.ndarray:
    """All but the smallest id of each component of documents that share a band."""
    weights = np.random.default_rng(0).integers(1, 2**63, ROWS, dtype=np.uint64) * 2 + 1
    left, right = [], []
    for band in range(BANDS):
        keys = signatures[:, band * ROWS : (band + 1) * ROWS].astype(np.uint64) @ weights
        order = np.argsort(keys)
        same = np.flatnonzero(np.diff(keys[order]) == 0)
        left.append(order[same])
        right.append(order[same + 1])
    pairs = np.concatenate(left), np.concatenate(right)
    graph = coo_array((np.ones(len(pairs[0]), bool), pairs), shape=(len(ids), len(ids)))
    count, labels = connected_components(graph, directed=False)
    smallest = np.full(count, ids.max())
    np.minimum.at(smallest, labels, ids)
    return ids[ids != smallest[labels]]


def main(source: Path, output: Path) -> None:
    parquet = any(source.glob("*.parquet"))
    read = daft.read_parquet if parquet else daft.read_json
    files = sorted(map(str, source.iterdir()))
    signature = minhash(
        daft.col("text"), num_hashes=BANDS * ROWS, ngram_size=5, hash_function="xxhash3_64"
    )
    table = read(files).select("id", signature.alias("signature")).to_arrow()
    signatures = table["signature"].combine_chunks().flatten().to_numpy().reshape(len(table), -1)
    removed = daft.from_pydict({"id": duplicates(table["id"].to_numpy(), signatures)})
    kept = read(files).join(removed, on="id", how="anti")
    (kept.write_parquet if parquet else kept.write_json)(str(output / "kept"))
    removed.write_parquet(str(output / "removed"))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
