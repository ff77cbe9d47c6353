"""Nearest neighbours: index each shard, tune on a sample, ask every shard, and merge."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np
import pyarrow as pa

from minespark.runtime.arrays import array, arrays, matrix_column, table, whole
from minespark.runtime.blocks import Each
from minespark.runtime.columns import Column
from minespark.runtime.options import require
from minespark.runtime.stages import Step
from minespark.runtime.task import Task
from minespark.similarity.items import ITEM, Items, ItemsJob, Picked, Side
from minespark.similarity.neighbors.building import PROBES, SHARD_TASKS, build, shard_count, tune
from minespark.similarity.neighbors.filters import Condition, allowed
from minespark.similarity.neighbors.index import Card, Files, Index
from minespark.similarity.neighbors.options import NeighborsOptions
from minespark.similarity.neighbors.shard import faiss
from minespark.similarity.shapes import vector_shape
from minespark.vectors.cells import matrix_of
from minespark.vectors.job import Record

USUAL_K, RESULTS_AT_ONCE, RESULT_BYTES = 10, 1 << 20, 48
# In nanoseconds for each value of a vector: an exact pair, an indexed row, and an index's query.
PAIR, BUILD, QUERY = 0.05, 150, 3000


def neighbors(job: ItemsJob, saved: Index | None = None) -> Record:
    """The job's parts are the base (or the saved index's files), and any queries."""
    options: NeighborsOptions = job.options
    run, drafts, own = job.run, job.target.output.drafts, len(job.parts) == 1
    metric = saved.card.metric if saved else options.metric or "euclidean"
    require(options.metric in (None, metric), f"The index was built for {metric}.")
    items, columns = _load(job, saved, metric == "cosine")
    if saved:
        card, shards = saved.card, saved.files
        require(options.method in ("auto", "exact", card.method), f"The index is {card.method}.")
    else:
        width = items.rows.schema.field("features").type.list_size
        card = Card(metric, _method(options, items), width, columns)
        rows = items.of(0, shard_count(run, items.sides[0].size, items.nbytes(0)))
        shards = build(run, rows, partial(_named, items.sides[0]), card, drafts, options.seed)
    saves = options.save_index and not saved

    effort, recall, k = 0, 1.0, options.k or USUAL_K
    indexed = options.method != "exact" and any(files.faiss for files in shards)
    if indexed and len(probes := items.samples(PROBES, options.seed)[-1]):
        tuned = partial(tune, run, card, shards, probes, k + own, options.recall, own)
        effort, recall = tuned(options.conditions)
        plain = tuned() if saves and options.where else (effort, recall)
        card = replace(card, k=k, effort=plain[0], recall=plain[1])

    size, tables, found = sum(files.size for files in shards), {}, 0
    findings = [f"The base has {size:,} rows, in {len(shards):,} shard{'s' * (len(shards) > 1)}."]
    if options.k:
        tables["neighbors"], notes = job.write(
            _search(items, card, shards, options, effort, own), "merge"
        )
        found = sum(note["found"] for note in notes)
        how = (
            f"by {card.method}, with a recall of {recall:.1%} on a sample" if effort else "exactly"
        )
        findings.append(f"Found {found:,} neighbours {how}.")
    metrics = {"method": card.method if effort else "exact", "recall": recall, "effort": effort}
    files = card.drafts(shards, drafts) if saves else None
    return job.finish(
        tables, metrics, {"findings": findings}, files, neighbors=found, shards=len(shards)
    )


def _named(side: Side, rows: pa.Table) -> pa.Table:
    return rows.drop_columns(["key", "id", ITEM]).append_column("id", side.names(rows["id"]))


def _load(job: ItemsJob, saved: Index | None, directed: bool) -> tuple[Items, list[str]]:
    """The base unless it is saved, and then the queries. Also the base's named columns."""
    options: NeighborsOptions = job.options
    shapes, usual = [], tuple(saved.card.columns) if saved else ()
    if not saved:
        base = vector_shape(job.parts[0], options, directed)
        filters = {f".{name.casefold()}": Column(name, "--where") for name in options.filters}
        shapes.append(base._replace(columns={**base.columns, **filters}))
        usual = base.names
    if len(job.parts) > 1:
        shapes.append(vector_shape(job.parts[1], options, directed, usual, lenient=True))
    require(shapes, "To search a saved index, pass --queries.")
    width = saved.card.width if saved else shapes[0].width
    require(
        shapes[-1].width == width,
        f"The queries are {shapes[-1].description}, and the base's have {width:,}.",
    )
    return job.load(shapes), list(usual)


def _method(options: NeighborsOptions, items: Items) -> str:
    rows, queries = (side.size for side in (items.sides[0], items.sides[-1]))
    cheap = options.k and rows * queries * PAIR <= rows * BUILD + queries * QUERY
    exact = options.method == "auto" and (cheap or options.recall == 1)
    method = "exact" if exact else options.method.replace("auto", "ivfpq")
    if method != "exact":
        faiss()
    return method


def _search(
    items: Items, card: Card, shards: list[Files], options: NeighborsOptions, effort: int, own: bool
) -> Step:
    """Cost: each shard reads all queries, and k results for each query and shard are shuffled."""
    run, side, count = items.run, items.sides[-1], options.k + own
    fitting = math.ceil(items.nbytes(-1) / run.task_bytes / SHARD_TASKS)
    groups = items.of(-1, max(fitting, run.cores // len(shards)))
    homes = items.of(-1, run.partitions(side.size * len(shards) * count * RESULT_BYTES)).select(
        "id"
    )
    firsts = np.cumsum([0, *(files.size for files in shards)]).tolist()
    picks, asked = zip(
        *product(range(groups.partitions), zip(shards, firsts, strict=False)), strict=True
    )
    work = partial(_ask, card, count, effort, options.conditions)
    answers = run.step(work, Picked(groups.select("features"), picks), Each(asked)).exchange(
        "search", homes.router(ITEM)
    )
    return run.step(partial(_merge, side, options.k, own), homes, answers)


def _ask(
    card: Card,
    count: int,
    effort: int,
    conditions: list[Condition],
    _: Task,
    queries: pa.Table,
    asked: tuple[Files, int],
) -> Iterator[pa.Table]:
    shard, step = card.shard(asked[0]), max(1, RESULTS_AT_ONCE // count)
    mask, ids = allowed(shard.rows, conditions), whole(shard.rows["id"])
    for start in range(0, max(1, len(queries)), step):
        some = queries[start : start + step]
        found = shard.search(matrix_of(some["features"], card.width), count, effort, mask)
        names = ids.take(pa.array(found.places.ravel(), mask=found.places.ravel() < 0))
        yield table(
            item=some[ITEM],
            distances=matrix_column(found.distances),
            numbers=matrix_column(found.places + asked[1]),
            ids=pa.FixedSizeListArray.from_arrays(names, count),
        )


def _merge(
    side: Side, k: int, own: bool, task: Task, queries: pa.Table, answers: pa.Table
) -> pa.Table:
    """Every query has one answer from each shard, and shards answer in order."""
    answers = answers.combine_chunks().take(np.argsort(array(answers, ITEM), kind="stable"))
    shape = len(queries), -1 if len(queries) else 0
    distances, numbers = (part.reshape(shape) for part in arrays(answers, "distances", "numbers"))
    if own:
        distances = np.where(numbers == array(queries, ITEM)[:, None], np.inf, distances)
    order = np.argsort(distances, axis=1, kind="stable")[:, :k]
    rows, ranks = np.nonzero(np.isfinite(np.take_along_axis(distances, order, 1)))
    places = rows * distances.shape[1] + order[rows, ranks]
    task.notes["found"] = len(places)
    return table(
        query=side.names(queries["id"]).take(rows),
        neighbor=whole(answers["ids"]).flatten().take(places),
        distance=distances.ravel()[places],
        rank=(ranks + 1).astype(np.int32),
    )
