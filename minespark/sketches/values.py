"""What a sketch takes: each kind of input checked, and put in one form whatever held it.

A check returns the values and the faulty rows, as those of `runtime.values` do. NaN becomes null,
since pandas does not tell them apart.
"""

from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from minespark.errors import MinesparkError
from minespark.hashing.murmur import hash_integers, hash_texts, mix_integers
from minespark.jit import kernel
from minespark.runtime.arrays import byte_buffers, frozen, whole
from minespark.runtime.values import (
    MISSING,
    Faults,
    as_ids,
    faults_at,
    id_values,
    is_text,
    numbers_or_gaps,
    plain_integers,
    weight_values,
)

MOST_COUNT = 2**53
DATE_LIKE = r"\d[-/.]\d+[-/.]\d|\d [A-Za-z]{3}"
LIBRARY_SEED = 9001
MAX_DIGITS = 19  # of an int64
MINUS, ZERO, NINE = b"-09"
# How whole numbers were hashed. These are stored in `run.json`.
INTEGER_KEYS, STRING_KEYS = "integer", "string"


def is_single(values: Any) -> bool:
    return isinstance(values, str | bytes) or not isinstance(values, Iterable)


def as_arrow(values: Any) -> pa.Array:
    """From Arrow, numpy, pandas, any iterable of Python values, or one value."""
    if isinstance(values, pa.Scalar):
        values = pa.repeat(values, 1)
    if not isinstance(values, pa.Array | pa.ChunkedArray):
        if is_single(values) or not hasattr(values, "dtype"):
            values = [values] if is_single(values) else list(values)
        try:
            values = pa.array(values, from_pandas=True)
        except (pa.ArrowException, OverflowError, TypeError) as error:
            if not all(isinstance(value, int | None) for value in values):
                raise MinesparkError(f"The values must be of one plain type. {error}") from None
            values = pa.array([None if value is None else str(value) for value in values])
            values = pa.ExtensionArray.from_storage(pa.opaque(pa.string(), "long", ""), values)
    values = whole(values)
    return values.dictionary_decode() if pa.types.is_dictionary(values.type) else values


def item_values(values: pa.Array, typed: bool) -> tuple[pa.Array, Faults]:
    """Things to count. A CSV's empty cell is null, and so is NA among its integers."""
    kind = values.type
    if kind == pa.int64():
        return values, {}
    if pa.types.is_nested(kind):
        raise TypeError(f"holds {kind}, not single values")
    if not typed:
        values, gaps = id_values(without_points(values), typed)
        return _without(values, list(gaps)), {}
    if pa.types.is_floating(kind):
        return pc.if_else(pc.is_nan(values), None, values.cast(pa.float64())), {}
    if pa.types.is_timestamp(kind):
        return values.cast(pa.timestamp("us", kind.tz and "UTC"), safe=False), {}
    if pa.types.is_date(kind):
        return values.cast(pa.date32()), {}
    plain = pa.types.is_decimal(kind) or kind in (pa.bool_(), pa.opaque(pa.string(), "long", ""))
    return values if plain else as_ids(values), {}


def without_points(texts: pa.Array) -> pa.Array:
    """pandas saves integers as 7.0 once one is missing. This undoes that, if all are so."""
    pointed = pc.or_(pc.ends_with(texts, ".0"), pc.equal(texts, ""))
    if pointed.false_count:
        return texts
    return pc.replace_substring_regex(texts, r"^(-?\d+)\.0$", r"\1")


def _without(values: pa.Array, rows: list[int]) -> pa.Array:
    if not rows:
        return values
    missing = np.zeros(len(values), bool)
    missing[rows] = True
    return pc.if_else(missing, None, values)


def number_values(values: pa.Array, _: bool) -> tuple[pa.Array, Faults]:
    numbers, faults = numbers_or_gaps(values)
    if np.isnan(numbers.to_numpy(zero_copy_only=False)).any():  # faster to call than Arrow's
        numbers = pc.if_else(pc.is_nan(numbers), None, numbers)
    return numbers, faults


def optional_weights(values: pa.Array, typed: bool) -> tuple[pa.Array, Faults]:
    numbers, faults = number_values(values, typed)
    wrong = weight_values(numbers.fill_null(0), typed)[1]
    return numbers, wrong | faults


def signed_counts(values: pa.Array, typed: bool) -> tuple[pa.Array, Faults]:
    numbers, faults = number_values(values, typed)
    plain = numbers.fill_null(0).to_numpy()
    wrong = faults_at(plain != np.floor(plain), "is not a whole number")
    wrong |= faults_at(np.abs(plain) >= MOST_COUNT, "is not below 2^53")
    return _without(numbers, list(wrong)).cast(pa.int64()), wrong | faults


def count_values(values: pa.Array, typed: bool) -> tuple[pa.Array, Faults]:
    counts, faults = signed_counts(values, typed)
    return counts, faults_at(pc.less(counts, 0).fill_null(False), "is negative") | faults


def time_values(values: pa.Array, typed: bool) -> tuple[pa.Array, Faults]:
    """Numbers as they are, and dates and timestamps as seconds since 1970."""
    if is_text(values.type) and pc.any(pc.match_substring_regex(values[:1000], DATE_LIKE)).as_py():
        return _spelled_times(values)
    if pa.types.is_timestamp(values.type) or pa.types.is_date(values.type):
        micros = values.cast(pa.timestamp("us", getattr(values.type, "tz", None)), safe=False)
        return pc.divide(micros.cast(pa.int64()).cast(pa.float64(), safe=False), 1e6), {}
    numbers, faults = number_values(values, typed)
    return numbers, faults_at(pc.is_inf(numbers).fill_null(False), MISSING) | faults


def _spelled_times(values: pa.Array) -> tuple[pa.Array, Faults]:
    """ISO 8601, or the same with slashes. A time without a zone is taken as UTC."""
    texts = pc.replace_substring(pc.utf8_trim_whitespace(values), "/", "-")
    texts = pc.if_else(pc.equal(texts, ""), None, texts)
    for zone in (None, "UTC"):
        with suppress(pa.ArrowInvalid):
            return time_values(texts.cast(pa.timestamp("us", zone)), True)
    times, faults = np.full(len(texts), np.nan), {}
    for at, text in enumerate(texts.to_pylist()):  # some are bad, or only some have a zone
        try:
            if text is not None:
                moment = datetime.fromisoformat(text)
                times[at] = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
        except ValueError:
            faults[at] = f"holds {values[at].as_py()[:40]!r}, which is not a time like 2024-01-31"
    return pa.array(times, from_pandas=True), faults


def seconds(span: float | timedelta) -> float:
    return span.total_seconds() if isinstance(span, timedelta) else float(span)


def _hashes(
    items: pa.Array, seed: int, spelled: bool, hashes: np.ndarray, of_integers: Any
) -> str | None:
    """A whole number hashes alike in every type, a timestamp as its microseconds, and all else as
    its text. A null's hash means nothing.

    Fills `hashes`. Returns the key type of the whole numbers in `items`, or None if there are none.
    """
    kind = items.type
    if pa.types.is_timestamp(kind):
        items = items.cast(pa.int64())
    elif kind == pa.uint64():
        with suppress(pa.ArrowInvalid):
            items = items.cast(pa.int64())
    elif pa.types.is_floating(kind):
        items = _spelled_floats(items)
    elif pa.types.is_decimal(kind):
        items = _spelled_decimals(items)
    if items.type == pa.int64():
        of_integers(_integers(items), seed, hashes)
        return INTEGER_KEYS if items.null_count < len(items) else None
    spelled = spelled or kind not in (pa.large_string(), pa.large_binary())
    texts = items if items.type == pa.large_binary() else items.cast(pa.large_string())
    if not hash_texts(*byte_buffers(texts), seed, hashes):
        return None
    if not spelled:
        return STRING_KEYS if _has_integer_text(*byte_buffers(texts)) else None
    numbers, others = plain_integers(texts), np.empty_like(hashes)
    of_integers(_integers(numbers), seed, others)
    np.copyto(hashes, others, where=numbers.is_valid().to_numpy(False))
    return INTEGER_KEYS if numbers.null_count < len(numbers) else None


@kernel
def _has_integer_text(data: np.ndarray, offsets: np.ndarray) -> bool:
    """Whether any text is an integer of at most `MAX_DIGITS` digits, with no leading zero."""
    for row in range(len(offsets) - 1):
        start, end = offsets[row], offsets[row + 1]
        first = index = start + (end > start and data[start] == MINUS)
        if 0 < end - first <= MAX_DIGITS and (data[first] != ZERO or end - start == 1):
            while index < end and ZERO <= data[index] <= NINE:
                index += 1
            if index == end:
                return True
    return False


def keys_of(items: pa.Array, seed: int) -> np.ndarray:
    """64-bit keys for the sketches whose bytes are our own, where 7 and "7" are one value.

    An integer's key is a bijection of it, which is quicker than Murmur and cannot collide.
    """
    keys = np.empty(len(items), np.uint64)
    _hashes(items, LIBRARY_SEED + seed, True, keys, mix_integers)
    return keys


def library_hashes(
    items: pa.Array, spelled: bool, word: type = np.uint64
) -> tuple[np.ndarray, str | None]:
    """Return DataSketches' hashes, or with 32-bit words its coupons, and the key type.

    With `spelled`, "7" is 7.
    """
    hashes: np.ndarray = np.empty(len(items), word)
    return hashes, _hashes(items, LIBRARY_SEED, spelled, hashes, hash_integers)


def format_numbers(items: pa.Array) -> pa.Array:
    """Return numeric `items` as strings, with no point in a whole number. Other types stay."""
    if pa.types.is_floating(items.type):
        texts = pc.if_else(items.is_valid(), _spelled_floats(items), None)
    elif pa.types.is_decimal(items.type):
        texts = _spelled_decimals(items)
    elif pa.types.is_integer(items.type):
        texts = items
    else:
        return items
    return texts.cast(pa.large_string())


def _integers(values: pa.Array) -> np.ndarray:
    return frozen((values.fill_null(0) if values.null_count else values).to_numpy())


def _spelled_floats(values: pa.Array) -> pa.Array:
    plain = values.fill_null(0).to_numpy()
    is_whole = (plain == np.floor(plain)) & (np.abs(plain) < 2.0**63)
    integers = pa.array(np.where(is_whole, plain, 0).astype(np.int64))
    if is_whole.all():
        return integers
    return pc.if_else(is_whole, integers.cast(pa.string()), values.cast(pa.string()))


def _spelled_decimals(values: pa.Array) -> pa.Array:
    """Without the zeros that a scale adds."""
    texts = pc.replace_substring_regex(values.cast(pa.string()), r"^0E.*", "0")
    return pc.replace_substring_regex(texts, r"(?:\.0*|(\.\d*[1-9])0*)(E|$)", r"\1\2")


def item_column(items: list[Any]) -> pa.Array:
    """Python values as one column. Those of different types meet as text."""
    kinds = {type(item) for item in items} - {type(None)}
    if len(kinds) <= 1 or kinds == {int, float}:
        with suppress(OverflowError, pa.ArrowInvalid):
            column = pa.array(items)
            return item_values(column, True)[0] if kinds & {str, bytes} else column
    return pa.array(
        [None if item is None else item_text(item) for item in items], pa.large_string()
    )


def picked_items(held: pa.Array, new: pa.Array, rows: np.ndarray) -> pa.Array:
    """The items at these places among the held and then the new, which must come in that order."""
    old = np.searchsorted(rows >= len(held), True)
    parts = [held.take(rows[:old]), as_arrow(new.take(rows[old:] - len(held)))]
    parts = [part for part in parts if len(part)] or parts[:1]
    if parts[0].type == parts[-1].type:
        return pa.concat_arrays(parts)
    return item_column([item for part in parts for item in part.to_pylist()])


def item_text(item: Any) -> str:
    return item.decode(errors="backslashreplace") if isinstance(item, bytes) else str(item)
