"""A graph run in a few lines."""

from typing import Any

from minespark.report.footnotes import footnotes

SHOWN_TABLES, SHOWN_NODES = 3, 5


def summarise(record: dict[str, Any]) -> str:
    counts, metrics = record["counts"], record["metrics"]
    found = [f"{counts[key]:,} {key}" for key in ("nodes", "links") if key in counts]
    found += [f"{counts[key]:,} {key}" for key in ("components", "triangles") if key in counts]
    read = f"Read {counts['edges']:,} edges" if "edges" in counts else "Blended"
    lines = [f"{read}: {', '.join(found)}."]
    if "rounds" in metrics:
        sets = f", for {len(metrics['topics']):,} teleport sets" if "topics" in metrics else ""
        bound = metrics.get("error_bound")
        error = (
            f"about {metrics['error_estimate']:.1e}" if bound is None else f"at most {bound:.1e}"
        )
        lines.append(f"After {metrics['rounds']:,} rounds{sets}, the error is {error}.")
    for title, leaders in list(record["report"]["leaders"].items())[:SHOWN_TABLES]:
        if shown := [f"{name} ({_value(value)})" for name, value in leaders[:SHOWN_NODES]]:
            lines.append("".join(filter(str.isprintable, f"{title}: {', '.join(shown)}")))
    if "weight_column" in record["options"] and record["options"]["weight_column"] is None:
        lines += [
            f"Links are not weighted. To use the column {name!r}, pass --weight-column {name}."
            for name in record.get("unused_columns", ())
            if name.casefold() in ("weight", "3")
        ]
    notes = {
        "Self-loops dropped": counts.get("dropped_self_loops"),
        "Chosen nodes that are not in the graph": counts.get("unknown_seeds"),
        "Nodes in the base set": counts.get("base_set"),
    }
    return "\n".join(lines + footnotes(record, notes))


def _value(value: float) -> str:
    return f"{value:,}" if isinstance(value, int) else f"{value:.4g}"
