"""The seven ways in which a grader's figures mislead, each set and then caught through the command line."""

import json
import re
import shutil

import pytest

from support.project import Project
from support.shared import DATA, ROOT, needs_data

EXAMPLE = ROOT / "examples" / "exam-grader"
TRAPS = re.findall(r"^\| `(trap-\S+)` \|.*\| (`.*`) \| (\d) \|$", (EXAMPLE / "README.md").read_text("utf-8"), re.M)
EXPLAINED = "The answer was compared with the rubric, step by step."


def warnings(document):
    return {warning["code"]: warning for warning in document["warnings"]}


def graded(project, expected, **keys):
    project.suite(**keys)
    rows = [{"id": f"c{n}", "input": n, "expected_score": score, "max_score": 3} for n, score in enumerate(expected)]
    project.jsonl("cases.jsonl", rows)


def recorded(project, scores, silent=()):
    rows = [
        {"id": f"c{n}", "score": score, "output": "" if n in silent else EXPLAINED, "model": "grader-1"}
        for n, score in enumerate(scores)
    ]
    return project.jsonl("outputs.jsonl", rows)


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    """The example with its healthy run accepted, and that run's document."""
    project = Project(tmp_path_factory.mktemp("example"))
    shutil.copytree(EXAMPLE, project.folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".*", "baseline.json"))
    healthy = project.run().document
    project.accept(healthy["hash"])
    return project, healthy


def test_the_healthy_example_raises_no_warning_and_passes_its_probes(example):
    project, first = example
    assert (first["score"]["exact"], first["warnings"]) == (pytest.approx(30 / 36), [])
    again = project.run().document
    assert (again["decision"], again["warnings"]) == ("pass", [])
    assert project.cli("probe", "references", "--synonyms", "synonyms.txt", "--list-markers").code == 0


def test_the_example_describes_all_seven_traps():
    assert [suite for suite, *_ in TRAPS] == sorted(path.name for path in EXAMPLE.glob("trap-*.yaml"))
    assert len(TRAPS) == 7


@pytest.mark.slow
@pytest.mark.parametrize(("suite", "codes", "exit_code"), TRAPS)
def test_each_trap_of_the_example_is_caught_as_its_readme_says(example, suite, codes, exit_code):
    done = example[0].cli("run", suite)
    assert done.code == int(exit_code)
    for code in re.findall(r"\w+", codes):
        assert code in done.text
        assert f"warning {code}:" in example[0].cli("show", "--suite", suite).text


def test_a_probe_names_the_word_that_is_marked_down(example):
    done = example[0].cli("probe", "references", "trap-6-stable-errors.yaml", "--synonyms", "synonyms.txt")
    assert done.code == 1
    assert "leaves-01 - synonym (carbon dioxide -> CO2): got 2, 2, 2, not 3" in done.text


def test_a_constant_system_on_29_of_30_at_the_maximum_is_flagged_and_can_be_fatal(project):
    graded(project, [3] * 29 + [1], warnings={"fatal": ["no_better_than_constant"]})
    done = project.cli("audit", "--outputs", recorded(project, [3] * 30))
    assert done.code == 1
    assert "exact 96.7% (always answering 3: 96.7%), too high 3.3%, too low 0.0%" in done.text
    assert "add cases that expect others" in done.text.partition("no_better_than_constant")[2]
    assert "each case was run once" in done.text.partition("What these figures do not show")[2]


def test_16_silent_zeros_among_110_are_all_listed(project):
    expected = [0] * 8 + [2] * 8 + [n % 4 for n in range(94)]
    graded(project, expected)
    silent = [f"c{n}" for n in range(16)]
    done = project.cli("run", "--outputs", recorded(project, [0] * 16 + expected[16:], silent=range(16)))
    assert f"16 ({', '.join(silent)}) without them: exact 100.0%" in done.text
    audit = project.cli("audit", "--json", "-")
    assert audit.code == 0
    assert warnings(audit.document)["suspicious_zero"]["cases"] == silent
    assert audit.document["blind_spots"]


def test_fewer_overscores_bought_with_more_underscores_exits_1(project):
    graded(project, [1, 2] * 50)
    project.accept(project.run("--outputs", recorded(project, [2, 3] * 8 + [1, 2] * 42)).document["hash"])
    done = project.run("--outputs", recorded(project, [1, 2] * 43 + [0, 1] * 7))
    assert done.document["score"]["exact"] == 0.86  # up from 0.84
    assert (done.code, [each["check"] for each in done.document["regressions"]]) == (1, ["score.under"])
    assert warnings(done.document)["tradeoff"]["cases"] == [f"c{n}" for n in range(86, 100)]


def test_an_audit_shows_the_holdouts_totals_and_none_of_its_cases(project):
    project.suite(warnings={"silence": ["holdout_looks"]})
    dev = [{"id": f"c{n}", "input": n, "expected_score": n % 3 + 1} for n in range(30)]
    hidden = [{"id": f"hidden-{n}", "input": "unseen", "expected_score": 2, "split": "holdout"} for n in range(10)]
    project.jsonl("cases.jsonl", dev + hidden)
    scores = [{"id": row["id"], "score": row["expected_score"], "output": EXPLAINED} for row in dev]
    outputs = project.jsonl("outputs.jsonl", scores + [{"id": row["id"], "score": 0} for row in hidden])
    run_id = project.run("--outputs", outputs, "--split", "all").document["run_id"]
    text = project.cli("audit", "--run", run_id).text
    for phrase in ("holdout, 10 cases: exact 0.0%", "holdout_gap", "model_unreported", "silences: holdout_looks"):
        assert phrase in text
    assert not re.search("hidden|unseen|holdout has now been run", text)


def test_an_audit_with_no_run_says_how_to_make_one(project):
    graded(project, [1])
    done = project.cli("audit")
    assert done.code == 2
    assert "steelyard run" in done.text


@needs_data
@pytest.mark.parametrize("grader", ["strong", "weak"])
def test_real_graders_get_the_independent_figures_with_nulls_as_errors(project, grader):
    project.suite(cases=str(DATA / "graded" / "cases.jsonl"))
    document = project.run("--outputs", DATA / "graded" / f"{grader}.jsonl").document
    for name, value in json.loads((DATA / "expected.json").read_text("utf-8"))["graded"][grader].items():
        assert document["score"][name] == pytest.approx(value), name
    assert "suspicious_zero" not in warnings(document)
