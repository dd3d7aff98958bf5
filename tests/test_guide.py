"""The guide goes as it says, when a reader types it in from top to bottom.

| a block | is |
| --- | --- |
| `sh` | run line by line. Each line must exit 0, or as its comment says: `# exits 1`. |
| after a sentence that ends with "`NAME.EXT`:" | written to that file. A `diff` edits it, and `yaml` sets its keys. |
| `text`, straight after `sh` | lines that the last command printed. `...` stands for any text. |
| anything else | only shown. test_docs.py checks that its suites are valid. |
"""

import os
import pty
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from support.llm import LlmServer, verdict
from support.shared import ROOT

BLOCK = re.compile(r"(?:`(?P<file>[\w./-]+\.\w+)`:\n\n)?^```(?P<language>\w+)\n(?P<text>.*?)^```", re.M | re.S)
PAGES = re.findall(r"guide/([\w-]+)\.md", (ROOT / "mkdocs.yml").read_text(encoding="utf-8"))


def support_bot(body):
    """Stand in for the guide's models: pass as a judge, and otherwise quote the prompt's line on the topic."""
    if "response_format" in body:
        return verdict(True)
    *prompt, question = body.text.splitlines()
    topics = [topic for topic in ("cost", "trial", "refund", "password") if topic in question]
    return next((line for line in prompt if any(topic in line for topic in topics)), "I don't know.")


class Reader:
    def __init__(self, folder, env):
        self.folder, self.env = folder, env

    def follow(self, page):
        text = (ROOT / f"docs/guide/{page}.md").read_text(encoding="utf-8")
        printed, end = "", 0
        for block in BLOCK.finditer(text):
            if block["language"] == "sh":
                for line in block["text"].replace("\\\n", " ").splitlines():
                    printed = self.type(line)
                end = block.end()
            elif block["file"]:
                self.edit(self.folder / block["file"], block["language"], block["text"])
            elif block["language"] == "text" and not text[end : block.start()].strip():
                for line in block["text"].splitlines():
                    pattern = ".*".join(map(re.escape, " ".join(line.split()).split("...")))
                    assert re.search(pattern, " ".join(printed.split())), f"{page}: {line}\n{printed}"

    def edit(self, path, language, text):
        if language == "diff":
            old, new = (line[1:] for line in text.splitlines())
            assert old in path.read_text()
            text = path.read_text().replace(old, new)
        elif language == "yaml" and path.exists():
            text = yaml.safe_dump(yaml.safe_load(path.read_text()) | yaml.safe_load(text))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)

    def type(self, line):
        """Run a command in a terminal where the reader answers a question with Enter, and return what it printed."""
        keyboard, terminal = pty.openpty()
        os.write(keyboard, b"\n")
        options = {"cwd": self.folder, "env": self.env, "stdin": terminal, "timeout": 120}
        done = subprocess.run(line, shell=True, capture_output=True, text=True, **options)
        os.close(keyboard)
        os.close(terminal)
        exits = re.search(r"# exits (\d)$", line)
        assert done.returncode == (int(exits[1]) if exits else 0), f"{line}\n{done.stdout}{done.stderr}"
        return done.stdout


@pytest.fixture
def reader(project):
    author = {f"GIT_{role}_{part}": "tester" for role in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")}
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = os.environ | author | {"PATH": path, "USER": "tester", "GIT_CONFIG_GLOBAL": os.devnull}
    with LlmServer(support_bot) as server:
        yield Reader(project.folder, env | {"OPENAI_BASE_URL": server.url, "OPENAI_API_KEY": "stub"})


@pytest.mark.slow
def test_the_toy_bot_goes_red_and_then_green(reader):
    reader.follow("tutorial")
    assert reader.type("steelyard show").startswith("PASS")


@pytest.mark.slow
def test_the_support_bot_is_gated_from_its_first_case_to_ci(reader):
    reader.type("git init --initial-branch main && echo __pycache__ > .gitignore")
    for page in PAGES[PAGES.index("your-feature") :]:
        if page != "from-logs":  # another way to start, which case_tools/test_first_baseline.py types in
            reader.follow(page)
    assert reader.type("steelyard run").startswith("PASS")
