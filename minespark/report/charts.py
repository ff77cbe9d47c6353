"""Scales for the charts, which the templates draw as plain SVG.

A charting library would take longer to import than the whole report may, and need its scripts
inlined to work offline.
"""

import math
from typing import Any


def axis_ticks(largest: float) -> list[int]:
    """Up to six round whole numbers, from 0 to `largest` or beyond.

    >>> axis_ticks(870), axis_ticks(0)
    ([0, 200, 400, 600, 800, 1000], [0, 1])
    """
    largest = max(largest, 1)
    power = 10 ** max(0, math.floor(math.log10(largest / 5)))
    step = next(k * power for k in (1, 2, 5, 10) if 5 * k * power >= largest)
    return list(range(0, math.ceil(largest / step) * step + 1, step))


def decades(values: list[float]) -> tuple[list[int], list[float]]:
    """A logarithmic axis: its ticks' exponents from the top, and how far down it each value lies.

    >>> decades([1.0, 1e-3, 1e-8])
    ([0, -2, -4, -6, -8], [0.0, 0.375, 1.0])
    """
    exponents = [math.log10(max(value, 1e-16)) for value in values]
    top = math.ceil(max(exponents))
    ticks = axis_ticks(top - min(exponents))
    return [top - tick for tick in ticks], [(top - e) / ticks[-1] for e in exponents]


def intervals(rows: list[dict[str, Any]]) -> list[list[float] | None]:
    """For each row that has them, how far along one axis lie 0, its estimate and its bounds.

    >>> intervals([{"estimate": 2, "lower": -1, "upper": 3}, {"estimate": None}])
    [[0.25, 0.75, 0.0, 1.0], None]
    """
    marks = [[0, *map(row.get, ("estimate", "lower", "upper"))] for row in rows]
    drawn = [row if all(isinstance(mark, int | float) for mark in row) else [] for row in marks]
    values = [0.0, *(float(mark or 0) for row in drawn for mark in row)]
    low, span = min(values), max(values) - min(values) or 1
    return [[(float(mark or 0) - low) / span for mark in row] or None for row in drawn]
