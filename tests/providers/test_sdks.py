"""Our requests beside those of the official SDKs, which only these tests install."""

import anthropic
import openai
import pytest
from anthropic.types.message_create_params import MessageCreateParamsNonStreaming
from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming
from openai.types.responses.response_create_params import ResponseCreateParamsNonStreaming

import steelyard
from steelyard.config.models import ModelOptions
from steelyard.core.protocols import Request
from steelyard.providers.endpoints import Endpoint
from support.llm import error, verdict
from support.media import PDF, any_protocol, files_in, png
from support.sdk_types import fits

SCHEMA = {"type": "object", "properties": {"a": {"type": "string"}}, "required": ["a"], "additionalProperties": False}
MESSAGES = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hi"}]
ACCOUNTS = {
    "OPENAI_API_KEY": "openai-key",
    "OPENAI_ORG_ID": "openai-org",
    "OPENAI_PROJECT_ID": "openai-project",
    "OPENAI_CUSTOM_HEADERS": "X-Team: openai-team\nX-Gateway-Token: openai-t0k:en",
    "ANTHROPIC_API_KEY": "anthropic-key",
    "ANTHROPIC_CUSTOM_HEADERS": "X-Team: anthropic-team",
}


@pytest.mark.parametrize(
    ("provider", "kind", "wishes"),
    [
        ("openai", CompletionCreateParamsNonStreaming, {"temperature": 0.0}),
        ("anthropic", MessageCreateParamsNonStreaming, {}),  # this version of its API has no temperature
    ],
)
def test_a_request_is_of_the_sdks_type(caller, server, provider, kind, wishes):
    caller.complete(request=Request(messages=MESSAGES, schema=SCHEMA, **wishes), provider=provider)
    [body] = server.requests
    assert fits(body, kind)
    assert not fits(body | {"messages": [{"role": "user", "text": "Hi"}]}, kind)


PROTOCOLS = pytest.mark.parametrize(
    ("options", "kind"),
    [
        ({}, CompletionCreateParamsNonStreaming),
        ({"protocol": "responses"}, ResponseCreateParamsNonStreaming),
        ({"provider": "anthropic"}, MessageCreateParamsNonStreaming),
    ],
    ids=["chat", "responses", "anthropic"],
)


def as_the_sdk_has_it(body):
    return body | {"temperature": float(body["temperature"])} if "temperature" in body else body


@PROTOCOLS
def test_attachments_reach_a_prompt_and_a_judge_as_the_sdks_types(project, server, options, kind):
    (project.folder / "a.png").write_bytes(png(1))
    (project.folder / "b.pdf").write_bytes(PDF)
    project.jsonl("cases.jsonl", [{"input": "Grade it.", "scan": ["a.png", "b.pdf"]}])
    project.suite(
        cases={"path": "cases.jsonl", "attachments": "scan"},
        system={"prompt": {"system": "Be fair."}},
        models={"main": server.options(**options)},
        checks=["answers"],
        repeats=1,
    )
    server.respond = lambda body: any_protocol("3" if "Be fair." in str(body) else verdict(True))(body)
    assert steelyard.run(project.folder).checks["answers"].passed == 1
    assert [files_in(body) for body in server.requests] == [[png(1), PDF]] * 2
    assert all(fits(as_the_sdk_has_it(body), kind) for body in server.requests)


@PROTOCOLS
def test_a_prompts_tools_and_earlier_calls_are_of_the_sdks_types(project, server, options, kind):
    tools = [
        {
            "type": "function",
            "function": {"name": "find", "description": "Finds.", "parameters": SCHEMA, "strict": True},
        },
        {"name": "refund", "input_schema": SCHEMA, "cache_control": {"type": "ephemeral"}},
        {"name": "hang_up"},
    ]
    call = {"id": "c1", "type": "function", "function": {"name": "find", "arguments": '{"a": "7"}'}}
    chat = [
        {"role": "user", "content": "Refund order 7."},
        {"role": "assistant", "content": "Looking.", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c1", "content": "Paid."},
    ]
    project.jsonl("cases.jsonl", [{"input": chat}])
    models = {"main": server.options(**options)}
    project.suite(system={"prompt": {"tools": tools}}, models=models, checks=["not_empty"], repeats=1)
    server.respond = any_protocol("Done.")
    assert steelyard.run(project.folder).checks["not_empty"].passed == 1
    [body] = server.requests
    assert len(body["tools"]) == 3
    assert fits(body, kind)
    assert not fits(body | {"tools": [{"title": "find"}]}, kind)


def test_the_path_and_headers_are_those_that_the_sdk_sends(caller, server, provider, monkeypatch):
    caller.env = ACCOUNTS
    caller.complete(provider=provider)
    for name, value in ACCOUNTS.items():
        monkeypatch.setenv(name, value)
    if provider == "openai":
        with openai.OpenAI(base_url=server.url) as client:
            client.chat.completions.create(**server.requests[0])
    else:
        with anthropic.Anthropic(base_url=server.anthropic_url) as client:
            client.messages.create(**server.requests[0])

    def sent(request):
        incidental = ("x-stainless", "user-agent", "accept-encoding", "connection", "content-length")
        return request.path, {name: value for name, value in request.headers.items() if not name.startswith(incidental)}

    assert sent(server.requests[0]) == sent(server.requests[1])


@pytest.mark.parametrize(
    ("options", "sent"),
    [
        ({}, {"openai-key", "openai-org", "openai-project", "openai-team", "openai-t0k:en"}),
        ({"provider": "anthropic"}, {"anthropic-key", "anthropic-team"}),
        ({"provider": "azure", "base_url": "https://other.invalid"}, set()),
        ({"base_url": "https://other.invalid"}, set()),
        ({"provider": "anthropic", "base_url": "https://other.invalid"}, set()),
        ({"base_url": "http://localhost:1", "api_key_env": "OTHER_KEY"}, set()),
    ],
)
def test_a_providers_variables_go_to_no_other_host_and_only_routes_into_the_cache_key(options, sent):
    """Reads the configuration only, and makes no call."""
    endpoint, bare = (Endpoint("main", ModelOptions(model="m", **options), env) for env in (ACCOUNTS, {}))
    values = {value.removeprefix("Bearer ") for value in endpoint.request_headers({}).values()}
    assert {value for value in values if value.startswith(("openai-", "anthropic-"))} == sent
    assert endpoint.identity() | {"headers": {}} == bare.identity()
    assert set(endpoint.identity()["headers"].values()) == sent & {"openai-team", "openai-t0k:en", "anthropic-team"}


def test_a_gateways_token_from_a_variable_is_in_no_cache_key():
    """Reads the configuration only, and makes no call."""
    env = {"OPENAI_CUSTOM_HEADERS": "X-Route: large\nX-Gateway-Token: 9f8Ga7dK2mQ0zXc41bTr"}
    assert Endpoint("main", ModelOptions(model="m"), env).identity()["headers"] == {"X-Route": "large"}


def test_a_secret_header_from_a_variable_is_in_no_message(caller):
    caller.env = ACCOUNTS
    failure = caller.fails(lambda body: error(400, f"Bad {body.headers['x-gateway-token']}"))
    assert str(failure).endswith("Bad [secret]")
