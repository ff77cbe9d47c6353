"""Near-duplicate candidates, found from the sketches alone."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from minespark.corpus.copies import Kind
from minespark.runtime.arrays import array, arrays, table
from minespark.runtime.blocks import Blocks
from minespark.runtime.keys import find
from minespark.runtime.stages import Run
from minespark.runtime.stored import Stored
from minespark.runtime.task import Task
from minespark.similarity.buckets import Candidates, link_candidates

KEYS_AT_ONCE = 1 << 18  # a hash table of this many stays in the processor's cache


def near_candidates(run: Run, sketches: Stored, copies: Blocks) -> Candidates:
    """Link the documents that share a band, leaving out the exact copies."""
    memberships = run.step(_memberships, sketches.select("kind", "bands"), copies)
    count = (sketches.rows - copies.rows) * sketches.schema.field("bands").type.list_size
    return link_candidates(memberships, sketches.rows, count, sketches.router("doc"))


def _memberships(_: Task, sketches: pa.Table, copies: pa.Table) -> Iterator[pa.Table]:
    docs, kinds, bands = arrays(sketches, "doc", "kind", "bands")
    active = np.flatnonzero((kinds == Kind.SEARCHED) & (find(array(copies, "doc"), docs) < 0))
    # Band by band, so that all of a bucket's members here are in one table and are sent as one.
    step = max(1, KEYS_AT_ONCE // max(1, len(active)))
    docs, by_band = docs[active], np.ascontiguousarray(bands.take(active, axis=0).T)
    for band in range(0, len(by_band), step):
        keys = by_band[band : band + step]
        yield table(key=keys.ravel(), value=np.tile(docs, len(keys)))
