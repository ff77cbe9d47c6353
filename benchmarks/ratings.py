"""Generated ratings: each user draws from a few topics, each with its own favourite items."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

TOPICS, TASTES, FILE_USERS = 300, 3, 25_000
USERS_PER_ITEM, MEAN_DRAWS = 7, 72


def ratings(data: Path, seed: int, users: int) -> Path:
    """About 58 distinct items a user, with `plays` and `stars`. Ids are sparse, and fit MLlib's."""
    folder = data / f"ratings-{users}-{seed}"
    if folder.exists():
        return folder
    draft, rng = folder.with_suffix(".draft"), np.random.default_rng(seed)
    draft.mkdir(exist_ok=True)
    items = min(users // USERS_PER_ITEM, 100_000)
    fame, style = np.log(np.arange(10, items + 10)), rng.normal(size=(items, 8)).astype(np.float32)
    favourites = np.argsort(
        fame
        - 2 * rng.normal(size=(TOPICS, 8)) @ style.T / 8**0.5
        - rng.gumbel(size=(TOPICS, items))
    )
    user_ids, item_ids = (rng.choice(2**31, n, replace=False) for n in (users, items))
    for first in range(0, users, FILE_USERS):
        count = min(FILE_USERS, users - first)
        draws = 5 + (rng.lognormal(-0.5, 1, count) * MEAN_DRAWS).astype(int)
        user = np.repeat(np.arange(count), draws)
        topic = rng.integers(TOPICS, size=(count, TASTES))[
            user, rng.integers(TASTES, size=len(user))
        ]
        place = (10 * (items / 10 + 1) ** rng.random(len(user)) - 10).astype(int)
        keys, plays = np.unique(
            user * items + favourites[topic, place.clip(0, items - 1)], return_counts=True
        )
        order = rng.permutation(len(keys))
        user, item = np.divmod(keys[order], items)
        taste = rng.normal(size=(count, 8)).astype(np.float32)
        liking = np.einsum("ij,ij->i", taste[user], style[item]) / 5 + 0.4 * (
            taste[user, 0] + style[item, 1]
        )
        columns = {
            "user": user_ids[first + user],
            "item": item_ids[item],
            "plays": plays[order] * rng.geometric(0.3, len(user)),
            "stars": np.rint(3.5 + liking + rng.normal(0, 0.6, len(user))).clip(1, 5),
        }
        pq.write_table(pa.table(columns), draft / f"part-{first // FILE_USERS:05}.parquet")
    draft.rename(folder)
    return folder
