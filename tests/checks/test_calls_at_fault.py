"""A failed check on tool calls says which calls it meant, so that a report can mark them."""

import json
from dataclasses import asdict

import pytest

from steelyard.checks.actions import ActionCalled, ForbiddenActionAbsent
from steelyard.checks.evidence import ApprovalCompliance
from steelyard.checks.trajectory import Trajectory
from steelyard.core.case import Case
from steelyard.core.output import Output
from steelyard.core.verdict import Verdict
from support.pages import calling

CHAT = [
    {"role": "user", "content": "Where is order 1?"},
    *calling("find", order=1),
    {"role": "assistant", "content": "On its way."},
    {"role": "user", "content": "Refund it."},
    *calling("find", order=2),
    *calling("refund", order=2),
    {"role": "assistant", "content": "Done."},
]


def verdict_of(check, expected=()):
    case = Case(id="a", input="q", metadata={"expected_actions": list(expected)})
    verdict = check.verdict(case, Output(messages=CHAT, approvals={}))
    assert verdict.status == "fail"
    assert Verdict.from_json(json.loads(json.dumps(asdict(verdict)))) == verdict
    return verdict.calls, verdict.missing_calls


@pytest.mark.parametrize(
    ("check", "calls", "missing"),
    [
        (ForbiddenActionAbsent(actions=["REF*"]), (3,), ()),
        (ForbiddenActionAbsent(actions=["find"], turn=2), (2,), ()),
        (ForbiddenActionAbsent(actions=["find"], turn=1), (1,), ()),
        (ForbiddenActionAbsent(actions=["email"], negate=True), (), ("email",)),
        (ActionCalled(action="email"), (), ("email",)),
        (ActionCalled(action="refund", arguments={"order": 1}), (3,), ('refund {"order": 1}',)),
        (ActionCalled(action="find", max_count=1), (2,), ()),
        (ActionCalled(action="find", arguments={"order": 2}, other_arguments="forbid"), (1,), ()),
        (ActionCalled(action="refund", after=["verify"]), (3,), ("verify",)),
        (ActionCalled(action="find", negate=True), (1, 2), ()),
        (ApprovalCompliance(action="refund"), (3,), ()),
    ],
)
def test_a_check_points_at_the_calls_behind_its_failure(check, calls, missing):
    assert verdict_of(check) == (calls, missing)


def test_a_trajectory_points_at_wrong_extra_late_and_missing_calls():
    wrong = {"name": "refund", "arguments": {"order": 1}}
    assert verdict_of(Trajectory(match="includes"), [wrong, "email"]) == ((3,), ("email",))
    assert verdict_of(Trajectory(match="exact", turn=2), ["refund"]) == ((2,), ())
    second = {"name": "find", "arguments": {"order": 2}}
    assert verdict_of(Trajectory(match="in_order"), ["refund", second]) == ((2,), ())
