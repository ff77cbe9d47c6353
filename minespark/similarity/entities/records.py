"""Records as lists of plain fields: their bucket keys, and how two of them compare."""

from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from minespark.hashing.bands import band_keys
from minespark.hashing.minhash import sign_texts
from minespark.hashing.rule import TextRule
from minespark.jit import kernel
from minespark.runtime.arrays import byte_buffers, frozen, whole
from minespark.runtime.values import GAP
from minespark.similarity.banding import Banding
from minespark.sketches.values import keys_of

LEVELS = (
    "missing",
    "equal",
    "one edit apart",
    "in another field",
    "close",
    "somewhat alike",
    "different",
)
MISSING, EQUAL, ONE_EDIT, MOVED, CLOSE, ALIKE, DIFFERENT = range(len(LEVELS))
LEVEL_BITS, MOST_FIELDS = 3, 21
CLOSE_SHARE, ALIKE_SHARE = 0.75, 0.5
TRIGRAMS, BANDING = TextRule(3, "char"), Banding(16, 4)


def plain(column: pa.ChunkedArray) -> pa.Array:
    """Without case, accents, spaces and punctuation. A missing value is empty."""
    texts = pc.utf8_trim_whitespace(whole(column).cast(pa.large_string()))
    gaps = pc.match_substring_regex(
        texts, GAP.replace("nan|n/?a|", "(?-i:NaN|nan|NA)|n/a|")
    )  # Nan is a name
    texts = pc.replace_substring_regex(
        pc.if_else(gaps, "", texts).fill_null(""),
        r"^(-?\d+)\.0$|^([\d-]{10}) 00:00:00[.0Z]*$",
        r"\1\2",
    )
    texts = pc.utf8_lower(pc.utf8_normalize(texts, "NFKD"))
    return pc.replace_substring_regex(texts, r"[^\pL\pN\pM]|[\x{300}-\x{36f}]", "")


class Records(NamedTuple):
    """Field `f` of record `r` is text number `r * fields + f`."""

    data: np.ndarray
    offsets: np.ndarray
    hashes: np.ndarray  # a row for each record, with 0 for a missing field

    @classmethod
    def of(cls, column: pa.ChunkedArray) -> "Records":
        texts = whole(column).flatten()
        data, offsets = byte_buffers(texts)
        hashes = np.where(np.diff(offsets) > 0, keys_of(texts, 0) | np.uint64(1), np.uint64(0))
        return cls(data, offsets, frozen(hashes.reshape(len(column), column.type.list_size)))


@dataclass(frozen=True)
class Blocking:
    """Records meet if they agree on a field, on two, on all, or on a band of their trigrams.

    Common values make crowded buckets, in which few pairs meet. Two of them together are rare.
    """

    fields: int
    seed: int

    @property
    def bands(self) -> int:
        return self.fields * (self.fields + 1) // 2 + 1 + BANDING.bands

    def keys(self, items: Records) -> np.ndarray:
        hashes, salts = items.hashes, np.zeros(len(items.hashes), np.uint64)
        chosen = [
            *zip(range(self.fields), range(self.fields), strict=True),
            *combinations(range(self.fields), 2),
        ]
        two = hashes[:, chosen]
        exact = band_keys(two.reshape(len(hashes), 2 * len(chosen)), 2, salts) * two.all(axis=2)
        values, sizes = sign_texts(
            items.data, frozen(items.offsets[:: self.fields]), TRIGRAMS, BANDING.values, self.seed
        )
        loose = band_keys(values, BANDING.rows, salts + np.uint64(1)) * (sizes > 0)[:, None]
        return np.hstack([exact, band_keys(hashes, self.fields, salts + np.uint64(2)), loose])


def levels_of(patterns: np.ndarray, fields: int) -> np.ndarray:
    """A row of levels for each pattern."""
    return patterns[:, None] >> LEVEL_BITS * np.arange(fields) & 2**LEVEL_BITS - 1


@kernel
def compare(left: Records, right: Records, i: np.ndarray, j: np.ndarray) -> np.ndarray:
    """For each pair, a pattern: the level of each field, in three bits."""
    patterns, fields = np.zeros(len(i), np.int64), left.hashes.shape[1]
    places = np.zeros(256, np.uint64)
    for pair in range(len(i)):
        ours, theirs = left.hashes[i[pair]], right.hashes[j[pair]]
        for field in range(fields):
            if not (ours[field] and theirs[field]):
                continue
            level = EQUAL
            if ours[field] != theirs[field]:
                a, b = i[pair] * fields + field, j[pair] * fields + field
                level = _likeness(
                    left.data[left.offsets[a] : left.offsets[a + 1]],
                    right.data[right.offsets[b] : right.offsets[b + 1]],
                    places,
                )
                for other in range(fields if level > ONE_EDIT else 0):
                    moved = ours[field] == theirs[other] or theirs[field] == ours[other]
                    level = MOVED if moved and ours[other] != theirs[other] else level
            patterns[pair] |= level << LEVEL_BITS * field
    return patterns


@kernel
def _likeness(a: np.ndarray, b: np.ndarray, places: np.ndarray) -> int:
    """Of the first 64 bytes."""
    longer = min(max(len(a), len(b)), 64)
    distance = edits(a[:64], b[:64], places)
    if distance <= 1 and longer >= 4:
        return ONE_EDIT
    share = 1 - distance / longer
    return CLOSE if share >= CLOSE_SHARE else ALIKE if share >= ALIKE_SHARE else DIFFERENT


@kernel
def edits(a: np.ndarray, b: np.ndarray, places: np.ndarray) -> int:
    """Insertions, deletions, replacements and swaps of neighbours, by bit vectors (Hyyrö, 2003).

    `a` has 1 to 64 bytes. `places` is 256 zeros, and is left so.
    """
    one, distance = np.uint64(1), len(a)
    for at in range(len(a)):
        places[a[at]] |= one << np.uint64(at)
    last, rising, falling, level, before = (
        one << np.uint64(len(a) - 1),
        ~np.uint64(0),
        np.uint64(0),
        np.uint64(0),
        np.uint64(0),
    )
    for byte in b:
        equal = places[byte]
        swapped = ((~level & equal) << one) & before
        level = (((equal & rising) + rising) ^ rising) | equal | falling | swapped
        up, down = falling | ~(level | rising), level & rising
        distance += int(up & last != 0) - int(down & last != 0)
        up = up << one | one
        rising, falling, before = down << one | ~(level | up), level & up, equal
    for byte in a:
        places[byte] = 0
    return distance
