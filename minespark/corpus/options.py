"""Options of every job that cleans a corpus."""

import re
from dataclasses import dataclass

from minespark.runtime.options import JobOptions, declare_option, require

MOST_WORDS = 1000  # in an n-gram


@dataclass(frozen=True, kw_only=True)
class CorpusOptions(JobOptions):
    text_column: tuple[str, ...] = declare_option("text_column", ())
    """The column to compare; "text" by default. Several are joined by line breaks."""
    id_column: str | None = declare_option("id_column", None)
    """The column that names documents; "id" if there is one, else the row's number."""
    mark_only: bool = declare_option("mark_only", False)
    """Write the tables of what would go, without OUT/kept."""
    max_removed: float | None = declare_option("max_removed", None)
    """Fail, writing nothing, if more than this fraction of the documents would be removed."""
    samples: bool = declare_option("samples", True)
    """Show excerpts of a few documents in the report, and store them in run.json."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require(0 <= (self.max_removed or 0) <= 1, "max_removed must be a fraction from 0 to 1.")

    def _cuts_one_column(self) -> None:
        require(len(self.text_column) < 2, "Passages are cut from one text column at a time.")


@dataclass(frozen=True, kw_only=True)
class KeepOptions(CorpusOptions):
    """For jobs that keep one of several copies."""

    keep: str = declare_option("keep", "first")
    """Which duplicate stays: first, last, longest, max:COLUMN or min:COLUMN."""
    group_by: tuple[str, ...] = declare_option("group_by", ())
    """Compare only documents that agree on these columns."""
    prefer_evaluation: bool = declare_option("prefer_evaluation", True)
    """Keep the copy in a test or validation split, as named by its path, before applying --keep."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require(
            re.fullmatch(r"first|last|longest|(max|min):.+", self.keep),
            f"keep must be first, last, longest, max:COLUMN or min:COLUMN, not {self.keep!r}.",
        )
