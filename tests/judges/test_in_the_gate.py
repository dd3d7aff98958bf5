"""A judge that changes its mind, and judges that see only a sample."""

import pytest

import steelyard
from steelyard import Case, Suite
from steelyard.api.merge import merge
from support.llm import LlmServer, verdict


@pytest.fixture
def server():
    with LlmServer(lambda body: verdict("GRR" not in body["messages"][-1]["content"])) as server:
        yield server


def suite_of(folder, server, answer, *, critical=False, repeats=1, **judge):
    cases = [Case(id=f"c{n}", input=f"q{n}", tags=[f"t{n % 3}"], critical=critical and n == 0) for n in range(30)]
    checks = ["not_empty", {"judge": {"name": "polite", "criterion": "The reply is polite.", **judge}}]
    models = {"judge": server.options(retries=0)}
    return Suite(name="bot", folder=folder, system=answer, cases=cases, checks=checks, models=models, repeats=repeats)


def accept(suite):
    steelyard.accept(steelyard.run(suite, cache=False), by="reviewer", reason="First")


def same(case):
    return f"Hello, {case.id}."


@pytest.mark.parametrize("repeats", [1, "auto"])
def test_a_judge_that_fails_what_it_passed_is_named_and_the_system_is_not_blamed(tmp_path, server, repeats):
    suite = suite_of(tmp_path, server, same, critical=True, min_rate=0.9, repeats=repeats)
    accept(suite)
    server.respond = lambda body: verdict(False)
    result = steelyard.run(suite, cache=False)
    [warning] = [each for each in result.warnings if each.code == "flaky_judge"]
    assert (result.decision, result.checks["polite"].rate, len(warning.cases)) == ("pass", 0, 30)


def test_the_same_words_count_as_the_same_output_whatever_they_cost_and_are_not_chased(tmp_path, server):
    def costing(tokens, context):
        def answer(case):
            call = {"id": f"call_{tokens}", "type": "function", "function": {"name": "find", "arguments": "{}"}}
            messages = [{"role": "assistant", "tool_calls": [call]}, {"role": "assistant", "content": same(case)}]
            return steelyard.Output(messages=messages, tokens=tokens, context=[context])

        return suite_of(tmp_path, server, answer, repeats="auto")

    accept(costing(10, "a"))
    server.respond = lambda body: verdict("Hello, c1." not in body["messages"][-1]["content"])
    result = steelyard.run(costing(11, "a"), cache=False)
    assert (result.decision, result.samples) == ("pass", 30)
    assert [each.cases for each in result.warnings if each.code == "flaky_judge"] == [["c1"]]
    assert steelyard.run(costing(11, "b"), cache=False, cases=["c1"]).decision == "regression"


def test_changed_outputs_still_count_and_a_kinder_judge_hides_nothing(tmp_path, server):
    accept(suite_of(tmp_path, server, lambda case: "GRR?" if int(case.id[1:]) < 15 else same(case)))
    server.respond = lambda body: verdict("GRR!" not in body["messages"][-1]["content"])
    broken = suite_of(tmp_path, server, lambda case: "GRR?" if int(case.id[1:]) < 15 else "GRR!")
    result = steelyard.run(broken, cache=False)
    assert (result.decision, len(result.regressions[0].broke), result.regressions[0].fixed) == ("regression", 15, [])


def test_judges_see_a_stable_sample_and_code_checks_every_case(tmp_path, server):
    accept(suite_of(tmp_path, server, same))
    judged = []
    for answer in (lambda case: f"Hi, {case.id}.", lambda case: f"Hey, {case.id}."):
        server.requests.clear()
        result = steelyard.run(suite_of(tmp_path, server, answer), judge_sample=8)
        assert (result.decision, result.checks["not_empty"].cases, len(server.requests)) == ("pass", 30, 8)
        judged.append({each.case.id for each in result.transcripts() if "polite" in each.attempts[0].verdicts})
    assert judged[0] == judged[1]
    with pytest.raises(steelyard.SteelyardError, match="--judge-sample"):
        steelyard.accept(result, by="reviewer", reason="Part of it")


def test_a_judge_of_one_tag_gets_its_own_sample(tmp_path, server):
    result = steelyard.run(suite_of(tmp_path, server, same, tags=["t1"], min_rate=1), judge_sample=4)
    assert (result.exit_code, result.checks["polite"].cases) == (0, 4)


class Rude:
    """A system that can be made rude on the tag t1."""

    def __init__(self):
        self.rude, self.calls = False, 0

    def answer(self, case):
        self.calls += 1
        return steelyard.Output(output=f"GRR {case.id}" if self.rude and "t1" in case.tags else same(case), cost=1)


def rude_since_the_baseline(folder, server, **keys):
    system = Rude()
    suite = suite_of(folder, server, system.answer, **keys)
    accept(suite)
    system.rude, system.calls = True, 0
    return suite, system


@pytest.mark.parametrize("repeats", [1, "auto"])
def test_a_judged_case_that_breaks_brings_its_tag_before_the_judge(tmp_path, server, repeats):
    suite, system = rude_since_the_baseline(tmp_path, server, repeats=repeats)
    result = steelyard.run(suite, judge_sample=3)
    assert (result.decision, result.checks["polite"].cases) == ("regression", 12)
    assert system.calls == result.samples
    assert all(len({"polite" in one.verdicts for one in each.attempts}) == 1 for each in result.transcripts())
    assert steelyard.run(suite, retry_errors=True).hash == result.hash


def test_shards_widen_a_judges_sample_as_one_process_does(tmp_path, server):
    suite, _ = rude_since_the_baseline(tmp_path, server)
    shards = [steelyard.run(suite, judge_sample=3, shard=f"{n}/3").run_id for n in (1, 2, 3)]
    merged = merge(shards, suite=suite)
    assert (merged.decision, merged.checks["polite"].failed) == ("regression", 10)


def test_a_run_that_is_interrupted_while_its_judges_sample_widens_resumes_to_the_same_result(tmp_path, server):
    suite, _ = rude_since_the_baseline(tmp_path, server)
    unbroken, before = steelyard.run(suite, judge_sample=3, cache=False), len(server.requests)

    def interrupt(done, total):
        if len(server.requests) - before == 7:
            raise steelyard.SteelyardError("interrupted")

    with pytest.raises(steelyard.SteelyardError, match="interrupted"):
        steelyard.run(suite, judge_sample=3, cache=False, concurrency=1, progress=interrupt)
    assert steelyard.run(suite, resume=True).hash == unbroken.hash


def test_a_code_check_that_breaks_costs_no_further_judging(tmp_path, server):
    accept(suite_of(tmp_path, server, same))
    result = steelyard.run(
        suite_of(tmp_path, server, lambda case: "" if case.id == "c1" else same(case)), judge_sample=3
    )
    assert (result.checks["not_empty"].failed, result.checks["polite"].cases) == (1, 3)
