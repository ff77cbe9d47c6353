"""Lists in JSON Lines come out as `json` reads them, and usual ones never go through it."""

import pytest

from minespark.runtime.columns import Column, OpenSplit
from minespark.runtime.formats.jsonl import JsonLinesReader
from minespark.runtime.formats.reader import Split
from minespark.runtime.listing import list_files
from minespark.runtime.options import JobOptions
from tests.corpora import lines, write


def read(folder, values, lists=True):
    (file,) = list_files(
        [write(folder / "a.jsonl", lines({"v": v} for v in values))], JobOptions()
    ).files
    split = OpenSplit(Split(file, 0, file.size), JobOptions(), {"v": Column("v", "", lists=lists)})
    split.resolve()
    return [value for batch in split.batches() for value in split.parse(batch)[0]["v"].to_pylist()]


@pytest.mark.parametrize(
    "values", [[[], None, [1, 2**62 + 1]], [[0, 0.1], [1e-300, None]], [["007", "é"], []]]
)
def test_lists_of_one_type_are_parsed_by_arrow(tmp_path, monkeypatch, values):
    monkeypatch.delattr(JsonLinesReader, "_parse_slowly")
    assert read(tmp_path, values) == values


def test_lists_of_changing_types_lose_nothing(tmp_path):
    assert read(tmp_path, [[1], [1.5]]) == [[1], [1.5]]
    assert read(tmp_path, [[1], ["a", [2]]]) == [["1"], ["a", "[2]"]]
    assert read(tmp_path, [[1, 2]], lists=False) == ["[1, 2]"]
