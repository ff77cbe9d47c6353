"""Lists of items, from arrays or from text with separators."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from minespark.jit import kernel
from minespark.runtime.arrays import byte_buffers, offsets_of
from minespark.runtime.values import MISSING, Faults, id_values

QUOTE = ord('"')
BLANK, SEPARATOR = 1, 2  # a byte's role


def split_items(texts: pa.Array, separators: str, quoting: bool = True) -> tuple[pa.Array, Faults]:
    """Each text's items, without the blanks around them. Empty ones are left out."""
    roles = np.zeros(256, np.uint8)
    roles[list(b" \t\r\n")], roles[list(separators.encode())] = BLANK, SEPARATOR
    roles[list(b"\r\n")] = SEPARATOR
    data, offsets = byte_buffers(texts)
    data, ends, rows, unclosed = _split(data, offsets, roles, QUOTE if quoting else -1)
    buffers = [None, pa.py_buffer(ends), pa.py_buffer(data)]
    items = pa.Array.from_buffers(pa.large_string(), len(ends) - 1, buffers)
    faults = dict.fromkeys(np.flatnonzero(unclosed).tolist(), "a quote is never closed")
    if data.max(initial=0) > 127:
        data.tobytes().decode()  # the caller names the file whose encoding is wrong
    return pa.LargeListArray.from_arrays(rows, items), faults


@kernel
def _split(
    data: np.ndarray, offsets: np.ndarray, roles: np.ndarray, quote: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    one, most = np.uint64(1), offsets[-1] - offsets[0]
    text, ends = np.empty(most + 1, np.uint8), np.zeros(most // 2 + len(offsets) + 1, np.int64)
    rows, unclosed = np.zeros(len(offsets), np.int64), np.zeros(len(offsets) - 1, np.bool_)
    size = items = np.uint64(0)
    for row in range(len(offsets) - 1):
        at, end = np.uint64(offsets[row]), np.uint64(offsets[row + 1])
        while at < end:
            if roles[data[at]]:
                at += one
                continue
            start = size
            while at < end and data[at] == quote:  # a doubled quote opens it again
                if size > start:
                    text[size], size = quote, size + one
                at += one
                while at < end and data[at] != quote:
                    text[size], size, at = data[at], size + one, at + one
                unclosed[row] = at == end
                at += one
            while at < end and roles[data[at]] != SEPARATOR:
                text[size], size, at = data[at], size + one, at + one
            while size > start and roles[text[size - one]]:
                size -= one
            if size > start:
                items += one
                ends[items] = size
            at += one
        rows[row + 1] = items
    return text[:size], ends[: items + one], rows, unclosed


def _listed(cells: pa.Array) -> tuple[pa.Array, Faults]:
    """Cells such as `a,b`, `1 2` or `['a', 'b']`."""
    cells = pc.replace_substring_regex(cells, r"^\s*[\[{](.*)[\]}]\s*$", r"\1")
    cells = pc.replace_substring_regex(cells, r"(^|,)\s*'([^']*)'", r'\1"\2"')
    numbers = pc.match_substring_regex(cells, r"^[\d ]+$")
    return split_items(pc.if_else(numbers, pc.replace_substring(cells, " ", ","), cells), ",;|")


def basket_values(values: pa.Array, typed: bool) -> tuple[pa.Array, Faults]:
    """Lists of ids. A basket may be empty, but neither it nor an item may be null."""
    faults = (
        dict.fromkeys(np.flatnonzero(values.is_null()).tolist(), MISSING)
        if values.null_count
        else {}
    )
    if values.type in (pa.string(), pa.large_string(), pa.null()):
        values, unclosed = _listed(values.cast(pa.large_string()).fill_null(""))
        typed, faults = False, unclosed | faults
    elif not hasattr(values.type, "value_type"):
        raise TypeError(f"holds {values.type}, not lists of items")
    offsets = offsets_of(pc.list_value_length(values).fill_null(0).to_numpy())
    if pa.types.is_dictionary((items := values.flatten()).type):
        items = items.dictionary_decode()
    items, gaps = id_values(items, typed)
    rows = np.searchsorted(offsets, list(gaps), "right") - 1
    lists = pa.LargeListArray.from_arrays(offsets, items)
    return lists, dict.fromkeys(rows.tolist(), "has an item with no value") | faults
