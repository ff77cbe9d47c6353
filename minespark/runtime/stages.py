"""The driver's side of a stage. A plan is a sequence of `run.step(...)`, each ended in one way.

Every stage runs at once, as one Spark job, so the next can be sized from what it produced. Its
result stays with Spark, as shuffle files or cached blocks, and can be read any number of times.
"""

import math
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count
from typing import Any, NamedTuple

import pyarrow as pa
from pyspark import RDD, AccumulatorParam, SparkContext, StorageLevel
from pyspark.serializers import CloudPickleSerializer, NoOpSerializer

from minespark.cost.ledger import Ledger, counted_stage
from minespark.runtime.blocks import Blocks, Input, Notes
from minespark.runtime.failures import failure
from minespark.runtime.places import Place
from minespark.runtime.routing import Dealer
from minespark.runtime.session import is_local
from minespark.runtime.stored import Stored, write_chunks
from minespark.runtime.tables import write_table, write_tables
from minespark.runtime.task import (
    Sink,
    Task,
    Work,
    keep_blocks,
    run_task,
    send_blocks,
    tables_of,
    unchanged,
)

DESCRIPTION = "spark.job.description"
SMALLEST_SHARE = 4 << 20  # a task with less work than this costs more to start than it saves

Progress = Callable[[str, int, int], None]  # a stage's name, tasks done, tasks in all


class _Append(AccumulatorParam[list[Any]]):
    def zero(self, value: list[Any]) -> list[Any]:
        return []

    def addInPlace(self, value1: list[Any], value2: list[Any]) -> list[Any]:  # noqa: N802
        value1.extend(value2)
        return value1


@dataclass
class _Totals:
    """A stage's reports, counting one successful task for each partition."""

    notes: dict[int, dict[str, Any]] = field(default_factory=dict)
    records_in: int = 0
    records_out: int = 0
    nbytes: int = 0
    sent: Any = 0
    schema: pa.Schema | None = None

    def add(self, task: Task) -> None:
        if task.index not in self.notes:
            self.notes[task.index] = task.notes
            self.records_in += task.records_in
            self.records_out += task.records_out
            self.nbytes += task.bytes_out
            self.sent = self.sent + task.sent
            self.schema = self.schema or task.schema

    def ordered_notes(self) -> Notes:
        return [self.notes[index] for index in range(len(self.notes))]


class Run:
    """The stages of one job, their costs, and everything that they leave with Spark."""

    def __init__(
        self, context: SparkContext, work: Place, task_bytes: int, progress: Progress | None = None
    ) -> None:
        self.work = work
        self.task_bytes = task_bytes
        self._context: Any = context
        # On one machine, mapping a file costs a tenth of reading Spark's cache through its socket.
        self.maps_files = work.is_local and is_local(str(context.master))
        self.begin()
        self._progress = progress or (lambda *_: None)
        self._reports = context.accumulator([], _Append())
        self._numbers = count()
        self._classes: dict[str, Any] = {}
        self._empty: dict[int, Any] = {}
        self._releases: dict[int, Callable[[], None]] = {}
        self._waiter = ThreadPoolExecutor(1)
        # Spark would choose Kryo, which takes milliseconds to set up for every stream of blocks.
        # Java's serializer copies bytes as fast, if it is told not to remember what it wrote.
        forgetful = self._class("SparkConf")(False).set("spark.serializer.objectStreamReset", "1")
        self._serializer = self._class("serializer.JavaSerializer")(forgetful)

    def begin(self) -> None:
        """Open the ledger, and fix the number of cores that the stages are sized for."""
        self.ledger = Ledger(self._context)
        self.cores: int = self._context.defaultParallelism

    def partitions(self, nbytes: float) -> int:
        """How many tasks should share this much data: within budget, and in whole waves."""
        needed = math.ceil(nbytes / self.task_bytes)
        if needed > self.cores:
            return math.ceil(needed / self.cores) * self.cores
        return max(1, needed, min(self.cores, int(nbytes // SMALLEST_SHARE)))

    def even(self, rows: Stored) -> Stored:
        """The rows in as many partitions as their size calls for."""
        return rows.split(self.partitions(rows.nbytes))

    def step(self, work: Work, *inputs: Input) -> "Step":
        """Describe `work(task, *tables)` over inputs that are partitioned alike."""
        return Step(self, work, inputs)

    def near(self, name: str, rows: Stored) -> Input:
        """Stored rows that many stages will read, cached if that makes it faster."""
        return rows if self.maps_files else self.step(unchanged, rows).cache(name)

    @contextmanager
    def scope(self) -> Iterator[list[Input]]:
        """Free the blocks made inside, except those added to the list that this yields."""
        before, spared = set(self._releases), list[Input]()
        try:
            yield spared
        finally:
            keep = {blocks.dataset for blocks in spared if isinstance(blocks, Blocks)}
            for dataset in set(self._releases) - before - keep:
                self._releases.pop(dataset)()

    def free(self, blocks: Input) -> None:
        if isinstance(blocks, Blocks) and blocks.dataset in self._releases:
            self._releases.pop(blocks.dataset)()

    def free_all(self) -> None:
        while self._releases:
            self._releases.popitem()[1]()

    def close(self) -> None:
        self.free_all()
        self._waiter.shutdown()

    def _partitioned(self, pairs: Any, partitions: int) -> Any:
        """Shuffle a Java pair RDD. All get an equal partitioner, so that their union is a zip."""
        shuffled = pairs.partitionBy(self._class("HashPartitioner")(partitions))
        shuffled.rdd().setSerializer(self._serializer)
        return shuffled

    def _nothing(self, partitions: int) -> Any:
        """Empty partitions, to start tasks that open their own data."""
        if partitions not in self._empty:
            pairs = self._class("api.python.PairwiseRDD")(self._context._jsc.emptyRDD().rdd())
            shuffled = self._partitioned(pairs.asJavaPairRDD(), partitions)
            self._empty[partitions] = self._values(shuffled)
        return self._empty[partitions]

    def _class(self, name: str) -> Any:
        if name not in self._classes:
            self._classes[name] = getattr(self._context._jvm, f"org.apache.spark.{name}")
        return self._classes[name]

    def _values(self, pairs: Any) -> Any:
        return self._class("api.python.PythonRDD").valueOfPair(pairs)

    def _submit(self, name: str, submit: Callable[[], Any]) -> Any:
        """Start a job under the stage's name, which Spark's own pages and event log then show."""
        before = self._context.getLocalProperty(DESCRIPTION)
        self._context.setLocalProperty(DESCRIPTION, name)
        try:
            return submit()
        finally:
            self._context.setLocalProperty(DESCRIPTION, before)

    def _wait(self, name: str, stage: "_Stage", submit: Callable[[], Any]) -> _Totals:
        """Run a job to its end. Another thread blocks on it, so Ctrl-C reaches this one."""
        totals, reports = _Totals(), self._reports.value
        forever = getattr(self._context._jvm, "scala.concurrent.duration.Duration").Inf()
        future = self._submit(name, submit)
        job = self._waiter.submit(future.ready, forever, None)
        try:
            running = True
            while running:
                self._progress(name, len(totals.notes), stage.partitions)
                running = bool(wait([job], timeout=0.2).not_done)
                while reports:
                    origin, task = reports.pop()
                    if origin == stage.number:  # else Spark is rebuilding an earlier one's blocks
                        totals.add(task)
        except BaseException:
            future.cancel()
            raise
        job.result()
        outcome = future.value().get()
        if outcome.isFailure():
            raise failure(outcome.failed().get().toString())
        self._progress(name, stage.partitions, stage.partitions)
        figures = totals.records_in, totals.records_out, totals.sent, stage.closure_bytes
        seconds = time.perf_counter() - stage.start
        self.ledger.record(counted_stage(name, seconds, *figures), future.jobIds().head())
        return totals


class _Stage(NamedTuple):
    """A step that is ready to run."""

    number: int
    start: float
    partitions: int
    closure_bytes: int
    rdd: Any  # the Java RDD of the bytes that its sink yields


@dataclass(frozen=True)
class Step:
    """Work over partitions that has not run yet. It yields tables, or returns one."""

    run: Run
    work: Work
    inputs: tuple[Input, ...]

    @property
    def partitions(self) -> int:
        (partitions,) = {source.partitions for source in self.inputs}
        return partitions

    def then(self, function: Callable[[pa.Table], pa.Table]) -> "Step":
        """Pass each table through `function`, in the same task."""
        return replace(self, work=partial(_then, self.work, function))

    def exchange(self, name: str, router: Dealer) -> Blocks:
        """Send each row to the partition that the router gives it. Cost: one shuffle."""
        run, number = self.run, next(self.run._numbers)
        stage = self._stage(number, partial(send_blocks, number, router))
        pairs = run._class("api.python.PairwiseRDD")(stage.rdd.rdd()).asJavaPairRDD()
        shuffled = run._partitioned(pairs, router.partitions)
        dependency = shuffled.rdd().dependencies().head()
        spark = run._context._jsc.sc()
        run._releases[number] = partial(_release_shuffle, spark, dependency)
        totals = run._wait(name, stage, partial(spark.submitMapStage, dependency))
        return _blocks(number, run._values(shuffled), router.partitions, totals)

    def cache(self, name: str) -> Blocks:
        """Keep each partition's rows on the executor that made them."""
        run, number = self.run, next(self.run._numbers)
        stage = self._stage(number, partial(keep_blocks, number), in_place=True)
        stage.rdd.persist(run._context._getJavaStorageLevel(StorageLevel.DISK_ONLY))
        run._releases[number] = partial(stage.rdd.unpersist, True)
        return _blocks(number, stage.rdd, self.partitions, self._finish(name, stage))

    def keep(self, name: str) -> Blocks | Stored:
        """Hold the rows wherever the executors can read them again fastest."""
        return self.save(name) if self.run.maps_files else self.cache(name)

    def save(self, name: str) -> Stored:
        """Write the rows to the work folder, where they outlive executors and the driver."""
        notes = self._notes(name, partial(write_chunks, self.run.work))
        return replace(Stored.from_tasks([note.pop("chunks") for note in notes]), notes=notes)

    def write(self, name: str, form: str, drafts: Place) -> tuple[list[Place], Notes]:
        """Write the rows as drafts of a result table: one file at least, if only of its columns."""
        sink = partial(write_tables, form, drafts, self.run.task_bytes)
        totals = self._finish(name, self._stage(next(self.run._numbers), sink))
        notes, schema = totals.ordered_notes(), totals.schema or pa.schema([])
        files = [draft for note in notes for draft in note.pop("drafts")]
        return files or [write_table(schema.empty_table(), form, drafts)], notes

    def notes(self, name: str) -> Notes:
        """Run the work for the notes that its tasks leave."""
        return self._notes(name, _discard)

    def _notes(self, name: str, sink: Sink) -> Notes:
        return self._finish(name, self._stage(next(self.run._numbers), sink)).ordered_notes()

    def _finish(self, name: str, stage: _Stage) -> _Totals:
        actions = self.run._class("rdd.AsyncRDDActions")(stage.rdd.rdd(), stage.rdd.classTag())
        return self.run._wait(name, stage, actions.countAsync)

    def _stage(self, number: int, sink: Sink, in_place: bool = False) -> _Stage:
        run, context, start = self.run, self.run._context, time.perf_counter()
        held = [source.rdd for source in self.inputs if isinstance(source, Blocks)]
        together = held[0] if held else run._nothing(self.partitions)
        for other in held[1:]:
            together = together.union(other)
        openers = [source.opener() for source in self.inputs]
        task = partial(run_task, number, self.work, openers, sink, run._reports)
        rdd: Any = RDD(together, context, NoOpSerializer()).mapPartitionsWithIndex(task, in_place)
        rdd._bypass_serializer = True
        closure_bytes = len(CloudPickleSerializer().dumps(task))
        return _Stage(number, start, self.partitions, closure_bytes, rdd._jrdd)


def _blocks(stage: int, rdd: Any, partitions: int, totals: _Totals) -> Blocks:
    rows, notes = totals.records_out, totals.ordered_notes()
    return Blocks(stage, rdd, partitions, totals.schema, rows, totals.nbytes, totals.sent, notes)


def _then(
    work: Work, function: Callable[[pa.Table], pa.Table], *arguments: Any
) -> Iterator[pa.Table]:
    return map(function, tables_of(work(*arguments)))


def _discard(_: Task, tables: Iterator[pa.Table]) -> list[Any]:
    for _rows in tables:
        pass
    return []


def _release_shuffle(spark: Any, dependency: Any) -> None:
    cleaner = spark.cleaner()
    if cleaner.isDefined():
        cleaner.get().doCleanupShuffle(dependency.shuffleId(), True)
