"""Splitting oversized components with exact filters, before they are resolved in rounds.

The pages of a large site share their template's bands, so they form one component although few are
similar. Rounds alone would compare each task's worth of them with all the rest. Here the prefix
tree is built across tasks, one prefix bucket to a reducer, and the pairs of a leaf that pass the
bitmap filter are linked. Every similar pair is linked, so a document without a link is kept, and
the others need comparing only within the components of those links.
"""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from minespark.corpus.duplicates.docket import memberships_of, removed_entries, undecided_entries
from minespark.corpus.duplicates.methods import compared_sets
from minespark.corpus.duplicates.options import Recipe
from minespark.graph.components import connected_components
from minespark.hashing.mix import mix64
from minespark.runtime.arrays import (
    array,
    arrays,
    list_items,
    matrix_column,
    offsets_of,
    table,
    whole,
)
from minespark.runtime.blocks import Blocks, added
from minespark.runtime.keyed import shared_keys
from minespark.runtime.keys import encode, find, mapped
from minespark.runtime.routing import ByKey
from minespark.runtime.stages import Run
from minespark.runtime.stored import Stored
from minespark.runtime.task import Task
from minespark.similarity.bitmaps import compute_bitmaps, link_leaves
from minespark.similarity.prefix_filter import (
    MAX_SAMPLE_TOKENS,
    OrderedSets,
    PrefixEntries,
    TokenOrder,
    compute_rare_keys,
    estimate_token_order,
    is_in_mid_prefix,
    list_prefix_entries,
    order_sets,
)
from minespark.similarity.prefix_tree import split_buckets
from minespark.similarity.sets import most_apart

SAMPLE_WEIGHT = 24 * MAX_SAMPLE_TOKENS  # a token adds about this much to a document's weight
MAX_SUFFIX_LENGTH = 32  # groups that are sent with a prefix entry
ENTRY_BYTES = 160  # of a typical prefix entry without its bitmap
# With fewer bits for each token in which a similar pair can differ, many other pairs pass too.
BITS_PER_DIFFERENCE, MIN_BITMAP_WORDS, MAX_BITMAP_WORDS = 16, 8, 128
ENTRIES_PER_BATCH = 1 << 16
# Of the prefix entries' bytes to the documents' weight. Beyond it, nearly every prefix token is
# shared, as short character shingles are, and the bands are the more selective filter.
MAX_SHUFFLE_RATIO = 8


class FilterParameters(NamedTuple):
    """What all tasks must agree on. It is estimated from a sample, and affects only the cost."""

    order: TokenOrder
    bitmap_word_count: int
    # For each group, over how many reducers its bucket's entries outside the mid-prefix are spread.
    shard_counts: np.ndarray
    # For each group, -1; or, if its mid-prefix entries are too many for a task, as those of a huge
    # family of near-duplicates are, the document to which its whole bucket is linked unfiltered.
    link_targets: np.ndarray


def refine_components(
    run: Run, docket: Blocks, homes: ByKey, recipe: Recipe, weight: int, limit: int
) -> Blocks | Stored:
    """Return `docket` without the unlinked documents, and with keys salted by refined component.

    `weight` is that of the undecided documents, and `limit` the bytes that one task may hold.
    `docket` is released, unless filtering would not pay and it is returned unchanged.

    Cost: one pass over the undecided texts, and shuffles of their prefixes. No text is shuffled
    but a sample, and the driver holds only that sample's frequent shingles.
    """
    with run.scope() as retained:
        fraction = min(1.0, SAMPLE_WEIGHT / weight)
        sample = run.step(partial(_sample_documents, fraction), docket).exchange(
            "sample shingles", ByKey("doc", 1)
        )
        estimate = partial(_estimate_parameters, recipe, fraction, limit)
        parameters = run.step(estimate, sample).notes("order shingles")[0]["parameters"]

        prefixes = run.step(partial(_compute_prefixes, recipe, parameters), docket).cache(
            "compute prefixes"
        )
        token_count = added(prefixes.notes)["rare_tokens"]
        shared = shared_keys(run.step(_list_rare_tokens, prefixes), "shingles", token_count)

        count = partial(_count_entries, recipe.threshold)
        entry_count = added(run.step(count, prefixes, shared).notes("count prefixes"))["entries"]
        entry_bytes = entry_count * (ENTRY_BYTES + 8 * parameters.bitmap_word_count)
        if entry_bytes > MAX_SHUFFLE_RATIO * weight:
            return docket
        entries = run.step(
            partial(_list_entries, recipe.threshold, parameters), prefixes, shared
        ).exchange("shuffle prefixes", ByKey("key", run.partitions(entry_bytes)))
        links = run.step(partial(_link_entries, recipe.threshold), entries).exchange(
            "filter pairs", homes.on("src")
        )
        run.free(entries)
        all_links = run.step(
            partial(_add_unfiltered_links, recipe.threshold, parameters), prefixes, links
        )
        components = connected_components(all_links, links.rows + prefixes.rows, homes)
        refined = run.step(_apply_components, docket, components).keep("split components")
        retained.append(refined)
    run.free(docket)
    return refined


def _sample_documents(fraction: float, _: Task, docket: pa.Table) -> pa.Table:
    documents, matches, weights = arrays(docket, "doc", "of", "weight")
    uniform_variates = mix64(documents.astype(np.uint64)) / 2.0**64
    is_sampled = (matches < 0) & (uniform_variates <= fraction) & (weights <= SAMPLE_WEIGHT)
    return docket.select(["doc", "text"]).filter(is_sampled)


def _estimate_parameters(
    recipe: Recipe, fraction: float, limit: int, task: Task, sample: pa.Table
) -> None:
    sample = sample.sort_by("doc")
    sets = compared_sets(recipe, sample)
    order = estimate_token_order(sets)
    ordered = order_sets(sets, order, recipe.threshold)
    size = int(np.percentile(ordered.sizes, 90)) if len(sample) else 0
    word_count = BITS_PER_DIFFERENCE * most_apart(size, size, recipe.threshold) // 64
    word_count = int(np.clip(1 << word_count.bit_length(), MIN_BITMAP_WORDS, MAX_BITMAP_WORDS))

    entries = _list_frequent_entries(ordered, recipe.threshold)
    load = (ENTRY_BYTES + 8 * word_count) / fraction / limit  # of a sampled entry, in tasks
    in_mid_prefix = is_in_mid_prefix(
        entries.max_overlaps, ordered.sizes[entries.set_indices], recipe.threshold
    )
    mid_prefix_loads, other_loads = (
        load * np.bincount(entries.keys[mask], minlength=order.group_count)
        for mask in (in_mid_prefix, ~in_mid_prefix)
    )
    link_targets = np.full(order.group_count, -1)
    link_targets[entries.keys] = array(sample, "doc")[entries.set_indices]
    link_targets[mid_prefix_loads <= 1] = -1
    shard_counts = 1 + other_loads.astype(np.int64)
    task.notes["parameters"] = FilterParameters(order, word_count, shard_counts, link_targets)


def _list_frequent_entries(ordered: OrderedSets, threshold: float) -> PrefixEntries:
    return list_prefix_entries(ordered, np.zeros(len(ordered.rare_tokens), np.int64), threshold)


def _compute_prefixes(
    recipe: Recipe, parameters: FilterParameters, task: Task, docket: pa.Table
) -> pa.Table:
    rows = docket.select(["doc", "text"]).filter(array(docket, "of") < 0)
    sets = compared_sets(recipe, rows)
    ordered = order_sets(sets, parameters.order, recipe.threshold)
    task.notes["rare_tokens"] = len(ordered.rare_tokens)
    return table(
        doc=rows["doc"],
        size=ordered.sizes,
        groups=pa.LargeListArray.from_arrays(ordered.group_offsets, ordered.groups),
        weights=pa.LargeListArray.from_arrays(ordered.group_offsets, ordered.weights),
        rare_tokens=pa.LargeListArray.from_arrays(ordered.rare_offsets, ordered.rare_tokens),
        bitmap=matrix_column(compute_bitmaps(sets, parameters.bitmap_word_count)),
    )


def _flatten_lists(rows: pa.Table, name: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the values and the offsets of a column of lists."""
    lists = whole(rows[name])
    return lists.flatten().to_numpy(), offsets_of(pc.list_value_length(lists).to_numpy())


def _read_ordered_sets(prefixes: pa.Table) -> OrderedSets:
    return OrderedSets(
        array(prefixes, "size"),
        _flatten_lists(prefixes, "groups")[0],
        *_flatten_lists(prefixes, "weights"),
        *_flatten_lists(prefixes, "rare_tokens"),
    )


def _list_rare_tokens(_: Task, prefixes: pa.Table) -> pa.Table:
    tokens, row_indices = list_items(prefixes["rare_tokens"])
    return table(key=tokens, value=array(prefixes, "doc")[row_indices])


def _read_entries(
    threshold: float, prefixes: pa.Table, shared: pa.Table
) -> tuple[OrderedSets, PrefixEntries]:
    ordered = _read_ordered_sets(prefixes)
    tokens, first_documents, counts = arrays(shared, "key", "value", "count")
    rare_keys = mapped(ordered.rare_tokens, tokens, compute_rare_keys(first_documents, counts), 0)
    return ordered, list_prefix_entries(ordered, rare_keys, threshold)


def _count_entries(threshold: float, task: Task, prefixes: pa.Table, shared: pa.Table) -> None:
    task.notes["entries"] = len(_read_entries(threshold, prefixes, shared)[1].keys)


def _expand_ranges(starts: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the concatenated ranges, and the offset of each."""
    offsets = offsets_of(lengths)
    return np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], lengths), offsets


def _list_entries(
    threshold: float, parameters: FilterParameters, _: Task, prefixes: pa.Table, shared: pa.Table
) -> Iterator[pa.Table]:
    ordered, entries = _read_entries(threshold, prefixes, shared)
    documents, bitmaps = arrays(prefixes, "doc", "bitmap")

    # A mid-prefix entry goes to every shard of its bucket, and any other entry to one.
    is_frequent = entries.keys >= 0
    shard_counts = np.ones(len(entries.keys), np.int64)
    shard_counts[is_frequent] = parameters.shard_counts[entries.keys[is_frequent]]
    sizes = ordered.sizes[entries.set_indices]
    in_mid_prefix = is_in_mid_prefix(entries.max_overlaps, sizes, threshold)
    copy_counts = np.where(in_mid_prefix, shard_counts, 1)
    copy_counts[is_frequent] *= parameters.link_targets[entries.keys[is_frequent]] < 0
    first_shards = np.where(in_mid_prefix, 0, documents[entries.set_indices] % shard_counts)
    shards, _offsets = _expand_ranges(first_shards, copy_counts)
    entries = PrefixEntries(*(column.repeat(copy_counts) for column in entries))
    entries = entries._replace(keys=entries.keys + (shards << 32))

    for start in range(0, max(1, len(shards)), ENTRIES_PER_BATCH):
        batch = PrefixEntries(*(column[start : start + ENTRIES_PER_BATCH] for column in entries))
        lengths = np.minimum(batch.suffix_ends - batch.suffix_starts, MAX_SUFFIX_LENGTH)
        indices, offsets = _expand_ranges(batch.suffix_starts, lengths)
        yield table(
            key=batch.keys,
            doc=documents[batch.set_indices],
            size=ordered.sizes[batch.set_indices],
            max_overlap=batch.max_overlaps,
            groups=pa.LargeListArray.from_arrays(offsets, ordered.groups[indices]),
            weights=pa.LargeListArray.from_arrays(offsets, ordered.weights[indices]),
            bitmap=matrix_column(bitmaps[batch.set_indices]),
        )


def _link_entries(threshold: float, _: Task, rows: pa.Table) -> pa.Table:
    keys, documents, sizes, max_overlaps = arrays(rows, "key", "doc", "size", "max_overlap")
    set_indices, first_rows = encode(documents)
    groups, offsets = _flatten_lists(rows, "groups")
    weights, _offsets = _flatten_lists(rows, "weights")
    entries = PrefixEntries(keys, set_indices, max_overlaps, offsets[:-1], offsets[1:])
    documents, sizes = documents[first_rows], sizes[first_rows]
    leaves = split_buckets(entries, sizes, groups, weights, threshold)
    labels = link_leaves(leaves, sizes, array(rows, "bitmap")[first_rows], threshold)
    is_linked = labels != np.arange(len(labels))
    return table(src=documents[is_linked], dst=documents[labels[is_linked]])


def _add_unfiltered_links(
    threshold: float, parameters: FilterParameters, _: Task, prefixes: pa.Table, links: pa.Table
) -> pa.Table:
    entries = _list_frequent_entries(_read_ordered_sets(prefixes), threshold)
    targets = parameters.link_targets[entries.keys]
    sources = array(prefixes, "doc")[entries.set_indices]
    is_linked = (targets >= 0) & (targets != sources)
    return pa.concat_tables([links, table(src=sources[is_linked], dst=targets[is_linked])])


def _apply_components(task: Task, docket: pa.Table, components: pa.Table) -> Iterator[pa.Table]:
    yield removed_entries(docket)
    nodes, labels = arrays(components, "node", "component")
    node_indices = find(nodes, array(docket, "doc"))
    linked = docket.filter(node_indices >= 0)
    members = memberships_of(linked)
    salts = mix64(labels[node_indices[node_indices >= 0]].astype(np.uint64))
    task.notes["undecided"] = len(linked)
    yield undecided_entries(linked, members._replace(keys=members.keys ^ salts[members.owners]))
