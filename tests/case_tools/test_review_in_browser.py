import json
import signal
import subprocess

import pytest

from support.browser import chromium, tab  # noqa: F401
from support.project import COMMAND

pytestmark = pytest.mark.heavy

MARKUP = "<img src=x onerror='document.title=1'> Is this bold?"
CHAT = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Können Sie Deutsch?"}]


@pytest.mark.parametrize("width", [1280, 390])
def test_only_what_is_kept_is_added_as_it_was_edited(project, tab, width):  # noqa: F811
    asked = [MARKUP] * 40 + ["Where do I download my invoice?"] * 30 + [CHAT] * 20 + ["Cancel everything now"] * 10
    project.jsonl("log.jsonl", [{"input": each, "output": f"{MARKUP} Ask me@example.com"} for each in asked])
    command, page = [*COMMAND, "coverage", "log.jsonl", "--review", "--no-browser"], tab.page
    page.set_viewport_size({"width": width, "height": 760})
    with subprocess.Popen(command, cwd=project.folder, stdout=subprocess.PIPE, text=True) as process:
        try:
            page.goto(next(line for line in process.stdout if "http://" in line).split()[-1])
            markup, invoice, chat, cancel = (page.locator("article").nth(at) for at in range(4))
            markup.get_by_role("button", name="Keep").click()
            assert markup.locator(".answer span").text_content() == f"{MARKUP} Ask [email]"
            invoice.get_by_label("Question").fill("Where is my invoice?")
            invoice.get_by_label("A right answer contains").fill("Billing")
            cancel.get_by_role("button", name="Keep").click()
            cancel.get_by_role("button", name="Drop").click()
            assert (page.locator("img").count(), tab.errors) == (0, [])
            assert page.evaluate("document.documentElement.scrollWidth") <= width

            chat.get_by_label("Question").fill("[{")
            page.get_by_role("button", name="Add 3 cases").click()
            page.get_by_text("Nothing was added.").wait_for()
            assert len(project.cases()) == 1

            chat.get_by_label("Question").fill(json.dumps(CHAT))
            page.get_by_role("button", name="Add 3 cases").click()
            page.get_by_text("Added 3 cases to cases.jsonl.").wait_for()
            page.reload()
            page.get_by_text("0 kept, 0 dropped, 1 not decided").wait_for()
            process.send_signal(signal.SIGINT)
            assert "Added 3 cases" in process.stdout.read()
        finally:
            process.kill()
    assert [(case.input, case.expected, case.tags) for case in project.cases()[1:]] == [
        (MARKUP, None, ["production"]),
        ("Where is my invoice?", "Billing", ["production"]),
        (CHAT, None, ["production"]),
    ]
