"""Kernels that keep each query's best few targets, as blocks of targets go by."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy import float32 as f32
from numpy import uint64 as u64

from minespark.jit import kernel
from minespark.recommend.rows import Rows, holds

# What two sparse vectors give, from their shared features. `shrinkage` damps what rests on few.
DOT = 0  # sum xy, times n / (n + shrinkage)
COSINE = 1  # the same, over the two lengths on those features alone
MEAN_BY_QUERY = 2  # sum xy / (sum x + shrinkage)
MEAN_BY_TARGET = 3  # sum xy / (sum y + shrinkage)
STRETCH = 32  # scores that are compared with the worst at once


class Best(NamedTuple):
    """Each query's best targets in order. Equal scores go by key. A number of -1 is a vacancy."""

    scores: np.ndarray
    keys: np.ndarray
    numbers: np.ndarray

    @classmethod
    def empty(cls, queries: int, count: int) -> "Best":
        shape = queries, count
        return cls(np.full(shape, -np.inf, "f4"), np.zeros(shape, "u8"), np.full(shape, -1, "i4"))


class Targets(NamedTuple):
    biases: np.ndarray
    keys: np.ndarray  # a hash of each id, so that ties do not depend on the numbering
    numbers: np.ndarray


@kernel
def _offer(best: Best, query: int, score: Any, targets: Targets, target: Any, barred: Rows) -> None:
    at, key = best.scores.shape[1] - 1, targets.keys[target]
    if score < best.scores[query, at] or (
        score == best.scores[query, at] and key > best.keys[query, at]
    ):
        return
    if holds(barred, query, targets.numbers[target]):
        return
    while at and (
        score > best.scores[query, at - 1]
        or (score == best.scores[query, at - 1] and key < best.keys[query, at - 1])
    ):
        best.scores[query, at], best.keys[query, at] = (
            best.scores[query, at - 1],
            best.keys[query, at - 1],
        )
        best.numbers[query, at] = best.numbers[query, at - 1]
        at -= 1
    best.scores[query, at], best.keys[query, at] = score, key
    best.numbers[query, at] = targets.numbers[target]


@kernel
def offer_products(
    best: Best, queries: np.ndarray, products: np.ndarray, targets: Targets, barred: Rows
) -> None:
    """`products` has a row for each of `queries`, and a column for each target."""
    biases, width = targets.biases, products.shape[1]
    for row in range(len(queries)):
        query = queries[row]
        worst = best.scores[query, -1]
        for start in range(0, width, STRETCH):
            reached = start + STRETCH > width
            if not reached:
                for i in range(STRETCH):  # with no early exit, this is a few vector instructions
                    reached |= products[row, u64(start + i)] + biases[u64(start + i)] >= worst
            if reached:
                for target in range(u64(start), u64(min(start + STRETCH, width))):
                    score = products[row, target] + biases[target]
                    if score >= worst:
                        _offer(best, query, score, targets, np.int64(target), barred)
                        worst = best.scores[query, -1]


@kernel
def _gather(sums: np.ndarray, at: Any, x: Any, y: Any, rule: int) -> None:
    sums[at, 0] += x * y
    sums[at, 1] += x * x if rule == COSINE else x
    sums[at, 2] += y * y if rule == COSINE else y
    sums[at, 3] += f32(1)


@kernel
def _together(sums: np.ndarray, at: Any, rule: int, shrinkage: float) -> Any:
    product, shared = sums[at, 0], sums[at, 3]
    if product == 0:
        return f32(0)
    if rule >= MEAN_BY_QUERY:
        return f32(product / (sums[at, rule - 1] + shrinkage))
    lengths = math.sqrt(sums[at, 1]) * math.sqrt(sums[at, 2]) if rule == COSINE else 1.0
    return f32(product / lengths * shared / (shared + shrinkage))


@kernel
def offer_sparse(
    best: Best,
    queries: Rows,
    holders: Rows,
    targets: Targets,
    barred: Rows,
    rule: int,
    shrinkage: float,
    strangers: np.ndarray,
) -> None:
    """`holders` has the targets of each feature, so only pairs that share one are ever visited.

    A query's feature that no target has is -1. The `strangers` are also offered on their bias
    alone, and come best first.
    """
    sums, met = (
        np.zeros((len(targets.keys), 4), np.float32),
        np.empty(len(targets.keys) + 1, np.int32),
    )
    for query in range(len(queries.offsets) - 1):
        count = u64(0)
        for i in range(queries.offsets[query], queries.offsets[query + 1]):
            feature, x = queries.columns[i], queries.values[i]
            if feature >= 0:
                for j in range(u64(holders.offsets[feature]), u64(holders.offsets[feature + 1])):
                    at = met[count] = u64(holders.columns[j])
                    count += u64(sums[at, 3] == 0)
                    _gather(sums, at, x, holders.values[j], rule)
        for target in met[:count]:
            score = _together(sums, target, rule, shrinkage) + targets.biases[target]
            if score >= best.scores[query, -1]:
                _offer(best, query, score, targets, target, barred)
        for target in strangers:
            if targets.biases[target] < best.scores[query, -1]:
                break
            if sums[target, 3] == 0:
                _offer(best, query, targets.biases[target], targets, target, barred)
        for target in met[:count]:
            sums[target, 0] = sums[target, 1] = sums[target, 2] = sums[target, 3] = 0


@kernel
def sparse_pairs(
    left: Rows, right: Rows, lefts: np.ndarray, rights: np.ndarray, rule: int, shrinkage: float
) -> np.ndarray:
    scores, sums = np.empty(len(lefts), np.float32), np.empty((1, 4), np.float32)
    for pair in range(len(lefts)):
        sums[:] = 0
        i, j = left.offsets[lefts[pair]], right.offsets[rights[pair]]
        while i < left.offsets[lefts[pair] + 1] and j < right.offsets[rights[pair] + 1]:
            a, b = left.columns[i], right.columns[j]
            if a == b:
                _gather(sums, 0, left.values[i], right.values[j], rule)
            i, j = i + (a <= b), j + (b <= a)
        scores[pair] = _together(sums, 0, rule, shrinkage)
    return scores


@kernel
def dense_pairs(
    left: np.ndarray, right: np.ndarray, lefts: np.ndarray, rights: np.ndarray
) -> np.ndarray:
    scores = np.zeros(len(lefts), np.float32)
    for pair in range(len(lefts)):
        for k in range(left.shape[1]):
            scores[pair] += left[lefts[pair], k] * right[rights[pair], k]
    return scores
