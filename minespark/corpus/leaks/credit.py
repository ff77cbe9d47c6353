"""From hits on patterns to the test items that they give away."""

from typing import NamedTuple

import numpy as np

from minespark.corpus.leaks.patterns import Holders
from minespark.runtime.arrays import offsets_of
from minespark.runtime.keys import encode

# A test set may repeat an item thousands of times, and millions of documents may have it.
MOST_CREDITED = 100


class Leaks(NamedTuple):
    """A row for each document and item that share a pattern, in that order."""

    doc: np.ndarray
    item: np.ndarray
    share: np.ndarray  # of the item's patterns
    start: np.ndarray  # of the first hit
    end: np.ndarray  # of the last


def _held(holders: Holders, patterns: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of a position in `patterns` and a spelling that holds that pattern."""
    sizes = np.minimum(np.diff(holders.offsets)[patterns], most)
    at = np.arange(len(patterns)).repeat(sizes)
    return at, holders.spellings[
        holders.offsets[patterns[at]] + np.arange(len(at)) - offsets_of(sizes)[at]
    ]


def leaks_of(holders: Holders, items: int, docs: np.ndarray, hits: np.ndarray) -> Leaks:
    """An item's share is the greatest of any of its columns, in either spelling."""
    codes, firsts = encode(docs, hits[:, 0])
    starts, ends = _reduced(np.minimum, codes, hits[:, 1]), _reduced(np.maximum, codes, hits[:, 2])
    at, spellings = _held(holders, hits[firsts, 0], MOST_CREDITED)
    docs, starts, ends = docs[firsts][at], starts[at], ends[at]
    codes, _ = encode(docs, spellings)
    shares = np.bincount(codes)[codes] / holders.sizes[spellings]
    pairs, codes = np.unique(docs * items + spellings % items, return_inverse=True)
    return Leaks(
        *np.divmod(pairs, items),
        _reduced(np.maximum, codes, shares),
        _reduced(np.minimum, codes, starts),
        _reduced(np.maximum, codes, ends),
    )


def _reduced(function: np.ufunc, codes: np.ndarray, values: np.ndarray) -> np.ndarray:
    result = np.empty(codes.max(initial=-1) + 1, values.dtype)
    result[codes] = values
    function.at(result, codes, values)
    return result


def mark_common_items(holders: Holders, item_count: int, common: np.ndarray) -> np.ndarray:
    """Return whether each item has `common` phrases and no other column to search for."""
    is_common = np.zeros(len(holders.sizes), bool)
    is_common[_held(holders, common, len(holders.spellings))[1]] = True
    is_common = is_common.reshape(2, -1, item_count).any(axis=0)
    is_searched = holders.sizes.reshape(2, -1, item_count).any(axis=0)
    return np.asarray(is_common.any(axis=0) & (is_common == is_searched).all(axis=0))


def exposure(
    holders: Holders, items: int, patterns: np.ndarray, docs: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each item: whether it was searched for, the share found, and which hit came first."""
    order = np.argsort(docs, kind="stable")
    order = order[encode(patterns[order])[1]]
    at, spellings = _held(holders, patterns[order], len(holders.spellings))
    shares = np.bincount(spellings, minlength=len(holders.sizes)) / np.maximum(1, holders.sizes)
    firsts = np.full(items, -1)
    leaked, earliest = np.unique(spellings % items, return_index=True)
    firsts[leaked] = order[at[earliest]]
    searched = holders.sizes.reshape(-1, items).max(axis=0) > 0
    return searched, shares.reshape(-1, items).max(axis=0), firsts
