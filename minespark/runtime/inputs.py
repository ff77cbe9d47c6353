"""A job's input, whichever door it came through, and what identifies a run over it."""

import hashlib
import json
import platform
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from typing import Any

import numpy
import pyarrow
import pyspark

from minespark.runtime.formats.reader import DataFile
from minespark.runtime.options import JobOptions
from minespark.runtime.places import Place
from minespark.version import VERSION


@dataclass
class Inputs:
    """Data files in input order. A DataFrame is pinned to files, whose order means nothing."""

    files: list[DataFile] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    territory: list[Place] = field(default_factory=list)  # where nothing may be written
    has_order: bool = True
    given: list[Any] = field(default_factory=list)  # what else tells two inputs apart, as JSON

    @classmethod
    def merged(cls, parts: Sequence["Inputs"]) -> "Inputs":
        """All the inputs of a job that has several."""
        return cls(
            [file for part in parts for file in part.files],
            [name for part in parts for name in part.skipped],
            [place for part in parts for place in part.territory],
            all(part.has_order for part in parts),
            [[len(part.files), *part.given] for part in parts],
        )

    def fingerprint(self, options: JobOptions, ignoring: Sequence[str] = ()) -> str:
        """Equal for two runs that must give the same result."""
        chosen = {name: value for name, value in options.to_json().items() if name not in ignoring}
        files = [(str(f.place), f.name, f.size, f.modified, f.version) for f in self.files]
        text = json.dumps([VERSION, type(options).__name__, chosen, files, *self.given])
        return hashlib.sha256(text.encode()).hexdigest()

    def record(self, options: JobOptions) -> dict[str, Any]:
        """The part of `run.json` that every job has."""
        libraries = {module.__name__: module.__version__ for module in (pyspark, pyarrow, numpy)}
        libraries["numba"] = version("numba")
        files = [{"path": str(file.place), "bytes": file.size} for file in self.files]
        return {
            "options": options.to_json(),
            "versions": {"minespark": VERSION, "python": platform.python_version(), **libraries},
            "fingerprint": self.fingerprint(options),
            "inputs": files if self.has_order else "DataFrame",
            "skipped": sorted(set(self.skipped)),
        }
