"""Applying stored rules to new baskets."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from minespark.frequent.database import ranks_among
from minespark.frequent.implications import predict, trie_of
from minespark.frequent.inputs import BasketInputs
from minespark.frequent.options import BasketOptions
from minespark.frequent.projection import Baskets, ranked
from minespark.frequent.reading import read_baskets
from minespark.frequent.trie import Trie
from minespark.runtime.arrays import array, table, whole
from minespark.runtime.ids import find_ids
from minespark.runtime.job import Job, Target
from minespark.runtime.keys import order_by_code
from minespark.runtime.manifest import (
    list_parquet_parts,
    read_manifest,
)
from minespark.runtime.options import require
from minespark.runtime.places import Place
from minespark.runtime.stages import Run
from minespark.runtime.stored import Everywhere
from minespark.runtime.task import Task
from minespark.runtime.values import ids_like

BATCH = 1 << 15  # baskets


def with_rules(inputs: BasketInputs, folder: Place) -> BasketInputs:
    """The inputs of a run that also reads this result."""
    record = read_manifest(folder)
    require(
        record["command"] == "itemsets" and list_parquet_parts(record, "rules"),
        f"{folder} has no rules in Parquet. Run itemsets with --min-confidence.",
    )
    territory, given = [*inputs.inputs.territory, folder.resolved()], [record["fingerprint"]]
    return replace(inputs, inputs=replace(inputs.inputs, territory=territory, given=given))


def apply_rules(
    folder: Place, inputs: BasketInputs, options: BasketOptions, run: Run, target: Target
) -> dict[str, Any]:
    """Commit `predictions/`. Cost: one pass. The driver holds the rules that imply one item."""
    job = Job("apply-rules", run, inputs.inputs, options, target)
    chunks = read_baskets(job, inputs, ids=True)
    model = [Everywhere.of(run.work, rows, chunks.baskets.partitions) for rows in _model(folder)]
    step = run.step(_predict, chunks.baskets.numbered("row"), chunks.items, *model)
    drafts, notes = job.write(step, "apply rules")
    counts = chunks.counts | {"predicted": sum(note["predicted"] for note in notes)}
    return job.commit(
        {"predictions": drafts}, [chunks.source], counts=counts, metrics={}, report={}
    )


def _model(folder: Place) -> tuple[pa.Table, pa.Table]:
    """The rules' items, and a trie of antecedents with what each implies.

    A rule that implies several items adds nothing: each alone follows at least as confidently.
    """
    parts = []
    for name in list_parquet_parts(read_manifest(folder), "rules"):
        with (folder / name).open() as file:
            rows = pq.read_table(file, columns=["antecedent", "consequent", "confidence"])
        parts.append(rows.filter(pc.equal(pc.list_value_length(rows["consequent"]), 1)))
    rules = pa.concat_tables(parts)
    left, right = whole(rules["antecedent"]), whole(rules["consequent"]).flatten()
    items = table(item=pa.concat_arrays([left.flatten(), right]).unique().sort())
    codes = ranks_among(left.flatten(), items).astype(np.uint32)
    # Lists were written in the order of their items, which is that of these codes.
    trie, nodes = trie_of(Baskets.of(pa.LargeListArray.from_arrays(left.offsets, codes)))
    order, offsets = order_by_code(nodes, len(trie))
    implied = ranks_among(right, items).astype(np.uint32)[order], array(rules, "confidence")[order]
    lists = [pa.LargeListArray.from_arrays(offsets, values) for values in implied]
    return items, trie.table().append_column("implies", lists[0]).append_column("how", lists[1])


def _predict(
    task: Task, chunk: pa.Table, own: pa.Table, items: pa.Table, nodes: pa.Table
) -> Iterator[pa.Table]:
    names, known, trie = whole(own["item"]), whole(items["item"]), Trie.of(nodes)
    ranks = find_ids(ids_like(names, known.type), known).fill_null(-1).to_numpy()
    implies, confidences = Baskets.of(nodes["implies"]), whole(nodes["how"]).values.to_numpy()
    has_ids = "basket" in chunk.column_names and chunk["basket"].type != pa.null()
    task.notes["predicted"] = 0
    for start in range(0, max(1, len(chunk)), BATCH):
        rows = chunk.slice(start, BATCH)
        baskets = Baskets.of(rows["codes"])
        offsets, found, scores = predict(
            ranked(baskets, ranks), trie, implies, confidences, len(known)
        )
        task.notes["predicted"] += int(np.count_nonzero(np.diff(offsets)))
        yield table(
            basket=rows["basket" if has_ids else "row"],
            items=pa.LargeListArray.from_arrays(baskets.starts, names.take(baskets.items)),
            prediction=pa.LargeListArray.from_arrays(offsets, known.take(found)),
            confidence=pa.LargeListArray.from_arrays(offsets, scores),
        )
