import gzip
import io
from pathlib import Path

import pytest
from warcio import ArchiveIterator, StatusAndHeaders, WARCWriter

import minespark as package
from tests.corpora import lines, mixture, prose, write, write_texts

EXAMPLE = Path(__file__).parents[2] / "conf/pipelines/fineweb.toml"
STEPS = """
input = "{input}"
on-error = "skip"

[[step]]
command = "dedup-spans"
unit = "line"

[[step]]
command = "decontaminate"
against = "{test}"
action = "cut"

[[step]]
command = "dedup"
threshold = 0.7

[[step]]
command = "dedup-spans"
min_words = 15
"""


def test_a_pipeline_equals_its_commands_in_turn_and_resumes(minespark, tmp_path, stop_at):
    item = "the capital of Ruritania is Strelsau"
    texts = [
        f"Menu\n{text}\n{(at % 7 == 0) * f'{at} {item}'}" for at, text in enumerate(mixture(4, 100))
    ]
    path, test = write_texts(tmp_path / "a.jsonl", texts), write_texts(tmp_path / "t.jsonl", [item])
    path.write_bytes(b"{broken\n" + path.read_bytes())
    file = write(tmp_path / "p.toml", STEPS.format(input=path, test=test).encode())
    stop_at("verify")
    minespark("run", file, code=130, output=tmp_path / "out")
    chained = minespark("run", file, output=tmp_path / "out")
    assert chained.record["resumed_from"] == "3-sketches"

    removed = []
    commands = [
        ["dedup-spans", "--unit", "line", "--on-error", "skip"],
        ["decontaminate", "--against", test, "--action", "cut"],
        ["dedup", "--threshold", 0.7],
        ["dedup-spans", "--min-words", 15],
    ]
    for number, (command, *options) in enumerate(commands, 1):
        alone = minespark(command, path, *options)
        assert chained.record["steps"][number - 1]["counts"] == alone.counts
        removed += [(row["id"], row["duplicate_of"], number) for row in alone.removed]
        path = alone.folder / "kept"
    assert chained.kept("a.jsonl") == alone.kept("a.jsonl")
    assert sorted((r["id"], r["duplicate_of"], r["step"]) for r in chained.removed) == sorted(
        removed
    )
    assert all(row["row"] == row["id"] + 1 for row in chained.removed)
    counts = {
        "input": len(texts) + 1,
        "kept": len(texts) - len(removed),
        "removed": len(removed),
        "rejected": 1,
    }
    assert chained.counts == chained.record["by_file"]["a.jsonl"] == counts
    assert "4. dedup-spans" in (chained.folder / "report.html").read_text()


def test_a_row_that_only_a_later_step_refuses_removes_no_other(spark, tmp_path):
    vectors = [[1, 0, 0], [1, 0], [1, 0.1], [0, 1]]
    rows = [
        {"id": at, "text": text, "embedding": v}
        for at, (text, v) in enumerate(zip("aabc", vectors, strict=True))
    ]
    test = spark.createDataFrame([("q", "c")], ["id", "text"])
    steps = [
        {"command": "dedup"},
        {"command": "dedup_semantic"},
        {"command": "decontaminate", "against": test, "min_words": 1},
    ]
    with package.pipeline(
        write(tmp_path / "a.jsonl", lines(rows)), steps, on_error="skip"
    ) as result:
        assert [row.id for row in result.kept.collect()] == [1]
        assert [(r.id, r.duplicate_of, r.step) for r in result.removed.collect()] == [
            (2, "1", 2),
            (3, "q", 3),
        ]
        assert result.table("rejected").first().row == 0


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "at least one step"),
        ("[[step]\n", "line 1"),
        ("[step]\ncommand = 'dedup'", "[[step]]"),
        ("[[step]]\ncommand = 'sort'", "must be one of"),
        ("[[step]]\ncommand = 'dedup'\ntreshold = 0.5", "no option treshold"),
        ("[[step]]\ncommand = 'dedup'\nthreshold = 'high'", "high"),
        ("[[step]]\ncommand = 'dedup'\nencoding = 'cp1252'", "whole pipeline"),
        ("threshold = 0.5\n[[step]]\ncommand = 'dedup'", "threshold"),
    ],
)
def test_a_mistake_in_the_file_is_named(minespark, saved, text, cause):
    assert cause in minespark("run", saved(text, "toml"), saved("a"), code=2).err


def archive(records, compress=True):
    writer = WARCWriter(sink := io.BytesIO(), gzip=compress)
    writer.write_record(writer.create_warcinfo_record("segment", {"isPartOf": "a crawl"}))
    for number, (content, status, *headers) in enumerate(records):
        http = status and StatusAndHeaders(status, headers, protocol="HTTP/1.1")
        given = {"http_headers": http} if http else {"warc_content_type": "text/plain"}
        kind, payload = "response" if http else "conversion", io.BytesIO(content)
        url = f"http://example.org/{number}"
        writer.write_record(writer.create_warc_record(url, kind, payload, len(content), **given))
    return sink.getvalue()


def contents(data):
    records = ArchiveIterator(io.BytesIO(data), check_digests="raise")
    return [(record.rec_type, record.content_stream().read()) for record in records][1:]


def test_the_example_cleans_a_crawl_segment_as_downloaded(minespark, tmp_path, monkeypatch):
    menu, question = "Accept all our cookies\n", "Who painted the blue door?"
    texts = [menu + prose(1), menu + prose(1) + " x", menu + "Привет " + prose(2), question]
    wet = archive([(text.encode(), None) for text in texts])
    write(tmp_path / "segment/wet/CC-MAIN-00000.warc.wet.gz", wet)
    for name in ("warc/CC-MAIN-00000.warc.gz", "wat/CC-MAIN-00000.warc.wat.gz", "wet.paths.gz"):
        write(tmp_path / "segment" / name, wet)
    write_texts(tmp_path / "benchmarks/quiz.jsonl", [question])
    monkeypatch.chdir(tmp_path)
    outcome = minespark("run", EXAMPLE, "segment")
    kept = contents(outcome.kept("wet/CC-MAIN-00000.warc.wet.gz"))
    assert [content.decode() for _, content in kept] == [texts[0], "Привет " + prose(2)]
    assert [(row["row"], row["step"]) for row in outcome.removed] == [(1, 1), (3, 4)]
    assert len(outcome.record["skipped"]) == 3


def test_pages_are_compared_by_their_text_and_other_records_are_copied(minespark, tmp_path):
    html = ("Content-Type", "text/html; charset=windows-1251")
    page = "<html><script>var a = {}</script><p>Привет, {}</p><p>Мир</p>".format
    records = [
        (page(1, "один").encode("cp1251"), "200 OK", html),
        (
            gzip.compress(page(2, "один").encode()),
            "200 OK",
            ("Content-Type", "text/html; charset=utf-8"),
            ("Content-Encoding", "gzip"),
        ),
        (page(3, "два").encode("cp1251"), "200 OK", html),
        *[(b"Moved", "301 Moved", html), (b"PNG", "200 OK", ("Content-Type", "image/png"))] * 2,
    ]
    data = archive(records, compress=False)
    outcome = minespark("dedup-spans", write(tmp_path / "a.warc", data), "--unit", "line")
    before, after = contents(data), contents(outcome.kept("a.warc"))
    assert after == [before[0], ("conversion", "Привет, два\n\n".encode()), *before[3:]]
    assert outcome.counts["input"] == 3
    for name, cut in (
        ("b.warc", data[:-9]),
        ("c.warc", data[:-200]),
        ("d.warc.gz", archive(records)[:-9]),
    ):
        assert "cut short" in minespark("dedup", write(tmp_path / name, cut), code=2).err
