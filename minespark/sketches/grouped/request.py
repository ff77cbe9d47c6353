"""Which sketch to make of which columns, and what to ask it."""

import binascii
from base64 import b64decode
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from inspect import signature
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from minespark.errors import MinesparkError
from minespark.runtime.options import require
from minespark.runtime.values import Faults, is_text
from minespark.sketches.distinct import DistinctSketch
from minespark.sketches.sketch import Check, Prepared, Sketch
from minespark.sketches.values import format_numbers, item_values

SKETCH = "sketch"  # a column of sketches' bytes, and its role in a request


@dataclass(frozen=True)
class Request:
    """Made by `Sketch.of` or `stored`. Stored sketches tell their own kind, once one is read."""

    sketch: Any
    columns: Mapping[str, str]  # by role: values, weights, times, ids, or sketch
    query: Mapping[str, Any]
    as_text: bool = False

    @classmethod
    def of(cls, sketch: Sketch, column: str, others: dict[str, Any]) -> "Request":
        as_text = bool(others.pop("as_text", False))
        roles = {role: others.pop(role, None) for role in sketch.inputs} | {"values": column}
        columns = {role: name for role, name in roles.items() if name is not None}
        require(all(isinstance(n, str) for n in columns.values()), "Give each column by its name.")
        sketch.check_roles(columns)
        return cls(None, columns, others, as_text).like(sketch)

    def like(self, sketch: Sketch) -> "Request":
        """For this kind of sketch. A query that it cannot answer fails now, not after a pass."""
        if unknown := set(self.query) - set(signature(sketch.answers).parameters):
            raise MinesparkError(f"{type(sketch).__name__} takes no {min(unknown)}.")
        sketch.answers(**self.query)
        return replace(self, sketch=sketch)

    def check(self, role: str) -> Check:
        if role == SKETCH:
            return partial(sketch_values, self.sketch)
        check: Check = self.sketch.inputs[role]
        if not self.as_text or check is not item_values:
            return check
        return _format_keys if isinstance(self.sketch, DistinctSketch) else _texts

    def prepare(self, columns: Mapping[str, pa.Array], spelled: bool) -> tuple[Prepared, Any]:
        if SKETCH not in columns:
            return self.sketch.prepare(columns, spelled and not self.as_text)
        return {SKETCH: columns[SKETCH].drop_null()}, columns[SKETCH].is_valid().to_numpy(False)

    def piece_columns(self) -> list[str]:
        """The sketch, and then the prepared columns that may stand in its place."""
        empty = {role: self.check(role)(pa.nulls(0), True)[0] for role in self.columns}
        return list(dict.fromkeys([SKETCH, *self.prepare(empty, False)[0]]))

    def describe(self) -> dict[str, Any]:
        return {
            "sketch": repr(self.sketch),
            "kind": self.sketch.type_name,
            "columns": dict(self.columns),
            "as_text": self.as_text,
        }


def stored(column: str = SKETCH, **query: Any) -> Request:
    """For `minespark.sketch`: merge the sketches whose bytes a column holds.

    They may be ours, or those of Spark's `hll_sketch_agg`, `theta_sketch_agg` or
    `kll_sketch_agg_double`. `query` are the arguments of their `answers`.
    """
    return Request(None, {SKETCH: column}, query)


def named_requests(named: Mapping[str, Any]) -> dict[str, Request]:
    """Those of a function's keyword arguments that ask for a sketch."""
    for name, value in named.items():
        require(not isinstance(value, Sketch), f"Say what {name} is a sketch of: .of('column').")
    requests = {name: value for name, value in named.items() if isinstance(value, Request)}
    require(requests, "Ask for a sketch, such as users=HyperLogLog().of('user').")
    for name in requests:
        usable = name.isidentifier() and name.casefold() != "rejected"
        require(usable, f"{name!r} cannot name a sketch. Use letters, digits and underscores.")
    require(
        len({n.casefold() for n in requests}) == len(requests), "Two names differ only in case."
    )
    return requests


def _texts(values: pa.Array, typed: bool) -> tuple[pa.Array, Faults]:
    return item_values(values if typed else pc.if_else(pc.equal(values, ""), None, values), True)


def _format_keys(values: pa.Array, typed: bool) -> tuple[pa.Array, Faults]:
    items, faults = _texts(values, typed)
    return format_numbers(items), faults


def sketch_values(like: Sketch | None, values: pa.Array, _: bool) -> tuple[pa.Array, Faults]:
    """Sketches that merge with this one, as bytes or as base64 text."""
    if not (is_text(values.type) or values.type in (pa.binary(), pa.large_binary(), pa.null())):
        raise TypeError(f"holds {values.type}, not sketches")
    sketches, faults = values.to_pylist(), {}
    for at, data in enumerate(sketches):
        try:
            if isinstance(data, str):
                data = sketches[at] = b64decode(data.strip(), validate=True) or None
            if data is not None:
                sketch = Sketch.from_bytes(data)
                (like or sketch).check_alike(sketch)
        except (MinesparkError, binascii.Error, ValueError) as error:
            sketches[at], faults[at] = None, f"cannot be merged. {error}"
    return pa.array(sketches, pa.large_binary()), faults
