"""URIs with one slash, and detecting a file that changed but kept its size and mtime."""

import json
import os
from pathlib import Path

import pytest

from minespark import MinesparkError
from minespark.cli.app import main
from minespark.runtime import places
from minespark.runtime.listing import list_files
from minespark.runtime.options import JobOptions
from minespark.runtime.places import Place
from tests.corpora import write, write_texts
from tests.scanning import scan_texts


@pytest.mark.parametrize("prefix", ["file:", "file://", "FILE:", "file://localhost", "file:///"])
def test_a_file_uri_is_a_local_path(tmp_path, prefix):
    path = tmp_path / "a b%é#?"
    assert Place.of(prefix + path.as_uri().removeprefix("file://")) == Place(str(path))


@pytest.mark.parametrize("uri", ["file://data/in", "file://"])
def test_a_file_uri_with_a_host_or_without_a_path_is_refused(uri):
    with pytest.raises(MinesparkError, match="absolute path and no host"):
        Place.of(uri)


@pytest.mark.parametrize("name", ["file:x", "12:30/x", "./hdfs:/x", "a%20b"])
def test_other_names_are_relative_paths(name):
    assert Place.of(name).path == os.path.abspath(name)


def test_other_uris_with_one_slash_name_their_file_system(monkeypatch):
    monkeypatch.setattr(places, "_filesystem", lambda root: (None, "b" if "//b/" in root else "/"))
    assert Place.of("hdfs:/a/x") == Place.of("hdfs:///a/x") == Place("/a/x", "hdfs:///")
    assert Place.of(Path("s3a://b/x")) == Place("b/x", "s3://b/")


def test_every_path_option_takes_a_uri_with_one_slash(context, tmp_path, monkeypatch):
    source = write_texts(tmp_path / "in/a.jsonl", ["a", "b", "a"])
    config = write(tmp_path / "job.toml", b"seed = 7")
    (current_directory := tmp_path / "current").mkdir()
    monkeypatch.chdir(current_directory)
    flags = {"--config": config, "--work-dir": tmp_path / "w", "--save-index": tmp_path / "index"}
    arguments = [f"{flag}=file:{path}" for flag, path in flags.items()]
    assert main(["dedup", f"file:{source}", "-o", f"file:{tmp_path}/out", *arguments]) == 0
    manifest = json.loads((tmp_path / "out/run.json").read_text())
    assert (manifest["counts"]["removed"], manifest["options"]["seed"]) == (1, 7)
    assert (tmp_path / "index/index.json").exists()
    assert not any(current_directory.iterdir())


def replace_keeping_mtime(path, old, new):
    status = path.stat()
    while path.stat().st_ctime_ns == status.st_ctime_ns:  # the kernel's clock ticks coarsely
        path.write_bytes(path.read_bytes().replace(old, new))
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


@pytest.mark.parametrize("input_name", ["a.jsonl", "link.jsonl"])
def test_an_edit_that_keeps_size_and_mtime_is_detected(tmp_path, input_name):
    path, options = write_texts(tmp_path / "a.jsonl", ["one", "two"]), JobOptions()
    (tmp_path / "link.jsonl").symlink_to(path)
    before = list_files([tmp_path / input_name], options)
    assert scan_texts(before.files) == ["one", "two"]
    assert list_files([tmp_path / input_name], options) == before
    replace_keeping_mtime(path, b"two", b"one")
    after = list_files([tmp_path / input_name], options)
    assert len({(i.files[0].size, i.files[0].modified) for i in (before, after)}) == 1
    assert after.fingerprint(options) != before.fingerprint(options)
    with pytest.raises(MinesparkError, match="changed during the run"):
        scan_texts(before.files)


def test_another_host_may_read_its_own_copy_of_a_file(tmp_path, monkeypatch):
    path = write_texts(tmp_path / "a.jsonl", ["one", "two"])
    files = list_files([path], JobOptions()).files
    replace_keeping_mtime(path, b"one", b"one")
    monkeypatch.setattr("platform.node", lambda: "executor")
    assert scan_texts(files) == ["one", "two"]
    write_texts(path, ["three"])
    with pytest.raises(MinesparkError, match="changed during the run"):
        scan_texts(files)


def test_a_resume_discards_checkpoints_after_such_an_edit(dedup, tmp_path, stop_at):
    path = write_texts(tmp_path / "a.jsonl", ["one", "two", "one"])
    stop_at("write")
    dedup(path, code=130, output=tmp_path / "out")
    replace_keeping_mtime(path, b"two", b"one")
    outcome = dedup(path, output=tmp_path / "out")
    assert (outcome.record["resumed_from"], outcome.pairs) == (None, {1: 0, 2: 0})
