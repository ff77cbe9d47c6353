"""Sending vectors to their clusters, and comparing them there until every fate is known.

A cluster that is too large for a task is dealt into g groups, and each pair of groups gets a cell.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import Any

import numpy as np
import pyarrow as pa

from minespark.corpus.copies import Kind
from minespark.corpus.meaning.clusters import Clusters
from minespark.corpus.meaning.fates import decide, removals
from minespark.corpus.meaning.neighbours import earlier_neighbours
from minespark.runtime.arrays import array, arrays, offsets_of, runs_of, table, taken
from minespark.runtime.blocks import Input, added
from minespark.runtime.checkpoints import Facts
from minespark.runtime.keys import find, mapped, order_by_code, partition_of
from minespark.runtime.routing import BLOCK_BYTES, AsDealt, dealt
from minespark.runtime.stages import Run, Step
from minespark.runtime.stored import Stored
from minespark.runtime.task import Task, Work
from minespark.vectors.fingerprints import chances

FIRST_LIST, GROWTH = 8, 4  # neighbours, and how much longer each further round's lists are
STATE_BYTES = 128  # for each document
SENT_BYTES = 4 * BLOCK_BYTES


@dataclass(frozen=True)
class Members:
    """The documents that have a vector, less those that are already removed."""

    run: Run
    sketches: Stored
    gone: Input  # rows of `doc`, at home
    count: int

    @classmethod
    def without(cls, run: Run, sketches: Stored, gone: Input) -> "Members":
        notes = run.step(_count, sketches.select("kind"), gone).notes("count vectors")
        return cls(run, sketches, gone, added(notes)["count"])

    @property
    def width(self) -> int:
        return int(getattr(self.sketches.schema.field("vector").type, "list_size", 1))

    def step(self, work: Work, *inputs: Input) -> Step:
        """`work` gets the members' `doc`, `group` and `vector`."""
        rows = self.sketches.select("kind", "group", "vector")
        return self.run.step(partial(_on_members, work), rows, self.gone, *inputs)

    def sample(self, size: int, seed: int) -> np.ndarray:
        """About so many vectors, in random order."""
        rows = self.sketches.select("kind", "vector")
        work = partial(_draw, size / max(1, self.count), seed)
        drawn = self.run.step(work, rows, self.gone).save("sample").collect()
        return array(drawn, "vector")[np.argsort(array(drawn, "draw"))]


def _present(sketches: pa.Table, gone: pa.Table) -> np.ndarray:
    docs, kinds = arrays(sketches, "doc", "kind")
    return np.flatnonzero((kinds == Kind.SEARCHED) & (find(array(gone, "doc"), docs) < 0))


def _count(task: Task, sketches: pa.Table, gone: pa.Table) -> None:
    task.notes["count"] = len(_present(sketches, gone))


def _on_members(work: Work, task: Task, sketches: pa.Table, gone: pa.Table, *inputs: Any) -> Any:
    return work(task, taken(sketches, _present(sketches, gone)), *inputs)


def _draw(rate: float, seed: int, _: Task, sketches: pa.Table, gone: pa.Table) -> pa.Table:
    at = _present(sketches, gone)
    draws = chances(array(sketches, "doc")[at].view(np.uint64), seed, 0)
    return taken(sketches, at[draws < rate]).append_column("draw", [draws[draws < rate]])


def similar_documents(
    members: Members, clusters: Clusters | None, threshold: float
) -> tuple[Step, Facts]:
    """`doc`, `of` and `similarity` at each removed document's home, and some metrics."""
    run, sketches = members.run, members.sketches
    if not members.count:
        return run.step(_nothing, members.gone), {"clusters": 1, "joined": 0, "rounds": 0}
    joined = members.step(partial(_join, clusters)).keep("assign")
    sizes = added(joined.notes)["sizes"]
    homes = sketches.split(run.partitions(sketches.rows * STATE_BYTES)).router("doc")
    state: Any = None
    unsettled = np.arange(len(sizes))
    for rounds in count(1):
        nbytes = 4.0 * members.width * sizes * np.isin(np.arange(len(sizes)), unsettled)
        groups = np.ceil(nbytes / run.task_bytes).astype(np.int64)
        tasks = run.partitions((nbytes * groups).sum())
        with run.scope() as spared:
            known = (
                [run.step(_known, state).exchange("fates", sketches.router("doc"))] if state else []
            )
            sending = run.step(
                partial(_send, groups, tasks), sketches.select("group", "vector"), joined, *known
            )
            cells = sending.exchange("send to clusters", AsDealt(tasks))
            most = FIRST_LIST * GROWTH ** (rounds - 1)
            found = run.step(partial(_compare, threshold, most), cells).exchange("compare", homes)
            run.free(cells)
            spared.append(state := decide(run, homes, state, found))
        if not len(unsettled := np.concatenate([note["clusters"] for note in state.notes])):
            break
    verdicts = run.step(removals, state).exchange("return verdicts", sketches.router("doc"))
    metrics = {"clusters": len(sizes), "joined": int(sizes.sum()) / members.count, "rounds": rounds}
    return run.step(removals, verdicts), metrics


def _nothing(*_: Any) -> pa.Table:
    return table(doc=np.empty(0, np.int64), of=np.empty(0, np.int64), similarity=np.empty(0))


def _join(clusters: Clusters | None, task: Task, rows: pa.Table) -> pa.Table:
    places = (
        clusters.ranked(array(rows, "vector"))[0] if clusters else np.zeros((len(rows), 1), "i4")
    )
    joined = places[places >= 0]
    task.notes["sizes"] = np.bincount(joined, minlength=len(clusters.centers) if clusters else 1)
    return table(doc=array(rows, "doc")[np.nonzero(places >= 0)[0]], cluster=joined)


def _known(_: Task, state: pa.Table) -> pa.Table:
    return state.select(["doc", "removed"])


def _send(
    groups: np.ndarray, tasks: int, _: Task, sketches: pa.Table, joined: pa.Table, *known: pa.Table
) -> Iterator[pa.Table]:
    """After the first round, removed documents stay at home, and only waiting ones ask."""
    docs, clusters = arrays(joined, "doc", "cluster")
    copies, asking = groups[clusters], np.ones(len(docs), bool)
    for fates in known:
        fate = mapped(docs, array(fates, "doc"), array(fates, "removed").astype(np.int8), -1)
        copies, asking = copies * (fate < 1), fate == 0
    at = np.arange(len(docs)).repeat(copies)
    own, other = docs[at] % groups[clusters[at]], np.arange(len(at)) - offsets_of(copies)[at]
    cells = (
        clusters[at].astype(np.int64) << 40 | np.minimum(own, other) << 20 | np.maximum(own, other)
    )
    rows = sketches.combine_chunks()
    step = max(1, SENT_BYTES * len(rows) // max(1, rows.nbytes))
    for start in range(0, max(1, len(at)), step):
        order, offsets = order_by_code(partition_of(cells[start : start + step], tasks), tasks)
        chosen = at[start + order]
        some = rows.take(docs[chosen] - array(rows, "doc")[:1])
        columns = dict(zip(some.column_names, some.columns, strict=True))
        yield dealt(offsets, cell=cells[start + order], asking=asking[chosen], **columns)


def _compare(threshold: float, most: int, _: Task, rows: pa.Table) -> pa.Table:
    cells, docs, groups, asking = arrays(rows, "cell", "doc", "group", "asking")
    order, vectors = np.lexsort([docs, cells]), array(rows, "vector")
    parts = [(order[:0], order[:0], np.empty(0))]
    for start, end in runs_of(cells[order]):
        own = order[start:end]
        given = vectors[own], groups[own], np.flatnonzero(asking[own]), threshold, most
        i, j, cosines = earlier_neighbours(*given)
        parts.append((own[i], own[j], cosines))
    i, j, cosines = map(np.concatenate, zip(*parts, strict=True))
    return table(doc=docs[i], of=docs[j], similarity=cosines, cluster=(cells[i] >> 40).astype("i4"))
