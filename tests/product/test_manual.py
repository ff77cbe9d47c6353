"""Each family's page opens with examples, which must run as they stand."""

import re
import runpy
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest

import minespark
from minespark.cli.app import main

DOCS = Path(__file__).parents[2] / "docs"
JOBS = sorted(job for job in DOCS.parent.glob("jobs/*_job.py") if "stream" not in job.stem)
PAGES_WITH_EXAMPLES = """clustering decontamination dedup entities graphs itemsets joins matching
neighbors passages pipelines recommenders reduction selection semantic similarity sketches"""


def first(language, text):
    return "".join(re.findall(rf"(?s)```{language}\n(.*?)```", text)[:1])


@pytest.mark.parametrize("page", PAGES_WITH_EXAMPLES.split())
def test_a_pages_first_command_and_first_program_run(spark, inputs, page, tmp_path, monkeypatch):
    text = (DOCS / f"{page}.md").read_text()
    monkeypatch.chdir(shutil.copytree(inputs, tmp_path / "home"))
    Path("pipeline.toml").write_text(first("toml", text))
    commands = re.findall(r"(?m)^minespark (.*)", first("sh", text))[:1]
    for words in map(shlex.split, (line.partition("#")[0] for line in commands)):
        assert main(words) == 0
        assert Path(words[words.index("-o") + 1], "run.json").exists()
    program = first("python", text)
    if ".write(" in program:
        shutil.rmtree("out", ignore_errors=True)
    exec(program, {"minespark": minespark, "array": np.load("queries.npy")})
    assert commands or program


def test_the_readme_lists_every_page_and_no_link_is_broken():
    readme = DOCS.parent / "README.md"
    assert set(re.findall(r"docs/([\w-]+\.md)", readme.read_text())) == {
        p.name for p in DOCS.glob("*.md")
    }
    for page in [readme, *DOCS.glob("*.md")]:
        for path, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text()) if anchor else [""]
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


@pytest.mark.parametrize("job", JOBS, ids=lambda job: job.stem)
def test_each_spark_submit_entry_is_its_command(job, monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", [str(job), "--help"])
    with pytest.raises(SystemExit, match="0"):
        runpy.run_path(job, run_name="__main__")
    assert (
        f"minespark {job.stem.removesuffix('_job').replace('_', '-')} " in capsys.readouterr().out
    )
