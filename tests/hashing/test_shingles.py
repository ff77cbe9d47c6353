import itertools
import re
import sys
import unicodedata
from dataclasses import asdict

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import minespark
from minespark.hashing.rule import TextRule, tables
from minespark.hashing.shingles import all_tokens
from minespark.runtime.arrays import byte_buffers
from tests import reference

ALPHABET = "abAB1 \t\n.,-'+$éÉßİ\u0301\u00a0\u00ad\u200bжЖσςΣ中文かがก\u0e34한क\u093f❤💩"
texts = st.text(ALPHABET, max_size=40)


def tokens(text, **rule):
    column = pa.array([text], pa.large_binary())
    return all_tokens(*byte_buffers(column), tables(TextRule(**rule)))[0].tolist()


def pattern(items):
    """Which positions hold equal items."""
    return [items.index(item) for item in items]


@given(texts)
def test_tokens_are_those_of_rule_1(text):
    expected = reference.tokens(text, version=1)
    actual = tokens(text, version=1)
    assert actual == [token for word in expected for token in tokens(word, version=1)]
    assert len(actual) == len(expected)


def test_different_words_have_different_hashes():
    words = [a + b + c for a in "abéж1" for b in ["", *"abéж1"] for c in ["", *"abß"]]
    assert pattern(tokens(" ".join(words))) == pattern(reference.tokens(" ".join(words)))


@given(texts, st.sampled_from(["word", "char"]))
def test_case_composition_and_spacing_do_not_matter(text, unit):
    variants = [
        text.upper(),
        unicodedata.normalize("NFD", text),
        unicodedata.normalize("NFC", text),
        " " + text.replace(" ", "\u00a0\r\n ") + "\t",
    ]
    assert all(tokens(variant, unit=unit) == tokens(text, unit=unit) for variant in variants)


def test_stacked_accents_match_in_either_order():
    assert tokens("vi\u1ec7t") == tokens("vie\u0302\u0323t") == tokens("vi\u00ea\u0323t")


@pytest.mark.parametrize(
    ("a", "b"), [("row 1", "row 2"), ("a + b", "a = b"), ("resume", "résumé"), ("कि", "की")]
)
def test_digits_symbols_and_marks_count(a, b):
    assert tokens(a) != tokens(b)


def test_prose_punctuation_only_separates():
    assert tokens("«Don't»—stop_now!") == tokens("don t stop now") != tokens("dont stop now")


@pytest.mark.parametrize(
    ("text", "count"), [("我爱北京", 4), ("ひらがなカナ", 6), ("กินข้าว", 5), ("한국 사람", 2)]
)
def test_scripts_without_spaces_are_cut_by_character(text, count):
    assert len(tokens(text)) == count


def test_presets_change_the_rule():
    def same(a, b, preset):
        return minespark.shingles(a, preset=preset, ngram=1) == minespark.shingles(
            b, preset=preset, ngram=1
        )

    assert same("café 1984 x86", "cafe 7 x0", "fineweb")
    assert not same("café 1984", "cafe 7", "refinedweb")
    assert same("a_b+c", "a_b c", "the-stack")
    assert not same("a_b", "a b", "the-stack")
    assert not same("Foo", "foo", "the-stack")


@pytest.mark.parametrize("preset", ["fineweb", "slimpajama", "refinedweb"])
def test_prose_presets_keep_rule_1(preset):
    texts = [f"what is the value of 84 {operator} 12 exactly" for operator in "-*/ "]
    assert len({frozenset(minespark.shingles(text, preset=preset)) for text in texts}) == 1


@given(st.lists(st.text("aB_1  \n(.+-é中💩\u0301\u00ad", min_size=1)), st.integers(1, 5))
def test_the_stack_shingles_are_those_of_re_split(documents, ngram):
    def split_ngrams(text):
        words = re.split("[^A-Za-z_0-9]", text)
        return [" ".join(words[i : i + ngram]) for i in range(len(words) - ngram + 1)]

    def hash_text(text):
        return minespark.shingles(text, preset="the-stack", ngram=ngram)

    # Equal overlaps for all pairs mean equal sizes and equal Jaccard similarities.
    for a, b in itertools.product(documents, repeat=2):
        assert len(hash_text(a) & hash_text(b)) == len(set(split_ngrams(a)) & set(split_ngrams(b)))
    text = "".join(documents) or " "
    rule = minespark.DedupOptions(preset="the-stack").recipe().rule
    assert pattern(tokens(text, **asdict(rule))) == pattern(re.split("[^A-Za-z_0-9]", text))


@given(st.lists(st.sampled_from("abc"), max_size=30), st.integers(1, 7))
def test_there_is_one_shingle_for_each_distinct_ngram(words, ngram):
    grams = {" ".join(words[i : i + ngram]) for i in range(len(words) - ngram + 1)}
    each = [minespark.shingles(gram, ngram=ngram) for gram in grams]
    assert minespark.shingles(" ".join(words), ngram=ngram) == set().union(*each)
    assert len(set().union(*each)) == len(grams)


@given(st.binary(max_size=30), st.sampled_from(["word", "char"]))
def test_any_bytes_are_safe(data, unit):
    assert len(tokens(data, unit=unit)) <= len(data)


def test_no_character_makes_more_tokens_than_it_has_bytes():
    chars = [chr(point).encode(errors="surrogatepass") for point in range(sys.maxunicode + 1)]
    data, offsets = byte_buffers(pa.array(chars))
    _, ends = all_tokens(data, offsets, tables(TextRule(unit="char", keep_punctuation=True)))
    assert (np.diff(ends) <= np.diff(offsets)).all()


@pytest.mark.parametrize(
    ("version", "text", "expected"),
    [
        (1, "Émile said: 2 + 2 is 四, straße.", 9633069050223817324),
        (2, "Émile said: -2.5 * (n! - f'(x)) != 四, a[1:] or 5%, straße.", 6904252717103859250),
    ],
)
def test_hashes_change_only_with_the_rule_version(version, text, expected):
    assert sum(minespark.shingles(text, text_rule=version)) % 2**64 == expected
