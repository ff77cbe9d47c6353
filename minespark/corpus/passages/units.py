"""The units of a text that can repeat: its lines, its paragraphs, or its windows of N words.

Two equal windows have the same least k-gram, their *anchor* (Schleimer, Wilkerson and Aiken's
winnowing, 2003). With k a third of N, only one k-gram in N/3 is an anchor. A window whose anchor
occurs once in the corpus cannot repeat, and is never looked at.
"""

from typing import NamedTuple

import numpy as np
from numpy import uint64 as u64

from minespark.corpus.passages.wrapping import mark_wrapped_lines, trim_white_space
from minespark.hashing.mix import mix64
from minespark.hashing.murmur import hash_texts
from minespark.hashing.rule import WORDS, WORDS_WITH_OPERATORS, Tables, tables
from minespark.hashing.shingles import scratch, tokenise, windows, word_boundary
from minespark.jit import kernel
from minespark.runtime.arrays import frozen
from minespark.runtime.formats.lines import line_feeds

A, Z = b"az"
GLANCE = 12  # bytes for each word that a line must hold, which nearly always settle it


class Units(NamedTuple):
    """Text `i` has those from `offsets[i]` up to `offsets[i + 1]`. Each has a 128-bit hash."""

    offsets: np.ndarray
    key: np.ndarray
    check: np.ndarray
    start: np.ndarray  # the bytes that go if it is cut
    end: np.ndarray
    filled: np.ndarray  # for each text, the bytes that are lost when nothing of it is left


def whole_lines(data: np.ndarray, offsets: np.ndarray, paragraphs: bool, shortest: int) -> Units:
    """Lines or paragraphs of `shortest` words or more, equal if their trimmed bytes are.

    The lines of a hard-wrapped sentence are one unit.
    """
    feeds = line_feeds(data[offsets[0] : offsets[-1]]).astype(np.int64) + offsets[0]
    ends, trimmed, bounds, filled = _split_units(data, offsets, feeds, paragraphs)
    hashes = np.empty((2, max(0, len(trimmed) - 1)), np.uint64)  # every other one is of a gap
    hash_texts(data, frozen(trimmed), 0, *hashes)
    is_wrapped = np.zeros(ends[-1], bool)
    if not paragraphs:
        mark_wrapped_lines(data, offsets, ends, trimmed, bounds, is_wrapped)
    units = ends, trimmed, bounds, hashes, is_wrapped
    return Units(*_merge_units(data, offsets, *units, tables(WORDS), shortest), filled)


@kernel
def _split_units(
    data: np.ndarray, offsets: np.ndarray, feeds: np.ndarray, paragraphs: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    most = 2 * (len(feeds) + len(offsets))
    trimmed, bounds = np.empty(most, np.int64), np.empty(most, np.int32)
    ends, filled = np.zeros(len(offsets), np.int64), np.zeros(len(offsets) - 1, np.int32)
    feed = count = 0
    for doc in range(len(filled)):
        at, last = offsets[doc], offsets[doc + 1]
        while at < last:
            # A unit takes its line break. A paragraph takes the blank lines after it too.
            start, low, high, closed = at, -1, -1, False
            while at < last:
                while feed < len(feeds) and feeds[feed] <= at:
                    feed += 1
                stop = min(feeds[feed], last) if feed < len(feeds) else last
                first, final = trim_white_space(data, at, stop)
                if first < final and closed:
                    break
                if first < final:
                    low, high = first if low < 0 else low, final
                at, closed = stop, first == final
                if not paragraphs or low < 0:
                    break
            if low >= 0:
                filled[doc] += at - start
                trimmed[count], trimmed[count + 1] = low, high
                bounds[count], bounds[count + 1] = start - offsets[doc], at - offsets[doc]
                count += 2
        ends[doc + 1] = count // 2
    return ends, trimmed[:count], bounds[:count], filled


@kernel
def _merge_units(
    data: np.ndarray,
    offsets: np.ndarray,
    unit_offsets: np.ndarray,
    trimmed: np.ndarray,
    bounds: np.ndarray,
    hashes: np.ndarray,
    is_wrapped: np.ndarray,
    rule: Tables,
    min_words: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Join each wrapped line to the next one, and drop units of fewer than `min_words` words."""
    keys, checks = np.empty(len(is_wrapped), np.uint64), np.empty(len(is_wrapped), np.uint64)
    starts, ends = np.empty(len(is_wrapped), np.int32), np.empty(len(is_wrapped), np.int32)
    merged_offsets, buffer, count = np.zeros_like(unit_offsets), scratch(offsets), 0
    for doc in range(len(offsets) - 1):
        unit = unit_offsets[doc]
        while unit < unit_offsets[doc + 1]:
            low, starts[count] = trimmed[2 * unit], bounds[2 * unit]
            key, check = hashes[0, 2 * unit], hashes[1, 2 * unit]
            while is_wrapped[unit]:
                unit += 1
                key, check = mix64(key) + hashes[0, 2 * unit], mix64(check) + hashes[1, 2 * unit]
            keys[count], checks[count], ends[count] = key, check, bounds[2 * unit + 1]
            is_evident = min_words == 1 and A <= data[low] | 32 <= Z
            if is_evident or _has_words(data[low : trimmed[2 * unit + 1]], min_words, rule, buffer):
                count += 1
            unit += 1
        merged_offsets[doc + 1] = count
    return merged_offsets, keys[:count], checks[:count], starts[:count], ends[:count]


@kernel
def _has_words(text: np.ndarray, count: int, rule: Tables, room: np.ndarray) -> bool:
    if len(tokenise(text[: GLANCE * count], rule, room)) >= count:
        return True
    return len(tokenise(text, rule, room)) >= count


@kernel
def _anchor_size(size: int) -> int:
    return min(size, max(size // 3, 8))


@kernel
def _anchor(grams: np.ndarray, window: int, span: int) -> tuple[int, int]:
    """The place of a window's least k-gram, and the next window to have another."""
    place, least = window, grams[u64(window)]
    for at in range(window + 1, window + span):
        value = grams[u64(at)]
        place, least = at if value < least else place, min(value, least)
    last = min(place + span, len(grams))
    at = window + span
    while at < last and grams[u64(at)] >= least:
        at += 1
    return place, at - span + 1


@kernel
def _anchors(
    data: np.ndarray, offsets: np.ndarray, rule: Tables, size: int
) -> tuple[np.ndarray, np.ndarray]:
    keys, ends = np.empty(offsets[-1] - offsets[0], np.uint64), np.zeros(len(offsets), np.int64)
    room, count, k = scratch(offsets), 0, _anchor_size(size)
    for doc in range(len(offsets) - 1):
        tokens = tokenise(data[offsets[doc] : offsets[doc + 1]], rule, room)
        grams, window = windows(tokens, k, tokens), 0
        while window <= len(tokens) - size:
            place, window = _anchor(grams, window, size - k + 1)
            keys[count] = grams[place]
            count += 1
        ends[doc + 1] = count
    return ends, keys[:count].copy()


def anchors(data: np.ndarray, offsets: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """The offsets and the hashes of each text's anchors, for windows of `size` words."""
    return _anchors(data, offsets, tables(WORDS_WITH_OPERATORS), size)


def anchored_windows(data: np.ndarray, offsets: np.ndarray, size: int, chosen: np.ndarray) -> Units:
    """The windows of those of the `anchors` that are chosen."""
    found = _windows(data, offsets, tables(WORDS_WITH_OPERATORS), size, frozen(chosen))
    return Units(*found, np.diff(offsets).astype(np.int32))


@kernel
def _windows(
    data: np.ndarray, offsets: np.ndarray, rule: Tables, size: int, chosen: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    most, ends = offsets[-1] - offsets[0], np.zeros(len(offsets), np.int64)
    keys, checks = np.empty(most, np.uint64), np.empty(most, np.uint64)
    lows, highs = np.empty(most, np.int32), np.empty(most, np.int32)
    room, starts, spare = scratch(offsets), scratch(offsets), scratch(offsets)
    count, anchor, k = 0, 0, _anchor_size(size)
    for doc in range(len(offsets) - 1):
        text = data[offsets[doc] : offsets[doc + 1]]
        tokens = tokenise(text, rule, room, starts)
        grams, window = windows(tokens, k, spare), 0
        hashes = windows(tokens, size, tokens)
        while window < len(hashes):
            place, following = _anchor(grams, window, size - k + 1)
            for at in range(window, following if chosen[anchor] else window):
                keys[count], checks[count] = hashes[at], grams[place]
                lows[count] = word_boundary(text, starts, len(tokens), at)
                highs[count] = word_boundary(text, starts, len(tokens), at + size)
                count += 1
            window, anchor = following, anchor + 1
        ends[doc + 1] = count
    return ends, keys[:count], checks[:count], lows[:count], highs[:count]
