"""From what the user typed (files, folders, globs, URIs) to an ordered list of data files."""

import os
import posixpath
import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from fnmatch import fnmatchcase

from pyarrow.fs import FileInfo, FileType

from minespark.errors import MinesparkError
from minespark.runtime.file_selection import get_extensions, infer_format, select_data_files
from minespark.runtime.formats import EXTENSIONS
from minespark.runtime.formats.reader import DataFile
from minespark.runtime.inputs import Inputs
from minespark.runtime.options import JobOptions
from minespark.runtime.places import Location, Place
from minespark.runtime.table_logs import SINK_LOG, TableLogs

GLOB = re.compile(r"[*?[]")
SCRATCH_DIRECTORIES = {"_temporary", SINK_LOG, "__MACOSX", "__pycache__"}
MAX_CONCURRENT_REQUESTS = 25  # the size of Arrow's pool of S3 connections
MIN_ETAG_COUNT = 1000
ETAG_WINDOW_NANOSECONDS = 10 * 10**9  # S3 rounds modification times to seconds


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name in SCRATCH_DIRECTORIES


def _is_directory(info: FileInfo) -> bool:
    return bool(info.type == FileType.Directory)


def _matches_glob(names: Sequence[str], patterns: Sequence[str]) -> bool:
    """Whether a path's components match a glob's, where `**` stands for any number of them."""
    if not (names and patterns):
        return not (names or patterns)
    if patterns[0] == "**":
        starts = range(len(names) + 1)
        return any(_matches_glob(names[start:], patterns[1:]) for start in starts)
    return fnmatchcase(names[0], patterns[0]) and _matches_glob(names[1:], patterns[1:])


class _InputExpander:
    """Expands input arguments to files, and records in `listing` what it skips."""

    def __init__(self, options: JobOptions) -> None:
        self.listing, self._options, self._table_logs = Inputs(), options, TableLogs()

    def expand_input(self, place: Place) -> tuple[Place, list[FileInfo]]:
        """Return the directory that one input's file names start from, and its data files."""
        info, options = place.info(), self._options
        if info.type == FileType.File:
            if not (
                infer_format(place.name, options)[0] or options.include or options.reads_fields
            ):
                raise MinesparkError(
                    f"{place}: the format goes by the extension, which must be one of "
                    f"{', '.join(EXTENSIONS)}. To read it as one document, pass --include."
                )
            return place.parent, self._filter_files(place.parent, [info], [info])
        parts = place.path.split("/")
        fixed = len(parts)
        if not _is_directory(info):
            fixed = next((i for i, part in enumerate(parts) if GLOB.search(part)), 0)
            if not fixed:
                raise MinesparkError(f"{place} does not exist, or is not a regular file or folder.")
        base = place.at("/".join(parts[:fixed]) or "/")
        found = list(self._expand_glob(base, parts[fixed:]))
        selected = select_data_files(base, found, options)
        if not selected:
            raise MinesparkError(
                f"{place} has no data files ({', '.join(get_extensions(options))}). To read other "
                "files, pass a pattern, such as --include '*.py' or --include 'part-*'."
            )
        return base, self._filter_files(base, found, selected)

    def _filter_files(
        self, base: Place, found: list[FileInfo], selected: list[FileInfo]
    ) -> list[FileInfo]:
        """Return the `selected` files that are current, and record the rest of `found`."""
        current = [
            info
            for info in selected
            if self._table_logs.is_current(
                base.at(info.path), infer_format(info.base_name, self._options)[0]
            )
        ]
        paths = {info.path for info in current}
        self.listing.skipped += [str(base.at(i.path)) for i in found if i.path not in paths]
        return sorted(current, key=lambda info: info.path)

    def _list_directory(self, directory: Place) -> list[FileInfo]:
        if directory.is_local and os.path.isdir(directory.path):
            # Arrow's own listing omits a broken link, which may be a file that failed to download.
            paths = [(directory / name).path for name in os.listdir(directory.path)]
            entries = list(directory.fs.get_file_info(paths))
        else:
            entries = directory.listing()
        self._table_logs.add_listing(directory, entries)
        return entries

    def _walk_directory(self, directory: Place, ancestors: frozenset[Place]) -> Iterator[FileInfo]:
        """Yield the files under a directory, following links but not loops."""
        real = directory.resolved()
        if real in ancestors:
            return
        if real.parent not in ancestors:
            self.listing.territory.append(real)
        entries = self._list_directory(directory)
        self._table_logs.refuse_table(directory)
        for info in entries:
            if _is_hidden(info.base_name):
                self.listing.skipped.append(str(directory.at(info.path)))
            elif _is_directory(info):
                yield from self._walk_directory(directory.at(info.path), ancestors | {real})
            else:
                yield info

    def _expand_glob(self, directory: Place, patterns: Sequence[str]) -> Iterator[FileInfo]:
        if not patterns:
            yield from self._walk_directory(directory, frozenset())
        elif patterns[0] == "**":
            for info in self._walk_directory(directory, frozenset()):
                names = info.path[len(directory.path) :].lstrip("/").split("/")
                if _matches_glob(names, patterns):
                    yield info
        else:
            for info in self._list_directory(directory):
                if _is_hidden(info.base_name) or not fnmatchcase(info.base_name, patterns[0]):
                    continue
                if _is_directory(info):
                    yield from self._expand_glob(directory.at(info.path), patterns[1:])
                elif len(patterns) == 1:
                    yield info


def list_files(inputs: Sequence[Location], options: JobOptions) -> Inputs:
    """List the data files in input order: by argument, then by path."""
    expander = _InputExpander(options)
    try:
        expanded = [expander.expand_input(Place.of(location)) for location in inputs]
        files = attach_versions(_create_data_files(expanded, options))
    except (OSError, UnicodeError) as error:
        raise MinesparkError(str(error)) from None
    listing = expander.listing
    if not files:
        raise MinesparkError(f"No input file is committed in the {SINK_LOG} of its streaming sink.")
    listing.files = files
    listing.territory += [file.place.resolved() for file in files]
    return listing


def _create_data_files(
    expanded: Sequence[tuple[Place, list[FileInfo]]], options: JobOptions
) -> list[DataFile]:
    if not expanded:
        raise MinesparkError("There is no input.")
    top = posixpath.commonpath([base.path.lstrip("/") for base, _ in expanded])
    files: dict[str, DataFile] = {}
    for base, infos in expanded:
        for info in infos:
            place, name = base.at(info.path), info.path.lstrip("/")[len(top) :].lstrip("/")
            if info.type != FileType.File:
                raise MinesparkError(f"{place} is a broken link, or not a regular file.")
            if name in files and files[name].place != place:
                raise MinesparkError(f"{place} and {files[name].place} have the same path.")
            form, compression = infer_format(info.base_name, options)
            if options.reads_fields and form in (None, "csv", "text"):
                form = "numbers" if options.reads_vectors else "fields"
            files[name] = DataFile(
                place, name, info.size, info.mtime_ns, form or "text", compression
            )
    return list(files.values())


def attach_versions(files: Sequence[DataFile]) -> list[DataFile]:
    """Return the files with their `version`.

    Arrow's listing of an object store has no ETags, and each costs a request, so only the newest
    objects get one. The server sets modification times, and a newer object shows that its clock has
    passed an older one's: overwriting that one changes its `modified`.
    """
    remote = [file for file in files if not file.place.is_local]
    times = sorted((file.modified or 0 for file in remote), reverse=True) or [0]
    min_modified = min(times[:MIN_ETAG_COUNT][-1], times[0] - ETAG_WINDOW_NANOSECONDS)
    newest = [file.place for file in remote if (file.modified or 0) >= min_modified]
    with ThreadPoolExecutor(MAX_CONCURRENT_REQUESTS) as pool:
        etags = dict(zip(newest, pool.map(Place.read_version, newest), strict=True))
    return [
        replace(f, version=f.place.read_version() if f.place.is_local else etags.get(f.place))
        for f in files
    ]


def as_csv(file: DataFile) -> DataFile:
    """A CSV file that is known to have a header may have line breaks in fields, and no comments."""
    is_csv = file.format == "fields" and re.search(r"\.[ct]sv\b", file.place.name.lower())
    return replace(file, format="csv") if is_csv else file
