"""A dedup index lists exactly the documents that committed results hold."""

import errno
import json
import shutil
from functools import partial

import pyarrow as pa
import pytest

import minespark
from minespark import MinesparkError
from minespark.cli.app import main
from minespark.corpus import api
from minespark.corpus.duplicates.index import Index
from minespark.runtime.places import Place
from tests.corpora import lines, prose, write


def write_batch(path, numbers, has_ids=True):
    """Each number is a distinct text. A pair is an id and such a number."""
    pairs = [number if isinstance(number, tuple) else (number, number) for number in numbers]
    rows = [{"id": id, "text": prose(number)} for id, number in pairs]
    return write(path, lines(rows if has_ids else [{"text": row["text"]} for row in rows]))


@pytest.fixture
def index(tmp_path):
    return tmp_path / "state/index"


@pytest.fixture
def output(tmp_path):
    return tmp_path / "state/out"


@pytest.fixture
def add_batch(dedup, index):
    return lambda *given, **named: dedup(*given, "--against", index, "--save-index", index, **named)


@pytest.fixture
def call_dedup(context, index):
    return partial(minespark.dedup, against=index, save_index=index)


def list_indexed_ids(directory):
    batches = Index.open(directory, minespark.DedupOptions(), may_be_new=True).batches
    paths = (directory / "shards" / shard.name for batch in batches for shard in batch.shards)
    return sorted(id for p in paths for id in pa.ipc.open_file(p).read_all()["id"].to_pylist())


def list_kept_ids(*directories):
    paths = (path for directory in directories for path in directory.glob("kept/*.jsonl"))
    return sorted(json.loads(line)["id"] for p in paths for line in p.read_bytes().splitlines())


def read_index_files(directory):
    paths = [directory / "index.json", *directory.glob("shards/*")]
    return {path.name: path.read_bytes() for path in paths}


@pytest.mark.parametrize("is_output_deleted", [False, True])
@pytest.mark.parametrize("change", ["edit", "touch and add", "add", "halve", "shift without ids"])
def test_rerun_into_the_same_output_replaces_its_batch(
    add_batch, index, output, tmp_path, change, is_output_deleted
):
    source, has_ids = tmp_path / "in", change != "shift without ids"
    write_batch(source / "a.jsonl", range(4), has_ids)
    write_batch(source / "b.jsonl", range(4, 8), has_ids)
    add_batch(source, output=output)
    expected_count = {"edit": 8, "halve": 4}.get(change, 9)
    if change == "edit":
        write_batch(source / "a.jsonl", [0, 1, 2, 30])
        write_batch(source / "b.jsonl", range(4, 8))
    elif change == "halve":
        (source / "b.jsonl").unlink()
    elif change == "shift without ids":
        write_batch(source / "a.jsonl", [30, *range(4)], has_ids)
        write_batch(source / "b.jsonl", range(4, 8), has_ids)
    else:
        for path in source.iterdir() if change == "touch and add" else ():
            path.touch()
        write_batch(source / "c.jsonl", [30])
    if is_output_deleted:
        shutil.rmtree(output)
    outcome = add_batch(source, "--overwrite", output=output)
    assert (outcome.counts["kept"], outcome.counts["removed"]) == (expected_count, 0)
    assert "replaced a batch" in outcome.out
    assert list_indexed_ids(index) == (list_kept_ids(output) if has_ids else list(range(9)))


def test_recopied_batch_under_other_paths_replaces_a_moved_output(add_batch, index, tmp_path):
    moved = add_batch(write_batch(tmp_path / "a.jsonl", range(4))).folder.rename(tmp_path / "moved")
    add_batch(write_batch(tmp_path / "copy.jsonl", range(5)), "--overwrite", output=moved)
    assert list_indexed_ids(index) == list_kept_ids(moved) == list(range(5))


def test_reused_paths_with_new_rows_are_a_new_batch(add_batch, index, output, tmp_path):
    add_batch(write_batch(tmp_path / "today.jsonl", range(4)), output=output)
    archived = output.rename(tmp_path / "archived")
    outcome = add_batch(write_batch(tmp_path / "today.jsonl", [5, 6, (7, 0)]), output=output)
    assert outcome.pairs == {7: 0}
    assert list_indexed_ids(index) == list_kept_ids(archived, output)


def test_same_id_and_text_under_another_path_is_a_duplicate(add_batch, tmp_path):
    add_batch(write_batch(tmp_path / "january.jsonl", range(4)))
    assert add_batch(write_batch(tmp_path / "february.jsonl", range(5))).counts["kept"] == 1


@pytest.mark.parametrize("is_saving", [False, True])
def test_row_never_matches_its_own_entry_in_another_output(
    dedup, add_batch, index, output, tmp_path, is_saving
):
    add_batch(write_batch(tmp_path / "a.jsonl", range(4)), output=output)
    before = read_index_files(index)
    source = write_batch(tmp_path / "a.jsonl", [0, 11, 12, 13, 14])
    message = dedup(source, "--against", index, *["--save-index", index] * is_saving, code=2).err
    assert f"Rows of {source} are in the index" in message
    assert str(output) in message
    assert read_index_files(index) == before


def test_overwriting_an_indexed_result_requires_saving(
    minespark, add_batch, index, output, tmp_path
):
    add_batch(write_batch(tmp_path / "a.jsonl", range(4)), output=output)
    source = write_batch(tmp_path / "b.jsonl", range(3))
    for command, *flags in (["dedup", "--against", index], ["dedup"], ["dedup-spans"]):
        message = minespark(command, source, *flags, "--overwrite", code=2, output=output).err
        assert f"Pass --save-index {index}" in message
    assert list_kept_ids(output) == list(range(4))
    shutil.rmtree(index)
    minespark("dedup", source, "--overwrite", output=output)
    assert list_kept_ids(output) == list(range(3))


def test_replacement_stops_only_if_a_needed_row_vanishes(add_batch, index, output, tmp_path):
    add_batch(write_batch(tmp_path / "a.jsonl", range(4)), output=output)
    later = add_batch(write_batch(tmp_path / "b.jsonl", [(10, 2), 11, 12]))
    before = read_index_files(index)
    source = write_batch(tmp_path / "a.jsonl", [0, 1, 3])
    message = add_batch(source, "--overwrite", code=2, output=output).err
    assert f"the batch in {later.folder} removed duplicates of 1 of them (ids '2')" in message
    assert (read_index_files(index), list_kept_ids(output)) == (before, [0, 1, 2, 3])

    # The replacement is compared with the later batch too, and so comes to depend on it.
    write_batch(source, [2, 3, (4, 11), 5])
    for _ in range(2):
        assert add_batch(source, "--overwrite", output=output).pairs == {4: 11}
        assert list_indexed_ids(index) == list_kept_ids(output, later.folder) == [2, 3, 5, 11, 12]
    assert add_batch(tmp_path / "b.jsonl").pairs == {10: 2}
    source = write_batch(tmp_path / "b.jsonl", [12])
    assert "ids '11'" in add_batch(source, "--overwrite", code=2, output=later.folder).err


def test_batch_of_release_0_1_is_replaced_unless_a_later_one_may_need_it(
    add_batch, index, output, tmp_path
):
    add_batch(write_batch(tmp_path / "a.jsonl", range(3)), output=output)
    later = add_batch(write_batch(tmp_path / "b.jsonl", [10, 11]))
    stored = json.loads((index / "index.json").read_text())
    for batch in stored["batches"]:
        del batch["output"], batch["dependencies"]
    (index / "index.json").write_text(json.dumps(stored))
    source = write_batch(tmp_path / "a.jsonl", [0, 1])
    assert "may have removed" in add_batch(source, "--overwrite", code=2, output=output).err
    add_batch(write_batch(source, range(4)), "--overwrite", output=output)
    add_batch(write_batch(tmp_path / "b.jsonl", [10]), "--overwrite", output=later.folder)
    assert list_indexed_ids(index) == list_kept_ids(output, later.folder) == [0, 1, 2, 3, 10]


def intercept_writes(patch, state_directory, callback):
    """Call `callback` before each write, move or deletion of an index's or a result's file."""

    def wrap(original):
        def intercepted(path, *arguments):
            if (
                path.path.startswith(str(state_directory))
                and "/work" not in path.path[len(str(state_directory)) :]
            ):
                callback()
            return original(path, *arguments)

        return intercepted

    for name in ("create", "move", "remove", "remove_folder"):
        patch.setattr(Place, name, wrap(getattr(Place, name)))


@pytest.fixture(params=["new", "replacing"])
def source(request, add_batch, output, tmp_path):
    """Two files to add to the index, either as its first batch or in place of an earlier one."""
    if request.param == "replacing":
        add_batch(write_batch(tmp_path / "in/a.jsonl", [0, 1, 9]), output=output)
    write_batch(tmp_path / "in/a.jsonl", [0, 1])
    return write_batch(tmp_path / "in/b.jsonl", [2, 3]).parent


def restore_state(snapshot, state_directory):
    shutil.rmtree(state_directory)
    shutil.copytree(snapshot, state_directory)


def test_kill_at_any_step_leaves_the_index_agreeing_with_the_output(
    add_batch, source, index, output, tmp_path, monkeypatch
):
    state_directory, snapshots = output.parent, []

    def take_snapshot():
        destination, ignored = (
            tmp_path / f"snapshot-{len(snapshots)}",
            shutil.ignore_patterns("work"),
        )
        snapshots.append(shutil.copytree(state_directory, destination, ignore=ignored))

    with monkeypatch.context() as patch:
        intercept_writes(patch, state_directory, take_snapshot)
        add_batch(source, "--overwrite", output=output)
    distinct_states = {}
    for snapshot in snapshots:
        restore_state(snapshot, state_directory)
        # Between the two renames, the earlier result waits in the staging directory.
        held_ids = list_kept_ids(
            output if output.exists() else state_directory / ".out.minespark/replaced"
        )
        assert list_indexed_ids(index) == held_ids
        has_pending = Index.open(index, minespark.DedupOptions(), may_be_new=True).has_pending
        distinct_states[has_pending, output.exists(), *held_ids] = snapshot
    assert (True, True, 0, 1, 2, 3) in distinct_states  # between the two commits

    for (_, _, *held_ids), snapshot in distinct_states.items():
        restore_state(snapshot, state_directory)
        add_batch(source, *["--overwrite"] * (9 in held_ids), output=output)
        assert list_indexed_ids(index) == list_kept_ids(output) == [0, 1, 2, 3]
        assert "pending" not in json.loads((index / "index.json").read_text())
        restore_state(snapshot, state_directory)
        add_batch(source / "a.jsonl", "--overwrite", output=output)
        assert list_indexed_ids(index) == list_kept_ids(output) == [0, 1]


def test_full_disk_at_any_step_leaves_the_index_agreeing_with_the_output(
    context, source, index, output, tmp_path, monkeypatch
):
    output.parent.mkdir(exist_ok=True)
    initial_state = shutil.copytree(output.parent, tmp_path / "initial")
    command = ["dedup", source, "-o", output, "--against", index, "--save-index", index]
    command += ["--overwrite", "--work-dir", tmp_path / "checkpoints"]
    for failing_step in range(100):
        restore_state(initial_state, output.parent)
        steps = iter(range(failing_step, -1000, -1))

        def fail_once(steps=steps):
            if not next(steps):
                raise OSError(errno.ENOSPC, "No space left on device")

        with monkeypatch.context() as patch:
            intercept_writes(patch, output.parent, fail_once)
            code = main(list(map(str, command)))
        assert list_indexed_ids(index) == list_kept_ids(output)
        assert code == 2 or list_kept_ids(output) == [0, 1, 2, 3]
        if next(steps) >= 0:
            break
    assert 10 < failing_step < 99


def test_python_batch_is_withdrawn_if_its_result_is_not_stored(
    call_dedup, index, output, tmp_path, monkeypatch
):
    source = write_batch(tmp_path / "a.jsonl", range(3))

    def fail(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(OSError, match="No space"), call_dedup(source):
        fail()
    assert list_indexed_ids(index) == []
    with call_dedup(source) as result:
        assert list_indexed_ids(index) == [0, 1, 2]
        with monkeypatch.context() as patch:
            patch.setattr(api, "publish", fail)
            with pytest.raises(OSError, match="No space"):
                result.write(output)
        assert list_indexed_ids(index) == []
        result.write(output)
    assert list_indexed_ids(index) == list_kept_ids(output) == [0, 1, 2]


def test_python_rerun_of_edited_files_replaces_their_batch(call_dedup, index, output, tmp_path):
    with call_dedup(write_batch(tmp_path / "a.jsonl", range(3))) as result:
        result.write(output)
    with call_dedup(write_batch(tmp_path / "a.jsonl", [0, 1, 5])) as result:
        assert result.counts["kept"] == 3
        with pytest.raises(MinesparkError, match="are in the index"):
            result.write(tmp_path / "other")
        assert list_indexed_ids(index) == [0, 1, 2]
        result.write(output, overwrite=True)
    assert list_indexed_ids(index) == list_kept_ids(output) == [0, 1, 5]


def test_python_result_never_overwrites_the_rows_that_it_removed(
    call_dedup, index, output, tmp_path
):
    with call_dedup(write_batch(tmp_path / "a.jsonl", range(3))) as result:
        result.write(output)
    with (
        call_dedup(write_batch(tmp_path / "copy.jsonl", range(4))) as result,
        pytest.raises(MinesparkError, match="this run removed duplicates of 3"),
    ):
        result.write(output, overwrite=True)
    assert list_indexed_ids(index) == list_kept_ids(output) == [0, 1, 2]
