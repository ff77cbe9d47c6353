"""Decontamination: every task holds the test items' patterns, and scans its share of the corpus."""

from collections import Counter
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from minespark.corpus.cleaning import Cleaner, Findings, Review
from minespark.corpus.documents import corpus_columns, identity, text_of
from minespark.corpus.edits import FOREIGN, Reason, cutting, name_edits, names_of, verdicts
from minespark.corpus.excerpts import cut_counts, review_cuts
from minespark.corpus.leaks.benchmarks import Benchmarks, text_columns
from minespark.corpus.leaks.credit import Leaks, exposure, leaks_of, mark_common_items
from minespark.corpus.leaks.evidence import compute_min_phrase_documents, compute_min_sharing_items
from minespark.corpus.leaks.options import DecontaminateOptions
from minespark.corpus.leaks.patterns import Holders, Patterns, compile_patterns, search
from minespark.corpus.leaks.phrases import find_common_phrases
from minespark.corpus.reading import Corpus
from minespark.corpus.survey import OPENING, SHOWN, excerpt, plain
from minespark.hashing.values import text_hashes
from minespark.runtime.arrays import (
    array,
    bundle,
    byte_buffers,
    list_column,
    offsets_of,
    table,
    unbundle,
    whole,
)
from minespark.runtime.checkpoints import Facts, Reached
from minespark.runtime.inputs import Inputs
from minespark.runtime.keys import encode
from minespark.runtime.options import require
from minespark.runtime.routing import ByKey
from minespark.runtime.source import Addresses
from minespark.runtime.stages import Run
from minespark.runtime.stored import Chunk, Everywhere, Stored, read_chunk
from minespark.runtime.task import Task


class _Naming(NamedTuple):
    """Rows have no addresses in a DataFrame."""

    documents: Addresses | None
    items: Addresses | None

    def columns(self, role: str, names: pa.Table, prefix: str) -> dict[str, Any]:
        addresses, rows = getattr(self, role), names["row"].fill_null(-1).to_numpy()
        where = addresses.columns(rows, prefix) if addresses else {}
        return {prefix.rstrip("_") or "id": names["id"], **where}


def cleaner(inputs: Inputs, options: DecontaminateOptions, given: Inputs | None = None) -> Cleaner:
    tests, columns = Benchmarks.of(inputs, options, given), corpus_columns(inputs.files, options)
    # A record without a text column cannot be searched, and must not pass as clean.
    columns = {k: replace(c, key_group=k) if c.text else c for k, c in columns.items()}
    return Cleaner(options, columns, partial(find_leaks, tests), [tests.inputs])


def find_leaks(tests: Benchmarks, corpus: Corpus) -> Findings:
    """It resumes from the checkpoints "patterns", "sketches" and "leaks".

    Cost: one pass. Only the hits are shuffled. Each task maps about 60 bytes for each test word.
    """
    run, options = corpus.run, corpus.options
    items, addresses = tests.read(corpus)
    compiling = run.step(partial(_compile, options), items.split(1))
    (compiled,), _ = corpus.reach("patterns", lambda: ([compiling.save("compile patterns")], {}))
    (index,) = compiled.chunks
    documents, totals = corpus.read(partial(_sketch, index, options.ngram))
    naming = _Naming(corpus.source.addresses() if corpus.inputs.has_order else None, addresses)

    def decide() -> Reached:
        common = np.empty(0, np.int64)
        min_documents = compute_min_phrase_documents(totals["documents"])
        if options.ignore_common and totals["phrase_documents"] >= min_documents:
            common = find_common_phrases(run, documents, min_documents)
        decided = run.step(partial(_verdicts, index, common, items.rows, options.action), documents)
        edits, tallies = name_edits(decided, documents, items)
        everyone = Everywhere(items.select("id", "row"), documents.partitions)
        arguments = index, common, naming
        leaks = run.step(partial(_leaks, *arguments), documents, everyone).save("list leaks")
        first_hits = run.step(partial(_first_hits, common), documents)
        found = first_hits.exchange("first hits", ByKey("doc", 1))
        exposed = run.step(partial(_items, *arguments), items.split(1), found).save("list items")
        contaminated = sum(result["contaminated"] for result in leaks.notes)
        facts = {"tallies": tallies, "contaminated": contaminated, **exposed.notes[0]}
        return [edits, leaks, exposed], facts

    (edits, leaks, exposed), facts = corpus.reach("leaks", decide)
    tallies, cuts = facts["tallies"], options.action == "cut"
    count_names = "leaked", "too_short", "too_common", "with_shared_text", "contaminated"
    counts = {"test_items": items.rows, **{name: facts[name] for name in count_names}}
    counts |= {"text_bytes": totals["bytes"], **cut_counts(tallies)} if cuts else {}
    record = {
        "counts": counts | {"only_shared_text": totals["only_shared_text"]},
        "recipe": {name: getattr(options, name) for name in ("ngram", "min_words", "action")},
    }
    record["recipe"]["test_columns"] = tests.names
    review = partial(_review, options, edits, facts)
    known = addresses or Addresses(pa.array([None], pa.large_string()), np.zeros(1, np.int64))
    foreign = known._replace(firsts=known.firsts + FOREIGN)
    return Findings(edits, tallies, record, review, foreign, {"leaks": leaks, "items": exposed})


def _compile(options: DecontaminateOptions, _: Task, items: pa.Table) -> pa.Table:
    texts = pa.concat_arrays(text_columns(items))
    min_items = compute_min_sharing_items(len(items)) if options.ignore_common else len(items) + 1
    patterns, holders = compile_patterns(
        texts, len(items), options.ngram, options.min_words, min_items
    )
    cause = f"No test item has {min(options.min_words, options.ngram)} words. See --against-column."
    require(len(patterns.keys), cause)
    return bundle(patterns._asdict() | holders._asdict())


@lru_cache(maxsize=1)
def _opened(index: Chunk) -> tuple[Patterns, Holders]:
    """Once for each worker, since an object store cannot be mapped."""
    parts = unbundle(read_chunk(index.place, 1))
    return Patterns(*map(parts.get, Patterns._fields)), Holders(*map(parts.get, Holders._fields))  # type: ignore[arg-type]


def _sketch(index: Chunk, ngram: int, rows: pa.Table, totals: Counter[str]) -> pa.Table:
    texts, (patterns, holders) = text_of(rows), _opened(index)
    data, offsets = byte_buffers(texts)
    all_ends, hits = search(data, offsets, patterns, ngram)
    is_evidence = holders.offsets[hits[:, 0] + 1] > holders.offsets[hits[:, 0]]
    ends, hits = offsets_of(is_evidence)[all_ends], hits[is_evidence]

    is_phrase = np.isin(hits[:, 0], holders.phrases)
    document_indices = np.arange(len(rows)).repeat(np.diff(ends))[is_phrase]
    phrase_documents, hashes = np.unique(document_indices), np.zeros(len(rows), np.uint64)
    hashes[phrase_documents] = text_hashes(texts.take(phrase_documents))
    totals.update(
        bytes=int(offsets[-1] - offsets[0]),
        documents=int(np.count_nonzero(np.diff(offsets))),
        phrase_documents=len(phrase_documents),
        only_shared_text=int(np.count_nonzero((np.diff(all_ends) > 0) & (np.diff(ends) == 0))),
    )
    return table(
        **identity(rows),
        hits=pa.LargeListArray.from_arrays(3 * ends, hits.ravel()),
        filled=np.diff(offsets).astype(np.int32),
        phrases=list_column(hits[is_phrase, 0].astype(np.int64), document_indices, len(rows)),
        text_hash=hashes,
    )


def _hits(documents: pa.Table, common: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The position of each hit's document, and the hits, except those of `common` phrases."""
    lists = whole(documents["hits"])
    owners = np.arange(len(lists)).repeat(np.diff(lists.offsets.to_numpy()) // 3)
    hits = lists.flatten().to_numpy().reshape(-1, 3)
    is_evidence = ~np.isin(hits[:, 0], common)
    return owners[is_evidence], hits[is_evidence]


def _verdicts(
    index: Chunk, common: np.ndarray, items: int, action: str, _: Task, documents: pa.Table
) -> pa.Table:
    holders, docs = _opened(index)[1], array(documents, "doc")
    owners, hits = _hits(documents, common)
    if action == "cut":
        order = np.lexsort([-hits[:, 2], hits[:, 1], owners])
        owners, (patterns, starts, ends) = owners[order], hits[order].T
        of = holders.spellings[holders.offsets[patterns]] % items
        return cutting(docs[owners], of, starts, ends, array(documents, "filled")[owners])
    leaks = leaks_of(holders, items, owners, hits)
    order = np.lexsort([leaks.item, -leaks.share, leaks.doc])
    worst = Leaks(*(column[order[encode(leaks.doc[order])[1]]] for column in leaks))
    return verdicts(docs[worst.doc], worst.item, worst.share, Reason.CONTAMINATED)


def _leaks(
    index: Chunk,
    common: np.ndarray,
    naming: _Naming,
    task: Task,
    documents: pa.Table,
    items: pa.Table,
) -> pa.Table:
    leaks = leaks_of(_opened(index)[1], len(items), *_hits(documents, common))
    task.notes["contaminated"] = len(np.unique(leaks.doc))
    return table(
        **naming.columns("items", names_of(items).take(leaks.item), "item_"),
        **naming.columns("documents", names_of(documents).take(leaks.doc), ""),
        share=leaks.share,
        start_byte=leaks.start,
        end_byte=leaks.end,
    )


def _first_hits(common: np.ndarray, _: Task, documents: pa.Table) -> pa.Table:
    owners, hits = _hits(documents, common)
    _codes, firsts = encode(hits[:, 0])
    return names_of(documents).take(owners[firsts]).append_column("pattern", [hits[firsts, 0]])


def _items(
    index: Chunk, common: np.ndarray, naming: _Naming, task: Task, items: pa.Table, found: pa.Table
) -> pa.Table:
    hits = array(found, "pattern"), array(found, "doc")
    holders = _opened(index)[1]
    searched, shares, firsts = exposure(holders, len(items), *hits)
    is_common = mark_common_items(holders, len(items), common) & (shares == 0)
    conditions = {"leaked": shares > 0, "too_common": is_common, "too_short": ~searched}
    names, first = names_of(items), found.take(pa.array(firsts, mask=firsts < 0))
    worst = np.argsort(-shares, kind="stable")[: min(SHOWN, np.count_nonzero(shares))]
    shown = zip(
        *(c.take(worst).to_pylist() for c in (names["id"], first["id"], text_of(items))),
        strict=True,
    )
    task.notes.update(
        {status: int(condition.sum()) for status, condition in conditions.items()},
        with_shared_text=len(holders.sharing_items),
        shares=np.histogram(shares[shares > 0], 10, (0, 1))[0].tolist(),
        worst=[
            {"item": plain(item), "id": plain(doc), "share": float(share)}
            | {"text": excerpt(text.decode(errors="replace"), 0, OPENING)}
            for (item, doc, text), share in zip(shown, shares[worst], strict=True)
        ],
    )
    return table(
        **naming.columns("items", names, "item_"),
        share=pa.array(shares, mask=~searched | is_common),
        **naming.columns("documents", first, "first_"),
        status=pa.array(np.select(list(conditions.values()), list(conditions), "clean").tolist()),
        has_shared_text=np.isin(np.arange(len(items)), holders.sharing_items),
    )


def _review(
    options: DecontaminateOptions, edits: Stored, facts: Facts, run: Run, report: bool
) -> Review:
    cuts = review_cuts(edits, options.seed, run, report and options.action == "cut")
    worst = [{k: v for k, v in w.items() if options.samples or k != "text"} for w in facts["worst"]]

    def conclude(texts: dict[int, bytes], _: Stored | None) -> Facts:
        shown = {"panel": "leaks", "shares": facts["shares"], "worst": worst}
        return {"metrics": {}, "report": cuts.conclude(texts, None).get("report", {}) | shown}

    return cuts._replace(conclude=conclude)
