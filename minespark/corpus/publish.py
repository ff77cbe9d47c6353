"""The last pass: write `kept/` and the tables, account for every row, and commit."""

from collections import Counter, defaultdict
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from minespark.corpus.cleaning import NO_ROWS, Cleaned
from minespark.corpus.dataset_splits import find_split_name
from minespark.corpus.documents import text_of
from minespark.corpus.edits import REASON_NAMES, Reason, cuts_in, dropped_in, in_order, is_cut
from minespark.corpus.options import CorpusOptions
from minespark.corpus.reading import place
from minespark.corpus.steps import PipelineOptions, command_of
from minespark.corpus.survey import COMPARED_BYTES
from minespark.cost.figures import Cost
from minespark.runtime.arrays import array, table
from minespark.runtime.blocks import Notes
from minespark.runtime.commit import Output
from minespark.runtime.cuts import NO_CUTS
from minespark.runtime.mirror import Edit, Mirror, whole_files
from minespark.runtime.places import Place
from minespark.runtime.source import Addresses, Scan, between
from minespark.runtime.stages import Run
from minespark.runtime.stored import Stored, common_schema, write_chunk
from minespark.runtime.tables import named_parts, write_table
from minespark.runtime.task import Task, unchanged

REASONS = [REASON_NAMES[reason] for reason in Reason]


class _Step(NamedTuple):
    addresses: Addresses  # with those of the rows that it blames
    quoted: np.ndarray
    audited: np.ndarray | None


class _Job(NamedTuple):
    drafts: Place
    work: Place
    options: CorpusOptions
    has_order: bool
    chained: bool
    id_types: pa.Schema  # that suit every step
    steps: list[_Step]


def publish(
    run: Run, cleaned: Cleaned, options: CorpusOptions, output: Output, report: bool
) -> dict[str, Any]:
    """Write the result to a claimed output, and return its `run.json`. Cost: one pass."""
    source, before, inputs = cleaned.source, len(run.ledger), cleaned.job.inputs
    chained, addresses = isinstance(options, PipelineOptions), source.addresses()
    with run.scope():
        reviews = [found.review(run, report) for found in cleaned.findings]
        steps = [
            _Step(
                addresses.followed_by(found.foreign) if found.foreign else addresses,
                review.quoted if options.samples else NO_ROWS,
                review.audited,
            )
            for found, review in zip(cleaned.findings, reviews, strict=True)
        ]
        id_types = common_schema([f.edits.select("id", "of_id").schema for f in cleaned.findings])
        job = _Job(output.drafts, run.work, options, inputs.has_order, chained, id_types, steps)
        placed = [place(run, source, found.edits) for found in cleaned.findings]
        notes = run.step(partial(_write, job), source, *placed).notes("write")
        kept = whole_files(run, (part for note in notes for part in note["parts"]), output.drafts)
        concluded = []
        for at, review in enumerate(reviews):
            texts = {row: text for note in notes for row, text in note["quoted"][at].items()}
            chunks = [note["audited"][at] for note in notes if at in note["audited"]]
            concluded.append(
                review.conclude(texts, Stored.from_tasks([chunks]) if chunks else None)
            )
        tables = _tables(run, cleaned, options, output, notes)

    records = [
        {"command": command_of(cleaner.options), **found.record} | more
        for cleaner, found, more in zip(
            cleaned.job.cleaners, cleaned.findings, concluded, strict=True
        )
    ]
    record = records[0]
    if chained:
        record = {"command": "run", "counts": cleaned.counts, "metrics": {}, "steps": records}
        record["report"] = {"panel": "pipeline"}
    if not report:
        record.pop("report", None)
    record |= {
        "resumed_from": cleaned.resumed_from,
        "cost": Cost(cleaned.cost.stages + run.ledger.cost(since=before).stages).to_json(),
        **inputs.record(options),
        **(_accounts(cleaned, notes) if inputs.has_order else {}),
    }
    files = {f"kept/{name}": draft for name, draft in kept.items()}
    files |= named_parts(tables, options.format)
    return output.commit(files, [] if options.mark_only else ["kept"], record)


def _tables(
    run: Run, cleaned: Cleaned, options: CorpusOptions, output: Output, notes: Notes
) -> dict[str, list[Place]]:
    """The drafts that the last pass wrote, and those of the steps' own tables."""
    tables = defaultdict[str, list[Place]](list)
    for note in notes:
        for name, draft in note["tables"].items():
            tables[name].append(draft)
    names = Counter(name for found in cleaned.findings for name in found.tables)
    for number, found in enumerate(cleaned.findings, 1):
        for name, rows in found.tables.items():
            step = run.step(unchanged, run.even(rows))
            drafts, _ = step.write(f"write {name}", options.format, output.drafts)
            tables[name if names[name] == 1 else f"{name}-{number}"] = drafts
    return tables


def _write(job: _Job, task: Task, scan: Scan, *placed: pa.Table) -> None:
    first, count = scan.splits[0].first, sum(split.rows for split in scan.splits)
    layers, edits = list(map(in_order, placed)), list[Edit]()
    for at, (step, layer) in enumerate(zip(job.steps, layers, strict=True)):
        seen = np.union1d(step.quoted, NO_ROWS if step.audited is None else step.audited)
        wanted = first + between(seen, first, count)
        edits.append(Edit(dropped_in(layer), cuts_in(layer), f"{at}text0", wanted))
    if job.options.mark_only and not any(len(edit.wanted) for edit in edits[1:]):
        edits = [edit._replace(cuts=NO_CUTS) for edit in edits]
    mirror = Mirror(scan, None if job.options.mark_only else job.drafts)
    found: list[list[pa.Array]] = [[] for _ in edits]
    for at, rows in mirror.copy(edits):
        found[at].append(text_of(rows, str(at)))
    _hand_over(job, task, [e.wanted for e in edits], found)

    tables = _listed(job, layers)
    tables = {name: rows for name, rows in tables.items() if len(rows) or task.index == 0}
    if mirror.rejects:
        tables["rejected"] = mirror.rejected(job.steps[0].addresses)
    dropped = np.sort(np.concatenate([edit.dropped for edit in edits]))
    task.records_out += len(dropped) if job.options.mark_only else count
    task.notes.update(
        parts=mirror.parts,
        tables={name: write_table(t, job.options.format, job.drafts) for name, t in tables.items()},
        removed=[len(between(dropped, split.first, split.rows)) for split in scan.splits],
    )


def _hand_over(
    job: _Job, task: Task, wanted: list[np.ndarray], found: list[list[pa.Array]]
) -> None:
    """Leave the texts that the steps' reviews asked for."""
    task.notes.update(quoted=[], audited={})
    for at, (step, rows, parts) in enumerate(zip(job.steps, wanted, found, strict=True)):
        texts = table(row=rows, text=pa.chunked_array(parts, pa.large_binary()))
        quoted = texts.filter(np.isin(rows, step.quoted)).to_pylist()
        task.notes["quoted"].append({q["row"]: (q["text"] or b"")[:COMPARED_BYTES] for q in quoted})
        if step.audited is not None:
            audited = texts.filter(np.isin(rows, step.audited))
            task.notes["audited"][at] = write_chunk(job.work, audited)


def _listed(job: _Job, layers: list[pa.Table]) -> dict[str, pa.Table]:
    """`removed`, and `cuts` if any step makes them."""
    parts = defaultdict[str, list[pa.Table]](list)
    for at, edits in enumerate(layers):
        removals = edits.filter(~is_cut(edits))
        reasons = pa.array(REASONS).take(removals["reason"])
        own = {"similarity": removals["similarity"], "reason": reasons}
        parts["removed"].append(_named(job, at, removals, "duplicate_of", own))
        if "start" in edits.column_names:
            cuts = edits.filter(is_cut(edits))
            own = {"start_byte": cuts["start"], "end_byte": cuts["end"]}
            parts["cuts"].append(_named(job, at, cuts, "source", own))
    return {name: pa.concat_tables(tables) for name, tables in parts.items()}


def _named(job: _Job, at: int, edits: pa.Table, blamed: str, own: dict[str, Any]) -> pa.Table:
    ids, others = edits.select(job.id_types.names).cast(job.id_types).columns
    columns = {"id": ids, blamed: others, **own}
    if job.chained:
        columns["step"] = np.full(len(edits), at + 1)
    for prefix, name in (("", "row"), (f"{blamed}_", "of_row")) if job.has_order else ():
        columns |= job.steps[at].addresses.columns(array(edits, name), prefix)
    return pa.table(columns)


def _accounts(cleaned: Cleaned, notes: Notes) -> dict[str, Any]:
    """What became of the rows of each file, each top folder, and each split named in a path."""
    books: dict[str, dict[str, Counter[str]]] = {
        book: defaultdict(Counter) for book in ("by_folder", "by_split", "by_file")
    }
    removed = (count for note in notes for count in note["removed"])
    for counted, gone in zip(cleaned.source.splits, removed, strict=True):
        name, kept = counted.split.file.name, counted.rows - gone - counted.rejected
        pages = {
            "by_folder": name.partition("/")[0] if "/" in name else ".",
            "by_split": find_split_name(counted.split.file),
            "by_file": name,
        }
        for book, page in pages.items():
            if page:
                books[book][page].update(
                    input=counted.rows, kept=kept, removed=gone, rejected=counted.rejected
                )
    return books
