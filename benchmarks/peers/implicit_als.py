"""Usage: implicit_als.py RATINGS OUTPUT PENALTY (train | recommend)

Rank 64 and its default 15 iterations. The time of the named part goes to OUTPUT.seconds.
"""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from implicit.als import AlternatingLeastSquares
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits


def write(folder: Path, **columns) -> None:
    folder.mkdir(parents=True)
    pq.write_table(pa.table(columns), folder / "all.parquet", use_dictionary=False)


if __name__ == "__main__":
    source, output, penalty, part = sys.argv[1:]
    threadpool_limits(1, "blas")  # as its manual asks: it has its own threads
    start = time.perf_counter()
    rows = pq.read_table(source, columns=["user", "item", "plays"])
    (user, user_ids), (item, item_ids) = (
        pd.factorize(rows[n].to_numpy()) for n in ("user", "item")
    )
    confidence = csr_matrix((1 + np.log1p(rows["plays"].to_numpy(), dtype="f4"), (user, item)))
    model = AlternatingLeastSquares(64, float(penalty), random_state=1)
    model.fit(confidence, show_progress=False)
    for name, ids, factors in (
        ("users", user_ids, model.user_factors),
        ("items", item_ids, model.item_factors),
    ):
        write(
            Path(output, "model", name),
            id=ids,
            vector=pa.FixedSizeListArray.from_arrays(factors.ravel(), 64),
        )
    if part == "recommend":
        start = time.perf_counter()
        threadpool_limits(2, "blas")  # here the matrix product is the work
        items, scores = model.recommend(np.arange(len(user_ids)), confidence, 10)
        write(
            Path(output, "recommendations"),
            user=user_ids.repeat(10),
            item=item_ids[items.ravel()],
            score=scores.ravel(),
        )
    Path(output).with_suffix(".seconds").write_text(str(time.perf_counter() - start))
