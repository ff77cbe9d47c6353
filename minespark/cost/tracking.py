"""Measuring any Spark code.

Spark's status store keeps only the last thousand stages, so the events are logged to a temporary
folder by Spark's own listener, and read as any event log is.
"""

import json
import logging
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from minespark.cost import ledger
from minespark.cost.events import Events
from minespark.cost.figures import Cost, StageCost
from minespark.errors import MinesparkError

PLAIN_LOG = {"spark.eventLog.compress": "false", "spark.eventLog.rolling.enabled": "false"}
LOGGER = logging.getLogger(__name__)


def context_of(spark: Any) -> Any:
    """The `SparkContext` of a session, or the context itself."""
    if ".connect." in type(spark).__module__:
        raise MinesparkError("minespark needs RDDs, which Spark Connect lacks: use classic Spark.")
    return getattr(spark, "sparkContext", spark)


@contextmanager
def track(spark: Any) -> Iterator[Cost]:
    """Measure the Spark jobs that this thread runs inside the block.

    The cost is filled in when the block ends. A figure that Spark does not record is None.
    A failure to measure is logged as a warning, and never raised.

    >>> with track(spark) as cost:
    ...     _ = spark.range(1000, numPartitions=2).repartition(4).count()
    >>> cost.stages[0].records_out, cost.stages[0].max_reducer_size
    (1000, 250)

    Cost: a few kilobytes of the driver's temporary folder for each task, until the block ends.
    """
    context, tag = context_of(spark), f"minespark-{uuid.uuid4().hex}"
    cost, ours = Cost(()), dict[int, StageCost]()

    def read_events(directory: Path) -> None:
        with _warn_on_error(), (directory / "events").open("rb") as lines:
            measured = Events(tag).read(map(json.loads, lines)).cost(ours)
            object.__setattr__(cost, "stages", measured.stages)

    with ExitStack() as undo:
        with _warn_on_error():
            directory = Path(undo.enter_context(TemporaryDirectory(ignore_cleanup_errors=True)))
            undo.callback(read_events, directory)
            undo.callback(_stop_listener, context, _start_listener(context, directory))
            context.addJobTag(tag)
            undo.callback(_warn_on_error()(context.removeJobTag), tag)
            ledger.observers.append(observer := lambda job, own: ours.update({job: own}))
            undo.callback(ledger.observers.remove, observer)
        yield cost


@contextmanager
def _warn_on_error() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        LOGGER.warning("The cost of the tracked block is incomplete: %s", error)


def _start_listener(context: Any, directory: Path) -> Any:
    """Start writing Spark's events to `directory/events`, and return the listener."""
    java, spark = context._jvm, context._jsc.sc()
    conf = getattr(java, "org.apache.spark.SparkConf")(False)
    for key, value in PLAIN_LOG.items():
        conf.set(key, value)
    listener = getattr(java, "org.apache.spark.scheduler.EventLoggingListener")(
        "events",
        getattr(java, "scala.Option").empty(),
        getattr(java, "java.net.URI")(directory.as_uri()),
        conf,
        spark.hadoopConfiguration(),
    )
    listener.start()
    spark.listenerBus().addToEventLogQueue(listener)  # a slow listener delays the shared queue
    return listener


def _stop_listener(context: Any, listener: Any) -> None:
    with _warn_on_error(), ExitStack() as undo:
        undo.callback(listener.stop)
        if context._jsc is not None and not (spark := context._jsc.sc()).isStopped():
            undo.callback(spark.removeSparkListener, listener)
            if not ledger.wait_for_listeners(spark, ledger.BUS_TIMEOUT_MS):
                LOGGER.warning("Spark's listener bus lags: the cost may lack the last stages.")
