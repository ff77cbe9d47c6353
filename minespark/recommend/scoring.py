"""A model's scores for one block of users, inside a task.

Where the model does not know a user or an item, the score falls back on the biases that it does
know. For counts, it falls back on the share of users who have the item.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from minespark.recommend.catalogue import Catalogue
from minespark.recommend.kinds import KINDS
from minespark.recommend.model import Card
from minespark.recommend.ranking import Best
from minespark.recommend.retrieval import retrieve
from minespark.recommend.rows import Rows
from minespark.recommend.search import Measure, barring, search
from minespark.runtime.arrays import array
from minespark.similarity.neighbors.index import Index

BIAS_ALONE = Measure(rank=0)
NO_EXCLUSION = np.full(1, -1)


@dataclass(frozen=True)
class Scorer:
    """`rows` in its methods are places in a table of `users`, and -1 for an unknown one."""

    card: Card
    catalogue: Catalogue
    candidates: Catalogue | None = None
    include_seen: bool = False
    index: Index | None = None
    by_popularity: bool = False  # to be that baseline,
    by_baseline: bool = False  # or, with a card of rank 0, the one of biases

    def _own(self, rows: pa.Table) -> pa.Table:
        return (
            rows.drop_columns("bias").append_column("bias", rows["baseline"])
            if self.by_baseline
            else rows
        )

    def _prior(self, items: pa.Table) -> np.ndarray:
        if self.card.options.implicit or self.by_popularity:
            return array(items, "count") / self.card.stats.users
        return array(items, "bias")

    def _finished(self, scores: np.ndarray) -> np.ndarray:
        stats = self.card.stats
        if self.card.options.implicit or self.by_popularity:
            return scores.astype(float)
        return (scores.astype(float) + stats.mean).clip(stats.lowest, stats.highest)

    def predict(self, users: pa.Table, rows: np.ndarray, numbers: np.ndarray) -> np.ndarray:
        """The score of each pair. An unknown item's number is -1."""
        wanted, places = np.unique(numbers[numbers >= 0], return_inverse=True)
        items = self._own(self.catalogue.take(wanted, "count", "bias", "baseline", "vector"))
        users, at = self._own(users), np.full(len(rows), -1)
        at[numbers >= 0] = places
        scores, both = np.append(self._prior(items), 0)[at], (rows >= 0) & (at >= 0)
        measure = KINDS[self.card.kind].scoring(self.card)
        scores[both] = (
            measure.pairs(users, items, rows[both], at[both]) + array(items, "bias")[at[both]]
        )
        return self._finished(scores + np.append(array(users, "bias"), 0)[rows])

    def allowed(self, *columns: str) -> Iterator[pa.Table]:
        for part in self.catalogue.parts("id", "baseline", *columns):
            part = self._own(part)
            yield part.filter(self.candidates.find(part["id"]) >= 0) if self.candidates else part

    def _priors(self) -> Iterator[pa.Table]:
        for part in self.allowed("count", "bias"):
            yield part.drop_columns("bias").append_column("bias", [self._prior(part)])

    def popular(self, count: int, excluded_numbers: np.ndarray = NO_EXCLUSION) -> Best:
        """What a query that the model does not know gets: a row for each of `excluded_numbers`."""
        queries = pa.table({"id": np.zeros(len(excluded_numbers), np.int64)})
        return search(BIAS_ALONE, queries, self._priors(), count, barring(excluded_numbers))

    def _barred(self, users: pa.Table) -> Rows:
        return barring(np.full(len(users), -1)) if self.include_seen else Rows.of(users["seen"])

    def _best(self, users: pa.Table, count: int) -> Best:
        if self.by_popularity:
            return search(BIAS_ALONE, users, self._priors(), count, self._barred(users))
        measure = KINDS[self.card.kind].scoring(self.card)
        return search(measure, users, self.allowed("bias", "vector"), count, self._barred(users))

    def recommend(
        self, users: pa.Table, rows: np.ndarray, count: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """The numbers of each user's best items, with -1 for a vacancy, and their scores."""
        users = self._own(users)
        known = (
            users if np.array_equal(rows, np.arange(len(users))) else users.take(rows[rows >= 0])
        )
        numbers, scores = np.empty((len(rows), count), np.int32), np.empty((len(rows), count), "f4")
        if self.index and not (self.by_popularity or self.by_baseline):
            found = retrieve(
                self.index,
                known,
                count,
                self._barred(known),
                lambda some: self._best(known.take(some), count),
            )
        else:
            best = self._best(known, count)
            found = best.numbers, best.scores
        numbers[rows >= 0], scores[rows >= 0] = found[0], found[1] + array(known, "bias")[:, None]
        if len(known) < len(rows):
            best = self.popular(count)
            numbers[rows < 0], scores[rows < 0] = best.numbers, best.scores
        return numbers, self._finished(scores)
