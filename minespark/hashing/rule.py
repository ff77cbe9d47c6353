"""The rule that cuts text into tokens, and its form as tables for the tokeniser.

The rule is a small state machine. Each character updates the running hash of the current token,
`hash = hash * factor + value`: a factor of 0 starts a new token, a prime appends to it, and 1
leaves it alone or adds an accent, which makes stacked accents commute.
"""

from dataclasses import dataclass
from enum import IntEnum
from functools import cache
from typing import Any, Literal, NamedTuple

import numpy as np

from minespark.hashing import operators
from minespark.hashing.characters import (
    CONTEXTUAL,
    KIND_SHIFT,
    POINT_MASK,
    UNICODE_VERSION,
    Kind,
    atoms,
)
from minespark.hashing.neighbors import APOSTROPHES

RULE_VERSION = 2  # changes whenever any text's shingle hashes do; indexes keep earlier ones
RULE_VERSIONS = range(1, RULE_VERSION + 1)

PRIME = 0xD6E8FEB86659FD93
KINDS = 16  # a row of the state table, rounded up to a power of two
FRACTION_OFFSET = 1 << 32
DEFERRED = 2  # in place of a token count in `ascii_moves`: the byte needs decoding or context


@dataclass(frozen=True)
class TextRule:
    """How text becomes shingles: runs of `ngram` tokens, each a word or a character."""

    ngram: int = 5
    unit: Literal["word", "char"] = "word"
    identifiers: bool = False  # words are runs of letters, digits and "_"; symbols only separate
    keep_case: bool = False  # and leave composition as it is
    zero_numbers: bool = False  # a run of digits counts as "0"
    strip_accents: bool = False
    keep_punctuation: bool = False
    words_only: bool = False  # symbols count as punctuation
    version: int = RULE_VERSION  # version 1 has no operators, and ignores the two fields below
    attach_symbols: bool = False  # a symbol or operator extends the previous token
    keep_empty: bool = False  # words are those of re.split("[^A-Za-z_0-9]", text)

    @property
    def has_operators(self) -> bool:
        """Whether punctuation is a token where it serves as an operator or a sign."""
        is_uniform = self.identifiers or self.words_only or self.keep_punctuation
        return self.version >= 2 and not is_uniform

    @property
    def has_empty_tokens(self) -> bool:
        return self.version >= 2 and self.keep_empty and self.unit == "word"

    def to_json(self) -> dict[str, Any]:
        added_fields = {"attach_symbols": self.attach_symbols, "keep_empty": self.keep_empty}
        return {
            "version": self.version,
            "unicode": UNICODE_VERSION,
            "ngram": self.ngram,
            "unit": self.unit,
            "identifiers": self.identifiers,
            "keep_case": self.keep_case,
            "zero_numbers": self.zero_numbers,
            "strip_accents": self.strip_accents,
            "keep_punctuation": self.keep_punctuation,
            "words_only": self.words_only,
            **(added_fields if self.version >= 2 else {}),
        }


WORDS = TextRule(words_only=True)  # for jobs that count words, and must see through punctuation
# The same words, each with the operators that follow it: they must match, but are not counted.
WORDS_WITH_OPERATORS = TextRule(attach_symbols=True)


class State(IntEnum):
    GAP = 0  # between tokens, or before the first
    WORD = 1
    NUMBER = 2  # in a word, after a digit
    CLOSED = 3  # after a token that only marks can extend
    AFTER_PERIOD = 4  # a gap, where a digit starts a decimal fraction
    AFTER_APOSTROPHE = 5  # a gap, where a parenthesis may follow a prime


GAP_STATES = State.GAP, State.AFTER_PERIOD, State.AFTER_APOSTROPHE
PUNCTUATION_KINDS = Kind.PUNCTUATION, Kind.PERIOD, Kind.APOSTROPHE


class Value(IntEnum):
    """What a character adds to the hash."""

    NOTHING = 0
    ITSELF = 1
    SCRAMBLED = 2
    ZERO = 3
    SPACE = 4
    FRACTION = 5  # the code point plus `FRACTION_OFFSET`, so that .5 is not 5


class Move(NamedTuple):
    factor: int
    value: Value
    state: State


class Tables(NamedTuple):
    """A rule as the tokeniser reads it. Each row of `moves` and `ascii_moves` has four columns.

    moves[state * KINDS + kind] is (factor, a `Value`, tokens started, next state).
    ascii_moves[state * 256 + byte] is the same with the value worked out, or else `DEFERRED`.
    """

    atoms: np.ndarray
    expansions: np.ndarray
    moves: np.ndarray
    ascii_moves: np.ndarray
    spaces_count: bool
    has_empty_tokens: bool


def _treated_as(rule: TextRule, kind: Kind) -> Kind:
    if kind in PUNCTUATION_KINDS or (kind is Kind.SYMBOL and rule.words_only):
        return Kind.SYMBOL if rule.keep_punctuation else Kind.SPACE
    if kind is Kind.SYMBOL and rule.identifiers:
        return Kind.SPACE
    if kind is Kind.ACCENT and rule.strip_accents:
        return Kind.INVISIBLE
    return kind


def _move(rule: TextRule, state: State, kind: Kind) -> Move:
    if rule.has_empty_tokens:  # each separator starts a token, which letters and digits extend
        if kind in (Kind.LETTER, Kind.DIGIT):
            return Move(PRIME, Value.ITSELF, State.WORD)
        return Move(0, Value.NOTHING, State.WORD)
    by_char = rule.unit == "char"
    joins = PRIME if state in (State.WORD, State.NUMBER) and not by_char else 0
    gap = {Kind.PERIOD: State.AFTER_PERIOD, Kind.APOSTROPHE: State.AFTER_APOSTROPHE}.get(kind)
    match _treated_as(rule, kind):
        case Kind.SPACE if by_char and state not in GAP_STATES:
            return Move(0, Value.SPACE, gap or State.GAP)
        case Kind.SPACE:
            return Move(1, Value.NOTHING, gap or State.GAP)
        case Kind.DIGIT if rule.zero_numbers:
            if state is State.NUMBER:
                return Move(1, Value.NOTHING, state)
            return Move(joins, Value.ZERO, State.NUMBER)
        case Kind.DIGIT if state is State.AFTER_PERIOD:
            return Move(0, Value.FRACTION, State.WORD)
        case Kind.LETTER | Kind.DIGIT:
            return Move(joins, Value.ITSELF, State.WORD)
        case Kind.SYMBOL if rule.attach_symbols and rule.has_operators:
            return Move(PRIME, Value.ITSELF, State.GAP)
        case Kind.SYMBOL | Kind.UNSPACED:
            return Move(0, Value.ITSELF, State.CLOSED)
        case Kind.ACCENT if state in GAP_STATES:
            return Move(0, Value.SCRAMBLED, State.WORD)
        case Kind.ACCENT:
            return Move(1, Value.SCRAMBLED, state)
        case Kind.SIGN if state in GAP_STATES:
            return Move(0, Value.ITSELF, State.WORD)
        case Kind.SIGN:
            return Move(PRIME, Value.ITSELF, state)
        case _:
            return Move(1, Value.NOTHING, state)


@cache
def tables(rule: TextRule) -> Tables:
    """Work out the rule's move for every state and kind of character."""
    table, expansions = _build_atoms(rule)
    moves = np.zeros((len(State), KINDS, 4), np.uint64)
    for state in State:
        for kind in Kind:
            factor, value, after = _move(rule, state, kind)
            moves[state, kind] = factor, value, factor == 0, after

    points, kinds = table[:128] & POINT_MASK, table[:128] >> KIND_SHIFT
    is_deferred = np.tile(kinds == CONTEXTUAL, (len(State), 1))
    is_deferred[:, ord("(")] &= [state is State.AFTER_APOSTROPHE for state in State]
    kinds[kinds == CONTEXTUAL] = Kind.PUNCTUATION
    ascii_moves = np.full((len(State), 256, 4), DEFERRED, np.uint64)
    ascii_moves[:, :128] = moves[:, kinds]
    values = [0, points, 0, ord("0"), ord(" "), points.astype(np.int64) + FRACTION_OFFSET]
    ascii_moves[:, :128, 1] = np.choose(ascii_moves[:, :128, 1].astype(int), values)
    ascii_moves[:, :128, 2][is_deferred] = DEFERRED
    flags = rule.unit == "char", rule.has_empty_tokens
    return Tables(table, expansions, moves.ravel(), ascii_moves.ravel(), *flags)


def _build_atoms(rule: TextRule) -> tuple[np.ndarray, np.ndarray]:
    """Return `atoms`, with the kinds that `rule` overrides."""
    table, expansions = atoms(fold=not rule.keep_case)
    kinds: dict[str, int] = {"_": Kind.LETTER} if rule.identifiers else {}
    if rule.has_operators:
        kinds |= dict.fromkeys(operators.UNCONDITIONAL, Kind.SYMBOL)
        kinds |= dict.fromkeys(operators.CONTEXTUAL_CHARACTERS, CONTEXTUAL)
        kinds |= {".": Kind.PERIOD} | dict.fromkeys(map(chr, APOSTROPHES), Kind.APOSTROPHE)
    if kinds:
        table = table.copy()
    for char, kind in kinds.items():
        table[ord(char)] = kind << KIND_SHIFT | ord(operators.ALIASES.get(char, char))
    if rule.has_empty_tokens:  # every character beyond ASCII is one separator
        table[128:] = Kind.SPACE << KIND_SHIFT
    return table, expansions
