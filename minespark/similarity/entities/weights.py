"""Fellegi and Sunter's model (1969), learned without labels.

Each field's level has one chance among matches, m, and another among other pairs, u. Random pairs
give u. Expectation-maximisation over the candidates gives m and the share of matches, on the
assumption that a pair that is no candidate is no match.
"""

from typing import NamedTuple

import numpy as np

from minespark.similarity.entities.records import LEVELS, MISSING, levels_of

# What is believed of matches before any is seen, in the order of LEVELS, and how many pairs' worth.
USUAL_M, BELIEF = np.array([0, 0.8, 0.08, 0.01, 0.04, 0.03, 0.04]), 10
USUAL_U = np.array([0, 0.01, 0.01, 0.01, 0.02, 0.05, 0.9])
ROUNDS, SETTLED = 100, 1e-4


class Weights(NamedTuple):
    """Natural logarithms of odds."""

    prior: float
    levels: np.ndarray  # a row for each field

    def probabilities(self, patterns: np.ndarray) -> np.ndarray:
        fields = len(self.levels)
        odds = self.prior + self.levels[np.arange(fields), levels_of(patterns, fields)].sum(axis=1)
        return 0.5 + 0.5 * np.tanh(odds / 2)


def _shares(patterns: np.ndarray, counts: np.ndarray, fields: int, usual: np.ndarray) -> np.ndarray:
    """Of each level, among the pairs that have the field."""
    seen = np.array(
        [np.bincount(levels, counts, len(LEVELS)) for levels in levels_of(patterns, fields).T]
    )
    seen = seen + BELIEF * usual
    seen[:, MISSING] = 0
    shares = seen / seen.sum(axis=1, keepdims=True)
    shares[:, MISSING] = 1
    return shares


def learn(
    candidates: tuple[np.ndarray, np.ndarray],
    random: tuple[np.ndarray, np.ndarray],
    fields: int,
    records: int,
) -> Weights:
    """Each is distinct patterns and their counts. The candidates' stand for all the candidates."""
    patterns, counts = candidates
    pairs, matches = max(1.0, records * (records - 1) / 2), records / 4
    m, u = _shares(patterns[:0], counts[:0], fields, USUAL_M), _shares(*random, fields, USUAL_U)
    for _ in range(ROUNDS):
        share = (matches + 0.5) / (pairs + 1)
        weights = Weights(float(np.log(share / (1 - share))), np.log(m / u))
        expected = counts * weights.probabilities(patterns)
        before, m, matches = (
            m,
            _shares(patterns, expected, fields, USUAL_M),
            min(float(expected.sum()), pairs),
        )
        # In a small table, many random pairs are matches.
        u = _shares(random[0], random[1] * (1 - weights.probabilities(random[0])), fields, USUAL_U)
        if np.abs(m - before).max() < SETTLED:
            break
    return weights
