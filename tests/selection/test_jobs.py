import math
import random

import numpy as np
import pytest

import minespark as package
from minespark.runtime.arrays import matrix_column
from minespark.selection.matching import plan
from tests.corpora import SHARED, lines, needs_shared, write
from tests.reference import plain_greedy


def ids(outcome):
    return outcome.table("selected")["id"].to_pylist()


def baskets(count=400):
    rng = random.Random(1)
    return [rng.sample(range(300), rng.randint(1, 20)) for _ in range(count)]


def test_weighted_coverage_is_greedy_and_states_its_bound(minespark, saved):
    sets, weights = baskets(), {item: 3 * (item % 2) for item in range(50)}

    def value(chosen):
        return sum(weights.get(item, 1) for item in set().union(*(sets[at] for at in chosen)))

    table = saved("Weight;Item\n" + "".join(f"{w};{item}\n" for item, w in weights.items()), "csv")
    path, expected = saved(items=sets), plain_greedy(value, len(sets), 8)
    outcome = minespark("select", path, "-k", 8, "--weights", table)
    rows = outcome.table("selected").to_pydict()
    assert (rows["id"], rows["rank"]) == (expected, list(range(1, 9)))
    assert rows["gain"] == np.diff([value(expected[:n]) for n in range(9)]).tolist()

    parts = minespark("select", path, "-k", 8, "--weights", table, "--task-bytes", 1024)
    assert len(parts.record["metrics"]["parts"]) > 1
    assert value(ids(parts)) >= 0.95 * value(expected)
    for result in (outcome, parts):
        chosen, metrics = ids(result), result.record["metrics"]
        rest = sorted(value([*chosen, at]) - value(chosen) for at in range(len(sets)))
        assert (metrics["value"], metrics["upper_bound"]) == (
            value(chosen),
            value(chosen) + sum(rest[-8:]),
        )


def test_ngrams_are_covered_within_a_budget(minespark, tmp_path):
    rows = [
        ("long", "a b c d e f g", 10),
        ("x", "A b, c d", 3),
        ("y", "e f g", 1),
        ("z", "a b", 0.5),
    ]
    path = write(
        tmp_path / "a.jsonl",
        lines(dict(zip(["id", "text", "Cost"], row, strict=True)) for row in rows),
    )
    assert ids(minespark("select", path, "--budget", 4.5)) == ["x", "y"]
    everything = minespark("select", path, "-k", 3)
    assert ids(everything) == ["long"]
    assert "No other row" in everything.out


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_facility_location_in_parts_represents_every_cluster(minespark, saved, metric):
    rng = np.random.default_rng(2)
    points = (5 * np.eye(8)[np.arange(900) % 6] + rng.normal(size=(900, 8))).astype("f4")
    options = (
        saved(features=matrix_column(points)),
        "--objective",
        "facility",
        "-k",
        6,
        "--metric",
        metric,
    )
    whole, parts = minespark("select", *options), minespark("select", *options, "--parts", 5)
    points = (
        points / np.linalg.norm(points, axis=1, keepdims=True) / 2**0.5
        if metric == "cosine"
        else points
    )
    for outcome in (whole, parts):
        costs = np.square(points[:, None] - points[ids(outcome)]).sum(axis=2)
        assert outcome.record["metrics"]["mean_cost"] == pytest.approx(
            costs.min(axis=1).mean(), rel=1e-5
        )
        assert {at % 6 for at in ids(outcome)} == set(range(6))
    assert parts.record["metrics"]["upper_bound"] >= whole.record["metrics"]["value"]


def test_few_vectors_that_fill_many_tasks_are_picked_from_in_parts(minespark, saved):
    points = (9 * np.eye(8)[np.arange(600) % 4] + np.random.default_rng(3).random((600, 8))).astype(
        "f4"
    )
    options = "--objective", "facility", "-k", 4, "--task-bytes", 4096
    outcome = minespark("select", saved(features=matrix_column(points)), *options)
    assert outcome.record["metrics"]["parts"]
    assert {at % 4 for at in ids(outcome)} == set(range(4))


def test_the_command_takes_stochastic_greedy_and_a_function_by_name(minespark, saved):
    sets = baskets()
    outcome = minespark("select", saved(items=sets), "-k", 8, "--method", "stochastic")
    assert outcome.record["metrics"]["value"] == len(
        set().union(*(sets[at] for at in ids(outcome)))
    )
    assert len(ids(outcome)) == 8
    assert ids(minespark("select", saved(x=[5, 6, 7]), "-k", 2, "--objective", "builtins:len")) == [
        0,
        1,
    ]


@needs_shared
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("baskets/retail.dat.gz", ["-k", 100]),
        ("vectors/sift_5k.tsv.gz", ["-k", 50, "--objective", "facility", "--columns", "1-128"]),
        *(
            (f"baskets/{n}", ["-k", k])
            for n, k in [("T10I4D100K.dat.gz", 20), ("groceries.csv", 10), ("chess.dat.gz", 3)]
        ),
        *(
            (f"vectors/{n}.data.gz", ["-k", 50, "--objective", "facility"])
            for n in ("a3", "s1", "statlog", "spambase")
        ),
    ],
)
def test_distributed_greedy_is_within_two_percent_on_real_data(minespark, name, options):
    lazy, parts = (
        minespark("select", SHARED / "data" / name, *options, *more).record["metrics"]
        for more in ([], ["--parts", 8])
    )
    assert parts["value"] >= 0.98 * lazy["value"]
    assert parts.get("mean_cost", 0) <= 1.02 * lazy.get("mean_cost", 0)


def test_influence_prefers_distinct_audiences_and_measures_them(minespark, saved):
    stars = {"big": range(60), "twin": range(50), "other": range(60, 90)}
    path = saved(
        "from,to,p\n" + "".join(f"{hub},{fan},0.8\n" for hub in stars for fan in stars[hub]), "csv"
    )
    options = path, "--objective", "influence", "-k", 2
    outcome = minespark("select", *options, "--probability-column", "p")
    assert ids(outcome) == ["big", "other"]
    assert outcome.table("selected")["gain"].to_pylist() == pytest.approx([49, 25], rel=0.08)
    costs = "--budget", 3, "--costs", saved("id,cost\nbig,4\ntwin,2\nother,1\n", "csv")
    assert ids(minespark("select", *options, "--probability", 0.8, *costs)) == ["twin", "other"]


def test_undirected_influence_also_runs_against_the_edges(minespark, saved):
    path = saved("from,to\n" + "".join(f"fan{n},star\n" for n in range(20)), "csv")
    options = "select", path, "--objective", "influence", "-k", 1, "--probability", 0.5
    assert ids(minespark(*options)) != ["star"]
    outcome = minespark(*options, "--undirected")
    assert ids(outcome) == ["star"]
    assert outcome.table("selected")["gain"].to_pylist() == pytest.approx([11], rel=0.08)


def test_a_texts_ngrams_take_their_weights(minespark, saved):
    path = saved("text\none two three four\nRed fox\n", "csv")
    assert ids(minespark("select", path, "-k", 1)) == [0]
    weights = saved("item,weight\nred fox,5\n", "csv")
    outcome = minespark("select", path, "-k", 1, "--weights", weights)
    assert (ids(outcome), outcome.record["metrics"]["value"]) == ([1], 5)


def test_a_users_function_runs_on_dataframes_in_any_partitions(spark):
    rows = [(at, f"topic{at % 5}", 1.0 + at * 7 % 11) for at in range(60)]

    def variety(chosen):
        topics = {row["topic"] for row in chosen}
        return sum(
            math.sqrt(sum(r["score"] for r in chosen if r["topic"] == t)) for t in sorted(topics)
        )

    records = [dict(zip(["id", "topic", "score"], row, strict=True)) for row in rows]
    expected = plain_greedy(lambda chosen: variety([records[at] for at in chosen]), 60, 5)
    frame = spark.createDataFrame(rows, ["id", "topic", "score"]).repartition(3)
    with package.select(frame, objective=variety, k=5, parts=2) as result:
        assert sorted(row.id for row in result.selected.collect()) == sorted(expected)


def test_the_textbook_auction(minespark, saved):
    log = saved("x\n" * 4 + "cheap y\n" * 4 + "z\n")
    bids, budgets = saved("Bidder,Keyword\nA,x\nB,x\nB,cheap y\n", "csv"), saved("B 4\nA 4\n")
    outcome = minespark(
        "allocate", log, "--bids", bids, "--budgets", budgets, "--assignments", "--seeds", 9
    )
    rows = outcome.table("revenue").to_pylist()
    assert {row["policy"]: row["revenue"] for row in rows if not row["seed"]} == {
        "greedy": 4,
        "balance": 6,
        "msvv": 6,
    }
    assert {row["revenue"] for row in rows if row["seed"]} == {4, 8}
    assert {(row["optimum"], row["optimum_is_exact"]) for row in rows} == {(8, True)}
    won = [
        (r["row"], r["advertiser"])
        for r in outcome.table("assignments").to_pylist()
        if r["policy"] == "balance"
    ]
    assert won == list(enumerate("BABABB"))
    assert outcome.counts["without_bids"] == 1
    assert "balance: 6 (75.0%)" in outcome.out
    odd = saved("advertiser,query,offer\nA,x,2\n", "csv")
    assert (
        "--bid-column"
        in minespark("allocate", log, "--bids", odd, "--budgets", budgets, code=2).err
    )


def test_markets_are_replayed_apart_and_in_time_order(spark, saved, monkeypatch):
    monkeypatch.setattr(plan, "GROUP_QUERIES", 300)
    rng = random.Random(3)
    bids = {
        who: {query: rng.randint(1, 9) / 10 for query in rng.sample(range(12), 5)} for who in "ABCD"
    }
    budgets = {
        market: {who: rng.randint(5, 40) for who in bids} for market in ("de", "fr", "uk", "us")
    }
    log = [(time, rng.choice(list(budgets)), rng.randrange(13)) for time in range(900)]
    tables = {
        "bids": saved(
            "".join(f"{who},{q},{bid}\n" for who in bids for q, bid in bids[who].items()), "csv"
        ),
        "budgets": saved(
            "market,advertiser,budget\n"
            + "".join(f"{m},{who},{b}\n" for m in budgets for who, b in budgets[m].items()),
            "csv",
        ),
    }
    frame = spark.createDataFrame(log, ["at", "market", "query"]).repartition(3)
    with package.allocate(
        frame, **tables, time_column="at", policy="msvv,greedy", task_bytes=4096
    ) as result:
        rows = result.revenue.collect()
        assert all(row.spent <= row.budget for row in result.table("spend").collect())
    assert len(rows) == 8
    for row in rows:
        policy = {"msvv": package.MSVV, "greedy": package.Greedy}[row.policy](
            bids, budgets[row.market]
        )
        policy.match([query for _, market, query in log if market == row.market])
        assert (row.revenue, row.optimum) == pytest.approx((policy.revenue, policy.optimum()))
