"""The same ids as integers and as strings are counted once, or their combination is refused."""

import json
import operator
import re
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

import minespark as package
from minespark import MinesparkError
from minespark.sketches import HyperLogLog, Sketch, Theta

INTEGERS = list(range(100, 200))
STRINGS = list(map(str, INTEGERS))
NAMES = [f"{number}th user" for number in range(100)]


@pytest.mark.parametrize("sketch_type", [HyperLogLog, Theta])
def test_update_and_merge_refuse_a_second_key_type(sketch_type):
    integers, strings = sketch_type().update(INTEGERS), sketch_type().update([*NAMES, "150"])
    with pytest.raises(MinesparkError, match="integer and string keys"):
        integers.update(STRINGS)
    with pytest.raises(MinesparkError, match="integer and string keys"):
        sketch_type().merge(strings.copy()).merge(integers)
    assert integers.update([100]).estimate().estimate == 100
    assert integers.blank().update(STRINGS).estimate().estimate == 100


@pytest.mark.parametrize("combine", [operator.or_, operator.and_, operator.sub])
def test_theta_set_operations_refuse_a_second_key_type(combine):
    integers = Theta().update(INTEGERS) & Theta().update(INTEGERS)
    with pytest.raises(MinesparkError, match="integer and string keys"):
        combine(integers, Theta().update(STRINGS))


@given(st.lists(st.text("-0129x ", max_size=4), max_size=5))
def test_key_type_is_string_if_any_text_is_an_integer(texts):
    has_integer = any(re.fullmatch(r"0|-?[1-9]\d*", text) for text in texts)
    assert HyperLogLog().update(texts).key_types == ({"string"} if has_integer else set())


def test_strings_that_are_not_integers_merge_with_integers():
    names = HyperLogLog().update([*NAMES, "007", None])
    assert names.merge(HyperLogLog().update(INTEGERS)).estimate().estimate == 201


@pytest.mark.parametrize(("method", "table_format"), [("hll", "parquet"), ("theta", "csv")])
def test_merge_refuses_results_of_both_key_types(minespark, saved, tmp_path, method, table_format):
    days = tmp_path / "days"
    distinct = (
        "sketch",
        "distinct",
        "--column",
        "user",
        "--method",
        method,
        "--format",
        table_format,
    )
    minespark(*distinct, saved("\n".join(["user", *STRINGS]), "csv"), output=days / "1")
    minespark(*distinct, saved(user=STRINGS), output=days / "2")
    merged_directory = minespark("sketch", "merge", days / "1").folder
    for inputs in ([days], [days / "*/result/*"], [merged_directory, days / "2/result"]):
        error = minespark("sketch", "merge", *inputs, code=2).err
        assert f"has integer keys and {days / '2'} has string keys" in error


def test_as_text_hashes_every_numeric_type_as_strings(minespark, saved):
    columns = INTEGERS, [*map(float, INTEGERS), None], [Decimal(f"{n}.00") for n in INTEGERS]
    distinct = "sketch", "distinct", "--column", "user"
    results = [minespark(*distinct, saved(user=values), "--as-text") for values in columns]
    results.append(minespark(*distinct, saved(user=STRINGS)))
    merged = minespark("sketch", "merge", *(result.folder for result in results))
    assert merged.table("result")["sketch"][0].as_py() == HyperLogLog().update(STRINGS).to_bytes()
    assert merged.record["metrics"]["sketches"]["result"]["key_type"] == "string"


def test_result_without_a_recorded_key_type_merges(minespark, saved):
    distinct = "sketch", "distinct", "--column", "user"
    old, new = (minespark(*distinct, saved(user=values)) for values in (STRINGS, STRINGS[:9]))
    manifest = old.record
    del manifest["metrics"]["sketches"]["result"]["key_type"]
    (old.folder / "run.json").write_text(json.dumps(manifest))
    merged = minespark("sketch", "merge", old.folder, new.folder)
    assert merged.table("result")["estimate"].to_pylist() == [100]


def test_sketch_from_a_result_has_its_key_type(context, saved):
    with package.sketch(saved(user=STRINGS), users=HyperLogLog().of("user")) as result:
        strings = result.get("users")
    with pytest.raises(MinesparkError, match="integer and string keys"):
        strings.merge(HyperLogLog().update(INTEGERS))


def test_integer_and_string_groups_and_items_merge(minespark, saved):
    top = "sketch", "top", "--column", "user", "--group-by", "site"
    files = saved(site=[1, 2], user=[7, 8]), saved(site=["1", "2"], user=["7", "8"])
    merged = minespark("sketch", "merge", *(minespark(*top, file).folder for file in files))
    rows = merged.table("result").to_pylist()
    assert [(row["site"], str(row["item"]), row["estimate"]) for row in rows] == [
        ("1", "7", 2),
        ("2", "8", 2),
    ]
    assert Sketch.from_bytes(rows[0]["sketch"]).frequency(7).estimate == 2
