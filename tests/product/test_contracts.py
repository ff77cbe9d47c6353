"""What every command promises: one answer, nothing lost, bad input named, resuming and limits.

Stored formats are in tests/stored, and the standalone cluster's turn is in tests/standalone.
"""

import json
import os
import shutil
from pathlib import Path

import pytest

from minespark.cli.app import app, main
from minespark.runtime.commit import Output
from minespark.runtime.formats.reader import MAX_RECORD_BYTES
from tests.commands import COMMANDS, arguments_of
from tests.conftest import Outcome
from tests.results import assert_same_tables, files_of

READERS = [command for command, arguments in COMMANDS.items() if "." in arguments]
ONE_PASS = {"blend", "recommend", "predict", "similar-items", "fold-in", "split", "apply"}
# These follow the order of their rows or the size of their blocks, within their guarantees.
ORDERED = {"bfr", "sgd", "bpr", "two-tower", "sketch quantiles"}


@pytest.fixture
def finished(run_variant):
    return lambda command: Outcome(0, "", "", run_variant(command))


@pytest.fixture
def words(command, inputs, finished):
    return arguments_of(command, inputs, lambda other: finished(other).folder)


def with_main_input(words, folder, change):
    at = next(
        n for n, w in enumerate(words) if isinstance(w, Path) and w.suffix in (".csv", ".jsonl")
    )
    path = folder / words[at].name
    path.write_text(change(words[at].read_text().splitlines(keepends=True), path.suffix == ".csv"))
    return [*words[:at], path, *words[at + 1 :]], path


def test_the_suite_knows_every_command():
    names = {name for name in app if name[0] != "-"} - {"cost", "plan", "sketch"}
    assert set(COMMANDS) == names | {f"sketch {name}" for name in app["sketch"] if name[0] != "-"}


@pytest.mark.parametrize("command", COMMANDS)
def test_a_killed_run_of_other_tasks_resumes_to_the_same_answer(
    minespark, finished, command, words, tmp_path, monkeypatch
):
    def killed(*_):
        raise KeyboardInterrupt

    words, output = [*words, "--task-bytes", 16_000], tmp_path / "out"
    with monkeypatch.context() as patch:
        patch.setattr(Output, "commit", killed)
        minespark(*words, code=130, output=output)
    resumed = minespark(*words, output=output)
    assert resumed.record.get("resumed_from") or command in ONE_PASS
    assert [path.name for path in tmp_path.iterdir()] == ["out"]
    if command not in ORDERED:
        assert_same_tables(resumed, finished(command))


@pytest.mark.parametrize("command", COMMANDS)
def test_nothing_is_lost_and_a_finished_run_is_not_repeated(
    minespark, finished, command, words, inputs, tmp_path
):
    before, output = (
        files_of(inputs),
        Path(shutil.copytree(finished(command).folder, tmp_path / "out")),
    )
    result = files_of(output)
    assert "Nothing to do" in minespark(*words, output=output).err
    assert "--overwrite" in minespark(*words, "--seed", 2, code=2, output=output).err
    (output / "mine.txt").write_bytes(b"mine")
    assert "mine.txt" in minespark(*words, "--overwrite", code=2, output=output).err
    for path in (word for word in words if isinstance(word, Path) and word.suffix != ".toml"):
        assert "overlaps" in minespark(*words, "--overwrite", code=2, output=path.parent).err
    assert (files_of(inputs), files_of(output)) == (before, result | {"mine.txt": b"mine"})


@pytest.mark.parametrize("command", READERS)
def test_a_bad_row_is_named_or_set_aside(minespark, finished, command, words, tmp_path):
    def spoiled(rows, is_csv):
        return "".join([*rows[:4], "1,2,3,4,5,6,7\n" if is_csv else "{oops\n", *rows[4:]])

    words, path = with_main_input(words, tmp_path, spoiled)
    assert f"{path}, line 5" in minespark(*words, code=2).err
    outcome = minespark(*words, "--on-error", "skip")
    assert outcome.counts["rejected"] == len(outcome.table("rejected")) == 1
    assert outcome.record["counts"].keys() == finished(command).counts.keys()


@pytest.mark.parametrize("command", READERS)
def test_a_record_past_the_limit_is_refused_by_its_line(minespark, command, words, tmp_path):
    words, path = with_main_input(words, tmp_path, lambda rows, _: "".join(rows))
    line = len(path.read_bytes().splitlines()) + 1
    os.truncate(path, path.stat().st_size + MAX_RECORD_BYTES + 1)
    said = minespark(*words, "--on-error", "skip", code=2).err
    assert f"{path}, line {line}: the record is larger than the limit" in said


@pytest.mark.parametrize("count", [None, 0, 1])
@pytest.mark.parametrize("command", READERS)
def test_no_rows_or_one_give_a_result_or_one_message(
    context, command, words, count, tmp_path, capsys
):
    words, _ = with_main_input(
        words,
        tmp_path,
        lambda rows, is_csv: "" if count is None else "".join(rows[: count + is_csv]),
    )
    code, said = main([*map(str, words), "-o", str(tmp_path / "out")]), capsys.readouterr().err
    if code:
        assert (code, said.count("minespark: "), (tmp_path / "out").exists()) == (2, 1, False)
    else:  # NaN is no JSON
        json.loads((tmp_path / "out/run.json").read_text(), parse_constant=pytest.fail)
        assert (tmp_path / "out/report.html").exists()
