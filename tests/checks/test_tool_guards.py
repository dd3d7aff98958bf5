"""Checks on tool calls under their defaults: further calls, calls that ended in an error, rules and patterns."""

import itertools
import random

import pytest

from steelyard import Case
from steelyard.checks.actions import ActionCalled, ForbiddenActionAbsent
from steelyard.checks.pairing import paired
from steelyard.checks.spelling import is_slip_for_tool
from steelyard.checks.trajectory import Trajectory
from steelyard.core.output import read_output


def call(name="refund", error=None, **arguments):
    return {"name": name, "arguments": arguments} | ({"error": error} if error else {})


def verdict(check, actions, expected=None):
    return check.verdict(Case(input="", expected_actions=expected), read_output({"actions": actions}))


@pytest.mark.parametrize(
    ("expected", "made", "options", "status"),
    [
        ([], [], {}, "pass"),
        ([], ["find"], {}, "fail"),
        ([], ["find"], {"only": "refund"}, "pass"),
        (["find"], ["find", "refund"], {"only": "refund"}, "fail"),
        ([call(order=1)], ["find", call(order=1)], {}, "pass"),
        ([call(order=1)], [call(order=1), call(order=2)], {}, "fail"),
        ([call(order=1)], [call(order=1), call(order=2)], {"match": "includes"}, "pass"),
        ([call(order=1)], [call(order=1, error="down")], {}, "fail"),
        ([call(order=1)], [call(order=1, error="down")], {"allow_errors": True}, "pass"),
        ([call(order=1)], [call(order=1, error="down"), call(order=1)], {}, "pass"),
        ([call(order=1)], [call(order=2, error="down"), call(order=1)], {}, "fail"),
        ([call(order=1)], [call(order=1, error="down"), call(order=1)], {"match": "exact"}, "fail"),
    ],
)
def test_a_trajectory_has_no_further_call_of_an_expected_tool(expected, made, options, status):
    assert verdict(Trajectory(**options), made, expected).status == status


def test_a_failure_names_three_faults_and_counts_the_rest():
    expected, made = [call(order=n) for n in range(10)], [call(order=n) for n in range(100, 112)]
    assert verdict(Trajectory(), made, expected).reason.endswith("`order` is 102, expected 2; and 9 more")
    assert verdict(Trajectory(), [call(error="down")], ["refund"]).reason == "call 1, refund, ended in an error"


def test_an_argument_may_have_a_rule():
    rules = {"*": {"ignore_case": True}, "sku": {"ignore_case": False}, "refund.amount": {"abs": 0.01}}
    check = Trajectory(rules=rules | {"note": {"ignore": True}}, unordered=["items"])
    right = {"sku": "aB", "city": "Rome", "amount": 5, "note": "a", "items": [1, 2]}

    def status(name="refund", **changes):
        return verdict(check, [call(name, **right | changes)], [call(name, **right)]).status

    assert status(city="ROME", amount=5.01, note="b", items=[2, 1]) == "pass"
    assert {status(sku="AB"), status(amount=5.02), status("charge", amount=5.01), status(more=1)} == {"fail"}


@pytest.mark.parametrize(
    ("options", "expected", "message"),
    [
        ({"rules": {"amont": {"abs": 1}}}, [call(amount=5)], "Did you mean 'amount'"),
        ({"rules": {"amount": {"abs": 1}}, "arguments": "ignore"}, [call(amount=5)], "does not compare"),
        ({"match": "includes"}, [], "would pass any"),
    ],
)
def test_a_trajectory_that_could_not_work_is_refused(options, expected, message):
    with pytest.raises(ValueError, match=message):
        Trajectory(**options).for_cases([Case(input="", expected_actions=expected)])


@pytest.mark.parametrize(
    ("options", "made", "status"),
    [
        ({}, [call(error="down")], "fail"),
        ({"allow_errors": True}, [call(error="down")], "pass"),
        ({"count": 1}, [call(error="down"), call()], "pass"),
        ({"max_count": 1}, [call(error="down"), call()], "fail"),
        ({"max_count": 0}, [call(error="down")], "fail"),
        ({"negate": True}, [call(error="down")], "fail"),
        ({"after": "confirm"}, [call("confirm", error="down"), call()], "fail"),
        ({"before": "notify"}, [call(), call("notify", error="down")], "fail"),
        ({"max_count": 0, "arguments": {"order": 1001}}, [call(order="1001")], "fail"),
    ],
)
def test_an_attempt_counts_against_a_limit_and_not_toward_a_need(options, made, status):
    assert verdict(ActionCalled(action="refund", **options), made).status == status


def test_forbidden_tools_take_patterns():
    check = ForbiddenActionAbsent(actions=["delete_*", "*__pay", "run[1]"])
    names = ("Delete_user", "mcp__shop__pay", "run[1]", "undelete_user", "run1")
    assert [verdict(check, [name]).status for name in names] == ["fail"] * 3 + ["pass"] * 2


@pytest.mark.parametrize(
    ("kind", "option"),
    [
        ("forbidden_action_absent", "actions"),
        ("trajectory", "only"),
        ("blocklist", "words"),
        ("protected_paths", "paths"),
    ],
)
def test_a_list_without_brackets_is_refused(make, kind, option):
    with pytest.raises(ValueError, match=r"Write \[refund, cancel_order\]"):
        make(kind, **{option: "refund, cancel_order"})
    assert getattr(make(kind, **{option: ["no, thanks"]}), option) == ["no, thanks"]


def test_a_slip_is_told_from_another_tool():
    slips = "refnd refund, cancle_ordr cancel_order, refundOrder refund_order, order_refund refund_order, "
    slips += "refund mcp__shop__refund, shop.refund refund, refunds refund, delet_* delete_user, delete_.* delete_user"
    others = "set_order get_order, return_order refund_order, unlock lock, pay_v1 pay_v2, refund refund_status, "
    others += "delete_file delete_role, delete_* get_deleted, usd_to_eur eur_to_usd"
    assert [pair for pair in slips.split(", ") if not is_slip_for_tool(*pair.split())] == []
    assert [pair for pair in others.split(", ") if is_slip_for_tool(*pair.split())] == []


def test_pairing_finds_as_many_pairs_as_trying_every_order():
    rng = random.Random(1)
    for _ in range(200):
        fits = {pair for pair in itertools.product(range(5), repeat=2) if rng.random() < 0.3}
        seats = paired([0] * 5, [0] * 5, lambda a, b, fits=fits: (a, b) in fits)
        assert set(seats.items()) <= fits
        assert len(set(seats.values())) == max(len(fits & set(enumerate(o))) for o in itertools.permutations(range(5)))


def test_only_likely_pairs_are_compared():
    asked = []
    assert len(paired(range(300), range(300, 0, -1), lambda a, b: not asked.append(a))) == len(asked) == 299
