import re

import pytest

from steelyard.config.judges import Answers, Correct, Grounded, Judge
from steelyard.core.case import Case
from steelyard.core.errors import SampleError, SteelyardError
from steelyard.core.output import Output
from steelyard.judges.pairwise import Pick, bind_pairwise


def pick(bench, check, first_context=None, second_context=None, **case):
    outputs = Output(output="Apples.", context=first_context), Output(output="Pears.", context=second_context)
    return bench.using_models(
        lambda models: bind_pairwise(bench.load(check), models)(Case(input="Q", **case), *outputs)
    )


def parts(bench):
    return re.findall(r"<(\w+)-\w+>\n(.*)", bench.prompt)


@pytest.fixture(autouse=True)
def prefers_the_second(bench):
    bench.server.respond = {"reason": "riper", "winner": "second"}


def test_two_outputs_are_shown_in_order_with_the_checks_criterion(bench):
    assert pick(bench, Judge(criterion="Names a ripe fruit.")) == Pick("second", "riper")
    assert parts(bench) == [("input", "Q"), ("first_output", "Apples."), ("second_output", "Pears.")]
    assert "closer to this criterion:\n\nNames a ripe fruit." in bench.prompt


def test_under_negate_the_criterion_is_a_fault(bench):
    pick(bench, Judge(criterion="Is rude.", negate=True))
    assert "fits less:\n\nIs rude." in bench.prompt


def test_a_shared_context_is_shown_once_and_otherwise_each_output_has_its_own(bench):
    pick(bench, Grounded(), context="Fruit.")
    assert [name for name, _ in parts(bench)] == ["input", "context", "first_output", "second_output"]
    pick(bench, Grounded(), ["Trees."], context="Fruit.")
    assert parts(bench)[1:] == [
        ("first_context", "Trees."),
        ("first_output", "Apples."),
        ("second_context", "Fruit."),
        ("second_output", "Pears."),
    ]


@pytest.mark.parametrize(
    ("check", "message"), [(Grounded(), "context"), (Correct(), "expected"), (Answers(), "winner")]
)
def test_missing_material_or_a_tie_is_an_error(bench, check, message):
    bench.server.respond = {"reason": "alike", "winner": "tie"}
    with pytest.raises(SampleError, match=message):
        pick(bench, check)


@pytest.mark.parametrize(("check", "message"), [(Judge(prompt="p.md"), "criterion"), (Grounded(model="nli"), "local")])
def test_a_judge_that_cannot_compare_is_refused(bench, project, check, message):
    project.write("p.md", "{{ output }}")
    with pytest.raises(SteelyardError, match=message):
        pick(bench, check)
