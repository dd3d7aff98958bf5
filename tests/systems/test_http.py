from urllib.parse import parse_qs, urlsplit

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
