"""Nothing is lost, a result is whole or absent, and a stopped run resumes."""

import os
import stat

import pytest

import minespark
from minespark.runtime.commit import Output
from tests.corpora import mixture, prose, write, write_texts
from tests.results import figures


def snapshot(folder):
    return {p: (p.read_bytes(), p.stat().st_mtime_ns) for p in folder.rglob("*") if p.is_file()}


@pytest.fixture
def corpus(tmp_path):
    return write_texts(tmp_path / "data/in/a.jsonl", [prose(0), prose(0) + " x", prose(1)]).parent


@pytest.mark.parametrize("name", ["data/in", "data/in/out", "data", "link/out"])
def test_an_output_that_overlaps_the_input_is_refused(dedup, corpus, tmp_path, name):
    (tmp_path / "link").symlink_to(corpus)
    before = snapshot(tmp_path)
    assert "overlaps" in dedup(corpus, "--overwrite", code=2, output=tmp_path / name).err
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize("name", ["thesis.tex", "run.json", "kept/mine.jsonl"])
def test_a_folder_with_other_files_is_never_cleared(dedup, corpus, tmp_path, name):
    output = dedup(corpus).folder if "/" in name else tmp_path / "mine"
    write(output / name, b"{}")
    before = snapshot(output)
    assert name in dedup(corpus, "--overwrite", code=2, output=output).err
    assert snapshot(output) == before


def test_repeating_a_finished_run_does_nothing(dedup, corpus):
    first = dedup(corpus)
    before = snapshot(first.folder.parent)
    assert dedup(corpus, output=first.folder).out == first.out
    assert snapshot(first.folder.parent) == before


def test_an_earlier_result_is_replaced_only_on_request_and_only_by_a_whole_one(
    dedup, corpus, stop_at
):
    output = dedup(corpus).folder
    before = snapshot(output)
    assert "--overwrite" in dedup(corpus, "--threshold", 1, code=2, output=output).err
    stop_at("write")
    dedup(corpus, "--threshold", 1, "--overwrite", code=130, output=output)
    assert snapshot(output) == before
    assert dedup(corpus, "--threshold", 1, "--overwrite", output=output).removed == []
    assert sorted(path.name for path in output.parent.iterdir()) == ["data", output.name]


@pytest.mark.parametrize(
    ("stage", "checkpoint"), [("sketch", None), ("verify", "sketches"), ("write", "removals")]
)
def test_a_stopped_run_resumes_to_the_same_result_and_cost(
    dedup, tmp_path, stop_at, stage, checkpoint
):
    path, output = write_texts(tmp_path / "a.jsonl", mixture(7, 100)), tmp_path / "out"
    command = path, "--keep", "longest", "--work-dir", tmp_path / "work"
    clean = dedup(*command)
    stop_at(stage)
    dedup(*command, code=130, output=output)
    resumed = dedup(*command, output=output)
    assert resumed.record["resumed_from"] == checkpoint
    assert (resumed.removed, resumed.counts) == (clean.removed, clean.counts)
    assert figures(resumed.record) == figures(clean.record)
    assert not any((tmp_path / "work").iterdir())


def test_checkpoints_of_other_input_are_not_used(dedup, corpus, tmp_path, stop_at):
    stop_at("write")
    dedup(corpus, code=130, output=tmp_path / "out")
    write_texts(corpus / "a.jsonl", ["a", "b", "a"])
    outcome = dedup(corpus, output=tmp_path / "out")
    assert (outcome.record["resumed_from"], outcome.pairs) == (None, {2: 0})


def test_an_input_that_changes_between_passes_is_an_error(dedup, corpus, stop_at):
    stop_at("sketch", lambda: write_texts(corpus / "a.jsonl", ["a", "b", "c"]))
    assert "changed during the run" in dedup(corpus, code=2).err


def test_a_second_run_on_the_same_output_is_refused(dedup, corpus, tmp_path):
    with Output(tmp_path / "out", overwrite=False).claimed():
        assert "Another run" in dedup(corpus, code=2, output=tmp_path / "out").err


@pytest.mark.parametrize("name", ["notes/run.json", "kept/run.json", "kept/spark.log"])
def test_nested_file_named_like_ours_is_never_deleted(dedup, corpus, name):
    output = dedup(corpus).folder
    write(output / name, b"{}")
    assert name in dedup(corpus, "--overwrite", code=2, output=output).err
    assert (output / name).exists()


@pytest.mark.parametrize(("size", "cause"), [(10, "has 10 bytes, not"), (None, "is missing")])
def test_damaged_result_is_not_reported_as_finished(dedup, corpus, size, cause):
    first = dedup(corpus)
    expected, path = first.kept("a.jsonl"), first.folder / "kept/a.jsonl"
    path.unlink() if size is None else os.truncate(path, size)
    assert f"kept/a.jsonl {cause}" in dedup(corpus, code=2, output=first.folder).err
    assert dedup(corpus, "--overwrite", output=first.folder).kept("a.jsonl") == expected


def get_mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize("mode", [0o700, 0o2770])
def test_output_keeps_its_mode_and_scratch_directories_are_private(
    dedup, corpus, tmp_path, stop_at, mode
):
    output, scratch_modes = tmp_path / "out", []
    output.mkdir()
    output.chmod(mode)
    patterns = ".out.minespark", "work/.minespark-*"
    stop_at(
        "write", lambda: scratch_modes.extend(get_mode(next(tmp_path.glob(p))) for p in patterns)
    )
    for flags in ([], ["--overwrite"]):
        dedup(corpus, "--work-dir", tmp_path / "work", *flags, output=output)
        assert get_mode(output) == mode
    assert scratch_modes == [0o700, 0o700]
    with minespark.dedup(corpus, work_dir=tmp_path / "work"):
        assert get_mode(next(tmp_path.glob(patterns[1]))) == 0o700


@pytest.mark.parametrize(("output_mode", "expected"), [(0o2770, 0o2770), (0o700, 0o2700)])
def test_staging_in_a_group_workspace_follows_the_output(tmp_path, output_mode, expected):
    tmp_path.chmod(0o2775)
    (tmp_path / "out").mkdir()
    (tmp_path / "out").chmod(output_mode)
    previous_umask = os.umask(0o002)
    try:
        with Output(tmp_path / "out", overwrite=False).claimed():
            assert get_mode(tmp_path / ".out.minespark") == expected
    finally:
        os.umask(previous_umask)


def test_every_file_is_synced_before_the_result_appears(dedup, corpus, tmp_path, monkeypatch):
    output, synced = tmp_path / "out", {}
    monkeypatch.setattr(
        os, "fsync", lambda fd: synced.update({os.fstat(fd).st_ino: output.exists()})
    )
    dedup(corpus, output=output)
    expected = {path.stat().st_ino: False for path in [output, *output.rglob("*")]}
    assert synced == expected | {tmp_path.stat().st_ino: True}
