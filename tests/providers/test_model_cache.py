import dataclasses
import json
import subprocess
import sys

import pytest

from steelyard.core.errors import SampleError
from support.llm import Answer, Status, in_turn, question


def ask(caller, request=None, read=str, case_id="a", repeat=0, **options):
    options = caller.server.options(**options)
    return caller.using(options, lambda model: model.ask(request or question(), read), case_id, repeat)


def only_good(text):
    if text != "good":
        raise SampleError("unreadable", text)
    return text


def test_a_replay_makes_no_call_and_keeps_the_original_figures(caller, server):
    server.respond = in_turn(Status(400, "temperature is not supported"), "first", "second")
    arguments = {"request": question(temperature=0), "price": {"input": 1, "output": 1}}
    assert ask(caller, **arguments) == "first"
    [original] = caller.calls
    assert ask(caller, **arguments) == "first"
    assert caller.calls == [dataclasses.replace(original, replayed=True)]
    assert original.notes
    assert set(caller.this_run_only) == {False}


@pytest.mark.parametrize(
    "change",
    [
        {"repeat": 1},
        {"case_id": "b"},
        {"model": "other"},
        {"provider": "anthropic"},
        {"params": {"seed": 1}},
        {"headers": {"X-Route": "canary"}},
        {"request": question("Goodbye?")},
        {"request": question(temperature=0)},
        {"request": question(schema={"type": "object"})},
    ],
)
def test_all_that_could_change_a_reply_is_a_new_entry(caller, server, change):
    server.respond = in_turn("first", "second")
    assert [ask(caller), ask(caller, **change), ask(caller)] == ["first", "second", "first"]


@pytest.mark.parametrize("ending", ["/other", "?api-version=2"])
def test_another_endpoint_is_a_new_entry(caller, server, ending):
    server.respond = in_turn("first", "second")
    assert [ask(caller), ask(caller, base_url=server.url + ending)] == ["first", "second"]


def test_a_routing_header_from_a_variable_is_part_of_an_entry(caller, server):
    server.respond, replies = in_turn("first", "second"), []
    for route, project in (("large", "one"), ("large", "two"), ("tiny", "two")):
        caller.env = {"OPENAI_CUSTOM_HEADERS": f"X-Route: {route}", "OPENAI_PROJECT_ID": project}
        replies.append(ask(caller))
    assert replies == ["first", "first", "second"]


def test_keys_and_limits_are_no_part_of_an_entry(caller, server):
    caller.env = {"MY_KEY": "key-one"}
    options = {"api_key_env": "MY_KEY", "headers": {"X-Api-Key": "key-two"}, "base_url": f"{server.url}?key=key-three"}
    ask(caller, **options)
    assert "key-" not in json.dumps([caller.entries, caller.model(**options).cache_identity()])
    ask(caller, timeout=5, retries=0, concurrency=2)
    assert len(server.requests) == 1


@pytest.mark.parametrize("failure", ["unreadable", Answer("good", finish="length"), Status(400)], ids=str)
def test_errors_are_never_kept(caller, server, failure):
    server.respond = in_turn(failure, "good")
    with pytest.raises(SampleError):
        ask(caller, read=only_good)
    assert caller.entries == {}
    assert ask(caller, read=only_good) == "good"


def test_a_kept_reply_that_no_longer_reads_is_asked_again(caller, server):
    server.respond = in_turn("loose", "good")
    assert [ask(caller), ask(caller, read=only_good)] == ["loose", "good"]
    assert [call.replayed for call in caller.calls] == [False]


REPLAY = """
import asyncio, json, pathlib, sys, types
from steelyard.config.models import ModelOptions
from steelyard.core.protocols import Request
from steelyard.providers.model import Models
options, entries = json.load(sys.stdin)
cache = types.SimpleNamespace(get=entries.get, of=lambda source: cache)
models = Models({"main": ModelOptions(**options)}, env={}, folder=pathlib.Path(), cache=cache)
print(asyncio.run(models.get("main").ask(Request(messages=[{"role": "user", "content": "Hello?"}]), str)))
asyncio.run(models.aclose())
print({"openai", "anthropic", "aiohttp", "httpx2", "genai_prices"} & {*sys.modules})
"""


def test_a_replay_needs_no_key_and_imports_no_sdk(caller, server):
    caller.env = {"MY_KEY": "secret"}
    ask(caller, case_id="", api_key_env="MY_KEY")
    given = json.dumps([server.options(api_key_env="MY_KEY"), {key: caller.get(key) for key in caller.entries}])
    assert subprocess.check_output([sys.executable, "-c", REPLAY], input=given, text=True).split() == ["ok", "set()"]
