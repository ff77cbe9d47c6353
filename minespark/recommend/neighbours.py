"""Item-item (Sarwar et al., 2001) and user-user neighbours, with Koren's baselines and shrinkage.

For ratings, similarity is the adjusted cosine: of ratings less their user's mean, over the shared
ones. A prediction is the biases, plus the neighbours' residuals averaged by similarity. For counts
it is the plain cosine, and a score is the sum of similarity times weight.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from minespark.recommend.baselines import biases, fit_bias, popularity
from minespark.recommend.catalogue import NUMBER, Catalogue
from minespark.recommend.matrix import Block, Matrix, Side, model_rows
from minespark.recommend.model import Card, Model
from minespark.recommend.options import NeighborOptions
from minespark.recommend.ranking import COSINE, DOT, MEAN_BY_QUERY, MEAN_BY_TARGET
from minespark.recommend.rows import Rows, draws
from minespark.recommend.search import Measure, as_rows, barring, search
from minespark.runtime.arrays import array
from minespark.runtime.stages import Run
from minespark.runtime.stored import Stored
from minespark.runtime.task import Task

DAMPING = 0.3  # an average of residuals also has a zero with this weight
MEAN, COUNT, BIAS, DRAW, NORM = TRAITS = range(5)


def likeness(card: Card) -> Measure:
    """Of two `profile`s."""
    implicit = card.options.implicit
    return Measure("profile", None, DOT if implicit else COSINE, card.options.shrinkage, implicit)


def scoring(card: Card) -> Measure:
    if card.options.implicit:
        return Measure()
    return Measure(
        rule=MEAN_BY_TARGET if card.kind == "item-knn" else MEAN_BY_QUERY, shrinkage=DAMPING
    )


def train_neighbours(kind: str, run: Run, matrix: Matrix, options: NeighborOptions) -> Model:
    """Cost: each task reads all profiles, and visits only the pairs that share a rating."""
    card, sides = Card(kind, options, matrix.stats, {}), (matrix.users, matrix.items)
    levels, tables = biases(run, matrix, options.implicit), {}
    for own, other in (sides, sides[::-1]):
        sent = other.send(run, partial(_traits, options.seed, other.name), levels[other.name])
        step = run.step(partial(_profile, card, own.name), own.blocks, levels[own.name], sent)
        tables[own.name] = step.save(f"profile {own.name}s")
    linked: Side = matrix.items if kind == "item-knn" else matrix.users
    everyone = Catalogue.of(tables[linked.name], run.task_bytes)
    step = run.step(partial(_link, card, everyone), tables[linked.name].numbered(NUMBER))
    tables[linked.name] = step.save("find neighbours")
    users: Stored = tables["user"]
    return Model(card, users.select(*set(users.schema.names) - {"profile"}), tables["item"])


def _traits(seed: int, side: str, block: Block, level: pa.Table) -> np.ndarray:
    rows = block.rows
    means, draw = (
        rows.sums(rows.values) / rows.counts.clip(1),
        draws(level["id"], 1, 2 * seed + (side == "user")),
    )
    traits = [means, rows.counts, array(level, "bias"), draw[:, 0] / 12**0.5, rows.norms()]
    return np.stack(traits, 1, dtype=np.float32)


def _profile(
    card: Card, side: str, _: Task, stored: pa.Table, level: pa.Table, sent: Iterator[pa.Table]
) -> pa.Table:
    block, options = Block.of(stored), card.options
    rows = block.rows.holding(block.rows.values, block.wanted[block.rows.columns])
    own = _traits(options.seed, side, block, level)[rows.owners]
    other = block.received(sent, len(TRAITS))[block.rows.columns]
    user = own if side == "user" else other
    if options.implicit:
        centred, residuals = rows.values, rows.values / user[:, NORM]
    else:
        centred = rows.values - user[:, MEAN]
        residuals = rows.values - card.stats.mean - own[:, BIAS] - other[:, BIAS]
    sampled = (own[:, DRAW] + other[:, DRAW]) % 1 * other[:, COUNT] <= options.max_raters
    profile = rows.holding(centred).where(sampled & ((rows.values > 0) | (not options.implicit)))
    bias = popularity(rows.counts) * (side == "item") if options.implicit else array(level, "bias")
    vector = rows.holding(residuals).lists()
    return model_rows(side, level["id"], block, bias=bias, vector=vector, profile=profile.lists())


def _link(card: Card, everyone: Catalogue, _: Task, rows: pa.Table) -> pa.Table:
    parts, themselves = everyone.parts("id", "profile"), barring(array(rows, NUMBER))
    best = search(likeness(card), rows, parts, card.options.neighbors, themselves)
    return rows.drop_columns([NUMBER, "vector"]).append_column("vector", as_rows(best).lists())


def fold_item_knn(card: Card, ratings: Rows, items: pa.Table) -> dict[str, Any]:
    bias, residuals = fit_bias(card, ratings, items)
    residuals = residuals.normalised() if card.options.implicit else residuals
    return {
        "bias": bias,
        "vector": residuals.holding(
            residuals.values, array(items, NUMBER)[ratings.columns]
        ).lists(),
    }


def fold_user_knn(card: Card, ratings: Rows, items: pa.Table) -> dict[str, Any]:
    """The rated items' own rows hold all that is needed of the users who share them."""
    measure, implicit = likeness(card)._replace(unit=False), card.options.implicit
    means = ratings.sums(ratings.values) / ratings.counts.clip(1)
    own = (
        ratings.normalised()
        if implicit
        else ratings.holding(ratings.values - means[ratings.owners])
    )
    raters = Rows.of(items["vector" if implicit else "profile"])
    numbers, places = np.unique(raters.columns, return_inverse=True)
    others = Rows.of_matrix(raters.holding(raters.values, places).matrix(len(numbers)).T)
    part = pa.table({"id": numbers.astype(np.int64), NUMBER: numbers, "profile": others.lists()})
    nobody = barring(np.full(ratings.size, -1))
    best = search(
        measure, pa.table({"profile": own.lists()}), [part], card.options.neighbors, nobody
    )
    return {"bias": fit_bias(card, ratings, items)[0], "vector": as_rows(best).lists()}
