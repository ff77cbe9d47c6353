"""Whether a punctuation character is an operator or a sign, decided from its neighbors.

docs/text-rule.md specifies the cases. They are part of text rule 2, and so of the index format.
"""

from typing import Any

from minespark.hashing.neighbors import (
    BACKWARD,
    CLOSING,
    CLOSING_BRACKETS,
    FORWARD,
    LOWER_A,
    LOWER_Z,
    NUMBER,
    OPENING,
    OPENING_BRACKETS,
    OPERAND,
    OTHER,
    SYMBOL,
    VARIABLE,
    WORD,
    Context,
    Neighbor,
    count_brackets,
    count_primes,
    find_neighbor,
    is_after_digit,
    is_in_long_run,
)
from minespark.jit import kernel

# Always tokens, which need no context.
UNCONDITIONAL = "@‰‱′″‴＊／％＆"
# Tokens, whose value includes the adjacent brackets. Three or more `DECORATIVE` in a row are not.
GROUPING = "+*/^%&|×÷−"
DECORATIVE = tuple(b"*/%&")
# Tokens in some contexts. A parenthesis stands for the primes before it.
AMBIGUOUS = "-!:(#\\·"
# Typographic hyphens and the en dash, and the one character that normalizes to a middle dot.
ALIASES = dict.fromkeys("\u2010\u2011\u2012\u2013\ufe63\uff0d", "-") | {"\u0387": "·"}
CONTEXTUAL_CHARACTERS = *GROUPING, *AMBIGUOUS, *ALIASES

HYPHEN, EXCLAMATION, COLON, SEMICOLON, PERCENT, EQUALS, GREATER, SPACE = b"-!:;%=> "
HASH, LEFT_PARENTHESIS, LEFT_SQUARE, RIGHT_SQUARE, SLASH, ZERO, NINE = b"#([]/09"
MINUS, PRIME = 0x2212, 0x2032
LIST_SEPARATORS, GROUPING_POINTS = tuple(b",:;"), tuple(map(ord, GROUPING))
MAX_FACTORIAL_DIGITS = 3  # "in 1987!" ends a sentence


@kernel
def classify_operator(context: Context, point: Any, start: Any, end: Any) -> Any:
    """Return the token value of the character `point` at `text[start:end]`, or 0 if it is prose."""
    # Shortcuts for the most frequent cases in prose. `_classify_in_context` gives the same values.
    before, after = _get_byte(context, start - 1), _get_byte(context, end)
    if point in (HYPHEN, COLON) and _is_ascii_letter(before):  # "well-known", "said: the"
        next_letter = _get_byte(context, end + 1) if after == SPACE else after
        if _is_ascii_letter(_get_byte(context, start - 2)) and _is_ascii_letter(next_letter):
            return 0
    elif point == SLASH and _is_ascii_alphanumeric(before) and _is_ascii_alphanumeric(after):
        return SLASH
    elif point == HYPHEN and _is_ascii_digit(before) and _is_ascii_digit(after):  # " 1990-1995"
        index = start - 2
        while _is_ascii_digit(_get_byte(context, index)):
            index -= 1
        if _get_byte(context, index) <= SPACE:
            return HYPHEN
    return _classify_in_context(context, point, start, end)


@kernel
def _classify_in_context(context: Context, point: int, start: int, end: int) -> int:
    if point in DECORATIVE and is_in_long_run(context, point, start, end):
        return 0
    if point == LEFT_PARENTHESIS:
        prime_count = count_primes(context, start)
        return PRIME | prime_count << 16 if prime_count else 0

    if point not in GROUPING_POINTS and not _is_operator(context, point, start, end):
        return 0

    # Brackets change what the operator applies to: (a + b) * c is not a + b * c.
    value = HYPHEN if point == MINUS else point
    if point == PERCENT and is_after_digit(context, start):
        return value  # "5% (in May)"
    closing_count = count_brackets(context, start, BACKWARD, CLOSING_BRACKETS)
    opening_count = count_brackets(context, end, FORWARD, OPENING_BRACKETS)
    return value | closing_count << 16 | opening_count << 20


@kernel
def _is_operator(context: Context, point: int, start: int, end: int) -> bool:
    left, right = find_neighbor(context, start, BACKWARD), find_neighbor(context, end, FORWARD)
    if point == HYPHEN:
        return _is_minus(context, left, right)
    if point == EXCLAMATION:
        return _is_negation(left, right) or _is_factorial(context, left, start)
    if point == HASH and left.role == VARIABLE and left.is_adjacent:  # "C#"
        return True
    return _is_infix(left, right) or (point == COLON and _is_code_colon(left, right))


@kernel
def _get_byte(context: Context, index: int) -> Any:
    return context.text[index] if 0 <= index < context.length else 0


@kernel
def _is_ascii_digit(byte: int) -> bool:
    return ZERO <= byte <= NINE


@kernel
def _is_ascii_alphanumeric(byte: int) -> bool:
    return _is_ascii_digit(byte) or _is_ascii_letter(byte)


@kernel
def _is_ascii_letter(byte: int) -> bool:
    return LOWER_A <= byte | 0x20 <= LOWER_Z


@kernel
def _is_minus(context: Context, left: Neighbor, right: Neighbor) -> bool:
    """Whether a hyphen subtracts or negates, rather than joins words or serves as a dash."""
    if _is_adjacent_to(left, HYPHEN):
        return _is_double_minus(find_neighbor(context, left.far_offset, BACKWARD), right)
    if _is_adjacent_to(right, HYPHEN):
        return _is_double_minus(left, find_neighbor(context, right.far_offset, FORWARD))
    if _is_adjacent_to(right, EQUALS) or _is_adjacent_to(right, GREATER):
        return True
    if left.role == WORD and left.is_adjacent:  # "well-known", "COVID-19"
        return False
    if right.role & OPERAND and left.role == OTHER:  # a sign, unless it is a list's bullet
        return right.is_adjacent
    if right.role == NUMBER:
        return True
    if right.role & (VARIABLE | OPENING) and left.role & ~(WORD | OTHER):
        return True
    if right.role == SYMBOL and left.role & (OPERAND | CLOSING):
        return True
    if right.point == HYPHEN:  # "count - -1"
        return left.role == WORD
    is_prefix = right.is_adjacent and right.role & (VARIABLE | WORD | OPENING | SYMBOL) != 0
    return is_prefix and _allows_prefix(left)


@kernel
def _is_double_minus(left: Neighbor, right: Neighbor) -> bool:
    """Whether "--" between these neighbors is a decrement or two minus signs, and not a dash."""
    if _is_adjacent_to(left, HYPHEN) or _is_adjacent_to(right, HYPHEN):
        return False
    if left.is_adjacent and left.role & (OPERAND | WORD | CLOSING):
        if right.role == CLOSING or right.point == SEMICOLON:
            return True
        if right.is_adjacent:
            return left.role != WORD and right.role & OPERAND != 0
        return left.role == VARIABLE
    if right.is_adjacent and right.role == WORD:
        return left.role & (OPENING | SYMBOL) != 0 or left.point == SEMICOLON
    if right.role == NUMBER:  # "the bulk --6.7 million" has a dash
        return right.is_adjacent and left.role & ~(WORD | OTHER) != 0
    return right.is_adjacent and right.role == VARIABLE


@kernel
def _is_negation(left: Neighbor, right: Neighbor) -> bool:
    if _is_adjacent_to(right, EQUALS):
        return True
    is_prefix = right.is_adjacent and right.role & (OPERAND | WORD | OPENING | SYMBOL) != 0
    return is_prefix and _allows_prefix(left)


@kernel
def _is_factorial(context: Context, left: Neighbor, start: int) -> bool:
    if not left.is_adjacent:
        return False
    if left.role == CLOSING:
        start = left.far_offset
        left = find_neighbor(context, start, BACKWARD)
    if left.role == NUMBER:
        return left.is_adjacent and start - left.far_offset <= MAX_FACTORIAL_DIGITS
    return left.is_adjacent and left.role == VARIABLE


@kernel
def _is_infix(left: Neighbor, right: Neighbor) -> bool:
    """Whether the character lies between operands, with white space on both sides or neither."""
    has_operands = left.role & OPERAND != 0 and right.role & OPERAND != 0
    return has_operands and left.is_adjacent == right.is_adjacent


@kernel
def _is_code_colon(left: Neighbor, right: Neighbor) -> bool:
    """Whether a colon is part of ":=" or of a slice with an omitted bound."""
    is_slice = left.point == LEFT_SQUARE or right.point == RIGHT_SQUARE
    return is_slice or _is_adjacent_to(right, EQUALS)


@kernel
def _allows_prefix(left: Neighbor) -> bool:
    """Whether an expression can begin after `left`."""
    is_delimiter = left.role & (OPENING | SYMBOL) != 0 or left.point in LIST_SEPARATORS
    return is_delimiter or not left.is_adjacent


@kernel
def _is_adjacent_to(neighbor: Neighbor, point: int) -> bool:
    return neighbor.is_adjacent and neighbor.point == point
