"""The encoding of a text file, where `--encoding` has its default."""

import codecs

SAMPLE_BYTES = 1 << 20
DETECTED_ENCODINGS = ["utf_16", "cp1252"]  # Excel's "Unicode Text", and its CSV in western locales
MAX_MESS_RATIO = 0.5  # tables of numbers exceed the library's default, which suits prose
UTF16_BY_MARK = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}


def detect_encoding(sample: bytes) -> str:
    """Return the encoding of a file that begins with `sample`, or "utf-8" if none fits.

    A reader that is given "utf-8" reports the rows that are not valid in it.
    """
    if _is_utf8(sample):
        return "utf-8"
    from charset_normalizer import from_bytes

    match = from_bytes(sample, threshold=MAX_MESS_RATIO, cp_isolation=DETECTED_ENCODINGS).best()
    return codecs.lookup(match.encoding).name if match else "utf-8"


def _is_utf8(sample: bytes) -> bool:
    """Whether `sample` is UTF-8, even if damaged: detectors rule UTF-8 out at one invalid byte.

    Windows-1252 text almost never forms a valid multibyte character.
    """
    if sample.isascii() or sample.startswith(codecs.BOM_UTF8):
        return True
    if sample[:2] in UTF16_BY_MARK:
        return False
    is_complete = len(sample) != SAMPLE_BYTES  # or else its last character may be cut
    text, byte_count = codecs.utf_8_decode(sample, "ignore", is_complete)
    if len(text.encode()) == byte_count:
        return True
    multibyte_count = len(text) - len(text.encode("ascii", "ignore"))
    lines = sample.splitlines()
    return multibyte_count >= sum(line.decode(errors="ignore").encode() != line for line in lines)
