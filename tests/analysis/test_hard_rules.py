from dataclasses import replace

import pytest

from steelyard.analysis.assess import assess
from steelyard.analysis.references import Reference, References
from steelyard.core.run import RunWarning, Scope, Usage
from steelyard.core.settings import WarningRules
from support.runs import case, cases, check, run

ERRORS_FAIL = {"on_error": "fail"}


def outcome(given, *baseline):
    document = assess(given, References([Reference(each) for each in baseline]))
    return document.decision, *(obstacle.code for obstacle in document.obstacles)


@pytest.mark.parametrize(
    ("critical", "expected"),
    [
        ({"ok": "PPP"}, ("no_baseline",)),
        ({"ok": "PPF"}, ("failed", "critical_failed")),
        ({"ok": "PPE"}, ("invalid", "critical_error")),
        ({"ok": "PPX"}, ("invalid", "critical_error")),
        ({"scores": [2, 3], "expected_score": 2, "tolerance": 1}, ("no_baseline",)),
        ({"scores": [2, 3], "expected_score": 2}, ("failed", "critical_failed")),
        ({"scores": [2, None], "expected_score": 2}, ("invalid", "critical_error")),
    ],
)
def test_a_critical_case_must_pass_every_repeat(critical, expected):
    others = cases(99, "PPP", scores=[1, 1, 1], expected_score=1)
    assert outcome(run(others, case("vital", critical=True, **critical))) == expected


def test_a_critical_case_that_failed_in_the_baseline_too_still_fails():
    failing = run(cases(9, "P"), case("vital", "F", critical=True))
    assert outcome(failing, failing) == ("failed", "critical_failed")


def test_a_critical_case_that_no_check_reached_is_pointed_out():
    document = assess(run(case("a", "P"), case("vital", "S", critical=True)))
    assert (document.warnings[0].code, document.warnings[0].cases) == ("critical_unchecked", ["vital"])


def test_an_advisory_check_breaks_no_rule():
    given = run(case("vital", "PP", hint="FE", critical=True), checks={"hint": check(advisory=True, min_rate=1)})
    assert outcome(given) == ("no_baseline",)


@pytest.mark.parametrize(("floor", "expected"), [(0.7, ("no_baseline",)), (0.71, ("failed", "min_rate"))])
def test_a_floor_needs_no_baseline(floor, expected):
    assert outcome(run(cases(7, "P"), cases(3, "F", start=7), checks={"ok": check(min_rate=floor)})) == expected


def test_a_floor_with_nothing_scored_is_not_met_unless_its_cases_were_left_out():
    floor, idle = {"checks": {"safe": check(min_rate=1, tags=("x",))}}, ("invalid", "cannot_fail", "min_rate")
    assert outcome(run(case("a", "P"), **floor)) == idle
    assert outcome(run(case("a", "P", safe="S", tags=["x"]), **floor)) == idle
    assert outcome(run(case("a", "P"), case("b"), scope=Scope(sample=1), **floor)) == idle
    assert outcome(run(case("a", "P"), case("b", tags=["x"]), scope=Scope(tags=("y",)), **floor)) == ("no_baseline",)


@pytest.mark.parametrize(("errors", "expected"), [(2, ("no_baseline",)), (3, ("invalid", "check_errors"))])
def test_the_error_limit_applies_to_each_check_among_the_samples_that_it_did_not_skip(errors, expected):
    judged = cases(errors, "P", judge="E"), cases(100 - errors, "P", judge="P", start=errors)
    assert outcome(run(*judged, cases(900, "P", judge="S", start=100))) == expected


def test_the_systems_errors_are_one_obstacle_however_much_they_spoil():
    before = run(cases(5, "P", judge="P", scores=[1], expected_score=1))
    assert outcome(run(cases(5, "X", judge="X", scores=[None], expected_score=1)), before) == (
        "invalid",
        "system_errors",
    )


def test_a_few_system_errors_still_count_where_they_take_a_checks_only_cases():
    assert outcome(run(cases(200, "P"), case("x", "X", rare="X", scarce="X"))) == ("invalid", "system_errors")


def test_a_system_error_is_not_held_against_a_check_that_mostly_skips():
    assert outcome(run(cases(200, "P", rare="S"), case("x", "X", rare="X"), case("y", "P", rare="P"))) == (
        "no_baseline",
    )


@pytest.mark.parametrize("gate", [{}, ERRORS_FAIL])
def test_missing_scores_invalidate_however_errors_are_counted(gate):
    given = run(cases(9, scores=[1], expected_score=1), case("x", scores=[None], expected_score=1), gate=gate)
    assert outcome(given) == ("invalid", "score_errors")


def test_errors_can_count_as_failures_in_both_runs():
    erring = run(cases(5, "E"), cases(5, "X", start=5), cases(10, "P", start=10), gate=ERRORS_FAIL)
    document = assess(erring, References([Reference(run(erring.cases))]))
    result = document.checks["ok"]
    assert (result.failed, result.errors, result.errors_counted_as_failed, result.rate) == (10, 0, 10, 0.5)
    assert (document.decision, document.comparison.differences[0].baseline) == ("pass", 0.5)


def test_a_run_of_nothing_but_errors_is_red_even_where_they_count_as_failures():
    erring = run(cases(9, "X"), gate=ERRORS_FAIL)
    assert outcome(erring) == ("invalid", "nothing_scored")
    assert outcome(erring, run(cases(9, "P"))) == ("regression",)


@pytest.mark.parametrize("gate", [{"max_error_rate": 1}, ERRORS_FAIL])
def test_in_the_lab_one_error_is_too_many(gate):
    given = run(cases(200, "P"), case("x", "E"), gate=gate, lab=True)
    assert outcome(given)[:2] == outcome(given, given)[:2] == ("invalid", "check_errors")


@pytest.mark.parametrize(
    "given",
    [run(cases(3, "S")), run(case("a", skip="later")), run(cases(3, "E"), gate={"max_error_rate": 1})],
)
def test_a_run_that_scored_nothing_is_invalid(given):
    assert outcome(given) == ("invalid", "nothing_scored")


def test_a_suite_of_only_advisory_checks_can_pass():
    given = run(cases(3, "S"), checks={"ok": check(advisory=True)})
    assert outcome(given, given) == ("pass",)


@pytest.mark.parametrize(
    "given", [run(cases(3, "P"), unfinished="the cap was reached"), run(case("a", "P"), case("b"))]
)
def test_an_unfinished_run_is_invalid(given):
    assert outcome(given) == ("invalid", "unfinished")


@pytest.mark.parametrize(
    "usage",
    [
        Usage(calls=3, models={"m": 2, "m-2": 1}),
        Usage(calls=3, models={"M": 3}),
        Usage(calls=3, models={"m": 2}),
        Usage(),
    ],
)
def test_any_model_but_the_expected_one_invalidates_even_when_silenced(usage):
    given = {"expect_model": "m", "system_usage": usage}
    assert assess(run(cases(3, "P"), **given)).warnings[0].code == "model_mismatch"
    silenced = run(cases(3, "P"), warnings=WarningRules(silence=["model_mismatch"]), **given)
    assert outcome(silenced) == ("invalid", "model_mismatch")


def test_the_expected_model_is_accepted():
    assert outcome(run(cases(3, "P"), expect_model="m", system_usage=Usage(calls=3, models={"m": 3}))) == (
        "no_baseline",
    )


def test_a_fatal_warning_fails_the_run():
    given = run(cases(3, "P"), warnings=WarningRules(fatal=["dataset_note"]))
    document = assess(replace(given, warnings=(RunWarning("dataset_note", "A row was empty."),)))
    assert (document.decision, document.exit_code, document.summary) == ("failed", 1, "Failed. A row was empty.")


def test_invalid_comes_before_red_and_red_before_needs_approval():
    def decision(broken, gate, **more):
        now = run(cases(broken, "F"), cases(20 - broken, "P", start=broken), gate={"tolerance": 0.03} | gate, **more)
        document = assess(now, References([Reference(run(cases(20, "P")))]))
        return document.decision, document.exit_code

    assert decision(9, {}, unfinished="stopped") == ("invalid", 3)
    assert decision(9, {}) == ("regression", 1)
    assert decision(1, {}, checks={"ok": check(min_rate=1)}) == ("failed", 1)
    assert decision(1, {"on_inconclusive": "fail"}) == ("inconclusive", 1)
    assert decision(1, {}) == ("needs_approval", 3)
