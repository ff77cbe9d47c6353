import io
import json
import os
import shutil
import subprocess
import sys
from contextlib import redirect_stdout
from pathlib import Path

import pyspark
import pytest

from minespark.cli.app import main
from tests.corpora import lines, mixture, prose, write, write_texts

ROOT = Path(__file__).parents[2]
FIELDS = "name seconds shuffle_bytes records_in records_out replication_rate max_reducer_size"


@pytest.fixture
def corpus(tmp_path):
    return write_texts(tmp_path / "a.jsonl", mixture(8, 100))


def process(*command, **environment):
    environment = {**os.environ, "PYSPARK_PYTHON": sys.executable, **environment}
    environment = {name: value for name, value in environment.items() if value}
    return subprocess.run(list(map(str, command)), env=environment, capture_output=True, text=True)


def test_run_json_accounts_for_every_row_and_stage(dedup, corpus):
    record = dedup(corpus).record
    counts, stages = record["counts"], {stage["name"]: stage for stage in record["cost"]["stages"]}
    assert counts["input"] == counts["kept"] + counts["removed"] == len(mixture(8, 100))
    assert counts["removed"] == counts["exact"] + counts["near"]
    assert all(list(stage)[:7] == FIELDS.split() for stage in stages.values())
    assert (stages["sketch"]["records_in"], stages["sketch"]["shuffle_bytes"]) == (
        counts["input"],
        0,
    )
    assert stages["fetch candidates"]["records_out"] == counts["candidates"]
    assert 1 < stages["group buckets"]["replication_rate"] <= record["recipe"]["bands"]


def test_a_config_file_gives_options_and_flags_override_it(dedup, tmp_path):
    path = write_texts(tmp_path / "a.jsonl", [prose(0), prose(0) + " x"])
    config = write(
        tmp_path / "job.toml", b'threshold = 1.0\nkeep = "last"\ntext-column = ["text"]\n'
    )
    assert dedup(path, "--config", config).pairs == {}
    assert dedup(path, "--config", config, "--threshold", 0.9).pairs == {0: 1}
    assert "treshold" in dedup(path, "--config", write(config, b"treshold = 1"), code=2).err


@pytest.mark.parametrize(
    "mistake", [("--threshold", "high"), ("--threshold", 2), ("--nope",), ("--conf", "x")]
)
def test_a_mistake_is_one_message(dedup, corpus, mistake):
    assert len(dedup(corpus, *mistake, code=2).err.splitlines()) == 1


def test_the_command_runs_on_one_core_without_system_java_and_keeps_secrets(
    dedup, corpus, tmp_path
):
    tools, scratch = tmp_path / "bin", tmp_path / "tmp"
    tools.mkdir()
    scratch.mkdir()
    for tool in ("bash", "env", "dirname", "ps", "rm", "chmod"):
        (tools / tool).symlink_to(shutil.which(tool) or shutil.which("true"))
    output = tmp_path / "an output"
    done = process(
        *(sys.executable, "-m", "minespark", "dedup", corpus, "-o", output, "--master", "local[1]"),
        *("--conf", "spark.hadoop.fs.s3a.secret.key=hunter2"),
        PATH=str(tools), JAVA_HOME="", TMPDIR=str(scratch),
    )  # fmt: skip
    expected = dedup(corpus)
    assert done.returncode == 0, done.stderr
    assert (output / "kept/a.jsonl").read_bytes() == expected.kept("a.jsonl")
    assert all(line.endswith(" tasks") for line in done.stderr.splitlines())
    assert (
        "hunter2"
        not in done.stdout + (output / "run.json").read_text() + (output / "spark.log").read_text()
    )
    assert not any(scratch.iterdir())


def test_the_first_run_archives_javas_classes_for_the_next(corpus, tmp_path):
    if not shutil.which("java") or "sharing" not in process("java", "-version").stderr:
        pytest.skip("this Java cannot archive classes")
    command = (
        sys.executable,
        "-m",
        "minespark",
        "dedup",
        corpus,
        "-o",
        tmp_path / "out",
        "--overwrite",
    )
    cache = str(tmp_path / "a cache")
    assert process(*command, XDG_CACHE_HOME=cache).returncode == 0
    process(
        *command, "--conf", "spark.driver.extraJavaOptions=-verbose:class", XDG_CACHE_HOME=cache
    )
    log = (tmp_path / "out/spark.log").read_text()
    assert "org.apache.spark.SparkContext source: shared objects file" in log


def test_spark_that_cannot_start_is_one_message(corpus, tmp_path):
    done = process(
        sys.executable, "-m", "minespark", "dedup", corpus, "-o", tmp_path / "o", "--master", "x"
    )
    assert done.returncode == 2
    assert done.stderr.startswith("minespark: Spark did not start")
    assert len(done.stderr.splitlines()) == 1
    assert list(tmp_path.iterdir()) == [corpus]


def test_spark_submit_gives_the_same_result(context, dedup, corpus, tmp_path):
    submit = Path(pyspark.__file__).parent / "bin/spark-submit"
    job = ROOT / "jobs/dedup_job.py"
    done = process(
        *(
            submit,
            "--properties-file",
            ROOT / "conf/laptop.conf",
            job,
            corpus,
            "-o",
            tmp_path / "submitted",
        ),
        SPARK_HOME=str(submit.parents[1]),
    )
    assert done.returncode == 0, done.stderr
    record = json.loads((tmp_path / "submitted/run.json").read_text())
    assert record["counts"] == dedup(corpus).counts


@pytest.mark.parametrize("job", sorted(ROOT.glob("conf/jobs/*.toml")), ids=lambda path: path.stem)
def test_the_example_job_files_run(dedup, tmp_path, job):
    texts = prose(0), prose(1), prose(2), prose(0)
    rows = [{"title": "", "text": t, "dump": "a", "fetched_at": n} for n, t in enumerate(texts)]
    assert len(dedup(write(tmp_path / "a.jsonl", lines(rows)), "--config", job).removed) == 1


def test_the_summary_may_go_to_a_string(context, corpus, tmp_path):
    with redirect_stdout(io.StringIO()) as said:
        assert main(["dedup", str(corpus), "-o", str(tmp_path / "out")]) == 0
    assert "kept" in said.getvalue()


def test_cost_prints_a_runs_table_and_refuses_other_files(dedup, corpus, capsys):
    outcome = dedup(corpus)
    assert main(["cost", str(outcome.folder)]) == 0
    table = capsys.readouterr().out.splitlines()
    assert table[1].split()[0] == "sketch"
    assert table[1].split()[4] == f"{outcome.counts['input']:,}"
    assert main(["cost", str(outcome.folder / "run.json"), "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == outcome.record["cost"]
    assert [main(["cost", str(path)]) for path in (corpus, corpus.parent, "absent")] == [2, 2, 2]
