"""Entity resolution: block, compare field by field, weigh the evidence, and link."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa

from minespark.errors import MinesparkError
from minespark.graph.components import connected_components
from minespark.hashing.mix import mix64
from minespark.runtime.arrays import array, arrays, table, whole
from minespark.runtime.blocks import added
from minespark.runtime.column_samples import list_column_names
from minespark.runtime.columns import Column
from minespark.runtime.formats.reader import same_name
from minespark.runtime.inputs import Inputs
from minespark.runtime.keys import GOLDEN, mapped
from minespark.runtime.options import require
from minespark.runtime.task import Task
from minespark.similarity.candidates import Met, bucket_pairs, meeting
from minespark.similarity.entities.options import ResolveOptions
from minespark.similarity.entities.records import (
    LEVELS,
    MOST_FIELDS,
    Blocking,
    Records,
    compare,
    levels_of,
    plain,
)
from minespark.similarity.entities.weights import Weights, learn
from minespark.similarity.items import ITEM, ItemsJob, Shape, Side
from minespark.similarity.shapes import id_columns, made
from minespark.vectors.job import Record

CROWD, PAIRS_PER_RECORD = 24, 30
SAMPLE_ROWS, LEARNED_PAIRS = 1000, 3_000_000
TABLES = "left", "right"


def resolve(job: ItemsJob) -> Record:
    options: ResolveOptions = job.options
    run, fields = job.run, _fields(job.parts[0], options)
    items = job.load([_shape(part, fields, options) for part in job.parts])
    rows = items.rows
    pairs = bucket_pairs(
        items,
        Blocking(len(fields), options.seed),
        Records.of,
        rows.rows * PAIRS_PER_RECORD,
        False,
        CROWD,
    )
    share = min(1, LEARNED_PAIRS / max(1, pairs.rows))
    compared = meeting(items, pairs, partial(_compare, share)).keep("compare")
    run.free(pairs)

    sample = Records.of(
        pa.concat_tables(items.samples(SAMPLE_ROWS // len(items.sides), options.seed))["features"]
    )
    with job.locally("learn", len(sample.hashes), len(fields)):
        random = np.unique(
            compare(sample, sample, *np.triu_indices(len(sample.hashes), 1)), return_counts=True
        )
        patterns, at = np.unique(
            np.concatenate([note["patterns"] for note in compared.notes]), return_inverse=True
        )
        counts = (
            np.bincount(at, np.concatenate([note["counts"] for note in compared.notes])) / share
        )
        weights = learn((patterns, counts), random, len(fields), rows.rows)

    links = run.step(partial(_links, weights, options.threshold), compared).keep("link")
    edges = run.step(_edges, links)
    components = connected_components(edges, links.rows, rows.router("node"), options.seed)
    tables = {"pairs": job.write(run.step(partial(_pairs, items.sides), links), "write pairs")[0]}
    step = run.step(partial(_entities, items.sides), rows.select("id").numbered(ITEM), components)
    tables["entities"], notes = job.write(step, "write entities")

    entities = added(notes)["entities"]
    bits = {
        name: dict(zip(LEVELS[1:], (row[1:] / np.log(2)).round(2).tolist(), strict=True))
        for name, row in zip(fields, weights.levels, strict=True)
    }
    findings = [f"{rows.rows:,} records are {entities:,} entities, by {links.rows:,} links."]
    candidates = sum(note["candidates"] for note in compared.notes)
    metrics = {"weights": bits, "prior": round(weights.prior / np.log(2), 2)}
    return job.finish(
        tables,
        metrics,
        {"findings": findings},
        entities=entities,
        pairs=links.rows,
        candidates=candidates,
    )


def _id_columns(names: list[str], options: ResolveOptions) -> dict[str, Column]:
    """After the first column, one such as tax_id is evidence, and not the record's own id."""
    return id_columns([n for at, n in enumerate(names) if not at or same_name(n, "id")], options)


def _fields(inputs: Inputs, options: ResolveOptions) -> list[str]:
    names = list_column_names(inputs.files, options, {})
    ids = [column.name for column in _id_columns(names, options).values()]
    fields = [
        name.strip()
        for text in options.fields
        for name in ([text] if text in names else text.split(","))
    ]
    fields = fields or [
        n.strip() for n in names if n.strip() and not any(same_name(n, other) for other in ids)
    ]
    require(
        2 <= len(fields) <= MOST_FIELDS,
        f"Name from 2 to {MOST_FIELDS} --fields, not {len(fields)}. For one, use join.",
    )
    return fields


def _shape(inputs: Inputs, fields: list[str], options: ResolveOptions) -> Shape:
    columns = {str(at): Column(name, "--fields") for at, name in enumerate(fields)}
    names = list_column_names(inputs.files, options, columns)
    return Shape(
        inputs.files,
        columns | _id_columns(names, options),
        partial(_records, fields),
        f"the fields {', '.join(fields)}",
    )


def _records(fields: list[str], rows: pa.Table, carried: pa.Table) -> Iterator[pa.Table]:
    """A record with no field is an entity of its own."""
    columns = []
    for at, name in enumerate(fields):
        try:
            columns.append(plain(rows[str(at)]))
        except pa.ArrowException:
            raise MinesparkError(
                f"{name!r} holds {rows[str(at)].type}, which is not compared. See --fields."
            ) from None
    order = np.arange(len(rows) * len(fields)).reshape(len(fields), -1).T.ravel()
    features = pa.FixedSizeListArray.from_arrays(pa.concat_arrays(columns).take(order), len(fields))
    salts = mix64(np.arange(1, len(fields) + 1, dtype=np.uint64) * GOLDEN) | np.uint64(1)
    yield made(features, mix64((Records.of(features).hashes * salts).sum(axis=1)), carried)


def _compare(share: float, task: Task, batches: Iterator[Met]) -> Iterator[pa.Table]:
    """The notes count the patterns of a share of the pairs."""
    learned = []
    for left, right, i, j in batches:
        patterns = compare(Records.of(left["features"]), Records.of(right["features"]), i, j)
        draws = mix64(array(left, "key")[i] + array(right, "key")[j]) / 2.0**64
        learned.append(patterns[draws <= share])
        ends = {"src": array(left, ITEM)[i], "dst": array(right, ITEM)[j]}
        yield table(**ends, left=left["id"].take(i), right=right["id"].take(j), pattern=patterns)
    task.notes["patterns"], task.notes["counts"] = np.unique(
        np.concatenate(learned), return_counts=True
    )


def _links(weights: Weights, threshold: float, _: Task, rows: pa.Table) -> pa.Table:
    """However many pairs match, a pair that shares no field has shown nothing."""
    patterns, at = np.unique(array(rows, "pattern"), return_inverse=True)
    scores = (
        weights.probabilities(patterns) * levels_of(patterns, len(weights.levels)).any(axis=1)
    )[at]
    return rows.drop_columns("pattern").append_column("score", [scores]).filter(scores >= threshold)


def _edges(_: Task, links: pa.Table) -> pa.Table:
    return links.select(["src", "dst"])


def _named(
    sides: list[Side], numbers: np.ndarray, ids: pa.ChunkedArray, name: str, label: str
) -> dict[str, pa.Array]:
    """With two tables, also which each id is of. Ids of different types meet as text."""
    if len(sides) == 1:
        return {name: sides[0].names(ids)}
    second = numbers >= sides[0].end
    parts = [side.names(ids.filter(second == at)) for at, side in enumerate(sides)]
    kind = parts[0].type if parts[0].type == parts[1].type else pa.large_string()
    joined = pa.concat_arrays([whole(part).cast(kind) for part in parts])
    return {
        label: pa.array(TABLES).take(second.astype(int)),
        name: joined.take(np.argsort(np.argsort(second, kind="stable"))),
    }


def _pairs(sides: list[Side], _: Task, links: pa.Table) -> pa.Table:
    src, dst = arrays(links, "src", "dst")
    left, right = (
        _named(sides, src, links["left"], "left", "left_table"),
        _named(sides, dst, links["right"], "right", "right_table"),
    )
    return table(**left, **right, score=links["score"])


def _entities(sides: list[Side], task: Task, rows: pa.Table, components: pa.Table) -> pa.Table:
    """An entity's number is that of its first record."""
    numbers = array(rows, ITEM)
    entities = mapped(numbers, array(components, "node"), array(components, "component"), numbers)
    task.notes["entities"] = int((entities == numbers).sum())
    return table(**_named(sides, numbers, rows["id"], "id", "table"), entity=entities)
