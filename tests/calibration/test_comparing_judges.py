"""`calibrate --vary`, what changed since the last calibration, held-out labels, and what the pages show."""

import json

import pytest

import steelyard
from steelyard import SteelyardError
from steelyard.reports.html import calibration_page, pairwise_page
from steelyard.reports.terminal.judges import calibration_lines
from support.judged import table
from support.llm import verdict
from support.media import png
from support.pages import entries_of

PRICES = {"judge": 100, "middle": 10, "tiny": 1}


def printed(result):
    return "\n".join(line.text for line in calibration_lines(result, 120))


@pytest.fixture
def three_models(judging):
    """`judge` is always right, `middle` misses one output, and `tiny` passes everything."""

    def respond(body):
        text = body["messages"][-1]["content"]
        is_missed = body["model"] == "tiny" or (body["model"] == "middle" and "GRR 20." in text) or "LAX" in text
        return verdict("GRR" not in text or is_missed)

    judging.server.respond = respond
    prices = {name: {"input": 0, "output": price} for name, price in PRICES.items()}
    judging.suite(models={name: judging.server.options(model=name, price=prices[name]) for name in PRICES})
    return judging


def test_the_cheapest_model_that_cannot_be_told_from_the_best_is_chosen(three_models, project):
    project.jsonl("labels/polite.jsonl", table(20, 0, 0, 8))
    done = project.cli("calibrate", "--check", "polite", "--vary", "model=judge,middle,tiny", "--json", "out.json")
    choice = json.loads((project.folder / "out.json").read_text())["choice"]
    assert (done.code, choice["recommended"], choice["best"]) == (0, "model=middle", "model=judge"), done.text
    assert [(each["current"], each["worse"]) for each in choice["variants"]] == [
        (True, False),
        (False, False),
        (False, True),
    ]
    assert [each["cost_per_1000"] for each in choice["variants"]] == pytest.approx([1, 0.1, 0.01])
    assert "Choose model=middle" in done.text and "points behind" in done.text
    assert not three_models.saved.exists()


def test_prompts_and_a_models_keys_are_varied_beside_the_current_judge(three_models, project):
    project.write("strict.md", "{{ criterion }} {{ output }}")
    project.write("lax.md", "LAX {{ output }}")
    rows = table(4, 0, 0, 8)
    rows[0]["split"] = "holdout"
    found = three_models.calibrate(rows, vary={"prompt": ["strict.md", "lax.md"]})
    worse = {each.name: each.worse for each in found.choice.variants}
    assert worse == {"current": False, "prompt=strict.md": False, "prompt=lax.md": True}
    assert (found.choice.variants[0].n, found.choice.holdout.n) == (11, 1)
    assert "prompt=lax.md" in calibration_page(found)

    found = three_models.calibrate(vary=["models.judge.model=judge,tiny"])
    assert found.choice.recommended == "model=judge" and "one `price`" in found.notes[0]


def test_a_comparison_that_max_cost_cuts_short_chooses_nothing(three_models):
    found = three_models.calibrate(table(5, 0, 0, 5), vary=["model=judge,middle"], max_cost=0.0105)
    assert (found.exit_code, found.choice) == (3, None)
    assert found.spent <= 0.0105


@pytest.mark.parametrize(
    ("vary", "words"),
    [
        ("model=judge,huge", "--vary model=huge: .*no 'huge' under `models`"),
        ("prompt=none.md", "--vary prompt=none.md: "),
        ("negate=true,false", "does not decide the verdicts"),
        ("system.version=1,2", "does not decide the verdicts"),
        ("models.tiny.model=a,b", "changes nothing"),
        ("models.judge.temperature=0,1", "temperature"),
    ],
)
def test_a_wrong_variant_is_explained_before_any_call(three_models, vary, words):
    with pytest.raises(SteelyardError, match=words):
        three_models.calibrate(table(1, 0, 0, 1), vary=[vary])
    assert not three_models.server.requests


def test_a_calibration_says_what_it_fixed_and_broke_since_the_last(judging):
    rows = table(2, 1, 2, 1)
    rows[4]["split"] = "holdout"
    assert judging.calibrate(rows).since_last is None
    judging.suite(judge={"guidance": "Be strict."})
    judging.server.respond = lambda body: verdict("Be strict." not in body.text or "fine 0." in body.text)
    found = judging.calibrate()
    assert (found.since_last.n, found.since_last.fixed, found.since_last.broke) == (5, ["l3"], ["l1"])
    assert "fixed 1 (l3) and broke 1 (l1) of 5 outputs" in printed(found)

    rows[1]["label"] = False  # a corrected label is no doing of the judge's
    assert "Since the last" not in printed(judging.calibrate(rows))


def test_held_out_labels_are_counted_apart_and_never_listed(judging):
    rows = table(2, 2, 2, 2, label_note="a note")
    found = judging.calibrate([row | {"split": "holdout"} if n % 2 else row for n, row in enumerate(rows)])
    assert (found.n, found.holdout.n, found.holdout.agreement) == (8, 4, 0.5)
    assert [each.id for each in found.disagreements] == ["l2", "l4"]
    for report in (json.dumps(found.to_json()), printed(found), calibration_page(found)):
        assert "question 2" in report and not any(f"question {n}" in report for n in (1, 3, 5, 7))
    assert "Held out, and never listed: the judge agrees with 50% of 4 labels" in printed(found)


def test_the_calibration_page_keeps_notes_on_agreed_fails_and_marks_a_settling_label(judging):
    good, missed, caught = table(1, 0, 1, 1, labelled_by="ann")
    settled = [missed, missed | {"label": True, "labelled_by": "bob"}, missed | {"label_settles": True}]
    entries = entries_of(calibration_page(judging.calibrate([good, *settled, caught | {"label_note": "It growls."}])))
    assert {name: list(entry["marks"]) for name, entry in entries.items()} == {"l1": ["misses"], "l2": ["noted"]}
    labels = {name: entry["sides"][0]["answers"][0]["blocks"][0]["texts"] for name, entry in entries.items()}
    assert labels["l1"] == [["fail", "by ann"], ["pass", "by bob"], ["fail", "settled by ann"]]
    assert labels["l2"] == [["fail", "by ann: It growls."]]


def test_both_pages_show_attachments_chats_and_transcripts(judging, project):
    (project.folder / "photo.png").write_bytes(png(1))
    judging.suite(cases={"path": "cases.jsonl", "attachments": ["photo"]})
    case = {"id": "c", "input": [{"role": "user", "content": "Refund this."}], "photo": "photo.png"}
    project.jsonl("cases.jsonl", [case])

    def transcript(order):
        call = {
            "id": "1",
            "type": "function",
            "function": {"name": "refund", "arguments": json.dumps({"order": order})},
        }
        return [{"role": "assistant", "tool_calls": [call]}, {"role": "assistant", "content": "Done."}]

    judging.server.respond = verdict(True)
    calibration = judging.calibrate([case | {"messages": transcript(1), "label": False}])
    judging.server.respond = {"reason": "because", "winner": "first"}
    for side, order in (("a", 1), ("b", 2)):
        project.jsonl(f"{side}.jsonl", [{"id": "c", "messages": transcript(order)}])
    pairs = steelyard.pairwise("a.jsonl", "b.jsonl", check="polite")
    for page in (calibration_page(calibration), pairwise_page(pairs)):
        entry = entries_of(page)["c"]
        assert entry["pictures"][0]["url"].startswith("data:image/png;base64,")
        assert entry["blocks"][0]["texts"] == [["user", "Refund this."]]
        steps = entry["sides"][0]["answers"][0]["steps"]
        assert [(step["caption"], step["text"]) for step in steps] == [
            ("assistant calls refund", "order: 1"),
            ("assistant", "Done."),
        ]
    assert entry["sides"][1]["answers"][0]["steps"][0]["act"] != steps[0]["act"]
    assert str(project.folder) not in json.dumps([calibration.to_json(), pairs.to_json()])
