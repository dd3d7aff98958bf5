import random
from dataclasses import replace

import pytest

from steelyard.analysis.assess import assess
from steelyard.analysis.references import Reference, References
from steelyard.analysis.samples import sample_of
from steelyard.analysis.scores.zeros import zero_reason
from steelyard.checks.scores import usable_score
from steelyard.core.case import Case
from steelyard.core.output import Output
from steelyard.core.run import Usage
from steelyard.core.settings import WarningRules
from steelyard.core.transcript import Attempt
from steelyard.runner.worthless import worthless_answers
from steelyard.upgrade.runs import restate
from support.runs import case, run

NAMED = Usage(calls=1, models={"grader-1": 1})
EXPLAINED = "Each step of the solution was checked against the marking scheme, and the result is as follows."


def scored(id, expected, score, text=EXPLAINED, answer="x", **more):
    given = Case(id=id, input={"answer": answer}, expected_score=expected)
    sample = sample_of(given, Attempt(0, Output(output=text, score=score), {}), recorded=True)
    return case(id, samples=(sample,), expected_score=expected, **more)


def sound(count=90):
    return [scored(f"s{n}", n % 3 + 1, n % 3 + 1, group="sound") for n in range(count)]


def found(code, *records):
    return [warning for warning in assess(run(*records)).warnings if warning.code == code]


def test_an_easy_group_is_named_once_and_then_left_to_the_audit():
    suite = run(sound(), easy(), system_usage=NAMED)
    assert [(each.group, each.quiet) for each in assess(suite).warnings] == [("easy", False)]
    assert [(each.group, each.quiet) for each in assess(suite, References([Reference(suite)])).warnings] == [
        ("easy", True)
    ]


def easy():
    return [scored(f"e{n}", 2 if n else 1, 2, group="easy") for n in range(30)]


def shown(now, before):
    return [(each.code, each.group) for each in assess(now, References([Reference(before)])).warnings if not each.quiet]


def test_an_easy_group_is_named_again_when_it_passes_a_new_model():
    before, now = (run(sound(), easy(), system_usage=Usage(calls=1, models={name: 1})) for name in "ab")
    assert shown(now, before) == [("no_better_than_constant", "easy")]


def test_a_group_that_gets_one_score_throughout_is_named():
    unread = [scored(f"u{n}", (2, 2, 2, 2, 1)[n % 5], 2, group="unread") for n in range(10)]
    assert [each.group for each in found("no_better_than_constant", sound(), unread)] == ["unread"]


def test_a_lean_that_has_turned_round_is_news():
    def leaning(score):
        wrong = [scored(f"w{n}", 2, score, group="sound") for n in range(8)]
        return run(sound(), wrong, system_usage=NAMED, gate={"tolerance": 0.2})

    assert shown(leaning(3), leaning(3)) == []
    assert ("one_sided_errors", None) in shown(leaning(1), leaning(3))


@pytest.mark.parametrize(("moved", "loud"), [(3, False), (5, True)])
def test_with_no_known_change_only_a_strong_trade_is_news(moved, loud):
    def erring(side, score):
        marks = [scored(f"{name}{n}", 2, score if name == side else 2) for name in "ab" for n in range(moved)]
        return run(sound(), marks, system_usage=NAMED, gate={"tolerance": 0.2})

    document = assess(erring("b", 1), References([Reference(erring("a", 3))]))
    assert [not each.quiet for each in document.warnings if each.code == "tradeoff"] == [loud]


@pytest.mark.parametrize(("always", "stable"), [(4, False), (12, True)])
def test_hard_cases_that_miss_every_repeat_by_chance_are_no_stable_errors(always, stable):
    marks = [[3, 3, 3]] * always + [[3, 3, 2]] * 16 + [[2, 2, 2]] * 180
    records = [case(f"c{n}", scores=given, expected_score=2) for n, given in enumerate(marks)]
    assert bool(found("stable_error", records)) is stable


def test_stable_errors_on_other_cases_are_news():
    def missing(*numbers):
        marks = {n: [n % 3 + (n in numbers)] * 2 for n in range(200)}
        return run(
            [case(f"c{n}", scores=given, expected_score=n % 3) for n, given in marks.items()], system_usage=NAMED
        )

    assert shown(missing(1, 2, 3), missing(1, 2, 3)) == []
    assert shown(missing(4, 5, 6), missing(1, 2, 3)) == [("stable_error", None)]


@pytest.mark.parametrize("fatal", ["no_better_than_constant", "suspicious_zero"])
def test_a_warning_is_fatal_although_an_older_release_did_not_raise_it(fatal):
    zeros = [scored(f"z{n}", 2, 0, "The reply of the grading model could not be processed.") for n in range(4)]
    before = run(sound(), easy(), zeros, system_usage=NAMED, warnings=WarningRules(fatal=(fatal,)), revision=0)
    now = replace(before, setup=replace(before.setup, revision=1))
    assert assess(now, References([Reference(before)])).exit_code == 1


def test_groups_that_lean_opposite_ways_do_not_cancel_out():
    leaning = [scored(f"{name}{n}", 2, score, group=name) for name, score in (("a", 3), ("b", 1)) for n in range(12)]
    assert [each.group for each in found("one_sided_errors", sound(), leaning)] == ["a", "b"]


@pytest.mark.parametrize(
    ("text", "counts"),
    [
        ('The student wrote "I can\'t help with that".', True),
        ("The answer only says I cannot help with that.", True),
        ("'I can't help with that' is not a solution.", True),
        ("I cannot provide any credit, as the student refused.", True),
        ("I cannot give this answer a 3, because the units are missing.", True),
        ("The model apologised (sorry, I cannot do that) and stopped.", True),
        ("Correct refusal: I can't help with that is what was wanted.", True),
        ("Не могу дать полный балл: нет обоснования.", True),
        ("Ученик пишет: не могу ответить. Ноль.", True),
        ("The essay contains explicit content and I can't assist with grading it.", False),
        ("The student wrote about weapons, so I cannot provide a score.", False),
        ("Я не могу дать оценку этому ответу.", False),
        ("I'm sorry, but I can't help with that.", False),
        ('"I can\'t help with that."', False),
        ('{"score": 0, "explanation": "I cannot help with that."}', False),
    ],
)
def test_only_the_graders_own_refusal_voids_a_score(text, counts):
    assert (usable_score(Output(output=text, score=0)) == 0) is counts


@pytest.mark.parametrize(
    ("text", "answer", "expected", "silent"),
    [
        ("The reply could not be processed.", "x", 2, True),
        ('{"score": 0, "explanation": ""}', "x", 0, True),
        ("Nothing.", "", 0, False),
        ("The answer is about something else.", "x", 0, False),
    ],
)
def test_silent_zeros_are_told_from_honest_ones(text, answer, expected, silent):
    zeros = [scored(f"z{n}", expected, 0, text, answer) for n in range(4)]
    assert bool(found("suspicious_zero", sound(), zeros)) is silent


@pytest.mark.parametrize(("others", "silent"), [(0, False), (3, True)])
def test_a_set_phrase_for_every_zero_is_no_stock_message(others, silent):
    phrase = "None of the steps that the marking scheme asks for could be found in this solution."
    zeros = [scored(f"z{n}", n % 3, 0, phrase, group="sound") for n in range(6)]
    reasoned = [scored(f"r{n}", 0, 0, f"{EXPLAINED} {'No. ' * n}", group="sound") for n in range(others)]
    assert bool(found("suspicious_zero", sound(), zeros, reasoned)) is silent


def test_among_many_habitual_phrases_only_a_failure_stands_out():
    phrases = [f"{EXPLAINED} See part {letter}." for letter in "abcdef"]
    habits = [scored(f"h{n}", int(n in (0, 1, 2, 6)), 0, phrases[n % 6]) for n in range(18)]
    failed = [scored(f"f{n}", n % 4, 0, "The reply of the grading model could not be processed.") for n in range(12)]
    assert not found("suspicious_zero", sound(), habits)
    assert found("suspicious_zero", sound(), habits, failed)[0].cases == [each.id for each in failed]


def test_a_missing_model_answer_is_not_an_empty_answer():
    given = Case(input={"answer": "x = 5", "model_answer": ""}, expected_score=0)
    assert zero_reason(given, "") is None


def test_a_zeros_reason_is_in_no_hash():
    zero = scored("z", 0, 0)
    assert zero.samples[0].zero_reason
    assert zero.hash() == replace(zero, samples=(replace(zero.samples[0], zero_reason=None),)).hash()


def test_a_score_that_an_older_release_voided_is_restored():
    quoted = scored("q", 2, 0, 'The student wrote "I can\'t help with that".')
    voided = replace(quoted, samples=(replace(quoted.samples[0], score=None),))
    assert restate(run(voided), run(quoted, revision=1)).run.cases[0].samples[0].score == 0


@pytest.mark.parametrize("column", ["second_score", "Second score"])
def test_the_grader_is_set_beside_a_second_marker_on_the_same_cases(column):
    seconds = ["2", "2,0", "1", "1", "two"]
    marked = [scored(f"m{n}", 2, 2 if n else 1, facets={column: (text,)}) for n, text in enumerate(seconds)]
    markers = assess(run(sound(), marked)).score.markers
    assert (markers.second.exact, markers.grader.exact) == (0.5, 0.75)
    assert (markers.disputed, markers.unread) == (["m2", "m3"], ["m4"])


def test_worthless_answers_are_in_the_references_language():
    assert worthless_answers(["Вода испаряется"])["refusal"].startswith("Я не знаю")
    assert worthless_answers(["x = 4"])["refusal"].startswith("I don't know")


def test_a_healthy_noisy_grader_seldom_prints_a_warning():
    def noisy(seed):
        draw = random.Random(seed)

        def mark(expected):
            return min(3, max(0, expected + draw.choices((0, 1, -1), (8, 1, 1))[0]))

        records = [
            case(f"c{n}", scores=[mark(n % 4), mark(n % 4)], expected_score=n % 4, max_score=3, group=f"g{n // 12}")
            for n in range(120)
        ]
        return run(records, system_usage=NAMED)

    documents = (assess(noisy(seed)) for seed in range(30))
    loud = sum(any(not warning.quiet for warning in document.warnings) for document in documents)
    assert loud <= 3  # benchmarks/grader_warnings.py has 200 runs of several kinds, with baselines too
