"""A task's share of a job: from rows to pieces, in bounded memory.

A piece is a group's key and the bytes of a sketch. A task keeps the sketches that fit its budget
open, and sends each once. Among very many groups, one with few rows sends those instead, already
hashed: they take about the room of their sketch, and far less time.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np
import pyarrow as pa

from minespark.runtime.arrays import gathered, whole
from minespark.runtime.routing import BLOCK_BYTES
from minespark.sketches.grouped.groups import Sorted, number_groups, pick
from minespark.sketches.grouped.request import SKETCH, Request
from minespark.sketches.sketch import Prepared, Sketch

MANY_GROUPS, FEW_ROWS = 4096, 128
BYTES_PER_GROUP = 32 << 10  # of rows in a batch, beside which a call for each group is cheap
OBJECT_BYTES = 1024  # what an open sketch takes besides its arrays


def fill(sketch: Sketch, prepared: Prepared) -> Sketch:
    if SKETCH in prepared:
        return sketch.merge_all(Sketch.from_bytes(data.as_py()) for data in prepared[SKETCH])
    sketch.add(prepared)
    return sketch


def pieces(keys: pa.Table, sketches: Iterable[tuple[int, Sketch]]) -> Iterator[dict[str, pa.Array]]:
    """The columns of pieces, a block at a time, from groups' numbers and their sketches."""
    groups, held, size = list[int](), list[bytes](), 0
    for group, sketch in sketches:
        groups.append(group)
        held.append(sketch.to_bytes())
        if (size := size + len(held[-1]) + 64) > BLOCK_BYTES:
            yield {**pick(keys, groups), SKETCH: pa.array(held, pa.large_binary())}
            groups, held, size = [], [], 0
    if groups:
        yield {**pick(keys, groups), SKETCH: pa.array(held, pa.large_binary())}


class Partials:
    """The open sketches of one request. `loose` is whether rows may be sent in a sketch's place."""

    def __init__(self, request: Request, budget: int, loose: bool, spelled: bool = False) -> None:
        self.request, self._budget, self._spelled = request, budget, spelled
        self._loose = loose and not request.sketch.in_order
        self._keys: pa.Table | None = None
        self._open: list[Sketch] = []
        self.nulls = self.held = 0

    def add(
        self, codes: np.ndarray, keys: pa.Table, columns: Mapping[str, pa.Array]
    ) -> Iterator[dict[str, pa.Array]]:
        prepared, kept = self.request.prepare(columns, self._spelled)
        if kept is not None:
            self.nulls, codes = self.nulls + len(codes) - int(kept.sum()), codes[kept]
        chosen = np.arange(len(keys))
        if self._loose and len(keys) > MANY_GROUPS:
            sizes = np.bincount(codes, minlength=len(keys))
            is_few, chosen = sizes <= FEW_ROWS, np.flatnonzero(sizes > FEW_ROWS)
            yield from self._blanks(keys, np.flatnonzero(sizes == 0))
            few, rest = np.flatnonzero(is_few[codes]), np.flatnonzero(~is_few[codes])
            yield pick(keys, codes[few]) | {n: values.take(few) for n, values in prepared.items()}
            prepared = {name: values.take(rest) for name, values in prepared.items()}
            codes = (np.cumsum(~is_few) - 1)[codes[rest]]
            keys = keys.take(chosen)
        if len(chosen):
            yield from self._sketch(keys, Sorted.of(prepared, codes, len(keys)))

    def _blanks(self, keys: pa.Table, groups: np.ndarray) -> Iterator[dict[str, pa.Array]]:
        """A group whose values are all null still has a row in the result."""
        if len(groups):
            blank = pa.scalar(self.request.sketch.to_bytes(), pa.large_binary())
            yield {**pick(keys, groups), SKETCH: pa.repeat(blank, len(groups))}

    def _sketch(self, keys: pa.Table, rows: Sorted) -> Iterator[dict[str, pa.Array]]:
        if self._keys is not None and self._keys.schema != keys.schema:
            yield from self.flush()
        known, names = keys.slice(0, 0) if self._keys is None else self._keys, keys.column_names
        both = pa.concat_tables([known, keys]) if names else keys
        places = number_groups(both, names)[0][-len(keys) :]
        is_open = places < len(self._open)
        for group in np.flatnonzero(is_open).tolist():
            fill(self._open[places[group]], rows[group])
        held = sum(sketch.nbytes + OBJECT_BYTES for sketch in self._open)
        new = iter(np.flatnonzero(~is_open).tolist())
        made = ((group, fill(self.request.sketch.blank(), rows[group])) for group in new)
        opened = []
        while held < self._budget and (pair := next(made, None)):
            opened.append(pair[0])
            self._open.append(pair[1])
            held += pair[1].nbytes + OBJECT_BYTES
        self._keys = pa.concat_tables([known, pa.table(pick(keys, opened))]) if names else keys
        self.held = held
        yield from pieces(keys, made)
        if held >= self._budget and len(keys) + len(self._open) > 1 + is_open.sum() + len(opened):
            yield from self.flush()

    def flush(self) -> Iterator[dict[str, pa.Array]]:
        keys, sketches, self._keys, self._open = self._keys, self._open, None, []
        return pieces(keys, enumerate(sketches))


def sketch_tables(
    tables: Iterable[pa.Table], names: Sequence[str], open_: Mapping[str, Partials], budget: int
) -> Iterator[tuple[str, dict[str, pa.Array]]]:
    """Each request's pieces, under its name. A request's columns are called `NAME.ROLE`."""
    groups = 0

    def batch_bytes() -> int:
        return min(
            max(groups * BYTES_PER_GROUP, *(2 * p.held for p in open_.values())), budget // 2
        )

    for rows in gathered(filter(len, tables), batch_bytes):
        codes, keys = number_groups(rows, names)
        groups = len(keys)
        for name, partials in open_.items():
            columns = {role: whole(rows[f"{name}.{role}"]) for role in partials.request.columns}
            yield from ((name, piece) for piece in partials.add(codes, keys, columns))
    for name, partials in open_.items():
        yield from ((name, piece) for piece in partials.flush())
