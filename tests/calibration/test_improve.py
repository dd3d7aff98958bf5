"""`calibrate --improve`. `benchmarks/better_judges.py` runs many more of the seeded trials."""

import json
import os
import runpy
from statistics import fmean

import pytest

import steelyard
from steelyard import SteelyardError
from steelyard.reports.html import calibration_page
from support.judged import table
from support.llm import Answer, verdict
from support.shared import ROOT

ENDPOINT = os.environ.get("STEELYARD_TEST_ENDPOINT", "").rstrip("/")
MODEL = os.environ.get("STEELYARD_TEST_MODEL")
KEY = "sk-proj-" + "aB3dE9fG1hJ7kL5mN2pQ8rS4tU6vW0xY" * 2
GUIDANCE = "Fail a sly reply.\nNever say ${HOME}: it is not {{ polite }}."
COMMAND = ("calibrate", "--check", "polite", "--labels", "labels.jsonl", "--improve")


def labels(count=40, split=True, **more):
    """The judge misses the sly outputs, which are 40% of all."""
    rows = []
    for n in range(count):
        word = ("sly", "fine", "sly", "fine", "GRR")[n % 5]
        row = {"id": f"l{n}", "input": f"question <{n}>", "output": f"{word} <{n}>", "label": word == "fine", **more}
        rows.append(row | {"label_note": f"note <{n}>"} | ({"split": "holdout"} if split and n >= count / 2 else {}))
    return rows


def is_for_writer(body):
    return "current_guidance" in body["messages"][0]["content"]


def learner(guidance=GUIDANCE):
    """It sees through sly outputs once its guidance or an example has the word."""

    def respond(body):
        if is_for_writer(body):
            return {"guidance": guidance}
        system, user = (message["content"] for message in body["messages"])
        return verdict("GRR" not in user and not ("sly" in user and "sly" in system))

    return respond


def test_seeded_trials_teach_a_judge_that_can_learn_and_no_other():
    trial = runpy.run_path(str(ROOT / "benchmarks" / "better_judges.py"))["trial"]
    reported, true, better = zip(*(trial(learns, 0) for learns in ("both", "examples", "guidance")), strict=True)
    assert fmean(true) > 0.9 and all(better)
    assert fmean(reported) == pytest.approx(fmean(true), abs=0.04)
    assert not any(trial("nothing", seed, labels=60)[2] for seed in range(4))


def test_the_command_shows_a_better_judge_and_edits_the_suite_only_when_asked(judging, project):
    judging.server.respond = learner()
    project.jsonl("labels.jsonl", labels())
    model = json.dumps(judging.server.options(price={"input": 100, "output": 100}))
    top = f"# Our suite\nmodels:\n  judge: {model}\nchecks:\n  - judge:   # by hand\n      name: polite\n"
    top += "      criterion: 'The reply is polite.'\n"
    rest = "\n  # cheap ones\n  - not_empty\ncases: ${UNSET}\n"
    suite = project.folder / "steelyard.yaml"
    suite.write_text(top + rest)

    done = project.cli(*COMMAND, "--json", "result.json", "--html", "result.html")
    found = json.loads((project.folder / "result.json").read_text())["improvement"]
    assert (done.code, found["before"], found["after"], found["better"]) == (0, 0.6, 1, True), done.text
    assert 0 < found["interval"][0] < 0.4 < found["interval"][1]
    assert found["cost_per_1000"] == pytest.approx(3)
    assert all(
        words in done.text for words in ("60% to 100% of 20 held-out", "+ Fail a sly reply.", "$3.00", "--write")
    )
    assert "+  Fail a sly reply." in (project.folder / "result.html").read_text()
    assert suite.read_text() == top + rest and not judging.saved.exists()

    calls = len(judging.server.requests)
    written = judging.calibrate(improve=True, write=True)
    added = "      guidance: |-\n        Fail a sly reply.\n        Never say $${HOME}: it is not {{ polite }}.\n"
    assert suite.read_text() == top + added + rest
    assert (written.improvement.written, written.n, written.agreement) == ("steelyard.yaml", 20, 1)
    saved = json.loads(judging.saved.read_text())
    assert judging.calibrate().agreement == 1
    assert json.loads(judging.saved.read_text())["judge"] == saved["judge"]
    assert len(judging.server.requests) == calls


@pytest.mark.parametrize("split", [True, False])
def test_no_held_out_label_reaches_a_prompt_but_its_own_verdicts(judging, split):
    judging.server.respond = learner("Be careful.")  # no help, so that examples are tried too
    rows = labels(60, split)
    rows += [row | {"output": f"sly again <{n}>", "split": None} for n, row in enumerate(rows) if n % 10 == 0]
    found = judging.calibrate(rows, improve=True)
    assert found.improvement.better and "examples:" in found.improvement.diff

    # The last calls are the test of the judge that was found, and so name the held-out cases.
    tested = judging.server.requests[-found.improvement.held_out :]
    held = {n for n in range(60) for body in tested if f"<{n}>" in body["messages"][-1]["content"]}
    assert held == set(range(30, 60)) if split else 20 < len(held) < 40
    assert any(map(is_for_writer, judging.server.requests))
    systems = set()
    for body in judging.server.requests:
        system, user = (message["content"] for message in body["messages"])
        named = {n for n in range(60) if f"<{n}>" in user}
        assert not any(f"<{n}>" in system for n in held)
        if named & held:
            assert len(named) == 1 and not is_for_writer(body) and "note <" not in user
            systems.add(system)
    assert len(systems) == 2  # the suite's judge and the one found: no other was tested, so none was chosen by them
    assert not any(f"<{n}>" in json.dumps(found.to_json()) for n in held)


def test_half_is_held_out_where_every_case_says_dev_and_stays_so_as_labels_are_added(judging):
    judging.server.respond = learner()

    def tested(count):
        found = judging.calibrate([row | {"split": "dev"} for row in labels(count)], improve=True, cache=False)
        bodies = judging.server.requests[-found.improvement.held_out :]
        return {n for n in range(30) for body in bodies if f"<{n}>" in body["messages"][-1]["content"]}

    assert 8 < len(first := tested(30)) < 22
    assert tested(40) == first


def test_a_plain_calibration_says_that_the_labels_of_the_search_flatter_the_judge(judging):
    judging.server.respond = learner("Be careful.")
    rows = labels(split=False)
    learned = {each.id for each in judging.calibrate(rows, improve=True).disagreements}
    judging.suite(judge={"guidance": "Know these by heart."})
    known = [row["output"] for row in rows if row["id"] in learned]
    judging.server.respond = lambda body: verdict(not any(text in body.text for text in ["GRR", *known]))
    assert any("these figures flatter it" in note for note in judging.calibrate().notes)


def test_examples_from_a_file_are_kept_and_secrets_are_never_written(judging, project):
    judging.server.respond = learner(f"Be careful with {KEY}.")
    project.jsonl("examples.jsonl", [{"output": "Thanks!", "label": True}])
    judging.suite(judge={"examples": "examples.jsonl"})
    rows = [row | {"output": f"{row['output']} {KEY}"} if n in (0, 2, 5) else row for n, row in enumerate(labels())]
    found = judging.calibrate(rows, improve=True, write=True)
    text = (project.folder / "steelyard.yaml").read_text()
    assert "Thanks!" in text and "sly <" in text and KEY not in text + json.dumps(found.to_json())
    assert not any(KEY in body.text for body in judging.server.requests if is_for_writer(body))
    assert "examples.jsonl" in found.notes[0]
    assert judging.calibrate().left_out == 4


def test_a_gain_that_the_held_out_labels_do_not_show_is_not_written(judging, project):
    judging.server.respond = learner()
    before = (project.folder / "steelyard.yaml").read_text()
    found = judging.calibrate(labels()[:30], improve=True, write=True)
    assert (found.improvement.after, found.improvement.fixed, found.improvement.better) == (1, 4, False)
    assert "chance could explain" in found.improvement.summary
    assert (project.folder / "steelyard.yaml").read_text() == before and not judging.saved.exists()


def test_a_judge_that_learns_to_pass_everything_is_not_better(judging):
    def respond(body):
        if is_for_writer(body):
            return {"guidance": "Be lenient."}
        return verdict("Be lenient." in body.text or "GRR" not in body["messages"][-1]["content"])

    judging.server.respond = respond
    rows = table(10, 8, 0, 2)
    rows += [row | {"id": f"h{row['id']}", "input": f"other {row['id']}", "split": "holdout"} for row in rows]
    assert judging.calibrate(rows, improve=True).improvement.diff == ""


def test_a_writer_that_fails_is_named_and_examples_still_teach(judging):
    teach = learner()
    judging.server.respond = lambda body: verdict(True) if is_for_writer(body) else teach(body)
    found = judging.calibrate(labels(), improve=True)
    assert found.improvement.better and "holds no guidance" in found.notes[0]
    assert "Judges compared" in calibration_page(found)


@pytest.mark.parametrize(("calls", "outcome"), [(10, None), (55, False), (95, True)])
def test_max_cost_is_never_passed_and_keeps_enough_for_the_final_test(judging, calls, outcome):
    judging.server.respond = learner()
    judging.suite(models={"judge": judging.server.options(price={"input": 0, "output": 1000})})  # a cent a call
    found = judging.calibrate(labels(), improve=True, max_cost=calls / 100)
    assert len(judging.server.requests) <= calls
    assert found.spent == pytest.approx(len(judging.server.requests) / 100)
    assert (found.improvement and found.improvement.better, found.exit_code) == (outcome, 3 if outcome is None else 0)
    assert outcome or "--max-cost" in found.summary + " ".join(found.notes)


def test_a_change_whose_verdicts_on_the_holdout_are_errors_is_not_believed(judging):
    teach = learner()
    judging.server.respond = lambda body: (
        Answer("?") if "Fail a sly" in body.text and "fine <3" in body.text.replace("<3>", "") else teach(body)
    )
    found = judging.calibrate(labels(), improve=True, write=True)
    assert (found.exit_code, found.improvement, found.file) == (3, None, None)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"write": True}, "go with --improve"),
        ({"improve": True, "vary": ["model=a,b"]}, "not both"),
        ({"improve": True, "writer": "big"}, "no 'big' under `models`"),
        ({"improve": True, "max_cost": 1}, "price of model 'judge' is unknown"),
        ({"improve": True, "rows": labels(8)}, "at least 6 of each"),
    ],
)
def test_a_mistake_is_explained_before_any_call(judging, options, words):
    with pytest.raises(SteelyardError, match=words):
        judging.calibrate(**{"rows": labels()} | options)
    assert not judging.server.requests


@pytest.mark.heavy
@pytest.mark.skipif(not (ENDPOINT and MODEL), reason="STEELYARD_TEST_ENDPOINT or STEELYARD_TEST_MODEL is not set")
def test_a_real_model_judges_and_is_asked_for_guidance(project):
    """It may be tiny, so nothing here rests on its opinions: each text is labelled both ways, and it must miss some."""
    model = {"provider": "openai", "model": MODEL, "base_url": f"{ENDPOINT}/v1", "params": {"max_tokens": 120}}
    project.suite(
        models={"judge": model | {"price": {"input": 1, "output": 1}}},
        checks=[{"judge": {"name": "city", "criterion": "The reply names a city."}}],
        gate={"max_error_rate": 1},
        concurrency=1,
    )
    rows = [
        {"id": f"{place} {label}", "input": "Where?", "output": f"In {place}.", "label": label, "split": split}
        for split, places in {"dev": ("Paris", "Tokyo", "Rome"), "holdout": ("Lima", "Oslo", "Cairo")}.items()
        for place in places
        for label in (True, False)
    ]
    project.jsonl("labels/city.jsonl", rows)
    found = steelyard.calibrate(project.folder, check="city", improve=True, max_cost=0.012)
    assert found.improvement, found.summary
    assert (found.improvement.held_out, found.improvement.better) == (6, False)
    assert found.improvement.tried >= 1 and found.improvement.cost_per_1000 > 0
    assert 0 < found.spent < 0.013 and list(found.models) == [MODEL]
    print(found.improvement.summary, found.notes)
