"""Files come back as they went in, less the removed rows; bad ones stop with their cause."""

import bz2
import csv
import gzip
import io
import lzma
import random
from datetime import datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.corpora import lines, prose, write, write_texts

A, B = prose(0), prose(1)
CODECS = {
    "": (bytes, bytes),
    ".gz": (gzip.compress, gzip.decompress),
    ".bz2": (bz2.compress, bz2.decompress),
    ".xz": (lzma.compress, lzma.decompress),
    ".zst": (
        lambda data: pa.compress(data, "zstd", asbytes=True),
        lambda data: pa.input_stream(pa.py_buffer(data), "zstd").read(),
    ),
}


@pytest.mark.parametrize("suffix", CODECS)
def test_json_lines_keep_their_bytes_and_compression(dedup, tmp_path, suffix):
    pack, unpack = CODECS[suffix]
    first = f'\ufeff{{ "Text":"{A}" , "n": 1.50, "z": "\\u00e9"}}\r\n\r\n'.encode()
    copy = f'{{"Text": "{A}", "n": "x"}}\n'.encode()
    last = f'  \n{{"n": NaN, "Text": "{B} \\ud83d"}}\n{{"Text": NaN}}\n{{}}'.encode()
    path = write(tmp_path / f"a.jsonl{suffix}", pack(first + copy) + pack(last))  # two members
    outcome = dedup(path)
    assert unpack(outcome.kept(path.name)) == first + last
    assert (outcome.counts["input"], outcome.counts["blank"]) == (5, 2)


@pytest.mark.parametrize("suffix", [suffix for suffix in CODECS if suffix])
def test_a_cut_download_is_an_error_even_when_skipping(dedup, tmp_path, suffix):
    data = CODECS[suffix][0](lines({"text": prose(seed)} for seed in range(50)))
    path = write(tmp_path / f"cut.jsonl{suffix}", data[:-20])
    assert path.name in dedup(path, "--on-error", "skip", code=2).err


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b'{"text": "unclosed', "not valid JSON"),
        (b'{"text": "a"} {"text": "b"}', "Extra data"),
        (b'["text"]', "array"),
        (b"null", "not a JSON object"),
        (b'{"text": 5}', "not a string"),
        (b'{"text": "caf\xe9"}', "--encoding"),
    ],
)
def test_a_bad_line_is_named_or_set_aside(dedup, tmp_path, line, cause):
    good = lines([{"text": A}])
    path = write(tmp_path / "bad.jsonl", good + b"\n" + line + b"\n" + good)
    error = dedup(path, code=2).err
    assert "bad.jsonl, line 3: " in error
    assert cause in error
    outcome = dedup(path, "--on-error", "skip")
    (row,) = pq.read_table(outcome.folder / "rejected").to_pylist()
    assert (row["file"], row["row"], row["record"]) == ("bad.jsonl", 1, line + b"\n")
    assert outcome.kept("bad.jsonl") == good + b"\n"
    assert outcome.record["by_file"]["bad.jsonl"] == {
        "input": 3,
        "kept": 1,
        "removed": 1,
        "rejected": 1,
    }


def test_one_large_file_is_read_in_splits_and_written_as_one(dedup, tmp_path):
    rng = random.Random(0)
    texts = [prose(i % 150, 3000 if i % 150 == 70 else 5 + i % 150 % 30) for i in range(200)]
    rows = [lines([{"text": text}]) + b"\n" * rng.randint(0, 1) for text in texts]
    path = write(tmp_path / "a.jsonl", b"".join(rows))
    outcome = dedup(path, "--task-bytes", 12_000)
    assert outcome.pairs == {150 + i: i for i in range(50)}
    assert outcome.kept("a.jsonl").split() == b"".join(rows[:150]).split()
    assert outcome.record["cost"]["stages"][-1]["name"] == "join files"

    write(path, b"".join(rows) + b"oops\n")
    line = b"".join(rows).count(b"\n") + 1
    assert f"line {line}:" in dedup(path, "--task-bytes", 12_000, code=2).err


def test_a_record_longer_than_a_batch_is_whole(dedup, tmp_path):
    long = prose(0, 800_000)
    assert dedup(write_texts(tmp_path / "a.jsonl", [A, long, B, long + " x"])).pairs == {3: 1}


def test_a_record_past_the_limit_is_refused(dedup, tmp_path):
    with gzip.open(tmp_path / "a.jsonl.gz", "wb", 1) as file:
        file.write(lines([{"text": A}]) + b'{"text": "' + b"a" * (257 << 20) + b'"}\n')
    assert "line 2: the record is larger than the limit of 256 MiB" in dedup(file.name, code=2).err


def delimited(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


@pytest.mark.parametrize(
    ("name", "before", "dialect", "options"),
    [
        ("a.csv", "", {}, ()),
        ("a.csv", "\ufeff", {"delimiter": ";", "quoting": csv.QUOTE_ALL}, ()),
        ("a.tsv", "", {"delimiter": "\t", "lineterminator": "\n"}, ()),
        ("a.CSV", "Text\r\nExported, by us\r\n,,\r\n", {"delimiter": "|"}, ()),
        ("a.csv", "sep=,\r\n", {}, ("--encoding", "cp1252")),
        ("a.csv", "", {"delimiter": "\t"}, ("--encoding", "utf-16")),
        ("a.csv", "", {"doublequote": False, "escapechar": "\\"}, ("--escape", "\\")),
        ("a.csv", "", {"delimiter": "~"}, ("--delimiter", "~")),
    ],
)
def test_csv_as_people_save_it_keeps_its_bytes(dedup, tmp_path, name, before, dialect, options):
    text = f'"{A}", text, said; the café\'s\n5" nail\t|{B}'
    rows = [["Id", " TEXT", "n"], ["007", text, "1,0"], ["8", B, ""], ["9", text + "!", "x"]]
    encoding = options[1] if "--encoding" in options else "utf-8"
    path = write(tmp_path / name, (before + delimited(rows, **dialect) + "\r\n").encode(encoding))
    outcome = dedup(path, *options)
    assert outcome.pairs == {"9": "007"}
    assert outcome.kept(name) == (before + delimited(rows[:3], **dialect) + "\r\n").encode(encoding)


def test_tsv_without_quoting_can_hold_a_stray_quote(dedup, tmp_path):
    path = write(tmp_path / "a.tsv", f'id\ttext\r1\t"{A}\r2\t{A}\r'.encode())
    assert "line 2: a quote is never closed" in dedup(path, code=2).err
    assert dedup(path, "--no-quoting").pairs == {"2": "1"}


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b'id,text\n1,"a\nb"\n2,c,d\n', "line 4: 3 fields, where the header has 2"),
        (b"id,text\n1,caf\xe9\n2,caf\xc3\xa9\n", "line 2: not UTF-8"),
        ("id,text\n1,a\n".encode("utf-16-le"), "--encoding"),
        (b"id;title;body\n1;a;b\n", "Its columns are: id, title, body"),
        (b"id,kind,body\n1,text,a\n2,text,b\n", "Its columns are: id, kind, body"),
        (b"Export\nid;title;body\n1;a;b\n", "Its columns are: id, title, body"),
        (b"text,text\na,b\n", "several columns"),
        (b"a first document\na second\n", "no column 'text'"),
    ],
)
def test_unclear_csv_stops_with_the_cause(dedup, tmp_path, data, cause):
    assert cause in dedup(write(tmp_path / "a.csv", data), code=2).err


def test_a_lone_column_is_the_text(dedup, tmp_path):
    assert dedup(write(tmp_path / "a.csv", b"id,content\n1,a\n2,a\n")).pairs == {"2": "1"}


@pytest.mark.parametrize("budget", [(), ("--task-bytes", 20_000)])
@pytest.mark.parametrize("codec", ["zstd", "none", "lz4"])
def test_parquet_keeps_its_schema_and_codec(dedup, tmp_path, codec, budget):
    count = 300
    columns = {
        "text": pa.array([prose(i % 200, 30) for i in range(count)], pa.large_string()),
        "lang": pa.array(["en", "fr", None] * 100).dictionary_encode(),
        "at": pa.array(range(count), pa.timestamp("ns", "UTC")),
        "n": pa.array([2**64 - 1] * count, pa.uint64()),
        "meta": [{"tags": [str(i)], "price": Decimal("1.50")} for i in range(count)],
    }
    rows = pa.table(columns, metadata={"origin": "crawl"})
    path = tmp_path / "a.parquet"
    pq.write_table(rows, path, row_group_size=25, compression=codec)
    kept, original = (
        pq.ParquetFile(dedup(path, *budget).folder / "kept/a.parquet"),
        pq.ParquetFile(path),
    )
    assert kept.schema.equals(original.schema)
    assert kept.schema_arrow.equals(original.schema_arrow, check_metadata=True)
    assert kept.read().to_pylist() == rows[:200].to_pylist()
    codecs = {
        f.metadata.row_group(0).column(i).compression for f in (kept, original) for i in range(6)
    }
    assert len(codecs) == 1


def test_spark_reads_back_its_own_parquet_after_a_join(spark, dedup, tmp_path):
    rows = [(prose(i % 900, 20), datetime(9999, 1, 1), Decimal("1.5"), [i]) for i in range(1000)]
    frame = spark.createDataFrame(rows, "text string, at timestamp, d decimal(5, 1), l array<int>")
    frame.coalesce(1).write.option("parquet.block.size", 20_000).parquet(str(tmp_path / "in"))
    outcome = dedup(tmp_path / "in", "--task-bytes", 30_000)
    assert outcome.record["cost"]["stages"][-1]["name"] == "join files"
    assert spark.read.parquet(str(outcome.folder / "kept")).collect() == rows[:900]


@pytest.mark.parametrize(
    "kind", [pa.string_view(), pa.binary(), pa.dictionary(pa.int8(), pa.string())]
)
def test_any_kind_of_parquet_text_is_read(dedup, tmp_path, kind):
    pq.write_table(pa.table({"text": pa.array([A, None, A + " x"], kind)}), tmp_path / "a.parquet")
    assert dedup(tmp_path / "a.parquet").pairs == {2: 0}


def test_parquet_that_is_damaged_or_not_text_is_refused(dedup, tmp_path):
    pq.write_table(pa.table({"text": [[1]]}), path := tmp_path / "a.parquet")
    assert "not text" in dedup(path, code=2).err
    assert "a.parquet: cannot be read" in dedup(write(path, path.read_bytes()[:-9]), code=2).err


def test_text_files_are_documents(dedup, tmp_path):
    files = {"a.txt": A, "d/b.md": A.upper(), "d/c.txt": "", "e.py": A + " x", "README.md": A}
    for name, text in files.items():
        write(tmp_path / "in" / name, text.encode())
    write(tmp_path / "in/f.txt.gz", gzip.compress(B.encode()))
    outcome = dedup(tmp_path / "in")
    assert outcome.pairs == {"d/b.md": "a.txt"}
    kept = [name.removeprefix("kept/") for name in outcome.record["files"] if "kept/" in name]
    assert kept == ["a.txt", "d/c.txt", "f.txt.gz"]
    assert all(outcome.kept(name) == (tmp_path / "in" / name).read_bytes() for name in kept)
    assert dedup(tmp_path / "in", "--include", "*.py", "--include", "a.*").pairs == {
        "e.py": "a.txt"
    }


@pytest.mark.parametrize("options", [(), ("--keep", "max:n"), ("--preset", "fineweb")])
def test_files_without_rows_are_mirrored(dedup, tmp_path, options):
    files = {"a.jsonl": b"", "b.csv": b"text,n\n", "c.csv": b""}
    for name, data in files.items():
        write(tmp_path / "in" / name, data)
    pq.write_table(pa.table({"text": [""], "n": [1]})[:0], tmp_path / "in/d.parquet")
    outcome = dedup(tmp_path / "in", *options)
    assert (outcome.counts["input"], outcome.removed) == (0, [])
    assert {name: outcome.kept(name) for name in files} == files
    assert pq.read_schema(outcome.folder / "kept/d.parquet").names == ["text", "n"]
