import os
import pty
import re
import subprocess
import sys

import pytest

import steelyard
from support.project import COMMAND
from support.suites import numbered


@pytest.fixture
def started(project):
    assert project.cli("init").code == 0
    return project


def in_a_terminal(project, *arguments, typed=""):
    ours, theirs = pty.openpty()
    os.write(ours, typed.encode())
    env = os.environ | {"TERM": "xterm"}
    process = subprocess.Popen(
        [*COMMAND, *arguments], cwd=project.folder, env=env, stdin=theirs, stdout=theirs, stderr=theirs
    )
    os.close(theirs)
    shown = b""
    with os.fdopen(ours, "rb", buffering=0) as screen:
        try:
            while chunk := screen.read(4096):
                shown += chunk
        except OSError:  # how Linux says that the other end has closed
            pass
    return process.wait(), shown.decode()


def test_a_terminal_gets_a_progress_bar_and_is_asked_for_the_approval(started):
    code, shown = in_a_terminal(started, "run")
    assert (code, "6/6" in shown, "━" in shown) == (0, True, True)
    assert "--hash is missing" in started.cli("baseline", "accept").text
    assert in_a_terminal(started, "baseline", "accept", typed="\nreviewer\nthe first\n")[0] == 0
    assert "Approved by reviewer" in started.cli("baseline", "verify").text


def test_init_overwrites_nothing_and_what_it_writes_is_valid(started):
    started.write("bot.py", "def answer(case): return 'mine'")
    assert started.cli("init").code == 2
    assert "mine" in (started.folder / "bot.py").read_text()
    assert "valid: 6 cases, 3 checks" in started.cli("validate").text
    started.write("bot.py", "")
    assert started.cli("validate").code == 2


def test_baseline_status_names_what_changed_and_imports_nothing(started):
    steelyard.accept(steelyard.run(started.folder), by="tester", reason="first")
    assert started.cli("baseline", "status").code == 0
    started.write("bot.py", "open('marker', 'w')")
    done = started.cli("baseline", "status")
    assert (done.code, "system: bot.py" in done.text, (started.folder / "marker").exists()) == (1, True, False)


def test_runs_are_found_by_id_hash_file_or_word(started):
    good = steelyard.run(started.folder)
    steelyard.accept(good, by="tester", reason="first")
    started.write("bot.py", "def answer(case): return 'no'")
    assert started.cli("run", "--json", "bad.json").code == 1
    for before, after in ((good.run_id, "latest"), (good.hash[:10], "bad.json"), ("baseline", "latest")):
        assert started.cli("compare", before, after, "--json", "-").document["decision"] == "regression"
    assert started.cli("compare", "latest", "baseline.json").code == 0
    assert started.cli("show", "previous", "--json", "-").document == good.to_json()
    assert "accepted" in started.cli("list").text


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["run", "nowhere"], "no such suite"),
        (["run"], "no system to run"),
        (["run", "--outputs", "gone.jsonl"], "gone.jsonl: no such file"),
        (["run", "--shard", "3/2"], "I/N"),
        (["run", "--repeats", "0"], "--repeats"),
        (["show", "nothing"], "there is no run 'nothing'"),
        (["baseline", "accept", "--hash", "abc", "--by", "a", "--reason", "b"], "no stored run with the hash"),
    ],
)
def test_a_bad_call_exits_2_with_one_message(project, arguments, cause):
    project.jsonl("cases.jsonl", numbered(1))
    project.suite(checks=["not_empty"])
    done = project.cli(*arguments)
    assert (done.code, done.out) == (2, "")
    assert cause in done.text


def test_files_are_utf8_and_a_run_ends_well_whatever_the_locale(project):
    project.write("cases.jsonl", '{"id": "ё", "input": "вопрос 🙂", "expected": "ответ", "tags": ["тема"]}')
    project.write("bot.py", "def answer(case): return case.input")
    project.suite(system={"python": "bot:answer"}, checks=["contains_expected"])
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0", "PYTHONIOENCODING": "ascii"}
    done = project.cli("run", "--json", "result.json", env=ascii_only)
    assert (done.code, "0.0%" in done.out) == (0, True), done.text
    assert "тема" in (project.folder / "result.json").read_text(encoding="utf-8")


def test_help_loads_none_of_the_heavy_libraries():
    command = [sys.executable, "-X", "importtime", "-m", "steelyard", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert imported.isdisjoint({"pydantic", "numpy", "rich", "yaml", "asyncio", "openai"})


def test_validate_finds_a_missing_key(project):
    models = {"judge": {"model": "m", "base_url": "http://127.0.0.1:1/v1", "api_key_env": "NO_SUCH_KEY"}}
    project.suite(cases=numbered(1), models=models, checks=["answers"])
    done = project.cli("validate")
    assert (done.code, "NO_SUCH_KEY" in done.text) == (2, True)


def test_help_opens_with_the_five_everyday_commands_and_cuts_no_description(project):
    shown = project.cli("--help", env={"COLUMNS": "60"})
    everyday = shown.out.partition("Every day:\n")[2].partition("\n\n")[0]
    assert re.findall(r"^  (\S+)", everyday, re.MULTILINE) == ["init", "run", "show", "blame", "baseline"]
    assert "Commands:" not in shown.out  # each has a section
    for text in (shown.text, project.cli("baseline", "--help", env={"COLUMNS": "60"}).text):
        assert "..." not in text.replace("[ARGS]...", "")


@pytest.mark.parametrize(
    ("typed", "completed"), [("bl", "blame"), ("baseline ac", "accept"), ("run --rep", "--repeats")]
)
def test_the_shell_completes_commands_and_options(project, typed, completed):
    words = {"COMP_WORDS": f"steelyard {typed}", "COMP_CWORD": str(len(typed.split()))}
    assert project.cli(env={"_STEELYARD_COMPLETE": "complete_bash", **words}).out.split() == [completed]
