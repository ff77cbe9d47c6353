"""CSV and TSV. Every field is read as text, so an id like 007 stays as it is.

Quoted line breaks make a file unsplittable.
"""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, cached_property, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from minespark.errors import MinesparkError
from minespark.runtime.arrays import byte_buffers, whole
from minespark.runtime.cuts import Cuts
from minespark.runtime.formats.decimals import DecimalMarks
from minespark.runtime.formats.dialect import DECLARATION, Dialect, Hints, Row, detect_delimiter
from minespark.runtime.formats.header import AmbiguousHeaderError, detect_header
from minespark.runtime.formats.lines import HEAD_BYTES, WHITE_SPACE, Lines, LinesReader
from minespark.runtime.formats.quoting import (
    QUOTE,
    QUOTING_HINT,
    has_swallowed_rows,
    is_field_end,
    scan_records,
)
from minespark.runtime.formats.reader import BATCH_BYTES, ENCODING_HINT, MAX_RECORD_BYTES
from minespark.runtime.formats.totals import find_totals
from minespark.runtime.values import Faults

SAMPLE_ROWS, SAMPLE_DOCUMENTS = 200, 30


class DelimitedReader(LinesReader):
    typed = False
    unclosed = f"A quote may never be closed. {QUOTING_HINT}"
    _is_quoting_confirmed = False  # a multiline field has been seen that cannot be several rows

    @cached_property
    def _errors_by_offset(self) -> dict[int, str]:
        """The records that `batches` found to be bad by their context."""
        return {}

    @property
    def _hints(self) -> Hints:
        delimiter = "\t" if ".tsv" in self.file.name.lower() else ","
        return Hints(self.wanted, requires_header=True, default_delimiter=delimiter)

    def _scan(
        self, delimiter: str, data: np.ndarray, includes_fields: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        escape = ord(self.options.escape) if self.options.escape else -1
        quote = QUOTE if self.options.quoting else -1
        return scan_records(data, ord(delimiter), quote, escape, includes_fields)

    def _read_records(self, delimiter: str, size: int) -> Iterator[tuple[Lines, np.ndarray]]:
        """Yield each batch, and the positions in its bytes after multiline quotations."""
        distances = np.empty(0, np.int64)  # from the end, which a byte order mark does not shift

        def find_ends(data: np.ndarray) -> np.ndarray:
            nonlocal distances
            ends, multiline_ends = self._scan(delimiter, data)
            distances = len(data) - multiline_ends
            return ends

        for batch in self.stretches(0, size, find_ends, WHITE_SPACE + delimiter.encode()):
            data, offsets = byte_buffers(batch.lines)
            positions = len(data) - distances
            yield batch, positions[positions <= offsets[-1]]

    def _split_line(self, line: str, delimiter: str) -> list[str]:
        if delimiter not in line and '"' not in line and not self.options.escape:
            return [line.rstrip("\r\n")]
        csv.field_size_limit(MAX_RECORD_BYTES)
        rows = csv.reader(
            io.StringIO(line, newline=""),
            delimiter=delimiter,
            quoting=csv.QUOTE_MINIMAL if self.options.quoting else csv.QUOTE_NONE,
            escapechar=self.options.escape,
        )
        return next(rows, None) or [""]

    def _read_sample_lines(self, delimiter: str) -> list[tuple[int, str]]:
        """Return the offset and text of the first records and blank lines."""
        lines = (
            line
            for batch, _ in self._read_records(delimiter, HEAD_BYTES)
            for line in batch.decode_lines()
        )
        row_count = SAMPLE_ROWS if self.options.reads_fields else SAMPLE_DOCUMENTS
        sample = []
        for offset, line in lines:
            sample.append((offset, line))
            if not (row_count := row_count - bool(line.strip(" \t" + delimiter))):
                break
        return sample

    def _read_sample_text(self) -> str:
        with self.utf8_input() as stream:
            return bytes(stream.read(HEAD_BYTES)).decode("utf-8-sig", "replace")

    def _split_sample(self, delimiter: str) -> list[Row]:
        rows: list[Row] = []
        follows_blank_line = False
        for offset, line in self._read_sample_lines(delimiter):
            if not line.strip(" \t" + delimiter):
                follows_blank_line = True
            elif rows or not DECLARATION.fullmatch(line.strip('"')):
                fields = [field.strip() for field in self._split_line(line, delimiter)]
                rows.append(Row(offset, fields, follows_blank_line))
                follows_blank_line = False
        return rows

    @cached_property
    def sample_rows(self) -> tuple[str, list[Row]]:
        """The delimiter, and the first rows with any title and header."""
        text, split_sample = self._read_sample_text(), cache(self._split_sample)
        if "\0" in text.partition("\n")[0]:
            raise self.error(f"it is not {self.options.encoding} text. {ENCODING_HINT}.")
        delimiter = self.options.delimiter or detect_delimiter(text, split_sample, self._hints)
        return delimiter, split_sample(delimiter)

    def _detect_dialect(self, hints: Hints) -> Dialect | None:
        delimiter, rows = self.sample_rows
        if not rows:
            return None
        try:
            return detect_header(delimiter, rows, hints)
        except AmbiguousHeaderError as error:
            raise self.error(str(error)) from None

    @cached_property
    def _dialect(self) -> Dialect | None:
        return self._detect_dialect(self._hints)

    def names(self) -> list[str] | None:
        self.resolve_encoding()
        if not (dialect := self._dialect):
            return None
        if any("\ufffd" in name for name in dialect.names):
            raise self.error(f"the header is not {self.options.encoding} text. {ENCODING_HINT}.")
        self.unnamed = not dialect.has_names
        return dialect.names

    def batches(self, names: list[str] | None) -> Iterator[Lines]:
        batches = self._read_batches()
        if not (self.options.reads_fields and (dialect := self._dialect)):
            return batches
        return find_totals(
            batches,
            lambda record: self._split_line(record.decode(errors="replace"), dialect.delimiter),
            self._errors_by_offset,
            has_first_row=self.split.start == 0,
            has_last_row=self.split.end == self.file.size
            or not self.splittable(self.file, self.options),
        )

    def _read_batches(self) -> Iterator[Lines]:
        dialect = self._dialect
        for batch, multiline_ends in self._read_records(self.sample_rows[0], BATCH_BYTES):
            if dialect and len(multiline_ends):
                self._find_stray_quotes(dialect, batch, multiline_ends)
            header_offset = dialect.header_offset if dialect else np.inf
            yield batch.take(np.flatnonzero(batch.starts() > header_offset))

    def _find_stray_quotes(self, dialect: Dialect, batch: Lines, ends: np.ndarray) -> None:
        """Record the quotes that begin a text and run on into other rows, as in unquoted TSV."""
        data, offsets = byte_buffers(batch.lines)
        lines = np.searchsorted(offsets, ends) - 1
        stray_lines = lines[~is_field_end(data, ends, dialect.delimiter)]
        if not self._is_quoting_confirmed:
            self._is_quoting_confirmed = not all(
                has_swallowed_rows(batch.lines[line].as_py(), dialect.delimiter, len(dialect.names))
                for line in np.setdiff1d(lines, stray_lines)
            )
        for line in stray_lines if self._is_quoting_confirmed else lines:
            record_lines = batch.lines[line].as_py().decode(errors="replace").splitlines()
            self._errors_by_offset[int(batch.offset + offsets[line])] = (
                f"a quote in {record_lines[0][:40]!r} joins {len(record_lines)} lines into one "
                "row. If quotes in this file are ordinary characters, pass --no-quoting. "
                "Otherwise quote every field and double the quotes inside, or pass --escape"
            )

    def parse(self, batch: Lines, names: list[str]) -> tuple[list[pa.Array], Faults]:
        assert self._dialect
        columns, faults = self._parse_fields(self._dialect, batch, names)
        if self._errors_by_offset:
            starts = batch.starts()
            is_bad = np.isin(starts, list(self._errors_by_offset))
            faults |= {int(at): self._errors_by_offset[starts[at]] for at in np.flatnonzero(is_bad)}
            columns = [pc.if_else(is_bad, None, column) for column in columns]
        if self.options.reads_fields:
            columns = [
                self._respell_numbers(batch, *pair) for pair in zip(names, columns, strict=True)
            ]
        return columns, faults

    @cached_property
    def _decimal_marks(self) -> DecimalMarks:
        assert self._dialect
        is_localized = self._dialect.delimiter == ";" or (
            self._dialect.delimiter == "\t" and self.options.encoding != "utf-8"
        )
        stated_mark = getattr(self.options, "decimal", None)
        return DecimalMarks(self._dialect.sample, stated_mark, is_localized)

    def _respell_numbers(self, batch: Lines, name: str, texts: pa.Array) -> pa.Array:
        assert self._dialect
        if name in self.ids or name in self.texts or name in self.lists:
            return texts
        texts, position = self._decimal_marks.respell(self._dialect.names.index(name), texts)
        if position is not None:  # skipping these rows would bias the result, so it is fatal
            raise MinesparkError(
                f"{self.locate(batch, position)}: column {name!r} holds "
                f"{texts[position].as_py()!r}, whose point could be a thousands separator or a "
                "decimal point. Pass --decimal , for the first, or --decimal . for the second."
            )
        return texts

    def _parse_fields(
        self, dialect: Dialect, batch: Lines, names: list[str]
    ) -> tuple[list[pa.Array], Faults]:
        return self._parse_quickly(dialect, batch, names) or self._parse_slowly(
            dialect, batch, names
        )

    def cut(self, batch: Lines, name: str, cuts: Cuts) -> Lines:
        assert self._dialect
        at = self._dialect.names.index(name)
        return batch.rewritten(cuts, partial(self._shortened, self._dialect.delimiter, at))

    def _shortened(self, delimiter: str, at: int, record: bytes, cuts: Cuts) -> bytes:
        """Only that field is written anew."""
        line = np.frombuffer(record.rstrip(b"\r\n") + b"\n", np.uint8)
        bounds = [0, *self._scan(delimiter, line, includes_fields=True)[0]]
        text = cuts.of_text(self._split_line(record.decode(), delimiter)[at].encode())
        if escape := (self.options.escape or "").encode():
            special = b'"' if self.options.quoting else delimiter.encode() + b"\r\n"
            text = re.sub(b"[%s]" % re.escape(escape + special), lambda c: escape + c[0], text)
        if self.options.quoting:
            text = b'"%s"' % (text if escape else text.replace(b'"', b'""'))
        return record[: bounds[at]] + text + record[bounds[at + 1] - 1 :]

    def _is_closed(self, record: bytes, delimiter: str) -> bool:
        return len(self._scan(delimiter, np.frombuffer(record + b"\n", np.uint8))[0]) > 0

    def _parse_quickly(
        self, dialect: Dialect, batch: Lines, names: list[str]
    ) -> tuple[list[pa.Array], Faults] | None:
        delimiter, width = dialect.delimiter, len(dialect.names)
        labels, text = [str(dialect.names.index(name)) for name in names], batch.text()
        with suppress(pa.ArrowException):
            rows = arrow_csv.read_csv(
                pa.BufferReader(text),
                arrow_csv.ReadOptions(
                    use_threads=False,
                    block_size=len(text) + 1,
                    column_names=list(map(str, range(width))),
                ),
                arrow_csv.ParseOptions(
                    delimiter=delimiter,
                    quote_char='"' if self.options.quoting else False,
                    escape_char=self.options.escape or False,
                    newlines_in_values=True,
                ),
                arrow_csv.ConvertOptions(
                    column_types=dict.fromkeys(labels, pa.large_string()), include_columns=labels
                ),
            )
            if len(rows) == len(batch) and self._is_closed(batch.record(-1), delimiter):
                return [whole(column) for column in rows.columns], {}
        return None

    def _parse_slowly(
        self, dialect: Dialect, batch: Lines, names: list[str]
    ) -> tuple[list[pa.Array], Faults]:
        delimiter, width = dialect.delimiter, len(dialect.names)
        positions = [dialect.names.index(name) for name in names]
        faults: Faults = {}
        records: list[list[str] | None] = []
        for position in range(len(batch)):
            if not self._is_closed(batch.record(position), delimiter):
                faults[position] = f"a quote is never closed. {QUOTING_HINT}"
            try:
                fields = self._split_line(batch.record(position).decode(), delimiter)
                if len(fields) < width or any(field.strip() for field in fields[width:]):
                    model = "other rows have" if self.unnamed else "the header has"
                    hint = QUOTING_HINT if QUOTE in batch.record(position) else ""
                    faults.setdefault(
                        position, f"{len(fields)} fields, where {model} {width}. {hint}"
                    )
            except UnicodeDecodeError:
                faults[position] = f"not UTF-8 text. {ENCODING_HINT}"
            records.append(None if position in faults else fields)
        columns = [[record and record[at] for record in records] for at in positions]
        return [pa.array(column, pa.large_string()) for column in columns], faults
