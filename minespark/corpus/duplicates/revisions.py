"""Recognizing that a run's input is a revision of a batch that the index already has.

Its rows would otherwise be removed as duplicates of their own entries. An entry is a row's own if
it came from the same path, and either has the same id or most of that file matches such entries.
The same text and id under another path is an ordinary duplicate, as in a later crawl.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pyarrow as pa

from minespark.corpus.duplicates.batches import Batch, IndexedFile
from minespark.corpus.edits import FOREIGN
from minespark.corpus.reading import Corpus
from minespark.hashing.values import text_hashes
from minespark.runtime.arrays import arrays
from minespark.runtime.blocks import added
from minespark.runtime.stored import Stored
from minespark.runtime.task import Task

NO_FILE = IndexedFile("", 0, None, 0)  # stands for the rows of a DataFrame


def find_unchanged_file(corpus: Corpus, batches: Sequence[Batch]) -> tuple[Batch, str] | None:
    """Return a batch that has one of the input's files, by path, size and time, and that path."""
    inputs = {(str(file.place), file.size, file.modified) for file in corpus.inputs.files}
    files = ((batch, file) for batch in batches for file in batch.files)
    return next(((b, f.path) for b, f in files if (f.path, f.size, f.modified) in inputs), None)


def find_self_matching_file(
    corpus: Corpus, batches: Sequence[tuple[Batch, int]], edits: Stored
) -> tuple[Batch, str] | None:
    """Return a batch with entries that `edits` match to their own rows, and those rows' path.

    `batches` has the number of each batch's first row. Cost: a pass over `edits`, if a path recurs.
    """
    heads = corpus.source.heads
    input_indices = {str(head.split.file.place): index for index, head in enumerate(heads)}
    indexed = [
        (batch, file.path, first + file.first_row)
        for batch, first in batches
        for file in batch.files or [NO_FILE]
    ]
    same_paths = np.array([input_indices.get(path, -1) for _, path, _ in indexed], np.int64)
    if not (same_paths >= 0).any():
        return None
    input_starts = np.array([*(head.first for head in heads), corpus.source.rows])
    indexed_starts = np.array([start for *_, start in indexed])
    count = partial(_count_matches, input_starts, indexed_starts, same_paths)
    totals = added(corpus.run.step(count, corpus.run.even(edits)).notes("find own entries"))
    is_majority = 2 * totals["same_path"] > np.diff(input_starts)[same_paths]
    own = np.flatnonzero((totals["same_id"] > 0) | is_majority)
    return indexed[own[0]][:2] if len(own) else None


def _count_matches(
    input_starts: np.ndarray,
    indexed_starts: np.ndarray,
    same_paths: np.ndarray,
    task: Task,
    edits: pa.Table,
) -> None:
    """Count, for each indexed file, the matches from the same path, and those with the same id."""
    edits = edits.filter(arrays(edits, "of_row")[0] >= FOREIGN)
    rows, indexed_rows = arrays(edits, "row", "of_row")
    files = np.searchsorted(indexed_starts, indexed_rows, "right") - 1
    is_same_path = same_paths[files] == np.searchsorted(input_starts, rows, "right") - 1
    is_same_id = is_same_path & (text_hashes(edits["id"]) == text_hashes(edits["of_id"]))
    task.notes["same_path"] = np.bincount(files[is_same_path], minlength=len(same_paths))
    task.notes["same_id"] = np.bincount(files[is_same_id], minlength=len(same_paths))
