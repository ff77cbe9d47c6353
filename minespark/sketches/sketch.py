"""What every sketch is.

A subclass calls `_initialize` and supplies `_clear`, `_add` and `_merge`. An update has two halves,
so that a job can `prepare` a batch once (check it, hash it) and `add` each group's rows.

Three things are part of the stored format: `type_name`, the keys of `parameters`, and the order of
`_get_state`. Class and attribute names are not.
"""

import json
import struct
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from copy import copy
from functools import lru_cache, reduce
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from minespark.errors import MinesparkError
from minespark.runtime.keys import GOLDEN
from minespark.runtime.options import require
from minespark.runtime.values import Faults
from minespark.sketches import envelope
from minespark.sketches.estimate import Estimate
from minespark.sketches.values import as_arrow, is_single, item_column, item_values, keys_of

if TYPE_CHECKING:
    from pyspark.sql import Column

    from minespark.sketches.grouped.request import Request

MOST_BYTES = 1 << 30

Check = Callable[[pa.Array, bool], tuple[pa.Array, Faults]]
Prepared = dict[str, Any]  # numpy or Arrow arrays of one length, as the arguments of `_add`

_SKETCH_TYPES: dict[str | int, type["Sketch"]] = {}  # by DataSketches family, or else by type name


def check_share(**values: float) -> None:
    for name, value in values.items():
        require(0 < value < 1, f"{name} must be between 0 and 1, not {value}.")


def check_size(nbytes: float) -> None:
    too_large = f"This sketch would take {nbytes / 2**30:,.1f} GiB, and the limit is 1."
    require(nbytes <= MOST_BYTES, f"{too_large} Accept a larger error.")


class Sketch(ABC):
    """A small summary of many values, which can be merged with another of the same parameters."""

    inputs: ClassVar[Mapping[str, Check]] = {"values": item_values}
    _BLOCK = 1 << 17  # values hashed at a time, so that the hashes stay in the cache
    type_name: ClassVar[str]
    _family: ClassVar[int | None]

    in_order: ClassVar[bool] = False  # it must be given its rows in spans of time
    few = 0  # up to this many rows, `answer_few` can stand in for an update and `answers`

    parameters: dict[str, Any]
    seed = 1

    def __init_subclass__(cls, type_name: str | None = None, family: int | None = None) -> None:
        """Register a concrete type. `family` is the third byte of its DataSketches format."""
        if type_name:
            cls.type_name, cls._family = type_name, family
            _SKETCH_TYPES[family or type_name] = cls

    def _initialize(self, parameters: dict[str, Any]) -> None:
        """Become an empty sketch with these `parameters`, which are keyed as they are stored."""
        self.parameters = parameters
        self._set_parameters(parameters)
        require(self.seed in range(2**32), "seed must be from 0 to 4294967295.")
        if not self._family:
            self._header = envelope.header_of(self.type_name, parameters)
        self._clear()

    @abstractmethod
    def _set_parameters(self, parameters: Mapping[str, Any]) -> None:
        """Set an attribute for each stored parameter."""

    @abstractmethod
    def _get_state(self) -> Sequence[Any]:
        """Return all that `_clear` sets, in stored order: numpy or Arrow arrays, or JSON values."""

    @abstractmethod
    def _set_state(self, state: Sequence[Any]) -> None:
        """The inverse of `_get_state`."""

    @abstractmethod
    def _clear(self) -> None: ...

    @abstractmethod
    def _add(self, *arrays: Any, **named: Any) -> None: ...

    @abstractmethod
    def _merge(self, other: Any) -> None: ...

    def update(self, values: Any, **others: Any) -> Self:
        """Add an array of values: Arrow, numpy, pandas or Python. Rows with a null are skipped.

        Some sketches also take `weights`, `times` or `ids`, one for each value.
        """
        columns = self.checked(values=values, **others)
        for start in range(0, len(columns["values"]), self._BLOCK):
            self.add(self.prepare({n: a.slice(start, self._BLOCK) for n, a in columns.items()})[0])
        return self

    def checked(self, **given: Any) -> dict[str, pa.Array]:
        columns = {}
        for name, values in given.items():
            if values is not None or name == "values":
                require(name in self.inputs, f"{type(self).__name__} takes no {name}.")
                try:
                    columns[name], faults = self.inputs[name](as_arrow(values), True)
                except TypeError as error:
                    raise MinesparkError(f"{name} {error}.") from None
                if faults:
                    raise MinesparkError(f"{name}[{min(faults)}] {faults[min(faults)]}.")
        lengths = set(map(len, columns.values()))
        require(len(lengths) == 1, f"{' and '.join(columns)} differ in length.")
        return columns

    def check_roles(self, roles: Collection[str]) -> None:
        """Refuse columns that a job on Spark cannot use, or cannot do without."""
        for role in roles:
            require(role in self.inputs, f"{type(self).__name__} takes no {role}.")
        needs_times = "times" in self.inputs and "times" not in roles
        require(not needs_times, "Rows have no order in Spark. Name a column of times.")

    def prepare(
        self, columns: Mapping[str, pa.Array], spelled: bool = False
    ) -> tuple[Prepared, np.ndarray | None]:
        """Ready checked columns for `add`. If some rows had nulls, also say which were kept.

        `spelled` is whether text came from a file in which numbers are text too.
        """
        kept = None
        if valid := [column.is_valid() for column in columns.values() if column.null_count]:
            kept = reduce(pc.and_, valid)
            columns = {name: column.filter(kept) for name, column in columns.items()}
        prepared = self._prepare(columns["values"], spelled)
        prepared |= {n: columns[n].to_numpy() for n in ("weights", "times") if n in columns}
        if "ids" in columns:  # with the values, so that equal ids in two tables draw apart
            prepared["ids"] = self._keys(columns["ids"]) * GOLDEN + self._keys(columns["values"])
        return prepared, None if kept is None else kept.to_numpy(False)

    def _prepare(self, values: pa.Array, spelled: bool) -> Prepared:
        return {"keys": self._keys(values)}

    def _keys(self, values: pa.Array) -> np.ndarray:
        return keys_of(values, self.seed)

    def add(self, prepared: Prepared) -> None:
        if len(next(iter(prepared.values()))):
            self._add(**prepared)

    def _ask(self, values: Any, answer: Callable[[np.ndarray], Any]) -> Any:
        """Answer for the values' keys, with arrays or an `Estimate` of them. A null gets 0."""
        items = self.checked(values=values)["values"]
        answers = answer(self._keys(items))

        def shaped(array: np.ndarray) -> Any:
            array = array * items.is_valid().to_numpy(False) if items.null_count else array
            return array.item() if is_single(values) else array

        return Estimate(*map(shaped, answers)) if isinstance(answers, Estimate) else shaped(answers)

    def answers(self, *_: Any, **query: Any) -> dict[str, list[Any]]:
        """What a result table says of this sketch, as columns."""
        return {}

    def answer_few(self, rows: Prepared, starts: np.ndarray, ends: np.ndarray) -> dict[str, Any]:
        """A row of answers and the `sketch` for each run of rows, without an object for each."""
        raise NotImplementedError

    def merge(self, other: "Sketch") -> Self:
        """Add all that another sketch has seen to this one."""
        self.check_alike(other)
        self._merge(other.copy() if other is self else other)
        return self

    def merge_all(self, others: Iterable["Sketch"]) -> Self:
        for other in others:
            self.merge(other)
        return self

    def check_alike(self, other: "Sketch") -> None:
        is_same_type = isinstance(other, Sketch) and other.type_name == self.type_name
        if not is_same_type or other.parameters != self.parameters:
            raise MinesparkError(f"{self!r} and {other!r:.200} differ, so they cannot be combined.")

    def blank(self) -> Self:
        """An empty sketch with the same parameters."""
        blank = object.__new__(type(self))
        vars(blank).update(vars(self))
        blank._clear()
        return blank

    def copy(self) -> Self:
        twin = self.blank()
        twin._set_state([copy(part) for part in self._get_state()])
        return twin

    @property
    def nbytes(self) -> int:
        """About how much memory it holds."""
        return sum(getattr(part, "nbytes", 8) for part in self._get_state())

    def to_bytes(self) -> bytes:
        state = self._get_state()
        arrays = [part for part in state if isinstance(part, np.ndarray)]
        others = [part for part in state if not isinstance(part, np.ndarray)]
        json_values = [part.to_pylist() if isinstance(part, pa.Array) else part for part in others]
        return envelope.seal(self._header, json_values, arrays)

    @classmethod
    def from_bytes(cls, data: bytes | bytearray) -> Self:
        """Open what `to_bytes` gave. `Sketch.from_bytes` opens any kind."""
        try:
            data = bytes(memoryview(data))
            sketch_type = Sketch if data.startswith(envelope.MAGIC) else _SKETCH_TYPES[data[2]]
            sketch = sketch_type._deserialize(data)
        except (TypeError, LookupError):
            raise MinesparkError("These bytes are not a sketch that minespark reads.") from None
        except (ValueError, struct.error) as error:
            raise MinesparkError(f"This sketch is damaged: {error}.") from None
        if not isinstance(sketch, cls):
            raise MinesparkError(f"These bytes are a {type(sketch).__name__}, not {cls.__name__}.")
        return sketch

    @classmethod
    def _deserialize(cls, data: bytes) -> "Sketch":
        header, json_values, buffers = envelope.unseal(data)
        sketch, state = _template(header).blank(), list[Any]()
        for empty in sketch._get_state():
            if isinstance(empty, np.ndarray):
                values = np.frombuffer(buffers.pop(0), empty.dtype).copy()
                state.append(values.reshape(empty.shape) if empty.size else values)
            else:
                value = json_values.pop(0)
                state.append(item_column(value) if isinstance(empty, pa.Array) else value)
        sketch._set_state(state)
        return sketch

    @classmethod
    def _from_parameters(cls, parameters: dict[str, Any]) -> Self:
        sketch = object.__new__(cls)
        sketch._initialize(parameters)
        return sketch

    def of(self, column: str, **others: Any) -> "Request":
        """For `minespark.sketch`: a sketch like this one, of a column.

        `others` name the columns of `weights`, `times` or `ids`, or are arguments of `answers`.
        `as_text=True` reads a CSV's `7` as text, and in HyperLogLog and theta any number.
        """
        from minespark.sketches.grouped.request import Request

        return Request.of(self.blank(), column, others)

    def agg(self, column: "Column | str", **others: "Column | str") -> "Column":
        """For `groupBy().agg(...)`: the bytes of a sketch like this one, of each group's values.

        Cost: Spark shuffles every row, and holds a group's rows at once.
        """
        from minespark.sketches.functions import build

        return build(self.blank(), values=column, **others)

    def __repr__(self) -> str:
        shown = ", ".join(f"{name}={value!r:.40}" for name, value in self.parameters.items())
        return f"{type(self).__name__}({shown})"


@lru_cache(16)
def _template(header: bytes) -> Sketch:
    type_name, parameters = json.loads(header)
    return _SKETCH_TYPES[type_name]._from_parameters(parameters)
