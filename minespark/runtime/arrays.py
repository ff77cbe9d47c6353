"""Between Arrow tables, which stages pass on, and numpy arrays, which kernels take."""

from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa

Arrays = dict[str, np.ndarray]


def table(**columns: Any) -> pa.Table:
    return pa.table(columns)


def whole(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """The column as one array, copied only if it is in pieces."""
    if isinstance(column, pa.Array):
        return column
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def frozen(values: np.ndarray) -> np.ndarray:
    """A read-only view. Arrow's arrays are read-only, and numba compiles anew for each mix."""
    view = np.ascontiguousarray(values).view()
    view.flags.writeable = False
    return view


def array(rows: pa.Table, name: str) -> np.ndarray:
    """A numeric column without nulls. A column of fixed-size lists becomes a matrix."""
    column = whole(rows[name])
    if pa.types.is_fixed_size_list(column.type):
        return column.flatten().to_numpy().reshape(-1, column.type.list_size)
    return column.to_numpy(zero_copy_only=False)


def arrays(rows: pa.Table, *names: str) -> list[np.ndarray]:
    return [array(rows, name) for name in names]


def matrix_column(matrix: np.ndarray) -> pa.Array:
    return pa.FixedSizeListArray.from_arrays(matrix.ravel(), matrix.shape[1])


def bundle(arrays: Arrays) -> pa.Table:
    """Vectors and matrices of any lengths, as a table of one row."""
    columns = {name: matrix_column(a) if a.ndim == 2 else pa.array(a) for name, a in arrays.items()}
    return pa.table({n: pa.LargeListArray.from_arrays([0, len(c)], c) for n, c in columns.items()})


def unbundle(rows: pa.Table) -> Arrays:
    return {n: array(pa.table({n: whole(rows[n]).flatten()}), n) for n in rows.column_names}


def offsets_of(lengths: np.ndarray) -> np.ndarray:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def runs_of(numbers: np.ndarray) -> Iterator[tuple[int, int]]:
    """The start and end of each run of equal numbers, which are not negative."""
    return pairwise(np.flatnonzero(np.diff(numbers, prepend=-1, append=-1)).tolist())


def list_column(values: np.ndarray, owners: np.ndarray, rows: int) -> pa.Array:
    """A column of `rows` lists, in which each value belongs to the row that `owners` gives."""
    offsets = offsets_of(np.bincount(owners, minlength=rows))
    return pa.LargeListArray.from_arrays(offsets, values[np.argsort(owners, kind="stable")])


def list_items(column: pa.Array | pa.ChunkedArray) -> tuple[np.ndarray, np.ndarray]:
    """The values of a column of lists, and the row of each."""
    lists = whole(column)
    lengths = np.diff(lists.offsets.to_numpy())
    return lists.flatten().to_numpy(), np.repeat(np.arange(len(lists)), lengths)


def byte_buffers(column: pa.Array | pa.ChunkedArray) -> tuple[np.ndarray, np.ndarray]:
    """The bytes of a text column, and each row's offsets into them. A null is empty."""
    texts = whole(column).cast(pa.large_binary())
    if texts.null_count:
        texts = texts.fill_null(b"")
    if not len(texts):
        return frozen(np.empty(0, np.uint8)), frozen(np.zeros(1, np.int64))
    _, offsets, data = texts.buffers()
    ends = np.frombuffer(offsets, np.int64, len(texts) + 1, 8 * texts.offset)
    return frozen(np.frombuffer(data or b"", np.uint8)), frozen(ends)


def binaries(data: np.ndarray, offsets: np.ndarray, valid: pa.Buffer | None = None) -> pa.Array:
    """The reverse of `byte_buffers`, without a copy."""
    buffers = [valid, pa.py_buffer(offsets), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.large_binary(), len(offsets) - 1, buffers)


def taken(rows: pa.Table, places: np.ndarray) -> pa.Table:
    """The rows at these sorted places. Arrow's own `take` would first copy all the chunks."""
    batches = rows.to_batches()
    starts = offsets_of(np.array([len(batch) for batch in batches], np.int64))
    spans = zip(batches, starts, pairwise(np.searchsorted(places, starts)), strict=False)
    parts = [batch.take(places[a:b] - start) for batch, start, (a, b) in spans if a < b]
    return pa.Table.from_batches(parts, rows.schema).combine_chunks()


def gathered(tables: Iterable[pa.Table], size: int | Callable[[], int]) -> Iterator[pa.Table]:
    """Join neighbouring tables of one schema until each holds `size` bytes, which may vary."""
    held: list[pa.Table] = []
    total = 0
    for rows in tables:
        if held and not rows.schema.equals(held[0].schema):
            yield pa.concat_tables(held)
            held, total = [], 0
        held.append(rows)
        total += rows.nbytes
        if total >= (size() if callable(size) else size):
            yield pa.concat_tables(held)
            held, total = [], 0
    if held:
        yield pa.concat_tables(held)
