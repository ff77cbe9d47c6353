"""Questions about keys, answered to the partition that asked.

Each partition asks once about a key however many of its rows hold it, so a reducer receives at most
one row from each partition for a key, even a key that a billion rows share.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa

from minespark.runtime.arrays import array, arrays, table
from minespark.runtime.blocks import SENDER, Blocks, Input
from minespark.runtime.keys import distinct, encode, find, least_and_total, order_by_code
from minespark.runtime.routing import ByColumn, ByKey
from minespark.runtime.stages import Step
from minespark.runtime.task import Task, Work, rows_in_block, tables_of

WORKING_BYTES = 64  # a reducer's memory for each row: its copies, codes and slots


def shared_keys(pairs: Step, name: str, rows: int, key: tuple[str, ...] = ("key",)) -> Blocks:
    """For each key that occurs more than once, find its smallest value and how often it occurs.

    `pairs` yields about `rows` rows in all, of the key columns and `value`. Each partition that
    held such a key gets a row of the key, the smallest `value`, and `count` (at most 255).

    Cost: two shuffles, of each partition's distinct keys and of the answers.
    """
    run = pairs.run
    router = ByKey(key[0], run.partitions(rows * WORKING_BYTES))
    asked = pairs.then(partial(_combine, key)).exchange(f"group {name}", router)
    answers = run.step(partial(_answer_shared, key), asked.with_sender())
    result = answers.exchange(f"report shared {name}", ByColumn(SENDER, pairs.partitions))
    run.free(asked)
    return result


def _combine(key: tuple[str, ...], pairs: pa.Table) -> pa.Table:
    *keys, values = arrays(pairs, *key, "value")
    codes, firsts = encode(*keys)
    smallest, counts = least_and_total(codes, len(firsts), values, np.ones(len(codes), np.uint8))
    named = {name: column.take(firsts) for name, column in zip(key, keys, strict=True)}
    return table(**named, value=smallest, count=counts)


def _answer_shared(key: tuple[str, ...], _: Task, asked: pa.Table) -> pa.Table:
    *keys, values, counts, senders = arrays(asked, *key, "value", "count", SENDER)
    codes, firsts = encode(*keys)
    smallest, totals = least_and_total(codes, len(firsts), values, counts)
    shared = np.flatnonzero(totals.take(codes) > 1)
    codes = codes.take(shared)
    named = {name: column.take(shared) for name, column in zip(key, keys, strict=True)}
    return table(
        **named, value=smallest.take(codes), count=totals.take(codes), sender=senders.take(shared)
    )


def smallest_of(pairs: pa.Table, shared: pa.Table, key: tuple[str, ...]) -> np.ndarray:
    """For each of a partition's pairs, its key's smallest value, given `shared_keys`' answer."""
    both = pa.concat_tables(rows.select([*key, "value"]) for rows in (shared, pairs))
    *keys, values = arrays(both, *key, "value")
    codes, firsts = encode(*keys)  # a shared key appears first beside its smallest value
    return values.take(firsts).take(codes[len(shared) :])


def look_up(keys: Step, name: str, rows: Step, router: ByColumn) -> Blocks:
    """Bring each partition the rows whose key it lists.

    `keys` yields a column named as the router's. `rows` returns one table for each partition,
    already placed as the router would place it; several rows may have one key.

    Cost: two shuffles, of each partition's distinct keys and of the rows found.
    """
    run, key = keys.run, router.column
    asked = keys.then(partial(_distinct, key)).exchange(f"ask for {name}", router)
    inputs: list[Input] = [asked.with_sender(), *rows.inputs]
    answers = run.step(partial(_answer_rows, key, rows.work), *inputs)
    result = answers.exchange(f"send {name}", ByColumn(SENDER, keys.partitions))
    run.free(asked)
    return result


def _distinct(key: str, rows: pa.Table) -> pa.Table:
    return table(**{key: distinct(array(rows, key))})


def _answer_rows(
    key: str, work: Work, task: Task, asked: pa.Table, *inputs: pa.Table
) -> Iterator[pa.Table]:
    (rows,) = tables_of(work(task, *inputs))
    wanted, senders = arrays(asked, key, SENDER)
    keys = array(rows, key)
    codes, firsts = encode(keys)
    order, offsets = order_by_code(codes, len(firsts))

    code = find(keys[firsts], wanted)
    code, senders = code[code >= 0], senders[code >= 0]
    sizes = np.diff(offsets)[code]
    within = np.arange(sizes.sum()) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    matches, senders = order[np.repeat(offsets[code], sizes) + within], senders.repeat(sizes)

    # A row may be wanted by every partition, so the answers can be far larger than the table.
    rows = rows.combine_chunks()
    step = rows_in_block(rows)
    for start in range(0, max(1, len(matches)), step):
        share = slice(start, start + step)
        yield rows.take(matches[share]).append_column(SENDER, [senders[share]])
