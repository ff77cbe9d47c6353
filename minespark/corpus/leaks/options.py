"""The options of decontaminate."""

from dataclasses import dataclass
from typing import Literal

from minespark.corpus.options import MOST_WORDS, CorpusOptions
from minespark.runtime.options import declare_option


@dataclass(frozen=True, kw_only=True)
class DecontaminateOptions(CorpusOptions):
    locations = ("against",)

    against: tuple[str, ...] = declare_option("against", ())
    """The test items: a file, folder, glob or URI. Repeat it for several."""
    against_column: tuple[str, ...] = declare_option("against_column", ())
    """Their column; by default text, question, prompt or problem. Repeat it for several."""
    against_id_column: str | None = declare_option("against_id_column", None)
    """The column that names test items; "id" if there is one, else the row's number."""
    against_encoding: str = declare_option("against_encoding", "utf-8")
    """The encoding of their files."""
    ngram: int = declare_option("ngram", 13)
    """A document that shares this many words in a row with a test item is contaminated."""
    min_words: int = declare_option("min_words", 3)
    """A test item shorter than an n-gram is searched for whole, if it has this many words."""
    ignore_common: bool = declare_option("ignore_common", True)
    """Do not count text that many test items share, or a short item that is a common phrase."""
    action: Literal["remove", "cut"] = declare_option("action", "remove")
    """Remove a contaminated document, or cut only the passages that it shares."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._whole("ngram", 1, MOST_WORDS)
        self._whole("min_words", 1, MOST_WORDS)
        if self.action == "cut":
            self._cuts_one_column()
