"""A store and a result document of format 1, made from tests/formats/suite-1. Every release must open them whole."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest

import steelyard
from steelyard import SteelyardError
from steelyard.api.history import read_history
from support.results import holds
from support.shared import ROOT

FORMATS = ROOT / "tests/formats"
RESULT = json.loads((FORMATS / "result-1.json").read_text(encoding="utf-8"))


@pytest.fixture
def folder(tmp_path):
    shutil.copytree(FORMATS / "suite-1", tmp_path, dirs_exist_ok=True)
    (tmp_path / ".steelyard").mkdir()
    with closing(sqlite3.connect(tmp_path / ".steelyard/store.sqlite")) as connection:
        connection.executescript((FORMATS / "store-1.sql").read_text(encoding="utf-8"))
    return tmp_path


def test_its_runs_open_with_their_figures_texts_and_hashes(folder):
    result = steelyard.load_result(str(FORMATS / "result-1.json"), suite=folder)
    assert holds(result.to_json(), RESULT)
    [price, greeting] = result.transcripts()
    assert (price.case.expected, greeting.attempts[1].output.output) == ("$12", "Привет")
    assert [attempt.verdicts["contains_expected"].status for attempt in price.attempts] == ["fail", "fail"]
    again = steelyard.compare("previous", "latest", suite=folder)
    assert (again.decision, again.hash, again.comparison.hash) == ("regression", result.hash, result.comparison.hash)


def test_its_history_is_kept_and_its_unwatched_answers_are_asked_once_more(folder):
    history = read_history(folder)
    assert {kind: len(entries) for kind, entries in history.items()} == {
        "runs": 2,
        "baselines": 1,
        "comparisons": 1,
        "findings": 1,
        "notices": 1,
    }
    assert history["findings"][0]["reason"] == "prices are gone"
    steelyard.accept(steelyard.load_result("previous", suite=folder), by="Ada", reason="The file was left out.")
    for replayed in (0, 4):  # nothing says what a Python system's older answers depended on
        rerun = steelyard.run(folder)
        assert (rerun.replayed_samples, rerun.hash) == (replayed, RESULT["comparison"]["hash"])


def test_a_newer_result_is_refused_by_name(folder):
    (folder / "newer.json").write_text(json.dumps(RESULT | {"format": 99}))
    with pytest.raises(SteelyardError, match="format 99"):
        steelyard.load_result(str(folder / "newer.json"), suite=folder)
