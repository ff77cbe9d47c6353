"""Factorisation by stochastic gradients: biased, for ratings, and BPR, for likes."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from minespark.recommend.als import factor_columns
from minespark.recommend.least_squares import BIAS_PENALTY
from minespark.recommend.matrix import Block, Matrix, Stats, model_rows
from minespark.recommend.model import Card, Model
from minespark.recommend.numbering import SIDES
from minespark.recommend.options import BPROptions, SGDOptions
from minespark.recommend.penalties import LEAST_NOISE, USUAL_NOISE, problem_of
from minespark.recommend.rows import Rows, vector_lists, vectors_of
from minespark.recommend.steps import fit_ratings, rank_pairs
from minespark.recommend.strata import Train, Visit, descend, first_arrays
from minespark.runtime.arrays import Arrays, array, bundle, unbundle
from minespark.runtime.stages import Run
from minespark.runtime.task import Task

SPREAD = 0.03  # of the first factors
FOLD_PASSES = 60

Columns = Callable[[np.ndarray], dict[str, Any]]


def train_sgd(run: Run, matrix: Matrix, options: SGDOptions) -> Model:
    """It minimises what explicit ALS does. The losses are mean squared errors during each pass."""
    stats = matrix.stats
    columns = partial(factor_columns, problem_of(options, stats))
    model = _train("sgd", run, matrix, options, partial(_fit, options, stats), columns)
    learned = model.card.learned
    learned["problem"] = problem_of(options, stats, _noise(stats, learned["losses"][-1])).to_json()
    return model


def _noise(stats: Stats, loss: float | None) -> float:
    return USUAL_NOISE if loss is None else min(max(loss**0.5 / stats.scale, LEAST_NOISE), 1)


def train_bpr(run: Run, matrix: Matrix, options: BPROptions) -> Model:
    """Negatives are drawn evenly from the visiting block, which is a random share of the items."""
    return _train("bpr", run, matrix, options, partial(_rank, options, 1.0), _plain_columns)


def _train(
    kind: str, run: Run, matrix: Matrix, options: Any, train: Train, columns: Columns
) -> Model:
    sides = matrix.users, matrix.items
    start = run.step(partial(_start, options), *(part for s in sides for part in (s.ids, s.blocks)))
    state, losses = descend(run, matrix, start, train, options)
    users, items = (
        run.step(partial(_rows, s.name, columns), s.ids, s.blocks, state).save(f"keep {s.name}s")
        for s in sides
    )
    return Model(Card(kind, options, matrix.stats, {"losses": losses}), users, items)


def _start(options: Any, _: Task, *tables: pa.Table) -> pa.Table:
    arrays: Arrays = {}
    for number, side in enumerate(SIDES):
        ids, block = tables[2 * number : 2 * number + 2]
        arrays |= first_arrays(side, ids, block, options, SPREAD)
    return bundle(arrays)


def _rows(
    side: str, columns: Columns, _: Task, ids: pa.Table, block: pa.Table, state: pa.Table
) -> pa.Table:
    return model_rows(side, ids["id"], Block.of(block), **columns(unbundle(state)[side]))


def _plain_columns(factors: np.ndarray) -> dict[str, Any]:
    return {"bias": factors[:, -1], "vector": vector_lists(factors[:, :-1])}


def _fit(options: SGDOptions, stats: Stats, visit: Visit, arrays: Arrays) -> float:
    problem = problem_of(options, stats, _noise(stats, visit.last_loss))

    def penalties(counts: np.ndarray) -> np.ndarray:
        """A row's penalty is shared among its ratings."""
        whole = np.stack([problem.penalties(counts), np.full(len(counts), BIAS_PENALTY)], 1)
        return (whole / counts.clip(1)[:, None]).astype(np.float32)

    ratings, order = visit.ratings, visit.rng.permutation(len(visit.ratings.columns))
    pairs = np.stack([ratings.owners[order], ratings.columns[order]], 1)
    targets = (ratings.values[order] - np.float32(problem.mean)) / np.float32(problem.scale)
    shrinks = penalties(arrays["user counts"]), penalties(arrays["item counts"])
    pace = np.float32(options.learning_rate * (1 - visit.progress))
    return problem.scale**2 * fit_ratings(
        arrays["user"], arrays["item"], pairs, targets, *shrinks, pace
    )


def _rank(options: BPROptions, item_share: float, visit: Visit, arrays: Arrays) -> float:
    liked, users, items = (
        visit.ratings.where(visit.ratings.values > 0),
        arrays["user"],
        arrays["item"],
    )
    order = visit.rng.permutation(len(liked.columns))
    others = visit.rng.integers(max(1, len(items)), size=len(order), dtype=np.int32)
    triples = np.stack([liked.owners[order], liked.columns[order], others], 1)
    rate = options.learning_rate * (1 - visit.progress)
    settings = map(np.float32, (options.regularization, rate, rate * item_share))
    return rank_pairs(users, items, liked, triples, *settings)


def rank_users(card: Card, ratings: Rows, items: pa.Table) -> dict[str, Any]:
    """New users' vectors, by BPR's steps with the items held still."""
    options = card.options if card.kind == "bpr" else BPROptions(rank=card.options.rank)
    vectors = np.column_stack([vectors_of(items["vector"], options.rank), array(items, "bias")])
    arrays = {"user": np.zeros((ratings.size, options.rank + 1), np.float32), "item": vectors}
    rng = np.random.default_rng(card.options.seed)
    for done in range(FOLD_PASSES):
        _rank(options, 0.0, Visit(ratings, done / FOLD_PASSES, rng), arrays)
    return _plain_columns(arrays["user"])
