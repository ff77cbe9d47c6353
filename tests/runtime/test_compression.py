"""A compressed file gives all of its rows or an error, never a prefix of them."""

import bz2
import gzip
import lzma

import pyarrow as pa
import pytest
from compression import zstd

from minespark import MinesparkError
from minespark.runtime.formats.compression import COMPRESSIONS, DAMAGE, READ_BYTES, compressed
from tests.corpora import lines, prose, write
from tests.scanning import read_texts

TEXTS = [prose(seed) for seed in range(3)]
ROWS = [lines([{"text": text}]) for text in TEXTS]


def compress_zstd(data):
    return zstd.compress(data, options={zstd.CompressionParameter.checksum_flag: 1})


def compress_long_window(data):
    """Compress as `zstd --long=31` does from a pipe, where the content size is unknown."""
    compressor = zstd.ZstdCompressor(options={zstd.CompressionParameter.window_log: 31})
    return compressor.compress(data) + compressor.flush()


COMPRESSORS = {"gz": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress, "zst": compress_zstd}


def decompress(data, extension):
    with compressed(pa.BufferReader(data), COMPRESSIONS[extension], "rb") as stream:
        return stream.read()


@pytest.mark.parametrize("padding_size", [4, 512, READ_BYTES + 4])
def test_xz_streams_after_padding_are_read(tmp_path, padding_size):
    data = b"".join(lzma.compress(row) + bytes(padding_size) for row in ROWS)
    assert read_texts(write(tmp_path / "a.jsonl.xz", data)) == TEXTS


@pytest.mark.parametrize("extension", COMPRESSORS)
def test_empty_streams_and_trailing_padding_add_no_rows(tmp_path, extension):
    streams = map(COMPRESSORS[extension], [b"", ROWS[0], b"", ROWS[1], ROWS[2]])
    path = write(tmp_path / f"a.jsonl.{extension}", b"".join(streams) + bytes(512))
    assert read_texts(path) == TEXTS


@pytest.mark.parametrize("extension", COMPRESSORS)
def test_no_damaged_byte_loses_data_silently(extension):
    data = b"".join(map(COMPRESSORS[extension], ROWS))
    error_count = 0
    for index in range(len(data)):
        damaged = data[:index] + bytes([data[index] ^ 0x55]) + data[index + 1 :]
        try:
            assert decompress(damaged, extension) == b"".join(ROWS)
        except DAMAGE:
            error_count += 1
    assert error_count > 0.9 * len(data)


@pytest.mark.parametrize("extension", COMPRESSORS)
def test_truncation_inside_any_stream_is_an_error(extension):
    first, second = map(COMPRESSORS[extension], ROWS[:2])
    for size in {*range(1, len(first + second))} - {len(first)}:
        with pytest.raises(DAMAGE):
            decompress((first + second)[:size], extension)


@pytest.mark.parametrize("extension", ["bz2", "zst"])
@pytest.mark.parametrize("middle", [bytes(300), b"not a stream"], ids=["zeros", "text"])
def test_a_damaged_stream_names_the_file_even_when_skipping(tmp_path, extension, middle):
    data = middle.join(map(COMPRESSORS[extension], ROWS[:2]))
    with pytest.raises(MinesparkError, match=rf"a\.jsonl\.{extension}: cannot be read"):
        read_texts(write(tmp_path / f"a.jsonl.{extension}", data), on_error="skip")


@pytest.mark.parametrize("prefix_row_count", [0, 1, 20_000])
def test_a_long_zstd_window_is_read_in_any_frame(tmp_path, prefix_row_count):
    prefix = [f"{index} {TEXTS[0]}" for index in range(prefix_row_count)]
    data = compress_zstd(lines({"text": text} for text in prefix)) if prefix else b""
    data += compress_long_window(ROWS[1]) + compress_zstd(ROWS[2])
    assert read_texts(write(tmp_path / "a.jsonl.zst", data)) == prefix + TEXTS[1:]


def test_a_truncated_long_window_frame_is_an_error():
    with pytest.raises(DAMAGE):
        decompress(compress_long_window(ROWS[0])[:-5], "zst")


@pytest.mark.parametrize("extension", COMPRESSORS)
def test_a_compressed_file_may_have_another_encoding(tmp_path, extension):
    data = COMPRESSORS[extension]('{"text": "café"}\n'.encode("cp1252"))
    assert read_texts(write(tmp_path / f"a.jsonl.{extension}", data), encoding="cp1252") == ["café"]
