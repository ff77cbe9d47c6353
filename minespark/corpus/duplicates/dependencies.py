"""The rows of a dedup index that other batches rely on.

A batch that removed a duplicate of an indexed row has that text in no output of its own. So the
indexed row must not vanish when its batch is replaced. Rows are identified by their digests.
"""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from minespark.corpus.duplicates.batches import Batch, Shard
from minespark.corpus.duplicates.index import SHARDS
from minespark.errors import MinesparkError
from minespark.runtime.arrays import array, arrays, table
from minespark.runtime.blocks import Each
from minespark.runtime.keyed import WORKING_BYTES
from minespark.runtime.places import Place
from minespark.runtime.routing import ByKey
from minespark.runtime.stages import Run
from minespark.runtime.stored import read_chunk
from minespark.runtime.task import Task

REPLACED, REPLACEMENT = -1, -2  # the origin of a digest. A dependency's is its batch's position.
MAX_LISTED_ID_COUNT = 10

ShardOrigin = tuple[Place, Shard, int]


def check_dependents(
    run: Run, directory: Place, replaced: Sequence[Batch], batch: Batch, remaining: Sequence[Batch]
) -> None:
    """Raise MinesparkError if `remaining` batches need a row of `replaced` that `batch` lacks.

    Cost: a shuffle of the digests of `replaced`, of `batch` and of all dependencies.
    """
    origins = [(shard, REPLACED) for old in replaced for shard in old.shards]
    if not origins or all(other.dependencies == [] for other in remaining):
        return
    origins += [(shard, REPLACEMENT) for shard in batch.shards]
    origins += [(s, i) for i, other in enumerate(remaining) for s in other.dependencies or ()]
    shards = [(directory / SHARDS / shard.name, shard, origin) for shard, origin in origins]
    task_count = run.partitions(WORKING_BYTES * sum(shard.rows for shard, _ in origins))
    groups = [shards[start::task_count] for start in range(min(task_count, len(shards)))]
    digests = run.step(_read_digests, Each(groups))
    partitioned = digests.exchange("shuffle digests", ByKey("digest", task_count))
    results = run.step(_find_vanishing_rows, partitioned).notes("check dependent batches")

    counts = sum((result["counts"] for result in results), Counter[int]())
    causes = []
    for position, other in enumerate(remaining):
        # Without a record of its dependencies, a batch may need any row of the batches before it.
        origin = REPLACED if other.dependencies is None else position
        if counts[origin]:
            ids = sorted(id for result in results for id in result["ids"].get(origin, ()))
            name = "this run" if other.content == batch.content else other.label
            verb = "may have removed" if other.dependencies is None else "removed"
            listed = ", ".join(ids[:MAX_LISTED_ID_COUNT]) + ", ..." * (
                len(ids) > MAX_LISTED_ID_COUNT
            )
            causes.append(f"{name} {verb} duplicates of {counts[origin]:,} of them (ids {listed})")
    if causes:
        raise MinesparkError(
            f"Replacing {replaced[0].label} would drop rows from the index {directory}, and "
            f"{'; '.join(causes)}. No output would hold those texts. Nothing was changed. Keep "
            "those rows in the input as they were, or rerun the batches in order with a new index."
        )


def _read_digests(_: Task, shards: list[ShardOrigin]) -> Iterator[pa.Table]:
    for path, shard, origin in shards:
        rows = read_chunk(path, shard.rows, ["digest", "id"] if origin == REPLACED else ["digest"])
        ids = rows["id"] if origin == REPLACED else pa.nulls(len(rows))
        ids = ids if ids.type == pa.large_binary() else ids.cast(pa.large_string())
        origins = np.full(len(rows), origin)
        yield table(digest=rows["digest"], origin=origins, id=ids.cast(pa.large_binary()))


def _find_vanishing_rows(task: Task, rows: pa.Table) -> None:
    """Count, for each origin, the vanishing rows that it lists, and note some of their ids."""
    digests, origins = arrays(rows, "digest", "origin")
    is_vanishing = (origins == REPLACED) & ~np.isin(digests, digests[origins == REPLACEMENT])
    vanishing = rows.filter(is_vanishing)
    task.notes.update(counts=Counter(), ids={})
    for origin in np.unique(origins[np.isin(digests, digests[is_vanishing])]).tolist():
        needed = vanishing.filter(np.isin(array(vanishing, "digest"), digests[origins == origin]))
        task.notes["counts"][origin] = len(needed)
        ids = needed["id"][: MAX_LISTED_ID_COUNT + 1].to_pylist()
        task.notes["ids"][origin] = [repr((id or b"").decode(errors="replace")[:80]) for id in ids]
