"""The page of an experiment says what its variants are, where they differ, and which of them count."""

from collections import Counter

import pytest
from playwright.sync_api import expect

import steelyard
from steelyard.api.experiment import run_variants
from steelyard.reports.html.experiment import experiment_page
from steelyard.reports.terminal.experiment import experiment_lines
from support.browser import chromium, tab  # noqa: F401
from support.llm import LlmServer

pytestmark = pytest.mark.heavy

CASES = [{"id": f"c{n}", "input": f"question {n}", "expected": "yes"} for n in range(3)]
OPENING = "You are the assistant of a small shop, and you answer its customers with care. " * 3
PROMPTS = [f"{OPENING}Be brief.\n<b>Always</b>.", f"{OPENING}Be thorough."]


@pytest.fixture
def show(tab, project):  # noqa: F811
    def show(varied, **options):
        """The page, and what the terminal says."""
        found, runs = run_variants(project.folder, varied, **options)
        tab.page.goto(project.write("page.html", experiment_page(found, runs)).as_uri())
        return tab.page, "\n".join(line.text for line in experiment_lines(found))

    yield show
    assert tab.errors == []


def test_long_prompts_are_told_apart_and_differ_by_how_often_they_pass(show, project):
    asked = Counter()

    def respond(body):
        is_brief, case = "brief" in body.text, int(body.text.partition("question ")[2][0])
        asked[is_brief, case] += 1
        return "no" if asked[is_brief, case] <= (1 + case if is_brief else 1) else "yes"

    with LlmServer(respond) as server:
        keys = {"models": {"main": server.options()}, "system": {"prompt": {}}, "repeats": 4, "concurrency": 1}
        project.suite(cases=CASES, checks=["contains_expected"], **keys)
        page, _ = show({"system.prompt.system": PROMPTS})
    brief, thorough = page.locator(".variants tbody th").all_inner_texts()
    assert "Be brief" in brief and "Be thorough" in thorough
    assert page.locator("#settings .words").all_text_contents() == PROMPTS
    page.locator(".variants thead a").click()
    expect(page.locator(".case > summary code")).to_have_text(["c2", "c1"])


def test_a_variant_that_is_ruled_out_or_stopped_has_no_star_and_is_said_to_be_so(show, project):
    with LlmServer(lambda body: "no" if body["model"] == "tiny" else "yes") as server:
        models = {"main": server.options(price={"input": 1, "output": 1})}
        keys = {"models": models, "system": {"prompt": {}}, "repeats": 1, "gate": {"rule": "tolerance"}}
        variants = {"today": {}, "cheap": {"models.main.model": "tiny"}}
        project.suite(cases=CASES, checks=["contains_expected", "not_empty"], variants=variants, **keys)
        steelyard.accept(steelyard.run(project.folder), by="tester", reason="looks right")
        page, printed = show({})
        today, cheap = page.locator(".variants tbody tr").all_inner_texts()
        assert (today.count("★"), cheap.count("★"), "Ruled out" in cheap) == (2, 0, True)
        assert "cheap  (ruled out, run" in printed and "models.main.model: tiny" in printed

        page, printed = show({"models.main.model": ["a", "b"]}, max_cost=1e-6, concurrency=1)
    for text in (page.locator("#decision").inner_text(), printed):
        assert "0 of 2 variants finished" in text and "on 1 of 3 cases" in text and "Not started: [model=b]" in text
        assert "Each variant answered" not in text
