"""A fresh installation, outside the checkout. It needs a package index."""

import json
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from tests.corpora import SHARED

ROOT = Path(__file__).parents[2]
REUTERS = SHARED / "data/text/reuters21578.jsonl.gz"
REUTERS_DUPLICATE_COUNT = 514
IMPORTS = (
    "import faiss, fastwarc, graphframes, huggingface_hub, onnxruntime, resiliparse, tokenizers"
)


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_installed_dedup_runs_compiled_without_system_java(inputs, tmp_path, origin):
    requirement = f"git+{ROOT.as_uri()}"
    if origin == "wheel":
        build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
        subprocess.run(build, cwd=ROOT, check=True)
        requirement = f"{next(tmp_path.glob('*.whl'))}[all]"
    venv.create(tmp_path / "env", with_pip=True)
    bin_directory = tmp_path / "env/bin"
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    install = [bin_directory / "pip", "install", "--quiet", "--no-compile", requirement]
    subprocess.run(install, env=environment, check=True)
    for tool in ("bash", "env", "dirname", "ps", "rm", "chmod"):
        (bin_directory / tool).symlink_to(shutil.which(tool) or shutil.which("true"))

    def run_isolated(*command):
        variables = {"PATH": str(bin_directory), "HOME": str(tmp_path)}
        subprocess.run(command, env=variables, cwd=tmp_path, check=True)

    source = REUTERS if SHARED.exists() else inputs / "articles.jsonl"
    run_isolated("minespark", "dedup", source, "-o", "out")
    counts = json.loads((tmp_path / "out/run.json").read_text())["counts"]
    assert 0 < counts["removed"] < counts["input"]
    assert counts["removed"] == REUTERS_DUPLICATE_COUNT or not SHARED.exists()
    # numba writes an index file for each function that it has compiled.
    assert list(tmp_path.glob("env/lib/*/site-packages/minespark/hashing/__pycache__/*.nbi"))
    if origin == "wheel":
        run_isolated("python", "-c", IMPORTS)
    shutil.rmtree(tmp_path / "env")  # about 1 GB
