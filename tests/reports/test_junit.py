from xml.etree import ElementTree

import pytest

from steelyard.reports.junit import write_junit
from support.results import recorded, written

GOOD = {f"c{n}": "good" for n in range(20)}
BAD = dict.fromkeys(GOOD, "bad")
SLIP = GOOD | {"c0": "bad"}
CHECKS = ["not_empty", {"contains": {"text": "good"}}]


def red_tests(result):
    """By name, the element that marks each test that did not pass."""
    root = ElementTree.fromstring(written(write_junit, result).encode())
    marks = {case.get("name"): case[0].tag for case in root.iter("testcase")}
    counts = [len(marks), *(list(marks.values()).count(tag) for tag in ("failure", "error"))]
    for element in (root, root[0]):
        assert [int(element.get(key)) for key in ("tests", "failures", "errors")] == counts
    assert bool(counts[1] + counts[2]) == bool(result.exit_code)
    assert list(marks)[:-1] == list(result.checks)
    return {name: tag for name, tag in marks.items() if tag != "system-out"}


def contains(**options):
    return {"checks": ["not_empty", {"contains": {"text": "good", **options}}]}


FAILED = {"contains": "failure", "decision": "failure"}


@pytest.mark.parametrize(
    ("keys", "before", "now", "decision", "red"),
    [
        ({}, None, BAD, "no_baseline", {"contains": "skipped"}),
        ({}, GOOD, GOOD, "pass", {}),
        ({}, GOOD, BAD, "regression", FAILED),
        ({}, GOOD, SLIP, "inconclusive", {}),
        ({"gate": {"on_inconclusive": "fail"}}, GOOD, SLIP, "inconclusive", FAILED),
        (contains(min_rate=1), None, SLIP, "failed", FAILED),
        (contains(min_rate=1, advisory=True), GOOD, BAD, "pass", {"contains": "skipped"}),
        (
            {},
            GOOD,
            GOOD | {"c0": {"error": "down"}},
            "invalid",
            {"not_empty": "skipped", "contains": "skipped", "decision": "error"},
        ),
    ],
)
def test_it_is_red_exactly_when_the_exit_code_is(project, keys, before, now, decision, red):
    project.suite(**{"checks": CHECKS} | keys)
    project.jsonl("cases.jsonl", [{"id": id, "input": id} for id in GOOD])
    if before:
        recorded(project, before, accept=True)
    result = recorded(project, now)
    assert (result.decision, red_tests(result)) == (decision, red)


def test_a_removed_check_is_red_though_it_has_no_test(project):
    project.suite(checks=CHECKS)
    project.jsonl("cases.jsonl", [{"id": id, "input": id} for id in GOOD])
    recorded(project, GOOD, accept=True)
    project.suite(checks=["not_empty"])
    result = recorded(project, GOOD)
    assert (result.decision, red_tests(result)) == ("needs_approval", {"decision": "error"})


def test_a_regression_in_scores_is_red_though_there_is_no_check(project):
    project.suite()
    project.jsonl("cases.jsonl", [{"id": id, "input": id, "expected_score": 2} for id in GOOD])
    recorded(project, {id: {"score": 2} for id in GOOD}, accept=True)
    assert red_tests(recorded(project, {id: {"score": 0} for id in GOOD})) == {"decision": "failure"}


def test_a_check_may_be_named_decision(project):
    project.suite(**contains(name="decision", min_rate=1))
    project.jsonl("cases.jsonl", [{"id": id, "input": id} for id in GOOD])
    assert red_tests(recorded(project, BAD)) == {"decision": "failure", "decision_": "failure"}


def test_control_characters_and_markup_leave_the_xml_valid(project):
    text = "\x00\x1b[31m ]]> </failure> & \uffff"
    project.suite(name="a\x01<b>", **contains(name="x\x02", min_rate=1))
    project.jsonl("cases.jsonl", [{"id": text, "input": text, "tags": [text]}])
    root = ElementTree.fromstring(written(write_junit, recorded(project, {text: text})).encode())
    failure = root.find(r".//testcase[@name='x\x02']/failure")
    assert r"output \x00\x1b[31m ]]> </failure> & \uffff" in failure.text
