"""One side's factors given the other's, by conjugate gradients (Takács, Pilászy and Tikk, 2011).

Row u minimises  sum_i (w_i (x.y_i)^2 - 2 t_i x.y_i) + x.(D + penalty_u) x.

Implicit (Hu, Koren and Volinsky, 2008): w is the confidence less 1, t the confidence, and D the
Gramian of all the y, which the caller has made diagonal by a rotation. Explicit: w is 1, t the
standardised rating less the other's bias, D is 0, and a factor of 1 in y carries x's own bias.
"""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy import float32 as f32
from numpy import uint64 as u64

from minespark.jit import loose_kernel, prefetch
from minespark.recommend.rows import Rows

BIAS_PENALTY = 3.0  # a bias is the mean of its residuals and of this many zeros
LEAST_PENALTY = 1e-5
AHEAD = 12  # entries, whose rows are fetched while these are worked on
LANES = 8  # rows are padded to a multiple of this, so that no loop ends in scalar steps


class Problem(NamedTuple):
    implicit: bool
    rank: int
    mean: float
    scale: float
    penalty: float
    per_rating: float

    def to_json(self) -> dict[str, Any]:
        return {
            "implicit": self.implicit,
            "rank": self.rank,
            "mean": self.mean,
            "scale": self.scale,
            "penalty": self.penalty,
            "per_rating": self.per_rating,
        }

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        return cls(
            implicit=data["implicit"],
            rank=data["rank"],
            mean=data["mean"],
            scale=data["scale"],
            penalty=data["penalty"],
            per_rating=data["per_rating"],
        )

    @property
    def width(self) -> int:
        """The factors, then for explicit ratings the bias, then zeros."""
        return -(-(self.rank + (not self.implicit)) // LANES) * LANES

    def penalties(self, counts: np.ndarray) -> np.ndarray:
        return np.maximum(self.penalty + self.per_rating * counts, LEAST_PENALTY).astype(np.float32)


def solve(
    problem: Problem,
    rows: Rows,
    others: np.ndarray,
    own: np.ndarray,
    spectrum: np.ndarray,
    count: int,
    steps: int,
    stride: float = 1,
) -> float:
    """Improve `own`, and return its rows' loss. This overwrites the biases of `others`.

    `spectrum` is the diagonal Gramian of all `count` rows of the other side. A `stride` from 1 to 2
    steps past the solution, which still lowers the loss.
    """
    rank, (fixed, scaled, moments) = problem.rank, np.zeros((3, problem.width), np.float32)
    moments[:rank], scaled[:rank], fixed[rank:] = spectrum / max(1, count), 1, 1
    if problem.implicit:
        fixed[:rank], weights = spectrum, rows.values
        targets = rows.values + (rows.values > 0)
        constant = targets.sum(dtype=float)
    else:
        fixed[rank], moments[rank], weights = BIAS_PENALTY, 1, rows.values[:0]
        targets = (rows.values - f32(problem.mean)) / f32(problem.scale)
        targets -= others[:, rank].copy().take(rows.columns)
        others[:, rank], constant = 1, np.square(targets).sum(dtype=float)
    diagonals = np.stack([fixed, scaled, moments])
    rows, penalties = rows.holding(targets), problem.penalties(rows.counts)
    return constant + _solve(rows, weights, others, own, diagonals, penalties, steps, f32(stride))


@loose_kernel
def _pull(
    rows: Rows,
    row: int,
    weights: np.ndarray,
    others: np.ndarray,
    v: np.ndarray,
    out: np.ndarray,
    aim: np.float32,
) -> float:
    """Add sum_i (aim t_i - w_i v.y_i) y_i to `out`, and return sum_i (w_i (v.y_i)^2 - 2 t_i v.y_i).

    Four entries go at once, which share the loads and stores of `v` and `out`.
    """
    end, loss = rows.offsets[row + 1], 0.0
    for i in range(rows.offsets[row], end, 4):
        i0, i1, i2, i3 = (
            u64(i),
            u64(min(i + 1, end - 1)),
            u64(min(i + 2, end - 1)),
            u64(min(i + 3, end - 1)),
        )
        a, b = u64(rows.columns[i0]), u64(rows.columns[i1])
        c, d = u64(rows.columns[i2]), u64(rows.columns[i3])
        for later in range(i + AHEAD, min(i + AHEAD + 4, len(rows.columns))):
            prefetch(others, rows.columns[u64(later)])
        da = db = dc = dd = f32(0)
        for k in range(len(v)):
            da += others[a, k] * v[k]
            db += others[b, k] * v[k]
            dc += others[c, k] * v[k]
            dd += others[d, k] * v[k]
        ta, tb, tc, td = rows.values[i0], rows.values[i1], rows.values[i2], rows.values[i3]
        wa = wb = wc = wd = f32(1)
        if len(weights):
            wa, wb, wc, wd = weights[i0], weights[i1], weights[i2], weights[i3]
        db, dc, dd = db * f32(i + 1 < end), dc * f32(i + 2 < end), dd * f32(i + 3 < end)
        loss += (
            da * (wa * da - ta - ta)
            + db * (wb * db - tb - tb)
            + dc * (wc * dc - tc - tc)
            + dd * (wd * dd - td - td)
        )
        da, db = aim * ta - wa * da, (aim * tb - wb * db) * f32(i + 1 < end)
        dc, dd = (aim * tc - wc * dc) * f32(i + 2 < end), (aim * td - wd * dd) * f32(i + 3 < end)
        for k in range(len(v)):
            out[k] += da * others[a, k] + db * others[b, k] + dc * others[c, k] + dd * others[d, k]
    return loss


@loose_kernel
def _solve(
    rows: Rows,
    weights: np.ndarray,
    others: np.ndarray,
    own: np.ndarray,
    diagonals: np.ndarray,
    penalties: np.ndarray,
    steps: int,
    stride: np.float32,
) -> float:
    width, loss = own.shape[1], np.float64(0)
    scratch = np.zeros((6, width), np.float32)
    x, r, p, q = scratch[0], scratch[1], scratch[2], scratch[3]
    prior, inverse = scratch[4], scratch[5]
    for row in range(len(own)):
        start, end = rows.offsets[row], rows.offsets[row + 1]
        mass = weights[start:end].sum() if len(weights) else f32(end - start)
        before, fit = f32(0), f32(0)
        for k in range(width):
            prior[k] = diagonals[0, k] + diagonals[1, k] * penalties[row]
            # The preconditioner is the diagonal that the row would have if its y were typical.
            inverse[k] = f32(1) / (prior[k] + mass * diagonals[2, k])
            x[k] = own[row, k]
            r[k] = -prior[k] * x[k]
            before -= r[k] * x[k]
        loss += before + _pull(rows, row, weights, others, x, r, f32(1))
        gain = f32(0)
        for k in range(width):
            p[k] = inverse[k] * r[k]
            fit += p[k] * r[k]
        for _ in range(steps):
            if fit <= f32(1e-12) + f32(1e-10) * gain:
                break
            for k in range(width):
                q[k] = -prior[k] * p[k]
            _pull(rows, row, weights, others, p, q, f32(0))
            curve, new_fit = f32(0), f32(0)
            for k in range(width):
                curve -= p[k] * q[k]
            length = fit / curve
            for k in range(width):
                own[row, k] += stride * length * p[k]
                r[k] += length * q[k]
                new_fit += inverse[k] * r[k] * r[k]
            for k in range(width):
                p[k] = inverse[k] * r[k] + new_fit / fit * p[k]
            gain, fit = gain + length * fit, new_fit
        loss -= gain * stride * (2 - stride)
    return loss


def rebase(
    gram: np.ndarray, penalised: np.ndarray, partner: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """A matrix T for one side's factors, and their Gramian after it, which is diagonal.

    With T^-T for the other side, no score changes. T also shares each direction's length between
    the sides so that their penalties, the traces of `penalised` and `partner`, add up to the least.
    Alternating steps alone would take many rounds to find that.
    """
    balance = np.eye(len(gram))
    if partner is not None and min(np.trace(partner), np.trace(penalised)) > 1e-12:
        own, other = (m + 1e-6 * np.trace(m) / len(m) * balance for m in (penalised, partner))
        root, inverse_root = _power(own, 0.5), _power(own, -0.5)
        balance = _power(inverse_root @ _power(root @ other @ root, 0.5) @ inverse_root, 0.5)
    spectrum, rotation = np.linalg.eigh(balance.T @ gram @ balance)
    return balance @ rotation[:, ::-1], spectrum[::-1].clip(0)


def _power(matrix: np.ndarray, exponent: float) -> np.ndarray:
    values, vectors = np.linalg.eigh(matrix)
    return vectors * values.clip(1e-14 * values.max()) ** exponent @ vectors.T
