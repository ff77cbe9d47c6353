"""The ledger of our own jobs: logical records as our tasks counted them, and bytes as Spark did.

Spark's metrics arrive asynchronously, and it may delay, drop or evict them. Those of a stage are
then None: metrics never fail a job.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from py4j.protocol import Py4JJavaError

from minespark.cost.figures import Cost, StageCost

# Each read of the status store waits for Spark's event queues, so stages are read in batches.
MAX_PENDING_STAGES = 32
RETENTION_KEYS, DEFAULT_RETENTION = ("spark.ui.retainedJobs", "spark.ui.retainedStages"), 1000
# Milliseconds to wait for the event queues: at first, and after one wait has timed out.
BUS_TIMEOUT_MS, LAGGING_BUS_TIMEOUT_MS = 5000, 100
SPARK_METRICS = "shuffle_bytes", "spill_bytes", "collected_bytes", "retried_tasks"

# Each is told of every stage and its Spark job. That is how `track` learns logical records.
observers: list[Callable[[int, StageCost], None]] = []


def counted_stage(
    name: str,
    seconds: float,
    records_in: int,
    records_out: int,
    reducers: np.ndarray | int = 0,
    broadcast_bytes: int | None = None,
) -> StageCost:
    """A stage before Spark's figures are added. `reducers` holds the records sent to each."""
    largest = int(np.max(reducers))
    return StageCost(
        name=name,
        seconds=round(seconds, 3),
        shuffle_bytes=0,
        records_in=records_in,
        records_out=records_out,
        replication_rate=records_out / records_in if records_in else 0.0,
        max_reducer_size=largest,
        skew=largest / float(np.mean(reducers)) if largest else None,
        spill_bytes=0,
        broadcast_bytes=broadcast_bytes,
        collected_bytes=0,
        retried_tasks=0,
    )


def wait_for_listeners(scala_context: Any, timeout_ms: int) -> bool:
    """Return whether Spark's listeners handled every pending event within `timeout_ms`."""
    with suppress(Py4JJavaError):
        scala_context.listenerBus().waitUntilEmpty(timeout_ms)
        return True
    return False


class Ledger:
    """Collects the stages of one run."""

    def __init__(self, context: Any) -> None:
        self._spark = context._jsc.sc()
        self._stages: list[StageCost] = []
        self._unsettled: dict[int, int] = {}  # position in _stages: Spark's job id
        self._timeout_ms = BUS_TIMEOUT_MS
        conf = self._spark.conf()
        retention = min(conf.getInt(key, DEFAULT_RETENTION) for key in RETENTION_KEYS)
        # The store also retains each job's skipped ancestor stages.
        self._max_pending = min(MAX_PENDING_STAGES, max(1, retention // MAX_PENDING_STAGES))

    def record(self, stage: StageCost, job: int | None = None) -> None:
        self._stages.append(stage)
        if job is not None:
            self._unsettled[len(self._stages) - 1] = job
            for observer in list(observers):
                observer(job, stage)
        if len(self._unsettled) >= self._max_pending:
            self._settle()

    def restore(self, cost: Cost) -> None:
        """Add stages that an interrupted run had finished."""
        self._stages.extend(cost.stages)

    def cost(self, since: int = 0) -> Cost:
        self._settle()
        return Cost(tuple(self._stages[since:]))

    def __len__(self) -> int:
        return len(self._stages)

    def _settle(self) -> None:
        if self._unsettled:
            if not wait_for_listeners(self._spark, self._timeout_ms):
                self._timeout_ms = LAGGING_BUS_TIMEOUT_MS
            while self._unsettled:
                index, job_id = self._unsettled.popitem()
                metrics = None
                with suppress(Py4JJavaError):  # the store lacks the job, a stage or a task
                    metrics = _read_metrics(self._spark.statusStore(), job_id)
                metrics = metrics or dict.fromkeys(SPARK_METRICS)
                self._stages[index] = replace(self._stages[index], **metrics)


def _read_metrics(store: Any, job_id: int) -> dict[str, Any] | None:
    """Return Spark's metrics of a job's own stage, counting one successful task a partition.

    Returns None if the store has not received all of the job's events, or has evicted tasks.
    """
    job = store.job(job_id)
    if not job.stageIds().nonEmpty():
        return None
    # A job lists its ancestors' stages too, and numbers its own last.
    stage_id = max(map(int, job.stageIds().mkString(" ").split()))
    last = store.lastStageAttempt(stage_id)
    # The job's own status may lag: Spark releases the caller of a map stage before it posts that.
    if last.status().name() != "COMPLETE":
        return None
    attempts = job.numCompletedTasks() + job.numFailedTasks() + job.numKilledTasks()
    attempts += job.numActiveTasks()
    if not last.attemptId() and attempts == last.numTasks():
        tasks, partitions = [(last, last.shuffleWriteBytes())], attempts
    else:  # a stage's own totals are then off by a quarter either way
        done = _successes(store, stage_id, last.attemptId() + 1)
        tasks, partitions = [(m, m.shuffleWriteMetrics().bytesWritten()) for m in done], len(done)
    if partitions < last.numTasks():
        return None
    return {
        "shuffle_bytes": sum(written for _, written in tasks),
        "spill_bytes": sum(metrics.diskBytesSpilled() for metrics, _ in tasks),
        "collected_bytes": sum(metrics.resultSize() for metrics, _ in tasks),
        "retried_tasks": attempts - partitions,
    }


def _successes(store: Any, stage: int, attempts: int) -> list[Any]:
    metrics = {}
    for attempt in range(attempts):
        tasks = store.taskList(stage, attempt, 2**31 - 1).iterator()
        while tasks.hasNext():
            task = tasks.next()
            if task.status() == "SUCCESS":
                metrics[task.partitionId()] = task.taskMetrics().get()
    return list(metrics.values())
