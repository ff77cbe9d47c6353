"""A job's columns, read from one split whatever its format."""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from xxhash import xxh3_64_intdigest

from minespark.errors import MinesparkError
from minespark.runtime.cuts import Cuts
from minespark.runtime.formats import READERS
from minespark.runtime.formats.compression import DAMAGE
from minespark.runtime.formats.reader import (
    ENCODING_HINT,
    MAX_RECORD_BYTES,
    TOO_LARGE,
    Split,
    means,
    same_name,
)
from minespark.runtime.options import JobOptions
from minespark.runtime.rejections import SKIP_HINT, exceeds_rejection_limit
from minespark.runtime.values import Faults, id_values

ADDRESS = "(place in file)"  # as a column's name: a number for each row, whatever the splits
HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
TEXT_TYPES = {
    *(pa.string(), pa.large_string(), pa.string_view()),
    *(pa.binary(), pa.large_binary(), pa.binary_view()),
    pa.null(),
}


@dataclass(frozen=True)
class Column:
    """A column to read, in any letter case. `option` is how the user would name another."""

    name: str
    option: str
    text: bool = False
    required: bool = True
    # It also goes by its usual synonyms, or is the next column that nothing else has claimed.
    leading: bool = False
    # Checks and converts its values. It is told whether the format has types.
    values: Callable[[pa.Array, bool], tuple[pa.Array, Faults]] | None = None
    lists: bool = False  # each value is a list, which JSON must not be turned into text for
    # A JSON record is malformed unless it has the key of at least one column of this group.
    key_group: str | None = None

    def among(self, names: Sequence[str]) -> bool:
        return bool(_matches(self, names))


Columns = Mapping[str, Column]  # by the name that the job's tables give each


def match_columns(
    columns: Columns, names: Sequence[str], unnamed: bool = False
) -> dict[str, str | None]:
    """Each column's name among a table's. A ValueError says which is missing or ambiguous."""
    found = {key: _match(column, names) for key, column in columns.items()}
    open_keys = [key for key, column in columns.items() if column.leading and not found[key]]
    spare = [name for name in names if name not in found.values()]
    spare = [name for name in spare if name.strip() and not same_name(name, "weight")]
    spare = [name for name in spare if not means(name, "time")]
    needed = any(columns[key].required for key in open_keys)
    if needed and (unnamed or len(spare) <= len(open_keys)):
        found.update(zip(open_keys, spare, strict=False))
    for key, column in columns.items():
        if column.required and found[key] is None:
            shown = ", ".join(name[:40] for name in names[:30])
            raise ValueError(
                f"there is no column {column.name!r}. Its columns are: {shown}. "
                f"Name one with {column.option}."
            )
    return found


def _matches(column: Column, names: Sequence[str]) -> list[str]:
    found = [name for name in names if name == column.name]
    found = found or [name for name in dict.fromkeys(names) if same_name(name, column.name)]
    if not found and column.leading:
        found = [name for name in names if means(name, column.name)]
    if not found and column.values and column.name.isdecimal():
        found = [name for number, name in enumerate(names, 1) if number == int(column.name)]
    return found


def _match(column: Column, names: Sequence[str]) -> str | None:
    if len(found := _matches(column, names)) > 1:
        hint = f" Name one with {column.option}." if column.leading else ""
        raise ValueError(
            f"several columns are named {column.name!r}, or so: {', '.join(found)}.{hint}"
        )
    return found[0] if found else None


class OpenSplit:
    """Finds the columns in a split's file or in its `key=value` folders, and reads them."""

    def __init__(self, split: Split, options: JobOptions, columns: Columns) -> None:
        self.file, self._columns, self._skip = split.file, columns, options.on_error == "skip"
        pairs = (re.fullmatch(r"([^=]+)=(.*)", part) for part in self.file.name.split("/")[:-1])
        self.constants = {
            unquote(pair[1]): None if pair[2] == HIVE_NULL else unquote(pair[2])
            for pair in pairs
            if pair
        }
        self._allows_skip = getattr(options, "allows_skip", True)
        self._has_parsed_rows = False
        self.rejected_count = 0
        wanted = [
            column.name
            for column in columns.values()
            if column.required and not any(same_name(column.name, key) for key in self.constants)
        ]
        self.reader = READERS[self.file.format](split, options, wanted)
        with self.reading():
            self.names = self.reader.names()
            self._is_placeholder = self._is_empty_shard(wanted)
        if self._is_placeholder:
            self.names = None

    def _is_empty_shard(self, required_names: Sequence[str]) -> bool:
        """Whether this is Parquet with no rows and without the dataset's schema.

        pandas, Dask and Ray write an empty partition with no columns, or only an index.
        """
        if self.file.format != "parquet" or self.file.pinned:
            return False
        names = [name for name in self.names or () if not name.startswith("__")]
        if names and all(any(same_name(r, name) for name in names) for r in required_names):
            return False
        return not self.names or not any(map(len, self.reader.batches(self.names[:1])))

    @contextmanager
    def reading(self) -> Iterator[None]:
        try:
            yield
        except UnicodeError as error:
            raise self.reader.error(f"{error}. {ENCODING_HINT}.") from None
        except DAMAGE as error:
            raise self.reader.error(f"cannot be read, and may be cut short: {error}") from None

    def resolve(self) -> None:
        """Match the columns to the file's. This comes before any reading."""
        self._found: dict[str, str | None] = {key: c.name for key, c in self._columns.items()}
        if self.names is not None:
            names = self.names + [name for name in self.constants if name not in self.names]
            try:
                self._found = match_columns(self._columns, names, self.reader.unnamed)
            except ValueError as error:
                raise self.reader.error(str(error)) from None
        self.unused = [name for name in self.names or () if name not in self._found.values()]
        found = dict.fromkeys(name for name in self._found.values() if name is not None)
        self._stored = [name for name in found if self.names is None or name in self.names]
        texts = {self._found[key] for key, column in self._columns.items() if column.text}
        ids = {self._found[key] for key, c in self._columns.items() if c.values is id_values}
        lists = {self._found[key] for key, c in self._columns.items() if c.lists}
        self.reader.expect(*([n for n in self._stored if n in k] for k in (texts, ids, lists)))

    def has(self, key: str) -> bool:
        return self._found[key] is not None

    def batches(self, whole: bool = False) -> Iterator[Any]:
        if self._is_placeholder:
            return
        with self.reading():
            yield from self.reader.batches(None if whole else self._stored)

    def parse(self, batch: Any) -> tuple[pa.Table, Faults]:
        """A batch's columns, text as bytes. Faulty records stop the run, or are null and listed."""
        with self.reading():
            arrays, faults = self.reader.parse(batch, self._stored)
        stored = dict(zip(self._stored, arrays, strict=True))
        faults = self._find_missing_keys(batch, stored, faults) | faults
        result = {}
        for key, column in self._columns.items():
            name = self._found[key]
            if column.name == ADDRESS:
                start = xxh3_64_intdigest(self.file.name.encode(), self.file.size) >> 2
                values = pa.array(start + self.reader.places(batch))
            elif name is None:
                values = pa.nulls(len(batch))
            elif name in stored:
                values = stored[name]
            else:
                values = pa.repeat(pa.scalar(self.constants[name], pa.string()), len(batch))
            if pa.types.is_dictionary(values.type):
                values = values.dictionary_decode()
            if values.type == pa.string_view():
                values = values.cast(pa.large_string())
            if column.values and name is not None:
                try:
                    values, bad = column.values(values, self.reader.typed)
                except TypeError as error:
                    raise self.reader.error(f"{name!r} {error}. See {column.option}.") from None
                faults = {at: f"column {name!r} {cause}" for at, cause in bad.items()} | faults
            result[key] = self._text(column, values) if column.text else values
        if faults and not self._skip:
            # A truncated last line is a batch of its own.
            is_isolated = len(faults) == 1 and self._has_parsed_rows
            is_skippable = is_isolated or not exceeds_rejection_limit(len(faults), len(batch))
            hint = SKIP_HINT if self._allows_skip and is_skippable else ""
            raise MinesparkError(self.format_first_error(batch, faults) + hint)
        self._has_parsed_rows = True
        self.rejected_count += len(faults)
        return pa.table(result), faults

    def format_first_error(self, batch: Any, faults: Faults) -> str:
        index = min(faults)
        return f"{self.reader.locate(batch, index)}: {faults[index].rstrip('. ')}."

    def _find_missing_keys(
        self, batch: Any, stored: Mapping[str, pa.Array], faults: Faults
    ) -> Faults:
        """Find JSON records that lack every key of a `key_group`. An explicit null is valid."""
        if self.file.format != "jsonl":
            return {}
        groups: dict[str, list[str]] = {}
        for key, column in self._columns.items():
            if column.key_group and (name := self._found[key]) in stored:
                groups.setdefault(column.key_group, []).append(str(name))
        missing: Faults = {}
        for names in groups.values():
            if not all(stored[name].null_count for name in names):
                continue
            is_null = np.all([stored[name].is_null() for name in names], axis=0)
            for index in set(np.flatnonzero(is_null).tolist()) - faults.keys():
                line = (self.reader.raw(batch, index) or b"").decode(errors="replace")
                record = json.loads(line, strict=False)
                if not any(name in record for name in names):
                    missing[index] = (
                        f"the record has no key {' or '.join(map(repr, names))}, only "
                        f"{str(list(record))[:200]}. Rename the key, or give it the value null"
                    )
        return missing

    def rows(self, batch: Any, positions: np.ndarray) -> pa.Table:
        """The columns of some records of a batch."""
        return self.parse(self.reader.take(batch, positions))[0]

    def cut(self, batch: Any, key: str, cuts: Cuts) -> Any:
        """A whole batch with less text in one of the columns."""
        if (name := self._found[key]) not in self._stored:
            raise self.reader.error(f"{name!r} is a folder's name, which cannot be cut.")
        return self.reader.cut(batch, str(name), cuts)

    def _text(self, column: Column, values: pa.Array) -> pa.Array:
        if values.type not in TEXT_TYPES:
            raise self.reader.error(
                f"{column.name!r} holds {values.type}, not text. Name another with {column.option}."
            )
        values = values.cast(pa.large_binary())
        if values.nbytes > MAX_RECORD_BYTES:
            large = pc.greater(pc.binary_length(values), MAX_RECORD_BYTES).fill_null(False)
            if pc.any(large).as_py():
                raise self.reader.error(f"a value of {column.name!r} {TOO_LARGE}.")
        return values
