"""Text tables whose fields are mostly numbers: CSV, columns between spaces, and Weka's ARFF."""

import re
from functools import cached_property

from minespark.runtime.formats.dialect import Dialect, Hints
from minespark.runtime.formats.fields import FieldsReader

ATTRIBUTE = re.compile(r"""\s*@attribute\s+(?:'([^']*)'|"([^"]*)"|(\S+))\s*(.?)""", re.IGNORECASE)


class NumbersReader(FieldsReader):
    @property
    def _hints(self) -> Hints:
        hints = super()._hints
        return hints._replace(has_coordinates=True, allows_spaces=not hints.is_csv)


class ArffReader(FieldsReader):
    _has_comments = True

    def _is_preamble(self, line: str) -> bool:
        return line.lstrip().startswith(("%", "@"))

    @cached_property
    def _dialect(self) -> Dialect | None:
        lines = self._first_lines
        data_offset = next((offset for offset, line in lines if line.strip().lower() == "@data"), 0)
        matches = [ATTRIBUTE.match(line) for offset, line in lines if offset < data_offset]
        if not (found := list(filter(None, matches))):
            raise self.error("it has no @ATTRIBUTE lines before a @DATA line.")
        names = [match[1] or match[2] or match[3] for match in found]
        self.nominal = tuple(n for n, match in zip(names, found, strict=True) if match[4] == "{")
        return Dialect(",", names, True, data_offset, [])
