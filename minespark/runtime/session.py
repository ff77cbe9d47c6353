"""Starting Spark, or joining the caller's.

A `SparkSession` takes seconds longer to start than a `SparkContext`, so one is made only when a
DataFrame is asked for.
"""

import os
import shlex
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from py4j.protocol import Py4JJavaError
from pyspark import SparkConf, SparkContext
from pyspark.errors import PySparkRuntimeError
from pyspark.java_gateway import launch_gateway

from minespark.cost.tracking import context_of
from minespark.errors import MinesparkError
from minespark.runtime.daemon import WITHOUT_PANDAS
from minespark.runtime.java import find_java

# The JVM only schedules tasks and copies bytes. Its optimising compiler and parallel collector
# would take cores from the kernels, and a small young generation keeps its memory flat.
LOCAL_JVM = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Xms256m -Xmn96m -XX:-UsePerfData"
JVM_OPTIONS = "spark.driver.defaultJavaOptions"
PROGRESS_BAR = "spark.ui.showConsoleProgress"
LONGEST_SOCKET_FOLDER = 45  # a socket's whole path has room for about 100 bytes


def is_local(master: str) -> bool:
    return master.partition("[")[0] == "local"


def _local_driver() -> dict[str, str]:
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return {JVM_OPTIONS: LOCAL_JVM, "spark.driver.memory": f"{max(1024, memory // 4 >> 20)}m"}


def _defaults(master: str) -> dict[str, str]:
    """What suits our jobs, where the user and spark-defaults.conf say nothing."""
    anywhere = {
        PROGRESS_BAR: "false",
        # Workers reuse the memory that they free, and do not fault in fresh pages for each batch.
        "spark.executorEnv.MALLOC_MMAP_THRESHOLD_": str(32 << 20),
        "spark.executorEnv.MALLOC_TRIM_THRESHOLD_": str(256 << 20),
        "spark.executorEnv.MIMALLOC_PURGE_DELAY": "2000",
    }
    if not is_local(master):
        return anywhere
    short_path = len(tempfile.gettempdir()) <= LONGEST_SOCKET_FOLDER
    return anywhere | {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.locality.wait": "0",
        "spark.shuffle.compress": "false",  # nothing crosses a network
        "spark.shuffle.checksum.enabled": "false",  # only used to diagnose a corrupt transfer
        "spark.python.daemon.module": "minespark.runtime.daemon",
        "spark.python.unix.domain.socket.enabled": str(short_path).lower(),
    }


def running_context(spark: Any = None) -> SparkContext | None:
    """The context of the given session, or else of whichever is running in this process."""
    if spark is None and (sql := sys.modules.get("pyspark.sql")):
        spark = sql.SparkSession.getActiveSession()
    if spark is None:
        return SparkContext._active_spark_context
    return context_of(spark)


def has_class(name: str) -> bool:
    """Whether the running Spark has this Java class."""
    jvm: Any = SparkContext._jvm
    return bool(jvm.org.apache.spark.util.Utils.classIsLoadable(name))


def _settings(master: str | None, conf: Mapping[str, str]) -> dict[str, str]:
    settings = dict(conf)
    if master:
        settings["spark.master"] = master
    if "PYSPARK_GATEWAY_PORT" in os.environ:  # spark-submit has chosen the rest
        return settings
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    usual = {"spark.app.name": "minespark", "spark.master": "local[*]"}
    settings = usual | {PROGRESS_BAR: "false"} | settings  # which the launcher would turn on
    return _local_driver() | settings if is_local(settings["spark.master"]) else settings


def _needs_java() -> bool:
    return SparkContext._gateway is None and "PYSPARK_GATEWAY_PORT" not in os.environ


def _launch(settings: dict[str, str], java_options: list[str], log: Path | None) -> Any:
    # The command line is visible to every user of the machine, so it gets only what must be known
    # before Java starts. The rest, which may be secret, follows over the gateway.
    early = ("spark.master", "spark.driver.", "spark.jars", "spark.archives", "spark.submit.")
    launch = {key: value for key, value in settings.items() if key.startswith(early)}
    launch[JVM_OPTIONS] = f"{launch.get(JVM_OPTIONS, '')} {shlex.join(java_options)}"
    with log.open("ab") if log else nullcontext() as sink:
        try:
            conf = SparkConf(loadDefaults=False).setAll(list(launch.items()))
            return launch_gateway(conf, {"stdout": sink, "stderr": sink})
        except PySparkRuntimeError:
            said = log.read_text(errors="replace").splitlines() if log else []
            causes = [line for line in said if not line.startswith(("\t", "WARNING"))]
            raise MinesparkError(f"Spark did not start. {' '.join(causes[-3:])}") from None


def _start(settings: dict[str, str], gateway: Any) -> SparkContext:
    try:
        SparkContext._ensure_initialized(gateway=gateway)
        conf = SparkConf().setAll(list(settings.items()))
        for key, value in _defaults(conf.get("spark.master", "local")).items():
            conf.setIfMissing(key, value)
        return SparkContext(conf=conf)
    except Py4JJavaError as error:
        raise MinesparkError(f"Spark did not start: {error.java_exception.getMessage()}") from None


def start_context(master: str | None = None, conf: Mapping[str, str] | None = None) -> SparkContext:
    """Start Spark for the rest of this process: by default on every local core."""
    settings = _settings(master, conf or {})
    if not _needs_java():
        return _start(settings, None)
    java = find_java()
    os.environ.update(java.environment)
    return _start(settings, _launch(settings, java.options(), None))


@contextmanager
def _command_gateway(settings: dict[str, str], log: Path) -> Iterator[Any]:
    """A Java process that ends with the command, and leaves nothing in the temporary folder."""
    java = find_java()
    os.environ.update(java.environment)
    draft = None if "spark.driver.extraClassPath" in settings else java.draft()
    with tempfile.TemporaryDirectory(prefix="ms") as temporary:
        options = [*java.options(draft), f"-Djava.io.tmpdir={temporary}"]
        gateway = _launch(settings, options, log)
        try:
            yield gateway
            if draft:  # only a run that succeeded has loaded the classes worth keeping
                gateway.close()
                gateway.proc.communicate()  # Java exits when its input closes
                if gateway.proc.returncode == 0:
                    java.adopt(draft)
        finally:
            gateway.close()
            gateway.proc.kill()  # Spark has stopped, and Java would take 0.3 s to follow
            gateway.proc.wait()
            SparkContext._gateway = SparkContext._jvm = None


@contextmanager
def command_context(
    master: str | None, conf: Mapping[str, str], log: Path, scratch: Path
) -> Iterator[SparkContext]:
    """Spark for one command. A caller's is used as it is, and left running."""
    if context := running_context():
        yield context
        return
    settings, own = _settings(master, conf), _needs_java()
    if own and is_local(settings["spark.master"]):
        settings.setdefault("spark.local.dir", str(scratch))
        settings[f"spark.executorEnv.{WITHOUT_PANDAS}"] = "1"
    with _command_gateway(settings, log) if own else nullcontext() as gateway:
        context = _start(settings, gateway)
        if not own:
            context.setLogLevel("WARN")  # spark-submit owns the log, and would bury the summary
        try:
            yield context
        finally:
            (_stop if own else SparkContext.stop)(context)


def _stop(context: Any) -> None:
    """Stop Spark without waiting a second for its accumulator server, a daemon thread."""
    server, context._accumulatorServer = context._accumulatorServer, None
    server.server_shutdown, server.handle_error = True, lambda *_: None
    context.stop()
