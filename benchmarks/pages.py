"""Web pages with boilerplate and planted test items, and embeddings with planted duplicates."""

import json
import random
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.corpora import corpus, documents
from minespark.runtime.arrays import matrix_column

TEST_ITEMS, LEAKED_SHARE, SITES = 20_000, 0.005, 2000
WIDTH, TOPICS, FILE_ROWS = 384, 300, 50_000


def pages(root: Path, size: int, seed: int) -> Path:
    """The usual corpus, with each site's header and footer, and test items in a few documents.

    Beside the folder are the items (`.test.jsonl`) and the leaky documents' ids (`.npy`).
    """
    folder, rng = root / f"pages-{size // 10**6}mb-{seed}", random.Random(seed)
    if folder.with_suffix(".npy").exists():
        return folder
    folder.mkdir(exist_ok=True)
    words = [
        w
        for t in documents("english", 10**7, seed + 1)
        for w in " ".join(t["text"].to_pylist()).split()
    ]
    items = [" ".join(rng.sample(words, rng.randint(13, 80))) for _ in range(TEST_ITEMS)]
    sites = [
        [" ".join(rng.sample(words, rng.randint(1, 12))) for _ in range(6)] for _ in range(SITES)
    ]
    leaky = []
    for file in sorted(corpus(root, "english", size, "jsonl", seed).iterdir()):
        with (folder / file.name).open("w") as sink:
            for row in map(json.loads, file.read_bytes().splitlines()):
                site, leak = sites[int(SITES ** rng.random()) - 1], rng.random() < LEAKED_SHARE
                lines = [*site[:3], row["text"], *[rng.choice(items)] * leak, *site[3:]]
                leaky += [row["id"]] * leak
                sink.write(_line(row["id"], "\n".join(lines)))
    folder.with_suffix(".test.jsonl").write_text("".join(map(_line, range(TEST_ITEMS), items)))
    np.save(folder.with_suffix(".npy"), leaky)
    return folder


def _line(number: int, text: str) -> str:
    """dolma needs string ids, and a source."""
    return json.dumps({"id": str(number), "text": text, "source": "web"}, ensure_ascii=False) + "\n"


def embeddings(root: Path, count: int, seed: int) -> Path:
    """Topics of uneven size, with a fading spectrum. A fifth are copies, at cosines from 0.85 to 1.

    Each copy's cosine to its original is saved beside the folder, as `.npy`.
    """
    folder, rng = root / f"embeddings-{count}-{seed}", np.random.default_rng(seed)
    if folder.with_suffix(".npy").exists():
        return folder
    folder.mkdir(exist_ok=True)
    spectrum = (np.arange(WIDTH, dtype=np.float32) + 20) ** -0.5

    def directions(rows: int) -> np.ndarray:
        return _unit(rng.standard_normal((rows, WIDTH), np.float32) * spectrum)

    topics = (TOPICS ** rng.random(count)).astype(int) - 1
    vectors = _unit(0.7 * directions(TOPICS)[topics] + directions(count))
    order = rng.permutation(count)
    pairs = np.sort(order[: count // 5 * 2].reshape(-1, 2))
    originals, cosines = vectors[pairs[:, 0]], rng.uniform(0.85, 1, (len(pairs), 1))
    ways = directions(len(pairs))
    ways = _unit(ways - originals * (ways * originals).sum(axis=1, keepdims=True))
    vectors[pairs[:, 1]] = cosines * originals + np.sqrt(1 - cosines**2) * ways
    for start in range(0, count, FILE_ROWS):
        some = vectors[start : start + FILE_ROWS]
        rows = pa.table({"id": start + np.arange(len(some)), "embedding": matrix_column(some)})
        pq.write_table(rows, folder / f"part-{start:09}.parquet", 10_000, use_dictionary=False)
    truth = np.zeros(count)
    truth[pairs[:, 1]] = cosines[:, 0]
    np.save(folder.with_suffix(".npy"), truth)
    return folder


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
