"""Selection from rows: in one place, or in rounds over random parts (Barbosa and others, 2015).

Each part is picked from by itself, and the picks of all parts by the last round. If they are too
many for that, further rounds thin them first. The parts follow from the data, never from the cores.
"""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from minespark.runtime.arrays import array, runs_of, table, whole
from minespark.runtime.checkpoints import Reached
from minespark.runtime.folding import fold
from minespark.runtime.options import require
from minespark.runtime.routing import ByKey
from minespark.runtime.stored import Everywhere, Stored
from minespark.runtime.task import Task
from minespark.selection.picking.greedy import Limits, contenders, headroom, maximise, replay
from minespark.selection.picking.located import measure
from minespark.selection.picking.outcome import Outcome, limits_of, publish
from minespark.selection.picking.problems import COST, Locating, Problem, pose
from minespark.similarity.items import ITEM, Items, ItemsJob
from minespark.sketches.values import keys_of
from minespark.vectors.fingerprints import chances
from minespark.vectors.job import Record

SHRINK = 8  # a round keeps at most this fraction of a part, unless k needs more
FEW = 256  # picks, which any part may make
LEAD = "lead"  # a row's rank among the first part's picks, or -1


class _Picker(NamedTuple):
    problem: Problem
    limits: Limits
    first: str  # the column by which ties are broken

    def ordered(self, rows: pa.Table) -> pa.Table:
        return rows.combine_chunks().sort_by([(self.first, "ascending"), ("key", "ascending")])


def select(job: ItemsJob, function: Any = None) -> Record:
    """It resumes from the checkpoints "read", and "round-1" and so on.

    Cost: a pass to read. If distributed, a shuffle of every row, and a pass for the bound. The
    driver holds what the last round picks from.
    """
    options, (items, problem) = job.options, pose(job, function)
    picker = _Picker(problem, limits_of(options), ITEM if job.parts[0].has_order else "id")
    rows, rounds = items.rows.numbered(ITEM), list[int]()
    too_many = options.method == "auto" and rows.rows > problem.whole
    if too_many or options.parts or options.method == "distributed":
        rows, rounds = _thinned(job, picker, rows, "id" if items.sides[0].firsts is None else ITEM)
    _require_room(problem, rows.rows)
    with job.locally("pick", rows.rows, min(picker.limits.k, rows.rows)):
        last = picker.ordered(rows.collect())
        objective = problem.objective(last, "last" if rounds else "whole")
        picks = maximise(objective, picker.limits, _costs(last), options.sampling, options.seed)
        if rounds:  # the guarantee is for the better of this and one part's own picks
            lead = np.argsort(array(last, LEAD))[(array(last, LEAD) < 0).sum() :]
            picks = max(picks, replay(objective, lead), key=lambda each: each.value)
        chosen = last.take(picks.order)
        rest = None if rounds else _remaining(picker, objective, picks.order, last)
    rest = _remaining_anywhere(picker, items, chosen) if rest is None else rest

    room = headroom(array(rest, "gain"), array(rest, "cost"), picker.limits)
    gains, metrics = picks.gains, {"parts": rounds}
    if isinstance(problem, Locating) and len(chosen):
        gains, more = measure(items, problem, chosen, room, bool(rounds))
        metrics |= more
    costs = _costs(chosen) if COST in chosen.column_names else None
    ids = items.sides[0].names(chosen["id"])
    return job.finish(*publish(job, Outcome(ids, gains, costs, room, metrics)))


def _require_room(problem: Problem, rows: int) -> None:
    require(
        rows <= problem.most,
        f"{rows:,} rows are more than the {problem.most:,} that can be picked from in one place. "
        "Use --method distributed with more --parts or a smaller -k, or raise --task-bytes.",
    )


def _costs(rows: pa.Table) -> np.ndarray:
    return array(rows, COST) if COST in rows.column_names else np.ones(len(rows))


def _thinned(job: ItemsJob, picker: _Picker, rows: Stored, name: str) -> tuple[Stored, list[int]]:
    """The survivors of the rounds before the last, and each round's number of parts."""
    rounds = [job.options.parts or max(2, math.ceil(rows.rows / picker.problem.part))]
    while True:
        work = partial(_round, job, picker, rows, name, len(rounds), rounds[-1])
        (survivors,), _ = job.checkpoints.reach(f"round-{len(rounds)}", work)
        job.discard([survivors])
        if survivors.rows <= picker.problem.last or 2 * survivors.rows > rows.rows:
            return survivors, rounds
        rows = job.run.even(survivors)
        rounds.append(math.ceil(rows.rows / picker.problem.part))


def _round(
    job: ItemsJob, picker: _Picker, rows: Stored, name: str, number: int, parts: int
) -> Reached:
    _require_room(picker.problem, rows.rows // parts)
    run, quota = job.run, _quota(picker, rows.rows, parts)
    router = ByKey("part", min(parts, max(run.partitions(rows.nbytes), 4 * run.cores)))
    dealt = run.step(partial(_deal, name, parts, job.options.seed, number), rows)
    thinning = run.step(partial(_thin, picker, quota, number), dealt.exchange("deal", router))
    return [thinning.save("pick in parts")], {}


def _quota(picker: _Picker, rows: int, parts: int) -> int:
    """What each part picks: k, or twice that if the last round has room, or less if k is large."""
    k, size = picker.limits.k, rows / parts
    needed = 3 * k / parts if k < rows or picker.limits.budget == math.inf else 0
    most = math.ceil(max(size / SHRINK, needed, min(size / 2, FEW)))
    return min(2 * k if 2 * k * parts <= picker.problem.last else k, most)


def _deal(name: str, parts: int, seed: int, number: int, _: Task, rows: pa.Table) -> pa.Table:
    """By content and by name, so that copies of a row are spread too."""
    draws = chances(array(rows, "key") + keys_of(whole(rows[name]), 0), seed, number)
    return rows.append_column("part", [(draws * parts).astype(np.int64)])


def _thin(picker: _Picker, quota: int, number: int, _: Task, rows: pa.Table) -> Iterator[pa.Table]:
    parts, rows = array(rows, "part"), rows.drop_columns("part").combine_chunks()
    if number == 1:
        rows = rows.append_column(LEAD, [np.full(len(rows), -1)])
    order = np.argsort(parts, kind="stable")
    yield rows[:0]
    for start, end in runs_of(parts[order]):
        part = picker.ordered(rows.take(order[start:end]))
        objective = picker.problem.objective(part, "first" if number == 1 else "middle")
        picks = maximise(objective, picker.limits._replace(k=quota), _costs(part)).order
        leads = array(part, LEAD).copy()
        if number == 1 and parts[order[start]] == 0:
            leads[picks[: picker.limits.k]] = np.arange(min(len(picks), picker.limits.k))
        part = part.drop_columns(LEAD).append_column(LEAD, [leads])
        yield part.take(np.union1d(picks, np.flatnonzero(leads >= 0)))


def _remaining(picker: _Picker, objective: Any, order: np.ndarray, rows: pa.Table) -> pa.Table:
    """The gains and costs, after these picks, that could count towards the bound."""
    replay(objective, order)
    gains = objective.gains(np.arange(len(rows)))
    gains[order] = 0
    return _merged(picker, [table(gain=gains, cost=_costs(rows))])


def _remaining_anywhere(picker: _Picker, items: Items, chosen: pa.Table) -> pa.Table:
    run, rows = items.run, items.rows.numbered(ITEM)
    shared = Everywhere.of(run.work, chosen.drop_columns(LEAD), rows.partitions)
    return fold(run.step(partial(_assess, picker), rows, shared), "bound", partial(_merged, picker))


def _assess(picker: _Picker, _: Task, rows: pa.Table, chosen: pa.Table) -> pa.Table:
    both = pa.concat_tables([chosen, rows.filter(~np.isin(array(rows, ITEM), array(chosen, ITEM)))])
    return _remaining(picker, picker.problem.objective(both, "bound"), np.arange(len(chosen)), both)


def _merged(picker: _Picker, tables: list[pa.Table]) -> pa.Table:
    rows = pa.concat_tables(tables)
    return rows.take(contenders(array(rows, "gain"), array(rows, "cost"), picker.limits))
