"""Usage: faiss_neighbors.py BASE QUERIES OUTPUT (hnsw | ivfpq) TRUTH

One index on all cores, with our settings for building. It is built, saved, and searched with the
quickest setting that reaches a recall of 0.95. Finding that setting is not timed, as ours is.
"""

import math
import sys
import time
from pathlib import Path

import faiss
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from matrices import matrix

K = 10

if __name__ == "__main__":
    base, queries, output, method, truth = sys.argv[1:]
    start = time.perf_counter()
    tables = pq.read_table(base), pq.read_table(queries)
    rows, asked = (matrix(table["features"]) for table in tables)
    lists, width = math.isqrt(len(rows)), rows.shape[1]
    index = faiss.index_factory(
        width, "HNSW16" if method == "hnsw" else f"RR,IVF{lists},PQ{width}x4fs,RFlat"
    )
    if method == "hnsw":
        index.hnsw.efConstruction = 80
    index.train(rows[np.random.default_rng(1).choice(len(rows), 30 * lists, False)])
    index.add(rows)
    Path(output, "neighbors").mkdir(parents=True)
    faiss.write_index(index, f"{output}/index.faiss")
    built, worst = time.perf_counter() - start, np.load(truth)
    tune, efforts = faiss.ParameterSpace().set_index_parameters, np.geomspace(1, 512, 37)
    settings = [f"nprobe={{}},k_factor_rf={factor}" for factor in (2, 3, 4, 6, 9)]
    enough = []
    for setting in ["efSearch={}"] if method == "hnsw" else settings:
        for effort in np.unique(efforts.astype(int)):
            tune(index, tuning := setting.format(K + 4 * effort if method == "hnsw" else effort))
            start = time.perf_counter()
            squares = index.search(asked[: len(worst)], K)[0]
            seconds = time.perf_counter() - start
            if np.mean(squares**0.5 <= worst[:, None] * 1.00001) >= 0.95:
                enough.append((seconds, tuning))
                break
    tune(index, min(enough)[1])
    start = time.perf_counter()
    squares, found = index.search(asked, K)
    names = (
        tables[1]["id"].take(np.arange(len(asked)).repeat(K)),
        tables[0]["id"].take(found.ravel()),
    )
    result = pa.table([*names, squares.ravel() ** 0.5], ["query", "neighbor", "distance"])
    pq.write_table(result, f"{output}/neighbors/all.parquet")
    Path(output).with_suffix(".seconds").write_text(str(built + time.perf_counter() - start))
