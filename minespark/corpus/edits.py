"""What a step decides: a table with a row for each removed document, and for each cut.

A step knows a document by `doc`, its position in the order of preference. Its *verdicts* have
`doc`, `of` (the document to blame, or -1), `similarity` (or NaN), `reason`, and if it cuts, `start`
and `end`. In its *edits*, `row`, `id`, `of_row` and `of_id` name those documents.
"""

from enum import IntEnum
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from minespark.jit import kernel
from minespark.runtime.arrays import array, arrays, frozen, table
from minespark.runtime.blocks import added
from minespark.runtime.checkpoints import Facts
from minespark.runtime.cuts import NO_CUTS, Cuts
from minespark.runtime.keyed import look_up
from minespark.runtime.keys import distinct, find
from minespark.runtime.stages import Step
from minespark.runtime.stored import Stored
from minespark.runtime.task import Task, Work, tables_of

PLACE_BITS = 28  # of a byte's place in a document, below the document's number
FOREIGN = 1 << 48  # rows from here on are not the input's: an index's, or test items


class Reason(IntEnum):
    EXACT = 0
    NEAR = 1
    SEMANTIC = 2
    PROTOTYPICAL = 3
    CONTAMINATED = 4
    EMPTIED = 5
    CUT = 6  # the document stays


# As written to `removed/` and `run.json`.
REASON_NAMES = {
    Reason.EXACT: "exact",
    Reason.NEAR: "near",
    Reason.SEMANTIC: "semantic",
    Reason.PROTOTYPICAL: "prototypical",
    Reason.CONTAMINATED: "contaminated",
    Reason.EMPTIED: "emptied",
    Reason.CUT: "cut",
}


def verdicts(docs: np.ndarray, of: Any, similarity: Any, reason: Any, **more: Any) -> pa.Table:
    """All but `docs` may be one value for all."""

    def column(values: Any, kind: type) -> np.ndarray:
        return np.broadcast_to(values, len(docs)).astype(kind)

    return table(
        doc=column(docs, np.int64),
        of=column(of, np.int64),
        similarity=column(similarity, np.float64),
        reason=column(reason, np.uint8),
        **{name: column(values, np.int32) for name, values in more.items()},
    )


def cutting(
    docs: np.ndarray, of: np.ndarray, starts: np.ndarray, ends: np.ndarray, filled: np.ndarray
) -> pa.Table:
    """Verdicts that cut these stretches, which are sorted and may overlap.

    Each comes with the bytes of its document that could be cut. One that loses them all is removed.
    """
    at, starts, ends = _disjoint(*(frozen(a.astype(np.int64)) for a in (docs, of, starts, ends)))
    docs, of, firsts = docs[at], of[at], np.flatnonzero(np.diff(docs[at], prepend=-1))
    lost = np.add.reduceat(np.append(ends - starts, 0), firsts)
    emptied = firsts[lost == filled[at[firsts]]]
    return pa.concat_tables(
        [
            verdicts(docs, of, np.nan, Reason.CUT, start=starts, end=ends),
            verdicts(docs[emptied], of[emptied], np.nan, Reason.EMPTIED, start=0, end=0),
        ]
    )


@kernel
def _disjoint(
    docs: np.ndarray, of: np.ndarray, starts: np.ndarray, ends: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Join stretches that touch and have one source. Return the first of each, and its bounds."""
    firsts, lows, highs = np.empty_like(docs), np.empty_like(docs), np.empty_like(docs)
    last = -1
    for i in range(len(docs)):
        touches = last >= 0 and docs[firsts[last]] == docs[i] and starts[i] <= highs[last]
        low = highs[last] if touches else starts[i]
        if ends[i] > low:
            if not (touches and of[firsts[last]] == of[i]):
                last += 1
                firsts[last], lows[last] = i, low
            highs[last] = ends[i]
    return firsts[: last + 1], lows[: last + 1], highs[: last + 1]


def name_edits(
    decided: Step, documents: Stored, blamed: Stored | None = None
) -> tuple[Stored, Facts]:
    """Save the edits, and count them by reason. `decided` returns verdicts at the documents' homes.

    `of` numbers the same documents, or else the foreign ones in `blamed`.

    Cost: `decided` runs twice. Two shuffles, of the blamed documents' numbers and names.
    """
    run, own = decided.run, documents.select("id", "row")
    others = own if blamed is None else blamed.select("id", "row")
    names = run.step(partial(_blamed_names, 0 if blamed is None else FOREIGN), others)
    found = look_up(decided.then(_blamed), "survivors' ids", names, others.router("doc"))
    edits = run.step(partial(_name, decided.work), own, found, *decided.inputs).save("name edits")
    return edits, added(edits.notes)


def names_of(documents: pa.Table) -> pa.Table:
    """`doc`, `row` and `id`, which is the row if the input has no ids."""
    ids = documents["row" if documents["id"].type == pa.null() else "id"]
    return table(doc=documents["doc"], row=documents["row"], id=ids)


def _blamed(decided: pa.Table) -> pa.Table:
    return table(doc=decided["of"]).filter(array(decided, "of") >= 0)


def _blamed_names(shift: int, _: Task, documents: pa.Table) -> pa.Table:
    return names_of(documents).set_column(1, "row", [array(documents, "row") + shift])


def _name(
    work: Work, task: Task, documents: pa.Table, blamed: pa.Table, *inputs: pa.Table
) -> pa.Table:
    (decided,) = tables_of(work(task, *inputs))
    docs, of, similarity, reasons = arrays(decided, "doc", "of", "similarity", "reason")
    own = names_of(documents).take(docs - array(documents, "doc")[:1])
    others = blamed.take(pa.array(find(array(blamed, "doc"), of), mask=of < 0))
    edits = table(
        **{name: own[name] for name in own.column_names},
        of_row=others["row"].fill_null(-1),
        of_id=others["id"],
        similarity=pa.array(similarity, mask=np.isnan(similarity)),
        **{name: decided[name] for name in decided.column_names[3:]},
    )
    counts = np.bincount(reasons, minlength=len(Reason)).tolist()
    task.notes.update({name: counts[reason] for reason, name in REASON_NAMES.items()})
    cuts = cuts_in(edits)
    task.notes["cut_bytes"] = int((cuts.ends - cuts.starts).sum())
    task.notes["shortened"] = len(distinct(cuts.rows)) - counts[Reason.EMPTIED]
    return edits


def is_cut(edits: pa.Table) -> np.ndarray:
    return np.asarray(array(edits, "reason") == Reason.CUT)


def in_order(edits: pa.Table) -> pa.Table:
    """By row and start. They come nearly so, which a stable sort is quick to see."""
    starts = array(edits, "start") if "start" in edits.column_names else 0
    return edits.take(np.argsort(array(edits, "row") << PLACE_BITS | starts, kind="stable"))


def dropped_in(edits: pa.Table) -> np.ndarray:
    return array(edits, "row")[~is_cut(edits)]


def cuts_in(edits: pa.Table) -> Cuts:
    if "start" not in edits.column_names:
        return NO_CUTS
    cut = is_cut(edits)
    return Cuts(*(array(edits, name)[cut].astype(np.int64) for name in ("row", "start", "end")))
