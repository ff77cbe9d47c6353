"""A table of items, which a task reads from shared storage a part at a time."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from minespark.runtime.arrays import whole
from minespark.runtime.ids import find_ids
from minespark.runtime.stored import Stored
from minespark.runtime.task import Arrivals
from minespark.runtime.values import common_id_type

NUMBER = "number"


@dataclass(frozen=True)
class Catalogue:
    rows: Stored

    @classmethod
    def of(cls, rows: Stored, budget: int) -> "Catalogue":
        parts = rows.split(max(1, math.ceil(rows.nbytes / budget)))
        return cls(replace(parts, notes=[]).numbered(NUMBER))

    def parts(self, *columns: str) -> Iterator[pa.Table]:
        """With each row's `number`."""
        read = self.rows.select(*columns).opener()
        return (read(index, Arrivals(iter(()))) for index in range(self.rows.partitions))

    def take(self, numbers: np.ndarray, *columns: str) -> pa.Table:
        """The rows with these numbers, which are sorted."""
        shares = np.split(numbers, np.searchsorted(numbers, self.rows.bounds[1:-1]))
        parts = zip(self.parts(*columns), shares, self.rows.bounds, strict=False)
        return pa.concat_tables(part.take(share - first) for part, share, first in parts)

    def find(self, ids: pa.ChunkedArray) -> np.ndarray:
        """The number of each id, or -1."""
        numbers = np.full(len(ids), -1)
        for part, first in zip(self.parts("id"), self.rows.bounds, strict=False):
            places = places_of(ids, part["id"])
            numbers[places >= 0] = first + places[places >= 0]
        return numbers

    def ids(self, numbers: np.ndarray) -> pa.Array:
        wanted, places = np.unique(numbers, return_inverse=True)
        return whole(self.take(wanted, "id")["id"]).take(places)


def places_of(ids: pa.ChunkedArray, known: pa.ChunkedArray) -> np.ndarray:
    """The place of each id among the known, or -1."""
    kind = common_id_type({each.type for each in (ids, known) if len(each)})
    if not len(ids) or not len(known):
        return np.full(len(ids), -1)
    found = find_ids(ids.cast(kind), known.cast(kind))
    return found.fill_null(-1).to_numpy().astype(np.int64)
