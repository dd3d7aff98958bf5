"""`view` and `list`: what they show of the store. The pages' scripts are tested in tests/reports."""

import re
import shutil
import sqlite3
from contextlib import closing

import pytest

import steelyard
from steelyard.api.history import read_history
from steelyard.api.result import report_data
from support.media import png, png_url
from support.pages import entries_of, html_of, run
from support.serving import fetch, viewing
from support.shared import ROOT

BOT = """
import os, steelyard

def answer(case):
    return steelyard.Output(output=os.environ["SAYS"], model="small-1", cost=0.25)
"""


def ask(project, says, *options):
    return project.run(*options, env={"SAYS": says}).document


def shop(project):
    project.write("bot.py", BOT)
    cases = [
        {"id": "a b/é&?#", "input": "q", "expected": "yes"},
        {"id": "held", "input": "unseen words", "expected": "yes", "split": "holdout"},
    ]
    system = {"python": "bot:answer", "env": {"SAYS": "${SAYS}"}, "deterministic": True}
    project.suite(cases=cases, system=system, checks=["contains_expected"], repeats=1)


@pytest.mark.slow
def test_the_pages_show_runs_and_write_nothing(project):
    shop(project)
    good = ask(project, "yes", "--label", "<b>first</b>", "--split", "all")
    bad = ask(project, "no", "--split", "all")
    assert project.cli("experiment", "--vary", "system.env.SAYS=one,two", env={"SAYS": "x"}).code == 0
    listed = project.cli("list")
    assert re.search(r"run +label +decision +model +contains_expected +cost +hash", listed.out)
    assert f"{good['run_id']} <b>first</b> no_baseline small-1 100.0% $0.50" in listed.text
    assert listed.text.count("variant") == 2
    history = read_history(project.folder)
    assert (history["runs"][-1]["models"], history["runs"][-1]["cost"]) == (["small-1"], 0.5)

    with viewing(project.folder) as address:
        runs = fetch(address)[1]
        assert "4 stored runs" in runs and "The last 2 stored runs" in runs  # variants are in no trend
        assert "b>first" in runs and "<b>first" not in runs
        compared = fetch(f"{address}compare?a={good['run_id']}&b={bad['run_id']}")[1]
        assert "REGRESSION" in compared and "unseen words" not in compared
        entries = entries_of(fetch(f"{address}case?id=a+b%2F%C3%A9%26%3F%23")[1])
        assert {id: entry["marks"] for id, entry in entries.items()} == {
            bad["run_id"]: {"failed": ["contains_expected"], "broke": ["contains_expected"]},
            good["run_id"]: {},
        }
        assert read_history(project.folder) == history  # no comparison, and no notice in the inbox

        for absent in ("case?id=held", "case", "run?id=steelyard.yaml", "run?id=latest", "compare?a=&b="):
            status, page, _ = fetch(address + absent)
            assert status == 404 and "cannot be shown" in page and "unseen words" not in page

        root = address.rsplit("/", 2)[0]
        assert root.startswith("http://127.0.0.1:")
        assert {fetch(each)[0] for each in (f"{root}/", f"{root}/run?id={good['run_id']}")} == {403}
        assert fetch(address, Host="example.test")[0] == 403
        assert fetch(address, "POST")[0] == 405
        assert root + fetch(address.removesuffix("/"))[2]["Location"] == address
        assert "frame-ancestors 'none'" in fetch(address)[2]["Content-Security-Policy"]

        ask(project, "yes")
        assert "5 stored runs" in fetch(address)[1]


def test_an_edited_case_or_check_is_not_said_to_have_got_worse(project):
    with_checks = [("yes", "yes"), ("other", "yes"), ("other", "no")]
    project.suite(checks=[])
    (project.folder / "scan.png").write_bytes(png(9))
    with viewing(project.folder) as address:
        assert "No runs yet" in fetch(address)[1]
        for expected, text in with_checks:
            project.jsonl("cases.jsonl", [{"id": "a", "input": "q", "expected": expected, "scan": "scan.png"}])
            checks = ["contains_expected", {"contains": {"name": "word", "text": text}}]
            project.suite(cases={"path": "cases.jsonl", "attachments": ["scan"]}, checks=checks)
            run(project, {"a": "yes"})
        entries = entries_of(fetch(f"{address}case?id=a")[1]).values()
    assert [set(entry["marks"]) for entry in entries] == [{"failed", "edited"}, {"failed", "edited"}, set()]
    assert [entry.get("pictures") for entry in entries] == [[{"file": "scan.png", "url": png_url(9)}], None, None]


@pytest.mark.slow
def test_a_store_of_format_1_is_shown(tmp_path):
    shutil.copytree(ROOT / "tests/formats/suite-1", tmp_path, dirs_exist_ok=True)
    (tmp_path / ".steelyard").mkdir()
    with closing(sqlite3.connect(tmp_path / ".steelyard/store.sqlite")) as connection:
        connection.executescript((ROOT / "tests/formats/store-1.sql").read_text(encoding="utf-8"))
    new, old = (each["id"] for each in read_history(tmp_path)["runs"])
    with viewing(tmp_path) as address:
        assert "2 stored runs" in fetch(address)[1]
        for page in (f"run?id={new}", f"compare?a={old}&b={new}"):
            entries = entries_of(fetch(address + page)[1])
            [broken] = (id for id, entry in entries.items() if "broke" in entry["marks"])
        assert entries_of(fetch(f"{address}case?id={broken}")[1])[new]["marks"]["broke"] == ["contains_expected"]


def test_an_old_runs_trend_ends_at_that_run(project, monkeypatch):
    monkeypatch.setattr("steelyard.api.result.TREND_RUNS", 2)
    project.suite(cases=[{"id": "a", "input": "q", "expected": "yes"}], checks=["contains_expected"])
    ids = [run(project, {"a": text}).run_id for text in ("yes", "no", "yes", "no", "yes")]
    old = steelyard.load_result(ids[1], suite=project.folder)
    assert [past.id for past in report_data(old).history()] == [ids[1], ids[0]]
    assert [id in html_of(old) for id in ids] == [True, True, False, False, False]
