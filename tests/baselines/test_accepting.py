import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from steelyard.baselines.accept import accept, advance
from steelyard.baselines.file import parse_baseline, read_baseline, write_baseline
from steelyard.core.case import Case
from steelyard.core.errors import SteelyardError
from steelyard.core.output import Output
from steelyard.core.run import CaseRecord, Sample, Scope
from steelyard.core.transcript import Attempt, Transcript
from steelyard.core.verdict import STATUSES
from support.runs import case, cases, check, run


def approve(measured, transcripts=None, previous=None):
    return accept(measured, transcripts, by="reviewer", reason="looks right", previous=previous)


def said(case_id, *outputs):
    return Transcript(Case(id=case_id, input="?"), [Attempt(repeat, output) for repeat, output in enumerate(outputs)])


def saved(baseline, folder):
    write_baseline(folder / "baseline.json", baseline)
    return (folder / "baseline.json").read_bytes().decode()


def test_an_approval_says_who_when_why_and_of_which_run():
    measured = run(cases(3, "PPF"))
    baseline = approve(measured)
    approval = baseline.approval
    assert (approval.by, approval.reason, approval.run_hash) == ("reviewer", "looks right", measured.hash)
    assert datetime.now(UTC) - datetime.fromisoformat(approval.at) < timedelta(minutes=5)
    [reference] = baseline.references()
    assert (reference.run, reference.id, reference.approval) == (measured, baseline.id, approval)


@pytest.mark.parametrize(("by", "reason", "blank"), [(" ", "fine", "--by"), ("reviewer", "\n", "--reason")])
def test_a_blank_name_or_reason_is_refused(by, reason, blank):
    with pytest.raises(SteelyardError, match=f"{blank} is blank"):
        accept(run(case("a", "P")), None, by=by, reason=reason, previous=None)


@pytest.mark.parametrize(
    ("partial", "cause"),
    [
        ({"unfinished": "interrupted"}, r"unfinished \(interrupted\)"),
        ({"scope": Scope(sample=5, tags=("pricing",))}, "--tag and --sample"),
        ({"scope": Scope(split="holdout")}, "--split holdout"),
        ({"scope": Scope(shard=(1, 2))}, "--shard"),
        ({"scope": Scope(only_failed=True)}, "--only-failed"),
        ({"scope": Scope(stopped_early=True)}, "--early-stop"),
        ({"cases": (case("a", skip="later"),)}, "no case"),
    ],
)
def test_only_a_finished_run_of_the_whole_suite_is_accepted_or_advanced(partial, cause):
    whole = run(case("a", "P"))
    with pytest.raises(SteelyardError, match=cause):
        approve(replace(whole, **partial))
    with pytest.raises(SteelyardError, match=cause):
        advance(replace(whole, **partial), None, approve(whole))


def test_each_baseline_names_all_those_before_it():
    measured = run(case("a", "P"))
    first = approve(measured)
    second = approve(measured, previous=first)
    third = approve(measured, previous=second)
    assert (first.predecessor, third.predecessor, third.ancestors) == (None, second.id, (first.id, second.id))
    assert third.descends_from(first)
    assert not first.descends_from(third)
    assert not third.descends_from(third)


def test_however_often_it_advances_the_approved_run_stays_a_reference(tmp_path):
    approved = baseline = approve(run(cases(9, "P")))
    for broken in (1, 2, 3):
        latest = run(cases(broken, "F"), cases(9 - broken, "P", start=broken))
        baseline = parse_baseline(saved(advance(latest, None, baseline), tmp_path), "baseline.json")
    assert baseline.approval is None
    assert baseline.last_approved == approved
    assert [(one.run, one.approval) for one in baseline.references()] == [
        (latest, None),
        (approved.run, approved.approval),
    ]
    assert [one.run for one in approve(latest, previous=baseline).references()] == [latest]


def test_first_results_keep_their_verdicts_and_follow_the_price():
    approved = approve(run(case("a", "P", cost=1), prices={"main": (1, 1, 1)}))
    added = advance(run(case("a", "P", cost=1), case("b", "P", cost=1), prices={"main": (1, 1, 1)}), None, approved)
    dearer = advance(run(case("a", "P", cost=2), case("b", "F", cost=2), prices={"main": (2, 2, 2)}), None, added)
    first = dearer.references()[-1].run
    assert [(one.verdicts, one.cost) for each in first.cases for one in each.samples] == [({"ok": "pass"}, 2)] * 2


def test_outputs_are_kept_by_repeat_but_no_holdout_text_or_metadata(tmp_path):
    measured = run(
        case("open", "PXP", facets={"customer": ("private-name",)}),
        case("held", "P", holdout=True),
        scope=Scope(split="all"),
    )
    transcripts = [
        said("open", Output(output="Привет"), Output(error="timed out"), Output(json={"a": 1})),
        said("held", Output(output="private-answer")),
    ]
    baseline = approve(measured, iter(transcripts))
    assert baseline.outputs == {"open": ["Привет", "", '{"a": 1}']}
    text = saved(baseline, tmp_path)
    assert "Привет" in text
    assert "private" not in text
    assert approve(measured, None).outputs == {}


texts = st.text(st.sampled_from('aя"\\\n\r\u2028\x00\ud800😀<'), max_size=4)
numbers = st.none() | st.floats(allow_nan=False, allow_infinity=False)
samples = st.builds(
    Sample,
    verdicts=st.dictionaries(st.sampled_from(["ok", "тон", "cost"]), st.sampled_from(STATUSES)),
    system_error=st.booleans(),
    score=numbers,
    explanation_length=st.none() | st.integers(0, 9),
    output_hash=st.none() | texts,
    cost=numbers,
    latency=numbers,
)
records = st.builds(
    CaseRecord,
    id=texts,
    content_hash=texts,
    samples=st.lists(samples, max_size=3).map(tuple),
    tags=st.lists(texts, max_size=2).map(tuple),
    own_checks=st.dictionaries(st.just("own"), texts),
    critical=st.booleans(),
    holdout=st.booleans(),
    skip=st.none() | texts,
    group=st.none() | texts,
    expected_score=numbers,
    max_score=numbers,
    tolerance=numbers,
)


@given(drawn=st.lists(records, max_size=4, unique_by=lambda record: record.id), text=texts)
def test_any_run_comes_back_from_the_file_with_its_hash(tmp_path, drawn, text):
    definition = {"limit": 5.0, "schema": {10: text, 9: [0.1, 1e30]}}
    measured = run(drawn, case("known", "P"), checks={"ok": check(definition=definition)}, gate={"tolerance": 0})
    baseline = accept(measured, [said("known", Output(output="x"))], by="x" + text, reason="x" + text, previous=None)
    write_baseline(tmp_path / "baseline.json", baseline)
    opened = read_baseline(tmp_path / "baseline.json")
    assert opened == baseline
    assert opened.run.hash == measured.hash
    assert list(opened.run.cases) == sorted(measured.cases, key=lambda record: record.id)


def test_one_changed_result_is_one_changed_case_line_in_a_diff(tmp_path):
    before = saved(approve(run(cases(30, "PPP", latency=0.2))), tmp_path)
    after = saved(approve(run(cases(29, "PPP", start=1, latency=0.3), case("c0", "PPF", latency=0.3))), tmp_path)
    [changed] = [line for line in set(after.split("\n")) - set(before.split("\n")) if "verdicts" in line]
    assert '"id": "c0"' in changed
    assert '"ok": ["pass", "pass", "fail"]' in changed
    assert json.loads(after)["run"]["setup"]["gate"]["tolerance"] == 0.02  # defaults are written too


def test_a_baseline_that_cannot_be_written_leaves_nothing_behind(tmp_path):
    (tmp_path / "baseline.json").mkdir()
    with pytest.raises(SteelyardError, match="cannot be written"):
        write_baseline(tmp_path / "baseline.json", approve(run(case("a", "P"))))
    assert [path.name for path in tmp_path.iterdir()] == ["baseline.json"]


@pytest.mark.slow
@pytest.mark.parametrize(("length", "cut"), [(4_000_000, False), (6_000_000, True)])
def test_texts_are_cut_only_when_together_they_would_swamp_the_file(length, cut):
    measured = run(cases(3, "P"))
    texts = dict(zip((each.id for each in measured.cases), ("a" * length, "short", "b" * length), strict=True))
    outputs = approve(measured, [said(name, Output(output=text)) for name, text in texts.items()]).outputs
    assert [kept.endswith("[cut to fit the baseline]") for [kept] in outputs.values()] == [cut, False, cut]
    assert sum(len(kept) for [kept] in outputs.values()) < 10_000_000


def test_a_text_that_is_cut_keeps_no_half_of_an_address(monkeypatch):
    monkeypatch.setattr("steelyard.baselines.accept._MOST_TEXT", 30_000)
    measured = run(cases(30, "P"))
    letters = ["x" * place + " ada.lovelace.and.her.engine@example.org" * 200 for place in range(30)]
    texts = zip(measured.cases, letters, strict=True)
    outputs = approve(measured, [said(case.id, Output(output=text)) for case, text in texts]).outputs
    assert all(kept.endswith("[cut to fit the baseline]") and "ada" not in kept for [kept] in outputs.values())
