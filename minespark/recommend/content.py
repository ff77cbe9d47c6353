"""Content-based recommending, from items' TF-IDF profiles.

For counts, a user's profile is the weighted sum of their items', at length 1, so a score is a
cosine. For ratings it holds each term's mean residual, and a score is the biases plus the mean of
those over the item's terms. Both means are weighted by TF-IDF, and damped.
"""

from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from minespark.recommend.baselines import biases, fit_bias, popularity
from minespark.recommend.catalogue import Catalogue
from minespark.recommend.matrix import Block, Matrix, model_rows
from minespark.recommend.model import Card, Model
from minespark.recommend.options import ContentOptions
from minespark.recommend.ranking import MEAN_BY_TARGET
from minespark.recommend.rows import Rows
from minespark.recommend.search import Measure
from minespark.recommend.terms import profiles
from minespark.runtime.arrays import array, offsets_of
from minespark.runtime.options import require
from minespark.runtime.stages import Run
from minespark.runtime.task import Task

DAMPING = 1.0  # a mean also has a zero with this weight
MOST_PRODUCTS = 1 << 22  # of a rating and a term, held at once


def train_content(run: Run, matrix: Matrix, options: ContentOptions) -> Model:
    """Cost: each block of users reads the profiles of the items that it names."""
    require(
        matrix.items.features is not None, "Pass the table that describes the items, as --items."
    )
    card, side = Card("content", options, matrix.stats, {}), matrix.items
    level = biases(run, matrix, options.implicit)["item"]
    items = run.step(partial(_items, card), side.blocks, level, profiles(run, side)).save(
        "keep items"
    )
    work = partial(_users, card, Catalogue.of(items, run.task_bytes))
    users = run.step(work, matrix.users.ids, matrix.users.blocks).save("profile users")
    return Model(card, users, items)


def _items(card: Card, _: Task, stored: pa.Table, level: pa.Table, terms: pa.Table) -> pa.Table:
    block = Block.of(stored)
    bias = popularity(block.rows.counts) if card.options.implicit else array(level, "bias")
    return model_rows("item", level["id"], block, bias=bias, vector=terms["profile"])


def _users(card: Card, catalogue: Catalogue, _: Task, ids: pa.Table, stored: pa.Table) -> pa.Table:
    block = Block.of(stored)
    columns = profile_users(card, block.rows, catalogue.take(block.wanted, "bias", "vector"))
    return model_rows("user", ids["id"], block, **columns)


def profile_users(card: Card, ratings: Rows, items: pa.Table) -> dict[str, Any]:
    bias, weights = fit_bias(card, ratings, items)
    described = Rows.of(items["vector"])
    terms, places = np.unique(described.columns, return_inverse=True)
    left, right = (
        weights.matrix(len(items)),
        described.holding(described.values, places).matrix(len(terms)),
    )
    work = np.cumsum(ratings.sums(described.counts[ratings.columns])) // MOST_PRODUCTS
    batches = np.split(np.arange(ratings.size), np.flatnonzero(np.diff(work)) + 1)
    parts = [_strongest(_combined(card, left[rows], right), card.options.terms) for rows in batches]
    counts, columns, values = (
        np.concatenate(each) for each in zip(*((p.counts, *p[1:]) for p in parts), strict=True)
    )
    found = Rows.make(offsets_of(counts), terms[columns], values)
    return {
        "bias": bias,
        "vector": (found.normalised() if card.options.implicit else found).lists(),
    }


def _combined(card: Card, weights: Any, profiles: Any) -> Rows:
    sums = weights @ profiles
    if card.options.implicit:
        return Rows.of_matrix(sums)
    weights.data = np.ones_like(weights.data)
    shares = weights @ profiles
    shares.data = 1 / (shares.data + DAMPING)
    return Rows.of_matrix(sums.multiply(shares))


def scoring(card: Card) -> Measure:
    return Measure() if card.options.implicit else Measure(rule=MEAN_BY_TARGET, shrinkage=DAMPING)


def _strongest(rows: Rows, most: int) -> Rows:
    order = np.lexsort((-np.abs(rows.values), rows.owners))
    keep = np.empty(len(order), bool)
    keep[order] = np.arange(len(order)) - rows.offsets[rows.owners] < most
    return rows.where(keep)
