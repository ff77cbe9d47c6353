"""An answer with its bounds."""

from typing import Any, NamedTuple

import numpy as np

Z = 1.96  # standard errors either side of an estimate that hold the truth 95% of the time


class Estimate(NamedTuple):
    """Three numbers, or three arrays if the question was about several values."""

    estimate: Any
    lower: Any
    upper: Any

    def columns(self) -> dict[str, list[Any]]:
        return {name: np.atleast_1d(values).tolist() for name, values in self._asdict().items()}


def proportion(share: Any, trials: Any) -> Estimate:
    """Wilson's 95% interval, which also holds for a share near 0 or 1.

    >>> [round(float(value), 3) for value in proportion(0.5, 100)]
    [0.5, 0.404, 0.596]
    """
    pull = Z * Z / trials
    middle = (share + pull / 2) / (1 + pull)
    reach = np.sqrt(pull * share * (1 - share) + pull * pull / 4) / (1 + pull)
    return Estimate(share, np.clip(middle - reach, 0, share), np.clip(middle + reach, share, 1))
