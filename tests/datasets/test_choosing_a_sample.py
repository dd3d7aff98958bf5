from steelyard.core.case import Case
from steelyard.datasets.sample import choose_sample

SUITE = [Case(id=f"c{number}", input=number, tags=["common"]) for number in range(200)]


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
