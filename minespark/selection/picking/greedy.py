"""Greedy maximisation of a monotone submodular function (Nemhauser, Wolsey and Fisher, 1978).

A candidate's gain can only fall as others are picked, so its last gain bounds its next. Candidates
are looked at again in batches that double, which lets an objective use one matrix product for many.
"""

import math
from typing import NamedTuple, Protocol

import numpy as np

from minespark.jit import kernel

FIRST_BATCH, LARGEST_BATCH = 4, 1024
SLACK = 1 + 1e-12  # so that 0.1 + 0.2 fits a budget of 0.3


class Objective(Protocol):
    """A function of sets of the candidates 0, 1, ..., with the set that has been picked so far."""

    def __len__(self) -> int: ...

    def gains(self, candidates: np.ndarray) -> np.ndarray: ...

    def add(self, candidate: int) -> None: ...

    def clear(self) -> None: ...


class Limits(NamedTuple):
    k: int
    budget: float = math.inf


class Picks(NamedTuple):
    order: np.ndarray
    gains: np.ndarray

    @property
    def value(self) -> float:
        return float(self.gains.sum())


def maximise(
    objective: Objective,
    limits: Limits,
    costs: np.ndarray,
    epsilon: float | None = None,
    seed: int = 1,
) -> Picks:
    """Lazy greedy, or with `epsilon` stochastic greedy. It stops when nothing more can be gained.

    Ties go to the first candidate. Under a budget, the better of picking by gain and by gain for
    each unit of cost (Leskovec and others, 2007).
    """
    prices = [np.ones(len(costs))]
    if limits.budget < math.inf:
        prices.append(np.maximum(costs, 1e-150))
    results = [_greedy(objective, limits, costs, each, epsilon, seed) for each in prices]
    return max(results, key=lambda picks: picks.value)


def replay(objective: Objective, order: np.ndarray) -> Picks:
    """The gains of these picks. The objective is left holding them."""
    objective.clear()
    gains = np.zeros(len(order))
    for at, candidate in enumerate(order.tolist()):
        (gains[at],) = objective.gains(order[at : at + 1])
        objective.add(candidate)
    return Picks(order, gains)


def _greedy(
    objective: Objective,
    limits: Limits,
    costs: np.ndarray,
    prices: np.ndarray,
    epsilon: float | None,
    seed: int,
) -> Picks:
    objective.clear()
    rates = objective.gains(np.arange(len(objective))) / prices
    ages, random = np.zeros(len(rates), np.int64), np.random.default_rng(seed)
    order, gains, left = list[int](), list[float](), limits.budget * SLACK
    heap = _Heap(np.arange(len(rates)), rates, ages, costs)
    while len(order) < limits.k:
        if epsilon:  # one of a sample, as Mirzasoleiman and others (2015) do
            size = math.ceil(-math.log(epsilon) * len(rates) / limits.k)
            drawn = random.choice(len(rates), min(size, len(rates)), replace=False, shuffle=False)
            best = _Heap(drawn, rates, ages, costs).best(objective, prices, len(order), left, False)
        if not epsilon or best < 0:
            best = heap.best(objective, prices, len(order), left, bool(epsilon))
        if best < 0:
            break
        order.append(best)
        gains.append(rates[best] * prices[best])
        objective.add(best)
        rates[best], left = 0, left - costs[best]
    return Picks(np.array(order, np.int64), np.array(gains))


class _Heap:
    """Candidates by their last known rates. `ages` say how many picks had been made by then."""

    def __init__(
        self, candidates: np.ndarray, rates: np.ndarray, ages: np.ndarray, costs: np.ndarray
    ) -> None:
        self._rates, self._ages, self._costs = rates, ages, costs
        self._places = np.empty_like(candidates)
        self._size = _push(self._places, 0, rates, candidates)

    def best(
        self, objective: Objective, prices: np.ndarray, age: int, left: float, stale: bool
    ) -> int:
        """Take out the best that can be afforded, or return -1. If `stale`, rates have changed."""
        rates, ages, batch = self._rates, self._ages, FIRST_BATCH
        if stale:
            self._size = _push(self._places, 0, rates, self._places[: self._size].copy())
        while True:
            self._size, taken = _pop(
                self._places, self._size, rates, ages, age, self._costs, left, batch
            )
            if not len(taken) or ages[taken[0]] == age:
                return int(taken[0]) if len(taken) else -1
            rates[taken], ages[taken] = objective.gains(taken) / prices[taken], age
            self._size = _push(self._places, self._size, rates, taken)
            batch = min(2 * batch, LARGEST_BATCH)


@kernel
def _before(rates: np.ndarray, a: int, b: int) -> bool:
    return bool(rates[a] > rates[b] or (rates[a] == rates[b] and a < b))


@kernel
def _push(heap: np.ndarray, size: int, rates: np.ndarray, candidates: np.ndarray) -> int:
    for candidate in candidates:
        if rates[candidate] > 0:
            at, size = size, size + 1
            while at and _before(rates, candidate, heap[(at - 1) // 2]):
                heap[at], at = heap[(at - 1) // 2], (at - 1) // 2
            heap[at] = candidate
    return size


@kernel
def _pop(
    heap: np.ndarray,
    size: int,
    rates: np.ndarray,
    ages: np.ndarray,
    age: int,
    costs: np.ndarray,
    left: float,
    most: int,
) -> tuple[int, np.ndarray]:
    """The top if it is up to date, or else up to `most` that are not. Drops the unaffordable."""
    taken, count = np.empty(most, np.int64), 0
    while size and count < most and not (count and ages[heap[0]] == age):
        top, size = heap[0], size - 1
        at, last = 0, heap[size]
        while 2 * at + 1 < size:
            child = 2 * at + 1
            child += child + 1 < size and _before(rates, heap[child + 1], heap[child])
            if not _before(rates, heap[child], last):
                break
            heap[at], at = heap[child], child
        heap[at] = last
        if costs[top] <= left:
            taken[count], count = top, count + 1
            if ages[top] == age:
                break
    return size, taken[:count]


def contenders(gains: np.ndarray, costs: np.ndarray, limits: Limits) -> np.ndarray:
    """The candidates that `headroom` could count, however many others join them."""
    return np.union1d(*_leading(gains, costs, limits))


def headroom(gains: np.ndarray, costs: np.ndarray, limits: Limits) -> float:
    """The most that any allowed set could add: the k largest gains, or a fractional knapsack."""
    largest, cheapest = _leading(gains, costs, limits)
    if limits.budget == math.inf:
        return float(gains[largest].sum())
    spent = np.cumsum(costs[cheapest]) - costs[cheapest]
    shares = np.minimum(1, (limits.budget - spent) / np.maximum(costs[cheapest], 1e-150))
    return float(min(gains[largest].sum(), gains[cheapest] @ np.where(costs[cheapest], shares, 1)))


def _leading(gains: np.ndarray, costs: np.ndarray, limits: Limits) -> tuple[np.ndarray, np.ndarray]:
    usable = np.flatnonzero((gains > 0) & (costs <= limits.budget * SLACK))
    largest = usable[np.argsort(-gains[usable])[: limits.k]]
    if limits.budget == math.inf:
        return largest, largest
    cheapest = usable[np.argsort(costs[usable] / gains[usable])]
    return largest, cheapest[: np.searchsorted(np.cumsum(costs[cheapest]), limits.budget) + 1]
