"""Write the input again without some rows and text: the same files, formats and compression."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from minespark.runtime.arrays import table
from minespark.runtime.blocks import Each
from minespark.runtime.cuts import Cuts
from minespark.runtime.durability import start_writeback
from minespark.runtime.formats import READERS
from minespark.runtime.formats.reader import DataFile
from minespark.runtime.places import Place
from minespark.runtime.source import Addresses, Counted, Scan, Source, between
from minespark.runtime.stages import Run
from minespark.runtime.task import Task

Part = tuple[DataFile, Place]  # an input file, and a draft of what is kept of one of its splits


class Edit(NamedTuple):
    """Changes to a task's rows, which are named by their sorted numbers."""

    dropped: np.ndarray
    cuts: Cuts
    key: str  # of the column that is cut
    wanted: np.ndarray  # not changed, but handed over


class Mirror:
    """One task's last pass. It sets rejected rows aside, and can hand over some rows on the way.

    With no `drafts` folder it writes nothing, and reads only the splits that it must.
    """

    def __init__(self, scan: Scan, drafts: Place | None) -> None:
        self._scan, self._drafts = scan, drafts
        self.parts: list[Part] = []
        self.rejects: list[tuple[int, str, bytes | None]] = []  # row, cause, the record as it stood

    def copy(self, edits: Sequence[Edit]) -> Iterator[tuple[int, pa.Table]]:
        """Make the edits in turn. Yield each one's number and wanted rows, as it found them."""
        for counted in self._scan.splits:
            peeks = any(len(between(e.wanted, counted.first, counted.rows)) for e in edits)
            if self._drafts or counted.rejected or peeks:
                yield from self._copy(counted, edits)

    def rejected(self, addresses: Addresses) -> pa.Table:
        """The table of the rows set aside so far."""
        rows, causes, records = zip(*self.rejects, strict=True)
        file, row = addresses.of(np.array(rows))
        return table(file=file, row=row, cause=causes, record=pa.array(records, pa.large_binary()))

    def _copy(self, counted: Counted, edits: Sequence[Edit]) -> Iterator[tuple[int, pa.Table]]:
        split, file, span = self._scan.open(counted), counted.split.file, counted[1:3]
        gone = counted.rejected or any(len(between(edit.dropped, *span)) for edit in edits)
        last_wanted = max((between(e.wanted, *span).max(initial=-1) for e in edits), default=-1)
        with ExitStack() as files:
            write = None
            if self._drafts and not (gone and file.format == "text"):
                self.parts.append((file, self._drafts.unique()))
                sink = files.enter_context(self.parts[-1][1].create())
                write = files.enter_context(split.reader.writer(sink))
            for first, batch in self._scan.batches(split, counted.first, whole=bool(write)):
                keep = np.ones(len(batch), bool)
                if counted.rejected and len(batch):
                    for at, cause in sorted(split.parse(batch)[1].items()):
                        keep[at] = False
                        self.rejects.append((first + at, cause, split.reader.raw(batch, at)))
                for number, edit in enumerate(edits):
                    if len(positions := between(edit.wanted, first, len(batch))):
                        yield number, split.rows(batch, positions)
                    keep[between(edit.dropped, first, len(batch))] = False
                    if len((cuts := edit.cuts.among(first + np.arange(len(batch)))).rows):
                        batch = split.cut(batch, edit.key, cuts)
                if write:
                    write(batch, keep)
                elif not counted.rejected and first + len(batch) > counted.first + last_wanted:
                    break
        if write and (counted.split.start, counted.split.end) == (0, file.size):
            start_writeback(self.parts[-1][1])


def write_rejected(run: Run, source: Source, form: str, drafts: Place) -> list[Place]:
    """Drafts of `rejected/`. Cost: a pass over the counted splits that have bad rows, if any."""
    if not source.rejected:
        return []
    step = run.step(partial(_rejected, source.addresses()), source)
    return step.write("set bad rows aside", form, drafts)[0]


def _rejected(addresses: Addresses, _: Task, scan: Scan) -> pa.Table | None:
    mirror = Mirror(scan, None)
    list(mirror.copy([]))
    return mirror.rejected(addresses) if mirror.rejects else None


def whole_files(run: Run, parts: Iterable[Part], drafts: Place) -> dict[str, Place]:
    """A draft for each file's name, joining the parts of files that several tasks wrote."""
    by_file: dict[DataFile, list[Place]] = defaultdict(list)
    for file, part in parts:
        by_file[file].append(part)
    files = {file.name: places[0] for file, places in by_file.items()}
    if cut := [(file, places) for file, places in by_file.items() if len(places) > 1]:
        for note in run.step(partial(_join, drafts), Each([[item] for item in cut])).notes(
            "join files"
        ):
            files.update(note)
    return files


def _join(drafts: Place, task: Task, files: list[tuple[DataFile, list[Place]]]) -> None:
    for file, parts in files:
        task.notes[file.name] = draft = drafts.unique()
        with draft.create() as sink:
            READERS[file.format].join(parts, sink)
        start_writeback(draft)
        task.records_out += 1
