import random
from dataclasses import replace

import pytest

from steelyard.analysis.assess import assess
from steelyard.analysis.references import Approval, Reference, References
from steelyard.core.run import Scope, Usage
from support.runs import case, cases, check, run


def suite(*blocks, **settings):
    """Blocks of (count, repeats) or (count, repeats, tag), numbered through."""
    given = []
    for count, repeats, *tags in blocks:
        given += cases(count, repeats, start=len(given), tags=tags)
    return run(given, **settings)


def gate(before, now):
    return assess(now, References([Reference(before)]))


def red(document):
    return [(difference.check, difference.tag) for difference in document.regressions]


def difference(document, name="ok", tag=None):
    return next(each for each in document.comparison.differences if (each.check, each.tag) == (name, tag))


def test_an_unchanged_run_passes_and_a_first_one_has_no_baseline():
    same = suite((25, "PPF"))
    assert (gate(same, same).decision, gate(same, same).exit_code) == ("pass", 0)
    assert (assess(same).decision, assess(same).exit_code) == ("no_baseline", 0)


def test_three_cases_of_25_breaking_outright_is_a_regression_that_explains_itself():
    document = gate(suite((24, "PPP"), (1, "PPF")), suite((1, "PPF"), (3, "FFF"), (21, "PPP")))
    [found] = document.regressions
    assert (document.decision, document.exit_code) == ("regression", 1)
    assert (found.broke, found.fixed) == (["c1", "c2", "c3", "c0"], ["c24"])
    assert found.p < 0.01
    assert "fell from 98.7% in the baseline to 86.7%" in found.explanation
    assert "4 got worse (3 on every repeat) and 1 better. This is not noise" in found.explanation


def test_many_small_losses_are_a_regression():
    assert red(gate(suite((40, "PPP")), suite((12, "PPF"), (28, "PPP")))) == [("ok", None)]


@pytest.mark.parametrize(("setting", "exit_code"), [("warn", 0), ("fail", 1)])
def test_a_drop_that_noise_explains_is_inconclusive_and_says_what_would_settle_it(setting, exit_code):
    document = gate(suite((25, "PPP")), suite((2, "PPF"), (23, "PPP"), gate={"on_inconclusive": setting}))
    assert (document.decision, document.exit_code, document.regressions) == ("inconclusive", exit_code, [])
    assert "give both runs 6 repeats, or grow the suite to about" in document.inconclusive[0].explanation


def test_a_swap_for_an_equally_good_system_is_not_a_regression():
    document = gate(suite((20, "PPP"), (15, "FFF"), (65, "PPP")), suite((20, "FFF"), (80, "PPP")))
    assert (document.decision, document.regressions, document.obstacles[0].code) == ("needs_approval", [], "trade")
    assert "repeats will not help" in document.inconclusive[0].explanation


def test_a_drop_of_exactly_the_tolerance_passes_untested():
    document = gate(suite((500, "PPP")), suite((10, "FFF"), (490, "PPP")))
    assert (document.decision, difference(document).outcome, difference(document).p) == (
        "pass",
        "within_tolerance",
        None,
    )


def test_a_broken_tag_is_caught_though_the_whole_check_holds():
    before = suite((20, "PPP", "pricing"), (380, "PPP", "other"))
    now = suite((5, "FFF", "pricing"), (15, "PPP", "pricing"), (380, "PPP", "other"))
    assert red(gate(before, now)) == [("ok", "pricing")]


def test_a_tag_that_churns_like_the_rest_is_not_blamed():
    def churned(first, second):
        return suite(*[(n, repeats, tag) for tag, a, b in sizes for n, repeats in ((a, first), (b, second))])

    sizes = [("unlucky", 8, 3), ("lucky", 3, 8), ("other", 20, 20)]
    document = gate(churned("PPP", "FFF"), churned("FFF", "PPP"))
    assert (document.decision, document.regressions) == ("needs_approval", [])
    assert difference(document, tag="unlucky").outcome == "within_noise"


def test_where_everything_broke_every_tag_is_named_after_the_check():
    document = gate(suite((9, "PPP", "a"), (9, "PPP", "b")), suite((9, "FFF", "a"), (9, "FFF", "b")))
    assert red(document) == [("ok", None), ("ok", "a"), ("ok", "b")]


@pytest.mark.parametrize(("before", "now"), [("PPP", "F"), ("P", "FFF"), ("PPPPP", "FF")])
def test_unequal_repeats_are_compared(before, now):
    assert red(gate(suite((30, before)), suite((8, now), (22, "P" * len(now))))) == [("ok", None)]


def test_a_gain_counts_as_better_only_beyond_the_noise():
    before = suite((10, "FFF"), (15, "PPP"))
    assert difference(gate(before, suite((1, "PPF"), (9, "FFF"), (15, "PPP")))).outcome == "within_noise"
    assert difference(gate(before, suite((25, "PPP")))).outcome == "better"


@pytest.mark.parametrize("settings", [{"deterministic": True}, {"gate": {"rule": "tolerance"}}])
def test_without_noise_to_allow_for_any_drop_beyond_the_tolerance_is_real(settings):
    document = gate(suite((25, "P"), **settings), suite((1, "F"), (24, "P"), **settings))
    assert (red(document), document.regressions[0].p) == ([("ok", None)], None)


def test_a_judge_is_noisy_even_on_a_deterministic_system():
    settings = {"deterministic": True, "checks": {"ok": check(deterministic=False, judge=True)}}
    assert gate(suite((25, "P"), **settings), suite((1, "F"), (24, "P"), **settings)).decision == "inconclusive"


def test_an_advisory_check_is_weighed_but_neither_gates_nor_dulls_the_gate():
    advisory = {"checks": {"hint": check(advisory=True)}}
    document = gate(run(cases(9, "P", hint="P"), **advisory), run(cases(9, "P", hint="F"), **advisory))
    assert (document.decision, difference(document, "hint").outcome) == ("pass", "regression")

    before = run(cases(30, "P", hint="P"), **advisory)
    now = run(cases(5, "F", hint="P"), cases(25, "P", hint="F", start=5), **advisory)
    assert gate(before, now).regressions[0].p == gate(suite((30, "P")), suite((5, "F"), (25, "P"))).regressions[0].p


def test_p_values_ignore_ids_order_and_when_the_runs_were_made():
    chance = random.Random(0)

    def noisy(rate):
        return suite(*[(1, "".join(chance.choices("PF", [rate, 1 - rate], k=3)), f"t{n % 3}") for n in range(40)])

    def disguised(original):
        renamed = [replace(each, id=each.id[::-1]) for each in original.cases]
        return replace(original, id="other", started="2030", cases=tuple(chance.sample(renamed, len(renamed))))

    before, now = noisy(0.8), noisy(0.7)
    first, second = (
        [each.p for each in gate(*runs).comparison.differences]
        for runs in ((before, now), (disguised(before), disguised(now)))
    )
    assert first == second
    assert any(first)


def test_added_cases_are_listed_and_cannot_hide_a_drop():
    document = gate(suite((8, "PPP"), (8, "FFF")), suite((16, "FFF"), (100, "PPP")))
    assert (difference(document).baseline, difference(document).current) == (0.5, 0)
    assert (document.decision, document.comparison.shared_cases) == ("regression", 16)
    assert len(document.comparison.cases.added) == 100


def test_a_removed_failing_case_is_a_removal_and_not_a_fix():
    document = gate(suite((9, "P"), (1, "F")), suite((9, "P")))
    assert (document.comparison.cases.removed, difference(document).outcome) == (["c9"], "same")


@pytest.mark.parametrize("scope", [Scope(sample=8), Scope(tags=("x",)), Scope(shard=(1, 2))])
def test_a_narrowed_run_is_compared_on_its_own_cases(scope):
    before = suite((8, "PPP"), (8, "FFF"))
    assert gate(before, suite((8, "PPP"), (8, None), scope=scope)).decision == "pass"
    assert gate(before, suite((8, "FFF"), (8, None), scope=scope)).decision == "regression"


def test_a_run_that_shares_nothing_with_its_baseline_does_not_pass():
    document = gate(suite((5, "P")), suite((5, None), (5, "P"), scope=Scope(tags=("new",))))
    assert (document.decision, document.warnings[0].code) == ("inconclusive", "nothing_compared")


def test_holdout_cases_count_but_are_not_named():
    before, now = (run(cases(4, repeats), cases(4, repeats, start=4, holdout=True)) for repeats in "PF")
    [found] = gate(before, now).regressions
    assert (found.cases, found.broke) == (8, ["c0", "c1", "c2", "c3"])


def test_the_systems_error_rate_is_gated_like_a_check():
    lenient = {"gate": {"max_error_rate": 0.5}}
    [found] = gate(suite((30, "PPP"), **lenient), suite((6, "XXX"), (24, "PPP"), **lenient)).regressions
    assert (found.check, found.baseline, found.current) == ("system.errors", 0, pytest.approx(0.2))


def test_fewer_overscores_do_not_pay_for_more_underscores():
    def graded(first, second):
        return run(
            cases(10, scores=[first] * 3, expected_score=2, group="1"),
            cases(10, scores=[second] * 3, expected_score=2, group="2", start=10),
        )

    document = gate(graded(3, 2), graded(2, 1))
    assert red(document) == [
        ("score.under", None),
        *((f"score.{name}", "group:2") for name in ("exact", "under", "mae")),
    ]
    under, over = difference(document, "score.under"), difference(document, "score.over")
    assert (under.baseline, under.current, over.baseline, over.current, over.outcome) == (0, 0.5, 0.5, 0, "better")
    assert 0 < under.interval[0] < 0.5 < under.interval[1]


@pytest.mark.parametrize(
    ("runs", "drop"),
    [
        (suite((25, "PPP")), 2 / 25),
        (suite((25, "P")), 5 / 25),
        (suite((4, "P")), None),
        (suite((100, "P"), deterministic=True), 3 / 100),
        (suite((100, "P"), lab=True), 1 / 100),
    ],
)
def test_the_smallest_visible_drop_is_stated(runs, drop):
    assert gate(runs, runs).comparison.smallest_visible_drop == {"ok": drop}


def test_small_drops_cannot_add_up_past_the_last_approved_baseline():
    approved, advanced, now = (suite((broken, "FFF"), (100 - broken, "PPP")) for broken in (0, 2, 4))
    assert gate(advanced, now).decision == "pass"
    document = assess(now, References([Reference(advanced), Reference(approved, "the last approved baseline")]))
    assert (document.decision, document.comparison.hash) == ("regression", advanced.hash)
    assert "100% in the last approved baseline" in document.regressions[0].explanation


def test_a_baseline_moved_on_a_branch_says_who_why_and_what_dropped():
    own = suite((5, "F"), (15, "P"), gate={"tolerance": 0.5})
    moved = Reference(own, approval=Approval("tester", "2026-01-05T10:00:00+00:00", "cheaper model", own.hash))
    document = assess(own, References([moved], moved_from=Reference(suite((20, "P")))))
    assert document.decision == "pass"
    for words in ("by tester: cheaper model", "ok fell from 100% to 75%", "`gate.tolerance` went from 0.02 to 0.5"):
        assert words in document.comparison.moved


@pytest.mark.parametrize("quantity", ["cost", "latency"])
@pytest.mark.parametrize(
    ("before", "now", "decision"),
    [
        (1, 1.2, "pass"),
        (1, 1.3, "regression"),
        (0, 0.1, "regression"),
        (1, None, "invalid"),
        (None, 1, "needs_approval"),
    ],
)
def test_cost_and_latency_are_held_to_their_limits(quantity, before, now, decision):
    runs = (
        run(cases(3, "PP", **{quantity: amount}), gate={f"max_{quantity}_increase": 0.2}) for amount in (before, now)
    )
    document = gate(*runs)
    assert document.decision == decision
    assert all(each.check == f"system.{quantity}" for each in document.regressions + document.obstacles)


def test_one_change_is_listed_and_several_are_warned_of():
    def made_with(model, prompt):
        usage = Usage(calls=1, models={model: 1})
        return suite((5, "P"), fingerprints={"prompts": {"p.txt": prompt}}, system_usage=usage)

    one = gate(made_with("a", "1"), made_with("a", "2"))
    assert (one.changed, one.comparison.changes) == (["prompts"], {"prompts": ["p.txt"]})
    assert "many_changes" not in [warning.code for warning in one.warnings]
    two = gate(made_with("a", "1"), made_with("b", "2"))
    [warning] = [warning for warning in two.warnings if warning.code == "many_changes"]
    assert two.changed == ["model", "prompts"]
    assert "run with the new model and the baseline's prompts" in warning.message


def test_recorded_outputs_that_do_not_say_what_made_them_show_no_change():
    assert gate(suite((5, "P"), fingerprints={"system": {"bot.py": "1"}}), suite((5, "P"), recorded=True)).changed == []


def test_in_the_lab_any_failure_is_red_until_a_baseline_holds_it():
    failing = suite((1, "F"), (199, "P"), lab=True)
    assert (assess(failing).decision, assess(failing).obstacles[0].cases) == ("failed", ["c0"])
    assert gate(failing, failing).decision == "pass"
    assert gate(failing, suite((1, "P"), (1, "F"), (198, "P"), lab=True)).regressions[0].broke == ["c1"]


@pytest.mark.parametrize(
    "now",
    [
        run(case("a", "P"), case("added", "F"), lab=True),
        run(case("a", "P", added="F"), lab=True),
        run(case("a", "F"), checks={"ok": check(hash="edited")}, lab=True),
        run(case("a", "F", content_hash="edited"), lab=True),
    ],
)
def test_in_the_lab_a_failure_on_anything_new_is_a_regression(now):
    assert gate(run(case("a", "P"), lab=True), now).decision == "regression"


def test_in_the_lab_an_advisory_failure_does_not_gate():
    advised = run(case("a", "P", hint="F"), checks={"hint": check(advisory=True)}, lab=True)
    assert assess(advised).exit_code == gate(run(case("a", "P"), lab=True), advised).exit_code == 0
