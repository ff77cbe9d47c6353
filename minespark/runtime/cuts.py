"""Stretches of bytes to leave out of texts."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from minespark.runtime.arrays import binaries, byte_buffers, offsets_of, runs_of, whole


class Cuts(NamedTuple):
    """Row `rows[i]` loses its bytes from `starts[i]` up to `ends[i]`. Sorted, and disjoint."""

    rows: np.ndarray
    starts: np.ndarray
    ends: np.ndarray

    def among(self, rows: np.ndarray) -> "Cuts":
        """The cuts in these sorted rows, which are then numbered from 0."""
        low, high = np.searchsorted(self.rows, [rows[0], rows[-1] + 1]) if len(rows) else (0, 0)
        own, starts, ends = (part[low:high] for part in self)
        at = np.searchsorted(rows, own)
        found = rows[at] == own
        return Cuts(at[found], starts[found], ends[found])

    def by_row(self) -> Iterator[tuple[int, "Cuts"]]:
        """Each row that has cuts, and those as cuts of a lone text."""
        for a, b in runs_of(self.rows):
            yield int(self.rows[a]), Cuts(0 * self.rows[a:b], self.starts[a:b], self.ends[a:b])

    def of_text(self, text: bytes) -> bytes:
        return bytes(without(pa.array([text], pa.large_binary()), self)[0].as_py())


NO_CUTS = Cuts(*np.empty((3, 0), np.int64))


def without(texts: pa.Array | pa.ChunkedArray, cuts: Cuts) -> pa.Array:
    """What is left of each text, as bytes."""
    texts = whole(texts)
    data, offsets = byte_buffers(texts)
    bounds = offsets[cuts.rows, None] + np.column_stack([cuts.starts, cuts.ends])
    pieces = binaries(data, np.concatenate([offsets[:1], bounds.ravel(), offsets[-1:]]))
    left, _ = byte_buffers(pieces.take(np.arange(0, len(pieces), 2)))
    lost = np.bincount(cuts.rows, cuts.ends - cuts.starts, len(texts)).astype(np.int64)
    valid = texts.is_valid().buffers()[1] if texts.null_count else None
    ends = offsets_of(np.diff(offsets) - lost)
    return binaries(left, ends, valid)
