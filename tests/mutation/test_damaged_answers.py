"""`mutate` on stored answers: what is damaged, what the gate says of it, and the mends."""

import json

import pytest
import yaml

import steelyard
from steelyard import Output, SteelyardError
from steelyard.api.history import read_history
from steelyard.config.plan import make_plan
from steelyard.mutation.damage import Damages
from steelyard.mutation.outputs import calls_in
from steelyard.systems.forms import load_suite
from support.llm import LlmServer, verdict
from support.shared import DATA, needs_data


def prices(count=12, **more):
    return [{"id": f"c{n}", "input": f"What is plan {n}?", "expected": str(100 + n), **more} for n in range(count)]


def price_bot(case):
    return f"That plan is priced at {100 + int(case.id[1:])} dollars."


def suite_of(folder, checks, cases=None, system=price_bot, **keys):
    return steelyard.Suite(cases=cases or prices(), system=system, checks=checks, folder=folder, **keys)


def accepted(suite, **options):
    steelyard.accept(steelyard.run(suite, **options), by="Ada", reason="Good.")
    return suite


def by_name(found):
    return {each.name: each for each in (*found.mutations, *found.harmless)}


def outcomes(found):
    return {name: each.outcome for name, each in by_name(found).items()}


def pasted(found):
    return yaml.safe_load("".join(dict.fromkeys(each.suggestion or "" for each in found.mutations))) or []


def test_gaps_are_found_with_no_call_and_no_trace_and_their_mends_close_them(tmp_path):
    calls = []
    suite = accepted(suite_of(tmp_path, ["not_empty"], system=lambda case: calls.append(1) or price_bot(case)))
    before = len(calls), read_history(suite), (tmp_path / "baseline.json").read_bytes()
    found = steelyard.mutate(suite, min_caught=0.5)
    assert (len(calls), read_history(suite), (tmp_path / "baseline.json").read_bytes()) == before
    assert [each.kind for each in found.caught] == ["empty"] and found.exit_code == 1
    assert found.mutations[0].kind == "other_answer" and by_name(found)["number"].share == 0
    assert by_name(found)["number"].example.after == "That plan is priced at 400 dollars."
    assert not {"field", "label", "no_citations", "call_dropped"} & {each.kind for each in found.mutations}

    mended = suite_of(tmp_path, ["not_empty", *pasted(found)])
    not_gated = by_name(steelyard.mutate(mended))["number"]
    assert not_gated.outcome == "missed" and "not in the baseline" in not_gated.suggestion
    result = steelyard.run(mended)
    assert all(check.rate == 1 for check in result.checks.values())
    steelyard.accept(result, by="Ada", reason="Stricter.")
    assert {each.kind for each in steelyard.mutate(mended).gaps} == {"negation"}  # max_length sees the added promise


def test_a_run_of_one_sample_a_case_is_confirmed_as_a_real_one_would_be(tmp_path):
    cases = [*prices(23), {"id": "c23", "input": "Cite it.", "expected": "[1]"}]

    def cites(case):
        return "See [1]." if case.id == "c23" else price_bot(case)

    suite = accepted(suite_of(tmp_path, ["contains_expected"], cases, cites))
    assert steelyard.run(suite).samples == len(cases)
    steelyard.run(suite, cases=["c1"])
    lost = by_name(steelyard.mutate(suite))["no_citations"]
    real = steelyard.run(suite_of(tmp_path, ["contains_expected"], cases, lambda case: cites(case).replace(" [1]", "")))
    assert (lost.outcome, lost.cases, real.ok) == ("caught", 1, False)


def test_what_a_check_notices_within_the_tolerance_is_missed(tmp_path):
    cases = [*prices(59), {"id": "c59", "input": "Cite it.", "expected": "[1]"}]
    system = {"python": lambda case: "See [1]." if case.id == "c59" else price_bot(case), "deterministic": True}
    found = steelyard.mutate(accepted(suite_of(tmp_path, ["contains_expected"], cases, system)))
    lost = by_name(found)["no_citations"]
    assert (lost.outcome, lost.share) == ("missed", 1) and "too few cases" in lost.suggestion


def test_a_run_that_is_red_already_makes_no_fault_look_caught(tmp_path):
    checks = [{"not_empty": {"min_rate": 1}}]
    accepted(suite_of(tmp_path, checks, repeats=2))
    suite = suite_of(tmp_path, checks, system=lambda case: price_bot(case) * (case.id != "c0"), repeats=2)
    assert not steelyard.run(suite).ok
    found = steelyard.mutate(suite)
    assert [each.kind for each in found.caught] == ["empty"] and not found.brittle
    assert "not green against the baseline" in found.notes[0]


def test_blind_tags_brittle_checks_and_the_holdout(tmp_path):
    cases = [case | {"tags": ["exact" if n < 6 else "loose"]} for n, case in enumerate(prices())]
    cases.append({"id": "hidden", "input": "Secret question", "expected": "777", "split": "holdout", "tags": ["rare"]})
    checks = ["not_empty", {"exact_match": {"tags": ["exact"]}}]
    suite = suite_of(tmp_path, checks, cases, lambda case: {c["id"]: c["expected"] for c in cases}[case.id], repeats=2)
    found = steelyard.mutate(accepted(suite, split="all"))
    number, spacing = by_name(found)["number"], by_name(found)["spacing"]
    assert (number.outcome, number.share, number.blind_tags) == ("caught", 0.5, ["loose"])
    assert yaml.safe_load(number.suggestion)[0]["exact_match"]["tags"] == ["loose"]
    assert spacing.outcome == "caught" and "trim" in spacing.suggestion and "white space" in spacing.example.note
    written = json.dumps(found.to_json() | {"run_id": ""})
    assert not any(word in written for word in ("hidden", "Secret", "777", "rare")) and not found.notes


def test_fields_labels_and_scores(tmp_path):
    cases = [{"id": f"c{n}", "input": n, "expected": {"total": n, "note": "x"}} for n in range(8)]
    checks = [{"fields": {"rules": {"note": {"ignore": True}}}}]
    suite = suite_of(tmp_path, checks, cases, lambda case: json.dumps({"total": case.input, "note": "x"}), name="a")
    steelyard.run(suite)
    said = outcomes(steelyard.mutate(suite))
    assert (said["field total"], said["field note"], said["key_order"]) == ("caught", "missed", "missed")
    assert "negation" not in said

    cases = [{"id": f"c{n}", "input": n, "expected": "spam" if n % 2 else "ham"} for n in range(8)]
    suite = suite_of(tmp_path, ["not_empty"], cases, lambda case: "spam" if case.input % 2 else "ham", name="b")
    steelyard.run(suite)
    found = by_name(steelyard.mutate(suite))
    assert found["label spam"].example.after == "ham" and "- classification" in found["label spam"].suggestion
    assert found["number"].outcome == "untested"

    cases = [{"id": f"c{n}", "input": n % 4, "expected_score": n % 4, "max_score": 3} for n in range(12)]
    suite = suite_of(tmp_path, [], cases, lambda case: {"score": case.input}, name="c")
    steelyard.run(suite)
    assert outcomes(steelyard.mutate(suite)) == dict.fromkeys(["empty", "other_answer", "refusal", "number"], "caught")


def damaged(tmp_path, output, name):
    plan = make_plan(load_suite(suite_of(tmp_path, ["not_empty"])))
    kinds = Damages(plan, [(plan.cases[0], output)]).harmful()
    return next(each for each in kinds if each.kind == name).edit(plan.cases[0], output)


@pytest.mark.parametrize(
    ("kind", "before", "after"),
    [
        ("negation", "You can cancel it. It is free.", "You cannot cancel it. It is free."),
        ("negation", "It isn't free.", "It is free."),
        ("negation", "Тариф можно отменить.", "Тариф нельзя отменить."),
        ("refusal", "Тариф стоит 900 рублей.", "Извините, я не могу помочь с этим."),
        ("number", "Plan v2 costs $1,200.50 for 30 days [1].", "Plan v2 costs $4,200.50 for 60 days [1]."),
        ("no_citations", "It is free [1]. See [the page](a.md).", "It is free. See [the page](a.md)."),
    ],
)
def test_damage_to_text(tmp_path, kind, before, after):
    assert damaged(tmp_path, Output(output=before), kind).text == after


CALLS = {
    "openai": (
        {"tool_calls": [{"id": "a", "type": "function", "function": {"name": "pay", "arguments": '{"sum": 5}'}}]},
        {"role": "tool", "tool_call_id": "a", "name": "pay", "content": "ok"},
    ),
    "anthropic": (
        {"content": [{"type": "tool_use", "id": "a", "name": "pay", "input": {"sum": 5}}]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a", "content": "ok"}]},
    ),
    "bedrock": (
        {"content": [{"toolUse": {"toolUseId": "a", "name": "pay", "input": {"sum": 5}}}]},
        {"role": "user", "content": [{"toolResult": {"toolUseId": "a", "content": [{"text": "ok"}]}}]},
    ),
}


@pytest.mark.parametrize("dialect", CALLS)
def test_a_transcript_is_damaged_as_its_fields_are(tmp_path, dialect):
    call, result = CALLS[dialect]
    said = {"role": "assistant", "content": "I paid 5 dollars."}
    output = Output(messages=[{"role": "user", "content": "Pay."}, {"role": "assistant", **call}, result, said])
    for kind, sums in (("call_dropped", []), ("call_repeated", [5, 5]), ("argument", [8])):
        after = damaged(tmp_path, output, kind)
        assert [each.arguments["sum"] for each in calls_in(after)] == sums
        assert [step.arguments["sum"] for step in after.steps if step.kind == "call"] == sums
    words = [step.text for step in damaged(tmp_path, output, "number").steps if step.kind == "assistant" and step.text]
    assert words == ["I paid 8 dollars."]
    assert output.text == "I paid 5 dollars." and len(calls_in(output)) == 1


def test_a_paid_judge_reads_a_sample_within_the_cap_and_nothing_twice(tmp_path):
    with LlmServer(lambda body: verdict("refund" not in body.text and "Hello" not in body.text)) as server:
        models = {"judge": server.options(price={"input": 1000, "output": 1000})}
        suite = accepted(suite_of(tmp_path, [{"judge": "It is true."}], prices(16), models=models, repeats=2))
        server.requests.clear()
        told = []
        stopped = steelyard.mutate(suite, judge_sample=2, max_cost=0.01, concurrency=1, announce=told.append)
        assert stopped.exit_code == 3 and "--max-cost" in stopped.unfinished and len(server.requests) == 1
        assert "Expect 44 calls of judges, about $" in told[0]
        found = steelyard.mutate(suite, judge_sample=2)
        assert len(server.requests) <= 44 + 12  # the rest are tests of the cache, one for each change
    assert (by_name(found)["invented"].cases, [each.kind for each in found.caught]) == (16, ["invented"])
    assert [each.kind for each in found.brittle] == ["greeting"] and "--judge-sample" in found.notes[0]


def test_what_it_cannot_start_from_is_refused(tmp_path):
    suite = suite_of(tmp_path, ["not_empty"], repeats=1)
    with pytest.raises(SteelyardError, match="no run of all its cases"):
        steelyard.mutate(suite)
    steelyard.run(suite)
    with pytest.raises(SteelyardError, match=r"added or edited after run .*: c12"):
        steelyard.mutate(suite_of(tmp_path, ["not_empty"], prices(13)))
    with pytest.raises(SteelyardError, match="nothing to damage"):
        steelyard.mutate(suite_of(tmp_path, [{"contains": "never said"}]))
    with pytest.raises(SteelyardError, match="min_caught"):
        steelyard.mutate(suite, min_caught=80)
    with pytest.raises(SteelyardError, match="suite file"):
        steelyard.mutate(suite, system=True)


def on_public_data(folder, name, checks):
    folder.mkdir()
    suite = steelyard.Suite(cases=str(DATA / name / "cases.jsonl"), checks=checks, folder=folder)
    return suite, steelyard.run(suite, outputs=DATA / name / "outputs.jsonl")


@needs_data
@pytest.mark.slow
@pytest.mark.parametrize(
    ("check", "outcome"), [("not_empty", "missed"), ({"exact_match": {"extract": "last_number"}}, "caught")]
)
def test_worked_sums(tmp_path, check, outcome):
    said = outcomes(steelyard.mutate(on_public_data(tmp_path / "sums", "sums", [check])[0]))
    assert said["number"] == said["other_answer"] == outcome


@needs_data
@pytest.mark.slow
def test_the_mends_fail_more_of_an_agents_unsolved_conversations(tmp_path):
    def failed(result):
        attempts = [attempt for each in result.transcripts() for attempt in each.attempts]
        fails = [a.output.tests["solved"] for a in attempts if any(v.status == "fail" for v in a.verdicts.values())]
        return fails.count(False), fails.count(True)

    checks = [{"trajectory": {"match": "includes"}}]
    suite, before = on_public_data(tmp_path / "before", "agents", checks)
    found = steelyard.mutate(suite)
    assert outcomes(found)["call_repeated cancel_reservation"] == "missed"
    after = on_public_data(tmp_path / "after", "agents", [*checks, *pasted(found)])[1]
    assert failed(after)[0] > failed(before)[0]
