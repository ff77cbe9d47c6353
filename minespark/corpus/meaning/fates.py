"""Deciding, across partitions, who is removed, from each document's earlier neighbours.

The state has rows of `doc`, `of`, `similarity`, `cluster` and `removed`. A kept document has none.
A removed one has one, which names its survivor. A waiting one has its neighbours and horizons.
"""

import numpy as np
import pyarrow as pa

from minespark.corpus.meaning.neighbours import KEPT, REMOVED, WAITING, follow
from minespark.runtime.arrays import array, arrays, table
from minespark.runtime.blocks import Blocks, Input, Notes
from minespark.runtime.iterate import State, iterate
from minespark.runtime.keyed import look_up
from minespark.runtime.keys import find
from minespark.runtime.routing import ByRange
from minespark.runtime.stages import Run, Step
from minespark.runtime.task import Task


def decide(run: Run, homes: ByRange, earlier: State | None, found: Blocks) -> State:
    """Go on until every document is decided, or waits on a horizon. The notes list their clusters.

    Cost: a round for each time that a chain of neighbours crosses from one partition to another.
    """

    def done(notes: Notes) -> bool:
        return not any(n["waiting"] for n in notes) or not any(n["moved"] for n in notes)

    def advance(state: Input) -> Step:
        fates = look_up(run.step(_awaited, state), "fates", run.step(_fates, state), homes)
        return run.step(_advance, state, fates)

    first = run.step(_begin, found, *([earlier] if earlier else [])).keep("list neighbours")
    return iterate(run, "decide", first, advance, done)[0]


def _begin(task: Task, found: pa.Table, *earlier: pa.Table) -> pa.Table:
    """New lists take the place of the old horizons."""
    found = found.append_column("removed", [np.zeros(len(found), bool)])
    rows = pa.concat_tables(
        [found, *(r.filter(~np.isnan(array(r, "similarity"))) for r in earlier)]
    )
    docs, of, similarity = arrays(rows, "doc", "of", "similarity")
    return _advance(task, rows.take(np.lexsort([np.isnan(similarity), of, docs])), None)


def _awaited(_: Task, state: pa.Table) -> pa.Table:
    return table(doc=array(state, "of")[~array(state, "removed")])


def _fates(_: Task, state: pa.Table) -> pa.Table:
    return state.select(["doc", "removed"]).take(np.unique(array(state, "doc"), True)[1])


def _advance(task: Task, state: pa.Table, answers: pa.Table | None) -> pa.Table:
    """Without answers, a document before the first here is not known. With them, it may be kept."""
    docs, of, similarity, removed = arrays(state, "doc", "of", "similarity", "removed")
    own, starts = np.unique(docs, return_index=True)
    known, first = _fates(task, state), own[0] if len(own) else 0
    if answers is not None:
        earlier = answers.select(known.column_names).filter(array(answers, "doc") < first)
        known = pa.concat_tables([known, earlier])
    fates = np.append(np.where(array(known, "removed"), REMOVED, WAITING), [WAITING, KEPT])
    others = find(array(known, "doc"), of)  # -1 picks the last fate above
    if answers is None and task.index:
        others[of < first] = -2
    needed, waiting = follow(np.append(starts, len(docs)), others, np.isnan(similarity), fates)
    now = (fates[: len(own)] == REMOVED).repeat(np.diff(starts, append=len(docs)))
    task.notes.update(
        waiting=waiting,
        moved=answers is None or waiting < np.count_nonzero(~removed[starts]),
        clusters=np.unique(array(state, "cluster")[needed & np.isnan(similarity)]),
    )
    return state.drop_columns("removed").append_column("removed", [now]).filter(needed)


def removals(_: Task, state: pa.Table) -> pa.Table:
    return state.select(["doc", "of", "similarity"])
