"""Look up users and items, treating those that the model learned nothing about as unknown.

Such a row has an id but no interactions, because all of its counts were 0, and no features. Its
vector is arbitrary, so its scores must be the fallback's.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from minespark.recommend.catalogue import Catalogue, places_of
from minespark.recommend.model import Card
from minespark.runtime.arrays import array, whole

FEATURE_MODELS = "content", "two-tower"  # their vectors are empty or zero if there are no features


def compute_cold_mask(card: Card, rows: pa.Table) -> np.ndarray:
    """Return whether each row of a model's users or items is a cold start."""
    is_cold: np.ndarray = array(rows, "count") == 0
    if card.kind in FEATURE_MODELS and len(indices := np.flatnonzero(is_cold)):
        vectors = whole(rows["vector"].take(indices))
        parent_indices, values = pc.list_parent_indices(vectors).to_numpy(), vectors.flatten()
        weights = values.field("weight") if pa.types.is_struct(values.type) else values
        is_cold[indices[parent_indices[weights.to_numpy() != 0]]] = False
    return is_cold


def find_users(card: Card, ids: pa.ChunkedArray, users: pa.Table) -> np.ndarray:
    """Return the index of each id in `users`, or -1 if it is unknown or a cold start."""
    return mask_cold_rows(card, places_of(ids, users["id"]), users)


def mask_cold_rows(card: Card, indices: np.ndarray, rows: pa.Table) -> np.ndarray:
    """Return `indices` into `rows`, with -1 for each cold start."""
    return np.where(np.append(compute_cold_mask(card, rows), True)[indices], -1, indices)


def find_items(card: Card, ids: pa.ChunkedArray, items: Catalogue) -> np.ndarray:
    """Return the number of each id in `items`, or -1 if it is unknown or a cold start."""
    numbers = items.find(ids)
    known = np.unique(numbers[numbers >= 0])
    unrated = known[array(items.take(known, "count"), "count") == 0]
    if len(unrated):
        cold = unrated[compute_cold_mask(card, items.take(unrated, "count", "vector"))]
        numbers[np.isin(numbers, cold)] = -1
    return numbers
