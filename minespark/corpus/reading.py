"""A corpus as one step sees it: the input, less what earlier steps have removed and cut.

Nothing is rewritten between steps. Each scan reads the input's own files and applies the earlier
edits in memory, so a row keeps its number from the first step to the last.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from minespark.corpus.dataset_splits import compute_split_ranks
from minespark.corpus.documents import document_order, text_of
from minespark.corpus.edits import cuts_in, dropped_in, in_order
from minespark.corpus.priority import check_comparable
from minespark.hashing.values import text_hashes
from minespark.runtime.arrays import array
from minespark.runtime.blocks import Blocks, Input
from minespark.runtime.checkpoints import Checkpoints, Reached, Read
from minespark.runtime.columns import Columns
from minespark.runtime.cuts import without
from minespark.runtime.formats.reader import same_name
from minespark.runtime.inputs import Inputs
from minespark.runtime.keys import find
from minespark.runtime.ordering import ordered
from minespark.runtime.places import Place
from minespark.runtime.source import REJECTED, Scan, Source
from minespark.runtime.stages import Run, Step
from minespark.runtime.stored import Stored
from minespark.runtime.task import Task, Work, unchanged

# Makes a row with an `id` for each of some rows, and adds to the totals.
Sketcher = Callable[[pa.Table, Counter[str]], pa.Table]


class Layer(NamedTuple):
    """An earlier step's edits, and the column that it cut."""

    edits: Stored
    column: str | None


def place(run: Run, source: Source, edits: Stored) -> Blocks:
    """Bring edits to the tasks that read their rows."""
    rows = run.even(edits)
    return run.step(unchanged, rows).exchange("place edits", source.router("row"))


@dataclass
class Corpus:
    run: Run
    checkpoints: Checkpoints
    inputs: Inputs
    options: Any
    columns: Columns
    label: str = ""  # tells its checkpoints from other steps'
    layers: Sequence[Layer] = ()
    counted: Source | None = None  # once any step has read the input
    checked: Columns = field(default_factory=dict)  # other steps' columns, for their bad rows
    output: Place | None = None  # where the result will be written, if that is known

    @property
    def source(self) -> Source:
        assert self.counted
        return replace(self.counted, columns=self.columns)

    def reach(self, name: str, compute: Callable[[], Reached]) -> Reached:
        return self.checkpoints.reach(self.label + name, compute)

    def read(self, sketch: Sketcher, most_rows: int = 1 << 30) -> tuple[Stored, Counter[str]]:
        """The checkpoint "sketches": a row for each input row, numbered `doc` by preference.

        Cost: one pass, and a shuffle of the sketches unless input order is that of preference.
        """
        run, keep = self.run, getattr(self.options, "keep", "first")
        order, split_ranks = document_order(keep, self.inputs.has_order), self._rank_splits(keep)
        if split_ranks:
            order = [("split_rank", "ascending"), *(order or [("row", "ascending")])]
        columns = {**self.columns, **self.checked}

        def planned(cores: int) -> Source:
            return self.counted or Source.plan(self.inputs.files, self.options, columns, cores)

        def compute(source: Source) -> Read:
            source = replace(source, columns=columns)
            work = partial(_sketch, sketch, most_rows, self.inputs.has_order, split_ranks)
            sketches = self._scan(work, source).save("sketch")
            totals: Counter[str] = Counter()
            for note in (notes := sketches.notes):
                totals.update(note["totals"])
            if name := keep.partition(":")[2]:
                check_comparable({c.schema.field("priority").type for c in sketches.chunks}, name)
            if order:
                rows = run.even(sketches).numbered("row")
                sketches = ordered(run, "sketches", rows, order)
                rows.remove()
            return [sketches], notes, {"totals": totals}

        read = self.checkpoints.first_pass(self.label + "sketches", planned, compute)
        (sketches,), self.counted, facts = read
        sketches = run.even(sketches)
        numbered = sketches.numbered("doc") if order else sketches.numbered("doc", "row")
        return numbered, Counter(facts["totals"])

    def _rank_splits(self, keep: str) -> dict[str, int]:
        """Each file's split rank, or nothing if sorting by it would not change the order."""
        if not (self.inputs.has_order and getattr(self.options, "prefer_evaluation", False)):
            return {}
        split_ranks = compute_split_ranks(self.inputs.files)
        ranks = list(split_ranks.values())
        is_ordered = ranks == sorted(ranks) if keep == "first" else len(set(ranks)) == 1
        return {} if is_ordered else split_ranks

    def fetch(self, name: str, requests: Step, keys: Sequence[str]) -> tuple[Blocks, Step]:
        """Place requests that have a `row`. The step yields them with these columns of the row.

        Cost: a shuffle of the requests, and a pass over the splits that hold any.
        """
        placed = requests.exchange(name, self.source.router("row"))
        return placed, self._scan(_fetch, self.source.select(keys), placed)

    def _scan(self, work: Work, source: Source, *inputs: Input) -> Step:
        placed = [place(self.run, source, layer.edits) for layer in self.layers]
        cut_keys = [
            [k for k, c in source.columns.items() if c.text and same_name(c.name, column or "")]
            for _, column in self.layers
        ]
        return self.run.step(partial(_edited, work, cut_keys), source, *placed, *inputs)


class _Edits:
    """The earlier steps' edits of one task's rows."""

    def __init__(self, layers: Sequence[pa.Table], cut_keys: list[list[str]]) -> None:
        layers = list(map(in_order, layers))
        self._dropped = np.sort(np.concatenate([np.empty(0, np.int64), *map(dropped_in, layers)]))
        self._cuts = list(zip(map(cuts_in, layers), cut_keys, strict=True))

    def applied(self, rows: pa.Table, numbers: np.ndarray) -> pa.Table:
        """Removed rows lose their text, and are marked as rejected ones are."""
        if not (self._cuts and len(rows)):
            return rows
        columns = dict(zip(rows.column_names, rows.columns, strict=True))
        for cuts, keys in self._cuts:
            columns |= {key: without(columns[key], cuts.among(numbers)) for key in keys}
        if REJECTED in columns:
            near = self._dropped[slice(*np.searchsorted(self._dropped, numbers[[0, -1]] + [0, 1]))]
            gone = columns[REJECTED] = array(rows, REJECTED) | (find(near, numbers) >= 0)
            columns |= {k: pc.if_else(gone, None, c) for k, c in columns.items() if k[:4] == "text"}
        return pa.table(columns)


def _edited(
    work: Work, cut_keys: list[list[str]], task: Task, scan: Scan, *inputs: pa.Table
) -> Any:
    return work(task, scan, _Edits(inputs[: len(cut_keys)], cut_keys), *inputs[len(cut_keys) :])


def _sketch(
    sketch: Sketcher,
    most_rows: int,
    has_order: bool,
    split_ranks: Mapping[str, int],
    task: Task,
    scan: Scan,
    edits: _Edits,
) -> Iterator[pa.Table]:
    totals, first = Counter[str](), scan.splits[0].first
    ranks = np.array([split_ranks.get(c.split.file.name, 0) for c in scan.splits], np.int8)
    row_count = 0
    for rows in scan.tables():
        rows, first = edits.applied(rows, first + np.arange(len(rows))), first + len(rows)
        for start in range(0, max(1, len(rows)), most_rows):
            some = rows.slice(start, most_rows)
            sketches = sketch(some, totals)
            if not (has_order or "digest" in sketches.column_names):  # which breaks ties
                sketches = sketches.append_column("digest", [text_hashes(text_of(some))])
            if split_ranks:
                split_indices = scan.find_split_indices(row_count + np.arange(len(some)))
                sketches = sketches.append_column("split_rank", [ranks[split_indices]])
            row_count += len(some)
            yield sketches
    task.notes.update(splits=scan.counts, totals=totals)


def _fetch(_: Task, scan: Scan, edits: _Edits, requests: pa.Table) -> Iterator[pa.Table]:
    requests, done = requests.sort_by("row"), 0
    for rows in scan.fetch(array(requests, "row")):
        some = requests.slice(done, len(rows))
        yield _beside(some, edits.applied(rows, array(some, "row")))
        done += len(rows)
    if not done:
        yield _beside(requests, scan.no_rows())


def _beside(left: pa.Table, right: pa.Table) -> pa.Table:
    return pa.table([*left.columns, *right.columns], left.column_names + right.column_names)
