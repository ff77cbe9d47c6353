"""Spellings of an id that look the same are one id, in every format."""

import unicodedata

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from minespark import LinkOptions
from minespark.graph.inputs import edge_columns
from minespark.ml import ALS
from minespark.runtime.dictionaries import ById
from minespark.runtime.ids import find_ids, normalize_ids
from minespark.runtime.lists import basket_values
from tests.tables import read_rows

SPELLINGS = ["Zoë B", " Zoë B ", "Zoe\u0308 B", "Zoë\xa0B", "Zoë B\xa0", "\u3000Zoë\u202fB"]


@given(st.lists(st.text("ae \t\xa0\u2003é\u0301\u0323\u1112\u1161\u212b東", max_size=5)))
def test_normal_form_matches_the_standard_library(ids):
    expected = [unicodedata.normalize("NFC", text).replace("\xa0", " ").strip() for text in ids]
    assert normalize_ids(pa.array(["é", *ids])[1:]).to_pylist() == expected


def test_every_character_that_normalization_changes_is_noticed():
    for character in map(chr, [*range(128, 0xD800), *range(0xE000, 0x10000)]):
        decomposed = unicodedata.normalize("NFD", character)
        if character.isspace():
            assert normalize_ids(pa.array(["a" + character])).to_pylist() == ["a"]
        elif decomposed != character or unicodedata.combining(character):
            for text in (character, decomposed, f"é{character}"):
                expected = unicodedata.normalize("NFC", text)
                assert normalize_ids(pa.array([text])).to_pylist() == [expected]


@pytest.mark.parametrize("extension", ["csv", "jsonl", "parquet"])
def test_every_format_gives_normalized_ids(tmp_path, extension):
    frame, path = pd.DataFrame({"src": SPELLINGS, "dst": " Ann"}), tmp_path / f"a.{extension}"
    if extension == "jsonl":
        frame.to_json(path, orient="records", lines=True)
    else:
        getattr(frame, f"to_{extension}")(path, index=False)
    options = LinkOptions()
    assert read_rows(path, options, edge_columns(options)) == [("Zoë B", "Ann")] * len(SPELLINGS)


def test_basket_items_are_normalized():
    baskets, errors = basket_values(pa.array([SPELLINGS]), True)
    assert (baskets.to_pylist(), errors) == ([["Zoë B"] * len(SPELLINGS)], {})


def test_stored_ids_are_found_in_any_spelling_and_exact_matches_win():
    stored = pa.array([" Ann", "Ann", "Zoe\u0308\xa0B"])
    assert find_ids(pa.array(["Zoë B", "Ann", "Bo"]), stored).to_pylist() == [2, 1, None]
    assert len(set(ById("id", 1000).route(pa.table({"id": SPELLINGS})))) == 1


def test_estimator_predicts_once_for_every_spelling(spark):
    rows = [(user, "tea", 4.0) for user in SPELLINGS] + [("Ann", "tea", 1.0), ("Ann", "jam", 2.0)]
    ratings = spark.createDataFrame(rows, "user string, item string, rating double")
    model = ALS(rank=1, maxIter=1, coldStartStrategy="drop").fit(ratings)
    predicted = model.transform(ratings).collect()
    assert sorted(row[:3] for row in predicted) == sorted(rows)
    assert len({row.prediction for row in predicted if row.user != "Ann"}) == 1


def test_stored_rules_apply_to_items_that_they_hold_unnormalized(minespark, saved):
    baskets = saved(items=[["Zoë B", "tea"]] * 2)
    rules = minespark("itemsets", baskets, "--min-count=1", "--min-confidence=1").folder
    for path in (rules / "rules").glob("*.parquet"):
        table = pq.read_table(path)
        rows = [
            row | {"antecedent": [item.replace("ë ", "e\u0308\xa0") for item in row["antecedent"]]}
            for row in table.to_pylist()
            if row["consequent"] == ["tea"]
        ]
        pq.write_table(pa.Table.from_pylist(rows, table.schema), path)
    result = minespark("apply-rules", saved(items=[["Zoe\u0308\xa0B"]]), "--rules", rules)
    assert result.table("predictions")["prediction"].to_pylist() == [["tea"]]
