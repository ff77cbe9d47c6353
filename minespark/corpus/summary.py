"""A run over a corpus in a few lines."""

from collections.abc import Callable
from typing import Any

from minespark.cost.units import size
from minespark.report.footnotes import footnotes

MOST_LINES = 12

Record = dict[str, Any]
Said = tuple[str, list[str], dict[str, int | None]]  # why documents went, findings, and footnotes


def summarise(record: Record) -> str:
    if "steps" not in record:
        reasons, findings, notes = _DESCRIBERS[record["command"]](record, record["options"])
        lines = [_account(record["counts"], reasons), *_books(record), *findings]
        return "\n".join(lines + footnotes(record, notes))
    lines = [_account(record["counts"], ""), *_books(record)]
    for number, step in enumerate(record["steps"], 1):
        reasons, findings, notes = _DESCRIBERS[step["command"]](
            step, record["options"]["steps"][number - 1]
        )
        findings += [f"{what}: {count:,}." for what, count in notes.items() if count]
        lines.append(f"{number}. {step['command']}: {_account(step['counts'], reasons)}")
        lines += [f"   {line}" for line in findings]
    return "\n".join(lines + footnotes(record, {}))


def _account(counts: dict[str, int], reasons: str) -> str:
    share = f"{counts['removed'] / max(1, counts['input']):.1%}"
    return (
        f"Read {counts['input']:,} documents: kept {counts['kept']:,}, "
        f"removed {counts['removed']:,} ({'; '.join(filter(None, [share, reasons]))})."
    )


def _books(record: Record) -> list[str]:
    book = record.get("by_split") or {}
    if len(book) < 2:
        book = record.get("by_folder") or {}
    lines = [f"  {name}: removed {n['removed']:,} of {n['input']:,}" for name, n in book.items()]
    return lines if 1 < len(book) <= MOST_LINES else []


def _dedup(record: Record, options: Record) -> Said:
    counts, metrics, recipe = record["counts"], record["metrics"], record["recipe"]
    threshold, banding, lines = (
        recipe["threshold"],
        f"{recipe['bands']} bands of {recipe['rows']}",
        [],
    )
    if not options["text_column"] and recipe["columns"]["text0"] != "text":
        lines.append(f"The text is the lone column {recipe['columns']['text0']!r}.")
    if options["method"] == "simhash":
        bits = options["distance"]
        lines.append(
            f"Each removed fingerprint is within {bits} bits of a kept one, and none was missed."
        )
    elif recipe["linkage"] == "verified":
        lines.append(
            f"Every removal was verified at similarity {threshold} or more. With {banding}, "
            f"a pair at {threshold} "
            f"is missed with probability {metrics['miss_at_threshold']:.2%}."
        )
    else:
        lines.append(
            f"Candidates from {banding} were not verified: "
            f"{metrics['share_below_threshold']:.1%} of {metrics['sampled_removals']:,} "
            f"sampled removals are below similarity {threshold}."
        )
    if options["against"]:
        lines.append(f"Compared with {record['index']['compared_with']:,} indexed documents.")
    if record.get("index", {}).get("retried"):
        lines.append("The index holds this very batch, so only batches before it were compared.")
    if record.get("index", {}).get("replaced"):
        lines.append(f"The kept documents replaced a batch of the index in {options['save_index']}")
    elif options["save_index"] and not record["index"]["retried"] and "commit" in record["index"]:
        lines.append(f"The kept documents were added to the index in {options['save_index']}")
    notes = {"Blank or null texts, all kept": counts["blank"]}
    return f"{counts['exact']:,} exact and {counts['near']:,} near duplicates", lines, notes


def _cuts(counts: dict[str, int]) -> str:
    return (
        f"Made {counts['cuts']:,} cuts, of {size(counts['cut_bytes'])} "
        f"({counts['cut_bytes'] / max(1, counts['text_bytes']):.1%} of the text). "
        f"{counts['shortened']:,} kept documents are shorter."
    )


def _spans(record: Record, _: Record) -> Said:
    return "those with nothing left", [_cuts(record["counts"])], {}


def _leaks(record: Record, _: Record) -> Said:
    counts, recipe = record["counts"], record["recipe"]
    lines = [
        f"{counts['leaked']:,} of {counts['test_items']:,} test items "
        f"({', '.join(recipe['test_columns'])}) have leaked, into "
        f"{counts['contaminated']:,} documents. See items/ and leaks/."
    ]
    notes = {
        f"Test items of under {recipe['min_words']} words, not searched for": counts["too_short"],
        "Test items too common in the corpus to be evidence": counts.get("too_common"),
        "Test items with text that many share, which is not evidence": counts.get(
            "with_shared_text"
        ),
        "Documents with only such shared text, all kept": counts.get("only_shared_text"),
    }
    if recipe["action"] == "cut":
        return "those with nothing left", [*lines, _cuts(counts)], notes
    return "contaminated", lines, notes


def _semantic(record: Record, _: Record) -> Said:
    counts, metrics, recipe = record["counts"], record["metrics"], record["recipe"]
    reasons = f"{counts['exact']:,} exact and {counts['semantic']:,} semantic duplicates"
    reasons += f", and {counts['prototypical']:,} prototypes" * bool(counts["prototypical"])
    search = "All pairs were compared."
    if metrics["clusters"] > 1:
        search = (
            f"A document joined {metrics['joined']:.1f} of {metrics['clusters']:,} clusters, so "
            f"that an estimated {recipe['recall']:.1%} of pairs at {recipe['threshold']} meet."
        )
    lines = [f"Each duplicate has a cosine of {recipe['threshold']} or more. {search}"]
    blank = "Blank texts, or ones that the model cannot read" if recipe["model"] else "No embedding"
    return reasons, lines, {f"{blank}, all kept": counts["blank"]}


_DESCRIBERS: dict[str, Callable[[Record, Record], Said]] = {
    "dedup": _dedup,
    "dedup-spans": _spans,
    "decontaminate": _leaks,
    "dedup-semantic": _semantic,
}
