"""A replayed answer is one that today's system would give."""

import importlib
import json
import sqlite3
import sys
from contextlib import closing

import pytest

import steelyard
from steelyard.api.baselines import changes_since_baseline
from steelyard.core.secrets import is_credential
from steelyard.scaffold.needs import needs_of
from support.git import git, needs_git
from support.suites import everything_stored, numbered, outputs_of, suite_in

BOT = """
import functools, glob, importlib, os, sqlite3, sys, tempfile
from pathlib import Path
sys.path.insert(0, "../src")
AT_IMPORT = Path("../prompts/start.txt").read_text()

def answer(case):
    with open("calls.log", "a") as log:
        log.write("called")
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "facts.db").write_text("x")
    memo = Path("memo.txt")
    memo.write_text((memo.read_text() if memo.exists() else "") + "x")
    with sqlite3.connect("log.db") as log:
        log.execute("CREATE TABLE IF NOT EXISTS calls (id)")
        log.execute("INSERT INTO calls VALUES (1)")
    if case.id == "c1":
        importlib.import_module("lazy")
        sqlite3.connect("facts.db").execute("SELECT * FROM facts").fetchall()
    try:
        import local_settings
    except ImportError:
        pass
    glob.glob("docs/**/*.md", recursive=True), os.listdir("."), Path("override.d/x").exists()
    return "fine"
"""


def write(path, text=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def sql(path, statement):
    with closing(sqlite3.connect(path)) as database, database:
        database.execute(statement)


def accepted(suite):
    result = steelyard.run(suite)
    steelyard.accept(result, by="me", reason="first")
    return result


def python_suite(folder, source, **keys):
    write(folder / "bot.py", source)
    system = {"python": "bot:answer", "depends_on": ["bot.py"]}
    written = {"cases": numbered(3), "checks": ["not_empty"], "repeats": 1, "concurrency": 1, "system": system}
    write(folder / "steelyard.yaml", json.dumps(written | keys))
    return folder


@needs_git
@pytest.mark.slow
def test_whatever_was_used_outdates_answers_and_baseline_and_nothing_else_does(tmp_path):
    git(tmp_path, "init")
    folder = python_suite(tmp_path / "evals", BOT)
    for name in ("prompts/start.txt", "src/lazy.py", "evals/docs/a.md"):
        write(tmp_path / name)
    sql(folder / "facts.db", "CREATE TABLE facts (text)")
    first = accepted(folder)
    for name in ("src/unused.py", "evals/docs/notes.txt", "evals/calls.log"):
        write(tmp_path / name, "# no part of it")
    again = steelyard.run(folder)
    assert (again.replayed_samples, again.hash, changes_since_baseline(folder)) == (3, first.hash, {})
    assert {folder / "../prompts/start.txt", folder / "../src/lazy.py", folder / "docs"} <= {*needs_of(folder).files}

    for name in ("../prompts/start.txt", "../src/lazy.py", "docs/b.md", "docs/new/c.md", "override.d/x", "facts.db"):
        if name == "facts.db":
            sql(folder / name, "INSERT INTO facts VALUES ('new')")
        else:
            write(folder / name, "# edited")
        name = name.removesuffix("c.md")
        assert name in changes_since_baseline(folder)["system"]
        result = steelyard.run(folder)
        assert result.replayed_samples == 0
        assert name in result.comparison.changes["system"]
    for name in ("../src/local_settings.py", "memo.txt"):
        write(folder / name, "# edited")
        assert steelyard.run(folder).replayed_samples == 0
    assert steelyard.run(folder).replayed_samples == 3


def test_reports_in_a_listed_folder_are_no_change(project):
    python_suite(project.folder, "import os\ndef answer(case): return str(bool(os.listdir()))")
    project.cli("run", *(word for kind in ("json", "html", "csv") for word in (f"--{kind}", f"r.{kind}")))
    project.cli("run", "--junit", "r.xml", "--markdown", "r.md")
    assert len(list(project.folder.glob("r.*"))) == 5
    assert steelyard.run(project.folder).replayed_samples == 3


def test_a_prompt_with_a_heading_like_a_reports_is_watched(project):
    python_suite(project.folder, "def answer(case): return str(bool(open('prompt.md', 'rb').read()))")
    for rule in ("Be kind.", "Be brief."):
        project.write("prompt.md", f"{rule}\n\n## ❌ `DELETE`: never write one\n")
        assert steelyard.run(project.folder).replayed_samples == 0


def test_a_default_that_the_system_wrote_can_be_edited_and_its_own_env_file_can_have_a_new_key(tmp_path):
    source = """
from pathlib import Path
Path("prod.env").read_text()
if not Path("prompt.txt").exists():
    Path("prompt.txt").write_text("default")
def answer(case): return Path("prompt.txt").read_text()
"""
    write(tmp_path / "prod.env", "MY_API_KEY=first-8d7f6a5b")
    steelyard.run(python_suite(tmp_path, source))
    write(tmp_path / "prod.env", "MY_API_KEY=second-1a2b3c4d")
    assert steelyard.run(tmp_path).replayed_samples == 3
    write(tmp_path / "prompt.txt", "edited")
    assert outputs_of(steelyard.run(tmp_path))["c0"].text == "edited"


def test_a_module_served_from_bytecode_is_its_source(tmp_path):
    write(tmp_path / "src/core.py", "WORD = 'a'")
    importlib.import_module("py_compile").compile(tmp_path / "src/core.py")
    python_suite(tmp_path, "import sys\nsys.path.append('src')\nimport core\ndef answer(case): return core.WORD")
    steelyard.run(tmp_path)
    write(tmp_path / "src/core.py", "WORD = 'other'")
    assert outputs_of(steelyard.run(tmp_path))["c0"].text == "other"


def test_answers_of_a_run_during_which_a_file_was_edited_are_not_replayed(tmp_path):
    python_suite(tmp_path, "def answer(case): return open('prompt.txt').read()")
    write(tmp_path / "prompt.txt", "first")
    steelyard.run(tmp_path, progress=lambda done, _: write(tmp_path / "prompt.txt", "second" if done == 1 else "first"))
    assert {output.text for output in outputs_of(steelyard.run(tmp_path)).values()} == {"first"}


@pytest.mark.parametrize(("identity", "replayed"), [({"depends_on": ["bot.py"]}, 0), ({"version": "1"}, 3)])
def test_a_child_process_cannot_be_watched(tmp_path, identity, replayed):
    source = "import subprocess\ndef answer(case): return subprocess.check_output(['echo', 'a'], text=True)"
    python_suite(tmp_path, source, system={"python": "bot:answer", **identity})
    assert [steelyard.run(tmp_path).replayed_samples for _ in range(2)] == [0, replayed]


def test_an_upgraded_package_is_a_change_but_not_another_hash(tmp_path, monkeypatch):
    site = tmp_path / "site-packages"
    write(site / "helpful.py")
    write(site / "helpful-1.dist-info/top_level.txt", "helpful")
    write(site / "helpful-1.dist-info/METADATA", "Name: helpful\nVersion: 1")
    monkeypatch.syspath_prepend(site)
    first = accepted(python_suite(tmp_path, "import helpful\ndef answer(case): return 'a'"))
    write((site / "helpful-1.dist-info").rename(site / "helpful-2.dist-info") / "METADATA", "Name: helpful\nVersion: 2")
    assert changes_since_baseline(tmp_path) == {"system": ["package helpful"]}
    second = steelyard.run(tmp_path)
    assert (second.replayed_samples, second.hash) == (0, first.hash)


def test_a_function_given_as_an_object_is_known_by_what_it_holds_and_reads(tmp_path, monkeypatch):
    source = "from pathlib import Path\nHERE = Path(__file__).parent\nSTART = (HERE / 'start.txt').read_text()\n"
    write(tmp_path / "held.py", source + "def answer(case): return START + (HERE / 'end.txt').read_text()")
    monkeypatch.syspath_prepend(tmp_path)

    def run(start, end):
        write(tmp_path / "start.txt", start)
        write(tmp_path / "end.txt", end)
        monkeypatch.delitem(sys.modules, "held", raising=False)
        system = {"python": importlib.import_module("held").answer, "version": "1"}
        result = steelyard.run(suite_in(tmp_path, system=system))
        return outputs_of(result)["c0"].text, result.replayed_samples

    assert [run(*texts) for texts in ("ab", "ab", "cb", "cd")] == [("ab", 0), ("ab", 3), ("cb", 0), ("cd", 0)]


@pytest.mark.parametrize("place", ["env", ".env", "requires"])
def test_a_setting_that_is_masked_is_a_change_and_a_rotated_key_is_not(tmp_path, place):
    def run(prompt, key):
        variables = {"PROMPT_KEY": prompt, "SERVICE_API_KEY": key}
        write(tmp_path / ".env", "" if place == "env" else "\n".join(f"{n}={v}" for n, v in variables.items()))
        system = {"command": ["echo", "a"], "version": "1", "env": variables if place == "env" else {}}
        suite = suite_in(tmp_path, system=system, requires={"env": [*variables] if place == "requires" else []})
        return suite, steelyard.run(suite)

    _, first = run("support-v1", "first-key-8d7f6a5b")
    steelyard.accept(first, by="me", reason="first")
    suite, rotated = run("support-v1", "second-key-1a2b3c4d")
    assert (rotated.replayed_samples, rotated.hash, changes_since_baseline(suite)) == (3, first.hash, {})
    suite, edited = run("support-v2", "second-key-1a2b3c4d")
    assert edited.replayed_samples == 0
    assert (edited.hash != first.hash) == (place == "env")
    assert changes_since_baseline(suite) == ({} if place == ".env" else {"system": ["$PROMPT_KEY"]})
    stored = everything_stored(tmp_path) + (tmp_path / "baseline.json").read_bytes()
    assert not [value for value in (b"support-v", b"8d7f6a5b", b"1a2b3c4d") if value in stored]


@pytest.mark.parametrize(
    ("name", "value", "credential"),
    [
        ("PROMPT_KEY", "v1", False),
        ("PROMPT_KEY", "0b1c9f3e-77aa-4c1d-9e0f-5a6b7c8d9e0f", False),
        ("X-Flow-Key", "refunds-2026-05", False),
        ("USE_AUTH", "false", False),
        ("SERVICE_KEY", "f3a9c1d07be24a65", True),
        ("DB_PASSWORD", "hunter", True),
        ("MODEL", "sk-" + "a1B2" * 10, True),
    ],
)
def test_credentials_are_told_from_settings(name, value, credential):
    assert is_credential(name, value) is credential
