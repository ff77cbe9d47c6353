"""What a step can read."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Protocol

import numpy as np
import pyarrow as pa

from minespark.runtime.task import Arrivals, Opener

SENDER = "sender"

Notes = list[dict[Any, Any]]  # one for each task, in order


def added(notes: Notes) -> dict[Any, Any]:
    """Each figure's sum over the tasks."""
    return {name: sum(note[name] for note in notes) for name in notes[0]}


class Input(Protocol):
    """What a step can read: `Blocks`, `Stored` tables, a `Source`, or `Each`."""

    @property
    def partitions(self) -> int: ...

    def opener(self) -> Opener: ...


@dataclass(frozen=True)
class Each:
    """An input that gives each task one item of a list."""

    items: Sequence[Any]

    @property
    def partitions(self) -> int:
        return len(self.items)

    def opener(self) -> Opener:
        return lambda index, _: self.items[index]


@dataclass(frozen=True)
class Blocks:
    """A stage's result, held by Spark. A task reads its partition as one table."""

    dataset: int
    rdd: Any
    partitions: int
    schema: pa.Schema
    rows: int
    nbytes: int
    loads: Any  # after an exchange, the rows of each reducer
    notes: Notes
    read: Callable[..., Any] | None = None

    def opener(self) -> Opener:
        return partial(self.read or _read_table, self.dataset, self.schema)

    def with_sender(self) -> "Blocks":
        """Add a column that holds the task each row came from, so that it can be answered."""
        return replace(self, read=partial(_read_table, senders=True))

    def streamed(self) -> "Blocks":
        """Read as an iterator of tables, in any order. It must be the step's last input."""
        return replace(self, read=_read_stream)


def _read_table(
    dataset: int, schema: pa.Schema, _: int, arrivals: Arrivals, senders: bool = False
) -> pa.Table:
    # Blocks arrive in any order. Sorting them gives a retried task the same input.
    blocks = sorted(arrivals.of(dataset), key=lambda block: block[:2])
    rows = pa.concat_tables([rows for *_, rows in blocks] or [schema.empty_table()])
    if senders:
        origins = np.array([sender for sender, *_ in blocks], np.int32)
        rows = rows.append_column(SENDER, [origins.repeat([len(block[2]) for block in blocks])])
    return rows


def _read_stream(dataset: int, _: pa.Schema, __: int, arrivals: Arrivals) -> Iterator[pa.Table]:
    return (rows for *_, rows in arrivals.of(dataset))
