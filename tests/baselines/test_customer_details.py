"""Customers' details stay out of what is committed or posted, and still count in the decision."""

import json

import pytest

import steelyard
from support.pages import entries_of, html_of

MAIL, PHONE, NAME = "jane.roe@example.org", "+44 20 7946 0958", "Jane Roe"


def record(project, answer=f"We wrote to {MAIL}."):
    call = {"id": "1", "type": "function", "function": {"name": "find", "arguments": json.dumps({"who": MAIL})}}
    # The address lies across the place where a result is cut.
    found = json.dumps({"name": NAME, "tel": PHONE, "notes": "x " * 112, "email": MAIL})
    messages = [
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": found},
        {"role": "assistant", "content": answer},
    ]
    return project.jsonl("out.jsonl", [{"id": "a", "messages": messages}])


def shown_in(path):
    return [each for each in ("jane.roe", "7946", NAME) if each in path.read_text(encoding="utf-8")]


@pytest.fixture
def accepted(project):
    project.suite(
        cases=[{"id": "a", "input": "Tell her.", "expected": MAIL, "critical": True}], checks=["contains_expected"]
    )
    steelyard.accept(steelyard.run(project.folder, outputs=record(project)), by="tester", reason="looks right")
    return project


def test_the_baseline_has_none_and_an_unchanged_system_looks_unchanged(accepted):
    assert shown_in(accepted.folder / "baseline.json") == []
    assert "We wrote to [email]." in (accepted.folder / "baseline.json").read_text()
    result = steelyard.run(accepted.folder, outputs=record(accepted))
    assert result.decision == "pass"
    before, now = (side["answers"][0]["steps"] for side in entries_of(html_of(result))["a"]["sides"])
    assert [(step["act"], step["words"]) for step in before] == [(step["act"], step["words"]) for step in now]


def test_a_wrong_address_is_red_and_is_not_posted(accepted):
    outputs = record(accepted, f"We wrote to jane.roe@example.com and rang {PHONE}.")
    done = accepted.cli("run", "--outputs", outputs, "--markdown", "comment.md", "--junit", "junit.xml")
    assert done.code == 1
    for name in ("comment.md", "junit.xml"):
        assert shown_in(accepted.folder / name) == []
        assert "We wrote to [email] and rang [phone]." in (accepted.folder / name).read_text(encoding="utf-8")


def test_a_new_check_grades_the_real_answer_and_not_the_masked_one(project):
    project.write("bot.py", f"def answer(case): return 'Write to {MAIL}.'")
    suite = {"cases": [{"id": "a", "input": "Who?"}], "system": {"python": "bot:answer"}, "repeats": 1}
    project.suite(**suite, checks=["not_empty"])
    steelyard.accept(steelyard.run(project.folder), by="tester", reason="looks right")
    project.suite(**suite, checks=["not_empty", {"contains": MAIL}])
    assert project.cli("baseline", "update", "--by", "tester", "--reason", "more").code == 0
    [case] = json.loads((project.folder / "baseline.json").read_text())["cases"]
    assert case["samples"]["verdicts"]["contains"] == ["pass"]
