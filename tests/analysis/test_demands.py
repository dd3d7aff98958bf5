import pytest

from steelyard.analysis.assess import assess
from steelyard.analysis.gate.demands import LOOSENED
from steelyard.analysis.references import Reference, References
from steelyard.core.run import Scope, Usage
from steelyard.core.settings import Gate, WarningRules
from support.runs import case, cases, check, run

OTHERS = cases(5, "P", cost=1, latency=1)
WARN = {"on_changed_suite": "warn"}


def outcome(before, now):
    document = assess(now, References([Reference(before)]))
    return document.decision, *(obstacle.code for obstacle in document.obstacles)


STRICT_AND_LOOSE = [
    ("rule", "tolerance", "statistical"),
    ("tolerance", 0, 0.01),
    ("max_error_rate", 0.02, 0.1),
    ("on_error", "fail", "error"),
    ("on_inconclusive", "fail", "warn"),
    ("on_trade", "needs_approval", "warn"),
    ("on_changed_suite", "needs_approval", "warn"),
    ("require_baseline", True, False),
    ("require_calibration", True, False),
    ("max_cost_increase", 0, None),
    ("max_latency_increase", 0.1, 0.2),
    ("signers", "allowed_signers", None),
]


def test_no_setting_of_the_gate_is_forgotten():
    assert set(LOOSENED) == set(Gate.model_fields) == {field for field, _, _ in STRICT_AND_LOOSE}


@pytest.mark.parametrize(
    ("strict", "loose", "code"),
    [
        *[({"gate": {field: a}}, {"gate": {field: b}}, "settings_loosened") for field, a, b in STRICT_AND_LOOSE],
        ({"expect_model": "m", "system_usage": Usage(calls=1, models={"m": 1})}, {}, "settings_loosened"),
        ({"deterministic": True}, {}, "settings_loosened"),
        ({"warnings": WarningRules(fatal=["tradeoff"])}, {}, "settings_loosened"),
        ({"checks": {"ok": check(min_rate=0.9)}}, {"checks": {"ok": check(min_rate=0.8)}}, "check_weakened"),
        ({"checks": {"ok": check(min_rate=0.9)}}, {}, "check_weakened"),
        ({}, {"checks": {"ok": check(advisory=True)}}, "check_weakened"),
        ({}, {"checks": {"ok": check(tags=("x",))}}, "check_weakened"),
        ({"checks": {"ok": check(tags=("x", "y"))}}, {"checks": {"ok": check(tags=("x",))}}, "check_weakened"),
    ],
)
def test_loosening_needs_approval_and_tightening_is_free(strict, loose, code):
    tagged = OTHERS, case("a", "P", tags=["x"], cost=1, latency=1)
    assert outcome(run(*tagged, **strict), run(*tagged, **loose)) == ("needs_approval", code)
    assert outcome(run(*tagged, **loose), run(*tagged, **strict)) == ("pass",)


def test_pointing_at_other_signers_needs_approval():
    assert outcome(*(run(OTHERS, gate={"signers": name}) for name in "ab")) == ("needs_approval", "settings_loosened")


@pytest.mark.parametrize(
    ("now", "code"),
    [
        ([], "case_removed"),
        (case("a", "P", critical=True, content_hash="edited"), "case_edited"),
        (case("a", critical=True, skip="later"), "case_skipped"),
        (case("a", critical=True, holdout=True), "case_held_out"),
        (case("a", "P"), "critical_removed"),
        (case("a", "P", critical=True, tolerance=1), "critical_loosened"),
    ],
)
def test_a_case_cannot_quietly_leave_the_gate(now, code):
    assert outcome(run(OTHERS, case("a", "P", critical=True)), run(OTHERS, now)) == ("needs_approval", code)


def test_a_sample_does_not_hide_a_removed_case():
    now = run(OTHERS[:2], cases(2, start=2), scope=Scope(sample=2))
    assert outcome(run(OTHERS), now) == ("needs_approval", "case_removed")


@pytest.mark.parametrize(
    ("now", "code"),
    [
        (run(cases(9, "P")), "check_removed"),
        (run(cases(9, "P", tone="F"), checks={"tone": check(hash="edited")}), "check_edited"),
        (run(cases(9, "P", tone="F"), judge_usage={"tone": Usage(models={"new": 9})}), "check_edited"),
        (run(cases(9, "P", tone="S"), cases(1, "P", tone="P", start=9)), "check_skipped"),
    ],
)
def test_a_check_that_is_no_longer_the_same_is_not_compared_and_needs_approval(now, code):
    before = run(cases(9, "P", tone="P"), judge_usage={"tone": Usage(models={"old": 9})})
    assert outcome(before, now) == ("needs_approval", code)
    assert "tone" not in [each.check for each in assess(now, References([Reference(before)])).comparison.differences]


def test_another_answering_judge_is_listed_as_a_change():
    before, now = (run(OTHERS, judge_usage={"ok": Usage(models={model: 5})}) for model in ("old", "new"))
    assert assess(now, References([Reference(before)])).comparison.changes == {"judges": ["ok"]}


def test_a_check_that_skips_some_of_what_it_scored_is_pointed_out():
    document = assess(run(OTHERS, case("a", "S")), References([Reference(run(OTHERS, case("a", "P")))]))
    assert (document.decision, document.warnings[0].code, document.warnings[0].cases) == ("pass", "fewer_scored", ["a"])


def test_a_case_retagged_out_of_a_checks_reach_needs_approval():
    checks = {"cites": check(tags=("x",))}
    before = run(cases(2, "P", cites="P", tags=["x"]), checks=checks)
    now = run(case("c0", "P", cites="P", tags=["x"]), case("c1", "P", tags=["y"]), checks=checks)
    assert outcome(before, now) == ("needs_approval", "case_retagged")


@pytest.mark.parametrize("now", [case("a", "P"), case("a", "P", own="F", own_checks={"own": "edited"})])
def test_a_cases_own_check_cannot_be_removed_or_edited(now):
    settings = {"checks": {"own": check(own=True)}, "deterministic": True}
    kept = case("b", "P", own="P", own_checks={"own": "first"})
    before = run(case("a", "P", own="P", own_checks={"own": "first"}), kept, **settings)
    assert outcome(before, run(now, kept, **settings)) == ("needs_approval", "case_check_changed")


@pytest.mark.parametrize(
    "now",
    [
        run(cases(5, "P")),
        run(cases(5, "PPP")[::-1]),
        run(cases(5, "PPP", tags=["new"], group="7", critical=True, facets={"source": ("web",)})),
        run(cases(5, "PPP"), case("added", "FFF")),
        run(cases(5, "PPP", added="FFF")),
        run(cases(5, "PPP", own="FFF", own_checks={"own": "new"}), checks={"own": check(own=True)}),
    ],
    ids=["fewer repeats", "reordered", "retagged", "added case", "added check", "added own check"],
)
def test_growing_and_tidying_a_suite_is_free(now):
    before = run(
        cases(5, "PPP", tags=["old"], hint="PPP"), case("s", skip="later"), checks={"hint": check(advisory=True)}
    )
    assert outcome(before, now) == ("pass",)


def test_warning_of_a_changed_suite_counts_only_once_approved():
    now = run(OTHERS[1:], gate=WARN)
    assert outcome(run(OTHERS), now) == ("needs_approval", "settings_loosened", "case_removed")
    document = assess(now, References([Reference(run(OTHERS, gate=WARN))]))
    assert (document.decision, document.warnings[0].code) == ("pass", "suite_changed")


def test_even_then_a_suite_with_nothing_left_to_compare_needs_approval():
    edited = run(OTHERS, gate=WARN, checks={"ok": check(hash="edited")})
    assert outcome(run(OTHERS, gate=WARN), edited) == ("needs_approval", "check_edited")


def test_what_both_baselines_miss_is_reported_once():
    assert len(assess(run(OTHERS[1:]), References([Reference(run(OTHERS))] * 2)).obstacles) == 1
