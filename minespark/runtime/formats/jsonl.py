"""JSON Lines.

Arrow parses a batch, given the types of the columns. A batch that it refuses (a lone surrogate,
NaN, a column that changes type, a bad line) goes through Python's `json` a line at a time.
"""

import io
import json
import math
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import json as arrow_json

from minespark.runtime.arrays import byte_buffers, offsets_of, whole
from minespark.runtime.cuts import Cuts, without
from minespark.runtime.formats.json_cuts import places_in_lines
from minespark.runtime.formats.lines import Lines, LinesReader, is_plain, line_feeds
from minespark.runtime.formats.reader import (
    BATCH_BYTES,
    ENCODING_HINT,
    MAX_RECORD_BYTES,
    DataFile,
    same_name,
)
from minespark.runtime.options import JobOptions
from minespark.runtime.values import Faults

HEAD_RECORDS = 20  # read at least these for the names of the columns
MOST_HEAD_RECORDS = 10_000  # and up to these while a wanted one is missing
TYPES = {int: pa.int64(), float: pa.float64(), bool: pa.bool_()}
DECODER = json.JSONDecoder(strict=False)


def _load(line: bytes) -> dict[str, Any]:
    """Parse one line, or raise a ValueError that says what is wrong with it."""
    if line.lstrip().startswith(b"["):
        raise ValueError("a JSON array, where JSON Lines has one object on each line")
    try:
        record = DECODER.decode(line.decode().rstrip("\r\n"))
    except UnicodeDecodeError:
        raise ValueError(f"not UTF-8 text. {ENCODING_HINT}") from None
    except json.JSONDecodeError as error:
        raise ValueError(
            f"not valid JSON ({error.msg.removesuffix(' at')} at column {error.colno})"
        ) from None
    except RecursionError:
        raise ValueError("JSON that is nested too deeply") from None
    if not isinstance(record, dict):
        raise ValueError("not a JSON object")
    return record


def _present(value: Any) -> Any:
    """pandas writes a missing value as NaN."""
    return None if isinstance(value, float) and math.isnan(value) else value


def _array(values: list[Any]) -> pa.Array:
    """Values of one plain type keep it. Any others become text, as JSON where they are not."""
    kinds = {type(value) for value in values if value is not None}
    if kinds <= {int, float} or kinds == {bool}:
        with suppress(OverflowError, pa.ArrowException):
            return pa.array(values)
    texts = (v if v is None or isinstance(v, str) else json.dumps(v) for v in values)
    encoded = [None if text is None else text.encode(errors="backslashreplace") for text in texts]
    return pa.array(encoded, pa.large_string())


def _lists(values: list[Any]) -> pa.Array:
    if not all(isinstance(value, list | None) for value in values):
        return _array(values)
    items = _array([_present(item) for value in values for item in value or ()])
    offsets = offsets_of(np.array([len(value or ()) for value in values]))
    return pa.ListArray.from_arrays(offsets, items, mask=pa.array(v is None for v in values))


def _type_of(value: Any) -> pa.DataType | None:
    if isinstance(value, list):
        return _lists([value]).type if value else None
    return None if value is None else TYPES.get(type(value), pa.large_string())


class JsonLinesReader(LinesReader):
    is_unicode_only = True

    @classmethod
    def splittable(cls, file: DataFile, options: JobOptions) -> bool:
        return is_plain(file, options)

    @cached_property
    def _types(self) -> dict[str, pa.DataType | None]:
        """The columns of the first records, each with the type of its first value."""
        types: dict[str, pa.DataType | None] = {}
        with self.utf8_input() as stream:
            head = io.BufferedReader(pa.input_stream(stream))
            lines = iter(partial(head.readline, MAX_RECORD_BYTES), b"")
            for number, line in enumerate(lines, 1):
                with suppress(ValueError):
                    for name, value in _load(line.removeprefix(BOM_UTF8)).items():
                        types[name] = types.get(name) or _type_of(value)
                found = all(any(same_name(w, name) for name in types) for w in self.wanted)
                if (
                    number >= (HEAD_RECORDS if found else MOST_HEAD_RECORDS)
                    or len(line) > BATCH_BYTES
                ):
                    break
        return types

    def names(self) -> list[str] | None:
        self.resolve_encoding()
        return list(self._types) or None

    def batches(self, names: list[str] | None) -> Iterator[Lines]:
        return self.split_stretches(line_feeds)

    def parse(self, batch: Lines, names: list[str]) -> tuple[list[pa.Array], Faults]:
        schema, text = pa.schema([(name, self._expected(name)) for name in names]), batch.text()
        with suppress(pa.ArrowException):
            rows = arrow_json.read_json(
                pa.BufferReader(text),
                arrow_json.ReadOptions(use_threads=False, block_size=len(text) + 1),
                arrow_json.ParseOptions(schema, unexpected_field_behavior="ignore"),
            )
            rows.validate(full=True)
            if len(rows) == len(batch):
                return [whole(column) for column in rows.columns], {}
        return self._parse_slowly(batch, names)

    def _expected(self, name: str) -> pa.DataType:
        kind = self._types.get(name)
        as_text = kind is None or (pa.types.is_list(kind) and name not in self.lists)
        return pa.large_string() if as_text or name in self.texts else kind

    def cut(self, batch: Lines, name: str, cuts: Cuts) -> Lines:
        keys = (json.dumps(name, ensure_ascii=escape)[1:-1].encode() for escape in (False, True))
        lines, places = batch.records[cuts.rows], np.column_stack([cuts.starts, cuts.ends]).ravel()
        plain, escaped = (np.frombuffer(key, np.uint8) for key in keys)
        places = places_in_lines(
            *byte_buffers(batch.lines), plain, escaped, lines.repeat(2), places
        )
        if places.min() < 0:
            raise self.error(f"the key {name!r} has needless escapes, so its text cannot be cut.")
        return replace(batch, lines=without(batch.lines, Cuts(lines, places[::2], places[1::2])))

    def _parse_slowly(self, batch: Lines, names: list[str]) -> tuple[list[pa.Array], Faults]:
        faults: Faults = {}
        rows = []
        for position in range(len(batch)):
            try:
                record = _load(batch.record(position))
                for name in self.texts:
                    if not isinstance(_present(record.get(name)), str | None):
                        raise ValueError(f"{name!r} is not a string")
            except ValueError as error:
                faults[position], record = str(error), {}
            rows.append(record)
        columns = [
            (_lists if name in self.lists else _array)([_present(row.get(name)) for row in rows])
            for name in names
        ]
        for name, column in zip(names, columns, strict=True):
            if column.null_count < len(column):
                self._types[name] = column.type  # so that Arrow may accept the next batch
        return columns, faults
