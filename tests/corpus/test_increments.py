import json
import random
import shutil
from pathlib import Path

import pytest

import minespark
from tests.corpora import edited, lines, mixture, prose, words, write, write_texts
from tests.reference import jaccard, missed, shingles
from tests.results import files_of

STORED = Path(__file__).parent / "stored"


def batches(folder, texts, *ends):
    rows = [{"id": at, "text": text} for at, text in enumerate(texts)]
    bounds = enumerate(zip([0, *ends], [*ends, None], strict=True))
    return [write(folder / f"{n}.jsonl", lines(rows[a:b])) for n, (a, b) in bounds]


def verdicts(*outcomes):
    names = "id", "duplicate_of", "similarity", "reason"
    return [[row[name] for name in names] for outcome in outcomes for row in outcome.removed]


@pytest.mark.parametrize("options", [[], ["--method", "simhash"]])
def test_increments_equal_one_run_without_the_old_text(dedup, tmp_path, options):
    texts = [*mixture(3, 200), "Hi", "", "hi ", ""]
    random.Random(1).shuffle(texts)
    parts, index = batches(tmp_path / "in", texts, 60, 120), tmp_path / "index"
    whole, outcomes = dedup(*parts, *options), []
    for part in parts:
        outcomes.append(dedup(part, "--against", index, "--save-index", index, *options))
        assert outcomes[-1].kept(part.name) == whole.kept(part.name)
        part.unlink()
    assert verdicts(*outcomes) == verdicts(whole)
    old = next(row for row in outcomes[2].removed if 60 <= row["duplicate_of"] < 120)
    assert (old["duplicate_of_file"], old["duplicate_of_row"]) == (
        str(parts[1]),
        old["duplicate_of"] - 60,
    )


def test_both_promises_hold_among_template_pages_that_no_task_can_hold(dedup, tmp_path):
    rng = random.Random(2)
    template = words(rng, 100)
    pages = [template + words(rng, 30) for _ in range(120)]
    texts = [" ".join(page) for page in pages + [edited(rng, page, 1) for page in pages[60:]]]
    old, new = batches(tmp_path, texts, 120)
    assert not dedup(old, "--save-index", tmp_path / "index", "--task-bytes", 40_000).pairs
    outcome = dedup(new, "--against", tmp_path / "index", "--task-bytes", 60_000)
    sets = list(map(shingles, texts))
    assert outcome.counts["rounds"]
    assert all(
        r["similarity"] == jaccard(sets[r["id"]], sets[r["duplicate_of"]]) for r in outcome.removed
    )
    assert len(outcome.pairs) == 60
    assert not missed(sets, outcome.pairs)


def test_a_retried_batch_changes_nothing_and_never_matches_itself(dedup, tmp_path, stop_at):
    texts, index = [prose(1), prose(2), prose(1), prose(3), prose(3)], tmp_path / "index"
    first, second = batches(tmp_path / "in", texts, 2)
    both = "--against", index, "--save-index", index
    done = dedup(first, *both)
    for stage in ("write index", "write"):
        stop_at(stage)
        dedup(second, *both, code=130, output=tmp_path / "out")
    assert dedup(second, *both, output=tmp_path / "out").pairs == {2: 0, 4: 3}
    saved = files_of(index)
    assert len(list((index / "shards").iterdir())) == 3  # one holds the second's dependencies
    again = dedup(shutil.copy(second, tmp_path / "fetched again.jsonl"), *both)
    assert again.pairs == {2: 0, 4: 3}
    assert "this very batch" in again.out
    assert "other documents of it" in dedup(second, *both, "--keep", "last", code=2).err
    assert "in the index" in dedup(tmp_path / "in", *both, code=2).err
    assert files_of(index) == saved
    shutil.rmtree(index)
    assert "no longer holds" in dedup(first, *both, code=2, output=done.folder).err


def test_a_batch_that_another_run_overtook_is_compared_again(dedup, tmp_path, stop_at):
    parts, index = batches(tmp_path, [prose(1), prose(2), prose(2)], 1, 2), tmp_path / "index"
    both = "--against", index, "--save-index", index
    dedup(parts[0], *both)
    stop_at(
        "name edits", lambda: minespark.dedup(parts[1], against=index, save_index=index).close()
    )
    assert "meanwhile" in dedup(parts[2], *both, code=2, output=tmp_path / "out").err
    assert dedup(parts[2], *both, output=tmp_path / "out").pairs == {2: 1}


def test_unsuitable_indexes_are_refused_and_left_alone(dedup, tmp_path):
    path, index = write_texts(tmp_path / "in/a.jsonl", ["a"]), tmp_path / "index"
    shutil.copytree(STORED / "index-1", index)
    write(tmp_path / "mine/notes.txt", b"mine")
    for arguments, cause in [
        (["--against", index, "--threshold", 0.7], "threshold 0.8, not 0.7"),
        (["--save-index", index, "--ngram", 3], "ngram 5, not 3"),
        (["--against", index, "--seed", 2], "seed 1, not 2"),
        (["--against", index, "--preset", "fineweb"], "verified"),
        (["--against", tmp_path / "absent"], "holds no index"),
        (["--save-index", tmp_path / "mine"], "not empty"),
        (["--save-index", tmp_path / "in/index"], "overlaps"),
    ]:
        assert cause in dedup(path.parent, *arguments, code=2).err
    assert (
        "overlaps"
        in dedup(path, "--save-index", tmp_path / "o/i", code=2, output=tmp_path / "o").err
    )
    assert files_of(index) == files_of(STORED / "index-1")
    next((index / "shards").iterdir()).write_bytes(b"cut")
    assert "damaged" in dedup(path, "--against", index, code=2).err
    (index / "index.json").write_text(json.dumps({"kind": "dedup index", "format": 99}))
    assert "newer" in dedup(path, "--against", index, code=2).err


def test_an_index_of_format_1_opens_for_a_dataframe_with_other_ids(spark):
    frame = spark.createDataFrame(
        [(7, prose(1) + " more"), (8, "HI"), (9, prose(3))], ["id", "text"]
    )
    with minespark.dedup(frame, against=STORED / "index-1") as result:
        assert sorted(result.removed.collect()) == [(7, "a", 96 / 97, "near"), (8, "c", 1, "exact")]
