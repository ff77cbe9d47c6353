"""Text tables of short fields, such as edge lists: CSV, TSV or columns between spaces.

They may have comments and need no header. A record is one line, so a large file can be split.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from minespark.errors import MinesparkError
from minespark.jit import kernel
from minespark.runtime.arrays import binaries, byte_buffers
from minespark.runtime.formats.delimited import SAMPLE_ROWS, DelimitedReader
from minespark.runtime.formats.dialect import COLONS, DECLARATION, SPACES, Dialect, Hints, is_number
from minespark.runtime.formats.header import has_column_names
from minespark.runtime.formats.lines import HEAD_BYTES, WHITE_SPACE, Lines, is_plain, line_feeds
from minespark.runtime.formats.quoting import QUOTE, scan_records
from minespark.runtime.formats.reader import DataFile
from minespark.runtime.options import JobOptions
from minespark.runtime.values import Faults

UNIT = "\x1f"  # stands in for a delimiter of two characters
COMMENT = re.compile(r"[#%](\s|$)|##|%%")  # an id may begin with either sign
INTEGER = re.compile(r"-?(0|[1-9]\d{0,14})(\.0+)?|-?\d(\.\d+)?[eE]\+(0\d|1[0-4])")
SPREADSHEET_ERROR = re.compile(r"#(N/A|[A-Z/0]+[!?])")
SPACE, TAB, RETURN, NEWLINE = WHITE_SPACE


def _line_ends(data: np.ndarray) -> np.ndarray:
    ends = line_feeds(data)
    return ends if len(ends) else scan_records(data, -1, -1, -1, False)[0]  # carriage returns alone


@kernel
def _squeezed(
    data: np.ndarray, offsets: np.ndarray, separator: int
) -> tuple[np.ndarray, np.ndarray]:
    """The lines with one separator for each run of blanks between fields, and none elsewhere."""
    result = np.empty(offsets[-1] - offsets[0] + 2, np.uint8)
    ends, size = np.zeros(len(offsets), np.int64), 0
    for line in range(len(offsets) - 1):
        quoted = gap = False
        for byte in data[offsets[line] : offsets[line + 1]]:
            if byte in (RETURN, NEWLINE) or (byte in (SPACE, TAB) and not quoted):
                gap = size > ends[line]
            else:
                result[size] = separator
                size += gap
                result[size] = byte
                size += 1
                quoted, gap = quoted != (byte == QUOTE), False
        result[size] = NEWLINE
        size += 1
        ends[line + 1] = size
    return result[:size], ends


class FieldsReader(DelimitedReader):
    unclosed = ""

    @classmethod
    def splittable(cls, file: DataFile, options: JobOptions) -> bool:
        return is_plain(file, options)

    @property
    def _has_comments(self) -> bool | None:
        return getattr(self.options, "comments", None)

    @property
    def _hints(self) -> Hints:
        is_csv = bool(re.search(r"\.[ct]sv\b", self.file.name.lower()))
        return super()._hints._replace(
            column_names=[name for name in self.wanted if not name.isdecimal()],
            has_header=getattr(self.options, "header", None),
            requires_header=False,
            is_csv=is_csv,
            allows_spaces=not is_csv or len(self.wanted) > 1,  # one column may hold names
            allows_colons=self.options.reads_colons,
        )

    def _is_preamble(self, line: str) -> bool:
        """Whether `line` is left out of the sample. It may yet prove to be a row."""
        signs = {True: ("#", "%"), None: ("#",), False: ()}[self._has_comments]
        return line.startswith(signs) or bool(signs and COMMENT.match(line))

    @cached_property
    def _first_lines(self) -> list[tuple[int, str]]:
        """The offset and text of the first lines: all comments, and `SAMPLE_ROWS` rows."""
        lines, row_count = [], 0
        for batch in self.stretches(0, HEAD_BYTES, _line_ends):
            for offset, line in batch.decode_lines():
                lines.append((offset, line))
                is_tag = line[:1] == "#" and not COMMENT.match(line)
                row_count += is_tag or (bool(line.strip()) and not self._is_preamble(line))
                if row_count == SAMPLE_ROWS:
                    return lines
        return lines

    @cached_property
    def _sample_lines(self) -> list[tuple[int, str]]:
        lines = [pair for pair in self._first_lines if not self._is_preamble(pair[1])]
        if self._has_comments or any(line.strip() for _, line in lines):
            return lines
        return [pair for pair in self._first_lines if not COMMENT.match(pair[1])]  # all hashtags

    def _read_sample_lines(self, delimiter: str) -> list[tuple[int, str]]:
        return self._sample_lines

    def _read_sample_text(self) -> str:
        return "\n".join(line for _, line in self._sample_lines).lstrip("\n")

    def _split_line(self, line: str, delimiter: str) -> list[str]:
        line = line.rstrip("\r\n")
        if delimiter == SPACES:
            return [field.strip('"') for field in re.findall(r'(?:"[^"]*"|[^ \t])+', line)]
        if delimiter == COLONS or not ('"' in line or self.options.escape):
            return line.split(delimiter)
        return super()._split_line(line, delimiter)

    @cached_property
    def _dialect(self) -> Dialect | None:
        if any(line.startswith("%%MatrixMarket") for _, line in self._first_lines[:2]):
            raise self.error("Matrix Market is not read. Remove its first line and its sizes.")
        if not self.sample_rows[1]:
            return None
        hints, first_offset = self._hints, self.sample_rows[1][0].offset
        preamble = [pair for pair in self._first_lines if pair[0] < first_offset and pair[1]]
        if not hints.is_ragged and any(self._is_preamble(line) for _, line in preamble):
            hints = hints._replace(is_csv=False)  # as SNAP's files, which have no header row
        dialect = self._detect_dialect(hints)
        assert dialect
        if dialect.delimiter == COLONS:  # such files have no quotations
            self.options = replace(self.options, quoting=False)
        for offset, line in () if dialect.has_names else reversed(preamble):
            skipped = dialect._replace(header_offset=max(offset, dialect.header_offset))
            if DECLARATION.fullmatch(line.strip('"')):
                return skipped
            for delimiter in (dialect.delimiter, SPACES):
                names = [name.strip() for name in self._split_line(line.lstrip("#% "), delimiter)]
                if len(names) == len(dialect.names) and has_column_names(names, hints.column_names):
                    return skipped._replace(names=names)
        return dialect

    def _read_batches(self) -> Iterator[Lines]:
        if not (dialect := self._dialect):
            return
        blank = WHITE_SPACE + dialect.delimiter.encode()
        for batch in self.split_stretches(_line_ends, blank):
            starts = batch.starts()
            keep = starts > dialect.header_offset
            signs = byte_buffers(batch.lines)[0][starts - batch.offset]
            if dialect.has_names:  # concatenated files repeat the header
                keep[self._find_header_copies(dialect, batch, signs)] = False
            for at in np.flatnonzero(keep & ((signs == ord("#")) | (signs == ord("%")))).tolist():
                keep[at] = not self._is_comment(dialect, batch, at)
            yield batch.take(np.flatnonzero(keep))

    def _find_header_copies(self, dialect: Dialect, batch: Lines, signs: np.ndarray) -> np.ndarray:
        """Return the positions of records that equal the header. `signs` are their first bytes."""
        header = dict(self._first_lines)[dialect.header_offset].encode()
        data, offsets = byte_buffers(batch.lines)
        positions = np.flatnonzero(signs == header[0])
        last_bytes = data.take(offsets[batch.records[positions]] + len(header) - 1, mode="clip")
        positions = positions[last_bytes == header[-1]]
        lines = batch.lines.take(batch.records[positions]).view(pa.large_string())
        return positions[pc.equal(pc.ascii_rtrim(lines, "\r\n"), header.decode()).to_numpy(False)]

    @cached_property
    def _has_numeric_first_column(self) -> bool:
        sample = self._dialect.sample if self._dialect else []
        return bool(sample) and all(is_number(fields[0]) for fields in sample)

    def _fits_table(self, dialect: Dialect, line: str) -> bool:
        """Whether `line`, which begins with # or %, has the fields of a row."""
        if COMMENT.match(line) and (dialect.delimiter == SPACES or not re.search(r"\w", line)):
            return False
        width = len(self._split_line(line, dialect.delimiter))
        return self._hints.is_ragged or width == len(dialect.names)

    def _is_comment(self, dialect: Dialect, batch: Lines, position: int) -> bool:
        """Decide for a line that begins with # or %, or raise if it could be either."""
        if self._has_comments is not None:
            return self._has_comments
        line, hints = batch.record(position).decode(errors="replace").rstrip("\r\n"), self._hints
        if SPREADSHEET_ERROR.match(line):
            return False
        if self._has_numeric_first_column:
            return True
        if line[0] == "%" and not COMMENT.match(line):
            return False
        if not self._fits_table(dialect, line):
            return True
        if not COMMENT.match(line):
            if hints.is_ragged or dialect.has_names or hints.has_header is not None:
                return False
        elif batch.starts()[position] < self.sample_rows[1][0].offset:
            first_line = next(text for _, text in self._first_lines if text)
            if dialect.delimiter not in line or dialect.delimiter not in first_line:
                return True  # part of a preamble
        raise MinesparkError(
            f"{self.locate(batch, position)} could be a comment, or a row whose first value "
            f"begins with {line[0]}: {line[:60]!r}. Pass --comments or --no-comments."
        )

    @cached_property
    def _float_id_columns(self) -> list[str]:
        """Id columns that numpy or pandas wrote as 1.0, if the first ids are all integers.

        A column of words is not considered.
        """
        assert self._dialect
        indices = {name: self._dialect.names.index(name) for name in self.ids}
        columns = {name: [row[at] for row in self._dialect.sample] for name, at in indices.items()}
        columns = {name: texts for name, texts in columns.items() if any(map(is_number, texts))}
        ids = [text for texts in columns.values() for text in texts]
        if not all(INTEGER.fullmatch(text) and float(text).is_integer() for text in ids):
            return []
        return [name for name, texts in columns.items() if re.search("[.+]", "".join(texts))]

    def parse(self, batch: Lines, names: list[str]) -> tuple[list[pa.Array], Faults]:
        columns, faults = super().parse(batch, names)
        for at in [names.index(name) for name in self._float_id_columns]:
            with suppress(pa.ArrowInvalid):
                columns[at] = columns[at].cast(pa.float64())
        return columns, faults

    @cached_property
    def _is_numeric(self) -> bool:
        assert self._dialect
        return all(is_number(field) for fields in self._dialect.sample for field in fields)

    def _parse_fields(
        self, dialect: Dialect, batch: Lines, names: list[str]
    ) -> tuple[list[pa.Array], Faults]:
        if dialect.delimiter == COLONS:
            batch = replace(batch, lines=pc.replace_substring(batch.lines, COLONS, UNIT))
            dialect = dialect._replace(delimiter=UNIT)
        elif dialect.delimiter in (SPACES, "\t"):
            if parsed := self._parse_quickly(dialect, batch, names):
                return parsed
            if dialect.delimiter == SPACES or self._is_numeric:
                data, offsets = _squeezed(*byte_buffers(batch.lines), ord(dialect.delimiter))
                batch = replace(batch, lines=binaries(data, offsets))
        return super()._parse_fields(dialect, batch, names)
