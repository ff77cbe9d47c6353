"""Choosing between the exact join and each banding, by the scores of all pairs in a sample."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from minespark.runtime.options import require
from minespark.similarity.families import Banded, Tables
from minespark.similarity.join.options import SimilarityJoinOptions
from minespark.similarity.metrics import Metric

# In nanoseconds of one core: LSH's further stages, a membership, a pair's shuffle, and its check.
STAGES, MEMBER, SENT, CHECK, CHECK_BYTE = 1e9, 90, 70, 150, 0.5
KEPT_BITS = 8


class Plan(NamedTuple):
    scheme: Banded | Tables | None  # None for the exact join
    results: float
    sent: float  # pairs, each once for every bucket that it shares
    pair_cost: float


class Census(NamedTuple):
    """The sample's pairs, and how many of the whole's each stands for."""

    scores: np.ndarray
    counts: np.ndarray
    passing: int
    scale: float

    @classmethod
    def of(
        cls, metric: Metric, left: Any, right: Any, later: bool, sampled: int, pairs: float
    ) -> "Census":
        found = replace(metric, threshold=metric.loosest).pairs(left, right, later)
        scores = np.concatenate([np.empty(0), *(part[2] for part in found)])
        fractions, exponents = np.frexp(scores)
        rounded = np.ldexp(np.rint(fractions * 2**KEPT_BITS), exponents - KEPT_BITS)
        values, counts = np.unique(rounded, return_counts=True)
        values, counts = np.append(values, 0), np.append(counts, sampled - len(scores))
        return cls(values, counts, int(metric.passes(scores).sum()), pairs / max(1, sampled))

    def refuse_over(self, limit: int) -> None:
        """A pair or two in a sample may be chance."""
        least = self.passing - 2 * math.sqrt(self.passing) * (self.scale > 1)
        refuse(least * self.scale > limit, f"about {self.passing * self.scale:,.0f}", limit)


def refuse(condition: bool, size: str, limit: int) -> None:
    advice = "Tighten the threshold, remove copies first, or raise --max-pairs."
    require(
        not condition, f"The result would have {size} pairs, past the limit of {limit:,}. {advice}"
    )


def choose_plan(
    metric: Metric,
    census: Census,
    sample: Any,
    rows: int,
    row_bytes: float,
    options: SimilarityJoinOptions,
) -> Plan:
    scores, counts, passing, scale = census
    results, pairs = passing * scale, counts.sum() * scale
    pair_cost = metric.pair_cost(sample, float(scores @ counts / max(1, counts.sum())))
    plans = [(pairs * pair_cost, Plan(None, results, 0, pair_cost))] * (options.method != "lsh")
    for scheme in (
        metric.schemes(sample, options.recall, options.seed) if options.method != "exact" else ()
    ):
        # Two pairs stand for what the sample may have missed: a match, and one twice as far apart.
        match = float(scheme.shares(np.array(metric.threshold)))
        shares = np.append(scheme.shares(scores), [match, match**2])
        weights = np.append(scale * counts, [min(scale, rows), scale])
        sent = weights @ shares * scheme.bands
        checked = weights @ (1 - (1 - shares) ** scheme.bands)
        cost = STAGES + rows * (scheme.cost + MEMBER * scheme.bands)
        cost += SENT * sent + checked * (CHECK + CHECK_BYTE * row_bytes)
        plans.append((cost, Plan(scheme, results, sent, pair_cost)))
    require(plans, "No banding reaches that recall at that threshold. Use --method exact.")
    return min(plans, key=lambda plan: plan[0])[1]
