"""What was asked afresh is never answered from before, since an endpoint or a model can change unseen."""

import pytest

import steelyard
from steelyard.store.cache import prune_cache
from steelyard.store.database import Database
from support.llm import Answer, LlmServer, Status, in_turn, verdict
from support.suites import counts, numbered, suite_in

CASES = [*numbered(3, expected="good"), {"id": "x", "input": "q", "expected": "good", "tags": ["few"]}]


def endpoint(folder, url):
    system = {"http": {"url": url, "retries": 0}, "version": "1"}
    return suite_in(folder, cases=CASES, system=system, checks=["contains_expected"], repeats=2)


@pytest.mark.parametrize(
    ("fresh", "status"),
    [({}, 200), ({}, 500), ({"repeats": 1}, 200), ({"sample": 1}, 200), ({"tags": ["few"]}, 200)],
)
def test_no_older_answer_outlives_a_fresh_run(tmp_path, fresh, status):
    with LlmServer(Status(200, "good")) as server:
        suite = endpoint(tmp_path, server.url)
        steelyard.run(suite)
        server.respond = Status(status, "broken")
        steelyard.run(suite, cache=False, **fresh)
        with Database(tmp_path) as database:
            assert prune_cache(database, 30) == 0
        server.respond = Status(200, "broken")
        assert counts(steelyard.run(suite), "contains_expected") == (0, 8, 0)
        assert steelyard.run(suite).replayed_samples == 8


def test_the_answers_of_another_endpoint_are_kept(tmp_path):
    with LlmServer(Status(200, "good")) as server:
        steelyard.run(endpoint(tmp_path, server.url))
        steelyard.run(endpoint(tmp_path, server.url + "/other"), cache=False)
        assert steelyard.run(endpoint(tmp_path, server.url)).replayed_samples == 8


def test_nor_does_an_older_reply_of_a_prompt_or_a_judge(tmp_path):
    with LlmServer(lambda body: verdict(True) if body["model"] == "judge" else "a") as server:
        models = {"main": server.options(), "judge": server.options(model="judge")}
        suite = suite_in(tmp_path, system={"prompt": {}}, models=models, checks=["answers"])
        steelyard.run(suite)
        server.respond = lambda body: verdict(False) if body["model"] == "judge" else "a"
        steelyard.run(suite, cache=False, sample=1)
        after = steelyard.run(suite)
    assert (counts(after, "answers"), after.replayed_samples) == ((0, 3, 0), 0)


def test_the_first_line_says_when_the_system_was_not_called(tmp_path):
    with LlmServer(Status(200, "good")) as server:
        suite = endpoint(tmp_path, server.url)
        first = steelyard.run(suite, cache=False)
        retried = steelyard.run(suite, retry_errors=True)
        steelyard.accept(steelyard.run(suite), by="tester", reason="first")
        regraded, tested = steelyard.run(suite, regrade=True), steelyard.run(suite)
    said = ["system was not called" in str(result).splitlines()[0] for result in (first, retried, regraded, tested)]
    assert said == [False, True, True, False]


def judged(folder, server, count, **check):
    models = {"judge": server.options(), "second": server.options(model="second")}
    checks = [{"answers": {"model": "judge", **check}}]
    return suite_in(folder, cases=numbered(count), system=lambda case: "a", models=models, checks=checks)


def moving_alias(after):
    return in_turn(*[Answer(verdict(True), model="v1")] * after, Answer(verdict(True), model="v2"))


def test_verdicts_of_two_models_are_not_accepted_and_the_next_run_has_one(tmp_path):
    with LlmServer(moving_alias(after=3)) as server:
        mixed = steelyard.run(judged(tmp_path, server, 4), concurrency=1)
        with pytest.raises(steelyard.SteelyardError, match=r"answers \(v1.* v2\)"):
            steelyard.accept(mixed, by="tester", reason="new case", force=True)
        clean = steelyard.run(judged(tmp_path, server, 4))
    assert (clean.models["judge"], len(server.requests)) == ({"v2": 4}, 4 + 3 + 1)
    assert steelyard.accept(clean, by="tester", reason="new case").exists()


def test_verdicts_of_two_models_do_not_advance_the_baseline(tmp_path):
    def suite(count):
        made = judged(tmp_path, server, count, advisory=True)
        return made.model_copy(update={"checks": [*made.checks, "not_empty"]})

    with LlmServer(Answer(verdict(True), model="v1")) as server:
        file = steelyard.accept(steelyard.run(suite(3)), by="tester", reason="first")
        before = file.read_text()
        server.respond = moving_alias(after=1)  # just after it was tested
        mixed = steelyard.run(suite(4), concurrency=1, advance_baseline=True)
    assert (mixed.decision, file.read_text()) == ("pass", before)
    assert "baseline_not_advanced" in [warning.code for warning in mixed.warnings]


def test_a_verifier_is_not_a_second_version_of_its_judge(tmp_path):
    with LlmServer(verdict(False)) as server:
        server.respond = lambda body: {"reason": "so", "pass": False, "confirmed": True}
        result = steelyard.run(judged(tmp_path, server, 3, verify={"model": "second"}))
    assert set(result.models["judge"]) == {"stub", "second"}
    assert steelyard.accept(result, by="tester", reason="first").exists()
