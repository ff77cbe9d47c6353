"""Each query's best targets, a block of targets at a time. No score is kept for every pair.

Dense targets go in falling order of what they could score, and a query drops out once its length
times theirs cannot beat its worst (Teflioudi, Gemulla and Mykytiuk, 2015). The result is exact.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from minespark.recommend.catalogue import NUMBER
from minespark.recommend.ranking import (
    DOT,
    Best,
    Targets,
    dense_pairs,
    offer_products,
    offer_sparse,
    sparse_pairs,
)
from minespark.recommend.rows import Rows, vectors_of
from minespark.runtime.arrays import array, whole
from minespark.runtime.dictionaries import in_order
from minespark.runtime.keys import find, order_by_code
from minespark.sketches.values import keys_of

QUERY_TILE, TARGET_TILE = 512, 256  # their products stay in the cache
ROUNDING = 1 + 1e-4

Vectors = np.ndarray | Rows


class Measure(NamedTuple):
    """How two rows' `column`s are compared."""

    column: str = "vector"
    rank: int | None = None  # if they are dense
    rule: int = DOT
    shrinkage: float = 0.0
    unit: bool = False  # each is first scaled to length 1

    def vectors(self, rows: pa.Table) -> Vectors:
        if self.rank is None:
            sparse = Rows.of(rows[self.column])
            return sparse.normalised() if self.unit else sparse
        if not self.rank:
            return np.empty((len(rows), 0), np.float32)
        dense = vectors_of(rows[self.column], self.rank)
        return dense / _lengths(dense).clip(1e-20)[:, None] if self.unit else dense

    def pairs(
        self, left: pa.Table, right: pa.Table, lefts: np.ndarray, rights: np.ndarray
    ) -> np.ndarray:
        a, b = self.vectors(left), self.vectors(right)
        if isinstance(a, Rows) and isinstance(b, Rows):
            return sparse_pairs(a, b, lefts, rights, self.rule, self.shrinkage)
        return dense_pairs(np.asarray(a), np.asarray(b), lefts, rights)


def barring(numbers: np.ndarray) -> Rows:
    """One target for each query to leave out, such as itself."""
    return Rows.make(np.arange(len(numbers) + 1), numbers, ())


def search(
    measure: Measure, queries: pa.Table, parts: Iterable[pa.Table], count: int, barred: Rows
) -> Best:
    """Each part has `id`, `number` and the measure's column. If it also has a `bias`, that adds to
    its scores, and even a target with no feature in common is ranked."""
    vectors, best = measure.vectors(queries), Best.empty(len(queries), count)
    for part in filter(len, parts if len(queries) else ()):
        biased = "bias" in part.column_names
        biases = array(part, "bias") if biased else np.zeros(len(part))
        numbers = array(part, NUMBER).astype(np.int32)
        targets = Targets(biases.astype(np.float32), keys_of(whole(part["id"]), 0), numbers)
        others = measure.vectors(part)
        if isinstance(vectors, Rows) and isinstance(others, Rows):
            strangers = np.argsort(-targets.biases).astype(np.int32)[: biased * len(part)]
            asked, holders = _inverted(vectors, others)
            offer_sparse(
                best, asked, holders, targets, barred, measure.rule, measure.shrinkage, strangers
            )
        else:
            _offer_dense(best, np.asarray(vectors), np.asarray(others), targets, barred)
    return best


def _inverted(queries: Rows, targets: Rows) -> tuple[Rows, Rows]:
    codes, features = in_order(pa.chunked_array([targets.columns.astype(np.int64)]))
    order, offsets = order_by_code(codes, len(features))
    holders = Rows.make(offsets, targets.owners[order], targets.values[order])
    return queries.holding(queries.values, find(features.to_numpy(), queries.columns)), holders


def _lengths(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("ij,ij->i", vectors, vectors))


def _offer_dense(
    best: Best, queries: np.ndarray, vectors: np.ndarray, targets: Targets, barred: Rows
) -> None:
    reach, lengths = _lengths(queries) * ROUNDING, _lengths(vectors)
    order = np.argsort(-(targets.biases + reach.mean() * lengths))
    longest, most_bias = (
        np.maximum.accumulate(v[order][::-1])[::-1] for v in (lengths, targets.biases)
    )
    active = np.arange(len(queries))
    for start in range(0, len(order), TARGET_TILE):
        active = active[
            reach[active] * longest[start] + most_bias[start] >= best.scores[active, -1]
        ]
        if not len(active):
            break
        chosen = order[start : start + TARGET_TILE]
        tile, offered = vectors[chosen].T, Targets(*(values[chosen] for values in targets))
        for first in range(0, len(active), QUERY_TILE):
            some = active[first : first + QUERY_TILE]
            offer_products(best, some, queries.take(some, 0) @ tile, offered, barred)


def as_rows(best: Best) -> Rows:
    """The targets with a score above 0, as sparse rows."""
    order = np.argsort(best.numbers, 1)
    numbers, scores = (
        np.take_along_axis(part, order, 1).ravel() for part in (best.numbers, best.scores)
    )
    return Rows.make(np.arange(len(order) + 1) * order.shape[1], numbers, scores).where(scores > 0)
