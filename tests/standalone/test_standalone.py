"""Jobs submitted to a real master and two workers, from the built wheel."""

import json
import sys
from pathlib import Path

import networkx as nx
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from minespark.cli.cost_files import read_cost
from tests.commands import COMMANDS, arguments_of, write_inputs
from tests.conftest import Outcome
from tests.graphs import digraph, distance, tangle
from tests.points import blobs, centers_of, lists
from tests.results import assert_same_tables, figures, files_of
from tools.standalone import ARCHIVE, INSTALLED, ROOT, ask, free_port, wait_for

JOB, FAULTY = ROOT / "jobs/dedup_job.py", Path(__file__).with_name("faulty_job.py")
SMALL_TASKS = "--task-bytes", 400_000  # several tasks in a stage, and no rounds
SPECULATION = {
    "": "true",
    ".interval": "50ms",
    ".quantile": "0",
    ".minTaskRuntime": "0",
    ".task.duration.threshold": "200ms",
    ".efficiency.enabled": "false",
}


def conf(prefix, settings):
    return [
        part for key, value in settings.items() for part in ("--conf", f"{prefix}{key}={value}")
    ]


@pytest.fixture(scope="module")
def events(tmp_path_factory):
    return tmp_path_factory.mktemp("events")


@pytest.fixture(scope="module")
def clean(submit, corpus, events):
    logged = conf("spark.eventLog.", {"enabled": "true", "dir": events.as_uri()})
    return submit(*INSTALLED, *logged, JOB, corpus, *SMALL_TASKS)


def test_a_cluster_gives_the_laptops_result(clean, dedup, corpus):
    local = dedup(corpus)
    assert (clean.removed, clean.counts) == (local.removed, local.counts)
    assert files_of(clean.folder / "kept") == files_of(local.folder / "kept")


def test_the_ledgers_bytes_are_those_of_sparks_event_log(clean, events):
    (log,) = events.iterdir()
    text = b"".join(pa.input_stream(part, "zstd").read() for part in log.glob("events_*.zstd"))
    ended = [e for e in map(json.loads, text.splitlines()) if e["Event"].endswith("StageCompleted")]
    totals = [{m["Name"]: m["Value"] for m in e["Stage Info"]["Accumulables"]} for e in ended]
    written = [stage.get("internal.metrics.shuffle.write.bytesWritten", 0) for stage in totals]
    ledger = [(s["name"], s["shuffle_bytes"]) for s in clean.record["cost"]["stages"]]
    assert [nbytes for _, nbytes in ledger] == written[1:]  # after the probe
    assert [(s.name, s.shuffle_bytes) for s in read_cost(str(log)).stages[1:]] == ledger


def test_the_history_server_shows_the_stages_by_name(cluster, clean, events):
    port = free_port()
    options = f"-Dspark.history.ui.port={port} -Dspark.history.fs.logDirectory={events.as_uri()}"
    cluster.start("history", "history", SPARK_HISTORY_OPTS=options)
    wait_for(lambda: ask(port, "api/v1/applications"))
    jobs = ask(port, f"api/v1/applications/{ask(port, 'api/v1/applications')[0]['id']}/jobs")
    assert {"sketch", "verify", "write"} <= {job["description"] for job in jobs}


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc, and two loopback addresses")
@pytest.mark.parametrize("fault", ["kill", "fail", "stall"])
def test_a_fault_in_every_stage_changes_neither_result_nor_cost(
    submit, clean, corpus, tmp_path, fault
):
    twice = conf("spark.speculation", SPECULATION) if fault == "stall" else []
    # An executor takes seconds to come back, so one is killed only in every third stage.
    spared = [stage for stage in range(100) if fault == "kill" and stage % 3 != 1]
    for stage in spared:
        (tmp_path / str(stage)).touch()
    faulty = submit(*INSTALLED, *twice, FAULTY, fault, tmp_path, "dedup", corpus, *SMALL_TASKS)
    assert files_of(faulty.folder) == files_of(clean.folder)
    assert (faulty.counts, figures(faulty.record)) == (clean.counts, figures(clean.record))
    retried = [bool(stage["retried_tasks"]) for stage in faulty.record["cost"]["stages"]]
    assert sum(retried) >= len(retried) // (3 if spared else 1)
    assert [path.name for path in faulty.folder.parent.iterdir()] == ["out"]


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc, and two loopback addresses")
def test_pagerank_survives_an_executor_lost_between_saved_rounds(submit, tmp_path):
    src, dst = tangle(1)
    pq.write_table(pa.table({"src": src, "dst": dst}), tmp_path / "edges.parquet")
    for stage in set(range(100)) - {22}:
        (tmp_path / str(stage)).touch()
    job = "pagerank", tmp_path / "edges.parquet", "--task-bytes", 15_000, "--iterations", 9
    outcome = submit(*INSTALLED, FAULTY, "kill", tmp_path, *job)
    graph = digraph(src, dst)
    vector = np.full(len(graph), 1 / len(graph))
    for matrix in [nx.google_matrix(graph)] * 9:
        vector = vector @ matrix
    assert (
        distance(outcome.by_id("ranks", "pagerank"), dict(zip(graph, vector, strict=True))) < 1e-13
    )
    assert any(stage["retried_tasks"] for stage in outcome.record["cost"]["stages"][20:])


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc, and two loopback addresses")
def test_k_means_with_cached_points_and_failing_tasks_gives_the_laptops_result(
    submit, minespark, saved, tmp_path
):
    job = "kmeans", saved(v=lists(blobs(spread=2)[0])), "-k", 4, "--sample-size", 0
    job += "--task-bytes", 100_000, "--iterations", 2
    faulty = submit(*INSTALLED, FAULTY, "fail", tmp_path, *job)
    assert centers_of(faulty) == pytest.approx(centers_of(minespark(*job)))
    assert faulty.stages("cache points")
    assert all(stage["retried_tasks"] for stage in faulty.stages("assign"))


def test_executors_without_the_package_are_one_message(submit, corpus):
    outcome = submit(JOB, corpus, code=2)
    assert "minespark: An executor's Python says: No module named" in outcome.out + outcome.err
    assert not any(outcome.folder.parent.iterdir())


def test_an_archive_and_s3_leave_nothing_that_executors_need_on_a_disk(
    submit, clean, corpus, bucket
):
    shipped = "--archives", f"{ARCHIVE}#environment"
    path = conf("spark.executorEnv.", {"PYTHONPATH": "environment"})
    source = bucket.upload(corpus, "in")
    submit(*shipped, *path, JOB, source, *SMALL_TASKS, output=bucket.uri("out"))
    assert bucket.result("out") == files_of(clean.folder)
    assert {key.partition("/")[0] for key in bucket.names()} == {"in", "out"}


EVERY_COMMAND = """
import json, sys
from pyspark import SparkContext
from minespark.cli.app import main
SparkContext()
sys.exit(max([main(words) for words in json.loads(sys.argv[1])]))
"""


def test_every_command_gives_the_laptops_result(submit, minespark, tmp_path):
    inputs, script = write_inputs(tmp_path / "in"), tmp_path / "every.py"
    script.write_text(EVERY_COMMAND)
    local, lines = {}, []
    for command in COMMANDS:
        words = arguments_of(command, inputs, lambda other: local[other].folder)
        local[command] = minespark(*words)
        lines.append([*map(str, words), "-o", str(tmp_path / command)])
    submit(*INSTALLED, script, json.dumps(lines))
    for command, expected in local.items():
        assert_same_tables(Outcome(0, "", "", tmp_path / command), expected)
