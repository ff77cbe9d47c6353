"""The least effort at which the shards together find the stated share of true neighbours."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from minespark.similarity.neighbors.shard import EFFORTS, Shard

DEVIATIONS = 2  # the sample's recall must clear the goal by so many standard errors
ENOUGH = 0.5  # of the misses allowed: a shard that misses fewer need try no harder


class Trial(NamedTuple):
    """Of one shard: each probe's true distances, and those found at each effort that it tried."""

    truth: np.ndarray
    found: list[np.ndarray]


def try_efforts(
    shard: Shard, probes: np.ndarray, count: int, recall: float, allowed: np.ndarray | None
) -> Trial:
    truth, found = shard.search(probes, count, 0, allowed).distances, list[np.ndarray]()
    for effort in EFFORTS:
        exact = shard.is_exact(effort, allowed)
        found.append(truth if exact else shard.search(probes, count, effort, allowed).distances)
        if np.mean(found[-1] > truth[:, -1:]) <= ENOUGH * (1 - recall):
            break
    return Trial(truth, found)


def least_effort(
    trials: Sequence[Trial], recall: float, own: bool, smooth: bool
) -> tuple[int, float]:
    """And its recall. With `own`, the probes are rows of the index, and do not count themselves.

    If no shard turns exact on the way, recall is `smooth`. It then rises ever more slowly, so a
    line between two efforts lies below it.
    """
    count = trials[0].truth.shape[1]
    truth = np.sort(np.hstack([trial.truth for trial in trials]))[:, :count]
    wanted = np.isfinite(truth).sum(axis=1) - own
    if not (wanted > 0).any() or recall == 1:
        return 0, 1.0
    worst = np.where(np.isfinite(truth), truth, -np.inf).max(axis=1, keepdims=True)
    tried = []  # the recall that is sure, the effort, and the recall found
    for at, effort in enumerate(EFFORTS):
        found = np.hstack([trial.found[min(at, len(trial.found) - 1)] for trial in trials])
        hits = (found <= worst).sum(axis=1) - own
        shares = (hits / wanted.clip(1)).clip(0, 1)[wanted > 0]
        sure = shares.mean() - DEVIATIONS * shares.std() / len(shares) ** 0.5
        tried.append((sure, effort, shares.mean()))
        if sure >= recall:
            sures, efforts, means = np.transpose(tried[-1 - smooth :])
            least = math.ceil(np.interp(recall, sures, efforts))
            return least, float(np.interp(least, efforts, means))
    return 0, 1.0
