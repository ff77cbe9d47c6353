"""Compressed streams, chosen by a file's extension.

A reader returns all of a file's data or raises one of `DAMAGE`. The standard library's `bz2.open`
and `lzma.open` do not: they end without an error at a damaged second stream, or at xz padding.
"""

import bz2
import io
import lzma
import sys
from abc import abstractmethod
from collections.abc import Callable
from contextlib import nullcontext, suppress
from functools import partial
from typing import Any

import pyarrow as pa
from zlib_ng import gzip_ng, zlib_ng

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

__all__ = ["COMPRESSIONS", "DAMAGE", "ZSTD_MAGIC", "compressed", "zstd"]

COMPRESSIONS = {
    **dict.fromkeys(["gz", "gzip"], "gzip"),
    **dict.fromkeys(["zst", "zstd"], "zstd"),
    **dict.fromkeys(["bz2", "bzip2"], "bz2"),
    "xz": "xz",
}
DAMAGE: Any = (OSError, EOFError, zlib_ng.error, lzma.LZMAError, zstd.ZstdError, pa.ArrowException)

GZIP_LEVEL = 3  # twice as fast as the usual 6, for files a few percent larger
READ_BYTES = 1 << 20  # one request to an object store
FEED_BYTES = 16 << 10  # a decompressor copies the input that follows the end of its stream
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
ZSTD_DICTIONARY_MAGIC = b"\x5d\x2a\x4d\x18"  # the skippable frame that may begin a .warc.zst file
ZSTD_RAW_DICTIONARY_MAGIC = b"\x37\xa4\x30\xec"
MAX_DICTIONARY_BYTES = 128 << 20
# `zstd --long=31` needs a window of 2 GiB, and the default limit is 128 MiB.
ZSTD_OPTIONS: dict[int, int] = {zstd.DecompressionParameter.window_log_max: 31}


class _SequentialReader(io.RawIOBase):
    """Decompressed data as a raw stream that cannot seek."""

    _position = 0

    @abstractmethod
    def _decompress_into(self, buffer: Any) -> int:
        """Fill a prefix of `buffer` and return its length, which is 0 only at the end."""

    def readable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def readinto(self, buffer: Any) -> int:
        byte_count = self._decompress_into(buffer) if len(buffer) else 0
        self._position += byte_count
        return byte_count


class MultiStreamReader(_SequentialReader):
    """Decompress concatenated streams. Anything after a stream must be a stream or zero padding.

    Padding may end any file. It may precede another stream only with `allows_inner_padding`, since
    in other formats than xz it means that a stream was overwritten.
    """

    def __init__(
        self, file: Any, create_decompressor: Callable[[], Any], allows_inner_padding: bool = False
    ) -> None:
        self._file, self._create_decompressor = file, create_decompressor
        self._allows_inner_padding = allows_inner_padding
        self._decompressor = create_decompressor()
        self._block = memoryview(b"")

    def _decompress_into(self, buffer: Any) -> int:
        while True:
            data: Any = b""
            if self._decompressor.eof:
                if not (data := self._skip_padding(self._decompressor.unused_data)):
                    return 0
                self._decompressor = self._create_decompressor()
            elif self._decompressor.needs_input and not (data := self._read_input()):
                raise EOFError("the file ends before the end of its compressed stream")
            if output := self._decompressor.decompress(data, len(buffer)):
                buffer[: len(output)] = output
                return len(output)

    def _read_input(self) -> memoryview:
        block = self._block or memoryview(self._file.read(READ_BYTES))
        self._block = block[FEED_BYTES:]
        return block[:FEED_BYTES]

    def _skip_padding(self, unused_data: bytes) -> bytes:
        """Return the first bytes of the next stream, or none at the end of the file."""
        data, is_padded = unused_data or bytes(self._read_input()), False
        while data.startswith(b"\0"):
            data, is_padded = data.lstrip(b"\0") or bytes(self._read_input()), True
        if data and is_padded and not self._allows_inner_padding:
            raise OSError("there are zero bytes between two compressed streams")
        return data


class ZstdReader(_SequentialReader):
    """Decompress with Arrow, and restart with the standard library where Arrow fails.

    Arrow's decoder is 5 to 30% faster, but accepts neither a window over 128 MiB nor a dictionary.
    """

    def __init__(self, file: Any) -> None:
        self._file = file
        # Arrow's stream closes `file` when it is garbage-collected, so it outlives a restart.
        self._stream = self._arrow_stream = pa.CompressedInputStream(file, "zstd")

    def _decompress_into(self, buffer: Any) -> int:
        if self._stream is self._arrow_stream:
            with suppress(OSError):
                return self._stream.readinto(buffer)
            self._restart_decoder()
        return self._stream.readinto(buffer)

    def _restart_decoder(self) -> None:
        create = partial(zstd.ZstdDecompressor, _read_zstd_dictionary(self._file), ZSTD_OPTIONS)
        self._file.seek(0)
        self._stream = MultiStreamReader(self._file, create)
        while self._stream.read(min(READ_BYTES, self.tell() - self._stream.tell())):
            pass  # these bytes have been returned already


def _read_zstd_dictionary(file: Any) -> Any:
    """Return the dictionary that a file embeds as the WARC Zstandard format specifies, or None."""
    file.seek(0)
    header = file.read(8)
    size = int.from_bytes(header[4:], "little")
    has_dictionary = header.startswith(ZSTD_DICTIONARY_MAGIC) and size <= MAX_DICTIONARY_BYTES
    content = file.read(size) if has_dictionary else b""
    if content.startswith(ZSTD_MAGIC):
        content = zstd.ZstdDecompressor().decompress(content, MAX_DICTIONARY_BYTES)
    return zstd.ZstdDict(content) if content.startswith(ZSTD_RAW_DICTIONARY_MAGIC) else None


def compressed(file: Any, compression: str | None, mode: str) -> Any:
    """A context manager for reading ("rb") or writing ("wb") `file` through `compression`."""
    match compression, mode:
        case "gzip", _:
            return gzip_ng.GzipNGFile("", mode, GZIP_LEVEL, file, mtime=0)
        case "bz2", "rb":
            return io.BufferedReader(MultiStreamReader(file, bz2.BZ2Decompressor))
        case "bz2", _:
            return bz2.open(file, mode)
        case "xz", "rb":
            reader = MultiStreamReader(file, lzma.LZMADecompressor, allows_inner_padding=True)
            return io.BufferedReader(reader)
        case "xz", _:
            return lzma.open(file, mode)
        case "zstd", "rb":
            return io.BufferedReader(ZstdReader(file))
        case "zstd", _:
            return pa.CompressedOutputStream(file, "zstd")
        case _:
            return nullcontext(file)
