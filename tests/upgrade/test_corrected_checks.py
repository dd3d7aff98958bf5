"""A baseline from before a check was corrected, whose verdicts have numbers or parts."""

from dataclasses import replace

import pytest

import steelyard
from steelyard.config.plan import make_plan
from steelyard.store.database import Database
from steelyard.store.runs import Runs
from steelyard.systems.forms import load_suite
from steelyard.upgrade.runs import Answers, restate


def restated(folder, check, expected, answer, **old_results):
    """The one sample of an older run that gave this answer and got these results. Today's answer is another."""
    cases = [{"id": "a", "input": "q", "expected": expected}]
    suite = steelyard.Suite(cases=cases, system=lambda _: "other", checks=[check], repeats=1, folder=folder)
    run_id = steelyard.run(suite).run_id
    with Database(folder) as database:
        today = Runs(database).load(run_id)
    [case] = today.cases
    sample = replace(case.samples[0], output_hash="older", **old_results)
    old = replace(today, setup=replace(today.setup, revision=1), cases=(replace(case, samples=(sample,)),))
    result = restate(old, today, make_plan(load_suite(suite)), Answers(before=lambda _: [answer]))
    return result.run.cases[0].samples[0]


def test_a_number_is_measured_again(tmp_path):
    assert restated(tmp_path, "similarity", "-40", "40", values={"similarity": 1.0}).values == {"similarity": 0}


def test_parts_are_graded_again(tmp_path):
    check = {"fields": {"rules": {"*": {"ignore_case": True}}}}
    failed = {"fields": "fail", "fields.city": "fail"}
    sample = restated(tmp_path, check, {"city": "izmir"}, '{"city": "İzmir"}', verdicts=failed)
    assert sample.verdicts == {"fields": "pass", "fields.city": "pass"}


def test_a_verdict_stays_if_the_text_is_not_what_the_check_read(tmp_path):
    passed = {"fields": "pass", "fields.city": "pass"}
    assert restated(tmp_path, "fields", {"city": "Rome"}, "Done.", verdicts=passed).verdicts == passed


@pytest.mark.parametrize(
    ("strict", "loose"),
    [
        ({"trajectory": {}}, {"trajectory": {"match": "includes"}}),
        (
            {"fields": {"rules": {"*": {"ignore_case": True}, "sku": {"ignore_case": False, "trim": True}}}},
            {"fields": {"rules": {"*": {"ignore_case": True}, "sku": {"trim": True}}}},
        ),
    ],
)
def test_loosening_a_check_by_a_default_value_needs_approval(tmp_path, strict, loose):
    asked = steelyard.Case(input="?", expected={"sku": "a"}, metadata={"expected_actions": [{"name": "find"}]})

    def run(check):
        answer = steelyard.Output(output='{"sku": "a"}', actions=["find"])
        suite = steelyard.Suite(folder=tmp_path, cases=[asked], system=lambda case: answer, checks=[check], repeats=1)
        return steelyard.run(suite)

    steelyard.accept(run(strict), by="test", reason="first")
    assert [each.code for each in run(loose).obstacles] == ["check_edited"]
