"""What a newcomer must be told in plain words: a fix, a flaky rate, every edit, and how to mend a first mistake."""

from collections import Counter

import pytest

import steelyard
from steelyard.api.result import report_data
from steelyard.core.change import Change
from steelyard.core.errors import SteelyardError
from steelyard.core.output import read_output
from steelyard.reports import sentences
from steelyard.reports.first_screen import first_screen
from support.results import in_full, recorded
from support.suites import suite_in

CASES = [{"id": f"c{n}", "input": "q", "expected": "y"} for n in range(12)]


@pytest.fixture
def run(tmp_path):
    def run(turns, *, accept=False, **keys):
        """`turns` gives a case's answers in turn: y passes, n fails and x raises."""
        asked = Counter()

        def answer(case):
            letters = turns.get(case.id, "y")
            asked[case.id] += 1
            return {"y": "y", "n": "n"}[letters[(asked[case.id] - 1) % len(letters)]]

        keys = {"cases": CASES, "checks": ["exact_match"], "repeats": "auto"} | keys
        result = steelyard.run(suite_in(tmp_path, system=answer, **keys), cache=False)
        if accept:
            steelyard.accept(result, by="tester", reason="first")
        return result

    return run


def screen_of(result):
    return first_screen(report_data(result))


@pytest.mark.parametrize("repeats", ["auto", 8])
def test_a_confirmed_fix_is_named_and_not_put_down_to_chance(run, repeats):
    run({"c3": "n"}, accept=True, repeats=repeats)
    result = run({}, repeats=repeats)
    assert screen_of(result).reasons == ["1 case was fixed, on exact_match: c3."]
    assert "within_noise" not in [warning.code for warning in result.warnings]
    assert screen_of(result).advice == "Until you accept this run, what was fixed can break again unnoticed."


def test_a_flaky_case_that_was_lucky_is_no_fix(run):
    run({"c3": "ny"}, accept=True)
    result = run({"c3": "yn"})
    assert (result.comparison.fixed, screen_of(result).advice) == ({}, None)


@pytest.mark.parametrize(("broken", "offered"), [([], True), (["c5"], False)])
def test_the_command_that_protects_a_fix_is_offered_unless_it_would_hide_a_break(project, broken, offered):
    project.suite(cases=CASES, checks=["exact_match"], system={"deterministic": True}, gate={"on_trade": "warn"})
    good = {case["id"]: "y" for case in CASES}
    recorded(project, good | {"c3": "n"}, accept=True)
    result = recorded(project, good | dict.fromkeys(broken, "n"))
    assert result.decision == "pass"
    assert ("Protect it  steelyard baseline accept" in str(result)) is offered


def test_a_pass_says_that_flaky_cases_explain_a_lower_rate(run):
    run({"c3": "yyyn", "c4": "yn"}, accept=True)
    result = run({"c3": "nyyy", "c4": "yn"})
    [note] = screen_of(result).reasons
    assert note.startswith("exact_match is below the baseline, but no case was shown to be broken. Flaky cases")
    assert "A check turns the run red if about this many cases break: exact_match" in in_full(result)
    assert "turns the run red" not in str(result)


def test_a_flaky_case_is_not_counted_as_part_of_a_case(run):
    assert screen_of(run({"c3": "yn"})).figures[1].split() == ["exact_match", "95.8%", "12", "0"]


def test_a_silent_system_is_no_news_on_an_unchanged_pass(run):
    run({}, accept=True)
    result = run({})
    assert [each.quiet for each in result.warnings if each.code == "model_unreported"] == [True]
    assert "model_unreported" not in str(result)


def test_errors_are_counted_in_cases_first(run):
    assert "The system failed on 2 of 12 cases, in 8 of 48 samples" in run({"c1": "x", "c2": "x"}).summary
    few = screen_of(run({"c1": "xy"}, gate={"max_error_rate": 0.2}))
    assert "The system ended in an error on 1 of 12 cases (2 errors in all)." in few.notes


def test_one_sample_is_not_told_as_a_count(run):
    gate = {"rule": "tolerance"}
    run({}, accept=True, repeats=1, gate=gate)
    assert screen_of(run({"c1": "n"}, repeats=3, gate=gate)).example.record == "passed before, passed 0 of 3 times now"


def test_changed_files_share_the_lines_and_each_is_named():
    changes = [Change.of_text(name, "a\nb\nc", "x\ny\nz") for name in ("app.py", "prompt.txt", "rules.txt")]
    assert [text for _, text in sentences.brief_edits(changes, 90)] == [
        *(f"{change.name:<10}  {line}" for change in changes for line in ("- a", "+ x")),
        "(12 more lines)",
    ]
    many = [Change.of_text(f"file{n}.txt", "a", "b") for n in range(9)]
    told = " ".join(text for _, text in sentences.brief_edits(many, 90))
    assert all(change.name in told for change in many)


def test_a_bare_dict_and_an_extra_field_name_their_fixes(project):
    assert 'return {"json": answer}' in read_output({"amount": 5}).error
    project.suite(cases=[{"id": "a", "input": "q", "expected": {"amount": 5}}], checks=["fields"])
    result = recorded(project, {"a": {"json": {"amount": 5, "currency": "USD"}}})
    assert "currency is invented: expected nothing, found 'USD' (`ignore_extra` allows it)" in str(result)


def test_a_module_that_is_not_found_says_where_it_was_looked_for_and_the_fix(project):
    project.write("expenses/__init__.py", "def extract(case): return 'y'")
    project.write("evals/adapter.py", "from expenses import extract")
    suite = "cases: [{id: a, input: q}]\nchecks: [not_empty]\nrepeats: 1\nsystem:\n  python: adapter:extract\n"
    project.write("evals/steelyard.yaml", suite)
    with pytest.raises(
        SteelyardError, match=r"looked for in .* add `env: \{PYTHONPATH: \.\.\}` under `system`"
    ) as raised:
        steelyard.run(project.folder / "evals")
    assert "module:function" not in str(raised.value)
    project.write("evals/steelyard.yaml", suite + "  env: {PYTHONPATH: ..}")
    assert steelyard.run(project.folder / "evals").ok
