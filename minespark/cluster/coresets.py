"""A coreset: a few weighted points whose k-means cost is nearly that of all, for any centres."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from minespark.cluster.options import CoresetOptions
from minespark.cluster.oversampling import PER_CENTER, first_sample, next_sample, rates, rates_for
from minespark.cluster.rounds import Assignment
from minespark.cluster.search import Search
from minespark.runtime.arrays import frozen, matrix_column
from minespark.runtime.options import require
from minespark.vectors.choice import SAMPLE_WEIGHT
from minespark.vectors.draws import Sampler
from minespark.vectors.job import Record, VectorJob
from minespark.vectors.model import Model, require_room
from minespark.vectors.nearest import Finder, squared_distances
from minespark.vectors.picture import picture
from minespark.vectors.reading import Form

USUAL_SIZE, PROBES, DEVIATIONS = 10_000, 12, 4


@dataclass(frozen=True, eq=False, kw_only=True)
class Coreset(Model):
    """For any k centres, `cost` is within a share `error` of the cost of all the rows.

    `error` is four standard errors, for the worst of several trial sets of centres. It is an
    estimate for centres that are chosen without regard to the sample, and not a proof.
    """

    table = "coreset"

    metric: str
    k: int
    error: float
    points: np.ndarray
    weights: np.ndarray

    def to_stored(self) -> dict[str, Any]:
        return super().to_stored() | {
            "metric": self.metric,
            "k": self.k,
            "error": self.error,
            "points": self.points,
            "weights": self.weights,
        }

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any]) -> Self:
        return cls._create(
            stored,
            metric=stored["metric"],
            k=stored["k"],
            error=stored["error"],
            points=stored["points"],
            weights=stored["weights"],
        )

    def cost(self, centers: np.ndarray) -> float:
        """The k-means cost of these centres. With cosine, they must have length 1."""
        centers = np.atleast_2d(centers)
        self.require_width(centers.shape[1])
        return float(self.weights @ _squares(self.points, centers)) / (
            1 + (self.metric == "cosine")
        )

    def merge(self, other: "Coreset", *, size: int | None = None, seed: int = 1) -> "Coreset":
        """A coreset of both inputs. Cutting it down to about `size` points adds to its error."""
        for name in ("width", "metric", "k"):
            ours, theirs = getattr(self, name), getattr(other, name, None)
            require(ours == theirs, f"Coresets of {name} {ours} and {theirs} cannot be merged.")
        points = np.concatenate([self.points, other.points])
        weights, error = np.append(self.weights, other.weights), max(self.error, other.error)
        if size is not None and len(points) > size:
            require(size >= self.k, "size must be at least k.")
            fit = Search(points, weights, self.metric == "cosine", seed, 0).best(self.k)
            given = rates_for(fit.tally.weights, fit.tally.costs, size)
            labels = Finder(fit.centers).nearest(points)
            chances = rates(given, weights, labels, fit.squares).clip(0, 1)
            kept = np.random.default_rng([seed, len(points)]).random(len(points)) < chances
            drawn = points[kept], weights[kept] / chances[kept], chances[kept]
            points, weights, more = _balanced(*drawn, fit.centers, fit.tally.weights)
            error = (1 + error) * (1 + more) - 1
        return replace(self, points=points, weights=weights, error=error)


def coreset(job: VectorJob) -> Record:
    options: CoresetOptions = job.options
    size = options.size or max(PER_CENTER * options.k, USUAL_SIZE)
    require_room(size, job.choice.width, "points")
    points = job.load(Form(unit=options.spherical), 16 * options.k * job.choice.width)
    sampler = Sampler(points, options.seed)
    sample = first_sample(sampler, size if points.count <= size else max(size, USUAL_SIZE))
    kept, weights, error = sample.points, sample.weights, 0.0
    with job.locally("search", len(weights), options.k):
        centers = Search(kept, weights, options.spherical, options.seed, 0).best(options.k).centers
    if points.count > size:
        rough = Assignment.of(points, centers)
        sample = next_sample(sampler, size, 1, rough)
        kept, weights, error = _balanced(*sample[:3], centers, rough.tally.weights)
        job.discard([rough.state])

    about: dict[str, Any] = {"metric": options.metric, "k": options.k, "error": error}
    model = Coreset(**job.about, **about, points=np.array(kept), weights=np.array(weights))
    rows = job.small(features=matrix_column(kept), **{SAMPLE_WEIGHT: weights})
    finding = (
        f"Kept {len(kept):,} weighted points, whose cost is within {error:.2%} of the whole's."
    )
    report = {
        "findings": [finding],
        "picture": picture(kept, Finder(centers).nearest(kept), centers),
    }
    return job.finish(model, {"coreset": rows}, {"error": error}, report, kept=len(kept))


def _squares(points: np.ndarray, centers: np.ndarray) -> np.ndarray:
    finder = Finder(centers)
    return squared_distances(frozen(points), finder.centers, finder.nearest(points))


def _balanced(
    points: np.ndarray,
    weights: np.ndarray,
    chances: np.ndarray,
    centers: np.ndarray,
    totals: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, float]:
    """Give each rough cluster its true weight, and estimate the error that is left."""
    labels, count = Finder(centers).nearest(points), len(centers)
    missed = np.setdiff1d(np.flatnonzero(totals), labels)  # a centre stands in for these
    points, labels = (
        np.concatenate([points, centers[missed]]) if len(missed) else points,
        np.append(labels, missed),
    )
    weights, chances = np.append(weights, totals[missed]), np.append(chances, np.zeros(len(missed)))
    weights = weights * totals[labels] / np.bincount(labels, weights, count)[labels]

    random, error = np.random.default_rng(0), 0.0
    sizes = np.geomspace(1, count, PROBES).astype(int)
    for probe in [centers, *(points[random.choice(len(points), size)] for size in sizes)]:
        squares = _squares(points, probe)
        usual = np.bincount(labels, weights * squares, count)[labels] / totals[labels]
        if cost := weights @ squares:
            error = max(
                error, np.sqrt((1 - chances) @ np.square(weights * (squares - usual) / cost))
            )
    return points, weights, DEVIATIONS * float(error)
