"""The first pass: each document becomes a small row, its sketch, and the text is left behind.

A sketch has the document's `id`, its `kind`, a 128-bit hash (`digest` and `check`), its `bands`'
bucket keys, the `weight` in bytes of comparing it, and its `priority` if `--keep` needs one.
"""

from collections import Counter

import numpy as np
import pyarrow as pa

from minespark.corpus.copies import Kind, digests_of
from minespark.corpus.documents import group_of, identity, text_of
from minespark.corpus.duplicates.methods import bucket_keys
from minespark.corpus.duplicates.options import Recipe
from minespark.hashing.rule import TextRule, tables
from minespark.hashing.shingles import all_tokens
from minespark.runtime.arrays import array, arrays, byte_buffers, matrix_column
from minespark.runtime.source import REJECTED

OVERHEAD = 1024  # bytes for a document's keys and bucket entries in a sweep
SIGNATURE_BYTES = 16 << 20  # signed at once; short texts and long signatures could far exceed it


def rows_at_once(recipe: Recipe) -> int:
    return SIGNATURE_BYTES // (4 * recipe.banding.values)


def sketch_documents(recipe: Recipe, keep: str, rows: pa.Table, totals: Counter[str]) -> pa.Table:
    sketches = sketch_rows(rows, recipe, keep)
    kinds, weights = arrays(sketches, "kind", "weight")
    totals.update(short=int((kinds == Kind.SHORT).sum()), blank=int((kinds == Kind.BLANK).sum()))
    totals["weight"] += int(weights.sum())
    return sketches


def sketch_rows(rows: pa.Table, recipe: Recipe, keep: str) -> pa.Table:
    texts, groups = text_of(rows), group_of(rows)
    data, offsets = byte_buffers(texts)
    keys, shingles = bucket_keys(recipe, data, offsets, groups)

    kinds = np.full(len(rows), Kind.SEARCHED, np.uint8)
    digests = digests_of(data, offsets)
    if len(short := np.flatnonzero(shingles == 0)):
        digests[short], blank = _short_digests(texts.take(short), recipe.rule)
        kinds[short] = np.where(blank, Kind.BLANK, Kind.SHORT)
    kinds[array(rows, REJECTED)] = Kind.ABSENT

    columns = {
        **identity(rows, keep),
        "kind": kinds,
        "digest": digests[:, 0] ^ groups,
        "check": digests[:, 1].copy(),
        "bands": matrix_column(keys),
        "weight": np.diff(offsets) + 8 * shingles + OVERHEAD,
    }
    return pa.table(columns)


def _short_digests(texts: pa.Array, rule: TextRule) -> tuple[np.ndarray, np.ndarray]:
    """Digests of the characters with only case and spacing folded, and which texts have none."""
    literal = TextRule(unit="char", keep_case=rule.keep_case, keep_punctuation=True)
    characters, offsets = all_tokens(*byte_buffers(texts), tables(literal))
    return digests_of(characters, offsets), np.diff(offsets) == 0
