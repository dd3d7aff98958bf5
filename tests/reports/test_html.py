"""What the HTML report holds, read without a browser."""

import re
import shutil
import tracemalloc
from dataclasses import replace

import steelyard
from steelyard.analysis.calibration.note import CalibrationNote
from steelyard.api.result import report_data
from steelyard.reports.html import calibration_page, pairwise_page, write_html
from support.pages import calibration, changed, entries_of, html_of, pairwise, run

CASES = [{"id": name, "input": f"question {name}", "expected": "yes"} for name in "abcd"]
GOOD = dict.fromkeys("abcd", "yes")


def words(html, section=None):
    """The text of the page's own markup, or of one section."""
    start = html.index(f'<section id="{section}"' if section else "<main>")
    inside = html[start : html.index("</section>" if section else "</main>", start)]
    return " ".join(re.sub(r"<[^>]+>", " ", inside).split())


def test_the_page_opens_with_who_moved_the_baseline_and_then_the_decision(project):
    result = changed(project, CASES, GOOD, GOOD | {"a": "no"})
    text = words(html_of(result, comparison=replace(result.comparison, moved="The baseline was moved.")))
    assert text.startswith("The baseline was moved. ✕ Build fails · exit 1 REGRESSION, blocked: 1 of 4 cases got worse")
    assert "Accepted by tester" in text


def test_a_fresh_checkout_shows_the_answers_of_the_baseline_file(project):
    changed(project, CASES, GOOD | {"a": "yes, of course"}, GOOD)
    shutil.rmtree(project.folder / ".steelyard")
    for result in (run(project, GOOD | {"a": "no"}), steelyard.load_result("latest", suite=project.folder)):
        entry = entries_of(html_of(result))["a"]
        assert [(side["title"], side["answers"][0]["text"]) for side in entry["sides"]] == [
            ("Baseline", "yes, of course"),
            ("This run", "no"),
        ]
        assert entry["marks"] == {"broke": ["contains_expected"], "failed": ["contains_expected"]}


def test_an_edited_case_says_that_the_baseline_answered_another_question(project):
    changed(project, CASES, GOOD, GOOD)
    project.jsonl("cases.jsonl", [CASES[0] | {"input": "another"}, *CASES[1:], {"id": "e", "input": "new"}])
    entries = entries_of(html_of(run(project, GOOD | {"e": "yes"})))
    assert entries["a"]["note"].startswith("Edited since the baseline")
    assert entries["e"]["note"] == "The baseline has no result for this case."
    assert not entries["b"]["note"]


def test_neither_the_holdout_nor_a_secret_is_on_the_page(project):
    key = "sk-ant-api03-" + "x7Qp" * 20
    held = {"id": "veiled-id", "input": "veiled input", "expected": "veiled answer", "split": "holdout"}
    project.jsonl("cases.jsonl", [*CASES, held])
    project.suite(checks=["contains_expected", "no_secrets"])
    before = run(project, GOOD | {"veiled-id": "veiled answer"}, split="all")
    after = run(project, GOOD | {"a": f"yes {key}", "veiled-id": "veiled output"}, split="all")
    html = html_of(steelyard.compare(before, after))
    assert "veiled" not in html
    assert key not in html
    assert "The holdout (1 case) counts in the figures" in words(html)


def test_no_text_can_end_the_element_that_holds_it(project):
    text = "</script><!--<script>\u2028"
    html = html_of(changed(project, [CASES[0] | {"input": text, "tags": [text]}], {"a": "yes"}, {"a": text}))
    assert entries_of(html)["a"]["sides"][1]["answers"][0]["text"] == text
    for page in (html, calibration_page(calibration(text)), pairwise_page(pairwise(text))):
        assert "<!--" not in page
        assert page.count("</script>") == page.count("<script") == len(entries_of(page)) + 1


def test_a_very_long_answer_keeps_its_ends_and_says_what_is_missing(project):
    result = changed(project, CASES, GOOD, GOOD | {"a": f"first {'x' * 49_989} last"})
    [answer] = entries_of(html_of(result))["a"]["sides"][1]["answers"]
    assert re.fullmatch(r"first x+\n\[… 30,000 characters are left out of this report …\]\nx+ last", answer["text"])


def test_memory_does_not_grow_with_the_outputs(project, tmp_path):
    project.jsonl("cases.jsonl", [{"id": str(number), "input": "q"} for number in range(200)])
    project.suite(checks=["not_empty"])
    result = run(project, {str(number): "word " * 3_000 for number in range(200)})
    html_of(result)  # compiles the templates
    tracemalloc.start()
    with (tmp_path / "report.html").open("w", encoding="utf-8") as file:
        write_html(report_data(result), file)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < (tmp_path / "report.html").stat().st_size / 4


def test_trends_leave_out_narrowed_invalid_and_later_runs(project):
    changed(project, CASES, GOOD, GOOD | {"a": "no"})
    run(project, dict.fromkeys("abcd", "no"), sample=2)
    assert run(project, {"a": "no"}).decision == "invalid"
    result = run(project, GOOD | {"a": "no", "b": "no"})
    run(project, GOOD)
    trends = words(html_of(result), "trends")
    assert "Left out: 2 runs" in trends
    assert re.findall(r"(?:regression|baseline|pass) ([\d.]+%)", trends) == ["50.0%", "75.0%", "100.0%"]


def test_among_very_many_tags_the_heat_map_keeps_the_one_that_fell(project):
    cases = [{"id": str(number), "input": "q", "expected": "yes", "tags": [f"t{number:02}"]} for number in range(60)]
    good = {case["id"]: "yes" for case in cases}
    heat = words(html_of(changed(project, cases, good, good | {"59": "no"})), "checks")
    assert re.search(r"t59 contains_expected 0\.0% ▼&nbsp;100\.0 regression 0 of 1", heat)
    assert "Left out: 20 tags" in heat


def test_a_judge_is_shown_as_calibrated_stale_or_never_measured(project):
    result = changed(project, CASES, GOOD, GOOD)
    check = replace(result.checks["contains_expected"], judge=True)
    figures = {"n": 80, "agreement": 0.85, "kappa": 0.7, "tpr": 0.9, "tnr": 0.8, "corrected_rate": 0.93}
    note = CalibrationNote(**figures, labelled_by={}, model_labelled=80, provenance="model-labelled by m", stale=False)

    def judges(note):
        return words(html_of(result, checks={"contains_expected": replace(check, calibration=note)}), "judges")

    assert re.search(r"Corrected rate 93\.0% .* Agreement 85\.0% kappa 0\.70 .* model-labelled by m", judges(note))
    assert "out of date" in judges(replace(note, stale=True))
    assert "85.0%" not in judges(replace(note, stale=True))
    assert "Not calibrated" in judges(None)


def test_cost_and_latency_stand_beside_those_of_the_baseline(project):
    def outputs(cost, slowest):
        return {name: {"output": "yes", "cost": cost, "latency": slowest if name == "a" else 0.2} for name in "abcd"}

    result = changed(project, CASES, outputs(0.01, 1), outputs(0.03, 4), gate={"max_cost_increase": 0.5})
    html = html_of(result)
    assert "Cost of a sample $0.03 $0.01 before Median latency 200 ms 200 ms before" in words(html, "calls")
    assert "95% answer within 4.0 s 1.0 s before" in words(html, "calls")
    assert "Over the limit" in words(html, "decision")
    assert "system.cost" not in words(html, "changes")  # dollars are not points


def test_a_grader_that_gave_no_score_at_all_still_gets_a_report(project):
    project.jsonl("cases.jsonl", [{"id": "a", "input": "q", "expected_score": 2, "group": "g"}])
    project.suite()
    html = html_of(run(project, {"a": {"error": "timed out"}}))
    assert "INVALID, blocked" in words(html, "decision")
    assert entries_of(html)["a"]["sides"][0]["answers"][0]["error"] == "timed out"
