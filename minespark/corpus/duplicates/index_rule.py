"""Selecting the text rule that a run's indexes were built with.

An index holds hashes and no text, so it cannot be converted to another version of the rule.
"""

from dataclasses import replace

from minespark.corpus.duplicates.index import CARD, FORMAT
from minespark.corpus.duplicates.options import DedupOptions
from minespark.corpus.options import CorpusOptions
from minespark.corpus.steps import PipelineOptions
from minespark.hashing.rule import RULE_VERSIONS
from minespark.runtime.cards import reading_card
from minespark.runtime.options import require
from minespark.runtime.places import Location, Place


def apply_index_rule(options: CorpusOptions) -> CorpusOptions:
    """Set each dedup step's `text_rule` to that of its existing indexes, unless it is given."""
    if isinstance(options, PipelineOptions):
        return replace(options, steps=tuple(map(apply_index_rule, options.steps)))
    if not isinstance(options, DedupOptions):
        return options
    versions = {
        str(Place.of(location)): version
        for location in filter(None, [*options.against, options.save_index])
        if (version := _read_rule_version(location))
    }
    descriptions = ", ".join(f"{path} has rule {version}" for path, version in versions.items())
    require(
        len(set(versions.values())) <= 1,
        f"The indexes were built with different text rules: {descriptions}. "
        "Run against each in turn, or rebuild them from their documents with one --text-rule.",
    )
    default_version = options.recipe().rule.version
    version = next(iter(versions.values()), default_version)
    # Options that need no change keep their fingerprint once the run has created the index.
    if version == default_version:
        return options
    require(
        options.text_rule is None,
        f"text_rule is {options.text_rule}, but {descriptions}. "
        "Omit --text-rule, or rebuild the index from its documents.",
    )
    return replace(options, text_rule=version)


def _read_rule_version(location: Location) -> int | None:
    """Return None if there is no usable index at `location`, which `Index.open` then reports."""
    path = Place.of(location) / CARD
    if not path.exists():
        return None
    with reading_card(path, "index", FORMAT) as card:
        version = card.get("parameters", {}).get("version")
    return version if version in RULE_VERSIONS else None
