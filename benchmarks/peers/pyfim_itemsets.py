"""Usage: pyfim_itemsets.py BASKETS OUTPUT SUPPORT (eclat | fpgrowth)

The time without imports goes to OUTPUT.seconds.
"""

import gc
import math
import sys
import time
from fractions import Fraction
from pathlib import Path

import fim
import pyarrow as pa
import pyarrow.parquet as pq

if __name__ == "__main__":
    folder, output, support, algorithm = sys.argv[1:]
    gc.disable()  # which would take most of the time to load
    start = time.perf_counter()
    files = sorted(Path(folder).iterdir())
    baskets = [line.split() for file in files for line in file.read_bytes().splitlines()]
    least = math.ceil(Fraction(support) * len(baskets))
    items, counts = zip(*getattr(fim, algorithm)(baskets, supp=-least, report="a"), strict=True)
    lists = pa.array(items, pa.list_(pa.string())).cast(pa.list_(pa.int64()))
    Path(output, "itemsets").mkdir(parents=True)
    pq.write_table(pa.table({"items": lists, "freq": counts}), f"{output}/itemsets/all.parquet")
    Path(output).with_suffix(".seconds").write_text(str(time.perf_counter() - start))
