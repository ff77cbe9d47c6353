"""A stored model answers for ids that it holds in a form that is not normalized."""

import shutil
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

import minespark

STORED_MODEL = Path(__file__).parents[1] / "stored/release-0.1.0/recommenders/als"


def respell(text):
    return f" {text}\xa0e\u0301"


def test_model_with_unnormalized_ids_gives_the_answers_of_the_original(spark, tmp_path):
    shutil.copytree(STORED_MODEL, directory := tmp_path / "model")
    for path in directory.rglob("*.parquet"):
        table = pq.read_table(path)
        if "id" in table.column_names:
            ids = pa.array(map(respell, table["id"].to_pylist()), table["id"].type)
            pq.write_table(table.set_column(table.column_names.index("id"), "id", ids), path)

    def collect_answers(model_directory, spell):
        with minespark.load_recommender(model_directory, spark=spark) as model:
            pairs = [(spell("u1"), spell("i2")), (spell("u7"), spell("i11"))]
            predictions = model.predict(pairs).select("prediction", "fallback")
            recommended = model.recommend(3, users=[spell("u1")]).select("score", "fallback")
            similar = model.similar_items([spell("i2")], 3).select("score", "fallback")
            return [sorted(frame.collect()) for frame in (predictions, recommended, similar)]

    expected = collect_answers(STORED_MODEL, str)
    assert not any(row.fallback for rows in expected for row in rows)
    assert collect_answers(directory, respell) == expected
