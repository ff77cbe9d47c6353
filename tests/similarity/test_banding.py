import pytest
from datasketch import MinHashLSH

from minespark import Banding, DedupOptions
from minespark.similarity.banding import balanced


def test_twenty_bands_of_five_have_the_textbook_values():
    banding = Banding(20, 5)
    assert round(banding.threshold, 3) == 0.549
    assert round(banding.miss(0.8), 5) == 0.00036
    assert round(banding.admit(0.3), 3) == 0.047


@pytest.mark.parametrize("percent", range(5, 101, 5))
def test_the_default_misses_under_half_a_percent_at_any_threshold(percent):
    banding = DedupOptions(threshold=percent / 100).recipe().banding
    assert (1 - (percent / 100) ** banding.rows) ** banding.bands < 0.005


def test_a_given_half_of_the_banding_is_completed():
    assert DedupOptions(rows=8).recipe().banding == Banding(31, 8)
    assert DedupOptions(bands=20).recipe().banding == Banding(20, 6)


@pytest.mark.parametrize("threshold", [0.5, 0.7, 0.8, 0.9])
def test_unverified_banding_is_the_one_datasketch_chooses(threshold):
    peer = MinHashLSH(threshold, num_perm=128)
    assert balanced(threshold, 128) == Banding(peer.b, peer.r)


@pytest.mark.parametrize(
    ("preset", "unit", "ngram", "bands", "rows"),
    [
        ("fineweb", "word", 5, 14, 8),
        ("slimpajama", "char", 13, 9, 13),
        ("the-stack", "word", 5, 25, 10),
        ("refinedweb", "word", 5, 450, 20),
    ],
)
def test_presets_have_their_published_parameters(preset, unit, ngram, bands, rows):
    recipe = DedupOptions(preset=preset).recipe()
    assert (recipe.rule.unit, recipe.rule.ngram, recipe.verified) == (unit, ngram, False)
    assert recipe.banding == Banding(bands, rows)
