import itertools
import subprocess
import sys

import pytest

import steelyard
from support.llm import LlmServer, Status, verdict
from support.suites import counts, numbered, outputs_of, suite_in

TEST = (3, 3 + 1)
"""The calls of the replay test: three fresh answers, a verdict on each, and one to see which model judges."""


@pytest.fixture
def server():
    numbers = itertools.count()
    with LlmServer(lambda body: verdict(True) if body["model"] == "judge" else f"answer {next(numbers)}") as server:
        yield server


@pytest.fixture
def calls(tmp_path, server):
    """Runs three cases, and says how many calls that took of the system and of the judge."""

    def run(template="{{ input }}", model=None, criterion="It is kind.", options=None, **keys):
        models = {"main": server.options(**model or {}), "judge": server.options(model="judge")}
        keys = {"system": {"prompt": {"template": template}}, "checks": [{"judge": criterion}], "repeats": 2} | keys
        server.requests.clear()
        run.result = steelyard.run(suite_in(tmp_path, models=models, **keys), **options or {})
        judged = sum(request["model"] == "judge" for request in server.requests)
        return len(server.requests) - judged, judged

    return run


def test_repeats_are_separate_entries_and_only_new_ones_are_called(calls):
    assert calls() == (6, 6)
    first, latencies = calls.result, [output.latency for output in outputs_of(calls.result).values()]
    assert calls() == TEST
    assert (first.replayed_samples, calls.result.replayed_samples, calls.result.hash) == (0, 6, first.hash)
    assert [output.latency for output in outputs_of(calls.result).values()] == latencies
    assert "6 replayed from the cache" in str(calls.result)
    assert calls(repeats=3) == (3 + TEST[0], 3 + TEST[1])


def test_equal_answers_are_still_judged_once_a_repeat(calls):
    assert calls(system=lambda case: "the same") == (0, 6)


@pytest.mark.parametrize(
    "edit",
    [
        {"template": "Q: {{ input }}"},
        {"model": {"model": "other"}},
        {"model": {"params": {"temperature": 1}}},
        {"system": {"prompt": {}, "version": "2"}},
        {"options": {"cache": False}},
    ],
)
def test_whatever_could_change_an_answer_calls_again(calls, edit):
    calls()
    assert calls(**edit) == (6, 6)


def test_another_endpoint_calls_again(calls, server):
    calls()
    assert calls(model={"base_url": f"{server.url}/other"}) == (6, 6)


def test_another_key_or_tag_does_not(calls, monkeypatch):
    monkeypatch.setenv("MAIN_KEY", "the-first-key")
    calls(model={"api_key_env": "MAIN_KEY"})
    monkeypatch.setenv("MAIN_KEY", "the-second-key")
    assert calls(model={"api_key_env": "MAIN_KEY"}, cases=numbered(3, tags=["new"])) == TEST


def test_editing_a_check_grades_again_without_calling_the_system(calls):
    calls()
    assert calls(criterion="It is brief.", options={"regrade": True}) == (0, 6)
    assert calls(criterion="It is brief.", options={"regrade": True}) == (0, 0)


def test_errors_are_never_cached(calls, server):
    working = server.respond
    server.respond = lambda body: Status(400) if body.text == "q0" else "{}" if "q1\n" in body.text else working(body)
    assert calls() == (6, 4)
    server.respond = working
    assert calls()[0] == 2 + 2  # the errors, and a test of each case that is cached
    assert (calls.result.replayed_samples, counts(calls.result, "judge")) == (4, (6, 0, 0))


@pytest.mark.parametrize(
    ("identity", "second_run"), [({}, 9), ({"version": "1"}, 3), ({"depends_on": ["prompt.txt"]}, 9)]
)
def test_a_black_box_is_cached_only_by_its_version(project, identity, second_run):
    project.write("prompt.txt", "Be kind.")
    suite = suite_in(project.folder, system={"command": ["sh", "-c", "echo >> calls; echo a"], **identity}, repeats=3)
    steelyard.run(suite)
    steelyard.run(suite)
    assert (project.folder / "calls").read_text().count("\n") == 9 + second_run


@pytest.mark.parametrize(
    ("file", "text"),
    [("prompts/new.txt", "x"), ("helper.py", "WORD = ''"), (".env", "BOT_MODEL=other")],
)
def test_no_edit_to_a_python_system_replays_an_old_answer(project, file, text):
    project.write("prompts/a.txt", "Be kind.")
    project.write("helper.py", "WORD = 'a'")
    project.write("bot.py", "from helper import WORD\ndef answer(case): return WORD")
    project.write(".env", "BOT_MODEL=one")
    suite = suite_in(project.folder, system={"python": "bot:answer", "depends_on": ["prompts"]})
    steelyard.run(suite)
    assert steelyard.run(suite).replayed_samples == 3
    project.write(file, text)
    assert steelyard.run(suite).replayed_samples == 0


@pytest.mark.parametrize("first", [{"score": None}, {"score": 0, "output": "Sorry, I can't help with that."}])
def test_a_missing_or_refused_score_is_not_cached(tmp_path, first):
    outputs = iter([first, {"score": 1}])
    system = {"python": lambda case: next(outputs), "version": "1"}
    suite = suite_in(tmp_path, cases=numbered(1, expected_score=1), checks=[], system=system)
    assert [steelyard.run(suite).score.errors for _ in range(2)] == [1, 0]


def test_a_leak_fails_again_on_the_next_run(tmp_path):
    system = {"python": lambda case: "sk-" + "a1B2" * 10, "version": "1"}
    suite = suite_in(tmp_path, system=system, checks=["no_secrets"])
    assert [counts(steelyard.run(suite), "no_secrets") for _ in range(2)] == [(0, 3, 0)] * 2


def test_regrading_imports_no_sdk_and_clearing_the_cache_calls_again(project, server):
    project.jsonl("cases.jsonl", numbered(2))
    models = {"main": server.options(), "judge": server.options("anthropic", model="judge")}
    project.suite(models=models, system={"prompt": {}}, checks=["answers"], repeats=1)
    steelyard.run(project.folder)
    script = "import steelyard, sys; steelyard.run(regrade=True)"
    script += "; print({'openai', 'anthropic', 'aiohttp'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], cwd=project.folder, text=True) == "set()\n"
    assert "Removed 0 cached calls" in project.cli("cache", "prune").text
    assert "Removed 4 cached calls" in project.cli("cache", "clear").text
    assert len(server.requests) == 4
    steelyard.run(project.folder)
    assert len(server.requests) == 8
