"""A report's counts are those of the lists that they open, and its address holds the whole view."""

import json
import re
import shutil
from itertools import chain, repeat

import pytest
from playwright.sync_api import expect

import steelyard
from support.browser import chromium, tab  # noqa: F401
from support.lists import assert_view_survives, counts_on_buttons, follow_links, view_of, wrong_counts
from support.pages import changed, html_of, run

pytestmark = pytest.mark.heavy

CRASH = {"error": "503"}


@pytest.fixture
def show(tab, tmp_path):  # noqa: F811
    def show(result, address=""):
        path = tmp_path / "report.html"
        path.write_text(html_of(result), encoding="utf-8")
        tab.page.goto("about:blank")  # or else a second report would differ from the first only in its hash
        tab.page.goto(path.as_uri() + address)
        return tab.page

    yield show
    assert tab.errors == []


def shop(project):
    """Thirty cases with one stray error each, then one that broke, one that was fixed and two that waver."""
    after = {f"stray-{n}": ["yes", CRASH, "yes"] for n in range(30)}
    after |= {
        "real": ["no"] * 3,
        "mended": ["nope", "yes", "yes"],
        "w1": ["yes", "no", "no"],
        "w2": ["yes", "yes", "no"],
    }
    before = {id: ["yes"] * 3 for id in after} | {"mended": ["yes", "no", "no"]}
    cases = [
        {"id": id, "input": "q", "expected": "yes", "tags": ["odd" if n % 2 else "even"]} for n, id in enumerate(after)
    ]
    return changed(project, cases, before, after, gate={"rule": "tolerance", "max_error_rate": 0.5, "on_error": "fail"})


def listed(page):
    return page.locator(".case > summary code").all_inner_texts()


def test_counts_of_cases_and_of_failed_samples_are_those_of_their_lists(show, project):
    page = show(shop(project))
    links = follow_links(page)
    assert wrong_counts(links) == []
    assert {link.section for link in links} >= {"decision", "checks", "changes"}
    assert [link.samples for link in links if link.section == "checks"][:3] == [37, 20, 17]
    page.click("#clear")
    counts = {"": 34, "broke": 33, "fixed": 1, "failed": 34, "flaky": 3, "errors": 30}
    assert counts_on_buttons(page) == {mark: [count, count] for mark, count in counts.items()}


def test_counts_of_measures_fields_and_labels_are_those_of_their_lists(show, project):
    right = [{"team": team, "total": 5} for team in ("bills", "bills", "fraud", "fraud", "other", "other")]
    cases = [{"id": f"c{n}", "input": "q", "expected": each, "tags": [f"t{n % 2}"]} for n, each in enumerate(right)]
    before = {f"c{n}": [json.dumps(each)] * 3 for n, each in enumerate(right)}
    wrong, partial = json.dumps({"team": "fraud", "total": 6}), json.dumps({"team": "bills"})
    after = before | {"c0": [wrong, wrong, before["c0"][0]], "c1": [partial, "no JSON", CRASH], "c4": [CRASH] * 3}
    project.write("own.py", "def length(case, output):\n    return len(output.text)")
    checks = ["fields", {"python": {"name": "length", "call": "own:length"}}]
    links = follow_links(show(changed(project, cases, before, after, checks=checks)))
    assert wrong_counts(links) == []
    assert {link.filters.get("check") for link in links} >= {"fields", "fields.total", "length"}
    assert "measures" in {link.section for link in links}

    (project.folder / "baseline.json").unlink()
    shutil.rmtree(project.folder / ".steelyard")
    cases = [case | {"expected": case["expected"]["team"]} for case in cases]
    before = {case["id"]: [case["expected"]] * 3 for case in cases}
    after = before | {"c0": ["fraud", "fraud", "bills"], "c1": ["fraud", "what?", CRASH], "c4": [CRASH] * 3}
    links = follow_links(show(changed(project, cases, before, after, checks=["classification"])))
    assert wrong_counts(links) == []
    [cell] = (link for link in links if re.search("bills.*fraud", link.filters.get("among", "")))
    assert (cell.says, sorted(cell.ids), cell.note) == ("3", ["c0", "c1"], "With their repeats, that is 3 samples.")


def test_a_list_says_which_cases_a_check_skipped_and_that_the_holdout_is_left_out(show, project):
    cases = [{"id": "a", "input": "q", "expected": "yes"}, {"id": "b", "input": "q"}]
    project.suite(cases=[*cases, {"id": "h", "input": "h", "split": "holdout"}], checks=["contains_expected"])
    page = show(run(project, dict.fromkeys("abh", ["yes"] * 2), split="all"))
    links = follow_links(page)
    assert wrong_counts(links) == []
    expect(page.locator(".tally")).to_contain_text("The holdout (1 case) counts in the figures")


def test_a_list_says_when_some_cases_got_further_repeats(show, project):
    scripts = {}

    async def answer(case):
        return next(scripts.get(case.id, iter(())), "yes")

    cases = [steelyard.Case(id=f"c{n}", input=f"q{n}", expected="yes") for n in range(20)]
    keys = {"system": {"python": answer}, "checks": ["contains_expected"], "repeats": "auto", "concurrency": 1}
    suite = steelyard.Suite(name="bot", folder=project.folder, cases=cases, **keys)
    scripts["c1"] = repeat("no")
    steelyard.accept(steelyard.run(suite), by="tester", reason="looks right")
    scripts |= {"c0": repeat("no"), "c1": chain(["yes"] * 3, repeat("no"))}
    page = show(steelyard.run(suite, cache=False))
    links = follow_links(page)
    assert wrong_counts(links) == []
    [cell] = (link for link in links if link.section == "checks" and link.filters.get("show") == "failed")
    assert cell.ids == ["c0", "c1"] and cell.samples > 2 * 4
    expect(page.locator(".tally")).to_contain_text("Rates and scores are of each case’s first 4 repeats.")


def test_a_list_says_when_it_holds_moves_since_two_baselines(show, project):
    cases = [{"id": f"c{n}", "input": "q", "expected": "yes"} for n in range(10)]
    project.suite(cases=cases, checks=["contains_expected"], gate={"rule": "tolerance", "tolerance": 0.15})
    answers = [{f"c{n}": "no" if n < wrong else "yes" for n in range(10)} for wrong in range(3)]
    steelyard.accept(run(project, answers[0]), by="tester", reason="looks right")
    run(project, answers[1], advance_baseline=True)
    page = show(run(project, answers[2]))
    assert [(link.says, link.ids) for link, _ in wrong_counts(follow_links(page))] == [("1", ["c1", "c0"])]
    expect(page.locator(".tally")).to_contain_text("also those that moved since the last approved one")


def test_the_largest_fall_is_first_and_a_fix_opens_on_a_pass(show, project):
    page = show(shop(project), "#cases?show=broke")
    assert listed(page)[:4] == ["real", "w1", "w2", "stray-0"]
    page.locator("#show").get_by_role("button", name="Fixed").click()
    expect(page.locator(".case .text")).to_have_text(["no", "yes"])
    page.fill("#search", "NOP")
    expect(page.locator(".case > summary mark")).to_have_text("nop")


def test_a_view_survives_a_section_link_a_reload_and_back(show, project):
    page = show(shop(project))
    whole = listed(page)
    page.locator("#show").get_by_role("button", name="Broke").click()
    page.click("#next")
    page.locator(".case > summary").nth(2).click()
    expect(page).to_have_url(re.compile("page=2&case=.*&case="))
    held = view_of(page)
    page.get_by_role("link", name="Decision").click()
    page.reload()
    assert view_of(page) == held
    page.select_option("#tag", "odd")
    assert view_of(page)["rows"] != held["rows"]
    page.go_back()
    expect(page.locator("#tag")).to_have_value("")
    assert view_of(page) == held
    for _ in range(3):
        page.go_back()
    expect(page.locator(".case > summary code")).to_have_text(whole)


def test_the_address_follows_a_click_on_a_case_at_once(show, project):
    page = show(shop(project), "#cases?show=broke")
    click = "(rows) => [1, 0].map((place) => (rows[place].click(), location.hash))"
    addresses = page.locator(".case > summary").evaluate_all(click)
    assert addresses == ["#cases?show=broke&case=real&case=w1", "#cases?show=broke&case=w1"]


def test_a_repeat_that_the_reader_chose_survives_too(show, project):
    id = "late & 2-3 days"
    result = changed(
        project, [{"id": id, "input": "q", "expected": "yes"}], {id: ["yes"] * 3}, {id: ["yes", "no", "nay"]}
    )
    page = show(result)
    first = view_of(page)["repeats"]
    page.locator(".case .side").last.get_by_role("button", name="Repeat 3").click()
    held = assert_view_survives(page, page.locator("#show").get_by_role("button", name="Broke").click)
    assert (first[-1], held["repeats"][-1]) == ("Repeat 2: fail", "Repeat 3: fail")
    expect(page.locator(".case .text")).to_have_text(["yes", "nay"])
    assert view_of(show(result, "#" + page.url.partition("#")[2].replace("1-3", "x-9")))["repeats"] == first


@pytest.mark.parametrize("others", [0, 20])
def test_cells_of_scores_count_samples_and_open_on_one_of_their_own(show, project, others):
    given = {"a": [1, 3, 3], "b": [3, 2, 3]} | {f"c{n}": [n + 10] * 3 for n in range(others)}
    project.jsonl(
        "cases.jsonl", [{"id": id, "input": "essay", "expected_score": 2, "tags": ["essays"]} for id in given]
    )
    project.suite(checks=[])
    page = show(run(project, {id: [{"score": score} for score in scores] for id, scores in given.items()}))
    links = follow_links(page)
    assert wrong_counts(links) == []
    assert sum("given" in link.filters.get("among", "") for link in links) == (12 if others else 3)
    expect(page.get_by_text("too many different scores for a matrix")).to_have_count(1 if others else 0)
    page.get_by_role("link", name="Too high").click()
    expect(page.locator(".case[open] .text")).to_have_text("Score 3")
    expect(page.locator(".case[open] .choices button")).to_have_text(["1 ✓", "2 ✕", "3 ✕"])


def test_long_ids_code_direction_marks_and_emoji_are_shown_whole(show, project):
    id, family = "billing/refunds/" * 5 + "last", "👨‍👩‍👧"
    project.jsonl("cases.jsonl", [{"id": id, "input": "\u2067שלום\u2069 " + family * 200, "expected": "yes"}])
    project.suite(checks=["contains_expected"])
    page = show(run(project, {id: "def f():\n    return 1"}))
    assert page.locator(".case > summary code").evaluate("(code) => code.scrollWidth <= code.clientWidth")
    assert "monospace" in page.locator(".case .text").evaluate("(text) => getComputedStyle(text).fontFamily")
    text = page.locator(".case .block .words").first.text_content()
    assert re.fullmatch(r"\u2067שלום\u2069 ?… [\d,]+ more characters", text.replace(family, ""))
