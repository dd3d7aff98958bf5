"""Labels and fields that only holdout cases expect are gated, and named nowhere."""

import json

import pytest

import steelyard

BOT = """
import json, os

def answer(case):
    said = case.input["say"]
    return "{}" if case.id in os.environ["BROKEN"].split() else said if isinstance(said, str) else json.dumps(said)

def by_key(case, output):
    return {key: key in output.text for key in case.expected}
"""
KINDS = {
    "label": ("classification", "billing", "chargeback"),
    "field": ("fields", {"order": {"total": 1}}, {"order": {"total": 1, "chargeback": {"fee.eur": 2}}}),
    "python": ({"python": "bot:by_key"}, {"total": 1}, {"total": 1, "chargeback": 2}),
}
REPORTS = ("json", "html", "markdown", "junit", "csv")


def write(project, kind, *, also_in_dev=False):
    check, common, rare = KINDS[kind]
    cases = [{"id": f"d{n}", "input": {"say": common}, "expected": common} for n in range(6)]
    cases += [{"id": f"h{n}", "input": {"say": rare}, "expected": rare, "split": "holdout"} for n in range(3)]
    project.jsonl("cases.jsonl", cases + [{"id": "new", "input": {"say": rare}, "expected": rare}] * also_in_dev)
    project.write("bot.py", BOT)
    system = {"python": "bot:answer", "deterministic": True, "env": {"BROKEN": "${BROKEN:-none}"}}
    project.suite(system=system, checks=[check])


def accept(project):
    result = steelyard.run(project.folder, split="all")
    steelyard.accept(result, by="tester", reason="looks right")
    return result


@pytest.mark.parametrize("kind", KINDS)
def test_a_break_in_the_holdout_is_red_and_no_file_has_its_names(project, kind):
    write(project, kind)
    accept(project)
    options = [word for report in REPORTS for word in (f"--{report}", f"report.{report}")]
    done = project.cli("run", "--split", "all", *options, env={"BROKEN": "d0 h0 h1 h2"})
    files = [path.read_text(encoding="utf-8") for path in project.folder.glob("report.*")]
    assert (done.code, len(files)) == (1, len(REPORTS))
    for text in (done.text, project.cli("show", "latest").text, (project.folder / "baseline.json").read_text(), *files):
        assert "chargeback" not in text
    fallen = [each["check"] for each in json.loads((project.folder / "report.json").read_text())["regressions"]]
    assert any("(holdout " in name for name in fallen)


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("at_first", [False, True])
def test_a_name_that_enters_or_leaves_the_dev_cases_is_still_compared(project, monkeypatch, kind, at_first):
    write(project, kind, also_in_dev=at_first)
    before = accept(project)
    write(project, kind, also_in_dev=not at_first)
    assert {each.code for each in steelyard.run(project.folder, split="all").obstacles} <= {"case_removed"}
    monkeypatch.setenv("BROKEN", "h0 h1 h2")
    broken = steelyard.run(project.folder, split="all")
    for result in (broken, steelyard.compare(before, broken)):
        assert any(("(holdout " if at_first else "chargeback") in each.check for each in result.regressions)
        assert at_first != ("chargeback" in json.dumps(result.to_json()))
