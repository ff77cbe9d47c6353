"""Connected components by randomised contraction (Bögeholz, Brand and Todor, 2020).

Each task merges what its own edges connect, and every node joins the first, in a random order, of
the nodes that any task merged it with. That shrinks the graph by a constant factor whatever its
shape, a path included. Once the edges fit one task it finishes them, and labels flow back down.
"""

from functools import partial

import numpy as np
import pyarrow as pa

from minespark.graph.union_find import local_components
from minespark.runtime.arrays import array, arrays, table
from minespark.runtime.blocks import Blocks
from minespark.runtime.keyed import look_up, shared_keys
from minespark.runtime.keys import encode, mapped
from minespark.runtime.routing import ByColumn, ByKey
from minespark.runtime.stages import Run, Step
from minespark.runtime.task import Task, unchanged

EDGE_BYTES = 16


def connected_components(edges: Step, count: int, router: ByColumn, seed: int = 1) -> Blocks:
    """Label every node with the smallest id in its component.

    `edges` yields about `count` rows of 64-bit `src` and `dst`. The result has one row of `node`
    and `component` for each node, placed by `router` on the node.

    Cost: two shuffles if a spanning forest fits one task, else six for each level of contraction.
    The driver holds no edges or nodes.
    """
    run, router = edges.run, router.on("node")
    with run.scope() as spared:
        forest = _spread(edges, count)
        labels = _labels(run, forest, np.random.default_rng(seed))
        if forest.partitions > 1:
            labels = _by_smallest(labels, 2 * forest.rows)
        spared.append(result := labels.exchange("label components", router))
    return result


def _spread(edges: Step, count: int) -> Blocks:
    """Place a spanning forest of each table's edges: in one partition, as soon as they fit."""
    run = edges.run
    size = count * EDGE_BYTES
    router = ByKey("src", 1 if size <= run.task_bytes else run.partitions(size))
    forest = edges.then(_forest).exchange("link nodes", router)
    if forest.partitions > 1 and forest.rows * EDGE_BYTES <= run.task_bytes:
        return _spread(run.step(unchanged, forest), forest.rows)
    return forest


def _labels(run: Run, edges: Blocks, rng: np.random.Generator) -> Step:
    """A step that gives each node of a partition's edges a label that its component shares."""
    if edges.partitions == 1:
        return run.step(_finish, edges)
    # Multiplying by an odd number permutes the 64-bit ids, and can be undone.
    order = int(rng.integers(2**63)) * 2 + 1
    firsts = shared_keys(run.step(partial(_local_firsts, order), edges), "nodes", 2 * edges.rows)
    merged = run.step(partial(_merge, order), edges, firsts).cache("contract nodes")
    smaller = _spread(run.step(_contracted_edges, merged), edges.rows)

    router = ByKey("node", run.partitions(2 * smaller.rows * EDGE_BYTES))
    above = _labels(run, smaller, rng).exchange("label contracted nodes", router)
    wanted = run.step(_merged_nodes, merged)
    found = look_up(wanted, "labels", run.step(_distinct_nodes, above), router)
    return run.step(_expand, merged, found)


def _by_smallest(labels: Step, count: int) -> Step:
    """One row for each node, labelled with the smallest node that had the same label."""
    run = labels.run
    placed = labels.exchange("gather labels", ByKey("node", run.partitions(count * EDGE_BYTES)))
    smallest = shared_keys(run.step(_label_pairs, placed), "labels", placed.rows)
    return run.step(_rename, placed, smallest)


def _forest(edges: pa.Table) -> pa.Table:
    src, dst = arrays(edges, "src", "dst")
    nodes, roots = local_components(src, dst)
    # A node with only a loop must keep it, or it would drop out of the result.
    loops = src[src == dst]
    linked = nodes != roots
    loops = loops[encode(loops)[1]]
    return table(src=np.append(nodes[linked], loops), dst=np.append(roots[linked], loops))


def _finish(_: Task, edges: pa.Table) -> pa.Table:
    nodes, roots = local_components(*arrays(edges, "src", "dst"))
    return table(node=nodes, component=roots)


def _permuted(ids: np.ndarray, factor: int) -> np.ndarray:
    return (ids.view(np.uint64) * np.uint64(factor)).view(np.int64)


def _local_firsts(order: int, _: Task, edges: pa.Table) -> pa.Table:
    src, dst = (_permuted(ids, order) for ids in arrays(edges, "src", "dst"))
    nodes, roots = local_components(src, dst)
    return table(key=nodes, value=roots)


def _merge(order: int, task: Task, edges: pa.Table, firsts: pa.Table) -> pa.Table:
    """Each node, the node that it merges into, and the one that its local root merges into."""
    nodes, roots = arrays(_local_firsts(order, task, edges), "key", "value")
    known, first = arrays(firsts, "key", "value")
    columns = nodes, mapped(nodes, known, first, roots), mapped(roots, known, first, roots)
    node, src, dst = (_permuted(ids, pow(order, -1, 2**64)) for ids in columns)
    return table(node=node, src=src, dst=dst)


def _contracted_edges(_: Task, merged: pa.Table) -> pa.Table:
    src, dst = arrays(merged, "src", "dst")
    return table(src=src[src != dst], dst=dst[src != dst])


def _merged_nodes(_: Task, merged: pa.Table) -> pa.Table:
    return table(node=merged["src"])


def _distinct_nodes(_: Task, labels: pa.Table) -> pa.Table:
    return labels.take(encode(array(labels, "node"))[1])


def _expand(_: Task, merged: pa.Table, found: pa.Table) -> pa.Table:
    into = array(merged, "src")
    nodes, labels = arrays(found, "node", "component")
    return table(node=merged["node"], component=mapped(into, nodes, labels, into))


def _label_pairs(_: Task, labels: pa.Table) -> pa.Table:
    return table(key=labels["component"], value=labels["node"])


def _rename(task: Task, labels: pa.Table, smallest: pa.Table) -> pa.Table:
    nodes, old = arrays(_distinct_nodes(task, labels), "node", "component")
    known, new = arrays(smallest, "key", "value")
    return table(node=nodes, component=mapped(old, known, new, nodes))
