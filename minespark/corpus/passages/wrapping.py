"""Line structure of UTF-8 text: white space at a line's ends, and hard-wrapped sentences.

A line is *wrapped* if it stops inside a sentence because the next word would not have fitted.
The evidence is a lowercase last line that ends the sentence. It also gives the document's wrap
width, by which the other wrapped lines are recognized, such as those before a proper noun.
"""

from functools import cache

import numpy as np

from minespark.jit import kernel

SPACE, PERIOD, COLON, SLASH = b" .:/"
MIN_WIDTH, MAX_WIDTH = 30, 200  # of a wrapped line, in columns
# Without other evidence, a capitalized ending must be this short and follow a typical width.
MAX_ENDING_WIDTH, MIN_TYPICAL_WIDTH, MAX_TYPICAL_WIDTH = 16, 50, 100
WIDTH_TOLERANCE = 8  # some formatters balance lines, and do not fill each one
FIRST_WIDE_LEAD_BYTE = 0xE3  # from U+3000, a character takes two columns and may start a line
OTHER, LOWERCASE, TERMINATOR, CLOSER = range(4)


@cache
def _build_character_classes() -> np.ndarray:
    """Classify the Basic Multilingual Plane. Letters of caseless scripts count as lowercase."""
    characters = map(chr, range(0x10000))
    classes = np.array([c.isalpha() and not c.isupper() for c in characters], np.uint8)
    classes[list(map(ord, ".!?:…。．！？：؟۔।॥։።"))] = TERMINATOR
    classes[list(map(ord, "\"')]*_”“’»«）」』"))] = CLOSER
    return classes


@kernel
def _decode_character(data: np.ndarray, index: int, end: int) -> int:
    """Return the code point at `index`, or U+FFFD if it is not in the Basic Multilingual Plane."""
    lead = np.int64(data[index])
    if lead < 0x80:
        return int(lead)
    if 0xC0 <= lead < 0xE0 and index + 1 < end:
        return int((lead & 0x1F) << 6 | data[index + 1] & 0x3F)
    if 0xE0 <= lead < 0xF0 and index + 2 < end:
        return int((lead & 0x0F) << 12 | (data[index + 1] & 0x3F) << 6 | data[index + 2] & 0x3F)
    return 0xFFFD


@kernel
def _find_last_character(data: np.ndarray, start: int, end: int) -> int:
    index = end - 1
    while index > start and data[index] & 0xC0 == 0x80:
        index -= 1
    return index


@kernel
def _is_white_space(code_point: int) -> bool:
    """Unicode's White_Space property, and the ASCII control characters."""
    if code_point < 0x80:
        return code_point <= SPACE
    if 0x2000 <= code_point <= 0x200A:
        return True
    return code_point in (0x85, 0xA0, 0x1680, 0x2028, 0x2029, 0x202F, 0x205F, 0x3000)


@kernel
def trim_white_space(data: np.ndarray, start: int, end: int) -> tuple[int, int]:
    while start < end:
        code_point = _decode_character(data, start, end)
        if not _is_white_space(code_point):
            break
        start += 1 + (code_point >= 0x80) + (code_point >= 0x800)
    while start < end:
        index = _find_last_character(data, start, end)
        if not _is_white_space(_decode_character(data, index, end)):
            break
        end = index
    return start, end


@kernel
def _is_sentence_end(data: np.ndarray, start: int, end: int, classes: np.ndarray) -> bool:
    while start < end:
        index = _find_last_character(data, start, end)
        character_class = classes[_decode_character(data, index, end)]
        if character_class != CLOSER:
            return bool(character_class == TERMINATOR)
        end = index
    return False


@kernel
def _has_final_abbreviation(data: np.ndarray, start: int, end: int) -> bool:
    """Whether the line ends in one letter and a period, as `U.S.` and `e.g.` do."""
    if end - start < 3 or data[end - 1] != PERIOD or data[end - 2] <= ord("9"):
        return False
    return bool(data[end - 3] == PERIOD or data[end - 3] == SPACE)


@kernel
def _has_final_url(data: np.ndarray, start: int, end: int) -> bool:
    """Whether the last word has `:/`. Such a line ends without a period."""
    index = end - 1
    while index > start and data[index] > SPACE:
        if data[index] == SLASH and data[index - 1] == COLON:
            return True
        index -= 1
    return False


@kernel
def _measure_width(data: np.ndarray, start: int, end: int) -> int:
    if end - start > 3 * MAX_WIDTH:
        return MAX_WIDTH + 1
    width = np.int64(0)
    for index in range(np.uint64(start), np.uint64(end)):
        byte = data[index]
        width += np.int64(byte & 0xC0 != 0x80) + np.int64(byte >= FIRST_WIDE_LEAD_BYTE)
    return int(width)


@kernel
def _measure_first_word(data: np.ndarray, start: int, end: int) -> int:
    index = start + 1
    while index < end and SPACE < data[index] < FIRST_WIDE_LEAD_BYTE:
        index += 1
    return _measure_width(data, start, index)


def mark_wrapped_lines(
    data: np.ndarray,
    offsets: np.ndarray,
    line_offsets: np.ndarray,
    trimmed: np.ndarray,
    bounds: np.ndarray,
    is_wrapped: np.ndarray,
) -> None:
    """Set `is_wrapped` for each non-blank line that continues on the next one.

    Document `i` has the lines from `line_offsets[i]` to `line_offsets[i + 1]`. `trimmed` has each
    line's start and end in `data`, and `bounds` its untrimmed start and end in its document.
    """
    classes = _build_character_classes()
    _mark_corpus(data, offsets, line_offsets, trimmed, bounds, classes, is_wrapped)


@kernel
def _mark_corpus(
    data: np.ndarray,
    offsets: np.ndarray,
    line_offsets: np.ndarray,
    trimmed: np.ndarray,
    bounds: np.ndarray,
    classes: np.ndarray,
    is_wrapped: np.ndarray,
) -> None:
    # For each line that may be wrapped: its width, and that width with the next word appended.
    widths, extended_widths = np.zeros((2, len(is_wrapped)), np.int32)
    votes = np.zeros(MAX_WIDTH + 1, np.int32)  # for each wrap width
    for doc in range(len(offsets) - 1):
        first, last, has_votes = line_offsets[doc], line_offsets[doc + 1] - 1, False
        for line in range(last - 1, first - 1, -1):
            start, end = trimmed[2 * line], trimmed[2 * line + 1]
            next_start, next_end = trimmed[2 * line + 2], trimmed[2 * line + 3]
            margin, next_margin = (
                offsets[doc] + bounds[2 * line],
                offsets[doc] + bounds[2 * line + 2],
            )
            if end - margin < MIN_WIDTH or bounds[2 * line + 1] != bounds[2 * line + 2]:
                continue
            if _is_sentence_end(data, start, end, classes) and not _has_final_abbreviation(
                data, start, end
            ):
                continue
            width = _measure_width(data, margin, end)
            if not MIN_WIDTH <= width <= MAX_WIDTH:
                continue
            next_width = widths[line + 1] or _measure_width(data, next_margin, next_end)
            extended_width = width + 1 + _measure_first_word(data, next_start, next_end)
            if next_width >= extended_width + WIDTH_TOLERANCE:
                continue
            widths[line], extended_widths[line] = width, extended_width
            is_ending = _is_sentence_end(data, next_start, next_end, classes)
            if classes[_decode_character(data, next_start, next_end)] == LOWERCASE:
                is_wrapped[line] = is_ending or is_wrapped[line + 1]
                if is_wrapped[line]:
                    for candidate in range(width, min(extended_width, len(votes))):
                        votes[candidate] += 1
                    has_votes = True
            elif is_ending and MIN_TYPICAL_WIDTH <= width <= MAX_TYPICAL_WIDTH:
                is_wrapped[line] = _measure_width(data, next_start, next_end) <= MAX_ENDING_WIDTH
        if not has_votes:
            continue
        wrap_width = votes.argmax()
        votes[:] = 0
        for line in range(last - 1, first - 1, -1):
            if is_wrapped[line] or not 0 < widths[line] <= wrap_width + WIDTH_TOLERANCE:
                continue
            next_start, next_end = trimmed[2 * line + 2], trimmed[2 * line + 3]
            if classes[_decode_character(data, next_start, next_end)] == LOWERCASE:
                is_wrapped[line] = extended_widths[line] > wrap_width - WIDTH_TOLERANCE
            elif is_wrapped[line + 1] or _is_sentence_end(data, next_start, next_end, classes):
                has_url = _has_final_url(data, trimmed[2 * line], trimmed[2 * line + 1])
                is_wrapped[line] = extended_widths[line] >= wrap_width - 1 and not has_url
