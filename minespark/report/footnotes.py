"""The last lines of a run's summary."""

from collections.abc import Mapping
from typing import Any


def footnotes(record: dict[str, Any], own: Mapping[str, int | None]) -> list[str]:
    """The job's own counts and those that every job has, where they are not 0."""
    notes = {
        **own,
        "Bad rows set aside in rejected/": record["counts"].get("rejected"),
        "Files and folders skipped, listed in run.json": len(record["skipped"]),
    }
    return [f"{what}: {count:,}." for what, count in notes.items() if count]
