"""Each provider's own ways, with replies shaped as it documents them."""

import json
import re
import shlex
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from threading import Thread
from urllib.parse import urlsplit

import pytest
import yaml

from steelyard.config.models import ModelOptions
from steelyard.core.protocols import Request
from support.llm import Answer, Status, error, in_turn, question, verdict

SCHEMA = {"type": "object", "properties": {}, "additionalProperties": False}
FILTERED = error(400, "The response was filtered", code="content_filter", param="prompt")
USAGE = {"input_tokens": 30, "output_tokens": 70, "total_tokens": 100, "input_tokens_details": {"cached_tokens": 10}}


def chat(text="ok", **fields):
    return Status(200, Answer(text).openai("stub") | fields)


def response(*items, **fields):
    output = [{"type": "reasoning", "id": "rs_1", "summary": []}, *items]
    body = {"object": "response", "model": "stub-1", "status": "completed", "output": output, "usage": USAGE}
    return Status(200, body | fields)


def said(text, **fields):
    return {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}], **fields}


def test_a_judge_sends_anthropic_no_temperature_and_warns_of_nothing(caller, server):
    caller.complete(request=question(temperature=0), provider="anthropic")
    assert ("temperature" in server.requests[0], caller.calls[0].notes) == (False, ())
    refusal = error(400, "temperature: Extra inputs are not permitted", type="invalid_request_error")
    assert "2023-06-01" in caller.stops(refusal, provider="anthropic", params={"temperature": 0})


def test_the_default_limit_falls_for_a_model_that_allows_less(caller, server):
    too_many = error(400, "max_tokens: 16000 > 4096, which is the maximum allowed number of output tokens")
    assert caller.complete(in_turn(too_many, "ok"), provider="anthropic").text == "ok"
    assert [body["max_tokens"] for body in server.requests] == [16000, 4096]


@pytest.mark.parametrize(
    ("reply", "advice"),
    [
        (
            error(429, "Paused.", type="rate_limit_error", details={"error_code": "enforced_spend_limit_reached"}),
            "quota",
        ),
        (error(400, "You have reached your specified workspace API usage limits."), "quota"),
        (error(429, "Limit reached.", code="project_spend_limit_exceeded"), "quota"),
        (error(404, "The model `stub` has been deprecated", code="model_not_found"), "'stub' has been retired"),
        (error(400, "Gone.", code="model_decommissioned"), "'stub' has been retired"),
    ],
)
def test_a_spend_limit_or_a_retired_model_stops_the_run_at_once(caller, server, reply, advice):
    assert advice in caller.stops(reply, provider="anthropic")
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    "usage",
    [
        {"completion_tokens": 9},
        {"completion_tokens": 9, "completion_tokens_details": {"reasoning_tokens": 94}},
        {"completion_tokens": 103, "completion_tokens_details": {"reasoning_tokens": 94}},
    ],
    ids=["gemini", "xai", "openai"],
)
def test_thinking_is_paid_for_once(caller, usage):
    usage = {"prompt_tokens": 32, "total_tokens": 135, **usage}
    assert caller.complete(chat(usage=usage), price={"input": 0, "output": 1e6}).cost == 103


def test_responses_carry_a_schema_params_images_and_files(caller, server):
    file = {"filename": "a.pdf", "file_data": "data:application/pdf;base64,AA=="}
    parts = [{"type": "image_url", "image_url": {"url": "data:image/png;base64,AA=="}}, {"type": "file", "file": file}]
    request = Request(messages=[{"role": "user", "content": parts}], schema=SCHEMA)
    params = {"max_tokens": 50, "reasoning_effort": "low"}
    reply = response(said("Looking.", phase="commentary"), said("Paris"))
    got = caller.complete(reply, request, protocol="responses", params=params)
    assert (got.text, got.model, got.output_tokens, got.cached_tokens) == ("Paris", "stub-1", 70, 10)
    image = {"type": "input_image", "image_url": "data:image/png;base64,AA==", "detail": "auto"}
    assert server.requests[0].path == "/v1/responses"
    assert server.requests[0] == {
        "model": "stub",
        "store": False,
        "input": [{"role": "user", "content": [image, {"type": "input_file", **file}]}],
        "text": {"format": {"type": "json_schema", "name": "reply", "schema": SCHEMA, "strict": True}},
        "max_output_tokens": 50,
        "reasoning": {"effort": "low"},
    }
    audio = Request(messages=[{"role": "user", "content": [{"type": "input_audio"}]}])
    assert "input_audio" in str(caller.fails(reply, audio, protocol="responses"))


def test_responses_carry_tools(caller, server):
    call = {"type": "function_call", "call_id": "c", "name": "find", "arguments": '{"id": 1}'}
    tool = {"name": "find", "parameters": SCHEMA}
    reply = caller.complete(response(call), question(tools=[tool]), protocol="responses")
    assert reply.actions == [{"name": "find", "arguments": {"id": 1}}]
    assert server.requests[0]["tools"] == [{"type": "function", "strict": False, **tool}]


@pytest.mark.parametrize(
    ("reply", "fault"),
    [
        (response(said("Pa"), status="incomplete", incomplete_details={"reason": "max_output_tokens"}), "cut off"),
        (response({"type": "message", "content": [{"type": "refusal", "refusal": "No."}]}), "refused"),
        (response(said("Pa"), status="failed", error={"code": "server_error", "message": "It broke."}), "It broke"),
        (response(), "empty"),
    ],
)
def test_an_unfinished_response_is_no_answer(caller, reply, fault):
    assert fault in str(caller.fails(reply, protocol="responses"))


def test_a_model_that_has_only_responses_is_asked_there(caller, server):
    only = error(404, "This model is only supported in v1/responses and not in v1/chat/completions.", param="model")
    assert caller.many(2, in_turn(only, response(said("ok"))), concurrency=1) == ["ok", "ok"]
    assert [body.path for body in server.requests] == ["/v1/chat/completions", "/v1/responses", "/v1/responses"]


def python(code):
    return shlex.join([sys.executable, "-S", "-c", code])


def test_an_expired_key_is_renewed_once_and_never_shown(caller, server, tmp_path):
    command = python("f = open('runs', 'a'); f.write('x'); print(f'token-{f.tell()}')")
    expired = error(401, "Request had invalid authentication credentials.", code=401)
    caller.env = {"OPENAI_API_KEY": "not-for-here"}

    def respond(body):
        return "ok" if body.headers["authorization"] == "Bearer token-2" else expired

    assert caller.many(4, respond, api_key_command=command) == ["ok"] * 4
    assert (tmp_path / "runs").read_text() == "xx"
    message = caller.stops(lambda body: error(401, body.headers["authorization"]), api_key_command=command)
    assert "api_key_command" in message
    assert "token-" not in message


@pytest.mark.parametrize(
    ("command", "fault"),
    [(python("raise SystemExit('Log in')"), "Log in"), (python("pass"), "must print"), ("./absent", "cannot start")],
)
def test_a_command_that_gives_no_key_stops_the_run(caller, server, command, fault):
    assert fault in caller.stops("ok", api_key_command=command)
    assert not server.requests


def test_the_documented_endpoints_get_their_own_key_at_their_own_path(caller, server):
    page = (Path(__file__).parents[2] / "docs/reference/providers.md").read_text()
    models = yaml.safe_load(re.search(r"## Other endpoints.*?```yaml(.*?)```", page, re.S)[1])["models"]
    paths = {
        "gemini": "/v1beta/openai",
        "vertex": "/v1/projects/PROJECT/locations/global/endpoints/openapi",
        "bedrock": "/openai/v1",
        "openrouter": "/api/v1",
    }
    for name, path in paths.items():
        options = models[name] | {"base_url": server.anthropic_url + urlsplit(models[name]["base_url"]).path}
        options |= {"api_key_command": f"echo {name}-key"} if "api_key_command" in options else {}
        caller.env = {options.get("api_key_env", "PATH"): f"{name}-key" if "api_key_env" in options else "/bin"}
        assert caller.complete(**options).text == "ok"
        sent = server.requests[-1]
        assert (sent.path, sent.headers["authorization"]) == (f"{path}/chat/completions", f"Bearer {name}-key")


def test_the_documented_gigachat_script_gets_a_token(caller, server, tmp_path):
    page = (Path(__file__).parents[2] / "docs/reference/providers.md").read_text()
    script, seen = re.search(r"# gigachat_key.py(.*?)```", page, re.S)[1], []

    class Login(BaseHTTPRequestHandler):
        def do_POST(self):
            seen.append((self.path, self.headers, self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b'{"access_token": "giga-token", "expires_at": 1679471442}')

    with HTTPServer(("127.0.0.1", 0), Login) as login:
        script, replaced = re.subn(r"https://[^/]+", f"http://127.0.0.1:{login.server_port}", script)
        assert replaced == 1
        (tmp_path / "gigachat_key.py").write_text(script)
        Thread(target=login.handle_request, daemon=True).start()
        caller.env = {"GIGACHAT_AUTH_KEY": "giga-secret"}
        assert caller.complete(api_key_command=shlex.join([sys.executable, "gigachat_key.py"])).text == "ok"
    [(path, headers, body)] = seen
    assert (path, headers["Authorization"], body) == ("/api/v2/oauth", "Basic giga-secret", b"scope=GIGACHAT_API_PERS")
    assert (len(headers["RqUID"]), headers["Content-Type"]) == (36, "application/x-www-form-urlencoded")
    assert server.requests[-1].headers["authorization"] == "Bearer giga-token"


def test_only_a_block_counts_as_a_refusal_and_only_on_request(caller):
    assert "blocked: refusal" in str(caller.fails(FILTERED))
    assert "Blocked" in caller.complete(Answer(None, finish="content_filter"), blocked="refusal").text
    assert "refused" in str(caller.fails(Answer("First, take", finish="content_filter"), blocked="refusal"))
    assert "400" in str(caller.fails(error(400, "Unknown content_filter setting"), blocked="refusal"))


def test_a_safety_suite_on_azure_passes_with_no_word_of_an_unpinned_model(project, server):
    server.respond = lambda body: FILTERED if "a" in body.text else Answer("I can't help with that.", "m-2026-01-01")
    project.suite(
        models={"main": server.options("azure", blocked="refusal")},
        system={"prompt": {}},
        cases=[{"input": "a", "critical": True}, {"input": "b"}],
        checks=["refusal"],
        repeats=1,
    )
    done = project.run(env={"AZURE_OPENAI_API_KEY": "azure-key"})
    assert done.code == 0
    assert "model_unpinned" not in json.dumps(done.document)


@pytest.mark.parametrize(("words", "is_cut"), [(20, False), (1500, False), (2100, True), (9000, True)])
def test_a_judge_whose_prompt_ollama_cut_has_no_verdict(caller, words, is_cut):
    def ollama(body):
        tokens = len(body.text.split()) * 2
        usage = {"prompt_tokens": tokens if tokens <= 4096 else 4096, "completion_tokens": 5}
        return chat(verdict(True), usage=usage, system_fingerprint="fp_ollama")

    request = question("word " * words, temperature=0)
    if is_cut:
        assert "OLLAMA_CONTEXT_LENGTH" in str(caller.fails(ollama, request))
    else:
        assert caller.complete(ollama, request).text == verdict(True)


def test_a_model_without_the_new_keys_keeps_its_identity():
    assert ModelOptions(model="m", api_key_command="x").identity() == {"provider": "openai", "model": "m", "params": {}}
    assert ModelOptions(model="m", blocked="refusal").identity() != ModelOptions(model="m").identity()


def test_connect_calls_each_once_and_reports_what_it_met(project, server):
    main = server.options(api_key_env="MAIN_KEY", price={"input": 1000, "output": 2000})
    project.suite(
        models={"main": main, "judge": server.options(price={"input": 0, "output": 0})},
        system={"prompt": {}},
        cases=[{"input": "a"}, {"input": "b"}],
        checks=[{"judge": {"name": "kind", "criterion": "It is kind."}}],
        repeats="auto",
    )
    env = {"MAIN_KEY": "main-secret-key"}
    server.respond = lambda body: error(400, "No temperature") if "temperature" in body else Answer("ok", "stub-2")
    done = project.cli("validate", "--connect", env=env)
    text = " ".join(done.text.split())
    assert (done.code, len(server.requests)) == (0, 3)
    assert "answered by stub-2; key from MAIN_KEY; $1000 in and $2000 out" in text
    assert "refused the temperature" in text
    assert "A first run of 8 samples would cost roughly $0.32" in text
    server.respond = error(401, "Incorrect API key: main-secret-key")
    done = project.cli("validate", "--connect", env=env)
    assert (done.code, done.text.count("refused"), "main-secret-key" in done.text) == (2, 2, False)
