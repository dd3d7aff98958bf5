import asyncio
import random
import threading
from collections import Counter

import pytest

import steelyard
from steelyard import SteelyardError
from support.llm import Drop, LlmServer, Stall, Status, verdict
from support.suites import counts, numbered, suite_in


def test_a_slow_case_holds_up_no_other_and_judging_overlaps_it(tmp_path):
    judged, others_done = [], asyncio.Event()

    async def answer(case):
        if case.id == "c0":
            await others_done.wait()
        return "a"

    async def check(case, output):
        judged.append(case.id)
        if len(judged) == 19:
            others_done.set()
        return True

    suite = suite_in(tmp_path, cases=numbered(20), system={"python": answer, "timeout": 30}, checks=[check])
    assert counts(steelyard.run(suite, concurrency=2), "check") == (20, 0, 0)
    assert judged[-1] == "c0"


@pytest.mark.parametrize(("system", "options", "most"), [({}, {"concurrency": 4}, 4), ({"concurrency": 2}, {}, 2)])
def test_calls_in_flight_reach_the_limit_and_never_pass_it(tmp_path, system, options, most):
    flying = Counter()

    async def call(*_):
        flying["now"] += 1
        flying["most"] = max(flying["most"], flying["now"])
        await asyncio.sleep(0.005)
        flying["now"] -= 1
        return True if len(_) == 2 else "a"

    checks = [{"python": {"name": name, "call": call}} for name in "ab"] if options else ["not_empty"]
    steelyard.run(suite_in(tmp_path, cases=numbered(12), system={"python": call, **system}, checks=checks), **options)
    assert flying["most"] == most


def test_with_a_fifth_of_the_replies_faulty_the_figures_are_those_of_a_clean_run(tmp_path):
    def clean(body):
        return verdict("q1" not in body.text) if body["model"] == "judge" else f"about {body.text}"

    chance, lock = random.Random(1), threading.Lock()

    def faulty(body):
        with lock:
            fault = chance.choice([Status(429), Status(500), Drop(), Stall()]) if chance.random() < 0.2 else None
        return fault or clean(body)

    results = []
    for respond in (clean, faulty):
        with LlmServer(respond) as server:
            models = {name: server.options(model=name, retries=10, timeout=1) for name in ("main", "judge")}
            suite = suite_in(tmp_path, cases=numbered(60), models=models, system={"prompt": {}}, checks=["answers"])
            results.append(steelyard.run(suite, concurrency=32))
    assert counts(results[1], "answers") == (49, 11, 0)
    assert results[0].hash == results[1].hash
    assert results[1].usage["system"].retries + results[1].usage["judge"].retries > 10


def test_a_cost_cap_stops_cleanly_and_the_run_can_be_resumed(tmp_path):
    asked = []

    def answer(case):
        asked.append(case.id)
        return {"output": "a", "cost": 1}

    suite = suite_in(tmp_path, cases=numbered(10), system=answer)
    stopped = steelyard.run(suite, max_cost=3, concurrency=1)
    assert (stopped.decision, stopped.samples) == ("invalid", 3)
    assert "--max-cost" in stopped.summary
    with pytest.raises(SteelyardError, match="invalid"):
        steelyard.accept(stopped, by="tester", reason="no")
    assert steelyard.run(suite, resume=True).decision == "no_baseline"
    assert len(asked) == 10


def test_a_cost_cap_refuses_a_price_that_it_does_not_know(tmp_path):
    with LlmServer() as server:
        suite = suite_in(tmp_path, models={"main": server.options()}, system={"prompt": {}})
        with pytest.raises(SteelyardError, match="price of model 'main' is unknown"):
            steelyard.run(suite, max_cost=1)
    assert server.requests == []
    silent = steelyard.run(suite_in(tmp_path, system=lambda case: "a"), max_cost=1, concurrency=1)
    assert (silent.decision, silent.samples) == ("invalid", 1)


@pytest.mark.parametrize(("broken", "calls", "decision"), [(0, 24, "pass"), (1, 93, "regression")])
def test_early_stop_samples_as_auto_does_and_gives_critical_cases_all_their_repeats(tmp_path, broken, calls, decision):
    asked, failing = [], set()

    def answer(case):
        asked.append(case.id)
        return "" if case.id in failing else "a"

    cases = [*numbered(19), {"id": "vital", "input": "v", "critical": True}]
    suite = suite_in(tmp_path, cases=cases, system=answer, repeats=5)
    steelyard.accept(steelyard.run(suite), by="tester", reason="first")
    asked.clear()
    failing.update(f"c{number}" for number in range(broken))
    result = steelyard.run(suite, early_stop=True)
    assert (result.decision, result.scope.stopped_early) == (decision, True)
    assert (len(asked), asked.count("vital")) == (calls, 5)
