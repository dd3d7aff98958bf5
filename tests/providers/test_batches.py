"""Runs whose calls go in batches, on a server that holds every request and reply to the SDKs' types."""

import os
import signal
import sqlite3
from collections import Counter
from contextlib import closing
from itertools import count

import pytest

import steelyard
from steelyard import Case, Suite
from steelyard.providers.batch_apis import BATCH_APIS
from support.batches import BatchServer
from support.llm import Answer, Drop, Status, error, verdict
from support.project import Project
from support.warm import Forked

PRICE = {"input": 1000, "output": 1000}
CALL = 0.03
"""What a live call costs."""
JUDGE = {"judge": {"name": "polite", "criterion": "The reply is polite."}}


def is_judged(body):
    return "<output-" in body.text


def usual(body):
    if is_judged(body):
        return verdict("GRR" not in body.text)
    return "GRR" if body.text == "q0" else f"Hello, {body.text}."


@pytest.fixture
def server():
    with BatchServer(usual) as server:
        yield server


def keys_of(server, provider="openai", model=None, **keys):
    models = {"main": server.options(provider, price=PRICE, **model or {})}
    return {"system": {"prompt": {}}, "checks": ["not_empty", JUDGE], "models": models, "repeats": 1} | keys


def suite_of(folder, server, provider="openai", cases=5, **keys):
    cases = [Case(id=f"c{n}", input=f"q{n}") for n in range(cases)]
    return Suite(name="bot", folder=folder, cases=cases, **keys_of(server, provider, **keys))


def write_suite(project, server, provider):
    project.jsonl("cases.jsonl", [{"id": f"c{n}", "input": f"q{n}"} for n in range(3)])
    project.suite(**keys_of(server, provider))


def results(result):
    return {
        each.case.id: [(one.output.output, one.output.cost, one.verdicts) for one in each.attempts]
        for each in result.transcripts()
    }


def spent(result):
    return sum(usage.spent or 0 for usage in result.usage.values())


def test_results_equal_a_live_runs_at_half_the_cost(tmp_path, server, provider, caplog):
    suite = suite_of(tmp_path, server, provider, repeats=4, concurrency=2)
    live = steelyard.run(suite, cache=False)
    batched = steelyard.run(suite, cache=False, batch=True)
    assert (results(batched), batched.hash) == (results(live), live.hash)
    assert (spent(live), spent(batched)) == pytest.approx((30 * CALL, 15 * CALL))
    assert (server.sizes, server.live, server.is_tidy) == ([20, 10], 30, True)
    assert {one.output.latency for each in batched.transcripts() for one in each.attempts} == {None}
    assert "of model 'main': 0 of 20 are done" in caplog.text


def test_a_batch_changes_neither_the_cache_nor_the_baseline_nor_the_limit_on_cost(tmp_path, server):
    gate = {"max_cost_increase": 0.1}
    first = steelyard.run(suite_of(tmp_path, server, model={"batch": True}, gate=gate))
    steelyard.accept(first, by="reviewer", reason="First")
    live = suite_of(tmp_path, server, gate=gate)
    assert steelyard.run(live, regrade=True).decision == "pass"
    assert (server.sizes, server.live) == ([5, 5], 0)
    assert steelyard.run(live, cache=False).decision == "pass"


def test_only_the_requests_that_failed_or_expired_are_sent_again(tmp_path, server, provider):
    first = {"q1": error(500, "Busy."), "q2": Drop(), "q3": error(429, "Slow down.")}
    server.respond = lambda body: error(400, "Too long.") if body.text == "q4" else first.pop(body.text, usual(body))
    result = steelyard.run(suite_of(tmp_path, server, provider, checks=["not_empty"]), batch=True)
    assert (server.sizes, result.usage["system"].retries, server.is_tidy) == ([5, 3], 3, True)
    errors = {each.case.id: said for each in result.transcripts() if (said := each.attempts[0].output.error)}
    assert list(errors) == ["c4"]
    assert "Too long." in errors["c4"]


def test_a_request_that_always_expires_is_an_error_and_never_a_pass(tmp_path, server, provider):
    server.respond = lambda body: Drop() if is_judged(body) else usual(body)
    result = steelyard.run(suite_of(tmp_path, server, provider, model={"retries": 1}), batch=True)
    assert (server.sizes, result.checks["polite"].errors, result.ok) == ([5, 5, 5], 5, False)


def test_a_refused_temperature_is_left_out_of_the_next_batch(tmp_path, server):
    server.respond = lambda body: error(400, "Unsupported temperature.") if "temperature" in body else usual(body)
    result = steelyard.run(suite_of(tmp_path, server), batch=True)
    assert (server.sizes, result.checks["polite"].passed) == ([5, 5, 5], 4)
    assert any("refused the temperature" in warning.message for warning in result.warnings)


def test_the_responses_protocol_goes_to_its_own_endpoint(tmp_path, server):
    said = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Hi"}]}
    server.respond = Status(200, {"object": "response", "status": "completed", "output": [said]})
    suite = suite_of(tmp_path, server, model={"protocol": "responses"}, checks=["not_empty"])
    assert steelyard.run(suite, batch=True).checks["not_empty"].passed == 5
    assert [job.endpoint for job in server.jobs.values()] == ["/v1/responses"]


@pytest.mark.parametrize(("limit", "value"), [("most_requests", 2), ("most_bytes", 1450)])
def test_batches_are_split_at_the_providers_limits(tmp_path, server, provider, monkeypatch, limit, value):
    monkeypatch.setattr(BATCH_APIS[provider], limit, value)
    steelyard.run(suite_of(tmp_path, server, provider, checks=["not_empty"]), batch=True)
    assert sum(server.sizes) == 5
    assert 1 < max(server.sizes) < 4


def test_the_replies_of_a_batch_may_be_larger_than_any_one_reply(tmp_path, server, provider, monkeypatch):
    monkeypatch.setattr("steelyard.providers.replies.REPLY_BYTES", 1000)
    assert steelyard.run(suite_of(tmp_path, server, provider), batch=True).checks["polite"].passed == 4


def test_a_live_system_is_called_once_while_its_judge_and_verifier_wait(tmp_path, server):
    calls = []

    def system(case):
        calls.append(case.id)
        return "GRR" if case.id == "c0" else "Hello."

    checks = [{"judge": JUDGE["judge"] | {"verify": True}}]
    result = steelyard.run(suite_of(tmp_path, server, system=system, checks=checks, repeats=4), batch=True)
    assert (len(calls), server.sizes, server.live, result.checks["polite"].failed) == (20, [10, 2], 0, 4)
    assert spent(result) == pytest.approx(12 * CALL / 2)


@pytest.mark.parametrize(
    "keys", [{"gate": {"max_latency_increase": 1}}, {"checks": [{"budget": {"max_latency": 60}}, JUDGE]}]
)
def test_a_system_whose_latency_has_a_limit_is_called_live(tmp_path, server, keys):
    steelyard.run(suite_of(tmp_path, server, **keys), batch=True)
    assert (server.live, server.sizes) == (5, [5])


def test_small_later_rounds_go_live(tmp_path, server):
    suite = suite_of(tmp_path, server, checks=[{"contains": "Hello"}], repeats="auto")
    steelyard.accept(steelyard.run(suite, batch=True), by="reviewer", reason="First")
    server.respond = lambda body: "No." if body.text == "q1" else usual(body)
    result = steelyard.run(suite, batch=True, cache=False)
    assert (result.decision, server.sizes, server.live) == ("regression", [20, 5], result.samples - 5)


@pytest.mark.parametrize("cap", [0.001, 0.05, 0.1])
def test_the_cap_on_cost_holds_before_anything_is_sent(tmp_path, server, provider, cap):
    server.respond = lambda body: Answer("Hi", input_tokens=10, output_tokens=20)
    suite = suite_of(tmp_path, server, provider, cases=10, model={"params": {"max_tokens": 20}}, checks=["not_empty"])
    result = steelyard.run(suite, batch=True, max_cost=cap)
    assert (result.decision, server.is_tidy) == ("invalid", True)
    assert cap - 0.05 < len(server.requests) * CALL / 2 <= cap
    assert (steelyard.run(suite, resume=True).samples, len(server.batched), server.live) == (10, 10, 0)


def test_a_batch_whose_creation_got_no_answer_is_found_and_not_sent_twice(tmp_path, server, provider):
    lost = [Drop(), error(500, "Busy.")]
    server.after = lambda method, path: lost.pop() if lost and method == "POST" and "batches" in path else None
    result = steelyard.run(suite_of(tmp_path, server, provider), batch=True)
    assert (server.sizes, result.checks["polite"].passed, server.is_tidy) == ([5, 5], 4, True)


def test_a_spent_quota_stops_the_run_and_is_not_remembered(tmp_path, server, provider):
    server.respond = lambda body: error(402, "Add credit.") if body.text == "q3" else usual(body)
    suite = suite_of(tmp_path, server, provider, checks=["not_empty"])
    with pytest.raises(steelyard.SteelyardError, match="quota is spent"):
        steelyard.run(suite, batch=True)
    server.respond = usual
    assert (steelyard.run(suite, resume=True).checks["not_empty"].passed, server.sizes) == (5, [5, 1])


def test_a_cancelled_batch_stops_the_run_and_what_it_finished_is_kept(tmp_path, server, provider):
    server.respond, server.ending = lambda body: Drop() if body.text == "q3" else usual(body), "cancelled"
    suite = suite_of(tmp_path, server, provider, checks=["not_empty"])
    with pytest.raises(steelyard.SteelyardError, match="was cancelled"):
        steelyard.run(suite, batch=True)
    server.respond, server.ending = usual, "completed"
    assert (steelyard.run(suite, resume=True).checks["not_empty"].passed, server.sizes) == (5, [5, 1])


def test_a_batch_that_is_refused_whole_says_why(tmp_path, server):
    server.ending = "failed"
    with pytest.raises(steelyard.SteelyardError, match="failed: Enqueued token limit reached"):
        steelyard.run(suite_of(tmp_path, server), batch=True)
    assert server.is_tidy


def test_an_endpoint_with_no_batches_is_named_and_can_be_kept_live(tmp_path, server):
    server.after = lambda method, path: error(404, "No such page.")
    with pytest.raises(steelyard.SteelyardError, match=r"takes no batches .* `batch: false`"):
        steelyard.run(suite_of(tmp_path, server), batch=True)
    assert steelyard.run(suite_of(tmp_path, server, model={"batch": False}), batch=True).samples == server.live / 2


def test_a_prompt_that_is_never_the_same_twice_is_not_sent_for_ever(tmp_path, server):
    system = {"prompt": {"template": "{{ input }} {{ range(100000) | random }}"}}
    assert steelyard.run(suite_of(tmp_path, server, system=system, checks=["not_empty"]), batch=True).samples == 5
    assert server.sizes == [5]


def killed_at(step, project, server, number=signal.SIGKILL):
    """Start a run, and send it the signal when the server has taken this step but not yet answered."""
    steps, process = count(1), Forked(["run", "--batch"], project.folder, dict(os.environ))
    server.after = lambda method, path: process.send_signal(number) if next(steps) == step else None
    _, err = process.communicate()
    server.after = lambda method, path: None
    return process.returncode, err


def assert_whole_and_paid_once(document, server):
    assert (document["checks"]["polite"]["passed"], document["checks"]["polite"]["failed"]) == (2, 1)
    assert list(Counter(body.text for body in server.batched).values()) == [1] * 6


@pytest.mark.slow
def test_a_kill_at_each_step_loses_nothing(tmp_path, provider):
    for step in count(1):
        with BatchServer(usual) as server:
            (folder := tmp_path / str(step)).mkdir()
            write_suite(project := Project(folder), server, provider)
            if killed_at(step, project, server)[0] == 0:
                break
            assert_whole_and_paid_once(project.run("--resume").document, server)
            assert (server.live, server.is_tidy) == (0, True), step
            with closing(sqlite3.connect(folder / ".steelyard" / "store.sqlite")) as store:
                assert store.execute("SELECT * FROM batches").fetchall() == []
    assert step > 10


def test_ctrl_c_says_what_goes_on(project, server, provider):
    write_suite(project, server, provider)
    server.ending = "in_progress"
    code, err = killed_at(3, project, server, signal.SIGINT)
    [id] = server.jobs
    assert code == 130
    assert f"Batch {id} (3 requests to model 'main') goes on at the provider" in err
    assert f"batches/{id}/cancel" in err
    server.ending = "completed"
    assert_whole_and_paid_once(project.run("--resume").document, server)
    assert server.is_tidy


def test_a_resumed_run_counts_the_answers_that_it_paid_for_as_its_own(project, server):
    write_suite(project, server, "openai")
    process = Forked(["run", "--batch"], project.folder, dict(os.environ))
    server.after = lambda method, path: process.send_signal(signal.SIGKILL) if len(server.jobs) == 2 else None
    process.communicate()
    server.after = lambda method, path: None
    document = project.run("--resume").document
    assert (document["replayed_samples"], document["usage"]["system"]["spent"]) == (0, pytest.approx(1.5 * CALL))


@pytest.mark.parametrize("options", [["--batch"], []])
def test_a_new_run_is_told_of_a_batch_that_was_left_and_takes_no_answer_from_it(project, server, options):
    write_suite(project, server, "openai")
    killed_at(3, project, server, signal.SIGKILL)
    server.respond = lambda body: usual(body) if is_judged(body) else "GRR"
    done = project.run(*options)
    assert done.document["checks"]["polite"]["passed"] == 0
    assert "left 3 requests in batches" in done.text
    assert "in batches" not in project.run().text
