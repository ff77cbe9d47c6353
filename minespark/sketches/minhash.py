"""MinHash of a set of values, on the kernel that dedup uses."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from minespark.hashing.minhash import EMPTY, sign_hashes
from minespark.sketches.estimate import Estimate, proportion
from minespark.sketches.sketch import Sketch, check_share, check_size


class MinHash(Sketch, type_name="MinHash"):
    """How alike two sets are. Its hashes have 32 bits, which suits sets of up to ten million.

    Parameters
    ----------
    error
        The largest standard error of a similarity. It takes 1 / error^2 bytes.

    Examples
    --------
    >>> _, lower, upper = MinHash().update(range(900)).jaccard(MinHash().update(range(300, 1200)))
    >>> lower < 0.5 < upper
    True
    """

    permutations: int

    def __init__(self, error: float = 0.05, *, seed: int = 1) -> None:
        check_share(error=error)
        check_size(error**-2)
        self._initialize({"permutations": math.ceil(0.25 / error**2 - 1e-09), "seed": seed})

    def _set_parameters(self, parameters: Mapping[str, Any]) -> None:
        self.permutations = parameters["permutations"]
        self.seed = parameters["seed"]

    def _get_state(self) -> Sequence[Any]:
        return (self.signature,)

    def _set_state(self, state: Sequence[Any]) -> None:
        (self.signature,) = state

    def _clear(self) -> None:
        self.signature = np.full(self.permutations, EMPTY, np.uint32)

    def _add(self, keys: np.ndarray) -> None:
        np.minimum(
            self.signature, sign_hashes(keys, self.permutations, self.seed), out=self.signature
        )

    def _merge(self, other: Self) -> None:
        np.minimum(self.signature, other.signature, out=self.signature)

    def jaccard(self, other: Self) -> Estimate:
        """The size of the sets' intersection over that of their union. An empty set has 0."""
        self.check_alike(other)
        agree = np.mean((self.signature == other.signature) & (self.signature != EMPTY))
        return Estimate(*map(float, proportion(agree, self.permutations)))
