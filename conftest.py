"""One Spark for all tests and examples, started when the first one asks for it."""

import hashlib
import os
import re
from pathlib import Path

import pytest
from hypothesis import settings

ROOT = Path(__file__).parent

# numba's cache misses edits to a kernel's callees, and does not tell bounds-checked code apart.
KERNELS = [path.read_bytes() for path in sorted(ROOT.glob("minespark/**/*.py"))]
STAMP = hashlib.sha256(b"".join(text for text in KERNELS if b"kernel\ndef" in text)).hexdigest()[
    :12
]
CHECKED = os.environ.get("NUMBA_BOUNDSCHECK", "0")
os.environ["NUMBA_CACHE_DIR"] = str(ROOT / "build" / f"numba-{STAMP}-{CHECKED}")
# Several lanes of tests share the cores, where a library's idle threads would spin.
os.environ["OMP_NUM_THREADS"] = "1"
# Workers import the tests' own functions.
os.environ["PYTHONPATH"] = os.pathsep.join([str(ROOT), os.environ.get("PYTHONPATH", "")])
# For the tests' own S3 server. Set before Spark starts, so that no worker looks for credentials
# anywhere else, such as a cloud machine's metadata service.
os.environ.update(
    AWS_ACCESS_KEY_ID="testing",
    AWS_SECRET_ACCESS_KEY="hunter2",
    AWS_DEFAULT_REGION="us-east-1",
    AWS_EC2_METADATA_DISABLED="true",
)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def context(tmp_path_factory):
    from minespark.runtime.session import start_context

    scratch = str(tmp_path_factory.mktemp("spark"))
    settings = {
        "spark.sql.shuffle.partitions": "2",
        "spark.local.dir": scratch,
        "spark.connect.grpc.binding.address": "127.0.0.1",  # for the test that starts that server
        "spark.connect.grpc.binding.port": "0",
    }
    context = start_context("local[2,2]", settings)
    context.setLogLevel("OFF")
    yield context
    context.stop()


@pytest.fixture(scope="session")
def spark(context):
    from pyspark.sql import SparkSession

    return SparkSession.builder.getOrCreate()


@pytest.fixture(autouse=True)
def _spark_in_examples(request, doctest_namespace):
    if isinstance(request.node, pytest.DoctestItem) and re.search(
        r"\bspark[.)]", request.node.dtest.docstring
    ):
        doctest_namespace["spark"] = request.getfixturevalue("spark")
