"""Two towers and their training step (Yi et al., 2019).

A tower's input x is its id's embedding plus those of its terms. Its output is x + relu(x A + a) B,
at length 1. A batch's loss is the softmax cross-entropy of each user's own item among the batch's,
with log Q(item) taken from each logit, since popular items turn up as negatives more often.
"""

from dataclasses import dataclass

import numpy as np

from minespark.jit import loose_kernel
from minespark.recommend.rows import Rows
from minespark.runtime.arrays import Arrays

TERM_ROWS = 1 << 15  # terms share the rows of a table this long
SPREAD = 0.05  # of the first embeddings
HIDE_ID = 0.5  # how often a row with terms goes without its id, so that new ones get good vectors
DENSE_PACE = 0.1  # of the learning rate
LAYERS = "A", "a", "B"


def first_weights(side: str, rank: int, has_terms: bool, rng: np.random.Generator) -> Arrays:
    """An embedding's last column, and a layer's "sums", hold Adagrad's squared gradients."""
    terms = rng.normal(0, SPREAD, (TERM_ROWS if has_terms else 1, rank + 1))
    terms[:, -1] = 0
    layers = {
        "A": rng.normal(0, rank**-0.5, (rank, 2 * rank)),
        "a": np.zeros(2 * rank),
        "B": rng.normal(0, 0.1 * rank**-0.5, (2 * rank, rank)),
    }
    weights = {"terms": terms, **layers, **{f"{name} sums": 0 * w for name, w in layers.items()}}
    return {f"shared {side} {name}": w.astype(np.float32) for name, w in weights.items()}


@dataclass
class Tower:
    side: str
    arrays: Arrays

    def __post_init__(self) -> None:
        self._ids = self.arrays[self.side]
        self._terms = Rows.make(*(self.arrays[f"{self.side} {part}"] for part in Rows._fields))
        self.has_terms = self._terms.counts > 0

    def _weight(self, name: str) -> np.ndarray:
        return self.arrays[f"shared {self.side} {name}"]

    def forward(self, rows: np.ndarray, with_id: np.ndarray) -> np.ndarray:
        self._batch = rows.astype(np.int32), with_id
        self._x = _embed(self._ids, self._weight("terms"), self._terms, *self._batch)
        self._hidden = np.maximum(self._x @ self._weight("A") + self._weight("a"), 0)
        raw = self._x + self._hidden @ self._weight("B")
        self._lengths = np.sqrt(np.einsum("ij,ij->i", raw, raw) + 1e-12)[:, None]
        self._output = raw / self._lengths
        return self._output

    def backward(self, slope: np.ndarray) -> tuple[np.ndarray, Arrays]:
        """The gradients of the last inputs and of the layers, from that of the last outputs."""
        along = np.einsum("ij,ij->i", slope, self._output)[:, None]
        raw = (slope - along * self._output) / self._lengths
        hidden = (raw @ self._weight("B").T) * (self._hidden > 0)
        layers = self._x.T @ hidden, hidden.sum(0), self._hidden.T @ raw
        return raw + hidden @ self._weight("A").T, dict(zip(LAYERS, layers, strict=True))

    def step(self, slope: np.ndarray, rate: float) -> None:
        inputs, layers = self.backward(slope)
        for name, gradient in layers.items():
            weight, sums = self._weight(name).ravel(), self._weight(f"{name} sums").ravel()
            _adagrad(weight, sums, gradient.ravel(), np.float32(rate * DENSE_PACE))
        _spread(
            self._ids, self._weight("terms"), self._terms, *self._batch, inputs, np.float32(rate)
        )


def softmax_loss(
    users: np.ndarray, items: np.ndarray, rows: np.ndarray, log_q: np.ndarray, temperature: float
) -> tuple[float, np.ndarray, np.ndarray]:
    """The summed loss, and its gradients. Another copy of a user's own item is no negative."""
    logits = users @ (items.T / temperature)
    logits -= log_q - log_q.min() + 1 / temperature  # so that none is above 0
    chances = np.exp(logits.clip(-80, out=logits), out=logits)
    loss = _less_truth(chances, rows)
    return loss, chances @ items / temperature, chances.T @ users / temperature


@loose_kernel
def _less_truth(chances: np.ndarray, rows: np.ndarray) -> float:
    loss = 0.0
    for i in range(len(rows)):
        own, total = chances[i, i], np.float32(0)
        for j in range(len(rows)):
            chances[i, j] *= np.float32(rows[j] != rows[i])
            total += chances[i, j]
        chances[i, i], inverse = -total, np.float32(1) / (total + own)
        for j in range(len(rows)):
            chances[i, j] *= inverse
        loss += np.log(total + own) - np.log(own)
    return loss


@loose_kernel
def _embed(
    ids: np.ndarray, table: np.ndarray, terms: Rows, rows: np.ndarray, with_id: np.ndarray
) -> np.ndarray:
    x = np.zeros((len(rows), ids.shape[1] - 1), np.float32)
    for at, row in enumerate(rows):
        for k in range(x.shape[1] * with_id[at]):
            x[at, k] = ids[row, k]
        for i in range(terms.offsets[row], terms.offsets[row + 1]):
            term = terms.columns[i] % len(table)
            for k in range(x.shape[1]):
                x[at, k] += terms.values[i] * table[term, k]
    return x


@loose_kernel
def _spread(
    ids: np.ndarray,
    table: np.ndarray,
    terms: Rows,
    rows: np.ndarray,
    with_id: np.ndarray,
    slopes: np.ndarray,
    rate: np.float32,
) -> None:
    for at, row in enumerate(rows):
        if with_id[at]:
            _move(ids[row], slopes[at], np.float32(1), rate)
        for i in range(terms.offsets[row], terms.offsets[row + 1]):
            _move(table[terms.columns[i] % len(table)], slopes[at], terms.values[i], rate)


@loose_kernel
def _move(embedding: np.ndarray, slope: np.ndarray, weight: np.float32, rate: np.float32) -> None:
    """Adagrad, with one sum for the whole row."""
    square = np.float32(0)
    for k in range(len(slope)):
        square += slope[k] * slope[k]
    embedding[-1] += weight * weight * square / len(slope)
    pace = rate * weight / np.sqrt(embedding[-1] + np.float32(1e-6))
    for k in range(len(slope)):
        embedding[k] -= pace * slope[k]


@loose_kernel
def _adagrad(weights: np.ndarray, sums: np.ndarray, slopes: np.ndarray, rate: np.float32) -> None:
    for k in range(len(weights)):
        sums[k] += slopes[k] * slopes[k]
        weights[k] -= rate * slopes[k] / np.sqrt(sums[k] + np.float32(1e-6))
