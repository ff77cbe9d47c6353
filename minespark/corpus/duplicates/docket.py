"""The docket: one table of the candidates that are removed, and of those still undecided.

A removed document has `of`, the kept document that it duplicates, and their `similarity`. An
undecided one has `of` = -1, its `text` and `weight`, and its buckets' `keys`. A kept
document leaves the docket.
"""

from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np
import pyarrow as pa

from minespark.corpus.duplicates.methods import compared_sets, is_settled, sweep_sets
from minespark.corpus.duplicates.options import Recipe
from minespark.runtime.arrays import array, arrays, list_column, list_items, table
from minespark.runtime.task import Task
from minespark.similarity.sweep import Memberships

GROUP_WEIGHT = 4 << 20  # components swept in one call: enough to hide Python, and still in cache


def _entries(rows: pa.Table, members: Memberships, **columns: object) -> pa.Table:
    return table(
        doc=rows["doc"],
        **{name: columns[name] for name in ("of", "similarity", "weight", "text")},
        keys=list_column(members.keys, members.owners, len(rows)),
    )


def undecided_entries(rows: pa.Table, members: Memberships) -> pa.Table:
    of, similarity = np.full(len(rows), -1), np.zeros(len(rows))
    return _entries(
        rows, members, of=of, similarity=similarity, weight=rows["weight"], text=rows["text"]
    )


def removed_entries(verdicts: pa.Table) -> pa.Table:
    """Entries for those rows of `doc`, `of` and `similarity` that name a kept document."""
    rows = verdicts_of(None, verdicts)
    nowhere = Memberships(np.empty(0, np.uint64), np.empty(0, np.int64))
    weight, text = np.zeros(len(rows), np.int64), pa.nulls(len(rows), pa.large_binary())
    return _entries(
        rows, nowhere, of=rows["of"], similarity=rows["similarity"], weight=weight, text=text
    )


def verdicts_of(_: Task | None, docket: pa.Table) -> pa.Table:
    return docket.select(["doc", "of", "similarity"]).filter(array(docket, "of") >= 0)


def memberships_of(docket: pa.Table) -> Memberships:
    return Memberships(*list_items(docket["keys"]))


def sweep_components(
    rows: pa.Table, memberships: Callable[[pa.Table], Memberships], recipe: Recipe
) -> Iterator[pa.Table]:
    """Decide whole components: yields `doc`, `of`, `similarity`, and the `keys` of the kept."""
    rows = rows.combine_chunks()
    docs, components, weights = arrays(rows, "doc", "component", "weight")
    order = np.lexsort([docs, components])
    starts = np.flatnonzero(np.diff(components[order], prepend=-1))
    groups = (np.cumsum(weights[order]) - weights[order])[starts] // GROUP_WEIGHT
    for start, end in pairwise([0, *starts[1:][np.diff(groups) > 0], len(order)]):
        group, own = rows.take(order[start:end]), docs[order[start:end]]
        members = memberships(group)
        sets = compared_sets(recipe, group)
        match, similarity, _ = sweep_sets(recipe, sets, members, is_settled(recipe, group))
        kept = members.where(match[members.owners] < 0)
        yield table(
            doc=own,
            of=np.where(match >= 0, own[match], -1),
            similarity=similarity,
            keys=list_column(*kept, len(own)),
        )
