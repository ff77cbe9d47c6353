"""The leading singular vectors of A, from products with its scatter S = (A - mean)'(A - mean).

Randomised block Krylov iteration (Musco and Musco, 2015): a random block, S times it, and so on
span a space that soon holds the leading vectors. It needs far fewer passes than power iteration,
which keeps only the last block. If the first block is the identity, one pass is exact.

A'A = S + shift shift', with shift = sqrt(n) mean. That term is added only after S has been
factored, so that rows far from the origin do not drown it.
"""

from collections.abc import Callable
from functools import reduce
from typing import NamedTuple

import numpy as np

OVERSAMPLING, BLOCK_FOR_ENERGY = 10, 64
BASIS_VALUES = 1 << 27  # with more than these, and three blocks, the space restarts
NEGLIGIBLE = 1e-12  # as a share of a sum of squares


class Goal(NamedTuple):
    rank: int | None
    energy: float
    total: float  # the sum of all squared singular values
    most: int  # the rank of the matrix cannot be larger

    def rank_for(self, values: np.ndarray) -> int | None:
        """How many of these singular values are wanted. None if they are not enough."""
        if self.rank:
            return self.rank if len(values) >= self.rank else None
        kept = np.cumsum(np.square(values[: self.most]))
        enough = np.flatnonzero(kept >= self.total * (self.energy - 1e3 * NEGLIGIBLE))
        return int(enough[0]) + 1 if len(enough) else self.most if len(kept) == self.most else None

    @property
    def block(self) -> int:
        return self.rank + OVERSAMPLING if self.rank else BLOCK_FOR_ENERGY


class Spectrum(NamedTuple):
    values: np.ndarray  # the wanted singular values, and any further that were found
    vectors: np.ndarray  # the wanted right singular vectors, as rows
    passes: int = 1
    converged: bool = True


def factored(scatter: np.ndarray, shift: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The singular values and vectors of any matrix whose Gramian is scatter + shift shift'."""
    if shift @ shift <= np.diag(scatter).max(initial=0):  # too small to drown anything
        scatter, shift = scatter + np.outer(shift, shift), shift[:0]
    squares, vectors = np.linalg.eigh(scatter)
    values, vectors = np.sqrt(squares[::-1].clip(0)), vectors.T[::-1]
    if shift.any():
        _, values, vectors = np.linalg.svd(np.vstack([shift, values[:, None] * vectors]), False)
    return values, vectors


def exactly(scatter: np.ndarray, shift: np.ndarray, goal: Goal) -> Spectrum:
    values, vectors = factored(scatter, shift)
    return Spectrum(values[: goal.most], vectors[: goal.rank_for(values)])


def iteratively(
    multiply: Callable[[np.ndarray], np.ndarray],
    shift: np.ndarray,
    goal: Goal,
    tol: float,
    most_passes: int,
    seed: int,
) -> Spectrum:
    """`multiply` gives S times a block of columns."""
    random, width = np.random.default_rng(seed), len(shift)
    start = random.standard_normal((width, min(goal.block, width - 1)))
    blocks: list[np.ndarray] = []
    history: list[np.ndarray] = []
    block, small = _beyond(np.column_stack([shift, start]), []), np.empty((0, 0))
    for passes in range(1, most_passes + 1):
        blocks.append(block)
        image = multiply(block)
        overlaps = [each.T @ image for each in blocks]
        size, last = len(small) + block.shape[1], np.concatenate(overlaps)
        small = np.pad(small, (0, block.shape[1]))
        small[:, -block.shape[1] :], small[-block.shape[1] :] = last, last.T
        values, turns = factored(small, np.concatenate([shift @ each for each in blocks]))
        rank = goal.rank_for(values)
        history.append(values)
        converged = bool(rank) and (size >= width or _settled(history, rank or 0, tol))
        if converged or passes == most_passes:
            break
        if (size + block.shape[1]) * width > BASIS_VALUES and len(blocks) >= 3 and rank:
            best = _spanned(blocks, turns[: rank + OVERSAMPLING])
            blocks, history, small = [], [], np.empty((0, 0))
            block = _beyond(np.column_stack([shift, best]), [])
            continue
        for each, overlap in zip(blocks, overlaps, strict=True):
            image = image - each @ overlap
        block = _beyond(image, blocks, NEGLIGIBLE * np.abs(small).max() ** 2 * NEGLIGIBLE)
        if not block.shape[1]:  # S leads nowhere new, so the space holds all that it can reach
            if converged := bool(rank):
                break
            block = _beyond(random.standard_normal((width, goal.block)), blocks)
        block = block[:, : width - size]
    rank = rank or min(size, goal.most)
    return Spectrum(
        values[: min(rank + OVERSAMPLING // 2, goal.most)],
        _spanned(blocks, turns[:rank]).T,
        passes,
        converged,
    )


def _settled(history: list[np.ndarray], rank: int, tol: float) -> bool:
    """Values grow by steps that shrink about geometrically. Estimate what is still to come."""
    if len(history) < 3 or len(history[-3]) < rank:
        return False
    a, b, c = (values[:rank] for values in history[-3:])
    floor = c + c[0] * NEGLIGIBLE**0.5 + np.finfo(float).tiny
    before, last = ((b - a) / floor).max(), ((c - b) / floor).max()
    ratio = min(last / before, 0.9) if before > 0 else 0.9
    return bool(last * max(ratio / (1 - ratio), 0.1) <= tol)


def _spanned(blocks: list[np.ndarray], turns: np.ndarray) -> np.ndarray:
    ends = np.cumsum([block.shape[1] for block in blocks])[:-1]
    return reduce(np.add, map(np.matmul, blocks, np.split(turns.T, ends)))


def _beyond(columns: np.ndarray, blocks: list[np.ndarray], floor: float = 0) -> np.ndarray:
    """An orthonormal basis of what the columns add to the blocks, by their Gramian, twice over.

    Columns whose squared length is below `floor` are rounding errors.
    """
    for turn in range(2):
        gram = columns.T @ columns
        lengths = np.sqrt(np.diag(gram))
        scales = np.divide(1, lengths, out=np.zeros(len(gram)), where=np.diag(gram) > floor)
        squares, vectors = np.linalg.eigh(gram * scales * scales[:, None])
        kept = squares > NEGLIGIBLE
        columns = columns @ (scales[:, None] * vectors[:, kept] / np.sqrt(squares[kept]))
        for block in () if turn else blocks:
            columns -= block @ (block.T @ columns)
        floor = NEGLIGIBLE
    return columns
