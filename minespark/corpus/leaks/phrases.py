"""Counting the distinct documents that contain each short test item."""

from functools import partial

import numpy as np
import pyarrow as pa

from minespark.corpus.leaks.evidence import mark_shared_keys
from minespark.runtime.arrays import arrays, list_items, table
from minespark.runtime.keys import encode
from minespark.runtime.routing import ByKey
from minespark.runtime.stages import Run
from minespark.runtime.stored import Stored
from minespark.runtime.task import Task


def find_common_phrases(run: Run, documents: Stored, min_documents: int) -> np.ndarray:
    """Return the patterns in `phrases` of at least `min_documents` distinct documents.

    Cost: a shuffle of at most `min_documents` rows for each phrase and partition.
    """
    with run.scope():
        listed = run.step(partial(_list_phrases, min_documents), documents)
        grouped = listed.exchange("group phrases", ByKey("pattern", documents.partitions))
        results = run.step(partial(_select_common, min_documents), grouped).notes("count phrases")
    return np.sort(np.concatenate([result["patterns"] for result in results]))


def _list_phrases(min_documents: int, _: Task, documents: pa.Table) -> pa.Table:
    patterns, document_indices = list_items(documents["phrases"])
    text_hashes = arrays(documents, "text_hash")[0][document_indices]
    distinct = encode(patterns, text_hashes)[1]
    order = distinct[np.argsort(patterns[distinct], kind="stable")]
    ranks = np.arange(len(order)) - patterns[order].searchsorted(patterns[order])
    order = order[ranks < min_documents]
    return table(pattern=patterns[order], text_hash=text_hashes[order])


def _select_common(min_documents: int, task: Task, occurrences: pa.Table) -> None:
    patterns, text_hashes = arrays(occurrences, "pattern", "text_hash")
    task.notes["patterns"] = np.unique(
        patterns[mark_shared_keys(patterns, text_hashes, min_documents)]
    )
