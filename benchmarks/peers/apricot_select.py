"""apricot, from files to files. Its import is not timed, but the compiling that each fit does is.

Usage: apricot_select.py (coverage | facility) OPTIMIZER K INPUT_FOLDER OUTPUT_FOLDER
"""

import sys
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from apricot import FacilityLocationSelection, MaxCoverageSelection
from scipy.sparse import csr_matrix


def main(objective: str, optimizer: str, k: int, source: Path, output: Path) -> None:
    start = time.perf_counter()
    lists = pq.read_table(source)["items" if objective == "coverage" else "features"]
    lists, kind = lists.combine_chunks(), FacilityLocationSelection
    values = lists.flatten().to_numpy()
    if objective == "coverage":
        parts = np.ones(len(values)), values.astype(np.int32), lists.offsets.to_numpy()
        rows, kind = csr_matrix(parts, copy=True), MaxCoverageSelection  # it needs writable arrays
    else:
        rows = values.reshape(len(lists), -1)
    picks = kind(k, optimizer=optimizer, random_state=1).fit(rows).ranking
    (output / "selected").mkdir(parents=True)
    pq.write_table(pa.table({"id": picks}), output / "selected/part.parquet")
    output.with_suffix(".seconds").write_text(str(time.perf_counter() - start))


if __name__ == "__main__":
    main(*sys.argv[1:3], int(sys.argv[3]), *map(Path, sys.argv[4:]))
