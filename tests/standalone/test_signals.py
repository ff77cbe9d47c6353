"""The command as a process: interrupted, killed, and out of disk."""

import os
import signal
import subprocess
import sys

import psutil
import pytest

from tests.corpora import prose, write_texts
from tests.results import figures, files_of
from tools.standalone import wait_for

# The command, held in its "verify" stage by a task that says so and never ends.
HELD = """
import pathlib, sys, time
from minespark.cli.app import program
from minespark.corpus.duplicates import verify
mark = pathlib.Path(sys.argv.pop())
verify._sweep = lambda *_: (mark.touch(), time.sleep(600))
program()
"""


def command(corpus, output):
    return [*map(str, ("dedup", corpus, "-o", output, "--master", "local[2]"))]


def running(process):
    return process.is_running() and process.status() != psutil.STATUS_ZOMBIE


@pytest.mark.parametrize(("sent", "code"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_a_signal_leaves_no_process_and_no_result_and_the_run_resumes(
    corpus, tmp_path, dedup, sent, code
):
    output, mark = tmp_path / "out", tmp_path / "held"
    driver = psutil.Popen(
        [sys.executable, "-c", HELD, *command(corpus, output), mark],
        stderr=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    )
    wait_for(mark.exists)
    family = driver.children(recursive=True)
    assert len(family) >= 3  # Java, Python's daemon and a worker
    (os.killpg if sent == signal.SIGINT else os.kill)(driver.pid, sent)  # as a terminal does
    assert b"Traceback" not in driver.communicate(timeout=30)[1]
    assert driver.returncode == code
    wait_for(lambda: not any(map(running, family)), seconds=15)
    assert not output.exists()

    resumed, clean = dedup(corpus, output=output), dedup(corpus)
    assert resumed.record["resumed_from"] == "sketches"
    assert files_of(output) == files_of(clean.folder)
    assert figures(resumed.record) == figures(clean.record)


@pytest.mark.parametrize(("room", "full"), [("300k", "shuffle"), ("1500k", "kept")])
def test_a_full_disk_is_one_message_and_no_result(tmp_path, room, full):
    texts = [prose(n, 2000) for n in range(100)]
    texts += [text + " x" for text in texts if full == "shuffle"]
    source, disk = write_texts(tmp_path / "a.jsonl", texts), tmp_path / "disk"
    disk.mkdir()
    own_mounts = ["unshare", "--map-root-user", "--mount"]
    mount = f"mount -t tmpfs -o size={room} tmpfs {disk}"
    if subprocess.run(" ".join([*own_mounts, mount]), shell=True).returncode:
        pytest.skip("a small disk cannot be mounted here")
    script = f'{mount}; "$@"; code=$?; ls {disk}; exit $code'
    run = [sys.executable, "-m", "minespark", *command(source, disk / "out")]
    done = subprocess.run([*own_mounts, "sh", "-c", script, "sh", *run], capture_output=True)
    messages = [line for line in done.stderr.splitlines() if not line.endswith(b" tasks")]
    assert (done.returncode, done.stdout, len(messages)) == (2, b"", 1), done.stderr
    assert b"No space left on device" in messages[0]
