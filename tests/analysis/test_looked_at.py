"""`pass` is for what was looked at: errors, cases' own checks, the mean error, small tags and new cases."""

import random

import pytest

import steelyard
from steelyard.analysis.assess import assess
from steelyard.analysis.references import Reference, References
from steelyard.core.run import Scope
from support.runs import case, cases, check, run


def gate(before, now, **more):
    return assess(now, References([Reference(before)], **more))


def named(differences):
    return [(each.check, each.tag) for each in differences]


def with_tag(size, repeats, rest="PPP", **settings):
    return run(cases(size, repeats, tags=["billing"]), cases(500 - size, rest, start=size), **settings)


@pytest.mark.parametrize(
    ("now", "settings", "blamed"),
    [("EEE", {}, "ok.errors"), ("XXX", {}, "system.errors"), ("EEE", {"gate": {"on_error": "fail"}}, "ok")],
)
def test_errors_that_hide_a_tag_are_a_regression_and_count_once(now, settings, blamed):
    document = gate(with_tag(10, "PPP", **settings), with_tag(10, now, **settings))
    assert named(document.regressions) == [(blamed, "billing")]


def test_errors_that_the_baseline_holds_and_those_of_an_advisory_check_are_not_red():
    assert gate(with_tag(10, "EEE"), with_tag(10, "EEE")).decision == "pass"
    before, now = (run(cases(20, "PPP", hint=hint), checks={"hint": check(advisory=True)}) for hint in ("PPP", "EEE"))
    assert gate(before, now).decision == "pass"


def test_a_check_named_like_the_errors_of_another_keeps_its_name():
    def made(repeats):
        other = {"ok.errors": "PPP"}
        return run(cases(10, repeats, tags=["billing"], **other), cases(490, "PPP", start=10, **other))

    assert named(gate(made("PPP"), made("EEE")).regressions) == [("ok.errors_", "billing")]


def test_missing_scores_that_hide_a_group_are_a_regression():
    def graded(score):
        return run(
            cases(8, scores=[score] * 3, expected_score=1, group="rain"),
            cases(492, scores=[1] * 3, expected_score=1, start=8),
        )

    assert named(gate(graded(1), graded(None)).regressions) == [("score.errors", "group:rain")]


def owning(results, **settings):
    """A case for each mapping of its own checks' names to their repeats."""
    given = [case(f"c{n}", own_checks=dict.fromkeys(own, "hash"), **own) for n, own in enumerate(results)]
    return run(given, checks={name: check(own=True) for own in results for name in own}, **settings)


def one_each(*blocks, per_name=1, **settings):
    repeats = [each for count, each in blocks for _ in range(count)]
    return owning([{f"own{n // per_name}": each} for n, each in enumerate(repeats)], **settings)


@pytest.mark.parametrize("size", [10, 200])
def test_checks_named_for_each_case_add_up(size):
    document = gate(one_each((size, "PPP")), one_each((size // 2, "FFF"), (size // 2, "PPP")))
    assert named(document.regressions) == [("cases.checks", None)]
    assert len(document.regressions[0].broke) == size // 2


def test_their_drops_are_not_taken_for_doubtful_progress():
    document = gate(one_each((40, "PPP")), one_each((20, "FFF"), (20, "PPP"), recorded=True))
    assert "within_noise" not in [warning.code for warning in document.warnings]


def test_so_do_their_errors():
    before, now = one_each((100, "PPP")), one_each((10, "EEE"), (90, "PPP"))
    assert named(gate(before, now).regressions) == [("cases.checks.errors", None)]


def test_a_check_that_always_failed_does_not_hide_its_neighbours():
    before, now = (owning([{f"hard{n}": "FFF", f"easy{n}": easy} for n in range(30)]) for easy in ("PPP", "FFF"))
    assert gate(before, now).decision == "regression"


def test_checks_of_one_case_that_fail_together_are_one_piece_of_evidence():
    before, now = (
        owning([{f"own{n}_{k}": "P" if n else first for k in range(12)} for n in range(30)]) for first in "PF"
    )
    assert (gate(before, now).decision, gate(before, now).regressions) == ("needs_approval", [])


def test_a_rare_check_that_breaks_is_red_though_all_together_hold():
    before, now = one_each((400, "PPP"), per_name=4), one_each((4, "FFF"), (396, "PPP"), per_name=4)
    assert named(gate(before, now).regressions) == [("own0", None)]


def test_flaky_checks_named_for_each_case_pass():
    before, now = one_each((10, "PPP"), (10, "PFF"), (80, "PPP")), one_each((10, "PFF"), (90, "PPP"))
    assert gate(before, now).decision == "pass"


def scored(*blocks, top=None, **settings):
    """Blocks of (count, scores) or (count, scores, tag), where 1 is expected."""
    given = []
    for count, scores, *tags in blocks:
        given += cases(count, scores=scores, expected_score=1, max_score=top, start=len(given), tags=tags)
    return run(given, **settings)


def test_scores_that_drift_without_ever_being_exact_are_a_regression():
    document = gate(scored((30, [0.9])), scored((30, [0.2])))
    assert document.summary == "Regression: score.mae rose from 0.1 to 0.8."
    assert gate(scored((30, [0.2])), scored((30, [0.9]))).decision == "pass"


@pytest.mark.parametrize(("top", "decision"), [(None, "regression"), (10, "pass")])
def test_the_tolerance_of_the_mean_error_is_a_share_of_the_scale(top, decision):
    assert gate(scored((30, [0.9]), top=top), scored((30, [0.8]), top=top)).decision == decision


def test_a_drift_within_one_tag_is_caught():
    before, now = (scored((5, [score] * 3, "essays"), (295, [0.9] * 3, "sums")) for score in (0.9, 0.2))
    assert named(gate(before, now).regressions) == [("score.mae", "essays")]


@pytest.mark.parametrize(("size", "before", "now"), [(4, "P", "F"), (1, "PPP", "FFF"), (2, "P", "E"), (2, "P", "X")])
def test_a_tag_that_collapsed_but_is_too_small_to_prove_it_needs_approval(size, before, now):
    document = gate(with_tag(size, before, before), with_tag(size, now, before))
    assert (document.decision, document.exit_code) == ("needs_approval", 3)
    assert [each.tag for each in document.inconclusive] == ["billing"]


def test_it_is_so_too_among_flaky_cases_and_beside_a_gain():
    before = run(cases(3, "P", tags=["billing"]), cases(30, "F", start=3), cases(167, "P", start=33))
    now = run(cases(3, "F", tags=["billing"]), cases(5, "F", start=195), cases(192, "P", start=3))
    assert named(gate(before, now).inconclusive) == [("ok", "billing")]


def test_among_flaky_cases_one_of_many_tags_of_one_case_may_fall():
    def made(*first):
        return run([case(f"c{n}", each, tags=[f"t{n}"]) for n, each in enumerate([*first, *["PPP"] * 98])])

    assert gate(made("PPP", "PPF"), made("FFF", "PPP")).decision == "pass"


def test_tiny_tags_that_noise_halves_do_not_make_an_unchanged_suite_inconclusive():
    chance = random.Random(0)

    def noisy():
        return run([case(f"c{n}", "PF"[chance.random() < 0.2], tags=[f"t{n // 2}"]) for n in range(100)])

    unsure = [any(each.tag for each in gate(noisy(), noisy()).inconclusive) for _ in range(20)]
    assert sum(unsure) <= 2


@pytest.mark.parametrize(
    ("old", "added", "decision"),
    [("P", (70, "F"), "inconclusive"), ("P", (7, "F"), "pass"), ("F", (70, "F"), "pass"), ("P", (70, "P"), "pass")],
)
def test_many_new_cases_that_do_clearly_worse_are_inconclusive(old, added, decision):
    document = gate(run(cases(30, old)), run(cases(30, old), cases(*added, start=30)))
    assert (document.decision, document.exit_code) == (decision, 0)
    assert (f"{added[0]} of {added[0]} new cases failed (c30, " in document.summary) == (added[1] == "F")


def test_a_check_that_every_case_fails_does_not_hide_that_new_cases_do_worse():
    old = cases(30, "P", hard="F")
    now = run(old, cases(30, "F", hard="F", start=30), gate={"on_inconclusive": "fail"})
    assert (gate(run(old), now).decision, gate(run(old), now).exit_code) == ("inconclusive", 1)


def test_new_cases_of_a_grader_count_too_and_the_holdout_is_not_named():
    old = cases(30, scores=[0.9], expected_score=1)
    document = gate(run(old), run(old, cases(30, scores=[0.1], expected_score=1, start=30, holdout=True)))
    assert (document.decision, document.comparison.new_cases.ids) == ("inconclusive", [])


@pytest.mark.parametrize(("scope", "exit_code"), [(Scope(tags=("new",)), 3), (Scope(shard=(1, 2)), 0)])
def test_a_required_baseline_must_share_something_except_with_one_shard(scope, exit_code):
    now = run(cases(5), cases(5, "P", start=5), scope=scope)
    assert gate(run(cases(5, "P")), now, required=True).exit_code == exit_code


@pytest.mark.slow
def test_a_baseline_that_is_named_is_required(project):
    project.suite(checks=["not_empty"], baseline="kept.json")
    rows = [{"id": "old", "input": "a"}, {"id": "new", "input": "b", "tags": ["new"]}]
    project.jsonl("cases.jsonl", rows[:1])
    outputs = project.jsonl("out.jsonl", [{"id": "old", "output": "x"}])
    with pytest.raises(steelyard.SteelyardError) as absent:
        steelyard.run(project.folder, outputs=outputs)
    project.accept(absent.value.result.hash)
    project.jsonl("cases.jsonl", rows)
    project.jsonl("out.jsonl", [{"id": "old", "output": "x"}, {"id": "new", "output": ""}])
    assert steelyard.run(project.folder, outputs=outputs, tags=["new"]).decision == "needs_approval"
    assert "1 of 1 new case failed (new)" in " ".join(str(steelyard.run(project.folder, outputs=outputs)).split()[:40])
