"""The first release wrote the baselines, the store and the calibration in tests/formats/upgrade-1. Never rewrite them.

Its checks passed two wrong answers ("15 days" for "5 days", and a card number) and failed a right one ("1,250").
"""

import shutil
import sqlite3
from contextlib import closing

import pytest

import steelyard
from steelyard.api.baselines import changes_since_baseline
from steelyard.baselines.file import read_baseline
from steelyard.checks.catalog import CODE_CHECKS
from steelyard.core.revisions import CORRECTED, REVISION
from support.git import commit_all, git, needs_git
from support.pages import entries_of, html_of
from support.shared import ROOT

pytestmark = pytest.mark.skipif(not shutil.which("ssh-keygen"), reason="ssh-keygen is not installed")

ORDINARY = "c0 c1 c2 c3 c4 c5"
OLD_FAULTS = {("critical_failed", "contains_expected"), ("min_rate", "contains_expected"), ("min_rate", "no_secrets")}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "tests/formats/upgrade-1", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def note(result):
    return " ".join(each.message for each in result.warnings if each.code == "upgraded")


def obstacles(result):
    return {(each.code, each.check) for each in result.obstacles}


@pytest.fixture
def mended(monkeypatch):
    """The wrong answers are right now, and nothing in the configuration shows it."""
    monkeypatch.setenv("BROKEN", "late hidden-12 card")
    monkeypatch.setenv("SAYS", "It takes 5 days.")


def open_store(folder):
    (folder / ".steelyard").mkdir()
    with closing(sqlite3.connect(folder / ".steelyard/store.sqlite")) as connection:
        connection.executescript((folder / "stored.sql").read_text(encoding="utf-8"))


@pytest.mark.parametrize(
    ("suite", "file"), [("steelyard.yaml", "baseline.json"), ("bare.yaml", "bare.json"), ("noisy.yaml", "noisy.json")]
)
def test_an_unchanged_system_has_no_regression_and_answers_for_its_old_faults(folder, suite, file):
    written = (folder / file).read_bytes()
    assert changes_since_baseline(suite) == {}
    result = steelyard.run(suite)
    assert (result.decision, result.regressions, result.changed) == ("failed", [], [])
    assert obstacles(result) == OLD_FAULTS
    assert "Graded again" in note(result)
    assert result.comparison.hash == read_baseline(folder / file).run.hash
    assert (folder / file).read_bytes() == written


@pytest.mark.parametrize("suite", ["steelyard.yaml", "bare.yaml", "noisy.yaml"])
def test_a_break_that_only_the_corrected_check_sees_is_red(monkeypatch, suite):
    monkeypatch.setenv("BROKEN", ORDINARY)  # as with an endpoint, nothing in the configuration shows it
    result = steelyard.run(suite)
    assert result.decision == "regression"
    assert result.regressions[0].broke == ORDINARY.split()


def test_a_verdict_that_was_a_fail_by_mistake_can_now_break(monkeypatch):
    monkeypatch.setenv("BROKEN", "price")
    assert steelyard.run().regressions[0].broke == ["price"]


def test_the_report_shows_the_baseline_as_the_gate_saw_it(monkeypatch):
    monkeypatch.setenv("BROKEN", "price")
    for result in (steelyard.run(), steelyard.load_result(), steelyard.compare("baseline", "latest")):
        entries = entries_of(html_of(result))
        assert [entry["id"] for entry in entries.values() if "Edited since" in entry["note"]] == []
        before, now = (
            {each["status"] for each in side["answers"][0]["findings"]} for side in entries["price"]["sides"]
        )
        assert "fail" not in before and "fail" in now


def test_an_edit_of_a_check_or_a_case_still_needs_approval(folder):
    edit(folder / "checks.py", "80", "8000")
    edit(folder / "cases.jsonl", '"1250"', '"costs"')
    assert {("check_edited", "short"), ("case_edited", None)} <= obstacles(steelyard.run())
    assert changes_since_baseline(".") == {"checks": ["short"], "dataset": ["cases"]}


def test_advancing_keeps_it_green_and_a_later_break_red(mended, monkeypatch):
    assert steelyard.run(advance_baseline=True).decision == "pass"
    assert steelyard.run().decision == "pass"
    monkeypatch.setenv("BROKEN", ORDINARY)
    monkeypatch.delenv("SAYS")
    assert steelyard.run(cache=False).decision == "regression"


@needs_git
def test_the_baseline_of_the_target_branch_is_restated_too(folder, mended):
    git(folder, "init", "--initial-branch=main")
    commit_all(folder)
    result = steelyard.run(baseline_ref="main")
    assert result.decision == "pass" and "Graded again" in note(result)


def test_the_lab_tells_a_failure_that_the_baseline_had_from_a_new_one(folder):
    assert changes_since_baseline("lab.yaml") == {}
    result = steelyard.run_lab("lab.yaml", outputs="evidence.jsonl")
    assert (result.decision, result.regressions) == ("failed", []) and "no_secrets" in note(result)
    edit(folder / "evidence.jsonl", "Shipped.", "Card: 4111 1111 1111 1111")
    assert steelyard.run_lab("lab.yaml", outputs="evidence.jsonl").decision == "regression"


def test_reasoning_cells_and_a_calibration_carry_over(folder):
    assert changes_since_baseline("prompt.yaml") == {}
    result = steelyard.run("prompt.yaml")
    assert (result.decision, result.comparison.shared_cases) == ("pass", 2)
    assert (result.checks["regex"].failed, result.checks["counts"].failed) == (1, 1)
    assert not result.checks["polite"].calibration.stale and "table" in note(result)
    edit(folder / "prompt.yaml", "{{ input }}", "No.")
    assert {each.check: each.broke for each in steelyard.run("prompt.yaml").regressions}["regex"] == ["table"]


def test_settings_that_are_masked_now_and_json_that_is_parsed_now_carry_over(folder):
    assert changes_since_baseline("masked.yaml") == {}
    result = steelyard.run("masked.yaml", advance_baseline=True)
    assert (result.decision, result.changed, result.checks["python"].failed) == ("pass", [], 1)
    assert not read_baseline(folder / "masked.json").run.setup.former_hashes


def test_a_sample_is_widened_where_a_python_check_breaks(folder, monkeypatch):
    monkeypatch.setenv("BROKEN", ORDINARY)
    monkeypatch.setenv("SAYS", "It takes 5 days." * 9)
    assert steelyard.run("bare.yaml", sample=6).cases == 12


def test_the_store_has_the_answers_that_the_baseline_left_out(folder):
    open_store(folder)
    assert steelyard.run("stored.yaml").regressions == []
    for before in ("previous", "baseline"):
        compared = steelyard.compare(before, "latest", suite="stored.yaml")
        assert not any(each.broke for each in compared.comparison.differences)
        assert "2 verdicts" in note(compared)


def test_answers_that_are_lost_or_edited_excuse_nothing(folder, monkeypatch):
    edit(folder / "stored.sql", "It takes 5 days.", "It takes 25 days.")
    open_store(folder)
    monkeypatch.setenv("BROKEN", "c0")
    result = steelyard.run("stored.yaml")
    assert "could not be graded again" in note(result)
    assert [each.broke for each in result.comparison.differences if each.check == "contains_expected"] == [["c0"]]


def test_corrections_name_real_checks_and_revisions():
    assert CORRECTED.keys() <= {check.kind for check in CODE_CHECKS}
    assert max(CORRECTED.values()) <= REVISION
