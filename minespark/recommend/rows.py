"""Sparse rows, and arrays as the columns of tables."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from minespark.hashing.mix import mix64
from minespark.jit import kernel
from minespark.runtime.arrays import frozen, offsets_of, whole
from minespark.runtime.keys import GOLDEN, code_offsets
from minespark.sketches.values import keys_of


class Rows(NamedTuple):
    """Row `i` has the entries from `offsets[i]` up to `offsets[i + 1]`, sorted by column."""

    offsets: np.ndarray
    columns: np.ndarray
    values: np.ndarray

    @classmethod
    def make(cls, offsets: np.ndarray, columns: Any, values: Any) -> "Rows":
        """In the one form that kernels are compiled for."""
        kinds = zip((offsets, columns, values), (np.int64, np.int32, np.float32), strict=True)
        return cls(*(frozen(np.asarray(part, kind)) for part, kind in kinds))

    @classmethod
    def of(cls, column: pa.Array | pa.ChunkedArray) -> "Rows":
        """From lists of entries, or of columns alone."""
        lists = whole(column)
        offsets, flat = lists.offsets.to_numpy(), lists.flatten()
        columns, values = flat.flatten() if pa.types.is_struct(flat.type) else (flat, ())
        return cls.make(offsets - offsets[0], columns, values)

    @classmethod
    def of_matrix(cls, matrix: Any) -> "Rows":
        matrix = matrix.tocsr().sorted_indices()
        return cls.make(matrix.indptr, matrix.indices, matrix.data)

    def matrix(self, width: int) -> Any:
        from scipy.sparse import csr_array

        return csr_array((self.values, self.columns, self.offsets), (self.size, width))

    def lists(self) -> pa.Array:
        entries = pa.StructArray.from_arrays([self.columns, self.values], ["feature", "weight"])
        return pa.LargeListArray.from_arrays(self.offsets, entries)

    @property
    def size(self) -> int:
        return len(self.offsets) - 1

    @property
    def counts(self) -> np.ndarray:
        return np.diff(self.offsets)

    @property
    def owners(self) -> np.ndarray:
        return np.repeat(np.arange(self.size, dtype=np.int32), self.counts)

    def sums(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.owners, values, self.size)

    def holding(self, values: np.ndarray, columns: np.ndarray | None = None) -> "Rows":
        return Rows.make(self.offsets, self.columns if columns is None else columns, values)

    def where(self, keep: np.ndarray) -> "Rows":
        offsets = code_offsets(self.owners[keep], self.size)
        return Rows.make(offsets, self.columns[keep], self.values[keep])

    def norms(self) -> np.ndarray:
        """Each row's length, or 1 if that is 0."""
        norms = np.sqrt(self.sums(np.square(self.values, dtype=float)))
        return norms + (norms == 0)

    def normalised(self) -> "Rows":
        return self.holding(self.values / self.norms()[self.owners])


def vector_lists(matrix: np.ndarray) -> pa.Array:
    """Lists of any one length, even 0, which a column of fixed-size lists cannot have."""
    values = np.ascontiguousarray(matrix, np.float32).ravel()
    return pa.LargeListArray.from_arrays(offsets_of(np.full(len(matrix), matrix.shape[1])), values)


def vectors_of(column: pa.Array | pa.ChunkedArray, rank: int) -> np.ndarray:
    return whole(column).flatten().to_numpy().reshape(len(column), rank)


def draws(ids: pa.ChunkedArray, width: int, seed: int, spread: float = 1) -> np.ndarray:
    """Even draws around 0 with this standard deviation, from each id and the seed alone."""
    bits = keys_of(whole(ids), seed)[:, None] + np.arange(width, dtype=np.uint64) * GOLDEN
    return (mix64(bits).view(np.int64) * (2.0**-63 * 3**0.5 * spread)).astype(np.float32)


@kernel
def holds(rows: Rows, row: int, column: int) -> bool:
    low, high = rows.offsets[row], rows.offsets[row + 1]
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if rows.columns[middle] < column else (low, middle)
    return low < rows.offsets[row + 1] and rows.columns[low] == column
