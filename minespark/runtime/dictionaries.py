"""Codes for millions of ids at once, several times faster than Arrow's `dictionary_encode`."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy import uint64 as u64

from minespark.jit import kernel
from minespark.runtime.arrays import byte_buffers, frozen, offsets_of, whole
from minespark.runtime.ids import normalize_ids
from minespark.runtime.keys import GOLDEN, empty_slots, index_of, partition_of, slot_of
from minespark.runtime.routing import Router

BUCKETING = np.uint64(0xC2B2AE3D27D4EB4F)
BUCKET_BITS = 5
BUCKETS = 1 << BUCKET_BITS


def dictionary_of(values: pa.ChunkedArray) -> tuple[np.ndarray, pa.Array]:
    """Each value's 32-bit code, and the distinct values: int64, uint64, text or bytes, no nulls."""
    if pa.types.is_integer(values.type):
        codes, known = _dictionary([frozen(piece.to_numpy()).view(u64) for piece in values.chunks])
        return codes, pa.array(known.view(str(values.type)))
    codes, known = _dictionary([frozen(_hashes(*byte_buffers(piece))) for piece in values.chunks])
    starts = offsets_of(np.array([len(piece) for piece in values.chunks]))
    firsts = _renumber(codes, len(known))
    rows = np.split(firsts, np.searchsorted(firsts, starts[1:-1]))
    pieces = list(zip(values.chunks, starts, rows, strict=False))
    distinct = whole(pa.chunked_array([p.take(at - start) for p, start, at in pieces], values.type))
    spelled = (pc.equal(p, distinct.take(codes[start : start + len(p)])) for p, start, _ in pieces)
    if all(same.false_count == 0 for same in spelled):
        return codes, distinct
    coded = whole(values.dictionary_encode())  # two texts had one hash
    return coded.indices.to_numpy().view(np.uint32), coded.dictionary


def with_codes(_: object, ids: pa.Table) -> pa.Table:
    """The work of a step that sends a dictionary's ids away, each with its code."""
    return ids.append_column("code", [np.arange(len(ids), dtype=np.uint32)])


def in_order(ids: pa.ChunkedArray) -> tuple[np.ndarray, pa.Array]:
    """Each id's place among the distinct ones, and those, sorted."""
    if not len(ids):
        return np.empty(0, np.int32), whole(ids)
    codes, distinct = dictionary_of(ids)
    order = pc.sort_indices(distinct).to_numpy()
    places = np.empty(len(order), np.int32)
    places[order] = np.arange(len(order))
    return places.take(codes), distinct.take(order)


@dataclass(frozen=True)
class ById(Router):
    """Partition rows by integer or string id. Spellings with one normal form share a partition."""

    column: str
    partitions: int

    def route(self, rows: pa.Table) -> np.ndarray:
        ids = normalize_ids(whole(rows[self.column]))
        keys = ids.to_numpy() if pa.types.is_integer(ids.type) else _hashes(*byte_buffers(ids))
        return partition_of(keys, self.partitions)


@kernel
def _hashes(data: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    hashes = np.empty(len(offsets) - 1, np.uint64)
    for row in range(len(hashes)):
        at, end = u64(offsets[row]), u64(offsets[row + 1])
        state = (end - at) * GOLDEN
        while at < end:
            word = u64(0)
            if end - at >= 8:
                for i in range(8):  # one load, once compiled
                    word |= u64(data[at + u64(i)]) << u64(8 * i)
            else:
                for byte in data[at:end]:
                    word = word << u64(8) | u64(byte)
            state = (state ^ word) * BUCKETING
            state = (state ^ (state >> u64(32))) * GOLDEN
            state ^= state >> u64(29)
            at += u64(8)
        hashes[row] = state
    return hashes


@kernel
def _renumber(codes: np.ndarray, count: int) -> np.ndarray:
    """Put codes in order of appearance, which gathers frequent ones. Return their first rows."""
    new, firsts = np.zeros(count, np.uint32), np.empty(count, np.int64)
    seen = 0
    for row in range(len(codes)):
        if not new[codes[row]]:
            firsts[seen] = row
            seen += 1
            new[codes[row]] = seen
        codes[row] = new[codes[row]] - 1
    return firsts


def _dictionary(pieces: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Keys are first dealt into buckets whose tables fit the cache, which is twice as fast."""
    sizes = np.zeros(BUCKETS, np.int64)
    for keys in pieces:
        _count_buckets(keys, sizes)
    offsets = offsets_of(sizes).astype(np.uint64)
    dealt, free = np.empty(offsets[-1], np.uint64), offsets.copy()
    for keys in pieces:
        _deal(keys, free, dealt)
    found = np.empty(len(dealt), np.uint32)
    known = dealt[: _code_buckets(dealt, offsets, found)].copy()
    codes, start = dealt.view(np.uint32)[: len(found)], 0  # memory that is already paged in
    for keys in pieces:
        _undeal(keys, offsets, found, codes[start:])
        start += len(keys)
    return codes, known


@kernel
def _count_buckets(keys: np.ndarray, sizes: np.ndarray) -> None:
    for key in keys:
        sizes[_bucket(key)] += 1


@kernel
def _deal(keys: np.ndarray, free: np.ndarray, dealt: np.ndarray) -> None:
    for key in keys:
        bucket = _bucket(key)
        dealt[free[bucket]] = key
        free[bucket] += u64(1)


@kernel
def _undeal(keys: np.ndarray, free: np.ndarray, found: np.ndarray, codes: np.ndarray) -> None:
    for i in range(len(keys)):
        bucket = _bucket(keys[i])
        codes[i] = found[free[bucket]]
        free[bucket] += u64(1)


@kernel
def _code_buckets(dealt: np.ndarray, offsets: np.ndarray, found: np.ndarray) -> int:
    """Number the keys, and count the distinct ones, which overwrite those that have been read."""
    count = u64(0)
    slots, shift = empty_slots(0)
    for bucket in range(BUCKETS):
        slots[:], first = 0, count
        known = dealt[first:]
        for i in range(offsets[bucket], offsets[bucket + 1]):
            key = dealt[i]
            slot = slot_of(slots, shift, known, key)
            if slots[slot]:
                found[i] = first + slots[slot] - u64(1)
                continue
            dealt[count], found[i] = key, count
            count += u64(1)
            slots[slot] = count - first
            if 6 * (count - first) > len(slots):
                slots, shift = index_of(known[: count - first], 2)
    return int(count)


@kernel
def _bucket(key: Any) -> Any:
    return ((key ^ (key >> u64(29))) * BUCKETING) >> u64(64 - BUCKET_BITS)
