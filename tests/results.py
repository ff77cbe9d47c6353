"""The parts of two results that must be equal."""

import pytest

FIGURES = "name shuffle_bytes records_in records_out replication_rate max_reducer_size skew"


def figures(record):
    return [{name: stage[name] for name in FIGURES.split()} for stage in record["cost"]["stages"]]


def files_of(folder):
    timed = {"run.json", "report.html", "spark.log"}
    files = (path for path in folder.rglob("*") if path.is_file() and path.name not in timed)
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def _flat(value):
    if isinstance(value, dict | list):
        return [
            leaf
            for part in (value.values() if isinstance(value, dict) else value)
            for leaf in _flat(part)
        ]
    return [value]


def assert_same_tables(ours, theirs, tolerance=1e-4):
    """Whatever their parts and their rows' order. Floats may differ by a solver's tolerance."""
    names = {name.partition("/")[0] for name in ours.record["files"] if "/part-" in name} - {
        "model"
    }
    assert (
        names
        == {n.partition("/")[0] for n in theirs.record["files"] if "/part-" in n} - {"model"}
        != set()
    )
    for name in names:
        left, right = (
            sorted(
                map(_flat, side.table(name).to_pylist()),
                key=lambda row: str([v for v in row if not isinstance(v, float)]),
            )
            for side in (ours, theirs)
        )
        assert len(left) == len(right), name
        for a, b in zip(_flat(left), _flat(right), strict=True):
            assert a == (pytest.approx(b, tolerance, 1e-7) if isinstance(b, float) else b), name
