"""From failures to judges: labelling with no judge, kinds, and a judge made of one."""

import json
from pathlib import Path

import pytest
import yaml

import steelyard
from steelyard import SteelyardError
from steelyard.api.kinds import count_kinds, judge_from_kind, propose_kinds
from steelyard.api.label import LogToLabel, start_labelling
from steelyard.config.editing import with_check
from support.llm import Status

OUTPUTS = ["fine", "fine too", "GRR", "GRR again", "It costs 9.", "Hm."]
SAID = {"GRR": ("growls", "Rude  tone"), "GRR again": ("", "rude tone"), "It costs 9.": ("it is 5", "wrong price")}
FILE = Path("labels/failures.jsonl")


@pytest.fixture
def labelled(judging):
    judging.suite(checks=["not_empty"])
    judging.run_of("m", OUTPUTS)
    queue = start_labelling(".", check=None, by="ann")
    while queue.current:
        [output] = queue.view()["parts"]["output"]
        queue.answer("fine" in output, *SAID.get(output, ("says nothing", "")))
    return queue


def test_kinds_are_typed_once_then_offered_and_counted_with_examples(labelled, project):
    assert [kind.casefold() for kind in labelled.view()["kinds"]] == ["rude tone", "wrong price"]
    found = count_kinds(".", None)
    assert (found.outputs, found.failed, found.without_kind) == (6, 4, 1)
    assert [(kind.outputs, kind.examples[0].note) for kind in found.kinds] == [(2, "growls"), (1, "it is 5")]
    done = project.cli("kinds", "--json", "kinds.json")
    assert "wrong price: 1 (16.7%)" in done.text and "It costs 9." in done.text and "--judge" in done.text
    assert json.loads(Path("kinds.json").read_text()) == found.to_json()


def test_a_log_is_labelled_masked_and_without_a_run(judging, project):
    rows = [
        {"question": f"q{n}", "answer": "Write to bo@example.com", "feedback": "down" if n else "up"} for n in range(3)
    ]
    project.jsonl("log.jsonl", [*rows, {"question": "unanswered", "feedback": "down"}])
    queue = start_labelling(".", check=None, by="ann", log=LogToLabel(Path("log.jsonl"), where=["feedback=down"]))
    assert queue.view()["left"] == 2
    queue.answer(False, "", "gives an address")
    assert "bo@example.com" not in FILE.read_text() and count_kinds(".", None).kinds[0].name == "gives an address"
    project.jsonl("log.jsonl", [{"question": "unanswered"}])
    with pytest.raises(SteelyardError, match="has no answer to label"):
        start_labelling(".", check=None, by="ann", log=LogToLabel(Path("log.jsonl")))


def test_a_model_proposes_kinds_from_the_notes_alone_and_only_write_saves_them(labelled, judging):
    before, reply = FILE.read_text(), {"kinds": [{"name": "no answer", "notes": [1, 7]}]}
    judging.server.respond = "No JSON here."
    with pytest.raises(SteelyardError, match="proposed no kinds"):
        propose_kinds(".", None, model="", write=True)
    judging.server.respond = f"```json\n{json.dumps(reply)}\n```"
    found, proposed = propose_kinds(".", None, model="", write=False)
    assert (proposed, found.without_kind, FILE.read_text()) == (1, 0, before)
    assert "says nothing" in (sent := str(judging.server.requests)) and "Hm." not in sent
    judging.server.respond = "Another reply, which the cache makes needless."
    assert propose_kinds(".", None, model="", write=True)[0] == count_kinds(".", None) == found
    assert len(set(before.splitlines()) - set(FILE.read_text().splitlines())) == 1


def test_the_note_of_a_held_out_label_is_sent_to_no_model(judging, project):
    rows = [
        {"input": "q", "id": note, "output": "a", "label": False, "label_note": note} for note in ("curt", "hidden")
    ]
    project.jsonl(str(FILE), [rows[0], rows[1] | {"split": "holdout"}])
    judging.server.respond = {"kinds": [{"name": "short", "notes": [1]}]}
    propose_kinds(".", None, model="", write=False)
    assert "curt" in (sent := str(judging.server.requests)) and "hidden" not in sent


def test_one_command_turns_a_kind_into_a_calibrated_judge(labelled, project):
    done = project.cli("kinds", "--judge", "RUDE TONE")
    assert done.code == 0 and "Added the judge no_rude_tone" in done.text
    check = steelyard.run(outputs="out.jsonl").checks["no_rude_tone"]
    assert (check.failed, check.calibration.n, check.calibration.agreement, check.calibration.stale) == (2, 5, 1, False)
    with pytest.raises(SteelyardError, match="Give another --name"):
        judge_from_kind(".", None, "rude tone")
    with pytest.raises(SteelyardError, match="wrong price"):
        judge_from_kind(".", None, "wrong prize")


def test_a_judge_that_cannot_be_asked_leaves_the_suite_as_it_was(labelled, judging):
    before = Path("steelyard.yaml").read_bytes()
    judging.server.respond = Status(401)
    with pytest.raises(SteelyardError):
        judge_from_kind(".", None, "wrong price")
    assert Path("steelyard.yaml").read_bytes() == before and not Path("labels/no_wrong_price.jsonl").exists()


@pytest.mark.parametrize(
    "text",
    [
        "cases: c.jsonl",
        "checks:\ncases: c.jsonl # kept\n",
        "checks: []\n",
        "checks: [not_empty, ]  # kept\n",
        "\ufeffchecks:\r\n- not_empty  # kept\r\n\r\n# kept\r\nrepeats: 1\r\n",
        "checks:\n    - judge:\n        criterion: |\n          Two\n          lines\n\nrepeats: 1",
        "checks:\n  - contains: {text: a}\n  - contains:\n      text:\n        - b",
        '{"cases": "c.jsonl", "checks": ["not_empty"]}',
        '{"cases": "c.jsonl"}',
    ],
)
def test_a_check_is_added_to_a_suite_however_it_is_laid_out(text):
    check = {"judge": {"name": "no", "criterion": 'It says: "й" # not a comment'}}
    edited, before = with_check(text, Path("steelyard.yaml"), check), yaml.safe_load(text)
    assert yaml.safe_load(edited) == before | {"checks": [*(before.get("checks") or ()), check]}
    assert edited.count("# kept") == text.count("# kept") and ("\r" in text) == (
        edited.count("\r") == edited.count("\n") > 0
    )
