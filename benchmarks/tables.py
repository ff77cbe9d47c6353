"""The survey's inputs, one table of each kind. All have string ids, and are skewed."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from benchmarks.corpora import MEAN_BYTES, documents, vocabulary
from benchmarks.graphs import urls
from benchmarks.points import uneven
from minespark.runtime.arrays import list_column, matrix_column

Random = np.random.Generator
FILES = 8


def _zipf(rng: Random, values: int, count: int) -> np.ndarray:
    """Value v has a chance in proportion to about 1 / (v + 5)."""
    return (5 * (values / 5 + 1) ** rng.random(count) - 5).astype(int).clip(0, values - 1)


def _named(prefix: str, numbers: np.ndarray) -> pa.Array:
    return pc.binary_join_element_wise(prefix, pa.array(numbers).cast(pa.string()), "-")


def texts(rng: Random, rows: int) -> pa.Table:
    """Russian pages with their site's footer. One in twenty is a popular page again."""
    pages = pa.concat_tables(documents("russian", rows * MEAN_BYTES, int(rng.integers(1 << 20))))
    chosen = np.where(rng.random(rows) < 0.05, _zipf(rng, rows, rows), np.arange(rows))
    footers = pc.utf8_slice_codeunits(pages["text"][:200], 0, 600).take(_zipf(rng, 200, rows))
    text = pc.binary_join_element_wise(pages["text"].take(chosen), footers, "\n")
    return pa.table({"id": urls(np.arange(rows)), "text": text})


def vectors(rng: Random, rows: int) -> pa.Table:
    block = uneven(rng, 96)(rng, rows)
    return pa.table({"id": urls(np.arange(rows)), "features": matrix_column(block)})


def embeddings(rng: Random, rows: int) -> pa.Table:
    block = uneven(rng, 256)(rng, rows)
    return pa.table({"id": urls(np.arange(rows)), "embedding": matrix_column(block)})


def edges(rng: Random, rows: int) -> pa.Table:
    nodes = rows // 8
    src = (nodes * rng.random(rows) ** 2).astype(int)
    return pa.table({"src": urls(src), "dst": urls(_zipf(rng, nodes, rows))})


def baskets(rng: Random, rows: int) -> pa.Table:
    """Half of a basket's items come from one of 500 aisles."""
    owners = np.arange(rows).repeat(rng.lognormal(1.8, 0.7, rows).astype(int) + 1)
    from_aisle = 40 * _zipf(rng, 500, rows)[owners] + _zipf(rng, 40, len(owners))
    items = np.where(rng.random(len(owners)) < 0.5, from_aisle, _zipf(rng, 20_000, len(owners)))
    lists = list_column(items, owners, rows)
    named = type(lists).from_arrays(lists.offsets, _named("sku", items))
    return pa.table({"id": _named("order", np.arange(rows)), "items": named})


def ratings(rng: Random, rows: int) -> pa.Table:
    users, items = rows // 30, max(100, rows // 150)
    user = (users * rng.random(rows) ** 2).astype(int)
    item = (_zipf(rng, items, rows) + user % 20 * rng.integers(2, size=rows) * 37) % items
    stars = np.rint(3 + np.sin(user) * np.cos(item) * 2 + rng.normal(0, 0.6, rows)).clip(1, 5)
    return pa.table({"user": _named("user", user), "item": _named("item", item), "rating": stars})


def people(rng: Random, rows: int) -> pa.Table:
    """A fifth of the records repeat another, less the first letter of one field."""
    words, copied = pa.array(vocabulary("english", rng)[500:]), rng.random(rows) < 0.2
    origin = np.where(copied, rng.integers(rows, size=rows), np.arange(rows))
    slips, fields = np.where(copied, rng.integers(5, size=rows), -1), {}
    kinds = {"given": 2000, "family": 30_000, "street": 90_000, "town": 3000, "employer": 20_000}
    for number, (name, values) in enumerate(kinds.items()):
        field = words.take(_zipf(rng, values, rows)[origin])
        fields[name] = pc.if_else(slips == number, pc.utf8_slice_codeunits(field, 1), field)
    return pa.table({"id": _named("person", np.arange(rows)), **fields})


def events(rng: Random, rows: int) -> pa.Table:
    return pa.table(
        {
            "site": _named("site", _zipf(rng, 1000, rows)),
            "user": _named("user", _zipf(rng, rows // 4, rows)),
            "ms": rng.lognormal(3, 1, rows),
        }
    )


def queries(rng: Random, rows: int) -> pa.Table:
    return pa.table({"time": np.arange(rows), "query": _named("word", _zipf(rng, 5000, rows))})


# The small, the large and the tenfold input's rows.
ROWS: dict[Callable[[Random, int], pa.Table], tuple[int, int, int]] = {
    texts: (500, 15_000, 150_000),
    vectors: (2000, 50_000, 500_000),
    embeddings: (1000, 10_000, 100_000),
    edges: (10_000, 1_000_000, 10_000_000),
    baskets: (3000, 200_000, 2_000_000),
    ratings: (5000, 100_000, 1_000_000),
    people: (1000, 20_000, 200_000),
    events: (20_000, 2_000_000, 20_000_000),
    queries: (10_000, 500_000, 5_000_000),
}


def _side_tables(rng: Random, kind: str, rows: pa.Table) -> dict[str, pa.Table | dict]:
    if kind == "texts":
        return {"tests": {"text": pc.utf8_slice_codeunits(rows["text"][::100], 20, 220)}}
    if kind == "edges":
        ids = rows["src"][:1000].unique()
        return {
            "seeds": {"id": ids},
            "topics": {"id": ids, "topic": _named("t", _zipf(rng, 2, len(ids)))},
        }
    if kind == "ratings":
        ids = rows["item"].unique()
        tags = (_named("tag", _zipf(rng, 500, len(ids))) for _ in range(4))
        return {"items": {"item": ids, "tags": pc.binary_join_element_wise(*tags, " ")}}
    if kind == "queries":
        word, bidder = np.divmod(
            np.unique(_zipf(rng, 5000, 9000) * 300 + _zipf(rng, 300, 9000)), 300
        )
        bids = {"advertiser": _named("firm", bidder), "query": _named("word", word)}
        budgets = rng.lognormal(0, 1, 300).round(2) * (len(rows) // 300)
        return {
            "bids": bids | {"bid": rng.integers(5, 200, len(word)) / 100},
            "budgets": {"advertiser": _named("firm", np.arange(300)), "budget": budgets},
        }
    return {}


def generated(root: Path, seed: int, make: Callable[[Random, int], pa.Table], size: int) -> Path:
    """A folder with the Parquet shards `rows/`, and the small tables that some commands need."""
    count = ROWS[make][size]
    folder = root / f"survey-{make.__name__}-{count}-{seed}"
    if not folder.exists():
        draft, rng = folder.with_suffix(".draft"), np.random.default_rng([seed, count])
        (draft / "rows").mkdir(parents=True, exist_ok=True)
        rows, step = make(rng, count), -(-count // FILES)
        for part in range(FILES):
            pq.write_table(rows.slice(part * step, step), draft / f"rows/part-{part}.parquet")
        for name, columns in _side_tables(rng, make.__name__, rows).items():
            pq.write_table(pa.table(columns), draft / f"{name}.parquet")
        draft.rename(folder)
    return folder
