"""Retries, rate limits, and the faults that stop a run."""

import asyncio
import random
import socket
import threading
import time
from email.utils import formatdate

import pytest

from steelyard.core.errors import SampleError, SteelyardError
from steelyard.providers.limits import Limiter, RateLimitError, Retrier, retry_after
from support.llm import Drop, Stall, Status, error, in_turn, question


@pytest.mark.parametrize("fault", [Status(500), Status(529), Status(408), Drop()], ids=str)
def test_a_passing_fault_is_retried(caller, provider, fault):
    assert caller.complete(in_turn(fault, "ok"), provider=provider).text == "ok"
    assert [call.retries for call in caller.calls] == [1]


def test_a_body_that_breaks_off_is_retried(caller):
    cut = Status(200, '{"choi', {"content-length": 99, "connection": "close"})
    assert caller.complete(in_turn(cut, "ok")).text == "ok"


def test_retries_are_bounded_and_the_sdk_adds_none(caller, server, provider):
    assert "HTTP 503: scripted fault (2 attempts)" in str(caller.fails(Status(503), provider=provider, retries=1))
    assert len(server.requests) == 2


def test_a_stall_ends_at_the_timeout(caller, provider):
    assert "no answer within 0.1 s" in str(caller.fails(Stall(), provider=provider, timeout=0.1, retries=0))


def test_a_callers_timeout_replaces_the_models(caller, server):
    server.respond = Stall()
    with pytest.raises(SampleError, match=r"within 0\.1 s"):
        caller.using(server.options(retries=0), lambda model: model.complete(question(), timeout=0.1))


def test_a_fifth_of_replies_going_wrong_loses_no_call(caller):
    chance, faults = random.Random(1), [Status(429), Status(500), Drop(), Stall()]

    def respond(body):
        return chance.choice(faults) if chance.random() < 0.2 else body.text

    assert caller.many(80, respond, retries=12, timeout=1, concurrency=16) == [str(n) for n in range(80)]
    assert sum(call.retries for call in caller.calls) > 5


@pytest.mark.parametrize(
    ("response", "words"),
    [
        (error(429, "You exceeded your current quota.", code="insufficient_quota"), "quota is spent"),
        (error(400, "Your credit balance is too low to access the API."), "quota is spent"),
        (error(402, "Insufficient credits"), "quota is spent"),
        (error(401, "Wrong key"), "access was refused"),
        (Status(403, "Forbidden"), "access was refused"),
        (Status(400, [{"error": {"message": "API key not valid."}}]), "access was refused"),
        (error(404, "model: stub", type="not_found_error"), "'stub' was not found"),
        (error(400, "The model `stub` does not exist"), "'stub' was not found"),
        (error(403, "Project has no access", code="model_not_found"), "'stub' was not found"),
    ],
)
def test_a_lasting_fault_stops_every_call_after_one_request(caller, server, provider, response, words):
    results = caller.many(3, response, provider=provider, concurrency=1)
    assert [(type(result), words in str(result)) for result in results] == [(SteelyardError, True)] * 3
    assert len(server.requests) == 1


def test_a_quota_for_the_minute_is_only_a_rate_limit(caller):
    busy = error(429, "You exceeded your current quota. Please retry in 1s.", type="RESOURCE_EXHAUSTED")
    assert caller.complete(in_turn(busy, "ok"), retries=0).text == "ok"


def test_an_endpoint_that_is_down_is_waited_for_only_once(caller):
    async def work(model):
        messages = []
        for _ in range(3):
            with pytest.raises(SampleError, match=r"cannot connect to http://127\.0\.0\.1") as caught:
                await model.complete(question())
            messages.append(str(caught.value))
        return messages

    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # ours, and not listening
        url = f"http://127.0.0.1:{closed.getsockname()[1]}/v1"
        messages = caller.using({"model": "stub", "base_url": url, "retries": 1}, work)
    assert ["attempts" in message for message in messages] == [True, False, False]


def test_rate_limits_use_up_no_retries(caller, provider):
    assert caller.complete(in_turn(*[Status(429)] * 3, "ok"), provider=provider, retries=0).text == "ok"
    assert caller.calls[0].retries == 3


def test_an_endpoint_with_little_room_gets_every_call_in_the_end(caller, server):
    room = threading.Semaphore(4)

    def respond(body):
        if not room.acquire(blocking=False):
            return Status(429)
        time.sleep(0.02)
        room.release()
        return "ok"

    assert caller.many(40, respond, retries=0) == ["ok"] * 40
    assert len(server.requests) > 40


@pytest.mark.parametrize(("status", "waiting"), [(429, 3), (503, 1)])
def test_retry_after_is_waited_for_and_a_rate_limit_holds_back_the_others_too(caller, status, waiting):
    times, replies = [], in_turn(Status(status, headers={"Retry-After": "0.4"}), "ok")

    def respond(body):
        times.append(time.monotonic())
        return replies(body)

    assert caller.many(waiting, respond, concurrency=1) == ["ok"] * waiting
    assert times[1] - times[0] >= 0.4


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"retry-after": "7"}, 7),
        ({"retry-after": "7", "retry-after-ms": "250"}, 0.25),
        ({"retry-after": "7", "retry-after-ms": "soon"}, 7),
        ({"retry-after": "86400"}, 120),
        ({"retry-after": "inf"}, 120),
        ({"retry-after": "Wed, 21 Oct 2015 07:28:00 GMT"}, 0),
        *(({"retry-after": text}, 0) for text in ("-5", "nan", "soon", "")),
        ({}, 0),
    ],
)
def test_retry_after_is_read_up_to_two_minutes(headers, seconds):
    assert retry_after(headers) == seconds


def test_retry_after_may_be_a_date():
    assert retry_after({"retry-after": formatdate(time.time() + 60, usegmt=True)}) == pytest.approx(60, abs=5)


def test_time_in_the_queue_is_no_part_of_timeout_or_latency(caller, server):
    def respond(body):
        time.sleep(0.1)
        return "ok"

    assert caller.many(24, respond, concurrency=2, timeout=1, retries=0) == ["ok"] * 24
    assert server.most_at_once == 2
    assert caller.calls[-1].latency < 1


def test_no_pool_holds_calls_back(caller, provider):
    together = threading.Barrier(120, timeout=30)

    def respond(body):
        together.wait()
        return "ok"

    assert caller.many(120, respond, provider=provider, retries=0) == ["ok"] * 120


def test_requests_a_minute_are_spread_evenly_and_in_order():
    limiter, starts = Limiter(requests_per_minute=1200), {}

    async def work(number):
        async with limiter.slot():
            starts[number] = time.monotonic()

    async def run():
        await asyncio.gather(*map(work, range(5)))

    began = time.monotonic()
    asyncio.run(run())
    assert list(starts) == [0, 1, 2, 3, 4]
    assert all(start - began >= 0.05 * number for number, start in starts.items())


def test_calls_slow_down_together_once_and_then_recover():
    limiter, in_flight, crowds = Limiter(12), set(), []

    async def work(number):
        async with limiter.slot():
            in_flight.add(number)
            crowds.append(len(in_flight))
            for _ in range(50):  # turns of the loop, which no load on the machine can change
                await asyncio.sleep(0)
            in_flight.remove(number)
            if number < 12:
                raise RateLimitError("busy")

    async def run():
        await asyncio.gather(*map(work, range(120)), return_exceptions=True)

    asyncio.run(run())
    assert [max(crowds[:12]), max(crowds[12:20]), max(crowds[20:])] == [12, 8, 12]


def test_a_cancelled_call_gives_its_place_back():
    async def run():
        limiter = Limiter(1)

        async def hold():
            async with limiter.slot():
                await asyncio.Event().wait()

        tasks = [asyncio.create_task(hold()) for _ in range(3)]
        await asyncio.sleep(0)
        for task in tasks:
            task.cancel()
        async with asyncio.timeout(10), limiter.slot():
            return [task.cancelled() for task in tasks]

    assert asyncio.run(run()) == [True] * 3


def test_waiting_for_an_endpoint_that_lets_nothing_through_is_bounded():
    retrier, attempts = Retrier(Limiter(patience=0.1), retries=5, timeout=10), []

    async def refused():
        attempts.append(1)
        raise RateLimitError("busy")

    async def run():
        for _ in range(2):
            attempts.clear()
            with pytest.raises(SampleError, match="no call has got through"):
                await retrier.call(refused)

    asyncio.run(run())
    assert len(attempts) == 1


@pytest.mark.parametrize(
    "fault",
    [
        Status(402, {"error": {"code": 402, "metadata": {"limit_source": "openrouter_in_flight_budget"}}}),
        Status(200, {"choices": [{"finish_reason": "error", "error": {"code": 502, "message": "gone"}}]}),
        Status(400, headers={"x-should-retry": "true"}),
    ],
    ids=["credit held by other calls", "a fault inside the choice", "the header asks for it"],
)
def test_a_fault_that_the_provider_calls_passing_is_retried(caller, fault):
    assert caller.complete(in_turn(fault, "ok")).text == "ok"


def test_a_fault_that_the_provider_calls_lasting_is_not_retried(caller, server):
    assert "HTTP 500" in str(caller.fails(Status(500, headers={"x-should-retry": "false"})))
    assert len(server.requests) == 1


def test_a_part_that_is_not_understood_is_not_left_out_of_the_answer(caller):
    reply = {"stop_reason": "end_turn", "content": [{"type": "text", "text": "Hi"}, {"type": "hologram"}]}
    assert "`hologram`" in str(caller.fails(Status(200, reply), provider="anthropic"))


def test_geminis_filter_counts_as_a_block(caller):
    reply = {"choices": [{"finish_reason": "content_filter: PROHIBITED_CONTENT"}]}
    assert "Blocked by the provider" in caller.complete(Status(200, reply), blocked="refusal").text
