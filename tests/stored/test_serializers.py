"""Today's writers produce the keys and the order that a release stored under the same format."""

import json
import shutil
from dataclasses import dataclass

import numpy as np
import pytest
from pyspark.ml import Pipeline, PipelineModel

import minespark
from minespark import MinesparkError, ml
from minespark.cli.app import main
from minespark.corpus.duplicates.batches import Batch
from minespark.corpus.duplicates.index import parameters_of
from minespark.corpus.duplicates.index_rule import apply_index_rule
from minespark.cost.figures import Cost
from minespark.recommend.least_squares import Problem
from minespark.recommend.model import Card
from minespark.runtime.options import JobOptions, declare_option
from minespark.sketches import CountMin, Sketch, envelope
from tests.stored.queries import DEDUP_OPTIONS, NEIGHBOR_METRICS, RECOMMENDER_NAMES
from tests.stored.test_answers import RELEASE_DIRECTORY


def read_json(*parts):
    return json.loads(RELEASE_DIRECTORY.joinpath(*parts).read_bytes())


def list_names(directory):
    return sorted(path.name for path in (RELEASE_DIRECTORY / directory).iterdir())


@pytest.mark.parametrize("name", sorted(set(list_names("sketches")) - {"kll.bin"}))
def test_sketch_is_rewritten_unchanged(name):
    """KLL is left out: it is rewritten with level 0 sorted."""
    stored = (RELEASE_DIRECTORY / "sketches" / name).read_bytes()
    rewritten = Sketch.from_bytes(stored).to_bytes()
    decode = envelope.unseal if stored.startswith(envelope.MAGIC) else bytes
    assert decode(rewritten) == decode(stored)


def test_sketch_format_does_not_depend_on_class_name_or_parameter_order():
    class Renamed(CountMin):
        pass

    sketch = CountMin().update([1, 2])
    assert Renamed().update([1, 2]).to_bytes() == sketch.to_bytes()
    reordered = CountMin._from_parameters(dict(reversed(sketch.parameters.items())))
    assert Sketch.from_bytes(reordered.to_bytes()).merge(sketch).total == 2


@pytest.mark.parametrize("name", list_names("vectors"))
def test_vector_model_is_rewritten_unchanged(name, tmp_path):
    directory = RELEASE_DIRECTORY / "vectors" / name
    minespark.load_model(directory).save(tmp_path / "out")
    assert read_json(tmp_path, "out/model/model.json") == read_json(directory, "model/model.json")
    with (
        np.load(directory / "model/arrays.npz") as stored,
        np.load(tmp_path / "out/model/arrays.npz") as rewritten,
    ):
        np.testing.assert_equal(dict(rewritten), dict(stored))


@pytest.mark.parametrize("name", RECOMMENDER_NAMES)
def test_recommender_metadata_is_rewritten_unchanged(name):
    stored = read_json("recommenders", name, "model/model.json")
    assert Card.from_json(stored).to_json() | {"rows": stored["rows"]} == stored
    if name.startswith(("als", "sgd")):
        parameters = stored["learned"]["problem"]
        assert Problem.from_json(parameters).to_json() == parameters


@pytest.mark.parametrize("name", DEDUP_OPTIONS)
def test_dedup_index_metadata_is_rewritten_unchanged(name):
    stored = read_json("dedup", name, "index.json")
    options = minespark.DedupOptions(
        against=RELEASE_DIRECTORY / "dedup" / name, **DEDUP_OPTIONS[name]
    )
    assert parameters_of(apply_index_rule(options)) == stored["parameters"]
    assert [Batch.from_json(batch).to_json() for batch in stored["batches"]] == stored["batches"]


@pytest.mark.parametrize("method", NEIGHBOR_METRICS)
def test_neighbor_index_metadata_is_rewritten_unchanged(method):
    stored = read_json("neighbors", method, "index/index.json")
    del stored["format"], stored["shards"]
    assert minespark.load_index(RELEASE_DIRECTORY / "neighbors" / method).card.to_json() == stored


def test_cost_is_rewritten_unchanged():
    stored = read_json("results/pagerank/run.json")["cost"]
    assert Cost.from_json(stored).to_json() == stored


def test_option_is_stored_under_its_key_and_not_its_name():
    @dataclass(frozen=True, kw_only=True)
    class Options(JobOptions):
        new_name: int = declare_option("old_name", 1)

    stored = Options(new_name=2, work_dir="s3://key:secret@bucket").to_json()
    assert stored["old_name"] == Options.from_json(stored).new_name == 2
    assert not {"new_name", "work_dir", "overwrite"} & stored.keys()


def read_stage_metadata(directory):
    stages = [read_json(path) for path in sorted(directory.glob("stages/*/metadata/part-*"))]
    return [(stage["class"], stage["paramMap"], stage["defaultParamMap"]) for stage in stages]


@pytest.mark.parametrize(
    ("name", "pipeline_type"), [("pipeline", Pipeline), ("pipeline-model", PipelineModel)]
)
def test_ml_stages_keep_their_stored_class_when_moved(
    spark, name, pipeline_type, tmp_path, monkeypatch
):
    directory = RELEASE_DIRECTORY / "ml" / name
    pipeline = pipeline_type.load(str(directory))
    for class_name in ml.__all__:
        monkeypatch.setattr(getattr(ml, class_name), "__module__", "minespark.moved")
    pipeline.save(str(tmp_path / "out"))
    expected = read_stage_metadata(directory)
    assert len(expected) >= 4
    assert read_stage_metadata(tmp_path / "out") == expected


class CustomKMeans(ml.KMeans):
    pass


def test_subclass_of_an_ml_stage_is_stored_under_its_own_class(spark, tmp_path):
    CustomKMeans(k=5).save(str(tmp_path / "out"))
    (path,) = tmp_path.glob("out/metadata/part-*")
    assert read_json(path)["class"] == f"{__name__}.CustomKMeans"


def test_manifest_starts_with_tool_and_format(tmp_path):
    minespark.load_model(RELEASE_DIRECTORY / "vectors/pca").save(tmp_path / "out")
    manifest = read_json(tmp_path, "out/run.json")
    assert list(manifest.items())[:2] == [("tool", "minespark"), ("format", 1)]


def copy_with_newer_format(name, tmp_path):
    directory = shutil.copytree(RELEASE_DIRECTORY / "results" / name, tmp_path / name)
    manifest = read_json(directory, "run.json") | {"format": 2}
    (directory / "run.json").write_text(json.dumps(manifest))
    return directory


@pytest.mark.parametrize(
    ("name", "command"),
    [
        ("pagerank", "cost {result}"),
        ("pagerank", "blend {result} --topic art=1 -o {output}"),
        ("itemsets", "apply-rules {baskets} --rules {result} -o {output}"),
        ("sketch-parquet", "sketch merge {result} -o {output}"),
    ],
)
def test_command_refuses_a_newer_manifest(name, command, tmp_path, capsys):
    paths = {
        "result": copy_with_newer_format(name, tmp_path),
        "baskets": RELEASE_DIRECTORY / "inputs/baskets.jsonl",
        "output": tmp_path / "out",
    }
    assert main([word.format(**paths) for word in command.split()]) == 2
    assert "has format 2, and needs a newer minespark" in capsys.readouterr().err


def test_overwrite_keeps_a_result_with_a_newer_manifest(tmp_path):
    directory = copy_with_newer_format("pagerank", tmp_path)
    with pytest.raises(MinesparkError, match="needs a newer minespark"):
        minespark.load_model(RELEASE_DIRECTORY / "vectors/pca").save(directory, overwrite=True)
    assert read_json(directory, "run.json")["format"] == 2
