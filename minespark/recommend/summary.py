"""A recommender's run in a few lines."""

from typing import Any

from minespark.report.footnotes import footnotes

SHOWN = "rmse", "precision", "recall", "map", "ndcg", "coverage"


def summarise(record: dict[str, Any]) -> str:
    counts, metrics = record["counts"], record["metrics"]
    if record["command"] == "split":
        lines = [f"Split the ratings: {counts['train']:,} to train on, {counts['test']:,} to test."]
    else:
        sizes = ", ".join(f"{counts[name]:,} {name}" for name in ("ratings", "users", "items"))
        lines = [f"The {metrics['kind']} model has {sizes}."]
    if (losses := metrics.get("losses")) and record["command"] == metrics["kind"]:
        state = {True: ", and has converged", False: ", and was still falling", None: ""}[
            metrics.get("converged")
        ]
        lines.append(f"After {len(losses)} iterations the loss is {losses[-1]:.5g}{state}.")
    evaluation = metrics.get("evaluation", {})
    for segment in ("known", "new"):
        lines += _table(f"{segment} users, at {evaluation.get('k')}", evaluation.get(segment, {}))
    notes = {
        "Rows that repeat a pair": counts.get("repeats"),
        "Counts of 0, which are no interactions": counts.get("zero_counts"),
        "Users folded in": counts.get("folded_in"),
        "Ratings of unknown items, left out": counts.get("unknown_items"),
        "Users given recommendations": counts.get("recommended_for"),
        "Unknown users, given a fallback": counts.get("unknown_users"),
        "Predictions": counts.get("predictions"),
        "Predictions that are fallbacks": counts.get("fallbacks"),
    }
    return "\n".join(lines + footnotes(record, notes))


def _table(title: str, rows: dict[str, dict[str, float]]) -> list[str]:
    if not (names := [name for name in SHOWN if any(name in row for row in rows.values())]):
        return []
    lines = [f"{title.capitalize():<20}" + "".join(f"{name:>10}" for name in names)]
    for model, row in rows.items():
        cells = (f"{row[name]:>10.4f}" if name in row else " " * 10 for name in names)
        lines.append(f"  {model:<18}{''.join(cells)}")
    return lines
