"""The manual's commands, suites and links are real."""

import re
import shlex
import subprocess
import sys

import pytest
import typer
import yaml

from steelyard import Suite
from steelyard.cli.app import app
from steelyard.config.checks import parse_checks
from steelyard.config.environment import expand
from support.shared import ROOT
from support.suites import numbered

PAGES = [
    page
    for name in ("README.md", "CHANGELOG.md", "docs/**/*.md", "examples/*/README.md")
    for page in sorted(ROOT.glob(name))
]
COMMANDS = typer.main.get_command(app)

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def blocks(page, *languages):
    found = re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)
    return [(language, text) for language, text in found if language in languages]


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(encoding="utf-8"), flags=re.MULTILINE | re.DOTALL)


def command_names(group=COMMANDS):
    for name, command in group.commands.items():
        yield from (f"{name} {inner}" for inner in command_names(command)) if hasattr(command, "commands") else [name]


@each_page
def test_suites_are_valid(page):
    class AnyVariable(dict):
        def __contains__(self, name):
            return True

        def get(self, name, default=None):
            return "http://127.0.0.1/value"

    for _, text in blocks(page, "yaml"):
        keys = expand(yaml.safe_load(text), AnyVariable(), [])
        if "jobs" not in keys:  # a pipeline
            suite = Suite.model_validate({"cases": "cases.jsonl"} | keys)
            assert parse_checks(suite.checks)[1] == []


@each_page
def test_commands_and_their_options_exist(page):
    lines = [line for _, text in blocks(page, "sh") for line in text.replace("\\\n", " ").splitlines()]
    for line in [*lines, *re.findall(r"`(steelyard [^`]+)`", prose(page))]:
        words = shlex.split(line, comments=True)
        if "steelyard" not in words[:4] or "COMMAND" in words:
            continue
        command, words = COMMANDS, words[words.index("steelyard") + 1 :]
        while hasattr(command, "commands") and words and not words[0].startswith("-"):
            command = command.commands[words.pop(0)]
        options = {option for parameter in command.params for option in parameter.opts} | {"--help"}
        assert {word.partition("=")[0] for word in words if word.startswith("--")} <= options, line


@each_page
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page))):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.+)", prose(target), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings], link


def test_the_reference_is_complete():
    commands, suites = (prose(ROOT / "docs/reference" / name) for name in ("commands.md", "suites.md"))
    options = [option for parameter in COMMANDS.commands["run"].params for option in parameter.opts if "--" in option]
    assert [name for name in (*command_names(), *options) if f"`{name}" not in commands] == []
    assert [key for key in Suite.model_fields if f"`{key}`" not in suites] == ["folder"]


def test_every_page_is_in_the_navigation():
    listed = re.findall(r"[\w/-]+\.md$", (ROOT / "mkdocs.yml").read_text(encoding="utf-8"), re.MULTILINE)
    pages = [page.relative_to(ROOT / "docs").as_posix() for page in ROOT.glob("docs/**/*.md")]
    examples = [f"examples/{page.parent.name}.md" for page in ROOT.glob("examples/*/README.md")]
    assert sorted(listed) == sorted(["index.md", "changelog.md", *pages, *examples])


@pytest.mark.slow
def test_the_site_has_a_search_and_loads_nothing_from_other_hosts(tmp_path):
    subprocess.run([sys.executable, "-m", "mkdocs", "build", "--quiet", "--site-dir", tmp_path], cwd=ROOT, check=True)
    assert "reference/gate/#hard-rules" in (tmp_path / "search/search_index.json").read_text(encoding="utf-8")
    remote = re.compile(r"""(?:<(?:script|link|img|iframe)\b[^>]*(?:src|href)=|url\(|@import )["']?(?:https?:)?//""")
    files = [*tmp_path.rglob("*.html"), *tmp_path.rglob("*.css")]
    assert [file for file in files if remote.search(file.read_text(encoding="utf-8"))] == []


def test_the_python_page_runs(project):
    project.suite(cases=numbered(1), checks=["not_empty"])
    project.jsonl("answers.jsonl", [{"id": "c0", "output": "an answer"}])
    script = "\n".join(text for _, text in blocks(ROOT / "docs/reference/python.md", "python"))
    assert "c0 an answer []" in subprocess.check_output([sys.executable, "-c", script], cwd=project.folder, text=True)

    project.jsonl("answers.jsonl", [{"id": "c0", "error": "it crashed"}])
    crashed = subprocess.run([sys.executable, "-c", script], cwd=project.folder, text=True, capture_output=True)
    assert "AssertionError: This run cannot be believed" in crashed.stderr


STAND_IN_APP = """
    from types import SimpleNamespace as Record

    route = lambda text: "billing"
    read_invoice = lambda text: {"total": 12.5, "due": "5 March 2024"}
    search = lambda question, k: [Record(id="refunds", text="Refunds are open for 30 days.")]
    write = lambda question, passages: passages[0].text
    summarise = lambda text: "The council approved the bridge."
    mark = lambda question, answer: (2, "It does not mention cooling.")

    def run_agent(text):
        calls = [{"id": name, "type": "function", "function": {"name": name, "arguments": "{}"}}
                 for name in ("find_order", "refund")]
        return [{"role": "assistant", "tool_calls": calls}, {"role": "assistant", "content": "Refunded."}]
"""


@pytest.mark.parametrize("kind", range(6))
def test_the_recipe_for_each_kind_of_feature_passes_its_case(project, kind):
    page = ROOT / "docs/recipes/kinds.md"
    for language, name in {"json": "cases.jsonl", "python": "adapter.py", "yaml": "steelyard.yaml"}.items():
        project.write(name, blocks(page, language)[kind][1])
    project.write("app.py", STAND_IN_APP)
    project.write("docs/refunds.md", "Refunds are open for 30 days.")
    done = project.run("--repeats", "1")
    assert done.code == 0, done.text
    assert [name for name, check in done.document["checks"].items() if check["failed"]] == []
