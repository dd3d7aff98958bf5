import pytest

from steelyard.analysis.gate.early_stop import nothing_suspicious
from steelyard.analysis.references import Reference
from steelyard.core.case import Case
from steelyard.datasets.sample import choose_sample
from support.runs import case, cases, check, run

SUITE = [Case(id=f"c{number}", input=number, tags=["common"]) for number in range(200)]
BASELINE = [Reference(run(cases(10, "PPP", tags=["small"]), cases(290, "PPP", start=10, tags=["large"])))]


def first_repeat(start="", **settings):
    letters = start.ljust(300, "P")
    return run([case(f"c{n}", letters[n], tags=["small" if n < 10 else "large"]) for n in range(300)], **settings)


def test_a_sample_ignores_order_and_barely_moves_as_the_suite_grows():
    sample = choose_sample(SUITE, 20)
    assert len(sample) == 20
    assert sample == choose_sample(SUITE[::-1], 20) != {each.id for each in SUITE[:20]}
    assert len(sample - choose_sample([*SUITE, Case(id="new", input="")], 20)) <= 1
    assert sample < choose_sample(SUITE, 40)


def test_a_sample_covers_every_tag_group_and_critical_case_even_beyond_its_size():
    rare = [
        Case(id="t", input=1, tags=["rare"]),
        Case(id="g", input=2, group="7"),
        Case(id="v", input=3, critical=True),
    ]
    sample = choose_sample(SUITE + rare, 2)
    assert len(sample) == 4
    assert sample > {"t", "g", "v"}


def test_a_sample_spends_nothing_on_skipped_cases():
    assert choose_sample([*SUITE[:2], Case(id="s", input=1, skip="later", critical=True)], 9) == {"c0", "c1"}


def test_a_quiet_first_repeat_is_enough():
    assert nothing_suspicious(first_repeat(checks={"ok": check(min_rate=0.9)}), BASELINE)


def test_flakiness_like_the_baselines_is_no_reason_to_go_on():
    before = run(cases(30, "PPF"), cases(70, "PPP", start=30))
    assert nothing_suspicious(run(cases(11, "F"), cases(89, "P", start=11)), [Reference(before)])


def test_a_floor_of_100_percent_that_holds_is_no_reason_to_go_on():
    assert nothing_suspicious(first_repeat(checks={"ok": check(min_rate=1)}), BASELINE)


@pytest.mark.parametrize(
    "so_far",
    [first_repeat("FFF"), first_repeat("P" * 20 + "F" * 20), first_repeat("XXXX"), first_repeat("EEEE")],
    ids=["in a tag", "overall", "system errors", "check errors"],
)
def test_a_hint_of_trouble_is_a_reason_to_go_on(so_far):
    assert not nothing_suspicious(so_far, BASELINE)


def test_a_floor_at_risk_is_a_reason_to_go_on():
    near = run(cases(2, "F"), cases(38, "P", start=2), checks={"ok": check(min_rate=0.9)})
    assert not nothing_suspicious(near, [Reference(near)])


def test_without_a_baseline_a_run_never_stops_early():
    assert not nothing_suspicious(first_repeat(), [])
