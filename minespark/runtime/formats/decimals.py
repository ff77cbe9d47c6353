"""Numbers such as 1.200 and 1,200, whose value depends on the file's decimal mark.

Other spellings have one reading, which `runtime.values` gives them. The mark is inferred from the
file's first rows, so that every split agrees on it.
"""

import re
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from minespark.runtime.arrays import byte_buffers
from minespark.runtime.formats.dialect import is_number

AMBIGUOUS = r"^\s*[+-]?[1-9]\d{{0,2}}[{}]\d{{3}}\s*$"
# A number that has a decimal point, or commas that can only group thousands.
EVIDENCE = r"[+-]?((\d+([{1} '’\xa0\u202f]\d+)*)?[{0}]\d+([eE].*)?|\d{{1,3}}([{1}]\d{{3}}){{2,}})"
EVIDENCE_BY_MARK = {mark[0]: re.compile(EVIDENCE.format(*mark)) for mark in (".,", ",.")}
EITHER_MARK = re.compile(AMBIGUOUS.format(".,"))


class DecimalMarks:
    """The decimal mark of each column of a file whose first rows are `sample`.

    `stated_mark` is the `--decimal` option. `is_localized` tells that a spreadsheet probably wrote
    the file, in a locale that is not known.
    """

    def __init__(self, sample: list[list[str]], stated_mark: str | None, is_localized: bool):
        self._sample, self._stated_mark, self._is_localized = sample, stated_mark, is_localized
        self._marks: dict[int | None, str | None] = {}

    def respell(self, index: int, texts: pa.Array) -> tuple[pa.Array, int | None]:
        """Return column `index` without thousands separators that could be decimal marks.

        Also return the first position of a point that may be either, if there is one.
        """
        data, offsets = byte_buffers(texts)
        data = data[offsets[0] : offsets[-1]]
        min_byte = data.min(initial=255)  # a comma sorts below a point, and both below digits
        if min_byte > ord("."):
            return texts, None
        mark = self._get_mark(index)
        if mark == "." and (min_byte > ord(",") or ord(",") not in data):
            return texts, None
        if not (self._is_numeric(index) and (ord(",") in data or ord(".") in data)):
            return texts, None
        if mark is None:  # 1,200 is left for the check of values to refuse
            return texts, self._find_ambiguous_point(index, texts)
        is_ambiguous = pc.match_substring_regex(texts, EITHER_MARK.pattern)
        if not is_ambiguous.true_count:
            return texts, None
        plain = pc.replace_substring(texts, "," if mark == "." else ".", "")
        return pc.if_else(is_ambiguous, pc.replace_substring(plain, ",", "."), texts), None

    def _get_mark(self, index: int) -> str | None:
        """The column's own evidence takes precedence over that of the other columns."""
        if self._stated_mark:
            return self._stated_mark
        if index not in self._marks:
            self._marks[index] = next(_find_marks(fields[index] for fields in self._sample), None)
        if self._marks[index] is None and None not in self._marks:
            marks = set(_find_marks(field for fields in self._sample for field in fields))
            self._marks[None] = marks.pop() if len(marks) == 1 else None
        return self._marks[index] or self._marks[None]

    def _is_numeric(self, index: int) -> bool:
        return 2 * sum(is_number(fields[index]) for fields in self._sample) >= len(self._sample)

    def _find_ambiguous_point(self, index: int, texts: pa.Array) -> int | None:
        """A program writes 950 and 1.2, or 950.000 and 1.200, but not 950 and 1.200."""
        lengths = {len(row[index]) for row in self._sample if row[index].isdecimal()}
        if not (self._is_localized or lengths):
            return None
        is_ambiguous = pc.match_substring_regex(texts, AMBIGUOUS.format("."))
        if not (self._is_localized or 3 in lengths):
            is_ambiguous = pc.and_(is_ambiguous, pc.ends_with(texts, "0"))
        positions = np.flatnonzero(is_ambiguous.fill_null(False))
        return int(positions[0]) if len(positions) else None


def _find_marks(fields: Iterable[str]) -> Iterator[str]:
    """Yield the decimal mark of each of `fields` that shows one."""
    return (
        mark
        for field in fields
        if not (field.isdecimal() or EITHER_MARK.match(field))
        for mark, evidence in EVIDENCE_BY_MARK.items()
        if evidence.fullmatch(field)
    )
