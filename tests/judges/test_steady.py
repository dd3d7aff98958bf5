"""A judge is not asked the same thing over and over."""

from collections import Counter
from itertools import count

import pytest

import steelyard
from steelyard import Case, Suite
from support.llm import LlmServer, error, verdict


@pytest.fixture
def server():
    with LlmServer(lambda body: verdict("GRR" not in body.text)) as server:
        yield server


def suite_of(folder, server, answer, repeats=4, cases=6):
    return Suite(
        name="bot",
        folder=folder,
        system=answer,
        cases=[Case(id=f"c{n}", input=f"q{n}") for n in range(cases)],
        checks=[{"judge": {"name": "polite", "criterion": "The reply is polite."}}],
        models={"judge": server.options(retries=0, price={"input": 1, "output": 1})},
        repeats=repeats,
    )


def rude_to_one(case):
    return "GRR" if case.id == "c0" else "Hello."


def statuses(result):
    return {each.case.id: [one.verdicts["polite"].status for one in each.attempts] for each in result.transcripts()}


@pytest.mark.parametrize("concurrency", [1, 16])
def test_four_identical_answers_take_two_calls_and_a_second_run_asks_the_same_two(tmp_path, server, concurrency):
    suite = suite_of(tmp_path, server, rude_to_one)
    result = steelyard.run(suite, concurrency=concurrency)
    assert len(server.requests) == 12
    assert statuses(result) == {"c0": ["fail"] * 4} | {f"c{n}": ["pass"] * 4 for n in range(1, 6)}
    assert result.usage["judge"].spent == pytest.approx(12 * 30e-6)
    assert steelyard.run(suite, concurrency=3).usage["judge"].spent == 0


def test_answers_that_differ_in_what_a_judge_sees_are_each_judged(tmp_path, server):
    numbers = count()
    steelyard.run(suite_of(tmp_path, server, lambda case: steelyard.Output(output="Hi", context=[f"{next(numbers)}"])))
    assert len(server.requests) == 24


def test_answers_that_differ_only_in_their_tokens_are_the_same(tmp_path, server):
    numbers = count(1)
    steelyard.run(suite_of(tmp_path, server, lambda case: steelyard.Output(output="Hi", tokens=next(numbers))))
    assert len(server.requests) == 12


@pytest.mark.parametrize(("second", "status"), [(verdict(False), "fail"), (error(400, "No."), "error")])
def test_a_judge_that_does_not_agree_with_itself_is_asked_every_time(tmp_path, server, second, status):
    turns = count()
    server.respond = lambda body: second if next(turns) % 2 else verdict(True)
    result = steelyard.run(suite_of(tmp_path, server, rude_to_one, cases=1))
    assert (len(server.requests), Counter(statuses(result)["c0"])) == (4, {"pass": 2, status: 2})


@pytest.mark.parametrize("repeats", [8, "auto"])
def test_two_fails_by_chance_are_not_copied_into_a_break(tmp_path, server, repeats):
    first = steelyard.run(suite_of(tmp_path, server, lambda case: "Hello.", repeats))
    steelyard.accept(first, by="reviewer", reason="First")
    turns = count()
    server.respond = lambda body: verdict("GRR" not in body.text or next(turns) >= 2)
    result = steelyard.run(suite_of(tmp_path, server, rude_to_one, repeats))
    assert (result.exit_code, statuses(result)["c0"].count("fail")) == (0, 2)


def test_no_fail_is_copied_for_a_judge_that_contradicts_itself_on_another_case(tmp_path, server):
    turns = count()
    server.respond = lambda body: verdict(next(turns) % 2 == 0 if "q5" in body.text else "GRR" not in body.text)
    steelyard.run(suite_of(tmp_path, server, rude_to_one), concurrency=1)
    assert [sum(f"q{n}" in body.text for body in server.requests) for n in range(6)] == [4, 2, 2, 2, 2, 4]


def test_a_fail_that_the_baseline_always_had_is_copied(tmp_path, server):
    suite = suite_of(tmp_path, server, rude_to_one)
    steelyard.accept(steelyard.run(suite), by="reviewer", reason="First")
    server.requests.clear()
    assert (steelyard.run(suite, cache=False).decision, len(server.requests)) == ("pass", 12)


def test_a_resumed_run_goes_by_the_verdicts_that_it_stored(tmp_path, server):
    def interrupt(done, total):
        if done == 6:
            raise steelyard.SteelyardError("interrupted")

    suite = suite_of(tmp_path, server, rude_to_one)
    with pytest.raises(steelyard.SteelyardError, match="interrupted"):
        steelyard.run(suite, cache=False, concurrency=1, progress=interrupt)
    assert (steelyard.run(suite, resume=True).samples, len(server.requests)) == (24, 12)


def test_copies_in_the_baseline_do_not_make_an_undecided_case_look_steady(tmp_path, server):
    first = steelyard.run(suite_of(tmp_path, server, lambda case: "Hello.", repeats=8))
    steelyard.accept(first, by="reviewer", reason="First")
    turns = count()
    server.respond = lambda body: verdict("GRR" not in body.text or next(turns) % 3 == 2)
    result = steelyard.run(suite_of(tmp_path, server, rude_to_one, repeats="auto"))
    assert "2 of 2, now" in str(result.to_json())


def test_one_slip_of_the_judge_hides_no_broken_case(tmp_path, server):
    first = steelyard.run(suite_of(tmp_path, server, lambda case: "Hello.", repeats="auto", cases=12))
    steelyard.accept(first, by="reviewer", reason="First")
    turns = count()
    server.respond = lambda body: verdict("GRR" not in body.text or next(turns) == 5)
    assert steelyard.run(suite_of(tmp_path, server, rude_to_one, repeats="auto", cases=12)).decision == "regression"
