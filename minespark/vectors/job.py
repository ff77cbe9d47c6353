"""What every job over rows of numbers does around its algorithm."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from minespark.runtime.arrays import array, bundle, unbundle
from minespark.runtime.blocks import Notes
from minespark.runtime.inputs import Inputs
from minespark.runtime.job import Job, Target
from minespark.runtime.options import require
from minespark.runtime.places import Place
from minespark.runtime.source import Addresses, Source, split_counts
from minespark.runtime.stages import Run, Step
from minespark.runtime.stored import Stored, write_chunk
from minespark.runtime.tables import write_table
from minespark.runtime.task import unchanged
from minespark.vectors.applying import Applying, totals_of
from minespark.vectors.choice import Choice
from minespark.vectors.model import Model
from minespark.vectors.moments import Moments
from minespark.vectors.points import Points, everywhere, gather, pooled, read_points
from minespark.vectors.reading import PLACE, Form, Reading, row_numbers

MOST_DENSIFIED = 1 << 13  # the width of sparse rows that a job fills in with zeros
NOTHING_COUNTS = "No row counts: all have weight 0, or are zero vectors."

Record = dict[str, Any]
Tables = dict[str, list[Place]]  # drafts


@dataclass(frozen=True)
class Naming:
    """Turns the `place` of rows without ids into their file and row."""

    addresses: Addresses | None  # a DataFrame has neither
    firsts: np.ndarray  # of each split

    def __call__(self, rows: pa.Table) -> pa.Table:
        if PLACE not in rows.column_names:
            return rows
        places, rows = array(rows, PLACE), rows.drop_columns(PLACE)
        if self.addresses is None:
            return rows
        files, numbers = self.addresses.of(row_numbers(places, self.firsts))
        return rows.add_column(0, "file", [files]).add_column(1, "row", [numbers])


class VectorJob(Job):
    """An algorithm is a function of one of these, and ends with `finish`."""

    def __init__(
        self, command: str, choice: Choice, inputs: Inputs, options: Any, run: Run, target: Target
    ) -> None:
        super().__init__(command, run, inputs, options, target)
        self.choice, self.model = choice, None
        self._plan = partial(Source.in_large_tasks, inputs.files, options, choice.columns())
        self._source = self._plan(run.cores)

    @property
    def about(self) -> dict[str, Any]:
        """The fields that every model has."""
        names = () if self.choice.unnamed else self.choice.names
        return {"kind": self.command, "width": self.choice.width, "columns": names}

    @property
    def rows(self) -> int:
        return self._source.rows - self._source.rejected

    @property
    def naming(self) -> Naming:
        addresses = self._source.addresses() if self.inputs.has_order else None
        return Naming(addresses, np.array([split.first for split in self._source.splits]))

    def scan(self, work: Callable[..., Any], form: Form, *inputs: Any) -> Step:
        """`work(reading, task, scan, *tables)` over the input itself."""
        filled = self.choice.sparse and form.dense
        require(
            not filled or self.choice.width <= MOST_DENSIFIED,
            f"Sparse vectors of {self.choice.width:,} values are past the limit of "
            f"{MOST_DENSIFIED:,} for {self.command}. Reduce them first with svd.",
        )
        reading = Reading.of(self._source, self.choice, form)
        return self.run.step(partial(work, reading), self._source, *inputs)

    def first_pass(self, compute: Callable[[], tuple[list[Stored], Notes]]) -> list[Stored]:
        """The checkpoint `read`. The notes are those of a `scan`."""
        tables, self._source, _ = self.checkpoints.first_pass(
            "read", self._plan, lambda _: (*compute(), {})
        )
        self.discard(tables)
        return tables

    def load(self, form: Form, exchanged: int) -> Points:
        """`exchanged` is about the bytes that each task of a later pass gets and gives."""
        run = self.run

        def compute() -> tuple[list[Stored], Notes]:
            rows = self.scan(partial(read_points, run.work), form).save("read")
            splits_of(rows.notes)
            return [rows, self.hold(gather(run, rows.notes, pooled))], rows.notes

        rows, moments = self.first_pass(compute)
        totals = Moments(**unbundle(moments.collect()))
        require(totals.weights[0], NOTHING_COUNTS)
        rows = run.even(rows)
        return Points(run, rows, rows, totals).coarser(exchanged)

    def hold(self, arrays: dict[str, np.ndarray]) -> Stored:
        """Arrays of the driver's, as a table for a checkpoint."""
        return Stored.of([write_chunk(self.run.work, bundle(arrays))])

    def write_rows(self, step: Step, name: str) -> tuple[list[Place], Notes]:
        """Write a table whose rows are the input's, and begin with a block's `names`."""
        return self.write(step.then(self.naming), name)

    def write_applied(self, model: Model, points: Points | None) -> tuple[Tables, dict[str, Any]]:
        """The model's table, for the points or else the input, and its totals. Cost: one pass."""
        if not getattr(self.options, "apply", True):
            return {}, {}
        plain, arrays = model.parts()
        applying = Applying(type(model), plain, self.is_nameless)
        if points:
            files, notes = self.write_rows(points.step(applying.to_held, arrays), "write")
            return {model.table: files}, totals_of(notes)
        shared = everywhere(self.run, arrays, self._source.partitions)
        # Ids settle on one type, and rows get their numbers, only once all have been read.
        rows = self.scan(applying.to_read, model.form, *shared).save("apply")
        self._source = self._source.counted(splits_of(rows.notes))
        self.discard([rows])
        whole = self.run.even(rows)
        files, _ = self.write_rows(self.run.step(unchanged, whole), "write")
        return {model.table: files}, totals_of(rows.notes)

    @property
    def is_nameless(self) -> bool:
        """Whether nothing but its coordinates can name a row."""
        return self.choice.id is None and not self.inputs.has_order

    def small(self, **columns: Any) -> list[Place]:
        """A table that the driver has."""
        rows = self.naming(pa.table(columns))
        return [write_table(rows, self.target.form, self.target.output.drafts)]

    def finish(
        self,
        model: Any,
        tables: Mapping[str, Sequence[Place]],
        metrics: Mapping[str, Any],
        report: Mapping[str, Any],
        **counts: int,
    ) -> Record:
        self.model, choice, rejected = model, self.choice, self._source.rejected
        record = self.commit(
            tables,
            [self._source],
            model.drafts(self.target.output.drafts) if self.command == model.kind else None,
            counts={"rows": self.rows, "rejected": rejected, "width": choice.width, **counts},
            columns={"used": choice.names, "left_out": choice.left_out or (), "id": choice.id},
            metrics=dict(metrics),
            report={"panel": "vectors", **report},
        )
        self.release()
        return record


def splits_of(notes: Notes) -> list[tuple[int, int]]:
    splits = split_counts(notes)
    require(any(rows for rows, _ in splits), "The input has no rows.")
    found = any(rows > rejected for rows, rejected in splits)
    require(found, "Every row is malformed. --on-error stop reports the first one.")
    return splits
