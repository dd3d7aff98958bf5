"""Two commands at once, and commands that are interrupted, lose no result and pay for no call twice."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import steelyard
from steelyard.api.experiment import run_variants
from steelyard.api.history import reject
from steelyard.api.update import Request, update_baseline
from steelyard.baselines.file import read_baseline
from support.llm import LlmServer, Status
from support.suites import everything_stored, numbered, suite_in

UPDATE = Request(by="tester", reason="more cases")


@pytest.fixture
def server():
    with LlmServer(Status(200, "good")) as server:
        yield server


def write_suite(project, server, count, **system):
    """An endpoint that is not cached."""
    project.jsonl("cases.jsonl", numbered(count, expected="good"))
    system = {"http": {"url": server.url, "retries": 0}, **system}
    return project.suite(system=system, checks=["contains_expected"], repeats=1, concurrency=1)


def interrupt_after(samples):
    """A `progress` function that stops the command once that many samples are stored."""
    seen = []

    def progress(done, total):
        seen.append(done)
        if len(seen) == samples:
            raise steelyard.SteelyardError("stopped")

    return progress


def accept(suite):
    return steelyard.accept(steelyard.run(suite), by="tester", reason="fine")


def test_a_live_run_cannot_be_resumed(tmp_path):
    asked, go, calls = threading.Event(), threading.Event(), []

    def answer(case):
        calls.append(case.id)
        asked.set()
        go.wait(30)
        return "good"

    suite = suite_in(tmp_path, system=answer, concurrency=1)
    with ThreadPoolExecutor(1) as thread:
        live = thread.submit(steelyard.run, suite)
        asked.wait(30)
        with pytest.raises(steelyard.SteelyardError, match="still going in another process"):
            steelyard.run(suite, resume=True)
        go.set()
    assert (live.result().samples, len(calls), list(tmp_path.rglob("*.lock"))) == (3, 3, [])


@pytest.mark.parametrize(("system", "due"), [({}, 7), ({"env": {"MODE": "new"}}, 10)])
def test_an_interrupted_update_asks_only_for_the_rest(project, server, system, due):
    file = accept(write_suite(project, server, 3))
    suite = write_suite(project, server, 10, **system)
    server.requests.clear()
    with pytest.raises(steelyard.SteelyardError, match="stopped"):
        update_baseline(suite, Request(by="tester", reason="more", progress=interrupt_after(4)))
    assert update_baseline(suite, UPDATE).written
    assert (len(server.requests), len(read_baseline(file).run.measured)) == (due, 10)


def test_an_interrupted_update_starts_again_after_an_edit(project, server):
    accept(write_suite(project, server, 3))
    suite = write_suite(project, server, 10)
    with pytest.raises(steelyard.SteelyardError, match="stopped"):
        update_baseline(suite, Request(by="tester", reason="more", progress=interrupt_after(4)))
    project.write("cases.jsonl", (project.folder / "cases.jsonl").read_text().replace("q3", "edited"))
    server.requests.clear()
    assert (update_baseline(suite, UPDATE).written, len(server.requests)) == (True, 7)


@pytest.mark.parametrize("system", [{}, {"env": {"MODE": "new"}}])
def test_an_update_leaves_a_baseline_that_arrived_meanwhile(project, server, system):
    file = accept(write_suite(project, server, 3))
    older, newer = file.read_text(), accept(write_suite(project, server, 4)).read_text()
    file.write_text(older)
    pull = Request(by="tester", reason="more", progress=lambda done, total: file.write_text(newer))
    with pytest.raises(steelyard.SteelyardError, match="was replaced while this command ran"):
        update_baseline(write_suite(project, server, 6, **system), pull)
    assert file.read_text() == newer


@pytest.mark.parametrize("taken", [5, 7, 14])
def test_an_interrupted_experiment_is_resumed_with_its_options(project, server, taken):
    suite, varied = write_suite(project, server, 3), ["system.env.MODE=a,b,c"]
    with pytest.raises(steelyard.SteelyardError, match="stopped"):
        run_variants(suite, varied, repeats=2, progress=interrupt_after(taken))
    with pytest.raises(steelyard.SteelyardError, match="no experiment with these variants"):
        run_variants(suite, ["system.env.MODE=x,y"], resume=True)
    _, runs = run_variants(suite, varied, resume=True)
    assert ([each.document.samples for each in runs], len(server.requests)) == ([6, 6, 6], 18)
    assert len({each.run.experiment for each in runs}) == 1


def test_a_key_in_a_reason_is_masked(project, server):
    keys = ["sk-proj-" + "Zq8xT3vLm9Kd2RbW7yHn4PcJ" * 2, "q7Zr4Tn8Lm2Xv9Kd"]
    project.write(".env", f"SHOP_TOKEN={keys[1]}")
    reason, suite = f"Measured with {' and '.join(keys)}", write_suite(project, server, 3)
    file = steelyard.accept(steelyard.run(suite), by="tester", reason=reason)
    kept = file.read_bytes()
    update_baseline(write_suite(project, server, 4), Request(by="tester", reason=reason))
    reject("latest", by="tester", reason=reason, suite=suite)
    kept += file.read_bytes() + everything_stored(project.folder)
    assert read_baseline(file).approval.reason == "Measured with [secret] and [secret]"
    assert not any(key.encode() in kept for key in keys)


def test_a_hash_stands_for_one_version_of_a_checks_data(project):
    project.write("banned.txt", "bad")
    project.write("checks.py", "def ok(case, output): return output.text not in open('banned.txt').read().split()")
    suite = suite_in(project.folder, system=lambda case: "good", checks=[{"python": "checks:ok"}])
    reviewed = steelyard.run(suite)
    assert steelyard.run(suite).hash == reviewed.hash
    project.write("banned.txt", "")
    assert steelyard.run(suite).hash != reviewed.hash
    steelyard.accept(reviewed, by="tester", reason="reviewed")
    assert steelyard.run(suite).decision == "needs_approval"
