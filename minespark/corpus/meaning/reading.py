"""Sketches that hold each document's `vector`, of length 1, from a column or from a model."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from minespark.corpus.copies import Kind, digests_of
from minespark.corpus.documents import corpus_columns, group_of, identity, named_columns, text_of
from minespark.corpus.meaning.embedding import Encoder
from minespark.corpus.meaning.options import SemanticOptions
from minespark.corpus.reading import Corpus
from minespark.runtime.arrays import array, matrix_column, table
from minespark.runtime.blocks import added
from minespark.runtime.checkpoints import Reached
from minespark.runtime.column_samples import find_present_rows, sample_present_values
from minespark.runtime.columns import Column, Columns, OpenSplit, match_columns
from minespark.runtime.formats.reader import Split
from minespark.runtime.inputs import Inputs
from minespark.runtime.source import REJECTED
from minespark.runtime.stored import Stored
from minespark.runtime.task import Task
from minespark.runtime.values import MISSING, Faults
from minespark.vectors.cells import vector_values
from minespark.vectors.choice import Choice, head_of
from minespark.vectors.directions import unit

EMBEDDING = re.compile(r"(?i).*embedding.*|\s*(emb|embed|vec|vectors?|features)\s*")
SLOWER = 2000  # embedding a byte of text, than most work on one
EMBEDDED_AT_ONCE = 1024


def semantic_columns(inputs: Inputs, options: SemanticOptions) -> Columns:
    if options.model:
        return corpus_columns(inputs.files, options)
    columns = dict(named_columns(options, options.text_column or ["text"]))
    if not (options.text_column or options.keep == "longest"):  # it is only for the report
        columns["text0"] = replace(columns["text0"], required=False)
    name, width = options.embedding_column or "embedding", 1
    for file in inputs.files:
        split = OpenSplit(Split(file, 0, file.size), options, {"": Column(name, "")})
        if head := head_of(split):
            try:
                name = _embedding_column(options, list(head))
                values = head[name]
                if not len(find_present_rows(values)):
                    values = sample_present_values(inputs.files, options, [name]).get(name, values)
                width = Choice((name,), 1, True).measured(values).width
            except (ValueError, TypeError) as error:
                raise split.reader.error(str(error)) from None
            break
    check = partial(_embeddings, width)
    return columns | {"vector": Column(name, "--embedding-column", values=check, lists=True)}


def _embedding_column(options: SemanticOptions, names: list[str]) -> str:
    usual = [name for name in names if EMBEDDING.fullmatch(name)]
    name = options.embedding_column or (usual[0] if len(usual) == 1 else "embedding")
    hint = "--embedding-column, or embed the text with --model Xenova/all-MiniLM-L6-v2"
    return str(match_columns({"": Column(name, hint)}, names)[""])


def _embeddings(width: int, values: pa.Array, typed: bool) -> tuple[pa.Array, Faults]:
    """A missing embedding is no fault, as a missing text is none. It becomes zeros."""
    vectors, faults = vector_values(width, False, values, typed)
    return vectors, {at: cause for at, cause in faults.items() if cause != MISSING}


def read_vectors(corpus: Corpus, encoder: Encoder | None) -> tuple[Stored, int]:
    """The sketches, and how many are blank. With a model, the checkpoint "embeddings" follows."""
    run = corpus.run
    sketches, totals = corpus.read(partial(_sketch, corpus.options.keep))
    if encoder is None:
        return sketches, totals["blank"]

    def embed() -> Reached:
        shared = encoder if run.maps_files else encoder.shared(run.work)
        count = min(run.partitions(SLOWER * sketches.nbytes), 16 * run.cores, sketches.rows)
        texts = sketches.split(max(count, sketches.partitions))
        embedded = run.step(partial(_embed, shared), texts).save("embed")
        return [embedded], added(embedded.notes)

    (embedded,), facts = corpus.reach("embeddings", embed)
    return run.even(embedded).numbered("doc"), facts["blank"]


def _sketch(keep: str, rows: pa.Table, totals: Counter[str]) -> pa.Table:
    absent, groups = array(rows, REJECTED), group_of(rows)
    if "vector" not in rows.column_names:
        return table(**identity(rows, keep), group=groups, absent=absent, text=text_of(rows))
    vectors = array(rows, "vector") if len(rows) else np.empty((0, 1))
    own = _described(vectors, groups, absent, totals)
    return table(**identity(rows, keep), **own if len(rows) else own | {"vector": pa.nulls(0)})


def _embed(encoder: Encoder, task: Task, rows: pa.Table) -> Iterator[pa.Table]:
    totals = Counter(blank=0)
    for start in range(0, max(1, len(rows)), EMBEDDED_AT_ONCE):
        some = rows[start : start + EMBEDDED_AT_ONCE]
        given = encoder.embed(some["text"]), array(some, "group"), array(some, "absent"), totals
        yield table(id=some["id"], row=some["row"], **_described(*given))
    task.notes.update(totals)


def _described(
    vectors: np.ndarray, groups: np.ndarray, absent: np.ndarray, totals: Counter[str]
) -> dict[str, np.ndarray | pa.Array]:
    vectors = unit(vectors).astype(np.float32, copy=False)
    kinds = np.where(absent, Kind.ABSENT, np.where(vectors.any(axis=1), Kind.SEARCHED, Kind.BLANK))
    digests = digests_of(vectors.ravel(), vectors.shape[1] * np.arange(len(vectors) + 1))
    totals["blank"] += int((kinds == Kind.BLANK).sum())
    return {
        "kind": kinds.astype(np.uint8),
        "digest": digests[:, 0] ^ groups,
        "check": digests[:, 1].copy(),
        "group": groups,
        "vector": matrix_column(vectors),
    }
