"""Corpora whose shape, and not their size, makes dedup hard."""

from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.corpora import vocabulary

FILE_ROWS = 50_000
CATALOG_FIELD_COUNT, CATALOG_VALUE_COUNT = 14, 10
Words = Callable[[int], list[str]]


def _exact_copies(words: Words, _: np.random.Generator) -> Iterator[list[str]]:
    original = words(150)
    return (original for _ in range(1_000_000))


def _near_copies(words: Words, rng: np.random.Generator) -> Iterator[list[str]]:
    original = words(150)
    for at in rng.integers(150, size=1_000_000):
        yield original[:at] + words(1) + original[at + 1 :]


def _template_pages(words: Words, _: np.random.Generator) -> Iterator[list[str]]:
    template = words(150)
    return (template + words(40) for _ in range(500_000))


def generate_catalog_fields(rng: np.random.Generator, page_count: int) -> np.ndarray:
    """Each page's field values. A tenth copy an earlier page, with 1 to 3 fields changed."""
    fields = rng.integers(CATALOG_VALUE_COUNT, size=(page_count, CATALOG_FIELD_COUNT))
    for page in range(9, page_count, 10):
        fields[page] = fields[rng.integers(page)]
        changed = rng.choice(CATALOG_FIELD_COUNT, rng.integers(1, 4), replace=False)
        fields[page, changed] += rng.integers(1, CATALOG_VALUE_COUNT, size=len(changed))
        fields[page] %= CATALOG_VALUE_COUNT
    return fields


def render_catalog_pages(template: list[str], fields: np.ndarray) -> Iterator[list[str]]:
    """Put each row of `fields` into `template`, as single words at even intervals."""
    interval = len(template) // fields.shape[1]
    for values in fields.tolist():
        page = template.copy()
        for field, value in enumerate(values):
            page[field * interval + interval // 2] = f"field{field}value{value}"
        yield page


def _generate_small_catalog(words: Words, rng: np.random.Generator) -> Iterator[list[str]]:
    return render_catalog_pages(words(200), generate_catalog_fields(rng, 40_000))


def _generate_large_catalog(words: Words, rng: np.random.Generator) -> Iterator[list[str]]:
    return render_catalog_pages(words(200), generate_catalog_fields(rng, 400_000))


def _chain(words: Words, _: np.random.Generator) -> Iterator[list[str]]:
    text = words(500_200)
    return (text[start : start + 200] for start in range(0, 500_000, 5))


def _stock_phrases(words: Words, rng: np.random.Generator) -> Iterator[list[str]]:
    phrases = [words(40) for _ in range(300)]
    for picks in rng.integers(300, size=(300_000, 4)):
        yield [word for pick in picks for word in phrases[pick]] + words(10)


def _huge_documents(words: Words, _: np.random.Generator) -> Iterator[list[str]]:
    text = words(11_000_000)
    return iter([text, words(100), text[1000:]])


def _short_texts(words: Words, rng: np.random.Generator) -> Iterator[list[str]]:
    return (words(count) for count in rng.integers(1, 20, size=5_000_000))


SHAPES = {
    "a million exact copies": _exact_copies,
    "a million near-copies": _near_copies,
    "500,000 template pages": _template_pages,
    "40,000 catalog pages": _generate_small_catalog,
    "400,000 catalog pages": _generate_large_catalog,
    "a chain of 100,000 edits": _chain,
    "300,000 pages of stock phrases": _stock_phrases,
    "two documents of 100 MB": _huge_documents,
    "five million short texts": _short_texts,
}


def shaped(root: Path, name: str, seed: int = 1) -> Path:
    """Return a folder of Parquet files of the named shape, writing it if it is absent."""
    folder = root / f"{SHAPES[name].__name__.strip('_')}-{seed}"
    if not (folder / "_SUCCESS").exists():
        folder.mkdir(parents=True, exist_ok=True)
        rng = np.random.default_rng(seed)
        known = np.array(vocabulary("english", rng), object)
        docs = SHAPES[name](lambda n: known[rng.integers(len(known), size=n)].tolist(), rng)
        files = iter(lambda: list(map(" ".join, islice(docs, FILE_ROWS))), [])
        for number, texts in enumerate(files):
            pq.write_table(pa.table({"text": texts}), folder / f"part-{number:04}.parquet")
        (folder / "_SUCCESS").touch()
    return folder
