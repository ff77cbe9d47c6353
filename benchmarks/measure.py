"""Time a command as a user would run it, and watch the memory of all its processes."""

import os
import shutil
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from tempfile import TemporaryFile

import psutil

HERE, BIN = Path(__file__).parent, Path(sys.executable).parent
PYTHON = sys.executable, HERE / "programs/from_python.py"
SAMPLE_SECONDS = 0.2
HOPELESS = 22  # times our time, after which a peer may be stopped


@dataclass
class Contender:
    """A command from files to files. `judge` describes the quality of what it wrote."""

    name: str
    command: Sequence[object]
    source: Path | None = None
    judge: Callable[[Path], str] = lambda _: ""
    most_runs: int | None = None
    times_itself: bool = False  # it leaves out its start, and writes its time to OUTPUT.seconds
    stopped_by: "Contender | None" = None  # ours, which has run before it
    also_watch: Mapping[str, psutil.Process] = field(default_factory=dict)  # such as Spark workers
    other_peaks: Counter[str] = field(default_factory=Counter)
    times: list[float] = field(default_factory=list)
    peak: int = 0
    quality: str = ""

    @property
    def seconds(self) -> float:
        return median(self.times)


Races = Iterator[tuple[str, list[Contender]]]


@dataclass(frozen=True)
class Bench:
    """A job's races. Each public method of a subclass is a suite of them."""

    data: Path
    output: Path
    peers: Path  # their Python
    seed: int

    @property
    def older_peers(self) -> Path:
        """The Python of the peers that have no wheel for ours."""
        return self.peers.parents[2] / "older-peers/bin/python"


def _resident(process: psutil.Process, itself: bool = True) -> int:
    total = 0
    with suppress(psutil.Error):
        for member in [process] * itself + process.children(recursive=True):
            total += member.memory_info().rss
    return total


def measure(contender: Contender, output: Path) -> None:
    """Run it once, and record its time, memory and quality."""
    # Nobody waits for the disk: not for input, and not for what the last contender wrote.
    shutil.rmtree(output, ignore_errors=True)
    os.sync()
    for file in contender.source.rglob("*.*") if contender.source else ():
        with file.open("rb") as data, open(os.devnull, "wb") as nowhere:
            shutil.copyfileobj(data, nowhere, 1 << 24)

    with TemporaryFile() as log, ThreadPoolExecutor(1) as waiter:
        start = time.perf_counter()
        process = subprocess.Popen(list(map(str, contender.command)), stdout=log, stderr=log)
        watched, ended = psutil.Process(process.pid), waiter.submit(process.wait)
        while wait([ended], SAMPLE_SECONDS).not_done:
            ours = contender.stopped_by
            if ours and time.perf_counter() - start > HOPELESS * ours.seconds:
                for member in [*watched.children(recursive=True), watched]:
                    member.kill()
                contender.times.append(time.perf_counter() - start)
                contender.quality = "stopped"
                return
            contender.peak = max(contender.peak, _resident(watched))
            others = contender.also_watch.items()
            contender.other_peaks |= Counter({name: _resident(p, False) for name, p in others})
        contender.times.append(time.perf_counter() - start)
        if process.returncode:
            log.seek(0)
            raise RuntimeError(f"{contender.name} failed:\n{log.read().decode()[-3000:]}")
    if contender.times_itself:
        contender.times[-1] = float(output.with_suffix(".seconds").read_text())
    peaks = (f"{name} {peak / 1e9:.2f} GB" for name, peak in contender.other_peaks.items())
    contender.quality = "; ".join([contender.judge(output), *peaks])


def race(title: str, contenders: Sequence[Contender], output: Path, runs: int) -> None:
    """Run the contenders in turn, `runs` times over, and print a table. All write to `output`."""
    for turn in range(runs):
        for contender in contenders:
            if turn < (contender.most_runs or runs):
                measure(contender, output)
    shutil.rmtree(output, ignore_errors=True)
    print(f"\n## {title}\n")
    print("| | Seconds (range) | Speed | Peak memory | Result |", "|---" * 5 + "|", sep="\n")
    for c in contenders:
        print(
            f"| {c.name} | {c.seconds:.2f} ({min(c.times):.2f}-{max(c.times):.2f}) "
            f"| {contenders[0].seconds / c.seconds:.2f}x | {c.peak / 1e9:.2f} GB | {c.quality} |",
            flush=True,
        )
