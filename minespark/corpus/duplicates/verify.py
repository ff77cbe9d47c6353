"""The second pass: fetch the candidates' text, and sweep each component in one task.

Text is shuffled and not shingle sets, which are larger. A component too heavy for one task passes
through undecided. It is split by exact filters, and what remains is resolved in rounds.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa

from minespark.corpus.documents import text_keys, text_of
from minespark.corpus.duplicates.docket import (
    memberships_of,
    removed_entries,
    sweep_components,
    undecided_entries,
    verdicts_of,
)
from minespark.corpus.duplicates.increments import Increment
from minespark.corpus.duplicates.methods import is_settled, shingles_of
from minespark.corpus.duplicates.options import Recipe
from minespark.corpus.duplicates.refinement import refine_components
from minespark.corpus.duplicates.rounds import settle_in_rounds
from minespark.corpus.reading import Corpus
from minespark.hashing.bands import band_keys
from minespark.hashing.minhash import sign_sets
from minespark.runtime.arrays import array, arrays, list_column, table
from minespark.runtime.blocks import Blocks, added
from minespark.runtime.keys import find
from minespark.runtime.routing import ByKey
from minespark.runtime.stored import Stored
from minespark.runtime.task import Task
from minespark.similarity.buckets import NO_PREFIXES, Candidates, Prefixes, cut_oversized
from minespark.similarity.sweep import Memberships

HEAVIEST = 4  # times `task_bytes`: the weight of the largest component that one task sweeps
VERDICT_BYTES = 64


def verify(
    corpus: Corpus,
    increment: Increment,
    sketches: Stored,
    candidates: Candidates,
    recipe: Recipe,
    weight: int,
) -> tuple[Blocks, dict[str, int]]:
    """Return `doc`, `of` and `similarity` at each removed document's home, and some counts.

    `weight` is that of the whole corpus.
    """
    run, (buckets, components) = corpus.run, candidates
    limit, cuts = HEAVIEST * run.task_bytes, NO_PREFIXES
    if weight > limit:
        members = run.step(_weighed, components, sketches.select("weight"))
        cuts = cut_oversized(members, components.rows, limit)

    wanted = sketches.select("weight", "bands", "row")
    requests = run.step(partial(_requests, recipe, cuts), components, wanted, buckets)
    own = requests.then(partial(_those, recipe, False))
    placed, fetched = corpus.fetch("request texts", own, text_keys(corpus.columns))
    totals, steps = added(placed.notes), [fetched.then(_with_text)]
    if recipe.settled:
        steps.append(increment.fetch(requests.then(partial(_those, recipe, True))))

    # Weight counts a text's shingles too, but a task makes those for a few components at a time.
    router = ByKey("destination", run.partitions(totals["weight"] / 2))
    texts = [step.exchange("fetch candidates", router) for step in steps]
    by_doc = ByKey("doc", run.partitions(totals["deferred"] + VERDICT_BYTES * components.rows))
    swept = run.step(partial(_sweep, recipe), *texts).exchange("verify", by_doc)
    for blocks in texts:
        run.free(blocks)

    docket: Blocks | Stored = swept
    if totals["deferred"] and totals["crowded"]:
        docket = refine_components(run, swept, by_doc, recipe, totals["deferred"], limit)
    settled, rounds = settle_in_rounds(run, docket, by_doc, recipe, limit)
    verdicts = run.step(verdicts_of, settled).exchange("return verdicts", sketches.router("doc"))
    return verdicts, {"in_crowded_buckets": totals["crowded"], "rounds": rounds}


def _weighed(_: Task, components: pa.Table, sketches: pa.Table) -> pa.Table:
    docs, weights = arrays(sketches, "doc", "weight")
    return components.append_column("weight", [weights[array(components, "node") - docs[:1]]])


def _requests(
    recipe: Recipe,
    cuts: Prefixes,
    task: Task,
    components: pa.Table,
    sketches: pa.Table,
    buckets: pa.Table,
) -> pa.Table:
    """What the sweep must know of each candidate beside its text."""
    docs, labels = arrays(components, "node", "component")
    at = docs - array(sketches, "doc")[:1]
    rows, weights, bands = (column[at] for column in arrays(sketches, "row", "weight", "bands"))
    keys, sizes = arrays(buckets, "key", "count")
    bucket = find(keys, bands.ravel())
    shared = np.flatnonzero(bucket >= 0)
    owners = shared // recipe.banding.bands
    crowded = np.zeros(len(docs), bool)
    crowded[owners[sizes[bucket[shared]].astype(np.int64) > recipe.max_bucket_size]] = True
    deferred = cuts.oversized(labels)
    task.notes.update(
        weight=int(weights.sum()), deferred=int(weights[deferred].sum()), crowded=int(crowded.sum())
    )
    return table(
        row=rows,
        doc=docs,
        component=labels,
        destination=np.where(deferred, docs, labels),
        deferred=deferred,
        crowded=crowded,
        weight=weights,
        keys=list_column(bands.ravel()[shared], owners, len(docs)),
    )


def _those(recipe: Recipe, settled: bool, requests: pa.Table) -> pa.Table:
    return requests.filter(is_settled(recipe, requests) == settled)


def _with_text(rows: pa.Table) -> pa.Table:
    return rows.drop_columns(text_keys(rows.column_names)).append_column("text", text_of(rows))


def _list_memberships(recipe: Recipe, rows: pa.Table) -> Memberships:
    """Each document's shared bands; and, if one of those is crowded, a second signature's bands.

    A site's pages share their template's MinHash values, so their misses are correlated: for one
    seed, a site can lose several times the expected fraction of its pairs. A pair of such pages is
    missed only if both signatures miss it.
    """
    members = memberships_of(rows)
    is_crowded, labels = arrays(rows, "crowded", "component")
    if not len(indices := np.flatnonzero(is_crowded)):
        return members
    sets = shingles_of(recipe, rows.select(["doc", "text"]).take(indices))
    values = sign_sets(*sets, recipe.banding.values, recipe.seed ^ 1)
    # Salted with the component, so that the result does not depend on which share a task.
    keys = band_keys(values, recipe.banding.rows, (~labels[indices]).view(np.uint64))
    return members.followed_by(Memberships(keys.ravel(), indices.repeat(recipe.banding.bands)))


def _sweep(recipe: Recipe, task: Task, *fetched: pa.Table) -> Iterator[pa.Table]:
    rows = pa.concat_tables(fetched)
    deferred = array(rows, "deferred")
    waiting = rows.filter(deferred) if deferred.any() else rows.slice(0, 0)
    task.notes["undecided"] = len(waiting)
    yield undecided_entries(waiting, _list_memberships(recipe, waiting))

    ready = rows.filter(~deferred) if deferred.any() else rows
    for swept in sweep_components(ready, partial(_list_memberships, recipe), recipe):
        yield removed_entries(swept)
