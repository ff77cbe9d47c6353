"""The `itemsets` job from end to end: its tables, its figures, and its commit."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from minespark.frequent.implications import best_supersets
from minespark.frequent.inputs import BasketInputs
from minespark.frequent.mining import find_itemsets
from minespark.frequent.options import ItemsetOptions
from minespark.frequent.reading import read_baskets
from minespark.frequent.rules import write_rules
from minespark.frequent.spelling import ROW_BYTES, SHOWN, Names, batches, shared, shown
from minespark.frequent.trie import Trie
from minespark.runtime.arrays import array, table
from minespark.runtime.job import Job, Target
from minespark.runtime.stages import Run
from minespark.runtime.stored import Stored, write_chunk
from minespark.runtime.task import Task

LATER_OPTIONS = "min_confidence", "max_rules"


def mine_itemsets(
    inputs: BasketInputs, options: ItemsetOptions, run: Run, target: Target
) -> dict[str, Any]:
    """Commit `itemsets/`, and `rules/` if a confidence is given. Return `run.json`."""
    job = Job("itemsets", run, inputs.inputs, options, target, LATER_OPTIONS)
    chunks = read_baskets(job, inputs)
    found = find_itemsets(job, chunks)
    trie, names = Trie.of(found.trie.collect()), Names(found.items.collect())
    nodes = _listed(trie, options)
    counts = chunks.counts | {"frequent_items": found.items.rows, "itemsets": len(nodes)}
    longer = nodes[trie.lengths[nodes] > 1]
    report = {
        "lengths": np.bincount(trie.lengths[nodes])[1:].tolist(),
        "itemsets": shown(_itemset_rows(trie, names, (longer if len(longer) else nodes)[:SHOWN])),
    }
    tables = {}
    with run.scope():
        if options.min_confidence is not None:
            tables["rules"], counts["rules"], figures = write_rules(
                job, found, trie, chunks.baskets.rows
            )
            report |= figures
        listed = Stored.of([write_chunk(run.work, table(node=nodes))])
        listed = listed.split(run.partitions(ROW_BYTES * len(nodes)))
        step = run.step(_write_itemsets, listed, *shared(found, listed.partitions))
        tables["itemsets"], _ = job.write(step, "write itemsets")
    metrics = found.metrics | _what_apriori_needs(trie)
    return job.commit(tables, [chunks.source], counts=counts, metrics=metrics, report=report)


def _listed(trie: Trie, options: ItemsetOptions) -> np.ndarray:
    """The nodes of the kind asked for, the most frequent first."""
    keep = (trie.lengths > 0) & (trie.lengths <= min(options.max_length or 255, 255))
    if options.kind != "all":
        keep &= best_supersets(trie) < (trie.counts if options.kind == "closed" else 1)
    nodes = np.flatnonzero(keep)
    return nodes[np.argsort(-trie.counts[nodes], kind="stable")]


def _what_apriori_needs(trie: Trie) -> dict[str, int]:
    items = int(np.sum(trie.lengths == 1))
    return {"apriori_pairs": items * (items - 1) // 2, "longest": int(trie.lengths.max())}


def _itemset_rows(trie: Trie, names: Names, nodes: np.ndarray) -> pa.Table:
    return table(items=names.of(trie, nodes), freq=trie.counts[nodes])


def _write_itemsets(
    _: Task, listed: pa.Table, nodes: pa.Table, items: pa.Table
) -> Iterator[pa.Table]:
    trie, names, chosen = Trie.of(nodes), Names(items), array(listed, "node")
    return (_itemset_rows(trie, names, chosen[batch]) for batch in batches(len(chosen)))
