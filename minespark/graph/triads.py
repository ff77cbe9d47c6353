"""The plan of the `triangles` job, by partition (Suri and Vassilvitskii, 2011).

Nodes get one of c colours, and there is a reducer for each choice of three, with repeats. An edge
goes to the c reducers that have its ends' colours, so a triangle's edges meet in just one.
"""

import math
from collections.abc import Iterator
from functools import partial
from itertools import combinations_with_replacement, count, permutations

import numpy as np
import pyarrow as pa

from minespark.graph.job import Findings, GraphJob
from minespark.graph.leaders import leaders_of, overall
from minespark.graph.numbering import WORKING_TASKS, Numbers, number_nodes, with_columns
from minespark.graph.sparse import NO_WEIGHTS, deal, looked_up
from minespark.graph.wedges import local_triangles
from minespark.runtime.arrays import array, arrays, table
from minespark.runtime.routing import AsDealt, dealt
from minespark.runtime.stages import Run
from minespark.runtime.task import Task

EDGE_BYTES = 48  # a reducer's memory


def count_triangles(job: GraphJob) -> Findings:
    """Direction, loops and repeats are ignored. Cost: one pass, and c copies of each edge sent."""
    run, chunks = job.run, job.read(both_ways=True)
    graph = number_nodes(run, chunks, both_ways=False)
    numbers, colours = graph.numbers, _colours(run, chunks.edges.rows)
    triples = list(combinations_with_replacement(range(colours), 3))

    copies = run.step(partial(_copies, numbers, colours), chunks.edges, graph.answers)
    edges = copies.exchange("replicate edges", AsDealt(len(triples)))
    counted = run.step(partial(_count, numbers.span, triples), edges)
    counts = counted.exchange("count triangles", numbers.router("node"))
    drafts, notes = job.write(
        run.step(partial(_rows, numbers), graph.nodes, counts), "write counts"
    )
    totals = {"nodes": graph.nodes.rows, "triangles": sum(note["corners"] for note in notes) // 3}
    leaders = {"Triangles": overall(note["leaders"] for note in notes)}
    return Findings(drafts, totals, {"colours": colours}, {"leaders": leaders})


def _colours(run: Run, edges: int) -> int:
    """The fewest that fill the cores, and with which the largest reducer fits a task."""
    tasks = min(run.cores, run.partitions(edges * EDGE_BYTES))
    budget = WORKING_TASKS * run.task_bytes / EDGE_BYTES
    return next(
        colours
        for colours in count(1)
        if math.comb(colours + 2, 3) >= tasks and edges * _largest_share(colours) <= budget
    )


def _largest_share(colours: int) -> float:
    return (1, 3, 6)[min(colours, 3) - 1] / colours**2


def _copies(
    numbers: Numbers, colours: int, _: Task, edges: pa.Table, answers: pa.Table
) -> Iterator[pa.Table]:
    reducers = np.empty((colours,) * 3, np.uint32)
    for reducer, triple in enumerate(combinations_with_replacement(range(colours), 3)):
        for order in permutations(triple):
            reducers[order] = reducer
    a, b = numbers.ends(edges, answers)
    a, b = a[a != b], b[a != b]
    pairs = a % colours * colours + b % colours
    for third in reducers:
        keys = looked_up(third.ravel(), pairs)
        offsets, *ends, _weights = deal(keys, 0, int(reducers.max()) + 1, a, b, NO_WEIGHTS)
        yield dealt(offsets, a=ends[0], b=ends[1])


def _count(span: int, triples: list[tuple[int, int, int]], task: Task, edges: pa.Table) -> pa.Table:
    colours, colour_sum = triples[-1][0] + 1, sum(triples[task.index])
    a, b = arrays(edges, "a", "b")
    nodes, counts = local_triangles(a, b, span, colours, colour_sum)
    return table(node=nodes[counts > 0], count=counts[counts > 0])


def _rows(numbers: Numbers, task: Task, nodes: pa.Table, parts: pa.Table) -> pa.Table:
    counts = np.zeros(len(nodes), np.int64)
    np.add.at(counts, array(parts, "node") - numbers.starts[task.index], array(parts, "count"))
    task.notes.update(corners=int(counts.sum()), leaders=leaders_of(nodes["id"], counts))
    return with_columns(nodes, count=counts)
