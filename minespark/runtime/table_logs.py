"""Directories in which only a log says which files are current.

A Delta, Hudi or Iceberg table keeps deleted and rewritten files, so its files are refused by any
path. A Spark streaming sink keeps the files of failed batches, which are skipped, as Spark does.
"""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import unquote

from pyarrow.fs import FileInfo

from minespark.errors import MinesparkError
from minespark.runtime.places import Place

SINK_LOG = "_spark_metadata"
TABLE_FORMATS = {"_delta_log": "Delta", ".hoodie": "Hudi", "metadata": "Iceberg"}
LOG_NAMES = (SINK_LOG, *TABLE_FORMATS)
ICEBERG_METADATA = re.compile(r"v?\d+(-[\w-]+)?(\.gz)?\.metadata\.json(\.gz)?")
SINK_BATCH = re.compile(r"(?P<number>\d+)(?P<compact>\.compact)?")


@dataclass(frozen=True)
class _DirectoryLogs:
    """The logs that govern the files of one directory."""

    table: Place | None = None
    sink: Place | None = None


class TableLogs:
    """Finds the logs at or above directories, and caches them for one listing."""

    def __init__(self) -> None:
        self._log_names: dict[Place, set[str]] = {}
        self._logs: dict[Place, _DirectoryLogs] = {}
        self._committed_names: dict[Place, set[str]] = {}

    def add_listing(self, directory: Place, entries: Iterable[FileInfo]) -> None:
        """Record a directory's entries, which saves probing it for each of `LOG_NAMES`."""
        self._log_names[directory.resolved()] = {i.base_name for i in entries} & set(LOG_NAMES)

    def refuse_table(self, directory: Place) -> None:
        """Raise MinesparkError if `directory` is the root of a table."""
        if table_format := self._find_table_format(directory.resolved()):
            raise MinesparkError(
                f"{directory} is a table ({table_format}) whose log says which files are current. "
                "Read it with Spark, and pass the DataFrame."
            )

    def is_current(self, file: Place, file_format: str | None) -> bool:
        """Whether `file` is outside streaming sinks, or committed. Refuses a table's data file."""
        logs = self._find_logs(file.parent)
        if logs.table and file_format == "parquet":
            self.refuse_table(logs.table)
        if logs.sink is None:
            return True
        if logs.sink not in self._committed_names:
            self._committed_names[logs.sink] = _read_committed_names(logs.sink / SINK_LOG)
        return file.name in self._committed_names[logs.sink]

    def _find_logs(self, directory: Place) -> _DirectoryLogs:
        if directory not in self._logs:
            real = directory.resolved()
            # A hidden directory, such as a work directory, is not part of what contains it.
            is_top = "/" not in real.path or real.path == "/" or real.name.startswith(".")
            above = _DirectoryLogs() if is_top else self._find_logs(real.parent)
            sink = above.sink if "=" in real.name else None  # it writes only to partitions
            self._logs[directory] = _DirectoryLogs(
                real if self._find_table_format(real) else above.table,
                real if SINK_LOG in self._get_log_names(real) else sink,
            )
        return self._logs[directory]

    def _get_log_names(self, directory: Place) -> set[str]:
        if directory not in self._log_names:
            names = self._log_names[directory] = set()
            for name in LOG_NAMES:
                with suppress(OSError):  # permissions may cover only the input's own prefix
                    if (directory / name).exists():
                        names.add(name)
        return self._log_names[directory]

    def _find_table_format(self, directory: Place) -> str | None:
        names = self._get_log_names(directory)
        for name, table_format in TABLE_FORMATS.items():
            if name in names and (name != "metadata" or _is_iceberg_metadata(directory / name)):
                return table_format
        return None


def _is_iceberg_metadata(directory: Place) -> bool:
    with suppress(OSError):  # a regular file, or no permission
        return any(ICEBERG_METADATA.fullmatch(info.base_name) for info in directory.listing())
    return False


def _read_committed_names(log_directory: Place) -> set[str]:
    """Return the names of the files that a streaming sink has committed.

    The log has absolute URIs, but a sink may have been moved, and each name holds a UUID.
    """
    matches = (SINK_BATCH.fullmatch(info.base_name) for info in log_directory.listing())
    batches = {int(match["number"]): match for match in matches if match}
    # A compact file repeats the entries of all earlier batches.
    first = max((number for number, match in batches.items() if match["compact"]), default=0)
    names = set()
    for number in range(first, max(batches, default=-1) + 1):
        file = log_directory / (batches[number][0] if number in batches else str(number))
        try:
            version, *lines = file.read().decode().splitlines()
            if version != "v1":
                raise ValueError(f"expected version 'v1', got {version[:20]!r}")
            for entry in map(json.loads, filter(None, lines)):
                name = unquote(entry["path"].rpartition("/")[2])
                if entry.get("action") == "delete":
                    names.discard(name)
                else:
                    names.add(name)
        except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
            raise MinesparkError(
                f"{log_directory.parent} is a streaming sink whose log says which files are "
                f"current, but {file} cannot be read: {error}. Read it with Spark, and pass the "
                "DataFrame."
            ) from None
    return names
