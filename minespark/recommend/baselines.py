"""Biases and popularity, which every model is set beside, and some build on."""

from functools import partial

import numpy as np
import pyarrow as pa

from minespark.recommend.als import train_als
from minespark.recommend.least_squares import BIAS_PENALTY
from minespark.recommend.matrix import Block, Matrix
from minespark.recommend.model import Card, Model
from minespark.recommend.options import ALSOptions
from minespark.recommend.rows import Rows
from minespark.runtime.arrays import array
from minespark.runtime.stages import Run
from minespark.runtime.stored import Stored
from minespark.runtime.task import Task

BIASES_ALONE = ALSOptions(rank=0, tol=1e-3)


def train_biases(run: Run, matrix: Matrix) -> Model:
    """The mean, and a damped offset for each user and item: ALS with no factors."""
    return train_als(run, matrix, BIASES_ALONE)


def with_baseline(run: Run, matrix: Matrix, model: Model) -> Model:
    """The model with a `baseline` beside each bias, so that it can be measured against that."""
    tables, implicit = [model.users, model.items], model.card.options.implicit
    if implicit:  # only the order of the items is ever measured, for which one step will do
        tables = [
            run.step(partial(_mean_beside, matrix.stats.mean), rows, side.blocks).save(
                "add baseline"
            )
            for rows, side in zip(tables, (matrix.users, matrix.items), strict=True)
        ]
    else:
        plain = train_biases(run, matrix) if getattr(model.card.options, "rank", 0) else model
        tables = [
            run.step(_bias_beside, rows, level.select("bias")).save("add baseline")
            for rows, level in zip(tables, (plain.users, plain.items), strict=True)
        ]
    return Model(model.card, *tables)


def _bias_beside(_: Task, rows: pa.Table, level: pa.Table) -> pa.Table:
    return rows.append_column("baseline", level["bias"])


def _mean_beside(mean: float, _: Task, rows: pa.Table, block: pa.Table) -> pa.Table:
    ratings = Block.of(block).rows
    means = (ratings.sums(ratings.values) - mean * ratings.counts) / (ratings.counts + BIAS_PENALTY)
    return rows.append_column("baseline", [means.astype(np.float32)])


def biases(run: Run, matrix: Matrix, implicit: bool) -> dict[str, Stored]:
    """Each side's `id` and `bias`, which counts do without."""
    if implicit:
        steps = {s.name: run.step(_no_bias, s.ids) for s in (matrix.users, matrix.items)}
        return {name: step.save(f"list {name}s") for name, step in steps.items()}
    model = train_biases(run, matrix)
    return {"user": model.users.select("id", "bias"), "item": model.items.select("id", "bias")}


def _no_bias(_: Task, ids: pa.Table) -> pa.Table:
    return ids.append_column("bias", [np.zeros(len(ids), np.float32)])


def popularity(counts: np.ndarray) -> np.ndarray:
    """A bias too small to do more than order the items that a sparse model cannot tell apart."""
    return 1e-7 * np.log1p(counts)


def fit_bias(
    card: Card, ratings: Rows, items: pa.Table, column: str = "bias"
) -> tuple[np.ndarray, Rows]:
    """Users' biases, and what they leave of the ratings."""
    if card.options.implicit:
        return np.zeros(ratings.size), ratings
    left = ratings.values - card.stats.mean - array(items, column)[ratings.columns]
    bias = ratings.sums(left) / (ratings.counts + BIAS_PENALTY)
    return bias, ratings.holding(left - bias[ratings.owners])
