"""Read and rewrite table files as a job does, without Spark."""

import io

import numpy as np

from minespark.runtime.columns import OpenSplit
from minespark.runtime.formats.reader import Split
from minespark.runtime.listing import list_files
from minespark.runtime.source import REJECTED, Source, pack_splits


def read_rows(path, options, columns, split_bytes=1 << 30):
    """Return the accepted rows of `path` as tuples."""
    tasks = pack_splits(list_files([path], options).files, options, split_bytes, split_bytes)
    opener = Source(tasks, options, columns).opener()
    tables = [table for index in range(len(tasks)) for table in opener(index, None).tables()]
    rows = [row for table in tables for row in table.to_pylist() if not row[REJECTED]]
    return [tuple(row[key] for key in columns) for row in rows]


def rewrite_file(path, options, columns, dropped_index):
    """Return the bytes that a corpus step keeps of `path` if it removes one row."""
    (file,) = list_files([path], options).files
    split = OpenSplit(Split(file, 0, file.size), options, columns)
    split.resolve()
    first_index = 0
    with split.reader.writer(sink := io.BytesIO()) as write:
        for batch in split.batches(whole=True):
            write(batch, first_index + np.arange(len(batch)) != dropped_index)
            first_index += len(batch)
    return sink.getvalue()
