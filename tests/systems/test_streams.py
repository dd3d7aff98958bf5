import io
import json

import pytest

import steelyard
from steelyard.analysis.samples import output_hash
from steelyard.api.result import write_report
from steelyard.systems.streams import Stream
from support.llm import LlmServer, Status
from support.suites import outputs_of, suite_in

HI = {"delta": "Hi"}
CHAT = {"choices": [{"delta": {"content": "Hi"}, "finish_reason": None}]}

TEXT = {"type": "text-delta", "id": "t", "delta": "Hi"}
COMMENTARY = {"type": "response.output_item.added", "item": {"id": "m", "phase": "commentary"}}


def sse(*events):
    return "".join(f"data: {event if isinstance(event, str) else json.dumps(event)}\n\n" for event in events)


def ask(folder, body, **http):
    with LlmServer(Status(200, body, {"content-type": "text/event-stream"})) as server:
        system = {"http": {"url": server.url, "stream": "sse", "output": "$.delta", **http}}
        return outputs_of(steelyard.run(suite_in(folder, cases=[{"id": "a", "input": "q"}], system=system)))["a"]


@pytest.mark.parametrize(
    ("body", "http"),
    [
        (sse({"delta": "H"}, {"delta": None}, {"delta": "i", "error": None}), {}),
        ('\ufeff: ping\r\n\r\ndata:{"delta":\r\ndata: "Hi"}\r\n\r\nevent: end\r\ndata: bye\r\n\r\n', {"done": "end"}),
        (sse(CHAT) + "data: [DONE]", {"output": "$.choices[0].delta.content"}),
        ('{"delta": "H", "done": false}\n\n{"delta": "i", "done": true}', {"stream": "jsonl"}),
        (sse('"H"', '"i"', "[DONE]"), {"output": "$", "done": "[DONE]"}),
        (sse("H", "i") + 'event: sources\ndata: {"n": 1}\n\n' + sse("END"), {"output": None, "done": "END"}),
        (sse({"type": "response.reasoning_summary_text.delta", "delta": "Hm"}, HI), {}),
        (sse({"type": "TOOL_CALL_ARGS", "delta": "{}"}, {"type": "STATE_DELTA", "delta": [{}]}, HI), {}),
        (sse(COMMENTARY, {"item_id": "m", "delta": "Checking. "}, HI), {}),
        (sse({"parts": [{"text": "Hm", "thought": True}, {"text": "Hi"}]}), {"output": "$.parts[*].text"}),
        (sse({"event": "message", "delta": "Rude"}, {"event": "message_replace", "delta": "Hi"}), {}),
        (sse(HI, "[DONE]", {"delta": " again"}, {"error": "late"}) + "data: {", {}),
        (sse({"type": "start"}, {"type": "token", "delta": "Hi"}), {}),
        (sse({"type": "start"}, TEXT, {"type": "docs", "docs": ["x"]}, {"type": "finish"}), {"context": "$.docs"}),
    ],
)
def test_the_pieces_are_joined(tmp_path, body, http):
    output = ask(tmp_path, body, **http)
    assert (output.output, output.error) == ("Hi", None)
    assert 0 < output.metadata["stream"]["first_token"] <= output.latency


def test_the_time_to_the_first_token_does_not_make_an_answer_another(tmp_path):
    whole = steelyard.Output(output="Hi")
    assert output_hash(ask(tmp_path, sse(HI)), recorded=False) == output_hash(whole, recorded=False)


def test_plain_text_keeps_its_spaces_numbers_and_any_word(tmp_path):
    assert ask(tmp_path, sse("An", " error", " ", "1.10", "\ndata: null"), output=None).output == "An error 1.10\nnull"


def test_the_report_gives_the_time_to_the_first_token(tmp_path):
    with LlmServer(Status(200, sse(HI))) as server:
        system = {"http": {"url": server.url, "stream": "sse", "output": "$.delta"}}
        result = steelyard.run(suite_in(tmp_path, cases=[{"id": "a", "input": "q"}], system=system))
    write_report("html", result, page := io.StringIO())
    assert "first token after " in page.getvalue()


def test_other_fields_come_from_any_event(tmp_path):
    body = sse({"docs": [{"text": "x"}], "n": 1}, HI, {"docs": [{"text": "y"}], "n": 7}, "[DONE]")
    output = ask(tmp_path, body, context="$.docs[*].text", tokens="$.n")
    assert (output.context, output.tokens) == (["x", "y"], 7)


@pytest.mark.parametrize(
    ("body", "http", "cause"),
    [
        (sse(HI) + 'data: {"del', {}, "cut short"),
        ('{"delta": "Hi"}\n{"del', {"stream": "jsonl"}, "cut short"),
        (sse(HI), {"done": "[DONE]"}, "without `[DONE]`"),
        (sse(CHAT), {"output": "$.choices[0].delta.content"}, "finish_reason"),
        (sse({"type": "message_start"}, HI), {}, "message_stop"),
        ('{"delta": "Hi", "done": false}\n', {"stream": "jsonl"}, "done: true"),
        (sse(HI, {"error": {"message": "overloaded"}}, "[DONE]"), {}, "overloaded"),
        (sse(HI) + "event: error\ndata: overloaded\n\n", {}, "reported an error: overloaded"),
        (sse(HI, {"type": "error"}), {}, "reported an error"),
        (sse({"token": "Hi"}), {}, "anything at $.delta"),
        (sse({"delta": {"text": "Hi"}}), {}, "is not text"),
        (json.dumps(HI), {}, "no events"),
        (sse(HI), {"output": None}, "`output` must give the path"),
        (sse("Hi"), {}, "and no `output`"),
        (sse(HI, {"candidates": [{"content": {"parts": [{"text": "Hi"}]}}]}), {}, "finish_reason"),
        (sse(HI, {"choices": [{"finish_reason": "length"}]}, "[DONE]"), {}, "reason `length`"),
        (sse(HI, {"candidates": [{"finishReason": "MAX_TOKENS"}]}), {}, "reason `max_tokens`"),
        (sse(HI, {"response": {"incomplete_details": {"reason": "content_filter"}}}), {}, "`content_filter`"),
        (sse({"delta": {"stop_reason": "max_tokens"}}), {"output": "$.delta.text"}, "reason `max_tokens`"),
        ('{"delta": "Hi", "done": true, "done_reason": "length"}', {"stream": "jsonl"}, "reason `length`"),
        (sse({"type": "start"}, TEXT, "[DONE]"), {}, "without `finish`"),
        (sse(TEXT, {"type": "finish", "finishReason": "content-filter"}), {}, "`content_filter`"),
        (sse(HI, {"candidates": [{"finishReason": "NEW_REASON"}]}), {}, "`new_reason`"),
        (sse(HI, {"promptFeedback": {"blockReason": "SAFETY"}}), {}, "blocked"),
        (sse({"type": "start"}, TEXT, {"type": "retract", "id": "t"}, {"type": "finish"}), {}, "`retract`"),
        (sse({"type": "message_start"}, HI, {"type": "message_stop"}, {"type": "message_start"}), {}, "message_stop"),
        (sse({"messageStart": {}}, HI, {"throttlingException": {"message": "slow"}}), {}, "reported an error"),
        (sse(HI, {"choices": [{"delta": {"refusal": "No"}}]}, "[DONE]"), {}, "`refusal`"),
        (sse(HI), {"stream": None}, "add `stream: sse`"),
    ],
)
def test_a_stream_that_is_not_a_whole_answer_is_an_error(tmp_path, body, http, cause):
    assert cause in ask(tmp_path, body, **http).error


def test_a_connection_that_breaks_between_events_is_an_error(tmp_path):
    with LlmServer(Status(200, sse(HI), {"content-length": 9999, "connection": "close"})) as server:
        system = {"http": {"url": server.url, "stream": "sse", "output": "$.delta"}, "timeout": 1}
        output = outputs_of(steelyard.run(suite_in(tmp_path, cases=[{"id": "a", "input": "q"}], system=system)))["a"]
    assert output.error
    assert output.output is None


def test_a_stream_ends_at_its_done_although_the_connection_stays_open(tmp_path):
    with LlmServer(Status(200, sse(HI, "[DONE]"), {"content-length": 9999})) as server:
        system = {"http": {"url": server.url, "stream": "sse", "output": "$.delta"}, "timeout": 5}
        output = outputs_of(steelyard.run(suite_in(tmp_path, cases=[{"id": "a", "input": "q"}], system=system)))["a"]
    assert (output.output, output.error) == ("Hi", None)


def test_a_line_end_may_be_split_between_chunks():
    stream, body = Stream("sse", None, str), b'data: {"a":\r\ndata: 1}\r\n\r\n'
    for byte in body:
        stream.arrived(bytes([byte]))
    assert [event.value for event in stream.events(body)] == [{"a": 1}]


def test_an_event_is_timed_by_the_chunk_that_completes_it(monkeypatch):
    chunks = [b'data: {}\n\ndata: "\xc3', b'\xa9\xe2\x80\xa8"\n\n', b"data: [DONE]\n\n"]
    with monkeypatch.context() as patch:
        patch.setattr("time.perf_counter", iter([10, 11, 13, 17]).__next__)
        stream = Stream("sse", None, str)
        for chunk in chunks:
            stream.arrived(chunk)
    events = stream.events(b"".join(chunks))
    assert [(event.value, event.seconds) for event in events] == [({}, 1), ("é\u2028", 3), (None, 7)]


@pytest.mark.parametrize(
    "http", [{"stream": "jsonl", "output": None}, {"messages": "$.chat"}, {"stream": None, "done": "end"}]
)
def test_options_that_cannot_join_a_stream_are_refused(tmp_path, http):
    with pytest.raises(ValueError, match="needs `"):
        ask(tmp_path, "", **http)
