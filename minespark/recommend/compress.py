"""From loose ratings to sorted rows, with one entry for each pair."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy import uint64 as u64

from minespark.jit import kernel, prefetch
from minespark.recommend.options import TrainingOptions
from minespark.recommend.rows import Rows
from minespark.runtime.arrays import frozen
from minespark.runtime.dictionaries import in_order
from minespark.runtime.keys import code_offsets

AHEAD = 16
ADD, LAST, LARGEST = range(3)  # what a repeated pair's values come to


def compress(
    size: int, owners: np.ndarray, numbers: np.ndarray, values: np.ndarray, repeats: int = ADD
) -> tuple[Rows, np.ndarray]:
    """Rows whose columns are places among the distinct `numbers`, and those, sorted."""
    if (span := numbers.max(initial=-1).item() + 1) <= 4 * len(numbers):
        columns, wanted = _places(frozen(numbers.astype(np.int32, copy=False)), span)
    else:
        columns, distinct = in_order(pa.chunked_array([numbers.astype(np.int64)]))
        wanted = distinct.to_numpy()
    owners, bits = frozen(owners.astype(np.int32, copy=False)), frozen(values).view(np.int32)
    offsets, entries = _sorted(owners, size, columns, len(wanted), bits)
    merged = _merged(offsets, entries[:, 0], entries[:, 1].view(np.float32), repeats)
    return Rows.make(*merged), wanted.astype(np.int32)


def user_rows(
    options: TrainingOptions,
    ordered: bool,
    size: int,
    user: np.ndarray,
    item: np.ndarray,
    rating: np.ndarray,
    time: np.ndarray | None = None,
) -> tuple[Rows, np.ndarray]:
    """Counts add, and become their confidence less 1. A count of 0 is no interaction, and gets no
    entry. Of ratings the latest stands: by time, and then by order or, where rows have none, the
    largest."""
    if options.implicit:
        if not rating.all():
            user, item, rating = (values[rating != 0] for values in (user, item, rating))
        rows, wanted = compress(size, user, item, rating)
        counts = np.log1p(rows.values) if options.confidence == "log" else rows.values
        return rows.holding(options.alpha * counts), wanted
    if time is None:
        return compress(size, user, item, rating, LAST if ordered else LARGEST)
    order = np.lexsort((time,) if ordered else (rating, time))
    return compress(size, user[order], item[order], rating[order], LAST)


@kernel
def _places(numbers: np.ndarray, span: int) -> tuple[np.ndarray, np.ndarray]:
    table = np.zeros(span, np.int32)
    for number in numbers:
        table[u64(number)] = 1
    wanted, places = np.flatnonzero(table), np.empty(len(numbers), np.int32)
    for place, number in enumerate(wanted):
        table[number] = place
    for i in range(len(numbers)):
        places[i] = table[u64(numbers[i])]
    return places, wanted


@kernel
def _sorted(
    owners: np.ndarray, size: int, columns: np.ndarray, width: int, bits: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Two counting sorts, by column and then by row, which keep equal pairs in their order."""
    starts, offsets = code_offsets(columns, width), code_offsets(owners, size)
    by_column, free = np.empty((len(owners), 2), np.int32), starts.astype(np.uint32)
    for i in range(len(owners)):
        prefetch(by_column, free[u64(columns[min(i + AHEAD, len(owners) - 1)])])
        at = free[u64(columns[i])]
        by_column[at, 0], by_column[at, 1] = owners[i], bits[i]
        free[u64(columns[i])] = at + 1
    by_row, free = np.empty((len(owners), 2), np.int32), offsets.astype(np.uint32)
    for column in range(width):
        for i in range(starts[column], starts[column + 1]):
            prefetch(by_row, free[u64(by_column[u64(min(i + AHEAD, len(owners) - 1)), 0])])
            owner = u64(by_column[u64(i), 0])
            at = free[owner]
            by_row[at, 0], by_row[at, 1], free[owner] = column, by_column[u64(i), 1], at + 1
    return offsets, by_row


@kernel
def _merged(
    offsets: np.ndarray, columns: np.ndarray, values: np.ndarray, repeats: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    ends, size = np.zeros_like(offsets), 0
    kept, merged = np.empty(len(columns), np.int32), np.empty(len(columns), np.float32)
    total: Any = 0.0  # in 64 bits, since 32 stop counting at 16 million
    for row in range(len(offsets) - 1):
        previous = -1
        for i in range(u64(offsets[row]), u64(offsets[row + 1])):
            if columns[i] != previous:
                kept[u64(size)], previous, total = columns[i], columns[i], values[i]
                size += 1
            elif repeats == ADD:
                total += values[i]
            elif repeats == LAST or values[i] > total:
                total = values[i]
            merged[u64(size - 1)] = total
        ends[row + 1] = size
    return ends, kept[:size], merged[:size]


@kernel
def stratum(rows: Rows, low: int, high: int) -> tuple[np.ndarray, np.ndarray]:
    """The offsets and places of the entries whose columns are from `low` up to `high`."""
    ends, places, size = np.zeros_like(rows.offsets), np.empty(len(rows.columns), np.int64), 0
    for row in range(len(ends) - 1):
        start, end = rows.offsets[row], rows.offsets[row + 1]
        at = start + np.searchsorted(rows.columns[start:end], low)
        while at < end and rows.columns[at] < high:
            places[size] = at
            at, size = at + 1, size + 1
        ends[row + 1] = size
    return ends, places[:size]


@kernel
def readers(rows: Rows, blocks: np.ndarray, count: int) -> np.ndarray:
    """For each block of the other side, which rows have an entry in it, given each column's."""
    reads = np.zeros((count, len(rows.offsets) - 1), np.bool_)
    for row in range(len(rows.offsets) - 1):
        for i in range(rows.offsets[row], rows.offsets[row + 1]):
            reads[u64(blocks[u64(rows.columns[i])]), row] = True
    return reads
