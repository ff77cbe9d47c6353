"""Dedup's shingles and signatures for a few texts, without Spark."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
from datasketch import LeanMinHash

from minespark.corpus.duplicates.options import DedupOptions
from minespark.hashing.minhash import sign_texts
from minespark.runtime.arrays import byte_buffers
from minespark.similarity.sets import shingle_sets


def _buffers(texts: Iterable[str]) -> tuple[np.ndarray, np.ndarray]:
    encoded = [text.encode(errors="backslashreplace") for text in texts]
    return byte_buffers(pa.array(encoded, pa.large_binary()))


def shingles(text: str, **options: Any) -> set[int]:
    """The 64-bit shingle hashes that `dedup` compares, under the same options.

    >>> a = shingles("the quick brown fox jumps over the lazy dog", unit="char", ngram=4)
    >>> b = shingles("the quick brown fox jumped over the lazy dog", unit="char", ngram=4)
    >>> len(a & b), len(a | b)
    (35, 44)

    Cost: linear in the text, on this machine.
    """
    rule = DedupOptions(**options).recipe().rule
    return set(shingle_sets(*_buffers([text]), rule).values.tolist())


def minhashes(texts: Iterable[str], **options: Any) -> list[LeanMinHash]:
    """The signatures that `dedup` bands under the same options, for datasketch's `MinHashLSH`.

    Each equals a `datasketch.MinHash` of the same length and seed that was fed the low 32 bits of
    the text's `shingles`. A text shorter than one shingle has the empty signature.

    Cost: linear in the texts, on this machine.
    """
    recipe = DedupOptions(**options).recipe()
    values, _ = sign_texts(*_buffers(texts), recipe.rule, recipe.banding.values, recipe.seed)
    return [LeanMinHash(seed=recipe.seed, hashvalues=row, scheme="affine32") for row in values]
