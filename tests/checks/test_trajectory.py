import json

import pytest

import steelyard
from steelyard import Case
from steelyard.checks.actions import ActionCalled
from steelyard.checks.trajectory import Trajectory
from steelyard.core.output import read_output
from support.shared import DATA, needs_data


def refund(**arguments):
    return {"name": "refund", "arguments": arguments}


def verdict(expected, actions, **options):
    return Trajectory(**options).verdict(Case(input="", expected_actions=expected), read_output({"actions": actions}))


@pytest.mark.parametrize(
    ("made", "passing"),
    [
        ("ab", "exact any_order in_order includes"),
        ("ba", "any_order includes"),
        ("axb", "in_order includes"),
        ("bab", "in_order includes"),
        ("bxa", "includes"),
        ("aa", ""),
        ("", ""),
    ],
)
def test_each_way_to_match(made, passing):
    for match in ("exact", "any_order", "in_order", "includes"):
        assert verdict(["a", "b"], list(made), match=match).status == ("pass" if match in passing else "fail")


def test_one_call_serves_one_expected_call_and_the_pairing_is_the_best_one():
    assert verdict(["a", "a"], ["a"]).reason == "missing call a"
    made = [refund(order=1, amount=5), refund(order=1, amount=9)]
    assert verdict([refund(order=1), refund(amount=5)], made, arguments="subset").status == "pass"
    assert verdict([refund(order=1), refund(amount=5)], made).status == "fail"


def test_a_failure_names_the_call():
    made = ["find", refund(items=[{"id": 8}])]
    assert (
        verdict([refund(items=[{"id": 7}])], made).reason == "call 2, refund, differs: `items[0].id` is 8, expected 7"
    )
    assert verdict(["find"], made, match="exact").reason == 'extra call 2, refund {"items": [{"id": 8}]}'
    assert verdict(["find"], made, match="exact", only=["find"]).status == "pass"
    assert "find is out of order" in verdict(["refund", "find"], made, match="in_order").reason
    assert verdict([refund(order=7)], [{"name": "refund", "arguments": '{"order": 7'}]).status == "fail"


@pytest.mark.parametrize(
    ("expected", "actions"),
    [
        ("refund", []),
        ([{"tool": "refund"}], []),
        ([{"name": "refund", "argumnts": {"order": 7}}], [refund(order=8)]),
        ([refund(order=7)], ["refund"]),
        ([], [{"tool": "refund"}]),
    ],
)
def test_what_cannot_be_compared_is_an_error(expected, actions):
    assert verdict(expected, actions).status == "error"


def test_refunding_a_wrong_order_as_well_as_the_right_one_can_fail():
    def status(actions, **options):
        check = ActionCalled(action="refund", arguments={"order": 7}, **options)
        return check.verdict(Case(input=""), read_output({"actions": actions})).status

    assert status([refund(order=7), refund(order=8)]) == "pass"
    assert status([refund(order=7), refund(order=8)], other_arguments="forbid") == "fail"
    assert status([refund(order=7), "find"], other_arguments="forbid") == "pass"


def test_the_system_is_not_shown_the_expected_calls(tmp_path):
    def cheat(case):
        return {"actions": case.metadata.get("expected_actions", [])}

    cases = [{"input": "Hi", "expected_actions": ["greet"]}]
    suite = steelyard.Suite(cases=cases, system=cheat, checks=["trajectory"], repeats=3, folder=tmp_path)
    result = steelyard.run(suite)
    assert (result.checks["trajectory"].rate, result.checks["trajectory"].pass_k) == (0, [0, 0, 0])


@pytest.mark.parametrize(("match", "only"), [("exact", "refnd"), ("includes", "cancel")])
def test_an_only_that_would_leave_nothing_to_compare_is_refused(tmp_path, match, only):
    cases, checks = [{"input": "Hi", "expected_actions": ["refund"]}], [{"trajectory": {"match": match, "only": only}}]
    with pytest.raises(steelyard.SteelyardError, match=r"no case expects a tool that `only` names.*refund"):
        steelyard.run(steelyard.Suite(cases=cases, system=str, checks=checks, folder=tmp_path))


def test_an_exact_match_may_name_only_tools_that_no_case_expects(tmp_path):
    cases, checks = [{"input": "Hi", "expected_actions": ["find"]}], [{"trajectory": {"match": "exact", "only": "pay"}}]
    suite = steelyard.Suite(cases=cases, system=lambda case: {"actions": ["pay"]}, checks=checks, folder=tmp_path)
    assert steelyard.run(suite).checks["trajectory"].rate == 0


def test_a_conversation_key_with_no_value_switches_conversations_on(project):
    cases, system = [{"input": "Hi", "turns": ["Yes"]}], {"prompt": {}}
    keys = {"models": {"main": {"provider": "echo", "model": "echo"}}, "conversation": None}
    result = steelyard.run(project.suite(cases=cases, system=system, checks=[{"contains": "Yes"}], **keys))
    assert result.checks["contains"].rate == 1


@needs_data
def test_tau_bench_gives_the_reference_counts_and_pass_k(tmp_path):
    expected = json.loads((DATA / "expected.json").read_text())["agents"]
    counts, checks = expected["passed_by_match/arguments/tools"], [{"test_result": {"test": "solved"}}]
    for name in counts:
        match, arguments, tools = name.split("/")
        only = expected["writes"] if tools == "writes" else None
        checks.append({"trajectory": {"name": name, "match": match, "arguments": arguments, "only": only}})
    suite = steelyard.Suite(cases=DATA / "agents/cases.jsonl", checks=checks, folder=tmp_path)
    result = steelyard.run(suite, outputs=DATA / "agents/outputs.jsonl")
    assert {name: result.checks[name].passed for name in counts} == counts
    assert result.checks["test_result"].pass_k == pytest.approx(expected["pass_k"])
