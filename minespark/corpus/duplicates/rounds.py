"""Components too heavy for one task, settled in rounds. The same documents are kept as in a sweep.

A document's fate depends only on earlier ones, so a prefix of a component can be swept by itself
(the prefix method of Blelloch, Fineman and Shun, 2012). Each round:

1. cuts the heavy components back until what is left of them falls into pieces that fit;
2. sweeps those pieces;
3. screens every later document against the newly kept ones, in parallel.

Screening removes most of a family of near-copies at once. A chain needs a round for each task's
worth of text, not for each link.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa

from minespark.corpus.duplicates.docket import (
    memberships_of,
    removed_entries,
    sweep_components,
    undecided_entries,
)
from minespark.corpus.duplicates.methods import compared_sets, is_settled, sweep_sets
from minespark.corpus.duplicates.options import Recipe
from minespark.runtime.arrays import array, arrays, gathered, list_items, table
from minespark.runtime.blocks import Blocks, Input, Notes
from minespark.runtime.iterate import iterate
from minespark.runtime.keyed import look_up
from minespark.runtime.keys import distinct, find, mapped
from minespark.runtime.routing import ByKey
from minespark.runtime.stages import Run, Step
from minespark.runtime.stored import Stored
from minespark.runtime.task import Task, unchanged
from minespark.similarity.buckets import Prefixes, cut_oversized, link_candidates
from minespark.similarity.sweep import Memberships

HOLDER_BYTES = 16 << 20  # of kept documents' text that a task screens against at once
NOBODY = np.iinfo(np.int64).max


def settle_in_rounds(
    run: Run, docket: Blocks | Stored, homes: ByKey, recipe: Recipe, limit: int
) -> tuple[Input, int]:
    """Return the docket with nothing undecided, and the number of rounds that it took."""

    def done(notes: Notes) -> bool:
        return not any(note["undecided"] for note in notes)

    return iterate(run, "screen", docket, partial(_round, run, homes, recipe, limit), done)


def _round(run: Run, homes: ByKey, recipe: Recipe, limit: int, docket: Input) -> Step:
    window, components = _window(run, homes, limit, docket)

    weight = sum(note["weight"] for note in window.notes)
    pieces = run.step(_pieces, window, components, docket).exchange(
        "send pieces", ByKey("component", run.partitions(weight))
    )
    swept = run.step(partial(_sweep, recipe), pieces).exchange("verify pieces", homes)

    by_key = ByKey("key", run.partitions(window.nbytes * 2))
    kept_keys = run.step(_list_kept_keys, swept).exchange("list kept keys", by_key)
    holders = look_up(
        run.step(_waiting_keys, docket, swept), "kept keys", run.step(unchanged, kept_keys), by_key
    )
    texts = look_up(run.step(unchanged, holders), "texts", run.step(_texts, docket), homes)
    return run.step(partial(_screen, recipe), docket, swept, holders, texts.streamed())


def _window(run: Run, homes: ByKey, limit: int, docket: Input) -> tuple[Blocks, Blocks]:
    """The undecided documents to sweep now, without their text, and their components."""
    window = run.step(_undecided, docket).cache("open window")
    while True:
        memberships = run.step(_memberships, window)
        _, components = link_candidates(memberships, window.rows, window.nbytes // 8, homes)
        cuts = cut_oversized(run.step(_weighed, components, window), components.rows, limit)
        if not len(cuts.components):
            return window, components
        window = run.step(partial(_narrow, cuts), window, components).cache("narrow window")


def _noted(task: Task, window: pa.Table) -> pa.Table:
    task.notes["weight"] = int(array(window, "weight").sum())
    return window


def _undecided(task: Task, docket: pa.Table) -> pa.Table:
    return _noted(task, docket.select(["doc", "weight", "keys"]).filter(array(docket, "of") < 0))


def _memberships(_: Task, window: pa.Table) -> pa.Table:
    keys, owners = list_items(window["keys"])
    return table(key=keys, value=array(window, "doc")[owners])


def _weighed(_: Task, components: pa.Table, window: pa.Table) -> pa.Table:
    at = find(array(window, "doc"), array(components, "node"))
    return components.append_column("weight", window["weight"].take(at))


def _labels(docs: np.ndarray, components: pa.Table) -> np.ndarray:
    return mapped(docs, array(components, "node"), array(components, "component"), docs)


def _narrow(cuts: Prefixes, task: Task, window: pa.Table, components: pa.Table) -> pa.Table:
    docs = array(window, "doc")
    return _noted(task, window.filter(~cuts.beyond(docs, _labels(docs, components))))


def _pieces(_: Task, window: pa.Table, components: pa.Table, docket: pa.Table) -> pa.Table:
    rows = docket.filter(find(array(window, "doc"), array(docket, "doc")) >= 0)
    return rows.append_column("component", [_labels(array(rows, "doc"), components)])


def _sweep(recipe: Recipe, _: Task, pieces: pa.Table) -> Iterator[pa.Table]:
    return sweep_components(pieces, memberships_of, recipe)


def _list_kept_keys(_: Task, swept: pa.Table) -> pa.Table:
    keys, owners = list_items(swept["keys"])
    return table(key=keys, doc=array(swept, "doc")[owners])


def _waiting(docket: pa.Table, swept: pa.Table) -> pa.Table:
    docs, of = arrays(docket, "doc", "of")
    return docket.filter((of < 0) & (find(array(swept, "doc"), docs) < 0))


def _waiting_keys(_: Task, docket: pa.Table, swept: pa.Table) -> pa.Table:
    return table(key=list_items(_waiting(docket.drop_columns("text"), swept)["keys"])[0])


def _texts(_: Task, docket: pa.Table) -> pa.Table:
    return docket.select(["doc", "text"])


def _screen(
    recipe: Recipe,
    task: Task,
    docket: pa.Table,
    swept: pa.Table,
    holders: pa.Table,
    texts: Iterator[pa.Table],
) -> Iterator[pa.Table]:
    """The next docket: without the swept and the screened out."""
    waiting = _waiting(docket, swept)
    members = memberships_of(waiting)
    has_kept_member = find(distinct(array(holders, "key")), members.keys) >= 0
    verdicts = _compare(recipe, waiting, members.where(has_kept_member), holders, texts)
    yield from map(removed_entries, [docket, swept, verdicts])

    undecided = waiting.filter(array(verdicts, "of") < 0)
    task.notes["undecided"] = len(undecided)
    yield undecided_entries(undecided, memberships_of(undecided))


def _compare(
    recipe: Recipe,
    waiting: pa.Table,
    members: Memberships,
    holders: pa.Table,
    texts: Iterator[pa.Table],
) -> pa.Table:
    """Each waiting document's earliest match among the newly kept in its buckets."""
    touched, owners = np.unique(members.owners, return_inverse=True)
    screened = waiting.select(["doc", "text"]).take(touched)
    sets, settled = compared_sets(recipe, screened), is_settled(recipe, screened)
    keys, holder = arrays(holders, "key", "doc")
    best, similarity = np.full(len(waiting), NOBODY), np.zeros(len(waiting))
    for some in gathered(texts, HOLDER_BYTES):
        some = some.sort_by("doc")
        docs = array(some, "doc")
        at = find(docs, holder)
        kept = Memberships(keys, at).where(at >= 0)
        result = sweep_sets(
            recipe,
            compared_sets(recipe, some).followed_by(sets),
            kept.followed_by(members._replace(owners=owners + len(docs))),
            np.append(np.ones(len(docs), bool), settled),
            indexed_count=len(docs),
        )
        match, found = result.match[len(docs) :], result.similarity[len(docs) :]
        better = (match >= 0) & (docs[match] < best[touched])
        best[touched[better]], similarity[touched[better]] = docs[match[better]], found[better]
    return table(doc=waiting["doc"], of=np.where(best == NOBODY, -1, best), similarity=similarity)
