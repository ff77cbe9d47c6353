"""What the rows of an input are: vectors, texts, lists of items, or fingerprints."""

import re
from collections.abc import Iterator
from dataclasses import fields, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from minespark.errors import MinesparkError
from minespark.frequent.inputs import BasketInputs
from minespark.frequent.options import BasketOptions
from minespark.hashing.rule import TextRule
from minespark.hashing.simhash import simhashes
from minespark.runtime.arrays import array, byte_buffers, matrix_column, offsets_of, whole
from minespark.runtime.columns import Column, OpenSplit
from minespark.runtime.formats.reader import DataFile, Split, same_name
from minespark.runtime.inputs import Inputs
from minespark.runtime.listing import as_csv
from minespark.runtime.options import JobOptions, require
from minespark.runtime.values import MISSING, Faults, faults_at, id_values, is_text
from minespark.similarity.items import Shape
from minespark.similarity.sets import Sets, distinct_sets, shingle_sets
from minespark.sketches.values import keys_of
from minespark.vectors.choice import Choice, choose, usual_id
from minespark.vectors.fingerprints import fingerprints
from minespark.vectors.job import MOST_DENSIFIED
from minespark.vectors.reading import Form

DOCUMENT = re.compile(r"\.(txt|text|md)(\.\w+)?$", re.IGNORECASE)


def vector_shape(
    inputs: Inputs, options: Any, directed: bool, usual: tuple[str, ...] = (), lenient: bool = False
) -> Shape:
    """If `directed`, zero vectors are left out. If `lenient`, named columns may be another's."""
    try:
        choice = choose(inputs.files, options, usual)
    except MinesparkError:
        if not (lenient and (options.id_column or options.columns)):
            raise
        without_id = replace(
            options, id_column=None, columns=options.columns if options.id_column else ()
        )
        return vector_shape(inputs, without_id, directed, usual, lenient)
    require(
        not choice.sparse or choice.width <= MOST_DENSIFIED,
        f"Sparse vectors of {choice.width:,} values are past the limit of {MOST_DENSIFIED:,}. "
        "Reduce them first with svd or random-projection.",
    )
    described = f"vectors of {choice.width:,} values"
    described += f" (not from {', '.join(choice.left_out)[:200]})" if choice.left_out else ""
    make = partial(_vectors, choice, directed)
    return Shape(
        inputs.files,
        choice.columns(),
        make,
        described,
        choice.width,
        choice.left_out,
        () if choice.unnamed else choice.names,
    )


def _vectors(
    choice: Choice, directed: bool, rows: pa.Table, carried: pa.Table
) -> Iterator[pa.Table]:
    for points, weights, names in Form().blocks(choice.matrix(rows), np.ones(len(rows)), carried):
        every = made(matrix_column(points), fingerprints(points, weights), names)
        yield every if not directed or (live := points.any(axis=1)).all() else every.filter(live)


def made(features: pa.Array, keys: np.ndarray, carried: pa.Table) -> pa.Table:
    return pa.table([features, keys, *carried.columns], ["features", "key", *carried.column_names])


def header_of(files: list[DataFile], options: JobOptions, wanted: str | None = None) -> list[str]:
    """The columns of the first file that has any."""
    columns = {"": Column(wanted, "")} if wanted else {}
    found = (OpenSplit(Split(file, 0, file.size), options, columns).names for file in files)
    return next(filter(None, found), [])


def id_columns(names: list[str], options: Any) -> dict[str, Column]:
    name = options.id_column or usual_id(names, ())
    return {"id": Column(str(name), "--id-column", values=id_values)} if name else {}


def set_shape(inputs: Inputs, options: Any, fingerprinted: bool) -> Shape:
    """Texts if there is a column of them, and else lists, or the non-zero places of vectors."""
    rule = TextRule(options.ngram or TextRule.ngram, options.unit or TextRule.unit)
    finish = partial(_sets, options.seed if fingerprinted else None)
    files = list(map(as_csv, inputs.files))
    if (
        len(files) > 1
        and all(DOCUMENT.search(file.name) for file in files)
        and not _numeric(files[0], options)
    ):
        files = [replace(file, format="text") for file in files]
    text = options.text_column or "text"
    names = header_of([file for file in files if file.format != "fields"], options, text)

    def has(name: str) -> bool:
        return any(same_name(name, other) for other in names)

    ids = id_columns(names, options)
    if fingerprinted and (options.columns or (has("fingerprint") and not options.text_column)):
        column = Column((*options.columns, "fingerprint")[0], "--columns", values=_bit_values)
        return Shape(files, {"bits": column, **ids}, _given_bits, "fingerprints")
    if options.text_column or (has(text) and not (options.items_column or options.columns)):
        columns = {"text": Column(text, "--text-column", text=True), **ids}
        return Shape(
            files,
            columns,
            partial(finish, partial(_shingles, rule)),
            f"shingles of {rule.ngram} {rule.unit}s",
        )
    if options.columns or (has("features") and not has("items") and not options.items_column):
        choice = choose(inputs.files, options)
        return Shape(
            inputs.files,
            choice.columns(),
            partial(finish, partial(_places, choice)),
            "the non-zero places of vectors",
        )

    shared = {field.name: getattr(options, field.name) for field in fields(JobOptions)}
    chosen = {name: getattr(options, name) for name in ("items_column", "header", "comments")}
    try:
        baskets = BasketInputs.of(inputs, BasketOptions(**shared, **chosen))
    except MinesparkError as error:
        raise MinesparkError(f"{error} For texts, pass --text-column.") from None
    require(
        not baskets.is_long,
        "The input has a row for each item. Gather each set's items into a list.",
    )
    lines = baskets.inputs.files[0].format == "baskets"
    columns = {"items": baskets.columns["items"], **({} if lines else ids)}
    return Shape(
        baskets.inputs.files,
        columns,
        partial(finish, _listed),
        "each line's items" if lines else "lists of items",
    )


def _numeric(file: DataFile, options: JobOptions) -> bool:
    reader = OpenSplit(Split(replace(file, format="text"), 0, file.size), options, {}).reader
    with reader.utf8_input() as stream:
        return not re.search(rb"[^\d\s,;]", stream.read(4096))


def _shingles(rule: TextRule, rows: pa.Table) -> Sets:
    """A text that is shorter than one shingle is one shingle."""
    return shingle_sets(*byte_buffers(rows["text"]), rule, whole_if_short=True)


def _listed(rows: pa.Table) -> Sets:
    lists = whole(rows["items"])
    offsets = lists.offsets.to_numpy()
    return distinct_sets(keys_of(lists.flatten(), 0), offsets - offsets[0])


def _places(choice: Choice, rows: pa.Table) -> Sets:
    owners, axes = choice.matrix(rows).nonzero()
    offsets = offsets_of(np.bincount(owners, minlength=len(rows)))
    return distinct_sets(keys_of(pa.array(axes, pa.int64()), 0), offsets)


def _sets(seed: int | None, make: Any, rows: pa.Table, carried: pa.Table) -> Iterator[pa.Table]:
    sets = make(rows)
    features = (
        sets.column() if seed is None else pa.array(simhashes(sets.values, sets.offsets, seed))
    )
    every, live = made(features, sets.sums(), carried), np.diff(sets.offsets) > 0
    yield every if live.all() else every.filter(live)


def _bit_values(values: pa.Array, _: bool) -> tuple[pa.Array, Faults]:
    """64-bit integers, signed or not."""
    if not (is_text(values.type) or pa.types.is_integer(values.type)):
        raise TypeError(f"holds {values.type}, not 64-bit integers")
    faults = faults_at(values.is_null(), MISSING)
    if is_text(values.type):
        texts = [text or "" for text in values.to_pylist()]
        usable = [
            bool(re.fullmatch(r"-?\d{1,20}", t)) and -(2**63) <= int(t) < 2**64 for t in texts
        ]
        numbers = [
            int(text) % 2**64 if good else 0 for text, good in zip(texts, usable, strict=True)
        ]
        return pa.array(numbers, pa.uint64()), faults_at(
            ~np.array(usable), "is not a 64-bit integer"
        ) | faults
    return values.fill_null(0).cast(pa.uint64(), safe=False), faults


def _given_bits(rows: pa.Table, carried: pa.Table) -> Iterator[pa.Table]:
    yield made(whole(rows["bits"]), array(rows, "bits"), carried)
