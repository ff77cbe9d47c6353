"""Scanning: data files cut into splits, packed into tasks, and read as Arrow tables.

A row's number is its position in the whole input, whatever the splits. The first scan counts the
rows of each split, and later scans address rows by number.
"""

import math
import pickle
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from minespark.errors import MinesparkError
from minespark.runtime.arrays import gathered, offsets_of
from minespark.runtime.blocks import Notes
from minespark.runtime.columns import Columns, OpenSplit
from minespark.runtime.formats import READERS
from minespark.runtime.formats.reader import BATCH_BYTES, DataFile, Split
from minespark.runtime.options import JobOptions
from minespark.runtime.rejections import (
    exceeds_rejection_limit,
    find_misread_file,
    format_misread_error,
)
from minespark.runtime.routing import ByRange
from minespark.runtime.task import Arrivals, Opener

FILE_COST = 32 << 10  # opening a file takes about as long as reading this much
WAVES = 20  # tasks for each core, so that the last to finish is not long alone
SMALLEST_LARGE_TASK = 4 << 20
REJECTED = "rejected"


class Counted(NamedTuple):
    """A split, the number of its first row, and what the first scan found in it."""

    split: Split
    first: int = 0
    rows: int = 0
    rejected: int = 0


def _plan(files: Sequence[DataFile], options: JobOptions, cores: int) -> list[list[Counted]]:
    total = sum(file.size + FILE_COST for file in files)
    target = min(max(total // (WAVES * cores), options.task_bytes // 4), 4 * options.task_bytes)
    # The kept parts of a cut file must be joined again, so only a file that would hold up the
    # other cores is cut.
    largest = min(max(2 * target, total // (2 * cores)), 16 * options.task_bytes)
    return pack_splits(files, options, target, largest, cores)


def pack_splits(
    files: Sequence[DataFile], options: JobOptions, target: int, largest: int, cores: int = 1
) -> list[list[Counted]]:
    """Tasks of about `target` bytes, in whole waves. Files over `largest` may be cut."""
    splits = []
    for file in files:
        cut = file.size > largest and READERS[file.format].splittable(file, options)
        pieces = math.ceil(file.size / target / cores) * cores if cut else 1
        bounds = [file.size * i // pieces for i in range(pieces + 1)]
        splits += [Split(file, start, end) for start, end in pairwise(bounds)]

    costs = np.array([split.end - split.start + FILE_COST for split in splits])
    count = math.ceil(costs.sum() / target)
    count = count if count <= cores else math.ceil(count / cores) * cores
    owners = (np.cumsum(costs) - costs / 2) * count // costs.sum()
    bounds = [0, *np.flatnonzero(np.diff(owners)) + 1, len(splits)]
    return [list(map(Counted, splits[start:end])) for start, end in pairwise(bounds)]


@dataclass(frozen=True)
class Source:
    """The input of a scan: each task gets a `Scan` of its splits."""

    tasks: list[list[Counted]]
    options: JobOptions
    columns: Columns

    @classmethod
    def plan(
        cls, files: Sequence[DataFile], options: JobOptions, columns: Columns, cores: int
    ) -> "Source":
        return cls(_plan(files, options, cores), options, columns)

    @classmethod
    def in_large_tasks(
        cls, files: Sequence[DataFile], options: JobOptions, columns: Columns, cores: int
    ) -> "Source":
        """For a scan in which each task gives much, such as a dictionary, whatever it reads."""
        share = max(sum(file.size for file in files) // cores + 1, SMALLEST_LARGE_TASK)
        target = min(share + share // 8, 8 * options.task_bytes)
        return cls(pack_splits(files, options, target, target // 2, cores), options, columns)

    @property
    def partitions(self) -> int:
        return len(self.tasks)

    @property
    def splits(self) -> list[Counted]:
        return [counted for task in self.tasks for counted in task]

    @property
    def rows(self) -> int:
        """With the rejected ones."""
        return sum(split.rows for split in self.splits)

    @property
    def rejected(self) -> int:
        return sum(split.rejected for split in self.splits)

    def counted(self, counts: Sequence[Sequence[int]]) -> "Source":
        """The source after a first scan, given the `Scan.counts` of all its tasks in order.

        A file whose rows are nearly all rejected is an error.
        """
        firsts = offsets_of(np.array([rows for rows, _ in counts])).tolist()
        found = (
            Counted(old.split, first, *count)
            for old, first, count in zip(self.splits, firsts, counts, strict=False)
        )
        source = replace(self, tasks=[[next(found) for _ in task] for task in self.tasks])
        if source.rejected and (
            misread := find_misread_file((c.split.file, c.rows, c.rejected) for c in source.splits)
        ):
            raise _create_misread_error(*misread, self.options, self.columns)
        return source

    def select(self, keys: Sequence[str]) -> "Source":
        return replace(self, columns={key: self.columns[key] for key in keys})

    def router(self, column: str) -> ByRange:
        """Send a row to the task that reads the input row it names."""
        return ByRange(column, self.partitions, np.array([task[0].first for task in self.tasks]))

    @property
    def heads(self) -> list[Counted]:
        """Each file's first split."""
        return [counted for counted in self.splits if counted.split.start == 0]

    def addresses(self) -> "Addresses":
        heads = self.heads
        names = pa.array([head.split.file.name for head in heads], pa.large_string())
        return Addresses(names, np.array([head.first for head in heads]))

    def opener(self) -> Opener:
        # Every task receives the list, and unpacks only its own splits.
        return partial(
            _open, [pickle.dumps(task) for task in self.tasks], self.options, self.columns
        )


class Addresses(NamedTuple):
    """Turns row numbers into a file's name and a row of that file."""

    names: pa.Array
    firsts: np.ndarray

    def of(self, rows: np.ndarray) -> tuple[pa.Array, np.ndarray]:
        files = np.searchsorted(self.firsts, rows, "right") - 1
        return self.names.take(pa.array(files, mask=files < 0)), rows - self.firsts[files]

    def columns(self, rows: np.ndarray, prefix: str = "") -> dict[str, pa.Array]:
        """`file` and `row`. Both are null for a row of -1, and where the file has no name."""
        names, numbers = self.of(rows)
        unknown = names.is_null().to_numpy(False)
        return {f"{prefix}file": names, f"{prefix}row": pa.array(numbers, mask=unknown)}

    def followed_by(self, other: "Addresses") -> "Addresses":
        names = pa.concat_arrays([self.names, other.names])
        return Addresses(names, np.append(self.firsts, other.firsts).astype(np.int64))


def _open(
    tasks: list[bytes], options: JobOptions, columns: Columns, index: int, _: Arrivals
) -> "Scan":
    return Scan(pickle.loads(tasks[index]), options, columns)


def _create_misread_error(
    file: DataFile, row_count: int, rejected_count: int, options: JobOptions, columns: Columns
) -> MinesparkError:
    """Cost: the file is read again, up to its first malformed record."""
    split = OpenSplit(Split(file, 0, file.size), options, columns)
    split.resolve()
    errors = (
        split.format_first_error(batch, faults)
        for batch in filter(len, split.batches())
        if (faults := split.parse(batch)[1])
    )
    first_error = next(errors, f"{file}:")
    return MinesparkError(format_misread_error(file, row_count, rejected_count, first_error))


def split_counts(notes: Notes) -> list[tuple[int, int]]:
    """For `Source.counted`, from tasks that left their `Scan.counts` as "splits"."""
    return [counts for note in notes for counts in note["splits"]]


def between(rows: np.ndarray, first: int, count: int) -> np.ndarray:
    """Those of the sorted rows that are among `count` from `first`, as positions from there."""
    return rows[rows.searchsorted(first) : rows.searchsorted(first + count)] - first


def in_batches(tables: Iterator[pa.Table]) -> Iterator[pa.Table]:
    """Join the rows of small files, so that what follows does not pay for each."""
    return (rows.combine_chunks() for rows in gathered(tables, BATCH_BYTES // 2))


class Scan:
    """One task's splits. Its length is the number of rows read so far."""

    def __init__(self, splits: list[Counted], options: JobOptions, columns: Columns) -> None:
        self.splits, self.options, self._columns = splits, options, columns
        self.counts: list[tuple[int, int]] = []  # rows and rejected rows of each split
        self.consumed = 0.0  # bytes of the files that `tables` has got through
        self._rows = 0

    def __len__(self) -> int:
        return self._rows

    def open(self, counted: Counted) -> OpenSplit:
        split = OpenSplit(counted.split, self.options, self._columns)
        split.resolve()
        return split

    def batches(
        self, split: OpenSplit, first: int, whole: bool = False
    ) -> Iterator[tuple[int, Any]]:
        """Each batch of the split, after the number of its first row."""
        row_count, file = 0, split.file
        for batch in split.batches(whole):
            yield first + row_count, batch
            row_count += len(batch)
            self._rows += len(batch)
        # Fail early where one task sees the whole file. `Source.counted` checks the other files.
        is_whole_file = split.reader.split == Split(file, 0, file.size) and file.format != "text"
        if is_whole_file and exceeds_rejection_limit(split.rejected_count, row_count):
            counts = row_count, split.rejected_count
            raise _create_misread_error(file, *counts, self.options, self._columns)

    def tables(self) -> Iterator[pa.Table]:
        """Every row, with a column that marks the rejected ones. Yields at least one table."""
        yield from in_batches(self._tables())
        if not self._rows:
            yield self.no_rows().append_column(REJECTED, pa.array([], pa.bool_()))

    def find_split_indices(self, row_indices: np.ndarray) -> np.ndarray:
        """Map rows that `tables` has yielded, numbered from 0, to their indices in `splits`."""
        return np.cumsum([count for count, _ in self.counts]).searchsorted(row_indices, "right")

    def no_rows(self) -> pa.Table:
        kinds = {
            key: pa.large_binary() if c.text else pa.null() for key, c in self._columns.items()
        }
        return pa.schema(kinds).empty_table()

    def _tables(self) -> Iterator[pa.Table]:
        for counted in self.splits:
            split, before, rejected = self.open(counted), self._rows, 0
            earlier = self.consumed
            for _, batch in self.batches(split, 0):
                self.consumed = earlier + split.reader.consumed
                if len(batch):
                    rows, faults = split.parse(batch)
                    bad = pa.repeat(False, len(rows))
                    if faults:
                        bad = np.isin(np.arange(len(rows)), list(faults))
                        rejected += len(faults)
                    yield rows.append_column(REJECTED, [bad])
            self.counts.append((self._rows - before, rejected))

    def fetch(self, rows: np.ndarray) -> Iterator[pa.Table]:
        """The rows with these sorted numbers. Splits that hold none of them are not opened."""
        return gathered(self._fetch(rows), BATCH_BYTES // 8)

    def _fetch(self, rows: np.ndarray) -> Iterator[pa.Table]:
        for counted in self.splits:
            if len(between(rows, counted.first, counted.rows)):
                split = self.open(counted)
                for first, batch in self.batches(split, counted.first):
                    if len(positions := between(rows, first, len(batch))):
                        yield split.rows(batch, positions)
