"""Metrics that Spark delays, drops or evicts never fail a job."""

import json
import subprocess
import sys

import pytest

from minespark.cost import track
from minespark.cost.ledger import Ledger, counted_stage
from tests.corpora import prose, write_texts


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    texts = [prose(index % 40, 30) for index in range(50)]
    path = write_texts(tmp_path_factory.mktemp("lagging") / "a.jsonl", texts)
    command = [sys.executable, "-m", "tests.cost.lagging_job", str(path)]
    return json.loads(subprocess.check_output(command, timeout=300).splitlines()[-1])


@pytest.mark.parametrize("name", ["retention", "shared", "appStatus"])
def test_job_succeeds_and_is_tracked(runs, name):
    run = runs[name]
    assert run["removed"] == 10
    ledger_names, tracked_names = (
        [stage["name"] for stage in run[source]["stages"]] for source in ("ledger", "tracked")
    )
    assert ledger_names == tracked_names
    assert run["tracked"]["shuffle_bytes"] > 0
    assert run["ledger"]["shuffle_bytes"] in (None, run["tracked"]["shuffle_bytes"])


def test_metrics_that_never_arrive_are_null_and_not_zero(runs):
    cost = runs["appStatus"]["ledger"]
    assert cost["shuffle_bytes"] is None
    assert {stage["spill_bytes"] for stage in cost["stages"]} == {None}
    assert cost["stages"][0]["records_in"] == 50
    assert runs["appStatus"]["table"].split()[-4:] == ["-"] * 4


def test_job_missing_from_the_status_store_keeps_its_record_counts(context):
    ledger = Ledger(context)
    ledger.record(counted_stage("evicted", 1.0, 5, 7), job=2**30)
    (stage,) = ledger.cost().stages
    assert (stage.records_out, stage.shuffle_bytes) == (7, None)


@pytest.mark.parametrize("target", ["TemporaryDirectory", "_start_listener", "Events"])
def test_track_logs_its_own_failure(context, monkeypatch, caplog, target):
    def raise_error(*_, **__):
        raise OSError("No space left on device")

    monkeypatch.setattr(f"minespark.cost.tracking.{target}", raise_error)
    with track(context) as cost:
        row_count = context.range(10).count()
    assert (row_count, cost.stages, list(context.getJobTags())) == (10, (), [])
    assert "No space left on device" in caplog.text
