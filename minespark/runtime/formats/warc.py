"""Web archives, read by FastWARC: Common Crawl's WET files, and WARC files of pages.

A document is a `conversion` record, or a page that was fetched successfully as HTML or plain text.
Other records, such as requests and images, are not rows, and are copied as they are.
"""

import io
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow as pa

from minespark.errors import extra
from minespark.runtime.cuts import Cuts
from minespark.runtime.formats.compression import compressed, zstd
from minespark.runtime.formats.http_payload import decode_payload
from minespark.runtime.formats.lines import Lines, RecordsReader
from minespark.runtime.formats.reader import BATCH_BYTES, MAX_RECORD_BYTES, TOO_LARGE
from minespark.runtime.values import Faults

HEADERS = {
    "id": "WARC-Record-ID",
    "url": "WARC-Target-URI",
    "date": "WARC-Date",
    "language": "WARC-Identified-Content-Language",
}
PAGES = "text/html", "application/xhtml+xml", "text/plain"
ZSTD_CHECKSUM: dict[int, int] = {zstd.CompressionParameter.checksum_flag: 1}
SEPARATOR = b"\r\n\r\n"


def _library(module: str = "fastwarc.warc") -> Any:
    return extra(module, "warc", "WARC and WET files")


def _opened(raw: bytes) -> Any:
    record = _library().WarcRecord.from_bytes(raw)
    # The library matches this media type in lower case only.
    record.is_http = record.headers.get("Content-Type", "").lower().startswith("application/http")
    if record.is_http:
        record.parse_http("none", quirks_mode=True)
    return record


def _written(record: Any, checksum: bool = False) -> bytes:
    record.write(sink := io.BytesIO(), checksum_data=checksum)
    return sink.getvalue()


def _get_content_type(record: Any) -> str:
    headers = record.http_headers if record.is_http else record.headers
    return headers.get("Content-Type") or "text/html"


def _media_type(record: Any) -> str:
    return re.split("[;,]", _get_content_type(record))[0].strip().lower()


def _is_document(kind: str, raw: bytes) -> bool:
    if kind != "response":
        return kind == "conversion"
    record = _opened(raw)
    fetched = not record.is_http or record.http_headers.status_code == 200
    return fetched and _media_type(record) in PAGES


def _text(raw: bytes) -> str:
    record = _opened(raw)
    content, content_type = record.reader.read(len(raw)), _get_content_type(record)
    is_conversion = record.headers.get("WARC-Type") == "conversion"
    if is_conversion and "charset" not in content_type.lower():
        return content.decode(errors="replace")
    if record.is_http:
        headers = map(record.http_headers.get_multiple, ("Content-Encoding", "Transfer-Encoding"))
        content = decode_payload(content, [value for values in headers for value in values])
    # As a browser does: by byte order mark, header, meta tag and then content.
    charset, page = _library("w3lib.encoding").html_to_unicode(content_type, content)
    if charset == "replacement":  # browsers show one U+FFFD for ISO-2022-KR, ISO-2022-CN and HZ
        raise OSError(f"the charset is not supported (Content-Type: {content_type})")
    if is_conversion or _media_type(record) == "text/plain":
        return page
    return _library("resiliparse.extract.html2text").extract_plain_text(page)


class WarcReader(RecordsReader):
    typed = False

    def names(self) -> list[str]:
        _library()
        return [*HEADERS, "text"]

    def batches(self, names: list[str] | None) -> Iterator[Lines]:
        held, documents, size, offset = list[bytes](), list[int](), 0, 0
        with self.open_decompressed() as stream:
            for record in _library().ArchiveIterator(stream, parse_http=False, stream_detect=False):
                if record.content_length > MAX_RECORD_BYTES:
                    raise self.error(f"the record {record.record_id} {TOO_LARGE}.")
                kind, stated = record.headers.get("WARC-Type"), record.headers.get("Content-Length")
                raw = _written(record)
                # The library takes a record that ends early for a whole one.
                if stated != str(len(raw) - raw.find(SEPARATOR) - 2 * len(SEPARATOR)):
                    raise OSError("a record is shorter than its header says")
                documents += [len(held)] * _is_document(kind, raw)
                held.append(raw)
                if (size := size + len(raw)) >= BATCH_BYTES:
                    self.consumed = self._position()
                    yield self._batch(held, documents, offset)
                    held, documents, size, offset = [], [], 0, offset + size
        self.consumed = self.file.size
        yield self._batch(held, documents, offset)

    def _batch(self, held: list[bytes], documents: list[int], offset: int) -> Lines:
        return Lines(pa.array(held, pa.large_binary()), np.array(documents, np.int64), offset)

    def parse(self, batch: Lines, names: list[str]) -> tuple[list[pa.Array], Faults]:
        rows, faults = list[dict[str, str | None]](), Faults()
        for position in range(len(batch)):
            raw = batch.record(position)
            headers = _library().WarcRecord.from_bytes(raw).headers
            rows.append({name: headers.get(HEADERS.get(name, name)) for name in names})
            try:
                rows[-1]["text"] = _text(raw) if "text" in names else None
            except OSError as error:
                faults[position] = f"its page cannot be decoded: {error}"
        return [pa.array([row[name] for row in rows], pa.large_string()) for name in names], faults

    def locate(self, batch: Lines, position: int) -> str:
        return f"{self.file.place}, record {_opened(batch.record(position)).record_id}"

    def cut(self, batch: Lines, name: str, cuts: Cuts) -> Lines:
        if name != "text":
            raise self.error(f"only its text can be cut, not {name!r}.")
        return batch.rewritten(cuts, self._shortened)

    def _shortened(self, raw: bytes, cuts: Cuts) -> bytes:
        """A page that loses text becomes a conversion record, as in a WET file."""
        record = _library().WarcRecord.from_bytes(raw)
        record.headers.set("WARC-Type", "conversion")
        record.headers.set("Content-Type", "text/plain")
        for outdated in ("WARC-Payload-Digest", "WARC-Identified-Payload-Type"):
            record.headers.remove(outdated)
        record.set_bytes_content(cuts.of_text(_text(raw).encode()))
        return _written(record, checksum=True)

    @contextmanager
    def writer(self, sink: Any) -> Iterator[Callable[[Lines, np.ndarray], None]]:
        if self.file.compression not in ("gzip", "zstd"):
            with compressed(sink, self.file.compression, "wb") as stream:
                yield lambda batch, keep: stream.write(batch.bytes_of(batch.kept(keep)))
            return

        def write_kept(batch: Lines, keep: np.ndarray) -> None:
            """Other readers insist on a gzip member or a zstd frame for each record."""
            members = io.BytesIO()
            for raw in batch.lines.take(batch.kept(keep)):
                if self.file.compression == "zstd":
                    members.write(zstd.compress(raw.as_buffer(), options=ZSTD_CHECKSUM))
                else:
                    with compressed(members, "gzip", "wb") as member:
                        member.write(raw.as_buffer())
            sink.write(members.getbuffer())

        yield write_kept
