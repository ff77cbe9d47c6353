"""Influence under independent cascades: coverage of reverse-reachable sets, sampled in parallel.

Half of the sets choose the nodes, and the other half measures them without bias. The sample grows
until that measure is within epsilon, and within epsilon of what the first half promised.
"""

import math
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from minespark.graph.inputs import edge_columns
from minespark.runtime.arrays import array, bundle, list_items, table, unbundle, whole
from minespark.runtime.blocks import Each
from minespark.runtime.checkpoints import Reached
from minespark.runtime.columns import Column
from minespark.runtime.dictionaries import in_order
from minespark.runtime.keys import order_by_code
from minespark.runtime.loading import read_checked
from minespark.runtime.options import require
from minespark.runtime.stored import Everywhere, Stored
from minespark.runtime.task import Task
from minespark.runtime.values import (
    Faults,
    faults_at,
    id_values,
    ids_like,
    joined_ids,
    weight_values,
)
from minespark.selection.picking.cascades import InEdges
from minespark.selection.picking.greedy import headroom, maximise, replay
from minespark.selection.picking.objectives import Coverage
from minespark.selection.picking.outcome import Outcome, limits_of, publish
from minespark.selection.picking.problems import MOST_TASKS
from minespark.similarity.items import ItemsJob
from minespark.vectors.job import Record

FIRST_SETS, MOST_GROWTH = 256, 32
ENTRY_BYTES = 16  # on the driver, for each node of each set
DEVIATIONS = 2  # that epsilon must cover


def influence(job: ItemsJob) -> Record:
    """It resumes from the checkpoints "edges" and "graph".

    Cost: one pass. One task sorts the edges, and every task maps them. The driver holds the sets.
    """
    run, options = job.run, job.options
    columns = dict(edge_columns(options))
    if name := options.probability_column:
        columns["chance"] = Column(str(name), "--probability-column", values=_chance_values)
    edges = read_checked(job, "edges", job.parts[0], columns, 2 * MOST_TASKS)
    require(edges.rows, "The graph has no edges.")

    def build() -> Reached:
        built = run.step(partial(_graph, options.undirected, options.probability), edges.split(1))
        return [built.save("sort edges")], {}

    (graph,), _ = job.checkpoints.reach("graph", build)
    ids = whole(graph.collect()["ids"]).flatten()
    costs, limits = _costs(job, ids), limits_of(options)
    batches, done, wanted = list[pa.Table](), 0, FIRST_SETS
    while True:
        batches.append(_sampled(job, graph, done, wanted))
        sets, done = pa.concat_tables(batches)["nodes"], wanted
        with job.locally("pick", done, min(limits.k, len(ids))):
            choosing, measuring = _halves(sets, len(ids))
            picks = maximise(choosing, limits, costs, options.sampling, options.seed)
            gains = replay(measuring, picks.order).gains
        error = DEVIATIONS / math.sqrt(max(1, gains.sum())) * math.sqrt(1 - 2 * gains.sum() / done)
        error = max(error, 1 - gains.sum() / max(1, picks.value)) if len(gains) else 0
        room = MOST_TASKS * run.task_bytes / ENTRY_BYTES / (sets.nbytes / 4)
        growth = min(max(2, (error / options.epsilon) ** 2), MOST_GROWTH, room)
        if (error <= options.epsilon and done > FIRST_SETS) or growth < 1.5:
            break
        wanted = int(done * growth) // 2 * 2

    replay(choosing, picks.order)
    bound = picks.value + headroom(choosing.gains(np.arange(len(ids))), costs, limits)
    each = 2 * len(ids) / done  # the nodes that a set stands for
    metrics = {"sets": done, "error": error, "bound_is_estimated": True}
    paid = costs[picks.order] if options.costs else None
    outcome = Outcome(
        ids.take(picks.order), gains * each, paid, max(0, bound - gains.sum()) * each, metrics
    )
    job.counts |= {"rows": edges.rows, "nodes": len(ids), "empty": 0}
    return job.finish(*publish(job, outcome))


def _chance_values(values: pa.Array, typed: bool) -> tuple[pa.Array, Faults]:
    chances, faults = weight_values(values, typed)
    return chances, faults_at(chances.to_numpy(False) > 1, "is above 1, so no probability") | faults


def _graph(undirected: bool, chance: float | None, _: Task, edges: pa.Table) -> pa.Table:
    numbers, ids = in_order(joined_ids([*edges["src"].chunks, *edges["dst"].chunks]))
    src, dst = np.split(numbers, 2)
    chances: Any = array(edges, "chance") if "chance" in edges.column_names else chance
    if undirected:
        src, dst = numbers, np.append(dst, src)
        chances = np.tile(chances, 2) if np.ndim(chances) else chances
    graph = bundle(InEdges.of(src, dst, len(ids), chances)._asdict())
    return graph.append_column("ids", pa.LargeListArray.from_arrays([0, len(ids)], ids))


def _costs(job: ItemsJob, ids: pa.Array) -> np.ndarray:
    if not job.options.costs:
        return np.ones(len(ids))
    columns = {
        "id": Column("id", "its header", leading=True, values=id_values),
        "cost": Column("cost", "its header", leading=True, values=weight_values),
    }
    rows = read_checked(job, "costs", job.parts[1], columns, MOST_TASKS).collect()
    named = ids_like(whole(rows["id"]), ids.type)
    require(len(named.drop_null().unique()) == len(named.drop_null()), "A node has several costs.")
    found = rows["cost"].take(pc.index_in(ids, named))
    require(found.null_count < len(ids), "None of the nodes that have a cost is in the graph.")
    return np.asarray(found.fill_null(np.inf))


def _sampled(job: ItemsJob, graph: Stored, start: int, end: int) -> pa.Table:
    tasks = min(job.run.cores, (end - start) // FIRST_SETS + 1)
    spans = Each(
        [range(*span) for span in pairwise(np.linspace(start, end, tasks + 1).astype(int))]
    )
    shared = Everywhere(graph.select(*InEdges._fields), tasks)
    return (
        job.run.step(partial(_sample, job.options.seed), spans, shared)
        .save("sample cascades")
        .collect()
    )


def _sample(seed: int, _: Task, numbers: range, graph: pa.Table) -> pa.Table:
    nodes, offsets = InEdges(**unbundle(graph)).reverse_sets(seed, numbers.start, len(numbers))
    return table(nodes=pa.LargeListArray.from_arrays(offsets, nodes))


def _halves(sets: pa.ChunkedArray, nodes: int) -> list[Coverage]:
    """The even sets and the odd ones, each as the sets that every node is in."""
    members, owners = list_items(sets)
    halves = []
    for parity in (0, 1):
        own = owners % 2 == parity
        order, offsets = order_by_code(members[own].astype(np.int64), nodes)
        halves.append(Coverage(owners[own][order] // 2, offsets, np.ones(len(sets) // 2)))
    return halves
