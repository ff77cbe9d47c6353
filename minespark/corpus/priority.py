"""The values of `--keep max:COLUMN`, in a type that sorts as a person means them to."""

from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from minespark.errors import MinesparkError

TIME = pa.timestamp("us")
# Text that is a number or a date to a person, such as 1,5 or 01/02/2024 or 3 Feb 2024.
MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
QUANTITY = (
    rf"(?i)^([^\pL\d]*\d[^\pL]*([ap]m)?$|\d{{1,2}}\W+{MONTH}|(\pL+,\s*)?(\d+ )?{MONTH}\pL*\W+\d)"
)


def sortable(values: pa.ChunkedArray, name: str) -> pa.ChunkedArray:
    """Numbers and times keep their order, also when written as text. Other text sorts as text."""
    if values.null_count == len(values):
        return pa.nulls(len(values))
    kind = values.type
    if pa.types.is_nested(kind):
        raise MinesparkError(f"Documents cannot be ordered by {name!r}, which holds {kind}.")
    if pa.types.is_floating(kind):
        values = values.cast(pa.float64())
        return pc.if_else(pc.is_nan(values), None, values)
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return values.cast(TIME, safe=False)
    if "string" not in str(kind):
        return values
    text = pc.utf8_trim_whitespace(values.cast(pa.large_string()))
    text = pc.if_else(pc.match_substring_regex(text, r"(?i)^(|n/?a|nan|null|none)$"), None, text)
    if text.null_count == len(text):
        return pa.nulls(len(text))
    for number in (pa.int64(), pa.float64()):
        with suppress(pa.ArrowInvalid):
            return text.cast(number)
    with suppress(pa.ArrowInvalid):
        return _times(text)
    unclear = text.filter(pc.match_substring_regex(text, rf"{QUANTITY}|^\d{{4}}-\d\d-\d\dT"))
    if len(unclear):
        odd = next((value for value in text.drop_null() if not _is_clear(value)), unclear[0])
        raise MinesparkError(
            f"Documents cannot be ordered by {name!r}, which holds {odd.as_py()[:40]!r}. Write all "
            "its values as plain numbers (1234.5), or as ISO dates (2024-02-01)."
        )
    return text


def _times(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """ISO 8601 dates and times. Those without a zone count as UTC."""
    zoned = pc.match_substring_regex(text, r":\d\d(\.\d+)?(Z|[+-]\d\d(:?\d\d)?)$")
    text = pc.replace_substring_regex(text, r"(\.\d{6})\d+", r"\1")
    with_zone = pc.if_else(zoned, text, None).cast(pa.timestamp("us", "UTC")).cast(TIME)
    return pc.coalesce(with_zone, pc.if_else(zoned, None, text).cast(TIME))


def _is_clear(value: pa.Scalar) -> bool:
    for parse in (lambda text: text.cast(pa.float64()), _times):
        with suppress(pa.ArrowInvalid):
            return bool(parse(pa.array([value.as_py()])))
    return False


def check_comparable(kinds: set[pa.DataType], name: str) -> None:
    """Each batch was typed by itself. Numbers, times and text have no order among each other."""
    families = {
        "times" if kind == TIME else "text" if kind == pa.large_string() else "numbers"
        for kind in kinds - {pa.null()}
    }
    if len(families) > 1:
        mixed = " and ".join(sorted(families))
        raise MinesparkError(f"Documents cannot be ordered by {name!r}, which mixes {mixed}.")
