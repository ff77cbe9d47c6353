"""Recommending through an index of the items, to a stated recall.

A score is the dot product of (a user's vector, 1) and (an item's vector, its bias).
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from minespark.recommend.catalogue import NUMBER, Catalogue
from minespark.recommend.kinds import KINDS
from minespark.recommend.model import Model
from minespark.recommend.ranking import Best
from minespark.recommend.rows import Rows, vectors_of
from minespark.runtime.arrays import array, matrix_column, table
from minespark.runtime.options import require
from minespark.runtime.stages import Run
from minespark.runtime.task import Arrivals
from minespark.similarity.neighbors.building import PROBES, build, shard_count, tune
from minespark.similarity.neighbors.index import Card, Index
from minespark.similarity.neighbors.shard import faiss

MOST_SPARE = 200  # results beyond those wanted, since a user may have seen the first


def item_index(
    run: Run, model: Model, candidates: Catalogue | None, count: int, recall: float, seed: int
) -> Index:
    """Of the items' numbers. Cost: a pass over the items, and one to tune."""
    rank, stats = KINDS[model.card.kind].scoring(model.card).rank, model.card.stats
    require(rank, f"recall needs a model with dense vectors, and this is {model.card.kind}.")
    faiss()
    card = Card(
        "dot",
        "ivfpq",
        int(rank or 0) + 1,
        [],
        count + min(2 * stats.ratings // stats.users, MOST_SPARE),
    )
    items = model.items.split(shard_count(run, model.items.rows, model.items.nbytes))
    shards = build(
        run, items.numbered(NUMBER), partial(_items, card, candidates), card, run.work, seed
    )
    users = model.users.select("vector").opener()(0, Arrivals(iter(())))
    probes = table(features=matrix_column(_extended(card, users[:PROBES], 1)))
    effort, reached = tune(run, card, shards, probes, card.k, recall)
    return Index(run.work, replace(card, effort=effort, recall=reached), shards)


def _extended(card: Card, rows: pa.Table, last: np.ndarray | float) -> np.ndarray:
    result = np.empty((len(rows), card.width), np.float32)
    result[:, :-1], result[:, -1] = vectors_of(rows["vector"], card.width - 1), last
    return result


def _items(card: Card, candidates: Catalogue | None, rows: pa.Table) -> pa.Table:
    rows = rows.filter(candidates.find(rows["id"]) >= 0) if candidates else rows
    return table(
        features=matrix_column(_extended(card, rows, array(rows, "bias"))), id=rows[NUMBER]
    )


def retrieve(
    index: Index, users: pa.Table, count: int, barred: Rows, exactly: Callable[[np.ndarray], Best]
) -> tuple[np.ndarray, np.ndarray]:
    """Numbers and scores. A user who has seen too many of the results is searched `exactly`."""
    ids, distances = index.search(_extended(index.card, users, 1), index.card.k)
    numbers = np.where(np.isfinite(distances), ids, -1).astype(np.int64)
    pairs = np.arange(len(users))[:, None] << 32 | numbers
    spent = (numbers < 0) | np.isin(pairs, barred.owners.astype(np.int64) << 32 | barred.columns)
    order = np.argsort(spent, axis=1, kind="stable")[:, :count]
    numbers, scores = (np.take_along_axis(part, order, 1) for part in (numbers, -distances))
    if len(short := np.flatnonzero((~spent).sum(axis=1) < count)):
        best = exactly(short)
        numbers[short], scores[short] = best.numbers, best.scores
    return numbers, scores
