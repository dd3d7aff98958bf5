"""A call costs what the suite's `price` says today, whoever made it and whenever."""

import sqlite3
from contextlib import closing

import pytest

import steelyard
from steelyard.core.calls import names_model
from support.llm import Answer, LlmServer
from support.project import Project
from support.suites import numbered, outputs_of, suite_in

MILLION = 10**6
VERDICT = '{"reason": "fine", "pass": true}'


@pytest.fixture
def server():
    def reply(body):
        return Answer(VERDICT if "criterion" in body.text else "fine", input_tokens=MILLION, output_tokens=0)

    with LlmServer(reply) as server:
        yield server


def run_at(folder, server, price, output=0, **keys):
    model = server.options() | ({} if price is None else {"price": {"input": price, "output": output}})
    return steelyard.run(suite_in(folder, system={"prompt": {}}, models={"main": model}, **keys))


def costs(result):
    return {output.cost for output in outputs_of(result).values()}


def recording(model="own-model-2026-01-31", tokens=MILLION, **reported):
    def answer(case, output=None):
        steelyard.record_call({"model": model, "usage": {"prompt_tokens": tokens, "completion_tokens": 0}})
        return True if output else {"output": "fine", **reported}

    return answer


def own_calls(folder, price, function, **keys):
    models = {"main": {"model": "own-model", "price": {"input": price, "output": price}}}
    return steelyard.run(suite_in(folder, system={"python": function, "version": "1"}, models=models, **keys))


def test_replays_of_the_system_and_of_judges_follow_the_price(tmp_path, server):
    checks = [{"judge": {"name": "good", "criterion": "Is it good?"}}]
    for price in (1, 5, None):
        result = run_at(tmp_path, server, price, checks=checks)
        assert costs(result) == {price}
        assert result.usage["judge"].cost == (price and 3 * price)
    assert (result.replayed_samples, result.usage["judge"].replayed) == (3, 3)
    assert len(server.requests) == 6 + 2 * (3 + 1)  # and twice the replay test, of the system and of the judge


@pytest.mark.parametrize(("price", "replayed"), [(1, 3), (5, 0)])
def test_a_call_cached_without_its_bill_is_made_again_only_at_another_price(tmp_path, server, price, replayed):
    run_at(tmp_path, server, 1, output=1)
    with closing(sqlite3.connect(tmp_path / ".steelyard/store.sqlite")) as database, database:
        database.execute("UPDATE cache SET value = json_remove(value, '$.calls[0].bill')")
    result = run_at(tmp_path, server, price, output=price)
    assert (costs(result), result.replayed_samples) == ({price}, replayed)


def test_recorded_calls_of_systems_and_checks_follow_the_price(tmp_path):
    function = recording()
    checks = [{"python": {"name": "own", "call": function, "version": "1"}}]
    for price in (2, 7):
        result = own_calls(tmp_path, price, function, checks=checks)
        assert costs(result) == {price}
        assert result.usage["judge"].cost == 3 * price
    assert result.replayed_samples == 3


def test_a_cost_that_the_system_reports_stays(tmp_path):
    assert costs(own_calls(tmp_path, 2, recording(cost=0.5))) == {0.5}


@pytest.mark.parametrize(
    ("answered", "is_named"),
    [("gpt-4o", True), ("gpt-4o-2024-08-06", True), ("openai/gpt-4o", True), ("gpt-4o-mini", False), ("gpt-4", False)],
)
def test_a_price_is_for_a_model_and_its_dated_versions(answered, is_named):
    assert names_model("gpt-4o", answered) is is_named


@pytest.mark.parametrize(
    ("price", "tokens", "decision"),
    [(50, MILLION, "pass"), (50, 2 * MILLION, "regression"), (1, 2 * MILLION, "regression")],
)
def test_the_cost_gate_holds_both_runs_to_todays_price(tmp_path, price, tokens, decision):
    keys = {"gate": {"max_cost_increase": 0.2}}
    steelyard.accept(own_calls(tmp_path, 10, recording(), **keys), by="me", reason="first")
    result = own_calls(tmp_path, price, recording(tokens=tokens), **keys)
    assert result.decision == decision
    [cost] = [each for each in result.comparison.differences if each.check == "system.cost"]
    assert "`price`" in cost.explanation


def test_where_a_new_price_may_explain_the_increase_a_person_is_asked(tmp_path, server):
    keys = {"gate": {"max_cost_increase": 0.2}, "cases": numbered(2)}
    steelyard.accept(run_at(tmp_path, server, 1, output=1, **keys), by="me", reason="first")
    result = run_at(tmp_path, server, 5, output=1, **keys)
    assert (result.decision, [obstacle.code for obstacle in result.obstacles]) == ("needs_approval", ["price_changed"])


def test_a_price_does_not_excuse_a_cost_that_the_system_reports(tmp_path):
    keys = {"gate": {"max_cost_increase": 0.2}}
    steelyard.accept(own_calls(tmp_path, 1, recording(cost=1), **keys), by="me", reason="first")
    assert own_calls(tmp_path, 5, recording(cost=3), **keys).decision == "regression"


def test_each_variant_of_an_experiment_costs_its_own_price(tmp_path, server):
    project = Project(tmp_path)
    project.jsonl("cases.jsonl", numbered(3))
    models = {"main": server.options() | {"price": {"input": 1, "output": 0}}}
    variants = {"cheap": {}, "dear": {"models.main.price.input": 5}}
    project.suite(system={"prompt": {}}, models=models, checks=["not_empty"], repeats=1, variants=variants)
    variants = project.cli("experiment", "--json", "-").document["variants"]
    assert {variant["name"]: variant["cost"] for variant in variants}.items() >= {("cheap", 3), ("dear", 15)}
    assert project.cli("show", variants[-1]["run_id"], "--json", "-").document["replayed_samples"] == 3
