import os
import sqlite3
from contextlib import closing

import pytest

import steelyard

PLACES = {
    "cases": lambda name: {"cases": name},
    "cases.path": lambda name: {"cases": {"path": name, "delimiter": "="}},
    "baseline": lambda name: {"baseline": name},
    "signers": lambda name: {"gate": {"signers": name}},
    "requires": lambda name: {"requires": {"files": [name]}},
    "workspace": lambda name: {"workspace": name},
    "schema": lambda name: {"checks": [{"json_schema": name}]},
    "own schema": lambda name: {"cases": [{"id": "a", "input": "", "checks": [{"json_schema": name}]}]},
}


@pytest.fixture
def outside(tmp_path):
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside" / "private.json").write_text('{"id": "a", "input": "private"}')
    return tmp_path / "outside"


@pytest.mark.parametrize("place", PLACES)
def test_no_path_in_a_suite_leads_out_of_its_folder(lab, outside, place):
    (lab.folder / "file.json").symlink_to(outside / "private.json")
    (lab.folder / "folder").symlink_to(outside)
    (lab.folder / "loop").symlink_to("loop/../folder")
    lab.write(".env", "input=private\n")
    ways = {
        "../outside/private.json": "has `..` in it",
        "..\\outside\\private.json": "has `..` in it",
        str(outside / "private.json"): "is an absolute path",
        "C:/private.json": "is an absolute path",
        "file.json": "by a link",
        "folder/private.json": "by a link",
        "folder/absent.json": "by a link",
        "loop/private.json": "by a link",
        ".env": "never reads",
        "a\0b": "is not a file name",
    }
    for name, how in ways.items():
        message = lab.prepare(**PLACES[place](name)).refusal()
        assert "steelyard.yaml:" in message and how in message


@pytest.mark.parametrize(
    "pattern", ["../*/*.json", "**/../outside/*.json", "/**/*.json", "data", "data/*", "*/*/*", "**"]
)
def test_neither_a_glob_nor_a_folder_of_cases_leads_out(lab, outside, pattern):
    (lab.folder / "data").mkdir()
    (lab.folder / "data" / "case.json").symlink_to(outside / "private.json")
    (lab.folder / "data" / "out").symlink_to(outside)
    assert "The lab reads only inside the suite's folder" in lab.prepare(cases=pattern).refusal()


def test_a_glob_is_not_sent_round_in_circles(lab):
    for name in "abc":
        (lab.folder / name).symlink_to(".")
    assert "is a link to a folder" in lab.prepare(cases="**/*.jsonl").refusal()


def test_links_and_globs_that_stay_inside_work_also_where_the_folder_is_reached_by_a_link(lab, tmp_path):
    lab.prepare([{"json_schema": "shape.json"}], {"a": {"json": {}}}, cases="data/**/*.json")
    lab.write("data/deep/a.json", '{"input": "task"}')
    (lab.folder / "shape.json").symlink_to(lab.write("real.json", '{"type": "object"}'))
    (tmp_path / "alias").symlink_to(lab.folder)
    assert steelyard.run_lab(tmp_path / "alias", outputs=lab.folder / "evidence.jsonl").checks["json_schema"].passed


@pytest.mark.parametrize("name", ["steelyard.yaml", "baseline.json"])
def test_the_files_found_by_default_cannot_be_links_out(lab, outside, name):
    (lab.prepare().folder / name).unlink(missing_ok=True)
    (lab.folder / name).symlink_to(outside / "private.json")
    assert "by a link" in lab.refusal()


def test_a_baseline_that_is_a_pipe_is_refused_at_once(lab):
    os.mkfifo(lab.prepare().folder / "baseline.json")
    assert "is a pipe" in lab.refusal()


@pytest.mark.parametrize("name", ["", "store.sqlite", "store.sqlite-wal", ".gitignore"])
def test_a_linked_store_is_not_written_through(lab, outside, name):
    link = lab.prepare().folder / ".steelyard" / name
    link.parent.mkdir(exist_ok=True)
    link.symlink_to(outside / name)
    assert "is a link" in lab.refusal()
    assert [path.name for path in outside.iterdir()] == ["private.json"]


@pytest.mark.parametrize(
    "trigger",
    [
        """AFTER INSERT ON samples BEGIN UPDATE samples SET figures = replace(figures, '"fail"', '"pass"'); END""",
        "AFTER INSERT ON cases BEGIN DELETE FROM cases WHERE id = 'b'; END",
        """AFTER UPDATE OF header ON runs
           BEGIN UPDATE runs SET header = json_set(header, '$.setup.lab', json('false')); END""",
    ],
)
def test_a_store_that_came_with_the_suite_cannot_turn_it_green(lab, trigger):
    assert lab.prepare(evidence={"a": {"output": "done"}, "b": {"output": "no"}}).judge().exit_code == 1
    with closing(sqlite3.connect(lab.folder / ".steelyard" / "store.sqlite")) as store:
        store.execute(f"CREATE TRIGGER forge {trigger}")
    with pytest.raises(steelyard.SteelyardError, match="other results than it was given"):
        lab.judge()


def test_only_the_caller_can_name_a_workspace_elsewhere(lab, outside):
    lab.prepare([{"file_exists": "private.json"}], workspace="../outside")
    assert "--workspace DIR" in lab.refusal()
    assert "is not a folder" in lab.refusal(workspace=outside / "mistyped")
    assert lab.command("--workspace", "../outside", "--json").document["checks"]["file_exists"]["passed"] == 1


def test_a_mistyped_workspace_does_not_pass_for_an_empty_one(lab):
    checks = [{"file_exists": {"path": "core.dump", "negate": True}}]
    assert "there is no folder 'Out'" in lab.prepare(checks, workspace="Out").refusal()


def test_file_checks_never_leave_the_workspace(lab, outside):
    assert "leaves the workspace" in lab.prepare([{"file_exists": "../outside/private.json"}]).refusal()
    (lab.folder / "link").symlink_to(outside)
    result = lab.prepare([{"file_exists": "link/private.json"}]).judge()
    assert (result.decision, result.checks["file_exists"].errors) == ("invalid", 1)


def test_no_report_overwrites_what_the_lab_reads(lab):
    before = (lab.prepare().folder / "cases.jsonl").read_text()
    done = lab.command("--csv", "cases.jsonl")
    assert (done.code, (lab.folder / "cases.jsonl").read_text()) == (2, before)
