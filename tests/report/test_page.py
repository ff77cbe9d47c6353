"""The report's figures against the result's tables, and the page in a real browser."""

import random
import shutil
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from playwright.sync_api import sync_playwright

from minespark.report.differences import marked
from tests.corpora import lines, mixture, prose, write, write_texts

MARKUP = "</p><img src=x onerror=\"document.title='hit'\"><script>document.title='hit'</script>"


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def show(browser):
    """Opens a report, which must load nothing but itself and raise no error."""
    page, events = browser.new_context(offline=True).new_page(), []
    page.on("request", lambda request: request.is_navigation_request() or events.append(request))
    page.on("console", events.append)

    def opened(outcome):
        page.goto((outcome.folder / "report.html").as_uri())
        assert not events
        return page

    return opened


@given(st.text(), st.text())
def test_marking_loses_no_character(left, right):
    assert tuple("".join(text for text, _ in side) for side in marked(left, right)) == (left, right)


def test_unspaced_text_is_marked_by_character():
    assert marked("今天天气很好", "今天天气不好")[0] == [
        ("今天天气", False),
        ("很", True),
        ("好", False),
    ]


def test_a_small_alphabet_does_not_hide_what_agrees():
    thai = "".join(random.Random(0).choices("กขคงจฉชซญดตถทนบปผพฟมยรลวสหอ", k=2000))
    _, spans = marked(thai, thai[:900] + "ฮ" + thai[900:1500] + "ฮ" + thai[1500:])
    assert [text for text, differs in spans if differs] == ["ฮ", "ฮ"]


def test_the_figures_are_those_of_the_removed_table(dedup, tmp_path):
    outcome = dedup(write_texts(tmp_path / "a.jsonl", mixture(3)), "--task-bytes", 400_000)
    report, near = outcome.record["report"], [r for r in outcome.removed if r["reason"] == "near"]
    sizes = sorted((n + 1 for n in Counter(outcome.pairs.values()).values()), reverse=True)
    assert [cluster["size"] for cluster in report["largest_clusters"]] == sizes[:10]
    assert {bin["up_to"]: bin["clusters"] for bin in report["cluster_sizes"]} == Counter(
        next(2**k for k in range(20) if 2**k >= size) for size in sizes
    )
    similarities = sorted(row["similarity"] for row in near)
    assert [pair["similarity"] for pair in report["nearest_threshold"]] == similarities[:10]
    assert sum(report["similarities"]) == len(near)
    assert sum(report["similarities"][90:]) == sum(s >= 0.9 for s in similarities)


@pytest.mark.parametrize("options", [(), ("--linkage", "components"), ("--mark-only",)], ids=str)
def test_a_removal_is_shown_beside_its_survivor(dedup, tmp_path, show, options):
    long = prose(0, 2000)
    texts = [f"{long} old {prose(1)}", prose(2), f"{long} new {prose(1)}"]
    outcome = dedup(write_texts(tmp_path / "a.jsonl", texts), *options)
    page = show(outcome)
    assert page.locator("#counts b").all_inner_texts() == ["3", "2", "0", "1"]
    assert page.locator(".removed mark").all_inner_texts() == ["new "]
    assert page.locator(".kept mark").all_inner_texts() == ["old "]
    removed, kept = (page.locator(side).bounding_box() for side in (".removed", ".kept"))
    assert removed["y"] == kept["y"]
    assert page.locator("svg:visible").count() == 3
    assert page.locator("#cost tr").count() == len(outcome.record["cost"]["stages"]) + 2


def test_users_text_stays_text(dedup, tmp_path, show):
    rows = [{"id": f"{MARKUP}{n}", "text": f"{MARKUP} {prose(0)} {n}"} for n in range(2)]
    for folder in ("<img src=x>", "b"):
        write(tmp_path / "in" / folder / "a.jsonl", lines(rows))
    page = show(dedup(tmp_path / "in"))
    assert (page.title(), page.locator("img, script").count()) == ("minespark dedup", 0)
    assert page.locator(".removed p").first.inner_text().startswith(MARKUP)
    assert MARKUP in page.locator("#clusters code").inner_text()


@pytest.mark.parametrize("linkage", ["verified", "components"])
def test_no_samples_leaves_the_text_out(dedup, tmp_path, linkage):
    path = write_texts(tmp_path / "a.jsonl", [f"private {prose(0)} {n}" for n in range(2)])
    for flag, expected in (("--samples", True), ("--no-samples", False)):
        folder = dedup(path, flag, "--linkage", linkage).folder
        assert ("private" in (folder / "run.json").read_text()) is expected
        assert ("private" in (folder / "report.html").read_text()) is expected


def test_a_run_without_documents_has_a_report(dedup, tmp_path, show):
    page = show(dedup(write(tmp_path / "a.jsonl", b"")))
    assert page.locator("#counts b").all_inner_texts() == ["0"] * 4


def test_a_graphs_page_shows_convergence_and_its_top_nodes_as_text(minespark, show, tmp_path):
    edges = lines([{"src": "a", "dst": MARKUP}, {"src": "b", "dst": MARKUP}])
    outcome = minespark("pagerank", write(tmp_path / "a.jsonl", edges), "--iterations", 7)
    page = show(outcome)
    assert page.locator(".leaders td:first-child").all_inner_texts() == [MARKUP, "a", "b"]
    assert page.title() == "minespark pagerank"
    points = page.locator("#convergence polyline").get_attribute("points").split()
    depths = [float(point.split(",")[1]) for point in dict.fromkeys(points)]
    assert len(depths) == 7
    assert depths == sorted(depths)


def test_the_page_of_itemsets_plots_its_rules_and_shows_items_as_text(minespark, show, saved):
    baskets = saved(items=[[MARKUP, "jam"], [MARKUP, "jam"], ["jam"], ["tea"]])
    page = show(minespark("itemsets", baskets, "--min-count", 2, "--min-confidence", 0.5))
    assert page.locator("#rules td:first-child").all_inner_texts() == [MARKUP, "jam"]
    assert page.locator("circle").count() == 2
    assert page.title() == "minespark itemsets"
