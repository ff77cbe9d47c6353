import pytest

from minespark import MinesparkError
from minespark.runtime.listing import list_files
from minespark.runtime.options import JobOptions
from minespark.runtime.places import Place
from minespark.runtime.source import Source
from tests.corpora import lines, prose, write


@pytest.fixture
def tree(tmp_path):
    for name in ["b/2.jsonl", "b/10.jsonl", "a [1]/x.csv", "a [1]/deep/y.jsonl", "_z.jsonl"]:
        write(tmp_path / name, b"")
    return tmp_path


def names(*inputs, **options):
    return [file.name for file in list_files(inputs, JobOptions(**options)).files]


def test_order_is_by_argument_and_then_by_path(tree):
    expected = ["b/10.jsonl", "b/2.jsonl", "a [1]/deep/y.jsonl", "a [1]/x.csv"]
    assert names(tree / "b", tree / "a [1]", tree / "b/2.jsonl") == expected


def test_globs_and_patterns_choose_files(tree):
    assert names(tree / "*/*.jsonl") == ["b/10.jsonl", "b/2.jsonl"]
    assert names(tree / "**/[y_]*.jsonl") == ["_z.jsonl", "a [1]/deep/y.jsonl"]
    assert names(tree, include="*.jsonl", exclude=["b/*", "y.*"]) == ["_z.jsonl"]


def test_links_are_followed_but_not_in_circles(tree):
    (tree / "b/loop").symlink_to(tree / "b")
    (tree / "b/other").symlink_to(tree / "a [1]/deep")
    assert names(tree / "b") == ["10.jsonl", "2.jsonl", "other/y.jsonl"]
    (tree / "b/lost.jsonl").symlink_to(tree / "nowhere")
    with pytest.raises(MinesparkError, match=r"lost\.jsonl is a broken link"):
        names(tree / "b")


@pytest.mark.parametrize(
    ("name", "given", "cause"),
    [
        ("a.jsonl", "b.jsonl", "does not exist"),
        ("a.xlsx", "a.xlsx", "extension"),
        ("d/a.xlsx", "d", "no data files"),
        ("t/_delta_log/0.json", "t", "pass the DataFrame"),
    ],
)
def test_inputs_that_cannot_be_read_are_refused(tmp_path, name, given, cause):
    write(tmp_path / name, b"")
    with pytest.raises(MinesparkError, match=cause):
        names(tmp_path / given)


def test_many_small_files_share_few_tasks(tmp_path):
    for number in range(2000):
        write(tmp_path / f"{number}.txt", b"text")
    source = Source.plan(list_files([tmp_path], JobOptions()).files, JobOptions(), {}, cores=2)
    assert (source.partitions, len(source.splits)) == (4, 2000)


def test_a_place_never_shows_credentials():
    place = Place.of("s3a://KEY:SECRET@bucket/a/b?region=us-east-1&endpoint_override=localhost:1")
    assert str(place / "c") == "s3://bucket/a/b/c"
    assert "SECRET" not in repr(place)


def test_a_hugging_face_snapshot_works_as_it_is(dedup, tmp_path):
    snapshot = tmp_path / "snapshots/abc"
    texts = {
        "en/train-00000-of-00001": [0, 1],
        "en/validation-00000-of-00001": [1, 2],
        "fr/train": [0],
    }
    for number, (name, seeds) in enumerate(texts.items()):
        blob = write(tmp_path / f"blobs/{number}", lines({"text": prose(s)} for s in seeds))
        (snapshot / name).parent.mkdir(parents=True, exist_ok=True)
        (snapshot / f"{name}.jsonl").symlink_to(blob)
    others = [".cache/x.json", ".gitattributes", "README.md", "dataset_infos.json", "notes.txt"]
    for name in others:
        write(snapshot / name, b"not data")
    record = dedup(snapshot).record
    assert record["skipped"] == [str(snapshot / name.split("/")[0]) for name in others]
    assert {k: v["removed"] for k, v in record["by_split"].items()} == {"train": 2, "validation": 0}
    assert {k: v["kept"] for k, v in record["by_folder"].items()} == {"en": 3, "fr": 0}
