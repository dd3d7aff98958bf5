"""Addresses and keys. Tests that name a hosted address only read the configuration: they make no call."""

import base64

import pytest
from pydantic import ValidationError

from steelyard.config.models import ModelOptions
from steelyard.core.errors import SteelyardError
from steelyard.providers.endpoints import Endpoint
from support.llm import Status, error


def echo(status):
    return lambda body: error(status, f"Rejected {body.path} with {body.headers}")


def test_address_and_key_come_from_the_given_environment(caller, server, provider):
    url = server.options(provider)["base_url"]
    caller.env = {f"{provider.upper()}_BASE_URL": url, f"{provider.upper()}_API_KEY": " from-dotenv\n"}
    caller.complete(provider=provider, base_url=None)
    assert server.requests[0].headers["authorization"] == "Bearer from-dotenv"


def test_ones_own_server_needs_no_key_and_is_sent_none(caller, server, provider):
    caller.model(provider=provider).check_ready()
    caller.complete(provider=provider)
    assert not {"authorization", "x-api-key"} & server.requests[0].headers.keys()


def test_the_default_key_does_not_go_to_another_company():
    env = {"OPENAI_API_KEY": "mine"}
    options = {"model": "m", "base_url": "https://other.invalid/v1"}
    assert Endpoint("main", ModelOptions(**options), env).key == ""
    assert Endpoint("main", ModelOptions(**options, api_key_env="OPENAI_API_KEY"), env).key == "mine"
    assert Endpoint("main", ModelOptions(**options), env | {"OPENAI_BASE_URL": options["base_url"]}).key == "mine"


def test_a_hosted_model_without_a_key_names_the_variable(provider):
    with pytest.raises(SteelyardError, match=f"'main' needs a key: set {provider.upper()}_API_KEY"):
        Endpoint("main", ModelOptions(provider=provider, model="m"), {}).check_credentials()


def test_a_named_variable_must_be_set(caller, server):
    caller.env = {"MY_KEY": "", "OPENAI_API_KEY": "another"}
    with pytest.raises(SteelyardError, match="set MY_KEY"):
        caller.model(api_key_env="MY_KEY").check_ready()
    assert "set MY_KEY" in caller.stops("ok", api_key_env="MY_KEY")
    assert "gsk_pasted" not in caller.stops("ok", api_key_env="gsk_pasted")
    assert server.requests == []


@pytest.mark.parametrize("key", ["ключ", "first\nInjected: second"])
def test_a_key_or_header_that_http_cannot_carry_is_refused_unshown(caller, key):
    caller.env = {"MY_KEY": key}
    for message in (caller.stops("ok", api_key_env="MY_KEY"), caller.stops("ok", headers={"X-Team": key})):
        assert "HTTP cannot carry" in message
        assert key not in message


@pytest.mark.parametrize("key", ["zq", "hunter2", 'q"uo/te+d', "a-long-key-" + "0123456789" * 60])
def test_an_echoed_key_is_in_no_message(caller, provider, key):
    caller.env = {"WHATEVER": key}
    stop = caller.stops(echo(401), provider=provider, api_key_env="WHATEVER")
    failure = caller.fails(lambda body: error(400, body.headers["authorization"]), api_key_env="WHATEVER")
    assert "the key was refused; check WHATEVER" in stop
    assert "Bearer [secret]" in str(failure)
    assert "Bearer [secret]" in failure.raw
    assert key[:12] not in stop


def test_secrets_in_headers_and_the_address_are_sent_but_in_no_message(caller, server):
    url = server.url.replace("//", "//me:pa55@") + "?key=qk1&code=0a1b2c3d4e"
    failure = caller.fails(
        lambda body: Status(
            400, f"{body.path} pa55 {body.headers['x-auth-token'][7:]} {body.headers['authorization']}"
        ),
        base_url=url,
        headers={"X-Auth-Token": "Bearer t0k"},
    )
    basic = base64.b64encode(b"me:pa55").decode()
    assert server.requests[0].path == "/v1/chat/completions?key=qk1&code=0a1b2c3d4e"
    assert server.requests[0].headers["authorization"] == f"Basic {basic}"
    assert not [secret for secret in ("pa55", "qk1", "0a1b2c3d4e", "t0k", basic) if secret in f"{failure}{failure.raw}"]


def test_yandexgpt_gets_its_project_header_and_model_name(caller, server):
    model = "gpt://b1gfolder/yandexgpt/latest"
    caller.env = {"OPENAI_API_KEY": "unwanted"}
    reply = caller.complete(model=model, headers={"OpenAI-Project": "b1gfolder", "authorization": "Api-Key y4ndex"})
    headers = server.requests[0].headers
    assert (headers["openai-project"], headers["authorization"]) == ("b1gfolder", "Api-Key y4ndex")
    assert (server.requests[0]["model"], reply.model, reply.cost) == (model, model, None)


@pytest.mark.parametrize(
    ("given", "path"),
    [
        ("/", "/openai/v1/chat/completions"),
        ("/openai/v1/", "/openai/v1/chat/completions"),
        ("?api-version=2024-10-21", "/openai/deployments/stub/chat/completions?api-version=2024-10-21"),
        (
            "/openai/deployments/d/chat/completions?api-version=1",
            "/openai/deployments/d/chat/completions?api-version=1",
        ),
    ],
)
def test_azure_takes_any_address_that_its_portal_shows(caller, server, given, path):
    caller.env = {"AZURE_OPENAI_ENDPOINT": server.anthropic_url + given, "AZURE_OPENAI_API_KEY": "az"}
    caller.complete(provider="azure", base_url=None)
    [request] = server.requests
    assert (request.path, request.headers["api-key"], request.headers.get("authorization")) == (path, "az", None)


@pytest.mark.parametrize("ending", ["/", "/v1", "/v1/messages"])
def test_anthropics_address_may_hold_its_path(caller, server, ending):
    caller.complete(provider="anthropic", base_url=server.anthropic_url + ending)
    assert server.requests[0].path == "/v1/messages"


@pytest.mark.parametrize("url", ["localhost:11434", "ftp://host.invalid", "http://", "http://[", "http://h.invalid:x"])
def test_an_address_must_be_whole(caller, url):
    with pytest.raises(SteelyardError, match="needs a whole address in `base_url`"):
        caller.model(base_url=url)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"provider": "antropic"}, "Did you mean 'anthropic'"),
        ({"provider": "OpenAI"}, "Did you mean 'openai'"),
        ({"provider": "ollama"}, "write `provider: openai`, and give its `base_url`"),
        ({"provider": "llama.cpp"}, "write `provider: openai`, and give its `base_url`"),
        ({"provider": "openai:gpt-4o"}, "`model: gpt-4o` apart"),
        ({"api_key_env": "sk-pasted"}, "not the key"),
        ({"params": {"stream": True}}, "remove it from `params`"),
        ({"concurrency": 0}, "greater than or equal to 1"),
        ({"price": {"input": 1}}, "price.output"),
    ],
)
def test_a_mistaken_option_says_what_to_write(options, words):
    with pytest.raises(ValidationError) as caught:
        ModelOptions(model="m", **options)
    assert words in str(caught.value)


def test_a_model_that_is_missing_or_cannot_chat_is_named(caller):
    models = caller.models({"provider": "local", "model": "m"})
    with pytest.raises(SteelyardError, match="Did you mean 'main'"):
        models.get("mian")
    with pytest.raises(SteelyardError, match="cannot chat"):
        models.get("main")
