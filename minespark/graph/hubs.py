"""HITS (Kleinberg, 1999): an authority sums the hubs that link to it, and a hub its authorities.

A round is one of the two products. The error shrinks by the ratio of the two largest eigenvalues,
which is not known beforehand, so it is estimated from the last changes, and is not a bound.
"""

from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from minespark.errors import MinesparkError
from minespark.graph.job import Findings, GraphJob
from minespark.graph.leaders import leaders_of, overall
from minespark.graph.numbering import with_columns
from minespark.graph.options import LinkOptions
from minespark.graph.sparse import multiply
from minespark.graph.stripes import Stripe, Stripes
from minespark.runtime.arrays import array, matrix_column, table
from minespark.runtime.blocks import Each, Input, Notes, added
from minespark.runtime.iterate import State, iterate
from minespark.runtime.stages import Run, Step
from minespark.runtime.task import Task

ALONE = 9  # products in a round if there is one stripe, and so nothing to send. It must be odd.
SAFETY = 4  # the estimate is low while faster modes still show in the changes
NOISE = 1e-15


def find_hubs(job: GraphJob) -> Findings:
    """Cost: one pass, two shuffles of the links, and in each round one of slices of a vector."""
    run, options = job.run, job.options
    nodes, root, matrices = job.stripes("both") if options.undirected else job.stripes("in", "out")
    inward, outward = matrices[0], matrices[-1]
    members = (
        _base_set(run, root.rows, inward, outward) if root else Each([None] * nodes.partitions)
    )

    start = run.step(_start, inward.rows, inward.shapes, members).keep("start scores")
    rounds = _Rounds(run, (inward, outward), members, options)
    state, count = iterate(run, "multiply stripes", start, rounds.advance, rounds.done, memory=2)
    work = partial(_rows, rounds.totals[-1], count % 2 == 1)
    drafts, notes = job.write(run.step(work, nodes, state, members), "write scores")
    counts = {"nodes": nodes.rows, "links": inward.links}
    if root:
        counts |= {"unknown_seeds": root.unknown, "base_set": sum(n["rows"] for n in notes)}
    leaders = {title: overall(note[title] for note in notes) for title in ("Hubs", "Authorities")}
    metrics = {"rounds": count, "error_estimate": rounds.errors[-1]}
    return Findings(drafts, counts, metrics, {"errors": rounds.errors, "leaders": leaders})


def _product(stripe: Stripe, vector: np.ndarray, inbox: pa.Table | None) -> np.ndarray:
    result = np.zeros((stripe.height, 1))
    window, _ = stripe.window(vector, inbox)
    multiply(stripe.matrix, window, np.ones(stripe.height), result, result)
    return result


def _base_set(run: Run, root: Input, *matrices: Stripes) -> State:
    """The root set, with every node that it links to or that links to it."""
    members: Any = Each([None] * root.partitions)
    for matrix in matrices:
        fixed = matrix.rows, matrix.shapes, root
        inbox = matrix.send(run, _root_vector, *fixed)
        members = run.step(_grow, *fixed, inbox, members).keep("grow the root set")
    return members


def _root_vector(rows: pa.Table, shape: tuple[int, int], root: pa.Table) -> np.ndarray:
    vector = np.zeros((len(rows), 1))
    vector[array(root, "position")] = 1
    Stripe(rows, shape).sum_for_hubs(vector)
    return vector


def _grow(
    _: Task, rows: pa.Table, shape: tuple[int, int], root: pa.Table, inbox: Any, members: Any
) -> pa.Table:
    vector = _root_vector(rows, shape, root)
    reached = (vector + _product(Stripe(rows, shape), vector, inbox))[:, 0] > 0
    return table(member=reached if members is None else reached | array(members, "member"))


@dataclass
class _Rounds:
    """A state holds the `latest` vector and the `other` kind's, and the driver has their sums."""

    run: Run
    matrices: tuple[Stripes, Stripes]
    members: Input
    options: LinkOptions
    totals: list[dict[str, float]] = field(default_factory=list)
    changes: list[float] = field(default_factory=list)
    errors: list[float] = field(default_factory=list)

    @property
    def products(self) -> int:
        return ALONE if self.members.partitions == 1 else 1

    def advance(self, *states: Input) -> Step:
        now, then = self.matrices[:: 1 if len(self.totals) % 2 else -1]
        inbox = now.send(self.run, _latest, states[-1])
        # Only partial sums for hubs, and products within a round, need the other matrix.
        needed = now.facts["hubs"] or self.products > 1
        following = then.rows if needed else Each([None] * self.members.partitions)
        inputs = now.rows, now.shapes, following, then.shapes, inbox, self.members
        work = partial(_multiply, self.totals[-2:], self.products)
        return self.run.step(work, *inputs, *states)

    def done(self, notes: Notes) -> bool:
        self.totals.append(added(notes))
        if "change" not in self.totals[-1]:
            return False
        self.changes.append(self.totals[-1]["change"])
        self.errors.append(self._error())
        options = self.options
        if self.errors[-1] > options.tol and len(self.totals) > options.max_rounds:
            raise MinesparkError(
                f"After {options.max_rounds:,} rounds the scores may be {self.errors[-1]:.1e} "
                f"off, more than --tol {options.tol}. Raise it or --max-rounds."
            )
        return self.errors[-1] <= options.tol

    def _error(self) -> float:
        """The sum of all changes to come, if they keep shrinking as the last did."""
        if (change := self.changes[-1]) <= NOISE:
            return change
        if len(self.changes) < 3 or change >= self.changes[-3]:
            return 2.0
        ratio = (change / self.changes[-3]) ** ((self.products + 1) / (2 * self.products))
        return min(2.0, SAFETY * max(self.changes[-2:]) * max(1, ratio / (1 - ratio)))


def _latest(state: pa.Table) -> np.ndarray:
    return array(state, "latest")


def _share(state: pa.Table, name: str, totals: dict[str, float], size: int) -> np.ndarray:
    return array(state, name)[:size, 0] / (totals[name] or 1)


def _state(task: Task, stripe: Stripe, latest: np.ndarray, other: np.ndarray) -> pa.Table:
    task.notes.update(latest=latest[: stripe.size].sum(), other=other[: stripe.size].sum())
    return table(latest=matrix_column(latest), other=matrix_column(other))


def _start(task: Task, rows: pa.Table, shape: tuple[int, int], members: Any) -> pa.Table:
    stripe, hubs = Stripe(rows, shape), np.ones((len(rows), 1))
    if members is not None:
        hubs[:, 0] = array(members, "member")
    stripe.sum_for_hubs(hubs)
    return _state(task, stripe, hubs, hubs)


def _multiply(totals: list[dict[str, float]], products: int, task: Task, *inputs: Any) -> pa.Table:
    rows, shape, next_rows, next_shape, inbox, members, *states = inputs
    stripes = [Stripe(rows, shape), Stripe(rows if next_rows is None else next_rows, next_shape)]
    size, latest, total = stripes[0].size, _latest(states[-1]), totals[-1]["latest"]
    if len(states) > 1:
        now = _share(states[1], "latest", totals[1], size)
        task.notes["change"] = np.abs(now - _share(states[0], "other", totals[0], size)).sum()
    for _ in range(products):
        other, latest = latest, _product(stripes[0], latest, inbox) / (total or 1)
        if members is not None:
            latest[:, 0] *= array(members, "member")
        total = latest.sum()
        stripes.reverse()
    stripes[0].sum_for_hubs(latest)
    return _state(task, stripes[0], latest, other)


def _rows(
    totals: dict[str, float], odd: bool, task: Task, nodes: pa.Table, state: pa.Table, members: Any
) -> pa.Table:
    names = ("other", "latest") if odd else ("latest", "other")
    hub, authority = (_share(state, name, totals, len(nodes)) for name in names)
    rows = with_columns(nodes, hub=hub, authority=authority)
    if members is not None:
        rows = rows.filter(array(members, "member")[: len(nodes)])
    task.notes["Hubs"] = leaders_of(nodes["id"], hub)
    task.notes["Authorities"] = leaders_of(nodes["id"], authority)
    task.notes["rows"] = len(rows)
    return rows
