"""The word sequences of test items, and finding them in texts.

A text of n words or more gives its n-grams, and a shorter one gives itself. A scan tests two bits
for each word: one for the n-gram that starts there, and one for the opening of a short pattern.
A longer text that is nearly all shared also gives itself, and is tried where its first n-gram is.
"""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy import uint64 as u64

from minespark.corpus.leaks.evidence import (
    MAX_PHRASE_WORDS,
    MIN_SHARED_WORDS,
    count_shared_tokens,
    find_window_starts,
    mark_shared_keys,
)
from minespark.hashing.rule import WORDS, Tables, tables
from minespark.hashing.shingles import all_tokens, scratch, tokenise, windows, word_boundary
from minespark.jit import kernel
from minespark.runtime.arrays import byte_buffers, frozen, offsets_of
from minespark.runtime.keys import encode, index_of, slot_of

BITS_EACH = 32  # in a filter, which then passes 3% of other keys
LENGTH_BITS = 32


class Patterns(NamedTuple):
    keys: np.ndarray  # distinct
    slots: np.ndarray
    gram_bits: np.ndarray
    opening_bits: np.ndarray
    lengths: np.ndarray  # of the short patterns, ascending
    long_texts: np.ndarray  # ascending: the first n-gram's pattern << LENGTH_BITS | word count


class Holders(NamedTuple):
    """Pattern `i` is in the spellings from `offsets[i]` up to `offsets[i + 1]`."""

    offsets: np.ndarray
    spellings: np.ndarray  # with s of them, spelling j of text t is j * texts + t
    sizes: np.ndarray  # each spelling's distinct patterns
    phrases: np.ndarray  # the patterns that are short enough to be ordinary phrases
    sharing_items: np.ndarray  # the items with text that many others have too


def compile_patterns(
    texts: pa.Array, item_count: int, ngram: int, min_words: int, min_sharing_items: int
) -> tuple[Patterns, Holders]:
    """Compile `texts`, which has `item_count` values for each column of the test items.

    A copy may have had its punctuation replaced by spaces, or deleted: two spellings. A pattern
    that is not evidence has no holders.
    """
    texts = texts.view(pa.large_string())
    spellings = pa.concat_arrays([texts, pc.replace_substring_regex(texts, r"[\pP\pS]+", "")])
    tokens, ends = all_tokens(*byte_buffers(spellings), tables(WORDS))
    words = np.diff(ends)
    short = (words >= min_words) & (words < ngram)
    lengths = np.unique(words[short])
    gram_counts = np.maximum(0, words - ngram + 1)
    grams = _hashes(tokens, ends, gram_counts, ngram, 1)[0]
    gram_spellings = np.arange(len(words)).repeat(gram_counts)
    text_keys = np.zeros(len(words), np.uint64)
    text_keys[words > 0], openings = _hashes(
        tokens, ends, np.minimum(words, 1), len(tokens), lengths.min(initial=ngram)
    )

    # Equal items count once, or an item that the test set repeats would be shared text.
    items = np.arange(len(words)) % item_count
    item_keys = encode(*text_keys[: len(texts)].reshape(-1, item_count))[0][items]
    shared_before = _count_shared_words(tokens, ends, item_keys, ngram, min_sharing_items)
    starts = find_window_starts(ends, gram_counts)
    is_evidence = 2 * (shared_before[starts + ngram] - shared_before[starts]) < ngram
    has_grams = np.bincount(gram_spellings[is_evidence], minlength=len(words)) > 0
    # Any other text is searched for whole. If many items have it, as they may in one of several
    # columns, it is evidence only for an item that has nothing else.
    is_whole = short | ((words >= ngram) & ~has_grams)
    is_shared = is_whole & mark_shared_keys(text_keys, item_keys, min_sharing_items)
    has_evidence = (has_grams | (is_whole & ~is_shared)).reshape(-1, item_count).any(axis=0)
    whole = np.flatnonzero(is_whole & ~(is_shared & has_evidence[items]))

    hashes = np.concatenate([grams, text_keys[whole]])
    codes, firsts = encode(hashes)
    keys, gram_codes, whole_codes = hashes[firsts], codes[: len(grams)], codes[len(grams) :]
    pairs = (
        (gram_codes * len(words) + gram_spellings)[is_evidence],
        whole_codes * len(words) + whole,
    )
    patterns, holders = np.divmod(np.unique(np.concatenate(pairs)), len(words))
    long = whole[words[whole] > ngram]
    is_phrase = short[whole] & (words[whole] <= MAX_PHRASE_WORDS)
    return (
        Patterns(
            keys,
            index_of(frozen(keys))[0],
            _filter(grams),
            _filter(openings[short]),
            lengths,
            np.unique(gram_codes[offsets_of(gram_counts)[long]] << LENGTH_BITS | words[long]),
        ),
        Holders(
            offsets_of(np.bincount(patterns, minlength=len(keys))),
            holders,
            np.bincount(holders, minlength=len(words)),
            np.unique(whole_codes[is_phrase]),
            np.unique(items[is_shared | (np.diff(shared_before[ends]) > 0)]),
        ),
    )


def _count_shared_words(
    tokens: np.ndarray, offsets: np.ndarray, item_keys: np.ndarray, ngram: int, min_items: int
) -> np.ndarray:
    """Return the number of tokens before each index that lie in text that many items share."""
    size = min(ngram, MIN_SHARED_WORDS)
    counts = np.maximum(0, np.diff(offsets) - size + 1)
    keys = _hashes(tokens, offsets, counts, size, 1)[0]
    is_shared = mark_shared_keys(keys, item_keys.repeat(counts), min_items)
    return count_shared_tokens(find_window_starts(offsets, counts)[is_shared], size, len(tokens))


@kernel
def _hashes(
    tokens: np.ndarray, offsets: np.ndarray, counts: np.ndarray, ngram: int, opening: int
) -> tuple[np.ndarray, np.ndarray]:
    hashes, openings = np.empty(counts.sum(), np.uint64), np.zeros(len(counts), np.uint64)
    at = 0
    for text in range(len(counts)):
        if counts[text]:
            own = tokens[offsets[text] : offsets[text + 1]]
            windows(own[:opening], opening, openings[text:])
            at += len(windows(own, min(ngram, len(own)), hashes[at:]))
    return hashes, openings


def _filter(keys: np.ndarray) -> np.ndarray:
    bits = np.zeros(1 << max(18, (BITS_EACH * len(keys)).bit_length()) - 3, np.uint8)
    np.bitwise_or.at(bits, keys >> u64(3) & u64(len(bits) - 1), 1 << (keys & u64(7)).astype("u1"))
    return bits


@kernel
def _passes(bits: np.ndarray, key: Any) -> bool:
    return bool(bits[key >> u64(3) & u64(len(bits) - 1)] >> (key & u64(7)) & u64(1))


def search(
    data: np.ndarray, offsets: np.ndarray, patterns: Patterns, ngram: int
) -> tuple[np.ndarray, np.ndarray]:
    """The offsets of each text's hits, and their rows of pattern, start and end in bytes."""
    patterns, shift = Patterns(*map(frozen, patterns)), u64(65 - len(patterns.slots).bit_length())
    return _search(data, offsets, tables(WORDS), patterns, shift, ngram)


@kernel
def _search(
    data: np.ndarray, offsets: np.ndarray, rule: Tables, patterns: Patterns, shift: Any, ngram: int
) -> tuple[np.ndarray, np.ndarray]:
    room, spare = scratch(offsets), scratch(offsets)
    ends, hits = np.zeros(len(offsets), np.int64), np.empty((64, 3), np.int32)
    for doc in range(len(offsets) - 1):
        text = data[offsets[doc] : offsets[doc + 1]]
        tokens, first = tokenise(text, rule, room), ends[doc]
        count = _hits(tokens, patterns, shift, ngram, spare, hits[first:])
        if first + count > len(hits):
            hits = np.concatenate((hits, np.empty((len(hits) + count, 3), np.int32)))
            _hits(tokens, patterns, shift, ngram, spare, hits[first:])
        if count:
            tokenise(text, rule, room, spare)
        for hit in hits[first : first + count]:
            for side in (1, 2):
                hit[side] = word_boundary(text, spare, len(tokens), hit[side])
        ends[doc + 1] = first + count
    return ends, hits[: ends[-1]]


@kernel
def _hits(
    tokens: np.ndarray,
    patterns: Patterns,
    shift: Any,
    ngram: int,
    spare: np.ndarray,
    out: np.ndarray,
) -> int:
    """Count the hits, and list those that fit: pattern, first word, and the word after the last."""
    keys, slots, gram_bits, opening_bits, lengths, long_texts = patterns
    count, one = 0, np.empty(1, np.uint64)
    for short in range(1 + (len(lengths) > 0)):
        bits, sizes = (opening_bits, lengths) if short else (gram_bits, lengths[:0])
        grams = windows(tokens, sizes[0] if short else ngram, spare)
        for at in range(len(grams)):
            if not _passes(bits, grams[at]):
                continue
            for option in range(max(1, len(sizes))):
                size, key = sizes[option] if short else ngram, grams[at]
                if option and at + size <= len(tokens):
                    key = windows(tokens[at : at + size], size, one)[0]
                found = slots[slot_of(slots, shift, keys, key)]
                if found and at + size <= len(tokens):
                    count = _append_hit(out, count, found - 1, at, at + size)
                    if len(long_texts) and not short:
                        count = _match_long_texts(
                            tokens, patterns, shift, found - 1, at, out, count
                        )
    return count


@kernel
def _append_hit(out: np.ndarray, count: int, pattern: int, start: int, end: int) -> int:
    if count < len(out):
        out[count, 0], out[count, 1], out[count, 2] = pattern, start, end
    return count + 1


@kernel
def _match_long_texts(
    tokens: np.ndarray,
    patterns: Patterns,
    shift: Any,
    first_pattern: int,
    start: int,
    out: np.ndarray,
    count: int,
) -> int:
    """Append the whole texts that begin with `first_pattern`, which was found at `start`."""
    prefix, buffer = np.int64(first_pattern) << LENGTH_BITS, np.empty(1, np.uint64)
    for entry in patterns.long_texts[np.searchsorted(patterns.long_texts, prefix) :]:
        size = entry - prefix  # for a later pattern's entry, this exceeds any document's length
        if start + size > len(tokens):
            break
        key = windows(tokens[start : start + size], size, buffer)[0]
        found = patterns.slots[slot_of(patterns.slots, shift, patterns.keys, key)]
        if found:
            count = _append_hit(out, count, found - 1, start, start + size)
    return count
