"""The example's three looks through the command, and its page in a browser."""

import re
import runpy
import shlex
import shutil

import pytest

from support.browser import chromium, tab  # noqa: F401
from support.shared import ROOT


@pytest.fixture
def shop(project):
    for name in ("steelyard.yaml", "make_log.py"):
        shutil.copy(ROOT / "examples/production" / name, project.folder)
    runpy.run_path(str(project.folder / "make_log.py"))
    return project


def test_a_quiet_month_harder_questions_and_a_real_fall(shop):
    quiet = shop.cli("monitor", "log.jsonl", "--per", "week", "--until", "2025-09-29")
    assert quiet.code == 0 and quiet.out.startswith("PASS") and "questions changed" not in quiet.text
    assert "Left out: contains_expected" in quiet.text

    shop.write("log.jsonl", "".join((shop.folder / "log.jsonl").read_text().splitlines(keepends=True)[1600:]))
    harder = shop.cli("monitor", "log.jsonl", "--until", "2025-10-06", "--json", "-")
    assert (harder.code, harder.document["traffic_changed"], len(harder.document["groups"])) == (0, True, 5)

    fall = shop.cli("monitor", "log.jsonl")
    assert fall.code == 1 and "in the tag refunds" in fall.text and "large-1 to small-2" in fall.text
    assert "questions changed" not in fall.text
    shop.suite(checks=["not_empty"])
    shop.jsonl("cases.jsonl", [{"input": "Hello"}])
    command = re.search(r"steelyard (cases import .*)", fall.out)[1]
    assert shop.cli(*shlex.split(command)).code == 0
    assert "money back" in (shop.folder / "cases.jsonl").read_text()


def test_a_suite_without_cases_cannot_be_run(shop):
    done = shop.run()
    assert done.code == 2 and "`cases` is missing" in done.text


@pytest.mark.heavy
def test_every_count_equals_the_list_that_it_opens(shop, tab):  # noqa: F811
    log = shop.folder / "log.jsonl"
    log.write_text(log.read_text().replace("Sorry,", "<img src=x onerror=alert(1)>"))
    assert shop.cli("monitor", "log.jsonl", "--html", "report.html").code == 1
    page = tab.page
    page.goto((shop.folder / "report.html").as_uri())
    links = page.locator("#groups table a").all()
    assert len(links) == 12 and not page.locator(".failing:visible").count()
    for link in links:
        link.click()
        assert page.locator(".failing:visible dl").count() == int(re.search(r"\d+", link.inner_text())[0])
        failed = re.search(r"(\d+) failed", link.locator("..").inner_text())[1]
        assert f"{failed} rows that failed" in page.locator(".failing:visible h3").inner_text()
    assert page.locator(".over-time").first.locator(".mark").count() == 1
    assert "sam@example" not in page.content() and not page.locator("img").count()
    assert not tab.errors and len(tab.requests) == 1
