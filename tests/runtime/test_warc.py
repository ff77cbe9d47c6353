"""A page's text does not depend on how its server or its crawler encoded it."""

import gzip
import io
import zlib

import brotli
import pytest
from compression import zstd
from warcio import ArchiveIterator

from minespark import MinesparkError
from tests.corpora import prose, write
from tests.scanning import read_texts

TEXT = prose(0)
PAGE = f"<html><body><p>{TEXT}</p></body></html>".encode()
HTML, PLAIN = "Content-Type: text/html", "Content-Type: text/plain"
CHUNKED = "Transfer-Encoding: chunked"


def create_record(body, *headers, media_type="application/http; msgtype=response"):
    block = "\r\n".join(["HTTP/1.1 200 OK", *headers, "", ""]).encode() + body
    head = (
        "WARC/1.0\r\nWARC-Type: response\r\nWARC-Record-ID: <urn:test:1>\r\n"
        "WARC-Target-URI: http://example.org/\r\n"
        f"Content-Type: {media_type}\r\nContent-Length: {len(block)}\r\n\r\n"
    )
    return head.encode() + block + b"\r\n\r\n"


def encode_chunks(body, newline=b"\r\n", extension=b""):
    chunks = [body[start : start + 50] for start in range(0, len(body), 50)] + [b""]
    return b"".join(b"%X" % len(c) + extension + newline + c + newline for c in chunks)


def compress_raw_deflate(body):
    return zlib.compress(body, wbits=-zlib.MAX_WBITS)


@pytest.fixture
def read_page(tmp_path):
    def read(*arguments, **keywords):
        (text,) = read_texts(write(tmp_path / "a.warc", create_record(*arguments, **keywords)))
        return text

    return read


ENCODED_PAGES = {
    "gzip": ("gzip", gzip.compress(PAGE)),
    "gzip alias": ("X-Gzip", gzip.compress(PAGE)),
    "gzip members": ("gzip", gzip.compress(PAGE[:40]) + gzip.compress(PAGE[40:])),
    "gzip with trailing bytes": ("gzip", gzip.compress(PAGE) + b"\n<!-- cached -->"),
    "gzip without trailer": ("gzip", gzip.compress(PAGE)[:-8]),
    "gzip twice": ("gzip", gzip.compress(gzip.compress(PAGE))),
    "gzip undeclared": ("identity", gzip.compress(PAGE)),
    "gzip labeled deflate": ("deflate", gzip.compress(PAGE)),
    "deflate labeled gzip": ("gzip", zlib.compress(PAGE)),
    "zlib deflate": ("deflate", zlib.compress(PAGE)),
    "raw deflate": ("deflate", compress_raw_deflate(PAGE)),
    "brotli": ("br", brotli.compress(PAGE)),
    "zstd": ("zstd", zstd.compress(PAGE)),
    "two codings": ("deflate, br", brotli.compress(zlib.compress(PAGE))),
    **{f"no coding: {value}": (value, PAGE) for value in ("none", "UTF-8", "binary", "")},
    **{f"stale {value}": (value, PAGE) for value in ("gzip", "deflate", "br", "zstd", "compress")},
}


@pytest.mark.parametrize("name", ENCODED_PAGES)
@pytest.mark.parametrize("transfer", ["none", "chunked", "stale"])
def test_content_and_transfer_codings_give_the_same_text(read_page, name, transfer):
    coding, body = ENCODED_PAGES[name]
    headers = [HTML, f"content-encoding: {coding}", *[CHUNKED] * (transfer != "none")]
    assert read_page(encode_chunks(body) if transfer == "chunked" else body, *headers) == TEXT


@pytest.mark.parametrize(
    "body",
    [
        encode_chunks(PAGE, newline=b"\n"),
        encode_chunks(PAGE, extension=b" ;name=value"),
        encode_chunks(PAGE)[:-2] + b"Expires: never\r\n\r\n",
        encode_chunks(PAGE)[:-5],
    ],
    ids=["line feeds", "extensions", "trailer", "no last chunk"],
)
def test_chunk_framing_is_not_text(read_page, body):
    assert read_page(body, HTML, CHUNKED) == TEXT


def test_a_truncated_body_gives_its_stored_prefix(read_page):
    assert read_page(encode_chunks(TEXT.encode())[:70], PLAIN, CHUNKED) == TEXT[:60]
    for coding, compress in [("gzip", gzip.compress), ("deflate", compress_raw_deflate)]:
        text = read_page(compress(TEXT.encode())[:-30], PLAIN, f"Content-Encoding: {coding}")
        assert len(text) > len(TEXT) // 2
        assert TEXT.startswith(text)


@pytest.mark.parametrize(
    "text", ["face\nthe music", "0\nzero\n", "2\r\nrows\r\n", "33 cats", "", TEXT]
)
@pytest.mark.parametrize("header", [CHUNKED, "Content-Encoding: deflate", "Content-Encoding: br"])
def test_plain_text_under_a_stale_header_is_unchanged(read_page, text, header):
    assert read_page(text.encode(), PLAIN, header) == text


@pytest.mark.parametrize(
    ("header", "body"),
    [
        ("Content-Encoding: gzip", gzip.compress(PAGE)[:-8] + bytes(8)),
        ("Content-Encoding: br", brotli.compress(PAGE)[:-20]),
        ("Content-Encoding: compress", b"\x1f\x9d\x90\x00\x01"),
        (CHUNKED, encode_chunks(PAGE).replace(b"\r\n32\r\n", b"\r\n30\r\n", 1)),
    ],
    ids=["gzip", "brotli", "compress", "chunked"],
)
def test_an_undecodable_body_names_its_record(read_page, header, body):
    with pytest.raises(MinesparkError, match="record <urn:test:1>: its page cannot be decoded"):
        read_page(body, HTML, header)


@pytest.mark.parametrize(
    ("label", "codec", "text"),
    [
        ("windows-874", "cp874", "สวัสดีชาวโลก… €"),
        ("x-sjis", "cp932", "①こんにちは世界"),
        ("Shift_JIS", "cp932", "髙橋さん①"),
        ("gb2312", "gb18030", "朱镕基说你好"),
        ("ks_c_5601-1987", "cp949", "똠방각하 안녕"),
        ("ISO-8859-1", "cp1252", "“café” – 5 €"),
        ("x-mac-cyrillic", "mac-cyrillic", "Привет, мир"),
        ("utf8mb4", "utf-8", "café 😀"),
        ("base64", "utf-8", "café"),
    ],
)
def test_charset_labels_are_resolved_as_in_browsers(read_page, label, codec, text):
    body = f"<p>{text}</p>".encode(codec)
    assert read_page(body, f"{HTML}; charset={label}") == text
    assert read_page(body, f'{HTML};Charset="{label}"') == text
    assert read_page(f"<meta charset={label}>".encode() + body, HTML) == text


@pytest.mark.parametrize("codec", ["utf-8-sig", "utf-16"])
def test_a_byte_order_mark_overrides_the_header(read_page, codec):
    assert read_page("<p>café</p>".encode(codec), f"{HTML}; charset=iso-8859-1") == "café"


def test_a_charset_that_browsers_refuse_is_an_error(read_page):
    with pytest.raises(MinesparkError, match="charset=iso-2022-kr"):
        read_page("<p>안녕</p>".encode("iso-2022-kr"), f"{HTML}; charset=iso-2022-kr")


def test_media_types_match_in_any_case(read_page):
    assert read_page(PAGE, "CONTENT-TYPE: Text/HTML", media_type="Application/HTTP") == TEXT


def test_the_encoding_option_does_not_apply_to_archives(tmp_path):
    path = write(tmp_path / "a.warc", create_record("café".encode(), f"{PLAIN}; charset=utf-8"))
    assert read_texts(path, encoding="cp1252") == ["café"]


@pytest.mark.parametrize("is_dictionary_compressed", [False, True])
def test_a_zstd_archive_may_embed_its_dictionary(tmp_path, is_dictionary_compressed):
    texts = [prose(seed) for seed in range(200)]
    records = [create_record(text.encode(), PLAIN) for text in texts]
    dictionary = zstd.train_dict(records, 4096)
    content = dictionary.dict_content
    content = zstd.compress(content) if is_dictionary_compressed else content
    data = (0x184D2A5D).to_bytes(4, "little") + len(content).to_bytes(4, "little") + content
    data += b"".join(zstd.compress(record, zstd_dict=dictionary) for record in records)
    assert read_texts(write(tmp_path / "a.warc.zst", data)) == texts


def test_a_zstd_archive_is_written_back_with_one_frame_a_record(dedup, tmp_path):
    records = [create_record(prose(seed).encode(), PLAIN) for seed in (0, 0, 1)]
    kept = dedup(write(tmp_path / "a.warc.zst", zstd.compress(b"".join(records)))).kept(
        "a.warc.zst"
    )
    first_size = zstd.get_frame_size(kept)
    frames = [zstd.decompress(frame) for frame in (kept[:first_size], kept[first_size:])]
    assert frames == [records[0], records[2]]
    pages = [r.content_stream().read() for r in ArchiveIterator(io.BytesIO(b"".join(frames)))]
    assert pages == [prose(0).encode(), prose(1).encode()]
