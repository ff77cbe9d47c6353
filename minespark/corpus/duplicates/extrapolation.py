"""From the clusters seen in a sample to those of the whole corpus.

A sample of a tenth holds a hundredth of the pairs, so most of its lone documents are not alone.
We fit how many clusters there are of each size, such that thinning them would give the counts that
were seen (after Valiant and Valiant, "Estimating the unseen", 2013). Small sizes are hard to tell
apart, so a power law with an exponential cut-off is preferred wherever it fits.
"""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls
from scipy.special import bdtr

SURE = 12  # a cluster seen this often is one of a size that we hardly ever miss
DRAWS = 101
EVIDENCE = 12  # how much better, in chi-squared, arbitrary sizes must fit than smooth ones


class Clusters(NamedTuple):
    """Equally likely estimates, as shares of all members."""

    lone: np.ndarray  # members with no partner
    firsts: np.ndarray  # one for each cluster, lone members included


def _laws(sizes: np.ndarray) -> Iterator[np.ndarray]:
    """Laws for sizes from 2: all pairs, geometric, heavy-tailed, and peaked at any small size."""
    powers = [*np.arange(-4, 0, 0.25), 0, 1, 2, 4, 8, 16]
    for power, scale in product(powers, np.geomspace(0.1, 10 * sizes[-1], 60)):
        logs = power * np.log(sizes[1:]) - sizes[1:] / scale
        yield np.append(0, np.exp(logs - logs.max()) * np.gradient(sizes)[1:])


def extrapolate(sizes: np.ndarray, fraction: float, rng: np.random.Generator) -> Clusters:
    """`sizes` has the number of members of each cluster in a sample of this `fraction`."""
    members = max(1, sizes.sum())
    if fraction >= 1 or not len(sizes):
        shares = np.array([(sizes == 1).sum(), len(sizes)]) / members
        return Clusters(*np.repeat(shares[:, None], DRAWS, axis=1))
    seen = np.bincount(np.minimum(sizes, SURE), minlength=SURE + 1)[1:]
    errors = np.sqrt(seen + 1)

    grid = np.unique(np.geomspace(1, 4 * SURE / fraction, 120).round().astype(np.int64))
    at_most = bdtr(np.minimum(np.arange(SURE)[:, None], grid), grid, fraction)
    chances = np.diff(at_most, axis=0, append=1) / errors[:, None]  # of each count, by true size

    def fit(laws: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, float]:
        """The clusters of each size in the mixture of laws that fits best, and its chi-squared."""
        laws = laws / np.linalg.norm(chances @ laws, axis=0)
        weights, misfit = nnls(chances @ laws, counts / errors, maxiter=10_000)
        return laws @ weights, misfit**2

    any_sizes = np.eye(len(grid))
    models = [np.column_stack([any_sizes[0], law, any_sizes[-1]]) for law in _laws(grid)]
    misfits = np.array([fit(model, seen)[1] for model in models])
    if misfits.min() > fit(any_sizes, seen)[1] + EVIDENCE:
        models, misfits = [any_sizes], np.zeros(1)
    odds = np.exp((misfits.min() - misfits) / 2)

    # Even where no pair was seen there may be some: half a pair is Jeffreys' prior.
    draws = rng.gamma(seen + 0.5 * (np.arange(SURE) == 1), size=(DRAWS, SURE))
    draws[:, 0] = np.maximum(0, seen[0] - (draws - seen)[:, 1:] @ np.arange(2, SURE + 1))
    picks = rng.choice(len(models), DRAWS, p=odds / odds.sum())
    fits = np.array([fit(models[pick], draw)[0] for pick, draw in zip(picks, draws, strict=True)])
    shares = np.minimum(1, np.array([fits[:, 0], fits.sum(axis=1)]) * fraction / members)
    return Clusters(*shares)
