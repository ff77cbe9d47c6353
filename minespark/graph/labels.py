"""The plan of the `components` job: weak components, each named by its smallest id."""

from functools import partial

import numpy as np
import pyarrow as pa

from minespark.graph.components import connected_components
from minespark.graph.job import Findings, GraphJob
from minespark.graph.leaders import leaders_of, overall
from minespark.graph.numbering import Numbers, number_nodes, with_columns
from minespark.graph.union_find import smallest_linked
from minespark.runtime.arrays import array, arrays, table, whole
from minespark.runtime.keyed import look_up
from minespark.runtime.keys import find
from minespark.runtime.task import Task


def label_components(job: GraphJob) -> Findings:
    """Numbers are in the order of the ids, so the smallest number has the smallest id.

    Cost: one pass. A spanning forest of each chunk is shuffled, and never the edges.
    """
    run, chunks = job.run, job.read(both_ways=False)
    graph = number_nodes(run, chunks, both_ways=False, by_degree=False)
    numbers, nodes, router = graph.numbers, graph.nodes, graph.numbers.router("component")
    forest = run.step(partial(_forest, numbers), chunks.edges, graph.answers)
    linked = connected_components(forest, chunks.ids.rows, router, job.options.seed)

    labels = run.step(partial(_labels, numbers), linked).keep("label nodes")
    sizes = run.step(_sizes, labels).exchange("count members", router)
    named = run.step(partial(_named, numbers), sizes, nodes.select("id"))
    names = look_up(run.step(_sizes, labels), "names", named, router)
    drafts, _ = job.write(run.step(_rows, nodes, labels, names), "write components")
    counts = {"nodes": nodes.rows, "components": sum(note["count"] for note in names.notes)}
    largest = overall(note["largest"] for note in names.notes)
    return Findings(drafts, counts, report={"leaders": {"Largest components": largest}})


def _forest(numbers: Numbers, _: Task, edges: pa.Table, answers: pa.Table) -> pa.Table:
    nodes = numbers.of_codes(answers).astype(np.int64)
    src, dst = arrays(edges, "src", "dst")
    roots = nodes[smallest_linked(src, dst, nodes)]
    return table(src=nodes[nodes != roots], dst=roots[nodes != roots])


def _labels(numbers: Numbers, task: Task, linked: pa.Table) -> pa.Table:
    start = numbers.starts[task.index]
    labels = start + np.arange(numbers.sizes[task.index])
    labels[array(linked, "node") - start] = array(linked, "component")
    return table(component=labels)


def _sizes(_: Task, labels: pa.Table) -> pa.Table:
    components, sizes = np.unique(array(labels, "component"), return_counts=True)
    return table(component=components, size=sizes)


def _named(numbers: Numbers, task: Task, parts: pa.Table, nodes: pa.Table) -> pa.Table:
    start, (components, sizes) = numbers.starts[task.index], arrays(parts, "component", "size")
    sizes = np.bincount(components - start, sizes).astype(np.int64)
    firsts = np.flatnonzero(sizes)
    ids = nodes["id"].take(firsts)
    task.notes.update(count=len(firsts), largest=leaders_of(ids, sizes[firsts]))
    return table(component=start + firsts, id=ids)


def _rows(_: Task, nodes: pa.Table, labels: pa.Table, names: pa.Table) -> pa.Table:
    at = find(array(names, "component"), array(labels, "component"))
    return with_columns(nodes, component=whole(names["id"]).take(at))
