import gzip
import math
import random

import pytest

import minespark as library
from minespark import MinesparkError
from tests.baskets import brute_itemsets, brute_rules, dat, found, shop, subsets
from tests.corpora import SHARED, needs_shared

CHUNKED = "--task-bytes", 30_000
ALGORITHMS = "son", "apriori", "pcy", "multistage", "multihash", "toivonen"
SHOP = shop(1)
RARE = [list(range(100, 140))]  # 2**40 itemsets, for a chunk that takes it for frequent
ALONE = [[item] for item in RARE[0]] * 70  # makes its items frequent


@pytest.fixture
def itemsets(minespark, saved):
    def command(baskets, *options, **more):
        path = saved(dat(baskets), "dat") if isinstance(baskets, list) else baskets
        return minespark("itemsets", path, *options, **more)

    return command


def passes(outcome):
    return [each["name"] for each in outcome.record["metrics"]["passes"]]


def pairs_counted(outcome):
    return sum(each["pairs"] for each in outcome.record["metrics"]["passes"])


def test_worked_examples(itemsets):
    book = found(itemsets(["mbr", "mb", "brd", "md", "mbdr", "bd", "mbd", "rd"], "--min-count", 3))
    longer = {"".join(items): count for items, count in book.items() if len(items) > 1}
    assert longer == {"bm": 4, "br": 3, "bd": 4, "dr": 3, "dm": 3}
    assert found(itemsets(["aab", "a"], "--min-count", 1)) == {("a",): 2, ("b",): 1, ("a", "b"): 1}
    assert len(itemsets(["abc"] * 2, "--min-count", 1, "--min-confidence", 1).table("rules")) == 12
    hundred = ["a"] * 7 + ["b"] * 6 + ["c"] * 87
    assert found(itemsets(hundred, "--min-support", 0.07)) == {("a",): 7, ("c",): 87}


@pytest.mark.parametrize("method", ALGORITHMS)
def test_every_algorithm_gives_brute_forces_answer(itemsets, method):
    outcome = itemsets(SHOP, "--min-count", 70, "--method", method, *CHUNKED)
    assert found(outcome) == brute_itemsets(SHOP, 70)
    metrics = outcome.record["metrics"]
    assert metrics["method"] == method
    if method == "son":
        assert passes(outcome) == ["count items", "mine chunks", "count candidates"]
    exhaustive = method in ("apriori", "toivonen")
    assert (pairs_counted(outcome) == metrics["apriori_pairs"]) == exhaustive


def test_toivonen_tries_again_when_the_border_is_frequent(itemsets, monkeypatch):
    monkeypatch.setattr("minespark.frequent.sampled.DEVIATIONS", 0)
    outcome = itemsets(SHOP, "--min-count", 70, "--method", "toivonen", "--sample-size", 750)
    assert found(outcome) == brute_itemsets(SHOP, 70)
    assert passes(outcome).count("count with the border") > 1
    assert outcome.record["metrics"]["method"] == "toivonen"


def test_sorted_input_and_a_tiny_last_file_flood_no_chunk(itemsets, tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/a.dat").write_text(dat(sorted(SHOP + ALONE) + RARE * 50))
    (tmp_path / "in/b.dat").write_text(dat(RARE))
    outcome, expected = (
        itemsets(tmp_path / "in", "--min-count", 70, *CHUNKED),
        brute_itemsets(SHOP, 70),
    )
    assert found(outcome) == expected | {(item,): 121 for item in RARE[0]}
    assert outcome.record["metrics"]["passes"][-1]["candidates"] < 2 * len(expected)
    assert passes(outcome)[-1] == "count candidates"


@pytest.mark.parametrize(("baskets", "least"), [(SHOP + ALONE + RARE * 69, 70), (SHOP, 9)])
def test_levels_take_over_where_chunks_are_too_small_to_judge(itemsets, baskets, least):
    outcome = itemsets(baskets, "--min-count", least, *CHUNKED)
    shopped = {
        items: count for items, count in found(outcome).items() if items[0] < 100 or items[1:]
    }
    assert shopped == brute_itemsets(SHOP, least)
    assert outcome.record["metrics"]["method"] == "apriori"
    assert "too low for son" in outcome.out


@pytest.mark.parametrize("kind", ["closed", "maximal"])
@pytest.mark.parametrize("longest", [None, 3])
def test_closed_and_maximal_sets_are_judged_by_supersets_of_any_length(itemsets, kind, longest):
    options = ["--max-length", longest] if longest else []
    outcome = itemsets(SHOP, "--min-count", 8, "--kind", kind, *options)
    truth = brute_itemsets(SHOP, 8)
    covered = {
        part
        for whole, count in truth.items()
        for part in subsets(whole)
        if part != whole and (kind == "maximal" or truth[part] == count)
    }
    expected = brute_itemsets(SHOP, 8, longest).items()
    assert found(outcome) == {items: count for items, count in expected if items not in covered}


@pytest.mark.parametrize(
    ("baskets", "k"),
    [(SHOP, 20), (SHOP, 300), (["abcdefghijklmnopqrstuvwxyz"] * 9, 30), (["ab"], 9)],
)
def test_top_are_the_most_frequent_however_the_baskets_are_cut(itemsets, baskets, k):
    top, truth = found(itemsets(baskets, "--top", k)), brute_itemsets([b[:9] for b in baskets], 1)
    assert sorted(top.values(), reverse=True) == sorted(truth.values(), reverse=True)[:k]
    if baskets is SHOP:
        assert top.items() <= truth.items()
        assert found(itemsets(baskets, "--top", k, *CHUNKED)) == top


def test_rules_have_their_measures_and_apply_to_new_baskets(itemsets, minespark, saved):
    outcome = itemsets(
        SHOP, "--min-count", 70, "--min-confidence", 0.6, "--kind", "maximal", *CHUNKED
    )
    truth, rows = brute_itemsets(SHOP, 70), outcome.table("rules").to_pylist()
    rules = {(tuple(row.pop("antecedent")), tuple(row.pop("consequent"))): row for row in rows}
    expected = brute_rules(truth, 0.6)
    assert (rules.keys(), len(rows)) == (expected.keys(), len(expected))
    for (left, right), row in rules.items():
        both, a, c = (truth[s] / len(SHOP) for s in (tuple(sorted(left + right)), left, right))
        assert list(row.values()) == pytest.approx(
            [both * len(SHOP), both, both / a, both / a / c, both / a - c, both - a * c,
             a * (1 - c) / (a - both) if a > both else math.inf]
        )  # fmt: skip
    assert outcome.record["report"]["rules"][0]["lift"] == max(row["lift"] for row in rows)

    new = [*shop(1, 3100)[-100:], ["unknown"]]
    applied = minespark("apply-rules", saved(dat(new)), "--rules", outcome.folder)
    predictions = applied.table("predictions").to_pylist()
    for row, basket in zip(predictions, new, strict=True):
        fired = [right for left, right in expected if set(left) <= set(basket)]
        assert set(row["prediction"]) == {item for right in fired for item in right} - set(basket)
    assert applied.counts["predicted"] > 50


def test_a_long_table_gives_the_same_result_and_sets_bad_rows_aside(itemsets, saved):
    rows = [f"b{number},{item}" for number, basket in enumerate(SHOP) for item in basket]
    random.Random(0).shuffle(rows)
    options = "--basket-column", "who", "--item-column", "what", "--on-error", "skip"
    path = saved("\n".join(["Who,What", "b0,", *rows]), "csv")
    outcome = itemsets(path, "--min-support", 0.03, *options, "--task-bytes", 100_000)
    assert found(outcome) == brute_itemsets(SHOP, 90)
    assert (outcome.counts["baskets"], len(outcome.table("rejected"))) == (len(SHOP), 1)


@pytest.mark.parametrize(
    ("baskets", "options", "message"),
    [
        ([list(range(60))] * 3, ["--min-count", 2], "--max-length or --top"),
        ([range(2000)], ["--min-count", 1, "--method", "apriori", "--max-itemsets", 5000],
         "candidates of 2"),
        (SHOP, ["--min-count", 70, "--max-itemsets", 100], "more than 100 frequent itemsets"),
        (SHOP, ["--min-count", 70, "--min-confidence", 0, "--max-rules", 99], "more than 99 rules"),
        (SHOP, ["--min-count", 70, "--min-confidence", 0.6, "--max-rules", 300], "than 300 rules"),
        (SHOP, ["--min-support", 5], "pass --min-count"),
        (SHOP, [], "Pass one of"),
    ],
)  # fmt: skip
def test_explosions_and_mistakes_are_refused(itemsets, baskets, options, message):
    assert message in itemsets(baskets, *options, code=2).err


@pytest.mark.parametrize("baskets", [[], ["a", "b"], ["ab"]])
def test_there_may_be_nothing_to_find(itemsets, baskets):
    outcome = itemsets(
        baskets, "--min-count", 1, "--min-confidence", 1, "--max-length", 1 + (len(baskets) > 1)
    )
    assert found(outcome) == brute_itemsets(baskets, 1, 1)
    assert len(outcome.table("rules")) == 0


def test_a_run_resumes_with_another_confidence(itemsets, saved, stop_at, tmp_path):
    command, output = (saved(dat(SHOP)), "--min-count", 70, "--min-confidence"), tmp_path / "out"
    stop_at("find rules")
    itemsets(*command, 0.9, output=output, code=130)
    outcome = itemsets(*command, 0.6, output=output)
    assert outcome.record["resumed_from"] == "itemsets"
    assert outcome.counts["rules"] == len(brute_rules(brute_itemsets(SHOP, 70), 0.6))


def test_dataframes_give_mllibs_itemsets_and_predictions(spark):
    from pyspark.ml.fpm import FPGrowth

    rows = [
        (number, sorted({f"i{item}" for item in basket}))
        for number, basket in enumerate(SHOP[:256])
    ]
    frame = spark.createDataFrame([*rows[1:], (0, [])], "id long, items array<string>")
    model = FPGrowth(minSupport=1 / 16, minConfidence=0.7).fit(frame)
    with library.itemsets(frame, min_support=1 / 16, min_confidence=0.7) as result:
        assert result.itemsets.dtypes == model.freqItemsets.dtypes
        expected = sorted((sorted(items), freq) for items, freq in model.freqItemsets.collect())
        assert sorted(map(tuple, result.itemsets.collect())) == expected
        with result.apply(frame) as applied:
            ours = {row.basket: set(row.prediction) for row in applied.predictions.collect()}
    assert ours == {row.id: set(row.prediction) for row in model.transform(frame).collect()}
    with (
        library.itemsets(frame, top=1) as result,
        pytest.raises(MinesparkError, match="min_confidence"),
    ):
        result.rules.collect()


def real_baskets(name):
    data = (SHARED / "data/baskets" / name).read_bytes()
    if name.endswith(".csv"):
        return [[item.strip() for item in line.split(",")] for line in data.decode().splitlines()]
    return [list(map(int, line.split())) for line in gzip.decompress(data).splitlines()]


@needs_shared
@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("T10I4D100K.dat.gz", (500, 100, 30)),
        ("chess.dat.gz", (2800, 2400, 2100)),
        ("groceries.csv", (200, 50, 4)),
        ("retail.dat.gz", (500, 100, 12)),
    ],
)
def test_real_baskets_give_pyfims_itemsets(itemsets, name, counts):
    fim, baskets = pytest.importorskip("fim", reason="pyfim is absent"), real_baskets(name)
    nbytes = 4 * sum(map(len, baskets))
    for least, chunks in zip(counts, (10, 3, 0.5), strict=True):
        options = "--min-count", least, "--task-bytes", int(nbytes / chunks)
        expected = {tuple(sorted(s)): n for s, n in fim.fpgrowth(baskets, supp=-least)}
        assert found(itemsets(SHARED / "data/baskets" / name, *options)) == expected


@needs_shared
def test_on_retail_pcy_counts_fewer_pairs_than_apriori(itemsets):
    path = SHARED / "data/baskets/retail.dat.gz"
    plain, hashed = (itemsets(path, "--min-support", 0.002, "--method", a) for a in ALGORITHMS[1:3])
    assert found(plain) == found(hashed)
    assert pairs_counted(hashed) < pairs_counted(plain) / 10
    assert len(passes(hashed)) == len(passes(plain))
