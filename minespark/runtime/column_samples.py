"""Column names and sample values from all shards, so that the first does not decide the schema."""

import math
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from minespark.runtime.columns import Column, Columns, OpenSplit
from minespark.runtime.formats.reader import DataFile, Split, same_name
from minespark.runtime.options import JobOptions
from minespark.runtime.source import FILE_COST
from minespark.runtime.values import is_text

SAMPLE_ROWS = 200
EMPTY_TEXT = r"(?i)^\s*(\[\s*\]|null|none|nan|n/?a)?\s*$"


def list_column_names(
    files: Sequence[DataFile], options: JobOptions, columns: Columns
) -> list[str]:
    """Return the column names that any file has, in order of first appearance.

    `columns` help to find a header. Cost: the driver reads the head of every file.
    """
    splits = (OpenSplit(Split(file, 0, file.size), options, columns) for file in files)
    headers = dict.fromkeys(tuple(split.names) for split in splits if split.names)
    names: list[str] = []
    for name in (name for header in headers for name in header):
        if not any(same_name(name, known) for known in names):
            names.append(name)
    return names


def list_unused_columns(
    split: OpenSplit, files: Sequence[DataFile], options: JobOptions, columns: Columns
) -> list[str]:
    """Return the unused columns of a resolved `split`, then those that only other `files` have."""
    names = list_column_names(files, options, columns)
    return split.unused + [name for name in names if not Column(name, "").among(split.names or ())]


def find_present_rows(values: pa.Array) -> np.ndarray:
    """Return the indices of the values that are not null, blank or an empty list."""
    values = values.storage if isinstance(values, pa.ExtensionArray) else values
    if is_text(values.type):
        present = pc.invert(pc.match_substring_regex(values, EMPTY_TEXT))
    elif pa.types.is_list(values.type) or pa.types.is_large_list(values.type):
        present = pc.greater(pc.list_value_length(values), 0)
    else:
        present = values.is_valid()
    return np.flatnonzero(present.fill_null(False))


def sample_present_values(
    files: Sequence[DataFile],
    options: JobOptions,
    names: Sequence[str],
    max_bytes: float = math.inf,
) -> dict[str, pa.Array]:
    """Return the first values of each column in `names`, omitting a column that has none.

    Cost: the driver reads until each column has a value, or for about `max_bytes` of input.
    """
    samples: dict[str, pa.Array] = {}
    for file in files:
        if len(samples) == len(names) or max_bytes <= 0:
            break
        split = OpenSplit(Split(file, 0, file.size), options, {})
        pending = {
            stored_name: name
            for stored_name in split.names or ()
            for name in names
            if name not in samples and same_name(name, stored_name)
        }
        stored_names, reader = list(pending), split.reader
        reader.expect([], [], stored_names)
        with split.reading():
            for batch in filter(len, reader.batches(stored_names) if pending else ()):
                columns, _ = reader.parse(batch, stored_names)
                for name, values in zip(pending.values(), columns, strict=True):
                    if len(indices := find_present_rows(values)):
                        samples.setdefault(name, values.take(indices[:SAMPLE_ROWS]))
                if samples.keys() >= set(pending.values()) or reader.consumed >= max_bytes:
                    break
        max_bytes -= reader.consumed + FILE_COST
    return samples
