"""Sketches as Spark columns of bytes: aggregates, and functions that query them.

All are Arrow UDFs, and work on Spark Connect. Estimates are structs of `estimate`, `lower` and
`upper`, as doubles. A null sketch gives nulls.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import Column
from pyspark.sql import functions as sql
from pyspark.sql.pandas.functions import arrow_udf

from minespark.errors import MinesparkError
from minespark.sketches.estimate import Estimate
from minespark.sketches.features import hash_features
from minespark.sketches.sketch import Sketch
from minespark.sketches.values import as_arrow, item_text

ESTIMATE = "estimate double, lower double, upper double"

Name = Column | str
_udf: Any = arrow_udf  # its overloads know no function of any number of columns


def build(template: Sketch, **columns: Name) -> Column:
    """The aggregate behind `Sketch.agg`."""
    template.check_roles(columns)
    roles = list(columns)

    def sketch(*arrays: pa.Array) -> bytes:
        return template.blank().update(**dict(zip(roles, arrays, strict=True))).to_bytes()

    return _udf(sketch, "binary")(*columns.values()).alias("sketch")


def merged(sketches: Iterable[Any]) -> bytes | None:
    """The merge of some sketches' bytes, or None if all are null."""
    opened = (Sketch.from_bytes(data) for data in sketches if isinstance(data, bytes | bytearray))
    first = next(opened, None)
    return first.merge_all(opened).to_bytes() if first else None


def merge(sketches: Name) -> Column:
    """For `groupBy().agg(...)`: one sketch from each group's, such as a month's from its days'."""

    def sketch(column: pa.Array) -> bytes | None:
        return merged(column.to_pylist())

    return _udf(sketch, "binary")(sketches).alias("sketch")


def _method(sketch: Sketch, name: str) -> Any:
    if not hasattr(sketch, name):
        raise MinesparkError(f"A {type(sketch).__name__} has no {name.strip('_')}.")
    return getattr(sketch, name)


def _each(name: str, returns: str, answer: Callable[..., Any], *sketches: Name) -> Column:
    """Answer for the sketches of each row."""

    def answer_rows(*columns: pa.Array) -> pa.Array:
        rows = zip(*(column.to_pylist() for column in columns), strict=True)
        answers = [None if None in row else answer(*map(Sketch.from_bytes, row)) for row in rows]
        if returns != ESTIMATE:
            return pa.array(answers)
        estimates = np.array([each or (None,) * 3 for each in answers], float)
        return _create_estimate_column(estimates.reshape(-1, 3))

    return _udf(answer_rows, returns)(*sketches).alias(name)


def _create_estimate_column(estimates: np.ndarray) -> pa.Array:
    """Convert a matrix with the columns of `Estimate` to structs, with null in place of NaN."""
    fields = [pa.array(values, from_pandas=True) for values in estimates.T]
    return pa.StructArray.from_arrays(fields, Estimate._fields)


def _group_by_sketch(sketches: pa.Array) -> Iterator[tuple[Sketch, np.ndarray]]:
    """Yield each distinct sketch of a binary column, and the indices of the rows that hold it."""
    rows = pa.table({"sketch": sketches, "index": np.arange(len(sketches))}).drop_null()
    groups = rows.group_by("sketch", use_threads=False).aggregate([("index", "list")])
    for data, indices in zip(groups["sketch"].to_pylist(), groups["index_list"], strict=True):
        yield Sketch.from_bytes(data), indices.values.to_numpy()


def _about_values(name: str, returns: str, sketch: Name | Sketch, values: Name) -> Column:
    """Ask each row's sketch about its value. Rows that share a sketch open it once."""
    fixed = sketch if isinstance(sketch, Sketch) else None

    def answer_rows(*columns: pa.Array) -> pa.Array:
        queries = as_arrow(columns[0])
        groups = [(fixed, np.arange(len(queries)))] if fixed else _group_by_sketch(columns[1])
        answers = np.full((len(queries), 3 if returns == ESTIMATE else 1), np.nan)
        for shared, indices in groups:
            answers[indices] = np.atleast_2d(_method(shared, name)(queries.take(indices))).T
        answers[queries.is_null(nan_is_null=True).to_numpy(False)] = np.nan
        if returns == ESTIMATE:
            return _create_estimate_column(answers)
        return pa.array(answers[:, 0], from_pandas=True).cast(pa.bool_())

    return _udf(answer_rows, returns)(values, *([] if fixed else [sketch])).alias(name)


def estimate(sketch: Name) -> Column:
    """Distinct values (HyperLogLog, Theta), the second moment (AMS), entropy, or DGIM's sum."""
    return _each("estimate", ESTIMATE, lambda one: _method(one, "estimate")(), sketch)


def quantile(sketch: Name, rank: float) -> Column:
    return _each("quantile", ESTIMATE, lambda one: _method(one, "quantile")(rank), sketch)


def rank(sketch: Name | Sketch, values: Name) -> Column:
    """The share of a KLL's values that are at or below each."""
    return _about_values("rank", ESTIMATE, sketch, values)


def frequency(sketch: Name | Sketch, values: Name) -> Column:
    return _about_values("frequency", ESTIMATE, sketch, values)


def contains(sketch: Name | Sketch, values: Name) -> Column:
    """Pass a filter itself, and not a column, to test a whole table against one."""
    return _about_values("contains", "boolean", sketch, values)


def top(sketch: Name, count: int = 10, item_type: str = "string") -> Column:
    """An array of the most common values, each an `item` and its estimate."""

    def rows(one: Sketch) -> list[dict[str, Any]]:
        return [
            {"item": _typed(item, item_type), **Estimate(*map(float, found))._asdict()}
            for item, found in _method(one, "top")(count)
        ]

    return _each("top", f"array<struct<item {item_type}, {ESTIMATE}>>", rows, sketch)


def sample(sketch: Name, item_type: str = "string") -> Column:
    def items(one: Sketch) -> list[Any]:
        return [_typed(item, item_type) for item in _method(one, "sample")()]

    return _each("sample", f"array<{item_type}>", items, sketch)


def _typed(item: Any, item_type: str) -> Any:
    return item_text(item) if item_type == "string" else item


def jaccard(left: Name, right: Name) -> Column:
    return _each("jaccard", ESTIMATE, lambda a, b: _method(a, "jaccard")(b), left, right)


def join_size(left: Name, right: Name) -> Column:
    return _each("join_size", ESTIMATE, lambda a, b: _method(a, "join_size")(b), left, right)


def union(left: Name, right: Name) -> Column:
    """The merge of two sketches of any kind."""
    return _each("union", "binary", lambda a, b: a.merge(b).to_bytes(), left, right)


def intersection(left: Name, right: Name) -> Column:
    """Of two theta sketches, as a sketch."""
    return _each(
        "intersection", "binary", lambda a, b: _method(a, "__and__")(b).to_bytes(), left, right
    )


def difference(left: Name, right: Name) -> Column:
    """Of two theta sketches, as a sketch."""
    return _each(
        "difference", "binary", lambda a, b: _method(a, "__sub__")(b).to_bytes(), left, right
    )


def hashed_features(tokens: Name, features: int = 1 << 20, **options: Any) -> Column:
    """`hash_features` of an array of strings or integers, as a struct of `indices` and `values`."""

    def hashed(column: pa.Array) -> pa.Array:
        matrix = hash_features(column, features, **options)
        parts = matrix.indices.astype(np.int32), matrix.data
        lists = [pa.ListArray.from_arrays(matrix.indptr, values) for values in parts]
        return pa.StructArray.from_arrays(lists, ["indices", "values"])

    texts = (sql.col(tokens) if isinstance(tokens, str) else tokens).cast("array<string>")
    return _udf(hashed, "indices array<int>, values array<double>")(texts).alias("features")
