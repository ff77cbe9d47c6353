"""How good a recommender's output is, worked out apart from the package."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq


def rmse(found: pd.DataFrame) -> float:
    return float(np.sqrt(np.mean((found["prediction"] - found["rating"]) ** 2)))


def ndcg(found: pd.DataFrame, test: pd.DataFrame) -> float:
    """At 10, with every test pair relevant, over the test's users who have recommendations."""
    test = test[test["user"].isin(found["user"])]
    hits = found.merge(test, on=["user", "item"])
    ideal = np.cumsum(1 / np.log2(np.arange(2, 12)))[test.groupby("user").size().clip(upper=10) - 1]
    gains = (1 / np.log2(hits["rank"] + 1)).groupby(hits["user"]).sum()
    return float((gains.reindex(np.unique(test["user"]), fill_value=0) / ideal).mean())


def implicit_loss(source: Path, model: Path, penalty: float, per_rating: float) -> float:
    """Hu, Koren and Volinsky's objective with confidence 1 + log(1 + plays), for each rating."""
    rows, sides, loss = pq.read_table(source), [], 0.0
    for side in ("user", "item"):
        table = pq.read_table(model / f"{side}s", columns=["id", "vector"])
        vectors = table["vector"].combine_chunks().flatten().to_numpy().reshape(len(table), -1)
        places = pd.Index(table["id"].to_numpy()).get_indexer(rows[side].to_numpy())
        counts = np.bincount(places, minlength=len(table))
        loss += (penalty + per_rating * counts) @ np.square(vectors, dtype=float).sum(1)
        sides.append((vectors, places))
    (users, user), (items, item) = sides
    loss += np.sum((users.T @ users.astype(float)) * (items.T @ items.astype(float)))
    confidence = 1 + np.log1p(rows["plays"].to_numpy())
    for part in np.array_split(np.arange(len(rows)), len(rows) // 100_000 + 1):
        scores = np.einsum("ij,ij->i", users[user[part]], items[item[part]]).astype(float)
        loss += confidence[part] @ (1 - scores) ** 2 - scores @ scores
    return loss / len(rows)
