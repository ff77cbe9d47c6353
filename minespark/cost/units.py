"""Quantities as a person reads them."""

import re

from minespark.errors import MinesparkError

UNKNOWN = "-"
PREFIXES = " kMGTP"


def parse_size(text: str | int) -> int:
    """
    >>> parse_size("1.5 TB"), parse_size("2MiB"), parse_size(100)
    (1500000000000, 2097152, 100)
    """
    found = re.fullmatch(r"(\d+\.?\d*) ?([KMGTP]?)(I?)B?", str(text).strip().upper())
    if not found or not float(found[1]):
        raise MinesparkError(f"{text!r} is not a size, such as 500MB or 100TB.")
    power = PREFIXES.upper().index(found[2] or " ")
    return max(1, round(float(found[1]) * (1024 if found[3] else 1000) ** power))


def size(nbytes: float | None) -> str:
    """
    >>> size(999), size(999_950), size(1_520_000_000)
    ('999 B', '1.0 MB', '1.5 GB')
    """
    if nbytes is None:
        return UNKNOWN
    power = next((p for p in range(5) if round(nbytes / 1000**p, 1) < 1000), 5)
    return f"{nbytes / 1000**power:.1f} {PREFIXES[power]}B" if power else f"{nbytes:.0f} B"


def duration(seconds: float) -> str:
    """
    >>> duration(42.3), duration(300), duration(9000)
    ('42 s', '5 min', '2.5 h')
    """
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


def count(number: int | None) -> str:
    return UNKNOWN if number is None else f"{number:,}"


def decimal(number: float | None) -> str:
    return UNKNOWN if number is None else f"{number:.2f}"


def estimate_text(value: float | str) -> str:
    """
    >>> estimate_text(1234567), estimate_text(1234567.8), estimate_text(0.123456789)
    ('1,234,567', '1,234,568', '0.123457')
    """
    if isinstance(value, str):  # JSON has no infinity
        return value
    return f"{round(value):,}" if 1e5 <= abs(value) < 1e19 else f"{value:,g}"
