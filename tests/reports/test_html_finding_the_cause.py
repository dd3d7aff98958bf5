"""A report takes its reader to what they came for: the failing call, a search's hit, or the case that was sent."""

import re
from itertools import chain, repeat

import pytest
from playwright.sync_api import expect

import steelyard
from support.browser import chromium, tab  # noqa: F401
from support.lists import follow_links, wrong_counts
from support.media import png
from support.pages import calling, changed, html_of, run

pytestmark = pytest.mark.heavy


@pytest.fixture
def show(tab, project):  # noqa: F811
    def show(result, address=""):
        tab.page.goto(project.write("report.html", html_of(result)).as_uri() + address)
        return tab.page

    yield show
    assert tab.errors == []


def is_readable(locator):
    """Whether it is on the screen, and not scrolled out of its box or covered."""
    return locator.evaluate("""(sought) => {
      const { left, top, height } = sought.getClientRects()[0];
      return sought.contains(document.elementFromPoint(left + 3, top + height / 2));
    }""")


def go_to(page, address):
    with_change = "(hash) => new Promise((done) => { onhashchange = () => done(); location.hash = hash; })"
    page.evaluate(with_change, address)


def test_a_long_transcript_opens_on_its_fault_or_on_what_was_searched_for(show, project):
    def chat(first, *last, answer="Done."):
        looks = [
            message for n in range(30) for message in calling("look_up", f"{'row ' * 200}k{n}x {'row ' * 200}", n=n)
        ]
        opening = [{"role": "user", "content": "Close my account."}, *calling("greet", style=first)]
        return {"messages": [*opening, *looks, *chain(*last), {"role": "assistant", "content": answer}]}

    cases = [{"id": id, "input": "q", "expected": "Done"} for id in ("forbidden", "missing", "said")]
    before = dict.fromkeys(("forbidden", "missing", "said"), chat("warm", calling("verify")))
    after = {
        "forbidden": chat("brisk", calling("verify"), calling("wipe_disk"), *[calling("log")] * 9),
        "missing": chat("brisk"),
        "said": chat("warm", calling("verify"), answer="No."),
    }
    checks = [{"forbidden_action_absent": ["wipe_*"]}, {"action_called": "verify"}, "contains_expected"]
    page = show(changed(project, cases, before, after, checks=checks), "#cases?case=forbidden")
    now = page.locator(".case[open] .side").last
    for id, said in {
        "forbidden": "calls wipe_disk.*fails forbidden_action_absent",
        "missing": "missing call.*verify",
    }.items():
        go_to(page, f"#cases?show=broke&case={id}")
        expect(now.locator(".at-fault")).to_have_text([re.compile(said)])
        expect(now.locator(".parts")).to_contain_text("brisk")
        assert is_readable(now.locator(".at-fault"))
    now.locator(".steps > .fold").first.click()
    expect(now.locator(".step")).to_have_count(65)
    go_to(page, "#cases?case=said")
    assert is_readable(now.locator(".step").last)

    page.fill("#search", "WIPE_DISK returns")
    expect(page.locator(".case > summary code")).to_have_text(["forbidden"])
    page.fill("#search", "greet")
    expect(now.locator(".step b mark")).to_have_text(["greet", "greet"])
    go_to(page, "#cases?search=k17x&case=said")  # in the middle of a long result, among steps that are folded
    assert is_readable(now.locator("mark"))


def test_a_shared_address_opens_on_the_case_that_was_sent_with_its_hits_marked(show, project):
    cases = [{"id": f"c{n}", "input": "What does it cost?", "expected": "$12"} for n in range(24)]
    before, after = (
        {case["id"]: f"{'word ' * 300}at {price} {'word ' * 300}" for case in cases} for price in ("$12", "$15")
    )
    page = show(changed(project, cases, before, after), "#cases?search=%2415+cost")
    assert "".join(page.locator(".case[open] .side").last.locator("mark").all_inner_texts()) == "$15"
    expect(page.locator(".case[open] .block mark")).to_have_text(["cost"])
    for id in ("c20", "c12"):
        page.locator(f".case[data-id={id}] > summary").click()
    address = page.evaluate("location.href")
    page.goto("about:blank")
    page.goto(address)
    assert is_readable(page.locator(".case[data-id=c12][open] > summary code"))
    expect(page.locator(".case").first).not_to_be_in_viewport()


def test_under_auto_a_broken_case_is_not_flaky_and_every_rest_leads_to_its_cases(show, project):
    scripts = {}

    async def answer(case):
        return next(scripts.get(case.id, iter(())), "yes")

    cases = [steelyard.Case(id=f"c{n}", input=f"q{n}", expected="yes") for n in range(40)]
    keys = {"system": {"python": answer}, "checks": ["contains_expected"], "concurrency": 1}
    suite = steelyard.Suite(name="bot", folder=project.folder, cases=cases, **keys)
    steelyard.accept(steelyard.run(suite), by="tester", reason="looks right")
    scripts |= {f"c{n}": repeat("no") for n in range(1, 4)} | {"c0": chain(["no", "yes"], repeat("no"))}
    scripts |= {f"c{n}": iter(["no"]) for n in range(10, 15)}
    page = show(steelyard.run(suite, cache=False), "#cases?show=broke")
    expect(page.locator(".case[data-id=c0] .badge")).to_have_text(["Broke: contains_expected"])
    expect(page.locator("#show [value=flaky] small")).to_have_text("5")
    links = [link for link in follow_links(page) if link.section == "decision"]
    listed = {link.says: sorted(link.ids) for link in links}
    assert listed["and 2 more"] == [f"c{n}" for n in range(10, 15)]
    assert listed["All 4 cases"] == ["c0", "c1", "c2", "c3"]
    assert wrong_counts(links) == []


def test_a_figure_opens_only_the_cases_that_it_counts(show, project):
    cases = [{"id": f"c{n}", "input": "q", "expected": "bills" if n < 3 else "fraud"} for n in range(8)]
    after = {case["id"]: case["expected"] for case in cases} | {"plain": "bills"}
    before = after | {"c3": "bills", "c4": "bills"}
    result = changed(project, [*cases, {"id": "plain", "input": "q"}], before, after, checks=["classification"])
    links = follow_links(show(result))
    opened = {(link.filters.get("check"), link.listed) for link in links if link.section in ("labels", "checks")}
    assert {count for check, count in opened if check == "classification.bills.precision"} == {3}
    assert {count for check, count in opened if check == "classification"} == {8}


def test_a_full_page_scan_can_be_read_beside_its_mark(show, project):
    (project.folder / "scan.png").write_bytes(png(200, 1700, 2200))
    project.jsonl("cases.jsonl", [{"id": "a", "input": "Mark this.", "expected_score": 4, "scan": "scan.png"}])
    project.suite(cases={"path": "cases.jsonl", "attachments": ["scan"]}, checks=[])
    page = show(run(project, {"a": {"score": 2}}), "#cases?case=a")
    scan, mark = page.locator(".case img"), page.locator(".case .text b")
    expect(mark).to_have_text("Score 2")
    for least_width in (550, 1200):
        assert scan.bounding_box()["width"] > least_width
        page.locator(".case .pictures").evaluate("(box) => box.scrollTo(0, box.scrollHeight)")
        assert is_readable(mark) and is_readable(page.locator(".case figcaption a"))
        scan.dispatch_event("click")
    page.set_viewport_size({"width": 375, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 375
