"""Read the key types of earlier results from their `run.json`, before they are merged."""

from collections.abc import Iterable

from minespark.errors import MinesparkError
from minespark.runtime.formats.reader import DataFile
from minespark.runtime.manifest import MANIFEST_FILE, find_manifest
from minespark.runtime.places import Place
from minespark.sketches.values import INTEGER_KEYS, STRING_KEYS


def read_key_type(files: Iterable[DataFile]) -> str | None:
    """Return the key type of the result tables that `files` are in, or None if none records one.

    Raises MinesparkError if they differ. Cost: one read of a manifest for each table directory.
    """
    directories: dict[str | None, Place] = {}  # one example for each key type
    for directory in dict.fromkeys(file.place.parent for file in files if not file.pinned):
        manifest = find_manifest(directory.parent / MANIFEST_FILE)
        if manifest and manifest["command"] == "sketch":
            table_metrics = manifest["metrics"]["sketches"].get(directory.name, {})
            directories.setdefault(table_metrics.get("key_type"), directory.parent)
    if INTEGER_KEYS in directories and STRING_KEYS in directories:
        raise MinesparkError(
            f"{directories[INTEGER_KEYS]} has integer keys and {directories[STRING_KEYS]} has "
            'string keys. HyperLogLog and theta hash 7 and "7" differently, so a merge would count '
            "such ids twice. Make each result that has integer keys again with --as-text "
            "(as_text=True in Python), or sketch all of the inputs in one run."
        )
    return next(filter(None, directories), None)
