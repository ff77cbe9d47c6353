"""What differs between objectives over rows: how they are read, and what a task makes of some."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from xxhash import xxh3_64_intdigest

from minespark.hashing.rule import TextRule
from minespark.runtime.arrays import array, byte_buffers, whole
from minespark.runtime.columns import Column
from minespark.runtime.dictionaries import dictionary_of
from minespark.runtime.inputs import Inputs
from minespark.runtime.keys import mapped, repeats
from minespark.runtime.listing import as_csv
from minespark.runtime.loading import read_checked
from minespark.runtime.options import require
from minespark.runtime.stored import Stored, write_chunk
from minespark.runtime.task import Task
from minespark.runtime.values import id_values, weight_values
from minespark.selection.picking.greedy import Objective
from minespark.selection.picking.objectives import Coverage, Facility, SetFunction
from minespark.similarity.items import Items, ItemsJob, Shape
from minespark.similarity.sets import Sets, shingle_sets
from minespark.similarity.shapes import header_of, id_columns, made, set_shape, vector_shape
from minespark.sketches.values import keys_of
from minespark.vectors.directions import unit
from minespark.vectors.nearest import squared_distances

COST = ".(cost)"
NGRAM = 2
DRIVER_TASKS, MOST_TASKS = 4, 16  # in task_bytes: what is picked from in one place, and the limit
EXACT_POINTS, PART_POINTS, LAST_POINTS = 30_000, 2048, 8192
MOST_EXACT_POINTS, MOST_SAMPLE_VALUES = 300_000, 1 << 26
CLIENTS, CLIENTS_EACH, BOUND_PAIRS = 20_000, 50, 2e9


@dataclass(frozen=True)
class Problem(ABC):
    """Capacities are in rows."""

    whole: int  # is picked from at once by default
    most: int  # and on request
    part: int
    last: int  # survivors for the last round

    @abstractmethod
    def objective(self, rows: pa.Table, stage: str) -> Objective:
        """`stage` is "whole", "first", "middle", "last" or "bound"."""

    @staticmethod
    def capacities(items: Items) -> tuple[int, int, int, int]:
        each = items.run.task_bytes * items.rows.rows / max(1, items.rows.nbytes)
        whole, most, part = (math.ceil(each * n) for n in (DRIVER_TASKS, MOST_TASKS, 1))
        return whole, most, part, whole


@dataclass(frozen=True)
class Covering(Problem):
    weights: Stored | None  # key, weight

    def objective(self, rows: pa.Table, stage: str) -> Objective:
        values, offsets = Sets.of(rows["features"])
        codes, keys = dictionary_of(pa.chunked_array([values]))
        weights = np.ones(len(keys))
        if self.weights:
            given = self.weights.collect()
            weights = mapped(keys.to_numpy(), array(given, "key"), array(given, "weight"), 1.0)
        return Coverage(codes, offsets, weights)


@dataclass(frozen=True)
class Locating(Problem):
    """After the first round, the clients are a sample of all points."""

    cosine: bool
    reach: float
    count: int
    sample: Stored | None

    @property
    def scale(self) -> float:
        """With it, the similarity of unit vectors is 1 + cosine."""
        return 0.5 if self.cosine else 1.0

    def points(self, rows: pa.Table) -> np.ndarray:
        return unit(array(rows, "features")) if self.cosine else array(rows, "features")

    def objective(self, rows: pa.Table, stage: str) -> Objective:
        clients = points = self.points(rows)
        if stage not in ("whole", "first"):
            assert self.sample
            sizes = {"middle": 2 * PART_POINTS, "bound": max(1000, int(BOUND_PAIRS / self.count))}
            clients = self.points(self.sample.collect()[: sizes.get(stage)])
        return Facility(points, clients, self.reach, self.scale * self.count / len(clients))


@dataclass(frozen=True)
class Calling(Problem):
    function: Callable[[list[Any]], float]

    def objective(self, rows: pa.Table, stage: str) -> Objective:
        return SetFunction(self.function, _records(rows))


def _records(rows: pa.Table) -> list[dict[str, Any]]:
    names = [name for name in rows.column_names if name[0] == "." and name != COST]
    return list(rows.select(names).rename_columns([name[1:] for name in names]).to_pylist())


def pose(job: ItemsJob, function: Any) -> tuple[Items, Problem]:
    """Read the rows. Cost: one pass, and for facility location two over a copy."""
    options, inputs = job.options, job.parts[0]
    if function:
        shape = _row_shape(inputs, options)
    elif options.objective == "facility":
        shape = vector_shape(inputs, options, options.metric == "cosine")
    else:
        shape = set_shape(inputs, replace(options, ngram=options.ngram or NGRAM), False)
    if options.cost_name:
        cost = Column(options.cost_name, "--cost-column", values=weight_values)
        shape = shape._replace(columns={**shape.columns, COST: cost})
    items = job.load([shape], inputs)
    require(items.rows.rows, "There is nothing to pick: every row is empty.")
    if function:
        return items, Calling(*Problem.capacities(items), function)
    if options.objective == "facility":
        return items, _locating(items, options)
    return items, Covering(*Problem.capacities(items), _weights(job, "text" in shape.columns))


def _row_shape(inputs: Inputs, options: Any) -> Shape:
    files = list(map(as_csv, inputs.files))
    names = header_of(files, options)
    columns = {f".{name}": Column(name, "", required=False, lists=True) for name in names}
    return Shape(files, columns | id_columns(names, options), _keyed, "rows for your function")


def _keyed(_: pa.Table, carried: pa.Table) -> Iterator[pa.Table]:
    keys = [xxh3_64_intdigest(repr(row).encode()) for row in _records(carried)]
    yield made(pa.nulls(len(keys)), np.array(keys, np.uint64), carried)


def _weights(job: ItemsJob, of_texts: bool) -> Stored | None:
    if not (options := job.options).weights:
        return None
    columns = {
        "item": Column("item", "its header", leading=True, values=id_values),
        "weight": Column("weight", "its header", leading=True, values=weight_values),
    }
    rows = read_checked(job, "weights", job.parts[1], columns, MOST_TASKS).collect()
    if of_texts:
        rule = TextRule(options.ngram or NGRAM, options.unit or TextRule.unit)
        grams = shingle_sets(*byte_buffers(rows["item"].cast(pa.large_string())), rule, True)
        odd = np.flatnonzero(np.diff(grams.offsets) != 1)
        for item in rows["item"].take(odd[:1]).to_pylist():
            require(False, f"The weight of {item!r} is not that of one n-gram of {rule.ngram}.")
    keys = grams.values if of_texts else keys_of(whole(rows["item"]), 0)
    for item in rows["item"].take(repeats(keys)[:1]):
        require(False, f"{item.as_py()!r} has several weights.")
    return Stored.of([write_chunk(job.run.work, pa.table({"key": keys, "weight": rows["weight"]}))])


def _locating(items: Items, options: Any) -> Locating:
    run, count, cosine = items.run, items.rows.rows, options.metric == "cosine"
    reach, sample = 4.0, None
    if not cosine:  # twice the farthest distance from the mean, squared
        notes = run.step(_sum, items.rows).notes("find mean")
        mean = np.sum([note["sum"] for note in notes], axis=0) / count
        notes = run.step(partial(_farthest, mean), items.rows).notes("find reach")
        reach = 4 * float(np.float32(max(note["farthest"] for note in notes) ** 0.5)) ** 2
    width = items.rows.schema.field("features").type.list_size
    fits = Problem.capacities(items)
    at_once, most = min(EXACT_POINTS, fits[0]), min(MOST_EXACT_POINTS, fits[1])
    if count > at_once or options.parts or options.method == "distributed":
        size = min(max(CLIENTS, CLIENTS_EACH * (options.k or 0)), MOST_SAMPLE_VALUES // width)
        (rows,) = items.samples(size, options.seed)
        sample = Stored.of([write_chunk(run.work, rows.select(["features"]))])
    return Locating(at_once, most, PART_POINTS, LAST_POINTS, cosine, reach, count, sample)


def _sum(task: Task, rows: pa.Table) -> None:
    task.notes["sum"] = array(rows, "features").sum(axis=0, dtype=float)


def _farthest(mean: np.ndarray, task: Task, rows: pa.Table) -> None:
    points = array(rows, "features")
    squares = squared_distances(points, mean[None], np.zeros(len(points), np.int32))
    task.notes["farthest"] = squares.max(initial=0)
