"""Reading a sample of the input on this machine, without Spark, and timing it."""

import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import islice

import numpy as np
import pyarrow as pa

from minespark.runtime.columns import Columns, OpenSplit
from minespark.runtime.formats.reader import DataFile, Split
from minespark.runtime.options import JobOptions
from minespark.runtime.source import FILE_COST, Scan, pack_splits

PLACES = 32  # stretches of the input that are read side by side
TIMED_WRITES = 3  # batches


@dataclass
class Sample[T]:
    """What `work` made of each block of neighbouring rows. Seconds are the processor's."""

    blocks: list[T] = field(default_factory=list)
    fraction: float = 1  # of the input's bytes
    read_seconds: float = 0
    work_seconds: float = 0


def sample[T](
    files: Sequence[DataFile],
    options: JobOptions,
    columns: Columns,
    budget: int,
    work: Callable[[pa.Table], T],
) -> Sample[T]:
    """Apply `work` to about `budget` bytes of the columns, from random places in the files.

    A file that cannot be split is sampled from its start.
    """
    total = sum(file.size for file in files)
    piece = max(1, budget // (2 * PLACES), total >> 16)
    tasks = pack_splits(files, options, piece, 2 * piece)
    work(next(Scan(tasks[0], options, columns).tables()).slice(0, 100))  # loads the kernels
    order = np.random.default_rng(options.seed).permutation(len(tasks))
    waiting = deque(Scan(tasks[i], options, columns) for i in order)

    def steps(scan: Scan) -> Iterator[tuple[T, int, float, float]]:
        start, opened = time.thread_time(), 0
        for rows in filter(len, scan.tables()):
            read, files = time.thread_time(), len(scan.counts) - opened
            made = work(rows)
            yield made, rows.nbytes + files * FILE_COST, read - start, time.thread_time() - read
            start, opened = time.thread_time(), opened + files

    result, scans, spent = Sample[T](), list(waiting), 0
    reading: list[Iterator[tuple[T, int, float, float]]] = []
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        while (reading or waiting) and spent < budget:
            while waiting and len(reading) < PLACES:
                reading.append(steps(waiting.popleft()))
            done = list(pool.map(lambda source: next(source, None), reading))
            reading = [source for source, step in zip(reading, done, strict=True) if step]
            for made, nbytes, read_seconds, work_seconds in filter(None, done):
                result.blocks.append(made)
                result.read_seconds += read_seconds
                result.work_seconds += work_seconds
                spent += nbytes
    if reading or waiting:
        result.fraction = min(1, sum(scan.consumed for scan in scans) / total)
    return result


def copy_seconds(files: Sequence[DataFile], options: JobOptions, columns: Columns) -> float:
    """The processor's time to read all the files whole and write them again, from the largest."""
    file = max(files, key=lambda file: file.size)
    split = OpenSplit(Split(file, 0, file.size), options, columns)
    split.resolve()
    start = time.thread_time()
    with split.reader.writer(pa.MockOutputStream()) as write:
        for batch in islice(split.batches(whole=True), TIMED_WRITES):
            write(batch, np.ones(len(batch), bool))
    rate = (time.thread_time() - start) / (split.reader.consumed + FILE_COST)
    return rate * sum(file.size + FILE_COST for file in files)
