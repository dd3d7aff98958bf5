"""`estimate`, and what people's labels do to a run whose judge saw nothing wrong."""

import json
import shutil
from pathlib import Path

import pytest

import steelyard
from steelyard import SteelyardError
from steelyard.api.label import conclude_spot_check, start_labelling
from support.judged import answers, is_good, labels_on

LABELS = "labels/polite.jsonl"
OLD, NEW = answers("old"), answers("new", sly=24)


@pytest.fixture
def swapped(judging, project):
    """A judge that was measured on the baseline's outputs, and that misses the new model's faults."""
    project.jsonl(LABELS, labels_on(OLD, range(0, 60, 2)))
    steelyard.calibrate(check="polite")
    steelyard.accept(judging.run_of("old", OLD), by="ann", reason="first")
    return judging.run_of("new", NEW)


def spot_check(against="baseline", **options):
    return start_labelling(".", check="polite", against=against, by="ann", **options)


def label_pairs(queue, most=1000):
    """Answer as people would, and return each view."""
    views = []
    while queue.current and len(views) < most:
        views.append(view := queue.view())
        queue.answer([is_good(side["parts"]["output"][0]) for side in (view, view["second"])])
    return views


def offer(result):
    return next((each.message for each in result.warnings if each.code == "judge_unchecked"), None)


def test_a_new_model_gets_the_offer_of_a_spot_check_and_no_corrected_rate(swapped):
    assert (swapped.decision, swapped.checks["polite"].calibration.corrected_rate) == ("pass", None)
    assert "`steelyard label --check polite --against baseline`" in offer(swapped)
    assert "steelyard label --check polite --against baseline" in " ".join(str(swapped).split())
    with pytest.raises(SteelyardError, match="none of the outputs"):
        steelyard.estimate(check="polite")


def test_the_offer_needs_no_baseline_and_outlives_one(judging, project):
    first = judging.run_of("old", OLD)
    project.jsonl(LABELS, labels_on(OLD))
    steelyard.calibrate(check="polite")
    assert offer(judging.run_of("old", answers("reworded"))) is None
    new = judging.run_of("new", NEW)
    assert f"--against {first.run_id}" in offer(new)
    steelyard.accept(new, by="ann", reason="unread")
    assert offer(judging.run_of("new", NEW))
    judging.suite(judge={"advisory": True})
    assert offer(judging.run_of("new", NEW)) is None


@pytest.mark.slow
def test_a_clear_fall_is_a_regression_by_every_way_to_a_decision(swapped, judging, project):
    views = label_pairs(queue := spot_check(), 40)
    widths = [view["spot_check"]["range"][1] - view["spot_check"]["range"][0] for view in views[5::10]]
    assert widths == sorted(widths, reverse=True)
    assert not any("stop" in view["spot_check"] for view in views[:20])
    assert queue.view()["spot_check"]["stop"] == "fall"

    result, unread = conclude_spot_check(".", "polite", "latest", "baseline", None)
    [fall] = result.regressions
    assert (fall.check, result.exit_code, unread, offer(result)) == ("polite.people", 1, None, None)
    assert fall.interval[0] <= -0.4 <= fall.interval[1] < 0 and set(fall.broke) <= {f"c{n}" for n in range(24)}
    assert steelyard.load_result().decision == steelyard.compare("baseline", "latest").decision == "regression"

    found = steelyard.estimate(check="polite", against="baseline")
    assert (found.change_interval, found.outcome, found.judge_change) == (fall.interval, "regression", 0)
    assert found.interval == result.checks["polite"].calibration.corrected_interval

    shutil.rmtree(project.folder / ".steelyard")  # as in CI, which has only the baseline's file
    done = project.cli("run", "--outputs", "out.jsonl", "--markdown", "r.md", "--html", "r.html", "--junit", "r.xml")
    assert done.code == 1
    for report in (done.text, *(Path(name).read_text() for name in ("r.md", "r.html", "r.xml"))):
        assert "labels on 40 pairs" in " ".join(report.split())
    assert "that the judge missed" in done.text and "new sly" in done.text and "old fine" in done.text
    assert judging.run_of("new", answers("mended")).decision == "pass"


def test_pairs_are_blind_and_those_that_are_the_same_are_skipped(swapped, judging):
    judging.run_of("new", NEW[:30] + OLD[30:])
    views = label_pairs(spot_check())
    assert sorted(view["id"] for view in views) == sorted(f"c{n}" for n in range(30))
    assert 5 < sum(view["parts"]["output"][0].startswith("new") for view in views) < 25
    assert not any(word in json.dumps(views) for word in ("verdict", "growl", '"new"', '"old"'))
    found = steelyard.estimate(check="polite", against="baseline")
    assert (found.pairs, found.change, *found.change_interval) == pytest.approx((30, -0.4, -0.4, -0.4))
    judging.run_of("old", OLD)
    with pytest.raises(SteelyardError, match="have the same outputs"):
        spot_check()


def test_undoing_a_pair_gives_back_the_label_that_it_replaced(judging):
    judging.run_of("old", OLD[:1])
    start_labelling(".", check="polite", by="ann").answer(True, "fine by me")
    before = Path(LABELS).read_text()
    judging.run_of("new", NEW[:1])
    queue = spot_check("previous")
    queue.answer(False, "curt")
    assert [json.loads(line)["label"] for line in Path(LABELS).read_text().splitlines()] == [False, False]
    queue.undo()
    assert (Path(LABELS).read_text(), queue.view()["typed"]["note"]) == (before, "curt")


@pytest.mark.slow
@pytest.mark.parametrize(("sly", "decision"), [(0, "pass"), (1, "pass"), (3, "inconclusive"), (8, "regression")])
def test_a_fall_must_exceed_the_tolerance_and_the_noise(swapped, judging, project, sly, decision):
    project.jsonl(LABELS, labels_on(OLD) + labels_on(new := answers("new", sly=sly)))
    assert judging.run_of("new", new).decision == decision


def test_labels_for_another_question_or_an_advisory_judge_decide_nothing(swapped, judging, project):
    project.jsonl("labels/ann.jsonl", [row | {"label_criterion": "Brief."} for row in labels_on(OLD) + labels_on(NEW)])
    assert judging.run_of("new", NEW).decision == "pass"
    asked = {"label_criterion": "The reply is polite.", "labelled_by": "model:big"}
    project.jsonl("labels/bob.jsonl", [row | asked for row in labels_on(OLD) + labels_on(NEW)])
    assert "model-labelled" in judging.run_of("new", NEW).regressions[0].explanation
    judging.suite(judge={"advisory": True})
    assert not judging.run_of("new", NEW).regressions


def test_a_damaged_line_is_named_and_hides_no_fall(swapped, judging, project):
    project.jsonl(LABELS, labels_on(OLD) + labels_on(NEW))
    project.write(LABELS, "<<<<<<< HEAD\n" + Path(LABELS).read_text())
    result = judging.run_of("new", NEW)
    [warning] = [each.message for each in result.warnings if each.code == "labels_unread"]
    assert result.decision == "regression" and "polite.jsonl:1" in warning


@pytest.mark.parametrize("known", ["baseline", "store", "labels alone"])
def test_outputs_that_stayed_the_same_do_not_vouch_for_those_that_changed(judging, project, known):
    project.jsonl(LABELS, labels_on(OLD, range(0, 60, 2)))
    if known != "labels alone":
        first = judging.run_of("old", OLD)
    if known == "baseline":
        steelyard.accept(first, by="ann", reason="first")
        shutil.rmtree(project.folder / ".steelyard")
    judging.run_of("new", NEW[:24] + OLD[24:])
    found = steelyard.estimate(check="polite")
    assert found.labels == 18 and 0.45 < found.interval[0] <= 0.6 and found.interval[1] == 1


def test_a_label_belongs_to_an_output_by_its_case_and_text(judging, project):
    judging.run_of("old", ["Yes.", "Yes.", "No.", "GRR"])
    rows = "input,output,label,labelled_by\nq0,Yes.,pass,Ann\nq1,Yes.,fail,ANN\nq2,No. ,fail,ann\nq3,GRR,pass,ann\n"
    project.write("mine.csv", rows + "q4,GRR,fail,bob\n")
    found = steelyard.estimate(check="polite", labels="mine.csv")
    assert (found.labels, found.rate, found.interval, found.judge_rate) == (4, 0.5, (0.5, 0.5), 0.75)
    assert found.provenance == "labelled by Ann"
    done = project.cli("estimate", "--check", "polite", "--labels", "mine.csv", "--json", "found.json")
    assert "People would pass 50.0% of this run" in done.text
    assert json.loads(Path("found.json").read_text()) == found.to_json()
    project.jsonl("edited.jsonl", [{"id": "c0", "input": "another question", "output": "Yes.", "label": True}])
    with pytest.raises(SteelyardError, match="none of the outputs"):
        steelyard.estimate(check="polite", labels="edited.jsonl")


def test_the_same_words_from_other_passages_are_another_output(judging, project):
    project.jsonl("cases.jsonl", [{"id": f"c{n}", "input": f"q{n}"} for n in range(8)])

    def run(passage):
        project.jsonl("out.jsonl", [{"id": f"c{n}", "output": "Five days.", "context": [passage]} for n in range(8)])
        return steelyard.run(outputs="out.jsonl")

    steelyard.accept(run("It takes five days."), by="ann", reason="first")
    run("It takes a week.")
    queue = spot_check()
    while queue.current:
        queue.answer(["five" in side["parts"]["context"][0] for side in (queue.view(), queue.view()["second"])])
    shutil.rmtree(project.folder / ".steelyard")
    assert run("It takes a week.").decision == "regression"
    with pytest.raises(SteelyardError, match="a baseline keeps only the answers"):
        spot_check()


WORDY = """
import os, uuid

def answer(case):
    is_sly = os.environ["STYLE"] == "sly" and int(case.id[1:]) % 2
    return f"{'sly' if is_sly else 'fine'} {uuid.uuid4().int % 10**9}"
"""


@pytest.mark.slow
def test_running_the_same_version_again_does_not_undo_a_fall_and_mending_it_does(judging, project):
    project.write("bot.py", WORDY)
    project.jsonl("cases.jsonl", [{"id": f"c{n}", "input": f"q{n}"} for n in range(30)])

    def run(style):
        judging.suite(system={"python": "bot:answer", "env": {"STYLE": style}}, repeats=2)
        return steelyard.run(cache=False)

    steelyard.accept(run("plain"), by="ann", reason="first")
    assert run("sly").decision == "pass"
    label_pairs(spot_check(), 20)
    shutil.rmtree(project.folder / ".steelyard")
    again = run("sly")
    assert again.decision == "regression" and "another run of this same version" in again.regressions[0].explanation
    assert run("mended").decision == "pass"
