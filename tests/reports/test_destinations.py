import json
import os
from dataclasses import fields
from pathlib import Path

import pytest

from steelyard import SteelyardError
from steelyard.analysis.document import CheckResult, Comparison, Difference, Document, Obstacle
from steelyard.cli.destinations import Destinations
from steelyard.core.run import RunWarning, Scope, Usage
from support.results import recorded


@pytest.fixture
def suite(project, monkeypatch):
    project.suite(checks=[{"not_empty": {"min_rate": 1}}])
    project.jsonl("cases.jsonl", [{"id": "a", "input": "?"}])
    monkeypatch.chdir(project.folder)
    return project


def test_a_red_run_writes_every_file_and_markdown_may_take_standard_output(suite):
    suite.jsonl("outputs.jsonl", [{"id": "a", "output": ""}])
    files = ["--json", "out/r.json", "--html", "out/r.html", "--junit", "out/r.xml", "--csv", "out/r.csv"]
    done = suite.cli("run", "--outputs", "outputs.jsonl", "--markdown", "-", *files, env={"PYTHONIOENCODING": "ascii"})
    assert done.code == 1
    assert done.out.startswith("## ❌ `test`: FAILED, blocked")
    assert done.out.endswith("</sub>\n")
    assert json.loads(Path("out/r.json").read_text())["decision"] == "failed"
    assert sorted(path.name for path in Path("out").iterdir()) == ["r.csv", "r.html", "r.json", "r.xml"]


def test_report_writes_a_page_by_default_and_says_so(suite):
    result = recorded(suite, {"a": ""})
    done = suite.cli("report")
    assert done.code == 0
    assert done.out.startswith(f"Wrote report.html for run {result.run_id}.")
    assert result.hash[:12] in Path("report.html").read_text(encoding="utf-8")


def test_a_bad_destination_is_found_before_the_system_is_called(suite):
    suite.write("bot.py", "def answer(case):\n    open('called', 'w').close()\n    return 'hi'\n")
    suite.suite(checks=["not_empty"], system={"python": "bot:answer"})
    cases = Path("cases.jsonl").read_bytes()
    done = suite.cli("run", "--csv", "cases.jsonl")
    assert (done.code, Path("cases.jsonl").read_bytes(), Path("called").exists()) == (2, cases, False)
    assert "would overwrite" in done.err


@pytest.mark.parametrize(
    ("paths", "words"),
    [
        ({"json": "baseline.json"}, "would overwrite"),
        ({"markdown": "./steelyard.yaml"}, "would overwrite"),
        ({"json": "outputs.jsonl"}, "would overwrite"),
        ({"html": "."}, "is a folder"),
        ({"html": "cases.jsonl/report.html"}, "cannot be written"),
        ({"junit": "pipe"}, "pipe or a device"),
        ({"json": "-", "markdown": "-"}, "--json and --markdown both name -"),
        ({"html": "a", "csv": "b/../a"}, "both name"),
    ],
)
def test_a_destination_that_would_lose_something_is_refused(suite, paths, words):
    os.mkfifo("pipe")
    with pytest.raises(SteelyardError, match=words):
        Destinations(**{kind: Path(path) for kind, path in paths.items()}).check(Path(), Path("outputs.jsonl"))


def test_the_manual_names_every_key_of_the_result_document():
    manual = (Path(__file__).parents[2] / "docs/reference/reports.md").read_text(encoding="utf-8")
    parts = (Document, CheckResult, Difference, Comparison, Obstacle, RunWarning, Usage, Scope)
    assert [field.name for part in parts for field in fields(part) if f"`{field.name}`" not in manual] == []
