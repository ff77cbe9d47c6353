"""The detection of a text table's header from its first rows.

The header is a row that names the required columns, or a row of words above numbers. Where a first
row could be either a header or data, the user is asked.
"""

import re
from collections.abc import Callable, Sequence
from itertools import pairwise

from minespark.runtime.formats.dialect import Dialect, Hints, Row, find_common_width, is_number
from minespark.runtime.formats.reader import means, same_name

MAX_TITLE_ROWS = 5  # above baskets, whose widths do not tell a title
MIN_NUMERIC_ROWS = 3  # a number in the second row alone may be chance
MIN_TABLE_ROWS = 10  # fewer baskets may have one length by chance
MIN_NUMBERED_COLUMNS = 4
YEARS = range(1900, 2100)
NUMBERED_NAME = re.compile(r"((item|product|v|x|col|column)[ _.]?\d+)?", re.IGNORECASE)


class AmbiguousHeaderError(ValueError):
    def __init__(self, row: Row, hints: Hints) -> None:
        shown = ", ".join(row.fields)[:80]
        super().__init__(
            f"the row {shown!r} looks like a header. For a row for each item, pass "
            "--basket-column and --item-column. For a basket on each line, pass --header to skip "
            "it, or --no-header."
            if hints.is_ragged
            else f"its first row ({shown}) could be a header or data. Pass --header or --no-header."
        )


def detect_header(delimiter: str, rows: list[Row], hints: Hints) -> Dialect:
    """Return the dialect of a table that begins with `rows`, or raise `AmbiguousHeaderError`."""
    width = find_common_width(rows)
    data_index, has_names = _find_first_data_row(rows, width, hints)
    numbers = [str(number + 1) for number in range(width)]
    names = rows[data_index - 1].fields if has_names else numbers
    sample = [row.fields for row in rows[data_index:]]
    sample = [fields for fields in sample if hints.is_ragged or len(fields) == len(names)]
    offset = rows[data_index - 1].offset if data_index else -1
    return Dialect(delimiter, names, has_names, offset, sample)


def _find_first_data_row(rows: list[Row], width: int, hints: Hints) -> tuple[int, bool]:
    """Return the number of rows above the data, and whether the last of them is a header."""
    if (index := _find_named_row(rows, width, hints)) is not None:
        return index + 1, True
    if hints.has_header is False:
        return 0, False
    if hints.has_header or hints.requires_header:
        return _skip_title(rows, width, hints) + 1, True
    if hints.is_ragged:
        return _classify_baskets(rows, hints)
    if hints.has_coordinates and (has_header := _classify_numeric_row(rows, hints)) is not None:
        return int(has_header), has_header
    first_numeric = _find_numbers(rows, width, 0.5 if hints.has_coordinates else 0.9)
    if first_numeric == 0:
        return 0, False
    index = first_numeric - 1 if first_numeric else _skip_title(rows, width, hints)
    row = rows[index]
    recurs = has_recurring_field(rows, index, counts_copies=not first_numeric)
    if first_numeric and not recurs and _is_below_title(rows, index):
        is_certain = hints.has_coordinates or len(rows) - first_numeric >= MIN_NUMERIC_ROWS
        if is_certain or all(map(is_number, rows[first_numeric].fields)):
            return first_numeric, len(row.fields) == width and not _is_title(row, width)
    if (recurs and not index) or not hints.is_csv or len(rows) == 1:
        return 0, False
    raise AmbiguousHeaderError(rows[0], hints)


def has_column_names(
    fields: Sequence[str], names: Sequence[str], matches: Callable[[str, str], bool] = means
) -> bool:
    """Whether `fields` has two of `names`, or the only one."""
    match_count = sum(any(matches(field, name) for field in fields) for name in names)
    return match_count >= max(1, min(2, len(names)))


def has_recurring_field(rows: Sequence[Row], index: int, counts_copies: bool = True) -> bool:
    """Whether a value of row `index` is in a later row. Concatenated files copy their header."""
    fields = rows[index].fields
    later = (row.fields for row in rows[index + 1 :] if counts_copies or row.fields != fields)
    values = set(fields) - {""}
    return not all(map(values.isdisjoint, later))


def _find_named_row(rows: list[Row], width: int, hints: Hints) -> int | None:
    names, title_index = hints.column_names, None
    for index, row in enumerate(rows if names else ()):
        is_exact = len(names) > 1 and has_column_names(row.fields, names, same_name)
        if is_exact or (has_column_names(row.fields, names) and _is_below_title(rows, index)):
            if not _is_title(row, width):
                return index
            title_index = index if title_index is None else title_index
    return title_index


def _is_title(row: Row, width: int) -> bool:
    return row.filled_count == 1 and width > 1


def _is_below_title(rows: list[Row], index: int) -> bool:
    """Whether the rows above row `index` can be a title: narrower, or above a blank line."""
    for above in reversed(range(index)):
        if rows[above + 1].follows_blank_line:
            break
        if rows[above].filled_count >= rows[index].filled_count:
            return False
    return True


def _skip_title(rows: list[Row], width: int, hints: Hints) -> int:
    """Return the index of the row that is the header, if the table has one."""
    if hints.is_ragged:
        gaps = [index for index, row in enumerate(rows) if index and row.follows_blank_line]
        return gaps[0] - 1 if len(gaps) == 1 and gaps[0] <= MAX_TITLE_ROWS else 0
    for index, row in enumerate(rows):
        is_full = hints.requires_header or len(row.fields) == width
        if is_full and not _is_title(row, width) and _is_below_title(rows, index):
            return index
    return 0


def _find_numbers(rows: list[Row], width: int, min_fraction: float) -> int | None:
    """Return the first row from which `min_fraction` of a column is numbers."""
    indices = [index for index, row in enumerate(rows) if len(row.fields) == width]
    for position, index in enumerate(indices):
        for column, field in enumerate(rows[index].fields):
            if field and is_number(field):
                below = [rows[other].fields[column] for other in indices[position:]]
                if sum(map(is_number, below)) >= min_fraction * len(below):
                    return index
    return None


def _classify_numeric_row(rows: list[Row], hints: Hints) -> bool | None:
    """Return whether a first row that has numbers is a header. None if it has few or none."""
    if len(rows) < 2:
        return None
    first, second = rows[0].fields, rows[1].fields
    numbers = [field for field in first if field and is_number(field)]
    words = [index for index, field in enumerate(first) if not is_number(field)]
    if not numbers or (words and len(first) != len(second)):
        return None
    if _is_consecutive(numbers) and not _is_consecutive(list(filter(str.isdecimal, second))):
        has_integer_row = any(
            all(re.fullmatch(r"-?\d*", field) for field in row.fields) for row in rows[1:]
        )
        if numbers[0] == "0" and not (first[0] and has_integer_row):
            return True  # as pandas names columns
        if len(numbers) >= MIN_NUMBERED_COLUMNS or int(numbers[0]) in YEARS:
            raise AmbiguousHeaderError(rows[0], hints)
    if any(second[index] and is_number(second[index]) for index in words):
        if len(numbers) < len(words):
            return True
        raise AmbiguousHeaderError(rows[0], hints)
    return False


def _is_consecutive(fields: list[str]) -> bool:
    are_integers = len(fields) > 1 and all(map(str.isdecimal, fields))
    return are_integers and all(int(b) == int(a) + 1 for a, b in pairwise(fields))


def _classify_baskets(rows: list[Row], hints: Hints) -> tuple[int, bool]:
    """Only numbered names, such as `Item 1`, are a header for certain."""
    for index, row in enumerate(rows[:MAX_TITLE_ROWS]):
        below = [other.fields for other in rows[index + 1 :]]
        items = {field for fields in below for field in fields} - {""}
        if not items or has_recurring_field(rows, index):
            break
        if len(row.fields) > 1 and all(map(NUMBERED_NAME.fullmatch, row.fields)):
            return index + 1, True
        is_table = len(below) >= MIN_TABLE_ROWS and set(map(len, below)) == {len(row.fields)} != {1}
        is_title = rows[index + 1].follows_blank_line and index == _skip_title(rows, 0, hints)
        is_distinct = len(items) < sum(map(len, below)) and (is_table or is_title)
        has_only_words = not any(map(is_number, filter(None, row.fields)))
        if (has_only_words and (is_distinct or all(map(is_number, items)))) or any(
            has_column_names(row.fields, [name]) for name in ("basket", "item", "items")
        ):
            raise AmbiguousHeaderError(row, hints)
    return 0, False
