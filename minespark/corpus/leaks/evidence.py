"""Which matches are evidence of a leak.

Text that many test items share, such as an instruction, identifies none of them. Neither does a
short item that many documents contain, which is an ordinary phrase.
"""

import math

import numpy as np

from minespark.runtime.arrays import offsets_of
from minespark.runtime.keys import encode

# Below the default n-gram's length, or a 12-word instruction and one more word would be evidence.
MIN_SHARED_WORDS = 8
# A passage with a few questions about it is evidence, so "many" is 10 except in a small test set.
MIN_SHARING_ITEMS, MIN_SHARING_ITEMS_SMALL_SET = 10, 3
MAX_PHRASE_WORDS = 8  # a longer item in many documents has leaked widely
MIN_PHRASE_DOCUMENTS, MIN_PHRASE_DOCUMENT_FRACTION = 11, 1e-5


def compute_min_sharing_items(item_count: int) -> int:
    return min(MIN_SHARING_ITEMS, max(MIN_SHARING_ITEMS_SMALL_SET, math.ceil(item_count / 2)))


def compute_min_phrase_documents(document_count: int) -> int:
    return max(MIN_PHRASE_DOCUMENTS, math.ceil(MIN_PHRASE_DOCUMENT_FRACTION * document_count))


def mark_shared_keys(keys: np.ndarray, item_keys: np.ndarray, min_items: int) -> np.ndarray:
    """Return whether each key occurs with at least `min_items` distinct `item_keys`."""
    codes, firsts = encode(keys)
    frequent = np.flatnonzero(np.bincount(codes)[codes] >= min_items)
    distinct = frequent[encode(codes[frequent], item_keys[frequent])[1]]
    return np.asarray(np.bincount(codes[distinct], minlength=len(firsts))[codes] >= min_items)


def find_window_starts(token_offsets: np.ndarray, window_counts: np.ndarray) -> np.ndarray:
    """Return the token index at which each window starts, for `window_counts` in each text."""
    shifts = token_offsets[:-1] - offsets_of(window_counts)[:-1]
    return np.asarray(np.arange(window_counts.sum()) + shifts.repeat(window_counts))


def count_shared_tokens(shared_starts: np.ndarray, size: int, token_count: int) -> np.ndarray:
    """Return the number of tokens before each index that lie in a shared window of `size`."""
    edges = np.zeros(token_count + 1, np.int32)
    edges[shared_starts] += 1
    edges[shared_starts + size] -= 1
    return offsets_of(edges[:-1].cumsum() > 0)
