import random
import string

import pandas as pd
import pytest
from sklearn.metrics import pair_confusion_matrix

import minespark as api

FIELDS = ["given", "family", "street", "town", "born"]


def people(count, copies, seed=0):
    """Common names and towns, with typing errors, gaps and swapped names in the copies."""
    rng = random.Random(seed)
    pools = [
        ["".join(rng.choices(string.ascii_lowercase, k=7)) for _ in range(n)]
        for n in (60, 300, 2000, 15)
    ]
    rows = []
    for person in range(count):
        own = [
            *map(rng.choice, pools),
            f"19{rng.randint(30, 99)}-{rng.randint(1, 12):02}-{rng.randint(1, 28):02}",
        ]
        for _ in range(rng.choice(copies)):
            row, at = own.copy(), rng.randrange(5)
            row[at] = rng.choice([None, row[at].upper(), row[at][:3] + "x" + row[at][4:]])
            row[:2] = row[1::-1] if rng.random() < 0.05 else row[:2]
            rows.append([person, *row])
    return (
        pd.DataFrame(rows, columns=["person", *FIELDS])
        .sample(frac=1, random_state=0)
        .reset_index(drop=True)
    )


def f1(truth, found):
    (_, wrong), (missed, right) = pair_confusion_matrix(truth, found)
    return 2 * right / (2 * right + wrong + missed)


def test_records_within_a_table_get_their_persons_entity(minespark, saved):
    rows = people(1200, [1, 1, 2, 4])
    rows = pd.concat(
        [rows, *[rows[:1]] * 60, pd.DataFrame({"person": [-1, -2]})], ignore_index=True
    )
    source = saved(rows.to_csv(index=False, sep=";"), "csv")
    outcome = minespark("resolve", source, "--fields", ",".join(FIELDS), "--task-bytes", 400_000)
    entities = outcome.table("entities").sort_by("id")["entity"].to_pylist()
    assert f1(rows.person, entities) > 0.985
    assert len(set(entities[-62:])) == 3
    assert outcome.counts["entities"] == len(set(entities))
    weights = outcome.record["metrics"]["weights"]
    assert weights["street"]["equal"] > weights["town"]["equal"] > 0 > weights["town"]["different"]
    assert 'id="weights"' in (outcome.folder / "report.html").read_text()


def test_records_across_tables_keep_their_own_ids(context):
    rows = people(500, [2])
    left, right = (rows.drop_duplicates("person", keep=end) for end in ("first", "last"))
    right = right.assign(id=right.person.map("{:04}".format)).rename(columns=str.upper)
    with api.resolve(left.rename(columns={"person": "id"}), right.drop(columns="PERSON")) as result:
        found, pairs = result.entities.toPandas(), result.pairs.toPandas()
    assert f1(found.id.astype(int), found.entity) > 0.98
    assert set(found.id[found.table == "right"]) == set(right.ID)
    assert (pairs.left_table < pairs.right_table).mean() > 0.98
    assert pairs.score.min() >= 0.9


@pytest.mark.parametrize("count", [1, 5, 1500])
def test_where_nobody_repeats_nobody_is_linked(minespark, saved, count):
    outcome = minespark("resolve", saved(people(count, [1])[FIELDS].to_csv(index=False), "csv"))
    assert outcome.counts["entities"] == count


def test_a_handful_of_records_is_enough(minespark, saved):
    text = "rec_id,name,town_id,born\n007,Ann Smith,Leeds,1980-01-02\n"
    text += "2,Bo Li,York,1991-05-06\n3,ann smyth,LEEDS,1980-01-02\n"
    rows = minespark("resolve", saved(text, "csv")).table("entities").to_pylist()
    assert {row["id"]: row["entity"] for row in rows} == {"007": 0, "2": 1, "3": 0}
