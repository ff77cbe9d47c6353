"""The two promises and the number kept, against brute force."""

import gzip
import json
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests import reference
from tests.corpora import SHARED, edited, mixture, needs_shared, prose, words, write_texts

SMALL_TASKS = ("--task-bytes", 50_000)


def check(outcome, texts, threshold=0.8):
    """Hold every removal to the first promise. Returns the sets, and the removed positions."""
    sets = [reference.shingles(text) for text in texts]
    removed = {row["row"]: row for row in outcome.removed}
    for position, row in removed.items():
        kept = row["duplicate_of_row"]
        assert kept < position
        assert kept not in removed
        assert threshold <= row["similarity"] == reference.jaccard(sets[position], sets[kept])
    assert outcome.counts["kept"] == len(texts) - len(removed)
    return sets, {position: row["duplicate_of_row"] for position, row in removed.items()}


@needs_shared
@pytest.mark.parametrize(
    "name",
    [
        "reuters21578",
        "articles_2500",
        "udhr",
        "wikispeedia_articles",
    ],
)
def test_real_corpora_agree_with_brute_force(dedup, name):
    path = SHARED / f"data/text/{name}.jsonl.gz"
    with gzip.open(path) as file:
        texts = [json.loads(line)["text"] for line in file]
    sets, removed = check(dedup(path), texts)
    expected = reference.brute_force(sets)
    assert expected
    assert len(reference.missed(sets, removed)) <= 0.005 * len(expected)
    assert len(removed) == pytest.approx(len(expected), rel=0.005)


@needs_shared
def test_the_usual_recipe_reports_its_false_positives_on_reuters(dedup):
    path = SHARED / "data/text/reuters21578.jsonl.gz"
    with gzip.open(path) as file:
        sets = [reference.shingles(json.loads(line)["text"]) for line in file]
    outcome = dedup(path, "--linkage", "components", "--bands", 14, "--rows", 8)
    pairs = [(sets[row["row"]], sets[row["duplicate_of_row"]]) for row in outcome.removed]
    below = sum(reference.jaccard(*pair) < 0.8 for pair in pairs)
    assert len(pairs) == pytest.approx(624, abs=30)
    assert (
        outcome.record["metrics"]["sampled_below_threshold"] == below == pytest.approx(111, abs=30)
    )


def test_pairs_just_above_the_threshold_are_found_and_those_just_below_are_kept(dedup, tmp_path):
    rng, texts = random.Random(0), []
    for own in [10] * 10_000 + [11] * 1000:  # 80 to 86 shingles shared, and 10 or 11 of each's own
        common = words(rng, 4 + rng.randint(80, 86))
        texts += [" ".join(common + words(rng, own)) for _ in range(2)]
    sets, removed = check(dedup(write_texts(tmp_path / "a.jsonl", texts)), texts)
    assert all(0.8 <= reference.jaccard(*sets[i : i + 2]) <= 0.82 for i in range(0, 20_000, 2))
    assert len(removed) > 9950
    assert max(removed) < 20_000


def test_pairs_hidden_among_template_pages_are_found(dedup, tmp_path):
    rng = random.Random(0)
    template, bodies = words(rng, 150), [words(rng, 40) for _ in range(20_000)]
    # Two pages are 0.65 alike. A twin keeps half of its page's body, and is 0.81 alike.
    twins = [body[:20] + words(rng, 20) for body in bodies[-1000:]]
    texts = [" ".join(template + body) for body in bodies + twins]
    outcome = dedup(write_texts(tmp_path / "a.jsonl", texts))
    _, removed = check(outcome, texts)
    assert removed.items() <= {20_000 + i: 19_000 + i for i in range(1000)}.items()
    assert len(removed) >= 995
    assert outcome.counts["in_crowded_buckets"] > 20_000


def test_edited_copies_leave_about_as_many_as_brute_force(dedup, tmp_path):
    rng = random.Random(0)
    original = words(rng, 200)
    texts = [" ".join(edited(rng, original, 3)) for _ in range(2000)]
    sets, removed = check(dedup(write_texts(tmp_path / "a.jsonl", texts)), texts)
    assert len(texts) - len(removed) <= 1.2 * (len(texts) - len(reference.brute_force(sets)))


def test_pages_without_rare_shingles_agree_with_brute_force(dedup, tmp_path):
    # Every page shares all its other shingles with many, so no shingle is rare.
    rng = random.Random(0)
    phrases = [words(rng, 12) for _ in range(16)]
    texts = [" ".join(w for p in sorted(rng.sample(phrases, 12)) for w in p) for _ in range(1500)]
    path, banding = write_texts(tmp_path / "a.jsonl", texts), ("--bands", 40, "--rows", 2)
    sets, filtered = check(dedup(path, *banding), texts)
    exhaustive = dedup(path, *banding, "--exhaustive")
    assert check(exhaustive, texts)[1] == filtered == reference.brute_force(sets)
    assert exhaustive.counts["in_crowded_buckets"] == 0


@pytest.mark.parametrize("threshold", [0.5, 0.8, 1.0])
def test_a_mixed_corpus_agrees_with_brute_force(dedup, tmp_path, threshold):
    texts = mixture(1)
    outcome = dedup(write_texts(tmp_path / "a.jsonl", texts), "--threshold", threshold)
    sets, removed = check(outcome, texts, threshold)
    assert len(reference.missed(sets, removed, threshold)) <= 1
    assert len(removed) == pytest.approx(len(reference.brute_force(sets, threshold)), abs=2)


@pytest.mark.parametrize("options", [(), ("--exhaustive",)])
def test_rounds_keep_the_same_documents_as_one_sweep(dedup, tmp_path, options):
    texts = mixture(2, 450)
    path = write_texts(tmp_path / "a.jsonl", texts)
    whole, in_rounds = dedup(path, *options), dedup(path, *options, *SMALL_TASKS)
    assert whole.counts["rounds"] == 0 < in_rounds.counts["rounds"]
    assert check(in_rounds, texts)[1].keys() == whole.pairs.keys()
    assert in_rounds.kept("a.jsonl") == whole.kept("a.jsonl")


def test_a_long_chain_takes_a_round_for_each_task_and_not_for_each_link(dedup, tmp_path):
    chain = words(random.Random(0), 20_060)
    texts = [" ".join(chain[start : start + 60]) for start in range(0, 20_000, 2)]
    outcome = dedup(write_texts(tmp_path / "a.jsonl", texts), "--task-bytes", 1_500_000)
    sets, removed = check(outcome, texts)
    assert 1 < outcome.counts["rounds"] <= 5
    assert len(removed) == pytest.approx(len(reference.brute_force(sets)), rel=0.002)


def test_a_million_exact_copies_leave_one(dedup, tmp_path):
    pq.write_table(pa.table({"text": pa.repeat(prose(0, 12), 10**6)}), tmp_path / "a.parquet")
    outcome = dedup(tmp_path / "a.parquet")
    assert (outcome.counts["kept"], outcome.counts["exact"]) == (1, 10**6 - 1)
    assert pq.read_metadata(outcome.folder / "kept/a.parquet").num_rows == 1


def test_many_near_copies_leave_one_in_a_round(dedup, tmp_path):
    text = prose(0, 30)
    texts = [f"{text} {number}" for number in range(50_000)]
    outcome = dedup(write_texts(tmp_path / "a.jsonl", texts), "--task-bytes", 3_000_000)
    assert (outcome.counts["kept"], outcome.counts["rounds"]) == (1, 1)


def test_a_copy_of_a_removed_document_names_the_kept_one(dedup, tmp_path):
    text = prose(0)
    outcome = dedup(write_texts(tmp_path / "a.jsonl", [text, text + " x", text + " x", text]))
    found = [(r["id"], r["duplicate_of"], r["similarity"], r["reason"]) for r in outcome.removed]
    assert found == [(1, 0, 96 / 97, "near"), (2, 0, 96 / 97, "near"), (3, 0, 1.0, "exact")]


def test_short_texts_match_only_up_to_case_and_spacing(dedup, tmp_path):
    texts = ["C++", "C#", " c++\n", "no!", "no?", "re d", "red", "É  a", "e\u0301 A", "!!!", "???"]
    blank = [None, "", " \u00a0", "", None]
    outcome = dedup(write_texts(tmp_path / "a.jsonl", texts + blank))
    assert outcome.pairs == {2: 0, 8: 7}
    assert (outcome.counts["short"], outcome.counts["blank"]) == (len(texts), len(blank))


@pytest.mark.parametrize("letters", ["中文字書言語本日月山川", "กขคงจฉชซญดตถ", "абвгдежзик   "])
def test_other_scripts_are_compared(dedup, tmp_path, letters):
    a, b = ("".join(random.Random(seed).choices(letters, k=2000)) for seed in range(2))
    assert dedup(write_texts(tmp_path / "a.jsonl", [a, b, a[:999] + a[1000:]])).pairs == {2: 0}
