import resource
import signal
import sqlite3
import subprocess
from contextlib import closing

import pytest

import steelyard
from steelyard import SteelyardError
from support.project import COMMAND
from support.suites import numbered


@pytest.fixture
def recorded(project):
    project.jsonl("cases.jsonl", numbered(300))
    project.jsonl("outputs.jsonl", [{"id": case["id"], "output": "a" * 2000} for case in numbered(300)])
    project.suite(checks=["not_empty"])
    return project


def run(project):
    return steelyard.run(project.folder, outputs=project.folder / "outputs.jsonl")


@pytest.mark.slow
def test_several_runs_at_once_share_a_new_store(recorded):
    command = [*COMMAND, "run", "--outputs", "outputs.jsonl"]
    processes = [subprocess.Popen(command, cwd=recorded.folder, stdout=subprocess.DEVNULL) for _ in range(4)]
    assert [process.wait() for process in processes] == [0] * 4
    runs = recorded.cli("list", "--json", "-").document["runs"]
    assert [each["rates"] for each in runs] == [{"not_empty": 1}] * 4
    assert len({each["hash"] for each in runs}) == 1


@pytest.mark.slow
def test_a_disk_with_no_room_is_a_clear_error_that_leaves_everything_whole(recorded):
    first = run(recorded)
    baseline = steelyard.accept(first, by="tester", reason="first")
    before = baseline.read_bytes()

    def with_little_room(*arguments):
        def limit():
            signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
            resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

        done = subprocess.run([*COMMAND, *arguments], cwd=recorded.folder, preexec_fn=limit, capture_output=True)
        return done.returncode, done.stderr.decode()

    code, message = with_little_room("run", "--outputs", "outputs.jsonl")
    assert (code, "disk has room" in message) == (2, True), message
    code, message = with_little_room("baseline", "accept", "--hash", first.hash, "--by", "t", "--reason", "again")
    assert (code, "cannot be written" in message) == (2, True), message
    assert baseline.read_bytes() == before
    assert len(list(steelyard.load_result(suite=recorded.folder).transcripts())) == 300
    assert run(recorded).decision == "pass"


@pytest.mark.parametrize("damage", [lambda data: b"not a database" * 100, lambda data: data[: len(data) // 2]])
def test_a_damaged_store_is_named_and_left_as_it_is(recorded, damage):
    run(recorded)
    store = recorded.folder / ".steelyard/store.sqlite"
    store.write_bytes(damaged := damage(store.read_bytes()))
    with pytest.raises(SteelyardError, match=r"store\.sqlite is damaged.*Move it aside"):
        run(recorded)
    assert store.read_bytes() == damaged


def edit_store(project, statement):
    with closing(sqlite3.connect(project.folder / ".steelyard/store.sqlite")) as connection, connection:
        connection.execute(statement)


def test_a_newer_store_is_refused_by_name(recorded):
    run(recorded)
    edit_store(recorded, "PRAGMA user_version = 99")
    with pytest.raises(SteelyardError, match="store format 99"):
        run(recorded)


def test_an_edited_run_cannot_be_accepted_under_its_old_hash(recorded):
    result = run(recorded)
    edit_store(recorded, "UPDATE samples SET figures = replace(figures, 'pass', 'fail') WHERE case_id = 'c1'")
    with pytest.raises(SteelyardError, match="no longer has its hash"):
        steelyard.accept(result, by="tester", reason="first")
