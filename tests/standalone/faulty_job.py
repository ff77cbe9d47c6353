"""A job with a fault in one task of every stage, but for those whose numbers the folder has.

Usage: faulty_job.py (kill | fail | stall) MARKS_FOLDER COMMAND ARGUMENTS...
"""

import os
import signal
import sys
import time
from functools import partial
from pathlib import Path

from minespark.cli.app import main
from minespark.runtime import stages, task


def faulty(fault, marks, stage, *arguments):
    """The fault comes when the task has done its work, and written what it writes."""
    yield from task.run_task(stage, *arguments)
    if arguments[-2] != 0:
        return
    first, second = marks / f"{stage}", marks / f"{stage}-again"
    if first.exists():
        second.touch()
        return
    first.touch()
    if fault == "fail":
        raise ValueError("a passing fault")
    if fault == "kill":
        daemon = Path(f"/proc/{os.getppid()}/stat").read_text()
        os.kill(int(daemon.rpartition(")")[2].split()[1]), signal.SIGKILL)  # its parent, the JVM
        os._exit(1)
    deadline = time.monotonic() + 60
    while not second.exists() and time.monotonic() < deadline:  # then both attempts finish
        time.sleep(0.001)


if __name__ == "__main__":
    stages.run_task = partial(faulty, sys.argv[1], Path(sys.argv[2]))
    sys.exit(main(sys.argv[3:]))
