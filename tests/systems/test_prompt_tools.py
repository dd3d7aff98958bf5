import json

import pytest

import steelyard
from support.llm import Answer, LlmServer, Status

SCHEMA = {"type": "object", "properties": {"order": {"type": "integer"}}}
AS_OPENAI = {"type": "function", "function": {"name": "refund", "parameters": SCHEMA}}
AS_ANTHROPIC = {"name": "refund", "input_schema": SCHEMA}


def refund(body):
    if body.is_anthropic:
        use = {"type": "tool_use", "id": "c", "name": "refund", "input": {"order": 7}}
        return Status(200, Answer(finish="tool_calls").anthropic("stub") | {"content": [use]})
    call = {"id": "c", "type": "function", "function": {"name": "refund", "arguments": '{"order": 7}'}}
    return Answer(None, finish="tool_calls", message={"tool_calls": [call]})


def run(folder, model, tools):
    cases = [{"input": "Refund 7", "expected_actions": [{"name": "refund", "arguments": {"order": 7}}]}]
    keys = {"models": {"main": model}, "system": {"prompt": {"tools": tools}}, "checks": ["trajectory"], "repeats": 1}
    return steelyard.run(steelyard.Suite(cases=cases, folder=folder, **keys)).checks["trajectory"]


@pytest.mark.parametrize(("provider", "sent"), [("openai", AS_OPENAI), ("anthropic", AS_ANTHROPIC)])
def test_tools_in_either_form_reach_either_provider_and_its_calls_are_the_actions(tmp_path, provider, sent):
    (tmp_path / "tools.json").write_text(json.dumps([AS_ANTHROPIC], indent="\t"))
    with LlmServer(refund) as server:
        for tools in ([AS_OPENAI], "tools.json"):
            assert run(tmp_path, server.options(provider), tools).passed == 1
        assert [body["tools"] for body in server.requests] == [[sent], [sent]]  # the second tests the cache
        run(tmp_path, server.options(provider), [AS_ANTHROPIC | {"description": "Pays back."}])
        assert [server.requests[-1]["tools"] != [sent], len(server.requests)] == [True, 3]


def test_a_model_that_only_talks_fails_and_a_mistyped_tool_is_refused(tmp_path):
    with LlmServer("I have refunded it.") as server:
        assert run(tmp_path, server.options(), [AS_OPENAI]).failed == 1
        with pytest.raises(steelyard.SteelyardError, match="parameters"):
            run(tmp_path, server.options(), [{"name": "refund", "paramters": SCHEMA}])


def test_what_only_anthropic_has_reaches_it_as_written(tmp_path):
    tools = [{"type": "bash_20250124", "name": "bash"}, AS_ANTHROPIC | {"input_examples": [{"order": 7}]}]
    with LlmServer(refund) as server:
        run(tmp_path, server.options("anthropic"), tools)
        assert server.requests[-1]["tools"] == tools
        run(tmp_path, server.options(), tools[1:])
        assert server.requests[-1]["tools"] == [AS_OPENAI]
        with pytest.raises(steelyard.SteelyardError, match="needs `provider: anthropic`"):
            run(tmp_path, server.options(), tools)


def test_a_chat_logged_from_openai_reaches_anthropic_without_its_fields(tmp_path):
    chat = [{"role": "assistant", "content": "Which?"}, {"role": "user", "content": "7"}]
    logged = [chat[0] | {"refusal": None, "annotations": [], "tool_calls": None}, chat[1] | {"name": "ann"}]
    with LlmServer("ok") as server:
        keys = {"models": {"main": server.options("anthropic")}, "system": {"prompt": {}}, "checks": ["not_empty"]}
        steelyard.run(steelyard.Suite(cases=[{"input": logged}], folder=tmp_path, repeats=1, **keys))
    assert server.requests[0]["messages"] == chat
