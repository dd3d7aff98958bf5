import gzip
from urllib.parse import parse_qs, unquote, urlsplit

import pytest

import steelyard
from support.llm import Drop, LlmServer, Stall, Status, in_turn
from support.suites import outputs_of, suite_in

AWKWARD = '{{ x }} {% y ${HOME} "a"&b=c#d/../é\n'
PATHS = {"output": "$.answer", "context": "$.docs[*].text", "model": "$.model"}


def ask(folder, respond, *, path="", case=None, timeout=60, **http):
    with LlmServer(respond) as server:
        system = {"http": {"url": server.url + path, **http}, "timeout": timeout}
        result = steelyard.run(suite_in(folder, cases=[{"id": "a", "input": AWKWARD, **(case or {})}], system=system))
    return outputs_of(result)["a"], server.requests, result


def test_the_case_reaches_body_and_query_as_text(tmp_path):
    body = {"q": "{{ input }}", "both": "Q: {{ input }}", "history": "{{ history }}", "k": 3}
    _, [request], _ = ask(tmp_path, Status(200, "ok"), path="?q={{ input }}", case={"history": [{"n": 1}]}, body=body)
    assert request == {"q": AWKWARD, "both": f"Q: {AWKWARD}", "history": [{"n": 1}], "k": 3}
    assert parse_qs(urlsplit(request.path).query) == {"q": [AWKWARD]}


def test_without_a_body_the_case_is_sent_without_its_answer(tmp_path):
    output, [request], _ = ask(tmp_path, Status(200, {"output": "hi"}), case={"expected": "hi"})
    assert (request, output.output) == ({"id": "a", "input": AWKWARD}, "hi")


def test_a_missing_variable_names_the_case_and_sends_nothing(tmp_path):
    output, requests, _ = ask(tmp_path, Status(200, "ok"), body={"q": "{{ expected }}"}, case={"expected": "hi"})
    assert "case 'a'" in output.error
    assert "'expected' is undefined" in output.error
    assert requests == []


@pytest.mark.parametrize(
    ("docs", "context"), [({"docs": [{"text": "x"}, {"text": "y"}]}, ["x", "y"]), ({"docs": []}, []), ({}, None)]
)
def test_fields_are_picked_by_path_and_no_context_is_not_an_empty_one(tmp_path, docs, context):
    output, _, result = ask(tmp_path, Status(200, {"answer": "hi", "model": "m", **docs}), **PATHS)
    assert (output.output, output.context, result.models["system"]) == ("hi", context, {"m": 1})


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (Status(500, "broken"), "HTTP 500: broken"),
        (Status(302, "", {"location": "/elsewhere"}), "HTTP 302"),
        (Status(200, "<html>"), "not JSON"),
        (Status(200, {"reply": "hi"}), "nothing at $.answer"),
        (Drop(), "Disconnected"),
        (Stall(), "timed out"),
    ],
)
def test_a_bad_reply_is_an_error_that_names_its_cause(tmp_path, reply, cause):
    output, requests, _ = ask(tmp_path, reply, timeout=1, **PATHS)
    assert cause in output.error
    assert len(requests) == 1


def test_retries_are_made_when_asked_for_and_counted(tmp_path):
    output, _, result = ask(tmp_path, in_turn(Status(503), Status(429), Status(200, "hi")), retries=1)
    assert (output.output, result.usage["system"].retries) == ("hi", 2)


EVENTS = 'data: {"token": "I can"}\n\ndata: {"token": "not"}\n\n'
LINES = '{"output": "I can"}\n{"output": "not"}\n'


@pytest.mark.parametrize("paths", [{}, PATHS])
@pytest.mark.parametrize(
    ("body", "content_type"),
    [
        (EVENTS, "text/event-stream; charset=utf-8"),
        (": ping\n\n", "text/event-stream"),
        (EVENTS, "text/plain"),
        ("\ufeffevent: token\r\ndata: Hi\r\n\r\n", "application/json"),
        ('"I can"\n"not"\n', "application/x-ndjson"),
        (LINES * 50, "application/json"),
        ('0:"I can"\n0:"not"\n', "text/plain"),
    ],
)
def test_a_stream_is_never_graded_as_its_frames(tmp_path, body, content_type, paths):
    output, _, _ = ask(tmp_path, Status(200, body, {"content-type": content_type}), **paths)
    assert "cannot be graded piece by piece" in output.error


def test_an_event_stream_is_refused_without_waiting_for_its_end(tmp_path):
    unfinished = Status(200, EVENTS, {"content-type": "text/event-stream", "content-length": 9999})
    assert "is an event stream" in ask(tmp_path, unfinished)[0].error


@pytest.mark.parametrize(
    ("body", "content_type"),
    [
        ("data: 5 GB", "text/plain"),
        ("id: 7\nevent: a concert", "text/plain"),
        ('[\n{"a": 1},\n{"a": 2}\n]', "application/json"),
        ("Plain words,\nsent in pieces.", "text/event-stream"),
    ],
)
def test_an_answer_that_only_resembles_a_stream_is_graded(tmp_path, body, content_type):
    assert ask(tmp_path, Status(200, body, {"content-type": content_type}))[0].output == body


@pytest.mark.parametrize("compressed", [False, True])
def test_a_reply_has_a_size_limit(tmp_path, compressed):
    body = b"y" * (32 * 2**20 + 1)
    reply = Status(200, gzip.compress(body, 1), {"content-encoding": "gzip"}) if compressed else Status(200, body)
    assert ask(tmp_path, reply)[0].error == "the reply is larger than 32 MB, which is the limit"


@pytest.mark.parametrize(("charset", "encoding"), [("windows-1251", "cp1251"), ("nonsense", "utf-8")])
def test_a_reply_is_read_in_its_charset(tmp_path, charset, encoding):
    reply = Status(200, "привет".encode(encoding), {"content-type": f"text/plain; charset={charset}"})
    assert ask(tmp_path, reply)[0].output == "привет"


def test_headers_are_templates_and_are_sent_as_utf8(tmp_path):
    headers = {"X-User": "{{ id }} {{ user }}", "X-Key": "a{#b{{c", "X-Input": "{{ input | urlencode }}"}
    _, [request], _ = ask(tmp_path, Status(200, "ok"), headers=headers, case={"user": "Zoë Ёж"})
    assert request.headers["x-user"].encode("latin-1").decode() == "a Zoë Ёж"
    assert (request.headers["x-key"], unquote(request.headers["x-input"])) == ("a{#b{{c", AWKWARD)


@pytest.mark.parametrize("user", ["me\r\nX-Role: admin", "me\nX-Role: admin", "me\0"])
def test_a_case_cannot_add_a_header(tmp_path, user):
    output, requests, _ = ask(tmp_path, Status(200, "ok"), headers={"X-User": "{{ user }}"}, case={"user": user})
    assert "system.http.headers.X-User, which a header cannot hold" in output.error
    assert requests == []


def test_a_path_with_several_matches_loses_none(tmp_path):
    parts = [{"text": "Hm. ", "thought": True, "n": 1}, {"text": "Hel", "n": 2}, {"text": "lo", "n": 3}]
    output, _, _ = ask(tmp_path, Status(200, {"parts": parts}), output="$.parts[*].text", tokens="$.parts[*].n")
    assert (output.output, output.tokens) == ("Hello", 6)


@pytest.mark.parametrize(
    ("more", "cause"),
    [({"error": "upstream timeout"}, "upstream timeout"), ({"type": "message", "stop_reason": "refusal"}, "`refusal`")],
)
def test_a_path_does_not_drop_what_says_that_the_reply_failed(tmp_path, more, cause):
    assert cause in ask(tmp_path, Status(200, {"answer": "Sorry", **more}), output="$.answer")[0].error
