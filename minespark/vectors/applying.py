"""A task's side of applying a model."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from minespark.runtime.arrays import Arrays, matrix_column, unbundle
from minespark.runtime.source import Scan
from minespark.runtime.task import Task
from minespark.vectors.model import Model
from minespark.vectors.points import Partition
from minespark.vectors.reading import Block, Reading

OUTPUT_VALUES = 1 << 22  # made at once


def named(block: Block, nameless: bool, columns: Mapping[str, Any]) -> pa.Table:
    """A block's names and then the columns. Dense points without names stand for themselves."""
    names = dict(zip(block.names.column_names, block.names.columns, strict=True))
    if nameless and isinstance(block.points, np.ndarray):
        names["input"] = matrix_column(block.points)
    return pa.table({**names, **columns})


def pieces(model: Model, blocks: Iterable[Block]) -> Iterator[Block]:
    """Blocks whose outputs are not large, though they may be far larger than the points."""
    step = max(1, OUTPUT_VALUES // model.size)
    for block in blocks:
        if len(block.weights) <= step:
            yield block
        else:
            for start in range(0, len(block.weights), step):
                yield Block(*(part[start : start + step] for part in block))


class Applying(NamedTuple):
    """A model without its arrays, which travel apart. Its totals go into the notes."""

    kind: type[Model]
    plain: dict[str, Any]
    nameless: bool

    def to_held(self, task: Task, partition: Partition, arrays: Arrays) -> Iterator[pa.Table]:
        return self._to(task, (block for _, block in partition), arrays)

    def to_read(
        self, reading: Reading, task: Task, scan: Scan, *shared: pa.Table
    ) -> Iterator[pa.Table]:
        return self._to(task, reading.blocks(task, scan), unbundle(shared[0]) if shared else {})

    def _to(self, task: Task, blocks: Iterator[Block], arrays: Arrays) -> Iterator[pa.Table]:
        model = self.kind.from_stored(self.plain | arrays)
        totals = task.notes.setdefault("totals", {})
        for block in pieces(model, blocks):
            outputs = model.outputs(block.points)
            for name, value in model.totals(outputs, block.weights).items():
                totals[name] = totals.get(name, 0) + value
            yield named(block, self.nameless, outputs)


def totals_of(notes: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    parts = [note["totals"] for note in notes if note["totals"]]
    return {name: sum(part[name] for part in parts) for name in (parts[0] if parts else ())}
