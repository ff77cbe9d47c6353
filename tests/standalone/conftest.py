import json
import os
import subprocess
import uuid

import boto3
import pytest
from moto.server import ThreadedMotoServer

from minespark.runtime.places import Place
from tests.conftest import Outcome
from tests.corpora import mixture, write_texts
from tools.standalone import standalone


@pytest.fixture(scope="package")
def s3_port():
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    yield server.get_host_and_port()[1]
    server.stop()


class Bucket:
    """Seen through boto3, which shares no code with the product."""

    def __init__(self, port):
        self.name, self.port = uuid.uuid4().hex, port
        self.objects = boto3.resource("s3", endpoint_url=f"http://127.0.0.1:{port}").Bucket(
            self.name
        )
        self.objects.create()

    def uri(self, path, login=""):
        query = f"endpoint_override=127.0.0.1:{self.port}&scheme=http&region=us-east-1"
        return f"s3://{login}{self.name}/{path}?{query}"

    def place(self, path):
        return Place.of(self.uri(path))

    def names(self):
        return sorted(entry.key for entry in self.objects.objects.all())

    def read(self, key):
        return self.objects.Object(key).get()["Body"].read()

    def upload(self, folder, prefix):
        for file in folder.iterdir():
            self.objects.put_object(Key=f"{prefix}/{file.name}", Body=file.read_bytes())
        return self.uri(prefix)

    def result(self, prefix):
        """Each file that run.json lists, but for the report, which holds times."""
        names = json.loads(self.read(f"{prefix}/run.json"))["files"]
        return {name: self.read(f"{prefix}/{name}") for name in names if name != "report.html"}


@pytest.fixture
def bucket(s3_port):
    return Bucket(s3_port)


@pytest.fixture(scope="package")
def corpus(tmp_path_factory):
    folder, texts = tmp_path_factory.mktemp("corpus"), mixture(5, 300)
    for number in range(3):
        write_texts(folder / f"part-{number}.jsonl", texts[number::3])
    return folder


@pytest.fixture(scope="package")
def cluster(tmp_path_factory):
    aws = {name: value for name, value in os.environ.items() if name.startswith("AWS_")}
    with standalone(tmp_path_factory.mktemp("cluster"), **aws) as cluster:
        yield cluster


@pytest.fixture(scope="package")
def submit(cluster, tmp_path_factory):
    def run(*arguments, output=None, code=0):
        home = tmp_path_factory.mktemp("driver")
        quick = "spark.executor.extraJavaOptions=-XX:TieredStopAtLevel=1"
        command = cluster.submit(
            *("--conf", quick, "--driver-java-options", "-XX:TieredStopAtLevel=1"),
            *("--conf", "spark.default.parallelism=2", *arguments, "-o", output or home / "out"),
        )
        done = subprocess.run(command, cwd=home, capture_output=True, text=True, timeout=600)
        assert done.returncode == code, done.stderr[-5000:]
        return Outcome(code, done.stdout, done.stderr, home / "out")

    return run
