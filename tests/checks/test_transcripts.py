"""An output's `messages`, in each form that a framework gives them."""

from dataclasses import replace

import pytest

from steelyard import Output
from steelyard.analysis.samples import output_hash
from steelyard.checks.actions import calls_of
from steelyard.core.errors import SampleError
from steelyard.core.hashes import short_digest
from steelyard.core.output import read_output

ASK = {"role": "user", "content": "Refund 7"}
OPENAI = [
    ASK,
    {
        "role": "assistant",
        "content": None,
        "tool_calls": [{"id": "c", "type": "function", "function": {"name": "refund", "arguments": '{"order": 7}'}}],
    },
    {"role": "tool", "tool_call_id": "c", "content": "ok"},
    {"role": "assistant", "content": "Done."},
]
USE = {"type": "tool_use", "id": "c", "name": "refund", "input": {"order": 7}}
ANTHROPIC = [
    ASK,
    {"role": "assistant", "content": [{"type": "thinking", "thinking": "Hm"}, USE]},
    {
        "role": "user",
        "content": [{"type": "tool_result", "tool_use_id": "c", "content": [{"type": "text", "text": "ok"}]}],
    },
    {"role": "assistant", "content": [{"type": "text", "text": "Done."}]},
]
RESPONSES = [
    ASK,
    {"type": "reasoning", "summary": []},
    {"type": "function_call", "id": "f", "call_id": "c", "name": "refund", "arguments": '{"order": 7}'},
    {"type": "function_call_output", "call_id": "c", "output": "ok"},
    {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Done."}]},
]
LANGCHAIN = [
    {"type": "human", "content": "Refund 7"},
    {"type": "ai", "content": [USE], "tool_calls": [{"id": "c", "name": "refund", "args": {"order": 7}}]},
    {"type": "tool", "tool_call_id": "c", "content": "ok"},
    {"type": "ai", "content": "Done."},
]


@pytest.mark.parametrize("messages", [OPENAI, ANTHROPIC, RESPONSES, LANGCHAIN])
def test_every_form_gives_the_same_steps_actions_and_answer(messages):
    for output in (read_output({"messages": messages}), read_output(Output(messages=messages))):
        assert list(map(str, output.steps)) == [
            "user: Refund 7",
            'assistant calls refund: {"order": 7}',
            "refund returns: ok",
            "assistant: Done.",
        ]
        assert (output.output, output.actions) == ("Done.", [{"name": "refund", "arguments": {"order": 7}}])
        assert Output(**output.to_json()) == output


def test_what_is_given_counts_before_the_transcript():
    output = read_output({"messages": OPENAI, "output": "Refunded.", "actions": []})
    assert (output.text, output.actions, str(output.steps[-1])) == ("Refunded.", [], "assistant: Refunded.")
    assert replace(read_output({"messages": OPENAI}), output="Done").to_json()["output"] == "Done"


def test_a_transcript_stays_in_metadata_and_leaves_the_hash_as_it_was():
    for fields in ({"output": "Done."}, {"tests": {"solved": True}}):
        output = read_output(fields | {"messages": OPENAI})
        assert output.metadata == {"messages": OPENAI}
        assert output_hash(output, recorded=True) == short_digest(fields | {"metadata": {"messages": OPENAI}})


@pytest.mark.parametrize("messages", [3, [], ["Hi"], [ASK], [*OPENAI, "Bye"], [{"type": []}]])
def test_messages_with_no_reply_to_read_supply_nothing(messages):
    assert read_output({"messages": messages}).error
    assert read_output({"output": "Hi", "messages": messages}).actions is None


ORDER = {"order": 7}


def said(role, *blocks, key="content"):
    return {"role": role, key: list(blocks)}


@pytest.mark.parametrize(
    "messages",
    [
        [
            said(
                "model",
                {"text": "Hm", "thought": True},
                {"functionCall": {"name": "refund", "args": ORDER}},
                key="parts",
            ),
            said("user", {"functionResponse": {"name": "refund", "response": {"ok": True}}}, key="parts"),
            said("model", {"text": "Done.", "function_call": None}, key="parts"),
        ],
        [
            said("assistant", {"toolUse": {"toolUseId": "1", "name": "refund", "input": ORDER}}),
            said("user", {"toolResult": {"toolUseId": "1", "content": [{"text": "ok"}]}}),
            said("assistant", {"text": "Done."}),
        ],
        [
            said("assistant", {"type": "tool-call", "toolCallId": "1", "toolName": "refund", "input": ORDER}),
            said("tool", {"type": "tool-result", "toolCallId": "1", "toolName": "refund", "output": "ok"}),
            said("assistant", {"type": "text", "text": "Done."}),
        ],
    ],
    ids=["gemini", "bedrock", "ai-sdk"],
)
def test_calls_are_read_from_other_providers_blocks(messages):
    output = read_output({"messages": [ASK, *messages]})
    assert (output.output, output.actions) == ("Done.", [{"name": "refund", "arguments": ORDER}])
    assert [step.caption for step in output.steps[1:]] == ["assistant calls refund", "refund returns", "assistant"]


@pytest.mark.parametrize(
    "message",
    [
        {"role": "assistant", "content": "", "additional_kwargs": {"tool_calls": [{"name": "refund"}]}},
        {"role": "assistant", "content": "Hm", "toolInvocations": [{"toolName": "refund"}]},
        {"role": "assistant", "content": "Hm", "parts": [{"type": "tool-refund"}]},
        said("assistant", {"block_type": "tool_call", "tool_name": "refund"}, key="blocks"),
        {"role": "tool", "content": "refunded"},
    ],
)
def test_a_call_that_cannot_be_read_is_not_taken_for_none(message):
    output = read_output({"messages": [ASK, message, {"role": "assistant", "content": "Done."}]})
    with pytest.raises(SampleError, match="could not be read"):
        calls_of(output)


def test_an_action_with_an_error_is_a_failed_call():
    actions = ["find", {"name": "refund", "error": "timeout"}, {"name": "refund", "error": None}]
    assert [call.failed for call in calls_of(Output(actions=actions))] == [False, True, False]
