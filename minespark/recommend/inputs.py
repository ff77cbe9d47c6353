"""A recommender job's tables, each under its role, and the columns to read from them."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from minespark.errors import MinesparkError
from minespark.recommend.options import RatingOptions
from minespark.runtime.column_samples import list_unused_columns
from minespark.runtime.columns import Column, Columns, OpenSplit
from minespark.runtime.formats.reader import Split
from minespark.runtime.inputs import Inputs
from minespark.runtime.listing import as_csv
from minespark.runtime.options import require
from minespark.runtime.source import Source
from minespark.runtime.values import MISSING, Faults, faults_at, id_values, numbers_or_gaps
from minespark.sketches.values import time_values

LARGEST_RATING = 1e15
FEATURE = "."  # before the name of each column of features
# Whose ids a table of ids or of features holds.
OWNERS = {
    "for_users": "user",
    "candidates": "item",
    "for_items": "item",
    "users": "user",
    "items": "item",
}


def rating_values(implicit: bool, values: pa.Array, _: bool) -> tuple[pa.Array, Faults]:
    numbers, unreadable = numbers_or_gaps(values)
    plain = numbers.to_numpy(False)
    faults = faults_at(np.isnan(plain), "is NaN, or has no value")
    faults |= faults_at(np.abs(plain) > LARGEST_RATING, f"is beyond {LARGEST_RATING:g}")
    faults |= faults_at(plain < 0, "is negative, which a count cannot be") if implicit else {}
    return numbers, faults | unreadable


def _times(values: pa.Array, typed: bool) -> tuple[pa.Array, Faults]:
    times, faults = time_values(values, typed)
    return times, faults_at(times.is_null(), MISSING) | faults


def _texts(values: pa.Array, _: bool) -> tuple[pa.Array, Faults]:
    try:
        if pa.types.is_nested(values.type):
            return pc.binary_join(values.cast(pa.list_(pa.string())), " "), {}
        return values.cast(pa.large_string()), {}
    except pa.ArrowException:
        raise TypeError(f"holds {values.type}, which is not text or a list of words") from None


def _column(options: RatingOptions, name: str, values: Any, required: bool = True) -> Column:
    chosen = getattr(options, f"{name}_column")
    needed = required or bool(chosen)
    return Column(str(chosen or name), f"--{name}-column", False, needed, not chosen, values)


def pair_columns(options: RatingOptions, role: str, implicit: bool | None) -> Columns:
    """With `implicit` as None, any ratings will do."""
    rated = role != "test" and implicit is False
    columns = {
        "user": _column(options, "user", id_values),
        "item": _column(options, "item", id_values),
        "rating": _column(options, "rating", partial(rating_values, bool(implicit)), rated),
    }
    holdout = getattr(options, "holdout", None)
    if role == "test":  # pairs to predict need no rating, whatever the training data called it
        columns["rating"] = replace(columns["rating"], required=False)
    elif options.time_column or holdout in ("time", "last"):
        columns["time"] = _column(options, "time", _times, holdout == "time")
    return columns


def _resolved(inputs: Inputs, options: RatingOptions, columns: Columns) -> OpenSplit | None:
    """The first file that has columns. A missing one is refused here."""
    for file in inputs.files:
        split = OpenSplit(Split(file, 0, file.size), options, columns)
        if split.names is not None:
            split.resolve()
            return split
    return None


def _named_id(inputs: Inputs, options: RatingOptions, owner: str) -> Column | None:
    """The id goes by its name among the ratings, or by a usual name."""
    usual = _column(options, owner, id_values)
    tried = [usual] * (not usual.name.isdecimal())
    for column in tried + [replace(usual, name=name, leading=True) for name in (owner, "id")]:
        with suppress(MinesparkError):
            split = _resolved(inputs, options, {"id": column})
            if split and column.among(split.names or ()):
                return column
    return None


def _id_columns(inputs: Inputs, options: RatingOptions, role: str) -> tuple[Inputs, Columns]:
    owner = OWNERS[role]
    named = _named_id(inputs, options, owner)
    columns = {"id": named or Column("1", f"--{owner}-column", values=id_values)}
    inputs = replace(inputs, files=list(map(as_csv, inputs.files))) if named else inputs
    if role in ("users", "items"):
        split, flag = _resolved(inputs, options, columns), f"--{owner}-features"
        given = [
            n.strip() for text in getattr(options, f"{owner}_features") for n in text.split(",")
        ]
        features = given
        if split and not given:
            features = list_unused_columns(split, inputs.files, options, columns)
        require(features, f"The table of {role} has no column besides the id.")
        columns |= {FEATURE + name: Column(name, flag, values=_texts) for name in features}
    return inputs, columns


@dataclass(frozen=True)
class RecommendInputs:
    """Roles: ratings, fold_in and test are pairs; users and items features; the others ids."""

    files: Mapping[str, Inputs]
    columns: Mapping[str, Columns]
    together: Inputs

    @classmethod
    def of(
        cls,
        command: str,
        files: Mapping[str, Inputs],
        options: RatingOptions,
        implicit: bool | None,
    ) -> "RecommendInputs":
        holdout, columns = getattr(options, "holdout", None), {}
        require(not (holdout and "test" in files), "Pass --test or --holdout, but not both.")
        files = dict(files)
        for role, inputs in files.items():
            if role in OWNERS:
                files[role], columns[role] = _id_columns(inputs, options, role)
            elif role != "model":
                columns[role] = pair_columns(options, role, implicit)
            if role in columns:
                _resolved(files[role], options, columns[role])
        together = Inputs.merged(list(files.values()))
        together.given += [command, list(files)]
        return cls(files, columns, together)

    def source(self, role: str, options: RatingOptions, cores: int) -> Source:
        return Source.in_large_tasks(self.files[role].files, options, self.columns[role], cores)
