"""Groups of rows, by any columns. As in SQL, nulls are a group."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from minespark.jit import kernel
from minespark.runtime.arrays import frozen, whole
from minespark.runtime.ids import normalize_ids
from minespark.runtime.keys import GOLDEN, code_offsets, encode, partition_of
from minespark.runtime.routing import Router
from minespark.runtime.values import Faults, plain_integers
from minespark.sketches.sketch import Prepared
from minespark.sketches.values import item_values, keys_of, without_points


def key_names(count: int) -> list[str]:
    """Inside a job, the columns of a group's key are numbered, so that no name can clash."""
    return [str(number) for number in range(count)]


def key_values(values: pa.Array, typed: bool) -> tuple[pa.Array, Faults]:
    if pa.types.is_nested(values.type):
        raise TypeError(f"holds {values.type}, which cannot be grouped by")
    if typed:
        return pc.add(values, pa.scalar(0, values.type)) if _is_float(values) else values, {}
    if not (numbers := plain_integers(values)).null_count:
        return numbers, {}
    texts = normalize_ids(without_points(values))
    texts = pc.if_else(pc.equal(texts, ""), None, texts)
    numbers = plain_integers(texts)
    return numbers if numbers.null_count == texts.null_count else texts, {}


def _is_float(values: pa.Array) -> bool:
    """Adding 0 to such values makes -0 and 0 one group."""
    return values.type in (pa.float32(), pa.float64())


def _codes(column: pa.Array) -> np.ndarray:
    if pa.types.is_integer(column.type) and not column.null_count:
        return column.to_numpy()
    if column.type == pa.null():
        return np.zeros(len(column), np.int64)
    return column.dictionary_encode("encode").indices.to_numpy()


def number_groups(rows: pa.Table, names: Sequence[str]) -> tuple[np.ndarray, pa.Table]:
    """Each row's group, numbered as they first appear, and a row of keys for each group."""
    if not names:
        return np.zeros(len(rows), np.int64), rows.select([]).slice(0, 1)
    keys = rows.select(names).combine_chunks()
    codes, firsts = encode(*(_codes(whole(column)) for column in keys.columns))
    return codes, keys.take(firsts)


def pick(keys: pa.Table, rows: Sequence[int] | np.ndarray) -> dict[str, pa.ChunkedArray]:
    at = np.asarray(rows, np.int64)
    return {name: keys[name].take(at) for name in keys.column_names}


@dataclass(frozen=True)
class Sorted:
    """Prepared rows, with each group's together."""

    rows: Prepared
    offsets: np.ndarray

    @classmethod
    def of(cls, prepared: Prepared, codes: np.ndarray, groups: int) -> "Sorted":
        if groups == 1:
            return cls(prepared, np.array([0, len(codes)]))
        offsets, rows = code_offsets(codes, groups), {}
        for name, values in prepared.items():
            if isinstance(values, np.ndarray):
                rows[name] = _dealt(frozen(values), codes, offsets)
            else:  # few of a column's items are ever read, so they stay where they are
                order = _dealt(frozen(np.arange(len(codes))), codes, offsets)
                rows[name] = pa.DictionaryArray.from_arrays(order, values, safe=False)
        return cls(rows, offsets)

    @property
    def sizes(self) -> np.ndarray:
        return np.diff(self.offsets)

    def __getitem__(self, group: int) -> Prepared:
        start, end = self.offsets[group : group + 2].tolist()
        return {name: values[start:end] for name, values in self.rows.items()}


@kernel
def _dealt(values: np.ndarray, codes: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    dealt, free = np.empty(len(values), values.dtype), offsets.astype(np.uint64)
    for i in range(len(values)):
        code = np.uint64(codes[i])
        dealt[free[code]] = values[i]
        free[code] += np.uint64(1)
    return dealt


@dataclass(frozen=True)
class ByGroup(Router):
    names: Sequence[str]
    partitions: int

    def route(self, rows: pa.Table) -> np.ndarray:
        mixed = np.zeros(len(rows), np.uint64)
        for name in self.names:
            values, _ = item_values(whole(rows[name]), True)
            mixed = mixed * GOLDEN + keys_of(values, 0)
        return partition_of(mixed, self.partitions)
