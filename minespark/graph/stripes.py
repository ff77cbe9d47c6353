"""The link matrix in stripes: one for each range of nodes, with a row for each node's in-links.

A stripe's columns are only the nodes that link into it, and its own. Their values, in order, are
its window, and a round sends each stripe just the part of its window that others own.

A hub's row would be too long for one stripe. Its in-links stay with their sources instead, in a
spare row of each stripe, and the hub links from those spare nodes: a partial sum then travels like
any other value, in the same round (the hybrid cut of Chen, Shi, Chen and Chen, 2015).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from minespark.graph.numbering import Graph, Numbers
from minespark.graph.sparse import NO_WEIGHTS, Matrix, Subset, compress, deal, multiply
from minespark.runtime.arrays import array, arrays, frozen, matrix_column, offsets_of, table, whole
from minespark.runtime.blocks import SENDER, Each, Input
from minespark.runtime.checkpoints import Facts, Reached
from minespark.runtime.keys import encode
from minespark.runtime.places import Place
from minespark.runtime.routing import AsDealt, dealt
from minespark.runtime.stages import Run
from minespark.runtime.stored import Stored, write_chunk
from minespark.runtime.task import Task

Direction = Literal["in", "out", "both"]  # which of a node's links its row holds


def build_stripes(run: Run, graph: Graph, direction: Direction) -> Reached:
    """The tables and facts of `Stripes`.

    Cost: one shuffle of the links, at 8 bytes each and 8 for a weight, and one of each window.
    """
    numbers, to_ranges = graph.numbers, AsDealt(graph.ranges.partitions)
    with run.scope():
        step = run.step(partial(_links, numbers, direction), graph.chunks.edges, graph.answers)
        links = step.exchange("route links", to_ranges)
        asked = run.step(partial(_compress, run.work, numbers), links).exchange(
            "compress stripes", to_ranges
        )
        run.free(links)
        plan = partial(_plan_slices, run.work, numbers)
        notes = run.step(plan, asked.with_sender()).notes("plan slices")
    notes = [a | b for a, b in zip(asked.notes, notes, strict=True)]
    tables = [Stored.of(note.pop(name) for note in notes) for name in ("rows", "sums", "slices")]
    facts: Facts = {name: [note[name] for note in notes] for name in notes[0]}
    return tables, facts | {"sizes": numbers.sizes.tolist(), "hubs": len(numbers.hubs)}


@dataclass(frozen=True)
class Stripes:
    rows: Input  # `columns` of the window, and perhaps `weights`
    sums: Input  # each node's `out` weight, and the share of it that is `inner` to its stripe
    slices: Input  # for each other stripe, the `positions` whose values it needs
    facts: Facts  # a list with an entry for each stripe under most names

    @classmethod
    def near(cls, run: Run, tables: Sequence[Stored], facts: Facts) -> "Stripes":
        rows, sums, slices = (run.near("hold stripes", stored) for stored in tables)
        return cls(rows, sums, slices, facts)

    @property
    def links(self) -> int:
        return sum(self.facts["links"]) - self.facts["hubs"] * self.rows.partitions

    @property
    def shapes(self) -> Each:
        """For each task, what `Stripe` needs besides tables."""
        return Each(list(zip(self.facts["sizes"], self.facts["before"], strict=True)))

    def send(self, run: Run, values: Callable[..., np.ndarray], *inputs: Input) -> Input:
        """Give each stripe the others' `values(*inputs)` that it needs. Cost: one shuffle."""
        if self.rows.partitions == 1:
            return Each([None])
        step = run.step(partial(_send, values), *inputs, self.slices)
        return step.exchange("send slices", AsDealt(self.rows.partitions))


class Stripe:
    """One task's stripe. A vector has a row for each node, and then for each hub's partial sum."""

    def __init__(self, rows: pa.Table, shape: tuple[int, int]) -> None:
        self.size, self._before = shape
        self.height = len(rows)
        columns = whole(rows["columns"])
        weighted = "weights" in rows.column_names
        weights = whole(rows["weights"]).values.to_numpy() if weighted else NO_WEIGHTS
        starts = columns.offsets.to_numpy() if len(rows) else np.zeros(1, np.int64)
        self.matrix = Matrix(starts, columns.values.to_numpy(), weights)

    def window(self, own: np.ndarray, inbox: pa.Table | None) -> tuple[np.ndarray, np.ndarray]:
        """The values of all columns, and a view of its own among them."""
        others = own[:0] if inbox is None else array(inbox, "value")
        window = np.concatenate([others[: self._before], own, others[self._before :]])
        return window, window[self._before : self._before + self.height]

    def sum_for_hubs(self, own: np.ndarray) -> None:
        """Fill in the partial sums of a vector."""
        if hubs := self.height - self.size:
            starts, columns, weights = self.matrix
            span = slice(starts[self.size], starts[-1])
            spare = Matrix(
                starts[self.size :] - span.start,
                columns[span] - np.uint32(self._before),
                weights[span],
            )
            multiply(spare, own, np.ones(hubs), np.zeros((hubs, own.shape[1])), own[self.size :])


def _links(
    numbers: Numbers, direction: Direction, task: Task, edges: pa.Table, answers: pa.Table
) -> pa.Table:
    columns, rows = numbers.ends(edges, answers)
    weighted = "weight" in edges.column_names
    weights = array(edges, "weight") if weighted else NO_WEIGHTS
    if direction == "out":
        rows, columns = columns, rows
    elif direction == "both":
        back = rows != columns  # a self-loop has only one way
        rows, columns = np.append(rows, columns[back]), np.append(columns, rows[back])
        weights = np.append(weights, weights[back]) if weighted else weights
    if len(numbers.hubs):
        links = _around_hubs(numbers, task.index == 0, rows, columns, weights if weighted else None)
        rows, columns, weights = links
    buckets, rows, columns, weights = deal(
        rows, numbers.shift, numbers.span >> numbers.shift, rows, columns, frozen(weights)
    )
    named = {"row": rows, "column": columns} | ({"weight": weights} if weighted else {})
    return dealt(buckets[numbers.starts >> numbers.shift], **named)


def _around_hubs(
    numbers: Numbers, first: bool, rows: np.ndarray, columns: np.ndarray, weights: Any
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Lead the links into hubs to spare rows. The first task links those to their hubs."""
    spares = numbers.starts[:-1] + numbers.sizes
    into = np.isin(rows, numbers.hubs)
    codes, firsts = encode(rows[into], columns[into])  # one link, repeated often, makes a hub too
    hubs, sources = rows[into][firsts], columns[into][firsts]
    owners = np.searchsorted(numbers.starts, sources, "right") - 1
    led = spares[owners] + np.searchsorted(numbers.hubs, hubs)
    spares = spares[: len(spares) * first]
    partial_sums = (spares[:, None] + np.arange(len(numbers.hubs))).ravel()
    all_rows = rows[~into], led, np.tile(numbers.hubs, len(spares))
    all_columns = columns[~into], sources, partial_sums
    if weights is not None:
        summed = np.bincount(codes, weights[into], len(firsts))
        weights = np.concatenate([weights[~into], summed, np.ones(len(partial_sums))])
    joined = partial(np.concatenate, dtype=np.uint32, casting="unsafe")
    return joined(all_rows), joined(all_columns), NO_WEIGHTS if weights is None else weights


def _compress(folder: Place, numbers: Numbers, task: Task, links: pa.Table) -> pa.Table:
    """Store the stripe, and tell each owner which nodes it needs, and with what weight of links."""
    start, height = numbers.starts[task.index], numbers.sizes[task.index] + len(numbers.hubs)
    weighted = "weight" in links.column_names
    rows, columns = arrays(links, "row", "column")
    used = Subset(numbers.span, columns, np.arange(start, start + height, dtype=np.uint32))
    weights = array(links, "weight") if weighted else NO_WEIGHTS
    matrix, sums = compress(
        rows - np.uint32(start), used.places(columns), weights, height, len(used.numbers)
    )
    lists = {"columns": matrix.columns} | ({"weights": matrix.weights} if weighted else {})
    stripe = {name: pa.LargeListArray.from_arrays(matrix.starts, v) for name, v in lists.items()}
    offsets = np.searchsorted(used.numbers, numbers.starts.astype(np.uint32))
    task.notes.update(
        rows=write_chunk(folder, pa.table(stripe)),
        before=int(offsets[task.index]),
        window=len(used.numbers),
        links=len(matrix.columns),
    )
    positions = used.numbers - numbers.starts[:-1].astype(np.uint32).repeat(np.diff(offsets))
    return dealt(offsets, position=positions, weight=sums)


def _plan_slices(folder: Place, numbers: Numbers, task: Task, asked: pa.Table) -> None:
    size, height = numbers.sizes[task.index], numbers.sizes[task.index] + len(numbers.hubs)
    positions, weights, askers = arrays(asked, "position", "weight", SENDER)
    out, own = np.bincount(positions, weights, height).astype(np.float64), askers == task.index
    inner = np.divide(weights[own], out, out=np.zeros(height), where=out > 0)
    counts = np.bincount(askers, minlength=len(numbers.sizes))
    counts[task.index] = 0
    slices = pa.LargeListArray.from_arrays(offsets_of(counts), positions[~own])
    task.records_out += len(out)
    task.notes.update(
        sums=write_chunk(folder, table(out=out, inner=inner)),
        slices=write_chunk(folder, table(positions=slices)),
        dead_ends=int(np.sum(out[:size] == 0)),
        inner=float(inner[:size].sum()),
    )


def _send(values: Callable[..., np.ndarray], _: Task, *inputs: pa.Table) -> pa.Table:
    slices = whole(inputs[-1]["positions"])
    needed = values(*inputs[:-1]).take(slices.values.to_numpy(), axis=0)
    return dealt(slices.offsets.to_numpy(), value=matrix_column(needed))
