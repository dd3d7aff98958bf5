import asyncio
import json
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from unittest.mock import ANY, MagicMock

import pytest
from genai_prices import Usage, calc_price

import steelyard
from steelyard import record_call
from steelyard.core.calls import Bill, Call, current_ledger, keeping_ledger
from support.llm import Answer, LlmServer, Status
from support.suites import suite_in

CACHED = Answer("Hi", input_tokens=1000, cached_tokens=800, output_tokens=100)
CHAT = {"model": "gpt-4o", "messages": [{"role": "user", "content": "Hi"}]}
CHUNK = {"id": "1", "object": "chat.completion.chunk", "model": "gpt-4o", "choices": []}
OPENAI_CHUNKS = [CHUNK, CHUNK | {"usage": CACHED.openai("gpt-4o")["usage"]}]
ANTHROPIC_EVENTS = [
    {"type": "message_start", "message": Answer(None, None, None, 1000, 1, 800).anthropic("claude-sonnet-4-5")},
    {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 100}},
    {"type": "message_stop"},
]


def the_call(model="gpt-4o"):
    price = calc_price(Usage(input_tokens=1000, cache_read_tokens=800, output_tokens=100), model).total_price
    cost = pytest.approx(float(price))
    return [Call(model, 1100, cost, bill=Bill(1000, 100, 800, ANY, cost))]


def recorded(response):
    with keeping_ledger() as ledger:
        assert record_call(response) is response
    return ledger.calls


def events(items):
    text = "".join(f"event: {item.get('type', 'message')}\ndata: {json.dumps(item)}\n\n" for item in items)
    return Status(200, text, {"Content-Type": "text/event-stream"})


def test_it_reads_each_sdks_response_and_its_dict():
    from anthropic.types import Message
    from openai.types.chat import ChatCompletion
    from openai.types.responses import Response

    usage = {"input_tokens": 1000, "input_tokens_details": {"cached_tokens": 800}, "output_tokens": 100}
    for kind, body in [
        (ChatCompletion, CACHED.openai("gpt-4o")),
        (Response, {"model": "gpt-4o", "usage": usage}),
        (Message, CACHED.anthropic("claude-sonnet-4-5")),
    ]:
        assert recorded(body) == recorded(kind.construct(**body)) == the_call(body["model"])


def test_it_reads_openais_raw_responses_and_streams():
    from openai import AsyncOpenAI, OpenAI

    with LlmServer(lambda body: events(OPENAI_CHUNKS) if body.get("stream") else CACHED) as server:
        address = {"base_url": server.options()["base_url"], "api_key": "none"}
        create = OpenAI(**address).chat.completions
        raw = create.with_raw_response.create(**CHAT)
        assert recorded(raw) == recorded(raw.http_response) == the_call()
        assert raw.parse().choices[0].message.content == "Hi"
        with keeping_ledger() as ledger, record_call(create.create(**CHAT, stream=True)) as stream:
            assert len(list(stream)) == 2
        assert ledger.calls == the_call()

        async def read():
            async with AsyncOpenAI(**address) as client:
                return [c async for c in record_call(await client.chat.completions.create(**CHAT, stream=True))]

        with keeping_ledger() as ledger:
            assert len(asyncio.run(read())) == 2
        assert ledger.calls == the_call()


def test_it_reads_anthropics_streams():
    from anthropic import Anthropic

    with LlmServer(events(ANTHROPIC_EVENTS)) as server, keeping_ledger() as ledger:
        messages = Anthropic(base_url=server.options()["base_url"], api_key="none").messages
        list(record_call(messages.create(**CHAT, max_tokens=9, stream=True)))
        with messages.stream(**CHAT, max_tokens=9) as stream:
            list(record_call(stream).text_stream)
    assert ledger.calls == the_call("claude-sonnet-4-5") * 2


@pytest.mark.parametrize(("chunks", "model"), [(OPENAI_CHUNKS, "gpt-4o"), (ANTHROPIC_EVENTS, "claude-sonnet-4-5")])
def test_the_chunks_of_a_stream_are_one_call(chunks, model):
    assert recorded(chunks) == the_call(model)
    with keeping_ledger() as ledger:
        assert list(record_call(chunk for chunk in chunks)) == chunks
    assert ledger.calls == the_call(model)


def test_of_langgraphs_state_only_this_turns_replies_count():
    usage = {"input_tokens": 1000, "output_tokens": 100, "input_token_details": {"cache_read": 800}}
    reply = SimpleNamespace(type="ai", response_metadata={"model_name": "gpt-4o"}, usage_metadata=usage)
    user, tool = SimpleNamespace(type="human"), SimpleNamespace(type="tool")
    assert recorded(reply) == recorded({"raw": reply, "parsed": 1}) == the_call()
    assert recorded({"messages": [user, reply, user, reply, tool, reply]}) == the_call() * 2


def test_langchains_chunks_are_one_call_though_their_ids_differ():
    usage = {"input_tokens": 1000, "output_tokens": 100, "input_token_details": {"cache_read": 800}}
    chunks = [
        {"type": "AIMessageChunk", "id": "a", "response_metadata": {"model_name": "gpt-4o"}},
        {"type": "AIMessageChunk", "id": "b", "response_metadata": {}, "usage_metadata": usage},
        {"type": "AIMessageChunk", "id": "c", "response_metadata": {}, "chunk_position": "last"},
    ]
    assert recorded(chunks * 2) == the_call() * 2


def test_it_reads_a_mocked_response():
    assert recorded(MagicMock(**CACHED.openai("gpt-4o"))) == the_call()


class Hostile:
    def __getattr__(self, name):
        raise RuntimeError(name)


@pytest.mark.parametrize(
    "response",
    [None, "text", [], {"model": 3, "usage": {"prompt_tokens": "many"}}, pytest.param(Hostile(), id="hostile")],
)
def test_what_it_cannot_read_is_unknown_and_noted(response):
    [call] = recorded(response)
    assert (call.model, call.tokens) == (None, None)
    assert f"a {type(response).__name__} in which it found no model" in call.notes[0]


def run(project, system, count=4):
    cases = [{"id": str(n), "input": str(n)} for n in range(1, count + 1)]
    return steelyard.run(suite_in(project.folder, cases=cases, system=system, repeats=1, concurrency=count))


def unread(result):
    return [warning.message for warning in result.warnings if warning.code == "call_unread"]


def test_the_run_warns_of_a_stream_without_counts(project):
    def answer(case):
        for chunk in (CHUNK, CHUNK):
            record_call(chunk)
        return "ok"

    [message] = unread(run(project, answer))
    assert "include_usage" in message


def test_calls_from_a_shared_pool_count_for_the_sample_that_made_them(project):
    together, counted = threading.Barrier(4, timeout=30), {}

    def answer(case):
        together.wait()
        reply = {"model": "m", "usage": {"prompt_tokens": int(case.input), "completion_tokens": 0}}
        list(pool.map(record_call, [reply] * 3))
        together.wait()
        counted[case.id] = [call.tokens for call in current_ledger().calls]
        return "ok"

    with ThreadPoolExecutor(2) as pool:
        assert not unread(run(project, answer))
    assert counted == {str(n): [n] * 3 for n in (1, 2, 3, 4)}


@pytest.mark.parametrize("count", [1, 2])
def test_a_plain_threads_call_counts_only_when_it_can_be_of_one_sample(project, count):
    together = threading.Barrier(count, timeout=30)

    def answer(case):
        together.wait()
        thread = threading.Thread(target=record_call, args=[CACHED.openai("gpt-4o")])
        thread.start()
        thread.join()
        together.wait()
        return "ok"

    assert ["cannot tie to one sample" in text for text in unread(run(project, answer, count))] == [True] * (count - 1)


def test_it_loads_nothing_outside_a_run():
    script = (
        "import sys; from steelyard import record_call; record_call({'model': 'gpt-4o'});"
        "print({'openai', 'anthropic', 'genai_prices'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
