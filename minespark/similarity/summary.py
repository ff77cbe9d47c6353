"""A join, a search for neighbours, or entity resolution, in a few lines."""

from typing import Any

from minespark.report.footnotes import footnotes


def summarise(record: dict[str, Any]) -> str:
    counts = record["counts"]
    lines = [f"Read {counts['rows']:,} rows, as {' and as '.join(record['read_as'])}."]
    notes = {"Empty sets or zero vectors, which match nothing": counts["empty"]}
    return "\n".join(lines + record["report"]["findings"] + footnotes(record, notes))
