"""`blame`, on real repositories."""

import signal

import pytest

import steelyard
from steelyard.config.suite_file import read_suite_file
from steelyard.rebuilding.checkout import Checkout
from support.git import commit_all, git, needs_git
from support.llm import LlmServer

pytestmark = needs_git

BOT = """
from pathlib import Path

def answer(case):
    rules = " ".join(path.read_text() for path in sorted(Path("rules").glob("*.txt")))
    topic = case.input.split()[0]
    return "no" if f"forget-{topic}" in rules or {f"half-{topic}", f"other-{topic}"} <= set(rules.split()) else "yes"
"""
TOPICS = ("refunds", "billing", "login")
CASES = [{"id": f"{topic}-{n}", "input": f"{topic} {n}", "expected": "yes"} for topic in TOPICS for n in range(4)]


def ids(topic):
    return [case["id"] for case in CASES if case["id"].startswith(topic)]


def start(project, **keys):
    """A baseline that is accepted on a dirty tree and committed afterwards."""
    git(project.folder, "init", "--initial-branch=main")
    project.write("README.md", "A bot.\n")
    commit_all(project.folder)
    project.jsonl("cases.jsonl", CASES)
    project.suite(checks=["contains_expected"], **keys)
    project.accept(project.run().document["hash"])
    commit_all(project.folder)


@pytest.fixture
def bot(project):
    project.write("bot.py", BOT)
    for name in "abc":
        project.write(f"rules/{name}.txt", "be kind\n")
    start(project, system={"python": "bot:answer"})
    return project


@pytest.fixture
def prompted(project):
    """Its model fails refunds when it is hot, and billing when it is told to be brief or has been retired."""

    def respond(body):
        hot = "refunds" in body.text and body.get("temperature", 0) > 0.5
        return "no" if hot or ("billing" in body.text and ("brief" in body.text or project.retired)) else "yes"

    def keys(temperature=0.2, **params):
        model = server.options(params={"temperature": temperature, **params}, price={"input": 1000, "output": 1000})
        return {"models": {"main": model}, "system": {"prompt": {"system_file": "prompt.txt"}}}

    with LlmServer(respond) as server:
        project.retired, project.server = False, server
        project.set = lambda **settings: project.suite(checks=["contains_expected"], **keys(**settings))
        project.write("prompt.txt", "You help.\nBe kind.\n")
        start(project, **keys())
        yield project


def blamed(project, *options):
    assert project.run("--no-cache").code == 1
    done = project.cli("blame", "--json", "-", *options)
    assert done.code == 0, done.text
    return done.document


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["SIGHUP", "SIGKILL"])
def test_no_copy_of_the_env_file_is_left_behind(project, tmp_path_factory, request, ending):
    inherited = signal.signal(signal.SIGHUP, signal.SIG_DFL)  # under `nohup` the command would ignore it too
    request.addfinalizer(lambda: signal.signal(signal.SIGHUP, inherited))
    temporary = tmp_path_factory.mktemp("temporary")
    project.write(".gitignore", ".env\n")
    project.write(".env", "SHOP_TOKEN=q7Zr4Tn8Lm2Xv9Kd\n")
    project.write("bot.sh", '[ -z "$ENDING" ] || kill -s "${ENDING#SIG}" $PPID\ncat word.txt\n')
    project.write("word.txt", "yes")
    start(project, system={"command": ["sh", "bot.sh"]}, repeats=1, concurrency=1)
    project.write("word.txt", "no")
    assert project.run().code == 1
    done = project.cli("blame", env={"TMPDIR": str(temporary), "ENDING": ending}, fresh=True)
    assert done.code == {"SIGHUP": 130, "SIGKILL": -9}[ending]
    assert [path.is_symlink() for path in temporary.rglob(".env")] == [True] * (ending == "SIGKILL")


def causes(found):
    return {tuple(cause["changes"]): cause["cases"] for cause in found["causes"]}


def everything_in(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and ".steelyard" not in path.parts)
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in files}


@pytest.mark.slow
def test_one_of_several_edits_is_named_and_nothing_is_touched(bot):
    bot.write("rules/a.txt", "be very kind\n")
    bot.write("README.md", "A better bot.\n")
    commit_all(bot.folder)
    bot.write("rules/new.txt", "forget-billing\n")
    (bot.folder / "rules/c.txt").unlink()
    red = bot.run().document
    before = everything_in(bot.folder)
    done = bot.cli("blame")
    assert "CAUSE: rules/new.txt breaks 4 cases" in done.out
    assert "+forget-billing" in done.out
    assert "Trying 4 changes on 4 cases" in done.err
    assert everything_in(bot.folder) == before
    assert bot.cli("list", "--json", "-").document["runs"][0]["run_id"] == red["run_id"]


@pytest.mark.slow
def test_it_can_be_run_from_python(bot):
    bot.write("rules/a.txt", "forget-billing\n")
    assert not steelyard.run(bot.folder).ok
    assert [cause.changes for cause in steelyard.blame(bot.folder).causes] == [["rules/a.txt"]]


@pytest.mark.slow
def test_two_edits_that_break_only_together(bot):
    bot.write("rules/a.txt", "half-login\n")
    bot.write("rules/b.txt", "be calm\n")
    bot.write("rules/c.txt", "other-login\n")
    assert causes(blamed(bot)) == {("rules/a.txt", "rules/c.txt"): ids("login")}


@pytest.mark.slow
def test_a_setting_and_a_prompt_are_two_causes(prompted):
    prompted.set(temperature=0.7, top_p=0.9)
    prompted.write("prompt.txt", "You help.\nBe brief.\n")
    found = blamed(prompted)
    assert causes(found) == {("models.main.params.temperature",): ids("refunds"), ("prompt.txt",): ids("billing")}
    shown = [cause["details"][0] for cause in found["causes"]]
    assert {(each["before"], each["now"]) for each in shown} == {("0.2", "0.7"), (None, None)}


def test_drift_is_said_first_and_the_edit_is_cleared(prompted):
    prompted.set(top_p=0.9)
    prompted.retired = True
    assert causes(blamed(prompted)) == {(): ids("billing")}
    assert prompted.cli("blame").out.startswith("NOT YOUR CHANGE")


@pytest.mark.parametrize(
    ("system", "named"),
    [
        ({"python": "bot:answer"}, "the variables that the system reads (REPLY)"),
        ({"command": ["sh", "-c", "echo $REPLY"]}, "cannot be watched"),
    ],
)
@pytest.mark.slow
def test_a_changed_variable_is_not_taken_for_drift(project, monkeypatch, system, named):
    project.write("bot.py", "import os\n\ndef answer(case):\n    return os.environ['REPLY']\n")
    monkeypatch.setenv("REPLY", "yes")
    start(project, system=system)
    monkeypatch.setenv("REPLY", "no")
    assert project.run().code == 1
    done = project.cli("blame")
    assert done.out.startswith("NOT THE CHANGES THAT WERE UNDONE")
    assert named in done.text


@pytest.mark.slow
def test_nor_is_an_edit_to_a_file_that_git_ignores(project):
    project.write("bot.py", "def answer(case):\n    return open('local.txt').read()\n")
    project.write(".gitignore", "local.txt\n")
    project.write("local.txt", "yes")
    start(project, system={"python": "bot:answer"})
    project.write("local.txt", "no")
    assert project.run().code == 1
    done = project.cli("blame")
    assert done.out.startswith("NOT THE CHANGES THAT WERE UNDONE")
    assert "may have changed: local.txt" in done.text


def test_a_fault_that_has_passed_is_blamed_on_nothing(prompted):
    prompted.set(top_p=0.9)
    prompted.retired = True
    assert prompted.run().code == 1
    prompted.retired = False
    found = prompted.cli("blame", "--json", "-").document
    assert (found["causes"], found["noise"]) == ([], ids("billing"))


def test_an_earlier_run_is_rebuilt_too(prompted):
    prompted.write("prompt.txt", "Be brief.\n")
    commit_all(prompted.folder)
    red = prompted.run().document["run_id"]
    git(prompted.folder, "revert", "--no-edit", "HEAD")
    assert prompted.run().code == 0
    assert causes(prompted.cli("blame", "--run", red, "--json", "-").document) == {("prompt.txt",): ids("billing")}


def test_the_cost_cap_ends_the_search_without_an_answer(prompted):
    prompted.set(temperature=0.7)
    prompted.run()
    made = len(prompted.server.requests)
    done = prompted.cli("blame", "--max-cost", "0.001", "--concurrency", "1")
    assert (done.code, len(prompted.server.requests) - made) == (3, 1)
    assert done.out.startswith("UNFINISHED")


def test_a_version_that_git_never_had_is_refused(bot):
    bot.write("rules/a.txt", "never committed\n")
    bot.accept(bot.run().document["hash"])
    bot.write("rules/a.txt", "forget-login\n")
    commit_all(bot.folder)
    bot.run()
    done = bot.cli("blame")
    assert done.code == 2
    assert "git does not have its rules/a.txt" in done.text


@pytest.mark.slow
def test_code_that_is_imported_from_the_repository_is_undone_too(project):
    project.write("src/app.py", "def reply(text):\n    return 'yes'\n")
    project.write("bot.py", "from app import reply\n\ndef answer(case):\n    return reply(case.input)\n")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(project.folder / "src"))
        start(project, system={"python": "bot:answer"})
        project.write("src/app.py", "def reply(text):\n    return {}[text] if 'login' in text else 'yes'\n")
        assert project.run().code
        assert causes(project.cli("blame", "--json", "-").document) == {("src/app.py",): ids("login")}


def test_a_run_without_a_baseline_has_nothing_to_blame(project):
    project.write("bot.py", BOT)
    project.suite(cases=CASES, checks=["not_empty"], system={"python": "bot:answer"})
    project.run()
    done = project.cli("blame")
    assert (done.code, "compared with no baseline" in done.text) == (2, True)


@pytest.mark.slow
def test_renamed_files_and_folders_are_innocent(project):
    anywhere = BOT.replace('Path("rules").glob("*.txt")', 'Path().glob("*/*.txt")')
    project.write("bot.py", anywhere.replace('"yes"', '"yes" * ("one" in rules)'))
    project.write("rules/a.txt", "one\n")
    project.write("old/b.txt", "two\n")
    start(project, system={"python": "bot:answer"})
    git(project.folder, "mv", "rules/a.txt", "rules/b.txt")
    git(project.folder, "mv", "old", "new")
    project.write("rules/z.txt", "forget-login\n")
    assert causes(blamed(project)) == {("rules/z.txt",): ids("login")}


@pytest.mark.parametrize(
    ("name", "text"), [("app.pth", "{}/src"), ("__editable___app_finder.py", "MAPPING = {{'app': '{}/src/app'}}")]
)
def test_editable_installs_lead_into_the_copy(project, tmp_path_factory, name, text):
    project.write(".venv/pyvenv.cfg", "")
    project.write(f".venv/lib/python3/site-packages/{name}", text.format(project.folder))
    project.suite(cases=CASES, checks=["not_empty"], system={"command": ["true"]})
    file = read_suite_file(project.folder)
    checkout = Checkout(file, tmp_path_factory.mktemp("copy"))
    assert str(checkout.folder / "src") in checkout.load(file.data).environment.values["PYTHONPATH"].split(":")
    assert not checkout.leads_back(f"{project.folder}/.venv/bin/python {project.folder}-data/x")


def test_a_system_that_runs_the_working_tree_does_not_clear_the_changes(project):
    project.write("bot.sh", "echo yes\n")
    start(project, system={"command": ["sh", f"{project.folder}/bot.sh"]})
    project.write("bot.sh", "echo no\n")
    assert project.run().code == 1
    done = project.cli("blame")
    assert done.out.startswith("NOT THE CHANGES THAT WERE UNDONE")
    assert "`system.command` names by their full path" in done.text
