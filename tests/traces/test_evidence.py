import json

import pytest

from steelyard.core.errors import SampleError
from steelyard.datasets.traces.evidence import read_evidence
from steelyard.formats.spans.otlp import Trace, read_otlp
from support.spans import batch, chat, span, tool


def read(*spans):
    return read_evidence(Trace(read_otlp(batch(*spans))))


def tokens(*spans):
    return [call.tokens for call in read(*spans).calls]


def actions(*spans):
    return read(*spans).fields.get("actions")


def unread(*spans):
    return next((action["unread"] for action in actions(*spans) if action["name"] is None), None)


def inferred(count, **more):
    counts = {"llm.token_count.prompt": count - 1, "llm.token_count.completion": 1}
    return {"openinference.span.kind": "LLM", "llm.model_name": "gpt-4o-2024-08-06", **counts, **more}


def test_a_call_inside_another_counts_once_and_names_the_model():
    outer = span("chat", 1, 4, chat(10))
    [call] = read(outer, span("ChatCompletion", 2, 3, inferred(10), parent=outer), outer).calls
    assert (call.tokens, call.model) == (10, "gpt-4o-2024-08-06")


def test_totals_on_the_spans_around_calls_are_not_added():
    agent = span("agent", 0, 9, chat(30) | {"gen_ai.operation.name": "invoke_agent"})
    outer = span("generate", 0, 9, chat(30), parent=agent)
    assert tokens(agent, outer, span("a", 1, 2, chat(10), parent=outer), span("b", 3, 4, chat(20), parent=outer)) == [
        10,
        20,
    ]
    assert tokens(outer, span("a", 1, 2, chat(None), parent=outer), span("b", 3, 4, chat(None), parent=outer)) == [30]


def test_two_instrumentations_of_one_call_are_told_from_two_calls_at_once():
    first, second = span("a", 1, 6, inferred(10), scope="chain"), span("b", 2, 7, inferred(10), scope="chain")
    twins = span("c", 3, 5, chat(10), scope="sdk"), span("d", 4, 5, chat(10), scope="sdk")
    assert tokens(first, second) == tokens(first, second, *twins) == [10, 10]
    assert tokens(first, span("other", 3, 5, chat(20), scope="sdk")) == [20, 10]
    assert tokens(first, span("later", 8, 9, chat(10), scope="sdk")) == [10, 10]


def test_failed_tries_and_embeddings_are_no_answers():
    failed = span("chat", 1, 2, chat(None), status={"code": 2})
    assert tokens(failed, span("chat", 3, 4, chat(10)), span("e", 5, 6, {"gen_ai.operation.name": "embeddings"})) == [
        10
    ]


def test_a_tool_counts_each_time_that_it_runs_and_once_for_each_run():
    first = span("t", 1, 4, tool("refund", order=1))
    twin = span("t", 2, 3, {"openinference.span.kind": "TOOL", "tool.name": "refund"}, parent=first, scope="mcp")
    again = span("t", 2, 5, tool("refund", order=1))
    assert actions(first, twin, again) == [{"name": "refund", "arguments": {"order": 1}}] * 2


def test_calls_keep_the_models_order_and_get_its_arguments():
    calls = [{"name": name, "arguments": {"order": 7}} for name in ("find", "refund", "uninstrumented")]
    bare = {"openinference.span.kind": "TOOL", "tool.name": "find", "input.value": "7"}
    spans = span("chat", 1, 2, chat(calls=calls)), span("t", 3, 5, tool("refund")), span("find", 4, 5, bare)
    assert actions(*spans, span("t", 6, 7, tool("audit"))) == [*calls, {"name": "audit"}]


def test_actions_are_unknown_when_a_model_called_tools_that_nothing_names():
    calling = span("chat", 1, 2, chat() | {"gen_ai.response.finish_reasons": "tool_calls"})
    assert "called tools that no span names" in unread(calling)
    only_role = {"gen_ai.output.messages": '[{"role": "assistant", "parts": []}]'}
    assert unread(span("chat", 1, 2, chat() | {"gen_ai.response.finish_reasons": "tool_calls"} | only_role))
    assert actions(calling, span("t", 3, 4, tool("refund"))) == [{"name": "refund"}]
    assert unread(calling, span("chat", 3, 4, chat(calls=[{"name": "notify"}])), span("t", 5, 6, tool("notify")))


def test_a_reply_that_is_not_recorded_may_have_made_calls():
    silent, stopped = span("chat", 1, 2, chat()), chat() | {"gen_ai.response.finish_reasons": "stop"}
    assert "does not record its reply" in unread(silent)
    assert actions(silent, span("t", 3, 4, tool("find")), span("chat", 5, 6, chat())) == [{"name": "find"}]
    assert actions(span("chat", 1, 2, stopped)) == actions(span("chat", 1, 2, chat(says="Hi"))) == []
    assert unread(span("chat", 1, 2, stopped | {"gen_ai.provider.name": "gcp.gemini"}))
    assert unread(span("chat", 1, 2, stopped | {"gen_ai.response.finish_reasons": "handed_over"}))
    assert "no span of a model" in unread(span("agent", 1, 2, {"gen_ai.operation.name": "invoke_agent"}))


@pytest.mark.parametrize(
    "attributes",
    [{"gen_ai.operation.name": "act"}, {"mlflow.spanType": '"TOOL"'}, {"gen_ai.operation.name": "execute_tool"}],
)
def test_a_span_that_is_not_understood_is_named(attributes):
    assert "'step 2'" in unread(span("chat", 1, 2, chat(says="Hi")), span("step 2", 3, 4, attributes))


def test_a_span_of_the_protocol_inside_a_tools_is_the_same_call():
    outer = span("t", 1, 4, tool("pay"))
    assert actions(outer, span("tools/call pay", 2, 3, parent=outer)) == [{"name": "pay"}]
    assert unread(outer, span("tools/call refund", 2, 3, parent=outer))


def test_a_tool_whose_span_failed_is_marked():
    asking, failed = span("chat", 1, 2, chat(calls=[{"name": "pay"}])), span("t", 3, 4, tool("pay"), status={"code": 2})
    assert actions(asking, failed) == [{"name": "pay", "error": True}]


def test_cached_tokens_beside_the_input_are_counted():
    counts = {"llm.token_count.prompt_details.cache_read": 500, "llm.token_count.total": 510}
    [call] = read(span("llm", 1, 2, inferred(10, **counts))).calls
    assert (call.input, call.output, call.cached) == (509, 1, 500)


def test_passages_are_those_of_the_outermost_retrievers_in_their_order():
    def found(ids):
        parts = {
            f"retrieval.documents.{n}.document.{key}": f"{key} {i}"
            for n, i in enumerate(ids)
            for key in ("id", "content")
        }
        return {"openinference.span.kind": "RETRIEVER"} | dict(sorted(parts.items()))

    outer = span("rerank", 1, 4, found(range(11)))
    documents = json.dumps([{"id": "id x", "content": "content x"}])
    second = span("r", 5, 6, {"gen_ai.operation.name": "retrieval", "gen_ai.retrieval.documents": documents})
    fields = read(outer, span("search", 2, 3, found([99]), parent=outer), second).fields
    assert fields["retrieved"] == [f"id {n}" for n in (*range(11), "x")]
    assert fields["context"] == [f"content {n}" for n in (*range(11), "x")]
    assert "context" not in read(span("r", 5, 6, {"gen_ai.operation.name": "retrieval"})).fields


def test_spans_in_neither_convention_are_an_error():
    with pytest.raises(SampleError, match="none in a convention"):
        read(span("POST /chat", 1, 2))
