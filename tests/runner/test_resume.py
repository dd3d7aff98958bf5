import asyncio
import os
import random
import signal
import threading
import time
from contextlib import suppress

import pytest

import steelyard
from steelyard import SteelyardError
from support.llm import LlmServer, Status, error, verdict
from support.processes import eventually
from support.suites import counts, numbered, suite_in
from support.warm import Forked

CASES, IN_FLIGHT = 200, 4


@pytest.fixture
def server(project):
    def respond(body):
        time.sleep(0.005)
        return Status(200, "" if body["input"].endswith("7") else "a")

    with LlmServer(respond) as server:
        project.jsonl("cases.jsonl", numbered(CASES))
        project.suite(system={"http": {"url": server.url}}, checks=["not_empty"], repeats=2, concurrency=IN_FLIGHT)
        yield server


def interrupt(project, server, after_calls, sent, *arguments):
    process = Forked(["run", *arguments], project.folder, os.environ)
    gate, working, target = threading.Event(), server.respond, len(server.requests) + after_calls
    # Replies stop a little later, so that however slow this thread is, the run cannot finish first.
    server.respond = lambda body: (len(server.requests) <= target + IN_FLIGHT or gate.wait(60)) and working(body)
    eventually(lambda: len(server.requests) >= target or process.poll() is not None)
    process.send_signal(sent)
    message = process.communicate()[1]
    gate.set()
    server.respond = working
    return process.returncode, message


@pytest.mark.slow
def test_twenty_kills_lose_no_finished_result(project, server):
    unbroken = steelyard.run(project.folder)
    server.requests.clear()
    chance = random.Random(7)
    for kill in range(20):
        code, message = interrupt(project, server, chance.randint(1, 12), signal.SIGKILL, *["--resume"] * bool(kill))
        assert code == -signal.SIGKILL, message
    resumed = steelyard.run(project.folder, resume=True)
    assert (resumed.hash, resumed.checks) == (unbroken.hash, unbroken.checks)
    assert len(server.requests) <= 2 * CASES + 20 * IN_FLIGHT


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_says_how_to_carry_on_and_keeps_its_options(project, server, sent):
    code, message = interrupt(project, server, 20, sent, "--repeats", "1")
    assert (code, "--resume" in message, "Traceback" in message) == (130, True, False), message
    with pytest.raises(SteelyardError, match="another `repeats`"):
        steelyard.run(project.folder, resume=True, repeats=2)
    assert counts(steelyard.run(project.folder, resume=True), "not_empty") == (180, 20, 0)
    assert len(server.requests) <= CASES + IN_FLIGHT
    with pytest.raises(SteelyardError, match="no unfinished run"):
        steelyard.run(project.folder, resume=True)


def test_a_spent_quota_keeps_finished_calls_and_only_the_same_suite_can_resume(tmp_path):
    asked = []

    def answer(case):
        asked.append(case.id)
        return "a"

    def spent_after_two(body):
        return verdict(True) if len(server.requests) <= 2 else error(429, "Spent.", code="insufficient_quota")

    with LlmServer(spent_after_two) as server:
        keys = {"cases": numbered(5), "system": answer, "models": {"judge": server.options()}, "checks": ["answers"]}
        with pytest.raises(SteelyardError, match="quota"):
            steelyard.run(suite_in(tmp_path, **keys), concurrency=1, cache=False)
        server.respond = verdict(True)
        for edit, part in (({"checks": ["tone_ok"]}, "judges"), ({"cases": numbered(5, note="x")}, "dataset")):
            with pytest.raises(SteelyardError, match=f"changed since: {part}"):
                steelyard.run(suite_in(tmp_path, **keys | edit), resume=True)
        assert counts(steelyard.run(suite_in(tmp_path, **keys), resume=True), "answers") == (5, 0, 0)
    assert (len(asked), len(server.requests)) == (5, 6)


def test_retry_errors_redoes_only_the_errors(tmp_path):
    asked, checked, flaky = [], [], {"c0", "c1"}

    def answer(case):
        asked.append(case.id)
        return None if case.id == "c0" and flaky else "a"

    def check(case, output):
        checked.append(case.id)
        return None if case.id in flaky else case.id != "c2"

    suite = suite_in(tmp_path, cases=numbered(4), system=answer, checks=[check])
    first = steelyard.run(suite)
    for seen in (asked, checked, flaky):
        seen.clear()
    second = steelyard.run(suite, retry_errors=True)
    assert (counts(first, "check"), counts(second, "check")) == ((1, 1, 2), (3, 1, 0))
    assert (asked, sorted(checked)) == (["c0"], ["c0", "c1"])
    assert steelyard.load_result(first.run_id, suite=suite).checks == first.checks


def test_a_cancelled_run_stops_even_if_the_system_swallows_the_cancellation(tmp_path):
    asked = []

    async def answer(case):
        asked.append(case.id)
        if case.id == "c1":
            runs[0].cancel()
            with suppress(asyncio.CancelledError):
                await asyncio.sleep(30)
        return "a"

    async def run_until_cancelled():
        runs.append(asyncio.create_task(steelyard.arun(suite, concurrency=1)))
        with pytest.raises(asyncio.CancelledError):
            await runs[0]

    runs, suite = [], suite_in(tmp_path, cases=numbered(10), system=answer, checks=["not_empty"])
    asyncio.run(run_until_cancelled())
    assert asked == ["c0", "c1"]


def test_a_run_on_recorded_outputs_is_not_carried_on_under_another_mapping(project):
    outputs = project.jsonl("outputs.jsonl", [{"id": "c0", "draft": "", "final": "a"}])
    project.suite(cases=numbered(1), checks=["not_empty"], outputs={"columns": {"output": "final"}})
    steelyard.run(project.folder, outputs=outputs)
    assert counts(steelyard.run(project.folder, retry_errors=True), "not_empty") == (1, 0, 0)
    project.suite(cases=numbered(1), checks=["not_empty"], outputs={"columns": {"output": "draft"}})
    with pytest.raises(SteelyardError, match="changed since: the suite's `outputs`"):
        steelyard.run(project.folder, retry_errors=True)
