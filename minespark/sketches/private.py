"""A count-mean sketch under local differential privacy (after Apple's, 2017).

A report is a random row and the value's cell in it, or with some probability another cell. With
about e^privacy + 1 cells in a row, that randomised response has the least variance (Wang, Blocki,
Li and Jha, 2017), and a report is one integer.
"""

import math
import os
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
import pyarrow as pa
from numpy import uint64 as u64

from minespark.hashing.mix import mix64
from minespark.jit import kernel
from minespark.runtime.keys import GOLDEN
from minespark.runtime.options import require
from minespark.sketches.cells import scaled
from minespark.sketches.counters import Counters
from minespark.sketches.estimate import Estimate, Z
from minespark.sketches.sketch import Prepared, check_share, check_size
from minespark.sketches.values import item_values

MOST_WIDTH = 1024


class PrivateCountMean(Counters, type_name="PrivateCountMean"):
    """How often a value occurred, from reports that each reveal little about their own value.

    The noise comes from the operating system, so no two runs agree. `seed` only chooses the hash
    functions, which are public.

    Parameters
    ----------
    privacy
        The epsilon of one report. A person who sends several spends it several times.
    error
        The standard error from hashing, at most, as a share of the total. The noise adds about
        `sqrt(total) / sinh(privacy / 2)`.

    Examples
    --------
    >>> device, server = PrivateCountMean(privacy=4), PrivateCountMean(privacy=4)
    >>> server.collect(device.reports(["a"] * 9000 + ["b"] * 1000)).frequency("a").estimate > 8000
    True
    """

    inputs: ClassVar = {"values": item_values}
    privacy: float
    width: int
    depth: int

    def __init__(self, privacy: float, error: float = 0.002, *, seed: int = 1) -> None:
        check_share(error=error)
        require(0.001 <= privacy <= 20, "privacy must be from 0.001 to 20.")
        width = min(round(math.exp(privacy) + 1), MOST_WIDTH)
        depth = math.ceil(1 / (error**2 * (width - 1)))
        self._initialize({"privacy": float(privacy), "width": width, "depth": depth, "seed": seed})

    def _set_parameters(self, parameters: Mapping[str, Any]) -> None:
        self.privacy = parameters["privacy"]
        self.width = parameters["width"]
        self.depth = parameters["depth"]
        self.seed = parameters["seed"]

    def _get_state(self) -> Sequence[Any]:
        return self._table, self.total

    def _set_state(self, state: Sequence[Any]) -> None:
        self._table, self.total = state

    @property
    def _truthful(self) -> float:
        return 1 / (1 + (self.width - 1) * math.exp(-self.privacy))

    def _clear(self) -> None:
        check_size(8 * self.depth * self.width)
        self._table, self.total = np.zeros((self.depth, self.width), np.int64), 0

    def _prepare(self, values: pa.Array, spelled: bool) -> Prepared:
        noise = np.frombuffer(os.urandom(16 * len(values)), np.uint64).reshape(-1, 2)
        keys = self._keys(values)
        return {"reports": _reports(keys, noise, self.depth, self.width, self._truthful)}

    def reports(self, values: Any) -> np.ndarray:
        """What the values' owners send in their place. `update` is this, and then `collect`."""
        return self.prepare(self.checked(values=values))[0]["reports"]

    def collect(self, reports: Any) -> Self:
        reports = np.atleast_1d(reports)
        fits = reports.dtype.kind in "iu" and np.all((reports >= 0) & (reports < self._table.size))
        require(fits or not reports.size, "These are not reports for a sketch of this size.")
        self.add({"reports": reports.ravel()})
        return self

    def _add(self, reports: np.ndarray) -> None:
        np.add.at(self._table.ravel(), reports, 1)
        self.total += len(reports)

    def _merge(self, other: Self) -> None:
        self._include(other)
        self._table += other._table

    def _frequency(self, keys: np.ndarray) -> Estimate:
        total, truthful, chance = self.total, self._truthful, 1 / self.width
        counts = (_support(self._table, keys) - total * chance) / (truthful - chance)
        own = counts.clip(0, total)
        noise = own * truthful * (1 - truthful) + (total - own) * chance * (1 - chance)
        hashing = (total - own) ** 2 / (self.depth * (self.width - 1))
        reach = Z * np.sqrt(noise / (truthful - chance) ** 2 + hashing)
        return Estimate(counts, counts - reach, counts + reach)


@kernel
def _cell(key: Any, row: Any, width: int) -> Any:
    return scaled(mix64(key + u64(row) * GOLDEN), width)


@kernel
def _reports(
    keys: np.ndarray, noise: np.ndarray, depth: int, width: int, truthful: float
) -> np.ndarray:
    reports = np.empty(len(keys), np.int32)
    for i in range(len(keys)):
        row, lie = divmod(scaled(noise[i, 0], depth * (width - 1)), u64(width - 1))
        cell = _cell(keys[i], row, width)
        if noise[i, 1] * 2.0**-64 >= truthful:
            cell = lie + u64(lie >= cell)
        reports[i] = row * u64(width) + cell
    return reports


@kernel
def _support(table: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """How many reports agree with each key."""
    sums = np.zeros(len(keys), np.int64)
    for row in range(len(table)):
        for i in range(len(keys)):
            sums[i] += table[row, _cell(keys[i], row, table.shape[1])]
    return sums
