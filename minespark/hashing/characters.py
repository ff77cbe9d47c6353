"""What each character is, and what it folds to, in one fixed version of Unicode.

A character is stored as an *atom*: its code point, with its kind in the top byte. A character that
folds to several ("é" to "e" and an accent, "ß" to "ss") holds a position in a list of atoms.
"""

from enum import IntEnum
from functools import cache
from importlib.resources import files

import numpy as np

UNICODE_VERSION = "15.1.0"

MAX_POINT = 0x10FFFF
KIND_SHIFT = 24
POINT_MASK = (1 << KIND_SHIFT) - 1
EXPANDS = 0x80  # in place of a kind; the rest of the top byte is the number of atoms
CONTEXTUAL = 0x7F  # in place of a kind, for a character whose neighbors decide its token


class Kind(IntEnum):
    SPACE = 0  # white space, control characters and the zero-width space
    PUNCTUATION = 1
    LETTER = 2
    DIGIT = 3
    SYMBOL = 4
    UNSPACED = 5  # a letter of a script written without spaces
    ACCENT = 6  # a combining mark that Unicode may reorder
    SIGN = 7  # any other mark, or the vowel or final of a Hangul syllable
    INVISIBLE = 8  # soft hyphen, joiners, direction marks, byte order mark
    # Punctuation that rule 2 tells apart. The Unicode table does not use these.
    PERIOD = 9
    APOSTROPHE = 10


@cache
def atoms(fold: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return the atom of every code point, and the list that expanding atoms point into."""
    with files(__package__).joinpath("unicode.npz").open("rb") as file:
        data = dict(np.load(file))
    table = np.repeat(data["run_kinds"].astype(np.uint32) << KIND_SHIFT, data["run_lengths"])
    table |= np.arange(len(table), dtype=np.uint32)
    expansions = table[data["fold_to"]]
    if fold:
        lengths = data["fold_lengths"].astype(np.uint32)
        starts = np.cumsum(lengths, dtype=np.uint32) - lengths
        pointers = (EXPANDS | lengths) << KIND_SHIFT | starts
        table[data["fold_from"]] = np.where(lengths == 1, expansions[starts], pointers)
    return table, expansions
