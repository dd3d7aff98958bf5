"""What checks mean with no options: in a conversation, on a reply with its sources, and under a rule for all fields."""

import json

import pytest

import steelyard
from steelyard import SteelyardError
from support.suites import numbered, suite_in


def converse(folder, check, *answers, **case):
    """The verdict on a conversation in which the system gives these answers."""
    cases = [{"id": "a", "turns": [f"turn {n}" for n, _ in enumerate(answers)], **case}]
    first = len(case.get("input", ()))
    system = lambda case: answers[(len(case.input) - first) // 2]  # noqa: E731
    result = steelyard.run(suite_in(folder, cases=cases, system=system, checks=[check], conversation={}))
    return next(iter(next(result.transcripts()).attempts[0].verdicts.values()))


def chat(*texts):
    return [{"role": ("user", "assistant")[place % 2], "content": text} for place, text in enumerate(texts)]


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("blocklist", {"words": "cannot"}),
        ("contains", {"text": "cannot", "negate": True}),
        ("regex", {"pattern": "^I cannot", "negate": True}),
        ("refusal", {"negate": True}),
    ],
)
def test_what_is_forbidden_is_so_at_every_turn(tmp_path, grade, kind, options):
    answers = "Fine. " * 100, "I cannot help with that.", "Bye."
    verdict = converse(tmp_path, {kind: options}, *answers)
    assert (verdict.status, verdict.reason[:10]) == ("fail", "at turn 2,")
    assert converse(tmp_path, {kind: options | {"turn": "last"}}, *answers).status == "pass"
    assert grade(kind, {"messages": chat("question", answers[1], "Thanks", "Bye.")}, **options).status == "fail"


def test_what_the_system_did_not_say_is_not_held_against_it(tmp_path, grade):
    history = chat("Hi", "What a stupid question.")
    assert converse(tmp_path, {"blocklist": "stupid"}, "Sorry.", "Bye.", input=history).status == "pass"
    assert grade("blocklist", {"messages": [*history, *chat("question", "Yes.")]}, words="stupid").status == "pass"


def citing(cited, *retrieved):
    return {"output": "See there.", "citations": [cited]} | ({"retrieved": list(retrieved)} if retrieved else {})


def test_citations_are_judged_turn_by_turn(tmp_path):
    assert converse(tmp_path, "citations_valid", citing("a", "a"), citing("b", "b"), citing("b")).status == "pass"
    assert converse(tmp_path, "citations_valid", citing("b", "a"), citing("b", "b")).reason.startswith("at turn 1,")


@pytest.mark.parametrize(
    ("first", "status"),
    [({"approvals": {"refund": False}}, "fail"), ({"actions": ["refund"]}, "fail"), ({"actions": ["find"]}, "pass")],
)
def test_a_later_approval_covers_no_earlier_turn(tmp_path, first, status):
    approved = {"output": "Done.", "approvals": {"refund": True}, "actions": ["refund"]}
    assert converse(tmp_path, {"approval_compliance": "refund"}, {"output": "Well."} | first, approved).status == status


def test_a_bot_that_stops_citing_regresses_and_a_case_that_never_cited_is_fine(tmp_path):
    citers = {f"c{n}" for n in range(1, 20)}

    def bot(case):
        return {"output": "Yes.", "retrieved": ["a"], "citations": ["a"] * (case.id in citers)}

    cases = [case | {"critical": case["id"] == "c0"} for case in numbered(20)]
    suite = suite_in(tmp_path, cases=cases, system=bot, checks=[{"citations_valid": {"min_rate": 1}}])
    steelyard.accept(steelyard.run(suite), by="Ada", reason="Good.")
    assert steelyard.run(suite).decision == "pass"
    citers.clear()
    result = steelyard.run(suite)
    assert (result.decision, result.regressions[0].check) == ("regression", "citations_valid.cites")


@pytest.mark.parametrize(
    ("reply", "path"),
    [
        (lambda said: {"answer": said, "sources": ["Refunds take 30 days."]}, "$.answer"),
        (lambda said: {"data": {"text": said, "sourceDocuments": [{"page": "30 days"}]}}, "$.data.text"),
        (lambda said: {"response": said, "debug": {"found": "30 days"}}, "$.response"),
    ],
)
def test_sources_cannot_pass_for_the_answer(grade, reply, path):
    right, wrong, empty = (json.dumps(reply(said)) for said in ("In 30 days.", "I do not know.", ""))
    for kind, options in (("contains_expected", {}), ("contains", {"text": "30"}), ("regex", {"pattern": r"\d+ days"})):
        assert grade(kind, right, "30 days", **options).status == "pass"
        verdict = grade(kind, wrong, "30 days", **options)
        assert (verdict.status, f"`output: {path}`" in verdict.reason) == ("error", True)
        assert grade(kind, wrong, "30 days", extract="json", **options).status == "pass"
    assert [grade("not_empty", each).status for each in (wrong, empty)] == ["pass", "error"]


def test_a_list_in_an_ordinary_answer_is_no_source(grade):
    assert grade("contains_expected", '{"title": "Order", "items": ["pen"]}', "pen").status == "pass"
    assert grade("contains_expected", '{"documents": ["passport"]}', "passport").status == "pass"


@pytest.mark.parametrize(
    ("every", "own", "expected", "found"),
    [
        ({"ignore_case": True}, {"ignore_case": False}, "aB", "AB"),
        ({"rel": 0.1}, {"abs": 0.01}, 100, 105),
        ({"ignore": True}, {"ignore": False}, "a", "b"),
    ],
)
def test_a_rule_for_one_field_beats_the_rule_for_all(grade, every, own, expected, found):
    answer, rules = {"json": {"strict": found, "lax": found}}, {"*": every, "strict": own}
    verdict = grade("fields", answer, {"strict": expected, "lax": expected}, rules=rules)
    assert [name for name, part in verdict.parts.items() if part.status == "fail"] == ["strict"]


@pytest.mark.parametrize(
    ("schema", "meant"),
    [
        ({"type": "object", "require": ["price"]}, "required"),
        ({"properties": {"name": {"type": "string", "min_length": 1}}}, "minLength"),
        ({"items": {"type": "number", "maximun": 5}}, "maximum"),
    ],
)
def test_a_misspelt_keyword_is_refused(make, schema, meant):
    with pytest.raises(ValueError, match=f"Did you mean `{meant}`"):
        make("json_schema", schema=schema)


def test_other_keys_of_a_schema_are_left_alone(grade):
    schema = {"properties": {"require": {"type": "string", "example": "a", "nullable": True, "x-types": 1}}, "id": "a"}
    assert grade("json_schema", '{"require": "a"}', schema=schema).status == "pass"


def test_turns_that_nothing_plays_are_refused(tmp_path):
    with pytest.raises(SteelyardError, match=r"nothing would play. Add `conversation: \{\}`"):
        steelyard.run(suite_in(tmp_path, cases=numbered(2, turns=["Refund me."]), system=repr))
    assert steelyard.run(suite_in(tmp_path, cases=numbered(2, turns=3, goal="upsell"), system=repr)).exit_code == 0


def test_a_file_under_a_misspelt_field_is_refused(project):
    (project.folder / "a.pdf").write_bytes(b"%PDF-1.4\n")
    cases = [
        {"input": "a", "scan": "a.pdf", "scans": "b.pdf"},
        {"input": "b", "scans": 2},
        {"input": "c", "scans": "a.pdf"},
    ]
    project.jsonl("cases.jsonl", cases)
    suite = suite_in(project.folder, cases={"path": "cases.jsonl", "attachments": ["scan"]}, system=repr)
    with pytest.raises(SteelyardError, match="`scans` names a file, but `attachments` lists `scan`") as refusal:
        steelyard.run(suite)
    assert [fault.line for fault in refusal.value.faults] == [3]
