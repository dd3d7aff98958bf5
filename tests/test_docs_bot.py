import re
import shutil

import pytest

from support.llm import LlmServer, verdict
from support.shared import ROOT


@pytest.fixture
def docs_bot(project):
    ignored = shutil.ignore_patterns(".steelyard", "__pycache__")
    shutil.copytree(ROOT / "examples/docs-bot", project.folder, ignore=ignored, dirs_exist_ok=True)
    return project


def test_it_is_green_on_its_committed_baseline_and_red_in_pricing_once_broken(docs_bot):
    assert docs_bot.cli("baseline", "status").code == 0
    assert docs_bot.run().document["decision"] == "pass"
    broken = docs_bot.run(env={"RETRIEVAL": "broken"})
    assert broken.code == 1
    assert {each["tag"] for each in broken.document["regressions"]} == {None, "pricing"}
    fell = {each["check"] for each in broken.document["regressions"]}
    assert fell == {"contains_expected", "recall", "citations_valid.cites"}


def test_only_what_needs_a_judge_gets_past_it(docs_bot):
    docs_bot.run()
    found = docs_bot.cli("mutate", "--json", "-").document["mutations"]
    assert {each["kind"] for each in found if each["outcome"] == "missed"} == {"negation", "invented"}


def test_the_released_baseline_still_gates_it(docs_bot):
    shutil.copy(ROOT / "tests/formats/docs-bot-baseline-1.json", docs_bot.folder / "baseline.json")
    assert docs_bot.run().document["decision"] == "pass"
    assert docs_bot.run(env={"RETRIEVAL": "broken"}).code == 1


def test_the_readme_quotes_what_the_broken_bot_gets(docs_bot):
    quoted = (ROOT / "README.md").read_text(encoding="utf-8").partition("```text\n")[2].partition("```")[0].splitlines()
    printed = docs_bot.cli("run", env={"RETRIEVAL": "broken"}).out.splitlines()
    assert quoted
    printed = [re.sub(r"(--run|--hash) \S+", r"\1 ...", line) for line in printed]  # they differ from run to run
    assert [line for line in quoted if line not in printed] == []


def test_the_second_suite_generates_and_judges_with_any_endpoint(docs_bot):
    with LlmServer(lambda body: verdict(True) if "response_format" in body else body.text) as server:
        done = docs_bot.run("model.yaml", "--repeats", "1", env={"BASE_URL": server.url, "MODEL": "stub"})
    assert (done.code, done.document["models"]) == (0, {"system": {"stub": 40}, "judge": {"stub": 28}})
