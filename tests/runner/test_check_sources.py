"""A Python check is edited when a helper or a data file of it is, and at no other time."""

import importlib
import shutil
import sys

import pytest

import steelyard
from steelyard.api.baselines import changes_since_baseline
from steelyard.api.merge import merge
from steelyard.api.update import Request, update_baseline
from support.git import git, needs_git
from support.project import Project
from support.suites import numbered

STRICT, LAX = 'def fine(text): return text == "good"\n', "def fine(text): return bool(text)\n"
SHARED = 'import sys\nsys.path.insert(0, "../shared")\n'
READS = 'def ok(case, output): return output.text not in open("banned.txt").read()\n'


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path / "checkout/evals")
    project.jsonl("cases.jsonl", numbered(4))
    project.write("bot.py", 'def answer(case): return "good"')
    project.write("banned.txt", "bad")
    project.write("../shared/rules.py", STRICT)
    describe(project)
    return project


def describe(project, system=None, check=None, **keys):
    checks = [{"python": {"name": "ok", "call": "checks:ok", **(check or {})}}]
    project.suite(**{"system": system or {"python": "bot:answer"}, "checks": checks, "repeats": 1} | keys)


def accept(project, files=None):
    for name, text in (files or {}).items():
        project.write(name, text)
    result = steelyard.run(project.folder)
    assert result.exit_code == 0, result.summary
    steelyard.accept(result, by="me", reason="first")


def edited(project, **options):
    """The checks that the gate calls edited. `baseline status` must agree."""
    result = steelyard.run(project.folder, **options)
    found = [obstacle.check for obstacle in result.obstacles if obstacle.code == "check_edited"]
    assert result.exit_code == (3 if found else 0), result.summary
    assert changes_since_baseline(project.folder).get("checks", []) == found
    return found


EDITS = {
    "helper": (
        {"checks.py": SHARED + "from rules import fine\ndef ok(c, o): return fine(o.text)"},
        "../shared/rules.py",
        LAX,
    ),
    "late import": (
        {"checks.py": SHARED + "def ok(c, o):\n  import rules\n  return rules.fine(o.text)"},
        "../shared/rules.py",
        LAX,
    ),
    "by name": (
        {
            "checks.py": "import importlib\n"
            + SHARED
            + "R = importlib.import_module('rules')\ndef ok(c, o): return R.fine(o.text)"
        },
        "../shared/rules.py",
        LAX,
    ),
    "getattr": (
        {"checks.py": SHARED + "import rules\ndef ok(c, o): return getattr(rules, 'fine')(o.text)"},
        "../shared/rules.py",
        LAX,
    ),
    "submodule": (
        {
            "checks.py": SHARED + "import kit\ndef ok(c, o): return kit.rules.fine(o.text)",
            "../shared/kit/__init__.py": "from . import rules",
            "../shared/kit/rules.py": STRICT,
        },
        "../shared/kit/rules.py",
        LAX,
    ),
    "another module": (
        {"checks.py": SHARED + "from rules import fine\ndef ok(c, o): return fine(o.text)", "../shared/lax.py": LAX},
        "checks.py",
        SHARED + "from lax import fine\ndef ok(c, o): return fine(o.text)",
    ),
    "registered rule": (
        {
            "checks.py": "import more\nfrom registry import RULES\ndef ok(c, o): return all(r(o.text) for r in RULES)",
            "registry.py": "RULES = []\ndef rule(function): RULES.append(function)",
            "more.py": "from registry import rule\n@rule\n" + STRICT,
        },
        "more.py",
        "from registry import rule\n",
    ),
    "read in a call": ({"checks.py": READS}, "banned.txt", ""),
    "read at import": (
        {"checks.py": "WORDS = open('banned.txt').read()\ndef ok(c, o): return o.text not in WORDS"},
        "banned.txt",
        "",
    ),
    "loaded at import": (
        {
            "checks.py": "def load():\n  global W\n  W = open('banned.txt').read()\n"
            "load()\ndef ok(c, o): return o.text not in W"
        },
        "banned.txt",
        "",
    ),
    "far away": (
        {"checks.py": READS.replace("banned", "../../data/banned"), "../../data/banned.txt": "bad"},
        "../../data/banned.txt",
        "",
    ),
    "the system reads it too": (
        {"checks.py": READS, "bot.py": "def answer(case): return open('banned.txt') and 'good'"},
        "banned.txt",
        "",
    ),
    "listed and deleted": (
        {
            "checks.py": "from glob import glob\n"
            "def ok(c, o): return all(o.text not in open(f).read() for f in glob('*.txt'))"
        },
        "banned.txt",
        None,
    ),
    "a program's": (
        {"checks.py": "import subprocess\ndef ok(c, o): return subprocess.call(['grep', o.text, 'banned.txt']) == 1"},
        "banned.txt",
        "",
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize(("files", "name", "text"), EDITS.values(), ids=EDITS)
def test_an_edit_of_what_a_check_uses_needs_approval(project, files, name, text):
    accept(project, files)
    assert not changes_since_baseline(project.folder)

    (project.folder / name).unlink() if text is None else project.write(name, text)

    assert edited(project) == ["ok"]


@pytest.mark.slow
def test_a_helper_counts_by_its_meaning_wherever_the_path_finds_it(project, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "checkout/shared"))
    accept(project, {"checks.py": "from rules import fine\ndef ok(c, o): return fine(o.text)"})
    project.write(
        "../../elsewhere/rules.py", "def fine(text):\n  'Doc.'\n  return (text == 'good')\ndef unused(): pass"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "elsewhere"))
    assert edited(project) == []

    project.write("../../elsewhere/rules.py", LAX)
    [obstacle] = steelyard.run(project.folder).obstacles
    assert "rules:fine" in obstacle.message


def test_another_checkout_is_the_same_until_it_is_edited(project, tmp_path):
    accept(project, {"checks.py": READS.replace("banned", "../banned"), "../banned.txt": "bad"})
    other = Project(shutil.copytree(tmp_path / "checkout", tmp_path / "a/b") / "evals")
    assert str(tmp_path) not in (other.folder / "baseline.json").read_text()
    assert edited(other) == []
    other.write("../banned.txt", "")
    assert edited(other) == ["ok"]


def test_a_file_counts_only_for_the_check_whose_code_reads_it(project):
    module = """
        def load(name): return open(name).read()
        PROMPT = load("prompt.txt")
        with open("style.txt") as f:
            STYLE = f.read()
        with open("banned.txt") as f:
            BANNED = f.read()
        def answer(case): return PROMPT + STYLE
        def ok(case, output): return output.text not in BANNED + load("more.txt")
        def other(case, output):
            with open("other.txt") as f:
                return bool(f.read())
    """
    checks = [{"python": {"name": name, "call": f"bot:{name}"}} for name in ("ok", "other")]
    describe(project, checks=checks)
    accept(project, {"bot.py": module} | dict.fromkeys(["prompt.txt", "style.txt", "more.txt", "other.txt"], "a"))

    for name in ("prompt.txt", "style.txt"):
        project.write(name, "b")
    assert edited(project) == []
    project.write("other.txt", "b")
    assert edited(project) == ["other"]


def test_evidence_caches_and_logs_are_no_part_of_a_check(project):
    check = """
        import json, os, tempfile
        def ok(case, output):
            memo = json.load(open("memo.json")) if os.path.exists("memo.json") else []
            if output.text not in memo:
                json.dump([*memo, output.text], open("memo.json", "w"))
            print(case.id, file=open("check.log", "a"))
            with tempfile.NamedTemporaryFile() as scratch:
                open(scratch.name).read()
            return bool(open("report.txt").read() and open("cases.jsonl").read())
    """
    project.write("checks.py", check)

    def release(version):
        describe(
            project, {"command": ["sh", "-c", f"echo {version} | tee report.txt"], "version": version}, concurrency=1
        )

    release("one")
    steelyard.run(project.folder)
    accept(project)  # of replayed answers, so that nothing is written
    release("two")
    project.jsonl("cases.jsonl", numbered(5))
    assert edited(project) == []
    assert edited(project) == []


@pytest.mark.parametrize(("output", "workspace"), [("good", "work"), ('{"wrote": "work/notes.txt"}', ".")])
def test_the_workspace_and_what_an_output_names_are_evidence(project, output, workspace):
    project.jsonl("outputs.jsonl", [{"id": f"c{n}", "output": output} for n in range(4)])
    project.write("checks.py", READS.replace("banned", "work/notes"))
    project.write("work/notes.txt", "one")
    describe(project, workspace=workspace)
    steelyard.accept(steelyard.run(project.folder, outputs=project.folder / "outputs.jsonl"), by="me", reason="first")
    project.write("work/notes.txt", "two")
    assert edited(project, outputs=project.folder / "outputs.jsonl") == []


@needs_git
def test_what_git_ignores_belongs_to_one_machine(project):
    git(project.folder, "init")
    accept(project, {"checks.py": READS, ".gitignore": "banned.txt"})
    project.write("banned.txt", "worse")
    assert edited(project) == []


def test_parts_of_a_run_read_fewer_files_and_shards_add_up(project):
    goldens = {f"golden/c{n}.txt": "good" for n in range(4)}
    accept(project, goldens | {"checks.py": "def ok(c, o): return o.text in open(f'golden/{c.id}.txt').read()"})
    assert edited(project, sample=2) == []

    project.write("golden/c3.txt", "good or bad")
    for shard in ("1/2", "2/2"):
        steelyard.run(project.folder, shard=shard)
    assert [obstacle.code for obstacle in merge(suite=project.folder).obstacles] == ["check_edited"]

    project.write("golden/c3.txt", "good")
    with pytest.raises(steelyard.SteelyardError, match=r"golden/c3\.txt"):
        merge(suite=project.folder)


def test_a_cached_verdict_holds_only_while_the_files_do(project):
    describe(project, check={"version": 1, "deterministic": False})
    project.write("checks.py", READS.replace("return", "return open('calls.log', 'a').write('.') and"))
    steelyard.run(project.folder)
    accept(project)
    assert (project.folder / "calls.log").read_text() == "...."

    project.write("banned.txt", "good")
    result = steelyard.run(project.folder)
    assert (result.checks["ok"].failed, result.decision) == (4, "needs_approval")


def test_an_update_grades_again_and_records_the_new_files(project):
    accept(project, {"checks.py": READS})
    project.write("banned.txt", "worse")
    assert len(update_baseline(project.folder, Request("me", "new word")).cases) == 4
    assert edited(project) == []

    project.jsonl("cases.jsonl", numbered(5))
    update_baseline(project.folder, Request("me", "new case"))
    project.write("banned.txt", "")
    assert edited(project) == ["ok"]


def test_a_resumed_run_sees_an_edit_to_a_file_that_only_its_first_part_read(project):
    describe(project, concurrency=1)
    accept(project, {"checks.py": READS.replace("return", "return case.id != 'c0' or")})
    project.write("banned.txt", "")

    def interrupt(done, total):
        if done == 2:
            raise steelyard.SteelyardError("stopped")

    with pytest.raises(steelyard.SteelyardError, match="stopped"):
        steelyard.run(project.folder, progress=interrupt)
    assert edited(project, resume=True) == ["ok"]


def test_retrying_errors_keeps_the_edit(project):
    accept(project, {"checks.py": READS})
    project.write("banned.txt", "")
    assert edited(project) == edited(project, retry_errors=True) == ["ok"]


@pytest.mark.parametrize(("name", "text"), [("../shared/given_rules.py", LAX), ("banned.txt", "")])
def test_a_function_given_in_code_is_watched_too(project, monkeypatch, name, text):
    project.write("../shared/given_rules.py", STRICT)
    reads = f"o.text not in open({str(project.folder / 'banned.txt')!r}).read()"
    project.write("given.py", f"from given_rules import fine\ndef ok(c, o): return fine(o.text) and {reads}")
    for folder in (project.folder, project.folder.parent / "shared"):
        monkeypatch.syspath_prepend(folder)
    try:
        checks = [importlib.import_module("given").ok]
        suite = steelyard.Suite(cases=numbered(2), system=lambda case: "good", checks=checks, folder=project.folder)
        steelyard.accept(steelyard.run(suite), by="me", reason="first")
        assert steelyard.run(suite).exit_code == 0
        project.write(name, text)
        assert [obstacle.code for obstacle in steelyard.run(suite).obstacles] == ["check_edited"]
    finally:
        del sys.modules["given"], sys.modules["given_rules"]
