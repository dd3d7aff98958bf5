import json
import re
import shlex
import shutil

import pytest

from support.llm import LlmServer
from support.shared import ROOT

BOT = ROOT / "examples/docs-bot"


def draft(request):
    passage = json.loads(request["messages"][-1]["content"])
    if "do not answer" in request.text:
        return json.dumps({"question": f"Zebras or giraffes, number {len(passage['passage'])}?"})
    return json.dumps(
        {"question": passage["heading"], "quote": passage["passage"], "expected": passage["passage"].split()[-1]}
    )


@pytest.mark.slow
def test_the_guides_commands_lead_from_a_log_and_documents_to_a_baseline(project):
    (project.folder / "cases.jsonl").unlink()
    shutil.copytree(BOT / "docs", project.folder / "docs")
    for source, name in {"bot.py": "adapter.py", "retrieval.py": "retrieval.py", "log.jsonl": "log.jsonl"}.items():
        shutil.copy(BOT / source, project.folder / name)
    page = (ROOT / "docs/guide/from-logs.md").read_text(encoding="utf-8")
    suite, commands, *_ = re.findall(r"^```\w+\n(.*?)^```", page, re.MULTILINE | re.DOTALL)
    with LlmServer(draft) as server:
        project.write("steelyard.yaml", suite.replace("{provider: openai, model: MODEL}", json.dumps(server.options())))
        said = ""
        for command in commands.splitlines():
            words = shlex.split(command)[1:]
            if "accept" in words:  # in a terminal, the user is asked for the hash
                words += ["--hash", re.search(r"--hash (\w+)", said)[1]]
            done = project.cli(*words)
            assert done.code == 0, done.text
            said = done.text
    tags = [tag for case in project.cases() for tag in case.tags]
    assert tags.count("production") == 30
    assert {"model-generated", "unanswerable"} < set(tags)
    assert project.run().document["decision"] == "pass"
