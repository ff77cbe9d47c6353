"""The shared awkward inputs, against the results that their own README gives."""

import gzip
import json
import re

import pyarrow.parquet as pq
import pytest

from tests.corpora import SHARED, needs_shared

CASES = SHARED / "cases/dedup"
CASE_NAMES = sorted(path.name for path in CASES.glob("*") if path.is_dir())

pytestmark = needs_shared


def read_expected_results():
    return dict(re.findall(r"\| `(.+?)` \|.*\| (.+) \|", (CASES / "README.md").read_text()))


def kept_ids(folder):
    for path in sorted(path for path in folder.rglob("*") if path.is_file()):
        if path.suffix == ".parquet":
            yield from pq.read_table(path)["id"].to_pylist()
        else:
            data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
            yield from (json.loads(line)["id"] for line in data.splitlines() if line.strip())


def test_every_case_has_an_expected_result():
    assert len(CASE_NAMES) >= 20
    assert sorted(read_expected_results()) == CASE_NAMES


@pytest.mark.parametrize("name", CASE_NAMES)
def test_case(dedup, name):
    result = read_expected_results()[name]
    if named := re.match(r"exit 2, naming `(.+)`", result):
        assert named[1] in dedup(CASES / name, code=2).err
        return
    ids = list(kept_ids(dedup(CASES / name).folder / "kept"))
    if span := re.match(r"keeps (\d+) to (\d+)", result):
        assert int(span[1]) <= len(ids) <= int(span[2])
    else:
        assert ids == json.loads(result.removeprefix("keeps ids "))
