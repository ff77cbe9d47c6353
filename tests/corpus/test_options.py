import json
from collections import defaultdict

import numpy as np
import pyarrow.parquet as pq
import pytest

import minespark
from tests import reference
from tests.corpora import lines, mixture, prose, write, write_texts
from tests.graphs import smallest_ids

TEXT = prose(0)


@pytest.mark.parametrize(
    ("keep", "values", "survivor"),
    [
        ("first", [0, 0, 0], 0),
        ("last", [0, 0, 0], 2),
        ("longest", [0, 0, 0], 1),
        ("max:v", [None, 2, 2.5], 2),
        ("min:v", [None, 3, 3], 1),
        ("max:v", [float("nan"), -1.5, -2], 1),
        ("max:v", [2**62, 2**62 + 1, 0], 1),
        ("max:v", ["9", "10", ""], 1),
        ("max:v", ["2024-01-02", "2024-01-01T23:00:00-05:00", "2024-01-02 03:00"], 1),
        ("max:V", ["CC-MAIN-2023-50", "CC-MAIN-2024-10", "CC-MAIN-2024-05"], 1),
    ],
)
def test_keep_decides_who_survives(dedup, tmp_path, keep, values, survivor):
    texts = [TEXT, TEXT + " ab", TEXT + " é"]
    rows = [{"id": i, "text": texts[i], "v": values[i]} for i in range(3)]
    outcome = dedup(write(tmp_path / "a.jsonl", lines(rows)), "--keep", keep)
    assert outcome.pairs == {i: survivor for i in range(3) if i != survivor}
    assert outcome.kept("a.jsonl") == lines([rows[survivor]])


@pytest.mark.parametrize("odd", ["01/02/2024", "1,5", "3 Feb 2024", "Feb 3, 2024", "high"])
def test_values_with_no_clear_order_are_refused(dedup, tmp_path, odd):
    path = write(tmp_path / "a.jsonl", lines({"text": TEXT, "v": v} for v in ["2", odd]))
    assert repr(odd) in dedup(path, "--keep", "max:v", code=2).err


def test_keep_orders_a_corpus_spread_over_many_tasks(dedup, tmp_path):
    texts = mixture(3, 300)
    path = write_texts(tmp_path / "a.jsonl", texts)
    order = sorted(range(len(texts)), key=lambda i: -len(texts[i]))
    in_order = dedup(write(tmp_path / "b.jsonl", lines({"id": i, "text": texts[i]} for i in order)))
    spread = dedup(path, "--keep", "longest", "--task-bytes", 40_000)
    assert spread.pairs.keys() == in_order.pairs.keys()


def test_groups_are_deduplicated_apart(dedup, tmp_path):
    cases = [
        (TEXT, 1),
        (TEXT, 2),
        (TEXT + " x", 2),
        (TEXT + " y", None),
        ("hi", 1),
        ("hi", 2),
        ("HI", 1),
    ]
    rows = [{"text": text, "crawl": crawl} for text, crawl in cases]
    assert dedup(write(tmp_path / "a.jsonl", lines(rows)), "--group-by", "crawl").pairs == {
        2: 1,
        6: 4,
    }


def test_key_value_folders_are_columns(dedup, tmp_path):
    for name in ("crawl=a/1.jsonl", "crawl=a/2.jsonl", "crawl=b/1.jsonl"):
        write(tmp_path / "in" / name, lines([{"text": TEXT}]))
    assert dedup(tmp_path / "in", "--group-by", "crawl").pairs == {1: 0}
    assert dedup(tmp_path / "in", "--keep", "max:crawl").pairs == {0: 2, 1: 2}


def test_text_columns_are_joined(dedup, tmp_path):
    rows = [(prose(1), TEXT), (prose(2), TEXT), (None, f"{prose(1)} {TEXT}"), (None, None)]
    path = write(tmp_path / "a.jsonl", lines({"title": t, "body": b} for t, b in rows))
    outcome = dedup(path, "--text-column", "title", "--text-column", "body")
    assert (outcome.pairs, outcome.counts["blank"]) == ({2: 0}, 1)


def test_character_shingles_follow_the_known_value(dedup, tmp_path):
    texts = [f"the quick brown fox {verb} over the lazy dog" for verb in ("jumps", "jumped")]
    path = write_texts(tmp_path / "a.jsonl", texts)
    (row,) = dedup(path, "--unit", "char", "--ngram", 4, "--threshold", 0.7).removed
    assert row["similarity"] == 35 / 44


def test_mark_only_writes_no_kept(dedup, tmp_path):
    outcome = dedup(write_texts(tmp_path / "a.jsonl", [TEXT, TEXT]), "--mark-only")
    assert outcome.pairs == {1: 0}
    assert not (outcome.folder / "kept").exists()


def test_max_removed_fails_before_the_commit_and_keeps_the_work(dedup, tmp_path):
    path, output = write_texts(tmp_path / "a.jsonl", [TEXT, TEXT]), tmp_path / "out"
    assert "1 of 2" in dedup(path, "--max-removed", 0.49, code=2, output=output).err
    assert dedup(path, "--max-removed", 0.5, output=output).record["resumed_from"] == "removals"


@pytest.mark.parametrize("budget", [(), ("--task-bytes", 8000)])
def test_components_linkage_closes_the_candidates_transitively(dedup, tmp_path, budget):
    texts = mixture(4)
    buckets = defaultdict(list)
    for doc, signature in enumerate(minespark.minhashes(texts, bands=14, rows=8)):
        for band, values in enumerate(signature.hashvalues.reshape(14, 8)):
            buckets[band, *values].append(doc)
    edges = np.array([(doc, docs[0]) for docs in buckets.values() for doc in docs])
    expected = {doc: first for doc, first in smallest_ids(*edges.T).items() if doc != first}

    path = write_texts(tmp_path / "a.jsonl", texts)
    outcome = dedup(path, "--linkage", "components", "--bands", 14, "--rows", 8, *budget)
    assert outcome.pairs == expected
    sets = [reference.shingles(text) for text in texts]
    below = [reference.jaccard(sets[a], sets[b]) < 0.8 for a, b in expected.items()]
    assert 0 < outcome.record["metrics"]["share_below_threshold"] == sum(below) / len(below)


@pytest.mark.parametrize("preset", ["fineweb", "slimpajama", "the-stack", "refinedweb"])
def test_presets_run(dedup, tmp_path, preset):
    path = write_texts(tmp_path / "a.jsonl", [TEXT, prose(1), TEXT + " x", TEXT.upper()])
    expected = {2: 0} if preset == "the-stack" else {2: 0, 3: 0}
    assert dedup(path, "--preset", preset, "--mark-only").pairs == expected


@pytest.mark.parametrize(
    ("ids", "expected"),
    [
        (["007", "7"], {"7": "007"}),
        ([7, 7], {7: 7}),
        ([2**63 - 1, -1], {-1: 2**63 - 1}),
        ([1, "a"], {"a": "1"}),
        ([2**70, 1], {"1": str(2**70)}),
    ],
)
@pytest.mark.parametrize("files", [1, 2])
def test_ids_come_back_as_they_went_in(dedup, tmp_path, ids, expected, files):
    rows = [{"ID": value, "text": TEXT} for value in ids]
    for number, share in enumerate([rows] if files == 1 else [rows[:1], rows[1:]]):
        write(tmp_path / f"in/{number}.jsonl", lines(share))
    assert dedup(tmp_path / "in").pairs == expected


def test_result_tables_come_in_other_formats_and_stay_text(dedup, tmp_path):
    path = write(tmp_path / "a.jsonl", lines({"id": i, "text": TEXT} for i in ["-5", "=1+1"]))
    as_json = dedup(path, "--format", "jsonl").folder / "removed/part-00000.jsonl"
    as_csv = dedup(path, "--format", "csv").folder / "removed/part-00000.csv"
    assert (
        json.loads(as_json.read_text())
        == pq.read_table(dedup(path).folder / "removed").to_pylist()[0]
    )
    assert as_csv.read_text().splitlines()[1].startswith('"\'=1+1","-5",')


@pytest.mark.parametrize(
    "options",
    [
        {"threshold": 80},
        {"threshold": float("nan")},
        {"keep": "best"},
        {"ngram": 0},
        {"bands": 1000, "rows": 1000},
        {"bands": 1},
        {"linkage": "single"},
        {"preset": "c4"},
        {"preset": "fineweb", "exhaustive": True},
        {"max_removed": 5},
        {"encoding": "klingon"},
        {"delimiter": "::"},
    ],
)
def test_bad_options_are_refused_by_name(options):
    with pytest.raises(minespark.MinesparkError, match=list(options)[-1]):
        minespark.DedupOptions(**options)
