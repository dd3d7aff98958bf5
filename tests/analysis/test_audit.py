import re
from dataclasses import replace

import pytest

from steelyard.analysis.assess import assess
from steelyard.analysis.references import Reference, References
from steelyard.analysis.warnings import blind_spots
from steelyard.analysis.warnings.codes import CODES, arrange
from steelyard.core.run import RunWarning, Scope, Usage
from steelyard.core.settings import WarningRules
from support.runs import case, cases, check, run
from support.shared import ROOT

NAMED = Usage(calls=60, models={"grader-2024-08-06": 60})


def warnings(now, before=None):
    return {
        warning.code: warning for warning in assess(now, References([Reference(before)] if before else [])).warnings
    }


def grader(*deltas, size=60, holdout=(), **more):
    """Expected scores of 1 to 3 in turn. The first cases are off by these deltas, and the rest exact."""
    offs = [*deltas, *[0] * size]
    records = [
        case(f"c{n}", scores=[n % 3 + 1 + offs[n]], expected_score=n % 3 + 1, max_score=3, holdout=n in holdout)
        for n in range(size)
    ]
    return run(records, **{"system_usage": NAMED} | more)


def quiz(*answers, **settings):
    """Each answer is what is expected, the verdicts, and how many such cases there are."""
    records = [
        case(f"{expected}-{verdicts}-{n}", verdicts, facets={"expected": (expected,)})
        for expected, verdicts, number in answers
        for n in range(number)
    ]
    return run(records, checks={"ok": check(**{"kind": "contains_expected"} | settings)})


def test_a_healthy_grader_raises_nothing_alone_or_against_itself():
    healthy = grader(1, -1, 1, -1, -1)
    assert warnings(healthy) == warnings(healthy, healthy) == {}


def test_a_small_ordinary_suite_is_not_nagged():
    records = [case(name, "PPP", tags=[name], facets={"expected": (name,)}) for name in "abcd"] + [case("e", "FFF")]
    assert warnings(run(records, checks={"ok": check(kind="contains_expected")}, system_usage=Usage(calls=15))) == {}


@pytest.mark.parametrize(
    ("asked", "answered", "floats"),
    [
        ("gpt-4o", ["gpt-4o-2024-08-06"], True),
        ("production", ["gpt-4o-2024-08-06"], True),
        (None, ["gpt-4o-mini"], True),
        (None, ["mistral-large-latest"], True),
        (None, ["gpt://folder/yandexgpt/latest"], True),
        (None, ["small-1", "large-1"], True),
        ("gpt-4o-2024-08-06", ["openai/gpt-4o-2024-08-06"], False),
        ("qwen2.5:7b", ["qwen2.5:7b"], False),
        (None, ["my-bot"], False),
    ],
)
def test_only_a_model_that_can_move_is_called_unpinned(asked, answered, floats):
    usage = Usage(calls=len(answered), models=dict.fromkeys(answered, 1))
    assert ("model_unpinned" in warnings(run(cases(2, "P"), asked_model=asked, system_usage=usage))) is floats


def test_a_judge_on_a_floating_alias_is_unpinned_too():
    judged = run(cases(2, "P"), judge_usage={"ok": Usage(calls=2, models={"judge-latest": 2})})
    assert "judge-latest" in warnings(judged)["model_unpinned"].message


def test_a_silent_system_is_flagged_where_it_can_mislead():
    silent, plain = Usage(calls=60), run(cases(3, "P"))
    assert "model_unreported" in warnings(grader(system_usage=silent))
    assert "model_unreported" in warnings(plain, plain)
    assert "20 of" in warnings(grader(system_usage=Usage(calls=60, models={"m": 40})))["model_unreported"].message
    assert warnings(grader(system_usage=silent, deterministic=True)) == {}
    assert list(warnings(grader(system_usage=silent, expect_model="m"))) == ["model_mismatch"]


def test_a_lead_of_two_cases_over_a_constant_is_not_clear():
    lopsided = run(cases(28, scores=[3], expected_score=3), cases(2, scores=[1], expected_score=1, start=28))
    assert "93.3%" in warnings(lopsided)["no_better_than_constant"].message


def test_a_pass_rate_that_one_answer_would_reach_is_flagged():
    answers = [("yes", "P", 29), ("no", "F", 1)]
    assert "96.7%" in warnings(quiz(*answers))["no_better_than_constant"].message
    assert warnings(quiz(("yes", "P", 15), ("no", "P", 15))) == {}
    assert warnings(quiz(*answers, kind="not_empty")) == {}
    assert warnings(quiz(*answers, kind="exact_match", definition={"text": "yes"})) == {}


def test_a_check_that_judged_nothing_is_flagged_unless_its_cases_were_left_out():
    idle = run(cases(3, "P", cites="S"), checks={"typo": check(tags=("prcing",))})
    assert "cites, typo" in warnings(idle)["check_never_applied"].message
    assert warnings(replace(idle, scope=Scope(tags=("other",)))) == {}


def test_errors_that_lean_are_listed_on_their_heavy_side():
    lean = warnings(grader(*[-1] * 12, 1, 1))["one_sided_errors"]
    assert "too strict" in lean.message
    assert lean.cases == [f"c{n}" for n in range(12)]
    assert warnings(grader(1, 1, 1, 1, -1)) == {}


def test_failures_that_gather_on_one_of_two_answers_lean_too():
    assert "one_sided_errors" in warnings(quiz(("yes", "P", 30), ("no", "P", 20), ("no", "F", 10)))
    assert "one_sided_errors" not in warnings(quiz(("yes", "P", 90), ("yes", "F", 10), ("no", "P", 9), ("no", "F", 1)))


def test_cases_that_always_fail_are_set_apart_from_flaky_ones():
    mixed = run(cases(5, "PPP"), case("stable", "FFF"), case("flaky", "PFP"), case("hidden", "FFF", holdout=True))
    assert warnings(mixed)["stable_error"].cases == ["stable"]


@pytest.mark.parametrize(("sign", "way"), [(1, "too low"), (-1, "too high")])
def test_a_trade_of_one_error_for_the_other_lists_the_cases_that_it_spoilt(sign, way):
    trade = warnings(grader(0, 0, 0, *[-sign] * 8), grader(*[sign] * 4))["tradeoff"]
    assert trade.cases == [f"c{n}" for n in range(4, 11)]
    assert f"are now {way}: 7 cases" in trade.message


def test_errors_that_merely_move_about_are_no_trade():
    assert "tradeoff" not in warnings(grader(0, 0, 0, 0, 1, -1, -1, -1), grader(1, 1, -1, -1))


def test_one_check_bought_with_another_is_a_trade():
    def suite(broken):
        return run(cases(20, safe="FP"[broken], helpful="PF"[broken]), cases(20, safe="P", helpful="P", start=20))

    assert len(warnings(suite(1), suite(0))["tradeoff"].cases) == 20


def test_a_gain_of_one_case_is_noise_and_is_given_in_cases():
    before, after = (grader(*deltas, recorded=True) for deltas in [(1, -1, 1), (1, -1)])
    assert "score.exact (+1.7 points, 1 case of 60)" in warnings(after, before)["within_noise"].message
    assert warnings(grader(1, -1), grader(1, -1, 1)) == {}


def test_small_slices_get_one_warning_between_them():
    sliced = run(cases(30, "P", tags=["big"]), case("a", "P", tags=["x"]), case("b", "P", group="y"))
    [warning] = assess(sliced).warnings
    assert warning.code == "small_slice"
    assert "group:y (1), x (1)" in warning.message


def test_dev_well_ahead_of_the_holdout_is_flagged_without_naming_a_case():
    both = grader(*[1, -1] * 5, holdout=range(20), scope=Scope("all"))
    assert "exact is 100.0% on 40 dev cases but 50.0% on 20" in warnings(both)["holdout_gap"].message
    assert warnings(both)["holdout_gap"].cases == []
    assert warnings(grader(1, holdout=range(20), scope=Scope("all"))) == {}
    assert "holdout_gap" in warnings(run(cases(30, "P"), cases(5, "F", start=30, holdout=True), scope=Scope("all")))


def test_a_run_of_the_holdout_alone_is_set_against_the_baseline_of_the_same_system():
    both = grader(*[1, -1] * 5, holdout=range(20))

    def only(holdout, **changes):
        kept = tuple(each if each.holdout is holdout else replace(each, samples=()) for each in both.cases)
        return replace(both, cases=kept, **changes)

    assert "holdout_gap" in warnings(only(True, scope=Scope("holdout")), only(False))


def test_a_holdout_is_asked_for_once_a_grader_is_being_tuned():
    def version(prompt, **more):
        return grader(fingerprints={"prompts": {"prompt.txt": prompt}}, **more)

    assert list(warnings(version("b"), version("a"))) == ["no_holdout"]
    assert warnings(version("b", holdout=[0]), version("a", holdout=[0])) == {}


def test_warnings_are_sorted_and_silenced_and_an_unknown_code_goes_last():
    warnings = [RunWarning(code, "") for code in ("newer", "small_slice", "tradeoff", "suspicious_zero", "no_holdout")]
    arranged = arrange(warnings, WarningRules(silence=["tradeoff"], fatal=["no_holdout"]))
    assert [warning.code for warning in arranged] == ["no_holdout", "suspicious_zero", "small_slice", "newer"]


def test_the_manual_has_an_entry_for_every_code_in_order():
    page = (ROOT / "docs/reference/warnings.md").read_text("utf-8")
    assert re.findall(r"^## `(\w+)`$", page, re.MULTILINE) == list(CODES)


def test_every_code_that_is_raised_can_be_silenced():
    source = "".join(path.read_text("utf-8") for path in (ROOT / "src").rglob("*.py"))
    raised = set(re.findall(r'RunWarning\(\s*(?:code=)?"(\w+)"', source))
    assert "tradeoff" in raised
    assert raised - set(CODES) == set()


def test_blind_spots_are_those_of_this_run():
    def spots(of, *references):
        return " ".join(blind_spots(of, assess(of, References(references))))

    once = run(cases(3, "P"), case("skipped", skip="later"), case("hidden", holdout=True), recorded=True)
    for phrase in ("named none", "from a file", "run once", "no baseline", "1 skipped case", "1 holdout case"):
        assert phrase in spots(once)
    live = run(cases(100, "PPP"), system_usage=NAMED, expect_model="grader-2024-08-06")
    assert "A drop in ok of less than" in spots(live, Reference(live))
    assert not re.search("model|file|run once|no baseline|skipped", spots(live, Reference(live)))
