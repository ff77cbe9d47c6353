import gzip
import json
import random
from collections import defaultdict

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import minespark as package
from tests.corpora import (
    lines,
    mixture,
    needs_shared,
    prose,
    read_texts,
    real_texts,
    write,
    write_texts,
)
from tests.reference import repeated_words, words


def assert_agrees_with_a_suffix_array(outcome, texts, least):
    kept, cuts = read_texts(outcome.folder / "kept/a.jsonl"), defaultdict(list)
    for cut in outcome.table("cuts").to_pylist():
        cuts[cut["id"]].append(cut)
    marks = repeated_words(texts, least)
    assert {at for at, marked in enumerate(marks) if marked.any()} == set(cuts) != set()
    for at, (text, marked) in enumerate(zip(texts, marks, strict=True)):
        data, pieces, done = text.encode(), [], 0
        for cut in cuts.get(at, ()):
            gone = words(data[cut["start_byte"] : cut["end_byte"]].decode())
            assert cut["source"] <= at
            assert gone[0] in words(texts[cut["source"]]) if len(texts) < 1000 else gone
            pieces.append(data[done : cut["start_byte"]].decode())
            done = cut["end_byte"]
        pieces.append(data[done:].decode())
        assert kept.get(at, "") == "".join(pieces)
        if marked.any():
            left = [word for word, cut in zip(words(text), marked, strict=True) if not cut]
            assert [word for piece in pieces for word in words(piece)] == left
    assert set(range(len(texts))) - set(kept) == set(outcome.pairs)


def test_cuts_are_those_of_a_suffix_array_on_any_number_of_tasks(minespark, tmp_path):
    texts = [*mixture(1, 200), "ha " * 300, f"{prose(1, 30)}. {prose(1, 30).upper()}!", ""]
    path = write_texts(tmp_path / "a.jsonl", texts)
    whole = minespark("dedup-spans", path, "--min-words", 20)
    assert_agrees_with_a_suffix_array(whole, texts, 20)
    parts = minespark("dedup-spans", path, "--min-words", 20, "--task-bytes", 1 << 18)
    assert parts.table("cuts") == whole.table("cuts")
    assert parts.kept("a.jsonl") == whole.kept("a.jsonl")


@needs_shared
@pytest.mark.parametrize("name", ["udhr", "articles_2500", "reuters21578", "wikispeedia_articles"])
def test_real_corpora_agree_with_a_suffix_array(minespark, tmp_path, name):
    texts = [text or "" for text in real_texts(name)]
    outcome = minespark("dedup-spans", write_texts(tmp_path / "a.jsonl", texts))
    assert_agrees_with_a_suffix_array(outcome, texts, 50)


def test_a_russian_passage_goes_from_the_second_document_only_in_every_format(minespark, tmp_path):
    rng = random.Random(1)
    passage = " ".join("".join(rng.choices("абвгдеёжзий", k=6)) for _ in range(60))
    first, second = f"Начало. «{passage}». Конец", f'Он "сказал":\n«{passage.upper()}»! И ушёл…'
    left, folder = 'Он "сказал":\nИ ушёл…', tmp_path / "in"
    write(folder / "a.jsonl", lines([{"text": first}]))
    row = '{ "n": 1.50, "text": %s, "z": [] }\n'
    write(folder / "b.jsonl.gz", gzip.compress((row % json.dumps(second)).encode()))
    quoted = 'id;text;n\r\n007;"{}";x\r\n'.format
    write(folder / "c.csv", quoted(second.replace('"', '""')).encode())
    column = pa.array([None, second]).dictionary_encode()
    pq.write_table(pa.table({"Text": column, "n": [1, 2]}), folder / "d.parquet")
    write(folder / "e.txt", second.encode())
    write(folder / "f.txt", passage.encode())
    for name in ("b.jsonl.gz", "c.csv", "d.parquet", "e.txt"):
        outcome = minespark("dedup-spans", folder / "a.jsonl", folder / name, folder / "f.txt")
        kept = outcome.folder / "kept" / name
        if name == "d.parquet":
            assert pq.read_schema(kept) == pq.read_schema(folder / name)
            assert pq.read_table(kept).to_pydict() == {"Text": [None, left], "n": [1, 2]}
        else:
            wanted = {"b": row % json.dumps(left), "c": quoted(left.replace('"', '""')), "e": left}
            data = gzip.decompress(kept.read_bytes()) if name[0] == "b" else kept.read_bytes()
            assert data.decode() == wanted[name[0]]
        assert outcome.kept("a.jsonl") == (folder / "a.jsonl").read_bytes()
        assert set(outcome.table("cuts")["source_file"].to_pylist()) == {"a.jsonl"}
        assert [(r["file"], r["reason"]) for r in outcome.removed] == [("f.txt", "emptied")]
        assert not (outcome.folder / "kept/f.txt").exists()


PAGES = ["Home\nOne\n\n---\nBye now\n", " Home \r\nTwo\nTwo\n\n---\nBye now", "Bye now\n\n", "home"]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["line"], [PAGES[0], "Two\n\n---\n", None, "home"]),
        (["line", "--min-words", 2], [PAGES[0], " Home \r\nTwo\nTwo\n\n---\n", None, "home"]),
        (["line", "--keep", "last"], ["One\n\n---\n", " Home \r\nTwo\n\n---\n", *PAGES[2:]]),
        (["line", "--group-by", "id"], [PAGES[0], PAGES[1].replace("Two\n", "", 1), *PAGES[2:]]),
        (["paragraph"], [PAGES[0], " Home \r\nTwo\nTwo\n\n", *PAGES[2:]]),
    ],
)
def test_boilerplate_stays_once_and_lines_without_words_stay(
    minespark, tmp_path, options, expected
):
    outcome = minespark("dedup-spans", write_texts(tmp_path / "a.jsonl", PAGES), "--unit", *options)
    kept = read_texts(outcome.folder / "kept/a.jsonl")
    assert [kept.get(at) for at in range(4)] == expected


def test_a_dataframe_keeps_the_passage_of_the_smallest_id(spark):
    rows = [(n, f"own{n} {prose(0, 50)} end{n}") for n in (3, 1, 2)]
    frame = spark.createDataFrame(rows, "id long, text string").repartition(2)
    with package.dedup_spans(frame) as result:
        assert sorted(result.kept.collect()) == [rows[1], (2, "own2 end2"), (3, "own3 end3")]
        assert {(cut.id, cut.source) for cut in result.cuts.collect()} == {(2, 1), (3, 1)}
