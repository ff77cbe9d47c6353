"""Quoted fields in CSV and TSV: where records end, and which quotes swallow other rows."""

import re

import numpy as np

from minespark.jit import kernel

QUOTE, RETURN, NEWLINE = b'"\r\n'
QUOTING_HINT = "If quotes in this file are not doubled, see --escape and --no-quoting."
MIN_SWALLOWED_LINES = 4  # fewer lines of prose may each have one comma by chance


@kernel
def scan_records(
    data: np.ndarray, delimiter: int, quote: int, escape: int, includes_fields: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return the positions after each record (or field), and after each multiline quotation.

    A quote opens a quotation only at the start of a field.
    """
    ends, multiline_ends = [], []
    index, field_start, size = 0, 0, len(data)
    has_line_break = False
    while index < size:
        byte = data[np.uint64(index)]
        index += 1
        if byte == escape:
            index += 1
        elif byte == quote and index - 1 == field_start:
            while index < size and data[np.uint64(index)] != quote:
                byte = data[np.uint64(index)]
                has_line_break |= (byte == NEWLINE) | (byte == RETURN)
                index += 1
                if byte == escape:
                    index += 1
            index += 1
            field_start = index  # a doubled quote reopens the quotation
            if has_line_break and (index == size or (index < size and data[index] != quote)):
                multiline_ends.append(index)
                has_line_break = False
        elif byte == delimiter:
            field_start = index
            if includes_fields:
                ends.append(index)
        elif byte == NEWLINE or (byte == RETURN and index < size and data[index] != NEWLINE):
            ends.append(index)
            field_start = index
    return np.array(ends, np.int64), np.array(multiline_ends, np.int64)


def is_field_end(data: np.ndarray, positions: np.ndarray, delimiter: str) -> np.ndarray:
    """Return whether a field may end at each of `positions`, perhaps after a space."""
    stops = list(f"{delimiter}\r\n".encode())
    first, second = (
        np.where(at < len(data), data[np.minimum(at, len(data) - 1)], NEWLINE)
        for at in (positions, positions + 1)
    )
    return np.isin(first, stops) | ((first == ord(" ")) & np.isin(second, stops))


def has_swallowed_rows(record: bytes, delimiter: str, width: int) -> bool:
    r"""Whether each line of a multiline `record` is a row of `width` fields if quotes are text.

    >>> has_swallowed_rows(b'1,"a\n2,b"\n', ",", 2), has_swallowed_rows(b'1,"a\nSo, b"\n', ",", 2)
    (True, False)
    """
    if width == 1 or b'""' in record or record.count(QUOTE) >= 2 * width:
        return False
    rows = [line.split(delimiter.encode()) for line in record.splitlines() if line.strip()]
    if len(rows) < 2 or any(len(fields) != width for fields in rows):
        return False
    columns = [
        values
        for values in zip(*rows, strict=True)
        if not values[0].startswith(b'"') and all(map(bytes.strip, values))
    ]
    if delimiter == "\t" or len(rows) >= MIN_SWALLOWED_LINES:
        return bool(columns)
    return any(len(set(map(_compute_shape, values))) == 1 for values in columns)


def _compute_shape(value: bytes) -> bytes:
    return re.sub(rb"[a-z]+", b"a", re.sub(rb"[A-Z]+", b"A", re.sub(rb"\d+", b"0", value)))
