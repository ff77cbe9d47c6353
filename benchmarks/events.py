"""Tables of events to sketch: a group, a user, a Zipf-distributed item, and a duration."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

FILE_ROWS = 5_000_000
SCRAMBLE = 0x9E3779B97F4A7C15 >> 1 | 1


def events(data: Path, seed: int, rows: int, groups: int = 100, text: bool = False) -> Path:
    """With `text`, groups, users and items are strings of about 6 to 13 bytes."""
    folder = data / f"events-{rows}-{groups}-{'text' if text else 'numbers'}-{seed}"
    if not folder.exists():
        draft = folder.with_suffix(".draft")
        draft.mkdir(exist_ok=True)
        for start in range(0, rows, FILE_ROWS):
            rng, count = np.random.default_rng([seed, start]), min(FILE_ROWS, rows - start)
            ids = {
                "site": rng.integers(0, groups, count),
                "user": rng.integers(0, rows // 5, count),
                "item": rng.zipf(1.2, count) % 1_000_000,
            }
            if text:
                spelled = {name: pa.array(values).cast(pa.string()) for name, values in ids.items()}
                ids = {n: pc.binary_join_element_wise(n, s, "-") for n, s in spelled.items()}
            else:
                ids["user"] = ids["user"] * SCRAMBLE
            table = pa.table({**ids, "ms": rng.lognormal(3, 1, count)})
            pq.write_table(table, draft / f"part-{start // FILE_ROWS:05}.parquet")
        draft.rename(folder)
    return folder
