"""Solving for the random surfer's distribution (Page, Brin, Motwani and Winograd, 1999).

With damping d, link matrix P and teleport distribution v, the ranks satisfy

    x = d P x + c(x) v,    c(x) = (1 - d) sum(x) + d sum(x at dead ends).

That fixes x up to its scale, so rounds need not normalise. A round sweeps each stripe by
Gauss-Seidel, from a mix of earlier results. A state holds x divided by each node's out-weight,
which is what a link carries.

The error bound. A sweep from x to y computes part of d P y from older values, so y misses the
equation by at most d times those values' changes, plus |c(y) - c(x)|. A power step shrinks any
error by d, so y is within that residual over 1 - d of the truth, in the sum of absolute values.
"""

import math
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from minespark.errors import MinesparkError
from minespark.graph.extrapolation import MEMORY, Anderson
from minespark.graph.options import TrustRankOptions
from minespark.graph.seeds import Seeds, spread
from minespark.graph.sparse import multiply
from minespark.graph.stripes import Stripe, Stripes
from minespark.graph.vectors import add_share, dots, measure, scale_teleports
from minespark.runtime.arrays import array, arrays, frozen, matrix_column, table
from minespark.runtime.blocks import Each, Input, Notes, added
from minespark.runtime.iterate import State, iterate
from minespark.runtime.stages import Run, Step
from minespark.runtime.task import Task

TINY = 1e-300  # stands in for the total of a graph without nodes
SWEPT_LINKS = 1 << 26  # sweeping this many takes about as long as starting a round
FEWEST_SWEEPS, MOST_SWEEPS = 4, 32  # limits on that budget


class Teleports(NamedTuple):
    """The vectors to solve for: one for each set, and then perhaps the uniform one."""

    totals: dict[str, float]
    uniform: float | None  # each node's share

    @property
    def width(self) -> int:
        return len(self.totals) + (self.uniform is not None)

    def dense(self, stripe: Stripe, seeds: pa.Table | None) -> np.ndarray:
        vectors = np.zeros((stripe.height, self.width))
        if seeds is not None:
            spread(seeds, self.totals, vectors)
        if self.uniform is not None:
            vectors[: stripe.size, -1] = self.uniform
        return vectors


class Solution(NamedTuple):
    state: State
    totals: np.ndarray  # of each vector, by which `ranks_of` divides
    teleported: np.ndarray  # c of each, once normalised
    bounds: list[float]  # on the worst vector's error, after each round


def ranks_of(totals: np.ndarray, size: int, state: pa.Table, sums: pa.Table) -> np.ndarray:
    """A stripe's ranks. Extrapolation can leave a tiny one below 0, where 0 is nearer the truth."""
    out = array(sums, "out")[:size, None]
    return np.maximum(array(state, "carried")[:size], 0) * np.where(out > 0, out, 1) / totals


def solve(
    run: Run, stripes: Stripes, seeds: Seeds | None, teleports: Teleports, options: TrustRankOptions
) -> Solution:
    """Cost: each round shuffles the stripes' windows. The driver holds a few sums for each."""
    chosen = seeds.rows if seeds else Each([None] * stripes.rows.partitions)
    surfer = _Surfer(run, stripes, chosen, teleports, options, Anderson(teleports.width))
    start = run.step(partial(_start, teleports), *surfer.fixed).keep("start ranks")
    memory = MEMORY if options.iterations is None else 1
    state, _ = iterate(run, "sweep stripes", start, surfer.advance, surfer.done, memory)
    positive = np.maximum(added(state.notes)["positive"], TINY)
    return Solution(state, positive, surfer.jumps[-1] / positive, surfer.bounds)


@dataclass
class _Surfer:
    run: Run
    stripes: Stripes
    seeds: Input
    teleports: Teleports
    options: TrustRankOptions
    anderson: Anderson
    jumps: list[np.ndarray] = field(default_factory=list)  # c of each state
    used: np.ndarray | None = None  # c of the mix that the latest round started from
    bounds: list[float] = field(default_factory=list)

    @property
    def fixed(self) -> tuple[Input, ...]:
        return self.stripes.rows, self.stripes.shapes, self.stripes.sums, self.seeds

    def sweeps(self) -> int:
        """Sweep again while what lags within a stripe outweighs what lags between stripes."""
        facts, damping = self.stripes.facts, self.options.damping
        if self.options.iterations is not None:
            return 0
        inner = sum(facts["inner"]) / max(1, sum(facts["sizes"]) - sum(facts["dead_ends"]))
        if facts["hubs"] or not inner * damping:
            return 1
        work = (max(facts["links"]) + 4 * max(facts["sizes"])) * self.teleports.width
        most = min(max(SWEPT_LINKS // work, FEWEST_SWEEPS), MOST_SWEEPS)
        return max(1, min(most, int(math.log(max(1 - inner, 1e-300), inner * damping))))

    def advance(self, *states: Input) -> Step:
        mix = self.anderson.mix()
        self.used = (mix * self.jumps[-len(mix) :]).sum(axis=0)
        inbox = self.stripes.send(self.run, partial(_mixed, mix), *states[-len(mix) :])
        recipe = _Round(self.teleports, self.options.damping, self.sweeps(), mix, self.used)
        return self.run.step(partial(_sweep, recipe), *self.fixed, inbox, *states)

    def done(self, notes: Notes) -> bool:
        options, damping = self.options, self.options.damping
        sums = added(notes)
        self.jumps.append((1 - damping) * sums["total"] + damping * sums["dead"])
        if self.used is not None:
            residual = damping * sums["lag"] + abs(self.jumps[-1] - self.used)
            worst = float(np.max(residual / np.maximum(sums["total"], TINY)))
            self.bounds.append(min(2.0, worst / (1 - damping)) if damping < 1 else 2.0)
        if options.iterations is not None:
            return len(self.bounds) == options.iterations
        if not self.bounds:
            return False
        self.anderson.record(sums["dots"][-len(self.bounds) :])
        if self.bounds[-1] > options.tol and len(self.bounds) >= options.max_rounds:
            raise MinesparkError(
                f"After {options.max_rounds:,} rounds the ranks may still be {self.bounds[-1]:.1e} "
                f"off, more than --tol {options.tol}. Raise it or --max-rounds, or lower --damping."
            )
        return self.bounds[-1] <= options.tol


class _Round(NamedTuple):
    teleports: Teleports
    damping: float
    sweeps: int  # 0 for a plain power step
    mix: np.ndarray
    jump: np.ndarray


def _mixed(mix: np.ndarray, *states: pa.Table) -> np.ndarray:
    parts = [array(state, "carried") for state in states[-len(mix) :]]
    if len(mix) == 1:
        return parts[0]
    result = np.zeros_like(parts[0])
    for share, part in zip(mix, parts, strict=True):
        add_share(result, frozen(share), part)
    return result


def _start(
    teleports: Teleports,
    task: Task,
    rows: pa.Table,
    shape: tuple[int, int],
    sums: pa.Table,
    seeds: pa.Table | None,
) -> pa.Table:
    stripe = Stripe(rows, shape)
    carried = teleports.dense(stripe, seeds)
    scale_teleports(carried, array(sums, "out"), np.ones(teleports.width), 0.0, 0)
    stripe.sum_for_hubs(carried)
    return _state(task, stripe, sums, carried, frozen(carried), frozen(carried))


def _sweep(
    recipe: _Round,
    task: Task,
    rows: pa.Table,
    shape: tuple[int, int],
    sums: pa.Table,
    seeds: pa.Table | None,
    inbox: pa.Table | None,
    *states: pa.Table,
) -> pa.Table:
    stripe = Stripe(rows, shape)
    base = recipe.teleports.dense(stripe, seeds)
    factors = scale_teleports(
        base, array(sums, "out"), recipe.jump, float(recipe.damping), stripe.size
    )
    start = before = frozen(_mixed(recipe.mix, *states))
    window, own = stripe.window(start, inbox)
    if not recipe.sweeps:
        own = np.empty_like(own)
        multiply(stripe.matrix, window, factors, base, own)
        stripe.sum_for_hubs(own)
    for left in reversed(range(recipe.sweeps)):
        if not left and recipe.sweeps > 1:
            before = frozen(own.copy())
        multiply(stripe.matrix, window, factors, base, own)

    state = _state(task, stripe, sums, own, start, before)
    changes = [array(rows, "change") for rows in (*states, state)[-MEMORY:]]
    task.notes["dots"] = np.array([dots(earlier, changes[-1]) for earlier in changes])
    return state


def _state(
    task: Task,
    stripe: Stripe,
    sums: pa.Table,
    own: np.ndarray,
    start: np.ndarray,
    before: np.ndarray,
) -> pa.Table:
    out, inner = arrays(sums, "out", "inner")
    change, figures = measure(own, start, before, out, inner, stripe.size)
    task.notes.update(zip(("total", "positive", "dead", "lag"), figures, strict=True))
    return table(carried=matrix_column(own), change=matrix_column(change))
