"""Two-tower retrieval, trained in strata. The model keeps each user's and item's output."""

from functools import partial

import numpy as np
import pyarrow as pa

from minespark.recommend.matrix import Block, Matrix, model_rows
from minespark.recommend.model import Card, Model
from minespark.recommend.network import HIDE_ID, SPREAD, Tower, first_weights, softmax_loss
from minespark.recommend.numbering import SIDES
from minespark.recommend.options import TowerOptions
from minespark.recommend.rows import Rows, vector_lists
from minespark.recommend.strata import Visit, descend, first_arrays
from minespark.recommend.terms import profiles
from minespark.runtime.arrays import Arrays, bundle, unbundle
from minespark.runtime.stages import Run
from minespark.runtime.task import Task


def train_towers(run: Run, matrix: Matrix, options: TowerOptions) -> Model:
    """Cost: that of `descend`. Each round also averages the layers and the terms' embeddings."""
    sides = matrix.users, matrix.items
    inputs = [part for side in sides for part in (side.ids, side.blocks, profiles(run, side))]
    start = run.step(
        partial(_start, options, [side.features is not None for side in sides]), *inputs
    )
    state, losses = descend(run, matrix, start, partial(_train, options), options, shares=True)
    users, items = (
        run.step(partial(_rows, side.name), side.ids, side.blocks, state).save(f"keep {side.name}s")
        for side in sides
    )
    return Model(Card("two-tower", options, matrix.stats, {"losses": losses}), users, items)


def _start(options: TowerOptions, described: list[bool], _: Task, *tables: pa.Table) -> pa.Table:
    arrays: Arrays = {}
    rng = np.random.default_rng(options.seed)
    for number, side in enumerate(SIDES):
        ids, block, terms = tables[3 * number : 3 * number + 3]
        arrays |= first_arrays(side, ids, block, options, SPREAD)
        arrays |= {f"{side} {n}": part for n, part in Rows.of(terms["profile"])._asdict().items()}
        arrays |= first_weights(side, options.rank, described[number], rng)
    return bundle(arrays)


def _train(options: TowerOptions, visit: Visit, arrays: Arrays) -> float:
    liked, towers = visit.ratings.where(visit.ratings.values > 0), [Tower(s, arrays) for s in SIDES]
    log_q = np.log(arrays["item counts"].clip(1), dtype=np.float32) * options.logq
    pairs, loss = visit.rng.permutation(np.stack([liked.owners, liked.columns], 1)), 0.0
    for start in range(0, len(pairs), options.batch):
        batch = pairs[start : start + options.batch].T.copy()
        hidden = visit.rng.random(batch.shape) < HIDE_ID
        users, items = (
            tower.forward(rows, ~(hide & tower.has_terms[rows]))
            for tower, rows, hide in zip(towers, batch, hidden, strict=True)
        )
        lost, *slopes = softmax_loss(users, items, batch[1], log_q[batch[1]], options.temperature)
        for tower, slope in zip(towers, slopes, strict=True):
            tower.step(slope, options.learning_rate)
        loss += lost
    return loss


def _rows(side: str, _: Task, ids: pa.Table, stored: pa.Table, state: pa.Table) -> pa.Table:
    tower, block = Tower(side, unbundle(state)), Block.of(stored)
    vectors = tower.forward(np.arange(len(ids)), block.rows.counts > 0)
    vectors[(block.rows.counts == 0) & ~tower.has_terms] = 0  # marks a cold start
    return model_rows(side, ids["id"], block, bias=np.zeros(len(ids)), vector=vector_lists(vectors))
