"""UTF-8 bytes to 64-bit token and shingle hashes.

The loop over bytes has one branch, for a byte that is not ASCII or may be an operator. It never
tests for the end of a word, which no processor can predict: it stores the running hash after every
character, and a table says whether the position moves on. Indices are unsigned so that numba emits
no test for negative ones.
"""

from typing import Any

import numpy as np
from numpy import uint64 as u64

from minespark.hashing.characters import (
    CONTEXTUAL,
    EXPANDS,
    KIND_SHIFT,
    MAX_POINT,
    POINT_MASK,
    Kind,
)
from minespark.hashing.mix import mix64
from minespark.hashing.neighbors import Context
from minespark.hashing.operators import classify_operator
from minespark.hashing.rule import (
    DEFERRED,
    FRACTION_OFFSET,
    GAP_STATES,
    KINDS,
    State,
    Tables,
    Value,
)
from minespark.jit import get_pointer, kernel

SHINGLE_PRIME = np.uint64(0x9E3779B97F4A7C15)
SPACE = ord(" ")
UNROLL = 4  # bytes per bounds check, which leaves only the latency of the multiply-add

# numba reads plain integers as constants.
_GAP, _ITSELF, _SCRAMBLED = int(State.GAP), int(Value.ITSELF), int(Value.SCRAMBLED)
_ZERO, _SPACE, _FRACTION = int(Value.ZERO), int(Value.SPACE), int(Value.FRACTION)
_GAP_STATES = tuple(map(int, GAP_STATES))
_SYMBOL_ATOM, _PUNCTUATION_ATOM = Kind.SYMBOL << KIND_SHIFT, Kind.PUNCTUATION << KIND_SHIFT


@kernel
def scratch(offsets: np.ndarray) -> np.ndarray:
    """Allocate a token buffer for the longest text, which has at most one more token than bytes."""
    longest = 0
    for i in range(len(offsets) - 1):
        longest = max(longest, offsets[i + 1] - offsets[i])
    return np.empty(longest + 2, np.uint64)


@kernel
def tokenise(text: np.ndarray, tables: Tables, out: np.ndarray, starts: Any = None) -> np.ndarray:
    """Return the hashes of the text's tokens, as a view of `out`. Any bytes are safe to pass.

    `starts`, as long as `out`, gets the byte at which each token begins.
    """
    atoms, expansions, moves, ascii_moves, spaces_count, has_empty_tokens = tables
    at, end = u64(0), u64(len(text))
    count, running, state = u64(0), u64(0), u64(_GAP)
    if has_empty_tokens and end > 0:  # the first token precedes any separator
        count, out[1] = u64(1), running
    while at < end:
        byte = u64(text[at])
        if byte < u64(0x80):
            token_count = u64(0)
            while token_count != u64(DEFERRED) and at + u64(UNROLL) < end:
                for _ in range(UNROLL):
                    byte = u64(text[at])
                    row = (state * u64(256) + byte) * u64(4)
                    token_count = ascii_moves[row + u64(2)]
                    if token_count == u64(DEFERRED):
                        break
                    if starts is not None:  # overwritten until a token does begin
                        starts[count] = at
                    running = running * ascii_moves[row] + ascii_moves[row + u64(1)]
                    count += token_count
                    # After ASCII the state depends on the byte alone, so this load need not wait.
                    state = ascii_moves[byte * u64(4) + u64(3)]
                    out[count] = running
                    at += u64(1)
            byte = u64(text[at])

        # The general path: a deferred character, or one of the text's last few.
        if byte < u64(0x80):
            size, point = u64(1), byte
        else:
            if byte < u64(0xE0):
                size, point = u64(2), byte & u64(0x1F)
            elif byte < u64(0xF0):
                size, point = u64(3), byte & u64(0x0F)
            else:
                size, point = u64(4), byte & u64(0x07)
            if at + size > end:
                break
            point = point << u64(6) | u64(text[at + u64(1)] & 0x3F)
            if size > u64(2):
                point = point << u64(6) | u64(text[at + u64(2)] & 0x3F)
                if size > u64(3):
                    point = min(point << u64(6) | u64(text[at + u64(3)] & 0x3F), u64(MAX_POINT))
        at += size

        atom = u64(atoms[point])
        source, more = u64(0), u64(0)
        if atom >> u64(KIND_SHIFT) == u64(CONTEXTUAL):
            operator = classify_operator(
                Context(get_pointer(text), len(text), get_pointer(atoms), get_pointer(expansions)),
                np.int64(atom & u64(POINT_MASK)),
                np.int64(at - size),
                np.int64(at),
            )
            atom = u64(_SYMBOL_ATOM | operator if operator else _PUNCTUATION_ATOM)
        elif atom >> u64(KIND_SHIFT) >= u64(EXPANDS):
            source, more = atom & u64(POINT_MASK), (atom >> u64(KIND_SHIFT)) - u64(EXPANDS + 1)
            atom = u64(expansions[source])
        while True:
            row = (state * u64(KINDS) + (atom >> u64(KIND_SHIFT))) * u64(4)
            value, adds = atom & u64(POINT_MASK), moves[row + u64(1)]
            if adds != _ITSELF:
                value = _other_value(value, adds)
            running = running * moves[row] + value
            if starts is not None:
                starts[count] = at - size
            count += moves[row + u64(2)]
            state = moves[row + u64(3)]
            out[count] = running
            if more == 0:
                break
            source, more = source + u64(1), more - u64(1)
            atom = u64(expansions[source])

    if spaces_count and np.int64(state) in _GAP_STATES and count > 0:
        count -= u64(1)  # a space counts only between tokens
    return out[1 : np.int64(count) + 1]


@kernel
def _other_value(point: Any, adds: Any) -> Any:
    if adds == _SCRAMBLED:
        return mix64(point)
    if adds == _FRACTION:
        return point + u64(FRACTION_OFFSET)
    return u64(48 if adds == _ZERO else 32 if adds == _SPACE else 0)


@kernel
def shingle(text: np.ndarray, tables: Tables, ngram: int, out: np.ndarray) -> np.ndarray:
    """Return the hash of each run of `ngram` tokens, repeats included, as a view of `out`."""
    tokens = tokenise(text, tables, out)
    return windows(tokens, ngram, tokens)


@kernel
def windows(tokens: np.ndarray, ngram: int, out: np.ndarray) -> np.ndarray:
    """The same, of tokens. `out` may be the tokens themselves."""
    count = len(tokens) - ngram + 1
    if count <= 0:
        return out[:0]
    # A polynomial over the window, as the difference of two running ones over the whole text.
    # Each waits for a single multiply-add, where a rolled one would wait for two.
    head, tail, weight = u64(0), u64(0), SHINGLE_PRIME
    for i in range(ngram - 1):
        head = head * SHINGLE_PRIME + tokens[i]
        weight *= SHINGLE_PRIME
    for i in range(count):
        head = head * SHINGLE_PRIME + tokens[u64(i + ngram - 1)]
        window = (head - tail * weight) * SHINGLE_PRIME
        tail = tail * SHINGLE_PRIME + tokens[i]
        out[i] = window ^ (window >> u64(32))  # MinHash reads the low half
    return out[:count]


@kernel
def word_boundary(text: np.ndarray, starts: np.ndarray, count: int, word: int) -> int:
    """Where to cut before a word, of `count`: after the last white space since the previous one.

    So punctuation goes with the word that it touches.
    """
    if word == 0 or word == count:
        return 0 if word == 0 else len(text)
    for at in range(np.int64(starts[word]), np.int64(starts[word - 1]), -1):
        if text[at - 1] <= SPACE:
            return at
    return int(np.int64(starts[word]))


@kernel
def all_tokens(
    data: np.ndarray, offsets: np.ndarray, tables: Tables
) -> tuple[np.ndarray, np.ndarray]:
    """Return the token hashes of every text, end to end, and their offsets."""
    out = np.empty(offsets[-1] - offsets[0] + len(offsets), np.uint64)
    ends = np.zeros(len(offsets), np.int64)
    room = scratch(offsets)
    for i in range(len(offsets) - 1):
        tokens = tokenise(data[offsets[i] : offsets[i + 1]], tables, room)
        for j in range(len(tokens)):
            out[ends[i] + j] = tokens[j]
        ends[i + 1] = ends[i] + len(tokens)
    return out[: ends[-1]], ends
