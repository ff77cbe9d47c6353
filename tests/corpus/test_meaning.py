import os

import numpy as np
import pyarrow as pa
import pytest
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import LocalEntryNotFoundError

import minespark as package
from minespark.corpus.meaning.embedding import Encoder
from minespark.runtime.arrays import matrix_column
from tests.corpora import lines, write, write_texts
from tests.reference import greedy_cosine

MODEL = "Xenova/all-MiniLM-L6-v2"


def families(seed, count=1500, width=24):
    """Near and exact copies, a fuzzy crowd and a drifting chain."""
    rng = np.random.default_rng(seed)
    vectors = rng.normal(size=(count // 3, width))[rng.integers(count // 3, size=count)]
    vectors += rng.normal(size=vectors.shape) * rng.choice([0, 0.2, 0.35], (count, 1))
    vectors[::5] = 1 + 0.38 * rng.normal(size=vectors[::5].shape)
    vectors[1:400:5] = np.cumsum(rng.normal(size=(80, width)), axis=0) / 20 + rng.normal(size=width)
    return vectors.astype(np.float32)


def test_all_pairs_give_the_greedy_result_in_any_number_of_cells(minespark, saved):
    vectors = families(1)
    path, expected = saved(embedding=matrix_column(vectors)), greedy_cosine(vectors, 0.9)
    assert minespark("dedup-semantic", path).pairs == expected
    split = minespark("dedup-semantic", path, "--task-bytes", 70_000)
    assert split.pairs == expected
    assert split.record["metrics"]["rounds"] > 1


def test_clusters_miss_little_and_remove_nothing_wrongly(minespark, saved):
    vectors = families(2, 3000)
    outcome = minespark("dedup-semantic", saved(vector=matrix_column(vectors)), "--clusters", 40)
    assert 1 < outcome.record["metrics"]["joined"] < 6
    units = vectors / np.linalg.norm(vectors.astype(float), axis=1, keepdims=True)
    pairs = outcome.pairs
    for row in outcome.removed:
        assert row["duplicate_of"] < row["id"]
        assert row["duplicate_of"] not in pairs
        assert (
            0.9 <= row["similarity"] == pytest.approx(units[row["id"]] @ units[row["duplicate_of"]])
        )
    kept = np.delete(vectors, list(outcome.pairs), axis=0)
    assert len(greedy_cosine(kept, 0.9)) <= 0.01 * len(outcome.pairs)


def test_pruning_takes_the_share_that_is_nearest_to_the_centres(spark):
    rng = np.random.default_rng(3)
    spreads = np.where(np.arange(200) % 4, 1.0, 0.25)
    vectors = np.eye(64)[np.arange(200) // 100] * 8 + spreads[:, None] * rng.normal(size=(200, 64))
    rows = [*enumerate(vectors.tolist()), (200, vectors[1].tolist())]
    frame = spark.createDataFrame(rows, ["id", "embedding"])
    with package.dedup_semantic(frame, threshold=0.999, prune=0.25, clusters=2) as result:
        pruned = [(at, None, None, "prototypical") for at in range(0, 200, 4)]
        assert sorted(result.removed.collect()) == [*pruned, (200, 1, 1, "exact")]


def test_rows_without_an_embedding_stay_and_bad_ones_are_named(minespark, tmp_path):
    vectors = [[1, 0], None, [0, 0], None, [2, 0.1], [3, 0], [1, 0, 0]]
    rows = [{"Embeddings": vector, "lang": at // 5} for at, vector in enumerate(vectors)]
    path = write(tmp_path / "a.jsonl", lines(rows))
    assert "line 7" in minespark("dedup-semantic", path, code=2).err
    outcome = minespark("dedup-semantic", path, "--on-error", "skip", "--group-by", "lang")
    assert (outcome.pairs, outcome.counts["blank"], outcome.counts["rejected"]) == ({4: 0}, 3, 1)
    path = write(tmp_path / "b.jsonl", lines([{"text": "a", "input_ids": [1, 2]}]))
    assert "--model" in minespark("dedup-semantic", path, code=2).err


@pytest.fixture(scope="module")
def encoder():
    """Skips only if the hub is unreachable and has never been cached, and never in CI."""
    try:
        hf_hub_download(MODEL, "tokenizer.json")
    except LocalEntryNotFoundError:
        if os.environ.get("CI"):
            raise
        pytest.skip(f"{MODEL} is not cached, and the Hugging Face hub is unreachable")
    return Encoder.fetch(MODEL)


def test_minilm_gives_the_similarities_that_its_makers_publish(encoder):
    """From the quickstart of sentence-transformers."""
    texts = [
        b"The weather is lovely today.",
        b"It's so sunny outside!",
        b"He drove to the stadium.",
    ]
    vectors = encoder.embed(pa.array(texts))
    units = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    assert (units @ units.T)[np.triu_indices(3, 1)] == pytest.approx(
        [0.6660, 0.1046, 0.1411], abs=2e-4
    )


def test_a_paraphrase_goes_but_not_a_shared_header_or_an_unknown_script(
    encoder, minespark, tmp_path, as_on_a_cluster
):
    header = "Accept all cookies to continue to our website and manage your settings. " * 25
    texts = [
        "How can I learn to play the guitar quickly?",
        "The central bank raised interest rates.",
        "What is the fastest way to learn to play guitar?",
        header + "Volcanoes erupt when magma rises through the crust. " * 60,
        header + "The striker scored twice in the cup final at Wembley. " * 60,
        "ሰላም ለዓለም",
        "ዛሬ ዝናብ",
        None,
    ]
    outcome = minespark(
        "dedup-semantic", write_texts(tmp_path / "a.jsonl", texts), "--model", MODEL
    )
    assert (outcome.pairs, outcome.counts["blank"]) == ({2: 0}, 3)
    assert "fastest way" in outcome.record["report"]["nearest_threshold"][0]["text"]
