"""From bucket memberships to components of candidates, and which of those are too large."""

from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from minespark.graph.components import connected_components
from minespark.runtime.arrays import arrays, table
from minespark.runtime.blocks import Blocks
from minespark.runtime.keyed import shared_keys
from minespark.runtime.keys import KeyIndex, encode, find, mapped
from minespark.runtime.routing import ByColumn, ByKey
from minespark.runtime.stages import Step
from minespark.runtime.task import Task, Work, tables_of

BINS_PER_DOUBLING = 8
SHRINK = 8  # a cut leaves this fraction of a component, which then often falls apart by itself


class Candidates(NamedTuple):
    """Both lie beside the items: buckets with several members, and those members' components."""

    buckets: Blocks  # key, value (the first member), count
    components: Blocks  # node, component (its first item)


def link_candidates(memberships: Step, items: int, count: int, homes: ByColumn) -> Candidates:
    """Join items that share a bucket, transitively.

    `memberships` yields about `count` rows of bucket `key` and item `value`, from the partitions
    where `homes` places the items.

    Cost: each member is linked to its bucket's first alone, so links are linear in a bucket's size.
    """
    buckets = shared_keys(memberships, "buckets", count)
    links = memberships.run.step(partial(_links, memberships.work), *memberships.inputs, buckets)
    return Candidates(buckets, connected_components(links, items, homes))


def _links(work: Work, task: Task, *inputs: pa.Table) -> pa.Table:
    keys, firsts = arrays(inputs[-1], "key", "value")
    index, links = KeyIndex(keys), []
    for memberships in tables_of(work(task, *inputs[:-1])):
        own_keys, items = arrays(memberships, "key", "value")
        at = index.find(own_keys)
        shared = np.flatnonzero(at >= 0)
        src, dst = items[shared], firsts[at[shared]]
        links.append(table(src=src[src != dst], dst=dst[src != dst]))
    return pa.concat_tables(links)


class Prefixes(NamedTuple):
    """The oversized components, and how far into each to go."""

    components: np.ndarray
    last_bins: np.ndarray

    def oversized(self, components: np.ndarray) -> np.ndarray:
        return find(self.components, components) >= 0

    def beyond(self, items: np.ndarray, components: np.ndarray) -> np.ndarray:
        last = mapped(components, self.components, self.last_bins, np.iinfo(np.int64).max)
        return np.asarray(_bins(items, components) > last)


NO_PREFIXES = Prefixes(np.empty(0, np.int64), np.empty(0, np.int64))


def _bins(items: np.ndarray, components: np.ndarray) -> np.ndarray:
    """Distance from the component's first item on a log scale: a few hundred bins for any size."""
    return np.asarray(np.log2(items - components + 1) * BINS_PER_DOUBLING).astype(np.int64)


def cut_oversized(members: Step, count: int, limit: int) -> Prefixes:
    """Find the components that weigh more than `limit`, and a lighter prefix of each.

    `members` yields about `count` rows of `node`, `component` and `weight`.

    Cost: one shuffle of histograms. The driver holds one row for each oversized component.
    """
    run = members.run
    router = ByKey("component", run.partitions(count * 24))
    histograms = members.then(_histogram).exchange("weigh components", router)
    notes = run.step(partial(_cuts, limit), histograms).notes("find oversized components")
    return Prefixes(
        *np.array([cut for note in notes for cut in note.items()], np.int64).reshape(-1, 2).T
    )


def _histogram(members: pa.Table) -> pa.Table:
    items, components, weights = arrays(members, "node", "component", "weight")
    bins = _bins(items, components)
    codes, firsts = encode(components, bins)
    return table(component=components[firsts], bin=bins[firsts], weight=np.bincount(codes, weights))


def _cuts(limit: int, task: Task, histograms: pa.Table) -> None:
    components, bins, weights = arrays(histograms, "component", "bin", "weight")
    codes, firsts = encode(components)
    for code in np.flatnonzero(np.bincount(codes, weights) > limit):
        up_to = np.cumsum(np.bincount(bins[codes == code], weights[codes == code]))
        fitting = np.searchsorted(up_to, max(limit, up_to[-1] / SHRINK), "right")
        task.notes[components[firsts[code]]] = max(0, fitting - 1)  # bin 0 is the first item alone
