"""Text rule 2: operators and signs are tokens, and prose punctuation is not."""

import itertools
import random
import unicodedata

import pyarrow as pa
import pytest

import minespark
from minespark.hashing.rule import WORDS, WORDS_WITH_OPERATORS, TextRule, tables
from minespark.hashing.shingles import all_tokens
from minespark.runtime.arrays import byte_buffers
from tests import reference
from tests.corpora import needs_shared, real_texts

FRAGMENTS = [
    *"--- -  ()[]{}!!::#\\·*/%&|+^=><$@.,;'\"?_axiAI15αя中が≠\u2013\u2019\u2212\u00a0\u00ad\n",
    *["--", "**", " - ", "word", "1987", "é", "한", "ß"],
]


def tokenize_texts(texts, rule=None):
    buffers = byte_buffers(pa.array(texts, pa.large_binary()))
    hashes, offsets = all_tokens(*buffers, tables(rule or TextRule()))
    return [hashes[start:end].tolist() for start, end in itertools.pairwise(offsets)]


def generate_texts(count):
    rng = random.Random(1)
    return ["".join(rng.choices(FRAGMENTS, k=rng.randint(1, 10))) for _ in range(count)]


def assert_matches_reference(texts):
    """Hashes and reference tokens must correspond one to one."""
    hash_by_token, token_by_hash = {}, {}
    for text, hashes in zip(texts, tokenize_texts(texts), strict=True):
        expected = reference.tokens(text)
        assert len(hashes) == len(expected), (text, expected)
        for value, token in zip(hashes, expected, strict=True):
            assert hash_by_token.setdefault(token, value) == value, (text, token)
            assert token_by_hash.setdefault(value, token) == token, (text, token)


def test_generated_tokens_match_the_regular_expressions():
    assert_matches_reference(generate_texts(30_000))


@needs_shared
@pytest.mark.parametrize("name", ["reuters21578", "wikispeedia_articles"])
def test_real_tokens_match_the_regular_expressions(name):
    assert_matches_reference([text or "" for text in real_texts(name)[::20]])


@pytest.mark.parametrize("unit", ["word", "char"])
@pytest.mark.parametrize(
    "variants",
    [
        [f"84 {operator} 12" for operator in [*"-+*/%^:·\\&|@×÷,", "**", "//", "- -", "!="]],
        [f"84{operator}12" for operator in [*"-+*/%^:.,", "--", "*-"]],
        [f"a{operator}b" for operator in [*"-+*/%&@=>,", "!=", "==", "-=", "*=", ":=", "->", "&&"]],
        ["x = 12", "x = -12", "x = +12", "x = .12", "x = -.12", "x = 12%", "x = 12!", "x = 12‰"],
        ["12 degrees", "-12 degrees"],
        ["等于12", "等于-12"],
        ["lost $5", "lost -$5", "lost $-5"],
        ["1e5", "1e-5", "1e+5"],
        ["return count", "return -count", "return !count", "return *count", "return &count"],
        ["f(count, 1)", "f(count - 1)", "f(count - -1)"],
        ["count = 1", "count -= 1", "count /= 1", "count != 1", "count := 1"],
        ["count;", "count--;", "count++;", "(--count);"],
        ["if (a && b)", "if (!a && b)", "if !(a && b)", "if (a & b)"],
        ["a + b * c", "(a + b) * c", "a + (b * c)"],
        ["2*(3*(4+5)+6)", "2*(3*(4+5))+6", "2*3*(4+5)+6"],
        ["a[i]+1", "a[i+1]"],
        ["a[1]", "a[-1]", "a[1:]", "a[:1]", "a[:-1]"],
        ["f(2)", "f'(2)", "f''(2)"],
        ["(n-1)", "(n-1)!", "n-1!"],
        ["in C", "in C#", "in C++"],
    ],
    ids=lambda variants: variants[0],
)
def test_operators_and_signs_distinguish_texts(variants, unit):
    tokens = tokenize_texts(variants, TextRule(unit=unit))
    assert len(set(map(tuple, tokens))) == len(variants)


@pytest.mark.parametrize(
    "variants",
    [
        ["a well-known x-ray", "a well known x ray", "a well\u2011known x\u2010ray"],
        ["COVID-19, a 3-year U.S.-led plan", "COVID 19 a 3 year U S led plan"],
        ["pre- and post-war", "pre and post-\nwar", "pre and post war"],
        [f"he left{dash}a mistake" for dash in [" - ", " -- ", "--", "—", " \u2013 ", ", ", "---"]],
        [f"in 1987{mark} the year" for mark in [" -", "!", "?", ":", ";", ".", "...", ""]],
        [f"in 1987 {dash} a year" for dash in "-—,"],
        ['"Don\'t!" she said', "“Don\u2019t!” she said", "don t she said"],
        ["Note: see (page 3) [sic]!", "note see page 3 sic"],
        ["¿Qué? ¡Hola! « Quoi ! »", "qué hola quoi"],
        ["up 5% (in May)", "up 5%, in May"],
        ["Buy:\n- milk.\n- 3 eggs", "Buy • milk • 3 eggs"],
        ["# Title\n-----\ntext", "***Title***\n//////\ntext", "Title text"],
        ["the bulk --6.7 million--for farms", "the bulk, 6.7 million, for farms"],
        ["84 - 12", "84-12", "84 -12", "84\u201312", "84 \u2212 12"],
        ["f'(x)", "f\u2019(x)"],
    ],
    ids=lambda variants: ascii(variants[0]),
)
def test_prose_punctuation_and_typography_make_no_difference(variants):
    assert len(set(map(tuple, tokenize_texts(variants)))) == 1


@pytest.mark.parametrize("unit", ["word", "char"])
def test_case_composition_and_spacing_do_not_change_operators(unit):
    texts, rule = generate_texts(10_000), TextRule(unit=unit)
    expected = tokenize_texts(texts, rule)
    for convert in (
        str.upper,
        lambda text: unicodedata.normalize("NFD", text),
        lambda text: " " + text.replace(" ", "\u00a0\r\n ") + "\t",
    ):
        assert tokenize_texts(list(map(convert, texts)), rule) == expected


def test_invalid_utf8_does_not_read_neighboring_texts():
    rng = random.Random(1)
    alphabet = b"--!:'(*a1 \x80\xbf\xc3\xe2\xf0\xff"
    texts = [bytes(rng.choices(alphabet, k=rng.randint(0, 8))) for _ in range(20_000)]
    assert tokenize_texts(texts) == tokenize_texts(texts[::-1])[::-1]


def test_attached_operators_change_hashes_but_not_the_word_count():
    texts = generate_texts(10_000)
    counts = [list(map(len, tokenize_texts(texts, rule))) for rule in (WORDS, WORDS_WITH_OPERATORS)]
    assert counts[0] == counts[1]
    variants = [f"84 {operator} 12" for operator in "-+*/=,"]
    assert len(set(map(tuple, tokenize_texts(variants, WORDS_WITH_OPERATORS)))) == len(variants)


def test_signatures_use_rule_2_unless_text_rule_is_1():
    texts = ["solve the equation 3x = 12 for x", "solve the equation 3x = -12 for x"]
    assert len(set(minespark.minhashes(texts))) == 2
    assert len(set(minespark.minhashes(texts, text_rule=1))) == 1
