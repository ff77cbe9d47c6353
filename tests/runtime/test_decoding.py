"""UTF-16 and Windows-1252 files give the rows of their UTF-8 equivalent."""

import json

import pytest

from minespark import LinkOptions, MinesparkError
from minespark.graph.inputs import edge_columns
from minespark.runtime.columns import Column
from minespark.runtime.formats.decoding import SAMPLE_BYTES, detect_encoding
from minespark.runtime.options import JobOptions
from tests.corpora import write
from tests.runtime.test_formats import CODECS
from tests.tables import read_rows, rewrite_file

EDGES = [("José", "Zoë"), ("l’eau", "5 €"), ("Søren", "José")]
TEXT_COLUMN = {"text": Column("text", "--text-column")}
ENCODINGS = [("cp1252", ""), ("utf-16-le", "\ufeff"), ("utf-16-be", "\ufeff")]


def format_rows(rows):
    return "".join(f"{left}\t{right}\r\n" for left, right in rows)


def read_edges(path, split_bytes=1 << 30, **keywords):
    options = LinkOptions(**keywords)
    return read_rows(path, options, edge_columns(options), split_bytes)


@pytest.mark.parametrize(("encoding", "mark"), ENCODINGS)
def test_edges_are_decoded_once_whatever_the_splits_and_compression(tmp_path, encoding, mark):
    data = (mark + format_rows([("src", "dst"), *EDGES * 3000])).encode(encoding)
    for suffix, (compress, _) in CODECS.items():
        assert (
            read_edges(write(tmp_path / f"a.txt{suffix}", compress(data)), 33_000) == EDGES * 3000
        )


@pytest.mark.parametrize(("encoding", "mark"), ENCODINGS)
def test_kept_rows_keep_their_bytes(tmp_path, encoding, mark):
    rows = [("id", "text"), *EDGES]
    path = write(tmp_path / "a.csv", (mark + format_rows(rows)).encode(encoding))
    assert read_rows(path, JobOptions(), TEXT_COLUMN) == [(text,) for _, text in EDGES]
    expected = (mark + format_rows(rows[:2] + rows[3:])).encode(encoding)
    assert rewrite_file(path, JobOptions(), TEXT_COLUMN, 1) == expected


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8"])
@pytest.mark.parametrize("text", ["un café", "“Déjà vu”, dit-il.\n"])
def test_text_document_is_decoded(tmp_path, encoding, text):
    path = write(tmp_path / "a.txt", text.encode(encoding))
    assert read_rows(path, JobOptions(), TEXT_COLUMN) == [(text,)]


def test_json_lines_may_be_utf16(tmp_path):
    text = json.dumps({"text": "Zoë 東京"}, ensure_ascii=False) + "\r\n"
    path = write(tmp_path / "a.jsonl", text.encode("utf-16"))
    assert read_rows(path, JobOptions(), TEXT_COLUMN) == [("Zoë 東京",)]


@pytest.mark.parametrize("damage", [b"caf\xe9", b"\xc3", bytes(range(128, 192))])
@pytest.mark.parametrize("index", [1, 3])
def test_damaged_utf8_row_is_rejected_and_the_others_stay_utf8(tmp_path, damage, index):
    lines = [b"src,dst\n", "Zoë,a\n".encode(), b"a,b\n"]
    lines.insert(index, damage + b",b\n")
    path = write(tmp_path / "a.csv", b"".join(lines))
    with pytest.raises(MinesparkError, match=f"line {index + 1}: not UTF-8"):
        read_edges(path)
    assert read_edges(path, on_error="skip") == [("Zoë", "a"), ("a", "b")]


def test_other_script_needs_the_encoding_option(tmp_path):
    edges = [("Иван", "Мария"), ("Москва", "Пётр")] * 5
    path = write(tmp_path / "a.tsv", format_rows([("src", "dst"), *edges]).encode("cp1251"))
    with pytest.raises(MinesparkError, match="--encoding"):
        read_edges(path)
    assert read_edges(path, encoding="cp1251") == edges


@pytest.mark.parametrize(
    ("sample", "expected"),
    [
        ("a valid \ufffd\n".encode(), "utf-8"),
        (b"a" * (SAMPLE_BYTES - 1) + "é".encode()[:1], "utf-8"),
        (("Größe;°C\n" + "-1,5;-2,0;;\n" * 500).encode("cp1252"), "cp1252"),
    ],
    ids=["replacement character", "cut character", "numbers"],
)
def test_detect_encoding(sample, expected):
    assert detect_encoding(sample) == expected
