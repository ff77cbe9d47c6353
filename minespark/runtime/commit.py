"""The output folder: checked before a run starts, and made to appear whole when it ends.

Tasks write drafts under unique names in a hidden folder beside the output. The driver gives the
drafts of successful attempts their final names, and adds `run.json`, which lists them. Locally the
finished folder then takes the output's place in one rename. An object store has no rename, so files
are moved into the output one by one, and `run.json` comes last.
"""

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import Any

from pyarrow.fs import FileType

from minespark.errors import MinesparkError
from minespark.report.page import render
from minespark.runtime.claims import claim_of
from minespark.runtime.durability import sync_paths
from minespark.runtime.manifest import MANIFEST_FILE, create_manifest, find_manifest
from minespark.runtime.permissions import copy_permissions, make_private_directory
from minespark.runtime.places import Location, Place

REPORT = "report.html"
LOG = "spark.log"
MOVES_AT_ONCE = 32
DESKTOP_FILES = {".DS_Store", "Thumbs.db"}  # which a file manager leaves in any directory


def refuse_overlap(what: str, place: Place, territory: Iterable[Place]) -> None:
    for other in territory:
        if place.contains(other) or other.contains(place):
            raise MinesparkError(f"The {what} {place} overlaps the input {other}. Choose another.")


class Output:
    def __init__(
        self, location: Location, overwrite: bool, territory: Iterable[Place] = ()
    ) -> None:
        self.place = Place.of(location).resolved()
        self._overwrite = overwrite
        refuse_overlap("output", self.place, territory)
        if self.place.is_local and os.path.ismount(self.place.path):
            raise MinesparkError(f"{self.place} is a mount point. Name a folder inside it.")
        if not self.place.is_local and "/" not in self.place.path.strip("/"):
            raise MinesparkError(f"{self.place} is a whole bucket. Name a folder inside it.")
        self.staging = self.place.parent / f".{self.place.name}.minespark"
        self.drafts = self.staging / "drafts"
        self._is_durable = True

    @classmethod
    def create_scratch(cls, directory: Place) -> "Output":
        """An output that is deleted with its process, and so need not be flushed to disk."""
        output = cls(directory, overwrite=False)
        output._is_durable = False
        return output

    def finished(self, fingerprint: str | None) -> dict[str, Any] | None:
        """The record of this very run, if it is there. Refuses to endanger anything else."""
        if self.place.info().type == FileType.File:
            raise MinesparkError(f"The output {self.place} is a file. Name a folder.")
        sizes, record = _list_file_sizes(self.place), find_manifest(self.place / MANIFEST_FILE)
        listed = record["files"] if record else []
        if record and fingerprint and record["fingerprint"] == fingerprint and not self._overwrite:
            # The manifests of release 0.1.0 have no sizes, but no run has their fingerprints.
            for name, expected in zip(listed, record["file_bytes"], strict=True):
                if (actual := sizes.get(name)) != expected:
                    state = (
                        "is missing"
                        if actual is None
                        else f"has {actual:,} bytes, not {expected:,}"
                    )
                    raise MinesparkError(
                        f"{self.place} holds this run's result, but {name} {state}. "
                        "Pass --overwrite to write it again."
                    )
            return record
        ours = {*listed, *self._moving(), *([MANIFEST_FILE, LOG] if record else [])}
        if foreign := [
            name for name in sizes.keys() - ours if name.rpartition("/")[2] not in DESKTOP_FILES
        ]:
            raise MinesparkError(
                f"{self.place} holds files that minespark did not write, such as {min(foreign)}. "
                "Choose another output, or move them."
            )
        if record and not self._overwrite:
            raise MinesparkError(
                f"{self.place} holds an earlier result, which differs in its options or inputs. "
                "Pass --overwrite to replace it."
            )
        return None

    def _moving(self) -> list[str]:
        """The files that an interrupted commit to an object store may have left in the output."""
        note = self.staging / "moving.json"
        return list(json.loads(note.read())) if note.exists() else []

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Hold the output for one run.

        The staging folder goes when the run succeeds. Otherwise it stays, for the next attempt.
        """
        with ExitStack() as stack:
            try:
                make_private_directory(self.staging, self.place)
                self._claim = claim_of(self.staging)
                stack.callback(self._claim.release)
                if not self._claim.acquire():
                    raise MinesparkError(f"Another run is writing to {self.place}.")
            except OSError as error:
                raise MinesparkError(f"Cannot write beside {self.place}: {error}") from None
            self._restore_replaced()
            for leftover in ("drafts", "result", "replaced"):
                (self.staging / leftover).remove_folder()
            self.drafts.make_folder()
            try:
                yield
            except BaseException:
                if self.is_claimed():
                    self.drafts.remove_folder()
                raise
            if not self.place.is_local:
                self._claim.release()  # or it might be renewed after its folder has gone
            self.staging.remove_folder()

    def is_claimed(self) -> bool:
        return self._claim.held()

    def commit(
        self, files: Mapping[str, Place], folders: Iterable[str], record: dict[str, Any]
    ) -> dict[str, Any]:
        """Give the drafts their names under the output, and return the record as written.

        A record with a `report` section, even an empty one, also gets `report.html`.
        """
        self.finished(None)  # someone may have put files there during the run
        if not self.is_claimed():
            raise MinesparkError(f"This run stalled, and another took over {self.place}.")
        record = create_manifest(record)
        if "report" in record:
            files = {**files, REPORT: self.drafts.unique()}
            files[REPORT].write(render(record).encode())
        record["files"] = sorted(files)
        result = self.staging / "result" if self.place.is_local else self.place
        if not self.place.is_local:
            old = (find_manifest(self.place / MANIFEST_FILE) or {}).get(
                "files", []
            ) + self._moving()
            (self.staging / "moving.json").write(json.dumps([*old, *files]).encode())
            (self.place / MANIFEST_FILE).remove()
            self.place.remove_folder()
        directories = {result / name for name in folders} | {(result / n).parent for n in files}
        for directory in directories | {result}:
            directory.make_folder()
        if self.place.is_local:
            for name, draft in files.items():
                draft.move(result / name)
        else:
            with ThreadPoolExecutor(MOVES_AT_ONCE) as pool:
                list(pool.map(lambda name: files[name].move(result / name), files))
        sizes = _list_file_sizes(result)
        record["file_bytes"] = [sizes[name] for name in record["files"]]
        (result / MANIFEST_FILE).write(json.dumps(record, indent=1, ensure_ascii=False).encode())
        if self.place.is_local:
            self._rename_into_place(result)
        return record

    def _rename_into_place(self, result: Place) -> None:
        """Replace a local output with `result`, whose files are on disk before the old ones go."""
        if self._is_durable:
            sync_paths([result, *(result.at(info.path) for info in result.listing(recursive=True))])
        if (self.staging / LOG).exists():
            (self.staging / LOG).move(result / LOG)
        if self.place.exists():
            copy_permissions(self.place, result)
            self.place.move(self.staging / "replaced")
        try:
            result.move(self.place)
        except BaseException:
            self._restore_replaced()
            raise
        if self._is_durable:
            sync_paths([self.place.parent])

    def _restore_replaced(self) -> None:
        """Undo a commit that stopped between its two renames."""
        replaced = self.staging / "replaced"
        if replaced.exists() and not self.place.exists():
            replaced.move(self.place)


def _list_file_sizes(directory: Place) -> dict[str, int]:
    return {
        info.path[len(directory.path) + 1 :]: info.size
        for info in directory.listing(recursive=True)
        if info.type != FileType.Directory
    }
