"""Usage: local_pagerank.py EDGES OUTPUT (scipy | scikit-network | igraph) SETTING

SETTING is scipy's tolerance, or scikit-network's SOLVER:ITERATIONS. The time without imports goes
to OUTPUT.seconds.
"""

import sys
import time
from pathlib import Path

import igraph
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from scipy import sparse
from sknetwork.ranking import PageRank

DAMPING = 0.85


def encoded(edges: str) -> tuple[np.ndarray, np.ndarray, pa.Array]:
    """pandas is the fastest at numbering integers, and Arrow at strings."""
    rows = pq.read_table(edges)
    ends = pa.chunked_array(rows["src"].chunks + rows["dst"].chunks)
    if pa.types.is_integer(ends.type):
        codes, ids = pd.factorize(ends.to_numpy())
    else:
        coded = ends.dictionary_encode().combine_chunks()
        codes, ids = coded.indices.to_numpy(), coded.dictionary
    return *np.split(codes.astype(np.int32, copy=False), 2), pa.array(ids)


def with_scipy(src: np.ndarray, dst: np.ndarray, count: int, tol: str) -> np.ndarray:
    """Power steps. Coordinates need no sorting, and take edges as they come, without repeats."""
    links = sparse.coo_array((np.ones(len(src)), (dst, src)), (count, count))
    links.has_canonical_format = True  # spares the search for repeats
    links = links.tocsr()
    shares, ranks = (
        DAMPING / np.maximum(np.bincount(src, minlength=count), 1),
        np.ones(count) / count,
    )
    while True:
        before, ranks = ranks, links @ (ranks * shares)
        ranks += (1 - ranks.sum()) / count
        if np.abs(ranks - before).sum() < float(tol):
            return ranks


def with_sknetwork(src: np.ndarray, dst: np.ndarray, count: int, setting: str) -> np.ndarray:
    solver, iterations = setting.split(":")
    links = sparse.coo_matrix((np.ones(len(src)), (src, dst)), (count, count))
    links.has_canonical_format = True
    return PageRank(DAMPING, solver, int(iterations), 0).fit_predict(links.tocsr())


def with_igraph(src: np.ndarray, dst: np.ndarray, count: int, _: str) -> np.ndarray:
    graph = igraph.Graph(count, np.column_stack([src, dst]), directed=True)
    return np.array(graph.pagerank(damping=DAMPING))


if __name__ == "__main__":
    edges, output, peer, setting = sys.argv[1:]
    start = time.perf_counter()
    src, dst, ids = encoded(edges)
    rank = {"scipy": with_scipy, "scikit-network": with_sknetwork, "igraph": with_igraph}[peer]
    ranks = rank(src, dst, len(ids), setting)
    Path(output, "ranks").mkdir(parents=True)
    pq.write_table(pa.table({"id": ids, "pagerank": ranks}), f"{output}/ranks/all.parquet")
    Path(output).with_suffix(".seconds").write_text(str(time.perf_counter() - start))
