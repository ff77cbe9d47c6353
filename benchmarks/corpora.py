"""Generate corpora with planted near-duplicates whose true similarity is known.

Words are drawn from a Zipf distribution, short words being the common ones, and lengths are
log-normal around 3 KB, as in filtered web text. A fifth of the documents are edited copies of an
original anywhere earlier in the corpus.
"""

import json
import sys
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numba import njit

VOCABULARY = 100_000
COPY_SHARE = 0.2
MAX_EDIT_RATE = 0.03  # copies then range from identical down to a similarity of about 0.7
MEAN_BYTES = 3000
ROW_GROUP = 10_000
FILE_GROUPS = 4  # files then hold 120 MB of text

LETTERS = {
    "english": "etaoinshrdlcumwfgypbvkjxqz",
    "russian": "оеаинтсрвлкмдпуяыьгзбчйхжшюцщэфё",
    "code": "etrsinaolcdpumfghbvywxkqjz",
}
ENDINGS = {
    "english": {" ": 860, ", ": 60, ". ": 55, ".\n": 15, "’s ": 5, "-": 5},
    "russian": {" ": 820, ", ": 100, ". ": 55, ".\n": 15, " — ": 10},
    "chinese": {"": 880, "，": 75, "。": 35, "。\n": 10},
    "code": {" ": 25, "_": 15, ".": 12, "(": 12, ", ": 10, " = ": 8, ");\n    ": 10, " + ": 2,
             "[": 2, "] < ": 2, ") {\n        ": 2},
}  # fmt: skip


def vocabulary(language: str, rng: np.random.Generator) -> list[str]:
    """Distinct words, the commonest first."""
    chinese = language == "chinese"
    letters = np.array([chr(0x4E00 + i) for i in range(4000)] if chinese else [*LETTERS[language]])
    weights = 1 / (np.arange(len(letters)) + 4)
    stream = "".join(rng.choice(letters, 40 * VOCABULARY, p=weights / weights.sum()))
    words: dict[str, None] = {}
    at = 0
    while len(words) < VOCABULARY:
        usual = 1.2 + 0.5 * np.log2(len(words) + 2)
        size = max(1, round(usual * (0.35 if chinese else 1) * rng.uniform(0.7, 1.3)))
        words[stream[at : at + size]] = None
        at += size
    return list(words)


def _draws(weights: np.ndarray, size: int) -> np.ndarray:
    """A table whose entries, picked uniformly, follow the weights."""
    edges = np.cumsum(weights) / weights.sum()
    return np.searchsorted(edges, (np.arange(size) + 0.5) / size).astype(np.int32)


@njit(cache=True)
def _pieces(seed, edit_seed, edit_rate, length, word_draws, ending_draws):
    """Alternating word and ending numbers of one document."""
    np.random.seed(seed)
    pieces = np.empty(2 * length, np.int32)
    for i in range(length):
        pieces[2 * i] = word_draws[np.random.randint(len(word_draws))]
        pieces[2 * i + 1] = ending_draws[np.random.randint(len(ending_draws))]
    np.random.seed(edit_seed)
    for _ in range(int(edit_rate * length + 0.5)):
        pieces[2 * np.random.randint(length)] = np.random.randint(VOCABULARY)
    return pieces


def _similarity(a: np.ndarray, b: np.ndarray) -> float:
    """Jaccard similarity of the word 5-grams, from word numbers and not from text."""
    weights = np.uint64(0x9E3779B97F4A7C15) ** np.arange(5, dtype=np.uint64)
    left, right = (
        set(np.convolve(x[::2].astype(np.uint64), weights, "valid").tolist()) for x in (a, b)
    )
    return len(left & right) / len(left | right)


def documents(language: str, size: int, seed: int) -> Iterator[pa.Table]:
    """Tables of `id, text, similarity`, the last to the document's original (0 for an original)."""
    rng = np.random.default_rng(seed)
    endings = ENDINGS[language]
    strings = pa.array(vocabulary(language, rng) + list(endings), pa.large_string())
    word_draws = _draws(1 / (np.arange(VOCABULARY) + 2.7) ** 1.1, 1 << 21)
    ending_draws = _draws(np.array(list(endings.values())), 1000) + VOCABULARY
    widths = np.array([len(s.encode()) for s in strings.to_pylist()])
    mean_words = MEAN_BYTES / (widths[word_draws].mean() + widths[ending_draws].mean())

    count = size // MEAN_BYTES
    lengths = np.maximum(30, rng.lognormal(np.log(mean_words) - 0.32, 0.8, count)).astype(int)
    is_copy = rng.random(count) < COPY_SHARE
    is_copy[0] = False
    earlier = (rng.random(count) * np.cumsum(~is_copy)).astype(int)
    origin = np.where(is_copy, np.flatnonzero(~is_copy)[earlier], np.arange(count))
    rates = is_copy * rng.uniform(0, MAX_EDIT_RATE, count)
    seeds = rng.integers(1 << 31) + np.arange(count)

    def pieces(i: int) -> np.ndarray:
        source = origin[i]
        return _pieces(seeds[source], seeds[i], rates[i], lengths[source], word_draws, ending_draws)

    # A small corpus makes two even files, since some peers give each core whole files.
    step = min(ROW_GROUP, -(-count // (2 * FILE_GROUPS)))
    for start in range(0, count, step):
        ids = range(start, min(count, start + step))
        docs = [pieces(i) for i in ids]
        flat = strings.take(np.concatenate(docs))
        offsets = np.frombuffer(flat.buffers()[1], np.int64)[np.cumsum([0, *map(len, docs)])]
        text = pa.LargeStringArray.from_buffers(len(docs), pa.py_buffer(offsets), flat.buffers()[2])
        similarity = [
            _similarity(doc, pieces(origin[i])) if is_copy[i] else 0.0
            for i, doc in zip(ids, docs, strict=True)
        ]
        yield pa.table({"id": ids, "text": text.cast(pa.string()), "similarity": similarity})


def corpus(root: Path, language: str, size: int, form: str, seed: int = 1) -> Path:
    """Return a folder of `form` files holding `size` bytes of text, writing it if it is absent.

    The true similarities are saved beside the folder, under its name with `.npy`.
    """
    folder = root / f"{language}-{size // 10**6}mb-{form}-{seed}"
    if folder.with_suffix(".npy").exists():
        return folder
    folder.mkdir(parents=True, exist_ok=True)
    groups = _files(documents(language, size, seed))
    truth = []
    for number, table in enumerate(groups):
        truth.append(table["similarity"].to_numpy())
        path, rows = folder / f"part-{number:04}.{form}", table.select(["id", "text"])
        if form == "parquet":
            pq.write_table(rows, path, row_group_size=ROW_GROUP)
        else:
            lines = (json.dumps(row, ensure_ascii=False) + "\n" for row in rows.to_pylist())
            path.write_text("".join(lines), encoding="utf-8")
    np.save(folder.with_suffix(".npy"), np.concatenate(truth))
    return folder


def _files(tables: Iterator[pa.Table]) -> Iterator[pa.Table]:
    """Join row groups into one table a file."""
    while group := list(islice(tables, FILE_GROUPS)):
        yield pa.concat_tables(group)


if __name__ == "__main__":
    print(corpus(Path(sys.argv[1]), "english", 10_000_000, "jsonl"))
