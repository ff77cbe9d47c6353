"""Using a model. Queries go to their users' blocks, and each block reads the items in parts."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from minespark.recommend.baselines import fit_bias
from minespark.recommend.catalogue import NUMBER, Catalogue, places_of
from minespark.recommend.cold_start import compute_cold_mask, find_items, find_users, mask_cold_rows
from minespark.recommend.compress import user_rows
from minespark.recommend.kinds import KINDS
from minespark.recommend.matrix import Block, model_rows
from minespark.recommend.model import Card, Model
from minespark.recommend.numbering import values_of
from minespark.recommend.scoring import Scorer
from minespark.recommend.search import barring, search
from minespark.runtime.arrays import array, whole
from minespark.runtime.blocks import Blocks, added
from minespark.runtime.dictionaries import ById, in_order
from minespark.runtime.stages import Run, Step
from minespark.runtime.stored import Stored
from minespark.runtime.task import Task, unchanged
from minespark.runtime.values import common_id_type

MOST_RESULTS = 1 << 20  # that a task ranks at once
SAMPLED_ITEMS = 2048  # as negatives, for the kinds that fold a user in by ranking


def meet(run: Run, model: Model, queries: Stored, column: str) -> tuple[Model, Blocks]:
    """Put the model's users and the queries in the same partitions."""
    kinds = {chunk.schema.field(column).type for chunk in queries.chunks if chunk.rows}
    kind = common_id_type(kinds | {model.users.schema.field("id").type})
    partitions = max(model.users.partitions, run.partitions(queries.nbytes))
    step = run.step(unchanged, queries.typed(kind, column).split(run.partitions(queries.nbytes)))
    return model.placed(run, kind, partitions), step.exchange(
        "place queries", ById(column, partitions)
    )


def _batches(size: int, count: int) -> Iterator[slice]:
    step = max(1, MOST_RESULTS // count)
    return (slice(start, start + step) for start in range(0, max(1, size), step))


def _ranked(
    catalogue: Catalogue, numbers: np.ndarray, scores: np.ndarray
) -> tuple[np.ndarray, list[Any]]:
    """The query of each result, and its item, score and rank."""
    queries, places = np.nonzero(numbers >= 0)
    ranks = (places + 1).astype(np.int32)
    return queries, [
        catalogue.ids(numbers[queries, places]),
        scores[queries, places].astype(float),
        ranks,
    ]


def recommendations(
    run: Run, model: Model, scorer: Scorer, count: int, asked: Stored | None
) -> Step:
    """For the `asked` ids, or else for all users."""
    if asked is None:
        return run.step(partial(_recommend, scorer, count), model.users)
    model, queries = meet(run, model, asked, asked.schema.names[0])
    return run.step(partial(_recommend, scorer, count), model.users, queries)


def _recommend(
    scorer: Scorer, count: int, task: Task, users: pa.Table, asked: Any = None
) -> Iterator[pa.Table]:
    ids = users["id"] if asked is None else pa.chunked_array([in_order(asked.column(0))[1]])
    rows = np.arange(len(ids)) if asked is None else places_of(ids, users["id"])
    rows = mask_cold_rows(scorer.card, rows, users)
    task.notes |= {"recommended_for": len(ids), "unknown_users": int(np.sum(rows < 0))}
    for batch in _batches(len(ids), count):
        found = scorer.recommend(users, rows[batch], count)
        queries, results = _ranked(scorer.catalogue, *found)
        columns = [ids[batch].take(queries), *results, rows[batch][queries] < 0]
        yield pa.table(columns, ["user", "item", "score", "rank", "fallback"])


def predictions(scorer: Scorer, task: Task, users: pa.Table, pairs: pa.Table) -> pa.Table:
    rows = find_users(scorer.card, pairs["user"], users)
    numbers = find_items(scorer.card, pairs["item"], scorer.catalogue)
    fallback = (rows < 0) | (numbers < 0)
    task.notes |= {"predictions": len(pairs), "fallbacks": int(fallback.sum())}
    found = {"prediction": scorer.predict(users, rows, numbers), "fallback": fallback}
    items = pairs["item"]
    if not pa.types.is_integer(kind := scorer.catalogue.rows.schema.field("id").type):
        items = items.cast(kind)
    given = {"user": pairs["user"], "item": items, "rating": pairs["rating"].cast(pa.float64())}
    return pa.table(given | found)


def similar_items(run: Run, model: Model, scorer: Scorer, count: int, asked: Stored | None) -> Step:
    """For the `asked` ids, or else for all items. An unknown or cold one gets the most popular."""
    only = None if asked is None else Catalogue.of(asked, run.task_bytes)
    items = model.items.split(max(model.items.partitions, run.partitions(16 * model.items.nbytes)))
    return run.step(partial(_similar, scorer, count, only), items.numbered(NUMBER))


def _similar(
    scorer: Scorer, count: int, only: Catalogue | None, task: Task, items: pa.Table
) -> Iterator[pa.Table]:
    def table(ids: Any, numbers: np.ndarray, scores: np.ndarray, unknown: bool) -> pa.Table:
        queries, results = _ranked(scorer.catalogue, numbers, scores)
        columns = [ids.take(queries).cast(kind), *results, np.full(len(queries), unknown)]
        return pa.table(columns, ["item", "similar", "score", "rank", "fallback"])

    measure, kind = KINDS[scorer.card.kind].likeness(scorer.card), items["id"].type
    items = items.filter(only.find(items["id"]) >= 0) if only else items
    if only and only.rows.rows:
        kind = common_id_type({kind, only.rows.schema.field("id").type})
    if (is_cold := compute_cold_mask(scorer.card, items)).any():
        cold_items, items = items.filter(is_cold), items.filter(~is_cold)
        for batch in _batches(len(cold_items), count):
            cold_rows = cold_items[batch]
            numbers = scorer.popular(count, array(cold_rows, NUMBER)).numbers
            yield table(cold_rows["id"], numbers, np.zeros(numbers.shape), True)
    for batch in _batches(len(items), count):
        parts, themselves = scorer.allowed(measure.column), barring(array(items[batch], NUMBER))
        best = search(measure, items[batch], parts, count, themselves)
        yield table(items[batch]["id"], best.numbers, best.scores, False)
    if only and only.rows.rows and task.index == 0:
        strays = [p["id"].filter(scorer.catalogue.find(p["id"]) < 0) for p in only.parts("id")]
        ids = in_order(pa.chunked_array(map(whole, strays)))[1]
        numbers = scorer.popular(count).numbers.repeat(len(ids), 0)
        yield table(ids, numbers, np.zeros(numbers.shape), True)


def fold_in(run: Run, model: Model, ratings: Stored, ordered: bool) -> tuple[Model, dict[str, int]]:
    """The model with these ratings' users added or replaced, and how many were used.

    Cost: a shuffle of the ratings. No item changes.
    """
    model, placed = meet(run, model, ratings, "user")
    work = partial(_fold_in, model.card, Catalogue.of(model.items, run.task_bytes), ordered)
    users = run.step(work, model.users, placed).save("fold in")
    return Model(model.card, users, model.items), added(users.notes)


def _fold_in(
    card: Card, catalogue: Catalogue, ordered: bool, task: Task, users: pa.Table, ratings: pa.Table
) -> pa.Table:
    numbers = catalogue.find(ratings["item"])
    ratings, numbers, unknown = (
        ratings.filter(numbers >= 0),
        numbers[numbers >= 0],
        int(np.sum(numbers < 0)),
    )
    owners, ids = in_order(ratings["user"])
    task.notes |= {"folded_in": len(ids), "unknown_items": unknown}
    if not len(ids):
        return users
    rows, wanted = user_rows(card.options, ordered, len(ids), owners, numbers, **values_of(ratings))
    sample = np.linspace(0, catalogue.rows.rows - 1, SAMPLED_ITEMS).astype(np.int32)
    read = np.union1d(wanted, sample)
    rows = rows.holding(rows.values, np.searchsorted(read, wanted)[rows.columns])
    items = catalogue.take(read, *catalogue.rows.schema.names)
    columns = KINDS[card.kind].fold(card, rows, items)
    columns["baseline"] = fit_bias(card, rows, items, "baseline")[0]
    new = model_rows("user", ids, Block(rows, read, read[:0], read[:0]), **columns)
    return pa.concat_tables(
        [
            users.filter(places_of(users["id"], new["id"]) < 0),
            new.select(users.column_names).cast(users.schema),
        ]
    )
