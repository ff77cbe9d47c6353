"""Two texts, with the words that differ marked."""

import re
from difflib import SequenceMatcher
from itertools import groupby

# A word of a spaced script, or any one other character, with the white space that follows it.
PIECE = re.compile(r"(?:[^\W\u0e00-\u109f\u1780-\u17ff\u3040-\u9fff]+|\S|^)\s*")
RUN = 3  # pieces that must agree in a row; single letters of a small alphabet agree by chance

Spans = list[tuple[str, bool]]


def marked(left: str, right: str) -> tuple[Spans, Spans]:
    """Each text in spans, and whether each span differs. Case and spacing do not count.

    >>> marked("one two three four", "One two  three five")[1]
    [('One two  three ', False), ('five', True)]
    """
    sides = PIECE.findall(left), PIECE.findall(right)
    blocks = SequenceMatcher(None, _runs(sides[0]), _runs(sides[1])).get_matching_blocks()[:-1]
    spans: tuple[Spans, Spans] = [], []
    for side, pieces in enumerate(sides):
        same = {block[side] + i for block in blocks for i in range(block.size + RUN - 1)}
        for agrees, run in groupby(range(len(pieces)), same.__contains__):
            spans[side].append(("".join(pieces[i] for i in run), not agrees))
    return spans


def _runs(pieces: list[str]) -> list[tuple[str, ...]]:
    keys = [piece.strip().casefold() for piece in pieces]
    return [tuple(keys[start : start + RUN]) for start in range(len(keys))]
