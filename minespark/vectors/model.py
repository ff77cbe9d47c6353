"""What is learned from rows of numbers, and its stored form.

model/model.json    the format's version, the kind, the columns, and the other plain fields
model/arrays.npz    the fields that are arrays, in numpy's format and never pickled
"""

import io
import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pyarrow as pa
from xxhash import xxh3_128_hexdigest

from minespark.errors import MinesparkError
from minespark.runtime.arrays import Arrays
from minespark.runtime.cards import reading_card
from minespark.runtime.commit import Output
from minespark.runtime.options import require
from minespark.runtime.places import Location, Place
from minespark.vectors.reading import Form

if TYPE_CHECKING:
    from minespark.vectors.api import VectorResult

FORMAT, CARD, ARRAYS = 1, "model.json", "arrays.npz"
MOST_VALUES = 1 << 27  # in a model, which the driver and every task hold


def require_room(rows: int, width: int, what: str) -> None:
    message = f"{rows:,} {what} of {width:,} values are past the limit of {MOST_VALUES:,} in all."
    require(rows * width <= MOST_VALUES, message)


@dataclass(frozen=True, eq=False, kw_only=True)
class Model:
    """It needs no Spark, except to be applied to files or a DataFrame."""

    table: ClassVar[str]  # what applying it writes

    kind: str
    width: int
    columns: tuple[str, ...] = ()  # that it was fitted to, where they had names

    def __post_init__(self) -> None:
        object.__setattr__(self, "columns", tuple(self.columns))
        for values in self.parts()[1].values():
            values.flags.writeable = False

    @property
    def form(self) -> Form:
        return Form(dense=False)

    @property
    def size(self) -> int:
        """About how many values it gives for a row."""
        return 1

    def totals(self, outputs: dict[str, pa.Array], weights: np.ndarray) -> dict[str, Any]:
        """Figures of some outputs, which add up over all."""
        return {}

    def outputs(self, points: Any) -> dict[str, pa.Array]:
        """The columns of `table`, for points in the model's `form`."""
        raise MinesparkError(f"A {self.kind} is not applied to rows.")

    def transform(self, rows: Any, **options: Any) -> Any:
        """Each row's cluster, or its reduced vector.

        An array, a sparse matrix or a pandas DataFrame gives an array. A Spark DataFrame gives a
        lazy one with columns added. `columns` names the coordinates.
        """
        from minespark.vectors.transforming import transform

        return transform(self, rows, **options)

    def apply(self, source: Any, **options: Any) -> "VectorResult[Self]":
        """The same for files or a DataFrame, as a result. See `VectorOptions`. Cost: one pass."""
        from minespark.vectors.api import apply

        return apply(self, source, **options)

    def require_width(self, width: int) -> None:
        message = f"The rows have {width:,} values, and the model takes {self.width:,}."
        require(width == self.width, f"{message} See --columns.")

    def to_stored(self) -> dict[str, Any]:
        """Return the JSON values and arrays of this model, under their stored keys."""
        return {"kind": self.kind, "width": self.width, "columns": self.columns}

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any]) -> Self:
        """The inverse of `to_stored`."""
        raise NotImplementedError

    @classmethod
    def _create(cls, stored: Mapping[str, Any], **own_fields: Any) -> Self:
        """Create a model from the `stored` values that all models have, and its `own_fields`."""
        return cls(
            kind=stored["kind"], width=stored["width"], columns=stored["columns"], **own_fields
        )

    def parts(self) -> tuple[dict[str, Any], Arrays]:
        values = self.to_stored()
        arrays = {name: value for name, value in values.items() if isinstance(value, np.ndarray)}
        return {name: value for name, value in values.items() if name not in arrays}, arrays

    def digest(self) -> str:
        """Equal for equal models."""
        plain, arrays = self.parts()
        return xxh3_128_hexdigest(
            b"".join([json.dumps(plain).encode(), *(a.tobytes() for a in arrays.values())])
        )

    def drafts(self, folder: Place) -> dict[str, Place]:
        """The files of `model/`, by name."""
        plain, arrays = self.parts()
        packed, files = io.BytesIO(), {name: folder.unique() for name in (CARD, ARRAYS)}
        np.savez(packed, allow_pickle=False, **arrays)
        files[ARRAYS].write(packed.getvalue())
        files[CARD].write(json.dumps({"format": FORMAT, **plain}, indent=1).encode())
        return {f"model/{name}": draft for name, draft in files.items()}

    def save(self, path: Location, *, overwrite: bool = False) -> None:
        """Write `model/` under the path. `load_model` opens it."""
        output = Output(path, overwrite, [])
        output.finished(None)
        with output.claimed():
            output.commit(self.drafts(output.drafts), [], {"command": "save", "fingerprint": None})


def model_folder(location: Location) -> Place:
    """`location` is a result, or its `model` folder."""
    given = Place.of(location).resolved()
    return given if (given / CARD).exists() else given / "model"


def read_model(location: Location, kinds: Mapping[str, type[Model]]) -> Model:
    folder = model_folder(location)
    require((folder / CARD).exists(), f"{Place.of(location)} holds no model: it has no {CARD}.")
    with reading_card(folder / CARD, "model", FORMAT) as plain:
        kind = plain["kind"]
        require(kind in kinds, f"The model in {folder} is {kind}, not one of {', '.join(kinds)}.")
        with np.load(io.BytesIO((folder / ARRAYS).read()), allow_pickle=False) as arrays:
            return kinds[kind].from_stored({**plain, **arrays})
