"""Checks of a column's values: ids and weights. Each returns the values, and the faulty rows."""

import re
from collections.abc import Sequence, Set
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from minespark.jit import kernel
from minespark.runtime.arrays import byte_buffers
from minespark.runtime.ids import normalize_ids

Faults = dict[int, str]  # why the record at a position of a batch cannot be read

MISSING = "has no value"
GAP = r"(?i)^(nan|n/?a|<na>|null|none|\\n|-?inf|#n/a|#[a-z/0]+[!?])$"  # as exports write one
LIGHTEST, HEAVIEST = 1e-150, 1e150  # so that sums and quotients of weights stay in range
DECIMAL_COMMA = r"^(-?0|-?\d{4,}),(\d+)$|^(-?\d+),(\d\d?|\d{4,}|\d+[eE].*)$"  # not 1,234
GROUP_SEPARATORS = " '’\xa0\u202f"  # between thousands, whatever the decimal mark
# Thousands in groups: 1,200.5 or 1,20,000, and 1.200,5 or 1 200. Not 1,200, which is ambiguous.
COMMA_GROUPS = r"^[+-]?[1-9]\d{0,2}((,\d{2,3})*,\d{3}\.\d*|(,\d{2,3})+,\d{3})$"
POINT_GROUPS = r"^[+-]?[1-9]\d{0,2}(\.\d{3})+(,\d+|\.\d{3})$"
OTHER_GROUPS = rf"^[+-]?[1-9]\d{{0,2}}([{GROUP_SEPARATORS}]\d{{3}})+([.,]\d+)?$"
PLAIN_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
MINUS, ZERO, NINE = b"-09"


def faults_at(where: np.ndarray | pa.Array, cause: str) -> Faults:
    return dict.fromkeys(np.flatnonzero(where).tolist(), cause)


def is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string())


@kernel
def _integers(data: np.ndarray, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each text as an int64, and whether it is that number's one plain spelling."""
    values, plain = np.empty(len(offsets) - 1, np.int64), np.empty(len(offsets) - 1, np.bool_)
    for row in range(len(values)):
        start, end = np.uint64(offsets[row]), np.uint64(offsets[row + 1])
        negative = end > start and data[start] == MINUS
        first, value, largest = start + np.uint64(negative), np.uint64(0), np.uint8(0)
        if first == end or data[first] > NINE:
            values[row], plain[row] = 0, False
            continue
        for at in range(first, end):
            largest = max(largest, np.uint8(data[at] - ZERO))
            value = value * np.uint64(10) + np.uint64(data[at] - ZERO)
        fits = value <= np.uint64(2**63 - 1) + np.uint64(negative)
        spelled = (data[first] != ZERO) | (end - start == 1)
        plain[row] = spelled & (end - first < 20) & (largest < 10) & fits
        values[row] = -np.int64(value) if negative else np.int64(value)
    return values, plain


def plain_integers(texts: pa.Array | pa.ChunkedArray) -> pa.Array:
    """The texts that are integers and would be written back the same. `007` is null."""
    values, plain = _integers(*byte_buffers(texts))
    return pa.array(values, mask=None if plain.all() else ~plain)


def id_values(values: pa.Array, typed: bool) -> tuple[pa.Array, Faults]:
    """64-bit integers, normalized strings or bytes. Untyped text becomes integers if all can."""
    kind = values.type
    if pa.types.is_nested(kind):
        raise TypeError(f"holds {kind}, which cannot be an id")
    if is_text(kind) and not typed:
        return _spelled_ids(values)
    if pa.types.is_floating(kind) or pa.types.is_decimal(kind):  # integers that have been in pandas
        values = values.cast(pa.float64()) if pa.types.is_floating(kind) else values
        values = pc.if_else(pc.is_nan(values), None, values)
        with suppress(pa.ArrowInvalid):
            values = values.cast(pa.int64())
    values = normalize_ids(as_ids(values))
    gaps = faults_at(values.is_null(), MISSING) if values.null_count else {}
    return values, gaps | (faults_at(_blank(values), MISSING) if is_text(values.type) else {})


def as_ids(values: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """Ids are 64-bit integers, or else strings. Bytes, such as UUIDs, stay bytes."""
    kind = values.type
    if kind in (pa.null(), pa.uint64()):
        return values
    if pa.types.is_integer(kind):
        return values.cast(pa.int64())
    if "binary" in str(getattr(kind, "storage_type", kind)):
        return values.cast(pa.large_binary())
    return values.cast(pa.large_string())


def common_id_type(kinds: Set[pa.DataType]) -> pa.DataType:
    """Ids of different types meet as text."""
    return pa.large_string() if len(kinds) > 1 else next(iter(kinds), pa.int64())


def joined_ids(pieces: Sequence[pa.Array]) -> pa.ChunkedArray:
    kind = common_id_type({piece.type for piece in pieces if len(piece)})
    return pa.chunked_array([piece.cast(kind) for piece in pieces if len(piece)], kind)


def ids_like(ids: pa.Array, kind: pa.DataType) -> pa.Array:
    """The ids in another table's type, to look them up there. Those that cannot be are null."""
    if ids.type == kind:
        return ids
    ids = ids.cast(pa.large_string())
    return (plain_integers(ids) if pa.types.is_integer(kind) else ids).cast(kind, safe=False)


def _blank(texts: pa.Array) -> np.ndarray:
    return np.diff(byte_buffers(texts)[1]) == 0


def _spelled_ids(texts: pa.Array) -> tuple[pa.Array, Faults]:
    if not (numbers := plain_integers(texts)).null_count:
        return numbers, {}
    texts = normalize_ids(texts)
    numbers, gaps = plain_integers(texts), _blank(texts)
    # Among integers, NA marks a gap. Among names it may be one.
    others = texts.filter(numbers.is_null().to_numpy(False) & ~gaps)
    if numbers.null_count < len(texts):
        marks = pc.match_substring_regex(others, GAP)
        if pc.all(marks, min_count=0).as_py():
            return numbers, faults_at(numbers.is_null(), MISSING)
    return texts, faults_at(gaps, MISSING)


def weight_values(values: pa.Array, _: bool) -> tuple[pa.Array, Faults]:
    """Numbers that are not negative."""
    faults = faults_at(values.is_null(), MISSING) if values.null_count else {}
    if is_text(values.type):
        values, unreadable = _spelled_numbers(values)
        faults = unreadable | faults
    values = _floats(values)
    weights = values.to_numpy(False)
    for at in np.flatnonzero(~((weights >= LIGHTEST) & (weights <= HEAVIEST) | (weights == 0))):
        rule = f"a weight is 0, or from {LIGHTEST} to {HEAVIEST}"
        cause = "is negative" if weights[at] < 0 else "is out of range: " + rule
        faults.setdefault(int(at), "is NaN" if np.isnan(weights[at]) else cause)
    return values, faults


def numbers_or_gaps(values: pa.Array) -> tuple[pa.Array, Faults]:
    """Floats, where a blank cell or NA is null and no fault."""
    if is_text(values.type):
        with suppress(pa.ArrowInvalid):
            return values.cast(pa.float64()), {}
        texts = pc.utf8_trim_whitespace(values)
        gaps = pc.match_substring_regex(texts, GAP.replace("-?inf", ""))
        values, faults = _spelled_numbers(pc.if_else(gaps, None, texts))
        return values, {at: cause for at, cause in faults.items() if cause != MISSING}
    return _floats(values), {}


def _floats(values: pa.Array) -> pa.Array:
    try:
        return values if values.type == pa.float64() else values.cast(pa.float64(), safe=False)
    except pa.ArrowException:
        raise TypeError(f"holds {values.type}, not numbers") from None


def _spelled_numbers(texts: pa.Array) -> tuple[pa.Array, Faults]:
    with suppress(pa.ArrowInvalid):
        return texts.cast(pa.float64()), {}
    texts = pc.utf8_trim_whitespace(texts)
    texts = pc.replace_substring_regex(texts, DECIMAL_COMMA, r"\1\3.\2\4").fill_null("")
    readable = pc.match_substring_regex(texts, PLAIN_NUMBER)
    if readable.false_count:
        texts = _remove_group_separators(pc.replace_substring(texts, "−", "-"))
        readable = pc.match_substring_regex(texts, PLAIN_NUMBER)
    faults = {}
    for at in np.flatnonzero(pc.invert(readable)).tolist():
        text = texts[at].as_py()
        is_ambiguous = re.fullmatch(r"[+-]?\d+,\d{3}", text)
        hint = ". In a CSV file, give the decimal mark with --decimal" if is_ambiguous else ""
        faults[at] = f"holds {text[:40]!r}, which is not a plain number{hint}" if text else MISSING
    return pc.if_else(readable, texts, None).cast(pa.float64()), faults


def _remove_group_separators(texts: pa.Array) -> pa.Array:
    for pattern, separators in (
        (COMMA_GROUPS, ","),
        (POINT_GROUPS, "."),
        (OTHER_GROUPS, GROUP_SEPARATORS),
    ):
        if (is_grouped := pc.match_substring_regex(texts, pattern)).true_count:
            digits = pc.replace_substring_regex(texts, f"[{separators}]", "")
            texts = pc.if_else(is_grouped, pc.replace_substring(digits, ",", "."), texts)
    return texts
