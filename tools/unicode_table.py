"""Write minespark/hashing/unicode.npz from this interpreter's Unicode database.

The table is shipped so that tokens do not depend on the Python version. Its Unicode version is
part of the text rule: rebuilding it with another one needs a new `RULE_VERSION`.
"""

import sys
import unicodedata
from pathlib import Path

import numpy as np
import regex

from minespark.hashing.characters import UNICODE_VERSION, Kind

SCRIPTS_WITHOUT_SPACES = """
    Han Hiragana Katakana Bopomofo Yi Tangut Nushu Khitan_Small_Script Thai Lao Khmer Myanmar
    Tai_Le New_Tai_Lue Tai_Tham Tai_Viet Ahom Javanese Balinese Buginese
""".split()  # noqa: SIM905
UNSPACED = regex.compile(
    "[" + "".join(rf"\p{{Script={name}}}" for name in SCRIPTS_WITHOUT_SPACES) + "ーｰ〆〱-〵]"
)
HANGUL_VOWEL_OR_FINAL = regex.compile("[\u1160-\u11ff\ud7b0-\ud7fb]")
ZERO_WIDTH_SPACE = "\u200b"


def kind_of(char: str) -> Kind:
    category = unicodedata.category(char)
    if category[0] == "Z" or category == "Cc" or char == ZERO_WIDTH_SPACE:
        return Kind.SPACE
    if category == "Cf":
        return Kind.INVISIBLE
    if category[0] == "P":
        return Kind.PUNCTUATION
    if unicodedata.combining(char):
        return Kind.ACCENT
    if category[0] == "M" or HANGUL_VOWEL_OR_FINAL.match(char):
        return Kind.SIGN
    if category == "Nd":
        return Kind.DIGIT
    if category[0] in "LN":
        return Kind.UNSPACED if UNSPACED.match(char) else Kind.LETTER
    return Kind.SYMBOL  # with unassigned code points, most of which become emoji or ideographs


def folded(char: str) -> str:
    """The key of Unicode's canonical caseless match (section 3.13 of the standard)."""
    return unicodedata.normalize("NFD", unicodedata.normalize("NFD", char).casefold())


def main() -> None:
    if unicodedata.unidata_version != UNICODE_VERSION:
        sys.exit(f"Run this on a Python with Unicode {UNICODE_VERSION}.")
    chars = [chr(point) for point in range(sys.maxunicode + 1)]
    kinds = np.array([kind_of(char) for char in chars], np.uint8)
    run_starts = np.flatnonzero(np.diff(kinds, prepend=255))
    folds = {char: fold for char in chars if (fold := folded(char)) != char}
    np.savez_compressed(
        Path(__file__).parents[1] / "minespark/hashing/unicode.npz",
        run_kinds=kinds[run_starts],
        run_lengths=np.diff(run_starts, append=len(kinds)).astype(np.int32),
        fold_from=np.array([ord(char) for char in folds], np.uint32),
        fold_lengths=np.array([len(fold) for fold in folds.values()], np.uint8),
        fold_to=np.array([ord(char) for char in "".join(folds.values())], np.uint32),
    )


if __name__ == "__main__":
    main()
