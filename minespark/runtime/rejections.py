"""The limit on `--on-error skip`: a file whose rows are nearly all malformed was misread."""

from collections import Counter
from collections.abc import Iterable

from minespark.runtime.formats.reader import DataFile

MAX_REJECTED_PERCENT = 90
SKIP_HINT = " To set bad rows aside, pass --on-error skip."


def exceeds_rejection_limit(rejected_count: int, row_count: int) -> bool:
    return rejected_count > 0 and 100 * rejected_count >= MAX_REJECTED_PERCENT * row_count


def find_misread_file(
    split_counts: Iterable[tuple[DataFile, int, int]],
) -> tuple[DataFile, int, int] | None:
    """Return the first file over the limit, with its row count and rejected count.

    `split_counts` has the same three values for each split. A text file is a single row, so all
    text files count as one file, for which the first rejected one is returned.
    """
    row_counts, rejected_counts = Counter[DataFile | None](), Counter[DataFile | None]()
    first_files: dict[DataFile | None, DataFile] = {}
    for file, row_count, rejected_count in split_counts:
        group = None if file.format == "text" else file
        row_counts[group] += row_count
        if rejected_count:
            rejected_counts[group] += rejected_count
            first_files.setdefault(group, file)
    for group, file in first_files.items():
        if exceeds_rejection_limit(rejected_counts[group], row_counts[group]):
            return file, row_counts[group], rejected_counts[group]
    return None


def format_misread_error(
    file: DataFile, row_count: int, rejected_count: int, first_error: str
) -> str:
    rows = "text files" if file.format == "text" else "rows of this file"
    return (
        f"{first_error} {rejected_count:,} of the {row_count:,} {rows} are malformed, and "
        f"{MAX_REJECTED_PERCENT}% or more cannot be skipped. Correct the options or the file, or "
        "leave it out with --exclude."
    )
