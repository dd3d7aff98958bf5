"""The pages of `experiment`, `calibrate`, `pairwise` and `view`: their counts, their addresses and their width."""

import re
from dataclasses import replace

import pytest
from playwright.sync_api import expect

import steelyard
from steelyard.reports.html import calibration_page, pairwise_page
from support.browser import chromium, tab  # noqa: F401
from support.judged import Judging, table
from support.lists import assert_view_survives, counts_on_buttons, follow_links, go_by, view_of, wrong_counts
from support.llm import LlmServer
from support.pages import pairwise, run
from support.serving import viewing

pytestmark = pytest.mark.heavy

MARKUP = "<img src=x onerror=alert(1)>"
PHONE = {"width": 375, "height": 700}


@pytest.fixture
def page(tab):  # noqa: F811
    yield tab.page
    assert tab.errors == []


def show(page, project, html):
    page.goto(project.write("page.html", html).as_uri())


def press(page, mark):
    page.click(f"#show [value='{mark}']")


def fits_a_phone(page):
    page.set_viewport_size(PHONE)
    return page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


def test_an_experiment(page, project):
    cases = [{"id": f"c{n}", "input": f"question {n}", "expected": "yes"} for n in range(30)]
    cases.append({"id": "held", "input": "unseen", "expected": "yes", "split": "holdout"})
    with LlmServer(lambda body: "no" if body["model"] == "tiny" and "question 1" in body.text else "yes") as server:
        models = {name: server.options(model=name, price={"input": 1, "output": 1}) for name in ("a", "b", "tiny")}
        system, checks = {"prompt": {"model": "a"}}, ["contains_expected", "not_empty"]
        project.suite(cases=cases, models=models, system=system, repeats=1, checks=checks)
        project.cli("experiment", "--vary", "system.prompt.model=a,b,tiny", "--html", "page.html")
    page.goto((project.folder / "page.html").as_uri())
    listed = {link.says: link.listed for link in follow_links(page)}
    assert listed == {"30 cases": 30, "contains_expected": 11, "not_empty": 0}
    page.click("#clear")
    assert counts_on_buttons(page) == {"": [30, 30], "differ": [11, 11], "failed": [11, 11], "errors": [0, 0]}

    press(page, "differ")
    expect(page.locator(".case[open] .side > .text:nth-child(2)")).to_have_text(["yes", "yes", "no"])
    page.locator(".case > summary").nth(2).click()
    expect(page).to_have_url(re.compile("case=c11"))
    assert assert_view_survives(page, lambda: press(page, ""))["marked"] == ["c1", "c11"]

    assert fits_a_phone(page)
    expect(page.locator("#charts figcaption")).to_have_text(["contains_expected"])
    first, second = sorted(dot.bounding_box()["x"] for dot in page.locator(".plot-area b.good").all())
    assert second - first >= page.locator(".plot-area b").first.bounding_box()["width"]


def test_of_two_variants_each_shows_its_own_reasons(page, project):
    system = {"prompt": {"template": "yes"}}
    keys = {"models": {"main": {"provider": "echo", "model": "echo"}}, "repeats": 1, "checks": ["contains_expected"]}
    project.suite(cases=[{"input": "Hi", "expected": "yes"}], system=system, **keys)
    project.cli("experiment", "--vary", "system.prompt.template=nope,yes", "--html", "page.html")
    page.goto((project.folder / "page.html").as_uri())
    expect(page.locator(".case[open] .side").first).to_contain_text("contains_expected")


def test_a_calibration(page, project, monkeypatch):
    monkeypatch.chdir(project.folder)
    labels = table(3, 2, 4, 1, tags=["billing"])
    labels[6] |= {"id": labels[5]["id"], "input": labels[5]["input"]}  # a second output of one case
    with LlmServer("") as server:
        show(page, project, calibration_page(Judging(project, server).calibrate(labels)))
    assert {link.says: link.listed for link in follow_links(page)} == {"2 false alarms": 2, "4 missed": 4, "billing": 6}
    expect(page.locator(".tally")).to_contain_text("agree are not listed")
    assert counts_on_buttons(page) == {"": [6, 6], "misses": [4, 4], "alarms": [2, 2], "errors": [0, 0]}
    press(page, "misses")
    page.locator(".case > summary").nth(1).click()
    page.locator(".case > summary").nth(0).click()
    expect(page).to_have_url(re.compile(r"misses&tag=billing&case=l5\+%282%29$"))
    assert assert_view_survives(page, lambda: press(page, ""))["marked"] == ["l5 (2)"]
    expect(page.locator(".case[open] .text")).to_have_text(["fine 6."])


def test_a_pairwise_comparison(page, project):
    result = pairwise()
    pairs = [replace(pair, a="\u2067שלום\u2069", tags=list(result.tags)) for pair in result.pairs]
    show(page, project, pairwise_page(replace(result, pairs=pairs)))
    links = follow_links(page)
    assert wrong_counts([link for link in links if not link.row]) == []
    [tag] = (link for link in links if link.row)
    assert tag.listed == sum(map(int, tag.row[1:5])) == 4
    assert all(said == listed for said, listed in counts_on_buttons(page).values())
    press(page, "a")
    assert assert_view_survives(page, lambda: press(page, "b"))["rows"] == ["a"]
    expect(page.locator(".case[open] .text").first).to_have_text("\u2067שלום\u2069")


def test_view_leads_from_the_runs_to_a_comparison_a_case_and_a_report(page, tab, project):  # noqa: F811
    odd = f"{MARKUP} & $&?#/é"
    cases = [{"id": id, "input": "q", "expected": "yes"} for id in ("plain", odd)]
    project.suite(cases=cases, checks=["contains_expected"], gate={"rule": "tolerance"})
    first = run(project, {"plain": "yes", odd: "yes"}, label=MARKUP)
    steelyard.accept(first, by="tester", reason="looks right")
    texts = ["no" if n % 7 == 6 else "yes" for n in range(21)]
    ids = [run(project, {"plain": "yes", odd: text}, label=f"try {n}").run_id for n, text in enumerate(texts)]

    with viewing(project.folder) as address:
        page.goto(address)
        assert counts_on_buttons(page) == {"": [22, 22], "red": [3, 3], "accepted": [1, 1], "variant": [0, 0]}
        page.click("#clear")
        page.locator("#rows input").first.check()
        page.click("#next")
        expect(page.locator("#rows th a")).to_have_text(["try 0", MARKUP])
        page.locator("#rows input").last.check()
        compare = page.locator("#compare")
        held = assert_view_survives(page, lambda: go_by(page, compare.click))
        assert (held["rows"], held["marked"]) == ([ids[0], first.run_id], [first.run_id])
        page.fill("#search", "TRY 13")
        assert ids[13] in assert_view_survives(page, lambda: press(page, "red"))["rows"]
        assert fits_a_phone(page)

        go_by(page, compare.click)
        expect(page.locator("#reasons")).to_contain_text("contains_expected fell from 100% to 50%")
        assert wrong_counts(follow_links(page)) == [] and fits_a_phone(page)
        page.click("#clear")
        press(page, "broke")
        onward = page.get_by_role("link", name="This case in every run")
        assert_view_survives(page, lambda: go_by(page, onward.click))

        go_by(page, onward.click)
        expect(page.locator("h1")).to_have_text(odd)
        assert view_of(page)["rows"] == [*reversed(ids), first.run_id]
        links = follow_links(page)
        assert wrong_counts(links) == [] and fits_a_phone(page)
        assert [link.says for link in links[:4]] == ["22 runs", "3 runs", "3 runs", "2 runs"]
        page.locator(".strip a").nth(7).click()
        expect(page.locator(".case[open] .text")).to_have_text(["yes", "no"])
        expect(page.locator(".case[open] > summary")).to_be_in_viewport()
        assert assert_view_survives(page, lambda: press(page, "fixed"))["marked"] == [ids[13]]

        go_by(page, page.get_by_role("link", name="This case in the run’s report").click)
        expect(page.locator("footer")).to_contain_text(ids[13])
        expect(page.locator(".case[open] > summary code")).to_have_text(odd)
        go_by(page, page.get_by_role("link", name="← Runs").click)
        page.fill("#case", "plain")
        go_by(page, lambda: page.press("#case", "Enter"))
        expect(page.locator("h1")).to_have_text("plain")
    assert all(asked.startswith(address) for asked in tab.requests)
