"""Usage: local_joins.py TEXTS OUTPUT (datasketch | rensa) THRESHOLD BANDS ROWS

Each shingles in Python, as its manual does, in a process for each core, and then bands the
signatures and verifies each candidate. The time without imports goes to OUTPUT.seconds.
"""

import sys
import time
from multiprocessing import get_context
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from datasketch import LeanMinHash, MinHash, MinHashLSH
from rensa import RMinHash, RMinHashLSH

source, output, peer, threshold, bands, rows = (
    *sys.argv[1:4],
    float(sys.argv[4]),
    *map(int, sys.argv[5:]),
)
STEP = 10_000


def shingles(text: str) -> list[str]:
    words = text.lower().split()
    return list(map(" ".join, zip(*(words[at:] for at in range(5)), strict=False)))


def sign(start: int) -> list:
    lists = map(shingles, texts[start : start + STEP].to_pylist())
    if peer == "rensa":
        return RMinHash.from_token_sets(list(lists), bands * rows, 1)
    made = MinHash.generator(([s.encode() for s in each] for each in lists), num_perm=bands * rows)
    return list(map(LeanMinHash, made))


def similarity(pair: tuple[int, int]) -> float:
    a, b = (set(shingles(texts[row].as_py())) for row in pair)
    return len(a & b) / len(a | b)


if __name__ == "__main__":
    began = time.perf_counter()
    table = pq.read_table(source)
    texts, candidates, row = table["text"], [], 0
    index = (
        RMinHashLSH(threshold, bands * rows, bands)
        if peer == "rensa"
        else MinHashLSH(num_perm=bands * rows, params=(bands, rows))
    )
    with get_context("fork").Pool() as pool:  # the workers inherit `texts`
        for signatures in pool.imap(sign, range(0, len(table), STEP)):
            for signature in signatures:
                candidates += [(other, row) for other in index.query(signature)]
                index.insert(row, signature)
                row += 1
        scores = pool.map(similarity, candidates)
    left, right, score = zip(
        *((*p, s) for p, s in zip(candidates, scores, strict=True) if s >= threshold), strict=True
    )
    pairs = pa.table(
        {
            "left": table["id"].take(list(left)),
            "right": table["id"].take(list(right)),
            "score": score,
        }
    )
    pq.write_to_dataset(pairs, f"{output}/pairs")
    Path(output).with_suffix(".seconds").write_text(str(time.perf_counter() - began))
