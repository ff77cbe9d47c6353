"""A file that may hold data is read, or the run stops and names it."""

import pytest

from minespark import MinesparkError
from minespark.runtime.options import FieldOptions, JobOptions
from tests.corpora import write
from tests.scanning import list_names


@pytest.fixture
def select_names(tmp_path):
    def select(names, pattern="", **options):
        for name in names:
            write(tmp_path / name, b"")
        return list_names(tmp_path / pattern, **options)

    return select


@pytest.mark.parametrize(
    "names",
    [
        ["changelog.jsonl", "contract.jsonl", "license.jsonl"],
        ["NOTICE.parquet", "a.parquet", "citation.csv", "readme.jsonl.gz"],
        ["city.json", "state.json"],
        ["_committed_orders.csv", "_started_2020.jsonl", "a.jsonl"],
        ["a.jsonl.gzip", "b.parquet.gzip", "c.parquet.snappy", "d.csv.bzip2"],
        ["0/README.md", "0/guide.md", "1/README.md", "1/guide.md"],
        ["LICENSE.txt", "README.md", "changelog.md", "notice.txt"],
        ["README.md", "docs/guide.md"],
        ["a.warc.wet.gz", "b.warc.gz"],
    ],
    ids=lambda names: names[0],
)
def test_every_data_file_is_read_whatever_its_name(select_names, names):
    assert select_names(names) == names


@pytest.mark.parametrize(
    ("expected", "skipped"),
    [
        (["data/a.jsonl"], ["README.md", "data/LICENSE.txt", "README_zh.md", "md5sums.txt"]),
        (["a.parquet"], ["dataset_info.json", "state.json", "_SUCCESS", "_committed_1", "b.png"]),
        (["a.txt"], ["dataset-metadata.json", "README.md"]),
        (["a.csv"], ["a.csv.zip"]),
        (["b.warc", "wet/a.1.warc.wet.gz", "wet/c.wet"], ["warc/a.1.warc.gz", "c.warc.zst"]),
        (["a.warc.wet"], ["a.warc"]),
    ],
)
def test_files_that_describe_or_repeat_the_data_are_skipped(select_names, expected, skipped):
    assert select_names(expected + skipped) == expected


def test_table_jobs_skip_documentation_but_not_tables_with_similar_names(select_names):
    names = ["README.txt", "CITATION.txt", "a/citation.txt", "a/notes.txt"]
    assert select_names(names, options_type=FieldOptions) == names[2:]


@pytest.mark.parametrize("options_type", [JobOptions, FieldOptions])
@pytest.mark.parametrize("text", ["0.txt", "docs/a.md", "repository/README.md", "readme_7.txt"])
@pytest.mark.parametrize("other", ["metadata.csv", "index.json", "meta/a.parquet"])
def test_text_files_beside_another_format_are_refused(select_names, options_type, text, other):
    with pytest.raises(MinesparkError, match=f"{text}, and .*{other}.*--include"):
        select_names([text, other], options_type=options_type)


def test_the_suggested_patterns_select_either_format(select_names):
    names = ["0.txt.gz", "metadata.csv.gz"]
    with pytest.raises(MinesparkError, match=r"--include '\*.txt.gz', --include '\*.csv.gz'"):
        select_names(names)
    assert select_names(names, include="*.txt.gz") == names[:1]
    assert select_names(names, exclude="*.txt.gz") == names[1:]
    assert select_names(names, "*.csv.gz") == names[1:]


@pytest.mark.parametrize("name", ["b.jsonl.lz4", "b.csv.zip", "b.json.snappy"])
def test_data_in_an_unsupported_compression_is_refused(select_names, name):
    with pytest.raises(MinesparkError, match=f"{name}: .* compression is not supported"):
        select_names(["a.jsonl", name])
    assert select_names([], exclude=name) == ["a.jsonl"]


@pytest.mark.parametrize("pattern", ["**/en/**/*.jsonl", "**/en/*.jsonl", "*/**/?.jsonl", "a/**"])
def test_recursive_globs_agree_with_pathlib(select_names, tmp_path, pattern):
    names = ["en/0.jsonl", "a/en/1.jsonl", "a/en/b/2.jsonl", "a/b/en/c/d/3.jsonl", "a/fr/4.jsonl"]
    selected = [name.rpartition("/")[2] for name in select_names(names, pattern)]
    assert sorted(selected) == sorted(p.name for p in tmp_path.glob(pattern) if p.is_file())
