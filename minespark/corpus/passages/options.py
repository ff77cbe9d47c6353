"""The options of dedup-spans."""

from dataclasses import dataclass
from typing import Literal

from minespark.corpus.options import MOST_WORDS, KeepOptions
from minespark.runtime.options import declare_option


@dataclass(frozen=True, kw_only=True)
class SpanOptions(KeepOptions):
    unit: Literal["word", "line", "paragraph"] = declare_option("unit", "word")
    """Cut any run of words that has occurred before, or whole lines or paragraphs that have."""
    min_words: int | None = declare_option("min_words", None)
    """The shortest repeat that is cut: by default 50 words, or 1 in a line or paragraph."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._whole("min_words", 1, MOST_WORDS)
        self._cuts_one_column()

    @property
    def shortest(self) -> int:
        return self.min_words or (50 if self.unit == "word" else 1)
