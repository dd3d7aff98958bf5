"""The HTML pages as a reader uses them. Every test also holds that nothing was fetched and no error was logged."""

import random
import re

import pytest
from playwright.sync_api import expect

import steelyard
from steelyard.reports.html import calibration_page, pairwise_page
from support.browser import chromium, tab  # noqa: F401
from support.llm import LlmServer
from support.pages import calibration, changed, html_of, pairwise, run
from support.project import Project
from support.shared import DATA, needs_data

pytestmark = pytest.mark.heavy

MARKUP = "</script><script>document.title='ran'</script><!-- <img src=x onerror=alert(1)> \"'&amp; {{ 7*7 }}"


@pytest.fixture
def show(tab, tmp_path):  # noqa: F811
    path = tmp_path / "report.html"

    def show(html, address=""):
        path.write_text(html, encoding="utf-8")
        tab.page.goto(path.as_uri() + address)
        return tab.page

    yield show
    assert tab.errors == []
    assert {url.partition("#")[0] for url in tab.requests} == {path.as_uri()}


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """A report with one case of each kind."""
    chat = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "What does a seat cost?"}]
    cases = [
        {"id": "steady", "input": "Where are you?", "expected": "Leeds", "tags": ["address"]},
        {"id": "mended", "input": "When do you open?", "expected": "nine", "tags": ["hours"]},
        {"id": "wavers", "input": "When do you close?", "expected": "five", "tags": ["hours"]},
        {"id": "crashes", "input": "Is it free?", "expected": "no", "tags": ["pricing"]},
        {"id": "broken", "input": chat, "expected": "$12", "context": ["Seats are $12."], "tags": ["pricing"]},
    ]
    before = {"steady": "Leeds", "mended": "ten", "wavers": ["five", "six"], "crashes": {"error": "no route"}}
    after = {"steady": "Leeds", "mended": "nine", "wavers": ["five", "seven"], "crashes": {"error": "timed out"}}
    before["broken"] = "A seat costs $12 a month, billed yearly."
    after["broken"] = {"output": "A seat costs $15 a month, billed weekly.", "context": ["An old price list"]}
    after["broken"] |= {"actions": [{"name": "look_up"}]}
    steady = {"id": "also", "input": "Do you deliver?", "expected": "yes", "tags": ["address"]}
    project = Project(tmp_path_factory.mktemp("shop"))
    return html_of(changed(project, [*cases, steady], before | {"also": "yes"}, after | {"also": "yes"}))


def expect_listed(page, *ids):
    expect(page.locator(".case > summary code")).to_have_text(list(ids))


def choose(page, label):
    page.locator("#show").get_by_role("button", name=label).click()


def test_the_gravest_cases_come_first_and_each_filter_finds_its_own(show, shop):
    page = show(shop)
    expect_listed(page, "broken", "wavers", "crashes", "steady", "mended", "also")
    for label, ids in {
        "Broke": ["broken"],
        "Fixed": ["mended"],
        "Failed": ["broken", "wavers"],
        "Flaky": ["wavers"],
        "Errors": ["crashes"],
    }.items():
        choose(page, label)
        expect_listed(page, *ids)
    choose(page, "Failed")
    page.select_option("#tag", "hours")
    expect_listed(page, "wavers")
    expect(page.locator("#show small")).to_have_text(["2", "0", "1", "1", "1", "0"])
    page.click("#clear")
    expect(page.locator("#count")).to_have_text("Showing 6 of 6")


def test_search_reads_inputs_contexts_errors_and_both_answers(show, shop):
    page = show(shop)
    for words in ("BRIEF", "old list", "yearly", "weekly", "look_up"):
        page.fill("#search", words)
        expect_listed(page, "broken")
    page.fill("#search", "timed out")
    expect_listed(page, "crashes")
    page.fill("#search", "(.*")
    expect(page.locator("#list")).to_have_text("Nothing matches these filters.")


def test_a_cell_of_the_heat_map_leads_to_its_cases_and_the_address_keeps_them(show, shop):
    page = show(shop)
    for _ in range(2):  # the second time, the address is already that
        page.locator(".heat a.regression").click()
        expect_listed(page, "broken")
        expect(page.locator("#list")).to_be_in_viewport()
    page.select_option("#tag", "hours")
    page.reload()
    expect_listed(page, "wavers")


def test_the_answers_stand_side_by_side_with_the_changed_words_marked(show, shop):
    page = show(shop)
    for place in (page.locator("#example"), page.locator(".case[open]")):
        before, after = place.locator(".side").all()
        expect(before.locator(".text")).to_have_text("A seat costs $12 a month, billed yearly.")
        expect(before.locator("del")).to_have_text(["12", "yearly"])
        expect(after.locator("ins")).to_have_text(["15", "weekly"])
        assert before.bounding_box()["y"] == after.bounding_box()["y"]
        expect(place.locator(".findings tbody td")).to_have_text(["✓ pass", "✕ fail", re.compile(r"\$12")])
    blocks = page.locator(".case[open] .block")
    expect(blocks.locator("> b")).to_have_text(["Input", "Context", "Expected", "Tags", "Retrieved", "Evidence"])
    expect(blocks.first.locator(".texts > *")).to_have_text(["system", "Be brief.", "user", "What does a seat cost?"])


def test_every_repeat_can_be_read_and_the_failing_one_is_first(show, shop):
    before, after = show(shop, "#cases?show=flaky").locator(".case[open] .side").all()
    expect(before.locator(".text")).to_have_text("five")
    expect(after.locator(".text")).to_have_text("seven")
    after.get_by_role("button", name="Repeat 1: pass").click()
    expect(after.locator(".text")).to_have_text("five")
    expect(after.get_by_role("button", pressed=True)).to_be_focused()


def test_the_keyboard_alone_finds_and_opens_a_case(show, shop):
    page = show(shop)
    page.keyboard.type("/When d")
    page.keyboard.type("o j")
    page.keyboard.press("Backspace")
    expect(page.locator("#search")).to_have_value("When do ")
    for key in ("ArrowDown", "j", "k", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(".case:has(:focus) .text")).to_have_text(["ten", "nine"])


def test_a_judges_unreadable_reply_is_shown(show, project):
    project.jsonl("cases.jsonl", [{"id": "a", "input": "q"}])
    with LlmServer("Hard to say.") as server:
        project.suite(models={"judge": server.options()}, checks=[{"judge": {"model": "judge", "criterion": "Kind."}}])
        result = run(project, {"a": "yes"})
    case = show(html_of(result)).locator(".case")
    case.get_by_text("The judge’s reply").click()
    expect(case.locator("details[open]")).to_contain_text("Hard to say.")


def test_markup_in_any_of_a_users_texts_is_shown_as_text(show, project):
    case = {"id": MARKUP, "input": MARKUP, "expected": "yes", "context": [MARKUP], "tags": [MARKUP], MARKUP: MARKUP}
    after = {"output": MARKUP, "model": MARKUP}
    checks = [{"contains_expected": {"name": "<b>bold</b>"}}]
    page = show(html_of(changed(project, [case], {MARKUP: "yes"}, {MARKUP: after}, name=MARKUP, checks=checks)))
    page.locator(".heat a").last.click()
    expect_listed(page, MARKUP)
    expect(page.locator("#tag")).to_have_value(MARKUP)
    expect(page.locator("#example .text")).to_have_text(["yes", MARKUP])
    expect(page.locator("h1")).to_contain_text("<b>bold</b>")
    assert page.title() == f"Regression · {MARKUP} · Steelyard"
    assert page.locator("img, main script").count() == 0


def test_the_page_refuses_scripts_and_pictures_that_are_not_its_own(show, shop, tab):  # noqa: F811
    page = show(shop.replace("<main>", "<main><script>document.title = 'ran'</script><img src='picture.png'>"))
    assert page.title() != "ran"
    assert ["Content Security Policy" in error for error in tab.errors] == [True, True]
    tab.errors.clear()
    del tab.requests[1:]  # a refused request is announced too


def test_a_long_answer_folds_around_its_change_and_unfolds_whole(show, project):
    words = random.Random(1).choices(["a", "of", "it", "we", "go", "to"], k=6_000)
    before, after = (" ".join([f"{end}{word}", *words[:3000], word, *words[3000:], word]) for word, end in ("Xx", "Yy"))
    page = show(html_of(changed(project, [{"id": "a", "input": "q", "expected": "X"}], {"a": before}, {"a": after})))
    pane = page.locator(".case .text").last
    expect(pane.locator("ins")).to_have_text(["yY", "Y", "Y"])
    assert len(pane.text_content()) < 1_500
    for _ in range(2):
        pane.locator(".fold").first.click()
    assert pane.text_content() == after


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_it_follows_the_readers_theme_and_fits_a_phone(show, shop, tab, scheme):  # noqa: F811
    tab.page.emulate_media(color_scheme=scheme)
    tab.page.set_viewport_size({"width": 360, "height": 740})
    for html in (shop, calibration_page(calibration()), pairwise_page(pairwise())):
        page = show(html)
        assert page.evaluate("document.documentElement.scrollWidth") == 360

    def is_light():
        return int(re.search(r"\d+", page.evaluate("getComputedStyle(document.body).backgroundColor"))[0]) > 128

    assert is_light() == (scheme == "light")
    page.click("#theme")
    assert is_light() == (scheme == "dark")


def test_ten_thousand_cases_are_paged_and_all_searched(show, project):
    cases = [{"id": f"c{number}", "input": f"question {number}", "expected": "yes"} for number in range(10_000)]
    before = {case["id"]: "yes" for case in cases}
    after = before | {f"c{number}": f"no, says w{number}x" for number in range(9_000, 10_000)}
    page = show(html_of(changed(project, cases, before, after)))
    expect(page.locator("#count")).to_have_text("Showing 10,000 of 10,000")
    assert page.locator("*").count() < 1_000
    choose(page, "Broke")
    page.click("#next")
    expect(page.locator("#page")).to_have_text("Page 2 of 40")
    expect_listed(page, *(f"c{number}" for number in range(9_025, 9_050)))
    page.fill("#search", "w9999x")
    expect_listed(page, "c9999")


def test_a_cell_of_the_confusion_matrix_leads_to_its_cases(show, project):
    cases = [
        {"id": name, "input": "essay", "expected_score": score} for name, score in {"a": 2, "b": 2, "c": 0}.items()
    ]
    before, after = ({name: {"score": score} for name, score in zip("abc", row, strict=True)} for row in ("220", "120"))
    page = show(html_of(changed(project, cases, before, after, checks=[])))
    expect(page.locator(".bars dd")).to_have_text(["66.7%", "66.7%", "0.0%", "33.3%"])
    page.get_by_title("expected 2, given 1").click()
    expect_listed(page, "a")
    expect(page.locator(".case .text")).to_have_text(["Score 2", "Score 1"])


def test_a_calibration_lists_misses_and_false_alarms(show):
    page = show(calibration_page(calibration(MARKUP)))
    expect(page.locator(".bars dd")).to_have_text(["80.0%", "50.0%", "90.0%", "70.0%"])
    expect_listed(page, "miss", "alarm", "mute")
    page.get_by_role("link", name="5 false alarms").click()
    expect_listed(page, "alarm")
    expect(page.locator(".case .answers .texts > *")).to_have_text(["pass", f"by {MARKUP}", "fail", MARKUP])


def test_a_pairwise_result_shows_both_answers_and_the_pick_in_each_order(show):
    page = show(pairwise_page(pairwise(MARKUP)))
    choose(page, "Against the label")
    expect_listed(page, "b", "tie")
    choose(page, "Tie")
    expect(page.locator(".case .text")).to_have_text([f"{MARKUP} nine", f"{MARKUP} ten"])
    expect(page.locator(".case .answers .texts code")).to_have_text(["picks A", "picks B"])


@needs_data
def test_the_drift_report_shows_on_its_first_screen_what_broke_and_how(show, project):
    project.suite(cases=str(DATA / "drift" / "cases.jsonl"), checks=["contains_expected"])
    march = steelyard.run(project.folder, outputs=DATA / "drift" / "march.jsonl")
    steelyard.accept(march, by="tester", reason="as released")
    page = show(html_of(steelyard.run(project.folder, outputs=DATA / "drift" / "june.jsonl")))
    expect(page.locator("#reasons")).to_contain_text("in prime fell from 97.6% to 2.4%")
    expect(page.locator("#changed")).to_contain_text("answered by gpt-4-0613, not gpt-4-0314")
    expect(page.locator("#example > header code")).to_have_text("prime-0")  # not the one composite that broke
    expect(page.locator("#example ins").first).to_be_in_viewport()
    page.locator("#findings > summary").click()
    page.locator("#causes .go").last.click()
    expect(page.locator("#count")).to_have_text("Showing 476 of 1,000")
