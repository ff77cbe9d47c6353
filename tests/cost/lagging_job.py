"""Print the costs of dedup runs on a Spark that retains one stage and whose listener bus lags."""

import json
import sys
import threading

from pyspark.java_gateway import ensure_callback_server_started

import minespark
from minespark.cost import ledger, track
from minespark.runtime.session import start_context

RELEASED = threading.Event()


class BlockingListener:
    """A Spark listener that blocks its queue until `RELEASED` is set."""

    class Java:
        implements = ("org.apache.spark.scheduler.SparkListenerInterface",)

    def __getattr__(self, name):
        if not name.startswith("on"):
            raise AttributeError(name)
        return lambda _event: RELEASED.wait() and None


def run_dedup(context, path):
    with track(context) as tracked, minespark.dedup(path) as result:
        removed_count, cost = result.counts["removed"], result.cost
    return {
        "removed": removed_count,
        "ledger": cost.to_json(),
        "tracked": tracked.to_json(),
        "table": str(cost),
    }


def main(path):
    ledger.BUS_TIMEOUT_MS = 2000
    settings = {f"spark.ui.retained{name}": "1" for name in ("Jobs", "Stages", "Tasks")}
    context = start_context("local[2]", settings)
    ensure_callback_server_started(context._gateway)
    runs = {"retention": run_dedup(context, path)}
    for queue_name in ("shared", "appStatus"):
        context._jsc.sc().listenerBus().addToQueue(BlockingListener(), queue_name)
        runs[queue_name] = run_dedup(context, path)
    print(json.dumps(runs), flush=True)
    RELEASED.set()
    context.stop()


if __name__ == "__main__":
    main(sys.argv[1])
