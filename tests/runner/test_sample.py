"""`--sample`: which cases it takes, and how it widens until it can speak for the suite."""

import random

import pytest

import steelyard
from steelyard.api.merge import merge
from support.suites import numbered, outputs_of, suite_in

CASES = [case | {"tags": [f"t{n // 12}"], "expected": "good"} for n, case in enumerate(numbered(60))]
DEAD = {case["id"] for case in CASES[:12]}


class Bot:
    def __init__(self):
        self.wrong, self.down = set(), set()

    def answer(self, case):
        if case.id in self.down:
            raise ConnectionError
        return {"output": "bad" if case.id in self.wrong else "good", "cost": 1}


@pytest.fixture
def bot():
    return Bot()


@pytest.fixture
def suite(tmp_path, bot):
    suite = suite_in(tmp_path, cases=CASES, system=bot.answer, checks=["contains_expected"], repeats=2, concurrency=1)
    steelyard.accept(steelyard.run(suite), by="tester", reason="first")
    return suite


@pytest.mark.parametrize("early_stop", [False, True])
def test_a_broken_case_brings_in_the_rest_of_its_tag_and_no_other(suite, bot, early_stop):
    sample = set(outputs_of(steelyard.run(suite, sample=5, early_stop=early_stop)))
    assert len(sample) == 5
    bot.wrong = DEAD
    result = steelyard.run(suite, sample=5, early_stop=early_stop)
    assert (result.decision, set(outputs_of(result))) == ("regression", sample | DEAD)
    assert early_stop or result.samples == 2 * result.cases


def test_a_case_whose_number_collapses_brings_in_the_rest_of_its_tag(tmp_path, bot):
    checks = [{"similarity": {"method": "token_f1"}}]
    suite = suite_in(tmp_path, cases=CASES, system=bot.answer, checks=checks, repeats=2)
    steelyard.accept(steelyard.run(suite), by="tester", reason="first")
    bot.wrong = DEAD
    result = steelyard.run(suite, sample=5)
    assert (result.decision, DEAD - set(outputs_of(result))) == ("regression", set())


def test_one_slip_is_looked_into_and_passes(suite, bot):
    bot.wrong = set(outputs_of(steelyard.run(suite, sample=5))) & DEAD
    result = steelyard.run(suite, sample=5)
    assert (result.cases, result.decision) == (60, steelyard.run(suite).decision)
    assert result.decision != "regression"


def test_a_failure_that_the_baseline_holds_widens_nothing(suite, bot):
    bot.wrong = DEAD
    known = suite_in(suite.folder / "known", cases=CASES, system=bot.answer, checks=["contains_expected"])
    known.folder.mkdir()
    steelyard.accept(steelyard.run(known), by="tester", reason="known failures")
    assert steelyard.run(known, sample=5).cases == 5


def test_new_and_edited_cases_do_not_crowd_out_those_of_the_baseline(suite, bot):
    edited = [case | {"input": "new"} for case in CASES[10:]]
    added = [{"id": f"new{n}", "input": n, "expected": "good"} for n in range(100)]
    grown = suite.model_copy(update={"cases": [*CASES[:10], *edited, *added]})
    assert steelyard.run(grown, sample=10).cases == len(grown.cases)


def test_every_new_or_edited_case_is_run_beside_the_sample(suite, bot):
    sample = set(outputs_of(steelyard.run(suite, sample=5)))
    left_out = [case for case in CASES if case["id"] not in sample]
    edits = [{"input": "new"}, {"checks": [{"contains": "good"}]}, {"tags": ["t0", "t1"]}]
    edited = {case["id"]: case | edit for case, edit in zip(left_out, edits, strict=False)}
    cases = [*(edited.get(case["id"], case) for case in CASES), CASES[0] | {"id": "new"}]
    ran = set(outputs_of(steelyard.run(suite.model_copy(update={"cases": cases}), sample=5)))
    assert ran > {"new", *edited}
    assert len(ran) == 9


def untagged(folder, bot, check="contains_expected", count=200, **keys):
    return suite_in(folder, cases=numbered(count, expected="good"), system=bot.answer, checks=[check], **keys)


def split_by_sample(suite, size):
    sampled = sorted(outputs_of(steelyard.run(suite, sample=size)))
    return sampled, sorted({case["id"] for case in numbered(200)} - set(sampled))


@pytest.mark.parametrize("repeats", [1, 3, "auto"])
@pytest.mark.slow
def test_a_break_within_the_tolerance_widens_a_suite_without_tags(tmp_path, bot, repeats):
    suite = untagged(tmp_path, bot, repeats=repeats)
    steelyard.accept(steelyard.run(suite), by="tester", reason="first")
    sampled, others = split_by_sample(suite, 100)
    bot.wrong = {sampled[0], *others[:9]}
    assert steelyard.run(suite, sample=100).decision == "regression"


@pytest.mark.slow
def test_a_break_that_weighs_too_much_only_in_the_sample_passes(tmp_path, bot):
    suite = untagged(tmp_path, bot, repeats="auto")
    steelyard.accept(steelyard.run(suite), by="tester", reason="first")
    bot.wrong = {split_by_sample(suite, 20)[0][0]}
    assert steelyard.run(suite, sample=20).decision == "pass"


@pytest.mark.parametrize(("fault", "decision"), [("wrong", "regression"), ("down", "invalid")])
def test_a_sample_that_is_red_beyond_doubt_is_not_widened(tmp_path, bot, fault, decision):
    suite = untagged(tmp_path, bot)
    steelyard.accept(steelyard.run(suite), by="tester", reason="first")
    setattr(bot, fault, {case["id"] for case in numbered(200)})
    result = steelyard.run(suite, sample=20)
    assert (result.decision, result.cases) == (decision, 20)


def test_an_error_that_the_whole_suite_can_bear_does_not_make_a_sample_invalid(tmp_path, bot):
    suite = untagged(tmp_path, bot)
    bot.down = {split_by_sample(suite, 20)[0][0]}
    assert steelyard.run(suite, sample=20).decision == "no_baseline"


FLOORS = [{"contains_expected": {"min_rate": 0.9}}, {"similarity": {"method": "token_f1", "min_mean": 0.9}}]


@pytest.mark.slow
@pytest.mark.parametrize("check", FLOORS, ids=["rate", "mean"])
@pytest.mark.parametrize("shards", [None, 3])
@pytest.mark.parametrize(("inside", "outside", "decision"), [(11, 5, "no_baseline"), (8, 20, "failed")])
def test_a_floor_is_met_or_missed_as_in_the_whole_suite(tmp_path, bot, check, shards, inside, outside, decision):
    sampled, others = split_by_sample(untagged(tmp_path, bot), 100)
    suite, bot.wrong = untagged(tmp_path, bot, check), {*sampled[:inside], *others[:outside]}
    if shards:
        result = merge([steelyard.run(suite, sample=100, shard=f"{n}/3").run_id for n in (1, 2, 3)], suite=suite)
    else:
        result = steelyard.run(suite, sample=100)
    assert (result.decision, result.cases) == (decision, 200)


def test_one_failure_breaks_a_floor_of_100_percent_without_more_cases(tmp_path, bot):
    bot.wrong = {split_by_sample(untagged(tmp_path, bot), 20)[0][0]}
    result = steelyard.run(untagged(tmp_path, bot, {"contains_expected": {"min_rate": 1}}), sample=20)
    assert (result.decision, result.cases) == ("failed", 20)


@pytest.mark.slow
@pytest.mark.parametrize("repeats", [3, "auto"])
def test_an_unchanged_noisy_system_usually_costs_only_the_sample(tmp_path, repeats):
    chance = random.Random(1)

    async def answer(case):
        return "good" if int(case.id[1:]) % 4 or chance.random() < 0.7 else "bad"

    keys = {"system": answer, "checks": ["contains_expected"], "repeats": repeats, "concurrency": 1}
    suite = suite_in(tmp_path, cases=numbered(120, expected="good"), **keys)
    steelyard.accept(steelyard.run(suite), by="tester", reason="first")
    assert [steelyard.run(suite, sample=30, cache=False).cases for _ in range(10)].count(30) >= 6


@pytest.mark.slow
@pytest.mark.parametrize("early_stop", [False, True])
@pytest.mark.parametrize("max_cost", [3, 18])
def test_a_resumed_run_widens_as_an_unbroken_one(suite, bot, early_stop, max_cost):
    bot.wrong = DEAD
    unbroken = steelyard.run(suite, sample=5, early_stop=early_stop)
    assert steelyard.run(suite, sample=5, early_stop=early_stop, max_cost=max_cost).decision == "invalid"
    assert steelyard.run(suite, resume=True).hash == unbroken.hash


def test_errors_in_the_rest_of_a_tag_are_redone(suite, bot):
    bot.down = DEAD
    assert steelyard.run(suite, sample=5).system_errors == 24
    bot.down = set()
    result = steelyard.run(suite, retry_errors=True)
    assert (result.decision, result.cases, result.system_errors) == ("pass", 16, 0)


def test_shards_of_recorded_outputs_merge_into_the_same_widened_run(suite, project):
    lines = [{"id": case["id"], "output": "bad" if case["id"] in DEAD else "good"} for case in CASES]
    options = {"sample": 20, "outputs": project.jsonl("outputs.jsonl", lines * 2)}
    whole = steelyard.run(suite, **options)
    shards = [steelyard.run(suite, shard=f"{index}/3", **options).run_id for index in (1, 2, 3)]
    merged = merge(shards, suite=suite)
    assert (merged.decision, merged.hash) == ("regression", whole.hash)


def test_a_share_for_the_holdout_takes_no_critical_case(tmp_path):
    cases = [*numbered(20, critical=True), {"id": "named", "input": "?", "critical": True, "split": "holdout"}]
    assert len(outputs_of(steelyard.run(suite_in(tmp_path, cases=cases, system=Bot().answer, holdout=0.9)))) == 20
