"""The second release of 0.1.0 wrote every file in tests/formats/revision-1 but the suites. Never rewrite them.

The store has an accepted and an advanced baseline, an experiment, two shards and their merge, a regression, and a run
that was interrupted; and for `chat.yaml`, conversations under `repeats: auto`. `MOOD=bad` breaks both systems.
"""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import steelyard
from steelyard.api.baselines import changes_since_baseline
from steelyard.api.history import read_history
from steelyard.api.merge import merge
from steelyard.baselines.file import read_baseline, write_baseline
from steelyard.store.database import Database
from steelyard.store.runs import Runs
from support.pages import entries_of, html_of
from support.results import holds
from support.shared import ROOT

SAMPLES = ROOT / "tests/formats/revision-1"


@pytest.fixture(autouse=True)
def checkout(tmp_path, monkeypatch):
    shutil.copytree(SAMPLES, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def stored(checkout):
    """Each run's id, hash and result document, as that release stored them."""
    (checkout / ".steelyard").mkdir()
    with closing(sqlite3.connect(checkout / ".steelyard/store.sqlite")) as connection:
        connection.executescript((checkout / "store.sql").read_text(encoding="utf-8"))
        return connection.execute("SELECT id, suite, hash, document FROM runs WHERE finished").fetchall()


def test_every_stored_run_keeps_its_hash_and_its_document(checkout, stored):
    assert len(stored) == 10
    for run_id, suite, run_hash, document in stored:
        with Database(checkout) as database:
            assert Runs(database).load(run_id).hash == run_hash
        result = steelyard.load_result(run_id, suite="chat.yaml" if suite == "chat" else ".")
        assert holds(result.to_json(), json.loads(document))
    history = read_history(".")
    assert {"nightly", "MOOD=good", "MOOD=bad"} <= {run["label"] for run in history["runs"]}
    assert (len(history["baselines"]), len(history["notices"])) == (3, 2)


@pytest.mark.parametrize(("suite", "file"), [(".", "result.json"), ("chat.yaml", "chat-result.json")])
def test_a_result_opens_with_its_texts_and_is_decided_as_it_was(stored, suite, file):
    result = steelyard.load_result(file, suite=suite)
    assert holds(result.to_json(), json.loads(Path(file).read_text(encoding="utf-8")))
    assert entries_of(html_of(result)).keys() == {each.case.id for each in result.transcripts()} != set()
    again = steelyard.compare("baseline", file, suite=suite)
    assert (again.decision, again.hash, again.comparison.hash) == ("regression", result.hash, result.comparison.hash)


def test_numbers_parts_turns_and_further_samples_are_all_there(stored):
    attempt = next(steelyard.load_result("result.json").transcripts()).attempts[0]
    assert (attempt.verdicts["style.words"].value, attempt.verdicts["topic.billing.recall"].status) == (4, "fail")
    refund = next(steelyard.load_result("chat-result.json", suite="chat.yaml").transcripts())
    assert len(refund.attempts) == 16
    assert [step.kind for step in refund.attempts[-1].output.steps] == ["user", "assistant"] * 2


@pytest.mark.parametrize("file", ["baseline.json", "chat-baseline.json"])
def test_a_baseline_keeps_its_hashes_and_is_written_back_as_it_was(checkout, file):
    baseline, written = read_baseline(checkout / file), json.loads(Path(file).read_text(encoding="utf-8"))
    assert (baseline.id, baseline.run.hash) == (written["id"], written["run"]["hash"])
    assert baseline.approved.approval.by == "reviewer"
    write_baseline(checkout / file, baseline)
    assert (checkout / file).read_bytes() == (SAMPLES / file).read_bytes()


@pytest.mark.parametrize(("suite", "split"), [(".", "dev"), (".", "all"), ("chat.yaml", "dev")])
def test_a_fresh_checkout_is_green_until_the_system_breaks(monkeypatch, suite, split):
    assert changes_since_baseline(suite) == {}
    result = steelyard.run(suite, split=split)
    assert (result.decision, result.changed) == ("pass", [])
    assert "chargeback" not in json.dumps(result.to_json()) + html_of(result)
    monkeypatch.setenv("MOOD", "bad")
    assert steelyard.run(suite, split=split).decision == "regression"


def test_its_shards_merge_into_the_run_that_they_made_then(stored):
    merged = merge(["shard-1-of-2.json", "shard-2-of-2.json"], suite=".")
    assert (merged.decision, merged.cases) == ("pass", 4)
    assert merged.hash in {run_hash for _, _, run_hash, _ in stored}


def test_its_interrupted_run_is_carried_on(stored, monkeypatch):
    monkeypatch.setenv("MOOD", "calm")
    [interrupted] = [run["id"] for run in read_history(".")["runs"] if not run["hash"]]
    result = steelyard.run(resume=True)
    assert (result.run_id, result.decision, result.checks["topic"].passed) == (interrupted, "pass", 12)


def test_its_calibration_holds_and_its_labels_measure_the_same(checkout):
    assert not steelyard.run().checks["polite"].calibration.stale
    measured = steelyard.calibrate(check="polite")
    assert (measured.n, measured.agreement, measured.labellers.agreement) == (4, 1, 1)
    name = "calibrations/polite.json"
    assert holds(json.loads((checkout / name).read_text()), json.loads((SAMPLES / name).read_text()))
