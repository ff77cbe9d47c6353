"""Adding a batch's kept documents to an index, in one transaction with the commit of its result."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial

import pyarrow as pa

from minespark.corpus.copies import Kind
from minespark.corpus.documents import text_keys, text_of
from minespark.corpus.duplicates.batches import Batch, IndexedFile, Shard
from minespark.corpus.duplicates.dependencies import check_dependents
from minespark.corpus.duplicates.increments import SKETCH, Increment, as_indexed
from minespark.corpus.duplicates.index import SHARDS, Index, format_location
from minespark.corpus.edits import FOREIGN
from minespark.corpus.reading import place
from minespark.hashing.rule import TextRule
from minespark.runtime.arrays import array, binaries, byte_buffers, gathered, table
from minespark.runtime.checkpoints import Facts
from minespark.runtime.durability import sync_paths
from minespark.runtime.keys import distinct, find
from minespark.runtime.options import require
from minespark.runtime.places import Place
from minespark.runtime.stages import Step
from minespark.runtime.stored import Stored, write_chunk
from minespark.runtime.task import Task, Work, tables_of
from minespark.similarity.sets import shingle_sets


@contextmanager
def save_batch(increment: Increment, edits: Stored, output: Place | None) -> Iterator[Facts]:
    """Stage the batch, and make it count if the body of the `with` commits its result to `output`.

    It replaces the batch whose result `output` holds. `output` is None for a result that is only
    returned to Python. Yields the `index` section of `run.json`. Cost: a pass over the kept text.
    """
    if not increment.target:
        yield increment.record()
        return
    corpus = increment.corpus
    with increment.target.locked(corpus.options) as index:
        existing = index.find_batch(increment.content)
        if output:  # a Python call added it, and from here on it counts only with its output
            index = _remove_unwritten_batch(increment, index)
        replaced = _find_replaced(increment, index, output)
        if replaced is None:
            yield increment.record()
            return
        with corpus.run.scope():
            batch = _create_batch(increment, index, corpus.run.even(edits), existing, replaced)
            if output and not (batch.output and index.is_output_intact(batch)):
                batch = batch._replace(output=format_location(output))
            batches = _replace_batches(increment, index, replaced, batch)
        with index.commit_with_output(batches, output) as commit_id:
            section = increment.record()["index"] | {"commit": commit_id, "replaced": len(replaced)}
            yield {"index": section}


def withdraw_batch(increment: Increment) -> None:
    """Remove the batch of a Python call whose caller has failed without writing its result."""
    if increment.target:
        with increment.target.locked(increment.corpus.options) as index:
            _remove_unwritten_batch(increment, index)


def _remove_unwritten_batch(increment: Increment, index: Index) -> Index:
    """Remove the batch if this run added it, no output holds it, and no run has seen it since."""
    if increment.retried or not index.batches:
        return index
    *others, last = index.batches
    is_seen = any((other.compared_count or 0) > len(others) for other in others)
    is_removable = last.content == increment.content and not (last.output or is_seen)
    return index.write_batches(others) if is_removable else index


def _find_replaced(increment: Increment, index: Index, output: Place | None) -> list[Batch] | None:
    """Return the batches that this one replaces, or None if only an output can decide that."""
    replaced = index.find_output_batches(output)
    revised = index.find_batch(increment.revised_content)
    if revised and revised not in replaced:
        if index.is_output_intact(revised):
            if not output:
                return None
            raise increment.create_overlap_error(index, revised, revised.files[0].path)
        replaced.append(revised)
    return replaced


def _create_batch(
    increment: Increment, index: Index, edits: Stored, existing: Batch | None, replaced: list[Batch]
) -> Batch:
    """Return the `existing` batch of the same content if it is still valid, or write a new one."""
    corpus, directory = increment.corpus, index.folder
    kept = f"{corpus.options.keep}, less {edits.rows}"
    files = [
        IndexedFile(str(file.place), file.size, file.modified, head.first)
        for head in corpus.source.heads
        if (file := head.split.file) and corpus.inputs.has_order
    ]
    if existing and existing not in replaced:
        require(
            existing.kept == kept,
            f"{directory} holds this batch already, but other documents of it were kept. Use the "
            "options of that run, replace its result with --overwrite, or use another index.",
        )
        if existing in index.batches:
            return existing
    increment.check_not_overtaken(index, replaced)
    if existing and existing not in index.batches:  # withdrawn just now, with its shards in place
        batch = existing
    else:
        shards, dependencies = _write_shards(increment, directory, edits)
        sync_paths(directory / SHARDS / shard.name for shard in [*shards, *dependencies])
        sync_paths([directory / SHARDS])
        batch = Batch(increment.content, kept, increment.sketches.rows, files, shards, dependencies)
    if existing and existing in index.batches:
        return batch._replace(compared_count=existing.compared_count)
    return batch._replace(compared_count=len(index.batches) if replaced else None)


def _replace_batches(
    increment: Increment, index: Index, replaced: list[Batch], batch: Batch
) -> list[Batch]:
    """Return the index's batches with `batch`, in the position of the one that it supersedes."""
    superseded = index.find_batch(batch.content) or next(iter(replaced), None)
    batches = [batch if old == superseded else old for old in index.batches]
    batches = [old for old in batches if old is batch or old not in replaced]
    batches += [] if superseded else [batch]
    first = min(map(index.batches.index, replaced), default=0)
    candidates = [old for old in batches[:first] if old.dependencies] + batches[first:]
    check_dependents(increment.corpus.run, index.folder, replaced, batch, candidates)
    return batches


def _write_shards(
    increment: Increment, directory: Place, edits: Stored
) -> tuple[list[Shard], list[Shard]]:
    """Write the shards of the kept documents, and those of the batch's dependencies."""
    corpus, run = increment.corpus, increment.corpus.run
    removed = place(run, corpus.source, edits.select("row"))
    requests = run.step(as_indexed, increment.sketches.select(*SKETCH)).then(_comparable)
    _, texts = corpus.fetch("request kept texts", requests, text_keys(corpus.columns))
    shingle = partial(_shingle_kept_rows, texts.work, corpus.options.recipe().rule)
    shards = _save_stage(run.step(shingle, *texts.inputs, removed), "write index", directory)
    if not increment.indexed:
        return shards, []
    matched_rows = run.step(_select_indexed_rows, edits.select("of_row"))
    digests = increment.fetch(matched_rows, "digest", "digest")
    return shards, _save_stage(digests, "write dependencies", directory)


def _save_stage(stage: Step, name: str, directory: Place) -> list[Shard]:
    """Run `stage`, and store its rows as shards of the index in `directory`."""
    store = partial(_store_shards, directory / SHARDS, stage.run.task_bytes, stage.work)
    results = stage.run.step(store, *stage.inputs).notes(name)
    return [shard for result in results for shard in result["shards"]]


def _comparable(sketches: pa.Table) -> pa.Table:
    return sketches.filter(array(sketches, "kind") <= Kind.SHORT)


def _select_indexed_rows(_: Task, edits: pa.Table) -> pa.Table:
    rows = array(edits, "of_row")
    return table(row=distinct(rows[rows >= FOREIGN]))


def _shingle_kept_rows(
    fetch: Work, rule: TextRule, task: Task, *inputs: pa.Table
) -> Iterable[pa.Table]:
    *reading, requests, removed = inputs
    kept = requests.filter(find(array(removed, "row"), array(requests, "row")) < 0)
    for rows in filter(len, tables_of(fetch(task, *reading, kept))):
        values, offsets = shingle_sets(*byte_buffers(text_of(rows)), rule)
        yield rows.select(SKETCH).append_column("shingles", binaries(values, 8 * offsets))


def _store_shards(
    directory: Place, shard_bytes: int, work: Work, task: Task, *inputs: pa.Table
) -> None:
    task.notes["shards"] = []
    for rows in gathered(filter(len, tables_of(work(task, *inputs))), shard_bytes):
        chunk = write_chunk(directory, rows)
        first_row = rows["row"][0].as_py()
        task.notes["shards"].append(Shard(chunk.place.name, chunk.rows, chunk.nbytes, first_row))
        task.records_out += chunk.rows
