"""Alternating least squares on blocks. A round solves one side, given the other's factors."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from minespark.recommend.least_squares import BIAS_PENALTY, Problem, rebase, solve
from minespark.recommend.matrix import Block, Matrix, Side, model_rows
from minespark.recommend.model import Card, Model
from minespark.recommend.options import ALSOptions
from minespark.recommend.penalties import LEAST_NOISE, USUAL_NOISE, chooses_penalty, problem_of
from minespark.recommend.rows import Rows, draws, vector_lists, vectors_of
from minespark.runtime.arrays import array, matrix_column, table
from minespark.runtime.blocks import Notes, added
from minespark.runtime.iterate import State, iterate
from minespark.runtime.stages import Run, Step
from minespark.runtime.task import Task

STEPS, LAST_STEPS = 2, 5  # of conjugate gradients
STRIDE = 1.4  # stepping past each solution makes the alternation converge sooner
MOST_ITERATIONS = 100


def train_als(run: Run, matrix: Matrix, options: ALSOptions) -> Model:
    """Cost: in each iteration, each user's and item's factors go once to each block that needs
    them. The driver holds a few matrices of rank by rank.
    """
    rounds = _Rounds(run, matrix, problem_of(options, matrix.stats), options)
    problem, items = rounds.problem, matrix.items
    start = run.step(partial(_start, problem, options.seed), items.ids, items.blocks)
    first, older = start.keep("start items"), list[State]()
    last, _ = iterate(run, "solve", first, rounds.advance, rounds.done, memory=2, earlier=older)
    # The users are solved last, and closely, so that a user folded in later gets the same factors.
    stored = rounds.step(_user_rows, last, matrix.users.ids, *older).save("solve users")
    step = run.step(partial(_item_rows, problem, rounds.basis), items.ids, items.blocks, last)
    learned = {
        "spectrum": rounds.spectrum.tolist(),
        "problem": rounds.problem.to_json(),
        "losses": rounds.losses,
    }
    card = Card("als", options, matrix.stats, learned | {"converged": rounds.converged})
    return Model(card, stored, step.save("keep items"))


@dataclass
class _Rounds:
    """Even rounds solve the users. Each turns the latest factors to a new basis."""

    run: Run
    matrix: Matrix
    problem: Problem
    options: ALSOptions
    count: int = 0
    losses: list[float] = field(default_factory=list)
    converged: bool = False
    basis: Any = None
    spectrum: Any = None
    _partner: Any = None  # the other side's penalised Gramian, in the current basis
    _other_biases: float = 0
    noise: float = USUAL_NOISE

    @property
    def _sides(self) -> tuple[Side, Side]:
        """The one to solve, and the other."""
        users, items = self.matrix.users, self.matrix.items
        return (items, users) if self.count % 2 else (users, items)

    def turn(self, latest: State) -> np.ndarray:
        """Choose the next basis, and return what takes the older factors to it."""
        sums, before = added(latest.notes), self.basis
        self.basis, self.spectrum = rebase(sums["gram"], sums["penalised"], self._partner)
        self._partner = self.basis.T @ sums["penalised"] @ self.basis
        self._other_biases = sums["biases"]
        return (
            np.linalg.inv(self.basis).T if before is None else before @ np.linalg.inv(self.basis).T
        )

    def step(self, work: Any, latest: State, *inputs: Any) -> Step:
        (own, other), catch_up = self._sides, self.turn(latest)
        sent = other.send(self.run, partial(_turned, self.basis), latest)
        given = self.problem, self.spectrum, other.ids.rows
        return self.run.step(partial(work, *given, catch_up), own.blocks, *inputs, sent)

    def advance(self, *states: State) -> Step:
        stride = STRIDE if self.count >= 2 else 1
        step = self.step(
            partial(_improve, problem_of(self.options, self.matrix.stats), stride),
            states[-1],
            *states[:-1],
        )
        self.count += 1
        return step

    def _loss(self, sums: dict[str, Any]) -> float:
        """For each rating. The default penalties on explicit ratings follow the error that is left,
        as in the square-root lasso, so that loss is the error itself plus a penalty."""
        stats, problem = self.matrix.stats, self.problem
        own, other = np.trace(sums["penalised"]), np.trace(self._partner)
        total = sums["loss"] + self._other_biases + self._unit * other
        if problem.implicit or not chooses_penalty(self.options):
            return total / stats.ratings * (1 if problem.implicit else problem.scale**2)
        error = math.sqrt(max(0, total - self._unit * (own + other)) / stats.ratings)
        self.noise = max(error, LEAST_NOISE)
        self.problem = problem_of(self.options, stats, self.noise)
        fit = (error**2 / self.noise + self.noise) / 2
        return problem.scale * (fit + (own + other) / USUAL_NOISE / stats.ratings / 2)

    @property
    def _unit(self) -> float:
        """Of the penalties now, in those that a state's `penalised` Gramian is measured with."""
        return self.noise / USUAL_NOISE

    def done(self, notes: Notes) -> bool:
        if self.count % 2 or not self.count:
            return False
        self.losses.append(float(self._loss(added(notes))))
        fall = self.losses[-2] - self.losses[-1] if len(self.losses) > 1 else np.inf
        self.converged = bool(fall <= self.options.tol * abs(self.losses[-1]) + 1e-9)
        if self.options.iterations:
            return len(self.losses) == self.options.iterations
        return self.converged or len(self.losses) == MOST_ITERATIONS


def _state(problem: Problem, task: Task, block: Block, factors: np.ndarray) -> pa.Table:
    plain, counts = factors[:, : problem.rank], block.rows.counts
    gram = (plain.T @ plain).astype(float)
    penalised = problem.penalties(counts[:0].sum()) * gram
    if problem.per_rating:
        penalised = (plain.T @ (plain * problem.penalties(counts)[:, None])).astype(float)
    biases = BIAS_PENALTY * np.square(factors[:, problem.rank :]).sum(dtype=float)
    task.notes |= {"gram": gram, "penalised": penalised, "biases": biases}
    return table(vector=matrix_column(factors))


def _start(problem: Problem, seed: int, task: Task, ids: pa.Table, block: pa.Table) -> pa.Table:
    factors = draws(ids["id"], problem.width, seed, 0.5 / max(1, problem.rank) ** 0.5)
    factors[:, problem.rank :] = 0
    return _state(problem, task, Block.of(block), factors)


def _turned(basis: np.ndarray, _: Block | None, state: pa.Table) -> np.ndarray:
    factors = array(state, "vector")
    whole = np.eye(factors.shape[1], dtype=np.float32)
    whole[: len(basis), : len(basis)] = basis
    return factors @ whole


def _improve(
    usual: Problem,
    stride: float,
    problem: Problem,
    spectrum: np.ndarray,
    count: int,
    catch_up: np.ndarray,
    task: Task,
    stored: pa.Table,
    *inputs: Any,
) -> pa.Table:
    block, (*older, sent) = Block.of(stored), inputs
    size = block.rows.size, problem.width
    own = _turned(catch_up, None, older[0]) if older else np.zeros(size, np.float32)
    others = block.received(sent, problem.width)
    task.notes["loss"] = solve(problem, block.rows, others, own, spectrum, count, STEPS, stride)
    task.records_in += len(others) - 1
    return _state(usual, task, block, own)


def _user_rows(
    problem: Problem,
    spectrum: np.ndarray,
    count: int,
    catch_up: np.ndarray,
    _: Task,
    stored: pa.Table,
    ids: pa.Table,
    older: pa.Table,
    sent: Iterator[pa.Table],
) -> pa.Table:
    block, own = Block.of(stored), _turned(catch_up, None, older)
    solve(
        problem, block.rows, block.received(sent, problem.width), own, spectrum, count, LAST_STEPS
    )
    return model_rows("user", ids["id"], block, **factor_columns(problem, own))


def _item_rows(
    problem: Problem, basis: np.ndarray, _: Task, ids: pa.Table, block: pa.Table, state: pa.Table
) -> pa.Table:
    columns = factor_columns(problem, _turned(basis, None, state))
    return model_rows("item", ids["id"], Block.of(block), **columns)


def factor_columns(problem: Problem, factors: np.ndarray) -> dict[str, Any]:
    """In the units of the ratings."""
    if problem.implicit:
        return {"bias": np.zeros(len(factors)), "vector": vector_lists(factors[:, : problem.rank])}
    vectors = factors[:, : problem.rank] * np.float32(problem.scale**0.5)
    return {"bias": factors[:, problem.rank] * problem.scale, "vector": vector_lists(vectors)}


def fit_users(card: Card, ratings: Rows, items: pa.Table) -> dict[str, Any]:
    """New users' least-squares factors."""
    problem = Problem.from_json(card.learned["problem"])
    rank, unit = problem.rank, 1 if problem.implicit else problem.scale
    others, own = (np.zeros((n, problem.width), np.float32) for n in (len(items), ratings.size))
    others[:, :rank] = vectors_of(items["vector"], rank) / unit**0.5
    if not problem.implicit:
        others[:, rank] = array(items, "bias") / unit
    spectrum = np.array(card.learned.get("spectrum", np.zeros(rank)))
    solve(problem, ratings, others, own, spectrum, card.stats.items, 2 * problem.width)
    return factor_columns(problem, own)
