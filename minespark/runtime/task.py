"""The executor's side of a stage: open the inputs, run the work, pack what it yields.

Spark sees only blocks: a header (dataset, sending task, sequence number) and then an Arrow stream.
"""

import gc
import json
import struct
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, count
from typing import Any

import numpy as np
import pyarrow as pa

from minespark.errors import MinesparkError
from minespark.runtime.arrays import gathered
from minespark.runtime.routing import BLOCK_BYTES, Dealer

HEADER = struct.Struct("<qii")  # 16 bytes, which keeps the arrays behind it aligned
ERROR_MARK = "minespark error: "  # lets the driver find a user's mistake in Spark's failure text


@dataclass
class Task:
    """One partition's run. It is sent back to the driver when it succeeds, so `notes` are small."""

    index: int
    notes: dict[Any, Any] = field(default_factory=dict)
    records_in: int = 0
    records_out: int = 0
    bytes_out: int = 0
    sent: Any = 0  # in an exchange, the records for each reducer
    schema: pa.Schema | None = None


Work = Callable[..., Iterable[pa.Table] | pa.Table | None]  # called with a Task, then each input
Sink = Callable[[Task, Iterator[pa.Table]], Iterable[Any]]


class Arrivals:
    """The blocks that Spark delivers to a task, one input after another."""

    def __init__(self, blocks: Iterator[bytes]) -> None:
        self._blocks = blocks
        self._ahead: list[bytes] = []

    def of(self, dataset: int) -> Iterator[tuple[int, int, pa.Table]]:
        """Yield the sender, sequence number and rows of each block of the dataset."""
        ahead, self._ahead = self._ahead, []
        for block in chain(ahead, self._blocks):
            owner, sender, sequence = HEADER.unpack_from(block)
            if owner != dataset:
                self._ahead = [block]
                return
            rows = pa.ipc.open_stream(pa.py_buffer(block)[HEADER.size :]).read_all()
            yield sender, sequence, rows

    def drain(self) -> None:
        """Spark discards a Python worker that leaves input unread."""
        for _ in self._blocks:
            pass


Opener = Callable[[int, Arrivals], Any]


def rows_in_block(rows: pa.Table, copies: int = 1) -> int:
    """How many of these rows fill a block, if each is copied this often."""
    return max(1, len(rows) * BLOCK_BYTES // max(1, rows.nbytes * copies))


def _blocks(dataset: int, task: Task, sequence: Iterator[int], rows: pa.Table) -> Iterator[Any]:
    step = max(1, len(rows) * 2 * BLOCK_BYTES // max(1, rows.nbytes))
    for start in range(0, len(rows), step):
        sink = pa.BufferOutputStream()
        sink.write(HEADER.pack(dataset, task.index, next(sequence)))
        with pa.ipc.new_stream(sink, rows.schema) as writer:
            writer.write_table(rows.slice(start, step))
        yield sink.getvalue()


def keep_blocks(dataset: int, task: Task, tables: Iterator[pa.Table]) -> Iterator[Any]:
    """The sink of a cached stage."""
    sequence = count()
    for rows in gathered(tables, BLOCK_BYTES):
        yield from _blocks(dataset, task, sequence, rows)


def send_blocks(
    dataset: int, router: Dealer, task: Task, tables: Iterator[pa.Table]
) -> Iterator[Any]:
    """The sink of an exchange: a partition number, then a block, as Spark's pair RDD reads them."""
    sequence = count()
    for rows, offsets in router.deal(tables):
        sizes = np.diff(offsets)
        task.sent = task.sent + router.loads(rows, sizes)
        for partition in np.flatnonzero(sizes):
            share = rows.slice(offsets[partition], sizes[partition])
            for block in _blocks(dataset, task, sequence, share):
                yield struct.pack("!q", partition)
                yield block


def unchanged(_: Task, rows: pa.Table) -> pa.Table:
    """The work of a step that only moves its input."""
    return rows


def tables_of(result: Iterable[pa.Table] | pa.Table | None) -> Iterable[pa.Table]:
    """What a piece of work produced, whether it yielded tables, returned one or left notes."""
    return [result] if isinstance(result, pa.Table) else result or ()


def _counted(task: Task, tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    for rows in tables:
        task.records_out += len(rows)
        task.bytes_out += rows.nbytes
        task.schema = rows.schema.remove_metadata()
        yield rows


_modules_frozen = 0


def _freeze_modules() -> None:
    """Spark collects garbage after every task, which takes 50 ms unless numba is left out of it."""
    global _modules_frozen
    if len(sys.modules) > _modules_frozen:
        _modules_frozen = len(sys.modules)
        gc.collect()
        gc.freeze()


def run_task(
    stage: int,
    work: Work,
    openers: list[Opener],
    sink: Sink,
    reports: Any,
    index: int,
    blocks: Iterator[bytes],
) -> Iterator[Any]:
    task, arrivals = Task(index), Arrivals(blocks)
    try:
        inputs = [opener(index, arrivals) for opener in openers]
        yield from sink(task, _counted(task, tables_of(work(task, *inputs))))
    except (MinesparkError, OSError) as error:
        raise RuntimeError(ERROR_MARK + json.dumps(str(error))) from error
    arrivals.drain()
    task.records_in += len(inputs[0])
    reports.add([(stage, task)])
    _freeze_modules()
