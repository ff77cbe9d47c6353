"""`run.json`, the manifest of a result: its format version, and reading it."""

import json
from typing import Any

from minespark.errors import MinesparkError
from minespark.runtime.places import Place

MANIFEST_FILE = "run.json"
MANIFEST_FORMAT = 1  # also that of the manifests of release 0.1.0, which have no `format` key
TOOL_NAME = "minespark"


def create_manifest(sections: dict[str, Any]) -> dict[str, Any]:
    """Return `sections` after the keys that identify the file. Readers expect `tool` first."""
    return {"tool": TOOL_NAME, "format": MANIFEST_FORMAT, **sections}


def find_manifest(path: Place) -> dict[str, Any] | None:
    """Return the manifest at `path`, or None if it is missing, unreadable or another tool's.

    Raises MinesparkError if its format is newer than this release reads.
    """
    try:
        manifest = json.loads(path.read())
    except (OSError, ValueError):
        return None
    if not isinstance(manifest, dict) or manifest.get("tool") != TOOL_NAME:
        return None
    if (version := manifest.get("format", 1)) not in range(1, MANIFEST_FORMAT + 1):
        raise MinesparkError(
            f"{path} has format {version!r}, and needs a newer minespark: "
            f"this release reads formats up to {MANIFEST_FORMAT}."
        )
    return manifest


def read_manifest(result_directory: Place) -> dict[str, Any]:
    """Return the manifest of an earlier result, which a job takes as its input."""
    if manifest := find_manifest(result_directory / MANIFEST_FILE):
        return manifest
    raise MinesparkError(f"{result_directory} is not a result: it has no readable {MANIFEST_FILE}.")


def list_parquet_parts(manifest: dict[str, Any], table: str) -> list[str]:
    """Return the files of a result's `table`, in the order in which they were written."""
    names = [n for n in manifest["files"] if n.startswith(f"{table}/") and n.endswith(".parquet")]
    return sorted(names, key=lambda name: (len(name), name))
