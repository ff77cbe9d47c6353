"""What differs between MinHash and SimHash: a text's bucket keys, and the set that is compared.

A fingerprint is compared as the set of its 64 bits, each with its place. Two that differ in h bits
have the Jaccard similarity (64 - h) / (64 + h), so one sweep serves both methods.
"""

import numpy as np
import pyarrow as pa

from minespark.corpus.duplicates.options import SPARE_BLOCKS, Recipe
from minespark.hashing.bands import band_keys
from minespark.hashing.minhash import sign_texts
from minespark.hashing.simhash import BITS, simhashes
from minespark.runtime.arrays import array, byte_buffers, frozen
from minespark.similarity.families import Tables
from minespark.similarity.sets import Sets, shingle_sets
from minespark.similarity.sweep import Memberships, Swept, sweep


def bucket_keys(
    recipe: Recipe, data: np.ndarray, offsets: np.ndarray, groups: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each text's keys, and its number of shingles."""
    if recipe.distance is None:
        values, sizes = sign_texts(data, offsets, recipe.rule, recipe.banding.values, recipe.seed)
        return band_keys(values, recipe.banding.rows, groups), sizes
    sets, tables = (
        shingle_sets(data, offsets, recipe.rule),
        Tables(recipe.distance, recipe.distance + SPARE_BLOCKS),
    )
    return tables.keys(simhashes(*sets, recipe.seed), groups), np.diff(sets.offsets)


def is_settled(recipe: Recipe, rows: pa.Table) -> np.ndarray:
    return np.asarray(array(rows, "doc") < recipe.settled)


def shingles_of(recipe: Recipe, rows: pa.Table) -> Sets:
    """Of rows of `doc` and `text`."""
    if not (settled := is_settled(recipe, rows)).any():
        return shingle_sets(*byte_buffers(rows["text"]), recipe.rule)
    data, offsets = byte_buffers(rows["text"].filter(settled))
    stored = Sets(data[offsets[0] : offsets[-1]].view(np.uint64), (offsets - offsets[0]) // 8)
    both = stored.followed_by(shingles_of(recipe, rows.filter(~settled)))
    return both.take(np.argsort(np.argsort(~settled, kind="stable")))


def compared_sets(recipe: Recipe, rows: pa.Table) -> Sets:
    sets = shingles_of(recipe, rows)
    if recipe.distance is None:
        return sets
    places = np.arange(BITS, dtype=np.uint64)
    bits = simhashes(*sets, recipe.seed)[:, None] >> places & np.uint64(1)
    return Sets(frozen((2 * places + bits).ravel()), frozen(BITS * np.arange(sets.size + 1)))


def sweep_sets(
    recipe: Recipe,
    sets: Sets,
    members: Memberships,
    settled: np.ndarray,
    indexed_count: int | None = None,
) -> Swept:
    """With SimHash, a similarity is the share of equal bits."""
    if recipe.distance is None:
        return sweep(
            sets, members, recipe.threshold, recipe.max_bucket_size, settled, indexed_count
        )
    threshold = (BITS - recipe.distance) / (BITS + recipe.distance)
    swept = sweep(sets, members, threshold, recipe.max_bucket_size, settled, indexed_count)
    equal = np.rint(2 * BITS * swept.similarity / (1 + swept.similarity))
    return swept._replace(similarity=equal / BITS)
