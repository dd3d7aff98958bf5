import json

import pytest

import steelyard
from steelyard import SteelyardError
from support.judged import table
from support.llm import in_turn, verdict
from support.shared import DATA, needs_data

COMMAND = ("calibrate", "--check", "polite", "--labels", "labels.jsonl")
KEY = "sk-proj-" + "aB3dE9fG1hJ7kL5mN2pQ8rS4tU6vW0xY" * 2


def test_the_command_measures_a_judge_whose_system_and_cases_cannot_run(judging, project):
    judging.suite(system={"http": {"url": "${UNSET_URL}"}}, cases="missing.csv")
    project.jsonl("labels.jsonl", table(45, 5, 10, 40, labelled_by="reviewer", tags=["billing"]))
    done = project.cli(*COMMAND, "--json", "result.json", "--html", "result.html", "--min-kappa", "0.7")
    found = json.loads((project.folder / "result.json").read_text())
    assert done.code == 0, done.text
    expected = {"n": 100, "errors": 0, "agreement": 0.85, "kappa": 0.7, "tpr": 0.9, "tnr": 0.8, "best_constant": 0.5}
    assert {name: found[name] for name in expected} == pytest.approx(expected)
    assert found["tags"]["billing"]["kappa"] == pytest.approx(0.7)
    assert [(each["label"], each["verdict"]) for each in found["disagreements"]] == [(True, False)] * 5 + [
        (False, True)
    ] * 10
    assert "polite agrees with 85% of 100 labels (kappa 0.70)" in done.text
    assert "by its growl" in done.text and "labelled by reviewer" in done.text
    assert "GRR 45." in (project.folder / "result.html").read_text()
    assert "question" not in judging.saved.read_text() and len(judging.saved.read_text()) < 400

    missed = project.cli(*COMMAND, "--json", "-", "--min-tnr", "0.81")
    assert (missed.code, missed.document["decision"]) == (1, "failed")
    assert len(judging.server.requests) == 100  # the second time from the cache


def test_too_many_errors_are_exit_3_and_leave_the_last_calibration_alone(judging, project):
    judging.calibrate(table(5, 0, 0, 5))
    before = judging.saved.read_text()
    judging.server.respond = lambda body: "no idea" if "GRR 9." in body.text else verdict(True)
    done = project.cli(*COMMAND, "--json", "-", "--no-cache", "--min-kappa", "0.9")
    assert (done.code, done.document["n"], done.document["errors"]) == (3, 9, 1)
    assert [each["id"] for each in done.document["unjudged"]] == ["l9"]
    assert judging.saved.read_text() == before


def test_a_judge_that_never_answers_is_invalid_whatever_is_allowed(judging):
    judging.suite(gate={"max_error_rate": 1})
    judging.server.respond = "no idea"
    found = judging.calibrate(table(1, 0, 0, 1))
    assert (found.exit_code, found.agreement, found.file) == (3, None, None)


def test_an_undefined_figure_meets_no_floor(judging):
    found = judging.calibrate(table(4, 0, 0, 0), min_kappa=-1, min_tnr=0, min_tpr=1)
    assert (found.kappa, found.tnr, found.tpr, found.exit_code) == (None, None, 1, 1)
    assert found.summary.count("undefined") == 2


def test_bare_verdicts_need_no_key_and_are_not_taken_for_todays_judge(judging):
    judging.suite(models={"judge": {"provider": "openai", "model": "some-id"}})
    rows = [row | {"verdict": "GRR" in row["output"]} for row in table(3, 1, 1, 3)]
    found = judging.calibrate(rows)
    assert (found.agreement, found.recorded, found.exit_code, found.file) == (0.25, 8, 0, None)
    assert not judging.saved.exists()
    vouched = [row | {"judge_hash": found.notes[-1].split()[-1]} for row in rows]
    assert judging.calibrate(vouched).file == "calibrations/polite.json"


def test_verdicts_of_another_judge_are_asked_again(judging):
    found = judging.calibrate(table(2, 0, 0, 2, verdict=True, judge_hash="0" * 32))
    assert (found.agreement, found.recorded, len(judging.server.requests)) == (1, 0, 4)


def test_repeats_show_self_contradiction_and_share_one_vote(judging):
    judging.server.respond = in_turn(verdict(False), verdict(True))
    found = judging.calibrate(table(2, 0, 0, 0), repeats=2, concurrency=1)
    assert (found.n, found.agreement, found.self_contradiction) == (2, 0.75, 0.5)
    assert [(each.id, each.verdict) for each in found.disagreements] == [("l0", False)]


def test_examples_are_left_out_and_labels_never_reach_the_judge(judging, project):
    rows = table(2, 0, 0, 2, labelled_by="reviewer", topic="refunds")
    project.jsonl("examples.jsonl", rows[:1])
    project.write("prompt.md", "{{ output }} {{ metadata }}")
    judging.suite(judge={"examples": "examples.jsonl", "prompt": "prompt.md"})
    found = judging.calibrate(rows)
    assert (found.n, found.left_out) == (3, 1)
    prompts = [body["messages"][-1]["content"] for body in judging.server.requests]
    assert all("refunds" in prompt and "label" not in prompt for prompt in prompts)


def test_what_the_verifier_changed_is_shown_in_both_directions(judging):
    judging.suite(judge={"verify": {"question": "REALLY?"}})

    def respond(body):
        return verdict("GRR 9." not in body.text if "REALLY?" in body.text else "GRR" not in body.text)

    judging.server.respond = respond
    found = judging.calibrate(table(5, 3, 0, 2))
    assert (found.verification.false_alarms_removed, found.verification.misses_added) == (3, 1)
    assert (found.verification.without.agreement, found.agreement) == (0.7, 0.9)


def test_secrets_stay_out_of_the_result(judging):
    judging.server.respond = verdict(False, f"it leaks {KEY}")
    found = judging.calibrate([{"input": KEY, "context": [KEY], "output": f"Use {KEY}", "label": True}])
    assert found.disagreements[0].output == "Use [secret]"
    assert KEY not in json.dumps(found.to_json())


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("l.csv", "\ufeffInput;Output;Label;Labelled by\r\nq;007;TRUE;model:big\r\nq;GRR;no;model:big\r\nq;;fail;\r\n"),
        (
            "l.yaml",
            "- {input: q, output: 007, label: yes, labelled_by: 'model:big'}\n"
            "- {input: q, output: GRR, label: 0, labelled_by: 'model:big'}\n- {input: q, output: '', label: false}",
        ),
    ],
)
def test_labels_come_in_any_format_of_cases(judging, project, name, text):
    project.write(name, text)
    found = judging.calibrate(labels=name)
    assert vars(found.confusion) == {"true_pass": 1, "false_fail": 0, "false_pass": 1, "true_fail": 1}
    assert found.provenance == "2 model-labelled by big, 1 with no labeller named"
    assert any("\n007\n" in body.text for body in judging.server.requests)


def test_all_faults_of_a_labels_file_come_together_before_any_call(judging):
    good = {"input": "q", "output": "a", "label": True}
    changes = [{}, {}, {"label": None}, {"label": "n/a"}, {"label": "x"}, {"output": None}, {"verdict": "maybe"}]
    with pytest.raises(SteelyardError) as raised:
        judging.calibrate([good | change for change in changes])
    wanted = ["same output", "no `label`", "no `label`", "true or false", "no `output`", "`verdict`"]
    for number, (line, words) in enumerate(zip(str(raised.value).splitlines(), wanted, strict=True), start=2):
        assert line.startswith(f"labels.jsonl:{number}: ") and words in line
    assert not judging.server.requests


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"check": "polit"}, "Did you mean 'polite'"),
        ({"check": "not_empty"}, "is not a judge"),
        ({"labels": None}, "steelyard label"),
        ({"min_tpr": 90}, "min_tpr"),
        ({}, "has no labels"),
    ],
)
def test_a_wrong_call_is_explained(judging, options, words):
    judging.suite("not_empty")
    with pytest.raises(SteelyardError, match=words):
        judging.calibrate([], **options)


def test_a_report_may_not_replace_the_labels(judging, project):
    before = project.jsonl("labels.jsonl", table(1, 0, 0, 1)).read_text()
    assert project.cli(*COMMAND, "--json", "labels.jsonl").code == 2
    assert (project.folder / "labels.jsonl").read_text() == before


def test_a_suite_built_in_code_is_calibrated_too(judging, project):
    project.jsonl("labels.jsonl", table(1, 0, 0, 1))
    suite = steelyard.Suite(cases=[], models={"m": judging.server.options()}, checks=["answers"], calibrations="mine")
    assert steelyard.calibrate(suite, check="answers", labels="labels.jsonl").file == "mine/answers.json"


@pytest.mark.heavy
@needs_data
def test_the_local_judge_reaches_kappa_068_on_begin(project):
    model = {"provider": "local", "model": "cross-encoder/nli-deberta-v3-xsmall"}
    project.suite(models={"judge": model}, checks=["grounded"])
    labels = DATA / "grounded" / "labels.jsonl"
    command = ("calibrate", "--check", "grounded", "--labels", labels, "--min-kappa", "0.68", "--json", "-")
    done = project.cli(*command, env={"OMP_NUM_THREADS": "1"})  # on a busy machine, torch's threads wait for each other
    assert (done.code, done.document["n"], done.document["errors"]) == (0, 430, 0), done.document["summary"]
    print(done.document["summary"], done.document["confusion"])
