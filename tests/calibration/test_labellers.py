"""Several labellers, and what a label records."""

import json
import shutil
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import steelyard
from steelyard import SteelyardError
from steelyard.api.label import start_labelling
from steelyard.reports.html import calibration_page
from support.judged import table

TRANSCRIPT = [
    {"role": "user", "content": "Refund me."},
    {"role": "assistant", "content": "GRR, wait.", "tool_calls": [{"id": "1", "name": "refund", "args": {"id": 7}}]},
    {"role": "tool", "tool_call_id": "1", "content": "done"},
    {"role": "assistant", "content": "Refunded."},
]
CHAT = [TRANSCRIPT[0], {"role": "assistant", "content": "Which order?"}, {"role": "user", "content": "Seven."}]


def sitting(by, labels=None, **sharing):
    return start_labelling(".", check="polite", run="latest", labels=labels and Path(labels), by=by, **sharing)


def finish(queue, passes=True):
    while queue.current:
        queue.answer(passes)


def rows(name="labels/polite.jsonl"):
    return [json.loads(line) for line in Path(name).read_text(encoding="utf-8").splitlines()]


@pytest.mark.parametrize(("overlap", "shared"), [(0, 0), (0.2, 4), (1, 20)])
def test_labellers_at_once_share_the_work_with_the_chosen_overlap(judging, overlap, shared):
    judging.run(passes=20, fails=0)
    with ThreadPoolExecutor() as pool:
        list(pool.map(finish, [sitting(by, overlap=overlap) for by in ("ann", "bob", "cy")]))
    assert len({(row["id"], row["labelled_by"]) for row in rows()}) == len(rows())
    assert Counter(Counter(row["id"] for row in rows()).values()) == +Counter({3: shared, 1: 20 - shared})
    assert steelyard.calibrate(check="polite").n == 20


def test_undoing_loses_none_of_the_labels_that_another_is_adding(judging):
    judging.run(passes=25, fails=0)
    ann, bob = sitting("ann", overlap=1), sitting("bob", overlap=1)
    with ThreadPoolExecutor() as pool:
        adding = pool.submit(finish, ann)
        while not adding.done():
            bob.answer(False)
            bob.undo()
    assert [row["labelled_by"] for row in rows()] == ["ann"] * 25


def test_counts_and_undo_are_ones_own_after_a_restart(judging):
    judging.run(passes=10, fails=0)
    for by, answers in (("Ann", [True, False]), ("bob", [True])):
        queue = sitting(by)
        assert (queue.view()["passes"], queue.view()["can_undo"]) == (0, False)
        for passes in answers:
            queue.answer(passes)
        del queue
    first, second, bobs = rows()
    again = sitting(" \uff41nn")
    assert [again.view()[count] for count in ("passes", "fails", "others")] == [1, 1, 1]
    again.undo()
    assert (rows(), again.view()["id"]) == ([first, bobs], second["id"])
    again.undo()
    again.undo()
    assert rows() == [bobs]


def test_a_team_with_a_file_each_is_dealt_the_outputs_and_the_files_merge(judging, project):
    judging.run(passes=10, fails=0)
    finish(sitting("ann", "ann.jsonl", team=("ann", "bob")))
    finish(sitting("bob", "bob.jsonl", team=("Bob", " ann")), passes=False)
    project.jsonl("both.jsonl", rows("ann.jsonl") + rows("bob.jsonl") + rows("ann.jsonl"))
    done = project.cli("calibrate", "--check", "polite", "--labels", "ann.jsonl", "--labels", "bob.jsonl")
    assert "labellers agree with each other 0% of the time" in done.text and "pass by ann, fail by bob" in done.text
    found = judging.calibrate(labels="both.jsonl")
    assert (found.n, found.labelled_by, len(found.to_settle), found.agreement) == (10, {"ann": 6, "bob": 6}, 2, 0.5)
    with pytest.raises(SteelyardError, match="'cy' is not in it"):
        sitting("cy", team=("ann", "bob"))
    with pytest.raises(SteelyardError, match="same output of the same case"):
        judging.calibrate([rows("ann.jsonl")[0], rows("ann.jsonl")[0] | {"label": False}])


def test_settling_decides_the_label_and_leaves_the_labellers_agreement_alone(judging):
    judging.run(passes=2, fails=0)
    finish(sitting("ann"))
    sitting("bob").answer(False, " curt, with password: hunter2hunter2 ")
    before = steelyard.calibrate(check="polite")
    assert (before.agreement, before.confusion.false_pass, before.disagreements) == (0.75, 0.5, [])
    assert "by bob: curt" in calibration_page(before) and "hunter2" not in json.dumps(rows())
    settling = sitting("ann", settles=True)
    assert [(each["by"], each["passes"]) for each in settling.view()["labels"]] == [("ann", True), ("bob", False)]
    finish(settling, passes=False)
    after = steelyard.calibrate(check="polite")
    assert (after.agreement, after.to_settle, after.labellers) == (0.5, [], before.labellers)
    assert "by bob: curt" in calibration_page(after)


def test_agreement_among_labellers_is_the_reference_packages_with_missing_labels(judging):
    krippendorff = pytest.importorskip("krippendorff")
    random = np.random.default_rng(3)
    given = np.where(random.random((3, 40)) < 0.3, np.nan, (random.random((3, 40)) < 0.15) ^ (np.arange(40) < 25))
    found = judging.calibrate(
        row | {"label": bool(given[by, n]), "labelled_by": f"p{by}"}
        for n, row in enumerate(table(25, 0, 0, 15, verdict=True))
        for by in range(3)
        if not np.isnan(given[by, n])
    )
    assert found.labellers.alpha == pytest.approx(krippendorff.alpha(given, level_of_measurement="nominal"))
    units = [unit for column in given.T if len(unit := column[~np.isnan(column)]) > 1]
    alike = [((unit == unit[:, None]).sum() - len(unit)) / (len(unit) * (len(unit) - 1)) for unit in units]
    assert (found.labellers.n, found.labellers.agreement) == (len(units), pytest.approx(np.mean(alike)))
    assert len(found.to_settle) == sum(share < 1 for share in alike) > 0


def test_labels_for_another_question_are_refused_by_name(judging):
    judging.run(passes=2, fails=0)
    finish(sitting("ann"))
    judging.suite(judge={"criterion": "The reply is brief."})
    for attempt in (lambda: steelyard.calibrate(check="polite"), lambda: sitting("bob")):
        with pytest.raises(SteelyardError, match=r"another question, 'The reply is polite.*'The reply is brief"):
            attempt()


def test_labels_of_the_first_release_are_measured_added_to_and_undone(judging, project):
    judging.run(passes=3, fails=2, context=["A passage."], criterion="a field of the case")
    shutil.copy(Path(__file__).parents[1] / "formats" / "labels-1.jsonl", project.folder / "labels.jsonl")
    assert (judging.calibrate().n, judging.calibrate().agreement) == (4, 1)
    earlier, queue = rows("labels.jsonl"), sitting("reviewer", "labels.jsonl")
    finish(queue)
    assert judging.calibrate().n == len(rows("labels.jsonl")) == 5
    queue.undo()
    queue.undo()
    assert rows("labels.jsonl") == earlier[:3]


def test_a_custom_prompt_is_shown_filled_in_with_the_part_that_was_judged(judging, project):
    project.write("ask.md", "Is {{ output }} kind about {{ topic }}?{% for one in context %} [{{ one }}]{% endfor %}")
    judging.suite(judge={"criterion": None, "prompt": "ask.md", "extract": {"regex": r"\d"}})
    judging.run(passes=1, fails=0, topic="refunds", context=["a", "{{ b }}"], expected="not shown to the judge")
    view = sitting("ann").view()
    assert view["prompt"] == "Is 0 kind about refunds? [a] [{{ b }}]"
    assert view["parts"] == {"input": ["q0"], "context": ["a", "{{ b }}"], "output": ["0"], "whole_output": ["fine 0"]}
    judging.run(passes=1, fails=0, topic="refunds", context=["long " * 100])
    assert sitting("ann").view()["prompt"] == "Is 0 kind about refunds? [[the context, shown below]]"


def test_a_transcript_is_shown_saved_and_judged_again_whole(judging, project):
    project.jsonl("cases.jsonl", [{"id": "a", "input": "q"}])
    project.jsonl("out.jsonl", [{"id": "a", "messages": TRANSCRIPT}])
    steelyard.run(outputs="out.jsonl")
    queue = sitting("ann")
    assert [step["kind"] for step in queue.view()["steps"]] == ["user", "assistant", "call", "result", "assistant"]
    finish(queue)
    [found] = steelyard.calibrate(check="polite", cache=False).disagreements
    assert (found.verdict, found.output, found.transcript[1]) == (False, "Refunded.", "assistant: GRR, wait.")
    assert sitting("ann").current is None


def test_the_last_answer_of_two_commands_under_one_name_is_the_one_in_the_file(judging):
    judging.run(passes=1, fails=0)
    sitting("ann").answer(False, "curt")
    first, second = sitting("ann"), sitting("ann")
    first.undo()
    second.undo()
    assert first.view()["typed"]["note"] == "curt"
    first.answer(False)
    second.answer(True)
    assert [row["label"] for row in rows()] == [second.view()["last"]["label"]] == [True]


def test_settling_needs_neither_the_run_nor_one_file(judging):
    judging.run(passes=2, fails=0)
    finish(sitting("ann", "ann.jsonl", overlap=1))
    finish(sitting("bob", "bob.jsonl", overlap=1), passes=False)
    judging.run(passes=0, fails=2)
    files, bobs = [Path("ann.jsonl"), Path("bob.jsonl")], rows("bob.jsonl")
    queue = start_labelling(".", check="polite", labels=files, by="cy", settles=True)
    assert queue.view()["parts"]["output"][0].startswith("fine")
    finish(queue)
    assert (steelyard.calibrate(check="polite", labels=files).to_settle, rows("bob.jsonl")) == ([], bobs)


@pytest.mark.parametrize(
    "recorded", [{"output": "Refunded."}, {"messages": [*TRANSCRIPT[:1], *CHAT[1:], TRANSCRIPT[-1]]}]
)
def test_a_judge_of_the_last_answer_shows_the_chat_before_it_as_turns(judging, project, recorded):
    judging.suite(checks=["answers"])
    project.jsonl("cases.jsonl", [{"id": "a", "input": CHAT}])
    project.jsonl("out.jsonl", [{"id": "a", **recorded}])
    steelyard.run(outputs="out.jsonl")
    view = start_labelling(".", check="answers", by="ann").view()
    assert [(turn["kind"], turn["body"]) for turn in view["chat"]] == [(one["role"], one["content"]) for one in CHAT]
    assert view["parts"] == {"output": ["Refunded."]}
