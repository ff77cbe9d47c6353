"""Gradient steps. A row holds a user's or an item's factors, and then its bias."""

import math

import numpy as np
from numpy import float32 as f32

from minespark.jit import loose_kernel, prefetch
from minespark.recommend.rows import Rows, holds

AHEAD = 4  # steps, whose rows are fetched while earlier ones are taken


@loose_kernel
def fit_ratings(
    users: np.ndarray,
    items: np.ndarray,
    pairs: np.ndarray,
    targets: np.ndarray,
    user_penalties: np.ndarray,
    item_penalties: np.ndarray,
    rate: np.float32,
) -> float:
    """Koren, Bell and Volinsky (2009). A row's penalties are those of its factors and its bias.

    With e = target - b_u - b_i - p.q:  b += rate (e - penalty b),  p += rate (e q - penalty p).
    """
    rank, loss = users.shape[1] - 1, 0.0
    for at in range(len(pairs)):
        u, i = np.uint64(pairs[at, 0]), np.uint64(pairs[at, 1])
        ahead = min(at + AHEAD, len(pairs) - 1)
        prefetch(users, pairs[ahead, 0])
        prefetch(items, pairs[ahead, 1])
        error = targets[at] - users[u, rank] - items[i, rank]
        for k in range(rank):
            error -= users[u, k] * items[i, k]
        loss += error * error
        users[u, rank] += rate * (error - user_penalties[u, 1] * users[u, rank])
        items[i, rank] += rate * (error - item_penalties[i, 1] * items[i, rank])
        keep_user = max(f32(0), f32(1) - rate * user_penalties[u, 0])
        keep_item = max(f32(0), f32(1) - rate * item_penalties[i, 0])
        for k in range(rank):
            p, q = users[u, k], items[i, k]
            users[u, k], items[i, k] = (
                keep_user * p + rate * error * q,
                keep_item * q + rate * error * p,
            )
    return loss


@loose_kernel
def rank_pairs(
    users: np.ndarray,
    items: np.ndarray,
    liked: Rows,
    triples: np.ndarray,
    penalty: np.float32,
    user_rate: np.float32,
    item_rate: np.float32,
) -> float:
    """BPR (Rendle et al., 2009): raise log sigmoid(score of a liked item - score of another)."""
    rank, loss = users.shape[1] - 1, np.float64(0)
    keep_user, keep_item = f32(1) - user_rate * penalty, f32(1) - item_rate * penalty
    for at in range(len(triples)):
        u, i, j = np.uint64(triples[at, 0]), np.uint64(triples[at, 1]), np.uint64(triples[at, 2])
        if holds(liked, triples[at, 0], triples[at, 2]):
            continue
        margin = items[i, rank] - items[j, rank]
        for k in range(rank):
            margin += users[u, k] * (items[i, k] - items[j, k])
        doubt = f32(1) / (f32(1) + math.exp(min(margin, f32(30))))
        loss += max(-margin, f32(0)) - math.log(max(doubt, f32(1) - doubt))
        items[i, rank] = keep_item * items[i, rank] + item_rate * doubt
        items[j, rank] = keep_item * items[j, rank] - item_rate * doubt
        for k in range(rank):
            p, good, bad = users[u, k], items[i, k], items[j, k]
            users[u, k] = keep_user * p + user_rate * doubt * (good - bad)
            items[i, k] = keep_item * good + item_rate * doubt * p
            items[j, k] = keep_item * bad - item_rate * doubt * p
    return loss
