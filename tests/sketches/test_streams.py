import datetime as dt
import json
import os
import runpy
import signal
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path

import numpy as np

from minespark.sketches import HyperLogLog, Sketch, functions
from minespark.sketches.frames import windowed_sketches

EXAMPLE = Path(__file__).parents[2] / "jobs/sketch_stream_job.py"
BIG, MIDNIGHT = 2**53 + 1, dt.datetime(2024, 1, 1, tzinfo=dt.UTC)


def arrive(folder, events):
    """Events are a minute, a site, a user and a page."""
    folder.mkdir(exist_ok=True)
    lines = [
        json.dumps(
            {"time": str(MIDNIGHT + dt.timedelta(minutes=m)), "site": s, "user": u, "page": p}
        )
        for m, s, u, p in events
    ]
    (folder / ".draft").write_text("\n".join(lines))
    (folder / ".draft").rename(folder / f"{len(list(folder.iterdir()))}.json")


def minute(moment):
    return (moment.astimezone(dt.UTC) - MIDNIGHT) // dt.timedelta(minutes=1)


def test_a_stream_that_is_killed_and_restarted_equals_the_batch_result(spark, tmp_path):
    rng, folder, output = np.random.default_rng(0), tmp_path / "events", tmp_path / "out"
    events = [
        (
            m // 40 - int(rng.integers(9)),
            [None, "a"][m % 2],
            BIG + int(rng.integers(9000)),
            f"/{m % 7}",
        )
        for m in range(400, 7000)
    ]
    arrive(folder, events[:3000])
    settings = (
        "--master local[1] --conf spark.sql.shuffle.partitions=2 --conf spark.ui.enabled=false"
    )
    settings += " --driver-java-options -XX:TieredStopAtLevel=1 pyspark-shell"
    first = subprocess.Popen(
        [sys.executable, EXAMPLE, folder, output],
        env=os.environ
        | {
            "PYSPARK_SUBMIT_ARGS": settings,
            "PYSPARK_PYTHON": sys.executable,
            "SPARK_LOCAL_DIRS": str(tmp_path),
        },
        start_new_session=True,
    )
    try:
        for marker, then in (("commits/0", events[3000:5000]), ("offsets/2", events[5000:])):
            deadline = time.monotonic() + 200
            while not (output / "checkpoint" / marker).exists():
                assert first.poll() is None
                assert time.monotonic() < deadline
                time.sleep(0.02)
            arrive(folder, then)
    finally:
        os.killpg(first.pid, signal.SIGKILL)
        first.wait()
    assert not (output / "checkpoint/commits/3").exists()

    arrive(folder, [(1000, "a", 1, "/")])  # which closes every earlier hour
    example = runpy.run_path(str(EXAMPLE))
    writer = example["hourly"](example["read_events"](spark, str(folder)), str(output))
    writer.trigger(availableNow=True).start().awaitTermination()

    hours = defaultdict(list)
    for when, site, user, _ in events:
        hours[site, when // 60 * 60].append(user)
    rows = spark.read.parquet(str(output / "hours")).collect()
    assert len(rows) == len(hours) == 6
    for row in rows:
        users = hours[row.site, minute(row.window.start)]
        assert row.users == HyperLogLog().update(users).to_bytes()
        assert Sketch.from_bytes(row.pages).total == len(users)


def test_sliding_windows_update_and_drop_only_rows_for_closed_windows(spark, tmp_path):
    folder, latest = tmp_path / "events", {}
    arrive(folder, [(5, BIG, 1, ""), (15, BIG, 2, ""), (15, None, 9, ""), (26, BIG, 3, "")])
    events = spark.readStream.schema("time timestamp, site bigint, user bigint").json(str(folder))
    spans = {"window": "20 minutes", "slide": dt.timedelta(minutes=10), "watermark": "1 minute"}
    windows = windowed_sketches(
        events, time="time", **spans, by="site", mode="update", users=HyperLogLog().of("user")
    )

    def note(batch, _):
        for site, window, found in batch.select(
            "site", "window", functions.estimate("users")
        ).collect():
            latest[site, minute(window.start), minute(window.end)] = found.estimate

    query = (
        windows.writeStream.outputMode("update")
        .foreachBatch(note)
        .option("checkpointLocation", str(tmp_path / "state"))
        .start()
    )
    try:
        query.processAllAvailable()
        arrive(folder, [(12, BIG, 4, "")])  # behind the watermark, but one of its windows is open
        query.processAllAvailable()
    finally:
        query.stop()
    assert latest == {
        (BIG, -10, 10): 1,
        (BIG, 0, 20): 2,
        (BIG, 10, 30): 3,
        (BIG, 20, 40): 1,
        (None, 0, 20): 1,
        (None, 10, 30): 1,
    }
