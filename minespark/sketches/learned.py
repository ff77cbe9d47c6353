"""The learned Bloom filter (Kraska et al., 2018; Mitzenmacher, 2018).

A model accepts the values that it scores highly, and a Bloom filter holds the members that it would
miss. The model's code is never stored: the bytes carry its name, and `using` supplies it again.
"""

from collections.abc import Callable, Mapping
from typing import Any, Self

import numpy as np
import pyarrow as pa

from minespark.runtime.options import require
from minespark.sketches.bloom import BloomFilter, bloom_size, check_filter
from minespark.sketches.estimate import proportion
from minespark.sketches.sketch import Prepared
from minespark.sketches.values import is_single

JITTER = 1e-5  # a model's score for one value may differ a little from batch to batch
THRESHOLDS = 1000  # the most that are tried

Score = Callable[[np.ndarray], Any]


class LearnedBloomFilter(BloomFilter, type_name="LearnedBloomFilter"):
    """A Bloom filter that is smaller where a model can tell members from other values.

    Parameters
    ----------
    capacity, error
        As for `BloomFilter`. The error holds for queries that are like `others`.
    score
        Takes a numpy array of values, and gives each a number that is higher for likely members.
    name
        The model's name and version. Only filters with the same one merge.
    members, others
        Samples that the model was not trained on, to choose the threshold. They are not added.

    Examples
    --------
    >>> members, others = np.arange(10_000), np.arange(10_000, 99_000)
    >>> small = LearnedBloomFilter(
    ...     10_000, score=lambda v: v < 9_000, name="low ids", members=members, others=others
    ... ).update(members)
    >>> bool(small.contains(members).all()), small.bits < BloomFilter(10_000).bits / 5
    (True, True)
    """

    _score: Score | None = None
    name: str
    threshold: float
    model_error: float

    def __init__(
        self,
        capacity: int,
        error: float = 0.01,
        *,
        score: Score,
        name: str,
        members: Any,
        others: Any,
        seed: int = 1,
    ) -> None:
        check_filter(capacity, error)
        self._score = score
        samples = (
            self.checked(values=sample)["values"].drop_null() for sample in (members, others)
        )
        inside, outside = (np.sort(self._scores(sample)) for sample in samples)
        require(len(inside) and len(outside), "members and others must each hold some values.")
        # The sampled shares are taken at their upper bounds, so that a lucky sample does no harm.
        tried = np.unique(np.quantile(inside, np.linspace(0, 1, THRESHOLDS), method="lower"))
        tried -= 2 * _margin(tried)
        missed = np.searchsorted(inside, tried + _margin(tried)) / len(inside)
        passed = 1 - np.searchsorted(outside, tried) / len(outside)
        left = capacity * proportion(missed, len(inside)).upper
        wrong = proportion(passed, len(outside)).upper
        choices = [(bloom_size(capacity, error), np.finfo(float).max / 2, 0.0)] + [
            (bloom_size(max(1, left[i]), (error - wrong[i]) / (1 - wrong[i])), tried[i], wrong[i])
            for i in np.flatnonzero(wrong < error)
        ]
        size, threshold, rate = min(choices, key=lambda choice: choice[0]["bits"])
        self._initialize(
            {
                **size,
                "seed": seed,
                "name": name,
                "threshold": float(threshold),
                "model_error": float(rate),
            }
        )

    def _set_parameters(self, parameters: Mapping[str, Any]) -> None:
        super()._set_parameters(parameters)
        self.name = parameters["name"]
        self.threshold = parameters["threshold"]
        self.model_error = parameters["model_error"]

    def using(self, score: Score, name: str) -> Self:
        """Give a filter from `from_bytes` its model. Merging needs none."""
        require(name == self.name, f"This filter needs the model {self.name!r}, not {name!r}.")
        self._score = score
        return self

    def _scores(self, values: pa.Array) -> np.ndarray:
        require(self._score, "This filter needs its model: call using(score, name) first.")
        assert self._score
        scores = np.asarray(self._score(values.to_numpy(False)) if len(values) else [], float)
        fits = scores.shape == (len(values),) and np.isfinite(scores).all()
        require(fits, "score must return one finite number for each value.")
        return scores

    def _prepare(self, values: pa.Array, spelled: bool) -> Prepared:
        missed = self._scores(values) < self.threshold + _margin(self.threshold)
        return {"keys": self._keys(values), "missed": missed}

    def _add(self, keys: np.ndarray, missed: Any = ...) -> None:
        super()._add(keys[missed])

    def contains(self, values: Any) -> Any:
        items = self.checked(values=values)["values"]
        found = super().contains(items)
        found[items.is_valid().to_numpy(False)] |= self._scores(items.drop_null()) >= self.threshold
        return found.item() if is_single(values) else found

    @property
    def false_positive_rate(self) -> float:
        return self.model_error + (1 - self.model_error) * super().false_positive_rate


def _margin(score: Any) -> Any:
    return JITTER * (1 + np.abs(score))
