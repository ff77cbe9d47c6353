"""Formats whose records are lines. Kept records are copied as bytes, never parsed and rewritten."""

from abc import abstractmethod
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from minespark.errors import MinesparkError
from minespark.jit import kernel
from minespark.runtime.arrays import binaries, byte_buffers, frozen
from minespark.runtime.cuts import Cuts
from minespark.runtime.formats.decoding import SAMPLE_BYTES, UTF16_BY_MARK, detect_encoding
from minespark.runtime.formats.reader import (
    BATCH_BYTES,
    MAX_RECORD_BYTES,
    TOO_LARGE,
    DataFile,
    Reader,
)
from minespark.runtime.options import JobOptions

HEAD_BYTES = 1 << 16
NEWLINE = ord("\n")
STRETCH = 64
WHITE_SPACE = b" \t\r\n"

# Given bytes that start at a line, returns the position after each complete line.
LineEnds = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Lines:
    """A stretch of a file. Blank lines, headers and a byte order mark are lines but not records."""

    lines: pa.LargeBinaryArray
    records: np.ndarray
    offset: int  # of the first line in the file's text

    def __len__(self) -> int:
        return len(self.records)

    def take(self, positions: np.ndarray) -> "Lines":
        return replace(self, records=self.records[positions])

    def record(self, position: int) -> bytes:
        return bytes(self.lines[self.records[position]].as_py())

    def decode_lines(self) -> Iterator[tuple[int, str]]:
        """Yield the offset and text of every line, without its line break or a byte order mark."""
        starts = self.offset + byte_buffers(self.lines)[1]
        for start, line in zip(starts, self.lines, strict=False):
            yield int(start), line.as_py().decode("utf-8-sig", "replace").rstrip("\r\n")

    def starts(self) -> np.ndarray:
        """Where each record begins in the file's text."""
        return self.offset + byte_buffers(self.lines)[1][self.records]

    def text(self) -> pa.Buffer:
        """The records' bytes, end to end."""
        return self.bytes_of(self.records)

    def kept(self, keep: np.ndarray) -> np.ndarray:
        """The lines that are left when only these records are."""
        return np.delete(np.arange(len(self.lines)), self.records[~keep])

    def rewritten(self, cuts: Cuts, shorten: Callable[[bytes, Cuts], bytes]) -> "Lines":
        lines = self.lines.to_pylist()
        for position, own in cuts.by_row():
            lines[self.records[position]] = shorten(self.record(position), own)
        return replace(self, lines=pa.array(lines, pa.large_binary()))

    def bytes_of(self, lines: np.ndarray) -> pa.Buffer:
        data, offsets = byte_buffers(
            self.lines if len(lines) == len(self.lines) else self.lines.take(lines)
        )
        return pa.py_buffer(data[offsets[0] : offsets[-1]])


def is_plain(file: DataFile, options: JobOptions) -> bool:
    """Whether the file's bytes are its UTF-8 text."""
    return file.compression is None and options.encoding == "utf-8"


@kernel
def line_feeds(data: np.ndarray) -> np.ndarray:
    """The position after each line feed."""
    ends, count = np.empty(len(data) // STRETCH + STRETCH + 1, np.int64), np.uint64(0)
    for start in range(0, len(data), STRETCH):
        stop = min(start + STRETCH, len(data))
        if stop - start == STRETCH:
            seen = np.uint8(0)
            for i in range(STRETCH):  # with no early exit, this is a few vector instructions
                seen = max(seen, np.uint8(data[np.uint64(start + i)] == NEWLINE))
            if not seen:
                continue
        if count + STRETCH >= len(ends):
            ends = np.concatenate((ends, ends))
        for at in range(np.uint64(start), np.uint64(stop)):
            ends[count] = at + np.uint64(1)
            count += np.uint64(data[at] == NEWLINE)
    return ends[:count]


def _filled(data: np.ndarray, offsets: np.ndarray, blank: bytes) -> np.ndarray:
    """Whether each line holds any byte but these. Its first usually tells."""
    telling = np.ones(256, bool)
    telling[list(blank)] = False
    filled = telling[data[offsets[:-1]]]
    for line in np.flatnonzero(~filled):
        filled[line] = bool(data[offsets[line] : offsets[line + 1]].tobytes().strip(blank))
    return filled


class RecordsReader(Reader[Lines]):
    """For formats whose records are stretches of bytes."""

    def places(self, batch: Lines) -> np.ndarray:
        return batch.starts()

    def raw(self, batch: Lines, position: int) -> bytes:
        return batch.record(position)

    @contextmanager
    def writer(self, sink: Any) -> Iterator[Callable[[Lines, np.ndarray], None]]:
        with self.utf8_output(sink) as write:

            def write_kept(batch: Lines, keep: np.ndarray) -> None:
                write(batch.bytes_of(batch.kept(keep)))

            yield write_kept


class LinesReader(RecordsReader):
    unclosed = ""  # what else a line that never ends may mean
    is_unicode_only = False  # the format forbids Windows-1252

    def resolve_encoding(self) -> None:
        """Put the file's own encoding into `options`. This precedes any reading or writing."""
        if self._encoding != self.options.encoding:
            self.options = replace(self.options, encoding=self._encoding)

    @cached_property
    def _encoding(self) -> str:
        encoding = self.options.encoding
        if encoding not in ("utf-8", "utf-16"):
            return encoding
        with self.open_decompressed() as stream:
            sample = stream.read(2 if self.is_unicode_only else SAMPLE_BYTES)
        if encoding == "utf-8" and not self.is_unicode_only:
            encoding = detect_encoding(sample)
        # With an explicit byte order, kept rows and the byte order mark are written as they were.
        return UTF16_BY_MARK.get(sample[:2], encoding)

    @abstractmethod
    def batches(self, names: list[str] | None) -> Iterator[Lines]: ...

    def stretches(
        self, start: int, size: int, line_ends: LineEnds, blank: bytes = WHITE_SPACE
    ) -> Iterator[Lines]:
        """Cut the text from `start` into stretches of about `size` bytes of whole lines."""
        offset, rest = start, np.empty(0, np.uint8)
        with self.utf8_input(start) as stream:
            finished = False
            while not finished:
                # Doubling while a line is unfinished keeps the work on a huge one linear.
                data = self._extended(stream, offset, rest, len(rest) + max(size, len(rest)))
                finished = len(data) == len(rest)

                mark = len(BOM_UTF8) if offset == 0 and data[:3].tobytes() == BOM_UTF8 else 0
                ends = line_ends(data[mark:]) + mark
                offsets = np.concatenate([[0, mark], ends, [len(data)] * finished]).astype(np.int64)
                offsets = offsets[np.diff(offsets, prepend=-1) > 0]
                sizes = np.diff(offsets, append=len(data))
                if sizes.max() > MAX_RECORD_BYTES:
                    where = self.line_at(offset + offsets[sizes.argmax()])
                    raise MinesparkError(
                        f"{where}: the record {TOO_LARGE}. {self.unclosed}".strip()
                    )
                rest = data[offsets[-1] :]
                if len(offsets) > 1:
                    filled = _filled(data, offsets, blank)
                    filled[0] &= not mark
                    plain = is_plain(self.file, self.options)
                    self.consumed = offset + offsets[-1] - start if plain else self._position()
                    yield Lines(binaries(data, offsets), np.flatnonzero(filled), offset)
                    offset += offsets[-1]

    def split_stretches(self, line_ends: LineEnds, blank: bytes = WHITE_SPACE) -> Iterator[Lines]:
        """The stretches of the lines that begin in the split."""
        # Starting a byte early makes the first line the tail of the previous split's last one.
        start, end = self.split.start, self.split.end
        if not is_plain(self.file, self.options):  # splits were planned before encoding detection
            if start:
                return
            end = self.file.size
        for batch in self.stretches(max(0, start - 1), BATCH_BYTES, line_ends, blank):
            starts = batch.offset + byte_buffers(batch.lines)[1]
            low = np.searchsorted(starts, start)
            high = len(batch.lines) if end == self.file.size else np.searchsorted(starts[:-1], end)
            self.consumed = min(self.consumed, end - start)
            if low < high:
                records = batch.records[(batch.records >= low) & (batch.records < high)] - low
                yield replace(batch, lines=batch.lines[low:high], records=records)
            if high < len(batch.lines):
                return

    def _extended(self, stream: Any, offset: int, rest: np.ndarray, size: int) -> np.ndarray:
        """Up to `size` bytes from `offset`, of which `rest` have been read already."""
        if self.file.place.is_local and is_plain(self.file, self.options):
            with self.file.place.mapped() as file:  # anew each time, which lets old pages go
                file.seek(offset)
                return np.frombuffer(file.read_buffer(size), np.uint8)
        data = np.frombuffer(pa.allocate_buffer(size), np.uint8)
        data[: len(rest)] = rest
        return frozen(data[: len(rest) + stream.readinto(data[len(rest) :].data)])

    def line_at(self, offset: int) -> str:
        feeds = returns = 0
        with self.utf8_input() as stream:
            while offset > 0 and (data := stream.read(min(offset, BATCH_BYTES))):
                feeds, returns = feeds + data.count(b"\n"), returns + data.count(b"\r")
                offset -= len(data)
        return f"{self.file.place}, line {(feeds or returns) + 1}"

    def locate(self, batch: Lines, position: int) -> str:
        return self.line_at(batch.starts()[position])
