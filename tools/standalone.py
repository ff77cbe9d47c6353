"""A real standalone cluster on loopback, started as the Docker image starts one.

Each daemon has its own folder and address. Drivers and executors run a bare Python, which finds
minespark only in what `make environment` built from the wheel.
"""

import json
import os
import socket
import subprocess
import sys
import time
import venv
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import psutil
import pyspark

from minespark.runtime.java import find_java

ROOT = Path(__file__).parents[1]
SPARK = Path(pyspark.__file__).parent
PACKAGES, ARCHIVE = ROOT / "build/environment", ROOT / "dist/environment.tar"
INHERITED = "HOME", "JAVA_HOME", "MINESPARK_JAVA"  # the last two may be an earlier find_java's
INSTALLED = "--conf", f"spark.executorEnv.PYTHONPATH={PACKAGES}"
# A speculative task needs a second host. Only Linux has more than one loopback address.
HOSTS = ["127.0.0.2", "127.0.0.3"] if sys.platform == "linux" else ["127.0.0.1"] * 2


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_for(condition: Callable[[], object], seconds: float = 90) -> None:
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(OSError, ValueError):
            if condition():
                return
        time.sleep(0.05)
    raise TimeoutError(condition)


def ask(port: int, path: str) -> dict:
    """What a daemon's web page says, as JSON."""
    with build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}/{path}", timeout=5) as page:
        return json.load(page)


@dataclass
class Cluster:
    folder: Path
    url: str
    environment: dict[str, str]
    daemons: dict[str, psutil.Popen] = field(default_factory=dict)

    def start(self, name: str, *arguments: object, **environment: str) -> None:
        (home := self.folder / name).mkdir()
        with (home / "log").open("wb") as log:
            self.daemons[name] = psutil.Popen(
                [ROOT / "docker/start", *map(str, arguments)],
                env=self.environment | {"SPARK_LOCAL_DIRS": str(home / "local")} | environment,
                cwd=home,
                stdout=log,
                stderr=log,
            )

    def submit(self, *arguments: object) -> list[str]:
        """The command that submits a job. Only its driver is given the package."""
        settings = [f"{name}={value}" for name, value in self.environment.items()]
        command = SPARK / "bin/spark-submit", "--master", self.url
        conf = "--properties-file", ROOT / "conf/cluster.conf", "--conf", "spark.ui.enabled=false"
        driver = f"PYSPARK_DRIVER_PYTHON={self.folder / 'driver-python'}"
        return ["env", "-i", *settings, driver, *map(str, [*command, *conf, *arguments])]


@contextmanager
def standalone(folder: Path, **environment: str) -> Iterator[Cluster]:
    """A master and two workers of one core each."""
    subprocess.run(["make", "-sC", ROOT, "environment", f"VENV={sys.prefix}"], check=True)
    venv.create(folder / "python", symlinks=True)
    python, driver = folder / "python/bin/python", folder / "driver-python"
    # Set here, since Spark would pass the driver's own PYTHONPATH on to the executors.
    driver.write_text(f'#!/bin/sh\nPYTHONPATH="$PYTHONPATH:{PACKAGES}" exec "{python}" "$@"\n')
    driver.chmod(0o755)
    port, page = free_port(), free_port()
    environment |= {
        **{name: os.environ[name] for name in INHERITED if name in os.environ},
        **find_java().environment,
        "PATH": f"{SPARK / 'bin'}{os.pathsep}{os.environ['PATH']}",
        "SPARK_HOME": str(SPARK),
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_DAEMON_JAVA_OPTS": "-XX:TieredStopAtLevel=1 -Dspark.master.rest.enabled=false",
        "PYSPARK_PYTHON": str(python),
    }
    cluster = Cluster(folder, f"spark://127.0.0.1:{port}", environment)
    try:
        cluster.start("master", "master", "--host", "127.0.0.1", "-p", port, "--webui-port", page)
        wait_for(lambda: ask(page, "json/"))
        for number, host in enumerate(HOSTS):
            size = "--cores", 1, "--memory", "2g", "--work-dir", "work", "--webui-port", 0
            cluster.start(f"worker-{number}", "worker", cluster.url, *size, SPARK_LOCAL_IP=host)
        wait_for(lambda: ask(page, "json/")["aliveworkers"] == len(HOSTS))
        yield cluster
    finally:
        for daemon in cluster.daemons.values():
            for process in [*daemon.children(recursive=True), daemon]:
                with suppress(psutil.Error):
                    process.kill()
            daemon.wait()
