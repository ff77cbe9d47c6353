"""Where stretches of a string's text lie in a line of JSON, so that they can be cut in place."""

import numpy as np
from numpy import uint64 as u64

from minespark.jit import kernel

ONES = np.uint64(0x0101010101010101)
QUOTE, BACKSLASH, COLON, U = b'"\\:u'
OPEN_OBJECT, CLOSE_OBJECT, OPEN_LIST, CLOSE_LIST, COMMA = b"{}[],"


@kernel
def _specials(data: np.ndarray) -> np.ndarray:
    """The place of each quote that is not escaped and each backslash that escapes, and the end."""
    words, places = data[: len(data) // 8 * 8].view(np.uint64), np.empty(len(data) + 1, np.int32)
    count, escaped = 0, -1
    for index in range(len(words) + 1):
        if index < len(words):  # eight bytes at once: does either difference have a zero byte?
            quotes, slashes = words[index] ^ ONES * u64(QUOTE), words[index] ^ ONES * u64(BACKSLASH)
            if not ((quotes - ONES) & ~quotes | (slashes - ONES) & ~slashes) & ONES << u64(7):
                continue
        for at in range(8 * index, min(8 * index + 8, len(data))):
            byte = data[u64(at)]
            special = ((byte == QUOTE) | (byte == BACKSLASH)) & (at != escaped)
            escaped = at + 1 if special & (byte == BACKSLASH) else escaped
            places[u64(count)] = at
            count += special
    places[count] = len(data)
    return places[: count + 1]


@kernel
def _is_key(data: np.ndarray, start: int, end: int, key: np.ndarray) -> bool:
    same = end - start == len(key)
    for at in range(len(key) if same else 0):
        same &= data[start + at] == key[at]
    return same


@kernel
def _opening(
    data: np.ndarray, at: int, end: int, specials: np.ndarray, key: np.ndarray, escaped: np.ndarray
) -> int:
    """Which special opens the top-level key's string in this line, or -1. The last key counts."""
    next_special, depth, found = np.searchsorted(specials, np.int32(at)), 0, -1
    is_value = wanted = False
    while at < end:
        byte, at = data[at], at + 1
        if byte == QUOTE:
            opening, next_special = next_special, next_special + 1
            while data[specials[next_special]] != QUOTE:
                next_special += 1
            close, next_special = specials[next_special], next_special + 1
            if depth == 1 and not is_value:
                wanted = _is_key(data, at, close, key) or _is_key(data, at, close, escaped)
            elif depth == 1 and wanted:
                found = int(opening)
            at = close + 1
        depth += (byte in (OPEN_OBJECT, OPEN_LIST)) - (byte in (CLOSE_OBJECT, CLOSE_LIST))
        if depth == 1 and byte in (COLON, COMMA):
            is_value = byte == COLON
    return found


@kernel
def _code_unit(line: np.ndarray, at: int) -> int:
    """The number in an escape such as \\u00e9, or -1 if there is none here."""
    if line[at] != BACKSLASH or line[at + 1] != U:
        return -1
    value = 0
    for digit in line[at + 2 : at + 6]:
        value = 16 * value + (digit & 15) + 9 * (digit >> 6)
    return value


@kernel
def _escape(line: np.ndarray, at: int) -> tuple[int, int]:
    """The bytes of the escape that begins here, and those of the text that it stands for."""
    unit = _code_unit(line, at)
    if unit < 0x800:
        return 2 if unit < 0 else 6, 1 if unit < 0x80 else 2
    if unit >> 10 == 0x36 and _code_unit(line, at + 6) >> 10 == 0x37:
        return 12, 4
    return 6, 6 if unit >> 11 == 0x1B else 3  # a lone surrogate is read as its escape


@kernel
def places_in_lines(
    data: np.ndarray,
    offsets: np.ndarray,
    key: np.ndarray,
    escaped_key: np.ndarray,
    lines: np.ndarray,
    places: np.ndarray,
) -> np.ndarray:
    """For sorted places in the strings of valid lines, the places in the lines. -1 if no string."""
    data, offsets = data[offsets[0] : offsets[-1]], offsets - offsets[0]
    result, specials = np.full(len(places), -1), _specials(data)
    at = decoded = special = 0
    for i in range(len(places)):
        start, end = offsets[lines[i]], offsets[lines[i] + 1]
        if i == 0 or lines[i] != lines[i - 1]:
            special = _opening(data, start, end, specials, key, escaped_key)
            if special < 0:
                break
            at, decoded = specials[special] + 1, 0
        while decoded < places[i]:
            while specials[special] < at:
                special += 1
            plain = min(specials[special] - at, places[i] - decoded)
            written, meant = (plain, plain) if plain else _escape(data, at)
            at, decoded = at + written, decoded + meant
        result[i] = at - start
    return result
