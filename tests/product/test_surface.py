"""Everything in the snapshot of the documented interface still exists, with the same defaults."""

import json

import pytest

from tests.product import surface

SNAPSHOT = json.loads(surface.SNAPSHOT_PATH.read_text())


def list_subjects(section):
    prefix = f"{section} "
    subjects = [name.removeprefix(prefix) for name in SNAPSHOT if name.startswith(prefix)]
    assert subjects
    return subjects


def find_missing(section, entries):
    assert SNAPSHOT[section]
    return sorted(set(SNAPSHOT[section]) - entries)


@pytest.mark.parametrize("command", list_subjects("flags"))
def test_command_keeps_its_flags(command):
    assert find_missing(f"flags {command}", surface.describe_flags(command)) == []


@pytest.mark.parametrize("module", list_subjects("module"))
def test_module_keeps_its_names_and_signatures(module):
    entries = surface.describe_module(module.removeprefix("minespark"))
    assert find_missing(f"module {module}", entries) == []


@pytest.mark.parametrize("function", list_subjects("result"))
def test_function_accepts_its_keywords_and_keeps_its_result_members(spark, inputs, function):
    result = surface.call_function(function, inputs, **SNAPSHOT[f"keywords {function}"])
    assert find_missing(f"result {function}", surface.describe_result(result)) == []


@pytest.mark.parametrize("variant", list_subjects("output"))
def test_output_keeps_its_tables_columns_and_manifest_keys(run_variant, variant):
    assert find_missing(f"output {variant}", surface.describe_output(run_variant(variant))) == []


def test_documented_scripts_exist():
    assert find_missing("scripts", {f"jobs/{p.name}" for p in surface.ROOT.glob("jobs/*")}) == []


@pytest.mark.parametrize(
    ("function", "is_compatible"),
    [
        (lambda source, k=1, *, seed=1, added=None: None, True),
        (lambda source, k=1, *, seed=2: None, False),
        (lambda source, *, k=1, seed=1: None, False),
        (lambda source, k=1, *, seed=1, added: None, False),
        (lambda renamed, k=1, *, seed=1: None, False),
    ],
)
def test_signature_entries_detect_only_breaking_changes(function, is_compatible):
    released = surface.describe_signature("f", lambda source, k=1, *, seed=1: None)
    assert (released <= surface.describe_signature("f", function)) == is_compatible
