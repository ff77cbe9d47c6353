"""The normal form of string ids, in which spellings that look the same are equal."""

import unicodedata

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from minespark.jit import kernel
from minespark.runtime.arrays import byte_buffers, whole

SPACE = ord(" ")
NO_BREAK_SPACES = "\xa0\u2007\u202f"
# Unicode white space, the zero width space, and the byte order mark that concatenated files hold.
PADDING = "".join(filter(str.isspace, map(chr, range(0x3001)))) + "\u200b\ufeff"


@kernel
def _has_unstable_character(data: np.ndarray) -> bool:
    """Whether UTF-8 `data` may hold a non-ASCII character that `normalize_ids` changes.

    Composed Latin, Greek, Cyrillic, kana, Han and Hangul are ruled out, by their first bytes.
    """
    found = np.uint8(0)
    for index in range(1, len(data)):  # without branches, so that it is vectorized
        first, second = data[np.uint64(index - 1)], data[np.uint64(index)]
        is_unstable = (
            ((first == 0xC2) & ((second == 0x85) | (second == 0xA0)))
            | ((first == 0xCC) | (first == 0xCD) | ((first == 0xCE) & (second == 0x87)))
            | ((first >= 0xD2) & (first <= 0xE2))
            | ((first == 0xE3) & (second == 0x80))
            | ((first == 0x82) & ((second == 0x99) | (second == 0x9A)))  # kana's voicing marks
            | ((first == 0xEA) & (second < 0xB0))
            | (first >= 0xEF)
        )
        found = max(found, np.uint8(is_unstable))
    return bool(found)


@kernel
def _has_ascii_padding(data: np.ndarray, offsets: np.ndarray) -> bool:
    for row in range(len(offsets) - 1):
        start, end = offsets[row], offsets[row + 1]
        if end > start and min(data[np.uint64(start)], data[np.uint64(end - 1)]) <= SPACE:
            return True
    return False


def normalize_ids(ids: pa.Array) -> pa.Array:
    r"""Return string `ids` in NFC, trimmed, and with plain spaces for no-break ones.

    Other types are returned unchanged.

    >>> normalize_ids(pa.array([" Zoe\u0308\xa0B\xa0", "a"])).to_pylist()
    ['Zoë B', 'a']
    """
    if ids.type not in (pa.string(), pa.large_string()):
        return ids
    data, offsets = byte_buffers(ids)
    text_bytes = data[offsets[0] : offsets[-1]]
    if text_bytes.max(initial=0) < 128 or not _has_unstable_character(text_bytes):
        is_padded = text_bytes.min(initial=255) <= SPACE and _has_ascii_padding(data, offsets)
        return pc.ascii_trim_whitespace(ids) if is_padded else ids
    try:
        text = str(text_bytes.data, "utf-8")
    except UnicodeDecodeError:  # Parquet does not validate strings
        return pc.ascii_trim_whitespace(ids)
    for space in NO_BREAK_SPACES:
        if space in text:
            ids = pc.replace_substring(ids, space, " ")
    # Every substring of NFC text is NFC, so one check clears the whole array.
    if not unicodedata.is_normalized("NFC", text):
        ids = pc.utf8_normalize(ids, "NFC")
    return pc.utf8_trim(ids, PADDING)


def find_ids(ids: pa.Array | pa.ChunkedArray, known_ids: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Return the index of each of `ids` in `known_ids`, or null. Both have the same type.

    Stored models may hold ids that are not normalized. An exact match takes precedence.
    """
    ids, known_ids = whole(ids), whole(known_ids)
    indices = pc.index_in(ids, known_ids)
    if not indices.null_count:
        return indices
    normal_ids, normal_known_ids = normalize_ids(ids), normalize_ids(known_ids)
    if normal_ids.equals(ids) and normal_known_ids.equals(known_ids):
        return indices
    return pc.coalesce(indices, pc.index_in(normal_ids, normal_known_ids))
