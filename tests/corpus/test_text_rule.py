"""Commands under text rule 2, and indexes that were built with rule 1."""

import json

import pytest

import minespark as package
from tests.corpora import prose, write_texts

DISTINCT_TEXTS = [
    *(f"how much is 63 {operator} 7 in total" for operator in "-+*/%"),
    *(f"the root of 2y = {sign}18 is whole" for sign in ("", "-")),
    *(f"let g(p, q) be p{operator}q" for operator in ("*", "/", "-", "!=", "=", "-=")),
    *("3*4", "3/4", "-7", "7"),
]
PROSE_VARIANTS = [
    'She said: "it\'s a well-known fact" - and left, at last!',
    "She said “it\u2019s a well known fact”—and left (at last).",
]
SUBTRACTION, _, PRODUCT = DISTINCT_TEXTS[:3]


def read_rule_version(index_directory):
    return json.loads((index_directory / "index.json").read_text())["parameters"]["version"]


@pytest.fixture
def text_file(tmp_path):
    return write_texts(tmp_path / "in/a.jsonl", [*PROSE_VARIANTS, *DISTINCT_TEXTS])


@pytest.mark.parametrize("options", [[], ["--method", "simhash"], ["--linkage", "components"]])
def test_dedup_removes_only_the_prose_variant(dedup, text_file, options):
    outcome = dedup(text_file, *options)
    assert outcome.pairs == {1: 0}
    assert outcome.record["recipe"]["text_rule"]["version"] == 2


def test_join_pairs_only_the_prose_variants(minespark, text_file):
    outcome = minespark("join", text_file, "--threshold", 0.9)
    assert outcome.table("pairs").num_rows == 1


def test_an_index_keeps_its_rule_without_a_flag(dedup, tmp_path):
    first = write_texts(tmp_path / "first/a.jsonl", [SUBTRACTION])
    second = write_texts(tmp_path / "second/a.jsonl", [PRODUCT, prose(1)])
    old_index, new_index = tmp_path / "old", tmp_path / "new"
    dedup(first, "--save-index", old_index, "--text-rule", 1)
    dedup(first, "--save-index", new_index)
    assert dedup(second, "--against", new_index).pairs == {}

    arguments = second, "--against", old_index, "--save-index", old_index
    outcome = dedup(*arguments)
    assert [row["id"] for row in outcome.removed] == [0]
    assert outcome.record["recipe"]["text_rule"]["version"] == 1
    assert (read_rule_version(old_index), read_rule_version(new_index)) == (1, 2)
    repeated = dedup(*arguments, output=outcome.folder)
    assert "Nothing to do" in repeated.out + repeated.err

    third = write_texts(tmp_path / "third/a.jsonl", [DISTINCT_TEXTS[3]])
    with package.pipeline(third, [{"command": "dedup", "against": old_index}]) as result:
        assert result.counts["removed"] == 1

    error = dedup(third, "--against", old_index, "--against", new_index, code=2).err
    assert f"{old_index} has rule 1, {new_index} has rule 2" in error
    error = dedup(third, "--against", old_index, "--text-rule", 2, code=2).err
    assert f"text_rule is 2, but {old_index} has rule 1" in error


def test_the_stack_counts_separators_unless_its_index_has_rule_1(dedup, tmp_path):
    names = prose(1, 40).split()
    first = write_texts(tmp_path / "first/a.jsonl", [" ".join(names)])
    second = write_texts(tmp_path / "second/a.jsonl", [", ".join(names)])
    preset = "--preset", "the-stack", "--linkage", "verified"
    assert dedup(first.parent, second.parent, *preset).counts["removed"] == 0
    dedup(first, *preset, "--text-rule", 1, "--save-index", tmp_path / "index")
    assert dedup(second, *preset, "--against", tmp_path / "index").counts["removed"] == 1


def test_passages_that_differ_in_operators_are_not_cut(minespark, tmp_path):
    numbers = list(map(str, range(100, 160)))
    texts = [f" {operator} ".join(numbers) for operator in "-+*/"]
    texts += ["-".join(numbers), "=" * 200, prose(1, 60), prose(1, 60).replace(" ", ", ")]
    outcome = minespark("dedup-spans", write_texts(tmp_path / "a.jsonl", texts))
    assert {cut["id"]: cut["source"] for cut in outcome.table("cuts").to_pylist()} == {4: 0, 7: 6}
