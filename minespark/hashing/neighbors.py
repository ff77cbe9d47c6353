"""Reading the characters on either side of a byte offset, for `operators`.

Characters are folded, and any run of white space is skipped, so case, composition and line wrapping
do not change a neighbor. This is part of text rule 2, and so of the index format.
"""

from typing import Any, NamedTuple

import numpy as np

from minespark.hashing.characters import EXPANDS, KIND_SHIFT, MAX_POINT, POINT_MASK, Kind
from minespark.jit import kernel

# numba reads plain integers, and tuples of them, as constants.
_SPACE, _LETTER, _DIGIT = int(Kind.SPACE), int(Kind.LETTER), int(Kind.DIGIT)
_SYMBOL, _UNSPACED, _INVISIBLE = int(Kind.SYMBOL), int(Kind.UNSPACED), int(Kind.INVISIBLE)
_MARKS = int(Kind.ACCENT), int(Kind.SIGN)

PERIOD, LOWER_A, LOWER_I, LOWER_Z = b".aiz"
ALPHA, OMEGA = 0x3B1, 0x3C9
OPENING_BRACKETS, CLOSING_BRACKETS = tuple(b"([{"), tuple(b")]}")
APOSTROPHES = ord("'"), 0x2019
# Have the role of a symbol, though their kind is `CONTEXTUAL`. "%" does not: "5%" is an operand.
OPERATOR_POINTS = tuple(map(ord, "+-*/^&|\\\u00d7\u00f7\u2212"))
MAX_REPEAT_COUNT = 15  # of brackets or primes: 4 bits of a token's value

# A neighbor's role is one bit, so that a set of roles is a mask.
OTHER, NUMBER, VARIABLE, WORD, OPENING, CLOSING, SYMBOL = (1 << bit for bit in range(7))
OPERAND = NUMBER | VARIABLE
BACKWARD, FORWARD = -1, 1


class Context(NamedTuple):
    """Pointers to a text of `length` bytes, and to the arrays of a rule's `Tables`."""

    text: Any
    length: int
    atoms: Any
    expansions: Any


class Neighbor(NamedTuple):
    """The nearest character in one direction that is not white space."""

    role: int
    point: int
    is_adjacent: bool  # no white space intervenes
    far_offset: int  # the byte offset past it; to the left, past all digits of a number


@kernel
def count_brackets(context: Context, offset: int, direction: int, brackets: tuple[int, ...]) -> int:
    count = 0
    kind, point, offset = _read_character(context, offset, direction)
    while point in brackets or (kind == _SPACE and point >= 0):
        count += kind != _SPACE
        kind, point, offset = _read_character(context, offset, direction)
    return min(count, MAX_REPEAT_COUNT)


@kernel
def count_primes(context: Context, offset: int) -> int:
    """Count the apostrophes between a letter and `offset`, as in f''(x)."""
    count = 0
    kind, point, offset = _read_character(context, offset, BACKWARD)
    while point in APOSTROPHES:
        count += 1
        kind, point, offset = _read_character(context, offset, BACKWARD)
    return min(count, MAX_REPEAT_COUNT) if kind == _LETTER else 0


@kernel
def find_neighbor(context: Context, offset: int, direction: int) -> Neighbor:
    """Classify the first character from `offset` in `direction` that is not white space."""
    kind, point, offset = _read_character(context, offset, direction)
    is_adjacent = kind != _SPACE
    while kind == _SPACE and point >= 0:
        kind, point, offset = _read_character(context, offset, direction)

    role = OTHER
    if kind == _DIGIT:
        role = NUMBER
        if direction == BACKWARD:
            is_suffix, offset = _skip_digits(context, offset)
            role = WORD if is_suffix else NUMBER
    elif kind == _LETTER:
        is_letter_name = LOWER_A <= point <= LOWER_Z or ALPHA <= point <= OMEGA
        if not is_letter_name:
            role = WORD
        elif direction == BACKWARD:
            role = WORD if _skip_digits(context, offset)[0] else VARIABLE
        else:
            is_pronoun_or_article = not is_adjacent and point in (LOWER_A, LOWER_I)
            role = WORD if _is_word_continued(context, offset, is_pronoun_or_article) else VARIABLE
    elif point in OPENING_BRACKETS:
        role = OPENING
    elif point in CLOSING_BRACKETS:
        role = CLOSING
    elif kind == _SYMBOL or point in OPERATOR_POINTS:
        role = SYMBOL
    elif point == PERIOD and direction == FORWARD:
        role = NUMBER if _read_character(context, offset, FORWARD)[0] == _DIGIT else OTHER
    return Neighbor(role, point, is_adjacent, offset)


@kernel
def _skip_digits(context: Context, offset: int) -> tuple[bool, int]:
    """Move left over digits. Return whether a word precedes them, and their start offset."""
    kind, point, next_offset = _read_character(context, offset, BACKWARD)
    while kind == _DIGIT:
        offset = next_offset
        kind, point, next_offset = _read_character(context, offset, BACKWARD)
    if point in APOSTROPHES:  # the "t" of "don't" is not a variable
        kind = _read_character(context, next_offset, BACKWARD)[0]
    return kind == _LETTER, offset


@kernel
def _is_word_continued(context: Context, offset: int, skip_spaces: bool) -> bool:
    kind, point, offset = _read_character(context, offset, FORWARD)
    while skip_spaces and kind == _SPACE and point >= 0:
        kind, point, offset = _read_character(context, offset, FORWARD)
    return kind in (_LETTER, _DIGIT)


@kernel
def _read_character(context: Context, offset: int, direction: int) -> tuple[Any, Any, int]:
    """Return the kind and folded code point of the next visible character, and the offset past it.

    Either end of the text reads as white space with the code point -1. Any bytes are safe to pass.
    """
    index = offset - 1 if direction == BACKWARD else offset
    if 0 <= index < context.length and context.text[index] < 0x80:  # small enough to be inlined
        atom = np.int64(context.atoms[context.text[index]])
        kind, point = atom >> KIND_SHIFT, atom & POINT_MASK
        return kind, point, offset + direction
    return _decode_character(context, offset, direction)


@kernel
def _decode_character(context: Context, offset: int, direction: int) -> tuple[Any, Any, int]:
    text, length, has_marks = context.text, context.length, False
    while 0 < offset <= length if direction == BACKWARD else offset < length:
        start = offset - 1 if direction == BACKWARD else offset
        end, point = start + 1, np.int64(text[start])
        if point >= 0x80:
            while direction == BACKWARD and start > max(0, end - 4) and text[start] < 0xC0:
                start -= 1
            while direction == FORWARD and end < min(length, start + 4) and text[end] >> 6 == 2:
                end += 1
            point = np.int64(text[start]) & 0x7F >> end - start
            for index in range(start + 1, end):
                point = point << 6 | np.int64(text[index]) & 0x3F
        offset = start if direction == BACKWARD else end

        atom = np.int64(context.atoms[min(point, MAX_POINT)])
        kind, point = atom >> KIND_SHIFT, atom & POINT_MASK
        if kind >= EXPANDS:  # read the first atom of its decomposition
            atom, has_marks = np.int64(context.expansions[point]), True
            kind, point = atom >> KIND_SHIFT, atom & POINT_MASK
        if kind in _MARKS:
            has_marks = True
            if direction == BACKWARD:
                continue  # to their base character
        elif kind == _INVISIBLE:
            continue
        if has_marks and kind not in (_SYMBOL, _UNSPACED):
            return _LETTER, 0, offset  # never a variable
        return kind, point, offset
    return (_LETTER, 0, offset) if has_marks else (_SPACE, -1, offset)


@kernel
def is_after_digit(context: Context, offset: int) -> bool:
    return _read_character(context, offset, BACKWARD)[0] == _DIGIT


@kernel
def is_in_long_run(context: Context, point: int, start: int, end: int) -> bool:
    """Whether the character `point` at `text[start:end]` is one of three or more in a row."""
    _, before, start = _read_character(context, start, BACKWARD)
    _, after, end = _read_character(context, end, FORWARD)
    if before == point:
        return bool(after == point or _read_character(context, start, BACKWARD)[1] == point)
    return bool(after == point and _read_character(context, end, FORWARD)[1] == point)
