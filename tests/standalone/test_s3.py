"""Input, output and resuming on an S3 server, where nothing can be renamed or locked."""

import json

import pytest

import minespark
from minespark import MinesparkError
from minespark.cli.app import main
from minespark.runtime import claims, places
from minespark.runtime.commit import Output
from minespark.runtime.places import Place
from tests.corpora import prose, write_texts
from tests.results import figures, files_of


@pytest.fixture
def command(context, bucket, corpus):
    source = bucket.upload(corpus, "in")
    return lambda *options: main(["dedup", source, "-o", bucket.uri("out"), *options])


@pytest.fixture
def short_leases(monkeypatch):
    monkeypatch.setattr(claims, "RENEW_SECONDS", 0.3)
    monkeypatch.setattr(claims, "LEASE_SECONDS", 3)


def stray(bucket):
    listed = {f"out/{name}" for name in json.loads(bucket.read("out/run.json"))["files"]}
    files = {key for key in bucket.names() if not key.endswith("/") or key.startswith(".")}
    return {key for key in files - listed if not key.startswith("in/")} - {"out/run.json"}


def test_s3_gives_the_local_result_and_leaves_nothing_else(command, bucket, dedup, corpus):
    assert command() == 0
    assert bucket.result("out") == files_of(dedup(corpus).folder)
    assert not stray(bucket)
    assert command() == 0
    assert command("--mark-only") == 2
    assert command("--mark-only", "--overwrite") == 0
    assert not stray(bucket)


def test_a_stopped_run_resumes(command, bucket, dedup, corpus, stop_at):
    stop_at("verify")
    assert command() == 130
    assert not any(key.startswith("out/") for key in bucket.names())
    assert command() == 0
    record, local = json.loads(bucket.read("out/run.json")), dedup(corpus)
    assert record["resumed_from"] == "sketches"
    assert (bucket.result("out"), figures(record)) == (
        files_of(local.folder),
        figures(local.record),
    )


def test_a_commit_cut_short_has_no_record_and_is_finished_by_the_next_run(
    command, bucket, dedup, corpus, monkeypatch
):
    move = Place.move

    def cut(self, target):
        if target.name == "part-1.jsonl":
            raise OSError("the connection was lost")
        move(self, target)

    with monkeypatch.context() as patch:
        patch.setattr(Place, "move", cut)
        assert command() == 2
    assert "out/kept/part-0.jsonl" in bucket.names()
    assert "out/run.json" not in bucket.names()
    assert command() == 0
    assert bucket.result("out") == files_of(dedup(corpus).folder)


def test_a_second_run_is_refused_while_the_first_lives(command, bucket, short_leases, capsys):
    with (first := Output(bucket.uri("out"), overwrite=False)).claimed():
        assert command() == 2
        assert first.is_claimed()
    assert "Another run is writing" in capsys.readouterr().err


def test_a_dead_runs_claim_does_not_block(command, bucket, short_leases):
    bucket.objects.put_object(Key=".out.minespark/claims/dead", Body=b"")
    assert command() == 0
    assert not stray(bucket)


def test_a_run_that_stalled_and_was_replaced_does_not_commit(bucket, short_leases, monkeypatch):
    monkeypatch.setattr(claims, "RENEW_SECONDS", 1000)
    stalled, successor = (Output(bucket.uri("out"), overwrite=False) for _ in range(2))
    with stalled.claimed(), successor.claimed(), pytest.raises(MinesparkError, match="took over"):
        stalled.commit({}, [], {})


def test_an_object_too_large_for_the_servers_copy_is_streamed(bucket, monkeypatch):
    monkeypatch.setattr(places, "LARGEST_COPY", 2)
    bucket.place("a").write(b"whole")
    bucket.place("a").move(bucket.place("b"))
    assert (bucket.names(), bucket.read("b")) == (["b"], b"whole")


def test_python_works_in_s3_and_shows_no_secret(spark, bucket, corpus, dedup):
    bucket.upload(corpus, "in")
    source, work, out = (bucket.uri(name, "testing:hunter2@") for name in ("in", "work", "out"))
    with minespark.dedup(source, work_dir=work) as result:
        assert result.removed.count() == dedup(corpus).counts["removed"]
        result.write(out)
    assert not stray(bucket)
    assert b"hunter2" not in bucket.read("out/run.json") + bucket.read("out/report.html")


def test_an_index_and_test_items_live_in_s3_and_hold_no_secret(context, corpus, bucket, tmp_path):
    index, (first, second, _) = bucket.uri("index", "testing:hunter2@"), sorted(corpus.iterdir())
    minespark.dedup(first, save_index=index, exhaustive=True).close()
    tests = bucket.upload(write_texts(tmp_path / "t/a.jsonl", [prose(1)]).parent, "tests")
    steps = [
        {"command": "dedup", "against": index, "save_index": index, "exhaustive": True},
        {"command": "decontaminate", "against": tests},
    ]
    with (
        minespark.pipeline(second, steps, work_dir=bucket.uri("work")) as later,
        minespark.dedup([first, second], exhaustive=True) as both,
    ):
        later.write(tmp_path / "later")
        both.write(tmp_path / "both")
    assert files_of(tmp_path / "later/kept").items() <= files_of(tmp_path / "both/kept").items()
    record, card = (tmp_path / "later/run.json").read_bytes(), bucket.read("index/index.json")
    assert len(json.loads(card)["batches"]) == 2
    assert b"hunter2" not in record + card


def test_a_rerun_replaces_the_batch_of_an_s3_output(context, bucket, tmp_path):
    index, output = (bucket.uri(name, "testing:hunter2@") for name in ("index", "out"))
    for seeds in ([1, 2], [1, 3, 4]):
        source = write_texts(tmp_path / "a.jsonl", list(map(prose, seeds)))
        flags = "--against", index, "--save-index", index, "--overwrite"
        assert main(["dedup", str(source), "-o", output, *flags]) == 0
    stored, manifest = bucket.read("index/index.json"), bucket.read("out/run.json")
    assert b"hunter2" not in stored + manifest
    assert json.loads(manifest)["counts"]["kept"] == 3
    (batch,) = json.loads(stored)["batches"]
    assert (batch["rows"], Place.of(batch["output"])) == (3, bucket.place("out"))
