"""Undo the transfer and content codings of an archived HTTP response.

Many crawlers store the decoded body under the original headers, so a header alone does not show
that a coding is still applied. A truncated body gives the part that was stored.
"""

import io
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from zlib_ng import zlib_ng

from minespark.errors import extra
from minespark.runtime.formats.compression import DAMAGE, ZSTD_MAGIC, zstd
from minespark.runtime.formats.reader import MAX_RECORD_BYTES, TOO_LARGE

CHUNK_HEADER = re.compile(rb"([0-9a-fA-F]{1,16})[ \t]*(?:;[^\r\n]*)?(\r?\n)")
CHUNK_END = re.compile(rb"\r?\n|\r?\Z")
# Text begins with a byte order mark or a tag, or has none of the MIME Sniffing Standard's binary
# data bytes in its first 1,445.
TEXT_START = re.compile(rb"\xef\xbb\xbf|\xff\xfe|\xfe\xff|\s*<[!?a-zA-Z][-a-zA-Z]")
BINARY_BYTE = re.compile(rb"[\x00-\x08\x0b\x0e-\x1a\x1c-\x1f]")
SNIFF_BYTES = 1445
ZLIB_ERROR: Any = zlib_ng.error  # which its type stubs declare as an instance
GZIP_MAGIC = b"\x1f\x8b"
DECOMPRESSORS_BY_MAGIC: dict[bytes, Callable[[], Any]] = {
    GZIP_MAGIC: partial(zlib_ng.decompressobj, 16 + zlib_ng.MAX_WBITS),
    ZSTD_MAGIC: zstd.ZstdDecompressor,
}
MAX_UNDECLARED_CODINGS = 2
UNSUPPORTED_CODINGS = {"aes128gcm", "compress", "dcb", "dcz", "exi", "sdch", "x-compress"}


def decode_payload(body: bytes, coding_headers: Sequence[str]) -> bytes:
    """Return `body` without its codings, or raise OSError.

    `coding_headers` are the values of Content-Encoding, followed by those of Transfer-Encoding.
    Values that name no coding, such as `none` or `utf-8`, are ignored, as in browsers.
    """
    codings = [name.strip() for value in coding_headers for name in value.lower().split(",")]
    try:
        for coding in reversed(codings):
            body = _undo_coding(body, coding)
        for _ in range(MAX_UNDECLARED_CODINGS):
            body = _decompress_by_magic(body)
    except DAMAGE as error:
        raise OSError(str(error)) from None
    return body


def _undo_coding(body: bytes, coding: str) -> bytes:
    if coding == "chunked":
        return _join_chunks(body)
    if coding in ("gzip", "x-gzip", "zstd") or body.startswith(tuple(DECOMPRESSORS_BY_MAGIC)):
        decoded = _decompress_by_magic(body)
        if decoded is not body or _is_text(body):
            return decoded
        coding = "deflate"  # some servers label it as gzip
    if coding == "deflate":
        return _decompress_deflate(body)
    if coding == "br":
        return _decompress_brotli(body)
    if coding in UNSUPPORTED_CODINGS and not _is_text(body):
        raise OSError(f"the coding {coding!r} is not supported")
    return body


def _is_text(body: bytes) -> bool:
    return bool(TEXT_START.match(body) or not BINARY_BYTE.search(body, 0, SNIFF_BYTES))


def _check_size(body: bytes) -> bytes:
    if len(body) > MAX_RECORD_BYTES:
        raise OSError(f"the decoded body {TOO_LARGE}")
    return body


def _join_chunks(body: bytes) -> bytes:
    """Remove chunk framing. Plain text may also begin with a line that is a hexadecimal number."""
    chunks, offset, has_crlf = list[bytes](), 0, False
    while header := CHUNK_HEADER.match(body, offset):
        start, size, has_crlf = header.end(), int(header[1], 16), header[2] == b"\r\n"
        if size == 0:
            return b"".join(chunks) if chunks or not body[start:].strip() else body
        if not (end := CHUNK_END.match(body, min(start + size, len(body)))):
            break
        chunks.append(body[start : start + size])
        offset = end.end()
    if not (chunks and has_crlf):  # bare line feeds are framing only up to a last chunk
        return body
    if b"\n" in body[offset:]:  # more than a truncated chunk header
        raise OSError(f"the chunked coding is invalid at byte {offset}")
    return b"".join(chunks)


def _decompress_by_magic(body: bytes) -> bytes:
    """Decompress all gzip members or zstd frames, or return `body` itself if it has none."""
    for magic, create_decompressor in DECOMPRESSORS_BY_MAGIC.items():
        if body.startswith(magic):
            decoded = bytearray()
            while body.startswith(magic) and len(decoded) <= MAX_RECORD_BYTES:
                decompressor = create_decompressor()
                decoded += decompressor.decompress(body, MAX_RECORD_BYTES + 1 - len(decoded))
                body = decompressor.unused_data
            return _check_size(bytes(decoded))
    return body


def _decompress_deflate(body: bytes) -> bytes:
    """Decompress `deflate`, which servers send with or without the zlib wrapper."""
    is_text = _is_text(body)
    for window_bits in (zlib_ng.MAX_WBITS, -zlib_ng.MAX_WBITS):
        with suppress(ZLIB_ERROR):
            decompressor = zlib_ng.decompressobj(window_bits)
            decoded = _check_size(decompressor.decompress(body, MAX_RECORD_BYTES + 1))
            # Text is often a valid prefix of a raw stream, but not a complete one.
            if not is_text or (decompressor.eof and not decompressor.unused_data):
                return decoded
    if is_text:
        return body
    raise OSError("the body is neither text nor valid gzip, zstd or deflate data")


def _decompress_brotli(body: bytes) -> bytes:
    streams = extra("fastwarc.stream_io", "warc", "WARC and WET files")
    try:
        decoded = streams.BrotliReader(io.BytesIO(body)).read(MAX_RECORD_BYTES + 1)
    except OSError:
        if _is_text(body):
            return body
        raise OSError("the body is neither text nor valid Brotli data") from None
    return body if not decoded and len(body) > 1 and _is_text(body) else _check_size(decoded)
