import json
import subprocess
from contextlib import contextmanager

import pytest

import steelyard
from steelyard import SteelyardError
from steelyard.api.label import start_labelling
from support.project import COMMAND
from support.serving import fetch


def sitting(labels=None, by="reviewer", **sharing):
    return start_labelling(".", check="polite", run="latest", labels=labels, by=by, **sharing)


def order(labelling):
    ids = []
    while labelling.current:
        ids.append(labelling.view()["id"])
        labelling.answer(None)
    assert ids[: len(ids) // 2] == ids[len(ids) // 2 :]  # what is skipped comes round once more
    return ids[: len(ids) // 2]


def saved(project):
    with (project.folder / "labels" / "polite.jsonl").open(encoding="utf-8-sig") as file:
        return [json.loads(line) for line in file]


@contextmanager
def labelling_page(project):
    command = [*COMMAND, "label", "--check", "polite", "--by", "reviewer", "--no-browser"]
    with subprocess.Popen(command, cwd=project.folder, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().split()[-1]
        finally:
            process.terminate()
        assert "steelyard calibrate --check polite" in process.stdout.read()
    assert process.returncode == 0


def test_the_order_is_a_fixed_shuffle_that_is_blind_to_the_verdicts(judging):
    judging.run(passes=10, fails=2)
    first = order(sitting())
    judging.run(passes=3, fails=9)
    assert order(sitting()) == first != [f"c{n}" for n in range(12)]
    assert len(set(first)) == 12


def test_every_case_comes_before_a_second_output_and_the_holdout_never(judging, project):
    project.jsonl("cases.jsonl", [{"id": name, "input": "q"} for name in "abe"] + [{"input": "h", "split": "holdout"}])
    outputs = [{"id": name, "output": text} for name in "ab" for text in ("one", "one", "two")]
    held = {"id": steelyard.Case(input="h").id, "output": "held out"}
    project.jsonl("out.jsonl", [*outputs, {"id": "e", "error": "crashed"}, held])
    steelyard.run(outputs="out.jsonl", split="all")
    ids = order(sitting())
    assert sorted(ids[:2]) == sorted(ids[2:]) == ["a", "b"]


@pytest.mark.parametrize("negate", [False, True])
def test_labels_resume_and_calibrate_the_judge_without_a_call(judging, project, negate):
    judging.suite(judge={"negate": negate})
    judging.run(passes=3, fails=2, context=["A passage."], tags=["billing"], topic="refunds")
    for answers in (2, 3):
        labelling = sitting(by="model:big")
        for _ in range(answers):
            labelling.answer(("GRR" not in labelling.view()["parts"]["output"][0]) != negate)
            assert labelling.view()["last"]["verdict"] == labelling.view()["last"]["label"]
        del labelling
    assert sitting(overlap=0).current is None
    judging.server.respond = "no call is due"
    found = steelyard.calibrate(check="polite")
    assert (found.n, found.agreement, found.recorded, found.model_labelled, found.tags["billing"].n) == (5, 1, 5, 5, 5)
    assert json.loads(judging.saved.read_text())["models"] == ["stub"]
    assert steelyard.run(outputs="out.jsonl").checks["polite"].calibration.stale is False


def test_saving_and_undoing_keep_every_other_byte_of_the_file(judging, project):
    judging.run(passes=2, fails=1)
    path = project.folder / "mine.jsonl"
    path.write_bytes(earlier := '\ufeff{"input": "q",  "output": "й\u2028", "label": true, "note": 1.10}'.encode())
    labelling = sitting(path)
    labelling.answer(True)
    assert judging.calibrate(labels=path).n == 2
    with path.open("ab") as file:
        file.write(added := b'{"input": "added", "output": "meanwhile", "label": false}\r\n')
    labelling.undo()
    assert path.read_bytes() == earlier + b"\n" + added


@pytest.mark.parametrize(("name", "words"), [("cases.jsonl", "has no `output`"), ("labels.csv", r"Name a \.jsonl")])
def test_a_file_that_cannot_take_labels_is_refused(judging, project, name, words):
    judging.run(passes=1, fails=0)
    with pytest.raises(SteelyardError, match=words):
        sitting(project.folder / name)


def test_the_server_needs_its_token_and_its_host_and_holds_the_verdict_back(judging, project):
    judging.run(passes=0, fails=2)
    with labelling_page(project) as address:
        root = address.rsplit("/", 2)[0]
        assert root.startswith("http://127.0.0.1:")
        assert {fetch(each)[0] for each in (f"{root}/", f"{root}/view", f"{root}/%C3%A9/view")} == {403}
        assert fetch(f"{address}view", Host="example.test")[0] == 403
        assert "default-src 'none'" in fetch(address)[2]["Content-Security-Policy"]
        before = fetch(f"{address}view")[1]
        assert "verdict" not in before and "growl" not in before
        answer = f"{address}pass?key={json.loads(before)['key']}"
        after = json.loads(fetch(answer, "POST")[1])
        assert after["last"] == {
            "id": json.loads(before)["id"],
            "label": True,
            "verdict": False,
            "reason": "by its growl",
        }
        assert fetch(answer, "POST")[0] == 409  # as from a second tab
        assert [(row["label"], row["labelled_by"]) for row in saved(project)] == [(True, "reviewer")]
