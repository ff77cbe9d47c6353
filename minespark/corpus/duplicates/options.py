"""What a user can ask of dedup, and the recipe that follows from it."""

import math
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from minespark.corpus.options import MOST_WORDS, KeepOptions
from minespark.errors import MinesparkError
from minespark.hashing.rule import RULE_VERSION, TextRule
from minespark.runtime.options import declare_option, require
from minespark.similarity.banding import MAX_VALUES, Banding, balanced, for_recall

# The promise is 0.5%. The rest is room for permutations that are not perfectly min-wise.
MISS = 0.004
# Verifying a candidate costs less than the extra values that would sharpen the S-curve. Without
# verification the curve is all there is, so it gets more.
VERIFIED_VALUES, UNVERIFIED_VALUES = 100, 128
MAX_BUCKET_SIZE = 32  # a larger bucket is crowded, and exact filters supply its candidates
UNLIMITED_BUCKET_SIZE = 2**31 - 1
MOST_DISTANCE, SPARE_BLOCKS = 6, 3  # SimHash's tables have keys of three blocks of bits
LOWEST_THRESHOLD = 0.05

PRESETS = {
    "fineweb": (
        TextRule(5, "word", zero_numbers=True, strip_accents=True, version=1),
        Banding(14, 8),
    ),
    "slimpajama": (TextRule(13, "char", version=1), Banding(9, 13)),
    "the-stack": (
        TextRule(5, "word", identifiers=True, keep_case=True, keep_empty=True, version=2),
        Banding(25, 10),
    ),
    "refinedweb": (TextRule(5, "word", strip_accents=True, version=1), Banding(450, 20)),
}


class Recipe(NamedTuple):
    """Everything that a task needs to sign and compare documents."""

    rule: TextRule
    banding: Banding
    threshold: float
    verified: bool
    max_bucket_size: int
    seed: int
    distance: int | None = None  # in bits, for SimHash. Its `banding` then only counts its tables.
    settled: int = 0  # documents numbered below this are an index's, whose text is their shingles

    @property
    def miss(self) -> float:
        return self.banding.miss(self.threshold) if self.distance is None else 0.0


@dataclass(frozen=True, kw_only=True)
class DedupOptions(KeepOptions):
    locations = ("against", "save_index")

    threshold: float = declare_option("threshold", 0.8)
    """The Jaccard similarity of shingles at which a document is a duplicate."""
    method: Literal["minhash", "simhash"] = declare_option("method", "minhash")
    """With simhash, a duplicate's 64-bit fingerprint is within --distance bits of a kept one's."""
    distance: int = declare_option("distance", 3)
    """For simhash, in place of the threshold."""
    ngram: int | None = declare_option("ngram", None)
    """Words or characters in a shingle; 5 by default."""
    unit: Literal["word", "char"] | None = declare_option("unit", None)
    """What shingles are made of; words by default."""
    text_rule: int | None = declare_option("text_rule", None)
    """The text rule's version: 2 counts operators and signs, and 1 ignores all punctuation. By
    default that of the index, or of the preset, or else 2."""
    bands: int | None = declare_option("bands", None)
    """Bands of the MinHash signature. By default they follow from the threshold."""
    rows: int | None = declare_option("rows", None)
    """Values in each band. By default they follow from the threshold."""
    linkage: Literal["verified", "components"] | None = declare_option("linkage", None)
    """Remove only verified duplicates of kept documents (the default), or all but one of each
    component of unverified candidates."""
    preset: Literal["fineweb", "slimpajama", "the-stack", "refinedweb"] | None = declare_option(
        "preset", None
    )
    """A published recipe, with components linkage. Other options override its parts."""
    samples: bool = declare_option("samples", True)
    """Show excerpts of a few documents in the report, and store them in run.json."""
    exhaustive: bool = declare_option("exhaustive", False)
    """Treat no bucket as crowded. This finds no more pairs, and can be quadratic."""
    against: tuple[str, ...] = declare_option("against", ())
    """Also remove duplicates of the documents in this index. Repeat it for several."""
    save_index: str | None = declare_option("save_index", None)
    """Add the kept documents to the index in this folder, or start one there."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require(
            LOWEST_THRESHOLD <= self.threshold <= 1,
            f"threshold must be from {LOWEST_THRESHOLD} to 1, not {self.threshold}.",
        )
        for name, most in (("ngram", MOST_WORDS), ("bands", MAX_VALUES), ("rows", MAX_VALUES)):
            self._whole(name, 1, most)
        self._whole("text_rule", 1, RULE_VERSION)
        require(0 <= self.distance <= MOST_DISTANCE, f"distance must be from 0 to {MOST_DISTANCE}.")
        banded = self.bands, self.rows, self.preset, self.linkage == "components"
        unused = any(banded) or self.threshold != DedupOptions.threshold
        require(
            self.method == "minhash" or not unused,
            "simhash takes a distance, and no threshold, bands, rows, preset or linkage.",
        )
        recipe = self.recipe()
        require(
            recipe.banding.values <= MAX_VALUES, f"bands times rows must be at most {MAX_VALUES}."
        )
        require(recipe.verified or not self.exhaustive, "exhaustive needs verified linkage.")
        indexed = self.against or self.save_index
        require(recipe.verified or not indexed, "An index needs verified linkage.")

    def recipe(self) -> Recipe:
        rule, preset = PRESETS[self.preset] if self.preset else (TextRule(), None)
        rule = replace(rule, ngram=self.ngram or rule.ngram, unit=self.unit or rule.unit)
        rule = replace(rule, version=self.text_rule or rule.version)
        if self.method == "simhash":
            tables = Banding(math.comb(self.distance + SPARE_BLOCKS, self.distance), 1)
            return Recipe(
                rule,
                tables,
                1 - self.distance / 64,
                True,
                UNLIMITED_BUCKET_SIZE,
                self.seed,
                self.distance,
            )
        verified = self.linkage == "verified" or not (self.linkage or preset)
        bands, rows = self.bands, self.rows
        if preset and not verified:
            bands, rows = bands or preset.bands, rows or preset.rows
        if bands and rows:
            banding = Banding(bands, rows)
        elif not verified:
            banding = balanced(self.threshold, UNVERIFIED_VALUES, bands, rows)
        elif chosen := for_recall(self.threshold, MISS, VERIFIED_VALUES, bands, rows):
            banding = chosen
        else:
            raise MinesparkError(
                "No banding like that finds 99.5% of the pairs at the threshold. "
                "To use one anyway, give both bands and rows."
            )
        max_bucket_size = UNLIMITED_BUCKET_SIZE if self.exhaustive else MAX_BUCKET_SIZE
        return Recipe(rule, banding, self.threshold, verified, max_bucket_size, self.seed)
