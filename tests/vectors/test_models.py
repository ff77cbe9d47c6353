"""What every model promises, through each interface."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pyspark.ml import Pipeline, PipelineModel
from pyspark.ml.feature import VectorAssembler
from pyspark.ml.linalg import Vectors
from sklearn.metrics import adjusted_rand_score

import minespark as api
from tests.points import blobs, column, lists

POINTS, LABELS = blobs(400, 4, 3)
NAMES = list("wxyz")
FRAME = pd.DataFrame(POINTS, columns=NAMES)
KINDS = {
    "kmeans": ["-k", 3],
    "bfr": ["-k", 3],
    "cure": ["-k", 3],
    "svd": ["--rank", 2],
    "pca": ["--rank", 2],
    "cur": ["--rank", 1, "--keep-columns", 2],
    "random-projection": ["--dimensions", 3],
}


def outputs(outcome):
    clusters = (outcome.folder / "assignments").exists()
    return (
        column(outcome.table("assignments"), "cluster")
        if clusters
        else column(outcome.table("reduced"), "features")
    )


@pytest.mark.parametrize("kind", KINDS)
def test_a_saved_model_gives_new_rows_what_it_gave_its_own(minespark, saved, tmp_path, kind):
    ids = [f"{row:03}" for row in range(400)]
    fitted = minespark(kind, saved(FRAME.assign(ID=ids).to_csv(index=False), "csv"), *KINDS[kind])
    expected = outputs(fitted)
    assert column(fitted.table(api.load_model(fitted.folder).table), "id").tolist() == ids

    api.load_model(fitted.folder / "model").save(tmp_path / "copy")
    shuffled = saved(FRAME[NAMES[::-1]].assign(other=1).to_csv(index=False) + "1,2,x,4,5\n", "csv")
    applied = minespark("apply", tmp_path / "copy", shuffled, "--on-error", "skip")
    assert outputs(applied) == pytest.approx(expected)
    assert applied.table("rejected")["row"].to_pylist() == [400]
    model = api.load_model(tmp_path / "copy")
    for rows in (POINTS, POINTS.tolist(), FRAME[NAMES[::-1]]):
        assert model.transform(rows) == pytest.approx(expected)
    with pytest.raises(api.MinesparkError, match="have 3 values, and the model takes 4"):
        model.transform(POINTS[:, :3])


STORED = Path(__file__).parent / "stored"


@pytest.mark.parametrize("kind", KINDS)
def test_models_stored_in_format_one_still_give_what_they_gave(kind):
    expected = json.loads((STORED / "outputs.json").read_text())
    found = api.load_model(STORED / kind).transform(expected["rows"])
    assert found == pytest.approx(np.array(expected[kind]))


@pytest.mark.parametrize(
    ("name", "spoil", "message"),
    [
        ("arrays.npz", lambda data: data[:200] + b"x" + data[201:], "is damaged"),
        ("arrays.npz", lambda data: data[:50], "is damaged"),
        ("model.json", lambda data: data.replace(b'"format": 1', b'"format": 2'), "format 2"),
        ("model.json", lambda data: data.replace(b"kmeans", b"als"), "is als, not one of"),
    ],
)
def test_a_model_that_cannot_be_opened_says_why(tmp_path, name, spoil, message):
    folder = shutil.copytree(STORED / "kmeans", tmp_path / "model")
    (folder / name).write_bytes(spoil((folder / name).read_bytes()))
    with pytest.raises(api.MinesparkError, match=message):
        api.load_model(folder)


def test_another_command_or_model_is_not_the_same_run(minespark, saved):
    source = saved(v=lists(POINTS))
    first = minespark("svd", source, "--rank", 2)
    assert (
        "earlier result" in minespark("pca", source, "--rank", 2, code=2, output=first.folder).err
    )
    applied = minespark("apply", first.folder, source)
    assert (
        "earlier result"
        in minespark("apply", STORED / "svd", source, code=2, output=applied.folder).err
    )
    assert (
        "input"
        in minespark("apply", first.folder, source, "--overwrite", code=2, output=first.folder).err
    )


def test_names_stay_text_in_the_report(minespark, saved):
    outcome = minespark("kmeans", saved(**{"x": [1, 2], "<script>": ["a", "b"]}), "-k", 1)
    assert "&lt;script&gt;" in (page := (outcome.folder / "report.html").read_text())
    assert "<script>" not in page


def test_a_dataframe_of_dense_and_sparse_vectors_goes_in_and_comes_out(spark, tmp_path):
    rows = [Vectors.dense(0, 0, 1), Vectors.sparse(3, {2: 2}), Vectors.sparse(3, {0: 9})]
    frame = spark.createDataFrame(
        [(name, row) for name, row in zip("abc", rows, strict=True)], ["name", "v"]
    )
    with api.kmeans(frame, k=2) as result:
        assigned = sorted((row.input, row.cluster) for row in result.assignments.collect())
        assert assigned == [([0, 0, 1], 0), ([0, 0, 2], 0), ([9, 0, 0], 1)]
        result.write(tmp_path / "out")
    model = api.load_model(tmp_path / "out")
    extended = [tuple(row) for row in model.transform(frame).collect()]
    assert extended == [("a", rows[0], 0, 0.5), ("b", rows[1], 0, 0.5), ("c", rows[2], 1, 0)]
    with model.apply(frame, id_column="name") as applied:
        assert {row.id: row.cluster for row in applied.assignments.collect()} == {
            "a": 0,
            "b": 0,
            "c": 1,
        }


def test_an_arrays_bad_row_is_named(context):
    with pytest.raises(api.MinesparkError, match="row 3: column 'features' holds NaN"):
        api.svd([[1, 2], [3, 4], [5, np.nan]])


def test_estimators_fit_save_and_load_in_a_pipeline(spark, tmp_path):
    ml = api.ml
    stages = [
        VectorAssembler(inputCols=NAMES, outputCol="features"),
        ml.PCA(k=2, outputCol="pca"),
        ml.KMeans(featuresCol="pca", weightCol="n").setK(3),
        ml.BFR(k=3, predictionCol="bfr"),
        ml.CURE(k=3, predictionCol="cure"),
        ml.TruncatedSVD(k=3, outputCol="svd"),
        ml.CUR(k=1, keepColumns=2, outputCol="cur"),
        ml.RandomProjection(dimensions=5, outputCol="projected"),
    ]
    frame = spark.createDataFrame(FRAME.assign(n=2, label=LABELS)).coalesce(1)
    fitted = [stages[0], *Pipeline(stages=stages[:3]).fit(frame).stages[1:]]
    fitted += [stage.fit(stages[0].transform(frame)) for stage in stages[3:]]
    PipelineModel(fitted[:3]).save(str(tmp_path / "model"))
    loaded = PipelineModel.load(str(tmp_path / "model"))
    rows = PipelineModel([loaded, *fitted[3:]]).transform(frame).toPandas()
    for name in ("prediction", "bfr", "cure"):
        assert adjusted_rand_score(rows.label, rows[name]) == 1
    assert [len(rows[name][0]) for name in ("pca", "svd", "cur", "projected")] == [2, 3, 2, 5]
    expected = (POINTS - POINTS.mean(axis=0)) @ loaded.stages[1].pc.toArray()
    assert np.array([vector.toArray() for vector in rows.pca]) == pytest.approx(expected)
    assert loaded.stages[2].predict(rows.pca[0]) == rows.prediction[0]
    assert fitted[2].metrics["cost"] == pytest.approx(2 * 2 * 400, rel=0.2)
