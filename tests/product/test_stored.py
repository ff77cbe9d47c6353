"""What users stored must always open. Add fixtures for a new format, and never change these.

`tests/stored` has an example of every format. These cases check the loaded objects' guarantees.
"""

import json
import zipfile
from pathlib import Path

import numpy as np
import pytest

import minespark as package
from minespark.sketches import LearnedBloomFilter, Sketch
from tests.sketches.test_laws import KINDS, score, stream

RECOMMENDERS = "als", "sgd", "bpr", "item-knn", "user-knn", "content", "two-tower"


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    with zipfile.ZipFile(Path(__file__).with_name("format-1.zip")) as archive:
        archive.extractall(folder := tmp_path_factory.mktemp("stored"))
    return folder


@pytest.mark.parametrize("name", KINDS)
def test_a_sketch_takes_the_rest_of_its_stream_and_keeps_its_bounds(stored, name):
    sketch, values = Sketch.from_bytes((stored / f"sketches/{name}").read_bytes()), stream(1)
    sketch = sketch.using(score, "parity") if isinstance(sketch, LearnedBloomFilter) else sketch
    sketch.merge(sketch.blank().update(values[8000:]))
    assert np.mean(KINDS[name].judge(sketch, values)) >= 0.9


@pytest.mark.parametrize("kind", RECOMMENDERS)
def test_a_recommender_recommends_what_it_did(minespark, stored, kind):
    found = minespark("recommend", stored / kind, "--top", 3).table("recommendations")
    expected = json.loads((stored / kind / "scores.json").read_text())
    scores = {f"{row['user']} {row['rank']}": row["score"] for row in found.to_pylist()}
    assert scores == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("method", ["exact", "hnsw", "ivfpq", "rabitq"])
def test_an_index_finds_its_own_vectors(stored, method):
    ids, distances = package.load_index(stored / method).search(np.load(stored / "first.npy"), k=1)
    assert (ids.ravel().tolist(), distances.max()) == (list(range(20)), 0)
