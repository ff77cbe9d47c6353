"""A sketch job's files, and the columns to read from them."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa

from minespark.errors import MinesparkError
from minespark.runtime.columns import ADDRESS, Column, Columns, OpenSplit
from minespark.runtime.formats.reader import DataFile, Split
from minespark.runtime.inputs import Inputs
from minespark.runtime.listing import as_csv
from minespark.runtime.manifest import (
    MANIFEST_FILE,
    read_manifest,
)
from minespark.runtime.options import FieldOptions, require
from minespark.runtime.values import Faults
from minespark.sketches.distinct import DistinctSketch
from minespark.sketches.grouped.groups import key_names, key_values
from minespark.sketches.grouped.key_types import read_key_type
from minespark.sketches.grouped.request import SKETCH, Request, sketch_values
from minespark.sketches.sketch import Sketch

FLAGS = {"weights": "--weight-column", "ids": "--id-column", "times": "times="}


@dataclass(frozen=True)
class SketchInputs:
    inputs: Inputs
    by: Sequence[str]
    requests: Mapping[str, Request]
    stored_key_types: Mapping[str, str | None]  # of the requests that merge distinct counts

    @classmethod
    def of(
        cls,
        inputs: Inputs,
        by: Sequence[str] | None,
        requests: Mapping[str, Request],
        options: FieldOptions,
    ) -> "SketchInputs":
        """With `by` as None, results that are merged keep their groups."""
        files, groupings = _without_records(inputs.files, requests)
        if by is None:
            require(len(groupings) < 2, "These results have different groups. Pass --group-by.")
            by = next(iter(groupings), ())
        by = list(dict.fromkeys(by))
        named = [*by, *(name for request in requests.values() for name in request.columns.values())]
        if options.header is not False and not any(name.isdecimal() for name in named):
            files = list(map(as_csv, files))
        settled, key_types = {}, {}
        for name, request in requests.items():
            if request.sketch is None:
                request = request.like(_first_sketch(files, request, options))
                if isinstance(request.sketch, DistinctSketch):
                    key_types[name] = read_key_type(files)
            elif "ids" in request.sketch.inputs and inputs.has_order:
                request = replace(request, columns={"ids": ADDRESS, **request.columns})
            settled[name] = request
        given = [by, {name: _identity(request) for name, request in settled.items()}]
        result = cls(replace(inputs, files=files, given=given), by, settled, key_types)
        OpenSplit(Split(files[0], 0, files[0].size), options, result.columns).resolve()
        return result

    @property
    def keys(self) -> list[str]:
        return key_names(len(self.by))

    @property
    def columns(self) -> Columns:
        keys = [Column(name, "--group-by", values=key_values) for name in self.by]
        return dict(zip(self.keys, keys, strict=True)) | {
            f"{name}.{role}": _column(request, role)
            for name, request in self.requests.items()
            for role in request.columns
        }


def _column(request: Request, role: str) -> Column:
    name = request.columns[role]
    flag = FLAGS.get(role, "--column")
    return Column(name, flag, required=name != ADDRESS, values=request.check(role))


def _identity(request: Request) -> list[Any]:
    sketch = hashlib.sha256(request.sketch.to_bytes()).hexdigest()
    return [
        request.describe(),
        sketch,
        [[name, str(asked)] for name, asked in request.query.items()],
    ]


def _without_records(
    files: list[DataFile], requests: Mapping[str, Request]
) -> tuple[list[DataFile], set[tuple[str, ...]]]:
    """Of our own results among the files, keep only the sketches. Also say how they are grouped."""
    others, groupings = set(), set()
    for file in files:
        if file.place.name == MANIFEST_FILE and any(r.sketch is None for r in requests.values()):
            folder, record = file.place.parent, read_manifest(file.place.parent)
            require(record["command"] == "sketch", f"{folder} holds no sketches.")
            tables = record["metrics"]["sketches"]
            wanted = list(tables if len(tables) == 1 else set(tables) & set(requests))
            require(
                len(wanted) == 1,
                f"{folder} holds several sketches. Name one of its folders: {', '.join(tables)}.",
            )
            groupings.add(tuple(tables[wanted[0]]["by"]))
            spare = [name for name in record["files"] if not name.startswith(f"{wanted[0]}/")]
            others |= {file.place, *(folder / name for name in spare)}
    return [file for file in files if file.place not in others], groupings


def _first_value(values: pa.Array, typed: bool) -> tuple[pa.Array, Faults]:
    """Only the first sketch that opens, and the faults before it."""
    faults: Faults = {}
    for at in range(len(values)):
        one, fault = sketch_values(None, values[at : at + 1], typed)
        if not one.null_count:
            return one, faults
        faults |= {at: fault[0]} if fault else {}
    return pa.nulls(1), faults


def _first_sketch(files: list[DataFile], request: Request, options: FieldOptions) -> Sketch:
    def sketches(file: DataFile) -> Iterator[bytes]:
        columns = {SKETCH: replace(_column(request, SKETCH), values=_first_value)}
        split = OpenSplit(Split(file, 0, file.size), options, columns)
        split.resolve()
        for batch in filter(len, split.batches()):
            yield from (data.as_py() for data in split.parse(batch)[0][SKETCH].drop_null())

    for file in files:
        for data in sketches(file):
            return Sketch.from_bytes(data).blank()
    raise MinesparkError(f"There is no sketch in the column {request.columns[SKETCH]!r}.")
