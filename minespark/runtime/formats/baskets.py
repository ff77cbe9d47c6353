"""One basket a line, of any length: FIMI's numbers between spaces, or names between commas."""

import pyarrow as pa

from minespark.runtime.formats.dialect import SPACES, Dialect, Hints
from minespark.runtime.formats.fields import COMMENT, FieldsReader
from minespark.runtime.formats.lines import Lines
from minespark.runtime.lists import split_items
from minespark.runtime.values import Faults


class BasketsReader(FieldsReader):
    @property
    def _hints(self) -> Hints:
        hints = super()._hints
        return hints._replace(
            column_names=(),
            is_ragged=True,
            allows_spaces=not hints.is_csv,
            default_delimiter=hints.default_delimiter if hints.is_csv else SPACES,
        )

    def _is_preamble(self, line: str) -> bool:
        if self._has_comments is None:
            return bool(COMMENT.match(line))
        return super()._is_preamble(line)

    def names(self) -> list[str] | None:
        self.resolve_encoding()
        return ["items"] if self._dialect else None

    def _parse_fields(
        self, dialect: Dialect, batch: Lines, names: list[str]
    ) -> tuple[list[pa.Array], Faults]:
        delimiters = dialect.delimiter.replace(SPACES, " \t")
        lines = batch.lines if len(batch) == len(batch.lines) else batch.lines.take(batch.records)
        baskets, faults = split_items(lines, delimiters, self.options.quoting)
        return [baskets] * len(names), faults
