"""A reducer's share of a job: from pieces to one sketch for each group, and its answers."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from minespark.runtime.arrays import whole
from minespark.runtime.routing import BLOCK_BYTES
from minespark.sketches.grouped.groups import Sorted, number_groups, pick
from minespark.sketches.grouped.partials import fill
from minespark.sketches.grouped.request import SKETCH, Request
from minespark.sketches.sketch import Sketch
from minespark.sketches.values import item_column

ITEMS = "items"  # the one prepared column that stays in Arrow


class Merged:
    """The groups of a table of pieces, in the order of their keys."""

    def __init__(self, request: Request, rows: pa.Table, names: Sequence[str]) -> None:
        self._request = request
        codes, self.keys = number_groups(rows, names)
        if sortable := [(n, "ascending") for n in names if self.keys[n].type != pa.null()]:
            order = pc.sort_indices(self.keys, sortable).to_numpy()
            places = np.empty(len(order), np.int64)
            places[order] = np.arange(len(order))
            codes, self.keys = places[codes], self.keys.take(order)
        is_piece = rows[SKETCH].is_valid().to_numpy()
        sketches = {SKETCH: whole(rows[SKETCH].drop_null())}
        self._pieces = Sorted.of(sketches, codes[is_piece], len(self.keys))
        loose = rows.drop_columns([*names, SKETCH]).filter(~is_piece)
        prepared = {
            name: whole(column) if name == ITEMS else column.to_numpy()
            for name, column in zip(loose.column_names, loose.columns, strict=True)
            if len(loose)
        }
        self._rows = Sorted.of(prepared, codes[~is_piece], len(self.keys))
        self._has_pieces, self._sizes = self._pieces.sizes > 0, self._rows.sizes

    def sketches(self, groups: Sequence[int]) -> Iterator[tuple[int, Sketch]]:
        for group in groups:
            sketch = self._request.sketch.blank()
            if self._has_pieces[group]:
                fill(sketch, self._pieces[group])
            yield group, fill(sketch, self._rows[group]) if self._sizes[group] else sketch

    def answers(self) -> Iterator[pa.Table]:
        """A row for each answer. A group's first row also has its sketch."""
        sketch, offsets = self._request.sketch, self._rows.offsets
        is_few = ~self._has_pieces & (self._sizes <= sketch.few)
        yield from self._answer_each(np.flatnonzero(~is_few).tolist())
        if len(few := np.flatnonzero(is_few)):
            answers = sketch.answer_few(self._rows.rows, offsets[few], offsets[few + 1])
            yield pa.table(pick(self.keys, few) | answers)

    def _answer_each(self, groups: Sequence[int]) -> Iterator[pa.Table]:
        columns, owners, size = defaultdict[str, list[Any]](list), list[int](), 0
        for group, sketch in self.sketches(groups):
            answers = sketch.answers(**self._request.query) | {SKETCH: [data := sketch.to_bytes()]}
            rows = max(map(len, answers.values()))
            owners += [group] * rows
            for name, values in answers.items():
                columns[name] += values + [None] * (rows - len(values))
            size += len(data) + 64 * rows
            if size > BLOCK_BYTES or group == groups[-1]:
                sketches = {SKETCH: pa.array(columns.pop(SKETCH), pa.large_binary())}
                found = {name: item_column(values) for name, values in columns.items()}
                yield pa.table(pick(self.keys, owners) | found | sketches)
                columns, owners, size = defaultdict(list), [], 0
