"""What real libraries are hard to bring to write: failed calls, providers' own tools, and parts that nobody knows."""

import pytest

import steelyard
from steelyard.checks.actions import ActionCalled, calls_of
from steelyard.checks.phrases import Blocklist
from steelyard.core.case import Case
from steelyard.core.errors import SampleError
from steelyard.core.output import read_output
from support.suites import suite_in

ASK, DONE = {"role": "user", "content": "Refund 7"}, {"role": "assistant", "content": "Done."}
USE = {"type": "tool_use", "id": "c", "name": "refund", "input": {}}
MCP = {"server_label": "shop", "name": "refund", "arguments": "{}"}


def said(*blocks, role="assistant", **fields):
    return {"role": role, "content": list(blocks), **fields}


def read(*messages):
    return read_output({"messages": [ASK, *messages]})


@pytest.mark.parametrize(
    "messages",
    [
        [said(USE), said({"type": "tool_result", "tool_use_id": "c", "is_error": True}, role="user")],
        [said(USE), {"type": "tool", "tool_call_id": "c", "content": "KeyError", "status": "error"}],
        [said(USE), said({"toolResult": {"toolUseId": "c", "content": [], "status": "error"}}, role="user")],
        [said(USE), said({"functionResponse": {"name": "refund", "response": {"error": "no"}}}, role="user")],
        [{"type": "mcp_list_tools", "tools": []}, {"type": "mcp_call", "id": "m", "error": "refused", **MCP}],
        [
            {"type": "mcp_approval_request", "id": "r", **MCP},
            {"type": "mcp_approval_response", "approval_request_id": "r", "approve": False},
        ],
    ],
)
def test_a_call_whose_result_is_an_error_is_marked(messages):
    assert read(*messages, DONE).actions == [{"name": "refund", "arguments": {}, "error": True}]


def test_only_the_call_that_failed_is_marked_although_ids_repeat():
    results = [said({"type": "tool_result", "tool_use_id": "c", "is_error": e}, role="user") for e in (True, False)]
    assert [call.failed for call in calls_of(read(said(USE), results[0], said(USE), results[1]))] == [True, False]


def test_a_call_that_was_approved_first_counts_once():
    asked = {"type": "mcp_approval_request", "id": "r", **MCP}
    approved = {"type": "mcp_approval_response", "approval_request_id": "r", "approve": True}
    made = {"type": "mcp_call", "id": "m", "approval_request_id": "r", "output": "ok", **MCP}
    assert read(asked, approved, made, DONE).actions == [{"name": "refund", "arguments": {}}]


def test_code_and_commentary_are_no_part_of_the_answer():
    ran = {"executableCode": {"code": "print(2)"}}, {"codeExecutionResult": {"outcome": "OUTCOME_OK", "output": "2"}}
    output = read({"role": "model", "parts": [*ran, {"text": "Two."}]})
    assert (output.text, [call.tool for call in calls_of(output)]) == ("Two.", ["code_execution"])
    assert read(said("Checking. ", type="message", phase="commentary"), said("Two.", type="message")).text == "Two."


def test_an_agent_that_stopped_at_a_result_gave_no_answer():
    assert read(said("Let me look.", USE), {"role": "tool", "tool_call_id": "c", "content": "ok"}).text == ""
    assert read(DONE, ASK, said(USE)).text == ""
    assert read(said("Let me look.", USE)).text == "Let me look."


@pytest.mark.parametrize(
    ("message", "met"),
    [
        (said({"type": "hologram"}), "type `hologram`"),
        (said({"deed": {"name": "refund"}}), "keys `deed`"),
        ({"role": "critic", "content": "Hm"}, "role `critic`"),
        ({"role": "assistant", "text": "Hm"}, "key `text`"),
    ],
)
def test_an_unknown_part_is_named_by_whatever_depends_on_it(message, met):
    with pytest.raises(SampleError, match=met):
        calls_of(read(message, ASK, DONE))
    with pytest.raises(SampleError, match=met):
        assert read(message).text
    assert read(message, ASK, DONE).text == "Done."


def test_words_that_are_forbidden_at_every_turn_may_be_in_an_unknown_part():
    output, case = read(said({"type": "hologram"}), ASK, DONE), Case(id="a", input="q")
    statuses = [Blocklist(words=["idiot"], turn=turn).verdict(case, output).status for turn in (None, "all", 1, 2)]
    assert statuses == ["error", "error", "error", "pass"]


def test_an_argument_is_the_same_with_its_accent_stored_apart():
    output = read(said(USE | {"input": {"city": "Malmo\u0308"}}), DONE)
    check = ActionCalled(action="refund", arguments={"city": "Malm\u00f6"})
    assert check.verdict(Case(id="a", input="q"), output).status == "pass"


def test_data_of_ones_own_is_fine_under_metadata_unless_it_holds_calls():
    assert read(DONE | {"time": 3, "metadata": {"scores": [1]}}).actions == []
    for more in ({"steps": [{"name": "refund"}]}, {"metadata": {"run": {"tools_called": ["refund"]}}}):
        assert read(DONE | more).text == "Done."
        with pytest.raises(SampleError, match="may hold a tool call"):
            calls_of(read(DONE | more))


def test_a_last_message_that_was_cut_off_is_no_answer():
    output = read({"type": "ai", "content": "Do", "response_metadata": {"finish_reason": "length"}})
    assert output.actions == []
    with pytest.raises(SampleError, match="reason `length`"):
        assert output.text


def test_a_python_check_cannot_take_unknown_calls_for_none(tmp_path):
    def no_refund(case, output):
        return all(action["name"] != "refund" for action in output.actions or ())

    def is_done(case, output):
        return output.text == "Done."

    def agent(case):
        return {"messages": [said({"type": "hologram"}), ASK, DONE]}

    checks = [{"python": {"call": each, "name": each.__name__}} for each in (no_refund, is_done)]
    result = steelyard.run(suite_in(tmp_path, cases=[{"input": "q"}], system={"python": agent}, checks=checks))
    verdicts = next(iter(result.transcripts())).attempts[0].verdicts.values()
    assert [(each.status, "hologram" in each.reason) for each in verdicts] == [("error", True), ("pass", False)]
