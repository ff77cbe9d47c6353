"""Association rules, with consequents of any size."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from minespark.errors import MinesparkError
from minespark.frequent.implications import rules_of
from minespark.frequent.mining import Itemsets
from minespark.frequent.search import TooManyError
from minespark.frequent.spelling import ROW_BYTES, SHOWN, Names, batches, shared, shown
from minespark.frequent.trie import Trie
from minespark.runtime.arrays import arrays, table
from minespark.runtime.blocks import Each
from minespark.runtime.job import Job
from minespark.runtime.places import Place
from minespark.runtime.stored import Everywhere
from minespark.runtime.task import Task

PLOTTED = 1000  # about this many rules


def write_rules(
    job: Job, found: Itemsets, trie: Trie, baskets: int
) -> tuple[list[Place], int, dict[str, Any]]:
    """Rules come from all frequent itemsets, whichever kind is listed."""
    run, options = job.run, job.options
    end = int(np.sum(trie.lengths <= min(options.max_length or 255, 255)))
    too_many = MinesparkError(
        f"This would give more than {options.max_rules:,} rules. Raise --min-confidence or the "
        "support, or pass --max-length. To allow more, raise --max-rules."
    )
    # Every rule of an itemset holds if its most frequent item, which is its last, implies the rest.
    confident = trie.counts[1:end] / trie.counts[1 + trie.items[1:end]] >= options.min_confidence
    if np.sum(2.0 ** trie.lengths[1:end][confident] - 2) > options.max_rules:
        raise too_many
    partitions = run.partitions(8 * ROW_BYTES * end)
    shares = Each([range(1 + index, end, partitions) for index in range(partitions)])
    work = partial(_find_rules, float(options.min_confidence), options.max_rules)
    rules = run.step(work, shares, Everywhere(found.trie, partitions)).keep("find rules")
    if rules.rows > options.max_rules or any(note["flooded"] for note in rules.notes):
        raise too_many
    work = partial(_rule_rows, baskets, -(-rules.rows // PLOTTED))
    drafts, notes = job.write(run.step(work, rules, *shared(found, partitions)), "write rules")
    best = sorted((row for note in notes for row in note["best"]), key=_merit)[:SHOWN]
    return drafts, rules.rows, {"rules": best, "points": [p for n in notes for p in n["points"]]}


def _merit(rule: dict[str, Any]) -> tuple[Any, ...]:
    return -rule["lift"], -rule["confidence"], rule["antecedent"], rule["consequent"]


def _find_rules(
    confidence: float, limit: int, task: Task, share: range, nodes: pa.Table
) -> pa.Table:
    chosen, task.notes["flooded"] = np.arange(share.start, share.stop, share.step), False
    try:
        rules = rules_of(Trie.of(nodes), chosen, confidence, limit)
    except TooManyError:
        rules, task.notes["flooded"] = np.empty((0, 3), np.int32), True
    return table(itemset=rules[:, 0], antecedent=rules[:, 1], consequent=rules[:, 2])


def _rule_rows(
    baskets: int, stride: int, task: Task, rules: pa.Table, nodes: pa.Table, items: pa.Table
) -> Iterator[pa.Table]:
    trie, names, best, points = Trie.of(nodes), Names(items), [], []
    for batch in batches(len(rules)):
        itemset, antecedent, consequent = arrays(
            rules[batch], "itemset", "antecedent", "consequent"
        )
        freq = trie.counts[itemset]
        left, right = trie.counts[antecedent] / baskets, trie.counts[consequent] / baskets
        support, confidence = freq / baskets, freq / trie.counts[antecedent]
        lift, certain = confidence / right, np.full(len(freq), np.inf)
        rows = table(
            antecedent=names.of(trie, antecedent),
            consequent=names.of(trie, consequent),
            freq=freq,
            support=support,
            confidence=confidence,
            lift=lift,
            interest=confidence - right,
            leverage=support - left * right,
            conviction=np.divide(1 - right, 1 - confidence, out=certain, where=confidence < 1),
        )
        high = np.flatnonzero(
            lift >= np.partition(lift, -SHOWN)[-SHOWN] if len(lift) > SHOWN else lift
        )
        best += shown(rows.take(high[np.argsort(-confidence[high], kind="stable")][: 20 * SHOWN]))
        drawn = np.random.default_rng(task.index).random(len(freq)) * stride < 1
        points += np.column_stack([support[drawn], confidence[drawn]]).round(7).tolist()
        yield rows
    task.notes.update(best=sorted(best, key=_merit)[:SHOWN], points=points)
