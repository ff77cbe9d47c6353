"""Usage: local_vectors.py POINTS OUTPUT (faiss | faiss-sampled | sklearn | svd) K [POWER_STEPS]

Each reads the files, fits, and writes a row for each point, as we do. The time without imports
goes to OUTPUT.seconds.
"""

import sys
import time
from pathlib import Path

import faiss
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from matrices import matrix
from sklearn.cluster import KMeans
from sklearn.utils.extmath import randomized_svd


def lists(values: np.ndarray) -> pa.Array:
    return pa.FixedSizeListArray.from_arrays(values.ravel(), values.shape[1])


def fitted(points: np.ndarray, peer: str, k: int, steps: str = "auto") -> dict[str, dict]:
    if peer == "svd":
        u, values, vectors = randomized_svd(
            points, k, n_iter=int(steps) if steps != "auto" else steps, random_state=1
        )
        return {
            "reduced": {"features": lists(u * values)},
            "components": {"vector": lists(vectors)},
        }
    if peer == "sklearn":
        model = KMeans(k, n_init=1, random_state=1).fit(points)
        centers, labels = model.cluster_centers_, model.labels_
    else:
        most = {"max_points_per_centroid": len(points)} if peer == "faiss" else {}
        model = faiss.Kmeans(points.shape[1], k, niter=20, **most)
        model.train(points)
        centers, labels = model.centroids, model.index.search(points, 1)[1].ravel()
    return {"assignments": {"cluster": labels}, "centers": {"center": lists(centers)}}


if __name__ == "__main__":
    source, output, peer, k, *steps = sys.argv[1:]
    start = time.perf_counter()
    rows = pq.read_table(source)
    for name, columns in fitted(matrix(rows["features"]), peer, int(k), *steps).items():
        ids = {"id": rows["id"]} if name in ("reduced", "assignments") else {}
        Path(output, name).mkdir(parents=True)
        plain = {"use_dictionary": ["cluster"], "compression": "none", "write_statistics": False}
        pq.write_table(pa.table(ids | columns), f"{output}/{name}/all.parquet", **plain)
    Path(output).with_suffix(".seconds").write_text(str(time.perf_counter() - start))
