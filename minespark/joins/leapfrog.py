"""A multiway join of one reducer's rows by leapfrog triejoin (Veldhuizen, 2014).

It binds one attribute at a time, by intersecting the sorted values that each relation still allows.
No join of two relations is ever built, so the time is bounded by the largest possible output.
"""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from minespark.jit import kernel
from minespark.runtime.keys import order_by_code

MATCHES_AT_ONCE = 1 << 16

Codes = Mapping[str, np.ndarray]  # a relation's attributes, as small integers from 0


def _binding_order(relations: Sequence[Codes]) -> list[str]:
    """Next comes the attribute that is most tied to those bound, and then most often shared."""
    order: list[str] = []
    unbound = list(dict.fromkeys(name for relation in relations for name in relation))

    def ties(name: str) -> tuple[int, int]:
        holders = [relation for relation in relations if name in relation]
        return sum(any(bound in relation for bound in order) for relation in holders), len(holders)

    while unbound:
        order.append(max(unbound, key=ties))
        unbound.remove(order[-1])
    return order


def matching_rows(
    relations: Sequence[Codes], sizes: Sequence[int], at_once: int
) -> Iterator[list[np.ndarray]]:
    """For up to `at_once` rows of the join at a time, the row of each relation that it is from."""
    if not all(sizes):
        return
    names = _binding_order(relations)
    starts = np.full((len(names), len(relations)), -1)
    orders, columns = [], [np.empty(0, np.int64)]
    for number, (relation, size) in enumerate(zip(relations, sizes, strict=True)):
        order, levels = np.arange(size), [i for i, name in enumerate(names) if name in relation]
        for level in reversed(levels):
            codes = relation[names[level]]
            order = order[order_by_code(codes[order], codes.max() + 1)[0]]
        for level in levels:
            starts[level, number] = sum(map(len, columns))
            columns.append(relation[names[level]][order])
        orders.append(order)

    values, level = np.concatenate(columns), 0
    ranges = np.zeros((len(names) + 1, 2, len(relations)), np.int64)
    ranges[0, 1] = sizes
    found = np.empty((MATCHES_AT_ONCE, 2, len(relations)), np.int64)
    while level >= 0:
        level, count = _advance(values, starts, ranges, level, found)
        for positions in _combinations(found[:count, 0], found[:count, 1], at_once):
            yield [order[at] for order, at in zip(orders, positions, strict=True)]


def _combinations(lows: np.ndarray, highs: np.ndarray, at_once: int) -> Iterator[list[np.ndarray]]:
    """Every way to take one position from each relation's range, for each match."""
    widths = highs - lows
    counts = widths.prod(axis=1)
    firsts, total = np.cumsum(counts) - counts, counts.sum()
    for start in range(0, total, at_once):
        numbers = np.arange(start, min(total, start + at_once))
        match = np.searchsorted(firsts, numbers, "right") - 1
        rest, positions = numbers - firsts[match], []
        for relation in range(lows.shape[1]):
            rest, within = np.divmod(rest, widths[match, relation])
            positions.append(lows[match, relation] + within)
        yield positions


@kernel
def _seek(values: np.ndarray, low: int, high: int, least: int) -> int:
    """The first position in the range whose value is at least `least`, by galloping."""
    step = 1
    while low + step <= high and values[np.uint64(low + step - 1)] < least:
        low += step
        step *= 2
    while step > 1:
        step //= 2
        if low + step <= high and values[np.uint64(low + step - 1)] < least:
            low += step
    return low


@kernel
def _leap(values: np.ndarray, starts: np.ndarray, ranges: np.ndarray, level: int) -> int:
    """The next value that all relations have at this level, or -1.

    Each relation in turn leaps to the largest value seen, until a whole round agrees.
    """
    value, agreed, relations = -1, 0, starts.shape[1]
    while True:
        for r in range(relations):
            start = starts[level, r]
            if start >= 0:
                end = start + ranges[level, 1, r]
                at = _seek(values, start + ranges[level, 0, r], end, value)
                if at == end:
                    return -1
                ranges[level, 0, r] = at - start
                agreed = agreed if values[at] == value else 0
                value = values[at]
            agreed += 1
            if agreed == relations:
                return value


@kernel
def _advance(
    values: np.ndarray, starts: np.ndarray, ranges: np.ndarray, level: int, found: np.ndarray
) -> tuple[int, int]:
    """Go on with the search until `found` is full. Returns the level, which is -1 at the end.

    `ranges[level]` holds the rows of each relation that are still to be tried at that level, and
    `starts[level]` where its column lies in `values`, or -1 if it lacks the attribute.
    """
    depth, relations = starts.shape
    count = 0
    while level >= 0 and count < len(found):
        if level == depth:
            for r in range(relations):
                found[count, 0, r], found[count, 1, r] = ranges[level, 0, r], ranges[level, 1, r]
            count, level = count + 1, level - 1
            continue
        value = _leap(values, starts, ranges, level)
        if value < 0:
            level -= 1
            continue
        for r in range(relations):
            low, start = ranges[level, 0, r], starts[level, r]
            ranges[level + 1, 0, r], ranges[level + 1, 1, r] = low, ranges[level, 1, r]
            if start >= 0:  # the next level gets the rows with this value, and this one the rest
                end = _seek(values, start + low + 1, start + ranges[level, 1, r], value + 1)
                ranges[level, 0, r] = ranges[level + 1, 1, r] = end - start
        level += 1
    return level, count
