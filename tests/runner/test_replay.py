"""Cached answers count only once a few cases, asked afresh, agree with them."""

import itertools
import random

import pytest

import steelyard
from support.llm import Answer, LlmServer, Status, verdict
from support.suites import counts, numbered, outputs_of, suite_in


class Service:
    """A system that can change unseen. `reply` is given the case and the number of the call."""

    def __init__(self, folder, reply=lambda case, call: "good", count=12, system=None, **keys):
        self.reply, self.calls, self._numbers = reply, [], itertools.count()
        # Steelyard looks into the memory of a function, and not into that of a library's object.
        hidden = itertools.repeat(self)

        def answer(case):
            service = next(hidden)
            service.calls.append(case.id)
            return service.reply(case, next(service._numbers))

        keys = {"cases": numbered(count, expected="good"), "checks": ["contains_expected"], "repeats": 2} | keys
        self.suite = suite_in(folder, system={"python": answer, "version": "1", **(system or {})}, **keys)

    def run(self, **options):
        self.calls.clear()
        return steelyard.run(self.suite, **options)

    def accepted(self):
        steelyard.accept(self.run(), by="tester", reason="first")
        return self


def wordy(case, call):
    return f"good, for the {call}th time"


def down(case, call):
    raise ConnectionError("refused")


@pytest.mark.parametrize(("repeats", "calls"), [(1, 4), (2, 3), ("auto", 3)])
def test_a_system_that_words_its_answers_anew_keeps_its_cache_and_its_figures(tmp_path, repeats, calls):
    service = Service(tmp_path, wordy, repeats=repeats)
    first = service.run()
    for _ in range(3):
        again = service.run()
        assert (len(service.calls), again.replay_test.answers) == (calls, calls)
        assert (again.hash, again.replayed_samples) == (first.hash, first.samples)
        assert outputs_of(again) == outputs_of(first)


@pytest.mark.slow
def test_a_flaky_system_seldom_loses_its_cache(tmp_path):
    chance = random.Random(0)
    service = Service(tmp_path, lambda case, call: f"{'good' if chance.random() < 0.85 else 'bad'} {call}", repeats=4)
    service.run(concurrency=1)
    assert sum(service.run(concurrency=1).replay_test.failed is not None for _ in range(25)) <= 4


@pytest.mark.parametrize("repeats", [1, 3, "auto"])
@pytest.mark.parametrize("before", [lambda case, call: "good", wordy])
def test_a_system_that_broke_unseen_is_red_and_stays_so(tmp_path, repeats, before):
    service = Service(tmp_path, before, repeats=repeats).accepted()
    service.reply = lambda case, call: f"bad {call}"
    result = service.run()
    assert (result.decision, result.replayed_samples) == ("regression", 0)
    assert "now does worse" in result.replay_test.failed
    assert "The cache was not used" in " ".join(str(result).split())
    again = service.run()
    assert (again.decision, again.replayed_samples) == ("regression", result.samples)


@pytest.mark.parametrize("repeats", [1, 3])
def test_other_words_from_a_steady_system_uncover_a_case_that_was_not_tested(tmp_path, repeats):
    service = Service(tmp_path, count=40, repeats=repeats).accepted()
    service.reply = lambda case, call: "bad" if case.id == "c17" else "very good"
    assert counts(service.run(), "contains_expected") == (39 * repeats, repeats, 0)


def test_a_system_that_was_mended_unseen_is_not_red_from_the_cache(tmp_path):
    service = Service(tmp_path, lambda case, call: f"bad {call}", repeats=1)
    service.run()
    service.reply = wordy
    assert counts(service.run(), "contains_expected") == (12, 0, 0)


def test_a_number_that_collapsed_contradicts_the_cache(tmp_path):
    service = Service(tmp_path, wordy, checks=[{"similarity": {"method": "rouge_l"}}])
    service.run()
    service.reply = lambda case, call: f"nothing of the kind {call}"
    assert service.run().replayed_samples == 0


def test_every_tag_is_tested_and_every_run_tests_other_cases(tmp_path):
    cases = [{**case, "tags": ["rare" if case["id"] == "c7" else "usual"]} for case in numbered(20, expected="good")]
    service, seen = Service(tmp_path, cases=cases), []
    service.run()
    for _ in range(4):
        service.run()
        seen.append(frozenset(service.calls))
    assert all("c7" in ids for ids in seen)
    assert len(set(seen)) > 2


def test_another_model_drops_the_cache_and_a_router_does_not(tmp_path):
    service = Service(tmp_path, lambda case, call: steelyard.Output(output="good", model="ab"[call % 5 == 0]))
    service.run(concurrency=1)
    assert [service.run().replayed_samples for _ in range(3)] == [24] * 3
    service.reply = lambda case, call: steelyard.Output(output="good", model="tiny")
    result = service.run()
    assert (result.models["system"], result.replay_test.failed) == ({"tiny": 24}, "another model answers now (tiny)")


def test_an_outage_is_never_green_and_does_not_cost_the_cache(tmp_path):
    service = Service(tmp_path).accepted()
    working, service.reply = service.reply, down
    assert [service.run().decision for _ in range(2)] == ["invalid"] * 2
    service.reply = working
    assert service.run().replayed_samples == 24


def test_errors_in_the_cases_that_were_looked_at_are_not_hidden_from_the_next_run(tmp_path):
    service = Service(tmp_path, count=40).accepted()
    service.reply = lambda case, call: down(case, call) if case.id in ("c1", "c2") else "good"
    service.run(cases=["c1", "c2"])
    assert service.run().system_errors == 4


def test_one_passing_error_does_not_cost_the_cache(tmp_path):
    service = Service(tmp_path)
    service.run()
    service.reply = lambda case, call: down(case, call) if call == 24 else "good"
    assert service.run().replayed_samples == 24


@pytest.mark.parametrize("shard", ["1/2", "2/2"])
def test_each_shard_tests_its_own_cases(tmp_path, shard):
    service = Service(tmp_path).accepted()
    service.reply = lambda case, call: "bad"
    assert counts(service.run(shard=shard), "contains_expected")[0] == 0


def test_a_conversation_is_tested_whole(tmp_path):
    cases = [{"id": f"c{number}", "turns": ["hello", f"q{number}"], "expected": "good"} for number in range(5)]
    service = Service(tmp_path, cases=cases).accepted()
    assert (service.run().replayed_samples, len(service.calls)) == (10, 3 * 2)
    service.reply = lambda case, call: "good" if len(case.input) == 1 else "bad"
    assert counts(service.run(), "contains_expected") == (0, 10, 0)


def priced(text):
    return lambda case, call: steelyard.Output(output=text, cost=1, tokens=10)


def test_the_test_counts_toward_the_cap_and_not_toward_the_cost_of_a_sample(tmp_path):
    service = Service(tmp_path, priced("good")).accepted()
    result = service.run(max_cost=4)
    assert (result.decision, result.replay_test.spent, result.per_sample.tokens) == ("pass", 3, 10)
    assert (service.run(max_cost=2).decision, len(service.calls)) == ("invalid", 3)


def test_a_resumed_run_does_not_mix_the_answers_of_two_systems(tmp_path):
    service = Service(tmp_path, priced("good"))
    service.run(repeats=2)
    assert service.run(repeats=3, max_cost=5, concurrency=1).decision == "invalid"
    service.reply = priced("bad")
    assert counts(service.run(resume=True), "contains_expected") == (0, 36, 0)


def test_regrading_calls_no_system_and_says_so(tmp_path):
    service = Service(tmp_path).accepted()
    service.reply = down
    service.suite = service.suite.model_copy(update={"checks": suite_in(tmp_path, checks=[{"contains": "x"}]).checks})
    result = service.run(regrade=True)
    assert (counts(result, "contains"), service.calls) == ((0, 24, 0), [])
    assert "system was not called" in result.summary


def test_regrading_makes_up_no_answer(tmp_path):
    service = Service(tmp_path)
    with pytest.raises(steelyard.SteelyardError, match="found no cached answer"):
        service.run(regrade=True)
    service.accepted()
    result = service.run(regrade=True, repeats=3)
    assert (result.decision, service.calls) == ("invalid", [])
    assert "not in the cache" in result.summary
    with pytest.raises(steelyard.SteelyardError, match="cannot be used with --advance-baseline"):
        service.run(regrade=True, advance_baseline=True)


def judged(folder, server):
    return suite_in(
        folder, system=lambda case: "a", models={"judge": server.options()}, checks=["answers", "not_empty"]
    )


def test_a_judge_is_asked_once_and_a_change_of_mind_alters_nothing(tmp_path):
    with LlmServer(verdict(True)) as server:
        first = steelyard.run(judged(tmp_path, server))
        for reply in (verdict(False), Status(400), Status(401)):
            server.respond, before = reply, len(server.requests)
            assert (steelyard.run(judged(tmp_path, server)).hash, len(server.requests)) == (first.hash, before + 1)


def test_the_verdicts_of_a_model_that_no_longer_answers_are_not_replayed(tmp_path):
    with LlmServer(Answer(verdict(True), model="v1")) as server:
        steelyard.run(judged(tmp_path, server))
        server.respond = Answer(verdict(False), model="v2")
        result = steelyard.run(judged(tmp_path, server))
    assert (counts(result, "answers"), result.models["judge"]) == ((0, 3, 0), {"v2": 3})
