"""How many unverified removals are wrong: exact similarities for a sample of them."""

from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from minespark.corpus.duplicates.options import Recipe
from minespark.corpus.edits import Reason
from minespark.corpus.survey import COMPARED_BYTES, PAIR, histogram, nearest
from minespark.hashing.mix import mix64
from minespark.runtime.arrays import array, arrays, byte_buffers
from minespark.runtime.keys import find
from minespark.runtime.stages import Run
from minespark.runtime.stored import Stored
from minespark.runtime.task import Task
from minespark.similarity import overlaps
from minespark.similarity.sets import shingle_sets

SAMPLE = 1000  # removals, for a standard error of at most 1.6 points


class Sample(NamedTuple):
    size: int
    pairs: pa.Table  # those that are not exact copies, which need no look

    def rows(self) -> np.ndarray:
        return np.concatenate(arrays(self.pairs, "row", "of_row"))


class Audit(NamedTuple):
    metrics: dict[str, float]
    similarities: np.ndarray
    nearest: pa.Table
    texts: dict[int, bytes]  # of the nearest, by row


def sample_removals(run: Run, removals: Stored, seed: int) -> Sample:
    share = SAMPLE / max(1, removals.rows)
    notes = run.step(partial(_pick, share, seed), removals).notes("sample removals")
    picked = pa.concat_tables(note["picked"] for note in notes)
    return Sample(len(picked), picked.select(PAIR).filter(array(picked, "reason") != Reason.EXACT))


def _pick(share: float, seed: int, task: Task, removals: pa.Table) -> None:
    draws = mix64(array(removals, "doc").view(np.uint64) + np.uint64(seed << 32)) / 2.0**64
    task.notes["picked"] = removals.filter(draws <= share)


def audit(run: Run, sample: Sample, texts: Stored, recipe: Recipe) -> Audit:
    """`texts` has the sample's `row` and `text` in one partition."""
    (note,) = run.step(partial(_measure, sample, recipe), texts).notes("audit removals")
    return Audit(**note)


def _measure(sample: Sample, recipe: Recipe, task: Task, texts: pa.Table) -> None:
    def texts_of(pairs: pa.Table) -> pa.Table:
        rows = np.stack(arrays(pairs, "row", "of_row"), axis=1).ravel()
        return texts.take(find(array(texts, "row"), rows))

    sets = shingle_sets(*byte_buffers(texts_of(sample.pairs)["text"]), recipe.rule)
    firsts = np.arange(0, sets.size, 2)
    similarities = overlaps.similarities(sets, sets, firsts, firsts + 1, 0.0)
    below = int((similarities < recipe.threshold).sum())
    pairs = sample.pairs.drop_columns("similarity").append_column("similarity", [similarities])
    shown = nearest(pairs, recipe.threshold)
    task.notes.update(
        metrics={
            "sampled_removals": sample.size,
            "sampled_below_threshold": below,
            "share_below_threshold": below / max(1, sample.size),
        },
        similarities=histogram(similarities),
        nearest=shown,
        texts={row["row"]: row["text"][:COMPARED_BYTES] for row in texts_of(shown).to_pylist()},
    )
