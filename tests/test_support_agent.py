import json
import shutil

import pytest

from support.browser import chromium, tab  # noqa: F401
from support.shared import ROOT


@pytest.fixture
def agent(project):
    ignored = shutil.ignore_patterns(".steelyard", "__pycache__")
    shutil.copytree(ROOT / "examples/support-agent", project.folder, ignore=ignored, dirs_exist_ok=True)
    return project


def test_it_is_green_and_then_red_for_refunding_before_it_asks(agent):
    green = agent.run().document
    assert (green["decision"], {check["rate"] for check in green["checks"].values()}) == ("pass", {1})
    red = agent.run(env={"CONFIRM": "never"})
    assert (red.code, red.document["checks"]["asks_first"]["rate"]) == (1, 0)


def test_text_reports_show_the_step_at_which_the_runs_part(agent):
    printed = agent.cli("run", "--csv", "out.csv", env={"CONFIRM": "never"}).text
    assert "before step 4, assistant: Order 1001 is a kettle" in printed
    assert 'now step 4, assistant calls refund: {"order": "1001", "amount": 40}' in printed
    assert "\nfind_order returns: " in (agent.folder / "out.csv").read_text(encoding="utf-8")


def test_an_update_keeps_the_transcripts_of_cases_that_it_did_not_run(agent):
    def steps():
        return json.loads((agent.folder / "baseline.json").read_text(encoding="utf-8"))["steps"]

    before = steps()
    agent.write("cases.yaml", (agent.folder / "cases.yaml").read_text(encoding="utf-8") + "- {id: new, turns: [Hi]}\n")
    assert agent.cli("baseline", "update", "--by", "tester", "--reason", "A new case").code == 0
    assert steps() == before | {"new": steps()["new"]}


@pytest.mark.heavy
def test_the_page_marks_where_the_runs_part_and_the_call_at_fault(agent, tab):  # noqa: F811
    agent.cli("run", "--html", "report.html", env={"CONFIRM": "never"})
    tab.page.goto((agent.folder / "report.html").as_uri())
    assert tab.page.locator("#example .step.parts b").all_inner_texts() == ["assistant", "assistant calls refund"]
    assert "fails asks_first" in tab.page.locator("#example .step.at-fault").inner_text()
    case = tab.page.locator(".case", has_text="corrects-the-number")
    case.locator("summary").click()
    assert "order: 1001" in case.locator(".step.at-fault").inner_text()
    assert tab.errors == []
