"""An itemsets run in a few lines."""

from typing import Any

from minespark.report.footnotes import footnotes

SHOWN = 3


def summarise(record: dict[str, Any]) -> str:
    counts, report = record["counts"], record["report"]
    if record["command"] == "itemsets":
        lines = _mined(record)
        lines += [
            f"  {', '.join(rule['antecedent'])} => {', '.join(rule['consequent'])} "
            f"(confidence {rule['confidence']:.2f}, lift {rule['lift']:.1f})"
            for rule in report.get("rules", [])[:SHOWN]
        ]
    else:
        lines = [f"Read {counts['baskets']:,} baskets: the rules add to {counts['predicted']:,}."]
    lines += footnotes(record, {})
    return "\n".join("".join(filter(str.isprintable, line)) for line in lines)


def _mined(record: dict[str, Any]) -> list[str]:
    counts, metrics, options = record["counts"], record["metrics"], record["options"]
    kind, passes = options["kind"].replace("all", "frequent"), metrics["passes"]
    longest = len(record["report"]["lengths"])
    lines = [
        f"Read {counts['baskets']:,} baskets: {counts['itemsets']:,} {kind} itemsets are in at "
        f"least {metrics['min_count']:,}. The longest has {longest} items."
    ]
    if metrics["method"] != options["method"]:
        lines.append(f"The count is too low for {options['method']} here, so apriori finished.")
    candidates, pairs = (sum(each[key] for each in passes) for key in ("candidates", "pairs"))
    if candidates:
        lines.append(
            f"{len(passes)} passes counted {candidates:,} candidates, with {pairs:,} of the "
            f"{metrics['apriori_pairs']:,} pairs of frequent items."
        )
    if "rules" in counts:
        return [
            *lines,
            f"{counts['rules']:,} rules have confidence {options['min_confidence']} or more.",
        ]
    return [*lines, "For rules, pass --min-confidence."]
