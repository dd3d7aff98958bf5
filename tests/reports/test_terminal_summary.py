import pytest

import steelyard
from steelyard.api.result import report_data
from steelyard.reports.terminal.summary import summary_lines
from support.results import in_full, recorded


@pytest.mark.slow
def test_a_thousand_cases_with_five_hundred_failures_fit_on_a_screen(project):
    checks = [{"contains": {"name": f"check_{n}", "text": "good", "min_rate": 0.9}} for n in range(12)]
    project.suite(checks=checks, gate={"rule": "tolerance"})
    cases = [
        {"id": f"case-{n}", "input": f"Question {n}. " * 40, "tags": [f"topic-{n % 45}"], "expected_score": n % 3}
        for n in range(1000)
    ]
    project.jsonl("cases.jsonl", cases)
    good = {case["id"]: {"output": "good\n" * 50, "score": case["expected_score"]} for case in cases}
    recorded(project, good, accept=True)
    result = recorded(project, good | {case["id"]: {"output": "bad\n" * 50, "score": 5} for case in cases[:500]})
    assert result.checks["check_0"].failed == 500

    for width in (60, 80, 120):
        lines = [line.text for line in summary_lines(report_data(result), width)]
        assert len("\n".join(lines).splitlines()) <= 40
        assert lines[0].startswith("REGRESSION")
        assert lines[-1] == f"hash {result.hash}"
        assert any(line.startswith("    now    bad") for line in lines)
    assert len(summary_lines(report_data(result), everything=True)) > 500


def test_escape_codes_and_rich_markup_stay_text(project):
    def hostile(where):
        return f"\x1b[2J[red]{where}[/x]\x07"

    project.write(
        "checks.py",
        f"from steelyard import Verdict\ndef fails(case, output): return Verdict('fail', {hostile('reason')!r})",
    )
    project.suite(checks=[{"python": {"call": "checks:fails", "min_rate": 1}}])
    project.jsonl("cases.jsonl", [{"id": hostile("id"), "input": hostile("input"), "tags": [hostile("tag")]}])
    project.jsonl("outputs.jsonl", [{"id": hostile("id"), "output": hostile("output")}])
    done = project.cli("run", "--outputs", "outputs.jsonl")
    assert done.code == 1
    shown = project.cli("show")
    assert not {"\x1b", "\x07"} & set(done.out + done.err + shown.out)
    for where in ("id", "tag", "input", "output", "reason"):
        assert rf"\x1b[2J[red]{where}[/x]\x07" in (shown if where == "tag" else done).out


def test_cases_own_checks_get_a_row_when_they_regress_together(project):
    project.suite(checks=["not_empty"])
    own = [{"id": f"c{n}", "input": "q", "checks": [{"contains": {"name": f"a{n}", "text": "a"}}]} for n in range(40)]
    project.jsonl("cases.jsonl", own)

    def run(broken):
        outputs = [{"id": f"c{n}", "output": "b" if n < broken else "a"} for n in range(40)]
        return steelyard.run(project.folder, outputs=project.jsonl("o.jsonl", outputs))

    steelyard.accept(run(0), by="tester", reason="first")
    assert "\ncases.checks " not in in_full(run(0))
    [row] = [line.split() for line in in_full(run(20)).splitlines() if line.endswith("own checks together")]
    assert row[:7] == ["cases.checks", "50.0%", "-", "-", "-", "100.0%", "REGRESSION;"]
