"""What a corpus holds, estimated from the sketches of a sample."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from minespark.corpus.copies import Kind
from minespark.corpus.documents import text_of
from minespark.corpus.duplicates.extrapolation import DRAWS, SURE, extrapolate
from minespark.corpus.duplicates.options import DedupOptions, Recipe
from minespark.corpus.duplicates.sketch import sketch_rows
from minespark.errors import MinesparkError
from minespark.graph.union_find import local_components
from minespark.runtime.arrays import arrays, byte_buffers
from minespark.runtime.columns import Columns
from minespark.runtime.formats.reader import DataFile
from minespark.runtime.keys import encode, mapped
from minespark.runtime.sampling import Sample, sample

SHUFFLE_BLOCK = 32 << 10  # what Spark compresses at a time
FEW = 30  # candidates, below which their mean size says less than that of all documents


class Crowd(NamedTuple):
    """A component of candidates that may be too heavy for one task."""

    documents: float
    weight: float


class Census(NamedTuple):
    """Totals for the whole input. An array holds equally likely estimates."""

    sample: Sample[tuple[pa.Table, float]]
    documents: float
    text_bytes: float
    sketch_bytes: float
    id_bytes: float  # of one id
    lz4_ratio: float
    copies: np.ndarray  # exact ones
    keys: np.ndarray  # band keys, counting each once in a task
    candidates: np.ndarray
    components: np.ndarray
    candidate_bytes: float  # of one candidate's text
    shared_bands: float  # of one candidate
    crowds: list[Crowd]


def _sketch(recipe: Recipe, keep: str, rows: pa.Table) -> tuple[pa.Table, float]:
    """A block's sketches with each text's length, and how well its text compresses."""
    data, offsets = byte_buffers(text_of(rows))
    text = data[offsets[0] : offsets[-1]][:SHUFFLE_BLOCK]
    ratio = min(1, len(pa.compress(text, "lz4_raw")) / max(1, len(text)))
    return sketch_rows(rows, recipe, keep).append_column("length", [np.diff(offsets)]), ratio


def take_census(
    files: Sequence[DataFile], options: DedupOptions, columns: Columns, budget: int
) -> Census:
    recipe, rng = options.recipe(), np.random.default_rng(options.seed)
    work = partial(_sketch, recipe, options.keep)
    taken = sample(files, options, columns, budget, work)
    if not taken.blocks:
        raise MinesparkError("The input has no documents.")
    tables, scale = [rows for rows, _ in taken.blocks], 1 / taken.fraction
    names = "kind", "digest", "bands", "length", "weight"
    pieces = zip(*(arrays(rows, *names) for rows in tables), strict=True)
    kinds, digests, bands, lengths, weights = map(np.concatenate, pieces)
    blocks = np.arange(len(tables)).repeat(list(map(len, tables)))

    comparable = np.flatnonzero(kinds <= Kind.SHORT)
    codes, firsts = encode(digests[comparable])
    distinct = _clusters(codes, blocks[comparable], taken.fraction, rng)[1] * scale
    # A text with many copies is likelier to be sampled than any one document.
    fraction = min(1, len(firsts) / max(1, float(np.median(distinct))))
    docs = comparable[firsts][kinds[comparable[firsts]] == Kind.SEARCHED]
    grown = distinct / max(1, len(firsts))

    bands = bands[docs]
    keys, leaders = encode(bands.ravel())
    owners = np.arange(len(keys)) // recipe.banding.bands
    nodes, roots = local_components(owners, owners[leaders[keys]])
    labels, _ = encode(mapped(np.arange(len(docs)), nodes, roots, np.arange(len(docs))))
    lone, clusters = _clusters(labels, blocks[docs], fraction, rng)
    sizes = np.bincount(labels)
    linked = docs[sizes[labels] > 1]
    shared = (np.bincount(keys)[keys] > 1).sum()
    crowds = np.column_stack([sizes, np.bincount(labels, weights[docs])])
    crowds = crowds[(sizes >= SURE) | ((sizes > 1) & (crowds[:, 1] > options.task_bytes))]
    known = len(linked) >= (FEW if fraction < 1 else 1)
    return Census(
        sample=taken,
        documents=len(kinds) * scale,
        text_bytes=lengths.sum() * scale,
        sketch_bytes=(sum(rows.nbytes for rows in tables) - lengths.nbytes) * scale,
        id_bytes=max(8, sum(rows["id"].nbytes for rows in tables) / len(kinds)),
        lz4_ratio=float(np.mean([ratio for _, ratio in taken.blocks])),
        copies=np.maximum(0, len(comparable) * scale - distinct),
        keys=len(leaders) * grown,
        candidates=(len(docs) - lone) * grown,
        components=(clusters - lone) * grown,
        candidate_bytes=lengths[linked].mean() if known else lengths.mean(),
        shared_bands=shared / len(linked) if len(linked) else 1,
        crowds=[Crowd(*crowd) for crowd in crowds / fraction],
    )


def _clusters(
    labels: np.ndarray, blocks: np.ndarray, fraction: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The corpus's lone documents and its clusters, lone ones included, times `fraction`.

    Neighbours are sampled together, so a cluster's members in one block count as a single draw.
    """
    if not len(labels):
        return np.zeros(DRAWS), np.zeros(DRAWS)
    units = labels[encode(labels, blocks)[1]]
    spread, members = np.bincount(units), np.bincount(labels)
    lone, firsts = extrapolate(spread, fraction, rng)
    alone_in_block = (members == 1).sum() / max(1, (spread == 1).sum())
    return lone * len(units) * alone_in_block, firsts * len(units)
