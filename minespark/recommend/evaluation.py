"""A model's metrics on test ratings, for known and for new users, beside the baselines'."""

import math
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from minespark.recommend.cold_start import find_users
from minespark.recommend.metrics import RANKING, ranking_metrics
from minespark.recommend.scoring import Scorer
from minespark.runtime.blocks import Blocks
from minespark.runtime.dictionaries import in_order
from minespark.runtime.keys import mapped
from minespark.runtime.stages import Run
from minespark.runtime.stored import Stored
from minespark.runtime.task import Task
from minespark.sketches import HyperLogLog

SEGMENTS = "known", "new"
COVERAGE = HyperLogLog(precision=18)  # of the items recommended: all but exact up to 24,000


def evaluate(
    run: Run,
    scorers: Mapping[str, Scorer],
    users: Stored,
    pairs: Blocks,
    count: int,
    least: float | None,
) -> dict[str, Any]:
    """The first scorer is the model. `least` is the lowest rating that is a hit."""
    notes = run.step(partial(_measure, scorers, count, least), users, pairs).notes("evaluate")
    first = next(iter(scorers.values()))
    items = (first.candidates or first.catalogue).rows.rows
    found: dict[str, Any] = {"k": count}
    for segment in SEGMENTS:
        found[segment] = {
            name: _means([n[segment, name] for n in notes], items) for name in scorers
        }
    return found


def _means(parts: list[dict[str, Any]], items: int) -> dict[str, Any]:
    sums = {name: sum(part[name] for part in parts) for name in parts[0] if name != "covered"}
    means = {"users": sums["users"], "ratings": sums["ratings"]}
    if "errors" in sums and sums["ratings"]:
        means["rmse"] = math.sqrt(sums["errors"] / sums["ratings"])
    if sums["users"]:
        covered = COVERAGE.blank().merge_all(
            HyperLogLog.from_bytes(part["covered"]) for part in parts
        )
        means |= {name: sums[name] / sums["users"] for name in RANKING}
        means["coverage"] = min(1.0, covered.estimate().estimate / max(1, items))
    return means


def _gains(scorer: Scorer, ratings: np.ndarray, least: float | None) -> np.ndarray:
    """A pair without a rating, or with a count, gains 1. A rating gains itself."""
    stats = scorer.card.stats
    if scorer.card.options.implicit:
        return ~(ratings <= 0 if least is None else ratings < least) * 1.0
    gains = (ratings - min(0, stats.lowest)).clip(1e-9) * (
        ratings >= (stats.mean if least is None else least)
    )
    return np.where(np.isnan(ratings), 1, gains)


def _measure(
    scorers: Mapping[str, Scorer],
    count: int,
    least: float | None,
    task: Task,
    users: pa.Table,
    pairs: pa.Table,
) -> None:
    model = next(iter(scorers.values()))
    (owners, ids), items = in_order(pairs["user"]), in_order(pairs["item"])[0]
    rows, numbers = (
        find_users(model.card, pa.chunked_array([ids]), users),
        model.catalogue.find(pairs["item"]),
    )
    ratings = pairs["rating"].cast(pa.float64()).to_numpy()
    gains = _gains(model, ratings, least)
    # Each user's distinct relevant pairs, the best first.
    order = np.lexsort((-gains, owners))
    keys = owners.astype(np.int64) << 32
    hits = order[np.sort(np.unique((keys | items)[order], return_index=True)[1])]
    hits = hits[gains[hits] > 0]
    judged, first, which, relevant = np.unique(owners[hits], True, True, True)
    places, ideal = np.arange(len(hits)) - first[which], np.zeros((len(judged), count))
    ideal[which[places < count], places[places < count]] = gains[hits[places < count]]
    hits = hits[numbers[hits] >= 0]

    for name, scorer in scorers.items():
        listed = scorer.recommend(users, rows[judged], count)[0]
        asked = (judged.astype(np.int64)[:, None] << 32 | listed).ravel()
        got = mapped(asked, keys[hits] | numbers[hits], gains[hits], 0).reshape(listed.shape)
        metrics = ranking_metrics(got, ideal, relevant)
        predicts = not (model.card.options.implicit or scorer.by_popularity)
        errors = scorer.predict(users, rows[owners], numbers) - ratings if predicts else ratings
        for segment, within in zip(SEGMENTS, (rows >= 0, rows < 0), strict=True):
            rated, ranked = within[owners] & ~np.isnan(ratings), within[judged]
            sums = {metric: float(values[ranked].sum()) for metric, values in metrics.items()}
            sums |= {"users": int(ranked.sum()), "ratings": int(rated.sum())}
            sums |= {"errors": float(np.square(errors[rated]).sum())} if predicts else {}
            covered = COVERAGE.blank().update(listed[ranked][listed[ranked] >= 0])
            task.notes[segment, name] = {**sums, "covered": covered.to_bytes()}
