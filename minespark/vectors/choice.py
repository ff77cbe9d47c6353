"""Which columns hold the points, judged from the head of the first file that has rows."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from minespark.errors import MinesparkError
from minespark.runtime.arrays import whole
from minespark.runtime.column_samples import find_present_rows, sample_present_values
from minespark.runtime.columns import Column, Columns, OpenSplit, match_columns
from minespark.runtime.formats.reader import DataFile, Split, same_name
from minespark.runtime.options import require
from minespark.runtime.values import (
    GROUP_SEPARATORS,
    id_values,
    is_text,
    numbers_or_gaps,
    weight_values,
)
from minespark.vectors.cells import (
    coordinate_values,
    is_listed,
    is_mllib,
    matrix_of,
    measure,
    vector_values,
)
from minespark.vectors.options import VectorOptions

HEAD_ROWS, FEWEST_COUNTED = 200, 50
MAX_SAMPLE_BYTES = 64 << 20  # read to find the type of a column whose first rows are null
MOST_WIDTH = 1 << 24
SPARSE_SHARE = 0.05  # above this share of stored values, dense products are faster
SAMPLE_WEIGHT = "sample_weight"
ID = re.compile(r"(?i:(.*[_ .-])?(id|uuid))|.*[a-z](Id|ID)")
NO_COORDINATE = re.compile(
    r"(label|class|target|cluster|category|prediction)s?|index|row|unnamed: 0|__index_level_\d+__|",
    re.IGNORECASE,
)
NUMBER_TEXT = rf"^\s*[-+−]?[\d.,]+([{GROUP_SEPARATORS}]\d{{3}}[\d.,]*)*([eE][-+]?\d+)?\s*$"
ARRAY_TEXT = r"^\s*(\[[^a-df-z]*\]|\{[^a-df-z]*\})\s*$"


@dataclass(frozen=True)
class Choice:
    """`names` are one column of vectors if `listed`, and else a column for each coordinate."""

    names: tuple[str, ...]
    width: int
    listed: bool
    sparse: bool = False
    id: str | None = None
    weight: str | None = None
    left_out: tuple[str, ...] | None = None  # if the user did not name the columns
    unnamed: bool = False

    def measured(self, values: pa.Array) -> "Choice":
        """With the width of most of these vectors, and sparse if they are."""
        if not self.listed:
            return self
        widths, stored = measure(values)
        common = Counter(filter(None, widths.tolist())).most_common(1)
        require(common, f"The first rows of {self.names[0]!r} hold no numbers.")
        width = common[0][0]
        require(
            width <= MOST_WIDTH, f"Vectors of {width:,} values are past the limit, {MOST_WIDTH:,}."
        )
        sparse = is_mllib(values.type) and stored < SPARSE_SHARE * width * np.count_nonzero(widths)
        return replace(self, width=width, sparse=bool(sparse))

    def columns(self) -> Columns:
        check = (
            partial(vector_values, self.width, self.sparse) if self.listed else coordinate_values
        )
        columns = {
            str(at): Column(name, "--columns", values=check, lists=self.listed)
            for at, name in enumerate(self.names)
        }
        for key, name, values in (
            ("id", self.id, id_values),
            ("weight", self.weight, weight_values),
        ):
            if name is not None:
                columns[key] = Column(name, f"--{key}-column", values=values)
        return columns

    def matrix(self, rows: pa.Table) -> Any:
        """The points of rows that were read with `columns`."""
        if self.listed:
            return matrix_of(rows["0"], self.width)
        axes = np.array([whole(rows[str(at)]).to_numpy() for at in range(self.width)])
        return np.ascontiguousarray(axes.T)


def choose(files: Sequence[DataFile], options: VectorOptions, usual: Sequence[str] = ()) -> Choice:
    """`usual` are the columns that a model was fitted to."""
    for file in files:
        split = OpenSplit(Split(file, 0, file.size), options, {})
        if head := head_of(split):
            head |= _sample_null_columns(files, options, head)
            try:
                choice = choose_among(
                    head, options, usual, split.reader.unnamed, split.reader.nominal
                )
                return choice.measured(head[choice.names[0]])
            except (ValueError, TypeError) as error:
                raise split.reader.error(str(error)) from None
    raise MinesparkError("The input has no rows.")


def _sample_null_columns(
    files: Sequence[DataFile], options: VectorOptions, head: Mapping[str, pa.Array]
) -> dict[str, pa.Array]:
    """Return later values of the columns that are null in `head` and could be coordinates."""
    names = [name for name, values in head.items() if not len(find_present_rows(values))]
    if not options.columns and any(map(_holds_vectors, head.values())):
        names = [name for name in names if same_name(name, "features")]
    names = [name for name in names if not NO_COORDINATE.fullmatch(name.strip())]
    return sample_present_values(files, options, names, MAX_SAMPLE_BYTES)


def head_of(split: OpenSplit) -> dict[str, pa.Array]:
    names, reader = list(dict.fromkeys(split.names or ())), split.reader
    reader.expect([], [], names)
    with split.reading():
        for batch in filter(len, reader.batches(names) if names else ()):
            columns, _ = reader.parse(
                reader.take(batch, np.arange(min(len(batch), HEAD_ROWS))), names
            )
            folders = dict.fromkeys(split.constants, pa.array(["a name"]))
            return folders | dict(zip(names, columns, strict=True))
    return {}


def choose_among(
    head: Mapping[str, pa.Array],
    options: VectorOptions,
    usual: Sequence[str] = (),
    unnamed: bool = False,
    nominal: Sequence[str] = (),
) -> Choice:
    """From the first values of each column. A ValueError says what is missing or ambiguous."""
    names = list(head)
    wanted = [name for text in options.columns for name in _spelled_out(text, names)]
    has_vectors = any(map(_holds_vectors, head.values()))
    if not wanted and usual:
        known = all(any(same_name(name, other) for other in names) for name in usual)
        wanted = list(usual) if known or not (unnamed or has_vectors or len(usual) == 1) else []
    chosen = [_found(name, "--columns", names) for name in wanted]
    identity = _role(options.id_column, "--id-column", names, usual_id(names, chosen))
    weight = None
    if hasattr(options, "weight_column"):
        default = next((name for name in names if same_name(name, SAMPLE_WEIGHT)), None)
        weight = _role(options.weight_column, "--weight-column", names, default)
    filters = getattr(options, "filters", ())
    spare = [name for name in names if name not in (identity, weight)]
    nominal = [*nominal, *(name for name in spare if any(same_name(name, f) for f in filters))]
    chosen = chosen or _usual({name: head[name] for name in spare if name not in nominal})
    left_out = None if wanted else tuple(name for name in spare if name not in chosen)
    choice = Choice(tuple(chosen), len(chosen), False, False, identity, weight, left_out, unnamed)
    if len(chosen) == 1 and (_holds_vectors(head[chosen[0]]) or _spaced(head[chosen[0]])):
        return replace(choice, listed=True, left_out=None)
    if several := [name for name in chosen if _holds_vectors(head[name])]:
        raise ValueError(f"{several[0]!r} holds vectors, so --columns must name it alone.")
    return choice


def _spelled_out(text: str, names: Sequence[str]) -> list[str]:
    """`x,y` is two names, and `1-3` three numbers, unless a column is called just that."""
    if any(same_name(text, name) for name in names):
        return [text]
    if "," in text:
        return [name for part in text.split(",") if part for name in _spelled_out(part, names)]
    if span := re.fullmatch(r"\s*(\d+)-(\d+)\s*", text):
        first, last = int(span[1]), min(int(span[2]), len(names) + 1)
        return [str(number) for number in range(first, last + 1)] or [text]
    return [text.strip()]


def _found(name: str, option: str, names: Sequence[str]) -> str:
    return str(match_columns({"": Column(name, option, values=id_values)}, names)[""])


def _role(name: str | None, option: str, names: Sequence[str], default: str | None) -> str | None:
    return default if name is None else _found(str(name), option, names)


def usual_id(names: Sequence[str], taken: Sequence[str]) -> str | None:
    ids = [name for name in names if same_name(name, "id")]
    ids = ids or [name for name in names if ID.fullmatch(name.strip()) and name not in taken]
    return ids[0] if len(ids) == 1 else None


def _holds_vectors(values: pa.Array) -> bool:
    kind = getattr(values.type, "storage_type", values.type)
    if is_text(kind):
        return 2 * pc.match_substring_regex(values, ARRAY_TEXT).true_count > len(values)
    return is_mllib(kind) or (is_listed(kind) and _is_number(kind.value_type))


def _spaced(values: pa.Array) -> bool:
    several = r"^\s*[-+.\deE]+([,;]? +[-+.\deE]+|([,;][-+.\deE]+){2})"
    if not is_text(values.type):
        return False
    is_spaced = pc.match_substring_regex(values, several)
    # Beside 950, the text 1,200,000 is one number.
    are_numbers = is_spaced.false_count and not numbers_or_gaps(values.filter(is_spaced))[1]
    return bool(is_spaced.true_count) and not are_numbers


def _is_number(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)


def _holds_numbers(values: pa.Array) -> bool:
    """A few words among numbers are bad rows, and do not make a column one of text."""
    if not is_text(values.type):
        return _is_number(values.type)
    written = values.filter(pc.not_equal(pc.utf8_trim_whitespace(values), ""))
    digits = pc.match_substring_regex(written, NUMBER_TEXT).true_count
    return (
        digits > 0 and 2 * digits >= len(written) - numbers_or_gaps(written)[0].is_nan().true_count
    )


def _counts_up(values: pa.Array) -> bool:
    numbers = numbers_or_gaps(values)[0].to_numpy(False)
    return len(numbers) >= FEWEST_COUNTED and bool((np.diff(numbers) == 1).all())


def _usual(head: Mapping[str, pa.Array]) -> list[str]:
    vectors = [name for name in head if same_name(name, "features")]
    vectors = vectors or [name for name, values in head.items() if _holds_vectors(values)]
    if len(vectors) > 1:
        raise ValueError(f"{' and '.join(vectors)} both hold vectors. Name one with --columns.")
    if vectors:
        return vectors
    named = [n for n in head if not (ID.fullmatch(n.strip()) or NO_COORDINATE.fullmatch(n.strip()))]
    numeric = [n for n in named if _holds_numbers(head[n]) and not same_name(n, SAMPLE_WEIGHT)]
    if not numeric:
        shown = ", ".join(name[:40] for name in list(head)[:30])
        raise ValueError(f"none of its columns ({shown}) holds coordinates. See --columns.")
    for name in (numeric[0], numeric[-1]) if len(numeric) > 2 else ():
        if _counts_up(head[name]):
            raise ValueError(
                f"column {name} counts up by one, like an id. Pass --id-column {name}, "
                "or name the coordinates with --columns."
            )
    return numeric
