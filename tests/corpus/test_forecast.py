import json

import numpy as np
import pytest

import minespark
from benchmarks.corpora import corpus
from minespark.cli.app import main
from minespark.corpus.duplicates.extrapolation import extrapolate
from tests.corpora import SHARED, needs_shared, write

LAWS = {
    "pairs": lambda rng: rng.choice([1, 2], 300_000, p=[0.8, 0.2]),
    "geometric": lambda rng: rng.geometric(0.7, 300_000),
    "heavy tail": lambda rng: np.minimum(rng.zipf(2.5, 300_000), 50_000),
    "fives": lambda rng: rng.choice([1, 5], 300_000, p=[0.9, 0.1]),
}


@pytest.mark.parametrize("law", LAWS)
def test_a_tenth_tells_how_many_documents_have_a_partner(law):
    rng = np.random.default_rng(0)
    sizes = LAWS[law](rng)
    seen = rng.binomial(sizes, 0.1)
    lone, firsts = map(np.median, extrapolate(seen[seen > 0], 0.1, rng))
    assert 1 - lone == pytest.approx(1 - (sizes == 1).sum() / sizes.sum(), rel=0.2)
    assert firsts == pytest.approx(len(sizes) / sizes.sum(), rel=0.1)


def test_a_sample_too_small_to_hold_a_pair_does_not_claim_that_there_are_none():
    lone, _ = extrapolate(np.ones(1000, int), 1e-4, np.random.default_rng(0))
    assert np.percentile(lone, 5) < 0.1
    assert np.percentile(lone, 95) > 0.8


@pytest.fixture(scope="module")
def generated(tmp_path_factory):
    return corpus(tmp_path_factory.mktemp("corpus"), "english", 120 * 10**6, "jsonl")


@pytest.mark.parametrize("options", [{}, {"preset": "fineweb", "keep": "longest"}], ids=str)
def test_the_shuffle_is_predicted_from_a_sample(context, generated, options):
    forecast = minespark.plan_dedup(generated, sample="30MB", **options)
    with minespark.dedup(generated, **options) as result:
        assert forecast.sampled_fraction < 0.5
        assert forecast.documents == pytest.approx(result.counts["input"], rel=0.05)
        assert forecast.shuffle_bytes == pytest.approx(result.cost.shuffle_bytes, rel=0.2)


@needs_shared
@pytest.mark.parametrize("name", ["reuters21578", "articles_2500", "wikispeedia_articles", "udhr"])
def test_the_shuffle_is_predicted_on_real_corpora(dedup, name):
    path = SHARED / f"data/text/{name}.jsonl.gz"
    measured = dedup(path).record["cost"]["shuffle_bytes"]
    assert minespark.plan_dedup(path).shuffle_bytes == pytest.approx(measured, rel=0.2)


def test_the_command_scales_a_plan_and_names_mistakes(generated, tmp_path, capsys):
    def plan(*options):
        assert main(["plan", "dedup", str(generated), "--json", "--sample", "9MB", *options]) == 0
        return json.loads(capsys.readouterr().out)

    own, large = plan(), plan("--total", "1TB", "--cores", "100", "--bands", "20", "--rows", "5")
    assert large["documents"] == pytest.approx(own["documents"] * 1e12 / own["input_bytes"], 1e-3)
    assert large["s_curve"]["0.3"] == pytest.approx(0.047, abs=0.001)
    assert main(["plan", "dedup", str(generated), "--total", "lots"]) == 2
    assert main(["plan", "dedup", str(write(tmp_path / "a.jsonl", b""))]) == 2
    assert main(["plan", "dedup", str(write(tmp_path / "b.jsonl", b'{"text": ""}'))]) == 0
