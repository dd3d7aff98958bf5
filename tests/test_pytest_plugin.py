import re
import subprocess
import sys

import pytest

STATUS = "PASSED|FAILED|SKIPPED|XFAIL|ERROR"
BOT = """
from pathlib import Path

def answer(case):
    with Path(__file__).with_name("calls").open("a") as calls:
        calls.write("x")
    return "hello"
"""


@pytest.fixture
def suite(project):
    project.write("evals/bot.py", BOT)
    project.write(
        "evals/steelyard.yaml",
        """
        cases: [{input: a, tags: [x]}, {input: b}]
        system: {python: "bot:answer"}
        repeats: 1
        checks:
          - not_empty
          - contains: {name: polite, text: please, min_rate: 1}
          - contains: {name: chatty, text: please, min_rate: 1, advisory: true}
          - contains_expected: {advisory: true}
        """,
    )
    project.write("pytest.ini", "[pytest]\n")
    return project


def run_pytest(project, *arguments):
    """The exit code, each test's outcome by its name, and all that was printed."""
    command = [sys.executable, "-m", "pytest", "-v", "-p", "no:hypothesispytest", "-p", "no:anyio", *arguments]
    done = subprocess.run(command, cwd=project.folder, capture_output=True, encoding="utf-8", timeout=240)
    lines = [line for line in done.stdout.splitlines() if re.search(r"\[ *\d+%\]", line)]
    outcomes = {re.search(r"::(\w+)", line)[1]: re.search(STATUS, line)[0] for line in lines}
    return done.returncode, outcomes, done.stdout + done.stderr


def calls(project):
    path = project.folder / "evals/calls"
    return len(path.read_text()) if path.exists() else 0


OUTCOMES = {
    "not_empty": "PASSED",
    "polite": "FAILED",
    "chatty": "XFAIL",
    "contains_expected": "SKIPPED",
    "decision": "FAILED",
}


def test_a_bare_pytest_runs_no_suite_and_imports_nothing_more(suite):
    suite.write(
        "test_own.py",
        """
        import sys
        def test_own():
            assert {name for name in sys.modules if name.startswith("steelyard.")} == {"steelyard.pytest_plugin"}
        """,
    )
    assert run_pytest(suite)[:2] == (0, {"test_own": "PASSED"})
    assert calls(suite) == 0


def test_a_named_suite_is_one_test_for_each_check_and_runs_once(suite):
    code, outcomes, printed = run_pytest(suite, "evals/steelyard.yaml")
    assert (code, outcomes, calls(suite)) == (1, OUTCOMES, 2)
    assert "polite is at 0%, below its `min_rate` of 100%" in printed


@pytest.mark.slow
def test_a_suite_in_the_ini_file_runs_once_under_xdist_with_the_options_given(suite):
    suite.write("pytest.ini", "[pytest]\ntestpaths = tests\nsteelyard_suites = evals/steelyard.yaml\n")
    suite.write("tests/test_own.py", "def test_own(): pass")
    options = ["--steelyard-option=tags=x", "--steelyard-option=repeats=3", "--steelyard-option=cache=false"]
    code, outcomes, _ = run_pytest(suite, "-n2", *options)
    assert (code, outcomes, calls(suite)) == (1, OUTCOMES | {"test_own": "PASSED"}, 3)


@pytest.mark.slow
def test_what_would_exit_2_is_red_and_is_not_tried_again(suite):
    suite.write("other.yaml", "not: a suite")
    code, outcomes, printed = run_pytest(suite, "--steelyard", "--steelyard-option=require_baseline=true")
    assert (code, outcomes, calls(suite)) == (1, dict.fromkeys(OUTCOMES, "FAILED"), 2)
    assert "a baseline is required" in printed


@pytest.mark.parametrize("gate", [{}, {"on_error": "fail"}])
@pytest.mark.slow
def test_a_dead_system_fails_whichever_check_is_selected(project, gate):
    project.write("bot.py", "def answer(case): raise KeyError")
    project.suite(cases=[{"input": "a"}], system={"python": "bot:answer"}, checks=["not_empty"], gate=gate)
    assert run_pytest(project, "steelyard.yaml", "-k", "not_empty")[:2] == (1, {"not_empty": "FAILED"})


@pytest.mark.slow
def test_a_part_that_regressed_fails_its_check_and_no_other(project):
    project.write("bot.py", "def answer(case): return 'good'")
    project.write("checks.py", "def rag(case, output): return {'faithful': 0.9 if output.text == 'good' else 0.1}")
    checks = ["not_empty", {"python": {"name": "rag", "call": "checks:rag"}}]
    project.suite(cases=[{"input": f"q{n}"} for n in range(20)], system={"python": "bot:answer"}, checks=checks)
    project.accept(project.run().document["hash"])
    project.write("bot.py", "def answer(case): return 'not so good'")
    outcomes = run_pytest(project, "steelyard.yaml", "-k", "not decision")[1]
    assert outcomes == {"not_empty": "PASSED", "rag": "FAILED"}


@pytest.mark.slow
def test_a_faulty_suite_is_a_collection_error_in_plain_words(suite):
    suite.write("faq.steelyard.yaml", "cases: [{input: a}]\nchecks: [not_emty]")
    code, _, printed = run_pytest(suite, "faq.steelyard.yaml")
    assert code != 0
    assert "faq.steelyard.yaml:2: unknown check 'not_emty'" in printed
    assert "InputError" not in printed


@pytest.mark.slow
def test_the_fixture_gates_a_suite_built_in_code(project):
    project.write(
        "test_own.py",
        """
        from steelyard import Suite

        def suite(answer):
            return Suite(cases=[{"input": "hi"}], system=lambda case: answer, checks=[{"not_empty": {"min_rate": 1}}])

        def test_good(steelyard_gate):
            assert steelyard_gate(suite("hello"), repeats=2).samples == 2

        def test_bad(steelyard_gate):
            steelyard_gate(suite(""))
        """,
    )
    code, outcomes, printed = run_pytest(project)
    assert (code, outcomes) == (1, {"test_good": "PASSED", "test_bad": "FAILED"})
    assert "not_empty is at 0%" in printed
