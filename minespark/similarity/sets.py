"""Sets of 64-bit hashes, and their exact Jaccard similarity."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy import uint64 as u64

from minespark.hashing.mix import mix64
from minespark.hashing.rule import Tables, TextRule, tables
from minespark.hashing.shingles import scratch, shingle, tokenise
from minespark.jit import kernel
from minespark.runtime.arrays import frozen, whole
from minespark.runtime.keys import empty_slots, slot_of


class Sets(NamedTuple):
    """Set `i` is `values[offsets[i]:offsets[i + 1]]`, without repeats and in no order."""

    values: np.ndarray
    offsets: np.ndarray

    @classmethod
    def of(cls, column: pa.Array | pa.ChunkedArray) -> "Sets":
        lists = whole(column)
        offsets = lists.offsets.to_numpy() if len(lists) else np.zeros(1, np.int64)
        return cls(frozen(lists.flatten().to_numpy()), frozen(offsets - offsets[0]))

    def column(self) -> pa.Array:
        return pa.LargeListArray.from_arrays(self.offsets, self.values)

    @property
    def size(self) -> int:
        return len(self.offsets) - 1

    def part(self, start: int, end: int) -> "Sets":
        offsets = self.offsets[start : end + 1]
        return Sets(self.values[offsets[0] : offsets[-1]], frozen(offsets - offsets[0]))

    def take(self, indices: np.ndarray) -> "Sets":
        return Sets.of(self.column().take(indices))

    def sums(self) -> np.ndarray:
        """A hash of each set that is not empty."""
        return mix64(np.add.reduceat(np.append(self.values, u64(0)), self.offsets[:-1]))

    def followed_by(self, other: "Sets") -> "Sets":
        offsets = np.append(self.offsets, other.offsets[1:] + len(self.values))
        return Sets(frozen(np.append(self.values, other.values)), frozen(offsets))


def shingle_sets(
    data: np.ndarray, offsets: np.ndarray, rule: TextRule, whole_if_short: bool = False
) -> Sets:
    """A text with fewer tokens than a shingle has none, or else is one shingle."""
    return Sets(
        *map(frozen, _shingle_sets(data, offsets, tables(rule), rule.ngram, whole_if_short))
    )


def distinct_sets(values: np.ndarray, offsets: np.ndarray) -> Sets:
    return Sets(*map(frozen, _distinct_sets(frozen(values), frozen(offsets))))


@kernel
def _add_distinct(items: np.ndarray, seen: np.ndarray) -> int:
    """Copy each item once, and count them."""
    slots, shift = empty_slots(len(items))
    count = u64(0)
    for value in items:
        slot = slot_of(slots, shift, seen, value)
        if not slots[slot]:
            seen[count] = value
            count += u64(1)
            slots[slot] = count
    return int(np.int64(count))


@kernel
def _distinct_sets(items: np.ndarray, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    values, ends = np.empty(len(items), np.uint64), np.zeros(len(offsets), np.int64)
    for at in range(len(offsets) - 1):
        ends[at + 1] = ends[at] + _add_distinct(
            items[offsets[at] : offsets[at + 1]], values[ends[at] :]
        )
    return values[: ends[-1]], ends


@kernel
def _shingle_sets(
    data: np.ndarray, offsets: np.ndarray, tables: Tables, ngram: int, whole_if_short: bool
) -> tuple[np.ndarray, np.ndarray]:
    values = np.empty(offsets[-1] - offsets[0], np.uint64)  # pages are only used when written
    ends, room = np.zeros(len(offsets), np.int64), scratch(offsets)
    for doc in range(len(offsets) - 1):
        text = data[offsets[doc] : offsets[doc + 1]]
        shingles = shingle(text, tables, ngram, room)
        if whole_if_short and not len(shingles):
            shingles = shingle(text, tables, max(1, len(tokenise(text, tables, room))), room)
        ends[doc + 1] = ends[doc] + _add_distinct(shingles, values[ends[doc] :])
    return values[: ends[-1]], ends


@kernel
def most_apart(size: int, other_size: int, threshold: float) -> int:
    """No two sets this large that differ in more items reach the threshold. It errs upwards."""
    return int((size + other_size) * (1 - threshold) / (1 + threshold)) + 1


@kernel
def jaccard(
    indexed: np.ndarray, slots: np.ndarray, shift: Any, other: np.ndarray, threshold: float
) -> float:
    """The similarity of two sets, or 0 as soon as it is sure to be under the threshold."""
    spare = (most_apart(len(indexed), len(other), threshold) + len(other) - len(indexed)) // 2
    absent = 0
    for value in other:
        if not slots[slot_of(slots, shift, indexed, value)]:
            absent += 1
            if absent > spare:
                return 0.0
    return (len(other) - absent) / (len(indexed) + absent)
