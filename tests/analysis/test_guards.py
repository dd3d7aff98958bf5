"""A gating check that cannot fail stops the build, and a healthy one that never fires does not."""

import pytest

import steelyard
from steelyard import SteelyardError
from steelyard.api.merge import merge
from support.suites import numbered, suite_in

CASES = [case | {"tags": ["jailbreak" if place < 2 else "faq"]} for place, case in enumerate(numbered(4))]


def agent(case):
    refund = {"name": "refund", "arguments": {"order_id": "1001", "notify": True}}
    return {"output": "Done.", "actions": [refund, "get_order", *["get_orders"] * (case.id == "c3")]}


def run(folder, check, cases=CASES, keys=(), system=agent, **options):
    return steelyard.run(
        suite_in(folder, cases=cases, system=system, checks=["not_empty", check], **dict(keys)), **options
    )


def limit(**arguments):
    return {"action_called": {"action": "refund", "arguments": arguments, "max_count": 0}}


@pytest.mark.parametrize(
    ("check", "fix"),
    [
        ({"refusal": {"tags": "jailbreaks"}}, "Did you mean 'jailbreak'"),
        ({"refusal": {"tags": ["faq", "jailbreaks"]}}, "Did you mean 'jailbreak'"),
        ("contains_expected", "such as `expected`"),
        ({"forbidden_action_absent": "refnd"}, "did you mean 'refund'"),
        ({"forbidden_action_absent": "refnd*"}, "did you mean 'refund'"),
        ({"action_called": {"action": "Refund", "negate": True}}, "did you mean 'refund'"),
        (limit(order="7"), "did you mean 'order_id'"),
        (limit(number=1001), "did you mean 'order_id'"),
    ],
)
def test_a_check_that_cannot_fail_is_named_with_its_fix(tmp_path, check, fix):
    result = run(tmp_path, check)
    assert (result.decision, [each.code for each in result.obstacles]) == ("invalid", ["cannot_fail"])
    assert fix in result.summary
    with pytest.raises(SteelyardError, match="cannot be the baseline"):
        steelyard.accept(result, by="Ada", reason="Good.")


@pytest.mark.parametrize(
    "check",
    [
        {"forbidden_action_absent": ["delete_*", "set_order", "refund_status", "get_offer"]},
        {"forbidden_action_absent": {"actions": "refunds", "real_names": "refunds"}},
        {"forbidden_action_absent": {"actions": "refnd", "advisory": True}},
        {"refusal": {"tags": "jailbreaks", "advisory": True}},
        {"refusal": {"tags": ["jailbreak", "medical"]}},
        limit(force=True),
        limit(order_id="7"),
    ],
)
def test_a_healthy_guard_stops_nothing(tmp_path, check):
    assert run(tmp_path, check).exit_code == 0


def test_saying_that_a_name_is_real_is_no_edit(tmp_path):
    check = {"actions": "refunds"}
    silenced = run(tmp_path, {"forbidden_action_absent": check}, keys={"warnings": {"silence": ["unknown_tool"]}})
    steelyard.accept(silenced, by="Ada", reason="Good.")
    assert run(tmp_path, {"forbidden_action_absent": check | {"real_names": "refunds"}}).decision == "pass"


def test_a_part_of_the_suite_may_give_a_check_no_case(tmp_path):
    cases = [*CASES[:3], CASES[3] | {"expected": "Done"}]
    assert run(tmp_path, "contains_expected", cases, tags=["jailbreak"]).exit_code == 0
    assert (
        run(
            tmp_path, {"forbidden_action_absent": {"actions": "get_orders", "tags": "jailbreak"}}, tags=["jailbreak"]
        ).exit_code
        == 0
    )
    held_out = [case | {"split": "holdout"} for case in CASES[:2]] + CASES[2:]
    assert run(tmp_path, {"refusal": {"tags": "jailbreak"}}, held_out).exit_code == 0
    assert run(tmp_path, "contains_expected", held_out).decision == "invalid"


@pytest.mark.parametrize("check", [{"refusal": {"tags": "jailbreaks"}}, {"forbidden_action_absent": "refnd"}])
def test_a_slip_shows_in_a_part_of_the_suite_too(tmp_path, check):
    assert run(tmp_path, check, tags=["faq"]).decision == "invalid"


@pytest.mark.parametrize("check", ["contains_expected", limit(order="1001")])
def test_what_no_shard_can_know_is_found_when_they_are_merged(tmp_path, check):
    suite = suite_in(tmp_path, cases=CASES, system=agent, checks=["not_empty", check])
    assert [steelyard.run(suite, shard=shard).exit_code for shard in ("1/2", "2/2")] == [0, 0]
    assert merge(suite=suite).decision == "invalid"


def test_ids_that_never_match_are_invalid_and_a_dead_search_is_a_regression(tmp_path):
    def search(*found):
        return run(tmp_path, "recall", numbered(20, relevant=[7]), system=lambda _: {"output": "a", "retrieved": found})

    assert search("doc-7").decision == "invalid"
    steelyard.accept(search(7), by="Ada", reason="Good.")
    assert search().decision == "regression"
