"""Dedup of one batch against indexes of earlier ones.

The indexed documents that share a key with the batch are put ahead of it, as documents already
known to be kept. The usual plan then runs, so its promises hold across runs.
"""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa

from minespark.corpus.copies import Kind
from minespark.corpus.duplicates.batches import Batch, Shard
from minespark.corpus.duplicates.index import SHARDS, Index, format_location
from minespark.corpus.duplicates.options import DedupOptions
from minespark.corpus.duplicates.revisions import find_self_matching_file, find_unchanged_file
from minespark.corpus.edits import FOREIGN, names_of
from minespark.corpus.reading import Corpus
from minespark.errors import MinesparkError
from minespark.hashing.mix import mix64
from minespark.hashing.values import text_hashes
from minespark.runtime.arrays import array, arrays, table, taken
from minespark.runtime.blocks import Each, added
from minespark.runtime.checkpoints import Facts
from minespark.runtime.commit import refuse_overlap
from minespark.runtime.inputs import Inputs
from minespark.runtime.keyed import WORKING_BYTES, look_up
from minespark.runtime.keys import KeyIndex, distinct
from minespark.runtime.options import require
from minespark.runtime.places import Place
from minespark.runtime.routing import ByKey, ByRange
from minespark.runtime.source import Addresses
from minespark.runtime.stages import Run, Step
from minespark.runtime.stored import Stored, read_chunk
from minespark.runtime.task import Task

SKETCH = ["id", "row", "kind", "digest", "check", "bands", "weight"]
FETCHED_TYPES = {"shingles": pa.large_binary(), "digest": pa.uint64()}

Located = tuple[Place, Shard, int]  # and what makes its rows' numbers foreign ones


def check_indexes(inputs: Inputs, options: DedupOptions) -> list[Inputs]:
    """Refuse unsuitable indexes before Spark starts. No output may overlap one."""
    against, target = _opened(options)
    if target:
        refuse_overlap("index", target.folder, inputs.territory)
    return [Inputs(territory=[index.folder]) for index in [*against, *filter(None, [target])]]


def _opened(options: DedupOptions) -> tuple[list[Index], Index | None]:
    target = Index.open(options.save_index, options, True) if options.save_index else None
    folders = dict.fromkeys(Place.of(location).resolved() for location in options.against)
    is_new = [target is not None and folder == target.folder for folder in folders]
    return list(map(Index.open, folders, [options] * len(folders), is_new)), target


def confirm_saved(options: DedupOptions, record: Facts) -> None:
    if target := _opened(options)[1]:
        if target.has_pending:  # the run was killed between its two commits
            with target.locked(options):
                pass
        require(
            target.find_batch(record["index"]["batch"]),
            f"This run has finished before, but {target.folder} no longer holds its documents. "
            "To run it again, pass --overwrite.",
        )


@dataclass(frozen=True)
class Increment:
    corpus: Corpus
    sketches: Stored
    content: str = ""
    against: Sequence[Index] = ()  # with only the batches that this one is compared with
    target: Index | None = None
    retried: bool = False
    revised_content: str | None = None  # of the target's batch that the input is a revision of

    @classmethod
    def of(cls, corpus: Corpus, sketches: Stored) -> "Increment":
        against, target = _opened(corpus.options)
        if not (indexes := [*against, *filter(None, [target])]):
            return cls(corpus, sketches)
        content, compared = _content(corpus.run, sketches), {}
        for index in indexes:
            if not target or index.folder != target.folder:
                index.check_batch_survives(corpus.output, [content])
            replaced = index.find_output_batches(corpus.output)
            compared[index.folder] = index.select_compared(content, replaced)
        retried = any(index.find_batch(content) for index in indexes)
        others = [compared[index.folder] for index in against]
        increment = cls(corpus, sketches, content, others, target, retried)
        for index in (compared[i.folder] for i in indexes if not i.find_batch(content)):
            if overlap := find_unchanged_file(corpus, index.batches):
                increment = increment._revise_batch(index, *overlap)
        return increment

    def exclude_own_entries(self, edits: Stored) -> "Increment | None":
        """If `edits` match rows to their own entries, return the increment to decide anew with."""
        batches = [(batch, first) for _, batch, first in self._batches]
        if not (overlap := find_self_matching_file(self.corpus, batches, edits)):
            return None
        return self._revise_batch(
            next(i for i in self.against if overlap[0] in i.batches), *overlap
        )

    def _revise_batch(self, index: Index, batch: Batch, path: str) -> "Increment":
        """Return an increment that replaces `batch`, which has `path`, or raise if it may not."""
        output, paths = self.corpus.output, {str(file.place) for file in self.corpus.inputs.files}
        # From Python the output is not yet known, so the input must cover the batch.
        is_same_run = (
            batch.output == format_location(output)
            if output
            else paths >= {f.path for f in batch.files}
        )
        is_saved = self.target is not None and index.folder == self.target.folder
        if not (is_same_run and is_saved) or self.revised_content not in (None, batch.content):
            raise self.create_overlap_error(index, batch, path)
        others = [
            i.select_compared("", [batch]) if i.folder == index.folder else i for i in self.against
        ]
        return replace(self, against=others, revised_content=batch.content)

    def create_overlap_error(self, index: Index, batch: Batch, path: str) -> MinesparkError:
        return MinesparkError(
            f"Rows of {path} are in the index {index.folder} already, and would be removed as "
            f"duplicates of themselves. To replace their batch, pass --save-index {index.folder} "
            f"--overwrite and its output, {batch.output or 'the directory that holds its result'}. "
            "Otherwise pass only new files, and give new rows a new file name."
        )

    def check_not_overtaken(self, index: Index, replaced: Sequence[Batch]) -> None:
        """Raise if `index`, the locked target, has batches that this one was not compared with."""
        current = index.select_compared(self.content, replaced).batches
        for seen in (other.batches for other in self.against if other.folder == index.folder):
            require(
                {(b.content, b.kept) for b in current} <= {(b.content, b.kept) for b in seen}
                and all(index.find_batch(b.content) for b in seen),
                f"Another run changed {index.folder} meanwhile. Repeat this one, which resumes.",
            )

    @property
    def _batches(self) -> list[tuple[Place, Batch, int]]:
        """Each earlier batch, with its folder and the number of its first row."""
        batches = [(index.folder, batch) for index in self.against for batch in index.batches]
        firsts = FOREIGN + np.cumsum([0, *(batch.rows for _, batch in batches)])
        return [(*entry, int(first)) for entry, first in zip(batches, firsts, strict=False)]

    @property
    def state(self) -> str:
        """Tells the checkpoints of runs against different batches apart."""
        known = "".join(shard.name for _, batch, _ in self._batches for shard in batch.shards)
        return known and "-" + hashlib.sha256(known.encode()).hexdigest()[:12]

    @property
    def indexed(self) -> int:
        return sum(shard.rows for _, batch, _ in self._batches for shard in batch.shards)

    def record(self) -> Facts:
        facts = {"batch": self.content, "retried": self.retried, "compared_with": self.indexed}
        if self.target:
            facts["saved_to"] = format_location(self.target.folder)
        return {"index": facts} if self.content else {}

    def addresses(self) -> Addresses | None:
        """Indexed documents go by their files' whole paths. A DataFrame's have none."""
        names, firsts = list[str | None](), list[int]()
        for _, batch, first in self._batches:
            names += [file.path for file in batch.files] or [None]
            firsts += [first + file.first_row for file in batch.files] or [first]
        return Addresses(pa.array(names, pa.large_string()), np.array(firsts)) if names else None

    def _groups(self) -> list[list[Located]]:
        """The shards of each task, which holds their keys and maps the rest."""
        shards = [
            (folder / SHARDS / shard.name, shard, first)
            for folder, batch, first in self._batches
            for shard in batch.shards
        ]
        count = min(len(shards), self.corpus.run.partitions(self.indexed * self._key_bytes))
        parts = np.array_split(np.arange(len(shards)), count)
        return [[shards[at] for at in part] for part in parts]

    @property
    def _key_bytes(self) -> int:
        return WORKING_BYTES * (int(self.sketches.schema.field("bands").type.list_size) + 1)

    def with_relatives(self) -> tuple[Stored, int]:
        """The sketches, after those of indexed documents that share a key, and their weight.

        Cost: a shuffle of the batch's keys and the index's. The index's shingles are not read.
        """
        if not self.indexed:
            return self.sketches, 0
        run, own, shards = self.corpus.run, self.sketches, Each(self._groups())
        router = ByKey("key", run.partitions((self.indexed + own.rows) * self._key_bytes))
        with run.scope():
            keys = run.step(_keys, own.select("kind", "digest", "bands")).exchange("keys", router)
            asked = run.step(_indexed_keys, shards)
            hits = look_up(asked, "indexed keys", run.step(_distinct_keys, keys), router)
            old = run.step(_relatives, shards, hits).save("pick indexed documents")
        new = run.step(as_indexed, own.select(*SKETCH)).save("follow with the batch")
        both = Stored.from_tasks([old.chunks + new.chunks])
        return run.even(both).numbered("doc"), added(old.notes)["weight"]

    def fetch(self, requests: Step, column: str = "shingles", alias: str = "text") -> Step:
        """The requests for indexed rows, with their shards' `column` under the name `alias`."""
        groups = self._groups()
        starts = np.array([first + shard.first_row for (_, shard, first), *_ in groups])
        placed = requests.exchange(f"request {column}", ByRange("row", len(groups), starts))
        return requests.run.step(partial(_read_column, column, alias), placed, Each(groups))

    def with_own_ids(self, edits: Stored) -> Stored:
        """An index's ids may be of another type than the batch's."""
        kind = self.sketches.schema.field("id").type
        return edits.typed(pa.int64() if kind == pa.null() else kind, "id")


def _content(run: Run, sketches: Stored) -> str:
    """A hash of the documents and their ids that ignores their order."""
    notes = run.step(_hash, sketches.select("id", "digest", "check")).notes("identify batch")
    return f"{sketches.rows:x}-{added(notes)['sum'] % 2**64:016x}"


def _hash(task: Task, sketches: pa.Table) -> None:
    digests, checks = arrays(sketches, "digest", "check")
    task.notes["sum"] = int(mix64(mix64(text_hashes(sketches["id"]) ^ digests) ^ checks).sum())


def _keys(_: Task | None, sketches: pa.Table) -> pa.Table:
    kinds, digests, bands = arrays(sketches, "kind", "digest", "bands")
    return table(key=np.append(digests[kinds <= Kind.SHORT], bands[kinds == Kind.SEARCHED]))


def _distinct_keys(_: Task, keys: pa.Table) -> pa.Table:
    return table(key=distinct(array(keys, "key")))


def _indexed_keys(_: Task, shards: list[Located]) -> Iterator[pa.Table]:
    for place, shard, _first in shards:
        yield _keys(None, read_chunk(place, shard.rows, ["kind", "digest", "bands"]))


def _relatives(task: Task, shards: list[Located], hits: pa.Table) -> Iterator[pa.Table]:
    known, task.notes["weight"] = KeyIndex(array(hits, "key")), 0
    for place, shard, first in shards:
        rows = read_chunk(place, shard.rows, SKETCH)
        keys = np.column_stack(arrays(rows, "digest", "bands"))
        rows = rows.filter((known.find(keys.ravel()).reshape(keys.shape) >= 0).any(axis=1))
        task.notes["weight"] += int(array(rows, "weight").sum())
        yield rows.set_column(1, "row", [array(rows, "row") + first])


def as_indexed(_: Task, sketches: pa.Table) -> pa.Table:
    return sketches.select(SKETCH).set_column(0, "id", names_of(sketches)["id"])


def _read_column(
    column: str, alias: str, _: Task, requests: pa.Table, shards: list[Located]
) -> Iterator[pa.Table]:
    requests = requests.sort_by("row")
    wanted, starts = array(requests, "row"), [first + s.first_row for _, s, first in shards]
    bounds = [*np.searchsorted(wanted, starts), len(wanted)]
    yield requests[:0].append_column(alias, pa.array([], FETCHED_TYPES[column]))
    for (place, shard, first), low, high in zip(shards, bounds, bounds[1:], strict=False):
        if low < high:
            rows = read_chunk(place, shard.rows, ["row", column])
            found = taken(rows, np.searchsorted(array(rows, "row"), wanted[low:high] - first))
            yield requests[low:high].append_column(alias, found[column])
