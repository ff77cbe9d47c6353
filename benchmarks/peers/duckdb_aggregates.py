"""Usage: duckdb_aggregates.py QUESTION INPUT OUTPUT

The time without imports goes to OUTPUT.seconds.
"""

import sys
import time
from pathlib import Path

import duckdb

RANKS = "[0.01, 0.25, 0.5, 0.75, 0.99]"
ANSWERS = {
    "distinct": "approx_count_distinct(user) estimate",
    "top": "unnest(approx_top_k(item, 10)) item",
    "quantiles": f"unnest({RANKS})::double quantile, unnest(approx_quantile(ms, {RANKS})) estimate",
}

if __name__ == "__main__":
    question, source, output = sys.argv[1:]
    Path(output, "result").mkdir(parents=True)
    start = time.perf_counter()
    events = duckdb.read_parquet(f"{source}/*.parquet")
    answers = events.query("events", f"select site, {ANSWERS[question]} from events group by site")
    answers.write_parquet(f"{output}/result/all.parquet")
    Path(output).with_suffix(".seconds").write_text(str(time.perf_counter() - start))
