"""Judges' prompts open with what they share, so that providers can cache it."""

import pytest
from anthropic.types.message_create_params import MessageCreateParamsNonStreaming

import steelyard
from steelyard import Case, Suite
from support.llm import LlmServer, verdict
from support.sdk_types import fits

LONG = "The reply keeps to this rule. " * 100


def requests_for(folder, provider, check):
    cases = [Case(id=f"c{n}", input=f"question {n}", expected="yes", context=["a fact"]) for n in range(3)]
    with LlmServer(verdict(True)) as server:
        keys = {"checks": [check], "models": {"judge": server.options(provider)}, "repeats": 1, "concurrency": 1}
        steelyard.run(Suite(name="bot", folder=folder, system=lambda case: "Hello.", cases=cases, **keys), cache=False)
    return server.requests


def blocks(body):
    contents = [body["system"], *(message["content"] for message in body["messages"])]
    return [block for each in contents for block in (each if isinstance(each, list) else [{"text": each}])]


@pytest.mark.parametrize("check", [{"judge": LONG}, {"tone_ok": LONG}, {"format_ok": LONG}, "grounded", "correct"])
def test_only_the_material_and_a_last_question_follow_the_shared_opening(tmp_path, check):
    first, second, _ = (body.text for body in requests_for(tmp_path, "openai", check))
    assert first.partition("<input-")[0] == second.partition("<input-")[0]
    assert len(first.rpartition(">")[2].strip().splitlines()) == 1


def test_anthropic_is_asked_to_cache_a_long_opening_once_it_comes_again(tmp_path):
    first, second, third = requests_for(tmp_path, "anthropic", {"judge": LONG})
    marked = [[block["text"] for block in blocks(body) if "cache_control" in block] for body in (first, second, third)]
    assert marked[0] == []
    assert marked[1] == marked[2]
    assert LONG.strip() in marked[1][0]
    assert fits(second, MessageCreateParamsNonStreaming)
    unmarked = requests_for(tmp_path, "openai", {"judge": LONG})[1]
    assert "".join(block["text"] for block in blocks(second)) == "".join(m["content"] for m in unmarked["messages"])


def test_a_short_opening_is_not_marked(tmp_path):
    assert "cache_control" not in str(requests_for(tmp_path, "anthropic", {"judge": "It is polite."}))
