"""Small generated corpora, and the real ones where they are present."""

import gzip
import json
import random
from pathlib import Path

import pytest

SHARED = Path(__file__).parents[2] / "shared"
needs_shared = pytest.mark.skipif(not SHARED.exists(), reason="the shared data is absent")


def words(rng, count):
    return [f"w{rng.getrandbits(40):x}" for _ in range(count)]


def prose(seed, count=100):
    return " ".join(words(random.Random(seed), count))


def edited(rng, original, edits):
    copy = list(original)
    for position in rng.sample(range(len(copy)), edits):
        copy[position] = words(rng, 1)[0]
    return copy


def mixture(seed, size=600):
    """Families of edited copies, a drifting chain, template pages and exact copies, shuffled."""
    rng = random.Random(seed)
    docs = []
    for _ in range(size // 20):
        original = words(rng, rng.randint(20, 150))
        docs += [edited(rng, original, rng.randint(0, 3)) for _ in range(rng.randint(1, 12))]
    template = words(rng, 100)
    docs += [template + words(rng, rng.randint(5, 25)) for _ in range(size // 3)]
    chain = words(rng, 100 + size)
    docs += [chain[start : start + 100] for start in range(0, size, 3)]
    docs += rng.choices(docs, k=size // 10)
    rng.shuffle(docs)
    return [" ".join(doc) for doc in docs]


def lines(rows):
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows).encode()


def write(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


def write_texts(path, texts):
    """JSON Lines whose ids are the texts' positions."""
    return write(path, lines({"id": i, "text": text} for i, text in enumerate(texts)))


def real_texts(name):
    with gzip.open(SHARED / f"data/text/{name}.jsonl.gz") as file:
        return [json.loads(line)["text"] for line in file]


def read_texts(path):
    """Each id's text, from JSON Lines."""
    return {row["id"]: row["text"] for row in map(json.loads, path.read_bytes().splitlines())}
