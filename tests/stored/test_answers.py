"""What a release stored gives the same answers today. Never regenerate a release's directory."""

import json
from pathlib import Path

import pytest

from tests.stored.queries import convert_to_json, find_differences, list_cases

RELEASE_DIRECTORY = Path(__file__).with_name("release-0.1.0")
EXPECTED = json.loads((RELEASE_DIRECTORY / "expected.json").read_text(encoding="utf-8"))
CASES = list_cases()


def test_all_sixty_cases_have_a_query():
    assert CASES.keys() == EXPECTED.keys()
    assert len(EXPECTED) == 60


@pytest.mark.parametrize("name", EXPECTED)
def test_stored_artifact_gives_recorded_answers(name, request, tmp_path):
    if not name.startswith(("sketches/", "neighbors/", "vectors/")):
        request.getfixturevalue("spark")
    actual = convert_to_json(CASES[name](RELEASE_DIRECTORY, tmp_path))
    assert list(find_differences(EXPECTED[name], actual, name)) == []


@pytest.mark.parametrize("actual", [{}, {"a": [1.01, "x"]}, {"a": [1.0, "y"]}, {"a": [1.0]}])
def test_comparison_detects_a_changed_answer(actual):
    assert list(find_differences({"a": [1.0, "x"]}, actual))
