"""What stops a build although no total proves a regression."""

import random
from dataclasses import replace

import pytest

from steelyard.analysis.assess import assess
from steelyard.analysis.gate.cases import CaseMoves
from steelyard.analysis.references import Reference, References
from steelyard.core.run import Sample, Scope
from steelyard.core.setup import MeanRules
from support.runs import case, cases, check, run

AUTO, EXACT = {"max_repeats": 16}, {"deterministic": True}
BROKEN = "F" * 16


def suite(*blocks, **settings):
    """Blocks of (count, repeats) or (count, repeats, tag), numbered through."""
    given = []
    for count, repeats, *tags in blocks:
        given += cases(count, repeats, start=len(given), tags=tags)
    return run(given, **settings)


def gate(before, now):
    return assess(now, References([Reference(before)]))


def outcome(before, now):
    document = gate(before, now)
    return document.decision, *(obstacle.code for obstacle in document.obstacles)


def numbers(rows, name="m", critical=(), lower_is_better=False, **settings):
    """A row is one case's numbers."""
    records = [
        case(
            f"c{n}",
            critical=n in critical,
            samples=tuple(Sample({"m": "pass", name: "measured"}, values={name: value}) for value in row),
        )
        for n, row in enumerate(rows)
    ]
    made = run(records, **settings)
    checks = {"m": check(mean_rules=MeanRules(lower_is_better=lower_is_better))}
    return replace(made, setup=replace(made.setup, checks=checks))


@pytest.mark.parametrize(
    ("settings", "passes", "fails", "broken", "fixed"),
    [(AUTO, "PPPP", "FFFF", BROKEN, "P" * 8), (EXACT, "P", "F", "F", "P"), ({}, "P" * 8, "F" * 8, "F" * 8, "P" * 8)],
)
def test_a_fix_does_not_pay_for_a_break(settings, passes, fails, broken, fixed):
    def trade(**gate):
        before = suite((2, passes), (2, fails), (20, passes), gate=gate, **settings)
        return before, suite((2, broken), (2, fixed), (20, passes), gate=gate, **settings)

    document = gate(*trade())
    assert (document.decision, document.exit_code, document.obstacles[0].cases) == ("needs_approval", 3, ["c0", "c1"])
    assert "2 other cases got better" in document.summary
    allowed = gate(*trade(on_trade="warn"))
    assert (allowed.exit_code, allowed.warnings[0].code) == (0, "trade")
    assert gate(*trade(tolerance=0.1)).decision == "pass"


def test_breaks_in_a_tag_count_though_the_whole_suite_could_bear_them():
    before = suite((20, "PPPP", "pricing"), (2, "FFFF", "other"), (200, "PPPP", "other"), **AUTO)
    now = suite((2, BROKEN, "pricing"), (18, "PPPP", "pricing"), (2, "P" * 8, "other"), (200, "PPPP", "other"), **AUTO)
    assert outcome(before, now) == ("needs_approval", "trade")
    assert gate(before, replace(now, scope=Scope(shard=(1, 2)))).exit_code == 0


def test_flaky_cases_that_swap_places_are_no_trade():
    before = suite((4, "PPP"), (4, "PFF"), (8, "PPF"), (20, "PPP"))
    assert outcome(before, suite((4, "PFF"), (4, "PPP"), (8, "PPF"), (20, "PPP"))) == ("pass",)


def test_numbers_trade_too_but_not_by_small_moves():
    before = numbers([[n / 20] for n in range(21)], **EXACT)
    assert outcome(before, numbers([[1 - n / 20] for n in range(21)], **EXACT)) == ("needs_approval", "trade")
    assert outcome(before, numbers([[n / 20 + 0.06 * (-1) ** n] for n in range(21)], **EXACT)) == ("pass",)


@pytest.mark.parametrize(("failing", "decision"), [(1, "inconclusive"), (2, "needs_approval"), (4, "needs_approval")])
def test_a_fall_of_twenty_points_is_not_let_through_unproved(failing, decision):
    document = gate(suite((10, "P"), recorded=True), suite((failing, "F"), (10 - failing, "P"), recorded=True))
    assert document.decision == decision


def test_so_is_a_fall_of_a_number_by_a_fifth_of_its_scale():
    assert outcome(numbers([[1.0]] * 8), numbers([[0.1]] * 2 + [[1.0]] * 6))[0] == "needs_approval"
    assert outcome(numbers([[1.0]] * 8), numbers([[0.7]] * 2 + [[1.0]] * 6)) == ("inconclusive",)


@pytest.mark.parametrize("error", ["X", "E"])
def test_a_case_that_now_always_ends_in_an_error_fails_a_suite_of_any_size(error):
    before = suite((500, "PPP"))
    document = gate(before, suite((1, error * 3), (499, "PPP")))
    assert (document.decision, [each.cases for each in document.obstacles]) == ("failed", [["c0"]])
    assert outcome(before, suite((1, error * 2 + "P"), (499, "PPP"))) == ("pass",)
    assert outcome(before, suite((1, error), (499, "P"))) == ("pass",)
    assert outcome(*[suite((1, error * 3), (499, "PPP"))] * 2) == ("pass",)


def test_two_errors_in_a_row_are_no_surprise_where_errors_are_scattered():
    before, now = (suite((n, "XX"), (7, "XP"), (493 - n, "PP"), gate={"max_error_rate": 0.1}) for n in (0, 1))
    assert outcome(replace(before, cases=(case("c0", "PP"), *before.cases[1:])), now) == ("pass",)


@pytest.mark.parametrize("name", ["m", "m.part"])
@pytest.mark.parametrize("repeats", [1, 3])
def test_a_critical_case_must_not_get_worse_on_a_number(name, repeats):
    def made(first):
        return numbers([[first] * repeats] + [[1.0] * repeats] * 99, name, critical=[0])

    assert outcome(made(1.0), made(0.5)) == ("failed", "critical_failed")
    assert outcome(made(0.5), made(0.5)) == outcome(made(0.5), made(1.0)) == ("pass",)


@pytest.mark.parametrize("repeats", [1, 3])
def test_a_critical_cases_number_may_vary_as_the_others_do(repeats):
    chance = random.Random(repeats)

    def made(fall=0.0):
        rows = [[chance.gauss(0.8 - fall * (n == 0), 0.05) for _ in range(repeats)] for n in range(30)]
        return numbers(rows, critical=[0])

    assert not any("critical_failed" in outcome(made(), made()) for _ in range(20))
    assert "critical_failed" in outcome(made(), made(fall=0.6))


@pytest.mark.parametrize("outliers", [[], [5000], [1000, 3000, 5000]])
@pytest.mark.parametrize("grown", [0, 12, 21])
def test_outliers_do_not_hide_a_case_whose_number_broke(outliers, grown):
    words = [*range(40, 62), *outliers]
    before = numbers([[n] * 4 for n in words], lower_is_better=True, **AUTO)
    now = numbers([[900] * 16 if n == 40 + grown else [n] * 4 for n in words], lower_is_better=True, **AUTO)
    assert CaseMoves(before, now).fallen == {f"c{grown}"}
    assert gate(before, now).regressions[0].broke == [f"c{grown}"]


@pytest.mark.parametrize(
    ("before", "now", "decision"),
    [
        ([(30, "P")], [(3, "S"), (27, "P")], "needs_approval"),
        ([(200, "PPP")], [(1, "SSS"), (199, "PPP")], "needs_approval"),
        ([(30, "PPP")], [(12, "PSS"), (18, "PPP")], "needs_approval"),
        ([(30, "PPP")], [(1, "PPS"), (29, "PPP")], "pass"),
        ([(1, "PPP"), (9, "PSS"), (20, "PPP")], [(1, "SSS"), (9, "PPS"), (20, "PPP")], "pass"),
    ],
)
def test_a_check_that_begins_to_skip_cases_asks_less_unless_its_skips_come_and_go(before, now, decision):
    assert gate(suite(*before), suite(*now)).decision == decision
