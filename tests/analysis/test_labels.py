import random

import pytest
from sklearn import metrics

import steelyard
from steelyard.analysis.assess import assess
from steelyard.analysis.document import from_json
from steelyard.analysis.references import Reference, References
from steelyard.core.errors import SteelyardError
from steelyard.core.run import Run, Sample
from steelyard.core.setup import Setup
from support.results import recorded
from support.runs import case, check

TICKETS = ["fraud"] * 5 + ["billing"] * 195 + ["login"] * 200


def suite(project, truth, check="classification", **keys):
    project.jsonl("cases.jsonl", [{"id": f"c{n}", "input": f"q{n}", "expected": each} for n, each in enumerate(truth)])
    project.suite(checks=[check], **keys)


def answered(project, labels, changes=(), **options):
    return recorded(project, {f"c{n}": dict(changes).get(n, label) for n, label in enumerate(labels)}, **options)


def repeated(project, repeats):
    rows = [{"id": f"c{n}", "output": label} for labels in repeats for n, label in enumerate(labels)]
    return steelyard.run(project.folder, outputs=project.jsonl("outputs.jsonl", rows))


@pytest.mark.parametrize("repeats", [1, 3])
def test_the_figures_are_those_of_scikit_learn(project, repeats):
    draw, names = random.Random(repeats), ["a", "b.c", "never given", "rare"]
    truth = draw.choices(names, [10, 6, 2, 1], k=120)
    slips = ["a", "b.c", "rare", "no idea"]
    given = [[t if draw.random() < 0.7 and t in slips else draw.choice(slips) for t in truth] for _ in range(repeats)]
    suite(project, truth)
    result = repeated(project, given)
    found = result.to_json()["checks"]["classification"]

    true, said = truth * repeats, [label for labels in given for label in labels]
    figures = metrics.precision_recall_fscore_support(true, said, labels=names, zero_division=0)
    for name, precision, recall, f1, support in zip(names, *figures, strict=True):
        precision = None if name == "never given" else precision
        wanted = {"precision": precision, "recall": recall, "f1": f1, "support": support / repeats}
        assert found["labels"][name] == pytest.approx(wanted)
    assert result.checks["classification.rare.precision"].rate == pytest.approx(figures[0][3])
    assert found["rate"] == pytest.approx(metrics.accuracy_score(true, said))
    assert found["macro_f1"] == pytest.approx(metrics.f1_score(true, said, labels=names, average="macro"))
    matrix = metrics.confusion_matrix(true, said, labels=[*names, "no idea"])[:-1]
    assert [list(row.values()) for row in found["confusion"].values()] == matrix.tolist()
    assert found["unknown"] == said.count("no idea") == sum(row["(unknown)"] for row in found["confusion"].values())
    constant = metrics.f1_score(truth, ["a"] * 120, average="macro")
    assert found["best_constant"] == pytest.approx(
        {"label": "a", "accuracy": truth.count("a") / 120, "macro_f1": constant}
    )
    assert from_json(result.to_json()).checks == result.checks


@pytest.mark.parametrize("deterministic", [True, False])
@pytest.mark.slow
def test_a_rare_label_cannot_collapse_behind_the_accuracy(project, deterministic):
    suite(project, TICKETS, system={"deterministic": deterministic})
    steelyard.accept(repeated(project, [TICKETS] * 3), by="tester", reason="looks right")

    eager = repeated(project, [["fraud" if n < 8 or n > 396 else label for n, label in enumerate(TICKETS)]] * 3)
    [fall] = eager.regressions
    assert (fall.check, fall.baseline, fall.current) == ("classification.fraud.precision", 1, pytest.approx(5 / 11))
    assert (len(fall.broke), eager.checks["classification"].labels["fraud"].recall) == (6, 1)

    blind = repeated(project, [[label.replace("fraud", "login") for label in TICKETS]] * 3)
    assert (blind.exit_code, blind.regressions[0].check, blind.obstacles) == (1, "classification.fraud.recall", [])


@pytest.mark.slow
def test_precision_that_holds_or_is_mended_is_not_red(project):
    suite(project, TICKETS, system={"deterministic": True})
    answered(project, TICKETS, {0: "?", 1: "?", 2: "?", 3: "?", 10: "fraud"}, accept=True)
    assert answered(project, TICKETS).decision == "pass"
    assert answered(project, TICKETS, {10: "fraud", 11: "fraud"}).decision == "pass"  # 5 of 7 is better than 1 of 2
    assert answered(project, TICKETS, dict.fromkeys(range(10, 16), "fraud")).exit_code == 1


def test_a_case_with_a_new_label_does_not_edit_the_check(project):
    suite(project, ["a", "b"] * 5)
    answered(project, ["a", "b"] * 5, accept=True)
    suite(project, ["a", "b"] * 5 + ["c"])
    assert answered(project, ["a", "b"] * 5 + ["c"]).decision == "pass"


@pytest.mark.parametrize(
    ("options", "answer", "given"),
    [
        ({}, " fraud\n", "fraud"),
        ({}, "Fraud", "(unknown)"),
        ({"ignore_case": True}, "Fraud", "fraud"),
        ({}, "not fraud", "(unknown)"),
        ({}, "", "(unknown)"),
        ({}, {"output": 1}, "1"),
        ({"labels": ["fraud", "1", "spam"]}, "spam", "spam"),
        ({"extract": {"path": "$.label"}}, '{"label": "fraud"}', "fraud"),
        ({"extract": {"path": "$.label"}}, "Sorry.", "(unknown)"),
    ],
)
def test_how_an_answer_is_read(project, options, answer, given):
    suite(project, ["fraud", 1.0], {"classification": options})
    assert answered(project, [answer, "1"]).checks["classification"].confusion["fraud"][given] == 1


@pytest.mark.parametrize(
    ("truth", "options", "message"),
    [(["fraud", "Fraud"], {}, "Spell them alike"), (["fruad"], {"labels": ["fraud"]}, "c0' expects 'fruad'")],
)
def test_a_slip_in_the_expected_labels_stops_the_run(project, truth, options, message):
    suite(project, truth, {"classification": options})
    with pytest.raises(SteelyardError, match=message):
        answered(project, truth)


def classified(*rows):
    """A row is a case: its right label, then the label given in each repeat, or None for an error of the system."""

    def sample(right, given):
        if given is None:
            return Sample({"c": "error"}, system_error=True)
        status = "pass" if given == right else "fail"
        return Sample({"c": status, f"c.{right}.recall": status, f"c.{given}.precision": status})

    records = [case(f"c{n}", samples=tuple(sample(row[0], each) for each in row[1:])) for n, row in enumerate(rows)]
    return Run("run", Setup("test", checks={"c": check(kind="classification")}), tuple(records))


def beside_noise(before, now):
    """Of 300 other cases, 8 newly fail and 8 newly pass, which is the noise."""
    steady, wavering = ["aa", "bb"] * 142, ["aa", "bb"] * 4
    slips = ["ab", "ba"] * 4
    earlier = classified(*before, *steady, *wavering, *slips)
    return assess(classified(*now, *steady, *slips, *wavering), References([Reference(earlier)]))


@pytest.mark.parametrize(
    ("before", "now", "row", "outcome"),
    [
        (["rr"] * 12, ["ra"] * 3 + ["rr"] * 9, "recall", "within_noise"),
        (["rr"] * 2 + ["ss"] * 2, ["ra", "rr"] + ["ss"] * 2, "recall", "within_noise"),  # half, but only one case
        (["rr", "aa"], ["rr", "ar"], "precision", "within_noise"),
        (["rr"] * 2, ["ra"] * 2, "recall", "inconclusive"),
        (["rr"] * 3, ["ra"] * 3, "recall", "inconclusive"),
        (["rr"] * 8, ["ra"] * 8, "recall", "regression"),
    ],
)
def test_a_labels_usual_dip_is_noise_and_its_collapse_is_not(before, now, row, outcome):
    document = beside_noise(before, now)
    [found] = [each for each in document.comparison.differences if each.check == f"c.r.{row}"]
    assert (found.worse, found.outcome) == (True, outcome)
    assert document.decision == {"within_noise": "pass", "inconclusive": "needs_approval"}.get(outcome, outcome)


@pytest.mark.parametrize(
    ("size", "errors", "decision"), [(5, 5, "invalid"), (5, 3, "invalid"), (5, 2, "pass"), (1, 1, "pass")]
)
def test_errors_cannot_take_a_rare_label_unseen(size, errors, decision):
    document = beside_noise(["rr"] * size, [("r", None)] * errors + ["rr"] * (size - errors))
    assert document.decision == decision
    assert (f"c.r.recall ({errors} of {size} cases) ended in an error" in document.summary) == (decision == "invalid")


@pytest.mark.parametrize(("truth", "answers"), [(["TRUE", "FALSE"], [True, "False"]), (["1.0", 0], ["1", 0.0])])
def test_a_flag_or_a_whole_number_is_one_label_however_it_is_written(project, truth, answers):
    suite(project, truth)
    assert answered(project, answers).checks["classification"].rate == 1


def test_a_classifier_that_always_gives_one_label_gets_a_warning(project):
    truth = ["a"] * 20 + ["b"] * 10
    suite(project, truth)
    codes = [[warning.code for warning in answered(project, given).warnings] for given in (["a"] * 30, truth)]
    assert ["no_better_than_constant" in each for each in codes] == [True, False]
    assert "one_sided_errors" not in codes[0]


@pytest.mark.parametrize(("broken", "decision"), [(2, "pass"), (4, "inconclusive"), (7, "regression")])
def test_a_field_that_nearly_regressed_is_inconclusive_though_its_check_did_not_move(broken, decision):
    def extracted(broken):
        samples = (Sample({"f": "fail", "f.due": "fail" if n < broken else "pass"}) for n in range(25))
        records = tuple(case(f"c{n}", samples=(sample,)) for n, sample in enumerate(samples))
        return Run("run", Setup("test", checks={"f": check(kind="fields")}), records)

    assert assess(extracted(broken), References([Reference(extracted(0))])).decision == decision
