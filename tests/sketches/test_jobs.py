import datetime as dt
import json
from collections import Counter, defaultdict

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import minespark as package
from minespark import MinesparkError
from minespark.sketches import (
    DGIM,
    KLL,
    BloomFilter,
    CountMin,
    DecayedCounts,
    HyperLogLog,
    MinHash,
    Reservoir,
    Sketch,
    SpaceSaving,
    Theta,
    stored,
)
from minespark.sketches.grouped import partials

BIG = 2**53 + 1
SMALL_TASKS = "--task-bytes", 4096


@pytest.fixture
def events():
    rng, rows = np.random.default_rng(0), 12_000
    return {
        "site": pa.array(rng.choice(["a", "b", "=c"], rows), mask=rng.random(rows) < 0.1),
        "user": pa.array(BIG + rng.integers(0, 4000, rows), mask=rng.random(rows) < 0.1),
        "page": [f"/{page}" for page in rng.zipf(1.5, rows)],
        "ms": rng.integers(0, 1000, rows),
        "time": np.arange(rows),
    }


def grouped(columns, by, name):
    rows, groups = pa.table(columns).to_pydict(), defaultdict(list)
    for key, value in zip(rows[by], rows[name], strict=True):
        groups[key].append(value)
    return groups


def sketches_of(rows, by):
    return {row[by]: row["sketch"] for row in rows.to_pylist() if row["sketch"]}


def test_one_pass_makes_what_each_groups_own_sketch_would_be(context, saved, events, tmp_path):
    exact = {"users": HyperLogLog(0.05), "sets": Theta(0.1), "seen": BloomFilter(4000)}
    exact["alike"] = MinHash()
    with package.sketch(
        saved(**events),
        by="site",
        **{name: sketch.of("user") for name, sketch in exact.items()},
        ms=KLL().of("ms", quantiles=[0, 1]),
        recent=DGIM(3000, 0.1).of("ms", times="time"),
        lately=DecayedCounts(500).of("page", times="time", top=1),
        task_bytes=1 << 14,
    ) as result:
        result.write(tmp_path / "out")
        assert [s.name for s in result.cost.stages].count("sketch") == 1
        assert result.counts == {"rows": 12_000, "rejected": 0, "groups": 4}
        assert result.metrics["sketches"]["users"]["nulls"] == events["user"].null_count
        assert result.get("users", "elsewhere") is None
        times, pages = grouped(events, "site", "time"), grouped(events, "site", "page")
        for site, values in grouped(events, "site", "ms").items():
            assert result.get("ms", site).quantile([0, 1]).estimate.tolist() == [
                min(values),
                max(values),
            ]
            truth = np.array(values)[np.array(times[site]) > times[site][-1] - 3000].sum()
            assert result.get("recent", site).estimate().estimate == pytest.approx(truth, rel=0.1)
            local = DecayedCounts(500).update(pages[site], times=times[site])
            assert result.get("lately", site).top(1)[0][1] == pytest.approx(local.top(1)[0][1])
    for name, sketch in exact.items():
        expected = {
            s: sketch.blank().update(v).to_bytes()
            for s, v in grouped(events, "site", "user").items()
        }
        assert sketches_of(pq.read_table(tmp_path / "out" / name), "site") == expected


def test_only_sketches_are_shuffled_and_a_hot_group_merges_in_a_tree(minespark, saved):
    source = saved(user=np.arange(40_000))
    flat = minespark("sketch", "distinct", source, "--column", "user")
    tree = minespark("sketch", "distinct", source, "--column", "user", *SMALL_TASKS)
    assert [stage["records_out"] for stage in flat.stages("gather result")] == [1]
    loads = [stage["records_out"] for stage in tree.stages("gather result")]
    assert len(loads) > 1
    assert loads[0] < 40
    assert loads[-1] <= 4
    assert flat.table("result") == tree.table("result")
    assert flat.table("result")["sketch"].to_pylist() == [
        HyperLogLog().update(range(40_000)).to_bytes()
    ]


def test_many_small_groups_beside_a_large_one_and_groups_of_nulls(context, saved, tmp_path):
    rng = np.random.default_rng(1)
    keys = rng.permutation(np.r_[rng.integers(0, 2 * partials.MANY_GROUPS, 14_000), [-1] * 3000])
    rows = {"key": keys, "value": pa.array(rng.integers(0, 2000, len(keys)), mask=keys % 50 == 0)}
    requests = {"hll": HyperLogLog().of("value"), "top": SpaceSaving().of("value", top=1)}
    with package.sketch(saved(**rows), by="key", **requests) as result:
        result.write(tmp_path / "out")
    truth = grouped(rows, "key", "value")
    found = pq.read_table(tmp_path / "out/hll")
    assert sketches_of(found, "key") == {
        k: HyperLogLog().update(v).to_bytes() for k, v in truth.items()
    }
    small = {r["key"]: r["estimate"] for r in found.to_pylist() if r["key"] >= 0}
    assert small == {key: len(set(values) - {None}) for key, values in truth.items() if key >= 0}
    for row in pq.read_table(tmp_path / "out/top").to_pylist():
        counts = Counter(value for value in truth[row["key"]] if value is not None)
        assert (
            row["lower"] <= counts[row["item"]] <= row["upper"] if counts else row["item"] is None
        )
    with package.sketch(tmp_path / "out", hll=stored()) as again:
        again.write(tmp_path / "again")
    assert sketches_of(pq.read_table(tmp_path / "again/hll"), "key") == sketches_of(found, "key")


def test_a_task_holds_no_more_open_sketches_than_its_budget():
    sketch, budget, peaks = CountMin(0.01), 100_000, []
    request = sketch.of("value")
    open_ = {"x": partials.Partials(request, budget, loose=False)}
    keys = np.sort(np.arange(6000) % 60)

    def tables():
        for part in np.split(np.r_[keys, keys[::-1], np.arange(6000) % 60], 30):
            peaks.append(sum(each.nbytes for each in open_["x"]._open))
            yield pa.table({"0": part, "x.values": part})

    totals = Counter()
    for _, piece in partials.sketch_tables(tables(), ["0"], open_, 1000):
        for key, data in zip(piece["0"].to_pylist(), piece["sketch"].to_pylist(), strict=True):
            totals[key] += Sketch.from_bytes(data).frequency(key).estimate
    assert totals == dict.fromkeys(range(60), 300)
    assert 0 < max(peaks) <= budget + sketch.nbytes


def test_every_format_and_door_gives_the_same_sketch(spark, minespark, saved):
    users, text = [7, BIG, None, BIG - 1, 7], 'Users\n\nNote;USER\n"a\nb"; 7\n#x;{}\ny;\nz;{}\n;7\n'
    lines = [json.dumps({"user": user}) for user in users]
    sources = [
        [saved(user=users)],
        [saved(text.format(BIG, BIG - 1), "csv")],
        [saved("user,x\n7.0,a\n,b\n", "csv"), saved(f"user\n7\n{BIG}\n{BIG - 1}\n", "csv")],
        [saved("\n".join(lines), "jsonl")],
        [saved(user=pa.array([7], "int32")), saved(user=["7", str(BIG), str(BIG - 1)])],
    ]
    expected = [
        {"estimate": 3, "lower": 3, "upper": 3, "sketch": HyperLogLog().update(users).to_bytes()}
    ]
    for files in sources:
        assert (
            minespark("sketch", "distinct", *files, "--column", "user").table("result").to_pylist()
            == expected
        )
    frame = spark.createDataFrame([(user, [0]) for user in users], "User bigint, other array<int>")
    with package.sketch(frame.repartition(2), users=HyperLogLog().of("user")) as result:
        assert [row.asDict() for row in result["users"].collect()] == expected


def test_csv_numbers_can_be_text_and_keys_meet_across_files(minespark, saved):
    files = saved("day,id\n1,7\n1,007\n,8\n", "csv"), saved("day,id\n1,9\nx,7\n", "csv")
    found = minespark(
        "sketch", "distinct", *files, "--column", "id", "--group-by", "day", "--as-text"
    )
    texts = {"1": ["7", "007", "9"], None: ["8"], "x": ["7"]}
    assert sketches_of(found.table("result"), "day") == {
        d: HyperLogLog().update(v).to_bytes() for d, v in texts.items()
    }


def test_top_frequency_and_quantiles_answer_in_rows(minespark, saved, events):
    source, by = saved(**events), ("--group-by", "site")
    pages = {site: Counter(values) for site, values in grouped(events, "site", "page").items()}
    top = minespark("sketch", "top", source, "--column", "page", *by, "-k", 2)
    assert [(r["site"], r["item"], r["estimate"]) for r in top.table("result").to_pylist()] == [
        (site, *pair) for site in ("=c", "a", "b", None) for pair in pages[site].most_common(2)
    ]
    assert f"site a, rank 1, item /1: {pages['a']['/1']:,}\n" in top.out
    asked = "--column", "ms", "--item", "7", "--weight-column", "time", "--method", "conservative"
    (row,) = minespark("sketch", "frequency", source, *asked).table("result").to_pylist()
    assert row["lower"] <= events["time"][events["ms"] == 7].sum() <= row["upper"]
    assert row["estimate"] > 0
    text = saved('ms\n1\nNA\n\n3\n"2,5"\n', "csv")
    found = minespark("sketch", "quantiles", text, "--column", "ms", "--quantiles", "0.5,1")
    assert found.table("result")["estimate"].to_pylist() == [2.5, 3]


def test_a_sample_is_the_same_whatever_the_splits(minespark, saved):
    source = saved(value=np.arange(20_000) // 100, weight=np.arange(20_000) >= 10_000)
    one, many, other = (
        minespark(
            "sketch", "sample", source, "--column", "value", "--weight-column", "weight", *more
        )
        .table("result")["item"]
        .to_pylist()
        for more in ((), SMALL_TASKS, ("--seed", 2))
    )
    assert one == many != other
    assert (len(one), min(one) >= 100, len(set(one)) > 45) == (100, True, True)


@pytest.mark.parametrize("form", ["parquet", "csv"])
def test_days_merge_into_a_month(minespark, saved, tmp_path, form):
    days = [{"item": ["a", "b"] * 500, "user": np.arange(1000) + 300 * day} for day in range(2)]
    for day, rows in enumerate(days):
        flags = "--column", "user", "--group-by", "item", "--format", form
        minespark("sketch", "distinct", saved(**rows), *flags, output=tmp_path / f"days/{day}")
    month = minespark("sketch", "merge", tmp_path / "days").table("result")
    assert month.select(["item", "estimate"]).to_pydict() == {
        "item": ["a", "b"],
        "estimate": [650, 650],
    }
    overall = minespark("sketch", "merge", tmp_path / "days/0", tmp_path / "days/1", "--overall")
    assert overall.table("result")["sketch"].to_pylist() == [
        HyperLogLog().update(range(1300)).to_bytes()
    ]


def test_a_mismatched_sketch_is_named_or_set_aside(minespark, saved):
    kept = Reservoir(3).update(["x", "y"]).to_bytes()
    source = saved(sketch=[None, kept, Reservoir(4).to_bytes(), kept[:-1], kept])
    said = minespark("sketch", "merge", source, code=2).err
    assert "row 3" in said
    assert "Reservoir(size=3, seed=1) and Reservoir(size=4, seed=1) differ" in said
    skipped = minespark("sketch", "merge", source, "--on-error", "skip")
    assert (skipped.counts["rejected"], len(skipped.table("result"))) == (2, 3)


def test_empty_input_has_an_answer_only_without_groups(minespark, saved):
    source = saved("site,user\n", "csv")
    overall = minespark("sketch", "distinct", source, "--column", "user").table("result")
    assert overall["estimate"].to_pylist() == [0]
    by_site = minespark("sketch", "top", source, "--column", "user", "--group-by", "site").table(
        "result"
    )
    assert (len(by_site), by_site.column_names[:3]) == (0, ["site", "rank", "item"])


def test_a_killed_run_resumes_and_the_report_escapes_text(minespark, saved, stop_at, tmp_path):
    source = saved(item=[dt.date(2024, 1, 1)] * 3, page=["<script>", "<script>", "b"])
    command = "sketch", "top", source, "--column", "page", "--group-by", "item"
    stop_at("merge result")
    minespark(*command, code=130, output=tmp_path / "out")
    done = minespark(*command, output=tmp_path / "out")
    assert done.record["resumed_from"] == "pieces"
    assert done.table("result")["item_group"].type == pa.date32()
    page = (done.folder / "report.html").read_text()
    assert ("&lt;script&gt;" in page, "<script>" in page) == (True, False)
    assert "Nothing to do" in minespark(*command, output=tmp_path / "out").err
    assert "earlier result" in minespark(*command, "-k", 1, code=2, output=tmp_path / "out").err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["distinct", "--column", "usr"], "no column 'usr'. Its columns are: user, ms"),
        (["quantiles", "--column", "ms"], "line 3: column 'ms' holds 'slow'"),
        (["quantiles", "--column", "user", "--quantiles", "50"], "from 0 to 1"),
        (["top", "--column", "ms", "--weight-column", "user"], "line 2: column 'user' is negative"),
        (["merge", "--column", "ms"], "line 2: column 'ms' cannot be merged"),
    ],
)
def test_mistakes_are_one_message(minespark, saved, arguments, message):
    source = saved("user,ms\n-1,5\n2,slow\n", "csv")
    assert message in minespark("sketch", *arguments, source, code=2).err


def test_python_mistakes_are_named_before_any_pass(context, saved):
    for call, message in [
        (lambda: package.sketch("x", users=HyperLogLog()), r"\.of\("),
        (lambda: package.sketch("x", **{"../up": KLL().of("a")}), "cannot name"),
        (lambda: HyperLogLog().of("user", top=3), "takes no top"),
        (lambda: DGIM(5).of("bit"), "column of times"),
    ]:
        with pytest.raises(MinesparkError, match=message):
            call()
    unsorted = [saved(bit=[1, 1], time=times) for times in ([0, 5], [3, 9])]
    with pytest.raises(MinesparkError, match="overlap"):
        package.sketch(unsorted, bits=DGIM(5).of("bit", times="time"), task_bytes=1024)


def test_a_run_resumes_on_another_number_of_cores(minespark, saved, stop_at, monkeypatch, tmp_path):
    source = saved(user=np.arange(9000))
    command = "sketch", "distinct", source, "--column", "user", *SMALL_TASKS
    monkeypatch.setattr("pyspark.SparkContext.defaultParallelism", 8)
    stop_at("merge result")
    minespark(*command, code=130, output=tmp_path / "out")
    monkeypatch.setattr("pyspark.SparkContext.defaultParallelism", 1)
    done = minespark(*command, output=tmp_path / "out")
    assert (done.record["resumed_from"], done.counts["rows"]) == ("pieces", 9000)
    assert done.table("result")["sketch"][0].as_py() == HyperLogLog().update(range(9000)).to_bytes()
