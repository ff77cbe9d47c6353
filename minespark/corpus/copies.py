"""Exact copies, which are found first so that a crowd of them costs the search nothing.

A document's *home* is the partition that holds its sketch, and all that is learned about it is sent
there. A sketch has a `kind`, and a 128-bit hash in `digest` and `check`.
"""

from enum import IntEnum
from functools import partial
from itertools import pairwise

import numpy as np
import pyarrow as pa
from xxhash import xxh3_128_digest

from minespark.corpus.edits import Reason, verdicts
from minespark.runtime.arrays import array, arrays, table
from minespark.runtime.blocks import Blocks
from minespark.runtime.keyed import look_up, shared_keys, smallest_of
from minespark.runtime.keys import mapped
from minespark.runtime.stages import Run, Step
from minespark.runtime.stored import Stored
from minespark.runtime.task import Task, Work, tables_of

DIGEST = ("digest", "check")


class Kind(IntEnum):
    """The integers are stored in the shards of a dedup index."""

    SEARCHED = 0
    SHORT = 1  # has no shingle, and matches only an equal text
    BLANK = 2
    ABSENT = 3  # rejected, or removed by an earlier step


def digests_of(values: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """XXH3-128 of each stretch of values, as two columns."""
    view = values.data
    digests = bytearray().join([xxh3_128_digest(view[a:b]) for a, b in pairwise(offsets.tolist())])
    return np.frombuffer(digests, np.uint64).reshape(-1, 2)


def exact_copies(run: Run, sketches: Stored, settled: int = 0) -> Blocks:
    """Rows of `doc` and `leader`, the first document with its digest, at each copy's home.

    The first `settled` documents are known to be kept.
    """
    digests = sketches.select("kind", *DIGEST)
    shared = shared_keys(run.step(_digests, digests), "digests", sketches.rows, DIGEST)
    return run.step(partial(_copies, settled), digests, shared).cache("mark exact copies")


def _digests(_: Task, sketches: pa.Table) -> pa.Table:
    *digest, docs, kinds = arrays(sketches, *DIGEST, "doc", "kind")
    comparable = kinds <= Kind.SHORT
    return table(digest=digest[0][comparable], check=digest[1][comparable], value=docs[comparable])


def _copies(settled: int, task: Task, sketches: pa.Table, shared: pa.Table) -> pa.Table:
    own = _digests(task, sketches)
    (docs,), leaders = arrays(own, "value"), smallest_of(own, shared, DIGEST)
    later = (docs != leaders) & (docs >= settled)
    return table(doc=docs[later], leader=leaders[later])


def with_copies(found: Step, reason: Reason, copies: Blocks, sketches: Stored) -> Step:
    """Verdicts on the copies, and on the rows of `doc`, `of` and `similarity` found at home."""
    run = found.run
    # A copy whose leader was itself removed is a duplicate of what the leader duplicates.
    fates = look_up(run.step(_leaders, copies), "leaders' verdicts", found, sketches.router("doc"))
    return run.step(partial(_merge, found.work, reason), copies, fates, *found.inputs)


def _leaders(_: Task, copies: pa.Table) -> pa.Table:
    return table(doc=copies["leader"])


def _merge(
    work: Work, reason: Reason, task: Task, copies: pa.Table, fates: pa.Table, *inputs: pa.Table
) -> pa.Table:
    (found,) = tables_of(work(task, *inputs))
    docs, leaders = arrays(copies, "doc", "leader")
    removed, of, similarity = arrays(fates, "doc", "of", "similarity")
    survivors = mapped(leaders, removed, of, leaders)
    reasons = np.where(survivors == leaders, Reason.EXACT, reason)
    return pa.concat_tables(
        [
            verdicts(array(found, "doc"), array(found, "of"), array(found, "similarity"), reason),
            verdicts(docs, survivors, mapped(leaders, removed, similarity, 1.0), reasons),
        ]
    )
