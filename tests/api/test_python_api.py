import asyncio
import pkgutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import steelyard
from steelyard import Case, Reply, SteelyardError
from support.suites import counts, numbered, suite_in


@pytest.fixture
def suite(tmp_path):
    return suite_in(tmp_path, system=lambda case: "a")


def test_the_public_names_change_only_on_purpose():
    assert set(steelyard.__all__) == {
        *("Case", "Output", "Verdict", "Suite", "Result", "SteelyardError", "Provider", "Request", "Reply"),
        *("run", "arun", "run_lab", "compare", "accept", "load_result", "record_call", "monitor", "Monitoring"),
        *("calibrate", "pairwise", "verify", "averify", "estimate", "experiment", "blame", "coverage"),
        *("Blame", "PairwiseResult", "CalibrationResult", "CheckResult", "Comparison"),
        *("Difference", "Obstacle", "Experiment", "Attempt", "Transcript", "Estimate"),
        *("mutate", "Mutation", "Mutations"),
    }
    assert all(callable(getattr(steelyard, name)) for name in steelyard.__all__)


def test_no_module_can_hide_a_public_name():
    assert not {module.name for module in pkgutil.iter_modules(steelyard.__path__)} & set(steelyard.__all__)


def test_the_version_is_the_commands(project):
    assert project.cli("--version").out == f"steelyard {steelyard.__version__}\n"


def test_run_works_twice_in_a_row_from_a_thread_and_inside_a_running_loop(suite):
    async def as_in_a_notebook():
        return [steelyard.run(suite), await steelyard.arun(suite)]

    with ThreadPoolExecutor(2) as threads:
        results = [*threads.map(steelyard.run, [suite] * 2), steelyard.run(suite), *asyncio.run(as_in_a_notebook())]
    assert [counts(result, "not_empty") for result in results] == [(3, 0, 0)] * 5


def test_importing_and_running_patch_nothing(tmp_path):
    script = """
import asyncio, gc, logging, os, signal, sys, warnings
def state():
    return (asyncio.run, asyncio.get_event_loop_policy(), signal.getsignal(signal.SIGINT), sys.excepthook,
            signal.getsignal(signal.SIGTERM), dict(os.environ), list(sys.path), list(logging.root.handlers),
            sys.stdout, gc.isenabled(), gc.get_threshold(), os.getcwd())
before = state()
import steelyard
steelyard.run(steelyard.Suite(cases=[{"input": "q"}], system=lambda case: "a", checks=["not_empty"]))
print(state() == before)
"""
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True) == "True\n"


def test_two_recordings_are_compared(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    project.jsonl("cases.jsonl", numbered(20))
    project.suite(checks=["not_empty"])
    for name, broken in (("before", 0), ("after", 10)):
        project.jsonl(f"{name}.jsonl", [{"id": f"c{n}", "output": "a" * (n >= broken)} for n in range(20)])
    before, after = (steelyard.run("steelyard.yaml", outputs=f"{name}.jsonl") for name in ("before", "after"))
    worse = steelyard.compare(before, after)
    assert (worse.decision, worse.exit_code, worse.to_json()["regressions"][0]["current"]) == ("regression", 1, 0.5)
    assert "before a" in str(worse)
    assert steelyard.compare(after, before).decision == "pass"
    assert steelyard.compare("previous", "latest").regressions == worse.regressions


def test_a_provider_of_the_users_own_generates_and_judges(tmp_path):
    class Canned:
        async def complete(self, request):
            return Reply(text='{"reason": "fine", "pass": true}' if request.schema else "Paris", model="canned")

    cases = [Case(input="The capital of France?", expected="Paris")]
    checks = ["contains_expected", "correct"]
    result = steelyard.run(
        suite_in(tmp_path, cases=cases, models={"m": Canned()}, system={"prompt": {}}, checks=checks)
    )
    assert [counts(result, name) for name in checks] == [(1, 0, 0)] * 2
    assert result.models == {"system": {"canned": 1}, "judge": {"canned": 1}}


def test_a_mistyped_option_is_named(suite):
    with pytest.raises(SteelyardError, match="Did you mean 'repeats'"):
        steelyard.run(suite, repeat=2)


def test_comparing_two_paths_lists_where_they_disagree(tmp_path):
    def graded(*scores):
        cases = numbered(3, expected_score=2)
        return steelyard.run(
            suite_in(tmp_path, cases=cases, checks=[], system=lambda c: {"score": scores[int(c.id[1])]})
        )

    result = steelyard.compare(graded(2, 4, 1), graded(2, 5, 2))
    assert result.comparison.disagreements == ["c1", "c2"]
    assert "disagree on 2 of 3 cases: c1, c2" in str(result)
