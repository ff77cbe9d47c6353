"""`--on-error skip` fails on a file whose rows are nearly all malformed."""

import pytest

from minespark.errors import MinesparkError
from minespark.runtime.columns import Column
from minespark.runtime.listing import list_files
from minespark.runtime.options import JobOptions
from minespark.runtime.source import Scan, Source, pack_splits
from tests.corpora import lines, prose, write

COLUMNS = {"text": Column("text", "--text-column", text=True)}


def count_rejected(path, on_error="skip", split_bytes=1 << 20):
    options = JobOptions(on_error=on_error)
    tasks = pack_splits(list_files([path], options).files, options, split_bytes, split_bytes)
    scans = [Scan(task, options, COLUMNS) for task in tasks]
    for scan in scans:
        list(scan.tables())
    counts = [count for scan in scans for count in scan.counts]
    return Source(tasks, options, COLUMNS).counted(counts).rejected


def write_rows(path, valid_count, malformed_count):
    return write(path, lines([{"text": "a"}] * valid_count + [{"text": 5}] * malformed_count))


@pytest.mark.parametrize("split_bytes", [200, 1 << 20])
def test_the_limit_applies_to_each_file_however_it_is_split(tmp_path, split_bytes):
    write_rows(tmp_path / "a.jsonl", 1000, 0)
    write_rows(tmp_path / "b.jsonl", 11, 89)
    assert count_rejected(tmp_path, split_bytes=split_bytes) == 89
    write_rows(tmp_path / "b.jsonl", 10, 90)
    with pytest.raises(MinesparkError, match=r"b\.jsonl, line 11: .*not a string.* 90 of the 100"):
        count_rejected(tmp_path, split_bytes=split_bytes)


def test_skipping_is_suggested_only_where_it_succeeds(tmp_path):
    for counts, is_suggested in (((5, 1), True), ((0, 1), False), ((1, 19), False)):
        with pytest.raises(MinesparkError) as error:
            count_rejected(write_rows(tmp_path / "a.jsonl", *counts), "stop")
        assert ("--on-error skip" in str(error.value)) == is_suggested
    with pytest.raises(MinesparkError, match="--on-error skip"):
        count_rejected(write(tmp_path / "a.jsonl", b'{"text": "a"}\n{"te'), "stop")


def test_text_files_count_as_one_file(tmp_path):
    write(tmp_path / "a.txt", b"\x81\x00\xff")
    with pytest.raises(MinesparkError, match="1 of the 1 text files"):
        count_rejected(tmp_path)
    write(tmp_path / "b.txt", b"valid")
    assert count_rejected(tmp_path) == 1


@pytest.mark.parametrize(
    "arguments",
    [
        ["dedup"],
        ["join", "--threshold", 0.5],
        ["kmeans", "-k", 1, "--columns", "rating"],
        ["pagerank"],
        ["als"],
        ["itemsets", "--min-count", 1, "--basket-column", "user", "--item-column", "item"],
        ["sketch", "quantiles", "--column", "rating"],
    ],
    ids=lambda arguments: arguments[0],
)
def test_every_family_fails_on_a_malformed_file(minespark, tmp_path, arguments):
    rows = [
        {"text": prose(n), "src": n, "dst": 0, "user": n, "item": n % 3, "rating": n % 5}
        for n in range(20)
    ]
    write(tmp_path / "in/a.jsonl", lines(rows))
    write(tmp_path / "in/b.jsonl", lines(rows[:1]) + b"{broken\n" * 19)
    error = minespark(*arguments, tmp_path / "in", "--on-error", "skip", code=2).err
    assert "b.jsonl, line 2" in error
    assert "19 of the 20 rows" in error
