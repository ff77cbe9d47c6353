"""Line dedup's units: Unicode white space, and hard-wrapped sentences."""

import random
import re
import sys
import textwrap

import pyarrow as pa
import pytest
import regex

from minespark.corpus.passages.units import whole_lines
from minespark.runtime.arrays import byte_buffers
from tests.corpora import needs_shared, prose, read_texts, real_texts, write_texts

WHITE_SPACE = regex.findall(r"\p{White_Space}", "".join(map(chr, range(sys.maxunicode + 1))))


def split_units(texts, paragraphs=False):
    """Return the key and the text of each unit of each text."""
    units = whole_lines(*byte_buffers(pa.array(texts, pa.large_string())), paragraphs, 1)
    return [
        [
            (units.key[index], data[units.start[index] : units.end[index]].decode())
            for index in range(units.offsets[doc], units.offsets[doc + 1])
        ]
        for doc, data in enumerate(map(str.encode, texts))
    ]


def list_repeats(texts):
    seen, repeats = set(), []
    for doc, units in enumerate(split_units(texts)):
        for key, text in units:
            repeats += [(doc, text)] * (key in seen)
            seen.add(key)
    return repeats


def wrap_sentence(rng, ending, width, alphabet="abcdefghij"):
    """Return a random sentence whose last line is `ending`."""
    while True:
        words = ["".join(rng.choices(alphabet, k=rng.randint(2, 8))) for _ in range(35)]
        lines = textwrap.wrap(" ".join([*words[rng.randint(0, 25) :], ending]).capitalize(), width)
        if len(lines) > 1 and lines[-1] == ending.lower():
            return "\n".join([*lines[:-1], ending])


@pytest.mark.parametrize("paragraphs", [False, True])
def test_every_white_space_character_is_trimmed_and_makes_a_blank_line(paragraphs):
    texts = [f"{space}Один{space}\n{space}\n{space * 2}two 2{space}" for space in WHITE_SPACE]
    expected = [key for key, _ in split_units(["Один\n\ntwo 2"], paragraphs)[0]]
    assert len(expected) == 2
    for units in split_units(texts, paragraphs):
        assert [key for key, _ in units] == expected


@pytest.mark.parametrize("width", [40, 72, 80, 120])
@pytest.mark.parametrize(
    ("ending", "alphabet"), [("instead.", "abcdefghij"), ('вместо."', "абвгдежзий")]
)
def test_a_repeated_sentence_ending_is_not_a_repeat(width, ending, alphabet):
    rng = random.Random(width)
    texts = [f"{wrap_sentence(rng, ending, width, alphabet)}\nSubscribe now." for _ in range(50)]
    assert list_repeats(texts) == [(doc, "Subscribe now.") for doc in range(1, 50)]


@pytest.mark.parametrize("ending", ["England.", "1066."])
def test_a_capitalized_or_numeric_ending_is_not_a_repeat(ending):
    rng = random.Random(1)
    assert list_repeats([wrap_sentence(rng, ending, 72) for _ in range(50)]) == []


def test_a_repeated_wrapped_sentence_is_one_repeat_whatever_its_indentation():
    sentence = wrap_sentence(random.Random(2), "reserved.", 72)
    indented = textwrap.indent(sentence, "  ").replace("\n", "\r\n")
    assert list_repeats([f"One\n{sentence}", f"Two\n{indented}"]) == [(1, indented)]


@pytest.mark.parametrize("boilerplate", ["All rights reserved.", "back to top", prose(0, 6)])
def test_boilerplate_below_a_line_without_punctuation_is_a_repeat(boilerplate):
    texts = [f"{prose(seed, seed)}\n{boilerplate}" for seed in range(1, 30)]
    assert list_repeats(texts) == [(doc, boilerplate) for doc in range(1, 29)]


@needs_shared
def test_wikipedia_loses_its_footers_and_no_sentence_ending():
    texts = real_texts("wikispeedia_articles")
    repeats = [text.strip() for _, text in list_repeats(texts)]
    assert sum(text.startswith("This reference article") for text in repeats) > 0.99 * len(texts)
    endings = set()
    for text in texts:
        endings.update(re.findall(r"(?m)^.{64,}[a-z,]\n +([a-z]+\.)$", text))
    assert len(endings) > 1000
    assert len([text for text in repeats if text in endings]) < 20


def test_a_document_with_only_unicode_spaces_left_is_removed(minespark, tmp_path):
    texts = ["Alpha\nBeta", "Alpha\n\xa0\nBeta", "\u3000Beta"]
    outcome = minespark("dedup-spans", write_texts(tmp_path / "a.jsonl", texts), "--unit", "line")
    assert read_texts(outcome.folder / "kept/a.jsonl") == {0: texts[0]}
