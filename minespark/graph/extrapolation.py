"""Anderson's acceleration (1965): start each round from the best mix of the last few results.

Round `j` took a vector to `g[j]`, a change of `f[j]`. For a linear map, the mix `sum(c[j] * g[j])`
with `sum(c) = 1` is the result of a round whose change is `sum(c[j] * f[j])`, so the driver picks
`c` to make that least. It needs only the changes' dot products.
"""

import numpy as np

MEMORY = 6  # rounds. On slow graphs, 4 took up to twice as many rounds, and 10 saved few more.
RIDGE = 1e-6  # changes are kept in single precision
WORTHWHILE = 0.9  # a mix must shrink the change by this factor to be worth reading its parts
FAST = 0.3  # while plain rounds shrink it by this factor, mixing gains nothing


class Anderson:
    """For several vectors at once, each with its own mix."""

    def __init__(self, vectors: int) -> None:
        self._gram = np.zeros((vectors, 0, 0))

    def record(self, dots: np.ndarray) -> None:
        """Add a round: its change's products with the latest earlier ones', and with itself."""
        kept = min(MEMORY, len(dots)) - 1
        old = slice(self._gram.shape[1] - kept, None)
        gram = np.pad(self._gram[:, old, old], [(0, 0), (0, 1), (0, 1)])
        gram[:, -1, :] = gram[:, :, -1] = dots[-kept - 1 :].T
        self._gram = gram

    def mix(self) -> np.ndarray:
        """Coefficients of the latest results, oldest first, with a column for each vector."""
        vectors, rounds, _ = self._gram.shape
        plain = np.ones((1, vectors))
        sizes = np.sqrt(np.einsum("kii->ki", self._gram))
        if rounds < 2 or np.all(sizes[:, -1] <= FAST * sizes[:, -2]):
            return plain
        sizes = np.maximum(sizes, 1e-100)
        scaled = self._gram / sizes[:, :, None] / sizes[:, None, :] + RIDGE * np.eye(rounds)
        mix = np.linalg.solve(scaled, 1 / sizes[:, :, None])[:, :, 0] / sizes
        mix /= mix.sum(axis=1, keepdims=True)
        left = np.einsum("ki,kij,kj->k", mix, self._gram, mix)
        better = left < (WORTHWHILE * sizes[:, -1]) ** 2
        return np.where(better, mix.T, np.eye(rounds)[:, -1:]) if better.any() else plain
