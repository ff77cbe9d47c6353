"""Cutting the nodes into ranges of ids with equal work, from a sample.

Ranges, and not hashes, keep together what the ids say belongs together, such as a site's pages.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from minespark.runtime.arrays import array, table, whole
from minespark.runtime.routing import Router

SAMPLED = 1024  # edges, and ids, from each chunk
# A task's memory for each link, and for each id of a chunk, at the stage that needs most.
LINK_BYTES, ID_BYTES = 24, 128
HUB_SHARE = 1 / 4  # of a stripe's links


def sample_of(ids: pa.Array, src: np.ndarray, dst: np.ndarray) -> pa.Table:
    """Rows that each stand for so many `links`, or for so many `ids` like their `dst`."""
    rng = np.random.default_rng(len(src))
    edges, nodes = (rng.choice(n, min(n, SAMPLED), replace=False) for n in (len(src), len(ids)))
    shares = np.repeat(np.eye(2), [len(edges), len(nodes)], axis=0)
    return table(
        src=ids.take(np.append(src[edges], nodes)),
        dst=ids.take(np.append(dst[edges], nodes)),
        links=shares[:, 0] * len(src) / max(1, len(edges)),
        ids=shares[:, 1] * len(ids) / max(1, len(nodes)),
    )


@dataclass(frozen=True)
class Ranges(Router):
    """Routes rows by `id`. A hub has so many in-links that they are spread over all ranges."""

    partitions: int
    splitters: pa.Array  # the first id of each range but the first
    hubs: pa.Array

    def route(self, rows: pa.Table) -> np.ndarray:
        """A binary search for all rows at once."""
        ids, passed = whole(rows["id"]), np.zeros(len(rows), np.int64)
        for bit in reversed(range(len(self.splitters).bit_length())):
            tried = np.minimum(passed + (1 << bit), len(self.splitters))
            beyond = pc.greater_equal(ids, self.splitters.take(tried - 1)).to_numpy(False)
            passed = np.where(beyond, tried, passed)
        return passed


def working_bytes(sample: pa.Table, both_ways: bool) -> np.ndarray:
    links, ids = array(sample, "links"), array(sample, "ids")
    return links * LINK_BYTES * (1 + both_ways) + ids * ID_BYTES


def even_ranges(sample: pa.Table, partitions: int, both_ways: bool) -> Ranges:
    """A link's work falls to the range of its target, or of its source if the target is a hub."""
    if both_ways:
        reverse = sample.rename_columns({"src": "dst", "dst": "src"}).select(sample.column_names)
        sample = pa.concat_tables([sample, reverse.filter(array(sample, "links") > 0)])
    degrees = sample.group_by("dst", use_threads=False).aggregate([("links", "sum")])
    most = HUB_SHARE * array(sample, "links").sum() / partitions if partitions > 1 else np.inf
    hubs = whole(degrees["dst"].filter(array(degrees, "links_sum") > most)).sort()

    keys = whole(pc.if_else(pc.is_in(sample["dst"], hubs), sample["src"], sample["dst"]))
    order = pc.sort_indices(keys).to_numpy()
    work = np.cumsum(working_bytes(sample, False)[order])
    cuts = np.searchsorted(work, work[-1:] * np.arange(1, partitions) / partitions)
    splitters = keys.take(order[cuts]).unique()
    return Ranges(len(splitters) + 1, splitters, hubs)
