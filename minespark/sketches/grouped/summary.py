"""What the summary and the report show of a sketch job's tables."""

import math
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from minespark.cost.units import estimate_text
from minespark.report.footnotes import footnotes
from minespark.sketches.estimate import Estimate
from minespark.sketches.values import item_text

REPORTED_ROWS, PRINTED_ROWS, LONGEST_TEXT = 40, 12, 60


def excerpt(rows: pa.Table, groups: int) -> pa.Table:
    """The largest estimates if each group has one, and else the first rows."""
    if groups == len(rows) > REPORTED_ROWS and _has_estimates(rows):
        rows = rows.take(pc.select_k_unstable(rows, REPORTED_ROWS, [("estimate", "descending")]))
    rows = rows.slice(0, REPORTED_ROWS)
    temporal = [pa.types.is_temporal(kind) for kind in rows.schema.types]
    columns = [c.cast(pa.string()) if t else c for c, t in zip(rows.columns, temporal, strict=True)]
    return pa.table(columns, rows.column_names) if columns else rows


def _has_estimates(rows: pa.Table) -> bool:
    return "estimate" in rows.column_names and not rows["estimate"].null_count


def shown(excerpts: list[list[dict[str, Any]]], by: list[str]) -> list[dict[str, Any]]:
    """The tasks' excerpts as one, of JSON values."""
    rows = [row for rows in excerpts for row in rows if row]
    single = len({tuple(row[name] for name in by) for row in rows}) == len(rows)
    if single and all(row.get("estimate") is not None for row in rows):
        rows.sort(key=lambda row: -row["estimate"])
    return [{name: _plain(value) for name, value in row.items()} for row in rows[:REPORTED_ROWS]]


def _plain(value: Any) -> Any:
    if (
        value is None
        or isinstance(value, int)
        or (isinstance(value, float) and math.isfinite(value))
    ):
        return value
    return item_text(value)[:LONGEST_TEXT]


def summarise(record: dict[str, Any]) -> str:
    counts, nulls = record["counts"], {}
    groups = f" in {counts['groups']:,} groups" if counts["groups"] != 1 else ""
    lines = [f"Read {counts['rows']:,} rows{groups}."]
    for name, about in record["metrics"]["sketches"].items():
        rows = record["report"]["answers"][name]
        column = about["columns"].get("values") or about["columns"]["sketch"]
        lines += [f"{about['sketch']} of {column}:", *map(_line, rows[:PRINTED_ROWS])]
        lines += ["  ..."] * (len(rows) > PRINTED_ROWS)
        nulls[f"Nulls skipped in {name}"] = about["nulls"]
    return "\n".join("".join(filter(str.isprintable, s)) for s in lines + footnotes(record, nulls))


def _line(row: dict[str, Any]) -> str:
    labels = [
        f"{name} {_text(value)}" for name, value in row.items() if name not in Estimate._fields
    ]
    if row.get("estimate") is None:
        return f"  {', '.join(labels)}"
    estimate, lower, upper = (estimate_text(row[name]) for name in Estimate._fields)
    bounds = f" ({lower} to {upper})" if lower != upper else ""
    return f"  {', '.join(labels)}{': ' * bool(labels)}{estimate}{bounds}"


def _text(value: Any) -> str:
    return "null" if value is None else str(value)
