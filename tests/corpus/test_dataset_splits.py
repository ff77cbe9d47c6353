"""Of duplicates, the one in an evaluation split is kept."""

import numpy as np
import pytest

import minespark as package
from minespark.corpus.dataset_splits import compute_split_ranks, find_split_name
from minespark.runtime.formats.reader import DataFile
from minespark.runtime.places import Place
from tests.corpora import lines, prose, write


def create_file(name):
    return DataFile(Place.of(name), name, 0, None, "text" if "txt" in name else "jsonl", None)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("data/validation-00000-of-00001.jsonl", "validation"),
        ("wiki.Valid.jsonl", "valid"),
        ("split=test/part-0.jsonl", "test"),
        ("train_test_split/dev2.jsonl", "dev"),
        ("dev/train.jsonl", "train"),
        ("train/test_notes.txt", "train"),
        ("latest/devices.jsonl", None),
    ],
)
def test_the_split_is_read_from_the_path(name, expected):
    assert find_split_name(create_file(name)) == expected


def test_a_test_directory_of_documents_is_a_split_only_beside_train():
    for other, rank_count in (("src/a.txt", 1), ("train/a.txt", 2)):
        ranks = compute_split_ranks([create_file(other), create_file("test/a.txt")])
        assert len(set(ranks.values())) == rank_count


@pytest.fixture
def dataset(tmp_path):
    """Ids 0 to 7. Text 0 is in all three splits, 1 in train and dev, and 2 twice in train."""
    ids = iter(range(8))
    for name, seeds in (("a/train", [0, 1, 2, 2]), ("b/dev", [0, 1]), ("c/test", [0, 3])):
        rows = [{"id": next(ids), "text": prose(s), "vector": np.eye(4)[s].tolist()} for s in seeds]
        write(tmp_path / f"in/{name}.jsonl", lines(rows))
    return tmp_path / "in"


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["dedup"], {0: 6, 4: 6, 1: 5, 3: 2}),
        (["dedup", "--keep", "max:id", "--task-bytes", 4096], {0: 6, 4: 6, 1: 5, 2: 3}),
        (["dedup", "--no-prefer-evaluation"], {4: 0, 6: 0, 5: 1, 3: 2}),
        (["dedup-spans"], {0: 6, 4: 6, 1: 5, 3: 2}),
        (["dedup-semantic"], {0: 6, 4: 6, 1: 5, 3: 2}),
    ],
)
def test_test_precedes_validation_which_precedes_train(minespark, dataset, arguments, expected):
    assert minespark(arguments[0], dataset, *arguments[1:]).pairs == expected


def test_each_step_of_a_pipeline_prefers_evaluation_splits(spark, dataset):
    steps = [{"command": "dedup", "group_by": "id"}, {"command": "dedup-spans", "unit": "line"}]
    with package.pipeline(dataset, steps) as result:
        assert sorted(row.id for row in result.kept.collect()) == [2, 5, 6, 7]
