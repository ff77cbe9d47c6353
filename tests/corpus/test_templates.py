"""The miss bound on templated pages: in one task, across tasks, and against an index."""

import random

import numpy as np
import pytest

from benchmarks.shapes import generate_catalog_fields, render_catalog_pages
from minespark.corpus.duplicates import refinement
from tests import reference
from tests.corpora import lines, words, write, write_texts

MAX_MISS_RATE = 0.005
# Each field is in 5 of a page's 196 shingles: 176 / 216 reaches 0.8, and 171 / 221 does not.
MAX_DIFFERENT_FIELDS = 4


def find_catalog_duplicates(fields, kept):
    """Brute force on field values: the pages that are similar to an earlier page of `kept`."""
    kept_fields, kept_count, duplicates = np.empty(fields.T.shape, np.int8), 0, set()
    for page, values in enumerate(fields.astype(np.int8)):
        distances = (kept_fields[:, :kept_count] != values[:, None]).sum(axis=0, dtype=np.int8)
        if (distances <= MAX_DIFFERENT_FIELDS).any():
            duplicates.add(page)
        if page in kept:
            kept_fields[:, kept_count] = values
            kept_count += 1
    return duplicates


def render_texts(fields):
    return list(map(" ".join, render_catalog_pages(words(random.Random(0), 200), fields)))


def assert_miss_bound(fields, pairs):
    removed, representatives = np.array(list(pairs.items())).T
    kept = set(range(len(fields))) - set(pairs)
    assert ((fields[removed] != fields[representatives]).sum(axis=1) <= MAX_DIFFERENT_FIELDS).all()
    assert (representatives < removed).all()
    assert set(representatives) <= kept
    duplicates = find_catalog_duplicates(fields, kept)
    assert len(duplicates & kept) <= MAX_MISS_RATE * len(duplicates)


def test_field_distance_determines_the_similarity_of_catalog_pages():
    fields = np.tri(7, 14, -1, dtype=int)
    first, *others = map(reference.shingles, render_texts(fields))
    is_similar = [reference.jaccard(first, other) >= 0.8 for other in others]
    assert is_similar == [count <= MAX_DIFFERENT_FIELDS for count in range(1, 7)]


def test_catalog_duplicates_are_found_on_every_path(dedup, tmp_path):
    fields = generate_catalog_fields(np.random.default_rng(0), 40_000)
    rows = [{"id": index, "text": text} for index, text in enumerate(render_texts(fields))]
    old = write(tmp_path / "in/0.jsonl", lines(rows[:25_000]))
    new = write(tmp_path / "in/1.jsonl", lines(rows[25_000:]))
    one_task = dedup(old, new)
    assert one_task.counts["rounds"] == 0
    assert one_task.counts["in_crowded_buckets"] > 30_000
    assert_miss_bound(fields, one_task.pairs)

    # The component is five times too large for a task, but the filters split it.
    small_tasks = "--task-bytes", 10_000_000
    many_tasks = dedup(old, new, *small_tasks)
    assert many_tasks.counts["rounds"] == 1
    assert many_tasks.pairs == one_task.pairs

    first_batch = dedup(old, "--save-index", tmp_path / "index")
    for options in (), small_tasks:
        second_batch = dedup(new, "--against", tmp_path / "index", *options)
        assert first_batch.pairs | second_batch.pairs == one_task.pairs


def test_dense_catalog_is_resolved_in_rounds_with_the_same_result(dedup, tmp_path):
    # With three values a field, similar pairs connect all pages, and no filter can split them.
    fields = np.random.default_rng(0).integers(3, size=(4000, 14))
    path = write_texts(tmp_path / "a.jsonl", render_texts(fields))
    one_task, many_tasks = dedup(path), dedup(path, "--task-bytes", 1_500_000)
    assert many_tasks.counts["rounds"] > 1
    assert many_tasks.pairs.keys() == one_task.pairs.keys()
    assert_miss_bound(fields, many_tasks.pairs)


@pytest.mark.parametrize(
    ("constant", "value"),
    [("MAX_SHUFFLE_RATIO", 0), ("SAMPLE_WEIGHT", 1)],
    ids=["skipped", "empty sample"],
)
def test_result_does_not_depend_on_the_refinement(dedup, tmp_path, monkeypatch, constant, value):
    fields = generate_catalog_fields(np.random.default_rng(0), 1000)
    path = write_texts(tmp_path / "a.jsonl", render_texts(fields))
    monkeypatch.setattr(refinement, constant, value)
    outcome = dedup(path, "--task-bytes", 600_000)
    assert outcome.counts["rounds"] > 0
    assert outcome.pairs == dedup(path).pairs
    assert_miss_bound(fields, outcome.pairs)


# With small tasks, the template's prefix bucket is sharded if it has many articles. It is too large
# to filter if it has many stubs.
@pytest.mark.parametrize(
    ("article_count", "stub_count", "task_bytes"),
    [(2200, 100, 64 << 20), (2200, 100, 100_000), (50, 2200, 100_000)],
)
def test_stubs_are_found_after_the_articles_of_their_site(
    dedup, tmp_path, article_count, stub_count, task_bytes
):
    rng = random.Random(0)
    template = words(rng, 44)
    # An article has 10 shingles of its own, so its prefix of 11 reaches the template's 40.
    body_lengths = [10] * article_count + [1] * stub_count
    texts = [" ".join(template + words(rng, length)) for length in body_lengths]
    outcome = dedup(write_texts(tmp_path / "a.jsonl", texts), "--task-bytes", task_bytes)
    article, stub, other_stub = map(reference.shingles, [texts[0], *texts[-2:]])
    assert reference.jaccard(article, stub) < 0.8 < reference.jaccard(stub, other_stub)
    assert outcome.pairs == dict.fromkeys(range(article_count + 1, len(texts)), article_count)
