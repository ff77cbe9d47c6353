"""A selection, or a replay, in a few lines."""

from typing import Any

from minespark.report.footnotes import footnotes


def summarise(record: dict[str, Any]) -> str:
    return "\n".join((_selection if record["command"] == "select" else _replay)(record))


def _selection(record: dict[str, Any]) -> list[str]:
    counts, metrics, options = record["counts"], record["metrics"], record["options"]
    read = f"{counts['rows']:,} rows, as {' and as '.join(record['read_as'])}"
    if "nodes" in counts:
        read = f"{counts['rows']:,} edges between {counts['nodes']:,} nodes"
    cost = f", at a cost of {metrics['cost']:,.6g}" if "cost" in metrics else ""
    about = "an estimated " if metrics.get("bound_is_estimated") else ""
    lines = [
        f"Read {read}. Picked {metrics['picks']:,}{cost}.",
        f"Their value is {metrics['value']:,.8g}, and no choice has more than "
        f"{about}{metrics['upper_bound']:,.8g}.",
    ]
    if "mean_cost" in metrics:
        what = "1 - cosine" if options["metric"] == "cosine" else "squared distance"
        lines.append(
            f"The mean {what} to the nearest pick is {metrics['mean_cost']:.6g}, and cannot be "
            f"under {about}{metrics['least_mean_cost']:.6g}."
        )
    if "error" in metrics:
        lines.append(
            f"That spread is within {metrics['error']:.1%}, from {metrics['sets']:,} samples."
        )
    if options["budget"] is None and metrics["picks"] < options["k"]:
        lines.append("No other row would add anything.")
    return lines + footnotes(record, {"Empty sets or zero vectors, never picked": counts["empty"]})


def _replay(record: dict[str, Any]) -> list[str]:
    counts, metrics = record["counts"], record["metrics"]
    best = "The offline optimum is" if metrics["optimum_is_exact"] else "No allocation earns over"
    markets = f" in {counts['markets']:,} markets" * (counts["markets"] > 1)
    lines = [f"Replayed {counts['rows']:,} queries{markets}. {best} {metrics['optimum']:,.10g}."]
    for name, revenue in metrics["revenue"].items():
        runs = len(record["report"]["runs"][name])
        share = revenue / metrics["optimum"] if metrics["optimum"] else 1
        lines.append(
            f"  {name}: {revenue:,.10g} ({share:.1%})" + f", the mean of {runs} seeds" * (runs > 1)
        )
    return lines + footnotes(record, {"Queries that nobody bids on": counts["without_bids"]})
