import json

import pytest

import steelyard
from steelyard import SteelyardError
from steelyard.analysis.calibration.note import Confusion
from steelyard.calibration.file import file_stem, read_calibration
from support.judged import table
from support.llm import Answer, verdict
from support.shared import ROOT

SAMPLE = ROOT / "tests" / "formats" / "calibration-1.json"


def concerns(result):
    return [each.code for each in result.warnings if "calibrat" in each.code]


def of_the_run(labels, passes=35):
    """Labels on the outputs of `judging.run`, by the number of the case."""
    return [
        {"id": f"c{n}", "input": f"q{n}", "output": f"{'fine' if n < passes else 'GRR'} {n}", "label": label}
        for n, label in labels.items()
    ]


def test_every_report_shows_the_calibration_and_the_corrected_rate(judging, project):
    rows = of_the_run({n: n > 0 for n in range(7)} | dict.fromkeys(range(35, 45), False))
    judging.calibrate([row | {"labelled_by": "model:big"} for row in rows])
    result = judging.run(passes=35, fails=15)
    check = result.checks["polite"]
    assert (check.rate, check.calibration.corrected_rate) == pytest.approx((0.7, 0.7 * 6 / 7))
    low, high = check.calibration.corrected_interval
    assert 0.3 < low < 0.6 < high < 0.75
    assert concerns(result) == []
    assert steelyard.compare(result, result).checks["polite"].calibration == check.calibration
    assert steelyard.load_result().checks["polite"].calibration == check.calibration

    done = project.cli("run", "--outputs", "out.jsonl", "--markdown", "r.md", "--html", "r.html", "--junit", "r.xml")
    for report in (done.text, *((project.folder / name).read_text() for name in ("r.md", "r.html", "r.xml"))):
        assert "60.0%" in report and "model-labelled" in report.replace("\\", "")


def test_a_floor_is_held_to_the_judges_rate(judging):
    judging.suite(judge={"min_rate": 0.71})
    judging.calibrate(of_the_run(dict.fromkeys(range(50), True)))
    assert judging.run(passes=35, fails=15).decision == "failed"


def test_a_negated_check_is_corrected_the_other_way_round(judging):
    judging.suite(judge={"negate": True})
    judging.calibrate(of_the_run({n: n < 40 for n in range(50)}))
    result = judging.run(passes=35, fails=15)
    for found in (result, steelyard.compare(result, result)):
        assert found.checks["polite"].calibration.corrected_interval == pytest.approx((0.2, 0.2))


def test_labels_on_other_outputs_correct_nothing(judging):
    judging.calibrate(table(45, 5, 10, 40))
    result = judging.run(passes=40, fails=0)
    assert result.checks["polite"].calibration.corrected_rate is None
    assert "none of this run's outputs is labelled" in " ".join(str(result).split())


def test_a_calibration_goes_stale_with_the_criterion_and_not_with_placement(judging):
    judging.calibrate(table(9, 1, 1, 9))
    judging.suite(judge={"advisory": True, "min_rate": 0.1})
    assert concerns(judging.run(2, 1)) == []
    judging.suite(judge={"criterion": "The reply is kind."})
    result = judging.run(2, 1)
    note = result.checks["polite"].calibration
    assert (concerns(result), note.stale, note.corrected_rate, result.exit_code) == (
        ["calibration_stale"],
        True,
        None,
        0,
    )
    assert "kappa" not in str(result)


def test_a_calibration_goes_stale_when_another_model_answers(judging):
    judging.calibrate(table(2, 0, 0, 2))
    judging.server.respond = Answer(verdict(True), model="stub-2")
    [warning] = [each for each in judging.run(2, 1).warnings if each.code == "calibration_stale"]
    assert "stub-2" in warning.message and "--no-cache" in warning.message
    judging.calibrate(cache=False)
    assert concerns(judging.run(2, 1)) == []


def test_a_required_calibration_holds_back_only_gating_judges(judging):
    advisory, required = {"answers": {"advisory": True}}, {"require_calibration": True}
    judging.suite(advisory, gate=required)
    missing = judging.run(2, 1)
    assert (missing.decision, missing.exit_code, concerns(missing)) == ("invalid", 3, ["judge_uncalibrated"])
    assert steelyard.compare(missing, missing).exit_code == 3
    judging.calibrate(table(2, 0, 0, 2))
    assert judging.run(2, 1).exit_code == 0
    judging.suite(advisory, gate=required, judge={"criterion": "Another."})
    assert [each.code for each in judging.run(2, 1).obstacles] == ["calibration_stale"]


def test_a_judge_that_cases_bring_is_calibrated_while_it_is_one_judge(judging, project):
    judging.suite(checks=["not_empty"])
    own = {"checks": [{"judge": {"name": "own", "criterion": "It is kind."}}]}
    assert concerns(judging.run(3, 1, **own)) == ["judge_uncalibrated"]
    judging.calibrate(table(2, 0, 0, 2), check="own")
    assert concerns(judging.run(3, 1, **own)) == []

    rubrics = [[{"judge": {"name": "own", "criterion": f"Rule {n}."}}, {"judge": f"Also {n}."}] for n in range(4)]
    project.jsonl("cases.jsonl", [{"id": f"c{n}", "input": "q", "checks": each} for n, each in enumerate(rubrics)])
    assert concerns(steelyard.run(outputs="out.jsonl")) == ["calibration_stale", "judge_uncalibrated"]
    with pytest.raises(SteelyardError, match="differs from case to case"):
        judging.calibrate(check="own")


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda text: text[:90], "is damaged"),
        (lambda text: "[]", "is damaged"),
        (lambda text: text.replace("45", "-45"), "is damaged"),
        (lambda text: text.replace("true_pass", "passes"), "is damaged"),
        (lambda text: text.replace('"judge"', '"hash"'), "`judge` is missing"),
        (lambda text: '{"format": 2}', "format 2.*Upgrade"),
    ],
)
def test_a_damaged_or_newer_file_stops_everything_before_any_call(judging, project, damage, words):
    project.write("calibrations/polite.json", text := damage(SAMPLE.read_text()))
    for command in (judging.run, lambda: judging.calibrate(table(1, 0, 0, 1))):
        with pytest.raises(SteelyardError, match=rf"polite\.json: .*{words}"):
            command()
    assert not judging.server.requests and judging.saved.read_text() == text


def test_a_calibration_of_format_1_opens_whole(tmp_path):
    """Never regenerate the sample: users have such files."""
    later = json.loads(SAMPLE.read_text()) | {"a_later_key": 1}
    (tmp_path / "later.json").write_text("\ufeff" + json.dumps(later, indent=1), encoding="utf-8", newline="\r\n")
    for path in (SAMPLE, tmp_path / "later.json"):
        found = read_calibration(path)
        assert (found.confusion, found.models) == (Confusion(45, 5, 9.5, 40.5), ["judge-2026-01"])
        assert (found.judge, found.labelled_by["reviewer"]) == ("0f5d6c1b2a39487766554433221100ff", 70)


def test_any_name_gets_a_plain_file_of_its_own():
    names = ["tone_ok", "Tone_OK", "../up", "up", "a/b", "a\\b", "a b", "a-b", "тон", "вид", "nul", ".", "x" * 300]
    stems = [file_stem(name) for name in names]
    assert stems[0] == "tone_ok" and "nul" not in stems and len({stem.lower() for stem in stems}) == len(names)
    assert all(len(stem) < 80 and stem.isascii() and stem.replace("-", "_").isidentifier() for stem in stems)
