"""Binary matrices: numpy's `.npy`, and TEXMEX's `.fvecs`. Each is one column, `features`."""

import re
from abc import abstractmethod
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.lib import format as npy

from minespark.runtime.arrays import matrix_column
from minespark.runtime.formats.reader import BATCH_BYTES, DataFile, Reader
from minespark.runtime.options import JobOptions
from minespark.runtime.values import Faults

VECS = {"f": "<f4", "i": "<i4", "b": "u1"}  # by the extension's first letter


class Shape(NamedTuple):
    start: int  # of the first row
    rows: int
    row: np.dtype[Any]
    by_column: bool = False


class _MatrixReader(Reader[np.ndarray]):
    @classmethod
    def splittable(cls, file: DataFile, options: JobOptions) -> bool:
        return True

    @abstractmethod
    def _read_shape(self, file: Any) -> Shape: ...

    @cached_property
    def _shape(self) -> Shape:
        if self.file.compression:
            raise self.error("a binary matrix is read in place. Decompress it first.")
        with self.file.place.open() as file:
            return self._read_shape(file)

    def names(self) -> list[str] | None:
        return ["features"] if self.file.size and self._shape.rows else None

    def batches(self, names: list[str] | None) -> Iterator[np.ndarray]:
        if not self.names():
            return
        start, rows, row, by_column = self._shape
        first, last = (rows * at // self.file.size for at in (self.split.start, self.split.end))
        step = max(1, BATCH_BYTES // row.itemsize)
        with self.file.place.open() as file:
            for self._row in range(first, last, step):
                count = min(step, last - self._row)
                self.consumed += count * row.itemsize
                if by_column:
                    size = row.base.itemsize
                    places = start + size * (self._row + rows * np.arange(row.shape[0]))
                    strips = [file.read_at(count * size, at) for at in places.tolist()]
                    yield np.frombuffer(b"".join(strips), row.base).reshape(-1, count).T
                else:
                    file.seek(start + self._row * row.itemsize)
                    yield np.frombuffer(file.read_buffer(count * row.itemsize), row)

    def parse(self, batch: np.ndarray, names: list[str]) -> tuple[list[pa.Array], Faults]:
        return [matrix_column(batch.astype(batch.dtype.newbyteorder("="), copy=False))], {}

    def take(self, batch: np.ndarray, positions: np.ndarray) -> np.ndarray:
        return batch[positions]

    def locate(self, batch: np.ndarray, position: int) -> str:
        return f"{self.file}, row {self._row + position + 1}"

    def places(self, batch: np.ndarray) -> np.ndarray:
        return self._row + np.arange(len(batch))


class NpyReader(_MatrixReader):
    def _read_shape(self, file: Any) -> Shape:
        try:
            old = npy.read_magic(file) == (1, 0)
            read = npy.read_array_header_1_0 if old else npy.read_array_header_2_0
            shape, by_column, kind = read(file)
        except ValueError as error:
            raise self.error(f"it is not a .npy file: {error}") from None
        if (
            kind.kind not in "biuf"
            or kind.itemsize > 8
            or len(shape) not in (1, 2)
            or 0 in shape[1:]
        ):
            raise self.error(f"it holds {kind} in the shape {shape}, not rows of numbers.")
        row = np.dtype((kind, shape[1:] or (1,)))
        if file.tell() + shape[0] * row.itemsize != self.file.size:
            raise self.error(f"its size does not fit its shape {shape}. It may be cut short.")
        return Shape(file.tell(), shape[0], row, by_column)


class VecsReader(_MatrixReader):
    """Each row is its length as an int32, and then its values."""

    def _read_shape(self, file: Any) -> Shape:
        kind = np.dtype(VECS[re.findall(r"\.([fib])vecs", self.file.place.name.lower())[-1]])
        width = int.from_bytes(file.read(4), "little")
        size = 4 + width * kind.itemsize
        if not (width and size <= min(self.file.size, 1 << 30)):
            raise self.error(f"row 1 claims {width:,} values, which the file cannot hold.")
        row = np.dtype([("width", "<i4"), ("values", kind, (width,))])
        return Shape(0, self.file.size // size, row)

    def batches(self, names: list[str] | None) -> Iterator[np.ndarray]:
        # After a row of another length no row can be found, so none can be skipped.
        for batch in super().batches(names):
            width = batch["values"].shape[1]
            for at in np.flatnonzero(batch["width"] != width)[:1].tolist():
                found = f"{batch['width'][at]:,} values, where the first has {width:,}"
                raise self.error(f"row {self._row + at + 1} has {found}.")
            yield batch["values"]
        if self.split.end == self.file.size > 0 and self.file.size % self._shape.row.itemsize:
            raise self.error(f"row {self._shape.rows + 1} is cut short.")
