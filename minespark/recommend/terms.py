"""TF-IDF profiles of users' or items' own tables.

A term is a word, by dedup's text rule, in one column. Its weight is (1 + log tf) times the smoothed
1 + log((1 + n) / (1 + df)), and each profile has length 1.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from xxhash import xxh3_64_intdigest

from minespark.hashing.mix import mix64
from minespark.hashing.rule import TextRule, tables
from minespark.hashing.shingles import all_tokens
from minespark.recommend.compress import compress
from minespark.recommend.inputs import FEATURE
from minespark.recommend.matrix import Side
from minespark.recommend.rows import Rows
from minespark.runtime.arrays import arrays, byte_buffers, list_column, list_items, table, whole
from minespark.runtime.blocks import SENDER
from minespark.runtime.keys import encode, mapped
from minespark.runtime.loading import accepted_rows
from minespark.runtime.routing import ByColumn, ByKey
from minespark.runtime.source import Scan
from minespark.runtime.stages import Run
from minespark.runtime.stored import Stored
from minespark.runtime.task import Task

WORDS = TextRule(ngram=1, identifiers=True)


def read_terms(task: Task, scan: Scan) -> Iterator[pa.Table]:
    """Each row's id, and the 31-bit hashes of its terms."""
    for rows in accepted_rows(task, scan):
        terms, owners = [], []
        for name in rows.column_names[1:]:
            tokens, offsets = all_tokens(*byte_buffers(rows[name]), tables(WORDS))
            salt = np.uint64(xxh3_64_intdigest(name.removeprefix(FEATURE).casefold().encode()))
            terms.append((mix64(tokens ^ salt) >> np.uint64(33)).astype(np.int32))
            owners.append(np.repeat(np.arange(len(rows)), np.diff(offsets)))
        lists = list_column(np.concatenate(terms), np.concatenate(owners), len(rows))
        yield table(id=rows["id"], terms=lists)


def profiles(run: Run, side: Side) -> Stored:
    """A `profile` for each id of the side. Cost: two shuffles of each block's distinct terms."""
    if side.features is None:
        return run.step(_no_profiles, side.ids).save(f"profile {side.name}s")
    inputs, count = (side.ids, side.features), side.ids.partitions
    with run.scope():
        asked = run.step(_local_counts, *inputs).exchange("count terms", ByKey("term", count))
        totals = run.step(_totals, asked.with_sender()).exchange(
            "report terms", ByColumn(SENDER, count)
        )
        described = sum(note["described"] for note in asked.notes)
        return run.step(partial(_weigh, described), *inputs, totals).save(f"profile {side.name}s")


def _no_profiles(_: Task, ids: pa.Table) -> pa.Table:
    return table(profile=Rows.make(np.zeros(len(ids) + 1), (), ()).lists())


def _frequencies(ids: pa.Table, features: pa.Table) -> tuple[Rows, np.ndarray]:
    """An id's rows count as one text."""
    terms, rows = list_items(features["terms"])
    owners = pc.index_in(features["id"], whole(ids["id"])).to_numpy()[rows]
    return compress(len(ids), owners, terms, np.ones(len(terms), np.float32))


def _local_counts(task: Task, ids: pa.Table, features: pa.Table) -> pa.Table:
    rows, terms = _frequencies(ids, features)
    task.notes["described"] = int(np.count_nonzero(rows.counts))
    return table(term=terms, count=np.bincount(rows.columns, minlength=len(terms)))


def _totals(_: Task, asked: pa.Table) -> pa.Table:
    terms, counts, senders = arrays(asked, "term", "count", SENDER)
    codes = encode(terms)[0]
    return table(term=terms, count=np.bincount(codes, counts)[codes], sender=senders)


def _weigh(
    described: int, _: Task, ids: pa.Table, features: pa.Table, totals: pa.Table
) -> pa.Table:
    rows, terms = _frequencies(ids, features)
    known, counts = arrays(totals, "term", "count")
    rarity = 1 + np.log((1 + described) / (1 + mapped(terms, known, counts, 0)))
    weighted = rows.holding((1 + np.log(rows.values)) * rarity[rows.columns], terms[rows.columns])
    return table(profile=weighted.normalised().lists())
