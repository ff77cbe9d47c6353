"""The dialect of a text table, and the detection of its delimiter from its first rows.

`csv.Sniffer` and CleverCSV misread files with titles, decimal commas or rows of varying length.
"""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

from minespark.runtime.formats.reader import same_name

SPACES = " "  # as a delimiter, any run of spaces and tabs
COLONS = "::"
NUMBER = re.compile(
    r"[+-]?(\d([\d.,]|[ '’\xa0\u202f]\d{3})*(?<!,)|\.\d+)(e[+-]?\d+)?|nan|inf|", re.IGNORECASE
)
# What a field holds if another delimiter is the real one. A comma before a space is prose.
OTHER_DELIMITER = re.compile(r"[\t;|]|,(?! )")
SPACED_NUMBERS = re.compile(r"-?[\d.]+ +-?\d")
DECLARATION = re.compile(r"sep=(.)")  # Excel's first line
WORD_BASKET_SCORE = 0.2  # a few names with commas do not make baskets of words a CSV file


class Row(NamedTuple):
    """One of a file's first rows that is neither blank nor a comment."""

    offset: int
    fields: list[str]  # without the spaces around them
    follows_blank_line: bool

    @property
    def filled_count(self) -> int:
        return sum(map(bool, self.fields))


class Hints(NamedTuple):
    """What is known of a table before its rows are read."""

    column_names: Sequence[str] = ()  # that the job requires
    has_header: bool | None = None  # as the user stated
    requires_header: bool = False
    is_csv: bool = True  # by its extension. Other files rarely have a header.
    is_ragged: bool = False  # rows may have any length
    has_coordinates: bool = False  # numbers are quantities, not ids
    default_delimiter: str = ","
    allows_spaces: bool = False  # between fields that are not all numbers
    allows_colons: bool = False


class Dialect(NamedTuple):
    delimiter: str
    names: list[str]  # the columns' numbers, unless `has_names`
    has_names: bool
    header_offset: int  # of the last line above the data, or -1
    sample: list[list[str]]  # the first rows of data


def find_common_width(rows: Sequence[Row]) -> int:
    """Return the most frequent number of fields, or the largest of several."""
    counts = Counter(len(row.fields) for row in rows)
    return max(counts, key=lambda width: (counts[width], width), default=0)


def detect_delimiter(text: str, read_rows: Callable[[str], list[Row]], hints: Hints) -> str:
    """Return the delimiter of a file that begins with `text`. `read_rows` splits its first rows."""
    if declared := DECLARATION.fullmatch(text.partition("\n")[0].strip('"\r')):
        return declared[1]
    candidates = ["\t", *[COLONS] * hints.allows_colons, ";", "|", ","]
    present = [each for each in candidates if each in text]
    if not hints.requires_header and (SPACES in text or "\t" in text):
        present.append(SPACES)
    scores = {each: _score_delimiter(each, read_rows(each), hints) for each in present}
    best = max(scores, key=scores.__getitem__, default=None)
    if best and scores[best][1]:
        return best
    if hints.is_ragged or hints.requires_header:
        return hints.default_delimiter
    return next((each for each in candidates if each not in text), ",")  # one column


def _score_delimiter(delimiter: str, rows: list[Row], hints: Hints) -> tuple[bool, float, int]:
    """Return whether it splits out the required names, how well it splits rows, and a tiebreak."""
    width = find_common_width(rows)
    split_rows = [row.fields for row in rows if len(row.fields) > 1]
    if not hints.is_ragged:
        split_rows = [fields for fields in split_rows if len(fields) == width]
    elif delimiter == "\t":  # a trailing tab is only white space
        split_rows = [row.fields for row in rows if row.filled_count > 1]
    if not (values := [field for fields in split_rows for field in fields if field]):
        return False, 0, 0
    score = len(split_rows) / len(rows)
    if delimiter == SPACES and not _is_mostly_numeric(rows):
        score = min(score, WORD_BASKET_SCORE) if hints.is_ragged else score
        score *= hints.allows_spaces
    has_names = delimiter != SPACES and any(
        all(any(same_name(name, field) for field in fields) for name in hints.column_names)
        for fields in (split_rows if hints.column_names else ())
    )
    if delimiter in ("\t", COLONS):  # these hardly occur inside a value
        return has_names, score, len(values) + width
    score *= 1 - sum(map(_is_unsplit, values)) / len(values) / 2
    return has_names, score, 0 if delimiter == SPACES else width


def _is_mostly_numeric(rows: list[Row]) -> bool:
    fields = [field for row in rows for field in row.fields]
    return 2 * sum(map(is_number, fields)) > len(fields)


def _is_unsplit(field: str) -> bool:
    if SPACED_NUMBERS.match(field):
        return True
    return bool(OTHER_DELIMITER.search(field)) and not is_number(field)


def is_number(field: str) -> bool:
    """Whether `field` is a number in any locale, or empty."""
    return bool(NUMBER.fullmatch(field))
