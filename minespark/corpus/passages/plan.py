"""Cutting each unit that has occurred before.

For windows of N words this marks the very words that a suffix array does (Lee and others, 2022):
a word lies in a repeat of N or more exactly if it lies in a repeated window of N.
"""

from collections import Counter
from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa

from minespark.corpus.cleaning import Cleaner, Findings
from minespark.corpus.documents import corpus_columns, group_of, identity, text_of
from minespark.corpus.edits import PLACE_BITS, cutting, name_edits
from minespark.corpus.excerpts import cut_counts, review_cuts
from minespark.corpus.passages.options import SpanOptions
from minespark.corpus.passages.units import Units, anchored_windows, anchors, whole_lines
from minespark.corpus.reading import Corpus
from minespark.runtime.arrays import array, arrays, byte_buffers, list_items, table, whole
from minespark.runtime.blocks import Blocks
from minespark.runtime.checkpoints import Reached
from minespark.runtime.inputs import Inputs
from minespark.runtime.keyed import WORKING_BYTES, shared_keys, smallest_of
from minespark.runtime.keys import find
from minespark.runtime.stages import Run
from minespark.runtime.stored import Stored
from minespark.runtime.task import Task, unchanged

KEY = ("key", "check")
UNITS_AT_ONCE = 1 << 18  # a hash table of this many stays in the processor's cache


def cleaner(inputs: Inputs, options: SpanOptions) -> Cleaner:
    return Cleaner(options, corpus_columns(inputs.files, options), find_repeats)


def find_repeats(corpus: Corpus) -> Findings:
    """It resumes from the checkpoints "sketches" and "cuts".

    Cost: a pass, and a shuffle of 25 bytes for each line or paragraph. For words, 17 bytes for
    each anchor, then a pass over the documents with a shared one, and 25 bytes for each of its
    windows. Only repeated keys are sent back.
    """
    run, options = corpus.run, corpus.options
    documents, totals = corpus.read(partial(_sketch, options))

    def decide() -> Reached:
        units, count = documents, totals["units"]
        if options.unit == "word":
            units, count = _suspect_windows(corpus, documents, count)
        cuts = _repeats(run, units, count, documents)
        edits, tallies = name_edits(run.step(unchanged, cuts), documents)
        if units is not documents:
            units.remove()
        return [edits], tallies

    (edits,), tallies = corpus.reach("cuts", decide)
    record = {
        "counts": {"text_bytes": totals["bytes"], **cut_counts(tallies)},
        "recipe": {"unit": options.unit, "min_words": options.shortest},
    }
    return Findings(edits, tallies, record, partial(review_cuts, edits, options.seed))


def _listed(offsets: np.ndarray, values: np.ndarray) -> pa.Array:
    return pa.LargeListArray.from_arrays(offsets, np.ascontiguousarray(values))


def _salted(offsets: np.ndarray, keys: np.ndarray, rows: pa.Table) -> pa.Array:
    """Keys that are equal only within a group."""
    return _listed(offsets, keys ^ group_of(rows).repeat(np.diff(offsets)))


def _columns(units: Units, rows: pa.Table) -> dict[str, pa.Array | np.ndarray]:
    lists = {name: _listed(units.offsets, getattr(units, name)) for name in Units._fields[2:-1]}
    return {"key": _salted(units.offsets, units.key, rows), **lists, "filled": units.filled}


def _sketch(options: SpanOptions, rows: pa.Table, totals: Counter[str]) -> pa.Table:
    data, offsets = byte_buffers(text_of(rows))
    if options.unit == "word":
        ends, keys = anchors(data, offsets, options.shortest)
        own = {"key": _salted(ends, keys, rows)}
    else:
        units = whole_lines(data, offsets, options.unit == "paragraph", options.shortest)
        ends, own = units.offsets, _columns(units, rows)
    totals.update(units=int(ends[-1]), bytes=int(offsets[-1] - offsets[0]))
    return table(**identity(rows, options.keep), **own)


def _shares(run: Run, rows: Stored, count: int) -> Stored:
    return rows.split(run.partitions(max(rows.nbytes, count * WORKING_BYTES / 2)))


def _suspect_windows(corpus: Corpus, documents: Stored, count: int) -> tuple[Stored, int]:
    """The windows whose anchor occurs more than once, and how many they are."""
    run, anchored = corpus.run, _shares(corpus.run, documents.select("key", "row"), count)
    with run.scope():
        shared = shared_keys(run.step(_anchors, anchored), "anchors", count)
        requests = run.step(_requests, anchored, shared)
        keys = [key for key in corpus.columns if key.startswith(("text", "group"))]
        _, texts = corpus.fetch("request texts", requests, keys)
        units = texts.then(partial(_windows, corpus.options.shortest)).save("hash windows")
    return units, units.nbytes // 24


def _anchors(_: Task, documents: pa.Table) -> pa.Table:
    keys, owners = list_items(documents["key"])
    return table(key=keys, value=owners)


def _requests(_: Task, documents: pa.Table, shared: pa.Table) -> pa.Table:
    keys, owners = list_items(lists := whole(documents["key"]))
    chosen, offsets = find(array(shared, "key"), keys) >= 0, lists.offsets.to_numpy()
    flags = _listed(offsets - offsets[0], chosen)
    requests = table(row=documents["row"], doc=documents["doc"], chosen=flags)
    return requests.take(np.unique(owners[chosen]))


def _windows(size: int, rows: pa.Table) -> pa.Table:
    chosen = whole(rows["chosen"]).flatten().to_numpy(zero_copy_only=False)
    units = anchored_windows(*byte_buffers(text_of(rows)), size, chosen)
    return table(doc=rows["doc"], **_columns(units, rows))


def _repeats(run: Run, units: Stored, count: int, documents: Stored) -> Blocks:
    """Verdicts on the units that are not the first with their key, at their documents' homes."""
    units = _shares(run, units.select("doc", *Units._fields), count)
    shared = shared_keys(run.step(_places, units), "units", count, KEY)
    cuts = run.step(_cuts, units, shared).exchange("cut repeats", documents.router("doc"))
    run.free(shared)
    return cuts


def _flat(units: pa.Table) -> tuple[pa.Table, np.ndarray]:
    """A row for each unit, with its place as `value`, and the row that each came from."""
    starts, owners = list_items(units["start"])
    places = array(units, "doc")[owners] << PLACE_BITS | starts
    return table(**{name: whole(units[name]).flatten() for name in KEY}, value=places), owners


def _places(_: Task, units: pa.Table) -> Iterator[pa.Table]:
    rows, _owners = _flat(units)
    return (rows[at : at + UNITS_AT_ONCE] for at in range(0, max(1, len(rows)), UNITS_AT_ONCE))


def _cuts(_: Task, units: pa.Table, shared: pa.Table) -> pa.Table:
    rows, owners = _flat(units)
    firsts = smallest_of(rows, shared, KEY)
    later = np.flatnonzero(firsts < array(rows, "value"))
    docs, filled = (column[owners[later]] for column in arrays(units, "doc", "filled"))
    starts, ends = (whole(units[name]).flatten().to_numpy()[later] for name in ("start", "end"))
    return cutting(docs, firsts[later] >> PLACE_BITS, starts, ends, filled)
