"""Shared text and common phrases are not evidence of a leak, and a whole item always is."""

import re
from collections import defaultdict

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from minespark.corpus.leaks.credit import leaks_of
from minespark.corpus.leaks.patterns import compile_patterns, search
from minespark.runtime.arrays import byte_buffers
from tests.corpora import lines, prose, write, write_texts


def find_leaks(columns, documents, ngram=13, min_sharing_items=10):
    """Return the share of each pair of a document and an item."""
    texts = pa.array([text for column in columns for text in column], pa.large_binary())
    patterns, holders = compile_patterns(texts, len(columns[0]), ngram, 3, min_sharing_items)
    ends, hits = search(*byte_buffers(pa.array(documents, pa.large_string())), patterns, ngram)
    leaks = leaks_of(
        holders, len(columns[0]), np.arange(len(documents)).repeat(np.diff(ends)), hits
    )
    return dict(
        zip(zip(leaks.doc.tolist(), leaks.item.tolist(), strict=True), leaks.share, strict=True)
    )


def list_windows(words, size):
    return [tuple(words[start : start + size]) for start in range(len(words) - size + 1)]


word_lists = st.lists(st.lists(st.sampled_from("ab"), max_size=14), min_size=1, max_size=8)


@given(word_lists, word_lists, st.sampled_from([4, 5, 9]))
def test_leaks_match_brute_force_and_include_every_whole_item(items, documents, ngram):
    documents = documents + [["x", *item, "y"] for item in items]
    size, holders, expected = min(ngram, 8), defaultdict(set), set()
    for item in items:
        for window in list_windows(item, size):
            holders[window].add(tuple(item))
    for index, item in enumerate(items):
        is_shared = np.zeros(len(item), bool)
        for start, window in enumerate(list_windows(item, size)):
            is_shared[start : start + size] |= len(holders[window]) >= 3
        evidence = [
            window
            for start, window in enumerate(list_windows(item, ngram))
            if is_shared[start : start + ngram].sum() < ngram / 2
        ] or [tuple(item)] * (len(item) >= 3)
        expected |= {
            (doc, index)
            for doc, words in enumerate(documents)
            if any(window in list_windows(words, len(window)) for window in evidence)
        }
    found = find_leaks([list(map(" ".join, items))], list(map(" ".join, documents)), ngram, 3)
    assert set(found) == expected
    for index, item in enumerate(items):
        assert found.get((len(documents) - len(items) + index, index)) == (len(item) >= 3 or None)


@pytest.mark.parametrize("instruction_words", [10, 12, 13, 40])
@pytest.mark.parametrize("question_words", [1, 5, 25])
def test_an_instruction_with_the_start_of_a_question_is_not_evidence(
    instruction_words, question_words
):
    instruction = prose(0, instruction_words)
    items = [f"{instruction} why{n % 8} {prose(n, question_words)}" for n in range(1, 41)]
    documents = [f"{instruction} why1 {prose(99, 30)}", f"Before. {items[7]} After."]
    assert find_leaks([items], documents) == {(1, 7): 1}


def test_a_repeated_item_and_a_passage_of_few_items_are_evidence():
    passage = prose(0, 50)
    items = [prose(1, 20)] * 30 + [f"{passage} {prose(n, 9)}" for n in range(2, 7)]
    assert set(find_leaks([items], [prose(1, 20)[:-30], passage])) == {
        (index >= 30, index) for index in range(35)
    }


@pytest.mark.parametrize("shared", ["none of the above", prose(0, 30)])
def test_a_column_value_that_many_items_have_is_not_evidence(shared):
    questions = [prose(n, 15) for n in range(1, 21)]
    assert find_leaks([questions, [shared] * 20], [shared, questions[4]]) == {(1, 4): 1}


def test_shared_text_and_common_phrases_are_reported_and_remove_nothing(minespark, tmp_path):
    instruction, phrase, rare, long = (
        prose(0, 20),
        "In the United States,",
        prose(1, 4),
        prose(2, 10),
    )
    items = [phrase, rare, long, *(f"{instruction} {prose(n, 25)}" for n in range(3, 40))]
    documents = [
        *(f"{instruction} {prose(n, 30)}" for n in range(100, 130)),
        *(f"{prose(n, 30)} {phrase} {prose(n + 100, 9)}" for n in range(200, 300)),
        *[f"{prose(400)} {rare}"] * 20,
        *(f"{prose(n, 30)} {long}" for n in range(500, 520)),
        f"{phrase} {items[5]}",
    ]
    arguments = [
        *("decontaminate", write_texts(tmp_path / "a.jsonl", documents)),
        *("--against", write_texts(tmp_path / "t.jsonl", items), "--task-bytes", 1 << 14),
    ]
    outcome = minespark(*arguments)
    assert outcome.pairs == {130 + n: 1 + n // 20 for n in range(40)} | {170: 5}
    expected = {"leaked": 3, "too_common": 1, "with_shared_text": 37, "only_shared_text": 30}
    assert outcome.counts.items() >= (expected | {"contaminated": 41}).items()
    listed = outcome.table("items").to_pydict()
    assert listed["status"][:4] == ["too_common", "leaked", "leaked", "clean"]
    assert listed["share"][:6] == [None, 1, 1, 0, 0, 1]
    assert listed["has_shared_text"] == [False] * 3 + [True] * 37
    assert "too common to be evidence" in (outcome.folder / "report.html").read_text()
    assert minespark(*arguments, "--no-ignore-common").counts["kept"] == 0


def test_a_record_without_the_text_key_is_never_clean(minespark, tmp_path):
    rows = [{"text": prose(0)}, {"text": None}, {"content": prose(1)}, {"text": prose(2)}]
    corpus = write(tmp_path / "a.jsonl", lines(rows))
    tests = write_texts(tmp_path / "t.jsonl", [prose(1)])
    error = minespark("decontaminate", corpus, "--against", tests, code=2).err
    assert re.search(r"a\.jsonl, line 3: .*'text'.*'content'", error)
    outcome = minespark("decontaminate", corpus, "--against", tests, "--on-error", "skip")
    assert outcome.kept("a.jsonl") == lines(rows[:2] + rows[3:])

    error = minespark("decontaminate", tests, "--against", corpus, code=2).err
    assert "a.jsonl, line 3" in error
    assert "--on-error" not in error
    columns = "--against-column", "text", "--against-column", "content"
    assert minespark("decontaminate", tests, "--against", corpus, *columns).pairs == {0: 2}
