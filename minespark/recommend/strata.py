"""Stochastic gradient descent in strata (Gemulla, Nijkamp, Haas and Sismanis, 2011).

Each block of users keeps its own arrays, and the blocks of items pass round them. In a round every
task trains on its users' ratings of the visiting items, so no two tasks touch one vector.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from minespark.recommend.compress import stratum
from minespark.recommend.matrix import Block, Matrix
from minespark.recommend.numbering import SIDES
from minespark.recommend.rows import Rows, draws
from minespark.runtime.arrays import Arrays, bundle, unbundle
from minespark.runtime.blocks import Input, Notes, added
from minespark.runtime.folding import fold, summed
from minespark.runtime.iterate import State, iterate
from minespark.runtime.options import require
from minespark.runtime.routing import AsDealt, dealt
from minespark.runtime.stages import Run, Step
from minespark.runtime.stored import Everywhere
from minespark.runtime.task import Task

# The names of a state's arrays begin with "user", with this, or with that.
TRAVELS, SHARED = "item", "shared"  # the shared ones are averaged over the tasks after each round


class Visit(NamedTuple):
    ratings: Rows  # the columns are places among the visiting items
    progress: float  # the share of all rounds that are done
    rng: np.random.Generator
    last_loss: float | None = None  # the mean over the latest pass


Train = Callable[[Visit, Arrays], float]  # changes the arrays, and returns the sum of the losses


def first_arrays(side: str, ids: pa.Table, block: pa.Table, options: Any, spread: float) -> Arrays:
    """A side's random vectors, each with a last column of 0, and its counts of ratings."""
    vectors = draws(ids["id"], options.rank + 1, 2 * options.seed + SIDES.index(side), spread)
    vectors[:, -1] = 0
    return {side: vectors, f"{side} counts": Block.of(block).rows.counts}


def descend(
    run: Run, matrix: Matrix, start: Step, train: Train, options: Any, shares: bool = False
) -> tuple[State, list[float]]:
    """The last state, with each block of items back home, and the mean loss of each pass.

    Cost: in a pass over b blocks, every item's arrays are shuffled b times.
    """
    rounds = _Rounds(run, matrix, train, options, shares)
    state, _ = iterate(run, "descend", start.keep("start"), rounds.advance, rounds.done)
    if shares and state.partitions > 1:
        state = run.step(_averaged, state, rounds.mean(state)).keep("average")
    losses = np.reshape(rounds.losses, (-1, state.partitions)).sum(1) / matrix.stats.ratings
    return state, losses.tolist()


@dataclass
class _Rounds:
    run: Run
    matrix: Matrix
    train: Train
    options: Any
    shares: bool
    losses: list[float] = field(default_factory=list)

    def mean(self, state: State) -> Everywhere:
        sums = fold(self.run.step(_shared, state), "average", summed)
        means = bundle({name: a / state.partitions for name, a in unbundle(sums).items()})
        return Everywhere.of(self.run.work, means, state.partitions)

    def advance(self, state: State) -> Step:
        count, inputs = state.partitions, list[Input]()
        if count > 1:
            passed = self.run.step(partial(_pass_on, count), state)
            inputs = [passed.exchange("pass items", AsDealt(count))]
            inputs += [self.mean(state)] if self.shares else []
        last = (
            sum(self.losses[-count:]) / self.matrix.stats.ratings
            if len(self.losses) >= count
            else None
        )
        rounds = len(self.losses), count * self.options.iterations, last
        work = partial(_visit, self.train, self.matrix.items.ids.bounds, *rounds, self.options.seed)
        return self.run.step(work, self.matrix.users.blocks, state, *inputs)

    def done(self, notes: Notes) -> bool:
        if "loss" in notes[0]:
            self.losses.append(added(notes)["loss"])
            require(np.isfinite(self.losses[-1]), "Training diverged. Lower the learning_rate.")
        return len(self.losses) == len(notes) * self.options.iterations


def _named(state: pa.Table, prefix: str) -> pa.Table:
    return state.select([name for name in state.column_names if name.startswith(prefix)])


def _shared(_: Task, state: pa.Table) -> pa.Table:
    return _named(state, SHARED)


def _averaged(_: Task, state: pa.Table, mean: pa.Table) -> pa.Table:
    return bundle(unbundle(state) | unbundle(mean))


def _pass_on(count: int, task: Task, state: pa.Table) -> pa.Table:
    items = _named(state, TRAVELS)
    offsets = np.arange(count + 1) > (task.index - 1) % count
    return dealt(offsets, **{name: items[name] for name in items.column_names})


def _visit(
    train: Train,
    starts: np.ndarray,
    done: int,
    rounds: int,
    last_loss: float | None,
    seed: int,
    task: Task,
    stored: pa.Table,
    *parts: pa.Table,
) -> pa.Table:
    arrays = {name: a for part in parts for name, a in unbundle(part).items()}
    arrays = {name: a.copy() for name, a in arrays.items()}
    block, visitor = Block.of(stored), (task.index + done + 1) % (len(starts) - 1)
    offsets, places = stratum(
        block.rows, *np.searchsorted(block.wanted, starts[visitor : visitor + 2])
    )
    columns = block.wanted[block.rows.columns[places]] - starts[visitor]
    ratings, rng = (
        Rows.make(offsets, columns, block.rows.values[places]),
        np.random.default_rng([seed, done, task.index]),
    )
    task.notes["loss"] = train(Visit(ratings, done / rounds, rng, last_loss), arrays)
    task.records_in += len(places) - 1
    return bundle(arrays)
