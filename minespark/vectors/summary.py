"""A job over rows of numbers, in a few lines."""

from typing import Any

from minespark.report.footnotes import footnotes

LISTED_NAMES = 8


def summarise(record: dict[str, Any]) -> str:
    counts, metrics, columns = record["counts"], record["metrics"], record["columns"]
    shape = f"{counts['rows']:,} rows of {counts['width']:,} values"
    used = columns["used"]
    lines = [f"Read {shape}, from the column{'s' * (len(used) > 1)} {_listed(used)}."]
    if columns["left_out"]:
        lines.append(f"Columns that are not taken as coordinates: {_listed(columns['left_out'])}.")
    if "choices" in metrics:
        lines.append(f"{'k':>8}{'cost':>14}{'silhouette':>12}")
        for row in metrics["choices"]:
            silhouette = "" if row["silhouette"] is None else f"{row['silhouette']:.3f}"
            lines.append(f"{row['k']:>8}{row['cost']:>14.6g}{silhouette:>12}")
    lines += record["report"].get("findings", [])
    notes = {"Zero vectors, which have no direction and no cluster": metrics.get("zero_vectors")}
    return "\n".join(lines + footnotes(record, notes))


def _listed(names: list[str]) -> str:
    more = len(names) - LISTED_NAMES
    shown = ", ".join(name[:40] or "(unnamed)" for name in names[:LISTED_NAMES])
    return shown + (f" and {more:,} more" if more > 0 else "")
