"""semhash on embeddings that are given, from files to files.

Usage: semhash_dedup.py INPUT_FOLDER OUTPUT_FOLDER THRESHOLD EXPANSION_ADD EXPANSION_SEARCH
"""

import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from semhash import SemHash

if __name__ == "__main__":
    rows, output = pq.read_table(sys.argv[1]), Path(sys.argv[2])
    vectors = rows["embedding"].combine_chunks().flatten().to_numpy().reshape(len(rows), -1)
    effort = {"expansion_add": int(sys.argv[4]), "expansion_search": int(sys.argv[5])}
    index = SemHash.from_embeddings(vectors, list(map(str, range(len(rows)))), None, **effort)
    kept = np.zeros(len(rows), bool)
    kept[list(map(int, index.self_deduplicate(float(sys.argv[3])).selected))] = True
    (output / "removed").mkdir(parents=True)
    pq.write_table(rows.filter(kept), output / "kept.parquet", use_dictionary=False)
    pq.write_table(pa.table({"id": np.flatnonzero(~kept)}), output / "removed/part.parquet")
