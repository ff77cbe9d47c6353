"""MinHash (Broder, 1997): two sets agree on a value with probability their Jaccard similarity.

Signatures are bit-identical to datasketch's "affine32" scheme over the low 32 bits of each shingle
hash: a Murmur finaliser, then `a * x + b` modulo 2^32 for each permutation.
"""

from functools import cache

import numpy as np
from numpy import uint32 as u32

from minespark.hashing.mix import mix32
from minespark.hashing.rule import Tables, TextRule, tables
from minespark.hashing.shingles import scratch, shingle
from minespark.jit import kernel
from minespark.runtime.arrays import frozen

EMPTY = 0xFFFFFFFF
STRIDE = 16  # items in one pass over the permutations
LANES = 8  # permutations are padded to a multiple of this, so that no pass ends in a scalar loop


@cache
def permutations(count: int, seed: int) -> np.ndarray:
    """Return rows `a` and `b`, drawn as datasketch draws them."""
    rng = np.random.RandomState(seed)
    a = rng.randint(0, 1 << 31, count, dtype=np.uint32) * u32(2) + u32(1)
    return np.stack([a, rng.randint(0, 1 << 32, count, dtype=np.uint32)])


def sign_texts(
    data: np.ndarray, offsets: np.ndarray, rule: TextRule, count: int, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return each text's signature of `count` values, and its number of shingles with repeats."""
    signatures, sizes = _sign_texts(data, offsets, tables(rule), rule.ngram, *_lanes(count, seed))
    return np.ascontiguousarray(signatures[:, :count]), sizes


def sign_hashes(hashes: np.ndarray, count: int, seed: int) -> np.ndarray:
    """The signature of one set of 64-bit hashes."""
    return sign_sets(hashes, np.array([0, len(hashes)]), count, seed)[0]


def sign_sets(hashes: np.ndarray, offsets: np.ndarray, count: int, seed: int) -> np.ndarray:
    signatures = _sign_sets(frozen(hashes), frozen(offsets), *_lanes(count, seed))
    return np.ascontiguousarray(signatures[:, :count])


@cache
def _lanes(count: int, seed: int) -> np.ndarray:
    return np.pad(permutations(count, seed), ((0, 0), (0, -count % LANES)))


@kernel
def _lower(
    items: np.ndarray, steps: np.ndarray, a: np.ndarray, b: np.ndarray, signature: np.ndarray
) -> None:
    """Lower each value of the signature to the minimum of its permutation over the items.

    The inner loop vectorises over permutations. Stepping from one item's value to the next, by
    `a` times their difference, is one multiply-add in place: 1.4 times as fast as `a * x + b`.
    The differences go through memory, or the compiler would undo them.
    """
    for i in range(len(items) - 1):
        steps[i] = items[i + 1] - items[i]
    for group in range(len(items) // STRIDE):
        i, d = group * STRIDE, steps
        x, near = items[i], (d[i], d[i + 1], d[i + 2], d[i + 3], d[i + 4], d[i + 5], d[i + 6])
        far = d[i + 7], d[i + 8], d[i + 9], d[i + 10], d[i + 11], d[i + 12], d[i + 13], d[i + 14]
        for k in range(len(a)):
            value = u32(a[k] * x + b[k])
            least = min(signature[k], value)
            for step in near:
                value = u32(value + a[k] * step)
                least = min(least, value)
            for step in far:
                value = u32(value + a[k] * step)
                least = min(least, value)
            signature[k] = least


@kernel
def _sign(
    hashes: np.ndarray,
    items: np.ndarray,
    steps: np.ndarray,
    a: np.ndarray,
    b: np.ndarray,
    signature: np.ndarray,
) -> None:
    for i in range(len(hashes)):
        items[i] = mix32(hashes[i])
    padded = -(-len(hashes) // STRIDE) * STRIDE
    for i in range(len(hashes), padded):
        items[i] = items[0]
    signature[:] = EMPTY
    _lower(items[:padded], steps, a, b, signature)


@kernel
def _sign_sets(hashes: np.ndarray, offsets: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    signatures = np.empty((len(offsets) - 1, len(a)), np.uint32)
    items = np.empty(len(scratch(offsets)) + STRIDE, np.uint32)
    steps = np.empty_like(items)
    for at in range(len(signatures)):
        _sign(hashes[offsets[at] : offsets[at + 1]], items, steps, a, b, signatures[at])
    return signatures


@kernel
def _sign_texts(
    data: np.ndarray, offsets: np.ndarray, tables: Tables, ngram: int, a: np.ndarray, b: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    count = len(offsets) - 1
    signatures, sizes = np.empty((count, len(a)), np.uint32), np.empty(count, np.int64)
    room = scratch(offsets)
    items = np.empty(len(room) + STRIDE, np.uint32)
    steps = np.empty_like(items)
    for doc in range(count):
        shingles = shingle(data[offsets[doc] : offsets[doc + 1]], tables, ngram, room)
        sizes[doc] = len(shingles)
        _sign(shingles, items, steps, a, b, signatures[doc])
    return signatures, sizes
