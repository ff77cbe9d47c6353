"""Reading a cost from a run's record, or from a Spark event log."""

import io
import json
import re
from collections.abc import Iterator

import pyarrow as pa
from pyarrow.fs import FileType

from minespark.cost.events import Event, Events
from minespark.cost.figures import Cost
from minespark.errors import MinesparkError
from minespark.runtime.formats.compression import COMPRESSIONS, compressed
from minespark.runtime.manifest import (
    MANIFEST_FILE,
    find_manifest,
)
from minespark.runtime.places import Place


def read_cost(path: str) -> Cost:
    place = Place.of(path)
    if not place.exists():
        raise MinesparkError(f"{place} does not exist.")
    files = _files_in(place) if place.info().type == FileType.Directory else [place]
    try:
        with files[0].open() as file:
            is_record = re.match(rb'\s*{\s*"tool"', file.read(100))
        if is_record and (manifest := find_manifest(files[0])):
            return Cost.from_json(manifest["cost"])
        return Events().read(event for file in files for event in _events(file)).cost()
    except (ValueError, KeyError, TypeError, pa.ArrowException):
        raise MinesparkError(
            f"{place} is neither a {MANIFEST_FILE} nor a whole Spark event log, plain or zstd."
        ) from None


def _files_in(folder: Place) -> list[Place]:
    """A result's record, or the parts of a rolled event log in order."""
    names = [info.base_name for info in folder.listing()]
    parts = sorted((int(m[1]), name) for name in names if (m := re.match(r"events_(\d+)_", name)))
    if MANIFEST_FILE not in names and not parts:
        raise MinesparkError(
            f"{folder} holds no {MANIFEST_FILE}. For event logs, name one application's."
        )
    return [folder / name for _, name in parts] or [folder / MANIFEST_FILE]


def _events(place: Place) -> Iterator[Event]:
    compression = COMPRESSIONS.get(place.name.removesuffix(".inprogress").rpartition(".")[2])
    with place.open() as file, compressed(file, compression, "rb") as stream:
        yield from map(json.loads, io.BufferedReader(pa.input_stream(stream)))
