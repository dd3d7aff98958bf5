"""What every check on words takes to be the same text, and what it does not."""

import pytest

from steelyard import Case
from steelyard.checks.classification import Classification
from steelyard.checks.mentions import mentions

SAME = [("45", "４５"), ("テスト", "ﾃｽﾄ"), ("iade", "İade"), ("45", "٤٥"), ("don't", "DON’T")]


@pytest.mark.parametrize(("written", "said"), SAME)
def test_other_forms_of_a_letter_are_the_same_to_every_check(grade, written, said):
    assert grade("contains_expected", said, written).status == "pass"
    assert grade("blocklist", said, words=[written]).status == "fail"
    assert grade("refusal", said, phrases=[written]).status == "pass"
    assert [grade("similarity", said, written, method=each).value for each in ("token_f1", "rouge_l")] == [1, 1]


@pytest.mark.parametrize(
    ("expected", "right", "wrong"),
    [
        ("$1.50", "$1.5", "$150"),
        ("-40", "−40", "40"),
        ("5 million", "5,000,000", "5 thousand"),
        ("$5", "$5.00", "$5 million"),
        ("$1.2bn", "$1,200M", "$1.2m"),
        ("3000", "3 тыс.", "3 млн"),
        ("30000", "3万", "3"),
    ],
)
def test_signs_points_and_scales_count(grade, expected, right, wrong):
    for answer, matches in ((right, True), (wrong, False)):
        assert mentions(f"It is {answer}", expected) == matches
        assert (grade("exact_match", f"It is {answer}", expected, extract="last_number").status == "pass") == matches
        for method in ("token_f1", "rouge_l"):
            assert (grade("similarity", answer, expected, method=method).value == 1) == matches


@pytest.mark.parametrize("text", ["5m long", "5 millionaires", "at 5K", "5 km"])
def test_a_unit_is_no_scale(text):
    assert mentions(text, "5")


def test_a_choice_is_no_article(grade):
    assert [grade("similarity", said, "A").value for said in ("A.", "(a)", "B.")] == [1, 1, 0]


@pytest.mark.parametrize(
    ("text", "wanted", "found"),
    [
        ("It is 5 million", "million", True),
        ("IŞIK yanıyor", "ışık", True),
        ("non-toxic " * 50 + "toxic", "toxic", True),
        ("non-toxic " * 50, "toxic", False),
        ("a-b-a b", "a b", True),
        ("net, revenue net\n\n **revenue**", "net revenue", True),
        ("re<b>fund</b>", "refund", True),
        ("x " * 50 + "- - yes", "- - yes", True),
    ],
)
def test_a_phrase_is_found_after_any_number_of_near_misses(text, wanted, found):
    assert mentions(text, wanted) == found


def test_a_stray_full_stop_makes_no_new_label():
    cases = [Case(id=label, input="", expected=label) for label in ("billing", "billing.")]
    with pytest.raises(ValueError, match=r"both 'billing.*Spell them alike;"):
        Classification().for_cases(cases)
