"""Routers: which partition of an exchange each row goes to."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from minespark.runtime.arrays import array, gathered
from minespark.runtime.keys import order_by_code, partition_of

BLOCK_BYTES = 8 << 20
MOST_GATHERED = 32 << 20  # before rows are routed; each block costs about 0.1 ms on its way

Dealt = tuple[pa.Table, np.ndarray]  # rows in the order of their partitions, and each one's offset


class Dealer(ABC):
    partitions: int

    @abstractmethod
    def deal(self, tables: Iterator[pa.Table]) -> Iterator[Dealt]: ...

    def loads(self, rows: pa.Table, sizes: np.ndarray) -> np.ndarray:
        """How many of the rows each reducer gets. By default, a reducer is a task."""
        return sizes


def dealt(offsets: np.ndarray, **columns: np.ndarray | pa.Array) -> pa.Table:
    """Rows for `AsDealt`: partition `i` gets those from `offsets[i]` up to `offsets[i + 1]`."""
    return pa.table(columns, metadata={"offsets": offsets.astype(np.int64).tobytes()})


@dataclass(frozen=True)
class AsDealt(Dealer):
    """For work that yields its rows already in order, which then need no key and no sorting."""

    partitions: int

    def deal(self, tables: Iterator[pa.Table]) -> Iterator[Dealt]:
        for rows in tables:
            offsets = np.frombuffer(rows.schema.metadata[b"offsets"], np.int64)
            yield rows.replace_schema_metadata(), offsets


class Router(Dealer):
    """Deals each row by what it holds."""

    @abstractmethod
    def route(self, rows: pa.Table) -> np.ndarray: ...

    def deal(self, tables: Iterator[pa.Table]) -> Iterator[Dealt]:
        for rows in gathered(tables, min(MOST_GATHERED, BLOCK_BYTES * self.partitions)):
            if self.partitions == 1:
                yield rows, np.array([0, len(rows)])
            else:
                rows = rows.combine_chunks()
                order, offsets = order_by_code(self.route(rows), self.partitions)
                yield pc.take(rows, order, boundscheck=False), offsets


@dataclass(frozen=True)
class ByColumn(Router):
    """Rows go to the partition that a column names."""

    column: str
    partitions: int

    def route(self, rows: pa.Table) -> np.ndarray:
        return self._partition(array(rows, self.column))

    def on(self, column: str) -> Self:
        """The same placement, for rows that hold the value under another name."""
        return replace(self, column=column)

    def _partition(self, values: np.ndarray) -> np.ndarray:
        return values.astype(np.int64)


class ByKey(ByColumn):
    """Rows with equal keys meet."""

    def _partition(self, values: np.ndarray) -> np.ndarray:
        return partition_of(values, self.partitions)


@dataclass(frozen=True)
class ByRange(ByColumn):
    """Each partition takes the values from its start up to the next one's."""

    starts: np.ndarray

    def _partition(self, values: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.starts, values, "right") - 1
