"""Every pair of items that share a bucket, brought together with their features."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from minespark.jit import kernel
from minespark.runtime.arrays import array, table, taken
from minespark.runtime.blocks import Blocks, Input
from minespark.runtime.keyed import look_up
from minespark.runtime.keys import order_by_code, partition_of
from minespark.runtime.routing import AsDealt, dealt
from minespark.runtime.stages import Step
from minespark.runtime.stored import Everywhere
from minespark.runtime.task import Task, unchanged
from minespark.similarity.families import Scheme
from minespark.similarity.items import ITEM, Items

WORKING_BYTES = 24  # a task's memory for each membership, or each pair
SIGNED_ROWS, SENT_AT_ONCE, FETCHED_BYTES = 512, 1 << 21, 32 << 20
HALF = np.uint64(32)


def bucket_pairs(
    items: Items,
    scheme: Scheme,
    read: Callable[[pa.ChunkedArray], Any],
    expected: float,
    across: bool,
    crowd: int = 1 << 62,
) -> Blocks:
    """Rows of `pair`: two items' numbers, 32 bits each. A pair comes once for each shared bucket.

    `read` gives a column's items. About `expected` pairs come. With `across`, only those of the
    first input with the second. In a bucket of more than `crowd`, a member meets only the next.

    Cost: a shuffle of 8 bytes for each item and band, and one of 8 bytes for each pair.
    """
    run, rows = items.run, items.rows
    bits = max(1, (rows.rows - 1).bit_length())
    buckets = run.partitions(rows.rows * scheme.bands * WORKING_BYTES)
    signing = (
        rows.split(max(rows.partitions, min(buckets, run.cores))).select("features").numbered(ITEM)
    )
    members = run.step(partial(_members, scheme, read, bits, buckets), signing).exchange(
        "bucket", AsDealt(buckets)
    )
    # Without files to map, a task is sent the features of its pairs' items.
    fetched = 0 if run.maps_files or rows.nbytes < run.task_bytes else 2 * rows.nbytes / rows.rows
    count = run.partitions(expected * (WORKING_BYTES + fetched) + min(rows.nbytes, run.task_bytes))
    cut = items.sides[0].end if across else 0
    pairs = run.step(partial(_pairs, bits, cut, crowd, count), members).exchange(
        "pair", AsDealt(count)
    )
    run.free(members)
    return pairs


def _dealt(name: str, values: np.ndarray, partitions: np.ndarray, count: int) -> pa.Table:
    order, offsets = order_by_code(partitions, count)
    return dealt(offsets, **{name: values.take(order)})


def _members(
    scheme: Scheme, read: Any, bits: int, count: int, _: Task, rows: pa.Table
) -> Iterator[pa.Table]:
    """A member is its item's number under the high bits of its key."""
    step, low = max(1, SENT_AT_ONCE // scheme.bands), np.uint64(bits)
    for start in range(0, max(1, len(rows)), step):
        some = rows[start : start + step]
        parts = (some["features"][at : at + SIGNED_ROWS] for at in range(0, len(some), SIGNED_ROWS))
        keys = np.concatenate(
            [np.empty((0, scheme.bands), np.uint64), *map(scheme.keys, map(read, parts))]
        )
        members = (keys >> low << low | array(some, ITEM).astype(np.uint64)[:, None]).ravel()
        keys = keys.ravel()
        if not keys.all():
            members, keys = members[keys != 0], keys[keys != 0]
        yield _dealt("member", members, partition_of(keys, count), count)


def _pairs(
    bits: int, cut: int, crowd: int, count: int, _: Task, rows: pa.Table
) -> Iterator[pa.Table]:
    members, at = np.sort(array(rows, "member")), 0
    while True:
        pairs, at = _within_buckets(members, np.uint64(bits), cut, crowd, at)
        yield _dealt("pair", pairs, partition_of(pairs >> HALF, count), count)
        if at >= len(members):
            return


@kernel
def _within_buckets(
    members: np.ndarray, bits: Any, cut: int, crowd: int, at: int
) -> tuple[np.ndarray, int]:
    """The pairs of the sorted members from `at` with later ones, until they are many."""
    pairs, count, mask = (
        np.empty(SENT_AT_ONCE + len(members), np.uint64),
        0,
        (np.uint64(1) << bits) - np.uint64(1),
    )
    start = end = second = at
    while at < len(members) and count < SENT_AT_ONCE:
        if at >= end:  # a bucket begins, or is taken up again
            start, end = at, at + 1
            while start and members[start - 1] >> bits == members[at] >> bits:
                start -= 1
            while end < len(members) and members[end] >> bits == members[at] >> bits:
                end += 1
            second = start
            while second < end and np.int64(members[second] & mask) < cut:
                second += 1
        if not cut or at < second:
            own = members[at] & mask
            for other in range(
                max(at + 1, second), end if end - start <= crowd else min(end, at + 2)
            ):
                pairs[count] = own << HALF | members[other] & mask
                count += own != members[other] & mask
        at += 1
    return pairs[:count], at


class Met(NamedTuple):
    """Pairs of `left` row `i` and `right` row `j`. Both tables have `item`."""

    left: pa.Table
    right: pa.Table
    i: np.ndarray
    j: np.ndarray


def meeting(items: Items, pairs: Blocks, work: Callable[[Task, Iterator[Met]], Any]) -> Step:
    """`work` gets each distinct pair once, in at least one batch. The notes count `candidates`.

    Cost: on a cluster, a shuffle of each task's items. On one machine, tasks map them.
    """
    run, rows = items.run, items.rows
    held: Input = Everywhere(rows, pairs.partitions)
    if not run.maps_files:
        every = run.step(unchanged, rows.numbered(ITEM))
        held = look_up(run.step(_ends, pairs), "items", every, rows.router(ITEM))
    step = max(1, FETCHED_BYTES * rows.rows // max(1, rows.nbytes))
    return run.step(partial(_meet, work, step), pairs, held)


def _halves(pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return (pairs >> HALF).view(np.int64), (pairs & np.uint64(2**32 - 1)).view(np.int64)


def _ends(_: Task, rows: pa.Table) -> pa.Table:
    return table(item=np.concatenate(_halves(array(rows, "pair"))))


def _meet(work: Any, step: int, task: Task, rows: pa.Table, held: pa.Table) -> Any:
    pairs = np.sort(array(rows, "pair"))
    pairs = pairs[np.diff(pairs, prepend=np.uint64(0)) > 0]
    task.notes["candidates"] = len(pairs)
    held = held.sort_by(ITEM) if ITEM in held.column_names else held

    def fetch(numbers: np.ndarray) -> tuple[pa.Table, np.ndarray]:
        wanted, places = np.unique(numbers, return_inverse=True)
        if ITEM in held.column_names:
            return taken(held, np.searchsorted(array(held, ITEM), wanted)), places
        return taken(held, wanted).append_column(ITEM, [wanted]), places

    def batches() -> Iterator[Met]:
        for start in range(0, max(1, len(pairs)), step):
            (left, i), (right, j) = map(fetch, _halves(pairs[start : start + step]))
            yield Met(left, right, i, j)

    return work(task, batches())
