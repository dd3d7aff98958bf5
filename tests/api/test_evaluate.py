"""`evaluate` and `decide`, with attempts that no system gave and a run that is not stored."""

from dataclasses import replace

import pytest

import steelyard
from steelyard.api.evaluate import decide, evaluate
from steelyard.api.gate import Gating
from steelyard.api.history import read_history
from steelyard.config.plan import make_plan
from steelyard.core.output import Output
from steelyard.core.transcript import Attempt
from steelyard.core.verdict import Verdict
from steelyard.runner.attempts import GivenAttempts
from steelyard.runner.options import RunOptions
from steelyard.runner.run import Sampling
from steelyard.runner.tasks import wait_for
from steelyard.store.database import Database
from steelyard.store.runs import Runs
from steelyard.systems.forms import load_suite

IDS = [f"c{number}" for number in range(12)]


@pytest.fixture
def calls():
    return []


@pytest.fixture
def suite(tmp_path, calls):
    def system(case):
        calls.append(case.id)
        return "good"

    cases = [{"id": id, "input": id, "expected": "good"} for id in IDS]
    return steelyard.Suite(cases=cases, system=system, checks=["contains_expected"], repeats=3, folder=tmp_path)


def tried(suite, attempts, database=None):
    plan = make_plan(load_suite(suite))
    run = wait_for(evaluate(plan, Sampling(given=GivenAttempts(attempts)), database))
    return decide(run, Gating.open(plan.home, RunOptions()).references(run), plan)


def test_damaged_answers_meet_the_real_gate_and_leave_no_trace(suite, calls):
    result = steelyard.run(suite)
    steelyard.accept(result, by="Ada", reason="Good.")
    history = read_history(suite)
    calls.clear()
    for text, decision in (("good", "pass"), ("", "regression")):
        attempts = {
            each.case.id: [replace(one, output=Output(output=text), verdicts={}) for one in each.attempts]
            for each in result.transcripts()
        }
        assert tried(suite, attempts).decision == decision
    assert read_history(suite) == history and not calls
    assert steelyard.load_result(suite=suite).run_id == result.run_id


def test_a_scratch_store_has_the_texts_and_verdicts_at_hand_are_kept(suite):
    attempts = {id: [Attempt(0, Output(output="good"))] for id in IDS}
    attempts["c0"] = [Attempt(0, Output(output="good"), {"contains_expected": Verdict("fail", "said before")})]
    with Database.scratch() as scratch:
        document = tried(suite, attempts, scratch)
        first = next(Runs(scratch).transcripts(document.run_id))
    assert first.attempts[0].verdicts["contains_expected"].reason == "said before"
    assert document.checks["contains_expected"].passed == len(IDS) - 1
    assert not read_history(suite)["runs"]


def test_a_case_with_no_attempt_is_an_error(suite):
    document = tried(suite, {"c0": [Attempt(0, Output(output="good"))]})
    assert (document.decision, document.system_errors) == ("invalid", len(IDS) - 1)
