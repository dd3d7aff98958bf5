"""What every command has in common: how it complains, what it suggests, and who may be listening."""

import os
import re
import shlex
import subprocess

import pytest

from support.project import COMMAND


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["run", "--repeets", "2"], "--repeats"),
        (["run", "--repeats", "0"], "`steelyard run --help` says how to call it."),
        (["run", "--suite", "evals"], "Name the suite without it."),
        (["list", "evals"], "takes the suite as --suite SUITE."),
        (["baseline", "aprove"], "`steelyard baseline --help`"),
        (["init", "evals.yaml"], "a starter suite needs a folder"),
    ],
)
def test_a_wrong_call_gets_one_line_and_exit_2(project, arguments, words):
    done = project.cli(*arguments)
    assert (done.code, done.out, len(done.err.splitlines())) == (2, "", 1)
    assert done.err.startswith("error: ")
    assert words in done.err


def test_suggested_commands_work_from_where_the_user_stands(project):
    def follow(done, place=-1):
        return project.cli(*shlex.split(re.findall(r"steelyard ([^`\n]+)", done.out + done.err)[place]))

    assert project.cli("init", "my evals").code == 0
    first = follow(project.cli("list", "--suite", "my evals"))
    assert "NO BASELINE" in first.out
    assert "Commit my evals/baseline.json" in follow(first, 0).out
    assert "95% range" in follow(first, 1).out

    project.write("my evals/bot.py", "def answer(case):\n    return 'No.'\n")
    assert project.cli("run", "my evals").code == 1
    rejected = project.cli("reject", "latest", "--suite", "my evals", "--by", "tester", "--reason", "too curt")
    assert "too curt" in follow(rejected).out


@pytest.mark.slow
@pytest.mark.parametrize("options", [[], ["--json"], ["--markdown", "-"]])
@pytest.mark.parametrize(("check", "code"), [("not_empty", 0), ({"contains": {"text": "absent", "min_rate": 1}}, 1)])
def test_a_reader_that_has_left_does_not_change_the_exit_code(project, options, check, code):
    project.suite(cases=[{"id": "a", "input": "Hello?"}], checks=[check])
    project.jsonl("outputs.jsonl", [{"id": "a", "output": "Hello."}])
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer) as pipe:
        command = [*COMMAND, "run", "--outputs", "outputs.jsonl", *options]
        done = subprocess.run(command, cwd=project.folder, stdout=pipe, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr) == (code, b"")


def test_a_report_does_not_overwrite_the_systems_code(project):
    project.cli("init")
    code = (project.folder / "bot.py").read_bytes()
    done = project.cli("run", "--html", "bot.py")
    assert (done.code, (project.folder / "bot.py").read_bytes()) == (2, code)
    assert "would overwrite" in done.err


def test_a_mistyped_field_is_not_filed_under_metadata(project):
    project.cli("init")
    done = project.cli("cases", "add", "--input", "Hello?", "--field", "critcal=true")
    assert (done.code, done.err) == (2, "error: a case has no field 'critcal'. Did you mean 'critical'?\n")
