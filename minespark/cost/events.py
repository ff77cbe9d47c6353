"""Cost figures from Spark's events, as its event log holds them.

Spark numbers a stage anew in each job that needs it, so a stage is known here by its last RDD and,
unless it writes a shuffle, its number. Running it again to replace lost output counts as retries.

Some of Spark's "records" are batches: those in a shuffle of a Python RDD, and those read from a
cache. They are reported as unknown.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from minespark.cost.broadcasts import Broadcasts
from minespark.cost.figures import Cost, StageCost

Event = dict[str, Any]
# What our own tasks count, and Spark cannot.
LOGICAL = (
    *("name", "records_in", "records_out", "replication_rate"),
    *("max_reducer_size", "skew", "broadcast_bytes"),
)


class _Task(NamedTuple):
    input_records: int
    received_records: int
    received_bytes: int
    output_records: int
    sent_records: int
    sent_bytes: int
    spill_bytes: int
    collected_bytes: int

    @classmethod
    def of(cls, metrics: Event) -> "_Task":
        read, written = metrics["Shuffle Read Metrics"], metrics["Shuffle Write Metrics"]
        return cls(
            metrics["Input Metrics"]["Records Read"],
            read["Total Records Read"],
            read["Remote Bytes Read"] + read["Local Bytes Read"],
            metrics["Output Metrics"]["Records Written"],
            written["Shuffle Records Written"],
            written["Shuffle Bytes Written"],
            metrics["Disk Bytes Spilled"],
            metrics["Result Size"],
        )


class _Shape(NamedTuple):
    """What is known of a stage when its job starts, whether or not it then runs."""

    name: str
    job: int
    rdd: int
    parents: list[int]
    sends_batches: bool
    reads_cache: bool


@dataclass
class _Stage:
    shape: _Shape
    shuffles: bool
    tasks: dict[int, _Task] = field(default_factory=dict)  # by partition
    attempts: int = 0
    seconds: float = 0
    broadcast_bytes: int | None = None

    def total(self, figure: str) -> int:
        return sum(getattr(task, figure) for task in self.tasks.values())


class Events:
    """Follows one application's events. With a `tag`, only the jobs that carry it count."""

    def __init__(self, tag: str | None = None) -> None:
        self._tag = tag
        self._shapes: dict[int, _Shape] = {}
        self._stages: dict[int, _Stage] = {}  # by Spark's number; several may be one stage
        self._senders: dict[int, _Stage] = {}  # by last RDD
        self._broadcasts = Broadcasts()

    def read(self, events: Iterable[Event]) -> "Events":
        for event in events:
            match event["Event"]:
                case "SparkListenerJobStart":
                    self._start_job(event)
                case "SparkListenerTaskEnd" if event["Stage ID"] in self._shapes:
                    self._end_task(event)
                case "SparkListenerStageCompleted":
                    self._end_stage(event["Stage Info"])
                case _:
                    self._broadcasts.read(event)
        return self

    def _start_job(self, event: Event) -> None:
        properties = event.get("Properties") or {}
        if self._tag and self._tag not in properties.get("spark.job.tags", "").split(","):
            return
        for info in event["Stage Infos"]:
            rdds = info["RDD Info"]
            last = max(rdds, key=lambda rdd: rdd["RDD ID"])
            self._shapes[info["Stage ID"]] = _Shape(
                properties.get("spark.job.description") or info["Stage Name"],
                event["Job ID"],
                last["RDD ID"],
                info["Parent IDs"],
                last["Name"] == "PairwiseRDD",
                any(r["Storage Level"][f"Use {x}"] for r in rdds for x in ("Disk", "Memory")),
            )

    def _end_task(self, event: Event) -> None:
        number, info = event["Stage ID"], event["Task Info"]
        if number not in self._stages:
            stage = _Stage(self._shapes[number], event["Task Type"] == "ShuffleMapTask")
            if stage.shuffles:
                stage = self._senders.setdefault(stage.shape.rdd, stage)
            self._stages[number] = stage
        stage = self._stages[number]
        stage.attempts += 1
        if event["Task End Reason"]["Reason"] == "Success":
            partition = info.get("Partition ID", info["Index"])
            stage.tasks.setdefault(partition, _Task.of(event["Task Metrics"]))

    def _end_stage(self, info: Event) -> None:
        if stage := self._stages.get(info["Stage ID"]):
            stage.seconds += (info["Completion Time"] - info["Submission Time"]) / 1000
            used = self._broadcasts.used_by({metric["ID"] for metric in info["Accumulables"]})
            if used is not None:
                stage.broadcast_bytes = (stage.broadcast_bytes or 0) + used

    def cost(self, ours: Mapping[int, StageCost] | None = None) -> Cost:
        """The stages in the order that they began. `ours` has the ledger's entry for some jobs."""
        stages = list({id(stage): stage for stage in self._stages.values()}.values())
        readers: dict[int, _Stage] = {}
        for stage in stages:
            for parent in stage.shape.parents:
                readers.setdefault(self._shapes[parent].rdd, stage)
        figures = []
        for stage in stages:
            measured = self._figures(stage, readers.get(stage.shape.rdd))
            if own := (ours or {}).get(stage.shape.job):
                measured = replace(measured, **{name: getattr(own, name) for name in LOGICAL})
            figures.append(measured)
        return Cost(tuple(figures))

    def _receives_batches(self, stage: _Stage) -> bool:
        return any(self._shapes[parent].sends_batches for parent in stage.shape.parents)

    def _figures(self, stage: _Stage, reader: _Stage | None) -> StageCost:
        # Spark records neither rows that come from the driver nor rows that go to it.
        records_in = stage.total("input_records") + stage.total("received_records") or None
        if stage.shape.reads_cache or self._receives_batches(stage):
            records_in = None
        records_out: int | None = stage.total("output_records") or None
        largest: int | None = 0
        skew = None
        if stage.shuffles:
            records_out = None if stage.shape.sends_batches else stage.total("sent_records")
            largest = None
            if reader and reader.tasks:
                unit = "received_bytes" if self._receives_batches(reader) else "received_records"
                loads = [getattr(task, unit) for task in reader.tasks.values()]
                largest = max(loads) if unit == "received_records" else None
                skew = max(loads) * len(loads) / sum(loads) if any(loads) else None
        return StageCost(
            name=stage.shape.name,
            seconds=round(stage.seconds, 3),
            shuffle_bytes=stage.total("sent_bytes"),
            records_in=records_in,
            records_out=records_out,
            replication_rate=(
                records_out / records_in if records_in and records_out is not None else None
            ),
            max_reducer_size=largest,
            skew=skew,
            spill_bytes=stage.total("spill_bytes"),
            broadcast_bytes=stage.broadcast_bytes,
            collected_bytes=stage.total("collected_bytes"),
            retried_tasks=stage.attempts - len(stage.tasks),
        )
