"""Drawing the points that matter to k-means, with weights that make up for the others.

A row's chance has four equal parts (Bansal, Cohen-Addad, Prabhu, Saulpic and Schwiegelshohn, 2024):
its share of the cost, as in k-means|| (Bahmani et al., 2012); its share of its own cluster's cost;
and its share of that cluster's weight, with clusters counted alike, and by their costs.
"""

import numpy as np
import pyarrow as pa

from minespark.cluster.rounds import Assignment
from minespark.runtime.arrays import Arrays, arrays, frozen
from minespark.vectors.draws import Sample, Sampler
from minespark.vectors.nearest import squared_distances
from minespark.vectors.reading import Block

PER_CENTER, FEWEST_PER_CENTER = 200, 10
SMALL_VALUES, MOST_VALUES = 2_000_000, 1 << 25  # a sample is at least so large, and at most so


def usual_size(count: int, width: int) -> int:
    size = max(PER_CENTER * count, SMALL_VALUES // (width + 16))
    return max(min(size, MOST_VALUES // width), FEWEST_PER_CENTER * count)


def rates_for(weights: np.ndarray, costs: np.ndarray, size: int) -> Arrays:
    """For each cluster, a row's chance for its weight, and for its weight times its distance."""

    def shares(of: np.ndarray) -> np.ndarray:
        return np.divide(1, of, out=np.zeros(len(of)), where=of > 0)

    alike = 1 / np.count_nonzero(weights)
    if not costs.any():
        return {"flat": size * alike * shares(weights), "steep": costs}
    flat = (alike + costs / costs.sum()) * shares(weights)
    steep = 1 / costs.sum() + shares(costs) / np.count_nonzero(costs)
    return {"flat": size / 4 * flat, "steep": size / 4 * steep}


def rates(
    given: Arrays, weights: np.ndarray, labels: np.ndarray, squares: np.ndarray
) -> np.ndarray:
    return weights * (given["flat"][labels] + given["steep"][labels] * squares)


def first_sample(sampler: Sampler, size: int) -> Sample:
    """All the rows if they are few. Else the only centre so far is their mean."""
    if sampler.points.count <= size:
        return sampler.everything()
    weights, means, scatters = sampler.points.moments
    given = rates_for(weights, scatters.sum(axis=1), size) | {"mean": means}
    return sampler.draw("oversample", 0, _from_mean, given)


def next_sample(sampler: Sampler, size: int, number: int, last: Assignment) -> Sample:
    given = rates_for(last.tally.weights, last.tally.costs, size)
    return sampler.draw("oversample", number, _from_centers, given, last.state)


def _from_mean(given: Arrays, block: Block) -> np.ndarray:
    labels = np.zeros(len(block.weights), np.int32)
    squares = squared_distances(frozen(block.points), given["mean"], labels)
    return rates(given, block.weights, labels, squares)


def _from_centers(given: Arrays, block: Block, state: pa.Table) -> np.ndarray:
    return rates(given, block.weights, *arrays(state, "label", "square"))
